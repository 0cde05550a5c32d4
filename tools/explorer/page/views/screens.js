// Which screen an address names.

import { findDatabase, refresh } from "../api/catalog.js";
import { hrefOf, hrefOfContainer } from "../routes.js";
import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { badge, emptyState } from "../ui/notices.js";
import { itemsView } from "./items/view.js";
import { databaseView, overviewView } from "./overview.js";
import { describeThroughput, describeTtl, keyPaths } from "./parts/facts.js";
import { queryView } from "./query/view.js";
import { scriptsView } from "./scripts/view.js";
import { newContainerView } from "./settings/create.js";
import { settingsView } from "./settings/view.js";
import { activityView } from "./watch/activity.js";
import { changesView } from "./watch/changes.js";
import { clusterView } from "./watch/cluster.js";
import { partitionsView } from "./watch/partitions.js";

/** @import { Child, Container, View } from "../types.js" */

/**
 * @typedef {object} Screen
 * @property {string} key Its view is kept under this.
 * @property {string} title
 * @property {Child[]} heading
 * @property {() => View} make
 */

const TABS = [
  { tab: "items", label: "Items", make: itemsView },
  { tab: "query", label: "Query", make: queryView },
  { tab: "scripts", label: "Scripts", make: scriptsView },
  { tab: "changes", label: "Changes", make: changesView },
  { tab: "partitions", label: "Partitions", make: partitionsView },
  { tab: "settings", label: "Settings", make: settingsView },
];

/** @param {string[]} route @param {boolean} hasCluster @returns {Screen} */
export function screenAt([section, databaseName, containerName, tab], hasCluster) {
  if (section === "activity") return titled("Activity", activityView);
  if (section === "cluster" && hasCluster) return titled("Cluster", clusterView);
  if (section === "new") return titled("New container", () => newContainerView(databaseName), databaseName);
  if (section !== "data" || databaseName === undefined) return titled("Overview", overviewView);

  const database = findDatabase(databaseName);
  if (!database) return missing("database", databaseName);
  if (containerName === undefined) return titled(databaseName, () => databaseView(database), database.resource._rid);
  const container = database.containers.find(({ resource }) => resource.id === containerName);
  return container ? ofContainer(container, tab) : missing("container", containerName);
}

/** @param {string} title @param {() => View} make @returns {Screen} */
function titled(title, make, variant = "") {
  return { key: `${title}/${variant}`, title, heading: [h("div", "title", h("h1", "", title))], make };
}

/**
 * The heading of a screen whose container is gone, and which is kept for what was typed into it.
 * @param {string} title @param {() => unknown} discard @returns {Child[]}
 */
export function strandedHeading(title, discard) {
  const note = h("span", "", "This container has been deleted or renamed. Copy what you want to keep.");
  return [h("div", "title", h("h1", "", title), badge("unsaved", "warn"), note, button("Discard", discard))];
}

/** @param {string} kind @param {string} name */
function missing(kind, name) {
  const advice = `There is no ${kind} named ${JSON.stringify(name)}.`;
  const make = () => ({
    element: emptyState("search", `No such ${kind}`, advice, button("Look again", refresh, { icon: "refresh" })),
  });
  return titled("Not found", make, `${kind}/${name}`);
}

/** @param {Container} container @param {string | undefined} wanted @returns {Screen} */
function ofContainer(container, wanted) {
  const { database, resource } = container;
  const current = TABS.find(({ tab }) => tab === wanted) ?? TABS[0];
  const links = TABS.map(({ tab, label }) =>
    h("a", { href: hrefOfContainer(container, tab), ariaCurrent: tab === current.tab ? "page" : null }, label),
  );
  const owner = h("a", { href: hrefOf("data", database.resource.id) }, database.resource.id);
  const ttl = resource.defaultTtl !== undefined && badge(`TTL ${describeTtl(resource)}`);
  const facts = h("div", "facts", keyPaths(resource), badge(describeThroughput(container)), ttl);
  return {
    // The `_rid` tells it from an earlier container of its name, and the name from itself before a rename.
    key: `${resource._rid}/${resource.id}/${current.tab}`,
    title: `${resource.id} · ${current.label}`,
    heading: [
      h("div", "title", h("h1", "", owner, h("span", "muted", " / "), resource.id), facts),
      h("nav", { className: "tabs", ariaLabel: "Container" }, ...links),
    ],
    make: () => current.make(container),
  };
}
