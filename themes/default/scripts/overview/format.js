// Element builders, and the formats of common/formatting.py.

import { DAY_MS } from "./selection.js";

/** @typedef {Node | string | false | undefined} Child */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = ["svg", "g", "rect", "line", "text", "title"];

/**
 * Return a new element. Falsy `children` are skipped.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function createElement(tag, attributes, ...children) {
  const element = SVG_TAGS.includes(tag) ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {number} added
 * @param {number} removed
 * @returns {Child[]}
 */
export function renderLines(added, removed) {
  if (!added && !removed) return ["0"];
  return [createElement("ins", {}, `+${formatCompact(added)}`), " ", createElement("del", {}, `−${formatCompact(removed)}`)];
}

/** @param {number} value */
export const formatNumber = (value) => (value || 0).toLocaleString("en");

/**
 * @param {number} count
 * @param {string} noun
 */
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} day the number of days since 1970-01-01 */
export const formatDay = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);

/** @param {number} value */
export function formatCompact(value) {
  if (value < 10_000) return formatNumber(value);
  const exponent = [3, 2].find((candidate) => value >= 1000 ** candidate * 0.99995) ?? 1;
  return (value / 1000 ** exponent).toFixed(1) + " kMB"[exponent];
}

/**
 * @param {number} cost in US dollars
 * @param {boolean} [isLowerBound]
 */
export function formatCost(cost, isLowerBound) {
  const digits = cost > 0 && cost < 0.01 ? 4 : 2;
  const amount = cost > 0 ? Math.max(cost, 0.0001) : 0;
  const text = amount.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return `${isLowerBound ? "at least " : ""}$${text}`;
}

/** @param {number} durationMs */
export function formatMinutes(durationMs) {
  return durationMs < 60_000 ? "<1 min" : `${formatNumber(Math.floor(durationMs / 60_000))} min`;
}
