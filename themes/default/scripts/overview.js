// Makes the figures of the home page and of a project's page follow the filters of the session table.

import { enableListings } from "./listing.js";
import { getFigureRenderers, renderProjectCell } from "./overview/figures.js";
import { formatDay } from "./overview/format.js";
import { DAY_MS, FilteredUsage, sumUsage } from "./overview/selection.js";
import { decompressElement } from "./zstd.js";

/** @typedef {import("./listing.js").ListingRow} ListingRow */

/** Below this width the figures start folded, so that the sessions are on the first screen. See overview.css. */
const NARROW_SCREEN = "(width < 820px)";
const SESSION_DIRECTORY = /^(?:\.\.\/)*sessions\/([^/]+)\//;

const periodSelect = /** @type {HTMLSelectElement | null} */ (document.querySelector(".period select"));
const clearButton = /** @type {HTMLButtonElement | null} */ (document.querySelector(".period button"));
/** @type {Map<Element, Node[]>} The children of each element that a filter has changed, as the page had them. */
const initialChildren = new Map();
/** @type {import("./overview/selection.js").FilterData | undefined} */
let filterData;
/** @type {FilteredUsage | undefined} Undefined if no filter is set. */
let selection;
/** @type {Set<string>} The directories of all sessions in the threads of `selection`. */
let selectedDirectories = new Set();
/** @type {ReturnType<typeof enableListings> | undefined} */
let listings;

/** @param {string} name */
const getControl = (name) => /** @type {HTMLInputElement} */ (document.querySelector(`#sessions [name="${name}"]`));

/**
 * Give `element` the children that `render` returns or, without `render`, its initial ones.
 * @param {Element} element
 * @param {() => import("./overview/format.js").Child[]} [render]
 */
function updateChildren(element, render) {
  const children = initialChildren.get(element) ?? [...element.childNodes];
  if (!render && !initialChildren.has(element)) return;
  initialChildren.set(element, children);
  element.replaceChildren(...(render?.() ?? children).filter((child) => child !== false && child !== undefined));
}

/** @type {import("./listing.js").RowFilter} */
function filterSessionRows(rows, values) {
  const dataElement = document.getElementById("figures");
  const { from, to, sessions: query, ...facetValues } = values;
  const hadSelection = Boolean(selection);
  selection = undefined;
  let matchingRows = rows;
  if (dataElement && Object.keys(values).length) {
    const { threads } = (filterData ??= JSON.parse(decompressElement(dataElement)));
    const usage = (selection = new FilteredUsage({
      facets: Object.entries(facetValues).map(([name, value]) => `${name}:${value}`),
      firstDay: Date.parse(from) / DAY_MS || -Infinity,
      lastDay: Date.parse(to) / DAY_MS || Infinity,
    }));
    matchingRows = rows
      .map((row) => ({ ...row, itemCount: usage.addThread(threads[row.index], row.element) }))
      .filter(({ itemCount }) => itemCount);
  }
  showFigures(from || to ? `${from ?? ""} ${to ?? ""}` : "");
  // Sorting the sessions must not make the other tables parse all their rows.
  if (selection || hadSelection) refreshDependentListings();
  return matchingRows;
}

/** Filter every table other than that of the sessions by `selection`. */
function refreshDependentListings() {
  selectedDirectories = new Set(selection?.sessions.flatMap(({ row }) => listSessionDirectories(row)));
  for (const [id, listing] of listings ?? []) {
    if (id !== "sessions") listing.refresh();
  }
}

/**
 * Return the directory of each session that `row` links to.
 * @param {Element} row
 */
function listSessionDirectories(row) {
  const links = [...row.querySelectorAll("a")];
  return links.flatMap((link) => link.getAttribute("href")?.match(SESSION_DIRECTORY)?.[1] ?? []);
}

/**
 * Keep the files, commits or pull requests of the selected sessions' threads, unless all their dates are outside the period.
 * @type {import("./listing.js").RowFilter}
 */
function filterHistoryRows(rows) {
  const usage = selection;
  if (!usage) return rows;
  return rows.filter(({ element }) => {
    // A file has several dates. All are in the site's time zone.
    const dates = element.getAttribute("data-dates") ?? element.querySelector(".date")?.textContent.slice(0, 10) ?? "";
    const days = dates.split(" ").map((date) => Date.parse(date) / DAY_MS);
    const isInPeriod = days.some((day) => isNaN(day) || usage.includesDay(day));
    return isInPeriod && listSessionDirectories(element).some((directory) => selectedDirectories.has(directory));
  });
}

/** @type {import("./listing.js").RowFilter} */
function filterProjectRows(rows) {
  const columns = [...document.querySelectorAll("#projects th")].map((heading) => heading.className);
  const usageByFacet = Map.groupBy(selection?.usage ?? [], ({ session }) =>
    session.facets.find((facet) => facet.startsWith("project:")),
  );
  return rows.filter(({ element }) => {
    const usage = usageByFacet.get(`project:${element.cells[0].textContent}`);
    const totals = usage && sumUsage(usage);
    const renderCells = totals && (() => [...element.cells].map((cell, index) => renderProjectCell(columns[index], totals) ?? cell));
    updateChildren(element, renderCells);
    return usage || !selection;
  });
}

/** @param {string} days the first and last day of the period, as in the options of `periodSelect` */
function showFigures(days) {
  const renderers = selection && getFigureRenderers(selection, filterData?.causes ?? []);
  for (const element of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-figure]"))) {
    const render = renderers?.[element.dataset.figure ?? ""];
    updateChildren(element, render && (() => render(element)));
  }
  document.querySelector("main")?.classList.toggle("filtered", Boolean(selection));
  if (!periodSelect || !clearButton) return;
  clearButton.hidden = !selection;
  if (periodSelect.value !== days) periodSelect.value = days;
  if (periodSelect.selectedIndex < 0) periodSelect.value = "custom";
}

/** @param {string} days the first and last day, separated by a space; empty for all time */
function selectPeriod(days) {
  [getControl("from").value, getControl("to").value = ""] = days.split(" ");
  getControl("from").dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * Add the periods that depend on today's date, which a build must not.
 * @param {HTMLSelectElement} select
 */
function addRecentPeriods(select) {
  const today = Date.parse(new Date().toLocaleDateString("sv", { timeZone: select.dataset.zone })) / DAY_MS;
  const date = new Date(today * DAY_MS);
  /** @type {(offset: number) => number} */
  const getMonthStart = (offset) => Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + offset) / DAY_MS;
  const periods = {
    "Last 7 days": [today - 6, today],
    "Last 30 days": [today - 29, today],
    "This month": [getMonthStart(0), getMonthStart(1) - 1],
    "Last month": [getMonthStart(-1), getMonthStart(0) - 1],
  };
  const options = Object.entries(periods).map(([label, days]) => new Option(label, days.map(formatDay).join(" ")));
  select.options[0].after(...options);
}

/** Enable the tables, the period menu and the chart. */
export function enableOverview() {
  if (matchMedia(NARROW_SCREEN).matches) document.querySelector(".figures")?.removeAttribute("open");
  if (periodSelect && clearButton) {
    periodSelect.parentElement?.removeAttribute("hidden");
    // Loading a time zone is slow, so it must not delay the first paint.
    requestAnimationFrame(() => setTimeout(() => addRecentPeriods(periodSelect)));
    periodSelect.addEventListener("change", () => selectPeriod(periodSelect.value));
    clearButton.addEventListener("click", () => {
      const controls = document.querySelectorAll("#sessions .tools :is(input, select)");
      for (const control of /** @type {NodeListOf<HTMLInputElement>} */ (controls)) control.value = "";
      selectPeriod("");
      periodSelect.focus();
    });
    document.querySelector(".activity")?.addEventListener("click", ({ target }) => {
      const days = /** @type {Element} */ (target).closest("[data-days]")?.getAttribute("data-days");
      if (days) selectPeriod(days);
    });
  }
  listings = enableListings({
    sessions: filterSessionRows,
    projects: filterProjectRows,
    files: filterHistoryRows,
    commits: filterHistoryRows,
    "pull-requests": filterHistoryRows,
  });
  if (selection) refreshDependentListings();
}
