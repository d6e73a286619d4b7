// The form that answers the selected query. Its controls depend on the kind of query.
// No option is preselected, and no single key press approves anything.

import { messageOf } from "../connection/gateway.js";
import { draftKey, draftOf, pendingFor, saveDraft, sendAnswer } from "../connection/outbox.js";
import { isLiveChat, onChange, selectedDetail, selectedQuery, state } from "../state.js";
import { child, element, find, input, renderList, setText } from "../ui/dom.js";
import { focusForm } from "../ui/focus.js";
import { name, visibilityText } from "../ui/format.js";
import { t } from "../ui/language.js";
import { argumentChanges, editedArguments, showFields } from "./argument-editor.js";
import { diff, showDiff } from "./diff.js";
import { renderSuggestions, ticked } from "./suggestions.js";

/** @import { Draft } from "../connection/outbox.js" */
/** @import { Piece } from "./diff.js" */
/** @import { Query } from "../state.js" */

const form = find(document, "#answer-form", HTMLFormElement);
const box = find(document, "#answer", HTMLTextAreaElement);
const sendButton = find(document, "#send", HTMLButtonElement);
const isPrivate = input("private");
/** The key of the query that the form is showing. */
let shown = "";
/** The inputs of the last diff that was drawn, so that an unchanged diff is not computed again. */
let drawn = "";

/**
 * Makes an event handler that acts on the query that the form is showing.
 * @param {(query: Query, draft: Draft, event: Event) => void} act
 * @returns {(event: Event) => void}
 */
const onQuery = (act) => (event) => {
  const query = state.queries.get(shown);
  if (query) act(query, draftOf(draftKey(query)), event);
};

export function mountAnswerForm() {
  form.oninput = onQuery(saveInput);
  form.onsubmit = onQuery((query, draft, event) => {
    event.preventDefault();
    if (!element("reject").hidden)
      saveDraft(query.key, { ...draft, problem: t("This needs a decision. Press Approve or Reject.") });
    else if (!sendButton.disabled && !sendButton.hidden && !warnAboutPrivateCommand(query, draft))
      send(query, draft);
  });
  form.onkeydown = (event) => {
    const isChat = selectedQuery()?.taken_over_by === state.me && event.target === box && !event.shiftKey;
    if (event.key !== "Enter" || event.isComposing || !(event.ctrlKey || event.metaKey || isChat)) return;
    event.preventDefault();
    if (event.repeat) return;
    if (event.target instanceof HTMLElement && event.target.matches("#approve, #reject"))
      event.target.click();
    else form.requestSubmit();
  };
  element("approve").onclick = onQuery((query, draft) => {
    const problem = element("edit").hidden
      ? t("An approval carries no words, and no conditions. Empty the box, or reject instead.")
      : t("An approval carries no words, and no conditions. Empty the box, or edit or reject instead.");
    if (box.value.trim()) saveDraft(query.key, { ...draft, problem });
    else sendAnswer(query, "", "approve");
  });
  element("reject").onclick = onQuery((query, draft) => {
    if (!warnAboutPrivateCommand(query, draft)) sendAnswer(query, box.value, "reject");
  });
  element("add").onclick = element("edit").onclick = onQuery((query, draft) => {
    const [text, reason] = draft.editing
      ? [draft.reason ?? "", ""]
      : [query.approval ? (query.draft ?? "") : "", draft.text];
    saveDraft(query.key, { text, reason, private: draft.private, editing: !draft.editing });
    queueMicrotask(focusForm);
  });
  onChange(() => {
    const query = selectedQuery();
    if (query) render(query, draftOf(draftKey(query)));
    else if (shown) drawChanges("", []);
    shown = query?.key ?? "";
  });
}

/**
 * @param {Query} query
 * @param {Draft} draft
 * @param {Event} event
 */
function saveInput(query, draft, { target }) {
  const next = { ...draft, private: isPrivate.checked, saves: input("reuse").checked, problem: undefined };
  if (target === box) {
    // An emptied box stays empty, and does not fill with the AI's draft again.
    Object.assign(next, {
      text: box.value,
      option: box.value.trim() ? undefined : draft.option,
      editing: draft.editing || query.kind === "correction",
    });
  } else if (target instanceof HTMLInputElement && target.type === "radio") {
    next.option = Number(target.value);
  } else if (target instanceof HTMLSelectElement || target instanceof HTMLTextAreaElement) {
    next.edits = { ...draft.edits, [target.dataset.argument ?? ""]: target.value };
  }
  saveDraft(draftKey(query), next);
}

/**
 * In a chat, /private keeps words from the user. Here it is only text, so someone who types it
 * from habit is stopped once.
 * @param {Query} query
 * @param {Draft} draft
 */
function warnAboutPrivateCommand(query, draft) {
  const problem = [
    t("Not sent: /private does nothing here, so the user could see these words."),
    element("private-label").hidden ? "" : t("Tick “Don't quote me to the user” instead."),
    t("To send them as they are, send again."),
  ]
    .filter(Boolean)
    .join(" ");
  const isHabit = !box.hidden && !draft.private && /(^|\s)[/!]private\b/i.test(box.value);
  if (!isHabit || draft.problem === problem) return false;
  saveDraft(draftKey(query), { ...draft, problem });
  return true;
}

/**
 * @param {Query} query
 * @param {Draft} draft
 */
function send(query, draft) {
  if (isLiveChat(query)) sendAnswer(query, box.value, null);
  else if (query.form?.length) sendFields(query, draft, query.form, null);
  else if (draft.option && box.value.trim()) {
    const problem = t("Empty the box to send the option, or type in it to send your own words.");
    saveDraft(query.key, { ...draft, problem });
  } else if (!query.approval) {
    const text = draft.option ? query.options[draft.option - 1] : box.value;
    for (const other of ticked(query)) sendAnswer(other, text, null, { text, private: draft.private });
    sendAnswer(query, text, null);
  } else if (!query.approval.call) sendAnswer(query, box.value, "edit");
  else sendFields(query, draft, selectedDetail()?.fields ?? [], "edit");
}

/**
 * @param {Query} query
 * @param {Draft} draft
 * @param {Query["form"]} fields
 * @param {"edit" | null} decision
 */
function sendFields(query, draft, fields, decision) {
  try {
    sendAnswer(query, editedArguments(fields, draft.edits ?? {}), decision);
  } catch (problem) {
    saveDraft(draftKey(query), { ...draft, problem: messageOf(problem) });
  }
}

/**
 * The form's current mode, which decides the controls that it shows.
 * @param {Query} query
 * @param {Draft} draft
 * @returns {"talk" | "answer" | "add" | "folded" | "decide" | "edit" | "closed"}
 */
function modeOf(query, draft) {
  const isSending = pendingFor(query).length > 0;
  const first =
    query.end?.outcome === "answered"
      ? query.end.by
      : query.replies.find((reply) => reply.taken === "late")?.by;
  if (isLiveChat(query)) return "talk";
  if (query.approval) return query.end || isSending ? "closed" : draft.editing ? "edit" : "decide";
  if (query.end?.outcome === "withdrawn" || (first ?? state.me) !== state.me) return "closed";
  if (!first && !isSending) return "answer";
  // Once answered, the box is collapsed, so that the answer to the next query is not typed into it.
  return draft.editing || draft.text ? "add" : "folded";
}

/**
 * @param {Query} query
 * @param {Draft} draft
 */
function render(query, draft) {
  const mode = modeOf(query, draft);
  const isForm = query.form?.length > 0 && (mode === "answer" || mode === "add");
  const isCall = mode === "edit" && query.approval?.call;
  const fields = isForm ? query.form : isCall ? (selectedDetail()?.fields ?? []) : undefined;
  const isCorrecting = mode === "answer" && query.kind === "correction";
  const text = isCorrecting && !draft.editing ? (query.draft ?? "") : draft.text;

  // A closed form stays visible while it has text, so that nobody loses what they were typing.
  form.hidden = mode === "folded" || (mode === "closed" && !draft.text);
  element("add-row").hidden = mode !== "folded";
  if (box.value !== text) box.value = text;
  const isShort = mode === "talk" || mode === "decide" || query.options.length > 0;
  box.rows = Math.min(14, Math.max(text.split("\n").length + 1, isShort ? 2 : 4));
  box.hidden = element("answer-label").hidden = Boolean(fields);
  setText(element("answer-label"), label(query, mode));
  setText(element("answer-error"), draft.problem ?? "");
  const audience = [visibilityText(query, draft.private), mode === "decide" ? rejectionText() : ""];
  setText(element("audience"), mode === "closed" ? "" : audience.join(" ").trim());
  isPrivate.checked = draft.private;
  const isPlain = mode === "answer" && query.kind === "question" && query.team !== "user";
  input("reuse").checked = Boolean(draft.saves);
  element("reuse-label").hidden = !isPlain;
  renderSuggestions(query, isPlain);
  const count = isPlain ? 1 + ticked(query).length : 1;
  element("private-label").hidden =
    !draft.private && (!query.takes_private || mode === "talk" || mode === "closed");

  element("approve").hidden = mode !== "decide" || Boolean(query.approval?.votes.includes(state.me));
  element("reject").hidden = mode !== "decide";
  const isEditable = (query.approval?.call || query.draft) && query.approval?.editable?.length !== 0;
  element("edit").hidden = !(mode === "edit" || (mode === "decide" && isEditable));
  setText(element("edit"), mode === "edit" ? t("Discard edits") : t("Edit"));
  sendButton.hidden = mode === "decide" || mode === "closed";
  sendButton.disabled = fields?.length === 0;
  setText(
    element("send-label"),
    mode === "edit" ? t("Approve with edits") : count > 1 ? t("Send to {count}", { count }) : t("Send"),
  );
  setText(element("send-key"), mode === "talk" ? "↵" : "Ctrl ↵");

  showFields(fields ?? [], draft.edits ?? {}, query.approval?.editable ?? null);
  renderOptions(mode === "answer" ? query.options : [], draft.option);
  const original = isCorrecting || mode === "edit" ? query.draft : null;
  const signature = JSON.stringify([query.key, fields, draft.edits, original !== null && text]);
  if (signature === drawn) return;
  const pieces =
    fields && !isForm
      ? argumentChanges(fields, draft.edits ?? {})
      : original === null || original === text
        ? []
        : diff(original, text);
  element("changes").classList.toggle("code", Boolean(fields));
  drawChanges(signature, pieces);
}

/** What a rejection does at a workflow's gate. */
function rejectionText() {
  const revises = selectedDetail()?.consequences.rejection_revises;
  if (revises) return t("A rejection with a reason sends the work back. One without stops the workflow.");
  return revises === false ? t("A rejection stops the workflow.") : "";
}

/**
 * @param {string} signature
 * @param {Piece[]} pieces
 */
function drawChanges(signature, pieces) {
  drawn = signature;
  element("changes-section").hidden = pieces.length === 0;
  showDiff(element("changes"), pieces);
}

/**
 * @param {string[]} options
 * @param {number | undefined} picked
 */
function renderOptions(options, picked) {
  const items = options.map((name, index) => ({ key: String(index + 1), name }));
  renderList(element("options"), "option", items, (node, { key, name }) => {
    Object.assign(find(node, "input", HTMLInputElement), { value: key, checked: Number(key) === picked });
    setText(child(node, "span"), name);
    setText(child(node, "kbd"), key.length === 1 ? key : "");
  });
}

/**
 * @param {Query} query
 * @param {ReturnType<typeof modeOf>} mode
 */
function label({ end, kind, user }, mode) {
  /** @type {Record<string, string>} */
  const byKind = {
    selection: t("Or answer in your own words"),
    correction: t("The AI's draft, for you to correct"),
    feedback: t("Your feedback"),
  };
  const byMode = {
    talk: t("Write to {who}", { who: name(user) }),
    answer: end ? t("Your late answer") : (byKind[kind] ?? t("Your answer")),
    add: t("Add to your answer"),
    folded: t("Add to your answer"),
    decide: t("Reason, if you reject"),
    edit: t("Your version"),
    closed: t("Your draft, which can no longer be sent"),
  };
  return byMode[mode];
}
