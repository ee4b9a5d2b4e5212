// The buttons in the body of a call or a message: Copy, Copy link, Source and Show all.

/** @type {Record<string, string>} */
const DIFF_SIGNS = { INS: "+", DEL: "-", SPAN: " " };
const FEEDBACK_MS = 1500;

/**
 * Return the text that the Copy button of `block` copies.
 * @param {Element} block
 */
function getCopyText(block) {
  const source = block.querySelector(".source");
  if (source) return source.textContent;
  const body = block.querySelector(".text");
  if (!body) return "";
  const children = [...body.children];
  // Plain paragraphs have no `.source` element.
  if (body.matches(".prose")) return children.map((paragraph) => paragraph.textContent).join("\n\n");
  if (!body.matches(".diff")) return body.textContent;
  const [oldHeader, newHeader, ...hunkHeaders] = (block.querySelector("data")?.value ?? "").split("\n");
  let patch = `${oldHeader}\n${newHeader}\n${hunkHeaders.shift()}\n`;
  for (const [index, line] of children.entries()) {
    // Any other element is the start of a hunk. The first hunk may lack one.
    if (line.tagName in DIFF_SIGNS) patch += DIFF_SIGNS[line.tagName] + line.textContent;
    else if (index > 0) patch += `${hunkHeaders.shift()}\n`;
  }
  return patch;
}

/**
 * Copy `text` to the clipboard, and show the result on `button`.
 * @param {HTMLElement} button
 * @param {string} text
 */
async function copyText(button, text) {
  try {
    await navigator.clipboard.writeText(text);
    button.dataset.feedback = "Copied";
  } catch {
    // A page served over plain HTTP has no `navigator.clipboard`.
    const handleCopy = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", handleCopy);
    button.dataset.feedback = document.execCommand("copy") ? "Copied" : "Not copied";
    document.removeEventListener("copy", handleCopy);
  }
  setTimeout(() => delete button.dataset.feedback, FEEDBACK_MS);
}

/** @param {Element | Document} root contains the bodies, including those that are added later */
export function enableBodyButtons(root) {
  root.addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("[data-do]");
    if (!(button instanceof HTMLElement)) return;
    const block = button.closest(".block");
    const toggleState = (/** @type {string} */ name) =>
      button.setAttribute(name, `${button.getAttribute(name) !== "true"}`);
    const action = button.dataset.do;
    if (action === "link") copyText(button, new URL(`#trace:${button.dataset.i}`, location.href).href);
    if (action === "copy" && block) copyText(button, getCopyText(block));
    if (action === "source") toggleState("aria-pressed");
    if (action === "fold") {
      toggleState("aria-expanded");
      if (button.ariaExpanded === "false") button.scrollIntoView({ block: "nearest" });
    }
  });
}
