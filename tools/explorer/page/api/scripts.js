import { parse } from "../json/parse.js";
import { compact } from "../json/print.js";
import { listAll } from "./client.js";
import { keyHeader } from "./keys.js";
import { linkIn, requestIn } from "./links.js";
import { readPage } from "./query.js";

/** @import { Container, Json, Resource, Script, ScriptKind } from "../types.js" */
/** @typedef {Script & Resource} StoredScript */
/** @typedef {{ value: Json | undefined, log: string, charge: number }} Output */

const LISTS = { sprocs: "StoredProcedures", triggers: "Triggers", udfs: "UserDefinedFunctions" };
/** As the SQL lexer reads one. */
const IDENTIFIER = /^[\p{Alphabetic}_][\p{Alphabetic}\p{N}_]*$/u;

/** @param {Container} container @param {ScriptKind} kind @returns {Promise<StoredScript[]>} */
export function listScripts(container, kind) {
  return listAll(linkIn(container, kind), LISTS[kind]);
}

/**
 * The version that is stored now.
 * @param {Container} container @param {ScriptKind} kind @param {StoredScript} script @returns {Promise<StoredScript>}
 */
export async function readScript(container, kind, script) {
  return JSON.parse((await requestIn(container, "GET", [kind, script])).text);
}

/**
 * Creates `script`, or replaces `old` with it, provided that that is still the stored version.
 * @param {Container} container @param {ScriptKind} kind @param {Script} script @param {StoredScript} [old]
 * @returns {Promise<StoredScript>}
 */
export async function writeScript(container, kind, script, old) {
  if (kind === "udfs" && !old) checkCallable(script);
  const options = { headers: { "if-match": old?._etag }, body: JSON.stringify(script) };
  return JSON.parse((await requestIn(container, old ? "PUT" : "POST", old ? [kind, old] : [kind], options)).text);
}

/** @param {Container} container @param {ScriptKind} kind @param {StoredScript} script */
export async function deleteScript(container, kind, script) {
  await requestIn(container, "DELETE", [kind, script], { headers: { "if-match": script._etag } });
}

/**
 * @param {Container} container @param {StoredScript} script @param {Json[]} key @param {Json[]} values
 * @returns {Promise<Output>}
 */
export async function runProcedure(container, script, key, values) {
  const { text, headers, charge } = await requestIn(container, "POST", ["sprocs", script], {
    headers: { ...keyHeader(key), "x-ms-documentdb-script-enable-logging": "true" },
    body: compact(values),
  });
  const log = decodeURIComponent(headers.get("x-ms-documentdb-script-log-results") ?? "");
  return { value: text ? parse(text) : undefined, log, charge };
}

/** @param {Container} container @param {StoredScript} script @param {Json[]} values @returns {Promise<Output>} */
export async function callFunction(container, script, values) {
  checkCallable(script);
  const parameters = new Map(values.map((value, place) => [`@argument${place}`, value]));
  const text = `SELECT VALUE udf.${script.id}(${Array.from(parameters.keys()).join(", ")})`;
  const { results, charge } = await readPage(container, { text, parameters }, { resultsMax: 1 });
  return { value: results[0], log: "", charge };
}

/** A function's name becomes part of a query's text, where any other would be read as SQL. @param {Script} script */
function checkCallable({ id }) {
  if (IDENTIFIER.test(id)) return;
  const rule = "A function's name has only letters, digits and underscores, and does not begin with a digit.";
  throw new Error(`No query can call ${JSON.stringify(id)}. ${rule}`);
}
