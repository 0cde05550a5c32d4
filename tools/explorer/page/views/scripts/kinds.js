/** @import { ScriptKind } from "../../types.js" */

/** What each kind of script is called, and what a new one begins as. @type {Record<ScriptKind, { noun: string, title: string, template: string }>} */
export const KINDS = {
  sprocs: {
    noun: "procedure",
    title: "Stored procedures",
    template: `// Runs as one transaction, under one partition key.
function countItems() {
  const context = getContext();
  const items = context.getCollection();
  items.queryDocuments(items.getSelfLink(), "SELECT VALUE COUNT(1) FROM c", (error, counts) => {
    if (error) throw error;
    context.getResponse().setBody(counts[0]);
  });
}
`,
  },
  triggers: {
    noun: "trigger",
    title: "Triggers",
    template: `// Runs for each write that names it.
function stamp() {
  const request = getContext().getRequest();
  request.setBody({ ...request.getBody(), stampedAt: new Date().toISOString() });
}
`,
  },
  udfs: {
    noun: "function",
    title: "Functions",
    template: `// A query calls it by its name: udf.name(c.grams)
function toKilograms(grams) {
  return grams / 1000;
}
`,
  },
};
