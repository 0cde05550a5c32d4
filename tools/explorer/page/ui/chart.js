import { fill, h, svg } from "./dom.js";
import { number, timeOfDay } from "./format.js";

const HEIGHT = 100;

/** One figure for each second, as an area. Pointing at it reads a second off. */
export class TimeChart {
  #reading = h("strong");
  #note = h("span", "muted");
  #plot = h("div", { className: "plot", role: "img" });
  #axis = h("div", "axis");
  #cursor = h("div", { className: "cursor", hidden: true });
  /** @type {(number | undefined)[]} */
  #values = [];
  #endSecond = 0;
  /** @type {number | undefined} */
  #pointedShare;
  #title;

  /** @param {string} title @param {"good" | "info" | "warn"} tone */
  constructor(title, tone) {
    this.#title = title;
    const caption = h("figcaption", "", h("span", "", title), h("div", "", this.#reading, this.#note));
    this.element = h("figure", `card chart ${tone}`, caption, this.#plot, this.#axis);
    this.#plot.onpointermove = (event) => {
      const { left, width } = this.#plot.getBoundingClientRect();
      this.#pointedShare = Math.min(Math.max((event.clientX - left) / width, 0), 1);
      this.#read();
    };
    this.#plot.onpointerleave = () => {
      this.#pointedShare = undefined;
      this.#read();
    };
  }

  /** @param {(number | undefined)[]} values Oldest first, with gaps for the unknown. @param {number} endSecond */
  draw(values, endSecond) {
    this.#values = values;
    this.#endSecond = endSecond;
    const top = roundUp(this.#peak());
    let [line, area] = ["", ""];
    values.forEach((value, place) => {
      if (value === undefined) return;
      const point = `${place} ${(HEIGHT * (1 - value / top)).toFixed(1)}`;
      const isFirst = values[place - 1] === undefined;
      line += `${isFirst ? "M" : "L"}${point}h0`;
      area += `${isFirst ? `M${place} ${HEIGHT}` : ""}L${point}${values[place + 1] === undefined ? `V${HEIGHT}Z` : ""}`;
    });
    const frame = { viewBox: `0 0 ${values.length - 1} ${HEIGHT}`, preserveAspectRatio: "none" };
    const drawing = svg("svg", frame, svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line }));
    fill(this.#plot, drawing, h("span", "top", number(top)), this.#cursor);
    this.#plot.ariaLabel = `${this.#title}, with a peak of ${number(this.#peak(), 1)}`;
    fill(this.#axis, h("span", "", timeOfDay((endSecond - values.length) * 1000)), h("span", "", "now"));
    this.#read();
  }

  #peak() {
    return Math.max(0, ...this.#values.map((value) => value ?? 0));
  }

  #read() {
    const [share, last] = [this.#pointedShare, this.#values.length - 1];
    const place = Math.round((share ?? 1) * last);
    const value = this.#values[place];
    this.#cursor.hidden = share === undefined;
    this.#cursor.style.left = `${(100 * place) / last}%`;
    this.#reading.textContent = value === undefined ? "–" : number(value, 1);
    const time = timeOfDay((this.#endSecond - 1 - last + place) * 1000);
    const latest = value === undefined ? "measured while this is open" : `now · peak ${number(this.#peak(), 1)}`;
    this.#note.textContent = share === undefined ? latest : `at ${time}`;
  }
}

/** A figure beside a bar of its share. @param {string} text @param {number} share @param {string} [tone] */
export function meter(text, share, tone = "") {
  return h("div", `meter ${tone}`, h("span", "", text), h("div", "track", bar("", share)));
}

/** @param {string} className @param {number} share Of its parent's width. @param {...Node} children */
export function bar(className, share, ...children) {
  const element = h("div", `bar ${className}`, ...children);
  element.style.width = `${100 * (share || 0)}%`;
  return element;
}

/** The next of 10, 20, 50, 100 and so on. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}
