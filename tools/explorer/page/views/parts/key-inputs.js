import { parseLoosely } from "../../json/parse.js";
import { input } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";

/** @import { Container, Json } from "../../types.js" */

export const KEY_ADVICE =
  'A key of 7 or true is a number or a boolean. Write "7" for the text, and {} for a missing value.';

/** One input for each level of the partition key. @param {Container} container */
export function keyInputs(container, placeholder = "any") {
  const levels = container.resource.partitionKey.paths.map((path) => ({
    path,
    control: input({ placeholder, title: KEY_ADVICE }),
  }));
  const labels = levels.map(({ path, control }) => h("label", "affixed", h("span", "", path), control));
  return {
    element: h("div", { className: "key", role: "group", ariaLabel: "Partition key" }, ...labels),

    /** The levels that are filled in, which must be the first. @returns {Json[]} */
    read() {
      const given = levels.slice(0, levels.findLastIndex(({ control }) => control.value !== "") + 1);
      return given.map(({ path, control }) => {
        try {
          if (control.value === "") throw new Error("it is empty, and a prefix cannot skip a level");
          return parseLoosely(control.value);
        } catch (error) {
          control.focus();
          throw new Error(`Mend the key's ${path}: ${error instanceof Error ? error.message : error}`, {
            cause: error,
          });
        }
      });
    },
  };
}
