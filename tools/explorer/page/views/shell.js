// The frame around every screen, and the screens that are kept in it.

import { catalog } from "../api/catalog.js";
import { hasKeyInLink, signOut } from "../api/session.js";
import { currentRoute } from "../routes.js";
import { button } from "../ui/controls.js";
import { askToDiscard } from "../ui/dialog.js";
import { fill, h, onShortcut, refill } from "../ui/dom.js";
import { forgetHistories } from "./query/history.js";
import { screenAt } from "./screens.js";
import { Sidebar } from "./sidebar.js";

/** @import { View } from "../types.js" */

/** Beyond this the longest unseen is dropped, unless it has unsaved work. */
const KEPT_VIEWS_MAX = 24;

/** @param {boolean} hasCluster */
export function shell(hasCluster) {
  /** The longest unseen comes first. @type {Map<string, View>} */
  const views = new Map();
  /** @type {View | undefined} */
  let shown;
  let showing = new AbortController();

  const sidebar = new Sidebar(hasCluster, leave);
  const [heading, content] = [h("div", "heading"), h("div", "content")];
  const menu = button("Menu", () => setDrawer(true), { icon: "menu", tone: "quiet", hidesLabel: true });
  const scrim = h("div", { className: "scrim", onclick: () => setDrawer(false) });
  const element = h("div", "app", sidebar.element, scrim, h("main", "", h("header", "", menu, heading), content));
  const hasUnsavedWork = () => Array.from(views.values()).some((view) => view.hasUnsavedWork?.());

  function render() {
    if (hasKeyInLink()) return;
    const route = currentRoute();
    const screen = screenAt(route, hasCluster);
    document.title = `${screen.title} · Lumbung`;
    sidebar.render(route);
    refill(heading, ...screen.heading);
    const view = views.get(screen.key) ?? screen.make();
    keep(screen.key, view);
    if (view === shown) return;
    showing.abort();
    [shown, showing] = [view, new AbortController()];
    fill(content, view.element);
    view.show?.(showing.signal);
  }

  /** @param {string} key @param {View} view */
  function keep(key, view) {
    views.delete(key);
    const spare = views.size >= KEPT_VIEWS_MAX && Array.from(views).find(([, old]) => !old.hasUnsavedWork?.());
    if (spare) views.delete(spare[0]);
    views.set(key, view);
  }

  /** In a narrow window the sidebar is a drawer. @param {boolean} isOpen */
  function setDrawer(isOpen) {
    element.classList.toggle("has-drawer", isOpen);
    if (isOpen) sidebar.finder.focus();
  }

  async function leave() {
    if (hasUnsavedWork() && !(await askToDiscard("some screens"))) return;
    views.clear();
    signOut();
    forgetHistories();
    location.replace("index.html");
  }

  sidebar.element.onclick = ({ target }) => target instanceof Element && target.closest("a") && setDrawer(false);
  sidebar.element.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    setDrawer(false);
    menu.focus();
  });
  onShortcut(document.body, "k", () => setDrawer(true));
  catalog.addEventListener("change", render);
  addEventListener("hashchange", render);
  addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
  render();
  return element;
}
