// A download of an encrypted archive: points the Save link at the file that the page contains.

import { inflateElement } from "./packed.js";

const link = /** @type {HTMLAnchorElement} */ (document.querySelector("#save"));
const packedFile = /** @type {Element} */ (document.querySelector("#file"));

inflateElement(packedFile)
  .arrayBuffer()
  .then((bytes) => {
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    link.focus();
  });
