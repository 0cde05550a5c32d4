// Changes or deletes a container.

import { deleteContainer, latest, refresh, replaceContainer, replaceOffer, throughputOf } from "../../api/catalog.js";
import { session } from "../../api/session.js";
import { go, hrefOf } from "../../routes.js";
import { button } from "../../ui/controls.js";
import { askToDeleteByName, askToDiscard } from "../../ui/dialog.js";
import { fill, h, onShortcut } from "../../ui/dom.js";
import { attempt, Field } from "../../ui/field.js";
import { Alert, badge, toast, toastError } from "../../ui/notices.js";
import { describeThroughput, keyPaths } from "../parts/facts.js";
import { writeButton } from "../parts/write-button.js";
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
    const readDefinition = () => policies.applyTo(structuredClone(container.resource));
    let savedJson = JSON.stringify(readDefinition());
    shownJson = JSON.stringify([resource, offer]);

    async function save() {
      const [definition, units] = [readDefinition(), throughput?.read()];
      if (JSON.stringify(definition) !== savedJson) {
        if (!(await mayLose(container.resource, definition))) return;
        // Kept at once, so that the next try has the new etag if the throughput is refused.
        container = { ...container, resource: await replaceContainer(container, definition) };
        savedJson = JSON.stringify(readDefinition());
        toast("Saved the policies");
      }
      if (offer && units && JSON.stringify(units) !== JSON.stringify(throughputOf(offer)))
        await replaceOffer(offer, units);
      toast("Saved");
      await reload().catch(toastError);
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
    const saver = writeButton("Save", () => attempt(fields, alert, save), { tone: "primary", shortcut: "Ctrl+S" });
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
