// One interactive view of the points.

import { createButton, createHtml } from "../dom.js";
import { formatThousands } from "../format.js";
import { attachGestures, createZoomHint } from "../gestures.js";
import { drawAxes2d, drawAxes3d } from "./axes.js";
import { Brush, createPolygonTest } from "./brush.js";
import { Camera } from "./camera.js";
import { resetCanvas } from "./canvas.js";
import { drawDensityScale, rasterizeDensity } from "./density.js";
import { fitAxes } from "./frame.js";
import { drawNames, selectNames } from "./names.js";
import { Points } from "./points.js";

/** @import { Axis } from "./camera.js" */
/** @import { Name } from "./names.js" */
/** @import { ScatterState } from "./state.js" */

/** A moving view draws as many points as take about this long. An idle one draws all. */
const FRAME_BUDGET_MS = 14;
const MIN_POINTS_WHILE_MOVING = 30_000;
const INITIAL_POINTS_WHILE_MOVING = 100_000;
const IDLE_DELAY_MS = 150;

export class Panel {
  canvas = createHtml("canvas", { class: "surface", role: "img" });
  hoverMarker = createHtml("div", { class: "marker", hidden: "" });
  pinMarker = createHtml("div", { class: "marker pinned", hidden: "" });
  hint = createHtml("p", { class: "hint" });
  showAllButton = createButton("", "Fit the view to every point", () => this.fitView("all"));
  pinnedPoint = -1;
  maxMovingPoints = INITIAL_POINTS_WHILE_MOVING;
  animationFrame = 0;
  idleTimeout = 0;
  /** Selected while the view is idle, so that they do not jump as it moves. @type {Name[]} */
  names = [];

  /**
   * @param {{ title: string, axes: Axis[] }} frame @param {ScatterState} state
   * @param {(selection: Uint8Array) => void} onSelect
   */
  constructor({ title, axes }, state, onSelect) {
    this.title = title;
    this.state = state;
    this.defaultAxes = axes;
    this.camera = new Camera(axes);
    this.points = new Points(state.order.length);
    const brush = new Brush(this.canvas, state, (polygon, isAdditive) =>
      onSelect(this.selectRows(polygon, isAdditive)),
    );
    this.showAllButton.className = "warning out-of-view";
    this.element = createHtml("figure", {}, [
      this.canvas,
      brush.element,
      createHtml("figcaption", {}, [title]),
      this.showAllButton,
      this.hint,
      this.pinMarker,
      this.hoverMarker,
    ]);
    attachGestures(
      this.canvas,
      {
        drag: (dx, dy, isShiftDown) => brush.path.length || this.camera.drag(dx, dy, isShiftDown),
        zoom: (factor, x, y) => this.camera.zoom(factor, x, y),
        reset: () => {
          this.camera = new Camera(this.defaultAxes);
        },
      },
      () => brush.path.length || this.scheduleDraw(),
    );
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    state.addEventListener("change", () => this.draw());
    addEventListener("themechange", () => this.draw());
  }

  /** Plots other columns, unless no point has them all. @param {(number | null)[]} columns */
  setColumns(columns) {
    this.defaultAxes = fitAxes(this.state, columns, "inliers") ?? this.defaultAxes;
    this.camera = new Camera(this.defaultAxes);
    this.draw();
  }

  /** @param {Parameters<typeof fitAxes>[2]} subset */
  fitView(subset) {
    const { axes, rotation } = this.camera;
    const columns = axes.map((axis) => axis.column);
    this.camera = Object.assign(new Camera(fitAxes(this.state, columns, subset) ?? axes), {
      rotation,
    });
    this.draw();
  }

  /** @param {number[][]} polygon @param {boolean} isAdditive */
  selectRows(polygon, isAdditive) {
    if (!this.points.isComplete) this.draw();
    const { selection, order } = this.state;
    const selected = isAdditive && selection ? selection.slice() : new Uint8Array(order.length);
    const [isInside, { x, y }] = [createPolygonTest(polygon), this.points];
    for (const point of this.points.order)
      if (isInside(x[point], y[point])) selected[order[point]] = 1;
    return selected;
  }

  scheduleDraw() {
    this.hoverMarker.hidden = true;
    this.canvas.ariaBusy = "true";
    clearTimeout(this.idleTimeout);
    this.animationFrame ||= requestAnimationFrame(() => {
      this.animationFrame = 0;
      const start = performance.now();
      this.draw(this.maxMovingPoints);
      // The square root damps the adjustment, so that the markers do not flicker.
      const factor = Math.sqrt(FRAME_BUDGET_MS / Math.max(1, performance.now() - start));
      const count = Math.min(this.state.order.length, this.maxMovingPoints * factor);
      this.maxMovingPoints = Math.max(MIN_POINTS_WHILE_MOVING, Math.round(count));
      this.idleTimeout = setTimeout(() => this.draw(), IDLE_DELAY_MS);
    });
  }

  /** @param {number} maxPoints finite while the view is moving */
  draw(maxPoints = Infinity) {
    const { camera, points, canvas, state } = this;
    const { context, width, height, pixelRatio } = resetCanvas(canvas);
    camera.resize(width, height);
    (camera.is3d ? drawAxes3d : drawAxes2d)(context, camera);
    this.clip = camera.is3d ? { x: 0, y: 0, width, height } : camera.area;
    points.project(camera, state, this.clip, maxPoints);
    const { colormap } = state.palette;
    const image = context.getImageData(0, 0, canvas.width, canvas.height);
    const maxCount = state.isDensityShown
      ? rasterizeDensity(image, points, colormap, pixelRatio)
      : 0;
    points.rasterize(image, state, pixelRatio);
    context.putImageData(image, 0, 0);
    if (maxCount && points.isComplete)
      drawDensityScale(context, [32, height - 10], colormap, maxCount);

    const isIdle = maxPoints === Infinity;
    if (isIdle) this.names = state.areNamesShown ? selectNames(state, points, this.clip) : [];
    const names = drawNames(context, this.names, (point) => this.projectPoint(point), this.clip);
    this.moveMarker(this.pinMarker, this.pinnedPoint);
    if (isIdle) this.describeView(names);
  }

  /** Updates the text around the canvas, and that which stands for it. @param {string[]} names */
  describeView(names) {
    const { camera, canvas, state } = this;
    const { order, outsideCount } = this.points;
    canvas.ariaLabel = `Scatter plot of ${camera.axes.map((axis) => axis.name).join(", ")}`;
    canvas.ariaDescription = names.join(", ");
    canvas.ariaBusy = "false";
    canvas.dataset.points = `${order.length}`;
    canvas.dataset.tool = state.tool;
    this.showAllButton.hidden = !outsideCount;
    this.showAllButton.textContent = `${formatThousands(outsideCount)} out of view · show all`;
    const action =
      state.tool !== "pan" ? "select, with Shift to add" : camera.is3d ? "rotate" : "pan";
    this.hint.replaceChildren(`drag to ${action} · `, createZoomHint(), " · double-click to reset");
  }

  /** @param {number} point */
  projectPoint(point) {
    const { axes } = this.camera;
    return this.camera.project(axes.map((axis) => this.state.getCoordinates(axis.column)[point]));
  }

  /** Moves `marker` to `point`, or hides it if that is -1 or out of view. @param {HTMLElement} marker @param {number} point */
  moveMarker(marker, point) {
    const [[x, y], area] = [this.projectPoint(point), this.clip ?? this.camera.area];
    const { codes, visibility } = this.state.coloring;
    const isInside =
      x > area.x && x < area.x + area.width && y > area.y && y < area.y + area.height;
    marker.hidden = !(isInside && visibility[codes[point]]);
    Object.assign(marker.style, { left: `${x}px`, top: `${y}px` });
  }
}
