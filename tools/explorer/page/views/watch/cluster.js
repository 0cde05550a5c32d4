// The nodes of a cluster, and what each does for each shard.

import { readCluster } from "../../api/watch.js";
import { poll } from "../../time.js";
import { fill, h } from "../../ui/dom.js";
import { count, duration, number } from "../../ui/format.js";
import { Alert, badge } from "../../ui/notices.js";
import { table } from "../../ui/table.js";

/** @import { Cluster, ClusterNode, Shard, View } from "../../types.js" @import { Column } from "../../ui/table.js" */

const ROLE_TONES = /** @type {const} */ ({ writer: "good", replica: "", starting: "warn" });

/** @type {Column<Shard>[]} */
const COLUMNS = [
  { title: "Shard", className: "strong", cell: ({ shard }) => `#${shard}` },
  { title: "Role", className: "wide", cell: ({ role }) => badge(role, ROLE_TONES[role]) },
  { title: "Term", className: "figure", cell: ({ term }) => number(term) },
  { title: "LSN", className: "figure", cell: ({ lsn }) => number(lsn) },
  {
    title: "Lag",
    className: "figure",
    cell: ({ lagMillis }) => (lagMillis === null ? "unknown" : duration(lagMillis)),
  },
  { title: "Requests/s", className: "figure", cell: ({ requestsPerSecond }) => number(requestsPerSecond) },
];

/** @returns {View} */
export function clusterView() {
  const [alert, summary, cards] = [new Alert(), h("div", "toolbar"), h("div", "nodes")];

  /** @param {Cluster} cluster */
  function draw({ consistency, thisNode, nodes }) {
    const roles = nodes.flatMap((node) => node.shards);
    const shards = Array.from(new Set(roles.map(({ shard }) => shard)));
    const unwritten = shards.filter((id) => !roles.some(({ shard, role }) => shard === id && role === "writer"));
    const totals = `${count(nodes.length, "node")} · ${count(shards.length, "shard")} · ${consistency} consistency`;
    fill(summary, h("span", "muted", totals), ...unwritten.map((id) => badge(`shard #${id} has no writer`, "bad")));
    fill(cards, ...nodes.map((node) => card(node, node.name === thisNode)));
  }

  return {
    element: h("div", "view", summary, alert.element, h("div", "scroll", cards)),
    show: (signal) =>
      poll(
        signal,
        () => readCluster(signal).then(draw),
        (error) => alert.set(error),
      ),
  };
}

/** @param {ClusterNode} node @param {boolean} isThis */
function card({ name, region, isDraining, error, shards }, isThis) {
  const errors = [error, ...shards.map((shard) => shard.error)].flatMap((text) => text ?? []);
  const marks = [isThis && badge("this node", "good"), isDraining && badge("draining", "warn")];
  return h(
    "section",
    { className: "card", ariaLabel: `Node ${name}` },
    h("div", "toolbar", h("h2", "", name), ...marks, h("div", "actions muted", region)),
    shards.length > 0
      ? h("div", "scroll", table(`Shards of ${name}`, COLUMNS, shards))
      : h("footer", "muted", "It has no shards."),
    ...errors.map((text) => h("footer", "", badge("failing", "bad"), ` ${text}`)),
  );
}
