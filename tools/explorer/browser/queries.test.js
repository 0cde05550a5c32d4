import assert from "node:assert/strict";
import { test } from "node:test";

import { Explorer } from "./explorer.js";
import { ORDERS, orders, shop } from "./samples.js";

const QUERY = "data/shop/orders/query";
const SCRIPTS = "data/shop/orders/scripts";

test("a query takes parameters, spans partitions, tells its plan, and is remembered", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn(QUERY);
  const { page } = explorer;
  const text =
    'SELECT c.mill, SUM(c.kg) AS kg, @big AS big FROM c WHERE c.grain = @grain AND "@no" != "" GROUP BY c.mill';
  await explorer.input("Query").fill(text);
  assert.deepEqual(await page.getByRole("group", { name: "Parameters" }).locator("label").allInnerTexts(), [
    "@big",
    "@grain",
  ]);
  await explorer.click("Run");
  await explorer.sees("Mend @big");
  await explorer.input("@big").fill("9007199254740993");
  await explorer.input("@grain").fill("red rice");
  await page.keyboard.press("Control+Enter");
  await explorer.sees("1–4 of 4");
  await explorer.sees(/[\d.]+ RU · [\d.]+ m?s/);
  const kg = orders(250).reduce(
    (sum, order) => sum + (order.mill === "delta" && order.grain === "red rice" ? order.kg : 0),
    0,
  );
  assert.deepEqual(await explorer.rows("Results").filter({ hasText: "delta" }).locator("td").allTextContents(), [
    "delta",
    `${kg}`,
    "9007199254740993",
    "",
  ]);
  assert.match(
    (await page.getByRole("group", { name: "Plan" }).textContent()) ?? "",
    /Partitions(#\d){3}Indexes\/grain/,
  );
  await page.getByRole("radio", { name: "JSON" }).check();
  assert.match(await explorer.input("Results").inputValue(), /"big": 9007199254740993/);

  await page.reload();
  await explorer.click("History");
  await page.getByRole("button", { name: "SELECT c.mill" }).click();
  assert.deepEqual(
    [await explorer.input("Query").inputValue(), await explorer.input("@grain").inputValue()],
    [text, "red rice"],
  );
  await explorer.input("/mill").fill("delta");
  await explorer.click("Run");
  await explorer.sees("1–1 of 1");
  await explorer.rows("Results").click();
  assert.equal(JSON.parse(await explorer.input("Result").inputValue()).kg, kg);
});

test("an error is marked at its place, and a query can be cancelled", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn(QUERY);
  const { page } = explorer;
  await explorer.click("Run");
  await explorer.sees("1–100");
  await explorer.input("Query").fill('SELECT *\nFROM c WHERE c.a = "😀" AND wrong.kg > 1');
  await explorer.click("Run");
  await explorer.sees("Line 2, column 28");
  assert.equal(await page.locator("mark").textContent(), "wrong");
  assert.equal(await explorer.rows("Results").count(), 0);

  await page.route("**/docs", () => {});
  await Promise.all([page.waitForRequest("**/docs"), explorer.click("Run")]);
  await Promise.all([page.waitForEvent("requestfailed"), explorer.click("Cancel")]);
  await explorer.sees("The query was cancelled");
});

test("procedures and functions are written, run and deleted", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn(SCRIPTS);
  const result = () => explorer.input("Result").inputValue();
  await explorer.click("Write a procedure");
  await explorer.input("Name").fill("count");
  await explorer.input("/mill").fill("delta");
  await explorer.input("/buyer").fill("store-11");
  await explorer.click("Run");
  assert.equal(await result(), "1");

  await explorer.input("Script").fill("function broken( {");
  await explorer.click("Save");
  await explorer.sees(/SyntaxError|syntax/i, explorer.page.getByRole("alert"));
  assert.equal(await explorer.input("Script").inputValue(), "function broken( {");
  await explorer
    .input("Script")
    .fill('function add(a, b) { console.log("héllo"); getContext().getResponse().setBody(a + b.c); }');
  await explorer.input("arguments").fill('2, {"c": 5}');
  await explorer.click("Run");
  await explorer.sees("héllo", explorer.page.getByLabel("Log"));
  assert.equal(await result(), "7");
  await explorer.click("Delete");
  await explorer.answer("Delete");
  await explorer.button("count").waitFor({ state: "detached" });

  await explorer.click("New function");
  await explorer.input("Name").fill("kilograms");
  await explorer.input("arguments").fill("2500");
  await explorer.click("Run");
  assert.equal(await result(), "2.5");
  assert.equal((await explorer.server.read("dbs/shop/colls/orders/sprocs"))._count, 0);
});

test("a trigger runs for the write that ticks it", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn(SCRIPTS);
  await explorer.click("New trigger");
  await explorer.input("Name").fill("stamp");
  await explorer.click("Save");
  await explorer.sees("Saved stamp");
  await explorer.go("data/shop/orders/items");
  await explorer.click("New item");
  await explorer.input("stamp").check();
  await explorer.click("Save");
  await explorer.sees("Created");
  assert.match(await explorer.input("Item").inputValue(), /"stampedAt": "\d{4}-/);
});

test("the history ends with the tab, or at signing out", async (t) => {
  const explorer = await (await Explorer.start(t, shop)).signIn(QUERY);
  const { page } = explorer;
  await explorer.input("Query").fill("SELECT VALUE @pin");
  await explorer.input("@pin").fill("a secret");
  await explorer.click("Run");
  await explorer.sees("1–1 of 1");
  assert.match(await page.evaluate(() => JSON.stringify(sessionStorage)), /a secret/);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  await explorer.click("Sign out");
  await explorer.input("Account key or connection string").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a script's name is never read as a query, or as a list", async (t) => {
  const explorer = await Explorer.start(t, shop);
  const { server } = explorer;
  const body = "function one() { return 1; }";
  for (const id of ["one", "one() + udf.one"]) await server.send("POST", `${ORDERS}/udfs`, { body: { id, body } });
  const trigger = { id: "a,b", body, triggerType: "pre", triggerOperation: "all" };
  await server.send("POST", `${ORDERS}/triggers`, { body: trigger });
  await explorer.signIn(SCRIPTS);
  await explorer.click("one() + udf.one");
  await explorer.click("Run");
  await explorer.sees('No query can call "one() + udf.one"');

  await explorer.click("New function");
  await explorer.input("Name").fill("to-kg");
  await explorer.click("Save");
  await explorer.sees('No query can call "to-kg"');
  assert.equal((await server.read(`${ORDERS}/udfs`))._count, 2);
  await explorer.input("Name").fill("_bérat2");
  await explorer.input("arguments").fill("2500");
  await explorer.click("Run");
  assert.equal(await explorer.input("Result").inputValue(), "2.5");

  await explorer.go("data/shop/orders/items");
  await explorer.click("New item");
  await explorer.input("a,b").check();
  await explorer.click("Save");
  await explorer.sees("its name has a comma");
});
