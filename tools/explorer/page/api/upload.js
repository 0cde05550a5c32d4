// Sends a file in parts. The server reads it as `lumbung import` does.

import { sleep } from "../time.js";
import { requestIn } from "./links.js";

/** @import { Container, UploadStatus } from "../types.js" @import { Options } from "./client.js" */
/** @typedef {{ upsert: boolean, array?: string, objectAsMissing: boolean }} UploadSettings */

const PART_BYTES = 1 << 20;
const PAUSE_MILLIS = 250;

/**
 * Gives the upload's status again and again, until it has ended.
 * @param {Container} container @param {File} file @param {UploadSettings} settings @param {AbortSignal} stop
 */
export async function* upload(container, file, { upsert, ...settings }, stop) {
  /** @param {string} method @param {string} id @param {Options} [options] @returns {Promise<UploadStatus>} */
  const call = async (method, id, options) =>
    JSON.parse((await requestIn(container, method, id ? ["uploads", id] : ["uploads"], options)).text);

  let status = await call("POST", "", {
    headers: { "x-ms-documentdb-is-upsert": String(upsert) },
    body: JSON.stringify({ bytes: file.size, ...settings }),
  });
  try {
    while (status.state === "running") {
      yield status;
      const { id, takenBytes } = status;
      if (stop.aborted) {
        status = await call("DELETE", id);
      } else {
        const body =
          takenBytes < file.size ? await file.slice(takenBytes, takenBytes + PART_BYTES).arrayBuffer() : undefined;
        status = await call("POST", id, { headers: { "x-lumbung-offset": String(takenBytes) }, body });
      }
      if (status.state === "running" && status.takenBytes === takenBytes) await sleep(PAUSE_MILLIS);
    }
  } catch (error) {
    // Nobody is watching it any longer.
    await call("DELETE", status.id).catch(() => {});
    throw error;
  }
  yield status;
}
