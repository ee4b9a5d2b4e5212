// Renders one result: its title, and a link to each matching call or message.

import { isFailedEntry } from "./ranking.js";
import { findWordMatches } from "./terms.js";

/** @import { Hit } from "./hits.js" */
/** @import { Listing } from "./index.js" */
/** @import { Query } from "./query.js" */
/** @import { WordMatch } from "./terms.js" */

const VISIBLE_HIT_COUNT = 3;
const MAX_MARK_COUNT = 40;
/** The number of characters that are kept on each side of an ellipsis. */
const CONTEXT_LENGTH = 30;

/** Created at load time, because the first use of a locale is slow enough to delay the first query. */
export const formatNumber = new Intl.NumberFormat("en").format;

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
export function getElement(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/**
 * @param {Listing} listing
 * @param {Hit[]} allHits
 * @param {Query} query
 * @param {string[]} fieldNames
 * @returns {HTMLElement}
 */
export function renderResult(listing, allHits, query, fieldNames) {
  // Entry 0 is the title, which the heading already shows.
  const hits = allHits.filter(({ entryNumber }) => entryNumber);
  const item = cloneTemplate("result");
  const titleLink = /** @type {HTMLAnchorElement} */ (getElement(item, "h2 a"));
  titleLink.append(...markMatches(listing.title || listing.href, findWordMatches(listing.title, query.words)));
  titleLink.href = listing.href + (hits.length ? buildFragment(hits[0], query) : "");
  getElement(item, ".project").textContent = listing.project;
  getElement(item, "time").textContent = listing.time;
  const render = (/** @type {Hit} */ hit) => renderHit(listing, hit, query, fieldNames);
  item.append(...hits.slice(0, VISIBLE_HIT_COUNT).map(render));
  const collapsedHits = hits.slice(VISIBLE_HIT_COUNT);
  if (collapsedHits.length)
    item.append(renderCollapsed(collapsedHits.length, "place", () => collapsedHits.map(render)));
  return item;
}

/**
 * Returns a `<details>` element that calls `renderItems` when it is first opened.
 * @param {number} count
 * @param {"place" | "session"} noun
 * @param {() => HTMLElement[]} renderItems
 */
export function renderCollapsed(count, noun, renderItems) {
  const details = cloneTemplate(`more-${noun}s`);
  getElement(details, "b").textContent = `${formatNumber(count)} more ${noun}${count === 1 ? "" : "s"}`;
  details.addEventListener("toggle", () => details.lastElementChild?.append(...renderItems()), { once: true });
  return details;
}

/**
 * @param {Listing} listing
 * @param {Hit} hit
 * @param {Query} query
 * @param {string[]} fieldNames
 */
function renderHit(listing, hit, query, fieldNames) {
  const [kind, tool, label, , , unquotedField] = hit.quoted;
  const link = /** @type {HTMLAnchorElement} */ (cloneTemplate("hit"));
  link.href = listing.href + buildFragment(hit, query);
  link.dataset.kind = kind;
  getElement(link, ".kind").textContent = tool || kind;
  // A message's label is only the start of its text, so the matching line replaces it.
  const [heading, quote] = tool || kind === "step" ? [label, hit.line] : [hit.line || label, ""];
  getElement(link, ".label").append(...markMatches(heading, findWordMatches(heading, hit.words)));
  getElement(link, ".quote").append(...markMatches(quote, findWordMatches(quote, hit.words)));
  getElement(link, ".badge").hidden = !isFailedEntry(listing, hit.entryNumber);
  const hiddenWords = getHiddenWords(hit, query);
  const hint = getElement(link, ".where");
  if (hiddenWords.length)
    hint.append(createMark(hiddenWords.join(" ")), ` ${fieldNames[unquotedField] ?? fieldNames[0]}`);
  if (hit.isUnverified) hint.append(`${hiddenWords.length ? "; " : ""}perhaps not as a phrase`);
  return link;
}

/**
 * @param {Hit} hit
 * @param {Query} query
 * @returns {string[]} the words of `hit` that neither its label nor its line shows, spelled as in the query
 */
function getHiddenWords({ quoted: [, tool, label], line, words }, query) {
  const shownWords = new Set(findWordMatches(`${tool} ${label} ${line}`, words).map(({ word }) => word));
  const hiddenWords = words.filter((word) => !shownWords.has(word));
  return [...new Set(extractMatchedTexts(query.text, findWordMatches(query.text, hiddenWords)))];
}

/**
 * @param {Hit} hit
 * @param {Query} query
 * @returns {string} the URL fragment that opens the hit's page at the match
 */
function buildFragment(hit, query) {
  const [kind, , label, anchor] = hit.quoted;
  // The search of a report page is literal, so it gets each word as the matched text spells it.
  const text = `${hit.line} ${label}`;
  const matches = findWordMatches(text, hit.words);
  const firstMatches = hit.words.flatMap((word) => matches.find((match) => match.word === word) ?? []);
  const literalWords = [...extractMatchedTexts(text, firstMatches), ...getHiddenWords(hit, query)];
  if (anchor.startsWith("step-") || (anchor && !literalWords.length)) return `#${anchor}`;
  if (anchor) return `#${anchor}?${new URLSearchParams({ q: literalWords.join(" ") })}`;
  if (kind !== "note") return "";
  // A text fragment matches only whole words.
  const word = matches.length ? getWordAt(text, matches[0].start) : literalWords[0];
  return `#:~:text=${encodeURIComponent(word).replaceAll("-", "%2D")}`;
}

/**
 * @param {string} text
 * @param {number} offset
 */
function getWordAt(text, offset) {
  return new Intl.Segmenter("en", { granularity: "word" }).segment(text).containing(offset)?.segment ?? "";
}

/**
 * @param {string} text
 * @param {WordMatch[]} matches
 */
function extractMatchedTexts(text, matches) {
  return mergeRanges(text, matches).map(({ start, end }) => text.slice(start, end));
}

/**
 * @param {string} text
 * @param {WordMatch[]} matches
 * @returns {{start: number, end: number}[]} sorted ranges, in which matches that touch or form a path are joined
 */
function mergeRanges(text, matches) {
  /** @type {{start: number, end: number}[]} */
  const ranges = [];
  for (const { start, end } of matches.toSorted((left, right) => left.start - right.start)) {
    const previous = ranges.at(-1);
    if (previous && /^[./-]?$/.test(text.slice(previous.end, start))) previous.end = Math.max(previous.end, end);
    else ranges.push({ start, end });
  }
  return ranges;
}

/**
 * @param {string} text
 * @param {WordMatch[]} matches
 * @returns {(string | Node)[]} `text` with each match in a `<mark>`, and long text before a match elided
 */
function markMatches(text, matches) {
  /** @type {(string | Node)[]} */
  const nodes = [];
  let offset = 0;
  for (const { start, end } of mergeRanges(text, matches).slice(0, MAX_MARK_COUNT)) {
    nodes.push(elideMiddle(text.slice(offset, start)), createMark(text.slice(start, end)));
    offset = end;
  }
  return [...nodes, text.slice(offset)];
}

/**
 * @param {string} text
 * @returns {string} the start and the end of a long `text`, each cut at a space or a slash if it has one
 */
function elideMiddle(text) {
  const characters = [...text];
  if (characters.length <= 2 * CONTEXT_LENGTH + 16) return text;
  const prefix = characters.slice(0, CONTEXT_LENGTH).join("");
  const suffix = characters.slice(-CONTEXT_LENGTH).join("");
  return `${prefix.replace(/([ /])[^ /]*$/, "$1")}…${suffix.replace(/^[^ /]*(?=[ /])/, "")}`;
}

/** @param {string} text */
function createMark(text) {
  return Object.assign(document.createElement("mark"), { textContent: text });
}

/** @param {string} id */
function cloneTemplate(id) {
  const template = /** @type {HTMLTemplateElement} */ (getElement(document, `#${id}`));
  return /** @type {HTMLElement} */ (document.importNode(template.content.children[0], true));
}
