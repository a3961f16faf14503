// Legends and color bars.

import { createHtml, formatColor } from "./dom.js";
import { computeTicks, formatApproximate, formatThousands } from "./format.js";

/** @import { Rgb } from "./dom.js" */
/** @import { Tick, ValueType } from "./format.js" */
/** @typedef {{ name: string, shortName: string, rowCount: number, color: Rgb }} LegendEntry */

/** @param {string} name @param {number} rowCount @param {Rgb} color @returns {LegendEntry} */
export const createEntry = (name, rowCount, color) => ({ name, shortName: name, rowCount, color });

/**
 * Creates a legend in which a click toggles an entry and a double click isolates it.
 * @param {LegendEntry[]} entries
 * @param {(visibility: boolean[]) => void} onChange
 */
export function createLegend(entries, onChange) {
  let visibility = entries.map(() => true);
  /** @param {boolean[]} next */
  const setVisibility = (next) => {
    visibility = next;
    for (const [index, button] of buttons.entries()) button.ariaPressed = `${visibility[index]}`;
    onChange(visibility);
  };
  const buttons = entries.map(({ name, shortName, rowCount, color }, index) => {
    const button = createHtml("button", { class: "entry", title: name, "aria-pressed": "true" }, [
      createHtml("span", { class: "swatch", style: `background: ${formatColor(color)}` }),
      createHtml("span", { class: "name", dir: "auto" }, [shortName]),
      createHtml("span", { class: "muted small" }, [formatThousands(rowCount)]),
    ]);
    button.onclick = () => setVisibility(visibility.with(index, !visibility[index]));
    button.ondblclick = () => {
      const isIsolated = visibility.every((isVisible, other) => isVisible === (other === index));
      setVisibility(visibility.map((_, other) => isIsolated || other === index));
    };
    return button;
  });
  const hint = createHtml("p", { class: "muted small" }, [
    "Click to hide, double-click to isolate.",
  ]);
  return createHtml("div", { class: "legend" }, [...buttons, hint]);
}

/**
 * Returns the ticks of a color bar, with values from 0 at the bottom to 1 at the top.
 * @param {{ low: number, high: number, clipped: boolean }} scale @param {ValueType} type
 * @returns {Tick[]}
 */
export function listBarTicks({ low, high, clipped }, type) {
  /** @param {number} value */
  const formatEnd = (value) => formatApproximate(value, high - low, type);
  if (low === high) return [{ value: 0, label: formatEnd(low) }];
  if (clipped)
    return [`≤ ${formatEnd(low)}`, `≥ ${formatEnd(high)}`].map((label, value) => ({
      value,
      label,
    }));
  const ticks = computeTicks(low, high, 5, type.kind === "time");
  return ticks.map(({ value, label }) => ({ value: (value - low) / (high - low), label }));
}

/** @param {Rgb[]} colormap @param {Tick[]} ticks from `listBarTicks` */
export function createColorBar(colormap, ticks) {
  const labels = ticks.map(({ value, label }) =>
    createHtml("span", { style: `bottom: ${value * 100}%` }, [label]),
  );
  const style = `background: linear-gradient(to top, ${colormap.map(formatColor).join()})`;
  return createHtml("div", { class: "color-bar muted small", style }, labels);
}

/** Returns the index of `value` in a colormap of 256 colors. @param {number} value @param {number} low @param {number} high */
export function getColormapIndex(value, low, high) {
  return Math.max(0, Math.min(255, Math.floor(((value - low) / (high - low)) * 256) || 0));
}
