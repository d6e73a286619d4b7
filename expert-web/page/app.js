// Starts the page, and turns what the gateway says into state.

import { mountActions } from "./actions.js";
import { confirm, draftOf, keepDraft, sendPendingAgain, takeBack } from "./answers.js";
import { announce, toast, watchAttention } from "./attention.js";
import { mountControls } from "./controls.js";
import { mountConversation } from "./conversation.js";
import { mountDetail } from "./detail.js";
import { element, isWide } from "./dom.js";
import { stayConnected } from "./gateway.js";
import { mountHeader } from "./header.js";
import { mountHistory } from "./history.js";
import { mountLead } from "./lead.js";
import { mountQueue } from "./queue.js";
import { mountSaved, saveFrom } from "./saved.js";
import { mountShortcuts } from "./shortcuts.js";
import { signIn } from "./sign-in.js";
import {
  changed,
  holdKeys,
  isTalking,
  isWaiting,
  keepCard,
  openNext,
  select,
  selectedQuery,
  state,
  tabOf,
} from "./state.js";

/** @import { Agent, Query } from "./state.js" */
/** @import { Card, Push, ToPage } from "./wire.js" */

/**
 * The open queries that a listing under way has not named yet. Those left at its end have ended.
 * @type {Map<string, Set<string>>}
 */
const unlisted = new Map();

/**
 * @param {string} jid
 * @param {Partial<Agent>} news
 */
function updateAgent(jid, news) {
  const fresh = { listed: false, teams: [], away: false, leads: [] };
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
      break;
    case "standing":
      updateAgent(message.agent, message.standing);
      break;
    case "listing": {
      const open = [...state.queries.values()].filter(
        (query) => query.agent === message.agent && (!query.end || isTalking(query)),
      );
      unlisted.set(message.agent, new Set(open.map((query) => query.key)));
      return;
    }
    case "cards":
      for (const card of message.cards) receiveCard(message.agent, card);
      break;
    case "listed":
      for (const key of unlisted.get(message.agent) ?? []) state.queries.delete(key);
      updateAgent(message.agent, { status: "online", listed: true });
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
  else takeBack(push.id, push.reason);
}

/**
 * @param {string} agent
 * @param {Card} card
 */
function receiveCard(agent, card) {
  const before = state.queries.get(`${agent}/${card.code}`);
  const query = keepCard(agent, card);
  unlisted.get(agent)?.delete(query.key);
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

/** @param {Query} answered */
function moveOn(answered) {
  if (answered.key !== state.selected || isWaiting(answered) || draftOf(answered.key).text) return;
  openNext();
  if (answered.key !== state.selected) toast("✓ The agent got it. Here is the next query.");
}

// Only a pane that is empty or done with, so that no keystroke lands on a query that it was not meant for.
function fillIdlePane() {
  const isDoneWith = selectedQuery()?.end && element("answer-form").hidden;
  const isBusy = document.querySelector("dialog[open], #search:focus");
  if ((!state.selected || isDoneWith) && !isBusy && isWide()) openNext();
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
addEventListener("storage", changed);
addEventListener("hashchange", followAddress);
setInterval(changed, 1000);

for (;;) {
  state.me = await signIn();
  state.connection = "connecting";
  element("console").hidden = false;
  followAddress();
  await stayConnected(receive);
  element("console").hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  Object.assign(state, { me: "", loaded: undefined, tab: "mine" });
  state.agents.clear();
  state.queries.clear();
  changed();
}
