// A `lumbung serve` for one test, and a client of it that shares no code with the page.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const READ_ONLY_KEY = Buffer.from("a key of these tests, which only reads").toString("base64");
const LUMBUNG = process.env.LUMBUNG ?? "lumbung";
const ENVIRONMENT = { ...process.env, LUMBUNG_KEY: undefined, LUMBUNG_READ_ONLY_KEY: READ_ONLY_KEY };

export class Server {
  directory = mkdtempSync(join(tmpdir(), "lumbung-"));
  /** As it was printed: it signs in. */
  link = "";
  key = "";
  origin = "";
  log = "";
  #kill = async () => {};

  /** Runs a command on the store. @param {string} command @param {string[]} rest @param {string} [input] */
  run(command, rest, input) {
    return execFileSync(LUMBUNG, [command, this.directory, ...rest], {
      input,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: Infinity,
    });
  }

  /** Before the server starts. @param {string} name @param {(string | object)[]} items @param {...string} flags */
  import(name, items, ...flags) {
    const lines = items.map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
    this.run("import", [name, "-", ...flags], lines.join("\n"));
  }

  /** @param {...string} flags */
  async start(...flags) {
    const command = [
      "serve",
      this.directory,
      "--listen",
      this.origin ? new URL(this.origin).host : "127.0.0.1:0",
      "--log-requests",
      ...flags,
    ];
    const child = spawn(LUMBUNG, command, { env: ENVIRONMENT });
    const exit = once(child, "exit");
    this.#kill = async () => void (child.kill("SIGKILL"), await exit);
    child.stderr.on("data", (text) => (this.log += text));
    for await (const line of createInterface(child.stdout)) {
      const found = /^data explorer: (.*#key=(.*))/.exec(line);
      if (!found) continue;
      [, this.link, this.key] = found;
      this.origin = new URL(this.link).origin;
      return;
    }
    assert.fail(`the server did not start: ${this.log}`);
  }

  kill() {
    return this.#kill();
  }

  async remove() {
    await this.kill();
    rmSync(this.directory, { recursive: true });
  }

  /**
   * @param {string} method @param {string} path Without its first slash.
   * @param {{ body?: object, key?: unknown[], headers?: Record<string, string> }} [options]
   */
  async send(method, path, { body, key, headers } = {}) {
    const [segments, date] = [path.split("/"), new Date().toUTCString()];
    const kind = segments.length % 2 === 1 ? segments.pop() : segments.at(-2);
    // An offer is named by its `_rid`, and that is signed in lower case.
    const link = kind === "offers" ? (segments[1] ?? "").toLowerCase() : segments.join("/");
    const text = [method.toLowerCase(), kind, link, date.toLowerCase(), "", ""].join("\n");
    const signature = createHmac("sha256", Buffer.from(this.key, "base64")).update(text).digest("base64");
    const response = await fetch(`${this.origin}/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: {
        authorization: encodeURIComponent(`type=master&ver=1.0&sig=${signature}`),
        "x-ms-date": date,
        "x-ms-documentdb-partitionkey": JSON.stringify(key ?? []),
        ...headers,
      },
    });
    return { status: response.status, text: await response.text() };
  }

  /** @param {string} path */
  async read(path) {
    const { status, text } = await this.send("GET", path);
    assert.equal(status, 200, text);
    return JSON.parse(text);
  }

  /** Each item's JSON, as the command line gives it. @param {string} name */
  export(name) {
    return this.run("export", [name]).split("\n").filter(Boolean);
  }
}
