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
