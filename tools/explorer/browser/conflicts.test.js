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
  await explorer.sees("No items yet");
  assert.equal(await page.getByRole("link", { name: "Unsaved" }).count(), 1);
  await open("Query");
  assert.equal(await explorer.input("Query").inputValue(), query);
});
