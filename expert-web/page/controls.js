// The controls that answer the selected query: one form, which takes the shape of its kind.
// Nothing is ever preselected, and no key approves by itself.

import { draftOf, keepDraft, pendingAnswers, sendAnswer } from "./answers.js";
import { element, find, input, showList, write } from "./dom.js";
import { onChange, selectedQuery, state } from "./state.js";
import { audience } from "./words.js";

/** @import { Draft } from "./answers.js" */
/** @import { Query } from "./state.js" */

const form = find(document, "#answer-form", HTMLFormElement);
const box = find(document, "#answer", HTMLTextAreaElement);
const sendButton = find(document, "#send", HTMLButtonElement);
const isPrivate = input("private");
/** The key of the query that the form belongs to. */
let shown = "";

/**
 * A handler that acts on the query that the form is showing.
 * @param {(query: Query, draft: Draft, event: Event) => void} act
 * @returns {(event: Event) => void}
 */
const onQuery = (act) => (event) => {
  const query = state.queries.get(shown);
  if (query) act(query, draftOf(shown), event);
};

export function mountControls() {
  form.oninput = onQuery((query, { editing, option }, { target }) => {
    const picked = target instanceof HTMLInputElement && target.type === "radio" ? Number(target.value) : 0;
    const kept = target === box ? undefined : option;
    // An emptied box stays empty, and does not fill with the AI's draft again.
    const touched = editing || (target === box && query.kind === "correction");
    keepDraft(shown, {
      text: picked ? "" : box.value,
      private: isPrivate.checked,
      editing: touched,
      option: picked || kept,
    });
  });
  const send = onQuery((query, { option }) => {
    if (sendButton.disabled || sendButton.hidden) return;
    sendAnswer(query, option ? query.options[option - 1] : box.value, query.approval ? "edit" : null);
    box.focus();
  });
  form.onsubmit = (event) => {
    event.preventDefault();
    send(event);
  };
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) send(event);
  };
  element("approve").onclick = onQuery((query) => sendAnswer(query, "", "approve"));
  element("reject").onclick = onQuery((query) => sendAnswer(query, box.value, "reject"));
  element("add").onclick = element("edit").onclick = onQuery((query, { editing, private: wasPrivate }) => {
    keepDraft(shown, {
      text: editing || !query.approval ? "" : editable(query),
      private: wasPrivate,
      editing: !editing,
    });
    queueMicrotask(() => box.focus());
  });
  onChange(() => {
    const query = selectedQuery();
    if (query) render(query, draftOf(query.key));
    if (query && shown !== query.key) box.focus({ preventScroll: true });
    shown = query?.key ?? "";
  });
}

/** @param {Query} query */
const editable = (query) => query.approval?.call?.arguments ?? query.draft ?? "";

/**
 * @param {Query} query
 * @param {Draft} draft
 */
function render(query, draft) {
  const first = query.replies.find((reply) => reply.taken !== "unused");
  const isSending = pendingAnswers().some(({ agent, code }) => `${agent}/${code}` === query.key);
  const takesMore = query.approval
    ? !query.end && !isSending
    : query.end?.outcome !== "withdrawn" && (first?.by ?? state.me) === state.me;
  const isFresh = !query.approval && !first && !isSending;
  // Once answered, the box is put away, so that the answer to the next query is not typed into it.
  const isFolded = !query.approval && !isFresh && !draft.editing;
  const isDeciding = Boolean(query.approval) && takesMore && !draft.editing;

  // What someone is typing never vanishes under their hands.
  form.hidden = (!takesMore || isFolded) && !draft.text;
  element("add-row").hidden = !(takesMore && form.hidden);
  const text = isFresh && query.kind === "correction" && !draft.editing ? editable(query) : draft.text;
  if (box.value !== text) box.value = text;
  box.rows = Math.min(14, Math.max(text.split("\n").length + 1, isDeciding || query.options.length ? 2 : 5));
  box.classList.toggle("code", Boolean(draft.editing && query.approval?.call));
  write(
    element("answer-label"),
    takesMore ? label(query, draft, Boolean(first)) : "Your draft, which can no longer be sent",
  );
  write(element("answer-error"), draft.problem ?? "");
  write(element("audience"), takesMore ? audience(query, draft.private) : "");
  isPrivate.checked = draft.private;
  element("private-label").hidden = !query.takes_private && !draft.private;

  element("approve").hidden = !isDeciding || Boolean(query.approval?.votes.includes(state.me));
  element("reject").hidden = !isDeciding;
  element("edit").hidden = !(query.approval && takesMore && editable(query));
  write(element("edit"), draft.editing ? "Discard edits" : "Edit");
  sendButton.hidden = isDeciding;
  sendButton.disabled = !takesMore;
  write(element("send-label"), query.approval ? "Approve with edits" : "Send");

  const options = (isFresh ? query.options : []).map((name, index) => ({ key: String(index + 1), name }));
  showList(element("options"), "option", options, (node, { key, name }) => {
    Object.assign(find(node, "input", HTMLInputElement), {
      value: key,
      checked: Number(key) === draft.option,
    });
    write(find(node, "span", HTMLElement), name);
  });
}

/**
 * @param {Query} query
 * @param {Draft} draft
 * @param {boolean} isAnswered
 */
function label({ approval, end, kind }, { editing }, isAnswered) {
  if (approval) return editing ? "Your version" : "Reason, if you reject";
  if (isAnswered) return "Add to your answer";
  /** @type {Record<string, string>} */
  const labels = {
    selection: "Or answer in your own words",
    correction: "The AI's draft, for you to correct",
    feedback: "Your feedback",
  };
  return end ? "Your late answer" : (labels[kind] ?? "Your answer");
}
