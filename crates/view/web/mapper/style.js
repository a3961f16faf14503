// The color, name and description of the nodes of one graph.

import { createHtml } from "../dom.js";
import { formatApproximate, formatPercent, formatThousands, formatTitle } from "../format.js";
import { createColorBar, getColormapIndex, listBarTicks } from "../legend.js";
import { formatMean } from "./means.js";

/** @import { ValueType } from "../format.js" */
/** @import { Palette } from "../payload.js" */
/** @import { Clustering, Graph, GraphNode } from "./graph.js" */
/** @import { Labels } from "./labels.js" */
/** @import { MeanColumn } from "./means.js" */
/** @typedef {{ lenses: (ValueType & { name: string })[], meanColumns: MeanColumn[], palette: Palette }} StyleSource */

/** The value of the color menu that selects the labels. The others index the mean columns. */
export const LABEL_COLORS = -1;

/** The fraction of a node's rows that have its most frequent label, or none. @param {GraphNode} node */
export const getPurity = ({ labelCounts, rowCount }) => labelCounts[0][1] / rowCount;

export class NodeStyle {
  /**
   * @param {StyleSource} source @param {Labels | null} labels
   * @param {Clustering} clustering @param {Graph} graph @param {number} colorColumn
   */
  constructor({ lenses, meanColumns, palette }, labels, clustering, { nodes }, colorColumn) {
    this.lenses = lenses;
    this.palette = palette;
    this.labels = labels;
    this.clustering = clustering;
    /** Undefined if the labels give the colors. @type {MeanColumn | undefined} */
    this.meanColumn = meanColumns[colorColumn];
    this.means = this.meanColumn
      ? nodes.map((n) => clustering.means.computeMean(n, colorColumn))
      : [];
    const finite = this.means.filter(Number.isFinite);
    this.low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
    this.high = finite.reduce((a, b) => Math.max(a, b), this.low);
  }

  /** @param {GraphNode} node */
  getColor({ id, labelCounts }) {
    if (this.labels && !this.meanColumn) return this.labels.getColor(labelCounts[0][0]);
    if (!Number.isFinite(this.means[id])) return this.palette.missing;
    return this.palette.colormap[getColormapIndex(this.means[id], this.low, this.high)];
  }

  /** Returns the color bar of the means, or null if the labels give the colors. */
  createColorBar() {
    const { meanColumn, low, high } = this;
    if (!meanColumn) return null;
    // Without a finite mean, as in a graph with no nodes, the bar has no range.
    if (!this.means.some(Number.isFinite)) return createHtml("div");
    return createHtml("div", {}, [
      createHtml("p", { class: "muted small" }, [
        `The mean of ${formatTitle(meanColumn)} in each node`,
      ]),
      createColorBar(
        this.palette.colormap,
        listBarTicks({ low, high, clipped: false }, meanColumn),
      ),
    ]);
  }

  /** Formats the most frequent labels with their percentages. @param {GraphNode} node */
  formatTopLabels({ labelCounts, rowCount }) {
    const { labels } = this;
    if (!labels) return [];
    return labelCounts
      .slice(0, 4)
      .map(([label, count]) => `${labels.names[label]} (${formatPercent(count / rowCount)})`);
  }

  /** The name of each lens, and its range in a node's bin. @param {GraphNode} node */
  formatLensRanges({ bin }) {
    const { intervals } = this.clustering;
    const stride = intervals[1]?.length ?? 1;
    return this.lenses.map((lens, index) => {
      const [from, to] = intervals[index][index ? bin % stride : Math.floor(bin / stride)];
      return [
        lens.name,
        [from, to].map((end) => formatApproximate(end, to - from, lens)).join(" to "),
      ];
    });
  }

  /** @param {GraphNode} node */
  getTooltipRows(node) {
    const { labels, meanColumn: column } = this;
    return [
      ["node", `${node.id}`],
      ["rows", formatThousands(node.rowCount)],
      ...(labels ? [[labels.column.name, this.formatTopLabels(node).join(", ")]] : []),
      ...this.formatLensRanges(node),
      ...(column ? [[`mean ${column.name}`, formatMean(column, this.means[node.id])]] : []),
    ];
  }
}
