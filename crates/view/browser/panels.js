// Reads and operates the panels of a scatter plot.

import { getBounds, waitUntilIdle } from "./harness.js";

export const captureCanvas = (page) => page.$eval("canvas", (canvas) => canvas.toDataURL());
export const countDrawnPoints = (page) => page.$eval("canvas", (c) => Number(c.dataset.points));
export const listDrawnNames = async (page) =>
  (await page.$eval("canvas", (canvas) => canvas.ariaDescription))
    .split(", ")
    .filter(Boolean)
    .sort();

/** Repaints the page, and returns the bounds of each text that its canvases draw. */
export const measureDrawnTexts = (page) =>
  page.evaluate(() => {
    const [texts, { prototype }] = [[], CanvasRenderingContext2D];
    const { fillText } = prototype;
    prototype.fillText = function (text) {
      const metrics = this.measureText(text);
      const [a, b] = [
        { x: -metrics.actualBoundingBoxLeft, y: -metrics.actualBoundingBoxAscent },
        { x: metrics.actualBoundingBoxRight, y: metrics.actualBoundingBoxDescent },
      ].map((corner) => this.getTransform().transformPoint(corner));
      if (text) texts.push({ text, ...new DOMRect(a.x, a.y, b.x - a.x, b.y - a.y).toJSON() });
    };
    dispatchEvent(new Event("themechange"));
    prototype.fillText = fillText;
    return texts;
  });

/** Moves the pointer to the center of the first panel's axes. */
export async function hoverCenter(page) {
  const { x, y, width, height } = await getBounds(page, "canvas");
  const center = [Math.round(x + width / 2 + 22), Math.round(y + height / 2 - 10)];
  await page.mouse.move(...center);
  return center;
}

/** Drags through `offsets`, which are in pixels from the center of the first panel's axes. */
export async function dragPointer(page, ...offsets) {
  const [x, y] = await hoverCenter(page);
  for (const [index, [dx, dy]] of offsets.entries()) {
    await page.mouse.move(x + dx, y + dy, { steps: 3 });
    if (!index) await page.mouse.down();
  }
  await page.mouse.up();
  await waitUntilIdle(page);
}
