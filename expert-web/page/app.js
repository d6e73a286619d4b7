// Starts the page, and turns what the gateway says into state.

import { stayConnected } from "./connection/gateway.js";
import {
  confirm,
  discardStored,
  draftOf,
  keepDraft,
  sendPendingAgain,
  takeBack,
} from "./connection/outbox.js";
import { beginCheck, finishCheck, noteConfirmed, removeAllOf } from "./connection/resync.js";
import { signIn } from "./connection/sign-in.js";
import { mountActions } from "./query/actions.js";
import { mountControls } from "./query/answer-form.js";
import { mountConversation } from "./query/conversation.js";
import { mountDetail } from "./query/detail.js";
import { mountHistory } from "./queue/history.js";
import { mountQueue } from "./queue/queue.js";
import {
  changed,
  holdKeys,
  isTalking,
  isWaiting,
  keepCard,
  onRemove,
  openNext,
  removeQuery,
  select,
  selectedQuery,
  state,
  tabOf,
} from "./state.js";
import { mountLead } from "./team/lead.js";
import { mountSaved, saveFrom } from "./team/saved-answers.js";
import { discard, element, isWide } from "./ui/dom.js";
import { mountHeader } from "./ui/header.js";
import { announce, toast, watchAttention } from "./ui/notifications.js";
import { mountShortcuts } from "./ui/shortcuts.js";

/** @import { Agent, Query } from "./state.js" */
/** @import { Card, Push, ToPage } from "./wire.js" */

/** The dialogs that can hold a query's words. */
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
      sendPendingAgain();
      break;
    case "agent":
      updateAgent(message.agent, { status: message.status });
      if (message.status !== "refused") break;
      updateAgent(message.agent, { teams: [], leads: [] });
      removeAllOf(message.agent);
      break;
    case "agents":
      // Nothing of an agent that is no longer served can be checked. Drafts wait for its return.
      for (const jid of state.agents.keys()) if (!message.agents.includes(jid)) state.agents.delete(jid);
      for (const { agent, key } of state.queries.values())
        if (!message.agents.includes(agent)) state.queries.delete(key);
      break;
    case "standing":
      updateAgent(message.agent, message.standing);
      break;
    case "listing":
      beginCheck(message.agent);
      return;
    case "cards":
      for (const card of message.cards) receiveCard(message.agent, card);
      break;
    case "listed":
      state.missing = "";
      updateAgent(message.agent, { status: "online", listed: true });
      finishCheck(message.agent, (card) => receiveCard(message.agent, card));
      fillIdlePane();
      sendPendingAgain();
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
  else if (push.type === "accepted") confirm(push.id);
  else if (push.type === "declined") takeBack(push.id, push.reason);
  else if (push.type === "gone") removeQuery(`${agent}/${push.code}`);
}

/**
 * @param {string} agent
 * @param {Card} card
 */
function receiveCard(agent, card) {
  const key = `${agent}/${card.code}`;
  const [before, query] = [state.queries.get(key), keepCard(agent, card)];
  noteConfirmed(agent, key);
  if (!query) return;
  for (const reply of card.replies.filter(({ by }) => by === state.me)) {
    const draft = confirm(reply.id);
    if (!draft || reply.taken === "unused") continue;
    moveOn(query);
    if (draft.saves && !document.querySelector("dialog[open]")) saveFrom(query);
  }
  if (isWaiting(query) && !(before && isWaiting(before)) && state.agents.get(agent)?.listed) {
    fillIdlePane();
    announce(query);
  }
  if (!before || query.key !== state.selected) return;
  if (isWaiting(query) && state.tab === tabOf(before)) state.tab = tabOf(query);
  if (isTalking(before) && !isTalking(query) && !query.end) {
    holdKeys();
    keepDraft(query.key, {
      ...draftOf(query.key),
      problem: "The live chat has ended. What you send now is your answer.",
    });
  }
}

/** @param {string} key */
function discardWritten(key) {
  const own = dialogs.filter((dialog) => dialog.dataset.query === key);
  const wasOpen = own.some((dialog) => dialog.open);
  own.forEach(discard);
  if (!discardStored(key) && !wasOpen) return;
  const why = state.erased.has(key) ? "was erased" : "is no longer yours to see";
  toast(`Query ${key.split("/")[1]} ${why}, so what you had written for it was discarded.`, "warn");
}

/** @param {Query} answered */
function moveOn(answered) {
  if (answered.key !== state.selected || isWaiting(answered) || draftOf(answered.key).text) return;
  openNext();
  if (answered.key !== state.selected) toast("✓ The agent got it. Here is the next query.");
}

// Only a pane that is empty or done with, so that no keystroke lands on a query that it was not meant for.
function fillIdlePane() {
  const isDoneWith = selectedQuery()?.end && element("answer-form").hidden;
  const isEmpty = !state.selected || state.selected === state.missing;
  const isBusy = document.querySelector("dialog[open], #search:focus");
  if ((isEmpty || isDoneWith) && !isBusy && isWide()) openNext();
}

function followAddress() {
  select(
    new URLSearchParams(`key=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("key") ??
      "",
  );
}

mountHeader();
mountHistory();
mountQueue();
mountDetail();
mountConversation();
mountControls();
mountActions();
mountLead();
mountSaved();
mountShortcuts();
watchAttention();
onRemove(discardWritten);
addEventListener("storage", changed);
addEventListener("hashchange", followAddress);
setInterval(changed, 1000);

for (let ended = ""; ; ) {
  state.me = await signIn(ended);
  state.connection = "connecting";
  element("console").hidden = false;
  followAddress();
  ended = await stayConnected(receive);
  element("console").hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  dialogs.forEach(discard);
  Object.assign(state, { me: "", loaded: undefined, tab: "mine" });
  state.agents.clear();
  state.queries.clear();
  changed();
}
