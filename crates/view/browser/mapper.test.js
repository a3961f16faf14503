// The sliders, colors, search and node details of a Mapper page.

import assert from "node:assert/strict";
import {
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
  setInputValue,
  testPage,
  waitUntilIdle,
  writeCsv,
} from "./harness.js";

// The row with no y is skipped, so that row numbers differ from indices among the clustered rows.
const circle = Array.from({ length: 900 }, (_, row) => ({
  x: Math.cos((row * Math.PI) / 450) + Math.sin(row * row) / 20,
  y: row === 2 ? null : Math.sin((row * Math.PI) / 450) + Math.cos(row * row * 3) / 20,
  email: `user${row}@example.org`,
  id: `id-${row}`,
  kind: MARKUP[Math.floor(row / 300)],
  price: row % 7 ? row * 1.5 : null,
  fraud: row % 50 ? null : "fraud",
  sector: `sector ${Math.floor(row / 15)}`,
}));
writeCsv("circle.csv", circle);
const INPUT = "mapper circle.csv --features x,y --missing skip";
const CIRCLE = `${INPUT} --lens x --label kind --sample 400`;
const DBSCAN = `${INPUT} --lens x,y --overlap 0.3,0.2 --clusters dbscan --eps 0.02 --label kind`;
runIsofold(`${CIRCLE} -o circle.html --tooltip id,price`);
runIsofold(`${DBSCAN} --bins 4,2 -o dbscan.html`);
runIsofold(`${INPUT} --lens x --clusters dbscan --eps 1e-9 -o empty.html`);
runIsofold(`${INPUT} --lens x,density -o plain.html`);
runIsofold(`${INPUT} --lens x --label fraud -o fraud.html`);
runIsofold(`${INPUT} --lens x --label sector -o sectors.html`);
runIsofold("mapper --label column_64 --tooltip column_3 -o digits.html", DIGITS);
const longTable = Array.from({ length: 21_000 }, (_, row) => ({
  x: Math.sin(row),
  name: `n${row}.`,
}));
writeCsv("long.csv", longTable);
runIsofold("mapper long.csv --lens x --sample 200 --tooltip name -o long.html");

const getGraph = (command = CIRCLE) => JSON.parse(runIsofold(`${command} -o -`));
const getNodeSelector = (id) => `.node:nth-child(${id + 1})`;
const computeMean = (values) => values.reduce((sum, value) => sum + value) / values.length;

async function moveSlider(page, name, index) {
  await page.$eval(`input[aria-label=${name}]`, setInputValue, index);
  await waitUntilIdle(page);
}

/** Checks that the page displays the nodes and edges of a JSON output. */
async function assertDisplaysGraph(page, { nodes, edges }) {
  const names = await page.$$eval(".node", (all) => all.map((node) => node.ariaLabel));
  assert.deepEqual(
    [names.length, await countElements(page, ".edge")],
    [nodes.length, edges.length],
  );
  for (const { id, rows, label } of nodes) {
    assert(names[id].startsWith(`Node ${id}, ${rows.length} row`), names[id]);
    assert(names[id].split(", ")[2].startsWith(label), names[id]);
  }
}

testPage(
  "the sliders of a sampled fit match --bins and --clusters",
  "circle.html",
  async (page) => {
    await assertDisplaysGraph(page, getGraph());
    await moveSlider(page, "Bins", 7);
    await assertDisplaysGraph(page, getGraph(`${CIRCLE} --bins 8`));
    await moveSlider(page, "Clusters", 3);
    await assertDisplaysGraph(page, getGraph(`${CIRCLE} --bins 8 --clusters 3`));
  },
);

testPage(
  "DBSCAN's noise is counted, and two lenses keep their proportion",
  "dbscan.html",
  async (page) => {
    const graph = getGraph(`${DBSCAN} --bins 4,2`);
    await assertDisplaysGraph(page, graph);
    const noiseCount = 899 - new Set(graph.nodes.flatMap((node) => node.rows)).size;
    assert.match(await getText(page, "#summary"), new RegExp(` ${noiseCount} noise rows`));
    await moveSlider(page, "Bins", 5);
    assert.equal(await getText(page, "output"), "6×3");
    await assertDisplaysGraph(page, getGraph(`${DBSCAN} --bins 6,3`));
  },
);

testPage("the layout is deterministic", "circle.html", async (page) => {
  const getMarkup = () => page.$eval("svg", (svg) => svg.innerHTML);
  const first = await getMarkup();
  await page.setViewport({ width: 900, height: 700 });
  await page.reload();
  await waitUntilIdle(page);
  assert.equal(await getMarkup(), first);
});

testPage(
  "a slider shows the whole new graph, and no stale tooltip",
  "circle.html",
  async (page) => {
    const getViewBox = () => page.$eval("svg", (svg) => svg.getAttribute("viewBox"));
    const initial = await getViewBox();
    await page.hover(".node");
    assert(!(await isHidden(page, "[role=tooltip]")));
    await moveSlider(page, "Bins", 3);
    assert(await isHidden(page, "[role=tooltip]"));
    await page.focus(".movable");
    await page.keyboard.type("++++++++");
    assert.notEqual(await getViewBox(), initial);
    await moveSlider(page, "Bins", 4);
    assert.equal(await getViewBox(), initial);
  },
);

testPage("a node shows a table of its rows, and downloads them", "circle.html", async (page) => {
  assert.match(await getText(page, ".warning"), /skipped 1 row/);
  const node = getGraph().nodes.at(-1);
  await page.click(getNodeSelector(node.id));
  const table = await readTable(page);
  assert.equal(table.length, 100);
  for (const { row, price: _, ...cells } of table) {
    const { x, y, id, kind } = circle[row];
    assert(node.rows.includes(Number(row)));
    assert.deepEqual(cells, { x: `${x}`, y: `${y}`, id, kind });
  }
  assert((await getBounds(page, ".rows")).width > 800);
  await page.$eval(".rows", (element) => element.scrollTo(0, 600));
  const [header, viewport] = [await getBounds(page, ".rows th"), await getBounds(page, ".rows")];
  assert(Math.abs(header.top - viewport.top) < 2, "the header stays in view");
  const { content } = await downloadFile(page, "Download");
  assert.equal(`${content}`, `row\n${node.rows.join("\n")}\n`);
});

testPage(
  "a node has the mean of any column, and its most distinct feature",
  "circle.html",
  async (page) => {
    const { nodes } = getGraph();
    await selectOption(page, "Color", "mean price");
    for (const { id, rows } of [nodes[0], nodes[5]]) {
      await page.hover(getNodeSelector(id));
      const expected = computeMean(
        rows.map((row) => circle[row].price).filter((price) => price !== null),
      );
      const actual = Number((await getTexts(page, "[role=tooltip] dd")).at(-1));
      assert(Math.abs(actual / expected - 1) < 1e-3, `${actual} is not ${expected}`);
    }
    await page.click(getNodeSelector(0));
    const [name, mean, , difference] = await getTexts(page, ".features td");
    assert.deepEqual([name, difference], ["x", "−1.3 σ"]);
    assert(Math.abs(mean - computeMean(nodes[0].rows.map((row) => circle[row].x))) < 1e-3);
  },
);

testPage("a search finds a row and its nodes", "circle.html", async (page) => {
  const expected = getGraph()
    .nodes.filter((node) => node.rows.includes(345))
    .map((node) => node.id);
  for (const query of ["id-345", "row:345"]) {
    await searchRows(page, query);
    const [{ row, nodes }, ...others] = await readTable(page);
    assert.deepEqual([row, nodes, others], ["345", expected.join(", "), []]);
    assert.equal(await countElements(page, ".node:not(.faded)"), expected.length);
  }
});

testPage("a search covers rows outside the preview", "long.html", async (page) => {
  await searchRows(page, "name:n");
  assert.match(await getText(page, ".drawer h2"), /^21,000 rows found/);
});

testPage("labels are text, and a legend click fades their nodes", "circle.html", async (page) => {
  assert.deepEqual(
    await page.$$eval(".entry", (all) => all.map((e) => e.title)),
    MARKUP.toSorted(),
  );
  await page.click(".entry:nth-child(2)");
  const expected = getGraph().nodes.filter((node) => node.label === MARKUP[0]).length;
  assert.equal(await countElements(page, ".node:is(.faded, .dimmed)"), expected);
});

testPage("blank labels count toward a node's color", "fraud.html", async (page) => {
  assert.deepEqual(new Set(await getTexts(page, ".node .subtitle")), new Set(["(missing)"]));
  assert.deepEqual(await getTexts(page, ".entry .name"), ["fraud", "(missing)"]);
});

testPage(
  "labels beyond the legend share one color, and can be hidden",
  "sectors.html",
  async (page) => {
    const colors = await page.$$eval(".swatch", (all) =>
      all.map((swatch) => swatch.style.background),
    );
    assert.deepEqual([colors.length, new Set(colors).size], [41, 41]);
    await page.click(".entry:nth-child(4)", { count: 2 });
    const name = await getText(page, ".entry[aria-pressed=true] .name");
    const { nodes } = getGraph(`${INPUT} --lens x`);
    const expected = nodes.filter(({ rows }) => rows.some((row) => circle[row].sector === name));
    assert.equal(await countElements(page, ".node:not(.faded)"), expected.length);
  },
);

testPage("nodes without labels are colored by the first lens", "plain.html", async (page) => {
  assert.equal(await getText(page, "option:checked"), "mean x");
  await page.click(".node");
  assert.match(await getText(page, ".details"), /x -1\.\d+ to .* density \d/);
});

testPage("a graph with no nodes has no color bar", "empty.html", async (page) => {
  assert.equal(await countElements(page, ".node, .color-bar, .legend"), 0);
});

testPage("a node of image rows shows images with tooltip columns", "digits.html", async (page) => {
  assert.match(await getText(page, "#parameters"), /subdivided by Ward/);
  await page.click(getNodeSelector(40));
  const [, rowCount] = (await getText(page, ".details p")).match(/^(\d+) rows/);
  assert.equal(await countElements(page, ".image-grid canvas"), Math.min(100, rowCount));
  await page.hover(".image-grid canvas");
  assert((await getTexts(page, "[role=tooltip] dt")).includes("column_3"));
  const pixels = await page.$eval(".details canvas", (canvas) => [
    ...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data,
  ]);
  assert(pixels.length === 8 * 8 * 4 && new Set(pixels).size > 8);
});

testPage("a zoomed graph keeps its center when the table opens", "circle.html", async (page) => {
  const getCenter = () =>
    page.$eval("svg", ({ viewBox: { baseVal: box } }) =>
      [box.x + box.width / 2, box.y + box.height / 2].map(Math.round),
    );
  await page.focus(".movable");
  for (const key of ["ArrowLeft", "ArrowUp", "+", "+"]) await page.keyboard.press(key);
  const expected = await getCenter();
  await searchRows(page, "row:0");
  assert.deepEqual(await getCenter(), expected);
});
