// The ticks and labels of the timeline's axis. analysis/timeline.py divides the axis into segments with gaps between.

const MIN_TICK_SPACING = 110;
const SECOND_MS = 1000;
const MINUTE_MS = 60 * SECOND_MS;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
const TICK_INTERVALS_MS = [
  ...[1, 5, 20, 100, 500],
  ...[1, 2, 5, 15, 30].map((count) => count * SECOND_MS),
  ...[1, 2, 5, 10, 30].map((count) => count * MINUTE_MS),
  ...[1, 3, 6, 24].map((count) => count * HOUR_MS),
];

/** @typedef {[x: number, length: number, startMs: number]} Segment one unit of `x` is a millisecond within a segment */

/** @type {Intl.DateTimeFormat | undefined} */
let dateTimeFormat;

/**
 * Return `YYYY-MM-DD` and `HH:MM:SS`. UTC does not use `Intl`, whose time zone data is slow to load.
 * @param {number} timeMs
 * @param {string} timeZone
 */
function formatDateAndTime(timeMs, timeZone) {
  if (timeZone === "UTC") return new Date(timeMs).toISOString().split(/[T.]/);
  dateTimeFormat ??= new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  return dateTimeFormat.format(timeMs).split(" ");
}

/**
 * Return the ticks between `startX` and `endX`, spaced so that their labels do not overlap.
 * @param {Segment[]} segments
 * @param {number} startX
 * @param {number} endX
 * @param {number} scale pixels per unit
 * @param {string} timeZone
 */
export function computeTicks(segments, startX, endX, scale, timeZone) {
  const spacing = MIN_TICK_SPACING / scale;
  const interval = TICK_INTERVALS_MS.find((length) => length >= spacing) ?? Math.ceil(spacing / DAY_MS) * DAY_MS;
  const ticks = [];
  let minX = startX;
  let [previousDate] = formatDateAndTime(segments[0][2], timeZone);
  for (const [segmentX, length, startMs] of segments) {
    const firstMs = Math.ceil((startMs + Math.max(startX - segmentX, 0)) / interval) * interval;
    const lastMs = startMs + Math.min(length, endX - segmentX);
    const timesMs = [startMs];
    for (let timeMs = firstMs; timeMs <= lastMs; timeMs += interval) timesMs.push(timeMs);
    for (const timeMs of timesMs) {
      const x = segmentX + timeMs - startMs;
      if (x < minX || x > endX) continue;
      const [date, time] = formatDateAndTime(timeMs, timeZone);
      let label = interval < MINUTE_MS ? time : time.slice(0, 5);
      if (interval < SECOND_MS) label += `.${String(timeMs % SECOND_MS).padStart(3, "0")}`;
      ticks.push({ x, label: date === previousDate ? label : `${date.slice(5)} ${label}` });
      minX = x + spacing * 0.8;
      previousDate = date;
    }
  }
  return ticks;
}
