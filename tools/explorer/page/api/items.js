import { parse } from "../json/parse.js";
import { textAt } from "../json/path.js";
import { compact } from "../json/print.js";
import { keyHeader, keyOf } from "./keys.js";
import { requestIn } from "./links.js";

/** @import { Container, Json, JsonObject } from "../types.js" */
/** @typedef {{ pre: string[], post: string[] }} Triggers */

export const SYSTEM_PROPERTIES = new Set(["_rid", "_self", "_etag", "_attachments", "_ts"]);

/** @param {Json} item @returns {JsonObject} */
export function withoutSystemProperties(item) {
  return new Map(item instanceof Map ? Array.from(item).filter(([name]) => !SYSTEM_PROPERTIES.has(name)) : []);
}

/** The version that is stored now. @param {Container} container @param {Json} item */
export async function readItem(container, item) {
  const answer = await requestIn(container, "GET", stepsTo(item), { headers: keyHeader(keyOf(container, item)) });
  return parse(answer.text);
}

/**
 * Creates `item`, or replaces `old` with it, provided that that is still the stored version.
 * @param {Container} container @param {Json} item @param {Json | undefined} old @param {Triggers} triggers
 */
export async function writeItem(container, item, old, triggers) {
  const options = { headers: headersOfWrite(container, old ?? item, old, triggers), body: compact(item) };
  const { text, charge } = await requestIn(container, old ? "PUT" : "POST", old ? stepsTo(old) : ["docs"], options);
  // A post-trigger can put anything in the answer's place.
  const stored = triggers.post.length > 0 ? undefined : parse(text);
  return { stored, charge };
}

/** @param {Container} container @param {Json} item @param {Triggers} triggers */
export async function deleteItem(container, item, triggers) {
  const headers = headersOfWrite(container, item, item, triggers);
  return (await requestIn(container, "DELETE", stepsTo(item), { headers })).charge;
}

/** @param {Json} item */
function stepsTo(item) {
  return ["docs", { id: textAt(item, "id"), _rid: textAt(item, "_rid") }];
}

/** @param {Container} container @param {Json} keyed @param {Json | undefined} old @param {Triggers} triggers */
function headersOfWrite(container, keyed, old, triggers) {
  return {
    ...keyHeader(keyOf(container, keyed)),
    "if-match": textAt(old, "_etag"),
    "x-ms-documentdb-pre-trigger-include": triggerList(triggers.pre),
    "x-ms-documentdb-post-trigger-include": triggerList(triggers.post),
  };
}

/** A name with a comma would run other triggers than the one that was ticked. @param {string[]} names */
function triggerList(names) {
  const unfit = names.find((name) => name.includes(","));
  if (unfit) throw new Error(`No write can run the trigger ${JSON.stringify(unfit)}, since its name has a comma.`);
  return names.join(",");
}
