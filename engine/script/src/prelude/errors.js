// The numbered errors of the server-side API.

export const ErrorCodes = Object.freeze({
    BadRequest: 400,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    PreconditionFailed: 412,
    RequestEntityTooLarge: 413,
    RetryWith: 449,
    InternalServerError: 500,
});

/**
 * @param {number} number
 * @param {string} message
 * @returns {Error}
 */
export function failure(number, message) {
    return Object.assign(new Error(message), { number, body: message });
}

/**
 * @param {string} message
 * @returns {Error}
 */
export function badRequest(message) {
    return failure(ErrorCodes.BadRequest, message);
}
