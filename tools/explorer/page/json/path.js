/** @import { Json } from "../types.js" */

/** As the store reads a path: a name is bare, or in quotes that no backslash hides. */
const SEGMENT = /\/(?:"(.*?)(?<!\\)"|'(.*?)(?<!\\)'|([^/]+))/gs;

/** The member names along a path such as `/address/"post code"`. @param {string} path */
export function namesOf(path) {
  return Array.from(path.matchAll(SEGMENT), ([, double, single, bare]) => double ?? single ?? bare.trim());
}

/** @param {Json | undefined} value @param {...string} names @returns {Json | undefined} */
export function valueAt(value, ...names) {
  for (const name of names) value = value instanceof Map ? value.get(name) : undefined;
  return value;
}

/** The text or the digits there, or else nothing. @param {Json | undefined} value @param {...string} names */
export function textAt(value, ...names) {
  const found = valueAt(value, ...names);
  if (typeof found === "string") return found;
  return found instanceof Object && "text" in found ? found.text : "";
}

/** The array there, or else an empty one. @param {Json} value @param {string} name */
export function listAt(value, name) {
  const found = valueAt(value, name);
  return Array.isArray(found) ? found : [];
}
