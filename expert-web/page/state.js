// The page's state. Every other module renders from it, and calls `changed` after a change.

import { isWide } from "./ui/dom.js";

/** @import { AgentStatus, Card, Detail, Membership } from "./wire.js" */
/** @typedef {Card & {key: string, agent: string, due: number}} Query */
/** @typedef {Membership & {status: AgentStatus, listed: boolean}} Agent */
/** @typedef {"mine" | "unclaimed" | "done"} Tab */

export const LEAD_VIEW = "team";
export const REVIEW_VIEW = "conversations";
export const SAVED_VIEW = "saved";

const HOLD_MS = 500;
const ABOVE_QUEUE = "above the queue";

export const state = {
  /** The signed-in person's address. */
  me: "",
  /** @type {"connecting" | "online" | "no-gateway" | "no-server" | "too-many-tabs"} */
  connection: "connecting",
  /** @type {Map<string, Agent>} */
  agents: new Map(),
  /** @type {Map<string, Query>} */
  queries: new Map(),
  /** What colleagues are called, by address. @type {Map<string, string>} */
  names: new Map(),
  /** The URL's fragment: a view's name, or the key of a query that may not have loaded yet. */
  selected: "",
  /** When the page last opened a query automatically. */
  openedAt: Number.NEGATIVE_INFINITY,
  /** Whether Escape has turned letters into shortcuts. */
  isShortcutMode: false,
  /** @type {{key: string, detail: Detail} | undefined} */
  loaded: undefined,
  /** The key of a query that its agent could not find, or refused to show. */
  missing: "",
  /**
   * The keys of queries that are known to be erased, so that no older card brings one back.
   * @type {Set<string>}
   */
  erased: new Set(),
  /** Counts the full listings from agents. When it changes, views fetch their data again. */
  listings: 0,
  /** @type {Tab} */
  tab: "mine",
  filters: { team: "", agent: "", kind: "" },
  /** The gateway's clock minus the browser's, in milliseconds. */
  skew: 0,
};

export const now = () => Date.now() + state.skew;

export const isTeamViewOpen = () => [LEAD_VIEW, REVIEW_VIEW, SAVED_VIEW].includes(state.selected);

export const selectedQuery = () => state.queries.get(state.selected);

export const selectedDetail = () => (state.loaded?.key === state.selected ? state.loaded.detail : undefined);

export const isLoading = () =>
  state.agents.size === 0 ||
  [...state.agents.values()].every(({ listed, status }) => !listed && status !== "refused");

/** @param {string} agent */
export const isUp = (agent) => state.connection === "online" && state.agents.get(agent)?.status === "online";

/** @param {Query} query */
export const isLiveChat = (query) => query.taken_over_by === state.me;

/**
 * Whether the query is waiting for this person to act. It is not if someone else has claimed it.
 * @param {Query} query
 */
export const isWaiting = (query) =>
  isLiveChat(query) ||
  (!query.end &&
    query.holders.includes(state.me) &&
    !query.approval?.votes.includes(state.me) &&
    (query.claim?.by ?? state.me) === state.me);

/**
 * An open query that is with other people is listed under "unclaimed", because it may come back.
 * @param {Query} query
 * @returns {Tab}
 */
export function tabOf(query) {
  if (!isWaiting(query)) return query.end ? "done" : "unclaimed";
  return isLiveChat(query) || query.claim || query.holders.length === 1 ? "mine" : "unclaimed";
}

const RANK = { high: 0, normal: 1, low: 2 };

/** Returns the open queries and live chats, the most urgent first. */
export function openQueries() {
  /** @param {Query} query */
  const rank = (query) => (isWaiting(query) ? 0 : 3) + RANK[query.urgency];
  const open = [...state.queries.values()].filter((query) => !query.end || isLiveChat(query));
  return open.sort((a, b) => rank(a) - rank(b) || a.due - b.due);
}

/** @param {Query} query */
export function passesFilters(query) {
  const { team, agent, kind } = state.filters;
  return (
    (!team || query.team === team) && (!agent || query.agent === agent) && (!kind || query.kind === kind)
  );
}

/**
 * Stores a card, unless a newer revision is already stored. Returns nothing for an erased query.
 * @param {string} agent
 * @param {Card} card
 */
export function storeCard(agent, card) {
  const query = { ...card, agent, key: `${agent}/${card.code}`, due: Date.parse(card.deadline) };
  if (card.is_erased) state.erased.add(query.key);
  if (state.erased.has(query.key)) return void removeQuery(query.key);
  const known = state.queries.get(query.key);
  if (known && known.revision > card.revision) return known;
  state.queries.set(query.key, query);
  return query;
}

/** @type {((key: string) => void)[]} */
const removers = [];

/**
 * Registers a callback for a removed query, so that a module can drop its own data about it.
 * @param {(key: string) => void} remove
 */
export function onRemove(remove) {
  removers.push(remove);
}

/**
 * Removes every trace of a query that was erased, or that this person may no longer see.
 * @param {string} key
 */
export function removeQuery(key) {
  state.queries.delete(key);
  if (state.loaded?.key === key) state.loaded = undefined;
  if (state.selected === key) state.missing = key;
  for (const remove of removers) remove(key);
  changed();
}

/** @param {string} key */
export function select(key) {
  const query = state.queries.get(key);
  if (query && state.tab !== "done") state.tab = query.end && !isLiveChat(query) ? state.tab : tabOf(query);
  state.selected = key;
  showInUrl(key);
  changed();
}

/**
 * Where a query takes the place of the queue, it gets an entry in the history, so that Back leads to the queue.
 * @param {string} key
 */
function showInUrl(key) {
  const [url, isAboveQueue] = [key ? `#${encodeURI(key)}` : location.pathname, history.state === ABOVE_QUEUE];
  if (isAboveQueue && !key) history.back();
  else if (isAboveQueue || !key || isWide()) history.replaceState(history.state, "", url);
  else {
    history.replaceState(null, "", location.pathname);
    history.pushState(ABOVE_QUEUE, "", url);
  }
}

/** Opens the most pressing query, if there is one. */
export function openNext() {
  const next = openQueries().find((query) => isWaiting(query) && passesFilters(query));
  if (!next || next.key === state.selected || state.tab === "done") return;
  pauseInput();
  select(next.key);
}

/** Ignores input until the typing pauses. It is called when the page has changed what keys would do. */
export function pauseInput() {
  Object.assign(state, { openedAt: performance.now(), isShortcutMode: false });
  setTimeout(changed, HOLD_MS + 10);
}

/** Whether a key or a click now may have been meant for the previously displayed query. */
export const isJustOpened = () => performance.now() - state.openedAt < HOLD_MS;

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
