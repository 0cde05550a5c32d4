// Edits one script, under its etag.

import { hasStatus } from "../../api/client.js";
import { deleteScript, readScript, writeScript } from "../../api/scripts.js";
import { session } from "../../api/session.js";
import { button, input, select } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { h, onShortcut } from "../../ui/dom.js";
import { Editor } from "../../ui/editor.js";
import { Alert, toast } from "../../ui/notices.js";
import { askToOverwrite } from "../parts/overwrite.js";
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
    const { stored } = this;
    const { noun } = KINDS[this.#kind];
    this.#alert.set();
    if (!this.#name.value) {
      this.#name.focus();
      return void this.#alert.set("Give the script a name.");
    }
    try {
      return await this.#write(stored);
    } catch (error) {
      if (stored && hasStatus(error, 412)) {
        const compare = button("Show that version", () => this.#overwrite(stored));
        this.#alert.set(`Someone has changed this ${noun} since it was read, so your text is not saved.`, compare);
      } else if (stored && hasStatus(error, 404)) {
        const create = button(`Save as a new ${noun}`, () => this.#write(undefined));
        this.#alert.set(`This ${noun} has been deleted, so your text is not saved.`, create);
      } else {
        this.#alert.set(error);
      }
      return undefined;
    }
  }

  /** @param {StoredScript | undefined} old */
  async #write(old) {
    const script = this.#read();
    try {
      this.stored = await writeScript(this.#container, this.#kind, script, old);
    } finally {
      this.#written(false);
    }
    this.#alert.set();
    this.#savedJson = JSON.stringify(script);
    this.#name.readOnly = true;
    this.#deleter.hidden = false;
    toast(`Saved ${script.id}`);
    return this.stored;
  }

  /** @param {StoredScript} stale */
  async #overwrite(stale) {
    const current = await readScript(this.#container, this.#kind, stale);
    const when = current.triggerType ? `// Runs as: ${current.triggerType}, ${current.triggerOperation}\n` : "";
    const stored = new Editor("Stored version", "javascript", { text: when + current.body, readOnly: true });
    await askToOverwrite("Your text", stored.element, () => this.#write(current));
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
