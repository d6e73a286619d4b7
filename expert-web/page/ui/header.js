// The bar at the top: the connection, the view, and whether this person is available.

import { request } from "../connection/gateway.js";
import {
  changed,
  isTeamViewOpen,
  isUp,
  LEAD_VIEW,
  onChange,
  openNext,
  REVIEW_VIEW,
  SAVED_VIEW,
  select,
  state,
} from "../state.js";
import { element, find, isWide, setOptions, setText } from "./dom.js";
import { name } from "./format.js";
import { language, languages, t } from "./language.js";
import { toast } from "./notifications.js";
import { endPushes } from "./push.js";

const KEEP_OPEN_HINT = t("Keep this page open, and the answers that you send go out when it is back.");
const STORE_FULL = t(
  "The chat server has no room for more offline messages to you. Queries still arrive here. To empty it, sign in once with a chat client.",
);
const CONNECTION = {
  connecting: [t("Connecting…"), "", ""],
  online: [t("Connected"), "good", ""],
  "no-gateway": [t("Offline"), "bad", `${t("The connection is lost.")} ${KEEP_OPEN_HINT}`],
  "no-server": [t("Offline"), "bad", `${t("The chat server cannot be reached.")} ${KEEP_OPEN_HINT}`],
  "too-many-tabs": [
    t("Offline"),
    "bad",
    t("You have too many console tabs open. Close one to use this one."),
  ],
};

const memberships = () => [...state.agents].filter(([, agent]) => agent.teams.length > 0);

const isAway = () => memberships().some(([, agent]) => agent.away);

export function mountHeader() {
  element("sign-out").onclick = async () => {
    await endPushes().catch(console.warn);
    const response = await fetch("session", { method: "DELETE" }).catch(() => undefined);
    if (response?.ok) select("");
    else
      toast(t("You are still signed in: the console cannot be reached. Try again when it is back."), "bad");
  };
  element("view-lead").onclick = () => select(LEAD_VIEW);
  element("view-review").onclick = () => select(REVIEW_VIEW);
  element("view-saved").onclick = () => select(SAVED_VIEW);
  element("view-queue").onclick = () => {
    select("");
    if (isWide()) openNext();
  };
  element("available").onclick = () => {
    const away = !isAway();
    for (const [jid] of memberships()) setAway(jid, away).catch((problem) => toast(problem.message, "bad"));
  };
  const menu = find(document, "#language", HTMLSelectElement);
  setOptions(menu, Object.entries(languages), language);
  menu.onchange = () => {
    for (const agent of [...state.agents.keys()].filter(isUp))
      request(agent, { type: "language", language: menu.value, is_chosen: true }).catch(({ message }) =>
        toast(message, "bad"),
      );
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
    .map(([jid]) => `${t("{who} is offline.", { who: name(jid, true) })} ${KEEP_OPEN_HINT}`);
  const isStranger = agents.length > 0 && agents.every(([, agent]) => agent.status === "refused");
  const refusal = isStranger
    ? t("No agent here knows your address. Ask your operator to add you to a team.")
    : "";
  const away = isAway() ? t("You are away, and get no new queries.") : "";
  const full = agents.some(([, agent]) => agent.offline_store_full) ? STORE_FULL : "";
  setText(element("note"), full);
  setText(element("connection"), text, tone);
  setText(element("banner"), problem || refusal || offline.join(" ") || away);
  setText(element("me"), state.names.get(state.me) ?? state.me);
  setText(element("available"), away ? t("Away") : t("Available"));
  element("available").ariaChecked = String(!away);
  element("available").hidden = memberships().length === 0;
  element("view-lead").hidden = !agents.some(([, agent]) => agent.leads.length > 0);
  element("view-saved").hidden = memberships().length === 0;
  element("view-review").hidden = !agents.some(([, agent]) => agent.is_reviewer);
  element("views").hidden = ["view-lead", "view-review", "view-saved"].every((id) => element(id).hidden);
  element("view-review").ariaPressed = String(state.selected === REVIEW_VIEW);
  element("view-saved").ariaPressed = String(state.selected === SAVED_VIEW);
  element("view-lead").ariaPressed = String(state.selected === LEAD_VIEW);
  element("view-queue").ariaPressed = String(!isTeamViewOpen());
}
