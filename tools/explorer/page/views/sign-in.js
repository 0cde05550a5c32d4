import { input } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { attempt, Field } from "../ui/field.js";

/** @param {(key: string) => Promise<void>} enter @param {unknown} [error] Why a known key has failed. */
export function signInForm(enter, error) {
  const key = input({ type: "password" });
  const hint = h(
    "span",
    "",
    h("code", "", "lumbung serve"),
    " prints a link that signs you in, unless it was given its key.",
  );
  const field = new Field("Account key or connection string", key, { hint });
  field.alert.set(error);
  const form = h(
    "form",
    "card",
    h("img", { src: "logo.svg", alt: "", width: 40, height: 40 }),
    h("h1", "", "Lumbung data explorer"),
    field.element,
    h("button", "button primary", "Sign in"),
    h("p", "hint", "The key stays in this tab. It signs requests, and is never sent."),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt([field], field.alert, () => enter(field.required(key, "Give the key.")));
  };
  return h("main", "sign-in", form);
}
