// Figures and messages, as people read them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const FORMATS = [0, 1, 2].map((maximumFractionDigits) => new Intl.NumberFormat("en-US", { maximumFractionDigits }));
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const CALENDAR = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} value @param {0 | 1 | 2} [decimalsMax] */
export function number(value, decimalsMax = 0) {
  return FORMATS[decimalsMax].format(value);
}

/** @param {number} value @param {string} noun One whose plural takes an s. */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} charge */
export function units(charge) {
  return `${number(charge, 2)} RU`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return `${number(bytes / 1024 ** power, 1)} ${BYTE_UNITS[power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  return millis < 1000 ? `${number(millis, millis < 10 ? 2 : 0)} ms` : `${number(millis / 1000, 1)} s`;
}

/** @param {number} unixMillis */
export function timeOfDay(unixMillis) {
  return CLOCK.format(unixMillis);
}

/** With its day, unless that is today. @param {number} unixMillis */
export function moment(unixMillis) {
  const isToday = new Date(unixMillis).toDateString() === new Date().toDateString();
  return (isToday ? CLOCK : CALENDAR).format(unixMillis);
}

/** @param {unknown} error */
export function messageOf(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
}
