// The chart of a filtered period. It has the markup of the `chart` macro, but collapses no empty periods.

import { createElement, formatCost, formatCount, formatDay, formatNumber } from "./format.js";
import { DAY_MS, sumUsage } from "./selection.js";

/** @typedef {import("./selection.js").SelectedUsage} SelectedUsage */
/** @typedef {{ name: string, getIndex: (day: number) => number, getFirstDay: (index: number) => number }} ChartPeriod */

const MIN_SLOTS = 14;
const MAX_SLOTS = 90;
/** The share of the chart's width that one axis label needs on a 375 px screen. */
const LABEL_WIDTH_RATIO = 0.38;
/** This many models have a color of their own. The others share one. */
export const MODEL_COLOR_COUNT = 4;

/** @param {number} day */
const toDate = (day) => new Date(day * DAY_MS);

/** @type {ChartPeriod[]} Shortest first. The day 0 is a Thursday, and a week starts on Monday. */
const PERIODS = [
  { name: "day", getIndex: (day) => day, getFirstDay: (index) => index },
  { name: "week", getIndex: (day) => Math.floor((day + 3) / 7), getFirstDay: (index) => index * 7 - 3 },
  {
    name: "month",
    getIndex: (day) => (toDate(day).getUTCFullYear() - 1970) * 12 + toDate(day).getUTCMonth(),
    getFirstDay: (index) => Date.UTC(1970, index) / DAY_MS,
  },
  { name: "year", getIndex: (day) => toDate(day).getUTCFullYear(), getFirstDay: (index) => Date.UTC(index) / DAY_MS },
];

/**
 * Return the children of the chart of cost by model or, if nothing has a cost, of active sessions.
 * @param {SelectedUsage[]} usage
 * @param {string[]} models in the order of their colors
 */
export function renderChart(usage, models) {
  const datedUsage = usage.filter(({ record }) => record[0] !== null);
  const days = [...new Set(datedUsage.map(({ record }) => Number(record[0])))].sort((a, b) => a - b);
  if (!days.length) return [];
  const [firstDay, lastDay] = [days[0], days[days.length - 1]];
  const period = PERIODS.find(({ getIndex }) => getIndex(lastDay) - getIndex(firstDay) < MAX_SLOTS) ?? PERIODS[3];
  const [firstIndex, lastIndex] = [firstDay, lastDay].map(period.getIndex);
  const slotWidth = 100 / Math.max(lastIndex - firstIndex + 1, MIN_SLOTS);
  const isCost = Boolean(sumUsage(datedUsage).cost);
  const groups = Map.groupBy(datedUsage, ({ record }) => period.getIndex(Number(record[0])));
  const bars = [...groups].map(([index, items]) => {
    const parts = isCost ? splitByModel(items, models) : [sumUsage(items).sessions.length];
    return { index, parts, value: parts.reduce((sum, part) => sum + part, 0) };
  });
  const maximum = roundAxisMaximum(Math.max(...bars.map(({ value }) => value)));

  const barElements = bars.map(({ index, parts, value }) => {
    const [from, to] = [period.getFirstDay(index), period.getFirstDay(index + 1) - 1].map(formatDay);
    const geometry = { x: `${(index - firstIndex + 0.12) * slotWidth}%`, width: `${0.76 * slotWidth}%` };
    const lines = [`${from === to ? from : `${from} to ${to}`}: ${isCost ? formatCost(value) : formatCount(value, "session")}`];
    const scale = Math.max((100 * value) / maximum, 1.5) / value;
    const rectangles = [createElement("rect", { ...geometry, height: 100 })];
    let y = 100;
    parts.forEach((part, color) => {
      if (part <= 0) return;
      y -= part * scale;
      rectangles.push(createElement("rect", { ...geometry, class: `m${color}`, y, height: part * scale }));
      if (isCost) lines.push(`${color < MODEL_COLOR_COUNT ? models[color] || "Unknown model" : "Others"}: ${formatCost(part)}`);
    });
    const title = createElement("title", {}, lines.join("\n"));
    return createElement("g", { "data-days": `${from} ${to}` }, title, ...rectangles);
  });

  const caption = `${isCost ? "Cost" : "Sessions"} per ${period.name}`;
  const endX = (lastIndex - firstIndex + 1) * slotWidth;
  const axisLabels = [maximum, maximum / 2, 0].map((value) =>
    createElement("span", {}, isCost && maximum % 2 ? formatCost(value) : (isCost ? "$" : "") + formatNumber(value)),
  );
  const svg = createElement(
    "svg",
    { role: "img", "aria-label": `${caption}, from ${formatDay(firstDay)} to ${formatDay(lastDay)}` },
    ...[0.5, 50.5, 100.5].map((y) => createElement("line", { x2: "100%", y1: y, y2: y })),
    ...barElements,
    createElement("text", { y: 116 }, formatDay(firstDay)),
    endX > 100 * LABEL_WIDTH_RATIO &&
      createElement("text", { x: `${endX}%`, y: 116, "text-anchor": "end" }, formatDay(lastDay)),
  );
  return [createElement("figcaption", {}, caption), createElement("div", { "aria-hidden": "true" }, ...axisLabels), svg];
}

/**
 * Return the cost of `items` for each color.
 * @param {SelectedUsage[]} items
 * @param {string[]} models
 */
function splitByModel(items, models) {
  const groups = Map.groupBy(items, ({ record }) => {
    const rank = models.indexOf(record[1]);
    return rank < 0 ? MODEL_COLOR_COUNT : Math.min(rank, MODEL_COLOR_COUNT);
  });
  return Array.from({ length: MODEL_COLOR_COUNT + 1 }, (_, color) => sumUsage(groups.get(color) ?? []).cost ?? 0);
}

/**
 * Round `value` up to a number whose half is also round, because the axis labels both.
 * @param {number} value
 */
function roundAxisMaximum(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  const candidates = [1, 2, 4, 6, 8, 10, 20].map((step) => step * magnitude);
  return candidates.find((candidate) => candidate >= value && candidate !== 1) ?? value;
}
