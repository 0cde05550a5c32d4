import assert from "node:assert/strict";
import { test } from "node:test";

import { Explorer } from "./explorer.js";
import { ORDERS, shop } from "./samples.js";

test("a form makes a container with every policy, and shows each error beside its field", async (t) => {
  const explorer = await (await Explorer.start(t)).signIn();
  const { page, server } = explorer;
  /** Submits a wrong value, and then mends it. @param {string} label @param {string[]} values @param {string} field @param {RegExp} error */
  async function mend(label, [wrong, right], field, error) {
    await explorer.input(label).last().fill(wrong);
    await explorer.click("Create container");
    await explorer.seesBeside(field, error);
    await explorer.input(label).last().fill(right);
  }
  await explorer.sees("No containers yet");
  await explorer.click("New container", page.getByRole("main"));
  await mend("Database", ["", "shop"], "Database", /Name the database/);
  await explorer.input("Name").fill("orders");
  await explorer.input("Key path").fill("/mill");
  await explorer.click("Add level");
  await mend("Key path", ["buyer", "/buyer"], "Partition key", /begins with a slash/);
  await mend("Key path", ["/buyer/*", "/buyer"], "Partition key", /wildcards/);
  await mend("Name", ["a/b", "orders"], "Name", /container name/);
  await mend("RU/s", ["450", "500"], "Throughput", /steps of 100/);
  await explorer.click("Add unique key");
  await mend("Unique paths", ["/a, /b[]", "/a, /b"], "Unique keys", /array positions/);
  await explorer.input("Expiry").selectOption("all");
  await mend("seconds", ["a day", "3600"], "Time to live", /whole number/);
  await explorer.input("Versions kept").selectOption("all");
  await explorer.click("Add vector");
  await explorer.input("Vector path").fill("/embedding");
  await mend("Dimensions", ["5000", "3"], "Vectors", /4,?096/);
  await explorer.click("Add text path");
  await mend("Text path", ["/note/*", "/note"], "Full text", /note/);
  const policy = { includedPaths: [{ path: "/*" }], excludedPaths: [{ path: "/blob/?" }] };
  await mend("Indexing policy as JSON", ["{\n  nope", "{}"], "Indexing policy", /Line 2, column 3/);
  await mend(
    "Indexing policy as JSON",
    ['{"includePaths": []}', JSON.stringify(policy)],
    "Indexing policy",
    /includePaths/,
  );
  await explorer.click("Create container");
  await explorer.sees("No items yet");

  const made = await server.read(ORDERS);
  assert.deepEqual(made.partitionKey, { paths: ["/mill", "/buyer"], kind: "MultiHash", version: 2 });
  assert.deepEqual(made.uniqueKeyPolicy.uniqueKeys, [{ paths: ["/a", "/b"] }]);
  assert.deepEqual([made.defaultTtl, made.changeFeedPolicy.retentionDuration], [3600, 60]);
  assert.equal(made.vectorEmbeddingPolicy.vectorEmbeddings[0].dimensions, 3);
  assert.equal(made.fullTextPolicy.fullTextPaths[0].path, "/note");
  const { vectorIndexes, fullTextIndexes, excludedPaths } = made.indexingPolicy;
  assert.deepEqual(
    [vectorIndexes[0].type, fullTextIndexes[0].path, excludedPaths[0].path],
    ["diskANN", "/note", "/blob/?"],
  );
  assert.equal((await server.read("offers")).Offers[0].content.offerThroughput, 500);
});

test("settings change only what was edited, and ask before items expire", async (t) => {
  const definition = {
    partitionKey: { paths: ["/mill"] },
    uniqueKeyPolicy: { uniqueKeys: [{ paths: ["/code"], sparse: true }] },
    changeFeedPolicy: { retentionDuration: 10 },
    computedProperties: [{ name: "grams", query: "SELECT VALUE c.kg * 1000 FROM c" }],
    vectorEmbeddingPolicy: {
      vectorEmbeddings: [{ path: "/v", dimensions: 8, dataType: "int8", distanceFunction: "euclidean" }],
    },
    fullTextPolicy: { defaultLanguage: "de-DE", fullTextPaths: [{ path: "/note" }] },
    indexingPolicy: { vectorIndexes: [{ path: "/v", type: "diskANN", indexingSearchListSize: 50 }] },
  };
  const explorer = await Explorer.start(t, (server) => {
    server.run("create", ["shop/orders", "--definition", JSON.stringify(definition), "--throughput", "400"]);
  });
  const { server } = await explorer.signIn("data/shop/orders/settings");
  const before = await server.read(ORDERS);
  await explorer.input("Expiry").selectOption("all");
  await explorer.input("Kind of throughput").selectOption("autoscale");
  await explorer.click("Save");
  await explorer.answer("Cancel");
  assert.deepEqual(await server.read(ORDERS), before);
  await explorer.click("Save");
  await explorer.answer("Let it expire");
  await explorer.sees("up to 1,000 RU/s");
  const after = await server.read(ORDERS);
  assert.deepEqual(after, { ...before, defaultTtl: 86_400, _etag: after._etag, _ts: after._ts });

  await explorer.input("Versions kept").selectOption("latest");
  await explorer.click("Save");
  await explorer.sees("The change feed will drop");
  await explorer.answer("Cancel");
  await explorer.input("Versions kept").selectOption("all");
  await explorer.input("Expiry").selectOption("off");
  await server.send("PUT", ORDERS, { body: { ...after, defaultTtl: 5000 } });
  await explorer.click("Save");
  await explorer.sees(/changed/, explorer.page.getByRole("alert"));
  assert.equal(await explorer.input("Expiry").inputValue(), "off");
  assert.equal((await server.read(ORDERS)).defaultTtl, 5000);
  await explorer.click("Revert");
  await explorer.answer("Discard");
  await explorer.sees("TTL 5,000 seconds");
});

test("a database shares its throughput, and is deleted only by name", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn();
  const { page, server } = explorer;
  await explorer.click("New database");
  await explorer.input("Name").fill("shop");
  await explorer.click("Create");
  await explorer.seesBeside("Name", /exists/);
  await explorer.input("Name").fill("lumbung padi é");
  await explorer.input("Kind of throughput").selectOption("manual");
  await explorer.answer("Create");
  await explorer.click("Change throughput");
  await explorer.input("RU/s").fill("900");
  await explorer.answer("Save");
  await explorer.sees("900 RU/s to share");

  await explorer.click("Delete database");
  await explorer.click("Delete", explorer.dialog);
  await explorer.sees("not the database's name");
  await explorer.input("Type its name to confirm").fill("lumbung padi é");
  await explorer.answer("Delete");
  await explorer.sees("1 database · 1 container");

  await page.keyboard.press("Control+k");
  await page.keyboard.type("ord");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "Settings" }).click();
  await explorer.click("Delete container");
  await explorer.input("Type its name to confirm").fill("orders");
  await explorer.answer("Delete");
  await explorer.sees("No containers yet");
  assert.equal((await server.send("GET", ORDERS)).status, 404);
  await explorer.go("data/shop/orders/items");
  await explorer.sees("No such container");
});
