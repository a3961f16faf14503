// The color of each point, and the legend for it.

import { createHtml } from "../dom.js";
import { formatTitle, MISSING_TEXT } from "../format.js";
import {
  createColorBar,
  createEntry,
  createLegend,
  getColormapIndex,
  listBarTicks,
} from "../legend.js";

/** @import { Rgb } from "../dom.js" */
/** @import { Tick } from "../format.js" */
/** @import { BarScale, Column, LegendScale, Palette } from "../payload.js" */
/** @import { LegendEntry } from "../legend.js" */
/** @typedef {{ scale: LegendScale | BarScale, missingCount: number }} ColumnScale */
/** @typedef {Column & ColumnScale} ScatterColumn */
/**
 * @typedef {object} Coloring
 * @property {Uint16Array} codes for each point, an index into `colors` and `visibility`
 * @property {Rgb[]} colors
 * @property {boolean[]} visibility
 * @property {HTMLElement} legend
 * @property {Column} [column]
 * @property {LegendEntry[]} classes the named categories, by code
 * @property {() => { heading?: string, entries?: LegendEntry[], ticks?: Tick[] }} describeLegend what is shown
 */

/**
 * @param {ScatterColumn | undefined} column @param {Uint32Array} order the row of each point
 * @param {Palette} palette @param {() => void} onChange
 * @returns {Coloring}
 */
export function createColoring(column, order, palette, onChange) {
  const codes = new Uint16Array(order.length);
  if (!column)
    return {
      codes,
      colors: [palette.default],
      visibility: [true],
      legend: createHtml("div"),
      classes: [],
      describeLegend: () => ({}),
    };
  const { scale, values, missingCount } = column;
  const { getCode, colors, entries } =
    scale.kind === "bar"
      ? encodeContinuous(scale, palette)
      : encodeCategorical(column, scale, palette);
  for (let i = 0; i < order.length; i++) {
    codes[i] = Number.isFinite(values[order[i]]) ? getCode(values[order[i]]) : colors.length;
  }
  if (missingCount) entries.push(createEntry(MISSING_TEXT, missingCount, palette.missing));
  const visibility = Array(colors.length + 1).fill(true);
  const ticks = scale.kind === "bar" ? listBarTicks(scale, column) : [];
  const legend = createHtml(
    "div",
    {},
    ticks.length ? [createColorBar(palette.colormap, ticks)] : [],
  );
  if (ticks.length && column.zone)
    legend.append(createHtml("p", { class: "muted small" }, ["In UTC"]));
  const firstEntryCode = scale.kind === "bar" ? colors.length : 0;
  /** @param {boolean[]} entryVisibility */
  const onToggle = (entryVisibility) => {
    visibility.splice(firstEntryCode, entryVisibility.length, ...entryVisibility);
    onChange();
  };
  if (entries.length) legend.append(createLegend(entries, onToggle));
  const describeLegend = () => ({
    heading: formatTitle(column),
    entries: entries.filter((_, index) => visibility[firstEntryCode + index]),
    ticks,
  });
  const classes = scale.kind === "legend" ? scale.categories : [];
  return {
    codes,
    colors: [...colors, palette.missing],
    visibility,
    legend,
    column,
    classes,
    describeLegend,
  };
}

/**
 * @typedef {object} ColorEncoding
 * @property {(value: number) => number} getCode
 * @property {Rgb[]} colors
 * @property {LegendEntry[]} entries
 */

/** @param {BarScale} scale @param {Palette} palette @returns {ColorEncoding} */
function encodeContinuous({ low, high }, palette) {
  return {
    getCode: (value) => getColormapIndex(value, low, high),
    colors: palette.colormap,
    entries: [],
  };
}

/** @param {Column} column @param {LegendScale} scale @param {Palette} palette @returns {ColorEncoding} */
function encodeCategorical({ dictionary }, { categories, otherCount }, palette) {
  const codes = new Map(categories.map(({ name, value }, code) => [value ?? name, code]));
  const otherEntries = otherCount ? [createEntry("(other)", otherCount, palette.other)] : [];
  const entries = [...categories, ...otherEntries];
  return {
    getCode: (value) => codes.get(dictionary ? dictionary[value] : value) ?? categories.length,
    colors: entries.map((entry) => entry.color),
    entries,
  };
}
