// Who gets in, and what the page lets others do to it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { Explorer } from "./explorer.js";
import { shop } from "./samples.js";
import { READ_ONLY_KEY } from "./server.js";

test("nothing shows without a key, and signing out forgets it", async (t) => {
  const explorer = await Explorer.start(t, shop, "--tls");
  const { page, server } = explorer;
  await page.goto(`${server.origin}/_explorer`);
  const key = explorer.input("Account key or connection string");
  await key.fill(Buffer.from("some other key, long enough").toString("base64"));
  await key.press("Enter");
  await explorer.sees("does not accept this key");
  assert.doesNotMatch(await page.content(), /orders/);

  await key.fill(`AccountEndpoint=${server.origin}/;AccountKey=${server.key};`);
  await key.press("Enter");
  await explorer.sees("orders");
  await page.reload();
  await explorer.click("Sign out");
  await key.waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("the printed link signs in, and leaves the address bar", async (t) => {
  const { page } = await (await Explorer.start(t)).signIn();
  assert.match(page.url(), /index\.html#\/$/);
});

test("the read-only key reads, and is offered nothing else", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn("data/shop/orders/items", READ_ONLY_KEY);
  await explorer.sees("read-only");
  await explorer.rows("Items").first().click();
  assert.ok(!(await explorer.input("Item").isEditable()));
  for (const name of ["New item", "Upload", "Save", "Delete", "New container"])
    assert.ok(await explorer.button(name).isDisabled(), name);
  await explorer.go("data/shop/orders/settings");
  for (const name of ["Save", "Delete container"]) assert.ok(await explorer.button(name).isDisabled(), name);
});

test("another site can neither frame it nor call the server", async (t) => {
  const { page, server } = await Explorer.start(t);
  const site = createServer((_, response) => {
    response.setHeader("content-type", "text/html").end(`<iframe src="${server.link}"></iframe>`);
  });
  t.after(() => site.close());
  await once(site.listen(0, "127.0.0.1"), "listening");
  const other = await page.context().newPage();
  await other.goto(`http://127.0.0.1:${Object(site.address()).port}/`);
  assert.match(other.frames()[1].url(), /^chrome-error:/);
  const call = other.evaluate((url) => fetch(url, { headers: { authorization: "x" } }), `${server.origin}/dbs`);
  await assert.rejects(call, /Failed to fetch/);
});

test("markup in names, items and errors stays text", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const explorer = await Explorer.start(t, (server) => {
    server.import(`${markup.replaceAll("=", "")}/c`, [{ id: markup, [markup]: markup }], "--partition-key", "/id");
  });
  await explorer.signIn();
  await explorer.rows("Containers").click();
  await explorer.rows("Items").click();
  assert.deepEqual(await explorer.column("Items", 2), [markup]);
  assert.deepEqual(JSON.parse(await explorer.input("Item").inputValue()), { id: markup, [markup]: markup });
  await explorer.click("New item");
  await explorer.input("Item").fill(JSON.stringify({ id: markup }));
  await explorer.click("Save");
  await explorer.sees(markup, explorer.page.getByRole("alert"));
  assert.equal(await explorer.page.locator("img:not([src='logo.svg'])").count(), 0);
});
