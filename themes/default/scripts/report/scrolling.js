// Scrolls rows and elements into the part of the viewport that the sticky headers do not cover.

import { findTarget, queryAll, queryOne } from "./dom.js";
import { ROW_HEIGHT } from "./row-list.js";

/** An element counts as visible if this many pixels of its top are. */
const MIN_VISIBLE_HEIGHT = 40;

/** Return the height that the sticky headers cover once the page is scrolled. */
export function getStickyHeight() {
  const bottoms = queryAll(".top,.tab:not([hidden]) .deck").map((header) => {
    const { position, top } = getComputedStyle(header);
    return position === "sticky" ? parseFloat(top) + header.offsetHeight : 0;
  });
  return Math.max(...bottoms);
}

/**
 * Select the row at `index`, scroll to it, and focus it unless a search control has the focus.
 * @param {import("./row-list.js").RowList} list
 * @param {number} index
 * @param {boolean} open whether to show its body, or only its summary line
 */
export async function goToRow(list, index, open) {
  const [row] = await Promise.all([list.revealRow(index), open && list.setOpen(index, true)]);
  const stickyHeight = getStickyHeight();
  const { top, bottom } = (open ? row : queryOne(".line", row)).getBoundingClientRect();
  if (top < stickyHeight) scrollBy(0, top - stickyHeight - (open ? 2 * ROW_HEIGHT : 0));
  else if (bottom > innerHeight) {
    scrollBy(0, open ? top - stickyHeight - 2 * ROW_HEIGHT : bottom - innerHeight + ROW_HEIGHT);
  }
  if (document.activeElement?.closest(".seek")) return;
  queryOne(row.matches(".group") ? ".twist" : ".line", row).focus({ preventScroll: true });
}

/**
 * Center `element` in the uncovered part of the viewport, unless it is already visible there.
 * @param {Element} element
 */
export function scrollToElement(element) {
  const { top, bottom } = element.getBoundingClientRect();
  const stickyHeight = getStickyHeight();
  if (top < stickyHeight || Math.min(bottom, top + MIN_VISIBLE_HEIGHT) > innerHeight) {
    scrollBy(0, top - (stickyHeight + innerHeight) / 2);
  }
}

/**
 * Return 1 if `event` would scroll the page down by one screen, -1 if up, and otherwise 0.
 * @param {KeyboardEvent} event
 */
function getPagingDirection(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || findTarget(event, "select,dialog,.timeline")) return 0;
  if (event.key === " " && !findTarget(event, "input,button,summary")) return event.shiftKey ? -1 : 1;
  return { PageDown: 1, PageUp: -1 }[event.key] ?? 0;
}

addEventListener("keydown", (event) => {
  // A browser treats a focused control as visible even when a sticky header covers it.
  if (event.key === "Tab") requestAnimationFrame(() => queryAll(".tab > :not(.deck) :focus").forEach(scrollToElement));
  // It also pages by the height of the whole viewport. `scroll-padding` would correct that, but it makes the page
  // scroll whenever a control in a sticky header has the focus.
  const direction = getPagingDirection(event);
  if (!direction) return;
  event.preventDefault();
  scrollBy(0, direction * (innerHeight - getStickyHeight() - ROW_HEIGHT));
});
