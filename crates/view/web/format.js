// Formatting of numbers, times and axis ticks. src/png/ticks.rs computes the same ticks.

/** @typedef {{ kind: "number" | "time" | "text", zone: string | null }} ValueType */
/** @typedef {{ value: number, label: string }} Tick */

/** A round step may be this much smaller than the ideal one: about the square root of 2. */
const STEP_TOLERANCE = 1.4;
const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;
const MEAN_MONTH_MS = 30.436875 * DAY_MS;
/** The round steps from 15 seconds to a week, in minutes. */
const MINUTE_STEPS = [0.25, 0.5, 1, 2, 5, 15, 30, 60, 180, 360, 720, 1440, 4320, 10_080];
const MONTH_STEPS = [1, 3, 6, 12];

export const MISSING_TEXT = "(missing)";

/** @param {number} count */
export const formatThousands = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun */
export const formatCount = (count, noun) =>
  `${formatThousands(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounds a `fraction` to 0% or 100%. @param {number} fraction */
export function formatPercent(fraction) {
  if (fraction > 0 && fraction < 0.005) return "<1%";
  return `${fraction < 1 ? Math.min(99, Math.round(fraction * 100)) : 100}%`;
}

/** Marks the name of a zoned column, since ticks are in UTC. @param {ValueType & { name: string }} column */
export const formatTitle = ({ name, zone }) => (zone ? `${name} (UTC)` : name);

/** Formats the shortest decimal that identifies `value` among 32-bit floats. @param {number} value */
export function formatSingle(value) {
  if (Number.isSafeInteger(value)) return `${value}`;
  for (let digits = 1; ; digits++) {
    const shortest = Number(value.toPrecision(digits));
    if (Math.fround(shortest) === value || digits === 9) return `${shortest}`;
  }
}

/**
 * Formats a computed `value` with the digits that resolve a thousandth of `spread`, or at least 4.
 * @param {number} value @param {number} spread @param {ValueType} [type]
 */
export function formatApproximate(value, spread, type) {
  if (Number.isNaN(value)) return MISSING_TEXT;
  if (type?.kind === "time") {
    const unit = spread > 10 * DAY_MS && !type.zone ? DAY_MS : spread > MINUTE_MS ? 1000 : 1;
    return formatTime(Math.round(value / unit) * unit, type.zone);
  }
  const commonDigits = spread ? Math.ceil(Math.log10(Math.abs(value) / spread)) : 3;
  return `${Number(value.toPrecision(Math.min(15, Math.max(4, commonDigits + 3))))}`;
}

/** @type {Map<string, Intl.DateTimeFormat | null>} */
const zoneFormats = new Map();

/** Returns the offset of `zone` at `time`, as `+01:00`; that of UTC for an unknown zone. @param {number} time @param {string} zone */
function getUtcOffset(time, zone) {
  if (!zoneFormats.has(zone)) {
    try {
      zoneFormats.set(
        zone,
        new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" }),
      );
    } catch {
      zoneFormats.set(zone, null);
    }
  }
  return (
    zoneFormats
      .get(zone)
      ?.format(time)
      .match(/GMT([+-][\d:]+)/)?.[1] ?? "+00:00"
  );
}

/**
 * Formats a time in `zone`, with its offset. Without a zone, midnight is just the date.
 * @param {number} time in milliseconds since the Unix epoch @param {string | null} zone
 * @param {string} [fraction] the digits of the second, as `.123456`, if there are over three
 */
export function formatTime(time, zone, fraction) {
  if (!new Date(time).toJSON()) return `${time}`;
  const offset = zone ? getUtcOffset(time, zone) : "";
  const [hours = 0, minutes = 0, seconds = 0] = offset.slice(1).split(":").map(Number);
  const shift = (offset[0] === "-" ? -1000 : 1000) * ((hours * 60 + minutes) * 60 + seconds);
  const [date, clock, milliseconds] = new Date(time + shift).toISOString().split(/[T.Z]/);
  const digits = fraction ?? (milliseconds === "000" ? "" : `.${milliseconds}`);
  return clock + digits + offset === "00:00:00" ? date : `${date} ${clock}${digits}${offset}`;
}

/** Returns 1, 2 or 5 times a power of 10. @param {number} idealStep */
function roundStep(idealStep) {
  const steps = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(idealStep)));
  return steps.find((step) => step * STEP_TOLERANCE >= idealStep) ?? idealStep;
}

/** @param {number} value @param {number} step */
function formatTick(value, step) {
  if (value === 0) return "0";
  const decimals = -Math.floor(Math.log10(step) + 1e-9);
  const exponent = Math.floor(Math.log10(Math.abs(value)));
  const isFixed = exponent >= -5 && exponent < 7;
  const digits = Math.min(20, Math.max(0, isFixed ? decimals : exponent + decimals));
  const text = isFixed ? value.toFixed(digits) : value.toExponential(digits);
  return text.replace("+", "").replaceAll("-", "−");
}

/**
 * Returns about `count` ticks from `low` to `high`, at round numbers or at round times in UTC.
 * @param {number} low @param {number} high @param {number} count @returns {Tick[]}
 */
export function computeTicks(low, high, count, isTime = false) {
  const idealStep = high / count - low / count;
  /** @param {number} start @param {number} step */
  const listMultiples = (start, step) =>
    Array.from({ length: count * 2 + 2 }, (_, i) => (Math.ceil(start / step) + i) * step);
  const isInside = (/** @type {number} */ value) => value >= low && value <= high;
  if (!isTime) {
    const step = roundStep(idealStep);
    const values = listMultiples(low, step).filter((value) => value <= high);
    return values.map((value) => ({ value, label: formatTick(value, step) }));
  }
  /** @param {number[]} values @param {string} example of a label */
  const createTicks = (values, example) =>
    values.filter(isInside).map((value) => {
      const label = new Date(value).toJSON()?.replace("T", " ").slice(0, example.length) ?? "";
      return { value, label };
    });
  /** @param {number[]} steps @param {number} unit */
  const findStep = (steps, unit) => steps.find((step) => step * unit * STEP_TOLERANCE >= idealStep);
  const minutes = findStep(MINUTE_STEPS, MINUTE_MS);
  if (minutes) {
    const step = idealStep < 10_000 ? Math.max(1, roundStep(idealStep)) : minutes * MINUTE_MS;
    const clock = step >= MINUTE_MS ? " 12:30" : step >= 1000 ? " 12:30:05" : " 12:30:05.250";
    return createTicks(listMultiples(low, step), `2024-03-01${step >= DAY_MS ? "" : clock}`);
  }
  const step =
    findStep(MONTH_STEPS, MEAN_MONTH_MS) ?? 12 * roundStep(idealStep / MEAN_MONTH_MS / 12);
  const months = listMultiples(1970 * 12 + low / MEAN_MONTH_MS - 1, step);
  const starts = months.map((month) => Date.UTC(1970, month - 1970 * 12));
  return createTicks(starts, step >= 12 ? "2024" : "2024-03");
}
