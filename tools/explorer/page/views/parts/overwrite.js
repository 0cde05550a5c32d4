import { ask } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";

/**
 * Shows what someone else has stored, before it is lost.
 * @param {string} mine What would replace it. @param {HTMLElement} stored @param {() => unknown} [submit]
 */
export function askToOverwrite(mine, stored, submit) {
  return ask({
    title: "Overwrite this version?",
    body: [h("p", "", `This is what is stored now. ${mine} would take its place.`), stored],
    action: "Overwrite",
    isDestructive: true,
    submit,
  });
}
