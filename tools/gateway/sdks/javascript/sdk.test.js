import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";

import { ChangeFeedMode, ChangeFeedStartFrom } from "@azure/cosmos";

import { Server, testAcrossUpsets } from "./server.js";

// Most sacks are from the east, so that a split cuts through that prefix. Weights repeat.
const SACKS = Array.from({ length: 60 }, (_, n) => ({
  id: String(n).padStart(2, "0"),
  village: ["east", "east", "east", "eastern", "south"][n % 5],
  farmer: `farmer ${n % 23}`,
  kg: (n * 7) % 20,
}));

const key = (sack) => [sack.village, sack.farmer];
const own = (item) => Object.fromEntries(Object.entries(item).filter(([name]) => name[0] !== "_"));
const byId = (items) => items.map(own).sort((a, b) => a.id.localeCompare(b.id));

async function fill(sacks, items = SACKS) {
  for (const sack of items) await sacks.items.create(sack);
}

/** The rows of the pages that are left. */
async function rest(pages) {
  const rows = [];
  while (pages.hasMoreResults()) rows.push(...((await pages.fetchNext()).resources ?? []));
  return rows;
}

/** All changes from `start`, and the start of those that come later. */
async function changes(sacks, start, changeFeedMode) {
  const options = { changeFeedStartFrom: start, changeFeedMode, maxItemCount: 7 };
  const [feed, found] = [sacks.items.getChangeFeedIterator(options), []];
  for (;;) {
    const page = await feed.readNext();
    if (page.statusCode === 304) {
      return [found, ChangeFeedStartFrom.Continuation(page.continuationToken)];
    }
    found.push(...page.result);
  }
}

test("a client connects over TLS", async (t) => {
  const { connectionString, directory } = await Server.start(t, "--tls");
  // Node.js reads this variable only when it starts.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: join(directory, "gateway/certificate.pem") };
  const script = `new (require("@azure/cosmos").CosmosClient)(process.argv[1])
    .databases.create({ id: "farm" }).then(({ statusCode }) => console.log(String(statusCode)))`;
  const status = execFileSync(process.execPath, ["--eval", script, connectionString], { env });
  assert.equal(String(status), "201\n");
});

testAcrossUpsets("an item lives through every verb", async (sacks, upset) => {
  await fill(sacks);
  const rice = { id: "padi é+1", village: "east", farmer: "🌾", kg: [2 ** 53 - 1, 0.1, null] };
  const { item, resource: made } = await sacks.items.create(rice);
  await upset();
  assert.deepEqual((await item.read()).resource, made);
  assert.deepEqual(own(made), rice);
  await assert.rejects(sacks.items.create(rice), { code: 409 });

  const unchanged = { accessCondition: { type: "IfMatch", condition: made._etag } };
  assert.equal((await item.replace({ ...rice, kg: 1 }, unchanged)).resource.kg, 1);
  await assert.rejects(item.replace(rice, unchanged), { code: 412 });
  await sacks.items.upsert({ ...rice, kg: 2 });
  assert.equal((await item.patch([{ op: "incr", path: "/kg", value: 3 }])).resource.kg, 5);

  await item.delete();
  assert.equal((await item.read()).statusCode, 404);
});

testAcrossUpsets("bulk writes reach their partitions", async (sacks, upset) => {
  const create = (sack) => ({ operationType: "Create", partitionKey: key(sack), resourceBody: sack });
  const results = await sacks.items.executeBulkOperations(SACKS.slice(0, 30).map(create));
  await upset();
  results.push(...(await sacks.items.executeBulkOperations(SACKS.slice(30).map(create))));
  assert.deepEqual(byId(results.map((result) => result.response.resourceBody)), SACKS);
  assert.deepEqual(byId(await rest(sacks.items.readAll())), SACKS);
});

testAcrossUpsets("a prefix query gives its own items once", async (sacks, upset) => {
  const query = () => sacks.items.query("SELECT * FROM c", { partitionKey: ["east"], maxItemCount: 7 });
  await fill(sacks);
  const east = SACKS.filter((sack) => sack.village === "east");
  const pages = query();
  const { resources: first } = await pages.fetchNext();
  await upset();
  assert.deepEqual(byId([...first, ...(await rest(pages))]), east);
  assert.deepEqual(byId(await rest(query())), east);
});

for (const [direction, sign] of Object.entries({ ASC: 1, DESC: -1 })) {
  testAcrossUpsets(`ORDER BY ${direction} merges the partitions`, async (sacks, upset) => {
    const sql = `SELECT * FROM c ORDER BY c.kg ${direction}`;
    const query = () => sacks.items.query(sql, { maxItemCount: 4 });
    const weights = (items) => items.map((sack) => sack.kg);
    await fill(sacks);
    const pages = query();
    const { resources: first } = await pages.fetchNext();
    await upset();
    for (const found of [[...first, ...(await rest(pages))], await rest(query())]) {
      assert.deepEqual(weights(found), weights(SACKS.toSorted((a, b) => sign * (a.kg - b.kg))));
      assert.deepEqual(byId(found), SACKS);
    }
  });
}

testAcrossUpsets("GROUP BY covers the partitions", async (sacks, upset) => {
  const sql = "SELECT c.village AS id, COUNT(1) AS sacks FROM c GROUP BY c.village";
  const groups = [
    { id: "east", sacks: 36 },
    { id: "eastern", sacks: 12 },
    { id: "south", sacks: 12 },
  ];
  await fill(sacks);
  assert.deepEqual(byId(await rest(sacks.items.query(sql))), groups);
  await upset();
  assert.deepEqual(byId(await rest(sacks.items.query(sql))), groups);
});

testAcrossUpsets("the change feed resumes", async (sacks, upset) => {
  await fill(sacks, SACKS.slice(0, 30));
  const [early, middle] = await changes(sacks, ChangeFeedStartFrom.Beginning());
  assert.deepEqual(byId(early), SACKS.slice(0, 30));
  await fill(sacks, SACKS.slice(30, 45));
  await upset();
  await fill(sacks, SACKS.slice(45));
  const emptied = { ...SACKS[0], kg: -1 };
  await sacks.items.upsert(emptied);
  const [late, end] = await changes(sacks, middle);
  assert.deepEqual(byId(late), [emptied, ...SACKS.slice(30)]);
  assert.deepEqual((await changes(sacks, end))[0], []);
});

testAcrossUpsets("the feed of all versions resumes", async (sacks, upset) => {
  const mode = ChangeFeedMode.AllVersionsAndDeletes;
  await fill(sacks, SACKS.slice(1));
  const [, start] = await changes(sacks, ChangeFeedStartFrom.Now(), mode);
  const { item } = await sacks.items.create(SACKS[0]);
  await item.replace(SACKS[0]);
  await upset();
  await item.delete();
  const [found] = await changes(sacks, start, mode);
  const kinds = found.map((change) => change.metadata.operationType);
  assert.deepEqual(kinds, ["create", "replace", "delete"]);
  assert.deepEqual(own(found[0].current), SACKS[0]);
});
