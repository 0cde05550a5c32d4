// A container's settings in a few words.

import { throughputOf } from "../../api/catalog.js";
import { h } from "../../ui/dom.js";
import { count, number } from "../../ui/format.js";
import { icon } from "../../ui/icons.js";

/** @import { Container, Definition, Offer } from "../../types.js" */

const TIME_UNITS = Object.entries({ day: 86_400, hour: 3600, minute: 60 });

/** @param {Definition} definition */
export function keyPaths({ partitionKey }) {
  return h("span", { className: "badge mono", title: "Partition key" }, icon("key"), partitionKey.paths.join(" › "));
}

/** @param {Offer} offer */
export function describeOffer(offer) {
  const { isAutoscale, unitsPerSecond } = throughputOf(offer);
  return `${isAutoscale ? "up to " : ""}${number(unitsPerSecond)} RU/s`;
}

/** @param {Container} container */
export function describeThroughput({ offer, database }) {
  if (offer) return describeOffer(offer);
  return database.offer ? `shares ${describeOffer(database.offer)}` : "no RU limit";
}

/** @param {Pick<Definition, "defaultTtl">} definition */
export function describeTtl({ defaultTtl }) {
  if (defaultTtl === undefined) return "off";
  if (defaultTtl === -1) return "per item";
  const [unit, seconds] = TIME_UNITS.find(([, length]) => defaultTtl % length === 0) ?? ["second", 1];
  return count(defaultTtl / seconds, unit);
}
