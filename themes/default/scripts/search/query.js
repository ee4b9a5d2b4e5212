// Parses a query: words, "phrases", -word and is:failed. generator/queries/search.py implements the same syntax.

import { extractQueryWords } from "./terms.js";

/** A query with more tokens than this is treated as a pasted line, in which a dash starts an option. */
const MAX_TOKENS_WITH_EXCLUSIONS = 6;
const TOKEN = /(?<!\S)["“]([^"“”]+)["”](?!\S)|\S+/g;
const EXCLUSION = /^-[\p{L}_][\p{L}\p{N}_./-]{2,}$/u;
/** In an error message, a dash after one of these tokens starts an option. */
const OPTION_INTRODUCTION = /:$|^(?:flag|option|argument|switch)$/i;
const HOME_DIRECTORY =
  /(?<![\w.~-])(?:(?:[a-z]:|(?:\/mnt)?\/[a-z])?[/\\]+(?:home|users)[/\\]+[\w.-]+|\/root(?=\/))|(?<![\w-])-(?:home|users)-\w+|(?<=pytest-of-)\w+/gi;
const FAILED_OPERATOR = "is:failed";

/**
 * @typedef {object} Query
 * @property {string} text the query without its operators
 * @property {string[]} words without home directories and `userWords`, which screening has usually masked
 * @property {string[]} userWords the words of the user name in each home directory
 * @property {string[]} phrases
 * @property {string[][]} exclusions the words of each token that must be absent
 * @property {boolean} failedOnly
 */

/**
 * Returns `text` with each home directory replaced by `~`, as screening stores it.
 * @param {string} text
 */
export const maskHomeDirectories = (text) => text.replace(HOME_DIRECTORY, "~");

/**
 * @param {string} input
 * @returns {Query}
 */
export function parseQuery(input) {
  const tokens = [...input.matchAll(TOKEN)];
  const exclusionTokens = tokens.filter(
    ([token], index) =>
      tokens.length <= MAX_TOKENS_WITH_EXCLUSIONS &&
      EXCLUSION.test(token) &&
      !OPTION_INTRODUCTION.test(tokens[index - 1]?.[0] ?? ""),
  );
  const requiredTokens = tokens.filter((token) => token[0] !== FAILED_OPERATOR && !exclusionTokens.includes(token));
  const text = requiredTokens.map(([token, phrase]) => phrase ?? token).join(" ");
  const userNames = text.match(HOME_DIRECTORY)?.map((directory) => directory.replace(/.*[/\\]|^-\w+-/, "")) ?? [];
  const userWords = extractQueryWords(userNames.join(" "));
  const maskedWords = extractQueryWords(maskHomeDirectories(text)).filter((word) => !userWords.includes(word));
  return {
    text,
    words: maskedWords.length ? maskedWords : extractQueryWords(text),
    userWords,
    phrases: requiredTokens.flatMap(([, phrase]) => phrase ?? []),
    exclusions: exclusionTokens.map(([token]) => extractQueryWords(token)),
    failedOnly: tokens.some(([token]) => token === FAILED_OPERATOR),
  };
}
