import { JsonNumber } from "./number.js";

/** @import { Json } from "../types.js" */

/** An array of plain values stays on one line up to this length, and one of numbers always does. */
const INLINE_LENGTH_MAX = 60;

/** Without blanks. @param {Json} value @returns {string} */
export function compact(value) {
  if (value instanceof JsonNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(compact).join(",")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${Array.from(value, ([name, member]) => `${JSON.stringify(name)}:${compact(member)}`).join(",")}}`;
}

/** Indented, for people. @param {Json} value @returns {string} */
export function pretty(value, indent = "") {
  const inner = `${indent}  `;
  /** @param {string[]} lines */
  const block = (lines) => `\n${inner}${lines.join(`,\n${inner}`)}\n${indent}`;
  if (value instanceof Map && value.size > 0) {
    return `{${block(Array.from(value, ([name, member]) => `${JSON.stringify(name)}: ${pretty(member, inner)}`))}}`;
  }
  if (!Array.isArray(value)) return compact(value);
  const elements = value.map((element) => pretty(element, inner));
  const line = elements.join(", ");
  const isShort = line.length <= INLINE_LENGTH_MAX && !line.includes("\n");
  return `[${isShort || value.every((element) => element instanceof JsonNumber) ? line : block(elements)}]`;
}
