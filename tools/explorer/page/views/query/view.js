import { hasStatus } from "../../api/client.js";
import { offsetOfFault } from "../../api/query.js";
import { button, toggle } from "../../ui/controls.js";
import { h, onShortcut } from "../../ui/dom.js";
import { Editor } from "../../ui/editor.js";
import { messageOf } from "../../ui/format.js";
import { Alert, emptyState } from "../../ui/notices.js";
import { keyInputs } from "../parts/key-inputs.js";
import { Pager } from "../parts/pager.js";
import { queryHistory } from "./history.js";
import { Parameters } from "./parameters.js";
import { Results } from "./results.js";

/** @import { Container, View } from "../../types.js" */

const EXAMPLES = {
  "Newest items": "SELECT TOP 20 *\nFROM c\nORDER BY c._ts DESC",
  "Count the items": "SELECT VALUE COUNT(1)\nFROM c",
  "Find an id": "SELECT *\nFROM c\nWHERE c.id = @id",
};

/** @param {Container} container @returns {View} */
export function queryView(container) {
  const editor = new Editor("Query", "sql", { text: "SELECT * FROM c" });
  const [parameters, key, alert, results] = [new Parameters(), keyInputs(container), new Alert(), new Results()];
  const history = queryHistory(container, (query) => enter(query.text, query.parameters));
  const pager = new Pager(container, { show, fail, busy });
  const runner = button("Run", () => void run(), { icon: "run", tone: "primary", shortcut: "Ctrl+Enter" });
  const canceller = button("Cancel", () => pager.cancel(), { icon: "stop" });
  canceller.disabled = true;

  /** @param {string} text @param {Record<string, string>} [entries] */
  function enter(text, entries) {
    // As an edit, so that what it replaces can be brought back by undoing it.
    editor.area.focus();
    editor.area.select();
    if (!document.execCommand("insertText", false, text)) editor.reset(text);
    parameters.follow(text, entries);
  }

  async function run() {
    const { text } = editor;
    try {
      const statement = { text, parameters: parameters.values(), key: key.read() };
      history.add(text, parameters.entries());
      editor.markSaved(text);
      await pager.start(statement);
    } catch (error) {
      alert.set(error);
    }
  }

  /** @type {Results["show"]} */
  function show(page) {
    alert.set();
    results.show(page);
  }

  /** @param {unknown} error */
  function fail(error) {
    alert.set(error);
    results.clear();
    // The history cannot be reached without the container, so the text counts as unsaved again.
    if (hasStatus(error, 404)) editor.markSaved("");
    const offset = offsetOfFault(messageOf(error), editor.text);
    if (offset !== undefined && editor.text === pager.statement?.text) editor.markFault(offset);
  }

  /** @param {boolean} isBusy */
  function busy(isBusy) {
    if (document.activeElement === canceller) runner.focus();
    canceller.disabled = !isBusy;
    results.element.ariaBusy = String(isBusy);
  }

  const examples = Object.entries(EXAMPLES).map(([label, text]) => button(label, () => enter(text)));
  results.clear(
    emptyState(
      "code",
      "Run a query",
      "Ctrl+Enter runs it, and each @name in it gets an input. Or begin with one of these.",
      ...examples,
    ),
  );
  const lister = toggle("History", "history", (isOn) => (history.element.hidden = !isOn));
  const element = h(
    "div",
    "view",
    h("div", "toolbar", runner, canceller, key.element, h("div", "actions", lister)),
    h("div", "statement", editor.element, history.element),
    parameters.element,
    alert.element,
    results.element,
    pager.element,
  );
  editor.area.addEventListener("input", () => parameters.follow(editor.text));
  for (const inputs of [parameters.element, key.element]) {
    inputs.onkeydown = (event) => void (event.key === "Enter" && !event.ctrlKey && !event.metaKey && run());
  }
  onShortcut(element, "Enter", run);
  return { element, hasUnsavedWork: () => editor.isChanged };
}
