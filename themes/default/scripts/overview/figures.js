// Renders the figures of a filter, with the markup that overview.html and project.html have for all sessions.

import { MODEL_COLOR_COUNT, renderChart } from "./chart.js";
import { createElement, formatCompact, formatCost, formatCount, formatMinutes, formatNumber, renderLines } from "./format.js";
import { sumColumns, sumUsage } from "./selection.js";

/**
 * @typedef {import("./format.js").Child} Child
 * @typedef {import("./selection.js").FilteredUsage} FilteredUsage
 * @typedef {import("./selection.js").UsageTotals} UsageTotals
 * @typedef {"calls" | "failures" | "lines" | "tokens" | "cost"} MetricName
 */

const MAX_LISTED_CAUSES = 4;
const MAX_WORST_CASES = 5;
/** @type {Record<string, MetricName>} By the class of a table's column. */
const METRICS_BY_COLUMN = { calls: "calls", fails: "failures", lines: "lines", tokens: "tokens", cost: "cost" };

/**
 * Return the children of each element that has a `data-figure` attribute, by its value.
 * @param {FilteredUsage} selection
 * @param {[tool: string, text: string][]} causes
 * @returns {Record<string, (element: HTMLElement) => Child[]>}
 */
export function getFigureRenderers(selection, causes) {
  const models = rankModels(selection);
  const modelNames = models.map(({ name }) => name);
  return {
    totals: () => renderTotals(sumUsage(selection.usage)),
    chart: () => renderChart(selection.usage, modelNames),
    models: () => renderModels(models),
    failures: () => renderFailures(selection, causes),
    waste: ({ dataset }) => renderWaste(selection, dataset.kind ?? "", dataset.noun ?? ""),
    survival: (element) => renderSurvival(selection, element),
  };
}

/**
 * Return the cell of a project's row for `totals`, or undefined if the class `column` is not that of a metric.
 * @param {string} column
 * @param {UsageTotals} totals
 */
export function renderProjectCell(column, totals) {
  const sessionCount = totals.sessions.length;
  if (column === "sessions") return createElement("td", { class: column, "data-v": sessionCount }, formatNumber(sessionCount));
  const metric = METRICS_BY_COLUMN[column];
  if (!metric) return undefined;
  const value = totals[metric];
  if (value === null) return createElement("td", { class: "no" }, "–");
  const mark = totals.facets.has(`bound:${metric}`) && createElement("span", { class: "bound", title: "At least" }, "≥");
  return createElement("td", { class: value ? column : "no", "data-v": value }, mark, ...renderMetric(metric, totals));
}

/**
 * @param {MetricName} metric
 * @param {UsageTotals} totals
 * @returns {Child[]}
 */
function renderMetric(metric, totals) {
  const value = totals[metric] ?? 0;
  if (metric === "lines") return renderLines(totals.added, totals.removed);
  return [metric === "cost" ? formatCost(value) : metric === "tokens" ? formatCompact(value) : formatNumber(value)];
}

/** @param {UsageTotals} totals */
function renderTotals(totals) {
  const { sessions, facets, tokens, cached } = totals;
  /** @type {(name: string, value: Child[], note: string | false) => Element} */
  const renderStat = (name, value, note) =>
    createElement("div", {}, createElement("dt", {}, name), createElement("dd", {}, ...value), note && createElement("dd", {}, note));
  /** @type {(metric: MetricName) => string | false} */
  const describeCoverage = (metric) => {
    const knownCount = sessions.filter((session) => session.facets.includes(`known:${metric}`)).length;
    return knownCount < sessions.length && `from ${formatCount(knownCount, "session")}`;
  };
  /** @type {[string, MetricName, string | false][]} */
  const metrics = [
    ["Cost", "cost", facets.has("cost:estimate") ? "estimate at list prices" : describeCoverage("cost")],
    ["Calls", "calls", false],
    ["Failures", "failures", false],
    ["Lines", "lines", describeCoverage("lines") || "sum of edits"],
    ["Tokens", "tokens", tokens && cached ? `${Math.floor((100 * cached) / tokens)}% cache reads` : describeCoverage("tokens")],
  ];
  const threadCount = new Set(sessions.map(({ row }) => row)).size;
  const threadNote = threadCount < sessions.length && `in ${formatCount(threadCount, "thread")}`;
  const stats = [renderStat("Sessions", [formatNumber(sessions.length)], threadNote)];
  for (const [name, metric, note] of metrics) {
    if (totals[metric] === null) continue;
    const mark = facets.has(`bound:${metric}`) ? [createElement("small", {}, "at least"), " "] : [];
    stats.push(renderStat(name, [...mark, ...renderMetric(metric, totals)], note));
  }
  return stats;
}

/** @param {FilteredUsage} selection */
function rankModels({ usage }) {
  return [...Map.groupBy(usage, ({ record }) => record[1])]
    .map(([name, items]) => ({ name, ...sumUsage(items) }))
    .filter(({ tokens, cost }) => tokens || cost)
    .sort((a, b) => (b.cost ?? 0) - (a.cost ?? 0) || (b.tokens ?? 0) - (a.tokens ?? 0));
}

/** @param {ReturnType<typeof rankModels>} models */
function renderModels(models) {
  if (!models.length) return [createElement("p", { class: "muted" }, "None.")];
  const items = models.map(({ name, cost, tokens, facets }, rank) => {
    const text = cost === null ? `${formatCompact(tokens ?? 0)} tokens` : formatCost(cost, facets.has("bound:cost"));
    const term = createElement("dt", { class: `name m${Math.min(rank, MODEL_COLOR_COUNT)}` }, name || "Unknown model");
    return createElement("div", {}, term, createElement("dd", {}, text));
  });
  const foldedItems = items.splice(MODEL_COLOR_COUNT);
  const summary = createElement("summary", { class: "more" }, `All ${formatCount(models.length, "model")}`);
  return [
    createElement("dl", { class: "pairs" }, ...items),
    foldedItems.length > 0 && createElement("details", {}, summary, createElement("dl", { class: "pairs" }, ...foldedItems)),
  ];
}

/**
 * @param {FilteredUsage} selection
 * @param {[tool: string, text: string][]} causes
 */
function renderFailures({ failures }, causes) {
  const groups = [...Map.groupBy(failures, ({ record }) => record[0])].map(([index, items]) => {
    const amounts = items.map(({ record: [, , , ...numbers] }) => numbers);
    const [count, cost, unpricedCount] = sumColumns(amounts, 3);
    return { index, count, cost, unpricedCount, sessionCount: new Set(items.map(({ session }) => session)).size };
  });
  groups.sort(
    (a, b) =>
      Number(a.count === 1) - Number(b.count === 1) || b.cost - a.cost || b.sessionCount - a.sessionCount || b.count - a.count,
  );
  if (!groups.length) return [createElement("li", { class: "muted" }, "None that recurs.")];
  return groups.slice(0, MAX_LISTED_CAUSES).map(({ index, count, cost, unpricedCount }) => {
    const [tool, text] = causes[index];
    const amounts = [formatCount(count, "call"), unpricedCount < count && formatCost(cost, unpricedCount > 0)];
    return renderLinkItem(`failures.html#cause-${index + 1}`, [createElement("b", {}, tool), ` ${text}`], amounts);
  });
}

/**
 * Return the totals of one `kind` of waste, whose cases are called `noun`, or the sessions that have the most of it.
 * @param {FilteredUsage} selection
 * @param {string} kind
 * @param {string} noun empty for the list of sessions
 */
function renderWaste({ usage }, kind, noun) {
  const cases = usage.flatMap(({ session, record, sign }) =>
    record[3]
      .filter((waste) => waste[0] === kind)
      .map(([, span, worstCost, amounts]) => ({ session, span, worstCost, amounts: amounts.map((amount) => sign * amount) })),
  );
  /** @type {(items: typeof cases) => number[]} */
  const sumCases = (items) => sumColumns(items.map(({ amounts }) => amounts), 4);
  if (noun) {
    const [count, ...amounts] = sumCases(cases);
    return [count ? [formatCount(count, noun), ...describeWaste(amounts)].filter(Boolean).join(" · ") : "none"];
  }
  return [...Map.groupBy(cases, ({ session }) => session)]
    .map(([session, items]) => ({ session, items, sums: sumCases(items) }))
    .filter(({ sums }) => sums[0])
    .sort((a, b) => b.sums[1] - a.sums[1] || b.sums[0] - a.sums[0])
    .slice(0, MAX_WORST_CASES)
    .map(({ session: { row, index }, items, sums }) => {
      const { span } = items.reduce((worst, item) => (item.worstCost > worst.worstCost ? item : worst));
      const link = row.querySelectorAll(row.dataset.sessions ? ".name details a" : ".name > a")[index];
      const page = link.getAttribute("href")?.replace(/index\.html$/, "report.html");
      return renderLinkItem(`${page}${span === null ? "" : `#trace:${span}`}`, [link.textContent], describeWaste(sums.slice(1)));
    });
}

/** @param {number[]} amounts */
function describeWaste([cost, durationMs, unpricedCount]) {
  return [(cost > 0 || !unpricedCount) && formatCost(cost, unpricedCount > 0), durationMs > 0 && formatMinutes(durationMs)];
}

/**
 * @param {string} href
 * @param {Child[]} name
 * @param {(string | false)[]} amounts
 */
function renderLinkItem(href, name, amounts) {
  const note = createElement("small", {}, amounts.filter(Boolean).join(" · "));
  return createElement("li", {}, createElement("a", { href }, createElement("span", { class: "name" }, ...name), note));
}

/**
 * Return a table like the one in `element`, of the lines that the selected sessions wrote.
 * @param {FilteredUsage} selection
 * @param {HTMLElement} element
 */
function renderSurvival({ sessions }, element) {
  const isByModel = element.dataset.kind === "model";
  const records = sessions.flatMap(({ survival }) => survival);
  const groups = [...Map.groupBy(records, ([model, month]) => (isByModel ? model : month))].map(([name, items]) => {
    const lineCounts = items.map(([, , ...lines]) => lines);
    return { name: name ?? "unknown", sums: sumColumns(lineCounts, 4) };
  });
  groups.sort((a, b) => (isByModel ? b.sums[0] - a.sums[0] : b.name.localeCompare(a.name)));
  const rows = groups.map(({ name, sums }) =>
    createElement("tr", {}, ...[name, ...sums.map(formatCompact)].map((text) => createElement("td", {}, text))),
  );
  return [createElement("table", {}, element.querySelector("thead")?.cloneNode(true), createElement("tbody", {}, ...rows))];
}
