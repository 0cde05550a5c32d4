// One page of a query's results, and how the store found them.

import { segmented } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { number } from "../../ui/format.js";
import { badge, emptyState } from "../../ui/notices.js";
import { table } from "../../ui/table.js";
import { jsonPane, jsonView } from "../parts/json-pane.js";
import { valueColumns } from "../parts/value-table.js";

/** @import { Child, Explanation, Json, Page } from "../../types.js" */

const NAMED_PARTITIONS_MAX = 8;

export class Results {
  #rows = h("div", "scroll");
  #pane = jsonPane(this.#rows);
  #plan = h("div", { className: "plan grow", role: "group", ariaLabel: "Plan" });
  #form = "Table";
  #bar = h(
    "div",
    { className: "toolbar", hidden: true },
    segmented("Results as", ["Table", "JSON"], (form) => this.#draw(form)),
    this.#plan,
  );
  /** @type {Json[]} */
  #results = [];
  element = h("div", "view", this.#bar, h("div", "split", this.#rows, this.#pane.element));

  /** @param {Page} page */
  show({ results, explanation }) {
    this.#results = results;
    this.#bar.hidden = false;
    fill(this.#plan, ...explain(explanation));
    this.#draw(this.#form);
  }

  /** @param {Child} [standIn] */
  clear(standIn) {
    this.#bar.hidden = true;
    this.#pane.hide();
    fill(this.#rows, standIn);
  }

  /** @param {string} form */
  #draw(form) {
    const results = this.#results;
    const open = (/** @type {Json} */ result) => this.#pane.open("Result", result);
    this.#form = form;
    this.#pane.hide();
    this.#rows.scrollTop = 0;
    if (results.length === 0)
      fill(this.#rows, emptyState("search", "No results", "Names and text are case-sensitive."));
    else if (form === "JSON") fill(this.#rows, jsonView("Results", results));
    else fill(this.#rows, table("Results", valueColumns(results), results, { open }));
  }
}

/** @param {Explanation} explanation */
function explain({ physicalPartitions: ids, indexes, unindexedPaths, columns, itemsRead }) {
  /** @param {string} label @param {Child[]} values */
  const fact = (label, ...values) => values.length > 0 && h("span", "facts", h("span", "muted", label), ...values);
  const partitions = ids.length > NAMED_PARTITIONS_MAX ? [`${ids.length} of them`] : ids.map((id) => badge(`#${id}`));
  return [
    fact("Partitions", ...partitions),
    fact("Indexes", ...(indexes.length > 0 ? indexes.map((index) => badge(index, "good")) : ["none"])),
    fact("Columns", ...columns.map((path) => badge(path, "good"))),
    fact("Not indexed", ...unindexedPaths.map((path) => badge(path, "warn"))),
    fact("Items read", number(itemsRead)),
  ];
}
