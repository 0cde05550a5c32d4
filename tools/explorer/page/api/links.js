// A link is a path's segments: a kind's word, an id, a kind's word, and so on.

import { request } from "./client.js";

/** @import { Container, Named } from "../types.js" @import { Options } from "./client.js" */

/** A browser drops `.` and `..` from a path, however they are escaped. */
const DOTS = /^\.\.?$/;
const DATABASE_RID = /^[A-Za-z0-9+-]{6}==$/;

/** It goes by names, unless one of them would lead elsewhere. @param {...(string | Named)} steps */
export function linkOf(...steps) {
  const isMisleading = steps.some(
    (step, place) => typeof step !== "string" && (DOTS.test(step.id) || (place === 1 && DATABASE_RID.test(step.id))),
  );
  return steps.map((step) => (typeof step === "string" ? step : isMisleading ? step._rid : step.id));
}

/** @param {Container} container @param {...(string | Named)} steps */
export function linkIn(container, ...steps) {
  return linkOf("dbs", container.database.resource, "colls", container.resource, ...steps);
}

/**
 * A request that fails if the container has been dropped, and another made under its name.
 * @param {Container} container @param {string} method @param {(string | Named)[]} steps @param {Options} [options]
 */
export function requestIn(container, method, steps, options = {}) {
  const headers = { ...options.headers, "x-ms-cosmos-intended-collection-rid": container.resource._rid };
  return request(method, linkIn(container, ...steps), { ...options, headers });
}
