// Suggestions beside the answer box: the closest saved answers, and similar open queries.

import { draftOf, saveDraft } from "../connection/outbox.js";
import { isWaiting, selectedDetail, state } from "../state.js";
import { child, element, find, input, renderList, setText } from "../ui/dom.js";
import { oneLine, sourceLabel, userName } from "../ui/format.js";
import { plural, t } from "../ui/language.js";

/** @import { Query } from "../state.js" */

/**
 * The similar queries that were ticked, and still wait for this person.
 * @param {Query} query
 */
export const ticked = (query) => similar(query).filter(({ key }) => draftOf(query.key).also?.includes(key));

/**
 * Says what became of a saved answer before a person was asked.
 * @param {string} id
 */
function pastOf(id) {
  if (selectedDetail()?.given.includes(id)) return t("The user has had this already.");
  return selectedDetail()?.shown.includes(id) ? t("The AI saw this, and still asked.") : "";
}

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
  const typed = oneLine(draftOf(query.key).text);
  setText(
    element("reuse-text"),
    suggestions.some(({ answer }) => oneLine(answer) === typed)
      ? t("Add this question to the saved answer")
      : t("Save for reuse"),
  );
  renderList(
    element("suggestions"),
    "suggestion",
    suggestions.map((saved) => ({ key: saved.id, ...saved })),
    (node, saved) => {
      setText(child(node, ".asked"), saved.question);
      setText(child(node, ".question"), saved.answer);
      const [source, tone] = sourceLabel(saved);
      const past = pastOf(saved.id);
      setText(child(node, ".source"), `${past} ${source}`.trim(), past ? "warn" : tone);
      setText(child(node, "kbd"), saved.id === suggestions[0].id ? "S" : "");
      child(node, "button").onclick = () => {
        const draft = draftOf(query.key);
        saveDraft(query.key, { ...draft, text: `${draft.text}\n${saved.answer}`.trim() });
        state.isShortcutMode = false;
        element("answer").focus();
      };
    },
  );

  const others = isAnswering ? similar(query) : [];
  const chosen = new Set(ticked(query).map(({ key }) => key));
  /** @param {Set<string>} keys */
  const choose = (keys) => saveDraft(query.key, { ...draftOf(query.key), also: [...keys] });
  element("similar-section").hidden = others.length === 0;
  setText(
    element("similar-title"),
    plural(
      others.length,
      "Send it to this similar query too",
      "Send it to these {count} similar queries too",
    ),
  );
  // "Tick all" covers only the queries listed now, not those that arrive later.
  Object.assign(input("all-similar"), {
    checked: chosen.size > 0 && chosen.size === others.length,
    indeterminate: chosen.size > 0 && chosen.size < others.length,
    onclick: () => choose(new Set(chosen.size < others.length ? others.map(({ key }) => key) : [])),
  });
  renderList(element("similar"), "similar-query", others, (node, other) => {
    setText(child(node, "span"), `${userName(other)}: ${other.question.slice(0, 300)}`);
    Object.assign(find(node, "input", HTMLInputElement), {
      checked: chosen.has(other.key),
      onclick: () => choose(chosen.delete(other.key) ? chosen : chosen.add(other.key)),
    });
  });
}
