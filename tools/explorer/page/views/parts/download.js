// Saves every result of a query as a JSON array, which `lumbung import` reads back.

import { readPage } from "../../api/query.js";
import { compact } from "../../json/print.js";
import { h } from "../../ui/dom.js";
import { size } from "../../ui/format.js";

/** @import { Container, Statement } from "../../types.js" */

/** The browser holds the whole file before it saves it. */
const FILE_BYTES_MAX = 256 << 20;
const PAGE_RESULTS_MAX = 2000;
const LINK_LIFE_MILLIS = 60_000;

/**
 * No file is saved unless it is whole.
 * @param {Container} container @param {Statement} statement @param {AbortSignal} signal
 * @param {(results: number) => void} report
 */
export async function download(container, statement, signal, report) {
  const parts = [];
  let [results, bytes, charge, token] = [0, 0, 0, /** @type {string | null} */ (null)];
  do {
    const page = await readPage(container, statement, { token, resultsMax: PAGE_RESULTS_MAX, signal });
    const part = new Blob(page.results.map((result) => `${results++ > 0 ? "," : ""}\n${compact(result)}`));
    parts.push(part);
    bytes += part.size;
    charge += page.charge;
    token = page.token;
    if (bytes > FILE_BYTES_MAX) {
      throw new Error(`The results are over ${size(FILE_BYTES_MAX)}. Save them with lumbung export or lumbung query.`);
    }
    report(results);
  } while (token);
  const href = URL.createObjectURL(new Blob(["[", ...parts, "\n]\n"], { type: "application/json" }));
  h("a", { href, download: `${container.resource.id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), LINK_LIFE_MILLIS);
  return { results, charge };
}
