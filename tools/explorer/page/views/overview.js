// The screens that list containers: all of them, or one database's.

import { catalog, deleteDatabase, findDatabase, refresh } from "../api/catalog.js";
import { go, hrefOf, hrefOfContainer } from "../routes.js";
import { askToDeleteByName } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { count, number } from "../ui/format.js";
import { badge, emptyState, toast, toastError } from "../ui/notices.js";
import { table } from "../ui/table.js";
import { describeOffer, describeThroughput, describeTtl, keyPaths } from "./parts/facts.js";
import { writeButton } from "./parts/write-button.js";
import { askForDatabase, askForSharedThroughput } from "./settings/database.js";

/** @import { Child, Container, Database, View } from "../types.js" */

const LISTED_MAX = 1000;

export function overviewView() {
  return following(() => {
    const containers = catalog.databases.flatMap((database) => database.containers);
    const totals = `${count(catalog.databases.length, "database")} · ${count(containers.length, "container")}`;
    return list(containers, hrefOf("new"), totals, writeButton("New database", askForDatabase, { icon: "database" }));
  });
}

/** @param {Database} first */
export function databaseView(first) {
  return following(() => {
    const database = findDatabase(first.resource.id) ?? first;
    const { resource, containers, offer } = database;
    return list(
      containers,
      hrefOf("new", resource.id),
      count(containers.length, "container") + (offer ? ` · ${describeOffer(offer)} to share` : ""),
      writeButton("Delete database", () => remove(database), { icon: "trash", tone: "danger" }),
      offer && writeButton("Change throughput", () => askForSharedThroughput(offer)),
    );
  });
}

/** A view that is drawn anew whenever the catalog changes. @param {() => Child[]} draw @returns {View} */
function following(draw) {
  const element = h("div", "view");
  const render = () => fill(element, ...draw());
  return {
    element,
    show(signal) {
      render();
      catalog.addEventListener("change", render, { signal });
      refresh().catch(toastError);
    },
  };
}

/** @param {Container[]} containers @param {string} hrefOfNew @param {string} totals @param {...Child} actions */
function list(containers, hrefOfNew, totals, ...actions) {
  const create = () => writeButton("New container", () => go(hrefOfNew), { icon: "add", tone: "primary" });
  const toolbar = h("div", "toolbar", h("span", "muted grow", totals), ...actions, containers.length > 0 && create());
  if (containers.length === 0) {
    const advice =
      "A container holds JSON items, spread out by a partition key. Make one, and then add items or upload a file.";
    return [toolbar, emptyState("container", "No containers yet", advice, create())];
  }
  const listing = table(
    "Containers",
    [
      {
        title: "Container",
        cell: ({ database, resource }) =>
          h("span", "", h("span", "muted", `${database.resource.id} / `), h("strong", "", resource.id)),
      },
      { title: "Partition key", cell: ({ resource }) => keyPaths(resource) },
      { title: "Throughput", cell: describeThroughput },
      { title: "Time to live", cell: ({ resource }) => describeTtl(resource) },
      { title: "Also", className: "wide", cell: features },
    ],
    containers.slice(0, LISTED_MAX),
    { open: (container) => go(hrefOfContainer(container)) },
  );
  const more =
    containers.length > LISTED_MAX &&
    h("footer", "", `The first ${number(LISTED_MAX)} are listed. Find others by name in the tree.`);
  return [toolbar, h("div", "scroll roomy", listing), more];
}

/** @param {Container} container */
function features({ resource }) {
  const names = [
    resource.uniqueKeyPolicy && count(resource.uniqueKeyPolicy.uniqueKeys.length, "unique key"),
    resource.vectorEmbeddingPolicy && "vectors",
    resource.fullTextPolicy && "full text",
    resource.changeFeedPolicy && "all versions",
  ];
  return h("span", "facts", ...names.map((name) => name && badge(name)));
}

/** @param {Database} database */
async function remove(database) {
  const { id } = database.resource;
  if (!(await askToDeleteByName("database", id, "every container and item in it", () => deleteDatabase(database))))
    return;
  toast(`Deleted ${id}`);
  go(hrefOf());
}
