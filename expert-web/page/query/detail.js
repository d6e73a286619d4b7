// The selected query: its question, who is on it, and what has been written on it.

import { request } from "../connection/gateway.js";
import { draftOf, pendingFor } from "../connection/outbox.js";
import {
  changed,
  isInView,
  isLoading,
  isTalking,
  isUp,
  isWaiting,
  keepCard,
  onChange,
  removeQuery,
  select,
  selectedQuery,
  state,
} from "../state.js";
import { element, find, part, showList, wipe, write } from "../ui/dom.js";
import {
  advice,
  company,
  ending,
  fate,
  moment,
  NOTES,
  name,
  names,
  standing,
  urgency,
} from "../ui/format.js";
import { changeLines } from "./argument-editor.js";
import { showDiff } from "./diff.js";

/** @import { Query } from "../state.js" */
/** @import { Label } from "../ui/format.js" */

const LONG_QUESTION = 280;
const RETRY_MS = 2000;

/** The key of the query that is being fetched. */
let fetching = "";
/** The edit that is on show, as JSON. Comparing long texts is too slow to do at each render. */
let drawnEdit = "";

export function mountDetail() {
  element("back").onclick = () => select("");
  // What can scroll must be within the keyboard's reach.
  for (const id of ["question", "words", "side", "conversation", "experts-section"]) element(id).tabIndex = 0;
  onChange(render);
}

function render() {
  const query = selectedQuery();
  element("console").dataset.pane = query ? "query" : "queue";
  if (!query && !element("query").hidden) wipe(element("query"));
  element("query").hidden = !query;
  element("queue").hidden = isInView();
  element("nothing").hidden = Boolean(query) || isInView();
  renderEdit(query);
  if (query) {
    renderQuery(query);
    renderReplies(query);
  } else if (!isInView()) {
    fetchSelected();
    renderNothing();
  }
}

// A link may name a query that has long ended.
function fetchSelected() {
  const key = state.selected;
  const [agent, code] = key.split("/");
  if (!key || key === fetching || key === state.missing || state.agents.size === 0) return;
  if (!state.agents.has(agent) || !/^[\da-f]{8}$/.test(code)) state.missing = key;
  if (state.missing === key || !isUp(agent)) return;
  fetching = key;
  request(agent, { type: "card", code })
    .then(
      (card) => {
        keepCard(agent, card);
        if (key === state.selected) select(key);
      },
      ({ cause }) =>
        cause === "item-not-found"
          ? removeQuery(key)
          : new Promise((resolve) => setTimeout(resolve, RETRY_MS)),
    )
    .finally(() => {
      fetching = "";
      changed();
    });
}

function renderNothing() {
  const isMissing = Boolean(state.selected) && state.selected === state.missing;
  const [title, text] = isMissing
    ? state.erased.has(state.selected)
      ? ["This query was erased", "Its user asked to be forgotten, or it was too old to keep."]
      : ["No such query", "The link is wrong, or that query is not yours to see."]
    : isLoading() || state.selected
      ? ["Loading…", ""]
      : [...state.queries.values()].some(isWaiting)
        ? ["Someone is waiting", "Choose a query from the queue."]
        : ["All caught up", "When an agent needs you, its query appears here."];
  write(element("nothing-title"), title);
  write(element("nothing-text"), text);
}

/** @param {Query} query */
function renderQuery(query) {
  const { approval } = query;
  const call = approval?.call;
  const whom = query.team === "user" ? "you" : `the ${query.team} team`;
  const texts = {
    origin: query.for_person
      ? `${name(query.user)} asks for a person on ${whom}`
      : `${name(query.agent)} asks ${whom}`,
    question: query.question,
    company: company(query, false),
    "context-title": call ? "The AI's reason" : "Context from the AI",
    context: call?.reason ?? query.context ?? "",
    tool: call?.tool ?? "",
    arguments: call?.arguments ?? "",
    "call-id": call?.id ?? "",
    draft: query.draft ?? "",
    recommendation: advice(query),
    voters: approval
      ? `${approval.votes.length} of ${approval.quorum} approvals${approval.votes.length ? `: ${names(approval.votes)}` : ""}`
      : "",
    ending: ending(query),
    user: query.user,
    words: query.words,
    code: query.code,
    agent: query.agent,
    via: query.via.join(", "),
    opened: moment(query.opened),
    deadline: query.paused ? "Its clock stands still" : moment(query.deadline),
  };
  for (const [id, text] of Object.entries(texts)) write(element(id), text);
  write(element("urgency"), ...urgency(query));
  write(element("state"), ...standing(query));
  element("question").classList.toggle("long", query.question.length > LONG_QUESTION);
  Object.assign(find(document, "#votes", HTMLProgressElement), {
    max: approval?.quorum ?? 1,
    value: approval?.votes.length ?? 0,
  });
  const parts = {
    "context-section": texts.context,
    "call-section": call && !(draftOf(query.key).editing && !query.end),
    "call-id-title": call,
    "call-id": call,
    "via-title": texts.via,
    via: texts.via,
    quorum: approval && approval.quorum > 1,
    "steps-section": call?.steps.length,
    // A draft to be corrected is in the answer box for as long as it can be.
    "draft-section":
      query.draft && (query.end || !(query.kind === "correction" || draftOf(query.key).editing)),
  };
  for (const [id, content] of Object.entries(parts)) element(id).hidden = !content;
  const steps = (call?.steps ?? []).map((step, index) => ({ key: String(index), ...step }));
  showList(element("steps"), "line", steps, (node, step) => {
    node.dataset.voice = "result";
    write(part(node, ".by"), step.sibling ? `Beside this call: ${step.name}` : step.name);
    write(part(node, ".text"), step.result || "It returned nothing.");
  });
}

/** @param {Query | undefined} query */
function renderEdit(query) {
  const edit = query?.approval?.edit ?? null;
  if (JSON.stringify(edit) === drawnEdit) return;
  drawnEdit = JSON.stringify(edit);
  element("edited-section").hidden = !edit?.changes.length;
  write(element("edited-title"), edit ? `What ${name(edit.by)} changed` : "");
  element("edited").classList.toggle("code", Boolean(query?.approval?.call));
  showDiff(element("edited"), changeLines(edit?.changes ?? []));
}

/** @param {Query} query */
function renderReplies(query) {
  const replies = query.replies.map((reply) => ({
    ...reply,
    text: reply.text || (reply.private ? "This answer was private, so its words are not shown." : ""),
    label: fate(reply),
  }));
  const notes = query.notes.map((note) => ({
    ...note,
    label: /** @type {Label} */ ([NOTES[note.kind], ""]),
  }));
  const written = [...replies, ...notes].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  /** @type {Label} */
  const label = [
    isUp(query.agent) ? "Sending…" : "Not confirmed yet. It is sent when the connection is back",
    "warn",
  ];
  const pending = (isTalking(query) ? [] : pendingFor(query)).map(({ text }) => ({
    by: state.me,
    text,
    label,
  }));
  const all = [...written, ...pending].map((each, index) => ({ key: String(index), ...each }));
  showList(element("replies"), "reply", all, (node, reply) => {
    write(part(node, ".by"), reply.by === state.me ? "You" : reply.by);
    write(part(node, ".fate"), ...reply.label);
    write(part(node, ".text"), reply.text);
  });
}
