// The dialogs that make and change a database.

import { createDatabase, isSameThroughput, readOffer, refresh, replaceOffer, throughputOf } from "../../api/catalog.js";
import { hasStatus } from "../../api/client.js";
import { go, hrefOf } from "../../routes.js";
import { input } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { Field, FieldError } from "../../ui/field.js";
import { describeOffer } from "../parts/facts.js";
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

/** @param {Offer} listed It may be as old as the screen. */
export async function askForSharedThroughput(listed) {
  let offer = await readOffer(listed);
  let shown = throughputOf(offer);
  const { field, read } = throughputField(shown);

  async function submit() {
    const units = read();
    if (!units || isSameThroughput(units, shown)) return;
    try {
      await replaceOffer(offer, units);
    } catch (error) {
      if (!hasStatus(error, 412)) throw error;
      offer = await readOffer(offer);
      shown = throughputOf(offer);
      throw new FieldError(field, `Someone has changed it to ${describeOffer(offer)}. Save again to overwrite that.`);
    }
  }

  await ask({ title: "Shared throughput", fields: [field], action: "Save", submit });
  await refresh();
}
