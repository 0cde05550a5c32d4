import assert from "node:assert/strict";
import { test } from "node:test";

import { LoadSampler } from "../page/views/watch/load-sampler.js";
import { Explorer } from "./explorer.js";
import { CLUSTER, ORDERS, shop } from "./samples.js";

const CHANGES = "data/shop/orders/changes";

test("the change feed shows old writes on request, and new writes and deletes as they happen", async (t) => {
  const explorer = await Explorer.start(t, (server) => {
    const definition = { partitionKey: { paths: ["/id"] }, changeFeedPolicy: { retentionDuration: 10 } };
    server.import("shop/orders", [{ id: "old" }], "--definition", JSON.stringify(definition));
  });
  const { page, server } = await explorer.signIn(CHANGES);
  const live = () => explorer.sees(/^live$/);
  await live();
  await server.send("POST", `${ORDERS}/docs`, { body: { id: "new" }, key: ["new"] });
  await explorer.sees("1 change");
  assert.deepEqual(await explorer.column("Changes", 4), ["new"]);
  await explorer.input("Feed").selectOption("beginning");
  await explorer.sees("2 changes");
  assert.deepEqual(await explorer.column("Changes", 4), ["new", "old"]);

  await explorer.input("Feed").selectOption("all");
  await live();
  await explorer.click("Pause");
  await server.send("PUT", `${ORDERS}/docs/old`, { body: { id: "old", kg: 2 }, key: ["old"] });
  await server.send("DELETE", `${ORDERS}/docs/old`, { key: ["old"] });
  await explorer.click("Pause");
  await explorer.sees("2 changes");
  assert.deepEqual(await explorer.column("Changes", 3), ["delete", "replace"]);
  await explorer.rows("Changes").first().click();
  assert.equal(JSON.parse(await page.getByRole("textbox", { name: "Change" }).inputValue()).previous.kg, 2);
});

test("activity lists requests with their causes, and charts units and throttling", async (t) => {
  const explorer = await Explorer.start(t, (server) => {
    server.run("create", ["shop/orders", "--partition-key", "/id", "--throughput", "400"]);
  });
  const { page, server } = await explorer.signIn("activity");
  await page.getByRole("radio", { name: "15 min" }).check();
  const write = (/** @type {string} */ id) =>
    server.send("POST", `${ORDERS}/docs`, { body: { id, text: "x".repeat(1_000_000) }, key: [id] });
  for (let number = 0; (await write(`${number}`)).status !== 429;) number += 1;
  await explorer.sees("201", explorer.rows("Recent requests"));
  await page.getByRole("radio", { name: "Failed" }).check();
  await explorer.sees(/RU\/s|throughput/, explorer.rows("Recent requests").filter({ hasText: "429" }));
  assert.deepEqual(await explorer.column("Recent requests", 4), [`/${ORDERS}/docs`]);
  await page.getByRole("img", { name: "Throttled per second, with a peak of 1" }).waitFor();
  await page.getByRole("img", { name: /Request units per second, with a peak of [1-9]/ }).waitFor();
});

test("partitions show their sizes, their load and their runs", async (t) => {
  const explorer = await Explorer.start(t, (server) => {
    shop(server);
    server.run("compact", []);
  });
  const { page, server } = await explorer.signIn("data/shop/orders/partitions");
  await explorer.sees("3 partitions");
  const { physicalPartitions } = JSON.parse(server.run("stats", ["shop/orders", "--json"]));
  const runs = physicalPartitions.map(
    (/** @type {{ readAmplification: number }} */ partition) => `${partition.readAmplification}`,
  );
  assert.deepEqual(await explorer.column("LSM trees", 4), runs);
  assert.ok((await page.locator(".bar.run").count()) > 0);
  await server.send("POST", `${ORDERS}/docs`, { body: { id: "1", mill: "a", buyer: "b" }, key: ["a", "b"] });
  await page.locator(".bar.memtable").waitFor();
  assert.equal((await explorer.column("Size and load", 4)).filter((units) => units !== "0").length, 1);
});

test("a rate is given only for seconds that were watched", () => {
  const sampler = new LoadSampler();
  const samples = [
    [1, 50],
    [2, 80],
    [4, 100],
    [10, 900],
    [11, 5],
    [12, 6],
  ];
  for (const [second, charge] of samples) {
    sampler.add([{ id: 0, usage: { charge, throttled: 0 }, memtableBytes: 0, runs: [] }], second * 1000);
  }
  assert.equal(
    sampler.seconds
      .slice(-12)
      .map((rate) => rate?.charge ?? "-")
      .join(" "),
    "- 30 10 10 - - - - - - - 1",
  );
});

test("the cluster's view is there only in a cluster", async (t) => {
  const explorer = await (await Explorer.start(t)).signIn();
  const link = explorer.page.getByRole("link", { name: "Cluster" });
  assert.equal(await link.count(), 0);
  await explorer.page.route("**/cluster", (route) => route.fulfill({ json: CLUSTER }));
  await explorer.page.reload();
  await link.click();
  await explorer.sees("2 nodes · 2 shards · Session consistency");
  await explorer.sees("shard #1 has no writer");
  await explorer.sees("draining", explorer.page.getByRole("region", { name: "Node b" }));
  assert.deepEqual(await explorer.column("Shards of b", 5), ["1.3 s", "unknown"]);
  assert.deepEqual(await explorer.column("Shards of a", 2), ["writer", "replica"]);
});
