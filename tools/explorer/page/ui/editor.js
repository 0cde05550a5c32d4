// A text area whose own letters are invisible, over a coloured copy. So undo, selection, input
// methods and screen readers are the browser's own.

import { JsonError, parse } from "../json/parse.js";
import { fill, h } from "./dom.js";
import { tokens } from "./tokens.js";

/** @import { Language } from "./tokens.js" */

/** Longer text is not coloured, so that typing stays quick. */
const COLOURED_LENGTH_MAX = 100_000;

export class Editor {
  #language;
  #copy = h("div", { className: "copy", ariaHidden: "true" });
  #savedText = "";

  /** @param {string} label @param {Language} language @param {{ text?: string, readOnly?: boolean }} [options] */
  constructor(label, language, { text = "", readOnly = false } = {}) {
    this.#language = language;
    this.area = h("textarea", { ariaLabel: label, readOnly, spellcheck: false, autocapitalize: "off", rows: 1 });
    this.element = h("div", "editor", h("div", "sheet", this.#copy, this.area));
    this.area.addEventListener("input", () => this.#paint());
    this.area.addEventListener("keydown", (event) => this.#keepIndent(event));
    this.reset(text);
  }

  get text() {
    return this.area.value;
  }

  get isChanged() {
    return this.text !== this.#savedText;
  }

  /** Shows `text`, which counts as unchanged. @param {string} text */
  reset(text) {
    this.area.value = text;
    this.markSaved(this.text);
    this.#paint();
  }

  /** @param {string} text What was sent, since typing may have gone on meanwhile. */
  markSaved(text) {
    this.#savedText = text;
  }

  /** The text as JSON. A fault is marked, and thrown with its line and column. */
  json() {
    try {
      return parse(this.text);
    } catch (error) {
      if (!(error instanceof JsonError)) throw error;
      this.markFault(error.offset);
      const lines = this.text.slice(0, error.offset).split("\n");
      throw new Error(`line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${error.message}`, {
        cause: error,
      });
    }
  }

  /** Underlines the word at `offset` until the next edit, and puts the caret there. @param {number} offset */
  markFault(offset) {
    this.#paint(offset);
    this.area.setSelectionRange(offset, offset);
    this.area.focus({ preventScroll: true });
    this.#copy.querySelector(".faulty")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} [fault] */
  #paint(fault) {
    const { text } = this;
    const isPlain = text.length > COLOURED_LENGTH_MAX;
    this.element.classList.toggle("plain", isPlain);
    fill(this.#copy);
    if (isPlain) return;
    let line = this.#copy.appendChild(h("div"));
    /** @param {string} part */
    const write = (part) => {
      for (const token of tokens(part, this.#language)) {
        token.text.split("\n").forEach((piece, place) => {
          if (place > 0) line = this.#copy.appendChild(h("div"));
          if (piece) line.append(token.kind ? h("span", token.kind, piece) : piece);
        });
      }
    };
    write(text.slice(0, fault));
    if (fault === undefined) return;
    const word = /^(?:"[^"\n]*"|[\p{L}\p{N}_@]+|.)?/u.exec(text.slice(fault))?.[0] ?? "";
    line.className = "faulty";
    line.append(h("mark", "", word));
    write(text.slice(fault + word.length));
  }

  /** Tab is left alone, so that it leads out of the editor. @param {KeyboardEvent} event */
  #keepIndent(event) {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing || this.area.readOnly) return;
    const before = this.text.slice(0, this.area.selectionStart);
    const line = before.slice(before.lastIndexOf("\n") + 1);
    const indent = line.slice(0, line.length - line.trimStart().length) + (/[[{(]$/.test(line) ? "  " : "");
    // Only this call inserts text in a way that can be undone.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  }
}
