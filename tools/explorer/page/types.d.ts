// The shapes that the gateway sends, and those that several modules share.

import type { JsonNumber } from "./json/number.js";

/** JSON as it was written: numbers keep their digits, and members their order. */
export type Json = null | boolean | string | JsonNumber | Json[] | JsonObject;
export type JsonObject = Map<string, Json>;

export interface Named {
  id: string;
  _rid: string;
}

export interface Resource extends Named {
  _etag: string;
}

export interface PathEntry {
  path: string;
  [setting: string]: unknown;
}

export interface IndexingPolicy {
  vectorIndexes?: PathEntry[];
  fullTextIndexes?: PathEntry[];
  [setting: string]: unknown;
}

export interface Definition {
  id: string;
  partitionKey: { paths: string[]; kind: string; version: number };
  indexingPolicy: IndexingPolicy;
  uniqueKeyPolicy?: { uniqueKeys: { paths: string[]; sparse?: boolean }[] };
  defaultTtl?: number;
  changeFeedPolicy?: { retentionDuration: number };
  vectorEmbeddingPolicy?: { vectorEmbeddings: PathEntry[] };
  fullTextPolicy?: { defaultLanguage?: string; fullTextPaths?: PathEntry[] };
}

export interface Offer extends Resource {
  content: { offerThroughput?: number; offerAutopilotSettings?: { maxThroughput: number } };
}

export interface Throughput {
  isAutoscale: boolean;
  unitsPerSecond: number;
}

export interface Database {
  resource: Resource;
  offer?: Offer;
  containers: Container[];
}

export interface Container {
  database: Database;
  resource: Resource & Definition;
  offer?: Offer;
}

export interface Statement {
  text: string;
  parameters?: JsonObject;
  /** A partition key, or a prefix of one. */
  key?: Json[];
}

export interface Explanation {
  physicalPartitions: number[];
  indexes: string[];
  unindexedPaths: string[];
  columns: string[];
  itemsRead: number;
}

export interface Page {
  results: Json[];
  token: string | null;
  charge: number;
  serverMillis: number;
  throttledMillis: number;
  explanation: Explanation;
}

export type ScriptKind = "sprocs" | "triggers" | "udfs";

export interface Script {
  id: string;
  body: string;
  triggerType?: string;
  triggerOperation?: string;
}

export interface UploadStatus {
  id: string;
  state: "running" | "done" | "stopped" | "failed";
  error: string | null;
  takenBytes: number;
  hasBeenThrottled: boolean;
  summary: {
    written: number;
    rejected: number;
    charge: number;
    givenIds: number;
    idsFromNumbers: number;
    idsFromUnderscoreId: number;
    lackingKey: number;
    miscasedPath: string | null;
  };
  rejections: { number: number; position: string; reason: string }[];
}

export interface PastRequest {
  timeMicros: number;
  action: string;
  path: string;
  status: number;
  charge: number;
  tookMicros: number;
  cause: string;
}

export interface Activity {
  requests: PastRequest[];
  load: { endSecond: number; requests: number[]; throttled: number[]; units: number[] };
}

export interface Tree {
  id: number;
  usage: { charge: number; throttled: number };
  memtableBytes: number;
  runs: { tables: number; tableBytes: number; rowBytes: number; deadRowBytes: number }[];
}

export interface Shard {
  shard: number;
  role: "writer" | "replica" | "starting";
  term: number;
  lsn: number;
  lagMillis: number | null;
  requestsPerSecond: number;
  error: string | null;
}

export interface ClusterNode {
  name: string;
  region: string;
  error: string | null;
  isDraining: boolean;
  shards: Shard[];
}

export interface Cluster {
  consistency: string;
  thisNode: string;
  nodes: ClusterNode[];
}

/** A screen. It is kept while others are shown, so that nothing typed into it is lost. */
export interface View {
  element: HTMLElement;
  /** Called each time that it is shown. `signal` aborts when it no longer is. */
  show?(signal: AbortSignal): void;
  hasUnsavedWork?(): boolean;
}

export type Child = Node | string | null | undefined | false;
