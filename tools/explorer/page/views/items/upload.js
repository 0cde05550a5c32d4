// Asks for a file, and shows how its upload goes. That goes on while other screens are shown.

import { upload } from "../../api/upload.js";
import { button, checkbox, input } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { fill, h } from "../../ui/dom.js";
import { Field, FieldError } from "../../ui/field.js";
import { count, messageOf, number, size, units } from "../../ui/format.js";
import { Alert, badge } from "../../ui/notices.js";
import { table } from "../../ui/table.js";

/** @import { Container, UploadStatus } from "../../types.js" @import { UploadSettings } from "../../api/upload.js" */

export class Uploader {
  element = h("section", { className: "upload", ariaLabel: "Upload", hidden: true });
  isRunning = false;
  #container;
  #ended;
  #dialog = uploadDialog();

  /** @param {Container} container @param {() => unknown} ended */
  constructor(container, ended) {
    this.#container = container;
    this.#ended = ended;
  }

  async ask() {
    if (this.isRunning) throw new Error("One upload is under way. Wait for it, or stop it.");
    await this.#dialog((file, settings) => void this.#run(file, settings));
  }

  /** @param {File} file @param {UploadSettings} settings */
  async #run(file, settings) {
    const [stop, alert] = [new AbortController(), new Alert()];
    const [state, counts, notes] = [h("span"), h("span", "grow"), h("div")];
    const stopper = button("Stop", () => stop.abort(), { icon: "stop" });
    fill(
      this.element,
      h("div", "toolbar", state, h("strong", "", file.name), counts, stopper),
      alert.element,
      notes,
    ).hidden = false;
    this.isRunning = true;
    this.element.ariaBusy = "true";
    try {
      for await (const status of upload(this.#container, file, settings, stop.signal)) {
        const { written, rejected, charge } = status.summary;
        const sent = status.state === "running" ? ` · ${size(status.takenBytes)} of ${size(file.size)} sent` : "";
        fill(state, stateBadge(status));
        fill(counts, `${number(written)} written · ${number(rejected)} rejected · ${units(charge)}${sent}`);
        fill(
          notes,
          ...remarks(status).map((remark) => h("p", "hint", remark)),
          status.state !== "running" && rejections(status),
        );
        alert.set(status.error ?? undefined);
      }
    } catch (error) {
      fill(state, badge("interrupted", "bad"));
      alert.set(`${messageOf(error)} More items may be stored than are counted here.`);
    }
    this.isRunning = false;
    this.element.ariaBusy = null;
    stopper.replaceWith(
      button("Dismiss", () => (this.element.hidden = true), { icon: "close", tone: "quiet", hidesLabel: true }),
    );
    this.#ended();
  }
}

/** It keeps the array's path for the next try, but never that items are to be replaced. */
function uploadDialog() {
  const array = input({ placeholder: "/data/items" });
  const lenient = checkbox("Take an object at a key's path for a missing value (--object-as-missing)");
  /** @param {(file: File, settings: UploadSettings) => void} start */
  return (start) => {
    const [chooser, upsert] = [
      h("input", { type: "file" }),
      checkbox("Replace items that are already there (--upsert)"),
    ];
    const hint = "A JSON array, JSON Lines or a REST response, gzipped or not. An item without an id gets one.";
    const file = new Field("File", chooser, { hint });
    return ask({
      title: "Upload items",
      fields: [
        file,
        new Field("Path of the array (--array)", array, { hint: "Only if an object wraps the array of items." }),
        new Field("Options", h("div", "rows", upsert.element, lenient.element)),
      ],
      action: "Upload",
      submit() {
        const chosen = chooser.files?.[0];
        if (!chosen) throw new FieldError(file, "Choose a file.");
        start(chosen, {
          upsert: upsert.box.checked,
          array: array.value.trim() || undefined,
          objectAsMissing: lenient.box.checked,
        });
      },
    });
  };
}

/** @param {UploadStatus} status */
function stateBadge({ state, summary }) {
  if (state === "done") return summary.rejected > 0 ? badge("done, with rejections", "warn") : badge("done", "good");
  return state === "running" ? badge("uploading") : badge(state, state === "failed" ? "bad" : "warn");
}

/** Whatever was not stored as it was given. @param {UploadStatus} status */
function remarks({ state, summary, hasBeenThrottled }) {
  const { written, rejected, givenIds, idsFromNumbers, idsFromUnderscoreId, lackingKey, miscasedPath } = summary;
  const miscased = miscasedPath ? ` The file has ${miscasedPath}, which differs only by case.` : "";
  return [
    state === "running" &&
      hasBeenThrottled &&
      "The throughput has held it back. You can raise that in Settings meanwhile.",
    state === "done" && written + rejected === 0 && "The file holds no items.",
    (state === "stopped" || state === "failed") && written > 0 && "The items that were written stay.",
    givenIds > 0 && `${count(givenIds, "item")} got a random id.`,
    idsFromNumbers > 0 && `${count(idsFromNumbers, "numeric id")} became text.`,
    idsFromUnderscoreId > 0 && `${count(idsFromUnderscoreId, "id")} came from _id.`,
    lackingKey > 0 && `${count(lackingKey, "item")} had no partition key.${miscased}`,
  ].filter((remark) => remark !== false);
}

/** @param {UploadStatus} status */
function rejections({ rejections: listed, summary }) {
  if (listed.length === 0) return undefined;
  const reason = listed.length < summary.rejected ? `Reason, for the first ${number(listed.length)}` : "Reason";
  const listing = table(
    "Rejected items",
    [
      { title: "Item", className: "figure", cell: (row) => number(row.number) },
      { title: "At", cell: (row) => row.position },
      { title: reason, className: "wide wrap", cell: (row) => row.reason },
    ],
    listed,
  );
  return h("div", { className: "scroll", tabIndex: 0 }, listing);
}
