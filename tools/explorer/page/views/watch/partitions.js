// A container's physical partitions: their size, their load, and the runs of their LSM trees.

import { readTrees } from "../../api/watch.js";
import { poll } from "../../time.js";
import { bar, meter, TimeChart } from "../../ui/chart.js";
import { fill, h } from "../../ui/dom.js";
import { count, number, size } from "../../ui/format.js";
import { Alert } from "../../ui/notices.js";
import { table } from "../../ui/table.js";
import { LoadSampler } from "./load-sampler.js";

/** @import { Container, Tree, View } from "../../types.js" */

/** @param {Container} container @returns {View} */
export function partitionsView(container) {
  const [sampler, alert] = [new LoadSampler(), new Alert()];
  const [units, throttled] = [
    new TimeChart("Request units per second", "good"),
    new TimeChart("Throttled per second", "warn"),
  ];
  const [totals, sizes, shapes] = [h("span", "muted"), h("div", "scroll"), h("div", "scroll")];
  let drawnJson = "";

  /** @param {AbortSignal} signal */
  async function step(signal) {
    const trees = await readTrees(container, signal);
    sampler.add(trees, Date.now());
    units.draw(
      sampler.seconds.map((rate) => rate?.charge),
      sampler.endSecond,
    );
    throttled.draw(
      sampler.seconds.map((rate) => rate?.throttled),
      sampler.endSecond,
    );
    const json = JSON.stringify([trees, Array.from(sampler.rates)]);
    // Drawing the same again would close a tooltip.
    if (json === drawnJson) return;
    drawnJson = json;
    fill(totals, `${count(trees.length, "partition")} · ${size(sum(trees, diskBytes))} in tables on disk`);
    fill(sizes, sizesTable(trees, sampler));
    fill(shapes, shapesTable(trees));
  }

  /** @param {string} kind @param {string} label */
  const swatch = (kind, label) => h("span", "facts", h("span", `swatch ${kind}`), label);
  const legend = h(
    "div",
    "actions muted",
    swatch("memtable", "memtables"),
    swatch("run", "runs, newest first"),
    swatch("dead", "dead rows"),
  );
  const page = h(
    "div",
    "scroll",
    h("div", "charts", units.element, throttled.element),
    h("section", "card", h("div", "toolbar", h("h2", "", "Size and load"), totals), sizes),
    h("section", "card", h("div", "toolbar", h("h2", "", "LSM trees"), legend), shapes),
  );
  return {
    element: h("div", "view", alert.element, page),
    show: (signal) =>
      poll(
        signal,
        () => step(signal),
        (error) => alert.set(error),
      ),
  };
}

/** @param {Tree[]} trees @param {LoadSampler} sampler */
function sizesTable(trees, { rates }) {
  /** @param {string} title @param {string} tone @param {(tree: Tree) => number | undefined} figure */
  const bars = (title, tone, figure, format = (/** @type {number} */ value) => number(value)) => {
    const most = Math.max(...trees.map((tree) => figure(tree) ?? 0));
    const cell = (/** @type {Tree} */ tree) => {
      const value = figure(tree);
      return meter(value === undefined ? "–" : format(value), (value ?? 0) / most, tone);
    };
    return { title, cell, className: "quarter" };
  };
  const columns = [
    { title: "Partition", className: "strong", cell: (/** @type {Tree} */ { id }) => `#${id}` },
    bars("Size, uncompressed", "info", dataBytes, size),
    bars("RU/s now", "good", ({ id }) => rates.get(id)?.charge),
    bars("RU since the server started", "good", ({ usage }) => usage.charge),
    bars("Throttled since then", "warn", ({ usage }) => usage.throttled),
  ];
  return table("Size and load", columns, trees);
}

/** @param {Tree[]} trees */
function shapesTable(trees) {
  const most = Math.max(...trees.map(dataBytes));
  /** @param {Tree} tree */
  function shape({ memtableBytes, runs }) {
    const memtables = Object.assign(bar("memtable", memtableBytes / most), {
      title: `Memtables: ${size(memtableBytes)}`,
    });
    const blocks = runs.map(({ tables, tableBytes, rowBytes, deadRowBytes }) =>
      Object.assign(bar("run", rowBytes / most, bar("dead", deadRowBytes / rowBytes)), {
        title: `${size(rowBytes)} of rows, ${size(deadRowBytes)} of them dead, in ${count(tables, "table")} of ${size(tableBytes)}`,
      }),
    );
    if (memtableBytes === 0 && runs.length === 0) return h("span", "muted", "Empty");
    return h("div", "shape", memtableBytes > 0 && memtables, ...blocks);
  }
  return table(
    "LSM trees",
    [
      { title: "Partition", className: "strong", cell: ({ id }) => `#${id}` },
      { title: "Shape", className: "wide", cell: shape },
      { title: "In memory", className: "figure", cell: ({ memtableBytes }) => size(memtableBytes) },
      { title: "Runs", className: "figure", cell: ({ runs }) => number(runs.length) },
      { title: "On disk", className: "figure", cell: (tree) => size(diskBytes(tree)) },
      { title: "Dead rows", className: "figure", cell: ({ runs }) => size(sum(runs, (run) => run.deadRowBytes)) },
    ],
    trees,
  );
}

/** @param {Tree} tree */
function dataBytes({ memtableBytes, runs }) {
  return memtableBytes + sum(runs, (run) => run.rowBytes);
}

/** @param {Tree} tree */
function diskBytes({ runs }) {
  return sum(runs, (run) => run.tableBytes);
}

/** @template T @param {T[]} entries @param {(entry: T) => number} figure */
function sum(entries, figure) {
  return entries.reduce((total, entry) => total + figure(entry), 0);
}
