// Partition keys.

import { namesOf, valueAt } from "../json/path.js";
import { compact } from "../json/print.js";

/** @import { Container, Json } from "../types.js" */

/** An object stands for a missing level. @param {Container} container @param {Json} item @returns {Json[]} */
export function keyOf(container, item) {
  return container.resource.partitionKey.paths.map((path) => {
    const value = valueAt(item, ...namesOf(path));
    return value === undefined || value instanceof Map ? new Map() : value;
  });
}

/** @param {Json[]} [key] A whole key, a prefix, or none. */
export function keyHeader(key = []) {
  // JSON leaves this control character bare, and a header cannot hold it.
  return { "x-ms-documentdb-partitionkey": compact(key).replaceAll("\x7f", "\\u007f") };
}
