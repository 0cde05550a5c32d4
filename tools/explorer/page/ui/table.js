import { h, moveByArrows } from "./dom.js";

/** @import { Child } from "../types.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {Child} title
 * @property {(row: Row) => Child} cell
 * @property {string} [className] `figure` aligns to the right, and `wide` takes the spare room.
 */

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {{ open?: (row: Row) => void, isOpen?: (row: Row) => boolean }} [options] With `open`, rows can be chosen.
 */
export function table(label, columns, rows, { open, isOpen } = {}) {
  const head = h(
    "tr",
    "",
    ...columns.map(({ title, className }) => h("th", { scope: "col", className: className ?? "" }, title)),
  );
  const lines = rows.map((row) => h("tr", "", ...columns.map(({ cell, className }) => h("td", className, cell(row)))));
  const element = h("table", { ariaLabel: label }, h("thead", "", head), h("tbody", "", ...lines));
  if (!open) return element;
  element.className = "choosable";
  // One row is a stop of the Tab key, and the arrows reach the others.
  let stop = lines[Math.max(isOpen ? rows.findIndex(isOpen) : 0, 0)];
  lines.forEach((line, place) => {
    line.tabIndex = line === stop ? 0 : -1;
    if (isOpen?.(rows[place])) line.ariaCurrent = "true";
    line.onclick = () => open(rows[place]);
    line.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      open(rows[place]);
    };
    line.onfocus = () => {
      stop.tabIndex = -1;
      stop = line;
      stop.tabIndex = 0;
    };
  });
  moveByArrows(element, "tbody tr");
  return element;
}

/**
 * Puts a table, or what stands for one, in place of another, without losing the focus.
 * @param {HTMLElement} holder @param {HTMLElement} content
 */
export function replaceTable(holder, content) {
  const hadFocus = holder.contains(document.activeElement);
  holder.replaceChildren(content);
  if (hadFocus) focusRow(holder);
}

/** @param {HTMLElement} holder */
export function focusRow(holder) {
  Array.from(holder.querySelectorAll("tr"))
    .find((line) => line.tabIndex === 0)
    ?.focus({ preventScroll: true });
}
