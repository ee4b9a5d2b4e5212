// Counts the matches of a query in every entry, rendered or not, and marks them in the rendered rows.

import { stripAccents } from "../accents.js";
import { queryAll, yieldToBrowser } from "./dom.js";
import { bodyStore, lineStore } from "./entries.js";

// Labels, metrics and Markdown source are not searched. These two express that rule for markup and for elements.
const SKIPPED_MARKUP = /<(button|time|small|summary(?=>)|\w+(?= class="source"))[^]*?<\/\1>|<\/?\w[^>]*>/g;
const SKIPPED_ELEMENTS = "button,time,small,summary:not(.line),.source";
/** @type {Record<string, string>} */
const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"', "#34": '"', "#39": "'", "#x27": "'" };
const ARGUMENT_LIST = /(<dl class="args">[^]*?<\/dl>)/g;
const MAX_MARKS = 1000;
/** Each term needs one bit of a 32-bit mask. */
const MAX_TERMS = 30;
const MAX_BLOCKING_MS = 30;

/**
 * @typedef {object} Matches
 * @property {RegExp} pattern matches any term
 * @property {number} allTerms the bit mask of all terms
 * @property {MatchCounts} own for the summary line and the body of each entry
 * @property {MatchCounts} borrowed for the body without its arguments, which a row that borrows the entry shows
 * @typedef {object} MatchCounts arrays by entry index
 * @property {number[]} counts
 * @property {number[]} terms the bit mask of the terms that occur
 */

/** @param {string} markup */
const extractText = (markup) =>
  markup.replace(SKIPPED_MARKUP, "").replace(/&(#?\w+);/g, (entity, name) => ENTITIES[name] ?? entity);

/** @param {string} body */
export const removeArguments = (body) => body.replace(ARGUMENT_LIST, "");

/** @param {string} text */
const escapeRegExp = (text) => text.replace(/[$()*+.?[-^{|}]/g, "\\$&");

/**
 * Return a pattern for `word` that ignores accents and underscores: `cafe` finds `Café`, and `userId` finds `user_id`.
 * @param {string} word
 */
function buildLoosePattern(word) {
  /** @type {Record<string, string>} */
  const variants = {};
  // This range has the accented letters of Latin, Greek and Cyrillic.
  for (let code = 0xc0; code < 0x2000; code++) {
    const letter = String.fromCharCode(code);
    const base = stripAccents(letter);
    if (base !== letter && base.length === 1) variants[base] = (variants[base] ?? base) + letter;
  }
  const letters = [...stripAccents(word).normalize().replaceAll("_", "").toLowerCase()];
  const classes = letters.map((letter) => (variants[letter] ? `[${variants[letter]}]` : escapeRegExp(letter)));
  return classes.join("[_\\p{M}]*");
}

/**
 * @param {string} query words, and phrases in double quotes
 * @param {boolean} isLoose whether words ignore accents and underscores
 * @param {(fraction: number) => boolean} onProgress cancels the search by returning false
 * @returns {Promise<Matches | undefined>} undefined if `query` is empty or the search was canceled
 */
export async function findMatches(query, isLoose, onProgress) {
  const sources = [...query.matchAll(/(?<!\S)"([^"]+)"(?!\S)|\S+/g)]
    .slice(0, MAX_TERMS)
    .map(([word, phrase]) => (isLoose && !phrase && buildLoosePattern(word)) || escapeRegExp(phrase ?? word));
  if (!sources.length) return;
  const termPatterns = sources.map((source) => new RegExp(source, "iu"));
  /** @type {Matches} */
  const matches = {
    pattern: new RegExp(sources.join("|"), "giu"),
    allTerms: 2 ** sources.length - 1,
    own: { counts: [], terms: [] },
    borrowed: { counts: [], terms: [] },
  };

  /**
   * @param {string} text
   * @param {number} entry
   * @param {MatchCounts[]} totals
   */
  function countMatches(text, entry, totals) {
    const count = text.match(matches.pattern)?.length ?? 0;
    const mask = count && termPatterns.reduce((bits, term, bit) => (term.test(text) ? bits | (1 << bit) : bits), 0);
    for (const { counts, terms } of totals) {
      counts[entry] = (counts[entry] ?? 0) + count;
      terms[entry] |= mask;
    }
  }

  const chunks = [...lineStore.chunks, ...bodyStore.chunks];
  let lastYield = performance.now();
  for (const [chunkIndex, chunk] of chunks.entries()) {
    // The segments at odd indexes are argument lists.
    chunk.texts ??= chunk.inflate().map((item) => item.split(ARGUMENT_LIST).map(extractText));
    const isBody = chunkIndex >= lineStore.chunks.length;
    chunk.texts.forEach((segments, itemIndex) =>
      segments.forEach((text, segmentIndex) => {
        const totals = isBody && segmentIndex % 2 === 0 ? [matches.own, matches.borrowed] : [matches.own];
        countMatches(text, chunk.firstIndex + itemIndex, totals);
      }),
    );
    if (performance.now() - lastYield < MAX_BLOCKING_MS) continue;
    await yieldToBrowser();
    if (!onProgress(chunkIndex / chunks.length)) return;
    lastYield = performance.now();
  }
  return matches;
}

/**
 * Return the text in `root` that a search covers, and its nodes with their offsets.
 * @param {Element} root
 */
export function collectSearchableText(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const textNodes = [];
  let text = "";
  while (walker.nextNode()) {
    const node = /** @type {Text} */ (walker.currentNode);
    if (node.parentElement?.closest(SKIPPED_ELEMENTS)) continue;
    textNodes.push({ node, start: text.length });
    text += node.data;
  }
  return { text, textNodes };
}

/**
 * Replace the marks in `root` with a `<mark>` around each match of `pattern`. A match that crosses elements gets
 * several marks, each with the index of the match in `data-match`.
 * @param {Element} root
 * @param {RegExp} [pattern]
 * @param {number} requiredMatch the index of a match that is marked even if there are more than `MAX_MARKS`
 */
export function markMatches(root, pattern, requiredMatch = 0) {
  const oldMarks = queryAll("mark", root);
  for (const mark of oldMarks) mark.replaceWith(...mark.childNodes);
  if (oldMarks.length) root.normalize();
  if (!pattern) return;

  const { text, textNodes } = collectSearchableText(root);
  const firstMatch = requiredMatch - (requiredMatch % MAX_MARKS);
  const numberedMatches = [...[...text.matchAll(pattern)].entries()].slice(firstMatch, firstMatch + MAX_MARKS);
  // Marking goes backward, so that splitting a node does not change the offsets that are still needed.
  let nodeIndex = textNodes.length - 1;
  for (const [matchIndex, match] of numberedMatches.reverse()) {
    let end = match.index + match[0].length;
    while (end > match.index) {
      while (textNodes[nodeIndex].start >= end) nodeIndex--;
      const { node, start } = textNodes[nodeIndex];
      node.splitText(end - start);
      end = Math.max(match.index, start);
      const matchedText = node.splitText(end - start);
      const mark = document.createElement("mark");
      mark.dataset.match = `${matchIndex}`;
      matchedText.replaceWith(mark);
      mark.append(matchedText);
    }
  }
}
