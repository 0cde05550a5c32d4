import js from "@eslint/js";

// No globals of a browser or of Node.js are declared: the sandbox has none.
export default [
    js.configs.recommended,
    { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
