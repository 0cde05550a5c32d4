// The shapes that pass between the prelude and Rust, and between the prelude and scripts.

/** Built by `bridge.rs`. */
interface Native {
    selfLink: string;
    altLink: string;
    responseBytesMax: number;
    /** Whether the budget allows a call that writes this text. */
    accepts(written: string): boolean;
    perform(call: Call): Reply;
    generateId(): string;
    quota(): [max: string, usage: string];
    log(text: string): void;
    abort(reason: unknown): never;
}

interface Call {
    operation: "create" | "upsert" | "replace" | "delete" | "read" | "readAll" | "query";
    /** An item as JSON, or a query. */
    text?: string;
    id?: string;
    rid?: string;
    etag?: string;
    parameters?: string;
    pageSize?: number;
    continuation?: string;
}

type Reply = { items: string[]; continuation?: string } | { status: number; message: string };

interface Page {
    items: any[];
    continuation?: string;
}

/** Built by `run.rs`. */
interface Run {
    kind: "procedure" | "pre-trigger" | "post-trigger";
    operation: string;
    request?: unknown;
    response?: unknown;
}

/** What `run.rs` drives a script with. */
interface Driver {
    arguments: unknown[];
    /** Runs the next queued callback, and tells whether there was one. */
    runCallback(): boolean;
    /** The body to hand back, or undefined for none. */
    result(): unknown;
}

interface Options {
    etag?: string;
    ifNoneMatch?: string;
    disableAutomaticIdGeneration?: boolean;
    pageSize?: number;
    continuation?: string;
}

type Callback = (error: unknown, ...results: any[]) => void;

/** The end of every collection call; the options may be left out before the callback. */
type Tail = [options?: Options | Callback | null, callback?: Callback];

/** A function that a script hands to a chainable function. */
type Selector = (...values: any[]) => any;
