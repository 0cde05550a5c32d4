// Cuts code into pieces for colouring. It judges nothing: the server does that.

/** @typedef {"json" | "sql" | "javascript"} Language */

const DOUBLE_QUOTED = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
const SINGLE_QUOTED = String.raw`'[^'\\\n]*(?:\\.[^'\\\n]*)*'`;
const BLOCK_COMMENT = String.raw`/\*[^]*?(?:\*/|$)`;
const NUMBER = String.raw`-?\b\d+(?:\.\d+)?(?:[eE][+-]?\d+)?`;
const LITERAL = words("true false null undefined");
const CALL = String.raw`\b[A-Za-z_]\w*(?=\()`;

/** Each group's name is a class in the style sheet. */
const PATTERNS = {
  json: pattern("g", { name: `${DOUBLE_QUOTED}(?=\\s*:)`, string: DOUBLE_QUOTED, number: NUMBER, literal: LITERAL }),
  sql: pattern("gi", {
    comment: `--.*|${BLOCK_COMMENT}`,
    string: `${DOUBLE_QUOTED}|${SINGLE_QUOTED}`,
    parameter: String.raw`@[\p{L}\p{N}_]+`,
    number: NUMBER,
    literal: LITERAL,
    keyword: words(
      "and array as asc between by desc distinct escape exists from group in join like limit not offset or order rank select top value where",
    ),
    call: CALL,
  }),
  javascript: pattern("g", {
    comment: `//.*|${BLOCK_COMMENT}`,
    string: `${DOUBLE_QUOTED}|${SINGLE_QUOTED}|\`[^\`]*\``,
    number: NUMBER,
    literal: LITERAL,
    keyword: words(
      "async await break case catch const continue do else finally for function if in let new of return switch throw try typeof var while",
    ),
    call: CALL,
  }),
};

/** All of `text`, in order. A piece of no kind is plain. @param {string} text @param {Language} language */
export function* tokens(text, language) {
  let end = 0;
  for (const match of text.matchAll(PATTERNS[language])) {
    yield { kind: "", text: text.slice(end, match.index) };
    yield { kind: Object.keys(match.groups ?? {}).find((kind) => match.groups?.[kind]) ?? "", text: match[0] };
    end = match.index + match[0].length;
  }
  yield { kind: "", text: text.slice(end) };
}

/** @param {string} list */
function words(list) {
  return String.raw`(?<!\.)\b(?:${list.replaceAll(" ", "|")})\b`;
}

/** @param {string} flags @param {Record<string, string>} kinds */
function pattern(flags, kinds) {
  return new RegExp(
    Object.entries(kinds)
      .map(([kind, source]) => `(?<${kind}>${source})`)
      .join("|"),
    `${flags}u`,
  );
}
