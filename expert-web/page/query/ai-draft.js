// A draft answer that the expert asks the AI for. It is shown apart from the answer box, and marked as
// the AI's, so it goes nowhere until they have read it and put it there.

import { notDone, request } from "../connection/gateway.js";
import { draftOf, saveDraft } from "../connection/outbox.js";
import { changed, isLiveChat, onChange, onRemove, selectedDetail, selectedQuery } from "../state.js";
import { element, find, setText } from "../ui/dom.js";
import { focusForm } from "../ui/focus.js";
import { t } from "../ui/language.js";

const WRITING_MS = 120_000;

/**
 * By the query's key. `note` says why there is no text.
 * @type {Map<string, {text: string, note: string, isWriting?: boolean}>}
 */
const drafts = new Map();

export function mountAiDraft() {
  element("ask-ai").onclick = ask;
  element("ai-insert").onclick = () => {
    const key = selectedQuery()?.key ?? "";
    const draft = draftOf(key);
    saveDraft(key, {
      ...draft,
      text: `${draft.text}\n${drafts.get(key)?.text ?? ""}`.trim(),
      isFromAi: true,
    });
    drafts.delete(key);
    queueMicrotask(focusForm);
  };
  onRemove((key) => drafts.delete(key));
  onChange(() => {
    const query = selectedQuery();
    const isPossible = query && selectedDetail()?.can_draft && !isLiveChat(query);
    const { text = "", note = "", isWriting = false } = (isPossible && drafts.get(query.key)) || {};
    Object.assign(find(document, "#ask-ai", HTMLButtonElement), { hidden: !isPossible, disabled: isWriting });
    element("ai-section").hidden = !text;
    setText(element("ai-text"), text);
    const isInserted = query && draftOf(query.key).isFromAi && draftOf(query.key).text;
    setText(
      element("ai-note"),
      note || (isInserted ? t("The AI drafted this. It goes out under your name, so check it.") : ""),
    );
  });
}

async function ask() {
  const query = selectedQuery();
  if (!query) return;
  drafts.set(query.key, { text: "", note: t("The AI is writing a draft…"), isWriting: true });
  changed();
  const asking = request(query.agent, { type: "draft", code: query.code }, WRITING_MS);
  const { done, told } = await asking.catch(notDone);
  if (drafts.has(query.key))
    drafts.set(query.key, done ? { text: told, note: "" } : { text: "", note: told });
  changed();
}
