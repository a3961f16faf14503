// The buttons and menus of a scatter plot.

import { createButton, createHtml, createMenu } from "../dom.js";

/** @import { Panel } from "./panel.js" */
/** @import { ScatterState } from "./state.js" */

/** The values of an axis menu that are not column indices. */
const ROW_AXIS = -1;
const NO_AXIS = -2;

/** @param {ScatterState} state */
export function createToolButtons(state) {
  const tools = /** @type {const} */ ([
    ["pan", "Pan", "Drag to pan or rotate"],
    ["box", "Box", "Drag to select a rectangle"],
    ["lasso", "Lasso", "Drag around the points to select"],
  ]);
  const buttons = tools.map(([tool, text, title]) =>
    createStateButton(
      state,
      text,
      title,
      () => state.tool === tool,
      () => ({ tool }),
    ),
  );
  return createHtml("div", { class: "button-group", role: "group", "aria-label": "Tool" }, buttons);
}

/** @param {ScatterState} state @param {"isDensityShown" | "areNamesShown"} key @param {string} text @param {string} title */
export const createToggle = (state, key, text, title) =>
  createStateButton(
    state,
    text,
    title,
    () => state[key],
    () => ({ [key]: !state[key] }),
  );

/**
 * @param {ScatterState} state @param {string} text @param {string} title
 * @param {() => boolean} isPressed @param {() => Partial<ScatterState>} getSettings
 */
function createStateButton(state, text, title, isPressed, getSettings) {
  const button = createButton(text, title, () => state.update(getSettings()));
  const updateButton = () => {
    button.ariaPressed = `${isPressed()}`;
  };
  state.addEventListener("change", updateButton);
  updateButton();
  return button;
}

/** @param {ScatterState} state @param {(column: NonNullable<ScatterState["columns"][0]>) => boolean} isListed */
const listColumnOptions = ({ columns }, isListed) =>
  columns.flatMap((column, value) =>
    column && isListed(column) ? [{ value, text: column.name }] : [],
  );

/** @param {ScatterState} state @param {number} initialColumn */
export function createColorMenu(state, initialColumn) {
  const options = [{ value: -1, text: "(none)" }, ...listColumnOptions(state, () => true)];
  return createMenu("Color", options, initialColumn, (column) => {
    const coloring = state.createColoring(column);
    state.coloring.legend.replaceWith(coloring.legend);
    state.update({ coloring });
  });
}

/** Creates the menus that choose the axes of any of `panels`. @param {ScatterState} state @param {Panel[]} panels */
export function createAxisMenus(state, panels) {
  const columnOptions = listColumnOptions(state, (column) => column.kind !== "text");
  const options = [...columnOptions, { value: ROW_AXIS, text: state.rowColumn.name }];
  const menus = createHtml("div", { class: "menus" });
  /** @param {Panel} panel */
  const showMenus = (panel) => {
    const getValues = () => panel.defaultAxes.map((axis) => axis.column ?? ROW_AXIS);
    const createAxisMenu = (/** @type {string} */ name, /** @type {number} */ axis) => {
      const choices = axis < 2 ? options : [{ value: NO_AXIS, text: "(none)" }, ...options];
      return createMenu(name, choices, getValues()[axis] ?? NO_AXIS, (value) => {
        const values = getValues()
          .toSpliced(axis, 1, value)
          .filter((value) => value !== NO_AXIS);
        panel.setColumns(values.map((value) => (value === ROW_AXIS ? null : value)));
        // The panel keeps its axes if no point has the new ones.
        if ((getValues()[axis] ?? NO_AXIS) !== value) showMenus(panel);
      });
    };
    menus.replaceChildren(...["X", "Y", "Z"].map(createAxisMenu));
  };
  showMenus(panels[0]);
  if (panels.length === 1) return [menus];
  const captions = panels.map((panel, value) => ({ value, text: panel.title || `${value + 1}` }));
  return [createMenu("Panel", captions, 0, (index) => showMenus(panels[index])), menus];
}
