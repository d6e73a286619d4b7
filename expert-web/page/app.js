// Starts the page, and applies the gateway's messages to the state.

import { request, stayConnected } from "./connection/gateway.js";
import {
  confirmAnswer,
  discardStored,
  draftOf,
  endLiveChat,
  resendPending,
  restoreDraft,
} from "./connection/outbox.js";
import { beginResync, finishResync, markConfirmed, removeAllOf } from "./connection/resync.js";
import { signIn } from "./connection/sign-in.js";
import { mountActions, openSaveDialog } from "./query/actions.js";
import { mountAiDraft } from "./query/ai-draft.js";
import { mountAnswerForm } from "./query/answer-form.js";
import { mountColleagues } from "./query/colleagues.js";
import { mountConversation } from "./query/conversation.js";
import { mountDetail } from "./query/detail.js";
import { mountDocuments } from "./query/documents.js";
import { mountImages } from "./query/images.js";
import { mountHistory } from "./queue/history.js";
import { mountQueue } from "./queue/queue.js";
import {
  changed,
  isLiveChat,
  isTeamViewOpen,
  isWaiting,
  onChange,
  onRemove,
  openNext,
  pauseInput,
  removeQuery,
  select,
  selectedQuery,
  state,
  storeCard,
  tabOf,
} from "./state.js";
import { mountOnCall } from "./team/on-call.js";
import { closeAndClear, element, isWide } from "./ui/dom.js";
import { isBusyElsewhere, mountFocus } from "./ui/focus.js";
import { headline, RUN_ENDINGS, userName } from "./ui/format.js";
import { mountGestures } from "./ui/gestures.js";
import { mountHeader } from "./ui/header.js";
import { followLanguage, language, t } from "./ui/language.js";
import { alertUntilSeen, announce, dismissAlert, mountNotifications, toast } from "./ui/notifications.js";
import { mountPush } from "./ui/push.js";
import { mountShortcuts } from "./ui/shortcuts.js";

/** @import { Agent, Query } from "./state.js" */
/** @import { Card, Membership, Push, ToPage } from "./wire.js" */

/** The dialogs that can contain text from a query. */
const dialogs = [...document.querySelectorAll("dialog")].filter(({ id }) => id !== "sheet");

/**
 * @param {string} jid
 * @param {Partial<Agent>} news
 */
function updateAgent(jid, news) {
  const fresh = { listed: false, teams: [], away: false, offline_store_full: false, leads: [] };
  const unknown = {
    agent_name: "",
    language: null,
    on_call: [],
    push_key: "",
    is_reviewer: false,
    reviews: [],
  };
  state.agents.set(jid, { status: "connecting", ...fresh, ...unknown, ...state.agents.get(jid), ...news });
}

/** @param {ToPage} message */
function receive(message) {
  switch (message.type) {
    case "pulse":
      state.skew = message.now_ms - Date.now();
      return;
    case "link":
      state.missing = "";
      state.connection = message.online ? "online" : "no-server";
      resendPending();
      break;
    case "agent":
      updateAgent(message.agent, { status: message.status });
      if (message.status !== "refused") break;
      updateAgent(message.agent, { teams: [], leads: [], on_call: [], is_reviewer: false, reviews: [] });
      removeAllOf(message.agent);
      break;
    case "agents":
      // Drop agents that the gateway no longer serves, and their queries. Keep drafts in case they return.
      for (const jid of state.agents.keys()) if (!message.agents.includes(jid)) state.agents.delete(jid);
      for (const { agent, key } of state.queries.values())
        if (!message.agents.includes(agent)) state.queries.delete(key);
      break;
    case "standing":
      receiveStanding(message.agent, message.standing);
      break;
    case "listing":
      beginResync(message.agent);
      return;
    case "cards":
      for (const card of message.cards) receiveCard(message.agent, card);
      break;
    case "listed":
      state.missing = "";
      updateAgent(message.agent, { status: "online", listed: true });
      finishResync(message.agent, (card) => receiveCard(message.agent, card));
      openNextIfIdle();
      resendPending();
      introduce(message.agent);
      break;
    case "push":
      receivePush(message.agent, message.push);
      break;
    case "too_many_tabs":
      state.connection = "too-many-tabs";
      break;
  }
  changed();
}

/**
 * @param {string} agent
 * @param {Membership} standing
 */
function receiveStanding(agent, standing) {
  updateAgent(agent, standing);
  // Agents with other configs may disagree, so only one is followed.
  const [first] =
    [...state.agents].find(([, { status }]) => status !== "refused" && status !== "offline") ?? [];
  if (agent === first) followLanguage(standing.language ?? null);
}

/**
 * Tells the agent this browser's language, and learns what colleagues are called. The page works without either.
 * @param {string} agent
 */
async function introduce(agent) {
  const spoken = navigator.languages.find((tag) => tag.split("-")[0] === language);
  if (spoken) request(agent, { type: "language", language: spoken, is_chosen: false }).catch(console.warn);
  const names = await request(agent, { type: "names" }).catch(() => ({}));
  for (const [address, name] of Object.entries(names)) state.names.set(address, name);
  changed();
}

/**
 * @param {string} agent
 * @param {Push} push
 */
function receivePush(agent, push) {
  if (push.type === "card") receiveCard(agent, push.card);
  else if (push.type === "accepted") confirmAnswer(push.id);
  else if (push.type === "standing") receiveStanding(agent, push.standing);
  else if (push.type === "declined") receiveRefusal(push.id, t(push.reason));
  else if (push.type === "gone") removeQuery(`${agent}/${push.code}`);
}

/**
 * @param {string} id
 * @param {string} reason
 */
function receiveRefusal(id, reason) {
  const key = restoreDraft(id, reason);
  if (key && key !== state.selected) alertUntilSeen(key, reason);
}

/**
 * @param {string} agent
 * @param {Card} card
 */
function receiveCard(agent, card) {
  const key = `${agent}/${card.code}`;
  const [before, query] = [state.queries.get(key), storeCard(agent, card)];
  markConfirmed(agent, key);
  if (!query) return;
  for (const reply of card.replies.filter(({ by }) => by === state.me)) {
    const draft = confirmAnswer(reply.id);
    if (draft && reply.taken === "unused")
      alertUntilSeen(
        key,
        t("Your reply to “{question}” was not passed on, because the query had ended.", {
          question: headline(query),
        }),
      );
    if (!draft || reply.taken === "unused") continue;
    advanceAfterAnswer(query);
    if (draft.saves && !document.querySelector("dialog[open]")) openSaveDialog(query).then(pauseInput);
  }
  if (isWaiting(query) && !(before && isWaiting(before)) && state.agents.get(agent)?.listed) {
    openNextIfIdle();
    announce(query);
  }
  if (before) noteChanges(before, query);
}

/**
 * @param {Query} before
 * @param {Query} query
 */
function noteChanges(before, query) {
  const { key, run, approval } = query;
  if (query.user_messages > before.user_messages && isWaiting(query))
    announce(query, t("{who} has written", { who: userName(query) }));
  if (run && !before.run && run.ending !== "done" && approval?.votes.includes(state.me))
    alertUntilSeen(key, `${RUN_ENDINGS[run.ending]}: ${headline(query)}`);
  if (key === state.selected && isWaiting(query) && state.tab === tabOf(before)) state.tab = tabOf(query);
  if (!isLiveChat(before) || isLiveChat(query)) return;
  if (key === state.selected && !query.end) pauseInput();
  endLiveChat(key, query.end ? "" : t("The live chat has ended. What you send now is your answer."));
}

/** @param {string} key */
function discardUnsent(key) {
  const own = dialogs.filter((dialog) => dialog.dataset.query === key);
  const wasOpen = own.some((dialog) => dialog.open);
  own.forEach(closeAndClear);
  if (!discardStored(key) && !wasOpen) return;
  const values = { code: key.split("/")[1] };
  const text = state.erased.has(key)
    ? t("Query {code} was erased, so what you had written for it was discarded.", values)
    : t("Query {code} is no longer yours to see, so what you had written for it was discarded.", values);
  toast(text, "warn");
}

/** @param {Query} answered */
function advanceAfterAnswer(answered) {
  if (answered.key !== state.selected || isWaiting(answered) || draftOf(answered.key).text) return;
  openNext();
  if (answered.key !== state.selected) toast(t("✓ The agent got it. Here is the next query."));
}

// Opens the next query only if the pane is empty or its query is finished. Otherwise a keystroke
// could land on a query that it was not meant for.
function openNextIfIdle() {
  const isFinished = selectedQuery()?.end && element("answer-form").hidden;
  const isEmpty = !state.selected || state.selected === state.missing;
  const isBusy = isBusyElsewhere() || element("comment").matches(":focus");
  if ((isEmpty || isFinished) && !isBusy && isWide()) openNext();
}

function selectFromUrl() {
  select(
    new URLSearchParams(`key=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("key") ??
      "",
  );
}

mountGestures();
mountHeader();
mountHistory();
mountQueue();
mountDetail();
mountImages();
mountConversation();
mountDocuments();
mountAnswerForm();
mountAiDraft();
mountColleagues();
mountFocus();
mountActions();
mountOnCall();
mountPush();
mountShortcuts();
mountNotifications();
onChange(() => isTeamViewOpen() && state.connection === "online" && import("./team/views.js"));
onRemove(discardUnsent);
addEventListener("storage", changed);
addEventListener("hashchange", selectFromUrl);
setInterval(changed, 1000);

state.me = await signIn("");
element("console").hidden = false;
selectFromUrl();
const ended = await stayConnected(receive);
element("console").hidden = true;
for (const dialog of document.querySelectorAll("dialog")) dialog.close();
dialogs.forEach(closeAndClear);
for (const key of state.queries.keys()) dismissAlert(key);
Object.assign(state, { me: "", loaded: undefined });
state.agents.clear();
state.queries.clear();
changed();
await signIn(ended);
// Whoever signs in next gets a page with nothing of the last person's in it.
location.reload();
