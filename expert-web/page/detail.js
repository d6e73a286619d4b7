// The selected query, its replies, and the box to answer it in.

import { draftOf, keepDraft, pendingAnswers, sendDraft } from "./answers.js";
import { element, find, input, showList, write } from "./dom.js";
import { isLoading } from "./queue.js";
import { onChange, openQueries, select, selectedQuery, state } from "./state.js";
import { audience, ending, fate, moment, name, standing, urgency } from "./words.js";

/** @import { Query } from "./state.js" */

const LONG_QUESTION = 280;

const answer = find(document, "#answer", HTMLTextAreaElement);
const sendButton = find(document, "#send", HTMLButtonElement);
const isPrivate = input("private");
/** The key of the query that the answer box belongs to. */
let shown = "";

export function mountDetail() {
  const form = find(document, "#answer-form", HTMLFormElement);
  form.oninput = () => keepDraft(shown, { text: answer.value, private: isPrivate.checked });
  form.onsubmit = (event) => {
    event.preventDefault();
    const query = state.queries.get(shown);
    if (query && !sendButton.disabled) sendDraft(query);
    answer.focus();
  };
  answer.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  element("back").onclick = () => select("");
  onChange(render);
}

function render() {
  const query = selectedQuery();
  element("console").classList.toggle("reading", Boolean(query));
  element("query").hidden = !query;
  element("nothing").hidden = Boolean(query);
  if (query) {
    renderQuery(query);
    renderReplies(query);
    renderForm(query);
  } else {
    renderNothing();
  }
  shown = query?.key ?? "";
}

function renderNothing() {
  const [title, text] = isLoading()
    ? ["Loading your queue…", ""]
    : openQueries().length
      ? ["Someone is waiting", "Choose a query from the queue."]
      : ["All caught up", "When an agent needs you, its query appears here."];
  write(element("nothing-title"), title);
  write(element("nothing-text"), text);
}

/** @param {Query} query */
function renderQuery(query) {
  const texts = {
    origin: `${name(query.agent)} asks the ${query.team} team`,
    question: query.question,
    context: query.context ?? "",
    ending: ending(query),
    user: query.user,
    words: query.words,
    code: query.code,
    agent: query.agent,
    team: query.team,
    opened: moment(query.opened),
    deadline: moment(query.deadline),
  };
  for (const [id, text] of Object.entries(texts)) write(element(id), text);
  write(element("urgency"), ...urgency(query));
  write(element("state"), ...standing(query));
  element("question").classList.toggle("long", query.question.length > LONG_QUESTION);
  element("context-section").hidden = !query.context;
}

/** @param {Query} query */
function renderReplies(query) {
  const taken = query.replies.map((reply, index) => ({
    key: String(index),
    by: reply.by,
    text: reply.text || "This answer was for the agent's eyes only.",
    label: fate(reply),
  }));
  const isUp = state.connection === "online" && state.agents.get(query.agent)?.status === "online";
  /** @type {[string, string]} */
  const label = [isUp ? "Sending…" : "Not confirmed yet. It is sent when the connection is back", "warn"];
  const pending = pendingAnswers()
    .filter(({ agent, code }) => agent === query.agent && code === query.code)
    .map(({ id, text }) => ({ key: id, by: state.me, text, label }));
  showList(element("replies"), "reply", [...taken, ...pending], (node, reply) => {
    write(find(node, ".by", HTMLElement), reply.by === state.me ? "You" : reply.by);
    write(find(node, ".fate", HTMLElement), ...reply.label);
    write(find(node, ".text", HTMLElement), reply.text);
  });
}

/** @param {Query} query */
function renderForm(query) {
  const draft = draftOf(query.key);
  const first = query.replies.find((reply) => reply.taken !== "unused");
  const takesMore = query.end?.outcome !== "withdrawn" && (first?.by ?? state.me) === state.me;
  // What someone is typing never vanishes under their hands.
  element("answer-form").hidden = !takesMore && !draft.text;
  sendButton.disabled = !takesMore;
  const label = first ? "Add to your answer" : query.end ? "Your late answer" : "Your answer";
  write(element("answer-label"), takesMore ? label : "Your draft, which can no longer be sent");
  if (answer.value !== draft.text) answer.value = draft.text;
  isPrivate.checked = draft.private;
  element("private-label").hidden = !query.takes_private && !draft.private;
  write(element("audience"), takesMore ? audience(query, draft.private) : "");
  write(element("answer-error"), draft.problem ?? "");
  if (shown !== query.key) answer.focus({ preventScroll: true });
}
