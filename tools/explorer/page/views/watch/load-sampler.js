/** @import { Tree } from "../../types.js" */
/** @typedef {{ charge: number, throttled: number }} Rate Of one second. */

const SECONDS_MAX = 120;

/** Turns a container's running totals into rates, for as long as someone watches them. */
export class LoadSampler {
  /** The whole container's, oldest first. @type {(Rate | undefined)[]} */
  seconds = Array.from({ length: SECONDS_MAX });
  endSecond = 0;
  /** Each physical partition's, between the last two samples. @type {Map<number, Rate>} */
  rates = new Map();
  /** @type {{ unixMillis: number, totals: Map<number, Rate> } | undefined} */
  #last;

  /** @param {Tree[]} trees @param {number} unixMillis */
  add(trees, unixMillis) {
    const last = this.#last;
    this.#last = { unixMillis, totals: new Map(trees.map(({ id, usage }) => [id, usage])) };
    this.rates.clear();
    const seconds = last ? (unixMillis - last.unixMillis) / 1000 : 0;
    for (const { id, usage } of trees) {
      // A partition that was just split off has no earlier total, and a restart resets them all.
      const before = last?.totals.get(id);
      if (!before || seconds <= 0 || usage.charge < before.charge || usage.throttled < before.throttled) continue;
      this.rates.set(id, {
        charge: (usage.charge - before.charge) / seconds,
        throttled: (usage.throttled - before.throttled) / seconds,
      });
    }
    // Over a longer time, an average would pass for what happened in each second.
    const isKnown = this.rates.size === trees.length && seconds < 5;
    if (!isKnown) this.rates.clear();
    const sum = (/** @type {keyof Rate} */ figure) =>
      Array.from(this.rates.values()).reduce((total, rate) => total + rate[figure], 0);
    const rate = isKnown ? { charge: sum("charge"), throttled: sum("throttled") } : undefined;
    const endSecond = Math.floor(unixMillis / 1000);
    const passed = Math.min(Math.max(endSecond - this.endSecond, 0), SECONDS_MAX);
    this.seconds = [...this.seconds.slice(passed), ...Array.from({ length: passed }, () => rate)];
    this.endSecond = endSecond;
  }
}
