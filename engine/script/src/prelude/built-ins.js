// Changes to JavaScript's own objects, made in every sandbox.

const { apply, construct } = Reflect;

/** A built-in call on something shorter is as quick as a few steps of the interpreter. */
const LONG = 2048;

const ARRAY_WALKS = [
    "concat",
    "copyWithin",
    "fill",
    "flat",
    "flatMap",
    "includes",
    "indexOf",
    "join",
    "lastIndexOf",
    "reverse",
    "shift",
    "slice",
    "sort",
    "splice",
    "toLocaleString",
    "unshift",
];
const TYPED_ARRAY_WALKS = [
    "copyWithin",
    "fill",
    "includes",
    "indexOf",
    "lastIndexOf",
    "reverse",
    "set",
    "sort",
];
const STRING_SEARCHES = ["includes", "indexOf", "lastIndexOf", "replace", "replaceAll", "split"];

/**
 * The interpreter counts a built-in call as one step however long it takes, and looks at the time
 * only every few thousand steps. These methods look at it before each long call.
 *
 * @param {any} prototype
 * @param {string[]} names
 * @param {(length: number) => void} beforeLongCall
 */
function guard(prototype, names, beforeLongCall) {
    for (const name of names) {
        const method = prototype[name];
        /** @type {(this: any, ...values: unknown[]) => unknown} */
        prototype[name] = function (...values) {
            const length = this?.length;
            if (length > LONG) beforeLongCall(Number(length));
            // Of these methods, only concat also walks its arguments.
            if (name === "concat") {
                for (const value of values) {
                    if (Array.isArray(value) && value.length > LONG) beforeLongCall(value.length);
                }
            }
            return apply(method, this, values);
        };
    }
}

/** The service's interpreter takes `new Error(number, message)`, and scripts rely on it. */
function allowNumberedErrors() {
    /** @type {(target: ErrorConstructor, values: unknown[], subclass: Function) => Error} */
    const make = (target, values, subclass) => {
        const [number, message] = values;
        if (typeof number !== "number" || values.length < 2)
            return construct(target, values, subclass);
        return Object.assign(construct(target, [message], subclass), { number });
    };
    globalThis.Error = Error.prototype.constructor = new Proxy(Error, {
        construct: make,
        apply: (target, _, values) => make(target, values, target),
    });
}

/**
 * @param {(elements: number) => void} beforeLongCall Stops the script if its time is over, or if
 *     the heap could not hold an array of so many elements: walking the holes of one takes minutes.
 */
export default function adaptBuiltIns(beforeLongCall) {
    const checkTime = () => beforeLongCall(0);
    guard(Array.prototype, ARRAY_WALKS, beforeLongCall);
    guard(Object.getPrototypeOf(Uint8Array.prototype), TYPED_ARRAY_WALKS, checkTime);
    guard(String.prototype, STRING_SEARCHES, checkTime);
    allowNumberedErrors();
    // Only procedures and triggers have a log, but a function that writes to one is not wrong.
    Object.assign(globalThis, { console: { log() {} } });
}
