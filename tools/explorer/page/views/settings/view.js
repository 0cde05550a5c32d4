// Changes or deletes a container.

import {
  deleteContainer,
  isSameThroughput,
  latest,
  refresh,
  replaceContainer,
  replaceOffer,
  throughputOf,
} from "../../api/catalog.js";
import { hasStatus } from "../../api/client.js";
import { session } from "../../api/session.js";
import { go, hrefOf, hrefOfContainer } from "../../routes.js";
import { button } from "../../ui/controls.js";
import { askToDeleteByName, askToDiscard } from "../../ui/dialog.js";
import { fill, h, onShortcut } from "../../ui/dom.js";
import { attempt, Field } from "../../ui/field.js";
import { Alert, badge, toast, toastError } from "../../ui/notices.js";
import { describeThroughput, keyPaths } from "../parts/facts.js";
import { writeButton } from "../parts/write-button.js";
import { createAgain, mayOverwrite, renewed } from "./conflicts.js";
import { mayLose } from "./losses.js";
import { group, policySections } from "./policies.js";
import { throughputField } from "./throughput.js";

/** @import { Container, View } from "../../types.js" */

/** @param {Container} container @returns {View} */
export function settingsView(container) {
  const element = h("form", "view");
  let isChanged = false;
  element.oninput = () => (isChanged = true);
  element.onsubmit = (event) => event.preventDefault();
  onShortcut(element, "s", () => element.querySelector("footer")?.querySelector("button")?.click());

  /** Shows what is stored now, unless something is typed meanwhile. */
  async function reload() {
    isChanged = false;
    await refresh();
    const current = latest(container);
    if (isChanged || !current || JSON.stringify([current.resource, current.offer]) === shownJson) return;
    container = current;
    draw();
  }

  let shownJson = "";

  function draw() {
    const { resource, offer } = container;
    const [alert, policies] = [new Alert(), policySections(resource)];
    const throughput = offer && throughputField(throughputOf(offer));
    const readDefinition = (base = container.resource) => policies.applyTo(structuredClone(base));
    // What the form said when it was drawn or last saved: a part that still says so is not written.
    let [savedJson, savedUnits] = [JSON.stringify(readDefinition(resource)), offer && throughputOf(offer)];
    shownJson = JSON.stringify([resource, offer]);

    /** @param {Container} base The version to replace. */
    async function write(base) {
      const [json, units] = [JSON.stringify(readDefinition(resource)), throughput?.read()];
      if (json !== savedJson) {
        const definition = readDefinition(base.resource);
        if (!(await mayLose(base.resource, definition))) return;
        // Kept at once, so that the next try has the new etags if the throughput is refused.
        container = base = { ...base, resource: await replaceContainer(base, definition) };
        savedJson = json;
        toast("Saved the policies");
        container = base = { ...base, offer: base.offer && (await renewed(base.offer)) };
      }
      if (base.offer && units && !isSameThroughput(units, savedUnits)) {
        await replaceOffer(base.offer, units);
        savedUnits = units;
      }
      toast("Saved");
      await reload().catch(toastError);
      // It may have been renamed.
      if (base.resource.id !== resource.id) go(hrefOfContainer(base, "settings"));
    }

    function save(base = container) {
      return attempt(fields, alert, () => write(base).catch(offerRecovery));
    }

    /** @param {unknown} error */
    async function offerRecovery(error) {
      if (!hasStatus(error, 412) && !hasStatus(error, 404)) throw error;
      // The status does not tell: a namesake answers 412, and a container that was renamed 404.
      await refresh();
      const current = latest(container);
      if (current) {
        const compare = button("Show that version", async () => (await mayOverwrite(current)) && save(current));
        alert.set("Someone has changed this container since it was read, so your settings are not saved.", compare);
      } else {
        const create = button("Save as a new, empty container", saveAsNew);
        alert.set("This container has been deleted, so your settings are not saved.", create);
      }
    }

    async function saveAsNew() {
      await createAgain(container, readDefinition(), throughput?.read());
      isChanged = false;
      toast(`Created ${container.resource.id}`);
      await refresh();
      go(hrefOfContainer(container, "settings"));
    }

    async function revert() {
      if (isChanged && !(await askToDiscard("these settings"))) return;
      shownJson = "";
      await reload();
    }

    const uniqueKeys = resource.uniqueKeyPolicy?.uniqueKeys.map(({ paths }) => badge(paths.join(", "), "mono")) ?? [
      "None",
    ];
    const deleter = writeButton("Delete container", remove, { icon: "trash", tone: "danger" });
    const groups = [
      group(
        "Container",
        new Field("Partition key", h("div", "facts", keyPaths(resource)), {
          hint: command("copy", "makes a container with another key."),
        }),
        new Field("Unique keys", h("div", "facts", ...uniqueKeys), { hint: command("alter", "can add one.") }),
        throughput?.field ??
          new Field("Throughput", h("div", "facts", badge(describeThroughput(container))), {
            hint: command("alter", "can give it its own."),
          }),
      ),
      ...policies.groups,
      group("Delete", new Field("With all its items", h("div", "row", deleter))),
    ];
    for (const fieldset of groups) fieldset.disabled = session.isReadOnly;
    const fields = [...(throughput ? [throughput.field] : []), ...policies.fields];
    const saver = writeButton("Save", () => save(), { tone: "primary", shortcut: "Ctrl+S" });
    saver.type = "submit";
    const hadFocus = element.contains(document.activeElement);
    const scrollTop = element.firstElementChild?.scrollTop ?? 0;
    const scroller = h("div", "scroll", h("div", "form", ...groups));
    fill(element, scroller, alert.element, h("footer", "", saver, button("Revert", revert)));
    scroller.scrollTop = scrollTop;
    if (hadFocus) saver.focus();
  }

  async function remove() {
    const { id } = container.resource;
    if (!(await askToDeleteByName("container", id, "every item in it", () => deleteContainer(container)))) return;
    isChanged = false;
    toast(`Deleted ${id}`);
    go(hrefOf("data", container.database.resource.id));
  }

  draw();
  return { element, show: () => void (isChanged || reload().catch(toastError)), hasUnsavedWork: () => isChanged };
}

/** @param {string} name @param {string} effect */
function command(name, effect) {
  return h("span", "", h("code", "", `lumbung ${name}`), ` ${effect}`);
}
