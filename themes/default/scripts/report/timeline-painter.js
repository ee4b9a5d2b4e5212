// Paints the timeline. The canvas is only as large as its visible area, whatever the number of bars.

import { queryAll, queryOne } from "./dom.js";
import { STATE_FAILED, STATE_NO_RESULT } from "./entries.js";
import { computeTicks } from "./timeline-axis.js";
import { AXIS_HEIGHT, BAR_HEIGHT } from "./timeline-lanes.js";

/** The horizontal padding of the canvas, in pixels. */
export const CANVAS_MARGIN = 8;
/** A label is omitted instead of being truncated to fewer characters. */
const MIN_LABEL_LENGTH = 12;
const MIN_LABELED_BAR_WIDTH = 25;
const MIN_MARK_SPACING = 9;
const MARK_STYLES = {
  commit: { glyph: "●", color: "good" },
  marker: { glyph: "▼", color: "warn" },
  compaction: { glyph: "◆", color: "muted" },
};

/**
 * @typedef {object} TimelineData the additional columns of the trace, from rendering/report_page.py
 * @property {number[]} lines the tier of each row's bar, or -1
 * @property {number[]} lefts
 * @property {number[]} widths
 * @property {number[]} states
 * @property {number[]} kind the index of each row's option in the kind filter
 * @property {import("./timeline-axis.js").Segment[]} stretches the segments of the axis
 * @property {string[]} folds the formatted duration of the gap after each segment
 * @property {[x: number, kind: keyof typeof MARK_STYLES, label: string][]} marks
 */

/**
 * @param {HTMLElement} container
 * @param {import("./row-list.js").RowList} list
 * @param {TimelineData & ReturnType<typeof import("./timeline-lanes.js").layoutLanes>} data
 * @param {(index: number) => string} getName returns the label of a row's bar
 * @returns {(start: number, length: number) => void} paints that range of the axis
 */
export function createPainter(container, list, data, getName) {
  const { lines: tierIndexes, stretches: segments, folds: gapLabels, lefts, widths, states, lanes, tiers } = data;
  const kindNames = queryAll("[name=kind] option").map((option) => option.textContent);
  const canvas = /** @type {HTMLCanvasElement} */ (queryOne("canvas", container));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(container);

  // The state of the current frame.
  /** @type {Record<string, string>} */
  let colorCache;
  let width = 0;
  let height = 0;
  let scrollTop = 0;
  let viewStart = 0;
  let scale = 1;

  /** @param {number} x a position on the axis */
  const toPixel = (x) => Math.round(CANVAS_MARGIN + (x - viewStart) * scale);

  /** @param {string} text */
  const measureText = (text) => context.measureText(text).width;

  /**
   * Set the fill color, and return the context.
   * @param {string} color the name of a CSS variable of the theme, without `--`
   */
  function useColor(color, alpha = 1) {
    context.fillStyle = colorCache[color] ??= style.getPropertyValue(`--${color}`);
    context.globalAlpha = alpha;
    return context;
  }

  /**
   * @param {string} color
   * @param {[x: number, y: number, width: number, height: number]} bounds
   */
  function strokeRect(color, ...bounds) {
    context.strokeStyle = useColor(color).fillStyle;
    context.strokeRect(...bounds);
  }

  /**
   * Return `name`, or as many of its words as fit in `maxWidth` pixels, or an empty string.
   * @param {string} name
   * @param {number} maxWidth
   */
  function truncateLabel(name, maxWidth) {
    if (measureText(name) <= maxWidth) return name;
    let label = "";
    for (const { index } of name.matchAll(/(?<=[^\s·,:])[,:]?\s|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu)) {
      const candidate = `${name.slice(0, index)}…`;
      if (measureText(candidate) > maxWidth) break;
      if (index >= MIN_LABEL_LENGTH) label = candidate;
    }
    return label;
  }

  function paintBackground() {
    useColor("bg").fillRect(0, 0, width, height);
    for (const { top, bottom, opacity, firstRow } of lanes) {
      const y = top - scrollTop;
      if (bottom < scrollTop || y > height) continue;
      useColor("other", opacity).fillRect(0, y, width, bottom - top);
      // The lane of a subagent is tinted for the duration of the call that started it.
      const parent = list.parents[firstRow];
      if (kindNames[data.kind[parent]] === "delegate") {
        useColor("delegate", 0.08).fillRect(toPixel(lefts[parent]), y, widths[parent] * scale, bottom - top);
      }
      useColor("line").fillRect(0, y, width, 1);
    }
    gapLabels.forEach((label, index) => {
      const [segmentX, segmentLength] = segments[index];
      const left = toPixel(segmentX + segmentLength);
      const right = toPixel(segments[index + 1][0]);
      if (right < 0 || left > width) return;
      useColor("other", 0.13).fillRect(left, 0, right - left, height);
      const padding = right - left - measureText(label);
      if (padding > 6) useColor("muted").fillText(label, left + padding / 2, height - 6);
    });
  }

  /**
   * @param {import("./timeline-lanes.js").Tier} tier
   * @param {boolean} isForeground whether to paint the bars that match the filter (or have a state), or the others
   */
  function paintBars({ top, height: barHeight, rows }, isForeground) {
    const y = top - scrollTop;
    if (y < 0 || y > height) return;
    let paintedUntil = -Infinity;
    let lastCrossX = -Infinity;
    for (const index of rows) {
      const left = Math.max(toPixel(lefts[index]), -CANVAS_MARGIN);
      const right = Math.min(toPixel(lefts[index] + widths[index]), width + CANVAS_MARGIN);
      // A bar that would only cover the previous one is skipped.
      if (right < 0 || left > width || right < paintedUntil) continue;
      const state = states[index];
      const isDimmed = list.predicate && !list.predicate(index);
      if (isForeground !== (list.predicate ? !isDimmed : state > 0)) continue;
      const barWidth = Math.max(right - left - 1, 2);
      paintedUntil = left + barWidth + 1;
      const color = state === STATE_FAILED ? "bad" : kindNames[data.kind[index]];
      const alpha = isDimmed ? 0.2 : 1;
      if (state === STATE_NO_RESULT) {
        strokeRect(isDimmed ? "line" : "warn", left + 0.5, y + 0.5, Math.max(barWidth, 6), barHeight - 1);
      } else if (barWidth < MIN_LABELED_BAR_WIDTH || barHeight < BAR_HEIGHT) {
        useColor(color, alpha * 0.85).fillRect(left, y, barWidth, barHeight);
      } else {
        useColor(color, alpha * 0.22).fillRect(left, y, barWidth, barHeight);
        useColor(color, alpha).fillRect(left, y, 2, barHeight);
        const labelX = Math.max(left, 0) + 5;
        const label = truncateLabel(getName(index), Math.min(right, width) - labelX - 3);
        useColor("text", alpha).fillText(label, labelX, y + 10);
      }
      if (state === STATE_FAILED && paintedUntil >= lastCrossX + 24) {
        lastCrossX = paintedUntil;
        useColor("bad", alpha).fillText("×", lastCrossX, y + barHeight / 2 + 4);
      }
    }
  }

  function paintSelection() {
    const index = list.selectedIndex;
    const tier = tiers[tierIndexes[index]];
    if (!tier) return;
    const barWidth = Math.max(widths[index] * scale, 3);
    strokeRect("text", toPixel(lefts[index]) - 1.5, tier.top - scrollTop - 1.5, barWidth + 2, tier.height + 3);
  }

  /** Return the marks in view, without those that are too close to the previous one to tell apart. */
  function getVisibleMarks() {
    const visibleMarks = [];
    let previousLeft = -CANVAS_MARGIN;
    for (const [x, kind] of data.marks) {
      const left = toPixel(x);
      if (left <= previousLeft + MIN_MARK_SPACING || left >= width) continue;
      visibleMarks.push({ left, ...MARK_STYLES[kind] });
      previousLeft = left;
    }
    return visibleMarks;
  }

  return (start, length) => {
    width = canvas.clientWidth;
    if (!width) return;
    height = container.clientHeight;
    scrollTop = container.scrollTop;
    viewStart = start;
    scale = (width - 2 * CANVAS_MARGIN) / length;
    colorCache = {};
    const ticks = computeTicks(segments, start, start + length, scale, container.dataset.zone ?? "");
    const marks = getVisibleMarks();
    const { fontFamily } = style;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${fontFamily}`;

    paintBackground();
    for (const { x } of ticks) useColor("line", 0.6).fillRect(toPixel(x), 0, 1, height);
    for (const { left, color } of marks) useColor(color, marks.length > 30 ? 0.15 : 0.4).fillRect(left, 0, 1, height);
    for (const tier of tiers) paintBars(tier, false);
    for (const tier of tiers) paintBars(tier, true);
    paintSelection();

    // The axis is painted last, so that it covers the bars that are scrolled under it.
    useColor("panel").fillRect(0, 0, width, AXIS_HEIGHT);
    useColor("line").fillRect(0, AXIS_HEIGHT, width, 1);
    for (const { x, label } of ticks) {
      const left = toPixel(x);
      useColor("line").fillRect(left, 4, 1, AXIS_HEIGHT - 4);
      if (left + measureText(label) + 4 < width) useColor("muted").fillText(label, left + 4, 14);
    }
    context.textAlign = "center";
    context.font = `8px ${fontFamily}`;
    for (const { left, color, glyph } of marks) useColor(color).fillText(glyph, left + 0.5, AXIS_HEIGHT + 1);
    canvas.style.height = `${height}px`;
  };
}
