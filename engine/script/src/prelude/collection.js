// The collection's calls on items. Each returns whether it was accepted.

import { dispatch, feedResults, perform, readPaging, readTail, textOption } from "./calls.js";
import { badRequest } from "./errors.js";
import { makeSpatial } from "./spatial.js";

/**
 * @param {unknown} link
 * @returns {string}
 */
function trimSlashes(link) {
    if (typeof link !== "string") throw badRequest(`A link must be a string, not ${typeof link}.`);
    return link.slice(link.startsWith("/") ? 1 : 0, link.endsWith("/") ? -1 : undefined);
}

/**
 * @param {unknown} item An object, or its JSON.
 * @returns {string}
 */
function itemText(item) {
    if (typeof item === "string") return item;
    if (typeof item === "object" && item !== null && !Array.isArray(item))
        return JSON.stringify(item);
    throw badRequest("A document must be an object, or an object's JSON text.");
}

/** @returns {never} */
function refuseAttachments() {
    throw badRequest(
        "Attachments are not supported. Keep the content in a document, or link to it.",
    );
}

/** @param {Native} native */
export function makeCollection(native) {
    const byRid = trimSlashes(native.selfLink);
    const byName = trimSlashes(native.altLink);

    /** @param {unknown} link */
    function checkCollectionLink(link) {
        const path = trimSlashes(link);
        if (path !== byRid && path !== byName) {
            throw badRequest(`"${link}" is not a link to this collection. Use getSelfLink().`);
        }
    }

    /**
     * @param {unknown} link
     * @returns {{ id: string } | { rid: string }}
     */
    function target(link) {
        const path = trimSlashes(link);
        const end = path.lastIndexOf("/") + 1;
        const [folder, name] = [path.slice(0, end), path.slice(end)];
        if (name && folder === `${byRid}/docs/`) return { rid: name };
        if (name && folder === `${byName}/docs/`) return { id: name };
        throw badRequest(
            `"${link}" is not a link to a document of this collection. ` +
                'Use its _self, or getAltLink() + "/docs/" + id.',
        );
    }

    /**
     * @param {Call} call
     * @param {string} written The text that counts against the budget.
     * @param {Callback | undefined} callback
     * @param {(page: Page) => unknown[]} results
     * @returns {boolean}
     */
    function submit(call, written, callback, results) {
        if (!native.accepts(written)) return false;
        dispatch(callback, () => results(perform(native, call)));
        return true;
    }

    /**
     * @param {Call} call
     * @param {string} written
     * @param {Tail} tail
     */
    function write(call, written, tail) {
        const { options, callback } = readTail(tail);
        call.etag = textOption(options, "etag");
        return submit(call, written, callback, (page) => [...page.items, {}]);
    }

    /**
     * @param {"create" | "upsert"} operation
     * @returns {(link: unknown, item: unknown, ...tail: Tail) => boolean}
     */
    const insert =
        (operation) =>
        (link, item, ...tail) => {
            checkCollectionLink(link);
            let text = itemText(item);
            if (readTail(tail).options.disableAutomaticIdGeneration !== true) {
                const members = typeof item === "string" ? JSON.parse(item) : item;
                if (!members?.id)
                    text = JSON.stringify({
                        ...JSON.parse(itemText(members)),
                        id: native.generateId(),
                    });
            }
            return write({ operation, text }, text, tail);
        };

    /**
     * @param {unknown} link
     * @param {Call} call
     * @param {Tail} tail
     */
    function feed(link, call, tail) {
        checkCollectionLink(link);
        const { options, callback } = readTail(tail);
        return submit({ ...call, ...readPaging(options) }, "", callback, feedResults);
    }

    return {
        getSelfLink: () => native.selfLink,
        getAltLink: () => native.altLink,
        spatial: makeSpatial(native),
        createDocument: insert("create"),
        upsertDocument: insert("upsert"),

        /** @type {(link: unknown, item: unknown, ...tail: Tail) => boolean} */
        replaceDocument(link, item, ...tail) {
            const text = itemText(item);
            return write({ operation: "replace", ...target(link), text }, text, tail);
        },

        /** @type {(link: unknown, ...tail: Tail) => boolean} */
        deleteDocument: (link, ...tail) =>
            write({ operation: "delete", ...target(link) }, String(link), tail),

        /** @type {(link: unknown, ...tail: Tail) => boolean} */
        readDocument(link, ...tail) {
            const { options, callback } = readTail(tail);
            return submit(
                { operation: "read", ...target(link) },
                "",
                callback,
                ({ items: [item] }) =>
                    options.ifNoneMatch && options.ifNoneMatch === item._etag
                        ? [undefined, { notModified: true }]
                        : [item, {}],
            );
        },

        /** @type {(link: unknown, ...tail: Tail) => boolean} */
        readDocuments: (link, ...tail) => feed(link, { operation: "readAll" }, tail),

        /** @type {(link: unknown, query: any, ...tail: Tail) => boolean} */
        queryDocuments(link, query, ...tail) {
            const text = typeof query === "string" ? query : query?.query;
            const parameters = query?.parameters ?? [];
            if (typeof text !== "string" || !Array.isArray(parameters)) {
                throw badRequest(
                    "A query must be a string, or { query, parameters: [{ name, value }] }.",
                );
            }
            return feed(
                link,
                { operation: "query", text, parameters: JSON.stringify(parameters) },
                tail,
            );
        },

        createAttachment: refuseAttachments,
        upsertAttachment: refuseAttachments,
        replaceAttachment: refuseAttachments,
        deleteAttachment: refuseAttachments,
        readAttachment: refuseAttachments,
        readAttachments: refuseAttachments,
        queryAttachments: refuseAttachments,
    };
}
