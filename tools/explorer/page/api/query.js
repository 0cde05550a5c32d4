import { parse } from "../json/parse.js";
import { listAt } from "../json/path.js";
import { compact } from "../json/print.js";
import { keyHeader } from "./keys.js";
import { requestIn } from "./links.js";

/** @import { Container, Page, Statement } from "../types.js" */

/**
 * @param {Container} container
 * @param {Statement} statement
 * @param {{ token?: string | null, resultsMax: number, signal?: AbortSignal }} place
 * @returns {Promise<Page>}
 */
export async function readPage(container, { text, parameters, key }, { token, resultsMax, signal }) {
  const bound = Array.from(parameters ?? [], ([name, value]) => `{"name":${compact(name)},"value":${compact(value)}}`);
  const answer = await requestIn(container, "POST", ["docs"], {
    signal,
    body: `{"query":${compact(text)},"parameters":[${bound.join(",")}]}`,
    headers: {
      ...keyHeader(key),
      "x-ms-documentdb-isquery": "true",
      "x-ms-documentdb-populatequerymetrics": "true",
      "x-ms-max-item-count": String(resultsMax),
      "x-ms-continuation": token,
      "x-lumbung-merge": "true",
      "x-lumbung-explain": "true",
    },
  });
  const { headers, charge, throttledMillis } = answer;
  return {
    results: listAt(parse(answer.text), "Documents"),
    token: headers.get("x-ms-continuation"),
    charge,
    throttledMillis,
    serverMillis: Number(
      /totalExecutionTimeInMs=([\d.]+)/.exec(headers.get("x-ms-documentdb-query-metrics") ?? "")?.[1],
    ),
    explanation: JSON.parse(decodeURIComponent(headers.get("x-lumbung-explain") ?? "")),
  };
}

/** Where in `text` a message says that the fault is, if it does. @param {string} message @param {string} text */
export function offsetOfFault(message, text) {
  const place = /^line (\d+), column (\d+):/i.exec(message);
  if (!place) return undefined;
  const lines = text.split("\n", Number(place[1]));
  // The server counts characters, and JavaScript UTF-16 units.
  const before = Array.from(lines.pop() ?? "").slice(0, Number(place[2]) - 1);
  return [...lines, before.join("")].join("\n").length;
}
