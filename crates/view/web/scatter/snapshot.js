// Saves the current view as a PNG image.

import { downloadBlob } from "../dom.js";
import { COLORS } from "../theme.js";
import { drawText, formatCanvasColor, formatFont } from "./canvas.js";

/** @import { Rgb } from "../dom.js" */
/** @import { Coloring } from "./colors.js" */

/** In CSS pixels. */
const SNAPSHOT = {
  headerHeight: 44,
  lineHeight: 20,
  fontSize: 13,
  swatchWidth: 24,
  barHeight: 256,
};

/**
 * @param {string} title @param {string} subtitle @param {HTMLElement} main which holds the figures
 * @param {Coloring | null} coloring null for no legend @param {Rgb[]} colormap
 */
export function saveSnapshot(title, subtitle, main, coloring, colormap) {
  const { headerHeight, lineHeight, fontSize, swatchWidth, barHeight } = SNAPSHOT;
  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d");
  if (!context) return;
  const { entries = [], ticks = [], heading = "" } = coloring?.describeLegend() ?? {};
  context.font = formatFont({ size: fontSize });
  const texts = [heading, ...entries.map((e) => e.shortName), ...ticks.map((tick) => tick.label)];
  const textWidth = Math.max(...texts.map((text) => context.measureText(text).width));
  const entriesTop = headerHeight + 2 * lineHeight + (ticks.length ? barHeight + lineHeight : 0);
  const bounds = main.getBoundingClientRect();
  const width = bounds.width + (heading ? textWidth + 3 * swatchWidth : 0);
  const height = Math.max(headerHeight + bounds.height, entriesTop + entries.length * lineHeight);
  const pixelRatio = Math.min(2, devicePixelRatio);
  Object.assign(canvas, { width: width * pixelRatio, height: height * pixelRatio });
  context.scale(pixelRatio, pixelRatio);
  context.fillStyle = COLORS.surface;
  context.fillRect(0, 0, width, height);

  /** @param {string} text @param {number[]} anchor */
  const drawLabel = (text, anchor, size = fontSize, color = COLORS.text) =>
    drawText(context, text, anchor, { align: "left", color, size });
  drawLabel(title, [14, 16], 18);
  drawLabel(subtitle, [14, 36], fontSize, COLORS.muted);
  for (const source of main.querySelectorAll("canvas")) {
    const { x, y, width, height } = source.getBoundingClientRect();
    const [left, top] = [Math.round(x - bounds.x), Math.round(y - bounds.y) + headerHeight];
    context.drawImage(source, left, top, width, height);
    const caption = source.parentElement?.querySelector("figcaption")?.textContent ?? "";
    drawLabel(caption, [left + 14, top + 18]);
  }
  const [left, barTop] = [bounds.width + swatchWidth / 2, headerHeight + 2 * lineHeight];
  drawLabel(heading, [left, headerHeight + lineHeight]);
  for (const [index, color] of ticks.length ? colormap.entries() : []) {
    context.fillStyle = formatCanvasColor(color);
    context.fillRect(left, barTop + barHeight - 1 - index, swatchWidth - 8, 1);
  }
  for (const { value, label } of ticks)
    drawLabel(label, [left + swatchWidth, barTop + (1 - value) * barHeight]);
  for (const [index, { shortName, color }] of entries.entries()) {
    const y = entriesTop + index * lineHeight;
    drawLabel("●", [left, y], fontSize + 3, formatCanvasColor(color));
    drawLabel(shortName, [left + swatchWidth, y]);
  }
  const fileName = `${title.replace(/\.\w+$/, "") || "plot"}.png`;
  canvas.toBlob((blob) => blob && downloadBlob(fileName, blob));
}
