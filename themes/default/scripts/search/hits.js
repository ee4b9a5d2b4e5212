// The matching entries of one result, each with its best line. generator/site/search/quotes.py selects the stored lines.

import { inflateElement } from "../packed.js";
import { maskHomeDirectories } from "./query.js";
import { hasEntry, isFailedEntry, scoreProximity } from "./ranking.js";
import { normalizeText } from "./terms.js";

/** @import { Listing, WordLookup } from "./index.js" */
/** @import { Query } from "./query.js" */
/** @import { Result } from "./ranking.js" */
/**
 * @typedef {[kind: string, tool: string, label: string, anchor: string, lines: string[], unquotedField: number]} QuotedEntry
 */
/**
 * @typedef {object} Hit
 * @property {number} entryNumber
 * @property {QuotedEntry} quoted
 * @property {string[]} words the query words that the entry has
 * @property {string} line the line to show beside the label, or an empty string
 * @property {number} exactness 1 if one line has the query's words adjacent and in order, and 2 if that is a pasted
 *   line in a failed call, which replies often quote
 * @property {boolean} isUnverified whether a phrase of the query can only be in text that is not stored
 * @property {number} score
 */

const NO_UNQUOTED_FIELD = -1;
const MIN_PASTED_WORD_COUNT = 3;
/** The most entries that are shown for a result in which no single entry has every word. */
const MAX_PARTIAL_HITS = 3;
/** @type {WeakMap<Listing, Promise<QuotedEntry[]>>} */
const entryCache = new WeakMap();

/**
 * Returns `text` with each word preceded by one space, so that a phrase matches regardless of case, accents, home
 * directories and punctuation. The only punctuation beyond ASCII that `normalizeText` keeps is `·` and `…`.
 * @param {string} text
 */
const normalizePhrase = (text) =>
  ` ${normalizeText(maskHomeDirectories(text))
    .replace(/[^a-z0-9\xb8-\u2025\u2027-\uffff]+/g, " ")
    .trim()}`;

/**
 * Compares anchors numerically. They end in numbers, so the shorter one is the smaller.
 * @param {string} left
 * @param {string} right
 */
const compareAnchors = (left, right) => left.length - right.length || (left < right ? -1 : 1);

/**
 * @param {Listing} listing
 * @returns {Promise<QuotedEntry[]>}
 */
async function readEntries(listing) {
  const { kinds, tools, anchors, unquotedFields, texts } = await inflateElement(listing.packedEntries).json();
  return /** @type {string[][]} */ (texts).map(([label, ...lines], index) => [
    kinds[index],
    tools[index],
    label,
    anchors[index],
    lines,
    unquotedFields[index],
  ]);
}

/**
 * @param {Result} result
 * @param {Query} query
 * @param {WordLookup[]} lookups
 * @returns {Promise<Hit[]>} the hits, best first
 */
export async function findHits({ listingIndex, listing, completeEntries }, query, lookups) {
  if (!entryCache.has(listing)) entryCache.set(listing, readEntries(listing));
  const entries = /** @type {QuotedEntry[]} */ (await entryCache.get(listing));
  /** @type {QuotedEntry} */
  const titleEntry = ["title", "", listing.title, "", [], NO_UNQUOTED_FIELD];
  const getEntryWords = (/** @type {number} */ entryNumber) =>
    lookups.filter(({ entryBits }) => hasEntry(entryBits[listingIndex], entryNumber)).map(({ word }) => word);
  const userName = new RegExp(` (?:${["masked user", ...query.userWords].join("|")})(?= |$)`, "g");
  const normalize = (/** @type {string} */ text) =>
    query.userWords.length ? normalizePhrase(text).replace(userName, "") : normalizePhrase(text);
  const [fullQuery, ...phrases] = [query.text, ...query.phrases].map(normalize);
  const hasMultiwordPhrase = phrases.some((phrase) => phrase.lastIndexOf(" ") > 0);

  const entryNumbers = completeEntries.length ? completeEntries : selectPartialEntries(entries.length, getEntryWords);
  const hits = entryNumbers.flatMap((entryNumber) => {
    const quoted = entryNumber ? entries[entryNumber - 1] : titleEntry;
    const [, , label, , lines, unquotedField] = quoted;
    const texts = [label, ...lines].map(normalize);
    const isPhraseMissing = phrases.some((phrase) => !texts.some((text) => text.includes(phrase)));
    if (isPhraseMissing && unquotedField === NO_UNQUOTED_FIELD) return [];
    const words = completeEntries.length ? query.words : getEntryWords(entryNumber);
    const matchCounts = texts.map(
      (text) => words.filter((word) => text.includes(word)).length + Number(text.includes(fullQuery)),
    );
    const maxCount = matchCounts.reduce((left, right) => Math.max(left, right));
    const isLabelBest = matchCounts[0] === maxCount;
    const isExact = texts.some((text) => text.includes(fullQuery));
    const isPastedError = words.length >= MIN_PASTED_WORD_COUNT && isFailedEntry(listing, entryNumber);
    const exactness = isExact ? 1 + Number(isPastedError) : 0;
    const isUnverified = isPhraseMissing && hasMultiwordPhrase;
    const score =
      (isUnverified ? 0 : 100) +
      10 * maxCount +
      Number(isLabelBest) +
      scoreProximity(listing, entryNumber, words.length);
    const textIndex = isLabelBest ? findTextBeyondLabel(texts, words) : matchCounts.indexOf(maxCount);
    const line = (words.length ? lines[textIndex - 1] : lines.at(-1)) ?? "";
    return [{ entryNumber, quoted, words, line, exactness, isUnverified, score }];
  });
  return hits.sort(
    (left, right) =>
      right.exactness - left.exactness || right.score - left.score || compareAnchors(left.quoted[3], right.quoted[3]),
  );
}

/**
 * @param {string[]} texts the label, followed by the lines
 * @param {string[]} words
 * @returns {number} the index of the first text that has one of `words` that the label lacks, or -1
 */
function findTextBeyondLabel(texts, words) {
  const missingWords = words.filter((word) => !texts[0].includes(word));
  return texts.findIndex((text) => missingWords.some((word) => text.includes(word)));
}

/**
 * @param {number} entryCount
 * @param {(entryNumber: number) => string[]} getEntryWords
 * @returns {number[]} a few entries that together have as many of the query words as possible
 */
function selectPartialEntries(entryCount, getEntryWords) {
  // The last entries have the shortest texts, which are the most likely to be stored, so they win ties.
  const candidates = Array.from({ length: entryCount + 1 }, (_, offset) => entryCount - offset)
    .map((entryNumber) => ({ entryNumber, words: getEntryWords(entryNumber) }))
    .sort((left, right) => right.words.length - left.words.length);
  const selected = [];
  const coveredWords = new Set();
  for (const { entryNumber, words } of candidates) {
    if (selected.length < MAX_PARTIAL_HITS && words.some((word) => !coveredWords.has(word))) {
      selected.push(entryNumber);
      for (const word of words) coveredWords.add(word);
    }
  }
  return selected;
}
