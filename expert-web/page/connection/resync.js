// After a lost connection or subscription, a query may have been erased or taken from this person
// with no word to the page. So all that the page holds is checked with the agent again: whatever
// its list of open queries leaves out is either let go of, or asked for by its code.

import { changed, isUp, removeQuery, state } from "../state.js";
import { request } from "./gateway.js";
import { storedKeys } from "./outbox.js";

/** @import { Card } from "../wire.js" */

const RETRY_MS = 2000;

/**
 * For each agent, the keys of the queries that it has not confirmed since its listing began.
 * @type {Map<string, Set<string>>}
 */
const unconfirmed = new Map();

/** The queries that are on show, or that this person has written something for. */
function keysInUse() {
  const ofDialogs = [...document.querySelectorAll("dialog")].map((dialog) => dialog.dataset.query ?? "");
  return new Set([state.queries.has(state.selected) ? state.selected : "", ...ofDialogs, ...storedKeys()]);
}

/** @param {string} agent */
const keysHeld = (agent) =>
  new Set([...keysInUse(), ...state.queries.keys()].filter((key) => key.startsWith(`${agent}/`)));

/** @param {string} agent */
export function beginCheck(agent) {
  unconfirmed.set(agent, keysHeld(agent));
}

/**
 * Notes that the agent has sent a query's card.
 * @param {string} agent
 * @param {string} key
 */
export function noteConfirmed(agent, key) {
  unconfirmed.get(agent)?.delete(key);
}

/**
 * Checks what the listing has left out. Only the agent's own word discards anyone's text.
 * @param {string} agent
 * @param {(card: Card) => void} receive
 */
export async function finishCheck(agent, receive) {
  const [keys, inUse] = [unconfirmed.get(agent) ?? new Set(), keysInUse()];
  for (const key of keys) {
    if (inUse.has(key)) continue;
    state.queries.delete(key);
    keys.delete(key);
  }
  if (state.loaded?.key !== state.selected) state.loaded = undefined;
  state.listings += 1;
  // A connection that drops meanwhile is followed by another listing, which takes over.
  while (keys.size > 0 && unconfirmed.get(agent) === keys && isUp(agent)) {
    const [key] = keys;
    const code = key.slice(agent.length + 1);
    await request(agent, { type: "card", code }).then(receive, ({ cause }) =>
      cause === "item-not-found"
        ? keys.delete(key) && removeQuery(key)
        : new Promise((resolve) => setTimeout(resolve, RETRY_MS)),
    );
    changed();
  }
}

/**
 * For an agent that no longer knows this person.
 * @param {string} agent
 */
export function removeAllOf(agent) {
  for (const key of keysHeld(agent)) removeQuery(key);
}
