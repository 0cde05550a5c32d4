// Vector, full-text and hybrid search, which the SDK merges from several ranges.

import assert from "node:assert/strict";
import { test } from "node:test";

import { CosmosClient } from "@azure/cosmos";

import { Server } from "./server.js";

const COUNT = 60;

test("searches are merged across ranges", async (t) => {
  const client = new CosmosClient((await Server.start(t)).connectionString);
  const { database } = await client.databases.create({ id: "farm" });
  const embedding = { path: "/v", dataType: "float32", dimensions: 2, distanceFunction: "euclidean" };
  const { container } = await database.containers.create({
    id: "notes",
    partitionKey: "/farm",
    throughput: 12_000,
    vectorEmbeddingPolicy: { vectorEmbeddings: [embedding] },
    fullTextPolicy: { defaultLanguage: "en-US", fullTextPaths: [{ path: "/text", language: "en-US" }] },
    indexingPolicy: { vectorIndexes: [{ path: "/v", type: "flat" }], fullTextIndexes: [{ path: "/text" }] },
  });
  // Each is farther from the origin than the last, and says "rice" more often.
  for (let n = 0; n < COUNT; n++) {
    const text = "rice ".repeat(n + 1) + "maize ".repeat(COUNT - n);
    await container.items.create({ id: String(n), farm: n % 7, n, v: [n, 0], text });
  }
  const search = async (order) => {
    const parameters = [{ name: "@origin", value: [0, 0] }];
    const query = `SELECT TOP 3 c.n FROM c ORDER BY ${order}`;
    const { resources } = await container.items.query({ query, parameters }).fetchAll();
    return resources.map((row) => row.n);
  };
  const [distance, score] = ["VectorDistance(c.v, @origin)", "FullTextScore(c.text, 'rice')"];
  assert.deepEqual(await search(distance), [0, 1, 2]);
  assert.deepEqual(await search(`RANK ${score}`), [59, 58, 57]);
  assert.deepEqual(await search(`RANK RRF(${distance}, ${score}, [9, 1])`), [0, 1, 2]);
  assert.deepEqual(await search(`RANK RRF(${distance}, ${score}, [1, 9])`), [59, 58, 57]);
});
