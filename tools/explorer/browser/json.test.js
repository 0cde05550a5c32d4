// The page's own reading of JSON and of key paths, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { parse, parseLoosely } from "../page/json/parse.js";
import { namesOf } from "../page/json/path.js";
import { compact, pretty } from "../page/json/print.js";

test("digits and the order of members survive reading and printing", () => {
  const text = '{"b":18446744073709551615,"2":[-0,1.0,1e400],"1":{"__proto__":"\\"\\n😀"},"":[[],{},null,true]}';
  assert.equal(compact(parse(text)), text);
  assert.equal(compact(parse(pretty(parse(text)))), text);
});

test("what is not JSON is refused at its place", () => {
  const faults = {
    '{"a":1,}': 7,
    '{"a":1,"a":2}': 7,
    "[01]": 2,
    '["\\x"]': 1,
    '"open': 0,
    "1 2": 2,
    "": 0,
    "{a:1}": 1,
    "[NaN]": 1,
  };
  for (const [text, offset] of Object.entries(faults)) assert.throws(() => parse(text), { offset }, text);
  assert.throws(() => parse("[".repeat(100_000)), /nested too deeply/);
});

test("a short entry is JSON if it can be, and otherwise text", () => {
  assert.deepEqual(["7", '"7"', "007", "true", "red rice", "{}"].map(parseLoosely).map(compact), [
    "7",
    '"7"',
    '"007"',
    "true",
    '"red rice"',
    "{}",
  ]);
  assert.throws(() => parseLoosely("[1, 2"));
});

test("a path's names may be in quotes", () => {
  assert.deepEqual(namesOf(`/a/"b/c d"/'e"'/ f /`), ["a", "b/c d", 'e"', "f"]);
});
