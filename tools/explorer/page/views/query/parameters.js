import { JsonError, parseLoosely } from "../../json/parse.js";
import { input } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { tokens } from "../../ui/tokens.js";

/** @import { JsonObject } from "../../types.js" */

const ADVICE = 'JSON such as 7, true or [1, 2]; anything else is text. Write "7" for that text.';

/** An input for each parameter that a query's text names. */
export class Parameters {
  element = h("div", { className: "toolbar", role: "group", ariaLabel: "Parameters", hidden: true });
  /** Also those that the text named earlier, so that an edit loses no value. @type {Record<string, string>} */
  #entries = {};
  /** @type {Map<string, HTMLInputElement>} */
  #inputs = new Map();

  /** @param {string} text @param {Record<string, string>} [entries] */
  follow(text, entries) {
    const names = Array.from(tokens(text, "sql")).flatMap((token) => (token.kind === "parameter" ? [token.text] : []));
    this.#entries = { ...this.#entries, ...this.entries(), ...entries };
    this.#inputs = new Map(
      names.map((name) => [name, input({ value: this.#entries[name] ?? "", title: ADVICE, placeholder: "value" })]),
    );
    fill(
      this.element,
      ...Array.from(this.#inputs, ([name, control]) => h("label", "affixed", h("span", "parameter", name), control)),
    );
    this.element.hidden = names.length === 0;
  }

  /** As they were typed. */
  entries() {
    return Object.fromEntries(Array.from(this.#inputs, ([name, control]) => [name, control.value]));
  }

  /** @returns {JsonObject} */
  values() {
    return new Map(
      Array.from(this.#inputs, ([name, control]) => {
        try {
          if (control.value === "") throw new JsonError('give it a value, or "" for empty text', 0);
          return [name, parseLoosely(control.value)];
        } catch (error) {
          if (!(error instanceof JsonError)) throw error;
          control.focus();
          control.setSelectionRange(error.offset, error.offset);
          throw new Error(`Mend ${name}: ${error.message}`, { cause: error });
        }
      }),
    );
  }
}
