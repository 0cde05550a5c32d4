// Lists a container's scripts, beside the one that is open.

import { listScripts } from "../../api/scripts.js";
import { askToDiscard } from "../../ui/dialog.js";
import { fill, h, moveByArrows } from "../../ui/dom.js";
import { emptyState, toastError } from "../../ui/notices.js";
import { writeButton } from "../parts/write-button.js";
import { ScriptForm } from "./form.js";
import { KINDS } from "./kinds.js";

/** @import { Container, ScriptKind, View } from "../../types.js" @import { StoredScript } from "../../api/scripts.js" */

const ORDER = /** @type {ScriptKind[]} */ (Object.keys(KINDS));

/** @param {Container} container @returns {View} */
export function scriptsView(container) {
  /** @type {ScriptForm | undefined} */
  let form;
  /** @type {StoredScript[][]} */
  let lists = [];
  const [index, content] = [h("nav", { className: "index", ariaLabel: "Scripts" }), h("div", "view")];

  async function load() {
    lists = await Promise.all(ORDER.map((kind) => listScripts(container, kind)));
    draw();
  }

  function draw() {
    const groups = ORDER.flatMap((kind, place) => {
      const add = writeButton(`New ${KINDS[kind].noun}`, () => open(kind), {
        icon: "add",
        tone: "quiet",
        hidesLabel: true,
      });
      const entries = (lists[place] ?? []).map((script) => {
        const ariaCurrent = script._rid === form?.stored?._rid ? "true" : null;
        return h("button", { className: "entry", ariaCurrent, onclick: () => open(kind, script) }, script.id);
      });
      return [
        h("div", "section", h("h2", "", KINDS[kind].title), add),
        ...entries,
        entries.length === 0 && h("p", "hint", "None"),
      ];
    });
    fill(index, ...groups);
  }

  /** @param {ScriptKind} kind @param {StoredScript} [script] */
  async function open(kind, script) {
    if (form?.isChanged && !(await askToDiscard("this script"))) return;
    const opened = new ScriptForm(container, kind, script, (isDeleted) => {
      if (isDeleted && form === opened) close();
      load().catch(toastError);
    });
    form = opened;
    fill(content, form.element);
    draw();
    form.focus();
  }

  function close() {
    form = undefined;
    const advice = "Procedures are transactions in JavaScript, triggers run with writes, and functions extend queries.";
    const create = writeButton("Write a procedure", () => open("sprocs"), { icon: "add", tone: "primary" });
    fill(content, emptyState("code", "No script is open", advice, create));
  }

  close();
  moveByArrows(index, ".entry");
  return {
    element: h("div", "scripts", index, content),
    show: () => load().catch(toastError),
    hasUnsavedWork: () => form?.isChanged ?? false,
  };
}
