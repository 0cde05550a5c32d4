// What the settings form does about a container that someone else has changed or deleted.

import { createContainer, createDatabase, findDatabase, readOffer, refresh } from "../../api/catalog.js";
import { parse } from "../../json/parse.js";
import { describeThroughput } from "../parts/facts.js";
import { jsonView } from "../parts/json-pane.js";
import { askToOverwrite } from "../parts/overwrite.js";

/** @import { Container, Definition, Offer, Throughput } from "../../types.js" */

/**
 * An offer's etag changes with its container's. The new one is taken only if it hides nobody's change.
 * @param {Offer} offer
 */
export async function renewed(offer) {
  const current = await readOffer(offer);
  return JSON.stringify(current.content) === JSON.stringify(offer.content) ? current : offer;
}

/** @param {Container} current */
export function mayOverwrite(current) {
  const stored = { throughput: describeThroughput(current), ...withoutSystemProperties(current.resource) };
  return askToOverwrite("What you have edited", jsonView("Stored version", parse(JSON.stringify(stored))));
}

/**
 * With its database, if that is gone too.
 * @param {Container} old @param {Definition} definition @param {Throughput} [units]
 */
export async function createAgain({ database }, definition, units) {
  await refresh();
  const { id } = database.resource;
  const owner = findDatabase(id)?.resource ?? (await createDatabase(id));
  await createContainer(owner, withoutSystemProperties(definition), units);
}

/** @param {Definition} definition */
function withoutSystemProperties(definition) {
  const members = Object.entries(definition).filter(([name]) => !name.startsWith("_"));
  return /** @type {Definition} */ (Object.fromEntries(members));
}
