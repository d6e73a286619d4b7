// The history of ended queries. Agents do the search and the paging, so only the results are loaded.

import { request } from "../connection/gateway.js";
import { changed, isLiveChat, isUp, onChange, passesFilters, state, storeCard } from "../state.js";
import { onSearch } from "../ui/dom.js";
import { t } from "../ui/language.js";

/** @typedef {{terms: string, text: string, keys: Set<string>, next: Map<string, string | null>, busy: number, problem: string}} Search */

/** Each fetch asks an agent for further pages until it has returned this many queries. */
const MIN_RESULTS = 25;

/** @type {Search | undefined} */
let search;
let text = "";

export function mountHistory() {
  onSearch("search", (typed) => {
    text = typed;
    changed();
  });
  onChange(() => {
    const agents = [...state.agents.keys()].filter(
      (agent) => isUp(agent) && (state.filters.agent || agent) === agent,
    );
    const terms =
      state.tab === "done" ? JSON.stringify([state.me, state.listings, text, state.filters, agents]) : "";
    if (terms === (search?.terms ?? "")) return;
    const next = new Map(agents.map((agent) => [agent, null]));
    search = terms ? { terms, text, keys: new Set(), next, busy: 0, problem: "" } : undefined;
    loadMore();
  });
}

export function loadMore() {
  const own = search;
  if (!own || own.busy) return;
  own.problem = "";
  for (const agent of own.next.keys()) {
    own.busy += 1;
    fetchMore(own, agent)
      .catch((problem) => Object.assign(own, { problem: problem.message }))
      .finally(() => {
        own.busy -= 1;
        changed();
      });
  }
}

/**
 * @param {Search} own
 * @param {string} agent
 */
async function fetchMore(own, agent) {
  const [team, kind] = [state.filters.team || null, state.filters.kind || null];
  for (let count = 0; own === search && own.next.has(agent) && count < MIN_RESULTS; changed()) {
    const after = own.next.get(agent) ?? null;
    const { cards, next } = await request(agent, { type: "search", text: own.text, team, kind, after });
    const kept = cards.flatMap((card) => storeCard(agent, card) ?? []);
    for (const { key } of kept) own.keys.add(key);
    count += cards.length;
    if (next) own.next.set(agent, next);
    else own.next.delete(agent);
  }
}

/** The results, newest first. Without search text, they include queries that ended after the fetch. */
export function historyResults() {
  const ended = [...state.queries.values()].filter(
    (query) => query.end && !isLiveChat(query) && passesFilters(query),
  );
  const oldest = Math.min(
    ...ended.filter(({ key }) => search?.keys.has(key)).map(endOf),
    hasOlder() ? Infinity : 0,
  );
  const fitting = ended.filter((query) =>
    search?.text ? search.keys.has(query.key) : endOf(query) >= oldest,
  );
  return fitting.sort((a, b) => endOf(b) - endOf(a));
}

/** @param {import("../state.js").Query} query */
const endOf = (query) => Date.parse(query.end?.at ?? "");

export const hasOlder = () => Boolean(search?.next.size);

/** @param {number} count How many were found. */
export function historyNote(count) {
  const wanted = [...state.agents].filter(
    ([agent, { status }]) => status !== "refused" && (state.filters.agent || agent) === agent,
  );
  if (wanted.some(([agent]) => !isUp(agent)))
    return t("Cannot search everything now, because an agent cannot be reached.");
  if (search?.busy) return t("Searching…");
  if (search?.problem || count) return search?.problem ?? "";
  return text ? t("No ended query has all of these words.") : t("Queries that have ended come here.");
}
