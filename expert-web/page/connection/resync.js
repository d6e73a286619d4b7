// Brings the page up to date after a lost connection or subscription. A query may have been erased
// or reassigned meanwhile, so the agent lists its open queries again. A query that is missing from
// that list is dropped, unless it is in use. Then it is fetched by its code.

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

/** The keys of the queries that are displayed, or that this person has written something for. */
function keysInUse() {
  const ofDialogs = [...document.querySelectorAll("dialog")].map((dialog) => dialog.dataset.query ?? "");
  return new Set([state.queries.has(state.selected) ? state.selected : "", ...ofDialogs, ...storedKeys()]);
}

/** @param {string} agent */
const knownKeys = (agent) =>
  new Set([...keysInUse(), ...state.queries.keys()].filter((key) => key.startsWith(`${agent}/`)));

/** @param {string} agent */
export function beginResync(agent) {
  unconfirmed.set(agent, knownKeys(agent));
}

/**
 * Notes that the agent has sent a query's card.
 * @param {string} agent
 * @param {string} key
 */
export function markConfirmed(agent, key) {
  unconfirmed.get(agent)?.delete(key);
}

/**
 * Handles the queries that the listing left out. A draft is discarded only if the agent says "not found".
 * @param {string} agent
 * @param {(card: Card) => void} receive
 */
export async function finishResync(agent, receive) {
  const [keys, inUse] = [unconfirmed.get(agent) ?? new Set(), keysInUse()];
  for (const key of keys) {
    if (inUse.has(key)) continue;
    state.queries.delete(key);
    keys.delete(key);
  }
  if (state.loaded?.key !== state.selected) state.loaded = undefined;
  state.listings += 1;
  // If the connection drops meanwhile, this loop ends and the next listing starts a new one.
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
 * Removes all of an agent's queries, when that agent no longer accepts this person.
 * @param {string} agent
 */
export function removeAllOf(agent) {
  for (const key of knownKeys(agent)) removeQuery(key);
}
