// The vector and full-text policies. Each row is a path with its index, which a definition keeps apart.

import { checkbox, input, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { Field } from "../../ui/field.js";
import { rowList } from "../../ui/rows.js";
import { checkedPath } from "./keys.js";

/** @import { Definition, PathEntry } from "../../types.js" @import { Section } from "./keys.js" */

const DATA_TYPES = ["float32", "float16", "int8", "uint8"];
const DISTANCES = ["cosine", "dotproduct", "euclidean"];
const VECTOR_INDEXES = { diskANN: "diskANN", quantizedFlat: "quantizedFlat", flat: "flat", "": "no index" };
const LANGUAGES = ["en-US", "de-DE", "es-ES", "fr-FR", "it-IT", "pt-BR", "pt-PT"];

/** @param {Partial<Definition>} old @returns {Section} */
export function vectorSection(old) {
  /** @param {PathEntry} [embedding] */
  function makeRow(embedding) {
    const index = old.indexingPolicy?.vectorIndexes?.find(({ path }) => path === embedding?.path);
    const path = input({
      ariaLabel: "Vector path",
      className: "mono",
      placeholder: "/embedding",
      value: embedding?.path ?? "",
    });
    const length = input({
      ariaLabel: "Dimensions",
      inputMode: "numeric",
      value: String(embedding?.dimensions ?? 1536),
    });
    const type = select("Data type", DATA_TYPES, embedding?.dataType?.toString());
    const distance = select("Distance", DISTANCES, embedding?.distanceFunction?.toString());
    const kind = select("Vector index", VECTOR_INDEXES, embedding && String(index?.type ?? ""));
    const controls = [path, h("label", "affixed short", length, h("span", "", "dims")), type, distance, kind];
    return { controls, embedding, index, path, length, type, distance, kind };
  }
  const list = rowList({ noun: "vector", entries: old.vectorEmbeddingPolicy?.vectorEmbeddings ?? [], makeRow });
  const field = new Field("Vectors", list.element, {
    hint: "Paths that VectorDistance searches by nearness.",
    topic: /vector/i,
  });
  return {
    field,
    applyTo(definition) {
      const vectorIndexes = (definition.indexingPolicy.vectorIndexes ??= []);
      const vectorEmbeddings = list.rows().map((row) => {
        const path = checkedPath(field, row.path);
        if (row.kind.value)
          vectorIndexes.push({ ...(row.index?.type === row.kind.value && row.index), path, type: row.kind.value });
        const dimensions = field.wholeNumber(row.length);
        return { ...row.embedding, path, dimensions, dataType: row.type.value, distanceFunction: row.distance.value };
      });
      definition.vectorEmbeddingPolicy = vectorEmbeddings.length > 0 ? { vectorEmbeddings } : undefined;
    },
  };
}

/** @param {Partial<Definition>} old @returns {Section} */
export function fullTextSection(old) {
  const { defaultLanguage = LANGUAGES[0], fullTextPaths: oldPaths = [] } = old.fullTextPolicy ?? {};
  /** @param {PathEntry} [entry] */
  function makeRow(entry) {
    const index = old.indexingPolicy?.fullTextIndexes?.find(({ path }) => path === entry?.path);
    const path = input({
      ariaLabel: "Text path",
      className: "mono",
      placeholder: "/description",
      value: entry?.path ?? "",
    });
    const language = select("Language", LANGUAGES, String(entry?.language ?? defaultLanguage));
    const indexed = checkbox("Indexed", !entry || Boolean(index));
    return { controls: [path, language, indexed.element], entry, index, path, language, indexed };
  }
  const list = rowList({ noun: "text path", entries: oldPaths, makeRow });
  const field = new Field("Full text", list.element, {
    hint: "Paths that FullTextContains and FullTextScore search by words.",
    topic: /full.?text|language/i,
  });
  return {
    field,
    applyTo(definition) {
      const fullTextIndexes = (definition.indexingPolicy.fullTextIndexes ??= []);
      const fullTextPaths = list.rows().map((row) => {
        const path = checkedPath(field, row.path);
        if (row.indexed.box.checked) fullTextIndexes.push({ ...row.index, path });
        const inherits = row.entry && row.entry.language === undefined && row.language.value === defaultLanguage;
        return { ...row.entry, path, language: inherits ? undefined : row.language.value };
      });
      // Even without paths, a policy says which language queries assume.
      const isNeeded = fullTextPaths.length > 0 || old.fullTextPolicy;
      definition.fullTextPolicy = isNeeded ? { ...old.fullTextPolicy, defaultLanguage, fullTextPaths } : undefined;
    },
  };
}

/** The indexing policy without the indexes that the rows stand for. @param {Partial<Definition>} old */
export function withoutSearchIndexes({ indexingPolicy, vectorEmbeddingPolicy, fullTextPolicy }) {
  /** @param {PathEntry[]} indexes @param {PathEntry[]} rows */
  const others = (indexes = [], rows = []) => {
    const rest = indexes.filter((index) => !rows.some(({ path }) => path === index.path));
    return rest.length > 0 ? rest : undefined;
  };
  return {
    ...indexingPolicy,
    vectorIndexes: others(indexingPolicy?.vectorIndexes, vectorEmbeddingPolicy?.vectorEmbeddings),
    fullTextIndexes: others(indexingPolicy?.fullTextIndexes, fullTextPolicy?.fullTextPaths),
  };
}
