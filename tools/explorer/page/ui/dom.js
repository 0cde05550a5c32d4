// Builds elements. A string is always text, so nothing that a user wrote can become markup.

/** @import { Child } from "../types.js" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [properties] A string is the class.
 * @param {...Child} children
 */
export function h(tag, properties = "", ...children) {
  const element = document.createElement(tag);
  if (typeof properties !== "string") Object.assign(element, properties);
  else if (properties) element.className = properties;
  return fill(element, ...children);
}

/** @param {string} tag @param {Record<string, string>} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

/** Replaces the children. @template {Element} T @param {T} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => typeof child === "string" || child instanceof Node));
  return element;
}

/** Like `fill`, and the link that had the focus has it again. @param {HTMLElement} element @param {...Child} children */
export function refill(element, ...children) {
  const focused = element.querySelector("a:focus")?.getAttribute("href");
  fill(element, ...children);
  if (focused)
    Array.from(element.querySelectorAll("a"))
      .findLast((link) => link.getAttribute("href") === focused)
      ?.focus();
}

let ids = 0;

export function newId() {
  return `id${++ids}`;
}

/** Calls `action` on Ctrl or ⌘ with `key`. @param {HTMLElement} element @param {string} key @param {() => void} action */
export function onShortcut(element, key, action) {
  element.addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.altKey || event.key !== key) return;
    event.preventDefault();
    action();
  });
}

/** Lets the arrow keys move among the matches of `selector`. @param {HTMLElement} element @param {string} selector */
export function moveByArrows(element, selector) {
  element.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    const stops = Array.from(element.querySelectorAll(selector));
    const place = stops.findIndex((stop) => stop === event.target);
    const next = place < 0 ? undefined : stops[place + step];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  });
}
