// Starts the page, and applies the gateway's messages to the state.

import { stayConnected } from "./connection/gateway.js";
import {
  confirmAnswer,
  discardStored,
  draftOf,
  resendPending,
  restoreDraft,
  saveDraft,
} from "./connection/outbox.js";
import { beginResync, finishResync, markConfirmed, removeAllOf } from "./connection/resync.js";
import { signIn } from "./connection/sign-in.js";
import { mountActions } from "./query/actions.js";
import { mountAnswerForm } from "./query/answer-form.js";
import { mountConversation } from "./query/conversation.js";
import { mountDetail } from "./query/detail.js";
import { mountDocuments } from "./query/documents.js";
import { mountImages } from "./query/images.js";
import { mountHistory } from "./queue/history.js";
import { mountQueue } from "./queue/queue.js";
import {
  changed,
  isLiveChat,
  isWaiting,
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
import { mountLead } from "./team/lead.js";
import { mountSaved, saveFrom } from "./team/saved-answers.js";
import { closeAndClear, element, isWide } from "./ui/dom.js";
import { mountHeader } from "./ui/header.js";
import { announce, mountNotifications, toast } from "./ui/notifications.js";
import { mountShortcuts } from "./ui/shortcuts.js";

/** @import { Agent, Query } from "./state.js" */
/** @import { Card, Push, ToPage } from "./wire.js" */

/** The dialogs that can contain text from a query. */
const dialogs = [...document.querySelectorAll("dialog")].filter(({ id }) => id !== "sheet");

/**
 * @param {string} jid
 * @param {Partial<Agent>} news
 */
function updateAgent(jid, news) {
  const fresh = { listed: false, teams: [], away: false, offline_store_full: false, leads: [] };
  state.agents.set(jid, { status: "connecting", ...fresh, ...state.agents.get(jid), ...news });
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
      updateAgent(message.agent, { teams: [], leads: [] });
      removeAllOf(message.agent);
      break;
    case "agents":
      // Drop agents that the gateway no longer serves, and their queries. Keep drafts in case they return.
      for (const jid of state.agents.keys()) if (!message.agents.includes(jid)) state.agents.delete(jid);
      for (const { agent, key } of state.queries.values())
        if (!message.agents.includes(agent)) state.queries.delete(key);
      break;
    case "standing":
      updateAgent(message.agent, message.standing);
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
 * @param {Push} push
 */
function receivePush(agent, push) {
  if (push.type === "card") receiveCard(agent, push.card);
  else if (push.type === "accepted") confirmAnswer(push.id);
  else if (push.type === "declined") restoreDraft(push.id, push.reason);
  else if (push.type === "gone") removeQuery(`${agent}/${push.code}`);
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
    if (!draft || reply.taken === "unused") continue;
    advanceAfterAnswer(query);
    if (draft.saves && !document.querySelector("dialog[open]")) saveFrom(query);
  }
  if (isWaiting(query) && !(before && isWaiting(before)) && state.agents.get(agent)?.listed) {
    openNextIfIdle();
    announce(query);
  }
  if (!before || query.key !== state.selected) return;
  if (isWaiting(query) && state.tab === tabOf(before)) state.tab = tabOf(query);
  if (isLiveChat(before) && !isLiveChat(query) && !query.end) {
    pauseInput();
    saveDraft(query.key, {
      ...draftOf(query.key),
      problem: "The live chat has ended. What you send now is your answer.",
    });
  }
}

/** @param {string} key */
function discardUnsent(key) {
  const own = dialogs.filter((dialog) => dialog.dataset.query === key);
  const wasOpen = own.some((dialog) => dialog.open);
  own.forEach(closeAndClear);
  if (!discardStored(key) && !wasOpen) return;
  const why = state.erased.has(key) ? "was erased" : "is no longer yours to see";
  toast(`Query ${key.split("/")[1]} ${why}, so what you had written for it was discarded.`, "warn");
}

/** @param {Query} answered */
function advanceAfterAnswer(answered) {
  if (answered.key !== state.selected || isWaiting(answered) || draftOf(answered.key).text) return;
  openNext();
  if (answered.key !== state.selected) toast("✓ The agent got it. Here is the next query.");
}

// Opens the next query only if the pane is empty or its query is finished. Otherwise a keystroke
// could land on a query that it was not meant for.
function openNextIfIdle() {
  const isFinished = selectedQuery()?.end && element("answer-form").hidden;
  const isEmpty = !state.selected || state.selected === state.missing;
  const isBusy = document.querySelector("dialog[open], #search:focus");
  if ((isEmpty || isFinished) && !isBusy && isWide()) openNext();
}

function selectFromUrl() {
  select(
    new URLSearchParams(`key=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("key") ??
      "",
  );
}

mountHeader();
mountHistory();
mountQueue();
mountDetail();
mountImages();
mountConversation();
mountDocuments();
mountAnswerForm();
mountActions();
mountLead();
mountSaved();
mountShortcuts();
mountNotifications();
onRemove(discardUnsent);
addEventListener("storage", changed);
addEventListener("hashchange", selectFromUrl);
setInterval(changed, 1000);

for (let ended = ""; ; ) {
  state.me = await signIn(ended);
  state.connection = "connecting";
  element("console").hidden = false;
  selectFromUrl();
  ended = await stayConnected(receive);
  element("console").hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  dialogs.forEach(closeAndClear);
  Object.assign(state, { me: "", loaded: undefined, tab: "mine" });
  state.agents.clear();
  state.queries.clear();
  changed();
}
