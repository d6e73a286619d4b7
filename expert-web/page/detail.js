// The selected query and its replies.

import { pendingAnswers } from "./answers.js";
import { element, find, showList, write } from "./dom.js";
import { isLoading } from "./queue.js";
import { onChange, openQueries, select, selectedQuery, state } from "./state.js";
import { advice, ending, fate, moment, name, standing, urgency } from "./words.js";

/** @import { Query } from "./state.js" */

const LONG_QUESTION = 280;

export function mountDetail() {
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
  } else {
    renderNothing();
  }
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
  const call = query.approval?.call;
  const texts = {
    origin: `${name(query.agent)} asks ${query.team === "user" ? "you" : `the ${query.team} team`}`,
    question: query.question,
    "context-title": call ? "The AI's reason" : "Context from the AI",
    context: call?.reason ?? query.context ?? "",
    tool: call?.tool ?? "",
    arguments: call?.arguments ?? "",
    "call-id": call?.id ?? "",
    draft: query.draft ?? "",
    recommendation: advice(query),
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
  const parts = {
    "context-section": texts.context,
    "call-section": call,
    "call-id-title": call,
    "call-id": call,
    "steps-section": call?.steps.length,
    // A draft to be corrected is in the answer box for as long as it can be.
    "draft-section": query.draft && (query.kind !== "correction" || query.end),
  };
  for (const [id, content] of Object.entries(parts)) element(id).hidden = !content;
  const steps = (call?.steps ?? []).map((step, index) => ({ key: String(index), ...step }));
  showList(element("steps"), "step", steps, (node, step) => {
    write(find(node, ".by", HTMLElement), step.sibling ? `Beside this call: ${step.name}` : step.name);
    write(find(node, ".text", HTMLElement), step.result || "It returned nothing.");
  });
}

/** @param {Query} query */
function renderReplies(query) {
  const taken = query.replies.map((reply, index) => ({
    key: String(index),
    by: reply.by,
    text: reply.text || (reply.private ? "This answer was for the agent's eyes only." : ""),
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
