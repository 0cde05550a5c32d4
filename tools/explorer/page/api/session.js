// Who is signed in. The key lasts as long as the browser's tab.

import { request } from "./client.js";
import { useKey } from "./signer.js";

const STORED_KEY = "lumbung.key";

export const session = { isReadOnly: false };

/** @param {string} entry A key, or a connection string. */
export async function signIn(entry) {
  const key = (/AccountKey=([^;]*)/.exec(entry)?.[1] ?? entry).trim();
  await useKey(key);
  session.isReadOnly = (await request("GET", [])).headers.has("x-lumbung-read-only");
  sessionStorage.setItem(STORED_KEY, key);
}

export function signOut() {
  sessionStorage.removeItem(STORED_KEY);
}

export function hasKeyInLink() {
  return location.hash.startsWith("#key=");
}

/** The key in the link, which this takes out of the address bar, or else that of an earlier sign-in. */
export function takeKnownKey() {
  if (!hasKeyInLink()) return sessionStorage.getItem(STORED_KEY);
  // In base64 a plus is no blank.
  const key = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("key");
  history.replaceState(null, "", "#/");
  return key;
}
