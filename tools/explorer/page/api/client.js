// The one place that calls the server.

import { sleep } from "../time.js";
import { sign } from "./signer.js";

/** A throttled request has not run, so it is sent again, as an SDK would. */
const RETRIES_MAX = 20;
const THROTTLED_MILLIS_MAX = 30_000;

/**
 * @typedef {object} Options
 * @property {Record<string, string | null | undefined>} [headers] Those without a value are left out.
 * @property {string | ArrayBuffer} [body]
 * @property {AbortSignal} [signal]
 */

class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export function hasStatus(error, status) {
  return error instanceof ApiError && error.status === status;
}

/** @param {string} method @param {string[]} link @param {Options} [options] */
export async function request(method, link, options = {}) {
  for (let retries = 0, throttledMillis = 0; ; retries += 1) {
    const { status, headers, text } = await send(method, link, options);
    const charge = Number(headers.get("x-ms-request-charge"));
    if (status < 400) return { headers, text, charge, throttledMillis };
    const waitMillis = Number(headers.get("x-ms-retry-after-ms"));
    throttledMillis += waitMillis;
    if (status !== 429 || retries >= RETRIES_MAX || throttledMillis > THROTTLED_MILLIS_MAX) {
      throw new ApiError(messageOf(status, text), status);
    }
    await sleep(waitMillis, options.signal);
  }
}

/**
 * For answers that hold no user's numbers.
 * @param {string} method @param {string[]} link @param {Options} [options]
 */
export async function requestJson(method, link, options) {
  return JSON.parse((await request(method, link, options)).text);
}

/** Every entry of a feed of databases, scripts or the like. @param {string[]} link @param {string} member */
export async function listAll(link, member) {
  let [entries, token] = [/** @type {any[]} */ ([]), /** @type {string | null} */ (null)];
  do {
    const answer = await request("GET", link, { headers: { "x-ms-max-item-count": "-1", "x-ms-continuation": token } });
    entries = entries.concat(JSON.parse(answer.text)[member]);
    token = answer.headers.get("x-ms-continuation");
  } while (token);
  return entries;
}

/**
 * A server's message without the phrase that is there for SDKs, and without a place in the
 * request's body, which is not the text that was typed.
 * @param {string} message
 */
export function ownWords(message) {
  return message.replace(/^[^"]*?\. Cause: /, "").replace(/ at line \d+ column \d+$/, "");
}

/** @param {string} method @param {string[]} link @param {Options} options */
async function send(method, link, { headers: given, body, signal }) {
  const headers = new Headers({ "content-type": "application/json", ...(await sign(method, link)) });
  for (const [name, value] of Object.entries(given ?? {})) {
    // A header takes one character for each byte.
    if (value)
      headers.set(name, Array.from(new TextEncoder().encode(value), (byte) => String.fromCharCode(byte)).join(""));
  }
  const url = `../${link.map(encodeURIComponent).join("/")}`;
  try {
    const response = await fetch(url, { method, headers, body, signal, cache: "no-store", redirect: "error" });
    return { status: response.status, headers: response.headers, text: await response.text() };
  } catch {
    signal?.throwIfAborted();
    const doubt =
      method === "GET" || headers.has("x-ms-documentdb-isquery") ? "" : " The change may or may not have been made.";
    throw new ApiError(`The server does not answer.${doubt}`, 0);
  }
}

/** @param {number} status @param {string} text */
function messageOf(status, text) {
  if (status === 401) return "The server does not accept this key.";
  try {
    return ownWords(String(JSON.parse(text).message ?? text));
  } catch {
    return `The server answered ${status}.`;
  }
}
