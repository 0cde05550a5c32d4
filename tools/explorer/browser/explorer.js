// Opens the page in Chromium. Every test also checks that the page keeps its promises on security.

import assert from "node:assert/strict";
import { after, before } from "node:test";

import { chromium } from "playwright-core";

import { READ_ONLY_KEY, Server } from "./server.js";

/** @import { TestContext } from "node:test" @import { Browser, Locator, Page } from "playwright-core" */

export const LAPTOP = { width: 1366, height: 800 };
/** Only keeps a broken test from hanging. */
const PATIENCE_MILLIS = 60_000;
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** @type {Browser} */
let browser;
before(async () => void (browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: QUIET })));
after(() => browser.close());

export class Explorer {
  /** @param {Server} server @param {Page} page */
  constructor(server, page) {
    this.server = server;
    this.page = page;
    this.dialog = page.getByRole("dialog");
  }

  /**
   * Serves a store that `fill` has made, with a blank page beside it. Both end with the test.
   * @param {TestContext} t @param {(server: Server) => void} [fill] @param {...string} flags
   */
  static async start(t, fill, ...flags) {
    const [server, context] = [new Server(), await browser.newContext({ viewport: LAPTOP, ignoreHTTPSErrors: true })];
    /** @type {string[]} */
    const faults = [];
    t.after(async () => {
      await context.close();
      await server.remove();
      assert.deepEqual(faults, []);
      assert.ok(![server.key, READ_ONLY_KEY].some((key) => server.log.includes(key)), "a key is in the log");
    });
    fill?.(server);
    await server.start(...flags);
    context.setDefaultTimeout(PATIENCE_MILLIS);
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("console", (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => {
      const sent = decodeURIComponent(request.url().split("#")[0]) + JSON.stringify(request.headers());
      if (new URL(request.url()).origin !== server.origin) faults.push(`it called ${request.url()}`);
      if (sent.includes(server.key)) faults.push("it sent the key");
    });
    return new Explorer(server, page);
  }

  /** Follows the printed link, and goes on to `route`. */
  async signIn(route = "", key = this.server.key) {
    await this.page.goto(this.server.link.replace(this.server.key, key));
    await this.page.getByRole("heading", { name: "Overview" }).waitFor();
    await this.go(route);
    return this;
  }

  /** @param {string} route */
  go(route) {
    return this.page.evaluate(async (hash) => {
      if (location.hash === hash) return;
      const changed = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
      location.hash = hash;
      await changed;
    }, `#/${route}`);
  }

  /** @param {string} name @param {Page | Locator} [within] */
  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true }).first();
  }

  /** A button ignores clicks while it is busy. @param {string} name @param {Page | Locator} [within] */
  click(name, within) {
    return this.button(name, within).and(this.page.locator(":not([aria-busy])")).click();
  }

  /** Answers the open dialog, and waits until it has closed. @param {string} name */
  async answer(name) {
    await this.click(name, this.dialog);
    await this.dialog.waitFor({ state: "detached" });
  }

  /** @param {string} label */
  input(label) {
    return this.page.getByLabel(label, { exact: true }).and(this.page.locator("input, textarea, select"));
  }

  /** @param {string | RegExp} text @param {Page | Locator} [within] */
  sees(text, within = this.page) {
    return within.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** Waits for an error beside the field `label`. @param {string} label @param {RegExp} text */
  seesBeside(label, text) {
    const field = this.page.locator(".field").filter({ has: this.page.locator(`> label:text-is("${label}")`) });
    return this.sees(text, field.getByRole("alert"));
  }

  /** @param {string} table */
  rows(table) {
    return this.page.getByRole("table", { name: table, exact: true }).locator("tbody tr");
  }

  /** @param {string} table @param {number} place From 1. */
  column(table, place) {
    return this.rows(table).locator(`td:nth-child(${place})`).allTextContents();
  }

  /** @param {string} name @param {string | Buffer} content */
  async chooseFile(name, content) {
    await this.click("Upload");
    await this.input("File").setInputFiles({ name, mimeType: "application/json", buffer: Buffer.from(content) });
  }
}
