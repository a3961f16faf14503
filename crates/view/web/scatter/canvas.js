// Drawing primitives for a 2-D canvas context, in CSS pixels.

import { COLORS, colorLift } from "../theme.js";

/** @import { Rgb } from "../dom.js" */
/**
 * @typedef {object} TextStyle
 * @property {CanvasTextAlign} [align]
 * @property {string} [color]
 * @property {number} [size]
 * @property {number} [angle]
 * @property {boolean} [isBold]
 * @property {boolean} [hasHalo] an outline that keeps the text legible over points
 */

/** Adapts a color of the data to the theme. @param {Rgb} color */
const liftColor = (color) => color.map((value) => Math.round(value + (255 - value) * colorLift));

/** @param {Rgb} color */
export const formatCanvasColor = (color) => `rgb(${liftColor(color).join(" ")})`;

/** Returns an opaque pixel of `ImageData`, as a little-endian integer. @param {Rgb} color */
export function packColor(color) {
  const [red, green, blue] = liftColor(color);
  return red | (green << 8) | (blue << 16) | 0xff000000;
}

/** @param {TextStyle} style */
export const formatFont = ({ size = 11.5, isBold }) =>
  `${isBold ? "bold " : ""}${size}px system-ui, sans-serif`;

/** @param {CanvasRenderingContext2D} context @param {number[][]} points @param {string} color */
export function drawPolyline(context, points, color, width = 1) {
  Object.assign(context, { strokeStyle: color, lineWidth: width });
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.stroke();
}

/**
 * @param {CanvasRenderingContext2D} context @param {string} text @param {number[]} anchor
 * @param {TextStyle} style
 */
export function drawText(context, text, [x, y], style = {}) {
  const { align = "center", color = COLORS.muted, angle = 0 } = style;
  context.save();
  context.translate(x, y);
  context.rotate(angle);
  const font = formatFont(style);
  Object.assign(context, { font, textAlign: align, textBaseline: "middle", fillStyle: color });
  if (style.hasHalo) {
    Object.assign(context, { strokeStyle: COLORS.surface, lineWidth: 3.5, lineJoin: "round" });
    context.strokeText(text, 0, 0);
  }
  context.fillText(text, 0, 0);
  context.restore();
}

/** Clears `canvas` and resizes its buffer to the device resolution. @param {HTMLCanvasElement} canvas */
export function resetCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixelRatio = Math.min(2, devicePixelRatio);
  const size = [width, height].map((length) => Math.max(1, Math.floor(length * pixelRatio)));
  // Assigning even the same size reallocates the buffer.
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("The 2-D canvas context is unavailable.");
  context.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
  context.fillStyle = COLORS.surface;
  context.fillRect(0, 0, width + 1, height + 1);
  return { context, width, height, pixelRatio };
}
