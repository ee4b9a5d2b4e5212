// The timeline above the trace: zooming, panning, tooltips, and the selection that it shares with the list.

import { queryAll, queryOne, waitForPaint } from "./dom.js";
import { AXIS_HEIGHT, BAR_HEIGHT, layoutLanes } from "./timeline-lanes.js";
import { CANVAS_MARGIN, createPainter } from "./timeline-painter.js";
import { pageState, scheduleSave } from "./view-state.js";

const MIN_VIEW_LENGTH = 20;
// Distances from the pointer, in pixels.
const BAR_HIT_DISTANCE = 7;
const MARK_HIT_DISTANCE = 5;
const DRAG_THRESHOLD = 4;

/**
 * Hide or show the timeline, its key and its zoom buttons.
 * @param {boolean} isCollapsed
 */
export function setTimelineCollapsed(isCollapsed) {
  pageState.isTimelineCollapsed = isCollapsed;
  queryOne("[data-key=t]")?.setAttribute("aria-expanded", `${!isCollapsed}`);
}

/**
 * @param {HTMLElement} container
 * @param {import("./row-list.js").RowList} list
 * @param {(index: number) => void} onBarClick is called with the row index of the bar
 * @param {Promise<unknown>} listReady settles once the list shows its first rows
 * @returns {(factor: number) => void} zooms in by `factor`
 */
export function createTimeline(container, list, onBarClick, listReady) {
  const data = /** @type {typeof list.table & import("./timeline-painter.js").TimelineData} */ (list.table);
  const { lines: tierIndexes, stretches: segments, folds: gapLabels, lefts, widths, marks } = data;
  const canvas = queryOne("canvas", container);
  const tooltip = queryOne(".tip");
  const [lastX, lastLength] = segments[segments.length - 1];
  const axisLength = Math.max(lastX + lastLength, 1);
  const { lanes, tiers } = layoutLanes(container, tierIndexes, (index) => widths[index] > axisLength / 50);
  const paintRange = createPainter(container, list, { ...data, lanes, tiers }, getName);
  /** @type {Map<number, string>} */
  const names = new Map();
  let viewStart = 0;
  let viewLength = axisLength;
  // This is not 0 at first, which blocks `requestPaint` until the list has shown the rows that the URL asks for.
  let frameRequest = 1;
  // The selection that a reload restores must not pan the restored view.
  let previousSelection = list.table.keys.indexOf(history.state?.rows?.selected);
  let dragStartPixel = 0;
  let dragStartX = 0;

  const getScale = () => (canvas.clientWidth - 2 * CANVAS_MARGIN) / viewLength;
  const requestPaint = () => (frameRequest ||= requestAnimationFrame(paintFrame));
  listReady.then(waitForPaint).then(paintFrame);
  if (pageState.timelineRange) setView(...pageState.timelineRange);

  /**
   * Return the name of a row. It is empty until the row has loaded, which triggers another paint.
   * @param {number} index
   */
  function getName(index) {
    if (!names.has(index)) {
      names.set(index, "");
      list.getRow(index).then((row) => {
        names.set(index, queryOne(".name", row).textContent.slice(0, 200));
        requestPaint();
      });
    }
    return names.get(index) ?? "";
  }

  function paintFrame() {
    frameRequest = 0;
    paintRange(viewStart, viewLength);
  }

  /**
   * @param {number} start
   * @param {number} length
   */
  function setView(start, length = viewLength) {
    viewLength = length;
    viewStart = Math.max(Math.min(start, axisLength - length), 0);
    pageState.timelineRange = [viewStart, length];
    scheduleSave();
    container.dataset.view = `${viewStart / axisLength} ${(viewStart + length) / axisLength}`;
    tooltip.hidden = true;
    requestPaint();
  }

  /**
   * @param {number} factor
   * @param {number} anchorX the position on the axis that does not move; if it is out of view, the center is used
   */
  function zoomView(factor, anchorX = lefts[list.selectedIndex]) {
    if (!(anchorX >= viewStart && anchorX <= viewStart + viewLength)) anchorX = viewStart + viewLength / 2;
    const length = Math.min(Math.max(viewLength / factor, MIN_VIEW_LENGTH), axisLength);
    setView(anchorX - ((anchorX - viewStart) * length) / viewLength, length);
  }

  /** @param {MouseEvent} event */
  const getAxisX = (event) => viewStart + (event.offsetX - CANVAS_MARGIN) / getScale();

  /**
   * Return the index of the row whose bar is nearest to the pointer, or -1 if none is near.
   * @param {MouseEvent} event
   */
  function findBar(event) {
    if (event.offsetY <= AXIS_HEIGHT) return -1;
    const x = getAxisX(event);
    const y = event.offsetY + container.scrollTop;
    const tier = tiers.find(({ top, height }) => y >= top - 2 && y <= top + height);
    let nearestIndex = -1;
    let minDistance = BAR_HIT_DISTANCE / getScale();
    for (const index of tier?.rows ?? []) {
      const distance = Math.max(lefts[index] - x, x - lefts[index] - widths[index], 0);
      if (distance < minDistance) [nearestIndex, minDistance] = [index, distance];
    }
    return nearestIndex;
  }

  /** @param {MouseEvent} event */
  async function showTooltip(event) {
    const index = findBar(event);
    const x = getAxisX(event);
    const nearbyMarks = marks.filter(([markX]) => Math.abs(markX - x) * getScale() < MARK_HIT_DISTANCE);
    let lines = nearbyMarks.slice(0, 5).map(([, , label]) => label);
    const segmentIndex = segments.findLastIndex(([segmentX]) => segmentX <= x);
    if (gapLabels[segmentIndex] && x > segments[segmentIndex][0] + segments[segmentIndex][1]) {
      lines.push(`${gapLabels[segmentIndex]} folded: nothing started or ended`);
    }
    if (index >= 0) {
      const cells = queryAll(".line > :not(svg)", await list.getRow(index));
      const [time, name, ...details] = cells.map((cell) => cell.textContent.slice(0, 160));
      lines = [name, [time, ...details].filter(Boolean).join(" · ")];
    }
    canvas.style.cursor = index < 0 ? "" : "pointer";
    tooltip.textContent = lines.join("\n");
    tooltip.hidden = !lines.length || !canvas.matches(":hover");
    tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
    tooltip.style.top = `${event.clientY + 16}px`;
  }

  canvas.onpointerdown = (event) => {
    dragStartPixel = event.offsetX;
    dragStartX = getAxisX(event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (event.buttons) setView(viewStart + dragStartX - getAxisX(event));
    else showTooltip(event);
  };
  canvas.onpointerleave = () => (tooltip.hidden = true);
  canvas.onclick = (event) => {
    const index = findBar(event);
    if (index >= 0 && Math.abs(event.offsetX - dragStartPixel) < DRAG_THRESHOLD) onBarClick(index);
  };
  canvas.ondblclick = (event) => zoomView(3, getAxisX(event));
  canvas.onwheel = (event) => {
    const isHorizontal = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) zoomView(2 ** Math.max(Math.min(-event.deltaY / 50, 1), -1), getAxisX(event));
    else if (isHorizontal) setView(viewStart + (event.deltaX || event.deltaY) / getScale());
    else return;
    event.preventDefault();
  };
  container.onkeydown = ({ key }) => setView(viewStart + ({ ArrowLeft: -0.2, ArrowRight: 0.2 }[key] ?? 0) * viewLength);
  container.onscroll = requestPaint;
  matchMedia("screen and (prefers-color-scheme: dark)").onchange = paintFrame;
  new ResizeObserver(requestPaint).observe(container);

  // When another row is selected, its bar is scrolled and panned into view.
  list.onchange = () => {
    const index = list.selectedIndex;
    const tier = index !== previousSelection && tiers[tierIndexes[index]];
    if (index >= 0) previousSelection = index;
    if (tier) {
      const { scrollTop, clientHeight } = container;
      if (tier.top < scrollTop + AXIS_HEIGHT || tier.top + BAR_HEIGHT > scrollTop + clientHeight) {
        container.scrollTop = tier.top - clientHeight / 2;
      }
      const isOutOfView = lefts[index] > viewStart + viewLength || lefts[index] + widths[index] < viewStart;
      if (isOutOfView) setView(lefts[index] - viewLength / 2);
    }
    requestPaint();
  };
  return zoomView;
}
