// Starts the page, and turns what the gateway says into state.

import { confirm, sendPendingAgain, takeBack } from "./answers.js";
import { announce, watchAttention } from "./attention.js";
import { mountControls } from "./controls.js";
import { mountDetail } from "./detail.js";
import { element, write } from "./dom.js";
import { stayConnected } from "./gateway.js";
import { mountQueue } from "./queue.js";
import { signIn } from "./sign-in.js";
import { changed, keepCard, onChange, openQueries, select, selectedQuery, state } from "./state.js";

/** @import { Card, ToPage } from "./wire.js" */

const KEPT = "Answers that you send are kept, and go out when it is back.";
const CONNECTION = {
  connecting: ["Connecting…", "", ""],
  online: ["Connected", "good", ""],
  "no-gateway": ["Offline", "bad", `The connection is lost. ${KEPT}`],
  "no-server": ["Offline", "bad", `The chat server cannot be reached. ${KEPT}`],
  "too-many-tabs": ["Offline", "bad", "You have too many console tabs open. Close one to use this one."],
};

/** @param {ToPage} message */
function receive(message) {
  switch (message.type) {
    case "pulse":
      state.skew = message.now_ms - Date.now();
      return;
    case "link":
      state.connection = message.online ? "online" : "no-server";
      sendPendingAgain();
      break;
    case "agent":
      state.agents.set(message.agent, {
        listed: false,
        older: null,
        ...state.agents.get(message.agent),
        status: message.status,
      });
      break;
    case "cards":
      for (const card of message.cards) receiveCard(message.agent, card);
      break;
    case "listed":
      state.agents.set(message.agent, { status: "online", listed: true, older: message.older });
      showMostPressing();
      sendPendingAgain();
      break;
    case "declined":
      takeBack(message.id, message.reason);
      break;
    case "too_many_tabs":
      state.connection = "too-many-tabs";
      break;
  }
  changed();
}

/**
 * @param {string} agent
 * @param {Card} card
 */
function receiveCard(agent, card) {
  for (const reply of card.replies) if (reply.by === state.me) confirm(reply.id);
  const arrived = keepCard(agent, card);
  if (arrived && !arrived.end && state.agents.get(agent)?.listed) {
    announce(arrived);
    showMostPressing();
  }
}

// Only into a pane that is empty or done with, so that no keystroke lands on a query that it was not meant for.
function showMostPressing() {
  const [first] = openQueries();
  const isDoneWith = selectedQuery()?.end && element("answer-form").hidden && element("history").hidden;
  if (first && (!selectedQuery() || isDoneWith) && matchMedia("(width >= 720px)").matches) select(first.key);
}

function renderHeader() {
  const [text, tone, problem] = CONNECTION[state.connection];
  const agents = [...state.agents];
  const offline = agents
    .filter(([, agent]) => agent.status === "offline")
    .map(([jid]) => `${jid} is offline. ${KEPT}`);
  const isStranger = agents.length > 0 && agents.every(([, agent]) => agent.status === "refused");
  const refusal = isStranger
    ? "No agent here knows your address. Ask your operator to add you to a team."
    : "";
  write(element("connection"), text, tone);
  write(element("banner"), problem || refusal || offline.join(" "));
  write(element("me"), state.me);
}

mountQueue();
mountDetail();
mountControls();
watchAttention();
onChange(renderHeader);
element("sign-out").onclick = () => fetch("session", { method: "DELETE" }).then(() => select(""));
addEventListener("storage", changed);
setInterval(changed, 1000);

for (;;) {
  state.me = await signIn();
  state.selected = decodeURI(location.hash.slice(1));
  state.connection = "connecting";
  element("console").hidden = false;
  changed();
  await stayConnected(receive);
  element("console").hidden = true;
  state.me = "";
  state.agents.clear();
  state.queries.clear();
  changed();
}
