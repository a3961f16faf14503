// DOM construction. User text is inserted only as text nodes and attribute values.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {[number, number, number]} Rgb */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  for (const child of children) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function createHtml(tag, attributes = {}, children = []) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function createSvg(tag, attributes = {}, children = []) {
  return populateElement(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );
}

/** Returns a CSS color that follows the theme. @param {Rgb} color */
export const formatColor = (color) =>
  `color-mix(in srgb, rgb(${color.join(" ")}), white var(--lift))`;

/** @param {string} text @param {string} title @param {() => void} onClick */
export function createButton(text, title, onClick) {
  const button = createHtml("button", { class: "action", title }, [text]);
  button.onclick = onClick;
  return button;
}

/**
 * @param {string} name @param {{ value: number, text: string }[]} options
 * @param {number} selected @param {(value: number) => void} onChange
 */
export function createMenu(name, options, selected, onChange) {
  const elements = options.map(({ value, text }) => createHtml("option", { value }, [text]));
  const menu = createHtml("select", { "aria-label": name }, elements);
  menu.value = `${selected}`;
  menu.onchange = () => onChange(Number(menu.value));
  return createHtml("label", { class: "menu" }, [name, menu]);
}

/** @param {string} title @param {Node | string} summary @param {string[]} warnings @param {Node[]} tools */
export function createHeader(title, summary, warnings, tools) {
  document.title = title || "isofold";
  return createHtml("header", {}, [
    createHtml("h1", {}, [title || "isofold"]),
    createHtml("p", { class: "muted", id: "summary" }, [summary]),
    ...warnings.map((warning) => createHtml("p", { class: "warning" }, [warning])),
    createHtml("div", { class: "toolbar" }, tools),
  ]);
}

/** The browser reads a download's blob asynchronously, so it is kept this long. */
const BLOB_LIFETIME_MS = 60_000;

/** @param {string} fileName @param {Blob} blob */
export function downloadBlob(fileName, blob) {
  const href = URL.createObjectURL(blob);
  createHtml("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFETIME_MS);
}
