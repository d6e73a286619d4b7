// The selected query: its question, who is working on it, and its replies and notes.

import { request } from "../connection/gateway.js";
import { draftOf, pendingFor, restoreDraft } from "../connection/outbox.js";
import {
  changed,
  isLiveChat,
  isLoading,
  isTeamViewOpen,
  isUp,
  isWaiting,
  onChange,
  removeQuery,
  select,
  selectedQuery,
  state,
  storeCard,
} from "../state.js";
import { child, clearContent, element, find, renderList, setText } from "../ui/dom.js";
import {
  capital,
  collaboratorsText,
  endingText,
  formatDateTime,
  NOTES,
  name,
  names,
  originText,
  RUN_ENDINGS,
  recommendationText,
  replyLabel,
  statusLabel,
  urgency,
  userName,
} from "../ui/format.js";
import { t } from "../ui/language.js";
import { changeLines } from "./argument-editor.js";
import { showDiff } from "./diff.js";

/** @import { Query } from "../state.js" */
/** @import { Label } from "../ui/format.js" */

const LONG_QUESTION = 280;
const RETRY_MS = 2000;
const STUCK_MS = 5000;

/** The key of the query that is being fetched. */
let fetching = "";
/** The displayed edit, as JSON. Comparing long texts is too slow to do at each render. */
let drawnEdit = "";

export function mountDetail() {
  element("back").onclick = () => select("");
  // Scrollable areas must be focusable, so that they can be scrolled with the keyboard.
  for (const id of ["question", "words", "words-first", "alerts", "side", "conversation", "experts-section"])
    element(id).tabIndex = 0;
  onChange(render);
}

function render() {
  const query = selectedQuery();
  element("console").dataset.pane = query ? "query" : "queue";
  if (!query && !element("query").hidden) clearContent(element("query"));
  element("query").hidden = !query;
  element("queue").hidden = isTeamViewOpen();
  element("nothing").hidden = Boolean(query) || isTeamViewOpen();
  renderEdit(query);
  if (query) {
    renderQuery(query);
    renderReplies(query);
  } else if (!isTeamViewOpen()) {
    fetchSelected();
    renderEmptyState();
  }
}

// A link may name an ended query, which is not in the list of open ones and must be fetched.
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
        storeCard(agent, card);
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

function renderEmptyState() {
  const isMissing = Boolean(state.selected) && state.selected === state.missing;
  const [title, text] = isMissing
    ? state.erased.has(state.selected)
      ? [t("This query was erased"), t("Its user asked to be forgotten, or it was too old to keep.")]
      : [t("No such query"), t("The link is wrong, or that query is not yours to see.")]
    : isLoading() || state.selected
      ? [t("Loading…"), ""]
      : [...state.queries.values()].some(isWaiting)
        ? [t("Someone is waiting"), t("Choose a query from the queue.")]
        : [t("All caught up"), t("When an agent needs you, its query appears here.")];
  setText(element("nothing-title"), title);
  setText(element("nothing-text"), text);
}

/** @param {Query} query */
function renderQuery(query) {
  const { approval } = query;
  const call = approval?.call;
  const isProgram = query.via.length > 0 && query.via.every((agent) => agent === query.user);
  const texts = {
    origin: originText(query),
    question: query.question,
    company: collaboratorsText(query, false),
    "draft-title":
      isProgram && query.approval
        ? t("What is to be approved")
        : isProgram
          ? t("Draft")
          : t("The AI's draft"),
    "context-title": isProgram ? t("Context") : call ? t("The AI's reason") : t("Context from the AI"),
    context: call?.reason ?? query.context ?? "",
    tool: call?.tool ?? "",
    arguments: call?.arguments ?? "",
    "call-id": call?.id ?? "",
    draft: query.draft ?? "",
    recommendation: recommendationText(query),
    voters: approval
      ? [
          t("{count} of {quorum} approvals", { count: approval.votes.length, quorum: approval.quorum }),
          names(approval.votes),
        ]
          .filter(Boolean)
          .join(": ")
      : "",
    ending: endingText(query),
    user: query.user.includes(":") ? userName(query) : (query.user_name ?? query.user),
    "words-title": isProgram ? t("A program asks") : t("The user's own words"),
    "words-first": query.words,
    "words-first-title": t("{who} wrote", { who: userName(query) }),
    run: query.run?.text ?? "",
    words: query.words,
    code: query.code,
    agent: `${name(query.agent)} (${query.agent})`,
    via: isProgram ? "" : query.via.join(", "),
    opened: formatDateTime(query.opened),
    deadline: query.paused ? t("Its clock stands still") : formatDateTime(query.deadline),
  };
  for (const [id, text] of Object.entries(texts)) setText(element(id), text);
  setText(
    element("run-title"),
    query.run ? RUN_ENDINGS[query.run.ending] : "",
    query.run?.ending === "done" ? "good" : "bad",
  );
  setText(element("urgency"), ...urgency(query));
  setText(element("state"), ...statusLabel(query));
  element("question").classList.toggle("long", query.question.length > LONG_QUESTION);
  Object.assign(find(document, "#votes", HTMLProgressElement), {
    max: approval?.quorum ?? 1,
    value: approval?.votes.length ?? 0,
  });
  const parts = {
    words: query.words,
    "words-first-section": query.words && query.words !== query.question,
    "run-section": query.run,
    "context-section": texts.context,
    "call-section": call && !(draftOf(query.key).editing && !query.end),
    "call-id-title": call,
    "call-id": call,
    "via-title": texts.via,
    via: texts.via,
    quorum: approval && approval.quorum > 1,
    "steps-section": call?.steps.length,
    // While the AI's draft can be edited, the answer box shows it instead of this section.
    "draft-section":
      query.draft && (query.end || !(query.kind === "correction" || draftOf(query.key).editing)),
  };
  for (const [id, content] of Object.entries(parts)) element(id).hidden = !content;
  const steps = (call?.steps ?? []).map((step, index) => ({ key: String(index), ...step }));
  renderList(element("steps"), "line", steps, (node, step) => {
    node.dataset.voice = "result";
    setText(child(node, ".by"), step.sibling ? t("Beside this call: {name}", step) : step.name);
    setText(child(node, ".text"), step.result || t("It returned nothing."));
  });
}

/** @param {Query | undefined} query */
function renderEdit(query) {
  const edit = query?.approval?.edit ?? null;
  if (JSON.stringify(edit) === drawnEdit) return;
  drawnEdit = JSON.stringify(edit);
  element("edited-section").hidden = !edit?.changes.length;
  setText(element("edited-title"), edit ? t("What {who} changed", { who: name(edit.by) }) : "");
  element("edited").classList.toggle("code", Boolean(query?.approval?.call));
  showDiff(element("edited"), changeLines(edit?.changes ?? []));
}

/** @param {Query} query */
function renderReplies(query) {
  const replies = query.replies.map((reply) => ({
    ...reply,
    text: reply.text || (reply.private ? t("This answer was private, so its words are not shown.") : ""),
    label: replyLabel(reply),
  }));
  const notes = query.notes.map((note) => ({
    ...note,
    label: /** @type {Label} */ ([NOTES[note.kind], ""]),
  }));
  const written = [...replies, ...notes].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  /** @type {Label} */
  const label = [
    isUp(query.agent) ? t("Sending…") : t("Not confirmed yet. It is sent when the connection is back"),
    "warn",
  ];
  const pending = (isLiveChat(query) ? [] : pendingFor(query)).map(({ id, text }) => ({
    unsent: id,
    by: state.me,
    text,
    label,
  }));
  const all = [...written, ...pending].map((each, index) => ({ key: String(index), unsent: "", ...each }));
  renderList(element("replies"), "reply", all, (node, reply) => {
    setText(child(node, ".by"), capital(name(reply.by, true)));
    // While the agent is up, it has been confirmed before anyone could press this.
    child(node, "button").hidden =
      !reply.unsent || (isUp(query.agent) && Date.now() - Number.parseInt(reply.unsent, 10) < STUCK_MS);
    child(node, "button").onclick = () =>
      restoreDraft(reply.unsent, t("You took this back. If it had already left, it will still show above."));
    setText(child(node, ".fate"), ...reply.label);
    setText(child(node, ".text"), reply.text);
  });
}
