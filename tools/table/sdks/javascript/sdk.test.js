// What a program does with @azure/data-tables, with only its connection string changed.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";

import {
  AzureNamedKeyCredential,
  AzureSASCredential,
  generateAccountSas,
  generateTableSas,
  odata,
  TableClient,
  TableServiceClient,
} from "@azure/data-tables";

const PLAIN_HTTP = { allowInsecureConnection: true };
const SERVE = "serve --in-memory --listen 127.0.0.1:0 --table-listen 127.0.0.1:0";

/** Starts a server that ends with the test `t`, and makes the table `sacks`. */
async function start(t) {
  const server = spawn(process.env.LUMBUNG, SERVE.split(" "), {
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => server.kill("SIGKILL"));
  for await (const line of createInterface(server.stdout)) {
    const [found, name, key, endpoint] =
      line.match(/AccountName=(.*);AccountKey=(.*);TableEndpoint=(.*);/) ?? [];
    if (found) {
      const sacks = TableClient.fromConnectionString(line, "sacks", PLAIN_HTTP);
      await sacks.createTable();
      return { sacks, endpoint, credential: new AzureNamedKeyCredential(name, key) };
    }
  }
  throw new Error("the server printed no connection string for tables");
}

async function all(iterable, pick = (entity) => `${entity.partitionKey}/${entity.rowKey}`) {
  const picked = [];
  for await (const element of iterable) picked.push(pick(element));
  return picked;
}

const sack = (partitionKey, rowKey, properties) => ({ partitionKey, rowKey, ...properties });

test("every type is kept, and found by a filter", async (t) => {
  const { sacks } = await start(t);
  const sent = sack("é t", "it's {1}", {
    grain: "beras 'pulen' 🌾",
    kg: 40,
    price: 2.5,
    millis: 1_772_359_200_123,
    grains: 2n ** 63n - 1n,
    dry: true,
    sown: new Date("2026-03-01T10:00:00.123Z"),
    lot: { type: "Guid", value: "00000000-0000-0000-0000-000000000007" },
    seal: Buffer.from([0, 255]),
  });
  const { etag } = await sacks.createEntity(sent);
  await sacks.createEntity(sack("other", "1"));
  const read = await sacks.getEntity(sent.partitionKey, sent.rowKey);
  for (const [name, value] of Object.entries({ ...sent, etag })) assert.deepEqual(read[name], value);

  for (const filter of [
    odata`grain eq ${sent.grain} and kg gt ${39} and price lt ${3}`,
    odata`sown ge ${sent.sown} and millis eq ${sent.millis} and dry eq ${true}`,
    `grains eq ${sent.grains}L and lot eq guid'${sent.lot.value}' and seal eq X'00ff'`,
  ]) {
    assert.deepEqual(await all(sacks.listEntities({ queryOptions: { filter } })), ["é t/it's {1}"]);
  }
});

// The SDK takes localhost for Cosmos DB, and then sends a merge in another way.
for (const [host, path] of [
  ["127.0.0.1", ""],
  ["localhost", ""],
  ["127.0.0.1", "lumbung"],
]) {
  test(`writes and transactions keep to etags at ${host}/${path}`, async (t) => {
    const { endpoint, credential } = await start(t);
    const url = endpoint.replace("127.0.0.1", host) + path;
    const sacks = new TableClient(url, "sacks", credential, PLAIN_HTTP);
    await sacks.createTable();
    const { etag } = await sacks.upsertEntity(sack("east", "1", { kg: 1 }));
    await sacks.updateEntity(sack("east", "1", { dry: true }), "Merge", { etag });
    await assert.rejects(sacks.deleteEntity("east", "1", { etag }), { statusCode: 412 });

    const done = await sacks.submitTransaction([
      ["create", sack("east", "{2}")],
      ["update", sack("east", "1", { kg: 2 }), "Merge"],
    ]);
    const read = await sacks.getEntity("east", "1");
    assert.deepEqual([read.kg, read.dry], [2, true]);
    assert.equal(done.getResponseForEntity("1").etag, read.etag);

    const undone = sacks.submitTransaction([
      ["delete", sack("east", "1")],
      ["create", sack("east", "{2}")],
    ]);
    await assert.rejects(undone, { code: "EntityAlreadyExists", message: /^1:/ });
    assert.deepEqual(await all(sacks.listEntities()), ["east/1", "east/{2}"]);
  });
}

test("entities and tables come in pages, in order", async (t) => {
  const { sacks, endpoint, credential } = await start(t);
  for (const partition of ["c", "a", "é", "b"]) await sacks.createEntity(sack(partition, "1"));
  const pages = sacks.listEntities({ queryOptions: { select: ["partitionKey"] } });
  const partitions = (page) => page.map((entity) => entity.partitionKey).join("");
  assert.deepEqual(await all(pages.byPage({ maxPageSize: 3 }), partitions), ["abc", "é"]);

  const service = new TableServiceClient(endpoint, credential, PLAIN_HTTP);
  for (const name of ["mills", "barns", "gone"]) await service.createTable(name);
  await service.deleteTable("gone");
  const names = (page) => page.map((table) => table.name);
  assert.deepEqual(await all(service.listTables().byPage({ maxPageSize: 2 }), names), [
    ["barns", "mills"],
    ["sacks"],
  ]);
});

test("the SDK's signatures give what they name and no more", async (t) => {
  const { sacks, endpoint, credential } = await start(t);
  await sacks.createEntity(sack("west", "1"));
  const holder = (token) =>
    new TableClient(endpoint, "sacks", new AzureSASCredential(token), PLAIN_HTTP);
  const east = holder(
    generateTableSas("sacks", credential, {
      permissions: { query: true, add: true },
      startPartitionKey: "east",
      endPartitionKey: "east",
    }),
  );
  await east.submitTransaction([["create", sack("east", "1")]]);
  assert.deepEqual(await all(east.listEntities()), ["east/1"]);
  await assert.rejects(east.createEntity(sack("west", "2")), { statusCode: 403 });
  await assert.rejects(east.deleteEntity("east", "1"), { statusCode: 403 });

  const account = holder(generateAccountSas(credential, { permissions: { query: true } }));
  assert.deepEqual(await all(account.listEntities()), ["east/1", "west/1"]);
  const expired = holder(generateAccountSas(credential, { expiresOn: new Date(1000) }));
  await assert.rejects(all(expired.listEntities()), { statusCode: 403 });
});
