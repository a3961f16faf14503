// The mean of each numeric column in a node, from the means that src/mapper/means.rs writes.

import { formatApproximate } from "../format.js";
import { decodeArray } from "../payload.js";

/** @import { EncodedArray } from "../payload.js" */
/** @import { GraphNode } from "./graph.js" */
/**
 * @typedef {object} MeanColumn its sums are of offsets from `origin`, over all rows
 * @property {string} name
 * @property {"number" | "time"} kind
 * @property {string | null} zone
 * @property {boolean} isFeature
 * @property {number} origin
 * @property {number} count
 * @property {number} sum
 * @property {number} sumOfSquares
 */
/** @typedef {{ offsets: EncodedArray, missingCounts: EncodedArray }} EncodedMeans */
/** @typedef {Awaited<ReturnType<typeof decodeMeans>>} Means */

/** @param {MeanColumn} column */
export function computeMoments({ origin, count, sum, sumOfSquares }) {
  const deviation = Math.sqrt(Math.max(0, sumOfSquares / count - (sum / count) ** 2));
  return { mean: origin + sum / count, deviation };
}

/** @param {MeanColumn} column @param {number} value */
export const formatMean = (column, value) =>
  formatApproximate(value, computeMoments(column).deviation, column);

/** @param {EncodedMeans} encoded @param {MeanColumn[]} columns @param {Uint32Array} sizes the rows of each microcluster */
export async function decodeMeans(encoded, columns, sizes) {
  const offsets = await decodeArray(encoded.offsets);
  const missingCounts = await decodeArray(encoded.missingCounts);

  /** Returns NaN if no row of `node` has a value. @param {GraphNode} node @param {number} column */
  function computeMean({ microclusters }, column) {
    let [sum, count] = [0, 0];
    for (const microcluster of microclusters) {
      const index = column * sizes.length + microcluster;
      const weight = sizes[microcluster] - missingCounts[index];
      [sum, count] = [sum + offsets[index] * weight, count + weight];
    }
    return columns[column].origin + sum / count;
  }

  /** Lists the features by how far the node's mean is from the overall mean, in standard deviations. @param {GraphNode} node */
  function rankFeatures(node) {
    const scores = columns.flatMap((column, index) => {
      const [value, { mean, deviation }] = [computeMean(node, index), computeMoments(column)];
      const score = (value - mean) / deviation;
      return column.isFeature && Number.isFinite(score) ? [{ column, value, mean, score }] : [];
    });
    return scores.sort((a, b) => Math.abs(b.score) - Math.abs(a.score));
  }

  return { computeMean, rankFeatures };
}
