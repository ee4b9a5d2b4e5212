// The packed summary lines and bodies of rows, by entry index. rendering/chunks.py writes them.

import { decompressElement } from "../zstd.js";
import { queryAll } from "./dom.js";

const PART_SEPARATOR = "<!part>";
const BODIES_SEPARATOR = "<!bodies>";
const ASCENDING_COLUMNS = ["entries", "folded", "lefts"];

// The values of the trace's `states` column, from rendering/report_page.py.
export const STATE_FAILED = 1;
export const STATE_NO_RESULT = 2;

/** @type {Map<Element, string[]>} the sections of a chunk that both stores read, so that it is decoded once */
const sharedChunks = new Map();

/**
 * Return the markup of the lines or of the bodies in the chunk `element`. A short session has both in one chunk.
 * @param {Element} element
 * @param {"lines" | "bodies"} name
 */
function readSection(element, name) {
  const sections = sharedChunks.get(element) ?? decompressElement(element).split(BODIES_SEPARATOR);
  if (sections.length > 1) sharedChunks.set(element, sections);
  return sections[name === "lines" ? 0 : sections.length - 1];
}

/** @param {"lines" | "bodies"} name */
function createItemStore(name) {
  const chunks = queryAll(`script[data-${name}]`).map((element) => ({
    firstIndex: Number(element.dataset[name]),
    /** Return the markup of each item of the chunk. */
    inflate: () => readSection(element, name).split(PART_SEPARATOR),
    /** @type {string[] | undefined} the cached result of `inflate` */
    items: undefined,
    /** @type {string[][] | undefined} the text segments of each item, cached by the first search */
    texts: undefined,
  }));
  return {
    chunks,
    /** @param {number} entry */
    getItem(entry) {
      const chunk = chunks.findLast(({ firstIndex }) => firstIndex <= entry) ?? chunks[0];
      chunk.items ??= chunk.inflate();
      return chunk.items[entry - chunk.firstIndex];
    },
  };
}

/**
 * Return the columns of a row list, with each stored difference replaced by its value.
 * @param {any} columns
 */
export function decodeColumns(columns) {
  for (const name of ASCENDING_COLUMNS) {
    let value = 0;
    columns[name] &&= columns[name].map((/** @type {number} */ difference) => (value += difference));
  }
  /** @type {Record<string, number>} */
  const numbers = {};
  columns.keys = columns.keys.map((/** @type {string | [prefix: string, difference: number]} */ key) => {
    if (typeof key === "string") return key;
    const [prefix, difference] = key;
    numbers[prefix] = (numbers[prefix] ?? 0) + difference;
    return prefix + numbers[prefix];
  });
  return columns;
}

export const lineStore = createItemStore("lines");
export const bodyStore = createItemStore("bodies");
