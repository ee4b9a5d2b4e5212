// Unpacks and installs the complete style and the script of a page, which the page's policy allows by their hashes, and
// the markup that only that script shows. It is synchronous, so that the page's controls work by the time it has loaded.

import { decompressElement } from "./zstd.js";

const findElement = (/** @type {string} */ selector) => /** @type {Element} */ (document.querySelector(selector));

const inlineStyle = findElement("style");
const inlineRules = inlineStyle.textContent.split("}");
/** @type {(string | number)[]} each rule, or its index in `inlineRules` */
const rules = JSON.parse(decompressElement(findElement("#packed-style")));
const style = rules.map((rule) => (typeof rule === "string" ? rule : inlineRules[rule])).join("}");
inlineStyle.replaceWith(Object.assign(document.createElement("style"), { textContent: style }));

for (const element of document.querySelectorAll("[data-markup]")) element.outerHTML = decompressElement(element);

// The script imports the decoder through loader/zstd.js, so that the page stores it once.
Object.assign(globalThis, { decompressElement });
const script = decompressElement(findElement("#packed-script"));
document.body.append(Object.assign(document.createElement("script"), { type: "module", textContent: script }));
