// Runs a stored procedure, or calls a user-defined function.

import { callFunction, runProcedure } from "../../api/scripts.js";
import { parse } from "../../json/parse.js";
import { button, input } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { messageOf, units } from "../../ui/format.js";
import { Alert } from "../../ui/notices.js";
import { jsonView } from "../parts/json-pane.js";
import { keyInputs } from "../parts/key-inputs.js";
import { writeButton } from "../parts/write-button.js";

/** @import { Container } from "../../types.js" @import { StoredScript } from "../../api/scripts.js" */

/**
 * @param {Container} container @param {"sprocs" | "udfs"} kind
 * @param {() => Promise<StoredScript | undefined>} saved Saves the script if it has changed.
 */
export function runPanel(container, kind, saved) {
  const key = kind === "sprocs" ? keyInputs(container, "value") : undefined;
  const values = input({ placeholder: '"text", 7, {"a": true}' });
  const [alert, output] = [new Alert(), h("div", "output")];
  const runner = (key ? writeButton : button)("Run", run, { icon: "run", shortcut: "Ctrl+Enter; it saves first" });

  function readValues() {
    try {
      return [parse(`[${values.value}]`)].flat();
    } catch (error) {
      values.focus();
      throw new Error(`The arguments are JSON values, with commas between them. ${messageOf(error)}.`, {
        cause: error,
      });
    }
  }

  async function run() {
    alert.set();
    fill(output);
    try {
      const [levels, given] = [key?.read(), readValues()];
      if (levels && levels.length < container.resource.partitionKey.paths.length) {
        throw new Error("A procedure runs under one whole partition key. Fill in each level.");
      }
      const script = await saved();
      if (!script) return;
      const { value, log, charge } = await (levels
        ? runProcedure(container, script, levels, given)
        : callFunction(container, script, given));
      fill(
        output,
        value !== undefined && jsonView("Result", value),
        log !== "" && h("pre", { ariaLabel: "Log" }, log),
        h("footer", "muted", `${value === undefined ? "It returned nothing" : "Done"} · ${units(charge)}`),
      );
    } catch (error) {
      alert.set(error);
    }
  }

  const toolbar = h(
    "div",
    "toolbar",
    runner,
    key?.element,
    h("label", "affixed grow", h("span", "", "arguments"), values),
  );
  return {
    element: h("section", { className: "runner", ariaLabel: "Run" }, toolbar, alert.element, output),
    run: () => runner.click(),
  };
}
