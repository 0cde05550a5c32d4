// Browses a container's items.

import { SYSTEM_PROPERTIES } from "../../api/items.js";
import { offsetOfFault, readPage } from "../../api/query.js";
import { namesOf, textAt } from "../../json/path.js";
import { button, input } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { count, messageOf, units } from "../../ui/format.js";
import { icon } from "../../ui/icons.js";
import { Alert, emptyState } from "../../ui/notices.js";
import { focusRow, replaceTable, table } from "../../ui/table.js";
import { tokens } from "../../ui/tokens.js";
import { KEY_ADVICE, keyInputs } from "../parts/key-inputs.js";
import { Pager } from "../parts/pager.js";
import { memberColumn, valueColumns } from "../parts/value-table.js";
import { writeButton } from "../parts/write-button.js";
import { ItemPane } from "./pane.js";
import { Uploader } from "./upload.js";

/** @import { Container, Json, View } from "../../types.js" */

const ALL = "SELECT * FROM c";

/** @param {Container} container @returns {View} */
export function itemsView(container) {
  /** @type {Json[]} */
  let items = [];
  const key = keyInputs(container);
  const filter = input({ ariaLabel: "Filter", placeholder: 'c.status = "open" ORDER BY c._ts DESC' });
  const [alert, rows, total] = [new Alert(), h("div", "scroll"), h("span", "muted")];
  const counter = button("Count", countAll, { tone: "quiet" });
  const pager = new Pager(
    container,
    { show, fail, busy: (isBusy) => (rows.ariaBusy = String(isBusy)) },
    total,
    counter,
  );
  const pane = new ItemPane(container, { written: () => pager.reload(), moved });
  const uploader = new Uploader(container, () => pager.reload());
  const actions = () => [
    writeButton("Upload", () => uploader.ask(), { icon: "upload" }),
    writeButton("New item", () => pane.open(), { icon: "add", tone: "primary" }),
  ];

  async function apply() {
    // The filter has a line of its own, so that the server's columns are its columns.
    const clause =
      filter.value.trim() && `${/^\s*(WHERE|ORDER\s+BY)\b/i.test(filter.value) ? "" : " WHERE"}\n${filter.value}`;
    try {
      await pager.start({ text: ALL + clause, key: key.read() });
    } catch (error) {
      alert.set(error);
    }
  }

  /** @param {{ results: Json[] }} page @param {boolean} isFirst */
  function show({ results }, isFirst) {
    alert.set();
    fill(total);
    if (textAt(results[0], "_rid") !== textAt(items[0], "_rid")) rows.scrollTop = 0;
    items = results;
    if (items.length > 0) return draw();
    const { text, key: levels = [] } = pager.statement ?? {};
    const isUnfiltered = text === ALL && levels.length === 0;
    if (!isFirst) fill(rows, emptyState("search", "No more items", "The page before this one was the last."));
    else if (isUnfiltered)
      fill(rows, emptyState("container", "No items yet", "Write one, or upload a file of JSON.", ...actions()));
    else
      fill(
        rows,
        emptyState("search", "No item matches", levels.length > 0 ? KEY_ADVICE : "Names and text are case-sensitive."),
      );
  }

  function draw() {
    const paths = container.resource.partitionKey.paths.map(namesOf);
    const leading = new Set(["id", ...paths.filter((names) => names.length === 1).flat()]);
    const keyColumns = paths
      .filter((names) => names.join("/") !== "id")
      .map((names) => memberColumn(h("span", "", icon("key"), names.join("/")), ...names));
    const others = valueColumns(items, (name) => !leading.has(name) && !SYSTEM_PROPERTIES.has(name));
    const isOpen = (/** @type {Json} */ item) => textAt(item, "_rid") === textAt(pane.item, "_rid");
    const columns = [{ ...memberColumn("id", "id"), className: "strong" }, ...keyColumns, ...others];
    replaceTable(rows, table("Items", columns, items, { open: (item) => pane.open(item), isOpen }));
  }

  /** The pane has opened another item, or has closed. @param {boolean} isOpen */
  function moved(isOpen) {
    if (items.length > 0) draw();
    if (!isOpen) focusRow(rows);
  }

  /** @param {unknown} error */
  function fail(error) {
    const offset = offsetOfFault(messageOf(error), `\n${filter.value}`);
    alert.set(messageOf(error).replace(/^Line 2, column/, "Column"));
    items = [];
    fill(rows);
    if (offset === undefined) return;
    filter.focus();
    filter.setSelectionRange(offset - 1, offset - 1);
  }

  async function countAll() {
    const { statement } = pager;
    const text = `SELECT VALUE COUNT(1) FROM c${withoutOrder(statement?.text.slice(ALL.length) ?? "")}`;
    const { results, charge } = await readPage(container, { ...statement, text }, { resultsMax: 1 });
    if (statement === pager.statement)
      fill(total, `${count(Number(textAt(results[0])), "item")}, counted for ${units(charge)}`);
  }

  const where = h("label", "affixed grow", h("span", "", "WHERE"), filter);
  const form = h(
    "form",
    "toolbar",
    key.element,
    where,
    h("button", "button", icon("search"), "Apply"),
    h("div", "actions", ...actions()),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    apply();
  };
  return {
    element: h(
      "div",
      "view",
      form,
      uploader.element,
      alert.element,
      h("div", "split", h("div", "view", rows, pager.element), pane.element),
    ),
    show: () => void (pager.statement ? pager.reload() : apply()),
    hasUnsavedWork: () => pane.isChanged || uploader.isRunning,
  };
}

/** What comes before any `ORDER BY` or `OFFSET`. @param {string} clauses */
function withoutOrder(clauses) {
  const pieces = Array.from(tokens(clauses, "sql"));
  const end = pieces.findIndex(({ kind, text }) => kind === "keyword" && /^(order|offset)$/i.test(text));
  return pieces
    .slice(0, end < 0 ? undefined : end)
    .map(({ text }) => text)
    .join("");
}
