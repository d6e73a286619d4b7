// All that the page knows. Every other module renders from it, and calls `changed` after a change.

/** @import { AgentStatus, Card } from "./wire.js" */
/** @typedef {Card & {key: string, agent: string}} Query */
/** @typedef {{status: AgentStatus, listed: boolean, older: string | null}} Agent */

export const state = {
  /** The signed-in person's address. */
  me: "",
  /** @type {"connecting" | "online" | "no-gateway" | "no-server" | "too-many-tabs"} */
  connection: "connecting",
  /** @type {Map<string, Agent>} */
  agents: new Map(),
  /** @type {Map<string, Query>} */
  queries: new Map(),
  /** The key of the query on show, which may not have loaded yet. */
  selected: "",
  /** The gateway's clock less the browser's, in milliseconds. */
  skew: 0,
};

export const now = () => Date.now() + state.skew;

export const selectedQuery = () => state.queries.get(state.selected);

const RANK = { high: 0, normal: 1, low: 2 };

/** The most pressing first. */
export function openQueries() {
  return [...state.queries.values()]
    .filter((query) => !query.end)
    .sort((a, b) => RANK[a.urgency] - RANK[b.urgency] || Date.parse(a.deadline) - Date.parse(b.deadline));
}

/** The latest first. */
export function endedQueries() {
  /** @param {Query} query */
  const at = (query) => Date.parse(query.end?.at ?? "");
  return [...state.queries.values()].filter((query) => query.end).sort((a, b) => at(b) - at(a));
}

/**
 * Keeps the card unless a newer one came first. Returns the query if it is a new one.
 * @param {string} agent
 * @param {Card} card
 */
export function keepCard(agent, card) {
  const query = { ...card, agent, key: `${agent}/${card.code}` };
  const known = state.queries.get(query.key);
  if (!known || known.revision <= card.revision) state.queries.set(query.key, query);
  return known ? undefined : query;
}

/** @param {string} key */
export function select(key) {
  state.selected = key;
  history.replaceState(null, "", key ? `#${encodeURI(key)}` : location.pathname);
  changed();
}

/** @type {(() => void)[]} */
const renderers = [];
let scheduled = false;

/** @param {() => void} render */
export function onChange(render) {
  renderers.push(render);
}

export function changed() {
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    for (const render of renderers) render();
  });
}
