// The dialogs that make and change a database.

import { createDatabase, refresh, replaceOffer, throughputOf } from "../../api/catalog.js";
import { go, hrefOf } from "../../routes.js";
import { input } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { Field } from "../../ui/field.js";
import { throughputField } from "./throughput.js";

/** @import { Offer } from "../../types.js" */

export async function askForDatabase() {
  const name = input();
  const [naming, throughput] = [
    new Field("Name", name, { topic: /name|exists/i }),
    throughputField(undefined, "None to share"),
  ];
  const submit = () => createDatabase(naming.required(name, "Give the database a name."), throughput.read());
  if (!(await ask({ title: "New database", fields: [naming, throughput.field], action: "Create", submit }))) return;
  await refresh();
  go(hrefOf("data", name.value.trim()));
}

/** @param {Offer} offer */
export async function askForSharedThroughput(offer) {
  const { field, read } = throughputField(throughputOf(offer));
  const submit = () => replaceOffer(offer, read() ?? throughputOf(offer));
  if (await ask({ title: "Shared throughput", fields: [field], action: "Save", submit })) await refresh();
}
