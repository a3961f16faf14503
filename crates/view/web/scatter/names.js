// The names of points and of classes, drawn where they do not overlap, as in src/png/names.rs.

import { COLORS } from "../theme.js";
import { drawText, formatFont } from "./canvas.js";

/** @import { Camera } from "./camera.js" */
/** @import { Points } from "./points.js" */
/** @import { ScatterState } from "./state.js" */
/** @typedef {{ text: string, point: number, isCentered: boolean }} Name */

/** Every point is named if this many are in view, and otherwise a few, so as not to hide them. */
const MAX_FULLY_NAMED_POINTS = 300;
const SAMPLED_NAME_COUNT = 60;
const MAX_NAME_CHARS = 32;
/** Enough points to locate the clusters. */
const MAX_CLUSTER_POINTS = 30_000;
const CLUSTER_GRID_SIDE = 12;
/** A class is named only where it has at least this fraction of a cell's points. */
const MIN_CLUSTER_PURITY = 0.5;
/**
 * Some cell is pure by chance, so over all cells a class must also neighbor itself more often than
 * if it were mixed at random (0), on a scale up to fully separated (1).
 */
const MIN_EXCESS_PURITY = 0.1;
/** The name of a class of at most this many rows is beside its points. */
const MAX_UNCOVERED_ROWS = 20;
const NAME_FONT_SIZE = 13;
const NAME_OFFSET = 7;
/** From a point to its name, in order of preference. Only a class name may use the first. */
const NAME_DIRECTIONS = [
  [0, 0],
  [1, 0],
  [-1, 0],
  [0, -1],
  [0, 1],
  [0.8, -0.8],
  [0.8, 0.8],
  [-0.8, -0.8],
  [-0.8, 0.8],
];

/** Selects the names for the points in view. @param {ScatterState} state @param {Points} points @param {Camera["area"]} area */
export function selectNames(state, points, area) {
  const { labelColumn, coloring, order } = state;
  const classNames = locateClasses(state, points, area);
  if (!labelColumn || (labelColumn === coloring.column && coloring.classes.length))
    return classNames;
  const inView = points.order;
  const count = inView.length <= MAX_FULLY_NAMED_POINTS ? inView.length : SAMPLED_NAME_COUNT;
  const pointNames = Array.from({ length: count }, (_, i) => {
    const point = inView[Math.floor((i * inView.length) / count)];
    return { text: elideMiddle(labelColumn.getText(order[point]) ?? ""), point, isCentered: false };
  });
  return [...pointNames.filter((name) => name.text), ...classNames];
}

/** Keeps the end of `text`, which often distinguishes paths and numbered names. @param {string} text */
function elideMiddle(text) {
  const [characters, half] = [[...text], MAX_NAME_CHARS / 2];
  if (characters.length <= MAX_NAME_CHARS) return text;
  return characters.toSpliced(half, characters.length - MAX_NAME_CHARS + 1, "…").join("");
}

/**
 * Positions each class name at the central point of the grid cell in which it is densest and purest.
 * @param {ScatterState} state @param {Points} points @param {Camera["area"]} area @returns {Name[]}
 */
function locateClasses({ coloring: { classes, codes } }, { x, y, order }, area) {
  if (!classes.length) return [];
  const stride = Math.ceil(order.length / MAX_CLUSTER_POINTS);
  const sample = Array.from({ length: order.length / stride }, (_, i) => order[i * stride]);
  const cellSize = Math.min(area.width, area.height) / CLUSTER_GRID_SIDE;
  const cells = Map.groupBy(sample, (i) => ((x[i] / cellSize) << 16) + ((y[i] / cellSize) | 0));
  const best = classes.map(() => ({ score: 0, members: /** @type {number[]} */ ([]) }));
  /** For each class: its points, their pairs within cells, and those that are of the class alone. */
  const totals = classes.map(() => ({ pointCount: 0, pairCount: 0, purePairCount: 0 }));
  for (const cell of cells.values()) {
    for (const [code, members] of Map.groupBy(cell, (point) => codes[point])) {
      if (code >= classes.length) continue;
      totals[code].pointCount += members.length;
      totals[code].pairCount += members.length * (cell.length - 1);
      totals[code].purePairCount += members.length * (members.length - 1);
      const purity = members.length / cell.length;
      const score = members.length * purity;
      if (purity >= MIN_CLUSTER_PURITY && score > best[code].score) best[code] = { score, members };
    }
  }
  return best.flatMap(({ members }, code) => {
    const { pointCount, pairCount, purePairCount } = totals[code];
    const { shortName, rowCount } = classes[code];
    const isCentered = rowCount > MAX_UNCOVERED_ROWS;
    const chancePurity = pointCount / sample.length;
    const minPurity = chancePurity + MIN_EXCESS_PURITY * (1 - chancePurity);
    if (!members.length || (isCentered && purePairCount < minPurity * pairCount)) return [];
    const [meanX, meanY] = [x, y].map(
      (v) => members.reduce((sum, i) => sum + v[i], 0) / members.length,
    );
    /** @param {number} point */
    const getOffset = (point) => Math.hypot(x[point] - meanX, y[point] - meanY);
    const point = members.reduce((a, b) => (getOffset(b) < getOffset(a) ? b : a));
    return [{ text: shortName, point, isCentered }];
  });
}

/**
 * Draws each name at its first free position within `area`, preferring one that covers no named
 * point. Returns the texts drawn.
 * @param {CanvasRenderingContext2D} context @param {Name[]} names
 * @param {(point: number) => number[]} project @param {Camera["area"]} area
 */
export function drawNames(context, names, project, area) {
  /** @type {{ text: string, x: number, y: number, width: number }[]} */
  const drawn = [];
  const positions = names.map(({ point }) => project(point));
  for (const [index, { text, isCentered }] of names.entries()) {
    const style = { color: COLORS.text, size: NAME_FONT_SIZE, isBold: isCentered, hasHalo: true };
    context.font = formatFont(style);
    const [{ width }, [x, y]] = [context.measureText(text), positions[index]];
    const [dx, dy] = [width / 2 + NAME_OFFSET, NAME_FONT_SIZE / 2 + NAME_OFFSET];
    /** @param {number[]} anchor */
    const isFree = ([x, y]) =>
      Math.abs(x - area.x - area.width / 2) < (area.width - width) / 2 &&
      Math.abs(y - area.y - area.height / 2) < (area.height - NAME_FONT_SIZE) / 2 &&
      drawn.every(
        (other) =>
          Math.abs(x - other.x) > (width + other.width) / 2 + 2 ||
          Math.abs(y - other.y) > NAME_FONT_SIZE,
      );
    /** @param {number[]} anchor */
    const coversNoPoint = ([x, y]) =>
      positions.every((p) => Math.abs(x - p[0]) > dx - 1 || Math.abs(y - p[1]) > dy - 1);
    const anchors = NAME_DIRECTIONS.slice(isCentered ? 0 : 1)
      .map(([right, down]) => [x + right * dx, y + down * dy])
      .filter(isFree);
    const anchor = (isCentered ? undefined : anchors.find(coversNoPoint)) ?? anchors[0];
    if (!anchor) continue;
    drawText(context, text, anchor, style);
    drawn.push({ text, x: anchor[0], y: anchor[1], width });
  }
  return drawn.map(({ text }) => text);
}
