// The entry point of a scatter plot page.

import { createButton, createHeader, createHtml } from "../dom.js";
import { formatCount, formatThousands } from "../format.js";
import { MIN_DRAG_DISTANCE } from "../gestures.js";
import { readPayload } from "../payload.js";
import { createSearchBox, findMatches } from "../search.js";
import { createRowTable, Drawer, downloadCsv, listIndices } from "../table.js";
import { themeButton } from "../theme.js";
import { pinTooltip, showTooltip, unpinTooltip } from "../tooltip.js";
import { createAxisMenus, createColorMenu, createToggle, createToolButtons } from "./controls.js";
import { createCurveChart } from "./curves.js";
import { Panel } from "./panel.js";
import { saveSnapshot } from "./snapshot.js";
import { decodeScatterData, ScatterState } from "./state.js";

/** @import { ScatterPayload } from "./state.js" */

/** The selected rows that the table lists. The download has all of them. */
const MAX_TABLE_ROWS = 200;

const payload = /** @type {ScatterPayload} */ (readPayload());
const state = new ScatterState(payload, await decodeScatterData(payload));
const searchBox = createSearchBox((query) =>
  setSelection(query ? findMatches(query, state.tableColumns) : null),
);
const drawer = new Drawer(() => {
  pinPoint(-1);
  selectByPointer(null);
});
const panels = payload.frames.map((frame) => new Panel(frame, state, selectByPointer));

/** @param {Uint8Array | null} selection */
function selectByPointer(selection) {
  searchBox.value = "";
  setSelection(selection);
}

/** @param {Uint8Array | null} selection 1 for each selected row */
function setSelection(selection) {
  const rows = selection ? listIndices(selection) : [];
  state.update({ selection });
  if (!selection) return drawer.hide();
  const listed = rows.slice(0, MAX_TABLE_ROWS);
  const table = createRowTable(state.tableColumns, listed);
  for (const [index, line] of [...table.tBodies[0].rows].entries()) {
    line.onmouseenter = () => markPoint(state.order.indexOf(listed[index]));
    line.onmouseleave = () => markPoint(-1);
  }
  const heading = [
    `${formatCount(rows.length, "row")} selected`,
    selection.length < payload.rowCount ? " from the page's sample" : "",
    listed.length < rows.length ? ` · first ${formatThousands(listed.length)} shown` : "",
  ];
  const download = createButton("Download CSV", "Download all the selected rows", () =>
    downloadCsv("selection.csv", state.tableColumns, rows),
  );
  drawer.show(heading.join(""), table, [download]);
}

/** @param {number} point -1 for none */
function markPoint(point) {
  for (const panel of panels) panel.moveMarker(panel.hoverMarker, point);
}

/** @param {number} point */
function describePoint(point) {
  const row = state.order[point];
  return {
    pairs: state.tableColumns.map((column) => [column.name, column.formatCell(row)]),
    image: state.images?.createCanvas([state.rowColumn.values[row]]),
  };
}

/** @param {number} point -1 for none @param {MouseEvent} [event] */
function pinPoint(point, event) {
  for (const panel of panels) {
    panel.pinnedPoint = point;
    panel.moveMarker(panel.pinMarker, point);
  }
  if (point >= 0 && event) pinTooltip(event, describePoint(point), () => pinPoint(-1));
  else unpinTooltip();
}

for (const panel of panels) {
  const { canvas, points } = panel;
  let pressPosition = [0, 0];
  canvas.onmousemove = (event) => {
    const point = event.buttons ? -1 : points.pickPoint(event.offsetX, event.offsetY);
    markPoint(point);
    if (point >= 0 && point !== panel.pinnedPoint) showTooltip(event, describePoint(point));
  };
  canvas.onmouseleave = () => markPoint(-1);
  canvas.addEventListener("pointerdown", (event) => {
    pressPosition = [event.x, event.y];
  });
  canvas.onclick = (event) => {
    const distance = Math.hypot(event.x - pressPosition[0], event.y - pressPosition[1]);
    if (distance >= MIN_DRAG_DISTANCE) return;
    // The second click of a double click, which resets the view, undoes the first.
    pinPoint(event.detail > 1 ? -1 : points.pickPoint(event.offsetX, event.offsetY), event);
  };
}

const panelsPerRow = panels.length === 4 ? 2 : Math.min(3, panels.length);
const style = `--columns: ${panelsPerRow}; --rows: ${Math.ceil(panels.length / panelsPerRow)}`;
const figures = panels.map((panel) => panel.element);
const { title, curves, warnings, palette } = payload;
if (curves.length) figures.push(createCurveChart(curves, palette.categories));
const main = createHtml("main", { style, class: curves.length ? "with-curves" : "" }, figures);
// The color bar of a column would be mistaken for that of the density.
state.addEventListener("change", () =>
  document.body.classList.toggle("density", state.isDensityShown && !state.selection),
);
const summary = formatCount(payload.rowCount, "row");
const tools = [
  createToolButtons(state),
  createButton("Fit", "Fit the view to the selection, or to the classes that are shown", () => {
    for (const panel of panels) panel.fitView(state.selection ? "selected" : "inliers");
  }),
  createToggle(state, "isDensityShown", "Density", "Show the number of points in each cell"),
  createToggle(state, "areNamesShown", "Names", "Show the names of points and classes"),
  createButton("Save image", "Save this view as a PNG file", () => {
    const outsideCount = Math.max(...panels.map((panel) => panel.points.outsideCount));
    const outside = outsideCount ? [`${formatThousands(outsideCount)} out of view`] : [];
    const subtitle = [summary, ...warnings, ...outside].join(" · ");
    saveSnapshot(
      title,
      subtitle,
      main,
      state.isDensityShown ? null : state.coloring,
      palette.colormap,
    );
  }),
  themeButton,
];
document.body.append(
  createHeader(title, summary, warnings, tools),
  main,
  drawer.element,
  createHtml("aside", {}, [
    searchBox,
    ...createAxisMenus(state, panels),
    createColorMenu(state, payload.colorColumn ?? -1),
    state.coloring.legend,
  ]),
);
