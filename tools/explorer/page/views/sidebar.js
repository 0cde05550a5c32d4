// The tree of databases and containers.

import { catalog, refresh } from "../api/catalog.js";
import { session } from "../api/session.js";
import { go, hrefOf, hrefOfContainer } from "../routes.js";
import { button, input } from "../ui/controls.js";
import { h, moveByArrows, refill } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge } from "../ui/notices.js";
import { switchTheme } from "../ui/theme.js";
import { writeButton } from "./parts/write-button.js";

/** @import { Container, Database } from "../types.js" @import { IconName } from "../ui/icons.js" */

/** Of databases, and of the containers in each. The others are found by name. */
const LISTED_MAX = 200;
const SMALL = /** @type {const} */ ({ tone: "quiet", hidesLabel: true });

export class Sidebar {
  finder = input({ type: "search", placeholder: "Find a container", ariaLabel: "Find a container", title: "Ctrl+K" });
  #places = h("div", "places");
  #tree = h("ul", "tree");
  /** @type {Set<string>} */
  #folded = new Set();
  /** @type {string[]} */
  #route = [];
  #hasCluster;

  /** @param {boolean} hasCluster @param {() => unknown} leave */
  constructor(hasCluster, leave) {
    this.#hasCluster = hasCluster;
    this.element = h(
      "nav",
      { className: "sidebar", ariaLabel: "Store" },
      h(
        "div",
        "brand",
        h("img", { src: "logo.svg", alt: "" }),
        "Lumbung",
        session.isReadOnly && badge("read-only", "warn"),
      ),
      this.#places,
      h(
        "div",
        "section",
        h("h2", "", "Data"),
        button("Reload the tree", refresh, { icon: "refresh", ...SMALL }),
        writeButton("New container", () => go(hrefOf("new")), { icon: "add", ...SMALL }),
      ),
      this.finder,
      this.#tree,
      h(
        "div",
        "section",
        h("span", "muted", location.host),
        button("Switch between light and dark", switchTheme, { icon: "theme", ...SMALL }),
        button("Sign out", leave, { icon: "leave", ...SMALL }),
      ),
    );
    this.finder.oninput = () => this.#renderTree();
    this.finder.onkeydown = ({ key }) =>
      key === "Enter" && this.#tree.querySelector("ul:has(a)")?.querySelector("a")?.click();
    moveByArrows(this.element, "input, .places a, .tree > li > div > a, ul:not([hidden]) > .leaf > a");
  }

  /** @param {string[]} route @param {{ title: string, href: string }[]} unsaved Work that the tree no longer leads to. */
  render(route, unsaved) {
    this.#route = route;
    refill(
      this.#places,
      link("overview", "Overview", hrefOf(), route.length === 0),
      link("activity", "Activity", hrefOf("activity"), route[0] === "activity"),
      this.#hasCluster && link("cluster", "Cluster", hrefOf("cluster"), route[0] === "cluster"),
      ...unsaved.map(({ title, href }) => link("alert", `Unsaved: ${title}`, href, href === hrefOf(...route))),
    );
    this.#renderTree();
  }

  #renderTree() {
    const wanted = this.finder.value.trim().toLowerCase();
    /** @param {Database | Container} entry */
    const matches = (entry) => entry.resource.id.toLowerCase().includes(wanted);
    const found = catalog.databases
      .map((database) => ({
        database,
        containers: matches(database) ? database.containers : database.containers.filter(matches),
      }))
      .filter(({ database, containers }) => matches(database) || containers.length > 0);
    const branches = listed(found, ({ database, containers }) => this.#branch(database, containers, wanted !== ""));
    refill(
      this.#tree,
      ...branches,
      found.length === 0 && h("li", "hint", wanted ? "No name has that in it." : "No databases yet."),
    );
  }

  /** @param {Database} database @param {Container[]} containers @param {boolean} isSearching */
  #branch({ resource: { id } }, containers, isSearching) {
    const [section, databaseName, containerName, tab] = this.#route;
    const isHere = section === "data" && databaseName === id;
    const leaves = listed(containers, (container) => {
      const name = container.resource.id;
      return h(
        "li",
        "leaf",
        link("container", name, hrefOfContainer(container, tab), isHere && containerName === name),
      );
    });
    const list = h("ul", { hidden: this.#folded.has(id) && !isSearching }, ...leaves);
    const fold = () => {
      list.hidden = !list.hidden;
      folder.ariaExpanded = String(!list.hidden);
      this.#folded[list.hidden ? "add" : "delete"](id);
    };
    const folder = button(`Containers of ${id}`, fold, { icon: "forward", ...SMALL });
    folder.ariaExpanded = String(!list.hidden);
    return h(
      "li",
      "",
      h("div", "", folder, link("database", id, hrefOf("data", id), isHere && containerName === undefined)),
      list,
    );
  }
}

/** @template T @param {T[]} entries @param {(entry: T) => HTMLElement} render */
function listed(entries, render) {
  const more = entries.length - LISTED_MAX;
  return [
    ...entries.slice(0, LISTED_MAX).map(render),
    more > 0 && h("li", "hint", `${number(more)} more; find them by name.`),
  ];
}

/** @param {IconName} name @param {string} text @param {string} href @param {boolean} isCurrent */
function link(name, text, href, isCurrent) {
  return h("a", { href, title: text, ariaCurrent: isCurrent ? "page" : null }, icon(name), h("span", "", text));
}
