// Drafts and unconfirmed answers. Both are kept in localStorage, so they survive a reload or a lost
// connection. An answer stays here until the agent confirms its id.

import { changed, isLiveChat, state } from "../state.js";
import { t } from "../ui/language.js";
import { send } from "./gateway.js";

/** @import { Query } from "../state.js" */
/** @import { Answer, Decision } from "../wire.js" */
/** @typedef {{text: string, private: boolean, editing?: boolean, option?: number, edits?: Record<string, string>, reason?: string, saves?: boolean, also?: string[], isFromAi?: boolean, problem?: string}} Draft */
/** @typedef {Answer & {agent: string, draft: Draft}} Pending */

const MAX_ANSWER = 64 * 1024;

/** @type {Map<string, Draft>} */
const sentFromThisTab = new Map();

const TOO_LONG = t("This answer is over 64 KiB. Please shorten it.");

/** @param {string} text */
const isTooLong = (text) => new Blob([text]).size > MAX_ANSWER;

/** @param {"draft" | "pending"} kind */
const prefix = (kind) => `handraise ${state.me} ${kind} `;

/**
 * A live chat has its own draft, so that Enter never sends a half-written answer to the user.
 * @param {Query} query
 */
export const draftKey = (query) => (isLiveChat(query) ? `${query.key} talk` : query.key);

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
export function saveDraft(key, draft) {
  if (Object.values(draft).some(Boolean)) localStorage.setItem(prefix("draft") + key, JSON.stringify(draft));
  else localStorage.removeItem(prefix("draft") + key);
  changed();
}

/**
 * Returns the unconfirmed answers, oldest first. Ids start with a timestamp, so they sort by age.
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
 * @param {Draft} [copy] The draft of another query that is sent to this one too. This one's own then stays.
 */
export function sendAnswer(query, text, decision, copy) {
  const [{ agent, code }, draft] = [query, copy ?? draftOf(draftKey(query))];
  // A message needs a body, so a decision without text sends "approve", "reject" or "edit".
  const body = text.trim() || decision;
  if (!body) return;
  if (isTooLong(body)) return copy ? undefined : saveDraft(draftKey(query), { ...draft, problem: TOO_LONG });
  const id = `${Date.now()}-${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
  const pending = {
    agent,
    code,
    id,
    text: body,
    private: draft.private,
    decision,
    talk: isLiveChat(query),
    draft,
  };
  localStorage.setItem(prefix("pending") + id, JSON.stringify(pending));
  sentFromThisTab.set(id, draft);
  if (!copy) saveDraft(draftKey(query), { text: "", private: draft.private });
  transmit(pending);
  changed();
}

/** @param {Pending} pending */
function transmit({ draft: _, ...answer }) {
  if (isTooLong(answer.text)) restoreDraft(answer.id, TOO_LONG);
  else send({ type: "answer", ...answer });
}

/** Resending is safe, because the agent ignores an id that it has already handled. */
export function resendPending() {
  for (const pending of pendingAnswers()) transmit(pending);
}

/**
 * Removes a confirmed answer. Returns its draft if this tab sent it and this is its first confirmation.
 * @param {string | null} id
 */
export function confirmAnswer(id) {
  localStorage.removeItem(prefix("pending") + id);
  const draft = sentFromThisTab.get(id ?? "");
  sentFromThisTab.delete(id ?? "");
  return draft;
}

/** The keys of the queries that this person has a draft or an unsent answer for. */
export function storedKeys() {
  return [...draftKeys().map((name) => name.split(" ")[0]), ...pendingAnswers().map(keyOf)];
}

function draftKeys() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(prefix("draft")));
  return names.map((name) => name.slice(prefix("draft").length));
}

/**
 * Moves a line that was half typed in a live chat to the query's own draft.
 * @param {string} key
 * @param {string} problem
 */
export function endLiveChat(key, problem) {
  const text = `${draftOf(key).text}\n${draftOf(`${key} talk`).text}`.trim();
  saveDraft(key, { ...draftOf(key), text, problem });
  saveDraft(`${key} talk`, { text: "", private: false });
}

/**
 * Discards a query's drafts and unsent answers, and returns whether any of them had text.
 * @param {string} key
 */
export function discardStored(key) {
  const drafts = draftKeys().filter((name) => name.split(" ")[0] === key);
  const unsent = pendingAnswers().filter((one) => keyOf(one) === key);
  const hadText = unsent.length > 0 || drafts.some((name) => draftOf(name).text);
  for (const name of drafts) localStorage.removeItem(prefix("draft") + name);
  for (const { id } of unsent) confirmAnswer(id);
  return hadText;
}

/** Counts the unsent answers and drafts in this browser, for each person who has used it. */
export function countUnsent() {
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
 * Turns an unconfirmed answer back into a draft, and records why. Returns the key of its query.
 * @param {string} id
 * @param {string} problem
 */
export function restoreDraft(id, problem) {
  const pending = pendingAnswers().find((answer) => answer.id === id);
  if (!pending) return;
  const query = state.queries.get(keyOf(pending));
  const key = query ? draftKey(query) : keyOf(pending);
  const text = `${pending.draft.text}\n${draftOf(key).text}`.trim();
  saveDraft(key, { ...pending.draft, text, problem });
  confirmAnswer(id);
  return keyOf(pending);
}
