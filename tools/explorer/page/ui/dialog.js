import { button, input } from "./controls.js";
import { h } from "./dom.js";
import { attempt, Field, FieldError } from "./field.js";
import { Alert } from "./notices.js";

/** @import { Child } from "../types.js" */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child[]} [body]
 * @property {Field[]} [fields] They follow the body.
 * @property {string} action The label of the button that says yes.
 * @property {boolean} [isDestructive]
 * @property {() => unknown} [submit] If it fails the dialog stays open, with what was typed.
 */

/** @param {Question} question @returns {Promise<boolean>} Whether the answer was yes, and `submit` succeeded. */
export function ask({ title, body = [], fields = [], action, isDestructive, submit = () => {} }) {
  const alert = new Alert();
  const yes = h("button", `button ${isDestructive ? "danger solid" : "primary"}`, action);
  // Once a change is on its way, closing would look like having cancelled it.
  const no = button("Cancel", () => yes.ariaBusy || dialog.close());
  const form = h(
    "form",
    "",
    h("h2", "", title),
    ...body,
    ...fields.map((field) => field.element),
    alert.element,
    h("div", "actions", no, yes),
  );
  const dialog = h("dialog", { ariaLabel: title, oncancel: (event) => yes.ariaBusy && event.preventDefault() }, form);
  no.autofocus = fields.length === 0;
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (yes.ariaBusy) return;
      yes.ariaBusy = "true";
      if (await attempt(fields, alert, submit)) dialog.close("yes");
      yes.ariaBusy = null;
    };
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** @param {string} what */
export function askToDiscard(what) {
  const body = [h("p", "", `Your changes to ${what} are not saved.`)];
  return ask({ title: "Discard changes?", body, action: "Discard", isDestructive: true });
}

/**
 * For what takes many items with it, the name must be typed.
 * @param {string} kind @param {string} name @param {string} loss @param {() => Promise<void>} remove
 */
export function askToDeleteByName(kind, name, loss, remove) {
  const typed = input();
  const field = new Field("Type its name to confirm", typed);
  return ask({
    title: `Delete this ${kind}?`,
    body: [h("p", "", h("strong", "", name), ` and ${loss} will be deleted. This cannot be undone.`)],
    fields: [field],
    action: "Delete",
    isDestructive: true,
    submit() {
      if (typed.value.trim() !== name.trim()) throw new FieldError(field, `This is not the ${kind}'s name.`);
      return remove();
    },
  });
}
