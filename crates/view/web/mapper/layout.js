// Node positions and radii. The layout is deterministic and independent of the window size.

import { findComponents } from "./graph.js";
import { minimizeStress } from "./stress.js";

/** @import { Graph } from "./graph.js" */
/** @import { Point } from "./stress.js" */
/** @typedef {Point & { radius: number }} Circle */

export const VIEW_BOX = { width: 1100, height: 860, margin: 56 };
/** The pixels per unit of graph distance, so that a small graph does not fill the view box. */
const MAX_SCALE = 130;
/** A graph of more nodes may be stretched by up to `MAX_STRETCH` to fill the view box. */
const MAX_UNSTRETCHED_NODES = 40;
const MAX_STRETCH = 1.6;
/** Bound the time of overlap removal: iterations, and iterations times nodes. */
const MAX_OVERLAP_ITERATIONS = 60;
const MAX_OVERLAP_UPDATES = 30_000;

/** @param {Graph} graph @returns {Circle[]} by id */
export function layOutGraph(graph) {
  const { nodes } = graph;
  const components = findComponents(graph);
  const packed = packComponents(components.map((ids) => minimizeStress(graph, ids)));
  /** @type {Point[]} */
  const points = [];
  for (const [component, ids] of components.entries()) {
    for (const [index, id] of ids.entries()) points[id] = packed[component][index];
  }
  const maxRowCount = nodes.reduce((max, node) => Math.max(max, node.rowCount), 0);
  const maxRadius = Math.min(38, 400 / Math.sqrt(nodes.length));
  const circles = fitToViewBox(points).map((point, id) => ({
    ...point,
    radius: maxRadius * (0.24 + 0.76 * Math.sqrt(nodes[id].rowCount / maxRowCount)),
  }));
  removeOverlaps(circles, maxRadius);
  return circles;
}

/** @param {Point[]} points */
function getBoundingBox(points) {
  const [[left, right], [top, bottom]] = /** @type {const} */ (["x", "y"]).map((axis) => [
    points.reduce((min, point) => Math.min(min, point[axis]), Infinity),
    points.reduce((max, point) => Math.max(max, point[axis]), -Infinity),
  ]);
  return { left, top, width: right - left, height: bottom - top };
}

/** Arranges components in rows, by next-fit shelf packing. @param {Point[][]} components */
function packComponents(components) {
  const padding = 1.6;
  const boxes = components.map(getBoundingBox);
  const area = boxes.reduce((sum, box) => sum + (box.width + padding) * (box.height + padding), 0);
  const maxWidth = boxes.reduce((max, box) => Math.max(max, box.width), Math.sqrt(area * 1.2));
  let [x, y, shelfHeight] = [0, 0, 0];
  return boxes.map(({ left, top, width, height }, index) => {
    if (x + width > maxWidth) [x, y, shelfHeight] = [0, y + shelfHeight + padding, 0];
    const moved = components[index].map((point) => ({
      x: point.x - left + x,
      y: point.y - top + y,
    }));
    [x, shelfHeight] = [x + width + padding, Math.max(shelfHeight, height)];
    return moved;
  });
}

/** Scales and centers `points` in the view box. @param {Point[]} points */
function fitToViewBox(points) {
  const { left, top, width, height } = getBoundingBox(points);
  const xScale = Math.min(MAX_SCALE, (VIEW_BOX.width - 2 * VIEW_BOX.margin) / width);
  const yScale = Math.min(MAX_SCALE, (VIEW_BOX.height - 2 * VIEW_BOX.margin) / height);
  const stretch = points.length > MAX_UNSTRETCHED_NODES ? MAX_STRETCH : 1;
  return points.map(({ x, y }) => ({
    x: VIEW_BOX.width / 2 + (x - left - width / 2) * Math.min(xScale, yScale * stretch),
    y: VIEW_BOX.height / 2 + (y - top - height / 2) * Math.min(yScale, xScale * stretch),
  }));
}

/** Moves overlapping circles apart. @param {Circle[]} circles @param {number} maxRadius */
function removeOverlaps(circles, maxRadius) {
  const padding = maxRadius / 3.5;
  const sorted = [...circles];
  for (
    let iteration = 0;
    iteration < Math.min(MAX_OVERLAP_ITERATIONS, MAX_OVERLAP_UPDATES / circles.length);
    iteration++
  ) {
    sorted.sort((a, b) => a.x - b.x);
    for (let i = 0; i < sorted.length; i++) {
      const a = sorted[i];
      for (
        let j = i + 1;
        j < sorted.length && sorted[j].x - a.x < a.radius + maxRadius + padding;
        j++
      ) {
        const b = sorted[j];
        const [dx, dy] = [b.x - a.x, b.y - a.y || 1e-3];
        const overlap = ((a.radius + b.radius + padding) / Math.sqrt(dx * dx + dy * dy) - 1) / 2;
        if (overlap <= 0) continue;
        [a.x, a.y, b.x, b.y] = [
          a.x - overlap * dx,
          a.y - overlap * dy,
          b.x + overlap * dx,
          b.y + overlap * dy,
        ];
      }
    }
    for (const circle of circles) {
      circle.x = Math.max(
        circle.radius + 8,
        Math.min(VIEW_BOX.width - circle.radius - 8, circle.x),
      );
      circle.y = Math.max(
        circle.radius + 8,
        Math.min(VIEW_BOX.height - circle.radius - 20, circle.y),
      );
    }
  }
}
