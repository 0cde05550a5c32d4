// `__.spatial`: the query language's spatial functions, which answer at once and take no callback.

import { perform } from "./calls.js";
import { badRequest } from "./errors.js";

/** @param {Native} native */
export function makeSpatial(native) {
    /**
     * @param {string} name The function's name in a query.
     * @param {string[]} names Its parameters.
     * @returns {(...geometries: unknown[]) => unknown}
     */
    const calling =
        (name, ...names) =>
        (...geometries) => {
            const parameters = names.map((name, place) => ({ name, value: geometries[place] }));
            if (parameters.some(({ value }) => typeof value !== "object")) {
                throw badRequest(`This spatial function takes ${names.length} GeoJSON object(s).`);
            }
            const text = `SELECT VALUE ${name}(${names.join()})`;
            const call = { text, parameters: JSON.stringify(parameters), pageSize: 1 };
            return perform(native, { operation: "query", ...call }).items[0];
        };

    return {
        distance: calling("ST_DISTANCE", "@a", "@b"),
        intersects: calling("ST_INTERSECTS", "@a", "@b"),
        within: calling("ST_WITHIN", "@a", "@b"),
        isValid: calling("ST_ISVALID", "@a"),
        isValidDetailed: calling("ST_ISVALIDDETAILED", "@a"),
    };
}
