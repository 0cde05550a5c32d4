// What all collection calls share: their options, their way to the host and their callbacks.

import { badRequest, failure } from "./errors.js";

const PAGE_SIZE_DEFAULT = 100;
const PAGE_SIZE_MAX = 2 ** 32 - 1;

/** @typedef {{ run: () => void, next?: Queued }} Queued */

/** @type {Queued | undefined} */
let first;
/** @type {Queued | undefined} */
let last;

/**
 * Does `work` now and queues its callback, so that a chain of callbacks never deepens the stack.
 * A failure that has no callback to go to ends the run.
 *
 * @param {Callback | undefined} callback
 * @param {() => unknown[]} work Returns the callback's arguments after the error.
 */
export function dispatch(callback, work) {
    /** @type {Queued} */
    let queued;
    try {
        const results = work();
        if (!callback) return;
        queued = { run: () => callback(undefined, ...results) };
    } catch (error) {
        queued = {
            run() {
                if (!callback) throw error;
                callback(error);
            },
        };
    }
    if (last) last.next = queued;
    else first = queued;
    last = queued;
}

/** @returns {boolean} Whether there was a callback to run. */
export function runCallback() {
    const queued = first;
    if (!queued) return false;
    first = queued.next;
    if (!first) last = undefined;
    queued.run();
    return true;
}

/**
 * Makes one call to the host, and throws its error.
 *
 * @param {Native} native
 * @param {Call} call
 * @returns {Page}
 */
export function perform(native, call) {
    const reply = native.perform(call);
    if ("status" in reply) throw failure(reply.status, reply.message);
    return { items: reply.items.map((json) => JSON.parse(json)), continuation: reply.continuation };
}

/**
 * @param {Tail} tail
 * @returns {{ options: Options, callback?: Callback }}
 */
export function readTail([options, callback]) {
    if (typeof options === "function") return { options: {}, callback: options };
    if (options !== undefined && typeof options !== "object") {
        throw badRequest(`The options must be an object, not a ${typeof options}.`);
    }
    if (callback !== undefined && typeof callback !== "function") {
        throw badRequest(`The callback must be a function, not a ${typeof callback}.`);
    }
    return { options: options ?? {}, callback };
}

/**
 * @param {Options} options
 * @param {"etag" | "continuation"} name
 * @returns {string | undefined}
 */
export function textOption(options, name) {
    const value = options[name] || undefined;
    if (value === undefined || typeof value === "string") return value;
    throw badRequest(`The option ${name} must be a string, not a ${typeof value}.`);
}

/**
 * @param {Options} options
 * @returns {{ pageSize: number, continuation?: string }}
 */
export function readPaging(options) {
    const size = Number(options.pageSize || PAGE_SIZE_DEFAULT);
    if (size !== -1 && !(Number.isInteger(size) && size > 0)) {
        throw badRequest("The option pageSize must be a whole number above 0, or -1 for no limit.");
    }
    return {
        pageSize: size === -1 ? PAGE_SIZE_MAX : Math.min(size, PAGE_SIZE_MAX),
        continuation: textOption(options, "continuation"),
    };
}

/**
 * @param {Page} page
 * @returns {unknown[]} The arguments of a feed's callback, after the error.
 */
export function feedResults({ items, continuation }) {
    return [items, continuation === undefined ? {} : { continuation }];
}
