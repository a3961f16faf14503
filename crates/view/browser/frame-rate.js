// Prints the frames per second at which a scatter plot follows a drag.
// Usage: node frame-rate.js PAGE.html Chromium|Firefox EXECUTABLE

import { pathToFileURL } from "node:url";
import { launchBrowser } from "./launch.js";

const FRAME_COUNT = 120;
const [file, name, executablePath] = process.argv.slice(2);

const browser = await launchBrowser(name, executablePath);
try {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(file).href);
  const canvas = await page.waitForSelector("canvas[data-points]");
  // An arrow key moves the view as a drag does, and the page can send one on every frame.
  const milliseconds = await canvas.evaluate(async (element, frameCount) => {
    const start = performance.now();
    for (let frame = 0; frame < frameCount; frame++) {
      const key = frame % 8 < 4 ? "ArrowLeft" : "ArrowRight";
      element.dispatchEvent(new KeyboardEvent("keydown", { key }));
      await new Promise(requestAnimationFrame);
    }
    return performance.now() - start;
  }, FRAME_COUNT);
  console.log((1000 * FRAME_COUNT) / milliseconds);
} finally {
  await browser.close();
}
