// Starts a headless browser whose background networking is off.

import puppeteer from "puppeteer-core";

const FIREFOX_PREFERENCES = {
  "network.dns.disabled": true,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.prefetch-next": false,
  "app.normandy.enabled": false,
  "toolkit.telemetry.enabled": false,
};
const CHROMIUM_ARGUMENTS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  // Chromium cannot start its sandbox as root.
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];

/** @param {string} name Chromium or Firefox @param {string} executablePath */
export function launchBrowser(name, executablePath) {
  const options =
    name === "Firefox"
      ? { browser: "firefox", extraPrefsFirefox: FIREFOX_PREFERENCES }
      : { browser: "chrome", args: CHROMIUM_ARGUMENTS };
  return puppeteer.launch({
    executablePath,
    defaultViewport: { width: 1280, height: 800 },
    ...options,
  });
}
