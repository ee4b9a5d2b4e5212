// Accent removal for searches and filters. site/search/terms.py has the same list of characters.

const ACCENTS = /[\xad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\ufe00-\ufe0f]/g;

/**
 * @param {string} text
 * @returns {string} `text` in NFKD form, without accents
 */
export const stripAccents = (text) => text.normalize("NFKD").replace(ACCENTS, "");
