import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { Explorer } from "./explorer.js";
import { ORDERS, orders, shop } from "./samples.js";

const ITEMS = "data/shop/orders/items";

test("items are paged, found by prefix, filtered, counted and downloaded", async (t) => {
  const explorer = await (await Explorer.start(t, shop, "--no-throttle")).signIn(ITEMS);
  const ids = [];
  for (const range of ["1–100", "101–200", "201–250 of 250"]) {
    if (ids.length > 0) await explorer.click("Next page");
    await explorer.sees(range);
    ids.push(...(await explorer.column("Items", 1)));
  }
  assert.deepEqual(
    ids.toSorted(),
    orders(250).map(({ id }) => id),
  );
  await explorer.click("Previous page");
  await explorer.sees("101–200");
  assert.deepEqual(await explorer.column("Items", 1), ids.slice(100, 200));

  await explorer.input("/buyer").fill("store-11");
  await explorer.click("Apply");
  await explorer.sees("a prefix cannot skip a level");
  await explorer.input("/buyer").fill("");
  await explorer.input("/mill").fill("delta");
  await explorer.input("Filter").fill("c.kg > 500 ODER BY c.kg");
  await explorer.click("Apply");
  await explorer.sees("Column 12:");
  assert.equal(await explorer.input("Filter").evaluate((input) => Object(input).selectionStart), 11);
  await explorer.input("Filter").fill("c.kg > 500 ORDER BY c.id DESC");
  await explorer.click("Apply");
  const expected = orders(250)
    .filter(({ mill, kg }) => mill === "delta" && kg > 500)
    .reverse();
  await explorer.sees(`of ${expected.length}`);
  assert.deepEqual(
    await explorer.column("Items", 1),
    expected.map(({ id }) => id),
  );
  await explorer.click("Count");
  await explorer.sees(`${expected.length} items, counted`);

  const [file] = await Promise.all([explorer.page.waitForEvent("download"), explorer.click("Download")]);
  /** @type {{ id: string }[]} */
  const saved = JSON.parse(await readFile(await file.path(), "utf8"));
  assert.deepEqual(
    saved.map(({ id }) => id),
    expected.map(({ id }) => id),
  );
});

test("an item is made, edited and deleted by keyboard, with every digit", async (t) => {
  const explorer = await Explorer.start(t, (server) => server.run("create", ["shop/orders", "--partition-key", "/k"]));
  const { page, server } = await explorer.signIn(ITEMS);
  const text = '{"id":"a b?#%é","k":9007199254740993,"9":18446744073709551615,"1":0.1}';
  await explorer.click("New item");
  await explorer.input("Item").fill('{\n"id": "x",\n}');
  await page.keyboard.press("Control+s");
  await explorer.sees("Line 3, column 1");
  await explorer.input("Item").fill(text);
  await explorer.click("Save");
  await explorer.sees("18446744073709551615", explorer.rows("Items"));
  await page.keyboard.press("Escape");
  await page.locator("tr:focus").press("Enter");
  await page.locator("textarea:focus").fill((await explorer.input("Item").inputValue()).replace("0.1", "0.25"));
  await page.keyboard.press("Control+s");
  await explorer.sees("0.25", explorer.rows("Items"));
  assert.ok(server.export("shop/orders")[0].startsWith(text.replace("0.1}", "0.25,")));

  await explorer.input("Item").fill(text.replace("a b", "renamed"));
  await explorer.click("Save");
  await explorer.answer("Rename");
  await explorer.sees("renamed", explorer.rows("Items"));
  await explorer.click("Delete");
  await explorer.answer("Cancel");
  assert.equal(server.export("shop/orders").length, 1);
  await explorer.click("Delete");
  await explorer.answer("Delete");
  await explorer.sees("No items yet");
});

test("items with awkward ids and keys are the ones that get deleted", async (t) => {
  const items = [{ id: "..", k: "日本\x7f" }, { id: ".", k: null }, { id: "lacks its key" }, { id: " ", k: true }];
  const explorer = await Explorer.start(t, (server) => server.import("shop/orders", items, "--partition-key", "/k"));
  await explorer.signIn(ITEMS);
  for (let left = items.length; left > 0; left -= 1) {
    await explorer.sees(`of ${left}`);
    await explorer.rows("Items").first().click();
    await explorer.click("Delete");
    await explorer.answer("Delete");
  }
  await explorer.sees("No items yet");
  assert.deepEqual(explorer.server.export("shop/orders"), []);
});

test("a failed save keeps the text, and overwrites nothing unasked", async (t) => {
  const explorer = await Explorer.start(t, (server) =>
    server.import("shop/orders", [{ id: "1" }], "--partition-key", "/id"),
  );
  const { server } = await explorer.signIn(ITEMS);
  const [mine, stored] = ['{"id": "1", "by": "me"}', () => JSON.parse(server.export("shop/orders")[0]).by];
  await explorer.rows("Items").click();
  await explorer.input("Item").fill(mine);
  await explorer.click("Close");
  await explorer.answer("Cancel");
  await explorer.go("activity");
  await explorer.go(ITEMS);

  await server.kill();
  await explorer.click("Save");
  await explorer.sees("may or may not have been made");
  await server.start();
  await server.send("PUT", `${ORDERS}/docs/1`, { body: { id: "1", by: "another" }, key: ["1"] });
  await explorer.click("Save");
  await explorer.sees("Someone has changed this item");
  assert.deepEqual([await explorer.input("Item").inputValue(), stored()], [mine, "another"]);
  await explorer.click("Show that version");
  assert.match(await explorer.input("Stored version").inputValue(), /another/);
  await explorer.answer("Overwrite");
  assert.equal(stored(), "me");

  await server.send("DELETE", `${ORDERS}/docs/1`, { key: ["1"] });
  await explorer.click("Save");
  await explorer.click("Save as a new item");
  await explorer.sees("Created");
  assert.equal(stored(), "me");
});

test("an upload reads what import reads, in several parts, and lists what it rejects", async (t) => {
  const explorer = await Explorer.start(t, (server) =>
    server.run("create", ["shop/orders", "--partition-key", "/mill"]),
  );
  const { server } = await explorer.signIn(ITEMS);
  const large = orders(30).map((order) => JSON.stringify({ ...order, note: "é".repeat(50_000) }));
  await explorer.chooseFile("orders.jsonl", [...large, "{broken}", '{"id": 7}', '{"id": 7}'].join("\n"));
  await explorer.answer("Upload");
  await explorer.sees("done, with rejections");
  await explorer.sees("31 written · 2 rejected");
  await explorer.sees("1 numeric id became text");
  assert.deepEqual(await explorer.column("Rejected items", 2), ["line 31, column 1", "line 33, column 1"]);
  await explorer.sees("of 31");

  const wrapped = gzipSync('{"data": [{"id": "7", "kg": 12345678901234567891}]}');
  await explorer.chooseFile("wrapped.json.gz", wrapped);
  await explorer.answer("Upload");
  await explorer.sees("wraps an array");
  await explorer.chooseFile("wrapped.json.gz", wrapped);
  await explorer.input("Path of the array (--array)").fill("/data");
  await explorer.page.getByLabel("--upsert").check();
  await explorer.answer("Upload");
  await explorer.sees("1 written · 0 rejected");
  assert.match(server.run("get", ["shop/orders", "7", "--key", "[{}]"]), /"kg":12345678901234567891/);
});

test("a throttled upload can be stopped, and says exactly how far it came", async (t) => {
  const explorer = await Explorer.start(t, (server) => {
    server.run("create", ["shop/orders", "--partition-key", "/id", "--throughput", "400"]);
  });
  const { page, server } = await explorer.signIn(ITEMS);
  await explorer.chooseFile("many.jsonl", "{}\n".repeat(50_000));
  await explorer.answer("Upload");
  await explorer.sees("The throughput has held it back");
  await explorer.click("Stop");
  await explorer.sees("The items that were written stay");
  const written = /([\d,]+) written/.exec(await page.getByRole("region", { name: "Upload" }).innerText())?.[1];
  assert.equal(JSON.parse(server.run("stats", ["--json"])).items, Number(written?.replaceAll(",", "")));
});
