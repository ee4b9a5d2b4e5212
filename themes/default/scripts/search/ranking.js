// Finds the listings that have every query word, and scores them by how close together the words are.

import { lookUpWord } from "./index.js";
import { extractAdjacencyTerms } from "./terms.js";

/** @import { Listing, SearchIndex, WordLookup } from "./index.js" */
/** @import { Query } from "./query.js" */
/**
 * @typedef {object} Result
 * @property {number} listingIndex
 * @property {Listing} listing
 * @property {number[]} completeEntries the numbers of the entries that have every word
 * @property {number} score
 */
/** @typedef {{results: Result[], lookups: WordLookup[]}} Ranking */

/** A word of at most this length must match exactly, unless it is the last one, which may still be incomplete. */
const MAX_EXACT_WORD_LENGTH = 2;
/** Exceeds the score of any listing in which no single entry has every word. */
const COMPLETE_ENTRY_BONUS = 1e6;

/**
 * @param {Uint8Array | undefined} entryBits
 * @param {number} entryNumber
 */
export const hasEntry = (entryBits, entryNumber) =>
  !!entryBits && !!(entryBits[entryNumber >> 3] & (1 << (entryNumber & 7)));

/**
 * @param {Listing} listing
 * @param {number} entryNumber
 */
export const isFailedEntry = (listing, entryNumber) => !!(listing.entryFlags[entryNumber - 1] & 1);

/**
 * @param {SearchIndex} index
 * @param {Query} query
 * @returns {Promise<Ranking>} the results, newest first, and the lookup of each query word
 */
export async function rankListings(index, query) {
  const { words, failedOnly } = query;
  const lookUpRequired = (/** @type {string} */ word, /** @type {number} */ wordIndex) => {
    const isShort = word.length <= MAX_EXACT_WORD_LENGTH && /^\w+$/.test(word);
    return lookUpWord(index, word, isShort && wordIndex < words.length - 1);
  };
  const [lookups, adjacencyLookups, exclusions] = await Promise.all([
    Promise.all(words.map(lookUpRequired)),
    Promise.all(extractAdjacencyTerms(query.text).map((term) => lookUpWord(index, term))),
    Promise.all(query.exclusions.map((excluded) => Promise.all(excluded.map((word) => lookUpWord(index, word, true))))),
  ]);
  if (!words.length && !failedOnly) return { results: [], lookups };
  const results = index.listings.flatMap((listing, listingIndex) => {
    if (!lookups.every(({ scores }) => scores[listingIndex])) return [];
    if (exclusions.some((excluded) => excluded.length && findCompleteEntries(listing, listingIndex, excluded).length))
      return [];
    const completeEntries = findCompleteEntries(listing, listingIndex, lookups).filter(
      (entryNumber) => !failedOnly || isFailedEntry(listing, entryNumber),
    );
    if (!completeEntries.length && (failedOnly || query.phrases.length)) return [];
    const wordScore = [...lookups, ...adjacencyLookups].reduce(
      (sum, { scores, rarity }) => sum + scores[listingIndex] * rarity,
      0,
    );
    const proximity = completeEntries.reduce(
      (best, entryNumber) => Math.max(best, scoreProximity(listing, entryNumber, words.length)),
      0,
    );
    const score = completeEntries.length ? COMPLETE_ENTRY_BONUS + wordScore * proximity : wordScore;
    return [{ listingIndex, listing, completeEntries, score }];
  });
  return { results, lookups };
}

/**
 * @param {Listing} listing
 * @param {number} listingIndex
 * @param {WordLookup[]} lookups
 * @returns {number[]} the numbers of the entries that have the word of every one of `lookups`
 */
function findCompleteEntries(listing, listingIndex, lookups) {
  const entryCount = listing.entryFlags.length;
  const entryNumbers = [];
  for (let byteIndex = 0; byteIndex <= entryCount >> 3; byteIndex++) {
    let bits = 255;
    for (const { entryBits } of lookups) bits &= entryBits[listingIndex]?.[byteIndex] ?? 0;
    for (let entryNumber = 8 * byteIndex; bits && entryNumber <= entryCount; entryNumber++, bits >>= 1) {
      if (bits & 1) entryNumbers.push(entryNumber);
    }
  }
  return entryNumbers;
}

/**
 * Scores short entries higher, because several words occur in a long text by chance. Failed calls also score higher for
 * a query of three or more words, because a pasted line is usually an error message.
 * @param {Listing} listing
 * @param {number} entryNumber
 * @param {number} wordCount
 */
export function scoreProximity(listing, entryNumber, wordCount) {
  if (wordCount < 2) return 1;
  const lengthBits = entryNumber ? listing.entryFlags[entryNumber - 1] >> 1 : 0;
  const failureFactor = isFailedEntry(listing, entryNumber) && wordCount > 2 ? 3 : 1;
  return failureFactor / (1 + Math.max(lengthBits - 8, 0) / 4);
}
