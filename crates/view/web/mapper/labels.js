// The names, colors and legend entries of the labels. Code 0 is a missing label.

import { MISSING_TEXT } from "../format.js";
import { createEntry } from "../legend.js";
import { decodeArray, decodeJson } from "../payload.js";

/** @import { Column, EncodedArray, Palette } from "../payload.js" */
/** @typedef {{ name: string, dictionary: EncodedArray, shortNames: EncodedArray, codes: EncodedArray }} EncodedLabels */
/** @typedef {Awaited<ReturnType<typeof decodeLabels>>} Labels */

/** @param {EncodedLabels} encoded @param {Palette} palette */
export async function decodeLabels(encoded, palette) {
  const decodeNames = async (/** @type {EncodedArray} */ array) =>
    [MISSING_TEXT].concat(/** @type {string[]} */ (await decodeJson(array)));
  const [names, shortNames] = await Promise.all(
    [encoded.dictionary, encoded.shortNames].map(decodeNames),
  );
  const codes = new Float64Array(await decodeArray(encoded.codes));
  const counts = names.map(() => 0);
  for (const code of codes) counts[code]++;

  // Only the most frequent labels have colors, so that no two share one.
  const listed = [...names.keys()]
    .slice(1)
    .sort((a, b) => counts[b] - counts[a])
    .slice(0, palette.categories.length)
    .sort((a, b) => a - b);
  const entries = listed.map((code, index) => ({
    ...createEntry(names[code], counts[code], palette.categories[index]),
    shortName: shortNames[code],
  }));
  const otherCount = entries.reduce(
    (rest, entry) => rest - entry.rowCount,
    codes.length - counts[0],
  );
  /** For each code, its index in `entries`. */
  const entryIndices = names.map(() => entries.length);
  for (const [index, code] of listed.entries()) entryIndices[code] = index;
  if (otherCount) entries.push(createEntry("(other)", otherCount, palette.other));
  if (counts[0])
    entryIndices[0] = entries.push(createEntry(MISSING_TEXT, counts[0], palette.missing)) - 1;

  /** @type {Column} */
  const column = {
    name: encoded.name,
    kind: "text",
    zone: null,
    values: codes,
    dictionary: names,
    getText: (row) => (codes[row] ? names[codes[row]] : null),
    formatCell: (row) => names[codes[row]],
  };
  const getColor = (/** @type {number} */ code) => entries[entryIndices[code]].color;
  return { names, shortNames, codes, entries, entryIndices, column, getColor };
}
