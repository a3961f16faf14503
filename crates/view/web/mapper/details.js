// The sidebar section that summarizes the selected node.

import { createHtml, formatColor } from "../dom.js";
import { formatCount, formatPercent, formatThousands } from "../format.js";
import { formatMean } from "./means.js";
import { getPurity } from "./style.js";

/** @import { GraphNode } from "./graph.js" */
/** @import { Labels } from "./labels.js" */
/** @import { Means } from "./means.js" */
/** @import { NodeStyle } from "./style.js" */

const MAX_LABEL_SEGMENTS = 40;
const MAX_DISTINCT_FEATURES = 6;
/** The difference from the overall mean, in standard deviations, that fills a bar. */
const FULL_BAR_SCORE = 3;

/** @param {GraphNode} node @param {NodeStyle} nodeStyle */
export function createNodeHeading(node, nodeStyle) {
  const { labels } = nodeStyle;
  const label =
    labels && ` · ${formatPercent(getPurity(node))} “${labels.names[node.labelCounts[0][0]]}”`;
  const lensRanges = nodeStyle.formatLensRanges(node).map((span) => span.join(" "));
  const size = formatCount(node.rowCount, "row");
  return [
    createHtml("h2", {}, [`Node ${node.id}${label ?? ""}`]),
    createHtml("p", { class: "muted small" }, [[size, ...lensRanges].join(" · ")]),
    ...(labels && node.labelCounts.length > 1 ? createLabelBar(node, labels, nodeStyle) : []),
  ];
}

/** @param {GraphNode} node @param {Labels} labels @param {NodeStyle} nodeStyle */
function createLabelBar(node, labels, nodeStyle) {
  const segments = node.labelCounts.slice(0, MAX_LABEL_SEGMENTS).map(([label, rows]) =>
    createHtml("span", {
      style: `width: ${(100 * rows) / node.rowCount}%; background: ${formatColor(labels.getColor(label))}`,
      title: `${labels.names[label]}: ${formatCount(rows, "row")}`,
    }),
  );
  return [
    createHtml("div", { class: "label-bar" }, segments),
    createHtml("p", { class: "small" }, [nodeStyle.formatTopLabels(node).join(", ")]),
  ];
}

/**
 * Lists the features whose means set a node apart.
 * @param {ReturnType<Means["rankFeatures"]>} ranked
 * @param {number} averagedCount the features that have means @param {number} featureCount
 */
export function createFeatureSummary(ranked, averagedCount, featureCount) {
  if (!ranked.length) return [];
  const lines = ranked.slice(0, MAX_DISTINCT_FEATURES).map(({ column, value, mean, score }) => {
    const width = Math.min(1, Math.abs(score) / FULL_BAR_SCORE) * 100;
    const difference = `${score < 0 ? "−" : "+"}${Math.abs(score).toFixed(1)} σ`;
    const bar = { class: score < 0 ? "score below" : "score", style: `--width: ${width}%` };
    return createHtml("tr", {}, [
      createHtml("td", { title: column.name }, [column.name]),
      ...[value, mean].map((number) => createHtml("td", {}, [formatMean(column, number)])),
      createHtml("td", bar, [difference]),
    ]);
  });
  const names = ["feature", "node", "all rows", "difference"].map((n) => createHtml("th", {}, [n]));
  const scope =
    averagedCount < featureCount ? `, of the first ${formatThousands(averagedCount)}` : "";
  return [
    createHtml("p", { class: "muted small" }, [`The features whose means differ most${scope}:`]),
    createHtml("table", { class: "features" }, [createHtml("tr", {}, names), ...lines]),
  ];
}
