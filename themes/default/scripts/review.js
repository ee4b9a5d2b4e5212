// The review page: inflates the diffs, and shows the origin of the selected line.

import { inflateElement } from "./packed.js";

/** @type {(selector: string) => any} */
const findElement = (selector) => document.querySelector(selector);
/** @type {HTMLElement} */
const files = findElement("#files");
/** @type {HTMLElement} */
const panel = findElement("#origin");

/** @param {HTMLElement | null} line an added line, or null to clear the selection */
function selectLine(line) {
  for (const selected of files.querySelectorAll(".selected")) selected.classList.remove("selected");
  panel.hidden = !line;
  if (!line) return;
  const writeIndex = line.dataset.w;
  const sameWrite = writeIndex ? files.querySelectorAll(`[data-w="${writeIndex}"]`) : [line];
  for (const other of sameWrite) other.classList.add("selected");
  const card = findElement(`#write-${writeIndex}`);
  const content = card.content.cloneNode(true);
  // Each prompt is stored once, in the list of turns.
  content.querySelector(".asked")?.append(findElement(`#turn-${card.dataset.turn} .prompt`).cloneNode(true));
  findElement("#origin > div").replaceChildren(content);
  line.scrollIntoView({ block: "nearest" });
}

files.addEventListener("click", ({ target }) => {
  const line = /** @type {HTMLElement} */ (target).closest("[data-w]");
  if (line instanceof HTMLElement && getSelection()?.isCollapsed) selectLine(line);
});
findElement("#origin > button").addEventListener("click", () => selectLine(null));
addEventListener("keydown", ({ key }) => key === "Escape" && selectLine(null));

const foldButton = findElement("#fold");
if (foldButton) {
  foldButton.hidden = false;
  foldButton.addEventListener("click", () => {
    const isAnyOpen = Boolean(files.querySelector("details[open]"));
    for (const file of files.querySelectorAll("details")) file.open = !isAnyOpen;
  });
}

const packedDiffs = files.querySelector("script");
if (packedDiffs) {
  inflateElement(packedDiffs)
    .text()
    .then((markup) => (packedDiffs.outerHTML = markup));
}
