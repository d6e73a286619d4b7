// Drafts, and answers on their way. Both are kept in the browser, so neither a reload nor a lost
// connection loses one. An answer counts as sent only once its id is on the agent's card.

import { changed, isTalking, state } from "../state.js";
import { send } from "./gateway.js";

/** @import { Query } from "../state.js" */
/** @import { Answer, Decision } from "../wire.js" */
/** @typedef {{text: string, private: boolean, editing?: boolean, option?: number, edits?: Record<string, string>, reason?: string, saves?: boolean, also?: string[], problem?: string}} Draft */
/** @typedef {Answer & {agent: string, draft: Draft}} Pending */

/** @type {Map<string, Draft>} */
const sentHere = new Map();

/** @param {"draft" | "pending"} kind */
const prefix = (kind) => `handraise ${state.me} ${kind} `;

/**
 * A live chat has a draft of its own, so that Enter never sends what was written as an answer.
 * @param {Query} query
 */
export const draftKey = (query) => (isTalking(query) ? `${query.key} talk` : query.key);

/**
 * @param {string} key
 * @returns {Draft}
 */
export function draftOf(key) {
  return JSON.parse(localStorage.getItem(prefix("draft") + key) ?? "null") ?? { text: "", private: false };
}

/**
 * @param {string} key
 * @param {Draft} draft
 */
export function keepDraft(key, draft) {
  if (Object.values(draft).some(Boolean)) localStorage.setItem(prefix("draft") + key, JSON.stringify(draft));
  else localStorage.removeItem(prefix("draft") + key);
  changed();
}

/**
 * In the order that they were written, since ids start with the time.
 * @returns {Pending[]}
 */
export function pendingAnswers() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(prefix("pending")));
  return names.sort().flatMap((name) => JSON.parse(localStorage.getItem(name) ?? "[]"));
}

/** @param {Pending} pending */
const keyOf = ({ agent, code }) => `${agent}/${code}`;

/** @param {Query} query */
export const pendingFor = (query) => pendingAnswers().filter((pending) => keyOf(pending) === query.key);

/**
 * @param {Query} query
 * @param {string} text
 * @param {Decision | null} decision
 */
export function sendAnswer(query, text, decision, draft = draftOf(draftKey(query))) {
  const { agent, code } = query;
  // A message needs a body, so a decision with no words sends its own name.
  const body = text.trim() || decision;
  if (!body) return;
  const id = `${Date.now()}-${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
  const pending = {
    agent,
    code,
    id,
    text: body,
    private: draft.private,
    decision,
    talk: isTalking(query),
    draft,
  };
  localStorage.setItem(prefix("pending") + id, JSON.stringify(pending));
  sentHere.set(id, draft);
  keepDraft(draftKey(query), { text: "", private: draft.private });
  transmit(pending);
}

/** @param {Pending} pending */
function transmit({ draft: _, ...answer }) {
  send({ type: "answer", ...answer });
}

/** The agent acts once on an id, however often it is sent. */
export function sendPendingAgain() {
  for (const pending of pendingAnswers()) transmit(pending);
}

/**
 * Returns the draft that it came from, if it was sent from this tab and not confirmed before.
 * @param {string | null} id
 */
export function confirm(id) {
  localStorage.removeItem(prefix("pending") + id);
  const draft = sentHere.get(id ?? "");
  sentHere.delete(id ?? "");
  return draft;
}

/** The keys of the queries that this person has a draft or an unsent answer for. */
export function storedKeys() {
  const drafts = Object.keys(localStorage).filter((name) => name.startsWith(prefix("draft")));
  return [
    ...drafts.map((name) => name.slice(prefix("draft").length).split(" ")[0]),
    ...pendingAnswers().map(keyOf),
  ];
}

/**
 * Discards a query's drafts and unsent answers, and returns whether any text went with them.
 * @param {string} key
 */
export function discardStored(key) {
  const [drafts, unsent] = [[key, `${key} talk`], pendingAnswers().filter((one) => keyOf(one) === key)];
  const hadText = unsent.length > 0 || drafts.some((name) => draftOf(name).text);
  for (const name of drafts) localStorage.removeItem(prefix("draft") + name);
  for (const { id } of unsent) confirm(id);
  return hadText;
}

/** For each person who has used this browser, how many unsent answers and drafts it holds. */
export function waitingHere() {
  /** @type {Map<string, {answers: number, drafts: number}>} */
  const counts = new Map();
  for (const [name, json] of Object.entries(localStorage)) {
    const [, who, kind] = name.match(/^handraise (\S+) (draft|pending) /) ?? [];
    if (!who || !JSON.parse(json).text) continue;
    const count = counts.get(who) ?? { answers: 0, drafts: 0 };
    count[kind === "draft" ? "drafts" : "answers"] += 1;
    counts.set(who, count);
  }
  return counts;
}

/**
 * Puts an answer that was not taken back into its draft.
 * @param {string} id
 * @param {string} problem
 */
export function takeBack(id, problem) {
  const pending = pendingAnswers().find((answer) => answer.id === id);
  if (!pending) return;
  const query = state.queries.get(keyOf(pending));
  const key = query ? draftKey(query) : keyOf(pending);
  const text = `${pending.draft.text}\n${draftOf(key).text}`.trim();
  keepDraft(key, { ...pending.draft, text, problem });
  confirm(id);
}
