// The density view: the number of points in each cell of a grid, on a logarithmic color scale.

import { formatThousands } from "../format.js";
import { getColormapIndex } from "../legend.js";
import { drawText, formatCanvasColor, packColor } from "./canvas.js";

/** @import { Rgb } from "../dom.js" */
/** @import { Points } from "./points.js" */

/** The grid has about one cell for this many points, so that counts are not mostly noise. */
const POINTS_PER_CELL = 8;
/** In CSS pixels. */
const MIN_CELL_SIZE = 3;
const MAX_CELL_SIZE = 20;
const SCALE_BAR = { width: 96, height: 8 };

/**
 * Paints the cells into `image`, and returns the highest count.
 * @param {ImageData} image @param {Points} points @param {Rgb[]} colormap @param {number} pixelRatio
 */
export function rasterizeDensity({ data, width, height }, { x, y, order }, colormap, pixelRatio) {
  const idealSize = Math.sqrt((width * height * POINTS_PER_CELL) / x.length) / pixelRatio;
  const size = Math.round(Math.max(MIN_CELL_SIZE, Math.min(MAX_CELL_SIZE, idealSize)) * pixelRatio);
  const [columnCount, cellsPerPixel] = [Math.ceil(width / size), pixelRatio / size];
  const counts = new Uint32Array(columnCount * Math.ceil(height / size));
  let maxCount = 1;
  for (let n = 0; n < order.length; n++) {
    const cell =
      ((y[order[n]] * cellsPerPixel) | 0) * columnCount + ((x[order[n]] * cellsPerPixel) | 0);
    if (++counts[cell] > maxCount) maxCount = counts[cell];
  }
  const [pixels, colors] = [new Uint32Array(data.buffer), colormap.map(packColor)];
  for (let cell = 0; cell < counts.length; cell++) {
    if (!counts[cell]) continue;
    const color = colors[getColormapIndex(Math.log(counts[cell]), 0, Math.log(maxCount))];
    const [left, top] = [(cell % columnCount) * size, Math.floor(cell / columnCount) * size];
    const [right, bottom] = [Math.min(width, left + size), Math.min(height, top + size)];
    for (let line = top; line < bottom; line++)
      for (let i = line * width + left; i < line * width + right; i++) pixels[i] = color;
  }
  return maxCount;
}

/** @param {CanvasRenderingContext2D} context @param {number[]} origin @param {Rgb[]} colormap @param {number} maxCount */
export function drawDensityScale(context, [x, y], colormap, maxCount) {
  const { width, height } = SCALE_BAR;
  for (let i = 0; i < width; i++) {
    context.fillStyle = formatCanvasColor(colormap[getColormapIndex(i, 0, width)]);
    context.fillRect(x + i, y - height / 2, 1, height);
  }
  drawText(context, "1", [x - 5, y], { align: "right" });
  const label = `${formatThousands(maxCount)} points per cell`;
  drawText(context, label, [x + width + 5, y], { align: "left" });
}
