// The chainable query functions, run over the items of the logical partition.

import { dispatch, feedResults, perform, readPaging, readTail } from "./calls.js";
import { badRequest } from "./errors.js";

/** The most items that are read from the host at once. */
const SCAN_ITEMS_MAX = 100;

/** The order of types in `ORDER BY`. Arrays and objects come last, and tie. */
const TYPE_ORDER = ["undefined", "null", "boolean", "number", "string"];

/** @typedef {(value: any) => unknown[]} Expand Turns one value into none, one or many. */
/** @typedef {{ key: Selector, direction: number }} Sort */
/** @typedef {{ before: Expand[], sort?: Sort, after: Expand[] }} Plan */
/** @typedef {[type: number, key: any, id: string, index: number]} Position A place in a sort. */

/**
 * @param {unknown} value
 * @returns {Selector}
 */
function selector(value) {
    if (typeof value !== "function")
        throw badRequest("This query function needs a function to apply.");
    return /** @type {Selector} */ (value);
}

/**
 * Each step takes its own arguments from the front of the list, and leaves options and callback.
 *
 * @type {Record<string, (values: any[]) => Expand | Sort>}
 */
const STEPS = {
    filter(values) {
        const keep = selector(values.shift());
        return (value) => (keep(value) ? [value] : []);
    },
    map(values) {
        const change = selector(values.shift());
        return (value) => [change(value)];
    },
    pluck(values) {
        const name = values.shift();
        if (typeof name !== "string" || !name) throw badRequest("pluck needs a property's name.");
        return (value) => [value?.[name]];
    },
    flatten(values) {
        const shallow = typeof values[0] === "boolean" && values.shift();
        return (value) => [value].flat(shallow ? 1 : Infinity);
    },
    unwind(values) {
        const children = selector(values.shift());
        const combine = typeof values[0] === "function" ? values.shift() : undefined;
        if (values.length > 0 && values[0] === undefined) values.shift();
        return (value) => {
            const list = children(value);
            if (!Array.isArray(list)) return [];
            return combine ? list.map((child) => combine(value, child)) : list;
        };
    },
    sortBy: (values) => ({ key: selector(values.shift()), direction: 1 }),
    sortByDescending: (values) => ({ key: selector(values.shift()), direction: -1 }),
};

/**
 * @param {Plan} plan
 * @param {Expand | Sort} step
 * @returns {Plan}
 */
function extend(plan, step) {
    if (typeof step !== "function") {
        if (plan.sort) throw badRequest("A chain can be sorted only once.");
        return { ...plan, sort: step };
    }
    const side = plan.sort ? "after" : "before";
    return { ...plan, [side]: [...plan[side], step] };
}

/**
 * As in a query, an undefined result is no result.
 *
 * @param {Expand[]} steps
 * @param {unknown[]} values
 * @returns {unknown[]}
 */
function expand(steps, values) {
    for (const step of steps) values = values.flatMap(step).filter((value) => value !== undefined);
    return values;
}

/**
 * Reads until the page is full or the budget ends. It asks for no more items than the page has room
 * for, so that the host's token is also the page's.
 *
 * @param {Native} native
 * @param {Expand[]} steps
 * @param {{ pageSize: number, continuation?: string }} paging
 * @returns {Page}
 */
function scanPage(native, steps, { pageSize, continuation }) {
    const items = [];
    do {
        const room = Math.min(pageSize - items.length, SCAN_ITEMS_MAX);
        const page = perform(native, { operation: "readAll", pageSize: room, continuation });
        for (const value of expand(steps, page.items)) items.push(value);
        continuation = page.continuation;
    } while (continuation !== undefined && items.length < pageSize && native.accepts(""));
    return { items, continuation };
}

/**
 * @param {unknown} key
 * @param {string} id
 * @param {number} index
 * @returns {Position}
 */
function position(key, id, index) {
    const type = TYPE_ORDER.indexOf(key === null || Number.isNaN(key) ? "null" : typeof key);
    if (type < 0) return [TYPE_ORDER.length, 0, id, index];
    // A token is JSON, which has no infinity.
    if (typeof key === "number") key = Math.max(-Number.MAX_VALUE, Math.min(key, Number.MAX_VALUE));
    return [type, key || (typeof key === "string" ? "" : 0), id, index];
}

/** @type {(left: Position, right: Position) => number} */
function compare(left, right) {
    for (let part = 0; part < left.length; part++) {
        if (left[part] !== right[part]) return left[part] < right[part] ? -1 : 1;
    }
    return 0;
}

/**
 * @param {string} token
 * @returns {Position}
 */
function parsePosition(token) {
    try {
        const parsed = JSON.parse(token);
        if (Array.isArray(parsed) && parsed.length === 4) return /** @type {Position} */ (parsed);
    } catch {
        // Refused below, like any other text that is not a position.
    }
    throw badRequest("The continuation does not come from a sorted query.");
}

/**
 * The token is the last row's position, which stays good when the script deletes what it was given.
 *
 * @param {Native} native
 * @param {Plan} plan
 * @param {Sort} sort
 * @param {{ pageSize: number, continuation?: string }} paging
 * @returns {Page}
 */
function sortedPage(native, { before, after }, { key, direction }, { pageSize, continuation }) {
    const start = continuation === undefined ? undefined : parsePosition(continuation);
    /** @type {{ value: unknown, at: Position }[]} */
    const rows = [];
    /** @type {Page} */
    let page = { items: [] };
    do {
        page = perform(native, {
            operation: "readAll",
            pageSize: SCAN_ITEMS_MAX,
            continuation: page.continuation,
        });
        for (const item of page.items) {
            const id = item.id;
            expand(before, [item]).forEach((value, index) => {
                const at = position(key(value), id, index);
                if (!start || direction * compare(at, start) > 0) rows.push({ value, at });
            });
        }
    } while (page.continuation !== undefined);
    rows.sort((left, right) => direction * compare(left.at, right.at));

    const items = [];
    for (const row of rows) {
        for (const value of expand(after, [row.value])) items.push(value);
        if (items.length >= pageSize && row !== rows.at(-1)) {
            return { items, continuation: JSON.stringify(row.at) };
        }
    }
    return { items };
}

/**
 * Gives the collection `chain`, and each step as a query of its own.
 *
 * @param {Record<string, unknown>} collection
 * @param {Native} native
 * @param {Callback} defaultCallback
 */
export function addChainableFunctions(collection, native, defaultCallback) {
    /** @type {Plan} */
    const empty = { before: [], after: [] };

    /** @type {(plan: Plan, tail: any) => { isAccepted: boolean }} */
    function run(plan, tail) {
        const { options, callback } = readTail(tail);
        const paging = readPaging(options);
        if (!native.accepts("")) return { isAccepted: false };
        dispatch(callback ?? defaultCallback, () =>
            feedResults(
                plan.sort
                    ? sortedPage(native, plan, plan.sort, paging)
                    : scanPage(native, plan.before, paging),
            ),
        );
        return { isAccepted: true };
    }

    /** @type {(plan: Plan) => Record<string, unknown>} */
    function chain(plan) {
        /** @type {Record<string, unknown>} */
        const link = {
            isAccepted: native.accepts(""),
            value: (/** @type {Tail} */ ...tail) => run(plan, tail),
        };
        for (const name of Object.keys(STEPS)) {
            link[name] = (/** @type {unknown[]} */ ...values) => {
                const step = STEPS[name](values);
                if (values.some((value) => value !== undefined)) {
                    throw badRequest("In a chain, options and the callback go to value().");
                }
                return chain(extend(plan, step));
            };
        }
        return link;
    }

    collection.chain = () => chain(empty);
    for (const name of Object.keys(STEPS)) {
        collection[name] = (/** @type {unknown[]} */ ...values) => {
            const step = STEPS[name](values);
            return run(extend(empty, step), values);
        };
    }
}
