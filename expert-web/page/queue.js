// The queue: open queries by urgency and deadline, and the history under them.

import { pendingAnswers } from "./answers.js";
import { element, find, input, showList, write } from "./dom.js";
import { send } from "./gateway.js";
import { changed, endedQueries, onChange, openQueries, select, state } from "./state.js";
import { name, standing } from "./words.js";

/** @import { Query } from "./state.js" */

const SHOW_ENDED = "handraise show ended";

export const isLoading = () => [...state.agents.values()].every((agent) => !agent.listed);

export function mountQueue() {
  const showEnded = input("show-ended");
  showEnded.checked = localStorage.getItem(SHOW_ENDED) === "true";
  showEnded.onchange = () => {
    localStorage.setItem(SHOW_ENDED, String(showEnded.checked));
    changed();
  };
  element("older").onclick = () => {
    for (const [agent, { older }] of state.agents) if (older) send({ type: "older", agent, after: older });
  };
  onChange(() => render(showEnded.checked));
}

/** @param {boolean} showEnded */
function render(showEnded) {
  const open = openQueries();
  const sending = new Set(pendingAnswers().map(({ agent, code }) => `${agent}/${code}`));
  /** @type {(node: HTMLElement, query: Query) => void} */
  const fill = (node, query) => fillRow(node, query, sending.has(query.key));
  write(element("open-count"), open.length ? String(open.length) : "");
  write(element("queue-note"), open.length || isLoading() ? "" : "Nothing is waiting for you.");
  showList(element("open"), "row", open, fill);
  showList(element("ended"), "row", showEnded ? endedQueries() : [], fill);
  element("history").hidden = !showEnded;
  element("older").hidden = ![...state.agents.values()].some((agent) => agent.older);
}

/**
 * @param {HTMLElement} node
 * @param {Query} query
 * @param {boolean} isSending
 */
function fillRow(node, query, isSending) {
  /** @param {string} selector */
  const part = (selector) => find(node, selector, HTMLElement);
  const [when, tone] = isSending ? ["Sending…", "warn"] : standing(query);
  part(".row").onclick = () => select(query.key);
  part(".row").ariaCurrent = String(query.key === state.selected);
  write(part(".urgency"), query.urgency === "high" && !query.end ? "High" : "", "bad");
  write(part(".from"), `${query.user.split("@")[0]} · ${query.team} · ${name(query.agent)}`);
  write(part(".when"), when, tone);
  write(part(".question"), query.question.slice(0, 300));
}
