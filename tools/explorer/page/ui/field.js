// A labelled part of a form, with a place for its error.

import { h, newId } from "./dom.js";
import { number } from "./format.js";
import { Alert } from "./notices.js";

/** @import { Child } from "../types.js" */

const WHOLE_NUMBER_MAX = 2 ** 31 - 1;

export class FieldError extends Error {
  /** @param {Field} field @param {string} message @param {HTMLElement} [control] The one at fault. */
  constructor(field, message, control) {
    super(message);
    this.field = field;
    this.control = control;
  }
}

export class Field {
  alert = new Alert();

  /**
   * @param {string} label
   * @param {HTMLElement} control One input, or a group of several.
   * @param {{ hint?: Child, topic?: RegExp }} [options] `topic` matches the server's messages about it.
   */
  constructor(label, control, { hint, topic } = {}) {
    this.topic = topic;
    const caption = h("label", { id: newId() }, label);
    const notes = h("div", { id: newId() }, this.alert.element, hint !== undefined && h("p", "hint", hint));
    if (control instanceof HTMLInputElement) {
      caption.htmlFor = control.id = newId();
    } else {
      control.role = "group";
      control.setAttribute("aria-labelledby", caption.id);
    }
    control.setAttribute("aria-describedby", notes.id);
    this.element = h("div", "field", caption, h("div", "", control, notes));
    this.element.addEventListener("input", () => this.clear());
  }

  clear() {
    this.alert.set();
    for (const control of this.element.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  }

  /** @param {unknown} error */
  fail(error) {
    this.alert.set(error);
    const control =
      error instanceof FieldError && error.control ? error.control : this.element.querySelector("input, textarea");
    if (control instanceof HTMLElement) {
      control.ariaInvalid = "true";
      control.focus();
    }
    this.alert.element.scrollIntoView({ block: "nearest" });
  }

  /** The text in `control`, which must not be blank. @param {HTMLInputElement} control @param {string} advice */
  required(control, advice) {
    if (!control.value.trim()) throw new FieldError(this, advice, control);
    return control.value.trim();
  }

  /** @param {HTMLInputElement} control */
  wholeNumber(control) {
    const digits = control.value.trim();
    if (!/^\d+$/.test(digits) || Number(digits) < 1 || Number(digits) > WHOLE_NUMBER_MAX) {
      throw new FieldError(this, `Give a whole number from 1 to ${number(WHOLE_NUMBER_MAX)}.`, control);
    }
    return Number(digits);
  }
}

/**
 * Runs `submit`, and shows its failure beside the field that it is about, or else in `alert`.
 * @param {Field[]} fields The first whose topic matches gets a server's message.
 * @param {Alert} alert @param {() => unknown} submit
 */
export async function attempt(fields, alert, submit) {
  alert.set();
  for (const field of fields) field.clear();
  try {
    await submit();
    return true;
  } catch (error) {
    const field = error instanceof FieldError ? error.field : blamed(fields, String(error));
    if (field) field.fail(error);
    else alert.set(error);
    return false;
  }
}

/** @param {Field[]} fields @param {string} message */
function blamed(fields, message) {
  // What a message quotes says nothing of its topic. Without a topic, it shows whose text is meant.
  const quotations = /"(?:[^"\\]|\\.)*"|`[^`]*`/g;
  const [words, quoted] = [message.replace(quotations, ""), message.match(quotations)?.[0].slice(1, -1)];
  const holdsQuoted = (/** @type {Field} */ { element }) =>
    Array.from(element.querySelectorAll("input")).some(({ value }) => quoted && value.includes(quoted));
  return fields.find(({ topic }) => topic?.test(words)) ?? fields.find(holdsQuoted);
}
