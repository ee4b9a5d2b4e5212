// Saves the scroll position, the focus and the open rows in the history entry, so that a reload or Back restores them.
// The browser cannot do this itself, because rows are rendered lazily and have estimated heights until then.

import { getCurrentUrl, updateHistory } from "../history.js";
import { getOpenDetails, setOpenDetails } from "../open-details.js";
import { findTarget, getRowIndex, queryAll } from "./dom.js";
import { getStickyHeight } from "./scrolling.js";

const FOCUSABLE = "a,button,summary,select,input,[tabindex]";
const SAVE_DEBOUNCE_MS = 150;

/**
 * @typedef {import("./row-list.js").RowList} RowList
 * @typedef {object} ViewState rows are identified by their keys
 * @property {number} scrollY
 * @property {{key: string, top: number, expandedBlocks: boolean[]}} [anchor] the first visible row
 * @property {{key?: string, index: number}} focus the index of a control in the row `key`, or else in the tab
 * @property {ReturnType<RowList["getState"]>} [rows]
 * @property {number[]} [openDetails] the opened lists of a tab without rows
 * @property {PageState} page
 *
 * @typedef {object} PageState the state that outlasts a change of tab or history entry
 * @property {Record<string, string>} queries the latest URL parameters of each tab
 * @property {[start: number, length: number]} [timelineRange]
 * @property {boolean} [isTimelineCollapsed]
 */

/** @type {PageState} */
export const pageState = history.state?.page ?? { queries: {} };

/** @type {{section: HTMLElement, list?: RowList} | undefined} undefined while the page is routing */
let activeView;
let saveTimer = 0;

/** @param {typeof activeView} view the tab whose state is saved from now on */
export function trackView(view) {
  activeView = view;
  scheduleSave();
}

/** Save the state once it has stopped changing. */
export function scheduleSave() {
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveViewState, SAVE_DEBOUNCE_MS);
}

function saveViewState() {
  if (!activeView) return;
  const { section, list } = activeView;
  const getKey = (/** @type {HTMLElement} */ row) => list?.table.keys[getRowIndex(row)] ?? "";
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const focusedRow = /** @type {HTMLElement | null} */ (focused.closest(".row"));
  /** @type {ViewState} */
  const state = {
    scrollY,
    focus: {
      key: focusedRow ? getKey(focusedRow) : undefined,
      index: queryAll(FOCUSABLE, focusedRow ?? section).indexOf(focused),
    },
    rows: list?.getState(),
    openDetails: list ? undefined : getOpenDetails(section),
    page: pageState,
  };
  const stickyHeight = getStickyHeight();
  const firstRow = queryAll(".row", section).find((row) => row.getBoundingClientRect().bottom > stickyHeight);
  if (firstRow && scrollY) {
    const expandedBlocks = queryAll("[data-do=fold]", firstRow).map((button) => button.ariaExpanded === "true");
    state.anchor = { key: getKey(firstRow), top: firstRow.getBoundingClientRect().top, expandedBlocks };
  }
  updateHistory(getCurrentUrl(), state, true);
}

/**
 * @param {ViewState} state
 * @param {HTMLElement} section
 * @param {RowList} [list]
 */
export async function restoreViewState(state, section, list) {
  const { anchor, focus, rows, openDetails } = state;
  const renderVisibleRow = (/** @type {string | undefined} */ key) => {
    const index = list?.table.keys.indexOf(key ?? "") ?? -1;
    return list?.visibleRows.includes(index) ? list.renderAround(index) : undefined;
  };
  if (openDetails) setOpenDetails(section, openDetails);
  if (rows) await list?.restoreState(rows);
  const [anchorRow, focusedRow] = await Promise.all([renderVisibleRow(anchor?.key), renderVisibleRow(focus.key)]);
  if (anchorRow && anchor) {
    queryAll("[data-do=fold]", anchorRow).forEach((button, index) => {
      button.ariaExpanded = `${!!anchor.expandedBlocks[index]}`;
    });
    scrollBy(0, anchorRow.getBoundingClientRect().top - anchor.top);
  } else scrollTo(0, state.scrollY);
  if (focusedRow || !focus.key) queryAll(FOCUSABLE, focusedRow ?? section)[focus.index]?.focus({ preventScroll: true });
}

history.scrollRestoration = "manual";
for (const type of ["scroll", "focusin", "click", "keyup"]) addEventListener(type, scheduleSave);
// url-state.js dispatches this event before it adds a history entry.
addEventListener("beforepushstate", saveViewState);
addEventListener("click", (event) => findTarget(event, "a") && saveViewState());
addEventListener("popstate", () => (activeView = undefined));
