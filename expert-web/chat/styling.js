// Formats a text in the message styling of chat clients (XEP-0393): *bold*, _italic_, ~struck~,
// `code`, blocks of code, quotes, lists and links.

import { h } from "./dom.js";

const SPAN =
  /<(https?:\/\/[^\s<>]+)>|(https?:\/\/[^\s<>]*[^\s<>.,;:!?)”"'*])|(?<![\p{L}\p{N}])(\*\*|[*_~`])(\S|\S.{0,500}?\S)\3(?![\p{L}\p{N}])/gu;
/** @type {Record<string, "strong" | "em" | "s" | "code">} */
const TAGS = { "**": "strong", "*": "strong", _: "em", "~": "s", "`": "code" };
const ITEM = /^\s*[-•] /;

/**
 * @param {string} address
 * @param {string} text
 */
export const link = (address, text) =>
  h("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, text);

/**
 * @param {string} text
 * @returns {(Node | string)[]}
 */
function spans(text) {
  const parts = [];
  let end = 0;
  for (const { 0: whole, 1: bracketed, 2: bare, 3: mark, 4: inside, index } of text.matchAll(SPAN)) {
    parts.push(text.slice(end, index));
    if (mark) parts.push(h(TAGS[mark], {}, ...(mark === "`" ? [inside] : spans(inside))));
    else parts.push(link(bracketed ?? bare, bracketed ?? bare));
    end = index + whole.length;
  }
  return [...parts, text.slice(end)];
}

/** @param {string} text */
export function styled(text) {
  const lines = text.split("\n");
  /** Takes the next lines that pass a test. @param {(line: string) => boolean} test */
  const take = (test) => {
    const end = lines.findIndex((line) => !test(line));
    return lines.splice(0, end < 0 ? lines.length : end);
  };
  /** @param {string} line */
  const isProse = (line) => line.trim() !== "" && !/^(```|>)/.test(line) && !ITEM.test(line);
  const blocks = [];
  while (lines.length > 0) {
    if (lines[0].startsWith("```")) {
      lines.shift();
      blocks.push(h("pre", {}, take((line) => line.trim() !== "```").join("\n")));
      lines.shift();
    } else if (lines[0].startsWith(">")) {
      const quoted = take((line) => line.startsWith(">")).map((line) => line.replace(/^> ?/, ""));
      blocks.push(h("blockquote", {}, ...spans(quoted.join("\n"))));
    } else if (ITEM.test(lines[0])) {
      const items = take((line) => ITEM.test(line)).map((line) =>
        h("li", {}, ...spans(line.replace(ITEM, ""))),
      );
      blocks.push(h("ul", {}, ...items));
    } else if (isProse(lines[0])) blocks.push(h("p", {}, ...spans(take(isProse).join("\n"))));
    else lines.shift();
  }
  return blocks;
}
