// Moves from one search match to the next, and shows the position of the selected match.

import { queryAll, queryOne } from "./dom.js";
import { collectSearchableText } from "./matches.js";
import { scrollToElement } from "./scrolling.js";

/** @typedef {import("./row-list.js").RowList} RowList */

/** @param {number} count */
export const formatNumber = (count) => count.toLocaleString("en");

/** @param {number[]} counts */
export const sumCounts = (counts) => counts.reduce((total, count) => total + count, 0);

/**
 * Return the match after or before the selected one, wrapping around at the ends.
 * @param {RowList} list
 * @param {1 | -1} direction
 */
export function findNextMatch({ selectedIndex, selectedMatch, matchCounts }, direction) {
  const matchIndex = selectedMatch + direction;
  if (matchIndex >= 0 && matchIndex < matchCounts[selectedIndex]) return { rowIndex: selectedIndex, matchIndex };
  const rowCount = matchCounts.length;
  const startIndex = selectedIndex < 0 && direction < 0 ? 0 : selectedIndex;
  for (let distance = 1; distance <= rowCount; distance++) {
    const rowIndex = (startIndex + rowCount + distance * direction) % rowCount;
    if (matchCounts[rowIndex]) return { rowIndex, matchIndex: direction > 0 ? 0 : matchCounts[rowIndex] - 1 };
  }
}

/**
 * Return the index of the match that starts the shortest text in `row` with every term that the row has. For a pasted
 * line this is the line itself, however often its words occur before it.
 * @param {HTMLElement} row
 * @param {RegExp} pattern
 */
export function findBestMatch(row, pattern) {
  /** @type {Map<string, {matchIndex: number, offset: number}>} the latest match of each term, earliest first */
  const latestMatches = new Map();
  let best = { matchIndex: 0, termCount: 0, length: 0 };
  [...collectSearchableText(row).text.matchAll(pattern)].forEach(({ 0: text, index: offset }, matchIndex) => {
    const term = text.toLowerCase();
    latestMatches.delete(term);
    latestMatches.set(term, { matchIndex, offset });
    const [first] = latestMatches.values();
    const length = offset - first.offset;
    if (latestMatches.size > best.termCount || length < best.length) {
      best = { matchIndex: first.matchIndex, termCount: latestMatches.size, length };
    }
  });
  return best.matchIndex;
}

/**
 * Select one match of the selected row, and make it visible.
 * @param {RowList} list
 * @param {number} matchIndex
 */
export async function showMatch(list, matchIndex) {
  const [mark] = await list.selectMatch(matchIndex);
  if (!mark) return;
  mark.closest("details")?.toggleAttribute("open", true);
  for (const button of queryAll("[aria-pressed=true]", mark.closest(".block") ?? mark)) button.ariaPressed = "false";
  // A wide table scrolls horizontally.
  if (mark.closest("table")) mark.scrollIntoView({ block: "nearest", inline: "center" });
  scrollToElement(mark);
}

/**
 * Show "3 of 12" or "12 matches" beside the search box.
 * @param {RowList | undefined} list
 */
export function showMatchPosition(list) {
  const { matchCounts = [], selectedIndex = -1, selectedMatch = -1 } = list ?? {};
  const total = sumCounts(matchCounts);
  const position = sumCounts(matchCounts.slice(0, selectedIndex)) + selectedMatch + 1;
  const label =
    selectedMatch < 0
      ? `${formatNumber(total)} match${total === 1 ? "" : "es"}`
      : `${formatNumber(position)} of ${formatNumber(total)}`;
  queryOne("#found").textContent = matchCounts.length ? label : "";
  for (const button of queryAll(".step")) button.hidden = !total;
}
