// Box and lasso selection.

import { createSvg } from "../dom.js";
import { MIN_DRAG_DISTANCE } from "../gestures.js";

/** @import { ScatterState } from "./state.js" */

/** Traces a polygon while the pointer drags over `element` with a selection tool. */
export class Brush {
  outline = createSvg("polygon");
  element = createSvg("svg", { class: "surface brush" }, [this.outline]);
  /** Empty unless the pointer is pressed. @type {number[][]} */
  path = [];

  /**
   * @param {HTMLElement} element @param {ScatterState} state
   * @param {(polygon: number[][], isAdditive: boolean) => void} onSelect
   */
  constructor(element, state, onSelect) {
    const getPolygon = () => {
      if (state.tool === "lasso") return this.path;
      const [[x0, y0], [x1, y1]] = [this.path[0], this.path[this.path.length - 1]];
      return [
        [x0, y0],
        [x1, y0],
        [x1, y1],
        [x0, y1],
      ];
    };
    element.addEventListener("pointerdown", (event) => {
      // A second pointer starts a pinch, which cancels the selection.
      const isSelecting = state.tool !== "pan" && event.button === 0 && event.isPrimary;
      this.path = isSelecting ? [[event.offsetX, event.offsetY]] : [];
      this.outline.removeAttribute("points");
    });
    element.addEventListener("pointermove", (event) => {
      if (!this.path.length) return;
      this.path.push([event.offsetX, event.offsetY]);
      this.outline.setAttribute("points", getPolygon().join(" "));
    });
    for (const eventType of /** @type {const} */ (["pointerup", "pointercancel"])) {
      addEventListener(eventType, (event) => {
        const [start] = this.path;
        const isDrag = this.path.some(
          ([x, y]) => Math.hypot(x - start[0], y - start[1]) >= MIN_DRAG_DISTANCE,
        );
        if (isDrag && eventType === "pointerup") onSelect(getPolygon(), event.shiftKey);
        this.path = [];
        this.outline.removeAttribute("points");
      });
    }
  }
}

/**
 * Returns a test for whether a position is inside `polygon`, by the nonzero winding rule. Edges are
 * indexed by pixel line, so that a test reads only the few that it may cross.
 * @param {number[][]} polygon
 */
export function createPolygonTest(polygon) {
  /** @type {number[][][]} */
  const edgesByLine = [];
  polygon.forEach(([x0, y0], index) => {
    const [x1, y1] = polygon[(index + 1) % polygon.length];
    for (let line = Math.max(0, Math.floor(Math.min(y0, y1))); line <= Math.max(y0, y1); line++) {
      edgesByLine[line] ??= [];
      edgesByLine[line].push([x0, y0, x1, y1]);
    }
  });
  return (/** @type {number} */ x, /** @type {number} */ y) => {
    let winding = 0;
    for (const [x0, y0, x1, y1] of edgesByLine[Math.floor(y)] ?? []) {
      const isCrossed = y0 <= y !== y1 <= y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
      if (isCrossed) winding += Math.sign(y1 - y0);
    }
    return winding !== 0;
  };
}
