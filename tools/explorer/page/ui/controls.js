import { h, newId } from "./dom.js";
import { icon } from "./icons.js";
import { toastError } from "./notices.js";

/** @import { IconName } from "./icons.js" */

/**
 * @typedef {object} ButtonOptions
 * @property {IconName} [icon]
 * @property {"primary" | "danger" | "quiet"} [tone]
 * @property {boolean} [hidesLabel] Shows only the icon.
 * @property {string} [shortcut] Told in its tooltip.
 */

/**
 * It ignores clicks while `action` runs, so that nothing is sent twice.
 * @param {string} label @param {() => unknown} action @param {ButtonOptions} [options]
 */
export function button(label, action, { icon: name, tone, hidesLabel, shortcut } = {}) {
  const element = h(
    "button",
    { type: "button", className: `button ${tone ?? ""}` },
    name && icon(name),
    !hidesLabel && label,
  );
  if (hidesLabel) element.title = element.ariaLabel = label;
  if (shortcut) element.title = `${label} (${shortcut})`;
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toastError(error);
    }
    element.ariaBusy = null;
  };
  return element;
}

/** A button that is on or off. @param {string} label @param {IconName} name @param {(isOn: boolean) => void} change */
export function toggle(label, name, change) {
  const flip = () => {
    element.ariaPressed = String(element.ariaPressed !== "true");
    change(element.ariaPressed === "true");
  };
  const element = button(label, flip, { icon: name });
  element.ariaPressed = "false";
  return element;
}

/** @param {Partial<HTMLInputElement>} [properties] */
export function input(properties) {
  return h("input", { type: "text", spellcheck: false, autocomplete: "off", autocapitalize: "off", ...properties });
}

/** @param {string} label @param {boolean} [checked] */
export function checkbox(label, checked = false) {
  const box = h("input", { type: "checkbox", checked });
  return { box, element: h("label", "check", box, label) };
}

/**
 * A `value` that is not among the `choices` becomes one, so that a form never changes it unasked.
 * @param {string} label @param {string[] | Record<string, string>} choices Values, or their labels. @param {string} [value]
 */
export function select(label, choices, value) {
  const entries = Array.isArray(choices) ? choices.map((choice) => [choice, choice]) : Object.entries(choices);
  if (value !== undefined && !entries.some(([choice]) => choice === value)) entries.push([value, value]);
  const options = entries.map(([choice, text]) => h("option", { value: choice, selected: choice === value }, text));
  return h("select", { ariaLabel: label }, ...options);
}

/**
 * Radio buttons in a row. The first is chosen.
 * @param {string} label @param {string[]} choices @param {(choice: string) => void} change
 */
export function segmented(label, choices, change) {
  const name = newId();
  const radios = choices.map((choice, place) =>
    h("label", "", h("input", { type: "radio", name, checked: place === 0, onchange: () => change(choice) }), choice),
  );
  return h("div", { className: "segmented", role: "radiogroup", ariaLabel: label }, ...radios);
}
