// The rows that the page contains: their search, and their display as a table or as images.
//
// A row is an index among the clustered rows. Only the previewed rows have every column.

import { createHtml, formatColor } from "../dom.js";
import { decodeImages } from "../images.js";
import { createIndexColumn, decodeColumn, decodeIndices, findSorted } from "../payload.js";
import { findMatches } from "../search.js";
import { createRowTable, listIndices } from "../table.js";
import { showTooltip } from "../tooltip.js";

/** @import { EncodedImages } from "../images.js" */
/** @import { EncodedArray, EncodedColumn } from "../payload.js" */
/** @import { TableColumn } from "../table.js" */
/** @import { Labels } from "./labels.js" */
/**
 * @typedef {object} EncodedPreview
 * @property {EncodedArray} rowDeltas
 * @property {EncodedColumn[]} columns
 * @property {EncodedImages | null} images
 * @property {EncodedColumn[]} searchColumns of every row
 */
/** @typedef {Awaited<ReturnType<typeof decodeRows>>} MapperRows */

/** @param {EncodedArray} rowDeltas @param {EncodedPreview} preview @param {Labels | null} labels */
export async function decodeRows(rowDeltas, preview, labels) {
  const rowColumn = createIndexColumn(await decodeIndices(rowDeltas), preview.columns);
  const previewRows = await decodeIndices(preview.rowDeltas);
  const previewColumns = await Promise.all(preview.columns.map(decodeColumn));
  const images = preview.images && (await decodeImages(preview.images));
  const isPartial = previewRows.length < rowColumn.values.length;
  const completeColumns = [
    rowColumn,
    ...(await Promise.all(preview.searchColumns.map(decodeColumn))),
    ...(labels && isPartial ? [labels.column] : []),
  ];
  /** @type {TableColumn[]} */
  const tableColumns = previewColumns.map(({ name, formatCell }) => {
    const complete = completeColumns.slice(1).find((column) => column.name === name);
    return {
      name,
      formatCell: (row) => {
        const index = findSorted(previewRows, row);
        return index >= 0 ? formatCell(index) : (complete?.formatCell(row) ?? "");
      },
    };
  });

  /** @param {string} query */
  function searchRows(query) {
    const matches = findMatches(query, completeColumns);
    for (const index of listIndices(findMatches(query, previewColumns)))
      matches[previewRows[index]] = 1;
    return listIndices(matches);
  }

  /** @param {number[]} rows @param {TableColumn[]} extraColumns */
  const createTable = (rows, extraColumns = []) =>
    createRowTable([rowColumn, ...extraColumns, ...tableColumns], rows);

  /** @param {number[]} rows which are previewed */
  function createImageGrid(rows) {
    const canvases = rows.flatMap((row) => {
      const canvas = images?.createCanvas([row]);
      if (!canvas) return [];
      const pairs = [rowColumn, ...tableColumns].map((c) => [c.name, c.formatCell(row)]);
      canvas.onmousemove = (event) =>
        showTooltip(event, { pairs, image: images?.createCanvas([row]) });
      if (labels) canvas.style.borderColor = formatColor(labels.getColor(labels.codes[row]));
      return [canvas];
    });
    return createHtml("div", { class: "image-grid" }, canvases);
  }

  return { rowColumn, previewRows, isPartial, images, searchRows, createTable, createImageGrid };
}
