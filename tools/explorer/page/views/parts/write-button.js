import { session } from "../../api/session.js";
import { button } from "../../ui/controls.js";

/** A button that the read-only key cannot press. The server would refuse it anyway. @type {typeof button} */
export const writeButton = (label, action, options) => {
  const element = button(label, action, options);
  if (session.isReadOnly) Object.assign(element, { disabled: true, title: "This key only reads" });
  return element;
};
