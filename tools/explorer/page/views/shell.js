// The frame around every screen, and the screens that are kept in it.

import { catalog } from "../api/catalog.js";
import { hasKeyInLink, signOut } from "../api/session.js";
import { currentRoute, hrefOf } from "../routes.js";
import { button } from "../ui/controls.js";
import { askToDiscard } from "../ui/dialog.js";
import { fill, h, onShortcut, refill } from "../ui/dom.js";
import { forgetHistories } from "./query/history.js";
import { screenAt, strandedHeading } from "./screens.js";
import { Sidebar } from "./sidebar.js";

/** @import { Child, View } from "../types.js" */
/** @typedef {{ key: string, title: string, route: string[], view: View }} Kept */

/** Beyond this the longest unseen is dropped, unless it has unsaved work. */
const KEPT_VIEWS_MAX = 24;
/** Begins the address of unsaved work whose container is gone. */
const UNSAVED = "unsaved";

/** @param {boolean} hasCluster */
export function shell(hasCluster) {
  /** The longest unseen comes first. @type {Map<string, Kept>} */
  const views = new Map();
  /** @type {Kept | undefined} */
  let shown;
  let showing = new AbortController();

  const sidebar = new Sidebar(hasCluster, leave);
  const [heading, content] = [h("div", "heading"), h("div", "content")];
  const menu = button("Menu", () => setDrawer(true), { icon: "menu", tone: "quiet", hidesLabel: true });
  const scrim = h("div", { className: "scrim", onclick: () => setDrawer(false) });
  const element = h("div", "app", sidebar.element, scrim, h("main", "", h("header", "", menu, heading), content));
  const hasUnsavedWork = () => Array.from(views.values()).some(({ view }) => view.hasUnsavedWork?.());
  /** Its address leads elsewhere now, since its container is gone or has a namesake. @param {Kept} kept */
  const isStranded = ({ key, route }) => screenAt(route, hasCluster).key !== key;

  function render() {
    if (hasKeyInLink()) return;
    const route = currentRoute();
    const stranded = Array.from(views.values()).filter((kept) => kept.view.hasUnsavedWork?.() && isStranded(kept));
    const links = stranded.map(({ key, title }) => ({ title, href: hrefOf(UNSAVED, key) }));
    sidebar.render(route, links);
    const kept = route[0] === UNSAVED ? stranded.find(({ key }) => key === route[1]) : undefined;
    if (kept) {
      const parts = strandedHeading(kept.title, () => discard(kept));
      present(kept, parts);
    } else {
      const { key, title, make, heading: parts } = screenAt(route, hasCluster);
      present({ key, title, route, view: views.get(key)?.view ?? make() }, parts);
    }
  }

  /** What is being typed stays in sight when its container goes. */
  function followCatalog() {
    if (shown?.view.hasUnsavedWork?.() && isStranded(shown) !== (currentRoute()[0] === UNSAVED))
      history.replaceState(null, "", isStranded(shown) ? hrefOf(UNSAVED, shown.key) : hrefOf(...shown.route));
    render();
  }

  /** @param {Kept} kept @param {Child[]} headingParts */
  function present(kept, headingParts) {
    const isShown = kept.view === shown?.view;
    shown = kept;
    document.title = `${kept.title} · Lumbung`;
    refill(heading, ...headingParts);
    keep(kept);
    if (isShown) return;
    showing.abort();
    showing = new AbortController();
    fill(content, kept.view.element);
    // A stranded view has nothing to read.
    if (!isStranded(kept)) kept.view.show?.(showing.signal);
  }

  /** @param {Kept} kept */
  function keep(kept) {
    views.delete(kept.key);
    const spare =
      views.size >= KEPT_VIEWS_MAX && Array.from(views.values()).find(({ view }) => !view.hasUnsavedWork?.());
    if (spare) views.delete(spare.key);
    views.set(kept.key, kept);
  }

  /** @param {Kept} kept */
  async function discard({ key, route }) {
    if (!(await askToDiscard("this screen"))) return;
    views.delete(key);
    location.replace(hrefOf(...route));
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
  catalog.addEventListener("change", followCatalog);
  addEventListener("hashchange", render);
  addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
  render();
  return element;
}
