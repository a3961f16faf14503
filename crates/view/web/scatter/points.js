// A software rasterizer for up to a million points, so that the page needs no GPU.

import { COLORS } from "../theme.js";
import { packColor } from "./canvas.js";

/** @import { Camera } from "./camera.js" */
/** @import { ScatterState } from "./state.js" */

const DEPTH_LAYER_COUNT = 1024;
/** In CSS pixels: how far from a point the pointer may be and still select it. */
const PICK_RADIUS = 12;
/** Pixels that a marker covers less are skipped, since they are barely visible. */
const MIN_COVERAGE = 0.12;
/** How much of the background, out of 256, is in the color of a point outside the selection. */
const UNSELECTED_FADE = 212;

/** The points of one panel, with their screen positions from the last projection. */
export class Points {
  /** The points in view, from back to front. */
  order = new Uint32Array();
  /** Whether `order` has every point in view. */
  isComplete = true;
  /** The points that the legend shows but the view does not, if `isComplete`. */
  outsideCount = 0;
  viewArea = 1;
  is3d = false;

  /** @param {number} count */
  constructor(count) {
    this.x = new Float32Array(count);
    this.y = new Float32Array(count);
    this.layer = new Uint16Array(count);
    this.inView = new Uint32Array(count);
  }

  /** The marker radius in CSS pixels, if `count` points are drawn. @param {number} count */
  getRadius(count) {
    return Math.max(0.6, Math.min(4.5, 0.52 * (this.viewArea / count) ** 0.33));
  }

  /**
   * Projects points until `maxPoints` of those that the legend shows are within `clip`.
   * @param {Camera} camera @param {ScatterState} state @param {Camera["area"]} clip @param {number} maxPoints
   */
  project(camera, state, clip, maxPoints) {
    const { x, y, layer, inView } = this;
    const { codes, visibility } = state.coloring;
    const [u, v, w = u] = camera.axes.map((axis) => state.getCoordinates(axis.column));
    const [u0, v0, w0 = u0] = camera.axes.map((axis) => axis.center);
    const [[xu, xv, xw = 0], [yu, yv, yw = 0], [zu, zv, zw = 0]] = camera.basis;
    const [x0, y0] = camera.project([u0, v0, w0]);
    const depth = camera.axes.reduce(
      (sum, a, i) => sum + Math.abs(camera.basis[2][i]) * a.halfExtent,
      0,
    );
    const layersPerUnit = camera.is3d ? DEPTH_LAYER_COUNT / 2 / depth : 0;
    const [left, top, right, bottom] = [clip.x, clip.y, clip.x + clip.width, clip.y + clip.height];
    const isShown = Uint8Array.from(visibility, Number);
    const maxCount = Math.min(maxPoints, u.length);
    let [i, count, outsideCount] = [0, 0, 0];
    for (; i < u.length && count < maxCount; i++) {
      if (!isShown[codes[i]]) continue;
      const du = u[i] - u0;
      const dv = v[i] - v0;
      const dw = w[i] - w0;
      const screenX = x0 + xu * du + xv * dv + xw * dw;
      const screenY = y0 + yu * du + yv * dv + yw * dw;
      if (screenX > left && screenX < right && screenY > top && screenY < bottom) {
        const unclamped = DEPTH_LAYER_COUNT / 2 - (zu * du + zv * dv + zw * dw) * layersPerUnit;
        x[i] = screenX;
        y[i] = screenY;
        layer[i] = Math.max(0, Math.min(DEPTH_LAYER_COUNT, unclamped));
        inView[count++] = i;
      } else if (!Number.isNaN(screenX)) outsideCount++;
    }
    this.isComplete = i === u.length;
    this.outsideCount = outsideCount;
    this.viewArea = camera.area.width * camera.area.height;
    this.is3d = camera.is3d;
    this.order = inView.subarray(0, count);
    if (camera.is3d) this.order = sortByLayer(this.order, layer);
  }

  /** Draws the points, with any selected ones in front. @param {ImageData} image @param {ScatterState} state @param {number} pixelRatio */
  rasterize(image, { coloring, selection, order, isDensityShown }, pixelRatio) {
    const colors = Int32Array.from(coloring.colors, packColor);
    const background = packBackground();
    const faded = colors.map((color) => blendColors(color, background, UNSELECTED_FADE));
    if (!isDensityShown)
      this.drawMarkers(image, this.order, coloring.codes, selection ? faded : colors, pixelRatio);
    if (!selection) return;
    const selected = this.order.filter((point) => selection[order[point]]);
    this.drawMarkers(image, selected, coloring.codes, colors, pixelRatio);
  }

  /**
   * @param {ImageData} image @param {Uint32Array} points from back to front
   * @param {Uint16Array} codes @param {Int32Array} colors @param {number} pixelRatio
   */
  drawMarkers({ data, width, height }, points, codes, colors, pixelRatio) {
    const { x, y, layer, is3d } = this;
    const [pixels, background] = [new Int32Array(data.buffer), packBackground()];
    const radius = this.getRadius(points.length) * pixelRatio;
    const { offsets, weights, halfExtent } = createMarkerMask(radius, width);
    const [maxX, maxY] = [width - halfExtent, height - halfExtent];
    for (let n = 0; n < points.length; n++) {
      const i = points[n];
      const pixelX = (x[i] * pixelRatio) | 0;
      const pixelY = (y[i] * pixelRatio) | 0;
      if (pixelX < halfExtent || pixelY < halfExtent || pixelX >= maxX || pixelY >= maxY) continue;
      // Fog over the rear half is a depth cue.
      const fog = is3d ? Math.max(0, DEPTH_LAYER_COUNT / 2 - layer[i]) >> 2 : 0;
      const color = blendColors(colors[codes[i]], background, fog);
      const center = pixelY * width + pixelX;
      for (let k = 0; k < offsets.length; k++) {
        pixels[center + offsets[k]] = blendColors(pixels[center + offsets[k]], color, weights[k]);
      }
    }
  }

  /** Returns the frontmost point under the pointer, else the nearest within `PICK_RADIUS`, else -1. @param {number} pointerX @param {number} pointerY */
  pickPoint(pointerX, pointerY) {
    const { x, y, order } = this;
    const squaredRadius = this.getRadius(order.length) ** 2;
    let [best, minDistance] = [-1, PICK_RADIUS ** 2];
    for (let n = 0; n < order.length; n++) {
      const distance = Math.max(
        squaredRadius,
        (x[order[n]] - pointerX) ** 2 + (y[order[n]] - pointerY) ** 2,
      );
      if (distance <= minDistance) [best, minDistance] = [order[n], distance];
    }
    return best;
  }
}

/** Converts the theme's `#rrggbb` to the byte order of `ImageData`. */
function packBackground() {
  const rgb = Number.parseInt(COLORS.surface.trim().slice(1), 16);
  return (rgb >> 16) | (rgb & 0xff00) | ((rgb & 0xff) << 16);
}

/** A counting sort. @param {Uint32Array} points @param {Uint16Array} layer */
function sortByLayer(points, layer) {
  const starts = new Uint32Array(DEPTH_LAYER_COUNT + 2);
  for (let n = 0; n < points.length; n++) starts[layer[points[n]] + 1]++;
  for (let i = 1; i < starts.length; i++) starts[i] += starts[i - 1];
  const sorted = new Uint32Array(points.length);
  for (let n = 0; n < points.length; n++) sorted[starts[layer[points[n]]]++] = points[n];
  return sorted;
}

/** Returns the pixel offsets of a marker, with weights out of 256. @param {number} radius @param {number} width of the image */
function createMarkerMask(radius, width) {
  const halfExtent = Math.ceil(radius);
  const [offsets, weights] = /** @type {number[][]} */ ([[], []]);
  for (let pixelY = -halfExtent; pixelY <= halfExtent; pixelY++) {
    for (let pixelX = -halfExtent; pixelX <= halfExtent; pixelX++) {
      const coverage = Math.min(1, radius + 0.5 - Math.hypot(pixelX, pixelY));
      if (coverage < MIN_COVERAGE) continue;
      offsets.push(pixelY * width + pixelX);
      weights.push(coverage * (radius < 1 ? 150 : 210));
    }
  }
  return { offsets: Int32Array.from(offsets), weights: Int32Array.from(weights), halfExtent };
}

/** Blends red and blue in one multiplication, and green in another. @param {number} background @param {number} foreground @param {number} weight */
function blendColors(background, foreground, weight) {
  const redBlue =
    Math.imul(background & 0xff00ff, 256 - weight) + Math.imul(foreground & 0xff00ff, weight);
  const green =
    Math.imul(background & 0xff00, 256 - weight) + Math.imul(foreground & 0xff00, weight);
  return ((redBlue >>> 8) & 0xff00ff) | ((green >>> 8) & 0xff00) | 0xff000000;
}
