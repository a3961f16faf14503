// Stress layout of one connected component: distances approximate shortest-path lengths.

import { createPermutation } from "../payload.js";

/** @import { Graph } from "./graph.js" */
/** @typedef {{ x: number, y: number }} Point */

/** Bounds the time of a layout. A larger component uses only its edges and pairs with pivots. */
const MAX_PAIRS = 60_000;
const MIN_PIVOTS = 16;
const EPOCH_COUNT = 30;
const FINAL_LEARNING_RATE = 0.02;

/**
 * Minimizes stress by stochastic gradient descent (Zheng, Pawar and Goodman, 2018).
 * @param {Graph} graph @param {number[]} ids
 * @returns {Point[]} in the order of `ids`, centered, with the lens increasing along x
 */
export function minimizeStress({ nodes, edges }, ids) {
  const localIndices = new Map(ids.map((id, index) => [id, index]));
  /** @type {[to: number, length: number][][]} */
  const adjacency = ids.map(() => []);
  for (const { a, b, rowCount } of ids.length > 1 ? edges : []) {
    const [from, to] = [localIndices.get(a), localIndices.get(b)];
    if (from === undefined || to === undefined) continue;
    // An edge of few rows, which may be outliers, is up to 3 times as long.
    const length =
      1 + 2 * Math.exp((-8 * rowCount) / Math.sqrt(nodes[a].rowCount * nodes[b].rowCount));
    adjacency[from].push([to, length]);
    adjacency[to].push([from, length]);
  }
  const x = Float64Array.from(ids, (_, i) => Math.cos(i * 2.4) * Math.sqrt(i));
  const y = Float64Array.from(ids, (_, i) => Math.sin(i * 2.4) * Math.sqrt(i));
  runGradientDescent(buildStressTerms(adjacency), x, y);
  return alignPrincipalAxis(x, y);
}

/** Returns 4 numbers per term: two nodes, their distance, and 1 if the second may move too. @param {number[][][]} adjacency */
function buildStressTerms(adjacency) {
  const count = adjacency.length;
  const pivots = createPermutation(count).subarray(
    0,
    Math.max(MIN_PIVOTS, (2 * MAX_PAIRS) / count),
  );
  const usesAllPairs = pivots.length === count;
  const terms = [];
  for (const pivot of pivots) {
    const distances = computeShortestPaths(adjacency, pivot);
    for (let node = usesAllPairs ? pivot + 1 : 0; node < count; node++) {
      if (node !== pivot) terms.push([node, pivot, distances[node], Number(usesAllPairs)]);
    }
  }
  for (const [from, neighbors] of usesAllPairs ? [] : adjacency.entries()) {
    for (const [to, length] of neighbors) if (from < to) terms.push([from, to, length, 1]);
  }
  const shuffledTerms = new Float64Array(terms.length * 4);
  for (const [to, from] of createPermutation(terms.length).entries())
    shuffledTerms.set(terms[from], to * 4);
  return shuffledTerms;
}

/** Returns the distance from `source` to each node. @param {number[][][]} adjacency @param {number} source */
function computeShortestPaths(adjacency, source) {
  const distances = new Float64Array(adjacency.length).fill(Infinity);
  distances[source] = 0;
  const queue = new Set([source]);
  for (const node of queue) {
    queue.delete(node);
    for (const [next, length] of adjacency[node]) {
      if (distances[node] + length >= distances[next]) continue;
      distances[next] = distances[node] + length;
      queue.add(next);
    }
  }
  return distances;
}

/** @param {Float64Array} terms @param {Float64Array} x @param {Float64Array} y */
function runGradientDescent(terms, x, y) {
  let maxDistance = 1;
  for (let start = 2; start < terms.length; start += 4)
    maxDistance = Math.max(maxDistance, terms[start]);
  for (let epoch = 0; epoch < EPOCH_COUNT; epoch++) {
    const learningRate =
      maxDistance ** 2 * (FINAL_LEARNING_RATE / maxDistance ** 2) ** (epoch / (EPOCH_COUNT - 1));
    for (let start = 0; start < terms.length; start += 4) {
      const [a, b, targetDistance] = [terms[start], terms[start + 1], terms[start + 2]];
      const [dx, dy] = [x[a] - x[b], y[a] - y[b]];
      const distance = Math.sqrt(dx * dx + dy * dy) || 1;
      const step =
        (Math.min(1, learningRate / (targetDistance * targetDistance)) *
          (distance - targetDistance)) /
        distance /
        2;
      x[a] -= step * dx;
      y[a] -= step * dy;
      x[b] += step * dx * terms[start + 3];
      y[b] += step * dy * terms[start + 3];
    }
  }
}

/** Rotates the principal axis onto x, with node ids increasing to the right. @param {Float64Array} x @param {Float64Array} y */
function alignPrincipalAxis(x, y) {
  /** @param {(i: number) => number} term */
  const getMean = (term) => x.reduce((sum, _, i) => sum + term(i), 0) / x.length;
  const [x0, y0] = [getMean((i) => x[i]), getMean((i) => y[i])];
  const [u, v] = [x.map((value) => value - x0), y.map((value) => value - y0)];
  const angle =
    Math.atan2(
      2 * getMean((i) => u[i] * v[i]),
      getMean((i) => u[i] ** 2 - v[i] ** 2),
    ) / 2;
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  const sign = getMean((i) => i * (u[i] * cos + v[i] * sin)) < 0 ? -1 : 1;
  return Array.from(u, (_, i) => ({
    x: sign * (u[i] * cos + v[i] * sin),
    y: v[i] * cos - u[i] * sin,
  }));
}
