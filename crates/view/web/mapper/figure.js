// The graph as an SVG figure.

import { createHtml, createSvg, formatColor } from "../dom.js";
import { formatCount, formatPercent } from "../format.js";
import { attachGestures, createZoomHint, Viewport } from "../gestures.js";
import { hideTooltip, showTooltip } from "../tooltip.js";
import { layOutGraph, VIEW_BOX } from "./layout.js";
import { getPurity } from "./style.js";

/** @import { Graph, GraphNode } from "./graph.js" */
/** @import { Labels } from "./labels.js" */
/** @import { Circle } from "./layout.js" */
/** @import { NodeStyle } from "./style.js" */

/** Smaller or further arcs would be too thin to see. */
const MIN_ARC_FRACTION = 0.01;
const MAX_ARCS = 7;
/** Text on a node of higher luma, out of 255, is dark. */
const MAX_DARK_LUMA = 165;

export class GraphFigure {
  viewport = new Viewport();
  svgRoot = createSvg("svg", { class: "surface" });
  surface = createHtml("div", { class: "surface" }, [this.svgRoot]);
  element = createHtml("figure", {}, [
    this.surface,
    createHtml("p", { class: "hint" }, [
      "click a node for its rows · drag to pan · ",
      createZoomHint(),
    ]),
  ]);
  /** @type {Pick<Graph, "nodes" | "edges">} */
  graph = { nodes: [], edges: [] };
  /** @type {Circle[]} */
  circles = [];
  selectedId = -1;
  /** @type {SVGElement[]} */
  nodeElements = [];
  /** @type {SVGElement[]} */
  edgeElements = [];

  /** @param {(node: GraphNode) => void} onSelect */
  constructor(onSelect) {
    this.onSelect = onSelect;
    attachGestures(this.surface, this.viewport, () => this.updateViewBox());
    new ResizeObserver(() => this.updateViewBox()).observe(this.surface);
  }

  updateViewBox() {
    const { clientWidth: width, clientHeight: height } = this.surface;
    const fittingZoom = Math.min(width / VIEW_BOX.width, height / VIEW_BOX.height) || 1;
    this.viewport.setArea([width / 2, height / 2], fittingZoom);
    const { offset, scale } = this.viewport;
    const zoom = scale * fittingZoom;
    const left = VIEW_BOX.width / 2 - (width / 2 + offset[0]) / zoom;
    const top = VIEW_BOX.height / 2 - (height / 2 + offset[1]) / zoom;
    this.svgRoot.setAttribute("viewBox", `${left} ${top} ${width / zoom} ${height / zoom}`);
  }

  /** Lays out `graph` and shows all of it, since its nodes have new positions. @param {Graph} graph */
  setGraph(graph) {
    const { nodes, edges } = graph;
    const points = layOutGraph(graph);
    [this.graph, this.circles, this.selectedId] = [graph, points, -1];
    this.viewport.reset();
    this.updateViewBox();
    this.edgeElements = edges.map(({ a, b, rowCount }) => {
      const [from, to] = [points[a], points[b]];
      const strength = Math.min(
        1,
        1.6 * Math.sqrt(rowCount / Math.sqrt(nodes[a].rowCount * nodes[b].rowCount)),
      );
      const width = Math.min(1, from.radius / 10, to.radius / 10) * (0.6 + 3.2 * strength ** 2);
      const stroke = { "stroke-width": width, "stroke-opacity": 0.22 + 0.56 * strength };
      return createSvg("line", {
        class: "edge",
        x1: from.x,
        y1: from.y,
        x2: to.x,
        y2: to.y,
        ...stroke,
      });
    });
  }

  /** @param {NodeStyle} nodeStyle */
  paintNodes(nodeStyle) {
    hideTooltip();
    this.nodeElements = this.graph.nodes.map((node) => {
      const element = createNodeElement(node, this.circles[node.id], nodeStyle);
      element.onclick = () => {
        this.markNode(node.id);
        this.onSelect(node);
      };
      element.onkeydown = ({ key }) => {
        if (key === "Enter" || key === " ") element.dispatchEvent(new MouseEvent("click"));
      };
      element.onmousemove = (event) => {
        if (!event.buttons) showTooltip(event, { pairs: nodeStyle.getTooltipRows(node) });
      };
      return element;
    });
    this.markNode(this.selectedId);
    this.svgRoot.replaceChildren(
      createSvg("g", {}, this.edgeElements),
      createSvg("g", {}, this.nodeElements),
    );
  }

  /** @param {number} selectedId -1 for none */
  markNode(selectedId) {
    this.selectedId = selectedId;
    for (const [id, element] of this.nodeElements.entries())
      element.classList.toggle("selected", id === selectedId);
    for (const [index, { a, b }] of this.graph.edges.entries())
      this.edgeElements[index].classList.toggle("selected", a === selectedId || b === selectedId);
  }

  /** @param {(node: GraphNode) => "" | "dimmed" | "faded"} getFading */
  fadeNodes(getFading) {
    const fadings = this.graph.nodes.map(getFading);
    for (const [id, element] of this.nodeElements.entries())
      for (const name of ["dimmed", "faded"]) element.classList.toggle(name, fadings[id] === name);
    for (const [index, { a, b }] of this.graph.edges.entries())
      this.edgeElements[index].classList.toggle("faded", Boolean(fadings[a] || fadings[b]));
  }
}

/** @param {GraphNode} node @param {Circle} circle @param {NodeStyle} nodeStyle */
function createNodeElement(node, { x, y, radius }, nodeStyle) {
  const [color, { labels, meanColumn }] = [nodeStyle.getColor(node), nodeStyle];
  const name = labels?.shortNames[node.labelCounts[0][0]] ?? "";
  const description = [
    `Node ${node.id}`,
    formatCount(node.rowCount, "row"),
    ...nodeStyle.formatTopLabels(node),
  ].join(", ");
  const attributes = { class: "node", role: "button", tabindex: 0, "aria-label": description };
  const isLight = color[0] * 0.3 + color[1] * 0.59 + color[2] * 0.11 > MAX_DARK_LUMA;
  return createSvg(
    "g",
    { ...attributes, transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})` },
    [
      createSvg("circle", { class: "halo", r: radius * 1.08 + 1 }),
      createSvg("circle", { r: radius, style: `fill: ${formatColor(color)}` }),
      ...(labels && !meanColumn ? createLabelArcs(node, radius, labels) : []),
      ...createCaptions(node, radius, name, isLight ? "#1d2433" : "white"),
    ],
  );
}

/** Creates an arc on the border of a node for each minority label. @param {GraphNode} node @param {number} radius @param {Labels} labels */
function createLabelArcs({ labelCounts, rowCount: totalCount }, radius, labels) {
  const ring = {
    r: radius * 0.85,
    fill: "none",
    "stroke-width": radius * 0.32,
    pathLength: totalCount,
  };
  let start = 0;
  return labelCounts
    .slice(1, 1 + MAX_ARCS)
    .filter(([, rowCount]) => rowCount >= totalCount * MIN_ARC_FRACTION)
    .map(([label, rowCount]) => {
      const arc = {
        "stroke-dasharray": `0 ${start} ${rowCount} ${totalCount}`,
        transform: "rotate(-90)",
      };
      start += rowCount;
      return createSvg("circle", {
        ...ring,
        ...arc,
        style: `stroke: ${formatColor(labels.getColor(label))}`,
      });
    });
}

/** Creates the name and purity. A name of over 2 characters goes below the node. @param {GraphNode} node @param {number} radius @param {string} name @param {string} fill */
function createCaptions(node, radius, name, fill) {
  if (!name) return [];
  const percentage = formatPercent(getPurity(node));
  const fontSize = Math.min(12, radius * 0.8);
  /** @param {string} text */
  const createSubtitle = (text) =>
    createSvg("text", { class: "subtitle", y: radius + fontSize * 0.8, "font-size": fontSize }, [
      text,
    ]);
  if (name.length > 2) {
    return [
      createSubtitle(name),
      createSvg("text", { fill, "font-size": radius * 0.52 }, [percentage]),
    ];
  }
  const bold = { fill, "font-weight": 650 };
  if (radius < 17) return [createSvg("text", { ...bold, "font-size": radius * 1.1 }, [name])];
  return [
    createSvg("text", { ...bold, y: -radius * 0.2, "font-size": radius * 0.85 }, [name]),
    createSvg("text", { fill, y: radius * 0.42, "font-size": radius * 0.4 }, [percentage]),
  ];
}
