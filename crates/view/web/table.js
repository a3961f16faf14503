// The drawer below a figure that lists rows, and their download as CSV.

import { createButton, createHtml, downloadBlob } from "./dom.js";
import { MISSING_TEXT } from "./format.js";

/** @typedef {{ name: string, formatCell: (index: number) => string }} TableColumn */
/** @typedef {{ name: string, getText: (index: number) => string | null }} CsvColumn */

export class Drawer {
  element = createHtml("section", { class: "drawer", "aria-label": "Rows", hidden: "" });

  /** @param {() => void} onClose */
  constructor(onClose) {
    this.closeButton = createButton("Clear", "Clear the selection (Escape)", onClose);
    addEventListener("keydown", (event) => event.key === "Escape" && onClose());
  }

  /** @param {string} heading @param {Node} content @param {Node[]} actions */
  show(heading, content, actions) {
    const title = createHtml("h2", { role: "status" }, [heading]);
    this.element.replaceChildren(
      createHtml("div", { class: "toolbar" }, [title, ...actions, this.closeButton]),
      createHtml("div", { class: "rows", tabindex: 0 }, [content]),
    );
    this.element.hidden = false;
  }

  hide() {
    this.element.hidden = true;
    this.element.replaceChildren();
  }
}

/** Creates a table whose body has a line for each of `indices`. @param {TableColumn[]} columns @param {number[]} indices */
export function createRowTable(columns, indices) {
  /** @param {"th" | "td"} tag @param {string[]} texts */
  const createLine = (tag, texts) => {
    const cells = texts.map((text) =>
      createHtml(tag, { title: text, class: text === MISSING_TEXT ? "muted" : "" }, [text]),
    );
    return createHtml("tr", {}, cells);
  };
  const names = columns.map((column) => column.name);
  const lines = indices.map((index) => columns.map((column) => column.formatCell(index)));
  return createHtml("table", {}, [
    createHtml("thead", {}, [createLine("th", names)]),
    createHtml(
      "tbody",
      {},
      lines.map((texts) => createLine("td", texts)),
    ),
  ]);
}

/** Quotes `text`, with an apostrophe before it if a spreadsheet might execute it. @param {string | null} text */
function formatCsvCell(text) {
  if (text === null) return "";
  const isNumber = text === "-Infinity" || /^[+-]?\d*\.?\d+(e[+-]?\d+)?$/i.test(text);
  const isFormula = /^\s*[=+\-@]/.test(text) && !isNumber;
  const safe = isFormula ? `'${text}` : text;
  return /[",;\t\r\n]|^$/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** @param {string} fileName @param {CsvColumn[]} columns @param {number[]} indices */
export function downloadCsv(fileName, columns, indices) {
  const header = columns.map((column) => formatCsvCell(column.name));
  const lines = indices.map(
    (i) => `${columns.map((column) => formatCsvCell(column.getText(i)))}\n`,
  );
  downloadBlob(fileName, new Blob([`${header}\n`, lines.join("")], { type: "text/csv" }));
}

/** Returns the indices at which `mask` is not zero. @param {Uint8Array} mask */
export function listIndices(mask) {
  const indices = [];
  for (let i = 0; i < mask.length; i++) if (mask[i]) indices.push(i);
  return indices;
}
