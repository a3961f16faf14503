// Finds the rows that match a query.

import { createHtml } from "./dom.js";

/** @import { Column } from "./payload.js" */

/** Searching a million rows on every key would delay typing. */
const SEARCH_DELAY_MS = 150;

/** @param {(query: string) => void} onSearch */
export function createSearchBox(onSearch) {
  const input = createHtml("input", {
    type: "search",
    placeholder: "Search, or column:value",
    "aria-label": "Search",
  });
  let timeout = 0;
  input.oninput = () => {
    clearTimeout(timeout);
    timeout = setTimeout(() => onSearch(input.value.trim()), SEARCH_DELAY_MS);
  };
  return input;
}

/**
 * Returns 1 for each row that has text containing `query`, a number equal to it, or a time that
 * starts with it, ignoring case. `NAME:VALUE` searches only the columns of that name.
 * @param {string} query @param {Column[]} columns which all have the same rows
 */
export function findMatches(query, columns) {
  const lowerQuery = query.toLowerCase();
  const named = columns.filter(({ name }) => lowerQuery.startsWith(`${name.toLowerCase()}:`));
  const matches = new Uint8Array(columns[0].values.length);
  for (const column of named.length ? named : columns) {
    const text = lowerQuery.slice(named.length ? column.name.length + 1 : 0).trim();
    const isMatch = text && createMatcher(column, text);
    if (isMatch) for (let i = 0; i < matches.length; i++) if (isMatch(i)) matches[i] = 1;
  }
  return matches;
}

/** Returns null if no cell can match. @param {Column} column @param {string} text in lower case */
function createMatcher({ kind, values, dictionary, getText }, text) {
  /** @param {number} index */
  const getLowerText = (index) => getText(index)?.toLowerCase() ?? "";
  if (dictionary) {
    const isMatch = dictionary.map((entry) => entry.toLowerCase().includes(text));
    return (/** @type {number} */ index) => isMatch[values[index]];
  }
  if (kind === "time") {
    if (!/^\d{4}(-|$)/.test(text)) return null;
    const [prefix, year] = [text.replace("t", " "), Number(text.slice(0, 4))];
    // Formatting is slow, so it is skipped for distant years. A zone shifts the year by at most 1.
    return (/** @type {number} */ index) =>
      Math.abs(new Date(values[index]).getUTCFullYear() - year) <= 1 &&
      getLowerText(index).replace("t", " ").startsWith(prefix);
  }
  if (/^-?inf(inity)?$/.test(text))
    return (/** @type {number} */ index) =>
      values[index] === (text.startsWith("-") ? -Infinity : Infinity);
  const number = Number(text);
  if (Number.isNaN(number)) return null;
  // Distinct integers and decimals of over 15 digits may be the same `f64`.
  const isLong = /^-?[1-9][\d.]*$/.test(text) && trimZeros(text).replace(/\D/g, "").length > 15;
  // The stored value may be an `f32`, so the displayed text decides.
  return (/** @type {number} */ index) =>
    Math.abs(values[index] - number) <= Math.abs(number) * 1e-5 &&
    (isLong
      ? trimZeros(getLowerText(index)) === trimZeros(text)
      : Number(getText(index)) === number);
}

/** Removes the trailing zeros of a fraction. @param {string} decimal */
const trimZeros = (decimal) => (decimal.includes(".") ? decimal.replace(/\.?0*$/, "") : decimal);
