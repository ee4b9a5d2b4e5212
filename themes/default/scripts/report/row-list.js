// The virtualized list of one tab. Rows are grouped in blocks, which are rendered as they approach the viewport.

import { findTarget, getRowIndex, queryAll, queryOne, waitForPaint } from "./dom.js";
import { bodyStore, lineStore } from "./entries.js";
import { numberDiffLines, splitMergedLines } from "./lines.js";
import { markMatches, removeArguments } from "./matches.js";

/** The height of a closed row in pixels, from styles/report/rows.css. */
export const ROW_HEIGHT = 29;
const BLOCK_SIZE = 40;
const MAX_INDENT = 10;
/** A list with at most this many visible rows is rendered completely, for printing and the browser's own search. */
const MAX_EAGER_ROWS = 1000;
/** Whether the browser keeps the viewport still when content above it grows. WebKit does not. */
const HAS_SCROLL_ANCHORING = CSS.supports("overflow-anchor: auto");

/**
 * @typedef {object} RowTable a `RowList` of rendering/chunks.py
 * @property {string[]} keys
 * @property {number[]} entries
 * @property {number[]} depths
 * @property {number[]} folded
 * @property {Record<number, number>} borrowed
 * @typedef {{element: HTMLElement, indexes: number[], rendering?: Promise<void>}} Block
 * @typedef {import("./matches.js").Matches} Matches
 */

/** A row is "open" if it shows its body, and "folded" if it hides its child rows. */
export class RowList {
  /** @type {Map<number, Promise<HTMLElement>>} */
  #elements = new Map();
  /** @type {WeakSet<HTMLElement>} */
  #rowsWithBody = new WeakSet();
  /** @type {Block[]} */
  #blocks = [];
  /** @type {Set<number>} */
  #folded;
  /** @type {boolean[]} whether each row passes the filter or has a descendant that does */
  #isIncluded = [];
  /** @type {boolean[]} whether each row has an included child */
  #hasChildren = [];
  /** @type {Matches | undefined} */
  #matches;
  /** @type {boolean | undefined} whether new rows are open, once the user has opened or closed all */
  #allOpen;
  /** @type {number[]} the index of each row's parent, or -1 */
  parents = [];
  /** @type {((index: number) => unknown) | undefined} the current filter */
  predicate;
  /** @type {number[]} the indexes of the included rows that have no folded ancestor */
  visibleRows = [];
  /** @type {number[]} the number of matches in each row, during a search */
  matchCounts = [];
  selectedIndex = -1;
  /** The index of the selected match in the selected row, or -1. */
  selectedMatch = -1;
  /** Called when the selection or the filter changes. */
  onchange = () => {};
  /** @type {(index: number, open: boolean) => void} called when the user opens or closes a row */
  ontoggle = () => {};

  #observer = new IntersectionObserver(
    (changes) => {
      for (const { target, isIntersecting } of changes) {
        const block = this.#blocks[Number(/** @type {HTMLElement} */ (target).dataset.block)];
        if (isIntersecting) this.#renderBlock(block);
        else if (this.visibleRows.length > MAX_EAGER_ROWS) this.#clearBlock(block);
      }
    },
    { rootMargin: "100%" },
  );

  /**
   * @param {HTMLElement} section
   * @param {RowTable} table
   */
  constructor(section, table) {
    this.section = section;
    this.table = table;
    this.#folded = new Set(table.folded);
    const container = queryOne(".list", section);
    /** @type {number[]} */
    const lastAtDepth = [];
    table.depths.forEach((depth, index) => {
      lastAtDepth[depth] = index;
      this.parents[index] = lastAtDepth[depth - 1] ?? -1;
      if (index % BLOCK_SIZE) return;
      const element = container.appendChild(document.createElement("div"));
      element.dataset.block = `${this.#blocks.length}`;
      this.#blocks.push({ element, indexes: [] });
    });
    container.addEventListener("focusin", (event) => this.#selectRow(getRowIndex(findTarget(event, ".row"))));
    container.addEventListener("click", (event) => {
      const row = findTarget(event, ".row");
      if (!row || findTarget(event, "a")) return;
      const index = getRowIndex(row);
      if (findTarget(event, ".twist,.group")) return this.setFolded(index, !this.#folded.has(index));
      if (!findTarget(event, "summary.line")) return;
      event.preventDefault();
      const open = !queryOne("details", row).hasAttribute("open");
      this.setOpen(index, open);
      this.ontoggle(index, open);
    });
  }

  /**
   * Return the number of matches in the row at `index`, or 0 if it lacks a required term.
   * @param {number} index
   * @param {Matches} matches
   * @param {number} requiredTerms a bit mask
   */
  countMatches(index, { own, borrowed, allTerms }, requiredTerms = allTerms) {
    const entry = this.table.entries[index];
    const borrowedEntry = this.table.borrowed[index];
    const terms = own.terms[entry] | borrowed.terms[borrowedEntry];
    return (terms & requiredTerms) === requiredTerms ? own.counts[entry] + (borrowed.counts[borrowedEntry] ?? 0) : 0;
  }

  /**
   * Show only the rows that satisfy `predicate`, the row at `pinnedIndex`, and their ancestors.
   * @param {RowList["predicate"]} predicate
   * @param {Matches | undefined} matches
   * @param {number} pinnedIndex
   */
  applyFilter(predicate, matches, pinnedIndex) {
    if (predicate || this.predicate) this.#folded = new Set(predicate ? [] : this.table.folded);
    this.predicate = predicate;
    this.#matches = matches;
    this.matchCounts = matches
      ? this.parents.map((_, index) => (predicate?.(index) ? this.countMatches(index, matches) : 0))
      : [];
    this.#deselectMatch();
    this.#isIncluded = this.parents.map((_, index) => !predicate || !!predicate(index) || index === pinnedIndex);
    this.#hasChildren = this.parents.map(() => false);
    for (let index = this.parents.length - 1; index >= 0; index--) {
      const parent = this.parents[index];
      if (this.#isIncluded[index] && parent >= 0) this.#isIncluded[parent] = this.#hasChildren[parent] = true;
    }
    this.#updateLayout();
    this.onchange();
  }

  /**
   * @param {number} index
   * @param {boolean} folded
   */
  setFolded(index, folded) {
    this.#folded[folded ? "add" : "delete"](index);
    this.#updateLayout();
  }

  /** Fold every row, or unfold all rows if any is folded. */
  toggleAllFolded() {
    const foldable = [...this.parents.keys()].filter((index) => this.#hasChildren[index]);
    this.#folded = new Set(foldable.some((index) => this.#folded.has(index)) ? [] : foldable);
    this.#updateLayout();
  }

  /** Open or close every row. By default, closes them if any is open. */
  setAllOpen(open = !queryOne(".row > [open]", this.section)) {
    this.#allOpen = open;
    const attached = new Set(queryAll(".row", this.section).map(getRowIndex));
    for (const index of this.#elements.keys()) {
      if (attached.has(index)) this.setOpen(index, open);
      else this.#elements.delete(index);
    }
  }

  /**
   * @param {number} index
   * @param {boolean} open
   */
  async setOpen(index, open) {
    const row = await this.getRow(index);
    const details = queryOne(":scope > details", row);
    if (details && open) this.#loadBody(index, row);
    details?.toggleAttribute("open", open);
  }

  /**
   * Unfold and include the row at `index`, select it, and return its element.
   * @param {number} index
   */
  async revealRow(index) {
    const foldedCount = this.#folded.size;
    for (let parent = this.parents[index]; parent >= 0; parent = this.parents[parent]) this.#folded.delete(parent);
    if (!this.#isIncluded[index]) this.applyFilter(this.predicate, this.#matches, index);
    else if (this.#folded.size < foldedCount) this.#updateLayout();
    this.#selectRow(index);
    return this.renderAround(index);
  }

  /**
   * Render and return the row at `index`. Its neighbors are rendered too, as their heights would move it later.
   * @param {number} index
   */
  async renderAround(index) {
    const position = this.visibleRows.indexOf(index);
    const neighbors = this.visibleRows.slice(Math.max(position - 8, 0), position + 20);
    await Promise.all(neighbors.map((neighbor) => this.#renderBlock(this.#blocks[Math.floor(neighbor / BLOCK_SIZE)])));
    return this.getRow(index);
  }

  /** Return the keys of the rows that the user has folded or unfolded, opened and selected. */
  getState() {
    const { keys, folded } = this.table;
    const defaultFolded = new Set(this.predicate ? [] : folded);
    return {
      toggled: keys.filter((_, index) => this.#folded.has(index) !== defaultFolded.has(index)),
      open: queryAll(".row:has(> [open])", this.section).map((row) => keys[getRowIndex(row)]),
      selected: keys[this.selectedIndex],
      match: this.selectedMatch,
    };
  }

  /** @param {ReturnType<RowList["getState"]>} state */
  async restoreState({ toggled, open, selected, match }) {
    const indexesByKey = new Map(this.table.keys.map((key, index) => [key, index]));
    const getIndexes = (/** @type {string[]} */ keys) => keys.flatMap((key) => indexesByKey.get(key) ?? []);
    this.#folded = new Set(this.predicate ? [] : this.table.folded);
    for (const index of getIndexes(toggled)) if (!this.#folded.delete(index)) this.#folded.add(index);
    this.#updateLayout();
    this.#selectRow(indexesByKey.get(selected) ?? -1);
    await Promise.all(getIndexes(open).map((index) => this.setOpen(index, true)));
    if (match >= 0 && match < this.matchCounts[this.selectedIndex]) await this.selectMatch(match);
  }

  /**
   * Select one match of the selected row.
   * @param {number} matchIndex
   * @returns {Promise<HTMLElement[]>} its marks, one for each element that it crosses
   */
  async selectMatch(matchIndex) {
    const row = await this.getRow(this.selectedIndex);
    const selector = `[data-match="${matchIndex}"]`;
    this.#deselectMatch();
    this.selectedMatch = matchIndex;
    this.#updateRow(row);
    if (!queryOne(selector, row)) markMatches(row, this.#matches?.pattern, matchIndex);
    const marks = queryAll(selector, row);
    for (const mark of marks) mark.className = "chosen";
    return marks;
  }

  #deselectMatch() {
    this.selectedMatch = -1;
    for (const mark of queryAll(".chosen", this.section)) mark.className = "";
  }

  /**
   * Return the element of the row at `index`, which may not be in the document yet.
   * @param {number} index
   */
  getRow(index) {
    const row = this.#elements.get(index) ?? this.#createRow(index);
    this.#elements.set(index, row);
    return row;
  }

  /** @param {number} index */
  async #createRow(index) {
    const container = document.createElement("div");
    container.innerHTML = lineStore.getItem(this.table.entries[index]);
    const row = queryOne(".row", container);
    row.dataset.index = `${index}`;
    row.style.setProperty("--depth", `${Math.min(this.table.depths[index], MAX_INDENT)}`);
    if (this.parents[index + 1] === index) row.insertAdjacentHTML("afterbegin", queryOne("#twist").innerHTML);
    queryOne("details", row)?.toggleAttribute("open", this.#allOpen ?? !!queryOne("[open]", row));
    if (queryOne("[open],:scope > .inside", row)) this.#loadBody(index, row);
    return row;
  }

  /**
   * @param {number} index
   * @param {HTMLElement} row
   */
  #loadBody(index, row) {
    if (this.#rowsWithBody.has(row)) return;
    this.#rowsWithBody.add(row);
    const entries = [this.table.entries[index], this.table.borrowed[index]].filter((entry) => entry >= 0);
    const [ownBody, borrowedBody = ""] = entries.map(bodyStore.getItem);
    queryOne(".inside", row).innerHTML = splitMergedLines(ownBody + removeArguments(borrowedBody));
    numberDiffLines(row);
    markMatches(row, this.#matches?.pattern);
  }

  /** @param {number} index */
  #selectRow(index) {
    if (index !== this.selectedIndex) this.#deselectMatch();
    this.selectedIndex = index;
    for (const row of queryAll(`.current,[data-index="${index}"]`, this.section)) this.#updateRow(row);
    this.onchange();
  }

  /**
   * Update the classes, the fold button and the search marks of `row`.
   * @param {HTMLElement} row
   */
  #updateRow(row) {
    const index = getRowIndex(row);
    const foldButton = queryOne(".twist", row);
    row.classList.toggle("current", index === this.selectedIndex);
    row.classList.toggle("context", !!this.predicate && !this.predicate(index));
    foldButton?.setAttribute("aria-expanded", `${!this.#folded.has(index)}`);
    foldButton?.toggleAttribute("hidden", !this.#hasChildren[index]);
    const pattern = this.#matches?.pattern;
    if (row.dataset.marked === pattern?.source) return;
    if (pattern) row.dataset.marked = pattern.source;
    else delete row.dataset.marked;
    queryOne(".line", row).dataset.hits = `${(this.#matches && this.countMatches(index, this.#matches)) || ""}`;
    markMatches(row, pattern);
  }

  /** Recompute `visibleRows` and the rows of each block. */
  async #updateLayout() {
    /** @type {number[][]} */
    const indexesByBlock = this.#blocks.map(() => []);
    /** @type {boolean[]} */
    const isVisible = [];
    const visibleRows = (this.visibleRows = /** @type {number[]} */ ([]));
    this.parents.forEach((parent, index) => {
      isVisible[index] = this.#isIncluded[index] && (parent < 0 || (isVisible[parent] && !this.#folded.has(parent)));
      if (!isVisible[index]) return;
      visibleRows.push(index);
      indexesByBlock[Math.floor(index / BLOCK_SIZE)].push(index);
    });
    for (const row of queryAll(".row", this.section)) {
      if (isVisible[getRowIndex(row)]) this.#updateRow(row);
      else row.remove();
    }
    this.#blocks.forEach((block, blockIndex) => {
      const indexes = indexesByBlock[blockIndex];
      if (`${block.indexes}` === `${indexes}`) return;
      block.indexes = indexes;
      block.rendering = undefined;
      block.element.style.minHeight = `${indexes.length * ROW_HEIGHT}px`;
      this.#observer.unobserve(block.element);
      if (indexes.length) this.#observer.observe(block.element);
    });
    queryOne(".list", this.section).hidden = !visibleRows.length;
    queryOne(".empty", this.section).hidden = !!visibleRows.length;

    if (visibleRows.length > MAX_EAGER_ROWS) return;
    for (const block of this.#blocks) {
      if (block.rendering || !block.indexes.length) continue;
      await waitForPaint();
      if (visibleRows !== this.visibleRows) return;
      await this.#renderBlock(block);
    }
  }

  /** @param {Block} block */
  #renderBlock(block) {
    const { element, indexes } = block;
    return (block.rendering ??= Promise.all(indexes.map((index) => this.getRow(index))).then((rows) => {
      if (indexes !== block.indexes) return;
      const oldBounds = HAS_SCROLL_ANCHORING ? undefined : element.getBoundingClientRect();
      // A row that is already in position is not moved, because it would lose the focus.
      rows.forEach((row, position) => {
        this.#updateRow(row);
        if (element.children[position] !== row) element.insertBefore(row, element.children[position]);
      });
      element.style.minHeight = "";
      if (oldBounds && oldBounds.top < 0 && oldBounds.bottom < innerHeight / 2) {
        scrollBy(0, element.offsetHeight - oldBounds.height);
      }
    }));
  }

  /**
   * Detach the rows of `block` and keep its height, unless it contains the selected row.
   * @param {Block} block
   */
  #clearBlock(block) {
    const { element } = block;
    if (!element.firstChild || !element.offsetHeight || queryOne(".current", element)) return;
    element.style.minHeight = `${element.offsetHeight}px`;
    element.replaceChildren();
    block.rendering = undefined;
  }
}
