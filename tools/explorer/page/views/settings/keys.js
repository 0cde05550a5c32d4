// The keys of a new container, which cannot be changed later.

import { input } from "../../ui/controls.js";
import { Field, FieldError } from "../../ui/field.js";
import { rowList } from "../../ui/rows.js";

/** @import { Definition } from "../../types.js" */

/**
 * @typedef {object} Section A field of the form, and its part of a definition.
 * @property {Field} field
 * @property {(definition: Definition) => void} applyTo
 */

const LEVEL_EXAMPLES = ["/tenantId", "/userId", "/sessionId"];
const UNIQUE_KEYS_MAX = 10;
/** A comma in quotes belongs to a name. */
const LISTED_PATH = /(?:"[^"]*"|[^,])+/g;

/** @param {Field} field @param {HTMLInputElement} control */
export function checkedPath(field, control, path = control.value) {
  if (!/^\s*\/\S/.test(path))
    throw new FieldError(field, "A path begins with a slash, as in /customer or /address/city.", control);
  return path.trim();
}

/** @returns {Section} */
export function partitionKeySection() {
  let made = 0;
  const makeRow = () => ({
    controls: [input({ ariaLabel: "Key path", className: "mono", placeholder: LEVEL_EXAMPLES[made++] ?? "" })],
  });
  const list = rowList({ noun: "level", entries: [undefined], makeRow, rowsMin: 1, rowsMax: LEVEL_EXAMPLES.length });
  const field = new Field("Partition key", list.element, {
    hint: "It cannot change later. Items with one key are stored together; with several levels, so are those with one prefix.",
    topic: /partition.key/i,
  });
  return {
    field,
    applyTo(definition) {
      const paths = list.rows().map(({ controls }) => checkedPath(field, controls[0]));
      definition.partitionKey = { paths, kind: paths.length > 1 ? "MultiHash" : "Hash", version: 2 };
    },
  };
}

/** @returns {Section} */
export function uniqueKeysSection() {
  const makeRow = () => ({
    controls: [
      input({ ariaLabel: "Unique paths", className: "mono", placeholder: "/email, or /firstName, /lastName" }),
    ],
  });
  const list = rowList({ noun: "unique key", entries: [], makeRow, rowsMax: UNIQUE_KEYS_MAX });
  const field = new Field("Unique keys", list.element, {
    hint: "No two items under one partition key may have the same values there.",
    topic: /unique/i,
  });
  return {
    field,
    applyTo(definition) {
      const uniqueKeys = list.rows().map(({ controls: [control] }) => ({
        paths: (control.value.match(LISTED_PATH) ?? [""]).map((path) => checkedPath(field, control, path)),
      }));
      if (uniqueKeys.length > 0) definition.uniqueKeyPolicy = { uniqueKeys };
    },
  };
}
