// Someone else changes or deletes what is being edited.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Explorer } from "./explorer.js";
import { ORDERS, shop } from "./samples.js";

/** @import { Server } from "./server.js" */

test("a script that has changed can be overwritten, and one that is gone saved anew", async (t) => {
  const explorer = await Explorer.start(t, shop);
  const { server } = explorer;
  const [path, mine] = [`${ORDERS}/sprocs/count`, "function mine() {}"];
  await server.send("POST", `${ORDERS}/sprocs`, { body: { id: "count", body: "function first() {}" } });
  await explorer.signIn("data/shop/orders/scripts");
  await explorer.click("count");
  await explorer.input("Script").fill(mine);
  await server.send("PUT", path, { body: { id: "count", body: "function theirs() {}" } });
  await explorer.click("Save");
  await explorer.click("Show that version");
  assert.equal(await explorer.input("Stored version").inputValue(), "function theirs() {}");
  await explorer.answer("Overwrite");
  assert.equal((await server.read(path)).body, mine);

  await server.send("DELETE", path);
  await explorer.click("Save");
  await explorer.click("Save as a new procedure");
  await explorer.button("Save as a new procedure").waitFor({ state: "detached" });
  assert.equal((await server.read(path)).body, mine);
});

test("what was typed can be reached after its container is dropped, or made anew", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn("data/shop/orders/query");
  const { page, server } = explorer;
  const [query, item] = ["SELECT c.kg FROM c", '{"id": "mine", "mill": "a", "buyer": "b"}'];
  const open = (/** @type {string} */ tab) => page.getByRole("link", { name: `Unsaved: orders · ${tab}` }).click();
  await explorer.input("Query").fill(query);
  await server.send("DELETE", ORDERS);
  await explorer.click("Run");
  await page.getByRole("alert").waitFor();
  await explorer.click("Reload the tree");
  await explorer.sees("has been deleted or renamed");
  assert.equal(await explorer.input("Query").inputValue(), query);

  const body = { id: "orders", partitionKey: { paths: ["/id"] } };
  const create = () => server.send("POST", "dbs/shop/colls", { body });
  await create();
  await explorer.click("Reload the tree");
  await page.getByRole("link", { name: "orders", exact: true }).click();
  await explorer.click("New item");
  await explorer.input("Item").fill(item);
  await server.send("DELETE", ORDERS);
  await create();
  await explorer.click("Save");
  await page.getByRole("alert").waitFor();
  await explorer.go("");
  await open("Items");
  assert.equal(await explorer.input("Item").inputValue(), item);
  await explorer.click("Discard");
  await explorer.answer("Discard");
  // The discarded screen says "No items yet" too, so that alone does not show that it has gone.
  await page.getByRole("link", { name: "Unsaved: orders · Items" }).waitFor({ state: "detached" });
  await explorer.sees("No items yet");
  assert.equal(await page.getByRole("link", { name: "Unsaved" }).count(), 1);
  await open("Query");
  assert.equal(await explorer.input("Query").inputValue(), query);
});

/** That of the store's only offer. @param {Server} server */
async function throughput(server) {
  return (await server.read("offers")).Offers[0].content.offerThroughput;
}

/** @param {Server} server @param {number} offerThroughput */
async function setThroughput(server, offerThroughput) {
  const [{ id }] = (await server.read("offers")).Offers;
  const { status, text } = await server.send("PUT", `offers/${id}`, { body: { content: { offerThroughput } } });
  assert.equal(status, 200, text);
}

test("settings overwrite another's only when asked, and can make their container anew", async (t) => {
  const explorer = await Explorer.start(t, (server) => {
    server.run("create", ["shop/orders", "--partition-key", "/mill", "--throughput", "400"]);
  });
  const { server } = await explorer.signIn("data/shop/orders/settings");
  await explorer.input("RU/s").fill("500");
  await setThroughput(server, 900);
  await server.send("PUT", ORDERS, { body: { ...(await server.read(ORDERS)), defaultTtl: 5000 } });
  await explorer.click("Save");
  await explorer.click("Show that version");
  assert.match(await explorer.input("Stored version").inputValue(), /900 RU/);
  assert.equal(await throughput(server), 900);
  await explorer.answer("Overwrite");
  await explorer.sees("500 RU/s");
  assert.equal((await server.read(ORDERS)).defaultTtl, 5000);

  await explorer.input("Versions kept").selectOption("all");
  const redrawn = await explorer.input("Versions kept").elementHandle();
  assert.ok(redrawn);
  await setThroughput(server, 800);
  await explorer.click("Save");
  await explorer.click("Show that version");
  await explorer.answer("Overwrite");
  await redrawn.waitForElementState("hidden");
  assert.equal(await throughput(server), 800);

  await explorer.input("RU/s").fill("700");
  await server.send("DELETE", "dbs/shop");
  await explorer.click("Save");
  await explorer.click("Save as a new, empty container");
  await explorer.sees("700 RU/s");
  const made = await server.read(ORDERS);
  assert.deepEqual([made.defaultTtl, made.changeFeedPolicy.retentionDuration], [5000, 60]);
});

test("shared throughput is shown as it is now, and overwrites another's only when asked", async (t) => {
  const explorer = await Explorer.start(t);
  const { server } = explorer;
  await server.send("POST", "dbs", { body: { id: "shop" }, headers: { "x-ms-offer-throughput": "400" } });
  await explorer.signIn("data/shop");
  await explorer.sees("400 RU/s to share");
  await setThroughput(server, 500);
  await explorer.click("Change throughput");
  assert.equal(await explorer.input("RU/s").inputValue(), "500");
  await setThroughput(server, 600);
  await explorer.answer("Save");
  await explorer.sees("600 RU/s to share");

  await explorer.click("Change throughput");
  await explorer.input("RU/s").fill("900");
  await setThroughput(server, 700);
  await explorer.click("Save", explorer.dialog);
  await explorer.sees("changed it to 700 RU/s");
  assert.equal(await throughput(server), 700);
  await explorer.answer("Save");
  assert.equal(await throughput(server), 900);
});
