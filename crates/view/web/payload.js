// Decodes the payload that src/page/encoded_array.rs and column_sample.rs write.

import { formatSingle, formatTime, MISSING_TEXT } from "./format.js";

/** @import { Rgb } from "./dom.js" */
/** @typedef {{ type: keyof typeof ARRAY_TYPES, planes: string[] }} EncodedArray */
/** @typedef {{ name: string, shortName: string, value: number | null, rowCount: number, color: Rgb }} Category */
/** @typedef {{ kind: "legend", categories: Category[], otherCount: number }} LegendScale */
/** @typedef {{ kind: "bar", low: number, high: number, clipped: boolean }} BarScale */
/** @typedef {{ default: Rgb, missing: Rgb, other: Rgb, colormap: Rgb[], categories: Rgb[] }} Palette */
/**
 * @typedef {object} EncodedColumn
 * @property {string} name
 * @property {"number" | "time" | "text"} kind
 * @property {string | null} zone
 * @property {"double" | "single" | "rounded"} precision
 * @property {number} origin the offset to add to each of `values`
 * @property {EncodedArray} values
 * @property {EncodedArray | null} texts the input's form of each number or time
 * @property {EncodedArray | null} dictionary
 */
/**
 * @typedef {object} Column
 * @property {string} name
 * @property {EncodedColumn["kind"]} kind
 * @property {string | null} zone
 * @property {Float64Array} values codes in `dictionary` for text; NaN if missing
 * @property {string[] | null} dictionary
 * @property {(index: number) => string | null} getText a cell as a file would hold it
 * @property {(index: number) => string} formatCell a cell as the page displays it
 */

const ARRAY_TYPES = { u8: Uint8Array, u32: Uint32Array, f32: Float32Array, f64: Float64Array };

/** @returns {unknown} */
export const readPayload = () => JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @param {string} base64 */
async function decodePlane(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {EncodedArray} encoded */
export async function decodeArray({ type, planes }) {
  const bytes = await Promise.all(planes.map(decodePlane));
  const interleaved = new Uint8Array(bytes.length * bytes[0].length);
  bytes.forEach((plane, byte) => {
    for (let i = 0; i < plane.length; i++) interleaved[i * bytes.length + byte] = plane[i];
  });
  return new ARRAY_TYPES[type](interleaved.buffer);
}

/** @param {EncodedArray} encoded @returns {Promise<unknown>} */
export const decodeJson = async (encoded) =>
  JSON.parse(new TextDecoder().decode(await decodeArray(encoded)));

/** Decodes delta-encoded row indices. @param {EncodedArray} deltas */
export async function decodeIndices(deltas) {
  const indices = new Float64Array(await decodeArray(deltas));
  for (let i = 1; i < indices.length; i++) indices[i] += indices[i - 1];
  return indices;
}

/** Returns the index of `value` in `sorted`, or -1. @param {Float64Array} sorted @param {number} value */
export function findSorted(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === value ? low : -1;
}

/**
 * @param {Float64Array} values row numbers
 * @param {({ name: string } | null)[]} otherColumns whose names the column must not repeat
 * @returns {Column}
 */
export function createIndexColumn(values, otherColumns) {
  const isNameTaken = otherColumns.some((column) => column?.name.toLowerCase() === "row");
  const getText = (/** @type {number} */ index) => `${values[index]}`;
  return {
    name: isNameTaken ? "row number" : "row",
    kind: "number",
    zone: null,
    values,
    dictionary: null,
    getText,
    formatCell: getText,
  };
}

/** @param {EncodedColumn} encoded @returns {Promise<Column>} */
export async function decodeColumn({ name, kind, zone, precision, origin, ...encoded }) {
  const values = new Float64Array(await decodeArray(encoded.values));
  if (origin) for (let i = 0; i < values.length; i++) values[i] += origin;
  const [dictionary, texts] = /** @type {(string[] | null)[]} */ (
    await Promise.all(
      [encoded.dictionary, encoded.texts].map((array) => array && decodeJson(array)),
    )
  );
  /** @param {number} index */
  const getText = (index) => {
    const [value, text] = [values[index], texts?.[index]];
    if (Number.isNaN(value)) return null;
    if (dictionary) return dictionary[value];
    if (text && (!zone || zone === "UTC")) return text;
    if (text) {
      // `text` is in UTC, and has the digits below a millisecond.
      const fraction = text.match(/\.\d+/)?.[0] ?? "";
      return formatTime(Date.parse(text.replace(fraction, "")), zone, fraction);
    }
    if (kind === "time") return formatTime(value, zone);
    if (precision !== "rounded") return precision === "single" ? formatSingle(value) : `${value}`;
    // The offset from the origin has 6 reliable digits.
    const commonDigits = Math.floor(Math.log10(Math.abs(value / (value - origin)))) || 0;
    return `${Number(value.toPrecision(Math.max(1, Math.min(15, 6 + commonDigits))))}`;
  };
  /** @param {number} index */
  const formatCell = (index) => {
    const text = getText(index);
    return text === null ? MISSING_TEXT : precision === "rounded" ? `≈${text}` : text;
  };
  return { name, kind, zone, values, dictionary, getText, formatCell };
}

/** Returns a deterministic pseudorandom permutation of `count` indices. @param {number} count */
export function createPermutation(count) {
  const order = new Uint32Array(count);
  let state = 1;
  for (let i = 0; i < count; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    const swapIndex = Math.floor((state / 2 ** 32) * (i + 1));
    order[i] = order[swapIndex];
    order[swapIndex] = i;
  }
  return order;
}
