// Databases, containers and their throughput.

import { listAll, request, requestJson } from "./client.js";
import { linkIn, linkOf } from "./links.js";

/** @import { Container, Database, Definition, Offer, Resource, Throughput } from "../types.js" */

const LISTINGS_AT_ONCE = 6;

/** What was last read. It dispatches `change` when a `refresh` finds one. */
export const catalog = Object.assign(new EventTarget(), { databases: /** @type {Database[]} */ ([]) });

let refreshes = 0;
/** The last one that ended, since an older one may end later. */
let applied = { number: 0, json: "" };

export async function refresh() {
  const number = ++refreshes;
  const [resources, offers] = await Promise.all([listAll(["dbs"], "Databases"), readOffers()]);
  /** @type {Database[]} */
  const databases = resources
    .sort(byName)
    .map((resource) => ({ resource, offer: offers.get(resource._rid), containers: [] }));
  const waiting = databases.values();
  const listContainers = async () => {
    for (const database of waiting) {
      const found = await listAll(linkOf("dbs", database.resource, "colls"), "DocumentCollections");
      database.containers = found
        .sort(byName)
        .map((resource) => ({ database, resource, offer: offers.get(resource._rid) }));
    }
  };
  await Promise.all(Array.from({ length: LISTINGS_AT_ONCE }, listContainers));
  const json = JSON.stringify(databases, (name, value) => (name === "database" ? undefined : value));
  if (number < applied.number) return;
  const isSame = json === applied.json;
  applied = { number, json };
  // Drawing the same again would only take the focus away.
  if (isSame) return;
  catalog.databases = databases;
  catalog.dispatchEvent(new Event("change"));
}

/** @param {string} name */
export function findDatabase(name) {
  return catalog.databases.find((database) => database.resource.id === name);
}

/** The container as of the last `refresh`, if it is still there. @param {Container} container */
export function latest({ database, resource }) {
  return findDatabase(database.resource.id)?.containers.find((other) => other.resource._rid === resource._rid);
}

/** @param {string} id @param {Throughput} [throughput] @returns {Promise<Resource>} */
export function createDatabase(id, throughput) {
  return requestJson("POST", ["dbs"], { headers: offerHeaders(throughput), body: JSON.stringify({ id }) });
}

/** @param {Database} database */
export async function deleteDatabase({ resource }) {
  await request("DELETE", linkOf("dbs", resource), { headers: { "if-match": resource._etag } });
}

/** @param {Resource} database @param {Definition} definition @param {Throughput} [throughput] */
export async function createContainer(database, definition, throughput) {
  await request("POST", linkOf("dbs", database, "colls"), {
    headers: offerHeaders(throughput),
    body: JSON.stringify(definition),
  });
}

/** @param {Container} container @param {Definition} definition @returns {Promise<Container["resource"]>} */
export function replaceContainer(container, definition) {
  return requestJson("PUT", linkIn(container), {
    headers: { "if-match": container.resource._etag },
    body: JSON.stringify(definition),
  });
}

/** @param {Container} container */
export async function deleteContainer(container) {
  await request("DELETE", linkIn(container), { headers: { "if-match": container.resource._etag } });
}

/** @param {Offer} offer @returns {Throughput} */
export function throughputOf({ content }) {
  const autoscale = content.offerAutopilotSettings;
  return { isAutoscale: Boolean(autoscale), unitsPerSecond: autoscale?.maxThroughput ?? content.offerThroughput ?? 0 };
}

/** @param {Throughput | undefined} a @param {Throughput | undefined} b */
export function isSameThroughput(a, b) {
  return a?.isAutoscale === b?.isAutoscale && a?.unitsPerSecond === b?.unitsPerSecond;
}

/** The version that is stored now. @param {Offer} offer @returns {Promise<Offer>} */
export function readOffer(offer) {
  return requestJson("GET", ["offers", offer.id]);
}

/** Provided that `offer` is still the stored version. @param {Offer} offer @param {Throughput} throughput */
export async function replaceOffer(offer, { isAutoscale, unitsPerSecond }) {
  const content = isAutoscale
    ? { offerAutopilotSettings: { ...offer.content.offerAutopilotSettings, maxThroughput: unitsPerSecond } }
    : { offerThroughput: unitsPerSecond };
  await request("PUT", ["offers", offer.id], { headers: { "if-match": offer._etag }, body: JSON.stringify({ content }) });
}

/** By the `_rid` of their owners. @returns {Promise<Map<string, Offer>>} */
async function readOffers() {
  return new Map((await listAll(["offers"], "Offers")).map((offer) => [offer.offerResourceId, offer]));
}

/** @param {Throughput} [throughput] */
function offerHeaders(throughput) {
  return throughput?.isAutoscale
    ? { "x-ms-cosmos-offer-autopilot-settings": JSON.stringify({ maxThroughput: throughput.unitsPerSecond }) }
    : { "x-ms-offer-throughput": throughput?.unitsPerSecond.toString() };
}

/** @param {Resource} a @param {Resource} b */
function byName(a, b) {
  return a.id.localeCompare(b.id, "en", { numeric: true });
}
