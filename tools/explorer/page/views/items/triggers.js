import { listScripts } from "../../api/scripts.js";
import { checkbox } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { toastError } from "../../ui/notices.js";

/** @import { Container } from "../../types.js" */

/** A trigger runs only for a write that names it. These boxes choose which to name. @param {Container} container */
export function triggerChoice(container) {
  const element = h("div", { className: "facts", role: "group", ariaLabel: "Triggers" });
  /** @type {{ id: string, isPre: boolean, box: HTMLInputElement, element: HTMLElement }[]} */
  let choices = [];
  /** @param {boolean} isPre */
  const chosen = (isPre) =>
    choices.filter((choice) => choice.box.checked && choice.isPre === isPre).map(({ id }) => id);

  async function load() {
    choices = (await listScripts(container, "triggers")).map(({ id, triggerType }) => {
      const isPre = triggerType?.toLowerCase() === "pre";
      return { id, isPre, ...checkbox(id, chosen(isPre).includes(id)) };
    });
    fill(element, choices.length > 0 && "Run triggers:", ...choices.map((choice) => choice.element));
  }

  return { element, refresh: () => load().catch(toastError), read: () => ({ pre: chosen(true), post: chosen(false) }) };
}
