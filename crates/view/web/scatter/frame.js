// Fits axes to points, by the rules of src/extent.rs and src/scene.rs, which explain the constants.

import { formatTitle } from "../format.js";

/** @import { Axis } from "./camera.js" */
/** @import { ScatterState } from "./state.js" */

const MAX_RANGE_RATIO = 4;
const MAX_SHARED_EXTENT_RATIO = 4;
const MAX_ASPECT_RATIO = 10;
const PADDING_FACTOR = 1.04;

/**
 * Returns axes that bound the points that the legend shows, or null if there are none.
 * @param {ScatterState} state
 * @param {(number | null)[]} columns null for the row number
 * @param {"inliers" | "all" | "selected"} subset
 * @returns {Axis[] | null}
 */
export function fitAxes(state, columns, subset) {
  const coordinates = columns.map((column) => state.getCoordinates(column));
  const fences = columns.map((column) => {
    const [low, high] = state.columns[column ?? -1]?.fence ?? [];
    return [low ?? -Infinity, high ?? Infinity];
  });
  const [all, inliers] = [0, 1].map(() => columns.map(() => [Infinity, -Infinity]));
  const { codes, visibility } = state.coloring;
  for (let point = 0; point < codes.length; point++) {
    if (!visibility[codes[point]]) continue;
    if (subset === "selected" && !state.selection?.[state.order[point]]) continue;
    if (coordinates.some((values) => Number.isNaN(values[point]))) continue;
    const isInlier = coordinates.every(
      (v, i) => v[point] >= fences[i][0] && v[point] <= fences[i][1],
    );
    for (let axis = 0; axis < columns.length; axis++) {
      extendRange(all[axis], coordinates[axis][point]);
      if (isInlier) extendRange(inliers[axis], coordinates[axis][point]);
    }
  }
  if (all[0][0] > all[0][1]) return null;
  const isConfined = inliers.some(
    ([low, high], i) => low <= high && (high - low) * MAX_RANGE_RATIO < all[i][1] - all[i][0],
  );
  const axes = (subset === "inliers" && isConfined ? inliers : all).map(([min, max], axis) => {
    const source = state.columns[columns[axis] ?? -1] ?? state.rowColumn;
    const [center, halfExtent] = [min / 2 + max / 2, max / 2 - min / 2];
    const isTime = source.kind === "time";
    return { name: formatTitle(source), column: columns[axis], isTime, center, halfExtent };
  });
  const isIsometric = hasCommonUnit(axes);
  const maxHalfExtent = Math.max(...axes.map((axis) => axis.halfExtent));
  return axes.map((axis) => {
    const unit =
      (isIsometric ? maxHalfExtent : axis.halfExtent) || Math.max(1, Math.abs(axis.center));
    const halfExtent = Math.max(axis.halfExtent, unit / MAX_ASPECT_RATIO) * PADDING_FACTOR;
    return { ...axis, unit, halfExtent };
  });
}

/** @param {number[]} range @param {number} value */
function extendRange(range, value) {
  if (value < range[0]) range[0] = value;
  if (value > range[1]) range[1] = value;
}

/** @param {Omit<Axis, "unit">[]} axes */
function hasCommonUnit(axes) {
  if (axes.some((axis) => axis.isTime || axis.column === null)) return false;
  const extents = axes.map((axis) => axis.halfExtent);
  return (
    new Set(axes.map((axis) => axis.name.replace(/\d+$/, ""))).size === 1 ||
    Math.max(...extents) <= Math.min(...extents) * MAX_SHARED_EXTENT_RATIO
  );
}
