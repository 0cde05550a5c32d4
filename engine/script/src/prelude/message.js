// The request and the response: named values, of which at most the body can be written.

import { ErrorCodes, badRequest, failure } from "./errors.js";

/**
 * @param {Record<string, any>} values `Body` among them; a write changes it in place.
 * @param {number} [bodyLengthMax] Without it, the body is read-only.
 */
export function makeMessage(values, bodyLengthMax) {
    /**
     * Counts characters, as the service does; the bytes are counted when the run ends.
     *
     * @param {string} name
     * @param {unknown} value
     */
    function setValue(name, value) {
        if (!Object.hasOwn(values, name)) throw badRequest(`Scripts cannot add a value: ${name}.`);
        if (name !== "Body" || bodyLengthMax === undefined) {
            throw failure(ErrorCodes.Forbidden, `${name} is read-only here.`);
        }
        const text = typeof value === "string" ? value : JSON.stringify(value);
        if (text !== undefined && text.length > bodyLengthMax) {
            const message = "The body would be too large. Return it in parts, with a continuation.";
            throw Object.assign(failure(ErrorCodes.RequestEntityTooLarge, message), {
                responseLimit: true,
            });
        }
        values.Body = value;
    }

    /** @type {(name: string) => any} */
    const getValue = (name) => (Object.hasOwn(values, name) ? values[name] : undefined);

    /** @type {(name: string, value: any) => void} */
    const appendValue = (name, value) => setValue(name, (getValue(name) ?? "") + value);

    return {
        getValue,
        setValue,
        appendValue,
        getBody: () => values.Body,
        setBody: (/** @type {unknown} */ body) => setValue("Body", body),
        appendBody: (/** @type {unknown} */ part) => appendValue("Body", part),
    };
}
