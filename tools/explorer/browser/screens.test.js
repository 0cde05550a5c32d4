// Every screen fits a laptop and a phone, and names each of its controls. With SCREENSHOTS set, a
// picture of each is saved there, in light and in dark.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { Explorer, LAPTOP } from "./explorer.js";
import { CLUSTER, orders } from "./samples.js";

/** @import { Server } from "./server.js" */

const SIZES = { narrow: { width: 390, height: 800 }, laptop: LAPTOP };
const ORDERS = "data/shop/orders";
const QUERY = `SELECT c.mill, c.grain, COUNT(1) AS orders, SUM(c.kg) AS kg, MAX(c.price) AS highest
FROM c
WHERE c.status = @status AND c.kg >= @least
GROUP BY c.mill, c.grain`;

/** @param {Server} server */
function fill(server) {
  const definition = {
    partitionKey: { paths: ["/grain"] },
    vectorEmbeddingPolicy: { vectorEmbeddings: [{ path: "/embedding", dimensions: 384 }] },
    fullTextPolicy: { defaultLanguage: "en-US", fullTextPaths: [{ path: "/description" }] },
    uniqueKeyPolicy: { uniqueKeys: [{ paths: ["/sku"] }] },
  };
  server.import("shop/orders", orders(1500), "--partition-key", "/mill,/buyer", "--throughput", "24000");
  server.run("compact", []);
  server.import("shop/orders", orders(200), "--upsert");
  server.run("create", ["shop/products", "--definition", JSON.stringify(definition), "--throughput", "400"]);
  server.run("create", ["shop/carts", "--partition-key", "/buyer", "--default-ttl", "86400"]);
  server.run("create", ["sensors/moisture", "--partition-key", "/silo,/day", "--default-ttl", "2592000"]);
}

/** @param {Explorer} explorer @param {string} name */
async function inspect({ page }, name) {
  for (const [size, viewport] of Object.entries(SIZES)) {
    await page.setViewportSize(viewport);
    const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    assert.ok(overflow <= 0, `${name} is too wide for a ${size} window`);
    for (const colorScheme of process.env.SCREENSHOTS ? /** @type {const} */ (["dark", "light"]) : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(process.env.SCREENSHOTS ?? "", `${name}-${size}-${colorScheme}.png`) });
    }
  }
  const nameless = /^\s*- (button|textbox|searchbox|combobox|checkbox|radio|link)(:.*| \[.*)?$/m;
  assert.doesNotMatch(await page.locator("body").ariaSnapshot(), nameless, name);
}

test("every screen", async (t) => {
  const explorer = await Explorer.start(t, fill);
  const { page, server } = explorer;
  /** @param {string} name @param {string | RegExp} text Shows that it is ready. */
  const look = (name, text) => explorer.sees(text).then(() => inspect(explorer, name));

  await page.goto(`${server.origin}/_explorer/`);
  await look("sign-in", "Sign in");
  await page.goto("about:blank");
  await (await explorer.signIn()).go("data/shop");
  await look("database", "3 containers");
  await explorer.go("");
  await look("overview", "4 containers");
  await explorer.go("new");
  await explorer.click("Add level");
  await explorer.click("Create container");
  await look("new-container", "Name the database");
  await explorer.go("data/shop/products/settings");
  await look("settings", "Lifetime");
  await explorer.click("Delete container");
  await look("delete", "This cannot be undone");
  await explorer.answer("Cancel");
  await explorer.go("data/shop/carts/items");
  await look("no-items", "No items yet");

  await explorer.go(`${ORDERS}/changes`);
  await explorer.sees(/^live$/);
  await explorer.go(`${ORDERS}/items`);
  await look("items", "1–100");
  await explorer.rows("Items").nth(3).click();
  await look("item", "etag");
  await explorer.click("Close");
  await explorer.chooseFile("orders.json", JSON.stringify(orders(1530).slice(1497)));
  await look("upload-form", "Upload items");
  await explorer.answer("Upload");
  await look("upload", "done, with rejections");
  await explorer.go(`${ORDERS}/changes`);
  await look("changes", "30 changes");

  await explorer.go(`${ORDERS}/query`);
  await look("no-query", "Run a query");
  await explorer.input("Query").fill("SELECT c.id\nFROM c\nWHERE kg > 500");
  await explorer.click("Run");
  await explorer.click("History");
  await look("query-error", "Line 3");
  await explorer.input("Query").fill(QUERY);
  await explorer.input("@status").fill("shipped");
  await explorer.input("@least").fill("250");
  await explorer.click("Run");
  await look("query", "of 28");

  await explorer.go(`${ORDERS}/scripts`);
  await look("no-script", "No script is open");
  await explorer.click("New procedure");
  await explorer.input("Name").fill("countItems");
  await explorer.input("/mill").fill("delta");
  await explorer.input("/buyer").fill("store-11");
  await explorer.click("Run");
  await look("script", "Done");
  await explorer.go(`${ORDERS}/partitions`);
  await look("partitions", "4 partitions");
  await explorer.go("activity");
  await look("activity", "is not defined");

  await page.setViewportSize(SIZES.narrow);
  await explorer.click("Menu");
  await look("drawer", "moisture");
  await page.getByRole("link", { name: "Overview" }).click();
  await page.route("**/cluster", (route) => route.fulfill({ json: CLUSTER }));
  page.on("dialog", (leaving) => leaving.accept());
  await page.reload();
  await explorer.sees("4 containers");
  await explorer.go("cluster");
  await look("cluster", "2 nodes");
});
