// The globals of a stored procedure or trigger: `getContext`, `__`, `console` and `ErrorCodes`.

import { runCallback } from "./calls.js";
import { addChainableFunctions } from "./chain.js";
import { makeCollection } from "./collection.js";
import { ErrorCodes, badRequest } from "./errors.js";
import { makeMessage } from "./message.js";

/**
 * Fills each `%s` of the first value with the next one, and appends those that are left.
 *
 * @param {unknown[]} values
 * @returns {string}
 */
function format(values) {
    const [first = "", ...rest] = values.map((value) => String(value));
    if (rest.length === 0) return first;
    const filled = first.replace(/%[%s]/g, (mark) =>
        mark === "%%" ? "%" : (rest.shift() ?? mark),
    );
    return [filled, ...rest].join(" ");
}

/**
 * Watches a trigger's body. One that did not change is not handed back, so that the host keeps its
 * own text, in which no number was rounded.
 *
 * @param {{ Body: unknown }} values
 * @returns {() => unknown}
 */
function changedBody(values) {
    const original = JSON.stringify(values.Body);
    return () => (JSON.stringify(values.Body) === original ? undefined : (values.Body ?? null));
}

/**
 * @param {Native} native
 * @param {Run} run
 * @returns {Driver}
 */
export default function install(native, run) {
    const isProcedure = run.kind === "procedure";
    const isPreTrigger = run.kind === "pre-trigger";

    const requestValues = { Body: run.request, OperationType: run.operation };
    const request = {
        ...makeMessage(requestValues, isPreTrigger ? native.responseBytesMax : undefined),
        getOperationType: () => run.operation,
    };
    const responseValues = { Body: run.response };
    const response = makeMessage(responseValues, native.responseBytesMax);
    if (run.kind === "post-trigger") {
        Object.assign(response, {
            getMaxResourceQuota: () => native.quota()[0],
            getResourceQuotaCurrentUsage: () => native.quota()[1],
        });
    }

    const collection = makeCollection(native);
    const context = {
        getCollection: () => collection,
        getRequest: () => request,
        getResponse() {
            if (isPreTrigger) throw badRequest("A pre-trigger has no response.");
            return response;
        },
        abort: (/** @type {unknown} */ reason) => native.abort(reason ?? "no reason was given"),
    };
    addChainableFunctions(collection, native, (error, items) => {
        if (error) throw error;
        context.getResponse().appendBody(JSON.stringify(items));
    });
    Object.assign(globalThis, {
        getContext: () => context,
        __: Object.assign(
            Object.create(collection),
            isPreTrigger ? { request } : { request, response },
        ),
        console: { log: (/** @type {unknown[]} */ ...values) => native.log(format(values)) },
        ErrorCodes,
    });

    if (isProcedure) {
        const values = run.request === undefined ? [] : [run.request].flat();
        return { arguments: values, runCallback, result: () => responseValues.Body };
    }
    const changed = changedBody(isPreTrigger ? requestValues : responseValues);
    const result = () => {
        const body = changed();
        // An item may be given as its JSON text, here as in the collection's calls.
        return isPreTrigger && typeof body === "string" ? JSON.parse(body) : body;
    };
    return { arguments: [], runCallback, result };
}
