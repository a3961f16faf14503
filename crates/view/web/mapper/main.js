// The entry point of a Mapper page.

import { createButton, createHeader, createHtml, createMenu } from "../dom.js";
import { formatApproximate, formatCount, formatPercent, formatThousands } from "../format.js";
import { createLegend } from "../legend.js";
import { readPayload } from "../payload.js";
import { createSearchBox } from "../search.js";
import { Drawer, downloadCsv } from "../table.js";
import { themeButton } from "../theme.js";
import { createFeatureSummary, createNodeHeading } from "./details.js";
import { GraphFigure } from "./figure.js";
import { buildGraph, decodeClustering, findComponents, sumValues } from "./graph.js";
import { decodeLabels } from "./labels.js";
import { decodeRows } from "./rows.js";
import { LABEL_COLORS, NodeStyle } from "./style.js";

/** @import { EncodedArray } from "../payload.js" */
/** @import { Clustering, EncodedClustering, Graph, GraphNode } from "./graph.js" */
/** @import { EncodedLabels } from "./labels.js" */
/** @import { EncodedPreview } from "./rows.js" */
/** @import { StyleSource } from "./style.js" */
/**
 * @typedef {object} GraphPayload
 * @property {string} title
 * @property {string[]} warnings
 * @property {number[]} overlap of each lens
 * @property {number | null} eps the radius of DBSCAN
 * @property {number} featureCount
 * @property {EncodedArray} rowDeltas
 * @property {EncodedLabels | null} labels
 * @property {EncodedClustering[]} clusterings one for each position of the bins slider
 * @property {("auto" | "dbscan" | number)[]} clusterCounts one for each position of the clusters slider
 * @property {number} initialClustering
 * @property {number} initialCut
 * @property {EncodedPreview} preview
 */

const MAX_LISTED_ROWS = 100;

const payload = /** @type {GraphPayload & StyleSource} */ (readPayload());
const { meanColumns, lenses } = payload;
const labels = payload.labels && (await decodeLabels(payload.labels, payload.palette));
const rows = await decodeRows(payload.rowDeltas, payload.preview, labels);

/** Decoded on first use. @type {Promise<Clustering>[]} */
const clusterings = [];
/** What the figure shows. @type {{ clustering: Clustering, graph: Graph, nodeStyle: NodeStyle }} */
let current;
let colorColumn = labels
  ? LABEL_COLORS
  : meanColumns.findIndex(({ name }) => name === lenses[0].name);
/** Whether each legend entry is shown. */
let entryVisibility = labels?.entries.map(() => true) ?? [];
/** The rows that the search found, or null without a query. @type {number[] | null} */
let matchedRows = null;

const summary = createHtml("span");
const parameters = createHtml("p", { class: "muted small", id: "parameters" });
const details = createHtml("section", { class: "details", "aria-live": "polite" });
const legend = createHtml("div");
const labelLegend = createLegend(labels?.entries ?? [], (visibility) => {
  entryVisibility = visibility;
  updateFading();
});
const figure = new GraphFigure(showNode);
const searchBox = createSearchBox((query) => {
  matchedRows = query ? rows.searchRows(query) : null;
  showMatches();
});
const drawer = new Drawer(() => {
  [searchBox.value, matchedRows] = ["", null];
  showMatches();
});
const binLabels = payload.clusterings.map(({ binCounts }) => binCounts.join("×"));
const binSlider = createSlider("Bins", binLabels, payload.initialClustering);
const clusterSlider = createSlider("Clusters", payload.clusterCounts, payload.initialCut);

/** @param {string} name @param {(string | number)[]} options @param {number} value an index into `options` */
function createSlider(name, options, value) {
  const input = createHtml("input", {
    type: "range",
    max: options.length - 1,
    value,
    "aria-label": name,
  });
  const output = createHtml("output");
  const updateOutput = () => {
    output.value = input.ariaValueText = `${options[input.valueAsNumber]}`;
  };
  updateOutput();
  input.disabled = options.length === 1;
  input.oninput = () => {
    updateOutput();
    drawGraph();
  };
  return { input, element: createHtml("div", { class: "slider" }, [name, input, output]) };
}

async function drawGraph() {
  const [index, cutIndex] = [binSlider.input.valueAsNumber, clusterSlider.input.valueAsNumber];
  figure.element.ariaBusy = "true";
  clusterings[index] ??= decodeClustering(payload.clusterings[index], labels?.codes, meanColumns);
  const clustering = await clusterings[index];
  // A slider may have moved during decoding.
  if (index !== binSlider.input.valueAsNumber || cutIndex !== clusterSlider.input.valueAsNumber)
    return;
  const graph = buildGraph(clustering, cutIndex);
  figure.setGraph(graph);
  paintGraph(clustering, graph);
  showMatches();
  summary.textContent = formatSummary(graph);
  const covers = lenses.map(
    ({ name }, i) => `${name}, with ${formatPercent(payload.overlap[i])} overlap`,
  );
  parameters.textContent = `Lens: ${covers.join("; ")}. ${describeClusterer(clustering, cutIndex)}`;
  figure.element.ariaBusy = "false";
}

/** @param {Clustering} clustering @param {Graph} graph */
function paintGraph(clustering, graph) {
  const nodeStyle = new NodeStyle(payload, labels, clustering, graph, colorColumn);
  current = { clustering, graph, nodeStyle };
  figure.paintNodes(nodeStyle);
  legend.replaceChildren(nodeStyle.createColorBar() ?? labelLegend);
  updateFading();
}

/** @param {Clustering} clustering @param {number} cutIndex */
function describeClusterer({ isSubdivided }, cutIndex) {
  const [setting, eps] = [payload.clusterCounts[cutIndex], payload.eps ?? 0];
  if (setting === "dbscan") return `Clusters by DBSCAN, within ${formatApproximate(eps, eps)}.`;
  if (setting !== "auto") return "Clusters by Ward linkage.";
  if (!isSubdivided) return "Clusters by single linkage, cut at gaps.";
  return "Few gaps separate the rows, so bins are subdivided by Ward linkage. Components and cycles may be artifacts.";
}

/** @param {Graph} graph */
function formatSummary(graph) {
  const { nodes, edges, noiseCount } = graph;
  const parts = [
    formatCount(rows.rowColumn.values.length, "row"),
    formatCount(nodes.length, "node"),
    formatCount(edges.length, "edge"),
    formatCount(findComponents(graph).length, "component"),
  ];
  const majorityCounts = nodes.map(
    ({ labelCounts }) => labelCounts.find(([code]) => code)?.[1] ?? 0,
  );
  const purity = sumValues(majorityCounts) / sumValues(nodes.map((node) => node.rowCount));
  if (labels && nodes.length) parts.push(`${formatPercent(purity)} purity`);
  if (noiseCount) parts.push(`${formatCount(noiseCount, "noise row")} in no node`);
  return parts.join(" · ");
}

/** Fades the nodes without a match or a shown label, and dims those whose majority is hidden. */
function updateFading() {
  const { graph, nodeStyle } = current;
  const matchedNodes = matchedRows && new Set(matchedRows.flatMap(graph.getNodeIds));
  /** @param {number[]} labelCount */
  const isShown = ([code]) =>
    !labels || nodeStyle.meanColumn || entryVisibility[labels.entryIndices[code]];
  figure.fadeNodes(({ id, labelCounts }) => {
    if (matchedNodes?.has(id) === false || !labelCounts.some(isShown)) return "faded";
    return isShown(labelCounts[0]) ? "" : "dimmed";
  });
}

/** @param {string} fileName @param {() => number[]} listRows */
const createDownloadButton = (fileName, listRows) =>
  createButton("Download row numbers", "Download a CSV file", () =>
    downloadCsv(fileName, [rows.rowColumn], listRows()),
  );

/** Deselects any node, and lists the rows that the search found. */
function showMatches() {
  figure.markNode(-1);
  updateFading();
  details.replaceChildren(createHtml("p", { class: "muted" }, ["Click a node to see its rows."]));
  if (!matchedRows) return drawer.hide();
  const [matches, listed] = [matchedRows, matchedRows.slice(0, MAX_LISTED_ROWS)];
  const formatCell = (/** @type {number} */ row) => current.graph.getNodeIds(row).join(", ");
  const searchedColumns = payload.preview.searchColumns.length
    ? "features"
    : "features and tooltip columns";
  const heading = [
    `${formatCount(matches.length, "row")} found`,
    listed.length < matches.length ? `first ${listed.length} shown` : "",
    rows.isPartial
      ? `${searchedColumns} are searched in ${formatThousands(rows.previewRows.length)} rows only`
      : "",
  ];
  drawer.show(
    heading.filter(Boolean).join(" · "),
    rows.createTable(listed, [{ name: "nodes", formatCell }]),
    [createDownloadButton("matches.csv", () => matches)],
  );
}

/** @param {GraphNode} node */
function showNode(node) {
  const { clustering, graph, nodeStyle } = current;
  const isInside = (/** @type {number} */ row) => graph.getNodeIds(row).includes(node.id);
  const previewed = [...rows.previewRows].filter(isInside);
  const count = Math.min(MAX_LISTED_ROWS, previewed.length);
  const listed = Array.from(
    { length: count },
    (_, i) => previewed[Math.floor((i * previewed.length) / count)],
  );
  const meanImage = rows.images?.createCanvas(previewed);
  const averagedCount = meanColumns.filter((column) => column.isFeature).length;
  details.replaceChildren(
    ...createNodeHeading(node, nodeStyle),
    ...(meanImage
      ? [createHtml("p", { class: "muted small" }, ["The mean image:"]), meanImage]
      : []),
    ...createFeatureSummary(
      clustering.means.rankFeatures(node),
      averagedCount,
      payload.featureCount,
    ),
  );
  const shown = count < node.rowCount ? ` · ${formatThousands(count)} shown` : "";
  drawer.show(
    `Node ${node.id} · ${formatCount(node.rowCount, "row")}${shown}`,
    rows.images ? rows.createImageGrid(listed) : rows.createTable(listed),
    [
      createDownloadButton(`node-${node.id}.csv`, () =>
        [...rows.rowColumn.values.keys()].filter(isInside),
      ),
    ],
  );
}

const colorOptions = [
  ...(labels ? [{ value: LABEL_COLORS, text: labels.column.name }] : []),
  ...meanColumns.map(({ name }, value) => ({ value, text: `mean ${name}` })),
];
const colorMenu = createMenu("Color", colorOptions, colorColumn, (value) => {
  colorColumn = value;
  paintGraph(current.clustering, current.graph);
});
await drawGraph();
document.body.append(
  createHeader(payload.title, summary, payload.warnings, [themeButton]),
  createHtml("main", {}, [figure.element]),
  drawer.element,
  createHtml("aside", { class: "wide" }, [
    searchBox,
    binSlider.element,
    clusterSlider.element,
    parameters,
    details,
    colorMenu,
    legend,
  ]),
);
