// The light and dark themes. A page opens in the system's theme.

import { createButton } from "./dom.js";

/** The colors that canvases use, from page.css. */
export const COLORS = { text: "", muted: "", axis: "", grid: "", surface: "" };
/** The fraction of white in the colors of the data, which keeps dark ones visible. */
export let colorLift = 0;

const systemPreference = matchMedia("(prefers-color-scheme: dark)");
export const themeButton = createButton("Dark", "Switch between the light and dark themes", () =>
  setTheme(themeButton.ariaPressed !== "true"),
);

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  themeButton.ariaPressed = `${isDark}`;
  const style = getComputedStyle(document.documentElement);
  for (const name of /** @type {(keyof typeof COLORS)[]} */ (Object.keys(COLORS)))
    COLORS[name] = style.getPropertyValue(`--${name}`);
  colorLift = Number.parseFloat(style.getPropertyValue("--lift")) / 100;
  dispatchEvent(new Event("themechange"));
}

systemPreference.onchange = () => setTheme(systemPreference.matches);
setTheme(systemPreference.matches);
