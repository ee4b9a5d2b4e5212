// Selects sessions and days from the data of site/pages/filter_data.py, and sums them as catalog/totals.py does.

/**
 * @typedef {[kind: string, span: number | null, worstCost: number, amounts: number[]]} WasteRecord
 * @typedef {[day: number | null, model: string, amounts: number[], waste: WasteRecord[]]} UsageRecord
 * @typedef {[model: string | null, month: string | null, ...lines: number[]]} SurvivalRecord
 * @typedef {[facets: string[], usage: UsageRecord[], survival: SurvivalRecord[]]} SessionRecord
 * @typedef {[cause: number, day: number | null, indexes: number[], count: number, cost: number, unpriced: number]} FailureRecord
 * @typedef {[sessions: SessionRecord[], repeats: [number[], UsageRecord[]][], failures: FailureRecord[]]} ThreadRecord
 * @typedef {{ causes: [tool: string, text: string][], threads: ThreadRecord[] }} FilterData
 * @typedef {{ facets: string[], firstDay: number, lastDay: number }} Filter
 * @typedef {{ row: HTMLElement, index: number, facets: string[], survival: SurvivalRecord[] }} SelectedSession
 * @typedef {{ session: SelectedSession, record: UsageRecord, sign: number }} SelectedUsage
 * @typedef {ReturnType<typeof sumUsage>} UsageTotals
 */

export const DAY_MS = 86_400_000;

/** The sessions, usage and failures that a filter selects. */
export class FilteredUsage {
  /** @type {SelectedSession[]} */
  sessions = [];
  /** @type {SelectedUsage[]} History that a session repeats has a second item, whose `sign` is -1. */
  usage = [];
  /** @type {{ session: SelectedSession, record: FailureRecord }[]} */
  failures = [];

  /** @param {Filter} filter */
  constructor(filter) {
    this.filter = filter;
  }

  /**
   * Add what the filter selects of `thread`, and return the number of selected sessions.
   * @param {ThreadRecord} thread
   * @param {HTMLElement} row its row in the session table
   */
  addThread([sessions, repeats, failures], row) {
    const selected = sessions.map(([facets, usage, survival], index) => {
      const session = { row, index, facets, survival };
      const isSelected = this.filter.facets.every((facet) => facets.includes(facet));
      return isSelected && this.#addUsage(session, usage, 1) ? session : undefined;
    });
    for (const [[index, ...olderIndexes], usage] of repeats) {
      const session = selected[index];
      if (session && olderIndexes.some((older) => selected[older])) this.#addUsage(session, usage, -1);
    }
    for (const record of failures) {
      const [, day, indexes] = record;
      const session = indexes.map((index) => selected[index]).find(Boolean);
      if (session && this.includesDay(day)) this.failures.push({ session, record });
    }
    const selectedSessions = selected.filter((session) => session !== undefined);
    this.sessions.push(...selectedSessions);
    return selectedSessions.length;
  }

  /**
   * Add those of `records` that are in the period, and return whether there are any.
   * @param {SelectedSession} session
   * @param {UsageRecord[]} records
   * @param {number} sign
   */
  #addUsage(session, records, sign) {
    const includedRecords = records.filter(([day]) => this.includesDay(day));
    for (const record of includedRecords) this.usage.push({ session, record, sign });
    return includedRecords.length > 0;
  }

  /** @param {number | null} day An unknown day belongs to no period. */
  includesDay(day) {
    const { firstDay, lastDay } = this.filter;
    return day === null ? firstDay === -Infinity && lastDay === Infinity : firstDay <= day && day <= lastDay;
  }
}

/**
 * Return the sum of each of the first `length` columns of `rows`, rounded to remove floating-point residue.
 * @param {number[][]} rows
 * @param {number} length
 */
export function sumColumns(rows, length) {
  return Array.from({ length }, (_, column) => Number(rows.reduce((sum, row) => sum + row[column], 0).toFixed(6)));
}

/**
 * Return the totals of `items`. A metric that no session has is null.
 * @param {SelectedUsage[]} items
 */
export function sumUsage(items) {
  const amounts = items.map(({ record, sign }) => record[2].map((amount) => sign * amount));
  const [calls, failures, added, removed, tokens, cached, cost, unpricedCount] = sumColumns(amounts, 8);
  const sessions = [...new Set(items.map(({ session }) => session))];
  const facets = new Set(sessions.flatMap((session) => session.facets));
  if (unpricedCount) facets.add("bound:cost");
  return {
    sessions,
    facets,
    calls,
    failures: facets.has("known:failures") ? failures : null,
    lines: facets.has("known:lines") ? added + removed : null,
    added,
    removed,
    tokens: facets.has("known:tokens") ? tokens : null,
    cached,
    cost: facets.has("known:cost") && (cost || !unpricedCount) ? cost : null,
  };
}
