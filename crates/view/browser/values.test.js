// The cells that tooltips, tables and downloads show.

import assert from "node:assert/strict";
import { test } from "node:test";
import { computeTicks, formatTime } from "../web/format.js";
import { findMatches } from "../web/search.js";
import {
  downloadFile,
  getBounds,
  getText,
  getTexts,
  readTable,
  runIsofold,
  searchRows,
  selectOption,
  testPage,
  writeCsv,
} from "./harness.js";
import { hoverCenter } from "./panels.js";

const FORMULAS = ["=1+1", "@SUM(A1)", "-2+3", 'a,"b"', "+5"];
const rows = Array.from({ length: 45 }, (_, row) => ({
  x: Math.sin(row * row) * 10 ** ((row % 9) - 7),
  y: Number((Math.cos(row) * 100).toFixed(3)),
  amount: 123456789.5 + row * 1000.25,
  id: 2n ** 62n + BigInt(row),
  day: new Date(Date.UTC(2024, 0, 1 + row * 8)).toJSON().slice(0, 10),
  moment: `2024-03-01T12:${10 + row}:05.123456+01:00`,
  "=note": FORMULAS[row % 5],
}));
writeCsv("values.csv", rows);
runIsofold("plot values.csv -o values.html --tooltip * --color day");
runIsofold(
  "mapper values.csv -o mapper.html --features x,y,amount --standardize --tooltip * --lens day --bins 1 --clusters 1",
);
const wideRow = Object.fromEntries(Array.from({ length: 70 }, (_, i) => [`column_${i}`, i]));
writeCsv("wide.csv", [{ description: "word ".repeat(38), ...wideRow, x: 0.5, y: 0.5 }]);
runIsofold("plot wide.csv -o wide.html --axes x,y --tooltip *");

writeCsv(
  "seats.csv",
  [2, 0, 1].map((row, x) => ({ row, x, y: x * x })),
);
runIsofold("plot seats.csv -o seats.html --axes x,y --tooltip row");

writeCsv(
  "ratios.csv",
  [0.5, "inf", 1, "-inf", 1.5, null].map((ratio, x) => ({ x, y: x * x, ratio, unit: "m" })),
);
runIsofold("plot ratios.csv -o ratios.html --axes x,y --color ratio --tooltip unit");

const expectedTable = rows.map((cells, row) =>
  Object.fromEntries(Object.entries({ row, ...cells }).map(([name, value]) => [name, `${value}`])),
);

testPage("a scatter plot shows the file's values", "values.html", async (page) => {
  await searchRows(page, "day:2024-");
  assert.deepEqual(await readTable(page), expectedTable);
  await searchRows(page, `${rows[7].id}`);
  assert.deepEqual(await readTable(page), [expectedTable[7]]);
});

testPage(
  "a node's table shows the file's values, and its lens as dates",
  "mapper.html",
  async (page) => {
    await page.click(".node");
    assert.deepEqual(await readTable(page), expectedTable);
    assert.match(await getText(page, ".details p"), /day 2024-01-01 to 2024-12-18/);
  },
);

testPage("a download escapes formulas, but not numbers", "values.html", async (page) => {
  await searchRows(page, "day:2024-");
  const lines = `${(await downloadFile(page, "Download CSV")).content}`.split("\n");
  const notes = lines.slice(0, 6).map((line) => line.split(",").slice(7).join());
  assert.deepEqual(notes, ["'=note", "'=1+1", "'@SUM(A1)", "'-2+3", '"a,""b"""', "+5"]);
  assert(lines[4].includes(`,${rows[3].y},`) && rows[3].y < 0);
});

testPage("infinities are listed and downloaded, but not plotted", "ratios.html", async (page) => {
  await selectOption(page, "Y", "ratio");
  await hoverCenter(page);
  assert.equal(await getText(page, "[role=tooltip] dd"), "2", "the axes fit the finite rows");
  await searchRows(page, "unit:m");
  const cells = (await readTable(page)).map((row) => row.ratio);
  assert.deepEqual(cells, ["0.5", "Infinity", "1", "-Infinity", "1.5", "(missing)"]);
  await searchRows(page, "-inf");
  const { content } = await downloadFile(page, "Download CSV");
  assert.equal(`${content}`, "row,x,y,ratio,unit\n3,3,9,-Infinity,m\n");
});

testPage("ISO dates get a color bar, and can be an axis", "values.html", async (page) => {
  assert((await getTexts(page, ".color-bar span")).includes("2024-07"));
  await selectOption(page, "X", "moment");
  assert.equal(await page.$eval("canvas", (c) => c.ariaLabel), "Scatter plot of moment (UTC), y");
});

testPage(
  "a long tooltip keeps its names whole and stays in the window",
  "wide.html",
  async (page) => {
    const center = await hoverCenter(page);
    const { top, bottom } = await getBounds(page, "[role=tooltip]");
    assert(top >= 0 && bottom <= 800);
    const shownCount = (await getTexts(page, "[role=tooltip] dt")).length;
    assert.match(await getText(page, "[role=tooltip] p"), new RegExp(`^${74 - shownCount} more`));
    assert((await getBounds(page, "[role=tooltip] div:nth-child(3) dt")).height < 25, "one line");
    await page.mouse.click(...center);
    assert.equal((await getTexts(page, "[role=dialog] dt")).length, 74);
  },
);

test("a zoned time is shown in its zone, with its offset", () => {
  const time = Date.UTC(2024, 6, 1, 22, 30);
  assert.equal(formatTime(time, null), "2024-07-01 22:30:00");
  assert.equal(formatTime(time, "UTC"), "2024-07-01 22:30:00+00:00");
  assert.equal(formatTime(time, "Europe/Paris", ".000001"), "2024-07-02 00:30:00.000001+02:00");
  assert.equal(formatTime(time, "-03:30"), "2024-07-01 19:00:00-03:30");
  assert.equal(formatTime(time, "No/Such_Zone"), "2024-07-01 22:30:00+00:00");
});

test("time ticks follow the calendar", () => {
  const ticks = computeTicks(Date.UTC(1958, 2), Date.UTC(1979, 0), 4, true);
  assert.equal(ticks.map((tick) => tick.label).join(" "), "1960 1965 1970 1975");
});

testPage("a time matches its year, and either separator", "values.html", async (page) => {
  for (const [query, expectedCount] of [
    ["day:2024", 45],
    ["2023", 0],
    ["2024-03-01 12:17", 1],
    ["2024-03-01T12:17", 1],
  ]) {
    await searchRows(page, query);
    assert.equal((await readTable(page)).length, expectedCount, query);
  }
});

test("a search distinguishes decimals that are the same f64", () => {
  const texts = ["12345678901234569.50", "12345678901234570.50"];
  const column = { name: "price", values: texts.map(Number), getText: (index) => texts[index] };
  assert.deepEqual([...findMatches("12345678901234570.5", [column])], [0, 1]);
});

testPage("a column named row is distinct from the row number", "seats.html", async (page) => {
  await searchRows(page, "row:2");
  const { content } = await downloadFile(page, "Download CSV");
  assert.equal(`${content}`, "row number,row,x,y\n0,2,0,0\n");
});
