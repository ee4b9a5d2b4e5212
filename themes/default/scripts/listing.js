// Filters and sorts the tables of the indexes. Only a limited number of the matching rows are in the document.

import { stripAccents } from "./accents.js";
import { getCurrentUrl, updateHistory } from "./history.js";
import { decompressElement } from "./zstd.js";
import { matchesReference } from "./references.js";

const INITIAL_ROW_LIMIT = 100;
const ROW_LIMIT_INCREMENT = 400;
/** A shorter word would match many session IDs by chance. */
const MIN_ID_PREFIX_LENGTH = 4;
const MIN_ID_IN_PATH_LENGTH = 8;
/** Quotes around a pasted path, and a line number or a slash after it. */
const PATH_DECORATION = /^["'`]|(?::\d+|#l\d+)*[/:,]?["'`]?$/g;
/** The elements of a row whose text is a file's path or a project's name. */
const PATH_CELLS = 'td.name > code:only-child, a[href^="projects/"]';
/** Rows are initially sorted by this column, descending. */
const DEFAULT_SORT_COLUMN = "date";
const TEXT_COLUMNS = ["name", "project"];

const compareText = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" }).compare;
/** A reload sends the query string to the host, so an encrypted page keeps its parameters in `history.state` instead. */
const isEncrypted = "encrypted" in document.documentElement.dataset;
let privateQuery = history.state?.query ?? location.search;

/**
 * `index` is the row's initial position. The `itemCount` of a thread's row is its number of sessions.
 * @typedef {{ element: HTMLTableRowElement, index: number, itemCount: number, text?: string }} ListingRow
 */

/**
 * Returns those of `rows` that match `values`: the non-empty controls by name, and the query under the table's ID.
 * @typedef {(rows: ListingRow[], values: Record<string, string>) => ListingRow[]} RowFilter
 */

/** @param {string} text */
const normalizeText = (text) => stripAccents(text).toLowerCase();

/**
 * Return the text that the filter searches: the words of `row`, then the ID of each linked session after a NUL.
 * @param {HTMLTableRowElement} row
 */
function getFilterText(row) {
  const cellTexts = [...row.querySelectorAll(".name, .project, .date")].map((cell) => cell.textContent);
  const links = [...row.querySelectorAll(".name a")];
  const sessionIds = links.map((link) => link.getAttribute("href")?.match(/sessions\/([^/]+)\/index/)?.[1] ?? "");
  sessionIds.push(...(row.dataset.ids?.split(" ") ?? []));
  return normalizeText(`${cellTexts.join(" ")} \0${sessionIds.join("\0")}`);
}

/**
 * Return whether the pasted `path` names the file or the project of `row`, or is the log of one of its sessions.
 * @param {HTMLTableRowElement} row
 * @param {string} filterText the result of `getFilterText`
 * @param {string} path
 */
function matchesPath(row, filterText, path) {
  const normalizedPath = `/${path.replaceAll("\\", "/").replace(PATH_DECORATION, "")}`;
  const names = [...row.querySelectorAll(PATH_CELLS)].map((cell) => normalizeText(cell.textContent));
  const sessionIds = filterText.split("\0").slice(1);
  return (
    names.some((name) => normalizedPath.endsWith(`/${name}`)) ||
    sessionIds.some((id) => id.length >= MIN_ID_IN_PATH_LENGTH && normalizedPath.includes(id))
  );
}

/**
 * @param {ListingRow} row
 * @param {string} word
 */
function matchesWord(row, word) {
  if (matchesReference(row.element, word)) return true;
  // `#12` must not match the text `#123`.
  if (row.element.dataset.keys && /^#\d+$/.test(word)) return false;
  row.text ??= getFilterText(row.element);
  const offset = row.text.indexOf(word);
  if (offset < 0) return /[/\\:.]/.test(word) && matchesPath(row.element, row.text, word);
  return offset < row.text.indexOf("\0") || (word.length >= MIN_ID_PREFIX_LENGTH && row.text.includes(`\0${word}`));
}

/** Return the parameters of all tables. */
const loadParameters = () => new URLSearchParams(isEncrypted ? privateQuery : getCurrentUrl().search);

/** @param {URLSearchParams} parameters those of all tables, to store in the current history entry */
function saveParameters(parameters) {
  const url = getCurrentUrl();
  if (isEncrypted) privateQuery = `${parameters}`;
  url.search = isEncrypted ? "" : `${parameters}`;
  updateHistory(url, isEncrypted ? { query: privateQuery } : null, true);
}

/** @param {ListingRow[]} rows */
const countItems = (rows) => rows.reduce((total, { itemCount }) => total + itemCount, 0);

class Listing {
  /** @type {ListingRow[] | undefined} */
  #allRows;
  /** @type {ListingRow[] | undefined} */
  #sortedRows;
  /** The class of the heading to sort by, with a leading minus sign for descending order. */
  #sortKey = "";
  #rowLimit = INITIAL_ROW_LIMIT;
  /** The result of `#serializeState` for the rows in the document. */
  #renderedState = "";

  /**
   * @param {HTMLElement} section
   * @param {RowFilter} filterRows
   */
  constructor(section, filterRows = (rows) => rows) {
    /** @type {(selector: string) => any} */
    const findElement = (selector) => section.querySelector(selector);
    this.section = section;
    this.filterRows = filterRows;
    /** @type {HTMLInputElement} */
    this.input = findElement("input");
    /** @type {HTMLTableSectionElement} */
    this.body = findElement("tbody");
    /** @type {HTMLButtonElement} */
    this.moreButton = findElement(".more");
    /** @type {HTMLAnchorElement} */
    this.searchLink = findElement(".deeper");
    /** @type {HTMLElement} */
    this.status = findElement("[role=status]");
    this.controls = /** @type {HTMLInputElement[]} */ ([...section.querySelectorAll(".tools [name]")]);
    this.headings = [...section.querySelectorAll("th")];
    this.initialRows = [...this.body.rows];

    const toolbar = findElement(".tools");
    toolbar.hidden = false;
    toolbar.addEventListener("input", () => this.#update(this.#sortKey, INITIAL_ROW_LIMIT));
    // Parsing the rest of a long table is slow, so it starts before the first key is pressed.
    this.input.addEventListener("focus", () => setTimeout(() => this.#getRows()), { once: true });
    this.moreButton.hidden = !findElement("noscript");
    this.moreButton.addEventListener("click", () => this.#showMoreRows());
    for (const heading of this.headings) this.#addSortButton(heading);
    this.restoreParameters();
  }

  /** Apply the saved parameters. This also runs after Back, when the browser may have changed the controls. */
  restoreParameters() {
    const parameters = loadParameters();
    const { id } = this.section;
    this.input.value = parameters.get(id) ?? "";
    for (const control of this.controls) {
      control.value = parameters.get(control.name) ?? "";
      // A `<select>` with no such option would otherwise be blank.
      control.value ||= "";
    }
    this.#sortKey = parameters.get(`${id}-by`) ?? "";
    this.#rowLimit = Number(parameters.get(`${id}-rows`)) || INITIAL_ROW_LIMIT;
    if (this.#serializeState() !== this.#renderedState) this.refresh();
  }

  /** Filter, sort and render the rows again. */
  refresh() {
    this.#sortedRows = undefined;
    this.#render();
  }

  /** @returns {[name: string, value: string][]} the URL parameters of this table */
  #getParameters() {
    const { id } = this.section;
    return [
      [id, this.input.value],
      [`${id}-by`, this.#sortKey],
      [`${id}-rows`, this.#rowLimit === INITIAL_ROW_LIMIT ? "" : String(this.#rowLimit)],
      ...this.controls.map(({ name, value }) => /** @type {[string, string]} */ ([name, value])),
    ];
  }

  #serializeState() {
    return `${new URLSearchParams(this.#getParameters().filter(([, value]) => value))}`;
  }

  /** @param {HTMLTableCellElement} heading */
  #addSortButton(heading) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    const column = heading.className;
    const [firstKey, reverseKey] = TEXT_COLUMNS.includes(column) ? [column, `-${column}`] : [`-${column}`, column];
    const isDefault = column === DEFAULT_SORT_COLUMN;
    if (isDefault) heading.ariaSort = "descending";
    button.addEventListener("click", () => {
      const currentKey = this.#sortKey || (isDefault ? firstKey : "");
      this.#update(currentKey === firstKey ? reverseKey : firstKey, INITIAL_ROW_LIMIT);
    });
  }

  /** Return all rows, including those that are compressed or in `<noscript>`, in the current order. */
  #getRows() {
    if (!this.#allRows) {
      const template = document.createElement("template");
      const packedRows = this.section.querySelector("script[data-rows]");
      template.innerHTML = packedRows
        ? `<table>${decompressElement(packedRows)}</table>`
        : (this.section.querySelector("noscript")?.textContent ?? "");
      const remainingRows = template.content.querySelector("tbody")?.rows ?? [];
      this.#allRows = [...this.initialRows, ...remainingRows].map((element, index) => ({
        element,
        index,
        itemCount: Number(element.dataset.sessions ?? 1),
      }));
    }
    return (this.#sortedRows ??= this.#sortRows(this.#allRows));
  }

  /**
   * Return `rows` sorted by `#sortKey`, and mark the heading of that column. Unknown values sort last.
   * @param {ListingRow[]} rows
   */
  #sortRows(rows) {
    const direction = this.#sortKey.startsWith("-") ? -1 : 1;
    const column = this.#sortKey.replace("-", "");
    const columnIndex = this.headings.findIndex((heading) => heading.className === column);
    this.headings.forEach((heading, index) => {
      if (index === columnIndex) heading.ariaSort = direction < 0 ? "descending" : "ascending";
      else heading.ariaSort = columnIndex < 0 && heading.className === DEFAULT_SORT_COLUMN ? "descending" : null;
    });
    if (columnIndex < 0) return rows;
    const isText = TEXT_COLUMNS.includes(column);
    const keyedRows = rows.map((row) => {
      const cell = row.element.cells[columnIndex];
      return { row, text: isText ? cell.textContent.trim() : "", value: Number(cell.getAttribute("data-v") ?? NaN) };
    });
    keyedRows.sort((a, b) => {
      if (isText) return direction * compareText(a.text, b.text);
      return Number(isNaN(a.value)) - Number(isNaN(b.value)) || direction * (a.value - b.value) || 0;
    });
    return keyedRows.map(({ row }) => row);
  }

  #showMoreRows() {
    const firstNewIndex = this.body.rows.length;
    this.#update(this.#sortKey, this.#rowLimit + ROW_LIMIT_INCREMENT);
    this.body.rows[firstNewIndex]?.querySelector("a")?.focus({ preventScroll: true });
  }

  /**
   * Render the table with a new order and limit, and save its parameters.
   * @param {string} sortKey
   * @param {number} rowLimit
   */
  #update(sortKey, rowLimit) {
    if (sortKey !== this.#sortKey) this.#sortedRows = undefined;
    this.#sortKey = sortKey;
    this.#rowLimit = rowLimit;
    this.#render();
    const parameters = loadParameters();
    for (const [name, value] of this.#getParameters()) {
      if (value) parameters.set(name, value);
      else parameters.delete(name);
    }
    saveParameters(parameters);
  }

  #render() {
    const query = this.input.value.trim();
    const words = normalizeText(query).split(/\s+/).filter(Boolean);
    const values = [[this.section.id, query], ...this.controls.map(({ name, value }) => [name, value])];
    const activeValues = values.filter(([, value]) => value);
    const rows = this.#getRows();
    const rowsWithWords = rows.filter((row) => words.every((word) => matchesWord(row, word)));
    const matchingRows = this.filterRows(rowsWithWords, Object.fromEntries(activeValues));
    this.#renderedState = this.#serializeState();
    this.body.replaceChildren(...matchingRows.slice(0, this.#rowLimit).map((row) => row.element));
    this.moreButton.hidden = matchingRows.length <= this.#rowLimit;

    const total = countItems(rows);
    const noun = `${this.section.dataset.noun}${total === 1 ? "" : "s"}`;
    const matchCount = countItems(matchingRows).toLocaleString("en");
    const isFiltered = activeValues.length > 0 || matchingRows.length < rows.length;
    this.status.textContent = isFiltered ? `${matchCount} of ${total.toLocaleString("en")} ${noun}` : "";
    document.querySelector(`.tabs [href="#${this.section.id}"] .badge`)?.replaceChildren(matchCount);

    const project = document.querySelector("h1")?.dataset.project;
    const searchParameters = new URLSearchParams({ q: query, ...(project && { project }) });
    this.searchLink.href = `${document.querySelector(".find")?.getAttribute("href")}#${searchParameters}`;
    this.searchLink.hidden = !query;
  }
}

/**
 * Make every listing of the page filterable and sortable, and return them by ID.
 * @param {Record<string, RowFilter>} filters by the ID of a listing
 */
export function enableListings(filters = {}) {
  const sections = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".listing:has(table)"));
  const listings = [...sections].map((section) => new Listing(section, filters[section.id]));
  if (isEncrypted) {
    saveParameters(loadParameters());
    // The link of a tab adds a history entry without state, which inherits the current parameters.
    addEventListener("popstate", ({ state }) => saveParameters(new URLSearchParams(state?.query ?? privateQuery)));
  }
  for (const type of ["popstate", "pageshow"]) {
    // The browser restores the values of the controls after these events.
    addEventListener(type, () => setTimeout(() => listings.forEach((listing) => listing.restoreParameters())));
  }
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    listings.find((listing) => listing.section.offsetParent)?.input.focus();
  });
  return new Map(listings.map((listing) => [listing.section.id, listing]));
}
