// Each screen has an address after the `#`, so that it can be bookmarked.

/** @import { Container } from "./types.js" */

/** @param {...string} segments */
export function hrefOf(...segments) {
  return `#/${segments.map(encodeURIComponent).join("/")}`;
}

/** @param {Container} container */
export function hrefOfContainer({ database, resource }, tab = "items") {
  return hrefOf("data", database.resource.id, resource.id, tab);
}

/** An address that cannot be read leads to the overview. */
export function currentRoute() {
  try {
    return location.hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** @param {string} href */
export function go(href) {
  location.hash = href;
}
