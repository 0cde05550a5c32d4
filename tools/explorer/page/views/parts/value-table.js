// JSON values as the rows of a table.

import { JsonNumber } from "../../json/number.js";
import { valueAt } from "../../json/path.js";
import { compact } from "../../json/print.js";
import { h } from "../../ui/dom.js";
import { number } from "../../ui/format.js";

/** @import { Child, Json } from "../../types.js" @import { Column } from "../../ui/table.js" */

const COLUMNS_MAX = 24;
const CELL_LENGTH_MAX = 160;

/** @param {Json | undefined} value */
export function valueCell(value) {
  if (value === undefined) return undefined;
  const text = typeof value === "string" && value.trim() !== "" ? value : compact(value);
  const shown = text.length > CELL_LENGTH_MAX ? `${text.slice(0, CELL_LENGTH_MAX)}…` : text;
  return h("span", { className: `value ${kindOf(value)}`, title: shown }, shown);
}

/** @param {Child} title @param {string[]} names @returns {Column<Json>} */
export function memberColumn(title, ...names) {
  return { title, cell: (row) => valueCell(valueAt(row, ...names)) };
}

/**
 * A column for each member that the rows have, or a single one unless they are all objects.
 * @param {Json[]} rows @param {(name: string) => boolean} [isWanted] @returns {Column<Json>[]}
 */
export function valueColumns(rows, isWanted = () => true) {
  const objects = rows.filter((row) => row instanceof Map);
  if (objects.length < rows.length) return [{ title: "Value", className: "wide", cell: valueCell }];
  const names = Array.from(new Set(objects.flatMap((row) => Array.from(row.keys())))).filter(isWanted);
  const columns = names.slice(0, COLUMNS_MAX).map((name) => {
    const isNumeric = objects.every((row) => !row.has(name) || row.get(name) instanceof JsonNumber);
    return { ...memberColumn(name, name), className: isNumeric ? "figure" : "" };
  });
  const more = names.length - columns.length;
  return [
    ...columns,
    { title: more > 0 && `and ${number(more)} more, in the JSON`, className: "wide", cell: () => undefined },
  ];
}

/** @param {Json} value */
function kindOf(value) {
  if (typeof value === "string") return "";
  if (value instanceof JsonNumber) return "number";
  return value instanceof Object ? "nested" : "literal";
}
