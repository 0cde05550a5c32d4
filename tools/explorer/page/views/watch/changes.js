// A container's change feed, live.

import { latest } from "../../api/catalog.js";
import { withoutSystemProperties } from "../../api/items.js";
import { keyOf } from "../../api/keys.js";
import { readChanges } from "../../api/watch.js";
import { textAt, valueAt } from "../../json/path.js";
import { poll } from "../../time.js";
import { button, select, toggle } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { count, moment, number } from "../../ui/format.js";
import { Alert, badge, emptyState } from "../../ui/notices.js";
import { replaceTable, table } from "../../ui/table.js";
import { jsonPane } from "../parts/json-pane.js";
import { keyInputs } from "../parts/key-inputs.js";
import { valueCell } from "../parts/value-table.js";

/** @import { Container, Json, View } from "../../types.js" @import { FeedPosition } from "../../api/watch.js" @import { Column } from "../../ui/table.js" */

/** So many are read each second at most, since the feed is charged like any read, and so many are kept. */
const CHANGES_MAX = 200;

/** @param {Container} container @returns {View} */
export function changesView(container) {
  /** Newest first. @type {Json[]} */
  let changes = [];
  /** @type {Json | undefined} */
  let opened;
  /** @type {FeedPosition | undefined} */
  let position;
  let [seen, isPaused, isBehind] = [0, false, false];
  const [key, alert, rows] = [keyInputs(container), new Alert(), h("div", "scroll")];
  const [pane, status] = [jsonPane(rows), h("footer")];
  const mode = select("Feed", {
    now: "Latest versions, from now",
    beginning: "Latest versions, from the beginning",
    all: "All versions and deletes, from now",
  });

  function restart() {
    [position, changes, seen, isBehind] = [undefined, [], 0, false];
    try {
      const hasAllVersions = mode.value === "all";
      if (hasAllVersions && !latest(container)?.resource.changeFeedPolicy) {
        throw new Error("This container keeps only the latest versions. Change that in Settings, under Change feed.");
      }
      position = { hasAllVersions, key: key.read(), etag: mode.value === "beginning" ? null : "*" };
      alert.set();
    } catch (error) {
      alert.set(error);
    }
    draw();
  }

  /** @param {AbortSignal} signal */
  async function step(signal) {
    const asked = position;
    if (isPaused || !asked) return;
    const page = await readChanges(container, asked, CHANGES_MAX, signal);
    if (asked !== position) return;
    position = { ...asked, etag: page.etag };
    isBehind = page.changes.length >= CHANGES_MAX;
    seen += page.changes.length;
    changes = [...page.changes.reverse(), ...changes].slice(0, CHANGES_MAX);
    if (page.changes.length > 0) draw();
  }

  function draw() {
    const open = (/** @type {Json} */ change) => {
      opened = change;
      draw();
      pane.open("Change", change);
    };
    const advice =
      mode.value === "all"
        ? "Each write, delete and expiry appears here."
        : "Writes appear here as they happen. Deletes do not, in this mode.";
    const listing = table("Changes", columns(container, mode.value === "all"), changes, {
      open,
      isOpen: (change) => change === opened,
    });
    replaceTable(rows, changes.length > 0 ? listing : emptyState("activity", "No changes yet", advice));
    describe();
  }

  function describe() {
    const isStopped = isPaused || !position || !alert.element.hidden;
    const isStarting = position?.etag === null || position?.etag === "*";
    const state = isStopped
      ? badge("paused")
      : isBehind || isStarting
        ? badge("catching up", "warn")
        : badge("live", "good");
    const kept = seen > changes.length ? `; the last ${number(changes.length)} are listed` : "";
    fill(status, state, h("span", "muted", count(seen, "change") + kept));
  }

  const pauser = toggle("Pause", "pause", (isOn) => {
    isPaused = isOn;
    describe();
  });
  mode.onchange = key.element.onchange = restart;
  restart();
  const toolbar = h(
    "div",
    "toolbar",
    mode,
    key.element,
    h("div", "actions", button("Restart", restart, { icon: "refresh" }), pauser),
  );
  return {
    element: h("div", "view", toolbar, alert.element, h("div", "split", h("div", "view", rows, status), pane.element)),
    show(signal) {
      poll(
        signal,
        () => step(signal),
        (error) => {
          if (position) alert.set(error);
          describe();
        },
      );
    },
  };
}

/** @param {Container} container @param {boolean} hasAllVersions @returns {Column<Json>[]} */
function columns(container, hasAllVersions) {
  /** Of a delete, the item as it was. @param {Json} change */
  const itemOf = (change) => valueAt(change, textAt(change, "current", "id") ? "current" : "previous") ?? null;
  /** @param {Json} change */
  const kindOf = (change) => {
    const kind = hasAllVersions ? textAt(change, "metadata", "operationType") : "write";
    if (valueAt(change, "metadata", "timeToLiveExpired") === true) return badge("expire", "warn");
    return badge(kind, kind === "delete" ? "bad" : kind === "create" ? "good" : "");
  };
  return [
    { title: "Time", className: "muted", cell: (change) => moment(Number(textAt(change, "metadata", "crts")) * 1000) },
    { title: "LSN", className: "figure", cell: (change) => textAt(change, "metadata", "lsn") },
    { title: "Change", cell: kindOf },
    {
      title: "id",
      className: "strong",
      cell: (change) => valueCell(textAt(change, "metadata", "id") || textAt(itemOf(change), "id")),
    },
    { title: "Key", cell: (change) => itemOf(change) !== null && valueCell(keyOf(container, itemOf(change))) },
    {
      title: "Item",
      className: "wide",
      cell: (change) => itemOf(change) !== null && valueCell(withoutSystemProperties(itemOf(change))),
    },
  ];
}
