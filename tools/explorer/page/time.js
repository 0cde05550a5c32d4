/** Ends early, by throwing, if `signal` aborts. @param {number} millis @param {AbortSignal} [signal] */
export function sleep(millis, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(undefined);
    }, millis);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/**
 * Takes a `step` each second while the page is visible, until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} step
 * @param {(error?: unknown) => void} report Hears how each step ended.
 */
export async function poll(signal, step, report) {
  while (!signal.aborted) {
    try {
      if (!document.hidden) await step().then(() => report());
    } catch (error) {
      if (!signal.aborted) report(error);
    }
    await sleep(1000, signal).catch(() => {});
  }
}
