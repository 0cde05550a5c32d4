// The form that makes a container, and its database if need be.

import { catalog, createContainer, createDatabase, findDatabase, refresh } from "../../api/catalog.js";
import { go, hrefOf } from "../../routes.js";
import { input } from "../../ui/controls.js";
import { fill, h, newId } from "../../ui/dom.js";
import { attempt, Field, FieldError } from "../../ui/field.js";
import { messageOf } from "../../ui/format.js";
import { Alert, toast, toastError } from "../../ui/notices.js";
import { writeButton } from "../parts/write-button.js";
import { partitionKeySection, uniqueKeysSection } from "./keys.js";
import { group, policySections } from "./policies.js";
import { throughputField } from "./throughput.js";

/** @import { Definition, View } from "../../types.js" */

const INDEX_EVERYTHING = { indexingMode: "consistent", includedPaths: [{ path: "/*" }], excludedPaths: [] };

/** @param {string} [databaseName] @returns {View} */
export function newContainerView(databaseName = "") {
  const [element, names] = [h("form", "view"), h("datalist", { id: newId() })];
  let isChanged = false;
  element.oninput = () => (isChanged = true);
  element.onsubmit = (event) => event.preventDefault();

  function reset() {
    isChanged = false;
    const [database, name, alert] = [input({ value: databaseName }), input(), new Alert()];
    database.setAttribute("list", names.id);
    const owning = new Field("Database", database, { hint: "One that exists, or a new name." });
    const naming = new Field("Name", name, { topic: /container name|exists/i });
    const [key, unique, policies] = [
      partitionKeySection(),
      uniqueKeysSection(),
      policySections({ indexingPolicy: INDEX_EVERYTHING }),
    ];
    const throughput = throughputField(
      findDatabase(databaseName)?.offer ? undefined : { isAutoscale: false, unitsPerSecond: 400 },
      "Share the database's",
    );

    async function create() {
      const owner = owning.required(database, "Name the database.");
      const definition = /** @type {Definition} */ ({ id: naming.required(name, "Give the container a name.") });
      for (const section of [key, unique, policies]) section.applyTo(definition);
      const [known, units] = [findDatabase(owner), throughput.read()];
      if (!units && !known?.offer) throw new FieldError(throughput.field, "This database has no throughput to share.");
      const blameDatabase = (/** @type {unknown} */ error) => {
        throw new FieldError(owning, messageOf(error));
      };
      const resource = known ? known.resource : await createDatabase(owner).catch(blameDatabase);
      try {
        await createContainer(resource, definition, units);
      } finally {
        // Also after a failure, since the database may be new.
        await refresh().catch(toastError);
      }
      toast(`Created ${definition.id}`);
      reset();
      go(hrefOf("data", owner, definition.id, "items"));
    }

    const fields = [unique.field, key.field, throughput.field, ...policies.fields, naming, owning];
    const creator = writeButton("Create container", () => attempt(fields, alert, create), { tone: "primary" });
    creator.type = "submit";
    const groups = [
      group("Container", owning, naming, throughput.field),
      group("Keys", key.field, unique.field),
      ...policies.groups,
    ];
    fill(element, h("div", "scroll", h("div", "form", ...groups, names)), alert.element, h("footer", "", creator));
  }

  reset();
  return {
    element,
    show() {
      fill(names, ...catalog.databases.map(({ resource }) => h("option", { value: resource.id })));
      element.querySelectorAll("input")[databaseName ? 1 : 0].focus();
    },
    hasUnsavedWork: () => isChanged,
  };
}
