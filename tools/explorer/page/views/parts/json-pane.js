import { pretty } from "../../json/print.js";
import { button } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { Editor } from "../../ui/editor.js";
import { focusRow } from "../../ui/table.js";

/** @import { Json } from "../../types.js" */

/** @param {string} label @param {Json} value */
export function jsonView(label, value) {
  return new Editor(label, "json", { text: pretty(value), readOnly: true }).element;
}

/** Shows one row of a table whole, beside it. @param {HTMLElement} rows What holds the table. */
export function jsonPane(rows) {
  const element = h("aside", { className: "pane", hidden: true });
  const hide = () => (element.hidden = true);
  const close = () => {
    hide();
    focusRow(rows);
  };
  element.onkeydown = (event) => void (event.key === "Escape" && close());
  return {
    element,
    hide,
    /** @param {string} title @param {Json} value */
    open(title, value) {
      const closer = button("Close", close, { icon: "close", tone: "quiet", hidesLabel: true });
      fill(element, h("div", "toolbar", h("h2", "grow", title), closer), jsonView(title, value)).hidden = false;
      closer.focus();
    },
  };
}
