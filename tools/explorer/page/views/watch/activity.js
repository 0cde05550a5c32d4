// The whole server's load, and its last requests.

import { ownWords } from "../../api/client.js";
import { readActivity } from "../../api/watch.js";
import { poll } from "../../time.js";
import { TimeChart } from "../../ui/chart.js";
import { input, segmented, toggle } from "../../ui/controls.js";
import { fill, h } from "../../ui/dom.js";
import { duration, number, timeOfDay } from "../../ui/format.js";
import { Alert, badge, emptyState } from "../../ui/notices.js";
import { table } from "../../ui/table.js";

/** @import { Activity, PastRequest, View } from "../../types.js" @import { Column } from "../../ui/table.js" */

/** @type {Record<string, number>} */
const SPAN_SECONDS = { "1 min": 60, "5 min": 300, "15 min": 900 };

/** @type {Column<PastRequest>[]} */
const COLUMNS = [
  { title: "Time", className: "muted", cell: ({ timeMicros }) => timeOfDay(timeMicros / 1000) },
  {
    title: "Status",
    cell: ({ status }) => badge(String(status), status < 400 ? "good" : status === 429 ? "warn" : "bad"),
  },
  { title: "Action", cell: ({ action }) => action },
  { title: "Path", cell: ({ path }) => h("span", { className: "value mono", title: path }, path) },
  { title: "RU", className: "figure", cell: ({ charge }) => number(charge, 2) },
  { title: "Took", className: "figure", cell: ({ tookMicros }) => duration(tookMicros / 1000) },
  { title: "Cause", className: "wide wrap", cell: ({ cause }) => ownWords(cause) },
];

/** @returns {View} */
export function activityView() {
  /** @type {Activity | undefined} */
  let activity;
  let [spanSeconds, onlyFailures, isPaused, drawnJson] = [SPAN_SECONDS["1 min"], false, false, ""];
  const charts = /** @type {const} */ ([
    ["units", new TimeChart("Request units per second", "good")],
    ["requests", new TimeChart("Requests per second", "info")],
    ["throttled", new TimeChart("Throttled per second", "warn")],
  ]);
  const [alert, rows] = [new Alert(), h("div", { className: "scroll", tabIndex: 0 })];
  const finder = input({
    type: "search",
    ariaLabel: "Filter requests",
    placeholder: "Filter by status, action or path",
    oninput: draw,
  });

  function draw() {
    if (!activity) return;
    const { load, requests } = activity;
    for (const [figure, chart] of charts) chart.draw(load[figure].slice(-spanSeconds), load.endSecond);
    const wanted = finder.value.trim().toLowerCase();
    const listed = requests.filter(
      ({ status, action, path }) =>
        (status >= 400 || !onlyFailures) && `${status} ${action} ${path}`.toLowerCase().includes(wanted),
    );
    const json = JSON.stringify(listed);
    // Drawing the same rows again would undo a selection of their text.
    if (json === drawnJson) return;
    drawnJson = json;
    const advice = "The last 200 requests of all clients appear here, and the last 200 that failed.";
    fill(
      rows,
      listed.length > 0
        ? table("Recent requests", COLUMNS, listed)
        : emptyState("activity", "No such requests", advice),
    );
  }

  const spans = segmented("Time span", Object.keys(SPAN_SECONDS), (span) => {
    spanSeconds = SPAN_SECONDS[span];
    draw();
  });
  const kinds = segmented("Requests", ["All", "Failed"], (kind) => {
    onlyFailures = kind === "Failed";
    draw();
  });
  const pauser = toggle("Pause", "pause", (isOn) => (isPaused = isOn));
  return {
    element: h(
      "div",
      "view flowing",
      h("div", "toolbar", spans, h("div", "actions", pauser)),
      alert.element,
      h("div", "charts", ...charts.map(([, chart]) => chart.element)),
      h("div", "toolbar", h("h2", "", "Recent requests"), kinds, h("div", "actions", finder)),
      rows,
    ),
    show(signal) {
      const step = async () => {
        if (isPaused) return;
        activity = await readActivity(onlyFailures, signal);
        draw();
      };
      poll(signal, step, (error) => alert.set(error));
    },
  };
}
