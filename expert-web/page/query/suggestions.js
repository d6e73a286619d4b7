// What makes an answer quicker: the closest saved answers, and other open queries that ask the same.

import { draftOf, keepDraft } from "../connection/outbox.js";
import { isWaiting, selectedDetail, state } from "../state.js";
import { element, find, input, part, showList, write } from "../ui/dom.js";
import { name, provenance } from "../ui/format.js";

/** @import { Query } from "../state.js" */

/**
 * The similar queries that were ticked, and still wait for this person.
 * @param {Query} query
 */
export const ticked = (query) => similar(query).filter(({ key }) => draftOf(query.key).also?.includes(key));

/** @param {Query} query */
function similar(query) {
  const others = (selectedDetail()?.similar ?? []).flatMap(
    (code) => state.queries.get(`${query.agent}/${code}`) ?? [],
  );
  return others.filter(isWaiting);
}

/**
 * @param {Query} query
 * @param {boolean} isAnswering
 */
export function renderSuggestions(query, isAnswering) {
  const suggestions = isAnswering ? (selectedDetail()?.suggestions ?? []) : [];
  element("suggestions-section").hidden = suggestions.length === 0;
  showList(
    element("suggestions"),
    "suggestion",
    suggestions.map((saved) => ({ key: saved.id, ...saved })),
    (node, saved) => {
      write(part(node, ".asked"), saved.question);
      write(part(node, ".question"), saved.answer);
      write(part(node, ".source"), ...provenance(saved));
      write(part(node, "kbd"), saved.id === suggestions[0].id ? "S" : "");
      part(node, "button").onclick = () => {
        const draft = draftOf(query.key);
        keepDraft(query.key, { ...draft, text: `${draft.text}\n${saved.answer}`.trim() });
        state.isCommanding = false;
        element("answer").focus();
      };
    },
  );

  const others = isAnswering ? similar(query) : [];
  const chosen = new Set(ticked(query).map(({ key }) => key));
  /** @param {Set<string>} keys */
  const choose = (keys) => keepDraft(query.key, { ...draftOf(query.key), also: [...keys] });
  element("similar-section").hidden = others.length === 0;
  write(
    element("similar-title"),
    `Send it to ${others.length === 1 ? "this similar query" : `these ${others.length} similar queries`} too`,
  );
  // One that arrives later is not ticked with them.
  Object.assign(input("all-similar"), {
    checked: chosen.size > 0 && chosen.size === others.length,
    indeterminate: chosen.size > 0 && chosen.size < others.length,
    onclick: () => choose(new Set(chosen.size < others.length ? others.map(({ key }) => key) : [])),
  });
  showList(element("similar"), "alike", others, (node, other) => {
    write(part(node, "span"), `${name(other.user)}: ${other.question.slice(0, 300)}`);
    Object.assign(find(node, "input", HTMLInputElement), {
      checked: chosen.has(other.key),
      onclick: () => choose(chosen.delete(other.key) ? chosen : chosen.add(other.key)),
    });
  });
}
