// Residual variance against the number of dimensions.

import { createHtml } from "../dom.js";
import { computeTicks } from "../format.js";
import { COLORS } from "../theme.js";
import { drawPolyline, drawText, formatCanvasColor, resetCanvas } from "./canvas.js";

/** @import { Rgb } from "../dom.js" */
/** @import { Curve } from "./state.js" */

/** @param {Curve[]} curves @param {Rgb[]} colors */
export function createCurveChart(curves, colors) {
  const descriptions = curves.map(
    ({ name, values }) => `${name}: ${values.map((v) => v.toFixed(4))}`,
  );
  const canvas = createHtml("canvas", {
    class: "surface",
    role: "img",
    "aria-label": descriptions.join("; "),
  });
  const draw = () => drawCurves(canvas, curves, colors.map(formatCanvasColor));
  new ResizeObserver(draw).observe(canvas);
  addEventListener("themechange", draw);
  const caption = createHtml("figcaption", {}, [
    "Residual variance",
    createHtml("span", { class: "muted small" }, [
      " · the fraction of the variance in distances that the embedding does not explain",
    ]),
  ]);
  return createHtml("figure", { class: "curves" }, [canvas, caption]);
}

/** @param {HTMLCanvasElement} canvas @param {Curve[]} curves @param {string[]} colors */
function drawCurves(canvas, curves, colors) {
  const { context, width, height } = resetCanvas(canvas);
  const dimensionCount = Math.max(...curves.map(({ values }) => values.length));
  const maxValue = Math.max(1e-6, ...curves.flatMap(({ values }) => values)) * 1.15;
  const [left, top, right, bottom] = [68, 48, width - Math.min(170, width / 4), height - 46];
  /** @param {number} dimension @param {number} value */
  const project = (dimension, value) => [
    left + ((dimension - 0.5) / dimensionCount) * (right - left),
    bottom - (value / maxValue) * (bottom - top),
  ];
  for (const { value, label } of computeTicks(0, maxValue, 3)) {
    drawPolyline(
      context,
      [project(0.5, value), project(dimensionCount + 0.5, value)],
      value ? COLORS.grid : COLORS.axis,
    );
    drawText(context, label, [left - 7, project(0, value)[1]], { align: "right" });
  }
  for (
    let dimension = 1;
    dimension <= dimensionCount;
    dimension += Math.ceil(dimensionCount / 20)
  ) {
    drawText(context, `${dimension}`, [project(dimension, 0)[0], bottom + 14]);
  }
  drawText(context, "dimensions", [(left + right) / 2, bottom + 32], {
    color: COLORS.text,
    size: 13,
  });
  curves.forEach(({ name, values }, index) => {
    const color = colors[index % colors.length];
    const points = values.map((value, dimension) => project(dimension + 1, value));
    drawPolyline(context, points, color, 2);
    context.lineCap = "round";
    for (const [dimension, [x, y]] of points.entries()) {
      drawPolyline(
        context,
        [
          [x, y],
          [x + 0.01, y],
        ],
        color,
        9,
      );
      const label = Number(values[dimension].toPrecision(2));
      const isLabeled = dimensionCount <= 10 && label >= maxValue / 50;
      if (isLabeled) drawText(context, `${label}`, [x + 8, y - 11], { color, align: "left" });
    }
    drawText(context, `● ${name}`, [right + 20, top + 8 + index * 22], {
      color,
      size: 13,
      align: "left",
    });
  });
}
