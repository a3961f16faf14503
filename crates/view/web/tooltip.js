// The tooltip that follows the pointer, and the one that a click pins.

import { createButton, createHtml } from "./dom.js";

/** @typedef {{ pairs: string[][], image?: HTMLElement | null }} TooltipContent */
/** @typedef {{ clientX: number, clientY: number }} Anchor */

/** In pixels: the distance from the pointer, and from the edges of the window. */
const POINTER_MARGIN = 16;
const WINDOW_MARGIN = 4;

const tooltip = createHtml("div", { class: "tooltip", role: "tooltip", hidden: "" });
const pinnedTooltip = createHtml("div", { class: "tooltip pinned", role: "dialog", hidden: "" });
pinnedTooltip.ariaLabel = "Pinned row";
document.body.append(pinnedTooltip, tooltip);

// These run before an element's own handler, so the tooltip stays only while one shows it again.
for (const eventType of ["mousemove", "mouseout", "pointerdown", "wheel", "scroll", "keydown"])
  addEventListener(eventType, hideTooltip, { capture: true, passive: true });
for (const eventType of ["blur", "resize"]) addEventListener(eventType, hideTooltip);

/** @param {HTMLElement} element @param {TooltipContent} content */
function fillTooltip(element, { pairs, image }) {
  const entries = pairs.map(([name, value]) =>
    createHtml("div", {}, [createHtml("dt", {}, [name]), createHtml("dd", {}, [value])]),
  );
  element.replaceChildren(image ?? "", createHtml("dl", {}, entries));
  Object.assign(element.style, { left: 0, top: 0 });
  element.hidden = false;
  return entries;
}

/** @param {HTMLElement} element @param {Anchor} anchor */
function positionTooltip(element, { clientX, clientY }) {
  const { width, height } = element.getBoundingClientRect();
  const fitsRight = clientX + POINTER_MARGIN + width < document.documentElement.clientWidth;
  const left = fitsRight ? clientX + POINTER_MARGIN : clientX - POINTER_MARGIN - width;
  const top = Math.min(clientY + POINTER_MARGIN, innerHeight - height - WINDOW_MARGIN);
  Object.assign(element.style, { left: `${Math.max(0, left)}px`, top: `${Math.max(0, top)}px` });
}

/** Shows as much of `content` as fits in the window. @param {Anchor} anchor @param {TooltipContent} content */
export function showTooltip(anchor, content) {
  const entries = fillTooltip(tooltip, content);
  if (tooltip.scrollHeight > tooltip.clientHeight) {
    const footer = createHtml("p", { class: "muted small" }, ["…"]);
    tooltip.append(footer);
    const maxBottom = tooltip.clientHeight - 2 * footer.offsetHeight;
    const overflowing = entries.filter((entry) => entry.getBoundingClientRect().bottom > maxBottom);
    for (const entry of overflowing) entry.remove();
    footer.textContent = `${overflowing.length} more; click to see all`;
  }
  positionTooltip(tooltip, anchor);
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * Shows all of `content` until `unpinTooltip`. Its text can be selected and scrolled.
 * @param {Anchor} anchor @param {TooltipContent} content @param {() => void} onClose
 */
export function pinTooltip(anchor, content, onClose) {
  hideTooltip();
  fillTooltip(pinnedTooltip, content);
  pinnedTooltip.prepend(createButton("×", "Close", onClose));
  positionTooltip(pinnedTooltip, anchor);
}

export function unpinTooltip() {
  pinnedTooltip.hidden = true;
}
