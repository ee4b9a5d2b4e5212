// Tokenizes text into terms exactly as generator/site/search/terms.py does. That module documents the rules.

import { stripAccents } from "../accents.js";

const MAX_TERM_LENGTH = 32;
const ANSI_ESCAPE = /\x1b\[[0-9;:?]{0,64}[A-Za-z]/g;
const CAMEL_CASE_PART = /[A-Z]+(?![^A-Z0-9])[^A-Z]*|[A-Z]?[^A-Z]+/gu;
const ADJACENT_WORDS = /\b(\w+)[./-](?=(\w+))/g;
const WORD_CHARACTER = /[\p{L}\p{N}\p{M}]/u;
/** Hangul jamo and kana marks, which compose with the preceding character. */
const COMPOSING_CHARACTER = /[\u1161-\u11c2\u3099\u309a]/;
const UNSPACED_RANGES =
  "\\u0e00-\\u0eff\\u1000-\\u109f\\u1780-\\u17ff\\u3005-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7a3\\uf900-\\ufaff" +
  "\\u{20000}-\\u{3ffff}";
/** Matches a word. The first group is set if it is in a script without spaces. */
const WORD = new RegExp(`([${UNSPACED_RANGES}]+)|[^ ${UNSPACED_RANGES}]+`, "gu");
/** @type {Record<string, string>} */
const LETTER_REPLACEMENTS = { æ: "ae", œ: "oe", ø: "o", đ: "d", ł: "l", ħ: "h" };

/** @typedef {{word: string, start: number, end: number}} WordMatch */

/**
 * @param {string} character
 * @returns {string} `character` without accents or case, or a space if it cannot be in a word. ASCII keeps its case.
 */
function foldCharacter(character) {
  if (character < "\x80") return /\w/.test(character) ? character : " ";
  if (!WORD_CHARACTER.test(character) && character !== "\xad") return " ";
  const letters = [...stripAccents(character)].map((letter) => {
    if (!WORD_CHARACTER.test(letter)) return " ";
    const lowercase = letter < "\x80" ? letter : letter.toLowerCase().toUpperCase().toLowerCase();
    return LETTER_REPLACEMENTS[lowercase] ?? lowercase;
  });
  return letters.join("").normalize("NFC");
}

/**
 * @param {string} text
 * @returns {{folded: string, offsets: number[]}} the folded text, and the offset in `text` of each of its code units
 */
function foldText(text) {
  const units = [];
  const offsets = [];
  let offset = 0;
  for (const character of text) {
    for (const unit of foldCharacter(character).split("")) {
      /** @type {string} */
      const composed = COMPOSING_CHARACTER.test(unit) && units.length ? (units.at(-1) + unit).normalize("NFC") : "";
      if (composed.length === 1) {
        units[units.length - 1] = composed;
      } else {
        units.push(unit);
        offsets.push(offset);
      }
    }
    offset += character.length;
  }
  offsets.push(offset);
  return { folded: units.join(""), offsets };
}

/** @param {string} word */
function toTerm(word) {
  const term = word.replaceAll("_", "").toLowerCase();
  return term.length <= MAX_TERM_LENGTH ? term : [...term].slice(0, MAX_TERM_LENGTH).join("");
}

/** @param {string} component a part of a word between underscores */
function isRandom(component) {
  const { length } = [...component];
  return length > 200 || (length >= 24 && (component.match(/[0-9][A-Za-z]/g) ?? []).length >= 3);
}

/**
 * @param {string} folded
 * @returns {Generator<[term: string, start: number]>} each term, with its offset in `folded`
 */
function* iterateTerms(folded) {
  for (const { 0: word, 1: isUnspaced, index: wordOffset } of folded.matchAll(WORD)) {
    if (isUnspaced) {
      for (const pair of word.matchAll(/.(?=(.?))/gu)) yield [pair[0] + pair[1], wordOffset + pair.index];
      continue;
    }
    for (const { 0: component, index: componentOffset } of word.matchAll(/[^_]+/g)) {
      const partOffsets = isRandom(component)
        ? [0]
        : Array.from(component.matchAll(CAMEL_CASE_PART), ({ index }) => index);
      for (const partOffset of partOffsets) {
        yield [toTerm(word.slice(componentOffset + partOffset)), wordOffset + componentOffset + partOffset];
      }
    }
  }
}

/**
 * @param {string} query
 * @returns {string[]} the prefixes to look up: each whole word, and each pair of characters in unspaced text
 */
export function extractQueryWords(query) {
  const { folded } = foldText(query.replace(ANSI_ESCAPE, ""));
  const words = [...folded.matchAll(WORD)].flatMap(([word, isUnspaced]) => {
    const pairs = isUnspaced ? Array.from(word.matchAll(/.(?=(.))/gu), (pair) => pair[0] + pair[1]) : [];
    return pairs.length ? pairs : [toTerm(word)];
  });
  return [...new Set(words)].filter(Boolean);
}

/**
 * @param {string} query
 * @returns {string[]} a term for each two words that a dot, a slash or a hyphen joins
 */
export function extractAdjacencyTerms(query) {
  return [...new Set(Array.from(query.matchAll(ADJACENT_WORDS), ([, left, right]) => toTerm(`/${left}/${right}`)))];
}

/**
 * A much faster approximation of `findWordMatches`.
 * @param {string} text
 * @returns {string} a string that includes every query word that matches in `text`
 */
export function normalizeText(text) {
  return (/[^ -~…·]/.test(text) ? foldText(text).folded : text).replaceAll("_", "").toLowerCase();
}

/**
 * @param {string} text
 * @param {string[]} words
 * @returns {WordMatch[]} the ranges of `text` that match one of `words`, in order. They may overlap.
 */
export function findWordMatches(text, words) {
  const { folded, offsets } = foldText(text);
  const matches = [];
  for (const [term, start] of iterateTerms(folded)) {
    for (const word of words.filter((word) => term.startsWith(word))) {
      let end = start;
      for (let remaining = word.length; remaining > 0; end++) {
        if (folded[end] !== "_") remaining--;
      }
      // One character can fold to several, as ß does. The match then covers the whole character.
      while (offsets[end] === offsets[end - 1]) end++;
      matches.push({ word, start: offsets[start], end: offsets[end] });
    }
  }
  return matches;
}
