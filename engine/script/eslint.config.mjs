import js from "@eslint/js";

// No globals of a browser or of Node.js are declared: the sandbox has none.
export default [
    js.configs.recommended,
    { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
    {
        files: ["procedures/*.js"],
        languageOptions: {
            sourceType: "script",
            globals: { __: "readonly", ErrorCodes: "readonly" },
        },
        // The store calls the first function.
        rules: { "no-unused-vars": ["error", { vars: "local" }] },
    },
];
