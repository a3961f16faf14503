// Generates pages with the isofold command, and opens them in a headless browser with no network.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { launchBrowser } from "./launch.js";

const { ISOFOLD, BROWSER_NAME, BROWSER_PATH } = process.env;
assert(
  ISOFOLD && BROWSER_NAME && BROWSER_PATH,
  "ISOFOLD, BROWSER_NAME and BROWSER_PATH must be set; see `cargo xtask test`",
);

export const MARKUP = [
  "</script><script>alert(1)</script>",
  '<img src=x onerror="alert(2)">',
  "<!--&amp;",
];
export const DIGITS = fileURLToPath(new URL("../../engine/tests/data/digits.csv", import.meta.url));

const outputDirectory = mkdtempSync(join(tmpdir(), "isofold-pages-"));
const browser = await launchBrowser(BROWSER_NAME, BROWSER_PATH);
after(async () => {
  await browser.close();
  rmSync(outputDirectory, { recursive: true });
});

/** Runs `command`, which is split at spaces, with `args` appended. */
export function runIsofold(command, ...args) {
  const options = { cwd: outputDirectory, encoding: "utf8" };
  return execFileSync(ISOFOLD, ["--quiet", ...command.split(" "), ...args], options);
}

export function writeCsv(name, rows) {
  const quoteCell = (cell) => (typeof cell === "string" ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)];
  writeFileSync(
    join(outputDirectory, name),
    lines.map((line) => `${line.map(quoteCell)}\n`).join(""),
  );
}

/** Registers a test of the page `file`. It also fails on any console error, dialog or request. */
export function testPage(name, file, body) {
  test(name, async () => {
    const page = await browser.newPage();
    const url = pathToFileURL(join(outputDirectory, file)).href;
    const errors = [];
    const isExternal = (address) => address !== url && !/^(data|blob):/.test(address);
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("dialog", (dialog) => errors.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => isExternal(request.url()) && errors.push(request.url()));
    try {
      await page.goto(url);
      await waitUntilIdle(page);
      await body(page);
    } finally {
      await page.close();
      assert.deepEqual(errors, []);
    }
  });
}

/** Waits until the page has drawn its figures in full. */
export async function waitUntilIdle(page) {
  await page.waitForFunction(async () => {
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
    return document.querySelector("figure") && !document.querySelector("[aria-busy=true]");
  });
}

export const getTexts = (page, selector) =>
  page.$$eval(selector, (elements) => elements.map((element) => element.textContent));
export const getText = async (page, selector) => (await getTexts(page, selector))[0];
export const countElements = async (page, selector) => (await getTexts(page, selector)).length;
export const getBounds = (page, selector) =>
  page.$eval(selector, (element) => element.getBoundingClientRect().toJSON());
export const isHidden = (page, selector) => page.$eval(selector, (element) => element.hidden);

export async function clickButton(page, text) {
  await page.click(`button::-p-text(${JSON.stringify(text)})`);
  await waitUntilIdle(page);
}

export async function selectOption(page, menuName, text) {
  const selector = `select[aria-label=${menuName}]`;
  const findValue = (menu, text) => [...menu.options].find((option) => option.text === text).value;
  await page.select(selector, await page.$eval(selector, findValue, text));
  await waitUntilIdle(page);
}

/** Runs in the page. */
export function setInputValue(input, value) {
  input.value = value;
  input.dispatchEvent(new Event("input"));
}

/** Replaces any earlier query, and waits for the list of matches. */
export async function searchRows(page, query) {
  await page.keyboard.press("Escape");
  // Typing could start a search for part of the query.
  await page.$eval("[type=search]", setInputValue, query);
  await page.waitForSelector(".drawer:not([hidden])");
  await waitUntilIdle(page);
}

/** Returns the cells of the drawer's table, as one object for each line. */
export const readTable = (page) =>
  page.$eval(".drawer table", ({ rows: [header, ...lines] }) =>
    lines.map(({ cells }) =>
      Object.fromEntries([...cells].map((c, i) => [header.cells[i].textContent, c.textContent])),
    ),
  );

/** Clicks a button, and returns the name and bytes of the file that it offers. */
export async function downloadFile(page, buttonText) {
  await page.evaluate(() => {
    const { promise, resolve } = Promise.withResolvers();
    let blob;
    URL.createObjectURL = (content) => {
      blob = content;
      return "blob:";
    };
    HTMLAnchorElement.prototype.click = async function () {
      resolve({ name: this.download, base64: (await blob.bytes()).toBase64() });
    };
    window.download = promise;
  });
  await clickButton(page, buttonText);
  const { name, base64 } = await page.evaluate(() => window.download);
  return { name, content: Buffer.from(base64, "base64") };
}
