// Builds the graph for one position of the sliders from the engine's `CoverClustering`.
//
// A microcluster is a set of rows in one bin that no cut separates. A membership is the list of
// microclusters that a row belongs to, one for each of its bins.

import { decodeArray, decodeJson } from "../payload.js";
import { decodeMeans } from "./means.js";

/** @import { EncodedArray } from "../payload.js" */
/** @import { EncodedMeans, MeanColumn } from "./means.js" */
/**
 * @typedef {object} ClusteringStructure
 * @property {number[][][]} intervals for each lens, the bounds of each bin
 * @property {boolean} isSubdivided
 * @property {number[]} microclusterBins the bin of each microcluster
 * @property {number[][]} cuts for each position of the clusters slider, the cluster of each microcluster
 * @property {number[][]} memberships the microclusters of each membership
 */
/** @typedef {{ binCounts: number[], means: EncodedMeans, structure: EncodedArray, rowMemberships: EncodedArray }} EncodedClustering */
/** @typedef {Awaited<ReturnType<typeof decodeClustering>>} Clustering */
/**
 * @typedef {object} GraphNode
 * @property {number} id
 * @property {number[]} microclusters
 * @property {number} bin
 * @property {number} rowCount
 * @property {[label: number, rowCount: number][]} labelCounts most frequent first; 0 is missing
 */
/** @typedef {{ a: number, b: number, rowCount: number }} Edge */
/**
 * @typedef {object} Graph
 * @property {GraphNode[]} nodes
 * @property {Edge[]} edges
 * @property {number} noiseCount the rows in no node
 * @property {(row: number) => number[]} getNodeIds
 */

/** The cluster of the rows that DBSCAN leaves out. */
const NOISE = 2 ** 32 - 1;

/**
 * @param {EncodedClustering} encoded
 * @param {ArrayLike<number> | undefined} labels the code of each row; 0 is missing
 * @param {MeanColumn[]} meanColumns
 */
export async function decodeClustering(encoded, labels, meanColumns) {
  const structure = /** @type {ClusteringStructure} */ (await decodeJson(encoded.structure));
  const rowMemberships = await decodeArray(encoded.rowMemberships);
  /** For each membership, the row count of each label. @type {Map<number, number>[]} */
  const histograms = structure.memberships.map(() => new Map());
  for (let row = 0; row < rowMemberships.length; row++)
    incrementCount(histograms[rowMemberships[row]], labels?.[row] ?? 0, 1);
  const membershipSizes = histograms.map((histogram) => sumValues(histogram.values()));
  const sizes = new Uint32Array(structure.microclusterBins.length);
  for (const [index, membership] of structure.memberships.entries())
    for (const microcluster of membership) sizes[microcluster] += membershipSizes[index];
  const means = await decodeMeans(encoded.means, meanColumns, sizes);
  return { ...structure, rowMemberships, histograms, membershipSizes, sizes, means };
}

/** @param {Map<number, number>} histogram @param {number} key @param {number} count */
const incrementCount = (histogram, key, count) =>
  histogram.set(key, (histogram.get(key) ?? 0) + count);

/** @param {Iterable<number>} numbers */
export const sumValues = (numbers) => [...numbers].reduce((sum, number) => sum + number, 0);

/** @param {Clustering} clustering @param {number} cutIndex @returns {Graph} */
export function buildGraph(clustering, cutIndex) {
  const { memberships, microclusterBins, histograms, membershipSizes, sizes } = clustering;
  const cut = clustering.cuts[cutIndex];
  const occupied = [...cut.keys()].filter((index) => sizes[index] && cut[index] !== NOISE);
  const clusters = [...Map.groupBy(occupied, (index) => cut[index])].sort(([a], [b]) => a - b);
  const ids = new Map(clusters.map(([cluster], id) => [cluster, id]));
  const nodeIds = memberships.map((membership) =>
    membership.flatMap((index) => ids.get(cut[index]) ?? []),
  );

  /** @type {Map<number, number>[]} */
  const nodeHistograms = clusters.map(() => new Map());
  /** @type {Map<number, number>} */
  const edgeWeights = new Map();
  for (const [membership, members] of nodeIds.entries()) {
    for (const a of members) {
      for (const [label, rowCount] of histograms[membership])
        incrementCount(nodeHistograms[a], label, rowCount);
      for (const b of members)
        if (a < b)
          incrementCount(edgeWeights, a * clusters.length + b, membershipSizes[membership]);
    }
  }
  const nodes = clusters.map(([, microclusters], id) => ({
    id,
    microclusters,
    bin: microclusterBins[microclusters[0]],
    rowCount: sumValues(nodeHistograms[id].values()),
    // A tie goes to the first label, and any label precedes the missing one.
    labelCounts: [...nodeHistograms[id]].sort(
      (a, b) => b[1] - a[1] || (a[0] || Infinity) - (b[0] || Infinity),
    ),
  }));
  const edges = [...edgeWeights]
    .sort(([a], [b]) => a - b)
    .map(([key, rowCount]) => ({
      a: Math.floor(key / nodes.length),
      b: key % nodes.length,
      rowCount,
    }));
  const noiseCount = sumValues(membershipSizes.filter((_, index) => !nodeIds[index].length));
  return { nodes, edges, noiseCount, getNodeIds: (row) => nodeIds[clustering.rowMemberships[row]] };
}

/** Returns the node ids of each connected component, by descending row count. @param {Graph} graph */
export function findComponents({ nodes, edges }) {
  const parents = nodes.map((node) => node.id);
  /** @param {number} id */
  const findRoot = (id) => {
    let ancestor = id;
    for (; parents[ancestor] !== ancestor; ancestor = parents[ancestor])
      parents[ancestor] = parents[parents[ancestor]];
    return ancestor;
  };
  for (const { a, b } of edges) parents[findRoot(a)] = findRoot(b);
  /** @param {GraphNode[]} component */
  const countRows = (component) => sumValues(component.map((node) => node.rowCount));
  return [...Map.groupBy(nodes, (node) => findRoot(node.id)).values()]
    .sort((a, b) => countRows(b) - countRows(a))
    .map((component) => component.map((node) => node.id));
}
