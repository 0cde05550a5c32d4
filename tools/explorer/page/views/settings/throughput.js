import { input, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { Field } from "../../ui/field.js";

/** @import { Throughput } from "../../types.js" */

const UNITS_MIN = { manual: 400, autoscale: 1000 };

/**
 * @param {Throughput | undefined} initial
 * @param {string} [without] The label of the choice to have none, if there is that choice.
 */
export function throughputField(initial, without) {
  const modes = { ...(without && { none: without }), manual: "Manual", autoscale: "Autoscale, up to" };
  const mode = select("Kind of throughput", modes, initial ? (initial.isAutoscale ? "autoscale" : "manual") : "none");
  const amount = input({
    inputMode: "numeric",
    value: String(initial?.unitsPerSecond ?? UNITS_MIN.manual),
    ariaLabel: "RU/s",
  });
  const sized = h("label", { className: "affixed short", hidden: !initial }, amount, h("span", "", "RU/s"));
  const field = new Field("Throughput", h("div", "row", mode, sized), {
    hint: "Reading 1 KB costs 1 request unit, and writing it about 5. Beyond the limit, requests get 429.",
    topic: /throughput|RU\/s/i,
  });
  mode.oninput = () => {
    sized.hidden = mode.value === "none";
    if (mode.value === "autoscale" && Number(amount.value) < UNITS_MIN.autoscale)
      amount.value = String(UNITS_MIN.autoscale);
  };
  return {
    field,
    /** @returns {Throughput | undefined} */
    read: () =>
      mode.value === "none"
        ? undefined
        : { isAutoscale: mode.value === "autoscale", unitsPerSecond: field.wholeNumber(amount) },
  };
}
