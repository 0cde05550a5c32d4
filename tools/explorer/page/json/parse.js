// Reads JSON without losing a digit or the order of members, both of which JSON.parse does.

import { JsonNumber } from "./number.js";

/** @import { Json, JsonObject } from "../types.js" */

/** Far deeper than an item may be, and well within the stack. */
const DEPTH_MAX = 1000;
const BLANKS = /[ \t\n\r]*/y;
const STRING = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const WORD = /true|false|null/y;

export class JsonError extends Error {
  /** @param {string} message @param {number} offset */
  constructor(message, offset) {
    super(message);
    this.offset = offset;
  }
}

/** @param {string} text @returns {Json} */
export function parse(text) {
  let offset = 0;

  /** @param {RegExp} pattern */
  function take(pattern) {
    pattern.lastIndex = offset;
    if (!pattern.test(text)) return undefined;
    return text.slice(offset, (offset = pattern.lastIndex));
  }

  /** @param {string} character */
  function accept(character) {
    take(BLANKS);
    if (text[offset] !== character) return false;
    offset += 1;
    return true;
  }

  /** @param {string} what */
  const expected = (what) => new JsonError(`expected ${what}`, offset);

  /** @returns {string} */
  function string() {
    const start = offset;
    const quoted = take(STRING);
    if (quoted === undefined) throw new JsonError("this string has no closing quote on its line", start);
    try {
      return JSON.parse(quoted);
    } catch {
      throw new JsonError("this string has a control character or a wrong escape", start);
    }
  }

  /** @param {number} depth */
  function object(depth) {
    /** @type {JsonObject} */
    const members = new Map();
    if (accept("}")) return members;
    do {
      take(BLANKS);
      const start = offset;
      if (text[start] !== '"') throw expected("a name in double quotes");
      const name = string();
      if (members.has(name)) throw new JsonError(`the name ${JSON.stringify(name)} is repeated`, start);
      if (!accept(":")) throw expected("':'");
      members.set(name, value(depth));
    } while (accept(","));
    if (!accept("}")) throw expected("',' or '}'");
    return members;
  }

  /** @param {number} depth */
  function array(depth) {
    /** @type {Json[]} */
    const elements = [];
    if (accept("]")) return elements;
    do elements.push(value(depth));
    while (accept(","));
    if (!accept("]")) throw expected("',' or ']'");
    return elements;
  }

  /** @param {number} depth @returns {Json} */
  function value(depth) {
    if (depth > DEPTH_MAX) throw new JsonError("the value is nested too deeply", offset);
    if (accept("{")) return object(depth + 1);
    if (accept("[")) return array(depth + 1);
    if (text[offset] === '"') return string();
    const digits = take(NUMBER);
    if (digits) return new JsonNumber(digits);
    const word = take(WORD);
    if (!word) throw expected("a value");
    return word === "null" ? null : word === "true";
  }

  const whole = value(0);
  take(BLANKS);
  if (offset < text.length) throw expected("the end of the text");
  return whole;
}

/**
 * What someone means by a short entry: JSON if it is that, and otherwise text. An entry that
 * begins like a string, an array or an object must be one.
 * @param {string} entry
 */
export function parseLoosely(entry) {
  try {
    return parse(entry);
  } catch (error) {
    if (/^\s*["[{]/.test(entry)) throw error;
    return entry;
  }
}
