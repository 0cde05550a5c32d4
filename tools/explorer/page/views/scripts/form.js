// Edits one script, under its etag.

import { deleteScript, writeScript } from "../../api/scripts.js";
import { session } from "../../api/session.js";
import { input, select } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { h, onShortcut } from "../../ui/dom.js";
import { Editor } from "../../ui/editor.js";
import { Alert, toast } from "../../ui/notices.js";
import { writeButton } from "../parts/write-button.js";
import { KINDS } from "./kinds.js";
import { runPanel } from "./run.js";

/** @import { Container, Script, ScriptKind } from "../../types.js" @import { StoredScript } from "../../api/scripts.js" */

export class ScriptForm {
  #container;
  #kind;
  #written;
  #name;
  #editor;
  #when;
  #operation;
  /** What the form said when it was opened or last saved. */
  #savedJson;
  #alert = new Alert();
  #deleter = writeButton("Delete", () => this.#delete(), { icon: "trash", tone: "danger", hidesLabel: true });

  /**
   * @param {Container} container @param {ScriptKind} kind @param {StoredScript | undefined} stored
   * @param {(isDeleted: boolean) => void} written
   */
  constructor(container, kind, stored, written) {
    this.stored = stored;
    this.#container = container;
    this.#kind = kind;
    this.#written = written;
    this.#name = input({ value: stored?.id ?? "", readOnly: Boolean(stored), ariaLabel: "Name", placeholder: "name" });
    this.#editor = new Editor("Script", "javascript", {
      text: stored?.body ?? KINDS[kind].template,
      readOnly: session.isReadOnly,
    });
    this.#when = select("When", { pre: "Before", post: "After" }, stored?.triggerType);
    this.#operation = select(
      "Writes",
      { all: "any write", create: "a create", replace: "a replace", delete: "a delete" },
      stored?.triggerOperation,
    );
    this.#savedJson = JSON.stringify(this.#read());
    this.#deleter.hidden = !stored;

    const saver = writeButton("Save", () => this.#save(), { tone: "primary", shortcut: "Ctrl+S" });
    const naming = h("label", "affixed", h("span", "", KINDS[kind].noun), this.#name);
    const options = kind === "triggers" ? [this.#when, this.#operation] : [];
    const toolbar = h("div", "toolbar", naming, ...options, h("div", "actions", this.#deleter, saver));
    this.element = h("div", "view", toolbar, this.#alert.element, this.#editor.element);
    if (kind === "triggers") {
      this.element.append(h("footer", "muted", "To run it, tick it under an item that you save or delete."));
    } else {
      const panel = runPanel(container, kind, async () =>
        this.stored && !this.isChanged ? this.stored : this.#save(),
      );
      this.element.append(panel.element);
      onShortcut(this.element, "Enter", panel.run);
    }
    onShortcut(this.element, "s", () => saver.click());
  }

  get isChanged() {
    return JSON.stringify(this.#read()) !== this.#savedJson;
  }

  focus() {
    (this.stored ? this.#editor.area : this.#name).focus({ preventScroll: true });
  }

  /** @returns {Script} */
  #read() {
    const trigger = this.#kind === "triggers" && {
      triggerType: this.#when.value,
      triggerOperation: this.#operation.value,
    };
    return { id: this.#name.value, body: this.#editor.text, ...trigger };
  }

  /** The stored script, unless saving has failed. */
  async #save() {
    const script = this.#read();
    this.#alert.set();
    if (!script.id) {
      this.#name.focus();
      return void this.#alert.set("Give the script a name.");
    }
    try {
      this.stored = await writeScript(this.#container, this.#kind, script, this.stored);
    } catch (error) {
      return void this.#alert.set(error);
    } finally {
      this.#written(false);
    }
    this.#savedJson = JSON.stringify(script);
    this.#name.readOnly = true;
    this.#deleter.hidden = false;
    toast(`Saved ${script.id}`);
    return this.stored;
  }

  async #delete() {
    const { stored } = this;
    if (!stored) return;
    const isDeleted = await ask({
      title: `Delete this ${KINDS[this.#kind].noun}?`,
      body: [h("p", "", h("strong", "", stored.id), " will be deleted. This cannot be undone.")],
      action: "Delete",
      isDestructive: true,
      submit: () => deleteScript(this.#container, this.#kind, stored),
    });
    this.#written(isDeleted);
  }
}
