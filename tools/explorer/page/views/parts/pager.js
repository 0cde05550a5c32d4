// Reads a query page by page, and is the bar under its results.

import { readPage } from "../../api/query.js";
import { button } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { count, duration, number, units } from "../../ui/format.js";
import { toast } from "../../ui/notices.js";
import { download } from "./download.js";

/** @import { Container, Page, Statement } from "../../types.js" */

const PAGE_RESULTS_MAX = 100;

/**
 * @typedef {object} Display
 * @property {(page: Page, isFirst: boolean) => void} show
 * @property {(error: unknown) => void} fail Also for a read that was cancelled.
 * @property {(isBusy: boolean) => void} busy
 */

export class Pager {
  /** @type {Statement | undefined} */
  statement;
  #container;
  #display;
  /** Where each page up to the shown one begins. @type {{ token: string | null, offset: number }[]} */
  #trail = [];
  /** @type {Page | undefined} */
  #page;
  #reading = new AbortController();
  #saving = new AbortController();
  #range = h("strong");
  #cost = h("span", "muted grow");
  #saved = h("span", "muted");
  #previous = button("Previous page", () => this.#read(this.#trail.slice(0, -1)), { icon: "back", hidesLabel: true });
  #next = button("Next page", () => this.#readNext(), { icon: "forward", hidesLabel: true });
  #download = button("Download", () => this.#save(), { icon: "download", tone: "quiet" });

  /** @param {Container} container @param {Display} display @param {...HTMLElement} extras */
  constructor(container, display, ...extras) {
    this.#container = container;
    this.#display = display;
    this.#download.title = "Every result, as a JSON array";
    this.element = h(
      "footer",
      { hidden: true },
      this.#previous,
      this.#next,
      this.#range,
      this.#cost,
      this.#saved,
      ...extras,
      this.#download,
    );
  }

  /** @param {Statement} statement */
  start(statement) {
    this.statement = statement;
    this.#page = undefined;
    this.#trail = [{ token: null, offset: 0 }];
    return this.reload();
  }

  reload() {
    return this.#read(this.#trail);
  }

  cancel() {
    this.#reading.abort(new Error("The query was cancelled."));
  }

  #readNext() {
    const [page, place] = [this.#page, this.#trail.at(-1)];
    if (page?.token && place)
      return this.#read([...this.#trail, { token: page.token, offset: place.offset + page.results.length }]);
  }

  /** @param {{ token: string | null, offset: number }[]} trail */
  async #read(trail) {
    const place = trail.at(-1);
    if (!this.statement || !place) return;
    this.#reading.abort();
    const reading = (this.#reading = new AbortController());
    this.#display.busy(true);
    try {
      const page = await readPage(this.#container, this.statement, {
        token: place.token,
        resultsMax: PAGE_RESULTS_MAX,
        signal: reading.signal,
      });
      if (reading !== this.#reading) return;
      [this.#trail, this.#page] = [trail, page];
      this.#describe(page, place.offset);
      this.#display.show(page, trail.length === 1);
    } catch (error) {
      if (reading !== this.#reading) return;
      // After a later page has failed, the bar stays, so that it can be asked for again.
      this.element.hidden = !this.#page;
      this.#display.fail(error);
    }
    this.#display.busy(false);
  }

  /** @param {Page} page @param {number} offset */
  #describe({ results, token, charge, serverMillis, throttledMillis }, offset) {
    const end = number(offset + results.length);
    this.element.hidden = false;
    const focused = document.activeElement;
    this.#previous.disabled = this.#trail.length === 1;
    this.#next.disabled = !token;
    // A button that has just been disabled would take the keyboard's place with it.
    if (focused === this.#next && this.#next.disabled) this.#previous.focus();
    if (focused === this.#previous && this.#previous.disabled) this.#next.focus();
    this.#range.textContent =
      results.length === 0 ? "None" : `${number(offset + 1)}–${end}${token ? "" : ` of ${end}`}`;
    const throttled = throttledMillis > 0 ? ` · throttled for ${duration(throttledMillis)}` : "";
    this.#cost.textContent = `${units(charge)} · ${duration(serverMillis)}${throttled}`;
  }

  async #save() {
    if (!this.statement) return;
    this.#saving = new AbortController();
    const [{ signal }, progress] = [this.#saving, h("span")];
    fill(
      this.#saved,
      progress,
      button("Cancel download", () => this.#saving.abort(), { icon: "close", tone: "quiet", hidesLabel: true }),
    );
    try {
      const { results, charge } = await download(this.#container, this.statement, signal, (read) =>
        fill(progress, `${number(read)} read`),
      );
      toast(`Downloaded ${count(results, "result")} · ${units(charge)}`);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      fill(this.#saved);
    }
  }
}
