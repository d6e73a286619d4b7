// The bar at the top: the connection, the view, and whether this person is available.

import { request } from "../connection/gateway.js";
import {
  changed,
  isTeamViewOpen,
  LEAD_VIEW,
  onChange,
  openNext,
  SAVED_VIEW,
  select,
  state,
} from "../state.js";
import { element, isWide, setText } from "./dom.js";
import { toast } from "./notifications.js";

const KEEP_OPEN_HINT = "Keep this page open, and the answers that you send go out when it is back.";
const STORE_FULL =
  "The chat server has no room for more offline messages to you. Queries still arrive here. To empty it, sign in once with a chat client.";
const CONNECTION = {
  connecting: ["Connecting…", "", ""],
  online: ["Connected", "good", ""],
  "no-gateway": ["Offline", "bad", `The connection is lost. ${KEEP_OPEN_HINT}`],
  "no-server": ["Offline", "bad", `The chat server cannot be reached. ${KEEP_OPEN_HINT}`],
  "too-many-tabs": ["Offline", "bad", "You have too many console tabs open. Close one to use this one."],
};

const memberships = () => [...state.agents].filter(([, agent]) => agent.teams.length > 0);

const isAway = () => memberships().some(([, agent]) => agent.away);

export function mountHeader() {
  element("sign-out").onclick = async () => {
    const response = await fetch("session", { method: "DELETE" }).catch(() => undefined);
    if (response?.ok) select("");
    else toast("You are still signed in: the console cannot be reached. Try again when it is back.", "bad");
  };
  element("view-lead").onclick = () => select(LEAD_VIEW);
  element("view-saved").onclick = () => select(SAVED_VIEW);
  element("view-queue").onclick = () => {
    select("");
    if (isWide()) openNext();
  };
  element("available").onclick = () => {
    const away = !isAway();
    for (const [jid] of memberships()) setAway(jid, away).catch((problem) => toast(problem.message, "bad"));
  };
  onChange(render);
}

/**
 * @param {string} jid
 * @param {boolean} away
 */
async function setAway(jid, away) {
  const { done, told } = await request(jid, { type: "away", away });
  if (!done) throw new Error(told);
  Object.assign(state.agents.get(jid) ?? {}, { away });
  changed();
}

function render() {
  const [text, tone, problem] = CONNECTION[state.connection];
  const agents = [...state.agents];
  const offline = agents
    .filter(([, agent]) => agent.status === "offline")
    .map(([jid]) => `${jid} is offline. ${KEEP_OPEN_HINT}`);
  const isStranger = agents.length > 0 && agents.every(([, agent]) => agent.status === "refused");
  const refusal = isStranger
    ? "No agent here knows your address. Ask your operator to add you to a team."
    : "";
  const away = isAway() ? "You are away, and get no new queries." : "";
  const full = agents.some(([, agent]) => agent.offline_store_full) ? STORE_FULL : "";
  setText(element("note"), full);
  setText(element("connection"), text, tone);
  setText(element("banner"), problem || refusal || offline.join(" ") || away);
  setText(element("me"), state.me);
  setText(element("available"), away ? "Away" : "Available");
  element("available").ariaChecked = String(!away);
  element("available").hidden = memberships().length === 0;
  element("view-lead").hidden = !agents.some(([, agent]) => agent.leads.length > 0);
  element("view-saved").hidden = memberships().length === 0;
  element("views").hidden = element("view-lead").hidden && element("view-saved").hidden;
  element("view-saved").ariaPressed = String(state.selected === SAVED_VIEW);
  element("view-lead").ariaPressed = String(state.selected === LEAD_VIEW);
  element("view-queue").ariaPressed = String(!isTeamViewOpen());
}
