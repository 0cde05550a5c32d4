import { svg } from "./dom.js";

/** Strokes on a grid of 16. */
const STROKES = {
  activity: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  add: "M8 3v10M3 8h10",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.1",
  back: "M10 3.5L5.5 8l4.5 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  cluster: "M6 2h4v3.5H6zM1.5 10.5h4V14h-4zM10.5 10.5h4V14h-4zM8 5.5V8M3.5 10.5V8h9v2.5",
  code: "M5 4.5L1.5 8 5 11.5M11 4.5L14.5 8 11 11.5M9.2 3L6.8 13",
  container: "M2 3h12v3H2zM3 6v7h10V6M6.5 8.5h3",
  database: "M3 4c0-2.7 10-2.7 10 0v8c0 2.7-10 2.7-10 0zM3 4c0 2.7 10 2.7 10 0M3 8c0 2.7 10 2.7 10 0",
  download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  forward: "M6 3.5L10.5 8 6 12.5",
  history: "M8 2a6 6 0 1 0 .01 0zM8 5v3.2l2.2 1.4",
  key: "M5 8a3 3 0 1 0 .01 0zM7.2 8.8L13 3M11 5l2 2",
  leave: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  overview: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  refresh: "M13.3 9.5a5.5 5.5 0 1 1-.9-4.8M13 1.8v3.4H9.6",
  run: "M4.5 3v10l8-5z",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0zM10.3 10.3l3.4 3.4",
  stop: "M4 4h8v8H4z",
  theme: "M8 2a6 6 0 1 0 .01 0zM8 2v12M8 5h4.5M8 8h6M8 11h4.5",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  upload: "M8 10.5v-8M4.5 6L8 2.5 11.5 6M3 13.5h10",
};

/** @typedef {keyof typeof STROKES} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: STROKES[name] }));
}
