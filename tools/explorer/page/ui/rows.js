import { button } from "./controls.js";
import { h } from "./dom.js";

/**
 * A list of like entries in a form, to which rows can be added.
 * @template Entry, Row
 * @param {object} options
 * @param {string} options.noun
 * @param {Entry[]} options.entries
 * @param {(entry?: Entry) => Row & { controls: HTMLElement[] }} options.makeRow
 * @param {number} [options.rowsMin]
 * @param {number} [options.rowsMax]
 */
export function rowList({ noun, entries, makeRow, rowsMin = 0, rowsMax = Infinity }) {
  /** @type {Set<Row>} */
  const rows = new Set();
  const add = button(`Add ${noun}`, () => changed(append().controls[0]), { icon: "add", tone: "quiet" });
  const element = h("div", "rows", add);

  /** @param {Entry} [entry] */
  function append(entry) {
    const row = makeRow(entry);
    const remove = () => {
      rows.delete(row);
      line.remove();
      changed(add);
    };
    const remover =
      rows.size >= rowsMin && button(`Remove ${noun}`, remove, { icon: "close", tone: "quiet", hidesLabel: true });
    const line = h("div", "row", ...row.controls, remover);
    rows.add(row);
    add.before(line);
    return row;
  }

  /** @param {HTMLElement} focus */
  function changed(focus) {
    add.hidden = rows.size >= rowsMax;
    element.dispatchEvent(new Event("input", { bubbles: true }));
    focus.focus();
  }

  entries.forEach((entry) => append(entry));
  return { element, rows: () => Array.from(rows) };
}
