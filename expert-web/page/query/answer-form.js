// The controls that answer the selected query: one form, which takes the shape of its kind.
// Nothing is ever preselected, and no key approves by itself.

import { draftKey, draftOf, keepDraft, pendingFor, sendAnswer } from "../connection/outbox.js";
import {
  holdKeys,
  isJustOpened,
  isTalking,
  onChange,
  selectedDetail,
  selectedQuery,
  state,
} from "../state.js";
import { element, find, input, part, showList, write } from "../ui/dom.js";
import { audience, name } from "../ui/format.js";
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
/** The key of the query that the form belongs to, and what its changes were last drawn from. */
let shown = "";
let drawn = "";

/**
 * A handler that acts on the query that the form is showing.
 * @param {(query: Query, draft: Draft, event: Event) => void} act
 * @returns {(event: Event) => void}
 */
const onQuery = (act) => (event) => {
  const query = state.queries.get(shown);
  if (query) act(query, draftOf(draftKey(query)), event);
};

export function mountControls() {
  for (const type of ["click", "beforeinput", "keydown"]) document.addEventListener(type, holdBack, true);
  form.oninput = onQuery(keepInput);
  form.onsubmit = onQuery((query, draft, event) => {
    event.preventDefault();
    if (!sendButton.disabled && !sendButton.hidden && !warnsOfPrivate(query, draft)) send(query, draft);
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
    const problem = `An approval carries no words, and no conditions. Empty the box, or ${element("edit").hidden ? "" : "edit or "}reject instead.`;
    if (box.value.trim()) keepDraft(query.key, { ...draft, problem });
    else sendAnswer(query, "", "approve");
  });
  element("reject").onclick = onQuery((query, draft) => {
    if (!warnsOfPrivate(query, draft)) sendAnswer(query, box.value, "reject");
  });
  element("add").onclick = element("edit").onclick = onQuery((query, draft) => {
    const [text, reason] = draft.editing
      ? [draft.reason ?? "", ""]
      : [query.approval ? (query.draft ?? "") : "", draft.text];
    keepDraft(query.key, { text, reason, private: draft.private, editing: !draft.editing });
    queueMicrotask(focusForm);
  });
  onChange(() => {
    const [query, hadFocus] = [selectedQuery(), form.contains(document.activeElement)];
    if (query) render(query, draftOf(draftKey(query)));
    else if (shown) drawChanges("", []);
    // Someone who is going through the queue with single keys keeps them.
    if (query && shown !== query.key && !state.isCommanding) focusForm();
    else if (hadFocus && form.hidden) element("reading").focus({ preventScroll: true });
    if (!isJustOpened()) write(element("hold"), "");
    if (query && shown !== query.key) element("reading").scrollTop = element("query").scrollTop = 0;
    shown = query?.key ?? "";
  });
}

/** Puts the focus in the first control that takes an answer. */
export function focusForm() {
  state.isCommanding = false;
  const controls = [...form.querySelectorAll("#options input, #fields [data-argument]:enabled, #answer")];
  const first = controls.find((control) => control.checkVisibility()) ?? element("reading");
  if (first instanceof HTMLElement) first.focus({ preventScroll: true });
}

/**
 * Drops what was meant for the query before. Typing that goes on without a pause is all dropped.
 * @param {Event} event
 */
function holdBack(event) {
  if (!isJustOpened() || !(event.target instanceof Node && element("reading").contains(event.target))) return;
  if (event.type === "keydown") holdKeys();
  write(element("hold"), "This is another query, so that was not taken. Pause for a moment, and go on.");
  event.preventDefault();
  event.stopPropagation();
}

/**
 * @param {Query} query
 * @param {Draft} draft
 * @param {Event} event
 */
function keepInput(query, draft, { target }) {
  const next = { ...draft, private: isPrivate.checked, saves: input("reuse").checked, problem: undefined };
  if (target === box) {
    // An emptied box stays empty, and does not fill with the AI's draft again.
    Object.assign(next, {
      text: box.value,
      option: undefined,
      editing: draft.editing || query.kind === "correction",
    });
  } else if (target instanceof HTMLInputElement && target.type === "radio") {
    Object.assign(next, { text: "", option: Number(target.value) });
  } else if (target instanceof HTMLSelectElement || target instanceof HTMLTextAreaElement) {
    next.edits = { ...draft.edits, [target.dataset.argument ?? ""]: target.value };
  }
  keepDraft(draftKey(query), next);
}

/**
 * In a chat, /private keeps words from the user. Here it is only text, so someone who types it
 * from habit is stopped once.
 * @param {Query} query
 * @param {Draft} draft
 */
function warnsOfPrivate(query, draft) {
  const advice = element("private-label").hidden ? "" : " Tick “Don't quote me to the user” instead.";
  const problem = `Not sent: /private does nothing here, so the user could see these words.${advice} To send them as they are, send again.`;
  const isHabit = !box.hidden && !draft.private && /(^|\s)[/!]private\b/i.test(box.value);
  if (!isHabit || draft.problem === problem) return false;
  keepDraft(draftKey(query), { ...draft, problem });
  return true;
}

/**
 * @param {Query} query
 * @param {Draft} draft
 */
function send(query, draft) {
  if (isTalking(query)) sendAnswer(query, box.value, null);
  else if (!query.approval) {
    const text = draft.option ? query.options[draft.option - 1] : box.value;
    for (const other of ticked(query)) sendAnswer(other, text, null, { text, private: draft.private });
    sendAnswer(query, text, null);
  } else if (!query.approval.call) sendAnswer(query, box.value, "edit");
  else {
    try {
      sendAnswer(query, editedArguments(selectedDetail()?.fields ?? [], draft.edits ?? {}), "edit");
    } catch (problem) {
      keepDraft(draftKey(query), { ...draft, problem: problem instanceof Error ? problem.message : "" });
    }
  }
}

/**
 * What the form is for just now.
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
  if (isTalking(query)) return "talk";
  if (query.approval) return query.end || isSending ? "closed" : draft.editing ? "edit" : "decide";
  if (query.end?.outcome === "withdrawn" || (first ?? state.me) !== state.me) return "closed";
  if (!first && !isSending) return "answer";
  // Once answered, the box is put away, so that the answer to the next query is not typed into it.
  return draft.editing || draft.text ? "add" : "folded";
}

/**
 * @param {Query} query
 * @param {Draft} draft
 */
function render(query, draft) {
  const mode = modeOf(query, draft);
  const fields = mode === "edit" && query.approval?.call ? (selectedDetail()?.fields ?? []) : undefined;
  const isCorrecting = mode === "answer" && query.kind === "correction";
  const text = isCorrecting && !draft.editing ? (query.draft ?? "") : draft.text;

  // What someone is typing never vanishes under their hands.
  form.hidden = mode === "folded" || (mode === "closed" && !draft.text);
  element("add-row").hidden = mode !== "folded";
  if (box.value !== text) box.value = text;
  const isShort = mode === "talk" || mode === "decide" || query.options.length > 0;
  box.rows = Math.min(14, Math.max(text.split("\n").length + 1, isShort ? 2 : 4));
  box.hidden = element("answer-label").hidden = Boolean(fields);
  write(element("answer-label"), label(query, mode));
  write(element("answer-error"), draft.problem ?? "");
  write(element("audience"), mode === "closed" ? "" : audience(query, draft.private));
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
  write(element("edit"), mode === "edit" ? "Discard edits" : "Edit");
  sendButton.hidden = mode === "decide" || mode === "closed";
  sendButton.disabled = fields?.length === 0;
  write(
    element("send-label"),
    mode === "edit" ? "Approve with edits" : count > 1 ? `Send to ${count}` : "Send",
  );
  write(element("send-key"), mode === "talk" ? "↵" : "Ctrl ↵");

  showFields(fields ?? [], draft.edits ?? {}, query.approval?.editable ?? null);
  renderOptions(mode === "answer" ? query.options : [], draft.option);
  const original = isCorrecting || mode === "edit" ? query.draft : null;
  const signature = JSON.stringify([query.key, fields, draft.edits, original !== null && text]);
  if (signature === drawn) return;
  const pieces = fields
    ? argumentChanges(fields, draft.edits ?? {})
    : original === null || original === text
      ? []
      : diff(original, text);
  element("changes").classList.toggle("code", Boolean(fields));
  drawChanges(signature, pieces);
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
  showList(element("options"), "option", items, (node, { key, name }) => {
    Object.assign(find(node, "input", HTMLInputElement), { value: key, checked: Number(key) === picked });
    write(part(node, "span"), name);
    write(part(node, "kbd"), key.length === 1 ? key : "");
  });
}

/**
 * @param {Query} query
 * @param {ReturnType<typeof modeOf>} mode
 */
function label({ end, kind, user }, mode) {
  /** @type {Record<string, string>} */
  const byKind = {
    selection: "Or answer in your own words",
    correction: "The AI's draft, for you to correct",
    feedback: "Your feedback",
  };
  const byMode = {
    talk: `Write to ${name(user)}`,
    answer: end ? "Your late answer" : (byKind[kind] ?? "Your answer"),
    add: "Add to your answer",
    folded: "Add to your answer",
    decide: "Reason, if you reject",
    edit: "Your version",
    closed: "Your draft, which can no longer be sent",
  };
  return byMode[mode];
}
