// The URL fragment is the page's state. Every control changes the fragment, and `route` updates the page to match it.

import { inflateElement } from "../packed.js";
import { queryAll, queryOne } from "./dom.js";
import { decodeColumns } from "./entries.js";
import { findBestMatch, formatNumber, showMatch, showMatchPosition, sumCounts } from "./match-navigation.js";
import { findMatches, markMatches } from "./matches.js";
import { RowList } from "./row-list.js";
import { goToRow } from "./scrolling.js";
import { createTimeline } from "./timeline.js";
import { getUrlState, setUrlState, tabLinks, tabNames } from "./url-state.js";
import { pageState, restoreViewState, trackView } from "./view-state.js";

/** @typedef {import("./matches.js").Matches} Matches */

export const searchInput = /** @type {HTMLInputElement} */ (queryOne("#query"));
export const filterControls = /** @type {(HTMLSelectElement & HTMLInputElement)[]} */ (queryAll(".filters [name]"));
/** @type {((factor: number) => void) | undefined} set once the trace and its timeline are loaded */
export let zoomTimeline;

/** @type {Record<string, Promise<RowList | undefined>>} */
const listsByTab = {};
/** @type {Record<string, {scrollY?: number, filters?: string}>} */
const tabStates = Object.fromEntries(tabNames.map((name) => [name, {}]));
/** @type {{query: string, matches?: Promise<Matches | undefined>}} */
let currentSearch = { query: "" };
let visibleTab = "summary";
/** Incremented by each call of `route`, so that a superseded call can stop. */
let latestRouteId = 0;
let currentRouting = Promise.resolve();
/** @type {{list: RowList, index: number} | undefined} the row that the fragment opened */
let linkedRow;

/**
 * Return the list of `tab`, or undefined if that tab has no rows.
 * @param {string} tab
 */
export const loadList = (tab) => (listsByTab[tab] ??= createList(tab));

/**
 * @param {string} tab
 * @returns {Promise<RowList | undefined>}
 */
async function createList(tab) {
  const dataElement = queryOne(`[data-lists~=${tab}]`);
  if (!dataElement) return;
  const columnsByTab = await inflateElement(dataElement).json();
  const list = new RowList(queryOne(`#tab-${tab}`), decodeColumns(columnsByTab[tab]));
  list.ontoggle = (index, open) => {
    const key = list.table.keys[index];
    linkedRow = open ? { list, index } : undefined;
    if (open || key === getUrlState().key) setUrlState({ key: open ? key : "" }, !open);
  };
  const timeline = queryOne(".timeline", list.section);
  if (timeline) zoomTimeline = createTimeline(timeline, list, (index) => openRow(list, index), currentRouting);
  return list;
}

/**
 * Navigate to the row at `index`.
 * @param {RowList} list
 * @param {number} index
 * @param {boolean} replace whether to replace the current history entry
 * @param {number} matchIndex the match to select, during a search
 */
export function openRow(list, index, replace = false, matchIndex = 0) {
  setUrlState({ key: list.table.keys[index] }, replace);
  return route({ matchIndex });
}

/**
 * Return whether the row that the fragment names contains every term, or whether any row does if it names none.
 * @param {Matches} matches
 */
async function hasAllTerms(matches) {
  const { tab, key } = getUrlState();
  const list = await loadList(tab);
  const index = list?.table.keys.indexOf(key) ?? -1;
  return index < 0 ? matches.own.terms.includes(matches.allTerms) : !!list?.countMatches(index, matches);
}

/**
 * Return the exact matches of `query`, or else the loose matches that the archive's search also accepts.
 * @param {string} query
 */
function getMatches(query) {
  if (query !== currentSearch.query) {
    const search = (currentSearch = { query });
    const onProgress = (/** @type {number} */ fraction) => {
      if (currentSearch === search) queryOne("#found").textContent = `Searching ${Math.round(fraction * 100)}%`;
      return currentSearch === search;
    };
    currentSearch.matches = findMatches(query, false, onProgress).then(async (exact) =>
      !exact || (await hasAllTerms(exact)) ? exact : findMatches(query, true, onProgress),
    );
  }
  return currentSearch.matches;
}

/**
 * Return the tab and key of the first row that contains every term, or else any term.
 * @param {Matches} matches
 */
async function findFirstMatch(matches) {
  for (const requiredTerms of [matches.allTerms, 0]) {
    for (const tab of tabNames) {
      const list = await loadList(tab);
      const key = list?.table.keys.find((_, index) => list.countMatches(index, matches, requiredTerms));
      if (key) return { tab, key };
    }
  }
}

/**
 * Return a function that tests a row index against the search and the filter controls, or undefined if none is set.
 * @param {RowList} list
 * @param {Matches | undefined} matches
 */
function buildPredicate(list, matches) {
  const columns = /** @type {Record<string, number[]>} */ (/** @type {unknown} */ (list.table));
  /** @type {((index: number) => unknown)[]} */
  const tests = matches ? [(index) => list.countMatches(index, matches)] : [];
  const controls = filterControls.filter((control) => list.section.contains(control));
  const states = controls.flatMap(({ checked, dataset }) => (checked && dataset.state ? Number(dataset.state) : []));
  if (states.length) tests.push((index) => states.includes(columns.states[index]));
  for (const { name, value, checked, selectedIndex } of controls) {
    if (checked && name === "turn") tests.push((index) => columns.turn[index] === Number(value));
    // The Writes tab has separate rows for each file, which "All files" must hide.
    if (selectedIndex > 0 || name === "file") tests.push((index) => columns[name][index] === selectedIndex);
  }
  return tests.length ? (/** @type {number} */ index) => tests.every((test) => test(index)) : undefined;
}

/**
 * Show the number of matches beside the name of each tab.
 * @param {Matches | undefined} matches
 */
async function updateTabCounts(matches) {
  const lists = await Promise.all(tabNames.map((tab) => matches && loadList(tab)));
  lists.forEach((list, tabIndex) => {
    const badge = queryOne("small", tabLinks[tabIndex]);
    if (!badge) return;
    badge.textContent = "";
    if (!matches) return;
    const predicate = list && buildPredicate(list, matches);
    const counts = list?.table.keys.map((_, index) => (predicate?.(index) ? list.countMatches(index, matches) : 0));
    badge.textContent = formatNumber(sumCounts(counts ?? []));
  });
}

/**
 * Set the filter controls in `section` from `params`.
 * @param {HTMLElement} section
 * @param {URLSearchParams} params
 */
function updateFilterControls(section, params) {
  for (const control of filterControls.filter((control) => section.contains(control))) {
    const value = params.get(control.name) ?? "";
    if (control.localName === "input") control.checked = !!value;
    else {
      const optionIndex = [...control.options].findIndex((option) => option.value === value);
      control.selectedIndex = Math.max(optionIndex, 0);
    }
    if (control.name === "turn" && value) queryOne(".turn span", section).textContent = control.value = value;
  }
}

/**
 * Set the search box from `params`, and show `tab`. Each other tab keeps its filters, and gets the same search.
 * @param {string} tab
 * @param {URLSearchParams} params
 */
function updateControls(tab, params) {
  const query = params.get("q") ?? "";
  if (searchInput.value !== query) searchInput.value = query;
  if (tab === "find") return;
  pageState.queries[tab] = `${params}`;
  tabStates[visibleTab].scrollY = scrollY;
  tabNames.forEach((name, tabIndex) => {
    const section = queryOne(`#tab-${name}`);
    const tabParams = new URLSearchParams(pageState.queries[name]);
    if (query) tabParams.set("q", query);
    else tabParams.delete("q");
    updateFilterControls(section, tabParams);
    section.hidden = name !== tab;
    tabLinks[tabIndex].ariaCurrent = name === tab ? "page" : null;
    tabLinks[tabIndex].setAttribute("href", `#${name}${tabParams.size ? `?${tabParams}` : ""}`);
  });
  queryOne(`#tab-${tab}`).dataset.shown = "";
  if (tab !== visibleTab) scrollTo(0, tabStates[tab].scrollY ?? 0);
  visibleTab = tab;
}

/**
 * @typedef {object} RouteOptions
 * @property {import("./view-state.js").ViewState | null} [viewState] the state to restore after a reload or Back
 * @property {number} [matchIndex] the match to select in the row that the fragment names, instead of the best one
 * @property {boolean} [selectsTab] whether to open the first tab that has a match
 */

/** @param {RouteOptions} options */
export const route = (options = {}) => (currentRouting = applyRoute(options));

/**
 * @param {RouteOptions} options
 * @returns {Promise<void>}
 */
async function applyRoute({ viewState, matchIndex, selectsTab }) {
  const routeId = ++latestRouteId;
  trackView(undefined);
  const { tab, params } = getUrlState();
  updateControls(tab, params);
  const [list, matches] = await Promise.all([loadList(tab), getMatches(params.get("q") ?? "")]);
  const firstMatch = (tab === "find" || selectsTab) && matches && (await findFirstMatch(matches));
  if (routeId !== latestRouteId) return;
  if (tab === "find") {
    setUrlState(firstMatch || { tab: "summary" }, true);
    return route();
  }
  if (selectsTab) {
    // Without a match, the first tab that has rows says so.
    setUrlState({ tab: firstMatch ? firstMatch.tab : tab === "summary" ? tabNames[1] : tab }, true);
    return route();
  }
  updateTabCounts(matches);
  const section = queryOne(`#tab-${tab}`);
  if (!list) markMatches(section, matches?.pattern);
  const index = list ? applyUrlToList(list, matches, !viewState) : -1;
  if (viewState) await restoreViewState(viewState, section, list);
  else if (list && index >= 0) {
    if (index !== list.selectedIndex || list.selectedMatch < 0) await goToRow(list, index, true);
    else await list.setOpen(index, true);
    if (matches && list.matchCounts[index] && routeId === latestRouteId) {
      await showMatch(list, matchIndex ?? findBestMatch(await list.getRow(index), matches.pattern));
    }
  }
  if (routeId !== latestRouteId) return;
  showMatchPosition(list);
  trackView({ section, list });
}

/**
 * Filter `list` by the fragment, and close the row that the previous fragment opened.
 * @param {RowList} list
 * @param {Matches | undefined} matches
 * @param {boolean} mayScroll whether a change of filters scrolls the page
 * @returns {number} the index of the row that the fragment names, or -1
 */
function applyUrlToList(list, matches, mayScroll) {
  const { tab, key, params } = getUrlState();
  let index = list.table.keys.indexOf(key);
  // The key of a group of writes that is attributed to several commits has all their SHAs, joined with `+`.
  if (index < 0 && key) index = list.table.keys.findIndex((rowKey) => rowKey.split("+").includes(key));
  queryOne(".missing", list.section)?.toggleAttribute("hidden", index >= 0 || !key);
  const hasSameFilters = tabStates[tab].filters === `${params}`;
  if (linkedRow?.list === list && linkedRow.index !== index && hasSameFilters) list.setOpen(linkedRow.index, false);
  linkedRow = index < 0 ? undefined : { list, index };
  if (hasSameFilters) return index;

  tabStates[tab].filters = `${params}`;
  list.applyFilter(buildPredicate(list, matches), matches, index);
  if (params.has("file") && tab === "writes") list.setAllOpen(true);
  if (index >= 0 || !mayScroll) return index;
  if (list.visibleRows.includes(list.selectedIndex) && !list.predicate) goToRow(list, list.selectedIndex, false);
  else scrollTo(0, Math.min(scrollY, list.section.offsetTop - queryOne(".top").offsetHeight));
  return index;
}
