// What changes while one looks.

import { parse } from "../json/parse.js";
import { listAt } from "../json/path.js";
import { hasStatus, requestJson } from "./client.js";
import { keyHeader } from "./keys.js";
import { requestIn } from "./links.js";

/** @import { Activity, Cluster, Container, Json, Tree } from "../types.js" */

/**
 * @typedef {object} FeedPosition
 * @property {boolean} hasAllVersions
 * @property {Json[]} key
 * @property {string | null} etag `*` is now, and `null` the beginning.
 */

/** @param {Container} container @param {FeedPosition} position @param {number} changesMax @param {AbortSignal} signal */
export async function readChanges(container, { hasAllVersions, key, etag }, changesMax, signal) {
  const { text, headers } = await requestIn(container, "GET", ["docs"], {
    signal,
    headers: {
      ...keyHeader(key),
      "a-im": hasAllVersions ? "Full-Fidelity Feed" : "Incremental Feed",
      "if-none-match": etag,
      "x-ms-max-item-count": String(changesMax),
      "x-ms-cosmos-changefeed-wire-format-version": "2021-09-15",
      "x-lumbung-poll": "true",
    },
  });
  return { changes: text ? listAt(parse(text), "Documents") : [], etag: headers.get("etag") };
}

/** @param {Container} container @param {AbortSignal} signal @returns {Promise<Tree[]>} */
export async function readTrees(container, signal) {
  return JSON.parse((await requestIn(container, "GET", ["trees"], { signal })).text).trees;
}

/** @param {boolean} onlyFailures @param {AbortSignal} signal @returns {Promise<Activity>} */
export function readActivity(onlyFailures, signal) {
  return requestJson("GET", ["activity"], { signal, headers: { "x-lumbung-only-failures": String(onlyFailures) } });
}

/** @param {AbortSignal} [signal] @returns {Promise<Cluster>} */
export function readCluster(signal) {
  return requestJson("GET", ["cluster"], { signal });
}

/** A cluster that cannot tell its state is still one, and its view shows why. */
export function isInCluster() {
  return readCluster().then(
    () => true,
    (error) => !hasStatus(error, 404),
  );
}
