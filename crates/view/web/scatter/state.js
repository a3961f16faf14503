// The data of a scatter plot, and the settings that its panels share.
//
// A row is an index into the page's columns. A point is an index into the draw order.

import { decodeImages } from "../images.js";
import { createIndexColumn, createPermutation, decodeColumn, decodeIndices } from "../payload.js";
import { createColoring } from "./colors.js";

/** @import { EncodedImages } from "../images.js" */
/** @import { EncodedArray, EncodedColumn, Palette } from "../payload.js" */
/** @import { Axis } from "./camera.js" */
/** @import { ColumnScale } from "./colors.js" */
/** @typedef {{ name: string, values: number[] }} Curve */
/** @typedef {EncodedColumn & ColumnScale & { fence: (number | null)[] }} EncodedScatterColumn */
/**
 * @typedef {object} ScatterPayload
 * @property {string} title
 * @property {string[]} warnings
 * @property {number} rowCount of the whole table
 * @property {EncodedArray} rowDeltas
 * @property {(EncodedScatterColumn | null)[]} columns null if omitted for size
 * @property {{ title: string, axes: Axis[] }[]} frames
 * @property {number | null} colorColumn
 * @property {number | null} labelColumn
 * @property {Curve[]} curves
 * @property {EncodedImages | null} images
 * @property {Palette} palette
 */

/** @param {ScatterPayload} payload */
export async function decodeScatterData(payload) {
  const rowColumn = createIndexColumn(await decodeIndices(payload.rowDeltas), payload.columns);
  const columns = await Promise.all(
    payload.columns.map(async (column) => {
      if (!column) return undefined;
      const { scale, missingCount, fence } = column;
      return { scale, missingCount, fence, ...(await decodeColumn(column)) };
    }),
  );
  return { rowColumn, columns, images: payload.images && (await decodeImages(payload.images)) };
}

/** Dispatches "change" when the panels must be redrawn. */
export class ScatterState extends EventTarget {
  /** @type {"pan" | "box" | "lasso"} */
  tool = "pan";
  isDensityShown = false;
  areNamesShown = true;
  /** 1 for each selected row. @type {Uint8Array | null} */
  selection = null;
  /** @type {Map<number | null, Float64Array>} */
  coordinateCache = new Map();

  /** @param {ScatterPayload} payload @param {Awaited<ReturnType<typeof decodeScatterData>>} data */
  constructor({ palette, colorColumn, labelColumn }, { rowColumn, columns, images }) {
    super();
    this.palette = palette;
    this.rowColumn = rowColumn;
    this.columns = columns;
    this.images = images;
    /** Every column, as tooltips and tables list them. */
    this.tableColumns = [rowColumn, ...columns.filter((column) => column !== undefined)];
    /** The row of each point. A random order keeps a sorted file's last class from hiding the others. */
    this.order = createPermutation(rowColumn.values.length);
    this.labelColumn = columns[labelColumn ?? -1];
    this.coloring = this.createColoring(colorColumn ?? -1);
  }

  /** @param {number} column -1 for a uniform color */
  createColoring(column) {
    return createColoring(this.columns[column], this.order, this.palette, () => this.update({}));
  }

  /** @param {Partial<ScatterState>} settings */
  update(settings) {
    Object.assign(this, settings);
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Returns each point's value, with NaN for an infinity, which no axis can show.
   * @param {number | null} column null for the row number
   */
  getCoordinates(column) {
    let coordinates = this.coordinateCache.get(column);
    if (coordinates) return coordinates;
    const { values } = this.columns[column ?? -1] ?? this.rowColumn;
    coordinates = new Float64Array(values.length);
    for (let i = 0; i < values.length; i++) {
      const value = values[this.order[i]];
      coordinates[i] = Number.isFinite(value) ? value : Number.NaN;
    }
    this.coordinateCache.set(column, coordinates);
    return coordinates;
  }
}
