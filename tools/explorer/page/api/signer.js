// Signs requests as an SDK does. The key itself is never sent.

const encoder = new TextEncoder();

/** @type {CryptoKey | undefined} */
let accountKey;

/** @param {string} base64 */
export async function useKey(base64) {
  if (!isSecureContext) {
    throw new Error("Browsers sign requests only over HTTPS or on localhost. Start the server with --tls.");
  }
  let bytes;
  try {
    bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    accountKey = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  } catch {
    throw new Error("This is not an account key, which is written in base64.");
  }
}

/** The headers that authorize one request. @param {string} method @param {string[]} link */
export async function sign(method, link) {
  if (!accountKey) throw new Error("Sign in first.");
  const isFeed = link.length % 2 === 1;
  const kind = link.at(isFeed ? -1 : -2) ?? "";
  const signedLink = (isFeed ? link.slice(0, -1) : link).join("/");
  const date = new Date().toUTCString();
  const text = `${method.toLowerCase()}\n${kind}\n${signedLink}\n${date.toLowerCase()}\n\n`;
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", accountKey, encoder.encode(text)));
  return {
    authorization: encodeURIComponent(`type=master&ver=1.0&sig=${btoa(String.fromCharCode(...signature))}`),
    "x-ms-date": date,
  };
}
