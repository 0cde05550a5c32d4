// Made-up data: the orders of a few rice mills.

/** @import { Server } from "./server.js" */

const MILLS = ["highland", "delta", "riverside", "terrace"];
const GRAINS = ["jasmine", "basmati", "black rice", "red rice", "sticky rice", "arborio", "brown rice"];
const STATUSES = ["shipped", "milling", "open", "shipped", "paid"];

export const ORDERS = "dbs/shop/colls/orders";

/** @param {number} count */
export function orders(count) {
  return Array.from({ length: count }, (_, number) => ({
    id: `order-${10_000 + number}`,
    mill: MILLS[number % MILLS.length],
    buyer: `store-${10 + (number % 97)}`,
    grain: GRAINS[number % GRAINS.length],
    kg: 25 * (1 + ((number * 37) % 41)),
    price: (1050 + ((number * 7919) % 90_000)) / 100,
    status: STATUSES[(number * 3 + (number >> 2)) % STATUSES.length],
    organic: number % 3 === 0,
    delivery: { dock: 1 + (number % 6), days: ["mon", "thu"] },
  }));
}

/** `shop/orders`, with 250 items under a key of two levels, in three physical partitions. @param {Server} server */
export function shop(server) {
  server.import("shop/orders", orders(250), "--partition-key", "/mill,/buyer", "--throughput", "18000");
}

export const CLUSTER = {
  consistency: "Session",
  thisNode: "a",
  nodes: [
    node("a", false, { role: "writer", lagMillis: 0 }, { role: "replica", lagMillis: 40 }),
    node("b", true, { role: "replica", lagMillis: 1250 }, { role: "starting", lagMillis: null }),
  ],
};

/** @param {string} name @param {boolean} isDraining @param {...object} roles */
function node(name, isDraining, ...roles) {
  const usual = { term: 3, requestsPerSecond: 120, error: null };
  const shards = roles.map((role, shard) => ({ shard, lsn: 1234 * (shard + 1), ...usual, ...role }));
  return { name, region: "Local", isDraining, error: null, shards };
}
