// The controls and keyboard shortcuts of the report page. A button has its shortcut in `data-key`, so clicks and key
// presses share one handler.

import { enableBodyButtons } from "./call.js";
import { findTarget, queryOne } from "./report/dom.js";
import { STATE_FAILED } from "./report/entries.js";
import { findNextMatch } from "./report/match-navigation.js";
import { filterControls, loadList, openRow, route, searchInput, zoomTimeline } from "./report/router.js";
import { goToRow } from "./report/scrolling.js";
import { setTimelineCollapsed } from "./report/timeline.js";
import { getUrlState, setUrlState } from "./report/url-state.js";
import { pageState } from "./report/view-state.js";

const SEARCH_DEBOUNCE_MS = 150;
/** @type {Record<string, number>} */
const ZOOM_FACTORS = { "+": 2, "=": 2, "-": 0.5, 0: 1e-15 };

const shortcutDialog = /** @type {HTMLDialogElement} */ (queryOne("#keys"));
let searchTimer = 0;
/** Whether the query that is being typed was started on the Summary tab, which has no rows to search. */
let isSearchFromSummary = false;
let actionQueue = Promise.resolve();

/**
 * Set the search or filter parameter `name` in the URL, or remove it if `value` is empty.
 * @param {string} name
 * @param {string} value
 */
function setParameter(name, value) {
  const { tab, params } = getUrlState();
  // Typing one query adds only one history entry.
  const replace = name === "q" && params.has(name) && !!value;
  if (value) params.set(name, value);
  else params.delete(name);
  isSearchFromSummary = name === "q" && !!value && (isSearchFromSummary || tab === "summary");
  setUrlState({ key: "", params }, replace);
  return route({ selectsTab: isSearchFromSummary });
}

/**
 * Open the next failed call that passes the filters, wrapping around at the end.
 * @param {import("./report/row-list.js").RowList} list
 */
async function openNextFailure(list) {
  // The entry index of a call is its row index in the trace, whichever tab shows it.
  const { states } = /** @type {{states?: number[]}} */ ((await loadList("trace"))?.table);
  const { entries } = list.table;
  for (let distance = 1; distance <= entries.length; distance++) {
    const index = (list.selectedIndex + distance) % entries.length;
    if (states?.[entries[index]] === STATE_FAILED && (!list.predicate || list.predicate(index))) {
      return openRow(list, index, !!getUrlState().key);
    }
  }
}

/** @param {string} key */
async function runListShortcut(key) {
  if (key === "e" && !["trace", "conversation"].includes(getUrlState().tab)) {
    setUrlState({ tab: "trace", key: "" });
    await route();
  }
  const list = await loadList(getUrlState().tab);
  if (!list) return;
  const { visibleRows, selectedIndex } = list;
  if (key === "j" || key === "k") {
    const nextIndex =
      key === "j"
        ? visibleRows.find((index) => index > selectedIndex)
        : visibleRows.findLast((index) => index < selectedIndex);
    if (nextIndex !== undefined) await goToRow(list, nextIndex, false);
  } else if (key === "n" || key === "N") {
    const match = findNextMatch(list, key === "n" ? 1 : -1);
    if (match) await openRow(list, match.rowIndex, !!getUrlState().key, match.matchIndex);
  } else if (key === "h" || key === "l") list.setFolded(selectedIndex, key === "h");
  else if (key === "c") list.toggleAllFolded();
  else if (key === "o") list.setAllOpen();
  else if (key === "e") await openNextFailure(list);
  else zoomTimeline?.(ZOOM_FACTORS[key]);
}

/** @param {string} key */
function handleShortcut(key) {
  if (key === "?") shortcutDialog[shortcutDialog.open ? "close" : "showModal"]();
  else if (key === "/") searchInput.select();
  else if (key === "t") setTimelineCollapsed(!pageState.isTimelineCollapsed);
  // Actions run in sequence, so that a repeating key never acts on a row that is still loading.
  else actionQueue = actionQueue.finally(() => runListShortcut(key));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === searchInput && event.key === "Enter") {
    clearTimeout(searchTimer);
    const appliedQuery = getUrlState().params.get("q") ?? "";
    if (searchInput.value !== appliedQuery) actionQueue = setParameter("q", searchInput.value);
    handleShortcut(event.shiftKey ? "N" : "n");
  } else if (event.target === searchInput && event.key === "Escape" && !searchInput.value) searchInput.blur();
  else if (!findTarget(event, "#query,select") && /^[jkhlcoetnN/?+=0-]$/.test(event.key)) handleShortcut(event.key);
  else return;
  event.preventDefault();
});
addEventListener("click", (event) => {
  const key = findTarget(event, "[data-key]")?.dataset.key;
  if (key) handleShortcut(key);
});
searchInput.oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => setParameter("q", searchInput.value), SEARCH_DEBOUNCE_MS);
};
searchInput.onfocus = () => (isSearchFromSummary = false);
for (const control of filterControls) {
  control.onchange = () => setParameter(control.name, control.checked === false ? "" : control.value);
}
addEventListener("popstate", () => (actionQueue = route({ viewState: history.state })));
enableBodyButtons(document.body);
setTimelineCollapsed(!!pageState.isTimelineCollapsed);
queryOne(".unscripted")?.remove();
actionQueue = route({ viewState: history.state });
