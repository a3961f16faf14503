// The navigation, selection and display settings of a scatter plot.

import assert from "node:assert/strict";
import {
  clickButton,
  countElements,
  DIGITS,
  downloadFile,
  getBounds,
  getText,
  getTexts,
  isHidden,
  MARKUP,
  readTable,
  runIsofold,
  searchRows,
  selectOption,
  testPage,
  waitUntilIdle,
  writeCsv,
} from "./harness.js";
import {
  captureCanvas,
  countDrawnPoints,
  dragPointer,
  hoverCenter,
  listDrawnNames,
  measureDrawnTexts,
} from "./panels.js";

// A grid of 31 by 21, whose center row is number 325.
const grid = Array.from({ length: 651 }, (_, row) => ({
  [MARKUP[0]]: MARKUP[row % 3],
  id: 9_000_000_000 + row,
  weight: row === 0 ? null : row / 10,
  dim_0: (row % 31) - 15,
  dim_1: Math.floor(row / 31) - 10,
}));
writeCsv("grid.csv", grid);
runIsofold("plot grid.csv -o grid.html --tooltip * --title", MARKUP[1]);
runIsofold("plot grid.csv -o linked.html --axes dim_0,dim_1 --axes dim_1,id");
runIsofold("generate swiss-roll --rows 1000 -o roll.parquet");
runIsofold("embed roll.parquet -o embedding.parquet --keep * --report fit.json");
runIsofold("plot embedding.parquet -o roll.html --axes x,y,z --axes dim_0,dim_1 --curve fit.json");
// Three clusters of 100 rows, of which the first two rows are distant outliers.
const clusters = Array.from({ length: 300 }, (_, row) => ({
  label: ["ant", "bee", "cow"][row % 3],
  x: row < 2 ? 1e6 : (row % 3) * 10 + Math.sin(row * row),
  y: Math.cos(row * row * 3) + (row % 3 === 1 ? 9 : 0),
}));
writeCsv("clusters.csv", clusters);
runIsofold("plot clusters.csv -o clusters.html");
const towns = Array.from({ length: 21 }, (_, i) => ({ town: `Town ${i}`, x: i % 7, y: i % 3 }));
writeCsv("towns.csv", towns);
runIsofold("plot towns.csv -o towns.html --label town");
// Two distant points set the scale, at which the other two are about 25 pixels apart.
const neighbors = [-100, 0, 6, 100].map((x, row) => ({ name: `Neighbor ${row}`, x, y: 0 }));
writeCsv("neighbors.csv", neighbors);
runIsofold("plot neighbors.csv -o neighbors.html --label name --axes x,y");
const mixed = Array.from({ length: 600 }, (_, row) => ({
  label: ["ant", "bee", "cow"][row % 3],
  x: Math.sin(row * row),
  y: Math.cos(row * row * row),
}));
writeCsv("mixed.csv", mixed);
runIsofold("plot mixed.csv -o mixed.html");
const offsetGrid = grid.map(({ dim_0, dim_1 }) => ({
  x: 1234567890 + dim_0,
  y: 987654321 + dim_1,
}));
writeCsv("offset.csv", offsetGrid);
runIsofold("plot offset.csv -o offset.html");
runIsofold("embed -o digits.csv --label column_64 --plot digits.html --image auto", DIGITS);

/** Returns the pixels between adjacent points of the grid. */
const measureGridStep = async (page) => {
  const { width, height } = await getBounds(page, "canvas");
  return Math.min((width - 92) / 30, (height - 96) / 20) / 1.04;
};
const listSelectedRows = async (page) => (await readTable(page)).map(({ row }) => Number(row));
const findGridRows = (isInside) =>
  [...grid.keys()].filter((i) => isInside(grid[i].dim_0, grid[i].dim_1));
/** Drags through points in the grid's coordinates. */
async function dragOverGrid(page, ...points) {
  const step = await measureGridStep(page);
  await dragPointer(page, ...points.map(([x, y]) => [Math.round(x * step), Math.round(-y * step)]));
}

testPage("hovering shows the row, and a click pins it", "grid.html", async (page) => {
  const expected = ["325", MARKUP[1], "9000000325", "32.5", "0", "0"];
  await page.mouse.click(...(await hoverCenter(page)));
  await page.mouse.move(5, 5);
  assert.deepEqual(await getTexts(page, "[role=tooltip] dd"), expected);
  assert.deepEqual(await getTexts(page, "[role=dialog] dd"), expected);
  assert(await isHidden(page, "[role=tooltip]"));
  assert(!(await isHidden(page, "[role=dialog]")));
  await page.keyboard.press("Escape");
  assert(await isHidden(page, "[role=dialog]"));
});

testPage("a 2-D plot pans, zooms and resets", "grid.html", async (page) => {
  const initial = await captureCanvas(page);
  await dragPointer(page, [0, 0], [300, 0]);
  const panned = await countDrawnPoints(page);
  assert(panned < 651 && panned % 21 === 0, "whole columns leave the view");
  await page.mouse.wheel({ deltaY: -500 });
  await page.waitForFunction(
    (n) => document.querySelector("canvas").dataset.points < n,
    {},
    panned / 2,
  );
  await page.click("canvas", { count: 2 });
  await waitUntilIdle(page);
  assert((await captureCanvas(page)) === initial);
});

testPage("the legend hides and shows a class", "grid.html", async (page) => {
  for (const [count, expected] of [
    [1, 434],
    [1, 651],
    [2, 217],
  ]) {
    await page.click(".entry:nth-child(2)", { count });
    assert.equal(await countDrawnPoints(page), expected);
  }
});

testPage("markup is displayed as text", "grid.html", async (page) => {
  assert.deepEqual((await getTexts(page, ".entry .name")).slice(0, 1), MARKUP.slice(2));
  assert.equal(await getText(page, "h1"), MARKUP[1]);
  assert.equal(await getText(page, "[aria-label=Color] option:checked"), MARKUP[0]);
  await searchRows(page, "alert");
  assert.equal((await readTable(page))[1][MARKUP[0]], MARKUP[1]);
  assert.equal(await countElements(page, "img"), 0);
});

testPage("numbers get a color bar, and nulls an entry", "grid.html", async (page) => {
  await selectOption(page, "Color", "weight");
  assert((await getTexts(page, ".color-bar span")).includes("60"));
  await clickButton(page, "(missing)");
  assert.equal(await countDrawnPoints(page), 650);
});

testPage("a 3-D plot rotates, beside a 2-D plot and a curve", "roll.html", async (page) => {
  assert.equal(await countElements(page, "figure"), 3);
  const initial = await captureCanvas(page);
  await dragPointer(page, [0, 0], [200, 20]);
  assert((await captureCanvas(page)) !== initial);
  assert.equal(await countDrawnPoints(page), 1000, "rotation keeps every point in view");
  await page.keyboard.press("0");
  await waitUntilIdle(page);
  assert((await captureCanvas(page)) === initial);
});

testPage("a box selects its rows, and Shift adds to them", "grid.html", async (page) => {
  await clickButton(page, "Box");
  await dragOverGrid(page, [-2.5, -1.5], [2.5, 1.5]);
  const isInBox = (x, y) => Math.abs(x) <= 2 && Math.abs(y) <= 1;
  assert.deepEqual(await listSelectedRows(page), findGridRows(isInBox));
  await page.keyboard.down("Shift");
  await dragOverGrid(page, [7.5, 4.5], [9.5, 5.5]);
  await page.keyboard.up("Shift");
  const expected = findGridRows((x, y) => isInBox(x, y) || (y === 5 && (x === 8 || x === 9)));
  assert.deepEqual(await listSelectedRows(page), expected);
  await clickButton(page, "Clear");
  assert(await isHidden(page, ".drawer"));
});

testPage("a lasso selects in every panel, and its rows download", "linked.html", async (page) => {
  const countOpaquePixels = () =>
    page.$eval("figure:nth-child(2) canvas", (canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return data.filter((red, i) => i % 4 === 0 && red < 130 && data[i + 2] > 200).length;
    });
  const before = await countOpaquePixels();
  await clickButton(page, "Lasso");
  await dragOverGrid(page, [-0.5, -0.5], [7, -0.5], [-0.5, 7]);
  const expected = findGridRows((x, y) => x >= 0 && y >= 0 && x + y <= 6);
  assert.deepEqual(await listSelectedRows(page), expected);
  const after = await countOpaquePixels();
  assert(after > 0 && after < before / 2, `${after} of ${before} pixels are highlighted`);
  const lines = expected.map((row) => [row, grid[row].id, grid[row].dim_0, grid[row].dim_1]);
  const { content } = await downloadFile(page, "Download CSV");
  assert.equal(`${content}`, `row,id,dim_0,dim_1\n${lines.join("\n")}\n`);
});

testPage("a search matches text, numbers and one column", "grid.html", async (page) => {
  for (const [query, expected] of [
    ["9000000007", [7]],
    ["weight: 3.3", [33]],
    ["row:12", [12]],
    ["zebra", []],
  ]) {
    await searchRows(page, query);
    assert.deepEqual(await listSelectedRows(page), expected, query);
  }
  await searchRows(page, "ONERROR");
  assert.match(await getText(page, ".drawer h2"), /^217 rows selected · first 200 shown/);
});

testPage(
  "outliers are counted, and the view fits the points shown",
  "clusters.html",
  async (page) => {
    assert.match(await getText(page, ".out-of-view"), /^2 out of view/);
    assert.deepEqual(await listDrawnNames(page), ["ant", "bee", "cow"]);
    await clickButton(page, "show all");
    assert.equal(await countDrawnPoints(page), 300);
    await page.click(".entry:nth-child(2)", { count: 2 });
    await clickButton(page, "Fit");
    assert.equal(await countDrawnPoints(page), 99);
    await page.click(".entry:nth-child(1)");
    assert.equal(await countDrawnPoints(page), 99, "the other class is outside the fitted view");
  },
);

testPage("a label names every point", "towns.html", async (page) => {
  assert.deepEqual(await listDrawnNames(page), towns.map(({ town }) => town).sort());
  await clickButton(page, "Names");
  assert.deepEqual(await listDrawnNames(page), []);
});

testPage("the menus choose two or three axes", "grid.html", async (page) => {
  await selectOption(page, "Y", "weight");
  assert.equal(await countDrawnPoints(page), 650);
  await selectOption(page, "Z", "row");
  assert.equal(
    await page.$eval("canvas", (c) => c.ariaLabel),
    "Scatter plot of dim_0, weight, row",
  );
});

testPage("the density view and the dark theme repaint the plot", "clusters.html", async (page) => {
  const getCorner = () =>
    page.$eval("canvas", (c) => c.getContext("2d").getImageData(0, 0, 1, 1).data[0]);
  const initial = await captureCanvas(page);
  await clickButton(page, "Density");
  assert((await captureCanvas(page)) !== initial);
  assert.equal(await getCorner(), 255);
  await clickButton(page, "Dark");
  assert((await getCorner()) < 64);
});

testPage("the view is saved as an image with its legend", "clusters.html", async (page) => {
  const { name, content } = await downloadFile(page, "Save image");
  assert.deepEqual([name, content.toString("latin1", 1, 4)], ["clusters.png", "PNG"]);
  assert(content.readUInt32BE(16) > (await getBounds(page, "main")).width + 50);
});

testPage("a tooltip shows the image of its row", "digits.html", async (page) => {
  await searchRows(page, "row:0");
  await clickButton(page, "Fit");
  await hoverCenter(page);
  const actual = await page.$eval("[role=tooltip] canvas", (canvas) =>
    [...canvas.getContext("2d").getImageData(0, 0, 8, 1).data].filter((_, i) => i % 4 === 0),
  );
  assert.deepEqual(
    actual,
    [0, 0, 5, 13, 9, 1, 0, 0].map((value) => Math.round((value * 255) / 16)),
  );
});

testPage("the wheel scrolls a narrow window", "roll.html", async (page) => {
  await page.setViewport({ width: 520, height: 700 });
  await waitUntilIdle(page);
  await hoverCenter(page);
  await page.mouse.wheel({ deltaY: 200 });
  await page.waitForFunction(() => scrollY > 0);
});

testPage("a zoomed view keeps its center when the table opens", "grid.html", async (page) => {
  const getCenterRow = async () => {
    // Firefox sends no event for a move to the pointer's current position.
    await page.mouse.move(5, 5);
    await hoverCenter(page);
    return getText(page, "[role=tooltip]:not([hidden]) dd");
  };
  await dragOverGrid(page, [0, 0], [-6, -8]);
  await hoverCenter(page);
  await page.mouse.wheel({ deltaY: -300 });
  await page.waitForFunction(() => document.querySelector("canvas").dataset.points < 200);
  await waitUntilIdle(page);
  assert.equal(await getCenterRow(), "579");
  await searchRows(page, "row:579");
  assert.equal(await getCenterRow(), "579");
});

testPage("long tick labels are neither clipped nor overlapping", "offset.html", async (page) => {
  const texts = await measureDrawnTexts(page);
  assert(texts.filter(({ text }) => text.startsWith("9.87654")).length >= 3);
  for (const a of texts) {
    assert(a.left >= 0, `${a.text} is clipped`);
    const isOverlapping = (b) =>
      a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    assert.equal(texts.find(isOverlapping), undefined, a.text);
  }
});

testPage("a name does not cover another named point", "neighbors.html", async (page) => {
  const texts = await measureDrawnTexts(page);
  const [first, second] = [1, 2].map((row) =>
    texts.find(({ text }) => text === neighbors[row].name),
  );
  assert(second.left - first.right > 25, "the names are on the outer sides of the pair");
});

testPage("a pinch zooms without selecting", "grid.html", async (page) => {
  await clickButton(page, "Box");
  await hoverCenter(page);
  await page.mouse.down();
  // The second pointer is synthetic, so that the test needs no touch emulation.
  await page.$eval("canvas", (canvas) => {
    const options = { pointerId: 99, isPrimary: false, clientX: 300, clientY: 300 };
    canvas.dispatchEvent(new PointerEvent("pointerdown", options));
  });
  await page.mouse.move(800, 600, { steps: 3 });
  await page.mouse.up();
  await waitUntilIdle(page);
  assert(await isHidden(page, ".drawer"));
  assert((await countDrawnPoints(page)) < 651);
});

testPage("classes that are mixed at random are not named", "mixed.html", async (page) => {
  assert.deepEqual(await listDrawnNames(page), []);
});

testPage("a tap shows only the pinned tooltip", "grid.html", async (page) => {
  const [clientX, clientY] = await hoverCenter(page);
  await page.$eval(
    "canvas",
    (canvas, options) => {
      // A tap sends its mouse events after its pointer events.
      for (const eventType of ["pointerdown", "pointerup", "mousemove", "click"])
        canvas.dispatchEvent(new PointerEvent(eventType, options));
    },
    { clientX, clientY, bubbles: true },
  );
  assert(!(await isHidden(page, "[role=dialog]")));
  assert(await isHidden(page, "[role=tooltip]"));
});
