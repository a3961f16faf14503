// Grid lines, ticks and axis names.

import { computeTicks } from "../format.js";
import { COLORS } from "../theme.js";
import { drawPolyline, drawText, formatFont } from "./canvas.js";

/** @import { Tick } from "../format.js" */
/** @import { Camera } from "./camera.js" */

/** In CSS pixels. The label of a time is longer than that of a number. */
const TICK_SPACING = { number: 90, time: 170 };
/** In CSS pixels: the minimum distance between adjacent labels. */
const TICK_LABEL_GAP = 8;
/** In CSS pixels. Wider labels on the y axis are rotated, since they would reach the axis name. */
const MAX_Y_LABEL_WIDTH = 45;

const getNameStyle = () => ({ color: COLORS.text, size: 13 });

/** @param {CanvasRenderingContext2D} context @param {Camera} camera */
export function drawAxes2d(context, camera) {
  const { x: left, y: top, width, height } = camera.area;
  const [right, bottom] = [left + width, top + height];
  const [xRange, yRange] = [camera.getVisibleRange(0), camera.getVisibleRange(1)];
  /** @param {number} x0 @param {number} y0 @param {number} x1 @param {number} y1 */
  const drawGridLine = (x0, y0, x1, y1, color = COLORS.grid) => {
    context.fillStyle = color;
    context.fillRect(Math.round(x0), Math.round(y0), x1 - x0 || 1, y1 - y0 || 1);
  };
  const [xLayout, yLayout] = [0, 1].map((axis) => layOutTicks(context, camera, axis));
  for (const { value, label } of xLayout.ticks) {
    const [x] = camera.project([value, yRange[0]]);
    drawGridLine(x, top, x, bottom);
    drawText(context, label, [x, bottom + 13]);
  }
  for (const { value, label } of yLayout.ticks) {
    const [, y] = camera.project([xRange[0], value]);
    drawGridLine(left, y, right, y);
    if (yLayout.isParallel) drawText(context, label, [left - 13, y], { angle: -Math.PI / 2 });
    else drawText(context, label, [left - 7, y], { align: "right" });
  }
  drawGridLine(left, top, left, bottom, COLORS.axis);
  drawGridLine(left, bottom, right, bottom, COLORS.axis);
  const [x, y] = camera.center;
  drawText(context, camera.axes[0].name, [x, bottom + 32], getNameStyle());
  drawText(context, camera.axes[1].name, [16, y], { ...getNameStyle(), angle: -Math.PI / 2 });
}

/**
 * Returns the ticks of a 2-D axis, and whether their labels are parallel to it.
 * @param {CanvasRenderingContext2D} context @param {Camera} camera @param {number} axis
 */
function layOutTicks(context, camera, axis) {
  const [{ isTime }, [low, high]] = [camera.axes[axis], camera.getVisibleRange(axis)];
  const length = axis ? camera.area.height : camera.area.width;
  const count = isTime ? length / TICK_SPACING.time : Math.max(4, length / TICK_SPACING.number);
  const ticks = computeTicks(low, high, count, isTime);
  context.font = formatFont({});
  const labelWidth = Math.max(0, ...ticks.map(({ label }) => context.measureText(label).width));
  const isParallel = axis === 0 || isTime || labelWidth > MAX_Y_LABEL_WIDTH;
  if (!isParallel || ticks.length < 2) return { ticks, isParallel };
  const spacing = (length * (ticks[1].value - ticks[0].value)) / (high - low);
  const stride = Math.ceil((labelWidth + TICK_LABEL_GAP) / spacing);
  // Counting from zero keeps the same ticks labeled as the view pans.
  const firstIndex = Math.round(ticks[0].value / (ticks[1].value - ticks[0].value));
  const thinTick = (/** @type {Tick} */ tick, /** @type {number} */ index) =>
    (firstIndex + index) % stride ? { ...tick, label: "" } : tick;
  return { ticks: ticks.map(thinTick), isParallel };
}

/** Draws the grid on the three rear faces of the bounding box. @param {CanvasRenderingContext2D} context @param {Camera} camera */
export function drawAxes3d(context, camera) {
  /** @type {number[]} */
  const farCorner = camera.basis[2].map((depth) => (depth >= 0 ? 1 : -1));
  camera.axes.forEach(({ name, center, halfExtent, isTime }, axis) => {
    /** @param {number[]} corner @param {number} value */
    const projectOnEdge = (corner, value) =>
      camera.project(
        camera.axes.map((a, i) => (i === axis ? value : a.center + corner[i] * a.halfExtent)),
      );
    // A grid line crosses two faces, which meet at the rear edge of the box.
    const endEdges = [1, 2].map((next) =>
      farCorner.with((axis + next) % 3, -farCorner[(axis + next) % 3]),
    );
    /** @param {number} value @param {string} color */
    const drawGridLine = (value, color) =>
      drawPolyline(
        context,
        [
          projectOnEdge(endEdges[0], value),
          projectOnEdge(farCorner, value),
          projectOnEdge(endEdges[1], value),
        ],
        color,
      );
    const [a, b] = endEdges.map((end) => projectOnEdge(end, center));
    const labeledEdge = endEdges[(axis === 2 ? a[0] < b[0] : a[1] > b[1]) ? 0 : 1];
    const [from, to] = [
      projectOnEdge(labeledEdge, center - halfExtent),
      projectOnEdge(labeledEdge, center + halfExtent),
    ];
    const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
    const outward = getOutwardNormal(from, to, projectOnEdge([0, 0, 0], center));
    /** @param {number} value @param {number} distance */
    const getLabelAnchor = (value, distance) =>
      projectOnEdge(labeledEdge, value).map((p, i) => p + outward[i] * distance);

    const ticks = computeTicks(
      center - halfExtent,
      center + halfExtent,
      Math.max(2, Math.min(40, length / (isTime ? TICK_SPACING.time : TICK_SPACING.number))),
      isTime,
    );
    for (const { value, label } of ticks) {
      drawGridLine(value, COLORS.grid);
      if (length > 40)
        drawText(context, label, getLabelAnchor(value, 12 + Math.abs(outward[0]) * 7));
    }
    drawGridLine(center - halfExtent, COLORS.axis);
    drawGridLine(center + halfExtent, COLORS.axis);
    const angle = Math.atan((to[1] - from[1]) / (to[0] - from[0]));
    const style = {
      ...getNameStyle(),
      angle: name.length < 3 ? 0 : axis === 2 ? -Math.PI / 2 : angle,
    };
    if (length > 20)
      drawText(context, name, getLabelAnchor(center, 30 + Math.abs(outward[0]) * 16), style);
  });
}

/** Returns the unit normal of a segment that points away from `inside`. @param {number[]} from @param {number[]} to @param {number[]} inside */
function getOutwardNormal(from, to, inside) {
  const [x, y] = [from[1] - to[1], to[0] - from[0]];
  const sign = x * (from[0] - inside[0]) + y * (from[1] - inside[1]) < 0 ? -1 : 1;
  return [x, y].map((component) => (sign * component) / Math.hypot(x, y));
}
