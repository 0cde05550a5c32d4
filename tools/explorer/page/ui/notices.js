// How the page tells of success, of failure, and that there is nothing to show.

import { fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { icon } from "./icons.js";

/** @import { Child } from "../types.js" @import { IconName } from "./icons.js" */

const TOAST_MILLIS = 4000;

export const toasts = h("div", { className: "toasts", role: "status" });

/** @param {string} text */
export function toast(text) {
  const note = h("div", "toast", text);
  fill(toasts, note);
  setTimeout(() => note.remove(), TOAST_MILLIS);
}

/** For a failure that has no place of its own. It stays until it is dismissed. @param {unknown} error */
export function toastError(error) {
  const dismiss = h(
    "button",
    { className: "button quiet", ariaLabel: "Dismiss", onclick: () => fill(toasts) },
    icon("close"),
  );
  fill(toasts, h("div", "toast failed", icon("alert"), h("span", "", messageOf(error)), dismiss));
}

/** A place for an error, which takes no room while there is none. */
export class Alert {
  element = h("div", { className: "alert", role: "alert", hidden: true });

  /** @param {unknown} [error] None clears it. @param {...Child} actions */
  set(error, ...actions) {
    const message = error === undefined ? "" : messageOf(error);
    this.element.hidden = !message;
    // A screen reader would repeat it at each poll.
    if (message === this.element.textContent) return;
    fill(this.element, ...(message ? [icon("alert"), h("span", "", message), ...actions] : []));
  }
}

/** @param {IconName} name @param {string} title @param {Child} advice @param {...Child} actions */
export function emptyState(name, title, advice, ...actions) {
  return h(
    "div",
    "empty",
    icon(name),
    h("h3", "", title),
    h("p", "", advice),
    actions.length > 0 && h("div", "actions", ...actions),
  );
}

/** @param {string} text @param {"" | "good" | "warn" | "bad" | "mono"} [tone] */
export function badge(text, tone = "") {
  return h("span", `badge ${tone}`, text);
}
