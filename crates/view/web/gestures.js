// Translates mouse, touch and keyboard events into drag and zoom operations.

import { createHtml } from "./dom.js";

/**
 * @typedef {object} GestureTarget
 * @property {(dx: number, dy: number, isShiftDown: boolean) => void} drag
 * @property {(factor: number, x: number, y: number) => void} zoom about a point of the element
 * @property {() => void} reset
 */

/** In pixels. A smaller movement with a button pressed is still a click. */
export const MIN_DRAG_DISTANCE = 4;
/** The pixels that an arrow key drags by. */
const KEY_STEP = 24;
/** The fewest pixels that one notch of a mouse wheel scrolls by. */
const MIN_WHEEL_NOTCH = 40;
/** The same query as in page.css. */
const stackedLayout = matchMedia("(width < 760px)");

/** @type {Record<string, number[] | undefined>} */
const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
/** @type {Record<string, number | undefined>} */
const ZOOM_FACTORS = { "+": 1.25, "=": 1.25, "-": 0.8 };

/** @param {HTMLElement} element @param {GestureTarget} target @param {() => void} onMove */
export function attachGestures(element, target, onMove) {
  element.classList.add("movable");
  element.tabIndex = 0;
  /** @param {number} factor @param {number} clientX @param {number} clientY */
  const zoomAt = (factor, clientX, clientY) => {
    const { left, top } = element.getBoundingClientRect();
    target.zoom(factor, clientX - left, clientY - top);
  };

  /** The last event of each pointer that is pressed. @type {Map<number, PointerEvent>} */
  const pointers = new Map();
  element.onpointerdown = (event) => pointers.set(event.pointerId, event);
  element.oncontextmenu = (event) => pointers.delete(event.pointerId);
  for (const eventType of /** @type {const} */ (["pointerup", "pointercancel"])) {
    addEventListener(eventType, (event) => pointers.delete(event.pointerId));
  }
  element.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || (last.type === "pointerdown" && getDistance(last, event) < MIN_DRAG_DISTANCE))
      return;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (other) zoomAt(getDistance(event, other) / getDistance(last, other) || 1, other.x, other.y);
    else target.drag(event.x - last.x, event.y - last.y, event.shiftKey);
    onMove();
  });

  element.onwheel = (event) => {
    // In a page that scrolls, the wheel must keep scrolling it.
    if (stackedLayout.matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    // Browsers report a trackpad pinch as small wheel events with `ctrlKey` set.
    const isPinch = event.ctrlKey && Math.abs(event.deltaY) < MIN_WHEEL_NOTCH;
    zoomAt(Math.exp(-event.deltaY / (isPinch ? 100 : 500)), event.x, event.y);
    onMove();
  };
  element.ondblclick = () => {
    target.reset();
    onMove();
  };
  element.onkeydown = (event) => {
    const [arrow, factor] = [ARROW_DIRECTIONS[event.key], ZOOM_FACTORS[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (arrow) target.drag(arrow[0] * KEY_STEP, arrow[1] * KEY_STEP, event.shiftKey);
    else if (factor) target.zoom(factor, element.clientWidth / 2, element.clientHeight / 2);
    else if (event.key === "0") target.reset();
    else return;
    event.preventDefault();
    onMove();
  };
}

/** Names the gesture that zooms. page.css shows the prefix only where it is needed. */
export const createZoomHint = () =>
  createHtml("span", {}, [
    createHtml("span", { class: "stacked-only" }, ["Ctrl and "]),
    "scroll to zoom",
  ]);

/** @param {PointerEvent} a @param {PointerEvent} b */
const getDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** A translation and a scale about the center of an area, in CSS pixels. */
export class Viewport {
  center = [0, 0];
  offset = [0, 0];
  scale = 1;
  /** The pixels per unit at which the content fills the area; 0 before the first `setArea`. */
  fittingZoom = 0;

  /**
   * Adapts to a resized area, and keeps the same point of the content at its center.
   * @param {number[]} center @param {number} fittingZoom which is positive
   */
  setArea(center, fittingZoom) {
    const ratio = fittingZoom / (this.fittingZoom || fittingZoom);
    this.offset = this.offset.map((length) => length * ratio);
    [this.center, this.fittingZoom] = [center, fittingZoom];
  }

  /** @param {number} dx @param {number} dy */
  drag(dx, dy) {
    this.offset = [this.offset[0] + dx, this.offset[1] + dy];
  }

  /** @param {number} factor @param {number} x @param {number} y */
  zoom(factor, x, y) {
    const scale = Math.max(0.2, Math.min(1e9, this.scale * factor));
    const anchor = [x - this.center[0], y - this.center[1]];
    this.offset = anchor.map(
      (coordinate, i) => coordinate + ((this.offset[i] - coordinate) * scale) / this.scale,
    );
    this.scale = scale;
  }

  reset() {
    this.offset = [0, 0];
    this.scale = 1;
  }
}
