// The vertical layout of the timeline, in pixels. A lane has one or more tiers, each a line of non-overlapping bars.

import { queryAll } from "./dom.js";

export const AXIS_HEIGHT = 24;
export const BAR_HEIGHT = 13;
const THIN_BAR_HEIGHT = 4;
const LANE_PADDING = 4;
const TIER_GAP = 2;

/**
 * @typedef {{top: number, height: number, rows: number[]}} Tier `rows` are the trace rows whose bars are on it
 * @typedef {{top: number, bottom: number, opacity: number, firstRow: number}} Lane
 */

/**
 * Size `container` and the lane labels in it, and return the position of each lane and tier.
 * @param {HTMLElement} container
 * @param {number[]} tierIndexes the tier of each trace row, or -1 if it has no bar
 * @param {(index: number) => boolean} isWide whether the bar of a row can show its name without zooming
 */
export function layoutLanes(container, tierIndexes, isWide) {
  /** @type {number[][]} */
  const rowsByTier = [];
  tierIndexes.forEach((tierIndex, index) => {
    if (tierIndex >= 0) (rowsByTier[tierIndex] ??= []).push(index);
  });
  /** @type {Tier[]} */
  const tiers = [];
  let y = AXIS_HEIGHT;
  /** @type {Lane[]} */
  const lanes = queryAll("li", container).map((label) => {
    const top = y;
    const depth = Number(label.dataset.order);
    const isHarness = !!label.className;
    const firstRow = rowsByTier[tiers.length]?.[0];
    let narrowTierCount = 0;
    y += LANE_PADDING + 1;
    for (let count = Number(label.dataset.lines); count > 0; count--) {
      const rows = rowsByTier[tiers.length] ?? [];
      // Only one tier of narrow bars has the full height, or a burst of parallel calls would hide the other lanes.
      const isNarrow = !isHarness && !rows.some(isWide);
      if (isNarrow) narrowTierCount++;
      const height = isNarrow && narrowTierCount > 1 ? THIN_BAR_HEIGHT : BAR_HEIGHT;
      tiers.push({ top: y, height, rows });
      y += height + TIER_GAP;
    }
    y += LANE_PADDING - TIER_GAP;
    label.style.height = `${y - top}px`;
    label.style.setProperty("--depth", `${Math.min(depth, 5)}`);
    return { top, bottom: y, opacity: isHarness ? 0.09 / (depth + 1) : 0, firstRow };
  });
  container.style.maxHeight = `min(${y + 2}px, 60vh)`;
  return { lanes, tiers };
}
