// A server for each test, with a container that the test can split, or restart the server under.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { CosmosClient } from "@azure/cosmos";

export class Server {
  /** Starts a server that ends with the test `t`. */
  static async start(t, ...flags) {
    const server = new Server();
    server.flags = flags;
    server.directory = await mkdtemp(join(tmpdir(), "lumbung-"));
    t.after(async () => {
      await server.#kill();
      await rm(server.directory, { recursive: true });
    });
    await server.#listen("127.0.0.1:0");
    return server;
  }

  async restart() {
    await this.#kill();
    await this.#listen(this.address);
  }

  async #listen(address) {
    const command = ["serve", this.directory, ...this.flags, "--listen", address];
    this.process = spawn(process.env.LUMBUNG, command, { stdio: ["ignore", "pipe", "inherit"] });
    this.exit = once(this.process, "exit");
    const lines = createInterface(this.process.stdout)[Symbol.asyncIterator]();
    this.connectionString = (await lines.next()).value;
    this.address = this.connectionString.match("//(.*?)/")[1];
  }

  async #kill() {
    this.process.kill("SIGKILL");
    await this.exit;
  }
}

/**
 * Runs `body(sacks, upset)` once for each way in which `upset()` can change the server behind the
 * back of `sacks`, which keeps its connections and ranges.
 */
export function testAcrossUpsets(name, body) {
  for (const kind of ["split", "restart", "split and restart"]) {
    test(`${name}, across a ${kind}`, async (t) => {
      const server = await Server.start(t);
      const client = new CosmosClient(server.connectionString);
      const { database } = await client.databases.create({ id: "farm" });
      const { container } = await database.containers.create({
        id: "sacks",
        partitionKey: { paths: ["/village", "/farmer"], kind: "MultiHash", version: 2 },
        throughput: 12_000,
        changeFeedPolicy: { retentionDuration: 10 },
      });
      await body(container, async () => {
        if (kind.includes("split")) await split(new CosmosClient(server.connectionString));
        if (kind.includes("restart")) await server.restart();
      });
    });
  }
}

async function split(operator) {
  const sacks = operator.database("farm").container("sacks");
  const ranges = async () => (await sacks.readPartitionKeyRanges().fetchAll()).resources.length;
  assert.equal(await ranges(), 2);
  const { resource, offer } = await sacks.readOffer();
  await offer.replace({ ...resource, content: { offerThroughput: 60_000 } });
  assert.ok((await ranges()) >= 6);
}
