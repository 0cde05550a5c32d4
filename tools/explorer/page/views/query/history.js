// The queries that were run on a container. Parameters may be secret, so they last no longer than the key.

import { button } from "../../ui/controls.js";
import { fill, h, moveByArrows } from "../../ui/dom.js";
import { moment } from "../../ui/format.js";

/** @import { Container } from "../../types.js" */
/** @typedef {{ text: string, parameters: Record<string, string>, unixMillis: number }} PastQuery */

const PREFIX = "lumbung.history/";
const QUERIES_MAX = 30;
/** A browser stores a few megabytes for a site. */
const QUERY_LENGTH_MAX = 50_000;

export function forgetHistories() {
  for (const name of Object.keys(sessionStorage)) if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
}

/** @param {Container} container @param {(query: PastQuery) => void} restore */
export function queryHistory({ database, resource }, restore) {
  const name = `${PREFIX}${database.resource.id}/${resource.id}`;
  const element = h("aside", { className: "history", ariaLabel: "History", hidden: true });
  /** @returns {PastQuery[]} */
  const read = () => JSON.parse(sessionStorage.getItem(name) ?? "[]");

  function render() {
    const entries = read().map((query) =>
      h(
        "button",
        { type: "button", title: query.text, onclick: () => restore(query) },
        h("code", "", query.text),
        h("span", "muted", moment(query.unixMillis)),
      ),
    );
    const clear = () => {
      sessionStorage.removeItem(name);
      render();
    };
    fill(
      element,
      ...entries,
      entries.length > 0
        ? button("Clear the history", clear, { tone: "quiet" })
        : h("p", "hint", "Queries that you run are listed here."),
    );
  }

  /** @param {string} text @param {PastQuery["parameters"]} parameters */
  function add(text, parameters) {
    const identity = JSON.stringify([text, parameters]);
    if (identity.length > QUERY_LENGTH_MAX) return;
    const others = read().filter((query) => JSON.stringify([query.text, query.parameters]) !== identity);
    try {
      sessionStorage.setItem(
        name,
        JSON.stringify([{ text, parameters, unixMillis: Date.now() }, ...others].slice(0, QUERIES_MAX)),
      );
    } catch {
      // A full storage must not keep the query from running.
    }
    render();
  }

  moveByArrows(element, "button");
  render();
  return { element, add };
}
