// Edits one item, under its etag.

import { hasStatus } from "../../api/client.js";
import { deleteItem, readItem, withoutSystemProperties, writeItem } from "../../api/items.js";
import { keyOf } from "../../api/keys.js";
import { session } from "../../api/session.js";
import { namesOf, textAt } from "../../json/path.js";
import { compact, pretty } from "../../json/print.js";
import { button } from "../../ui/controls.js";
import { ask, askToDiscard } from "../../ui/dialog.js";
import { fill, h, onShortcut } from "../../ui/dom.js";
import { Editor } from "../../ui/editor.js";
import { moment, units } from "../../ui/format.js";
import { Alert, toast } from "../../ui/notices.js";
import { jsonView } from "../parts/json-pane.js";
import { askToOverwrite } from "../parts/overwrite.js";
import { writeButton } from "../parts/write-button.js";
import { triggerChoice } from "./triggers.js";

/** @import { Container, Json, JsonObject } from "../../types.js" */

export class ItemPane {
  /** The stored version that the text began as. A new item has none. @type {Json | undefined} */
  item;
  #container;
  #list;
  #triggers;
  #editor = new Editor("Item", "json", { readOnly: session.isReadOnly });
  #alert = new Alert();
  #title = h("h2", "grow");
  #stamp = h("span", "muted grow");
  #saver = writeButton("Save", () => this.#save(), { tone: "primary", shortcut: "Ctrl+S" });
  #deleter = writeButton("Delete", () => this.#delete(), { icon: "trash", tone: "danger", hidesLabel: true });
  #isSaving = false;

  /** @param {Container} container @param {{ written: () => unknown, moved: (isOpen: boolean) => void }} list */
  constructor(container, list) {
    this.#container = container;
    this.#list = list;
    this.#triggers = triggerChoice(container);
    const closer = button("Close", () => this.#mayLeave().then((may) => may && this.#close()), {
      icon: "close",
      tone: "quiet",
      hidesLabel: true,
      shortcut: "Esc",
    });
    this.element = h(
      "aside",
      { className: "pane", hidden: true },
      h("div", "toolbar", this.#title, this.#deleter, this.#saver, closer),
      this.#alert.element,
      this.#editor.element,
      h("footer", "", this.#stamp, this.#triggers.element),
    );
    onShortcut(this.element, "s", () => this.#saver.click());
    this.element.onkeydown = (event) => {
      if (event.key !== "Escape") return;
      // Or the same key would close the question that this may ask.
      event.preventDefault();
      closer.click();
    };
  }

  get isChanged() {
    return this.#editor.isChanged;
  }

  /** @param {Json} [item] None begins a new one. */
  async open(item) {
    if (!(await this.#mayLeave())) return;
    this.#load(item);
    this.element.hidden = false;
    this.#triggers.refresh();
    this.#list.moved(true);
    this.#editor.area.setSelectionRange(0, 0);
    this.#editor.area.focus({ preventScroll: true });
    this.#editor.element.scrollTop = 0;
  }

  async #mayLeave() {
    return !this.#isSaving && (!this.isChanged || askToDiscard("this item"));
  }

  /** @param {Json | undefined} item */
  #load(item) {
    this.item = item;
    this.#alert.set();
    this.#editor.reset(pretty(item ? withoutSystemProperties(item) : template(this.#container)));
    this.#deleter.hidden = !item;
    fill(this.#title, item ? textAt(item, "id") : "New item");
    fill(
      this.#stamp,
      item ? `Written ${moment(Number(textAt(item, "_ts")) * 1000)} · etag ${textAt(item, "_etag")}` : "",
    );
  }

  #close() {
    this.#load(undefined);
    this.element.hidden = true;
    this.#list.moved(false);
  }

  async #save() {
    const { item } = this;
    try {
      if (item && !(await mayRename(item, this.#editor.json()))) return;
      await this.#write(item);
    } catch (error) {
      if (item && hasStatus(error, 412)) {
        const compare = button("Show that version", () => this.#overwrite(item));
        this.#alert.set("Someone has changed this item since it was read, so your text is not saved.", compare);
      } else if (item && hasStatus(error, 404)) {
        const create = button("Save as a new item", () => this.#write(undefined));
        this.#alert.set("This item has been deleted or has expired, so your text is not saved.", create);
      } else {
        this.#alert.set(error);
      }
    }
  }

  /** @param {Json | undefined} old */
  async #write(old) {
    const item = this.#editor.json();
    // The answer replaces the text, so nothing may be typed meanwhile.
    this.#isSaving = this.#editor.area.readOnly = true;
    try {
      const { stored, charge } = await writeItem(this.#container, item, old, this.#triggers.read());
      toast(`${old ? "Saved" : "Created"} · ${units(charge)}`);
      if (stored) this.#load(stored);
      else this.#close();
      this.#list.written();
    } finally {
      this.#isSaving = this.#editor.area.readOnly = false;
    }
  }

  /** @param {Json} stale */
  async #overwrite(stale) {
    const current = await readItem(this.#container, stale);
    this.#list.written();
    const stored = jsonView("Stored version", withoutSystemProperties(current));
    await askToOverwrite("Your text", stored, () => this.#write(current));
  }

  async #delete() {
    const { item } = this;
    if (!item || this.#isSaving) return;
    const key = compact(keyOf(this.#container, item));
    const isDeleted = await ask({
      title: "Delete this item?",
      body: [
        h(
          "p",
          "",
          h("strong", "", textAt(item, "id")),
          " under the key ",
          h("code", "", key),
          " will be deleted. This cannot be undone.",
        ),
      ],
      action: "Delete",
      isDestructive: true,
      submit: async () => toast(`Deleted · ${units(await deleteItem(this.#container, item, this.#triggers.read()))}`),
    });
    if (isDeleted) this.#close();
    this.#list.written();
  }
}

/** Someone who changes an id may expect a copy. @param {Json} old @param {Json} changed */
async function mayRename(old, changed) {
  const [from, to] = [textAt(old, "id"), textAt(changed, "id")];
  if (from === to || to === "") return true;
  const body = [
    h("p", "", h("strong", "", from), " will be deleted, and ", h("strong", "", to), " made in its place."),
  ];
  return ask({ title: "Rename this item?", body, action: "Rename", isDestructive: true });
}

/** A random id, and a place for each level of the key. @param {Container} container */
function template(container) {
  /** @type {JsonObject} */
  const item = new Map([["id", crypto.randomUUID()]]);
  for (const names of container.resource.partitionKey.paths.map(namesOf)) {
    let owner = item;
    names.forEach((name, depth) => {
      if (!owner.has(name)) owner.set(name, depth === names.length - 1 ? "" : new Map());
      const member = owner.get(name);
      if (member instanceof Map) owner = member;
    });
  }
  return item;
}
