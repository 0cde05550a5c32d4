// The settings that a container is made with, and that can change later.

import { compact } from "../../json/print.js";
import { input, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { Editor } from "../../ui/editor.js";
import { Field, FieldError } from "../../ui/field.js";
import { messageOf } from "../../ui/format.js";
import { fullTextSection, vectorSection, withoutSearchIndexes } from "./search.js";

/** @import { Definition } from "../../types.js" @import { Section } from "./keys.js" */

/** @param {Partial<Definition>} old */
export function policySections(old) {
  const [ttl, feed, indexing] = [ttlSection(old), feedSection(old), indexingSection(old)];
  const search = [vectorSection(old), fullTextSection(old)];
  return {
    /** In the order in which they claim a server's message: those on the others may speak of indexes too. */
    fields: [ttl, feed, ...search, indexing].map(({ field }) => field),
    groups: [
      group("Lifetime", ttl.field, feed.field),
      group("Indexes", ...search.map(({ field }) => field), indexing.field),
    ],
    /** @param {Definition} definition */
    applyTo(definition) {
      for (const section of [ttl, feed, indexing, ...search]) section.applyTo(definition);
      return definition;
    },
  };
}

/** @param {string} title @param {...Field} fields */
export function group(title, ...fields) {
  return h("fieldset", "", h("legend", "", title), ...fields.map((field) => field.element));
}

/** A choice, of which the last needs a number. @param {HTMLSelectElement} mode @param {string} unit @param {number} value */
function withAmount(mode, unit, value) {
  const amount = input({ inputMode: "numeric", ariaLabel: unit, value: String(value) });
  const sized = h("label", "affixed short", amount, h("span", "", unit));
  mode.oninput = () => (sized.hidden = mode.selectedIndex < mode.length - 1);
  sized.hidden = mode.selectedIndex < mode.length - 1;
  return { amount, row: h("div", "row", mode, sized) };
}

/** @param {Partial<Definition>} old @returns {Section} */
function ttlSection({ defaultTtl }) {
  const modes = { off: "Items never expire", item: "Only items with a ttl expire", all: "Items expire after" };
  const mode = select("Expiry", modes, defaultTtl === undefined ? "off" : defaultTtl === -1 ? "item" : "all");
  const { amount, row } = withAmount(mode, "seconds", defaultTtl && defaultTtl > 0 ? defaultTtl : 86_400);
  const field = new Field("Time to live", row, {
    hint: "Counted from an item's last write. Its own ttl comes first.",
    topic: /\bTTL\b/i,
  });
  return {
    field,
    applyTo(definition) {
      definition.defaultTtl = mode.value === "off" ? undefined : mode.value === "item" ? -1 : field.wholeNumber(amount);
    },
  };
}

/** @param {Partial<Definition>} old @returns {Section} */
function feedSection({ changeFeedPolicy }) {
  const modes = { latest: "Latest versions", all: "All versions and deletes, for" };
  const mode = select("Versions kept", modes, changeFeedPolicy ? "all" : "latest");
  const { amount, row } = withAmount(mode, "minutes", changeFeedPolicy?.retentionDuration ?? 60);
  const field = new Field("Change feed", row, { topic: /retention|feed/i });
  return {
    field,
    applyTo(definition) {
      definition.changeFeedPolicy = mode.value === "all" ? { retentionDuration: field.wholeNumber(amount) } : undefined;
    },
  };
}

/** @param {Partial<Definition>} old @returns {Section} */
function indexingSection(old) {
  const editor = new Editor("Indexing policy as JSON", "json", {
    text: JSON.stringify(withoutSearchIndexes(old), null, 2),
  });
  const field = new Field("Indexing policy", editor.element, {
    hint: "Exclude paths that no query uses, and add compositeIndexes to order by several.",
    topic: /index|container definition/i,
  });
  return {
    field,
    applyTo(definition) {
      try {
        const policy = editor.json();
        if (!(policy instanceof Map)) throw new Error("The policy is a JSON object.");
        definition.indexingPolicy = JSON.parse(compact(policy));
      } catch (error) {
        throw new FieldError(field, messageOf(error));
      }
    },
  };
}
