// The queue: its three tabs, its filters and its rows.

import { draftKey, draftOf, pendingAnswers } from "../connection/outbox.js";
import {
  changed,
  isLoading,
  isWaiting,
  onChange,
  openQueries,
  passesFilters,
  select,
  state,
  tabOf,
} from "../state.js";
import { child, element, find, renderList, setOptions, setText } from "../ui/dom.js";
import { focusForm } from "../ui/focus.js";
import { collaboratorsText, formatTime, KINDS, name, statusLabel, userName } from "../ui/format.js";
import { t } from "../ui/language.js";
import { hasOlder, historyNote, historyResults, loadMore } from "./history.js";

/** @import { Query, Tab } from "../state.js" */

/** @type {Tab[]} */
const TABS = ["mine", "unclaimed", "done"];
const FILTERS = /** @type {const} */ (["team", "agent", "kind"]);
const EVERYTHING = { team: t("All teams"), agent: t("All agents"), kind: t("All kinds") };
/** How many more rows are drawn at a time. */
const PAGE_SIZE = 100;

let limit = PAGE_SIZE;
/** Until this person picks a tab, the one that has something waiting is shown. */
let hasPickedTab = false;
/** The keys of the displayed rows, and the tab and filters that selected them. */
let shown = { view: "", keys: /** @type {string[]} */ ([]) };

export function mountQueue() {
  for (const tab of TABS) element(`tab-${tab}`).onclick = () => showTab(tab);
  for (const filter of FILTERS) {
    const menu = find(document, `#filter-${filter}`, HTMLSelectElement);
    menu.onchange = () => {
      state.filters[filter] = menu.value;
      changed();
    };
  }
  element("more").onclick = () => {
    limit += PAGE_SIZE;
    if (state.tab === "done") loadMore();
    changed();
  };
  element("list").onpointerleave = () => setTimeout(changed);
  onChange(render);
}

/** @param {Tab} tab */
export function showTab(tab) {
  [state.tab, hasPickedTab] = [tab, true];
  changed();
}

/** @param {1 | -1} step */
export function stepTab(step) {
  showTab(TABS[(TABS.indexOf(state.tab) + step + TABS.length) % TABS.length]);
}

/**
 * Selects the row after the selected one, or before it.
 * @param {1 | -1} step
 */
export function stepRow(step) {
  const at = shown.keys.indexOf(state.selected);
  const key = shown.keys[at < 0 ? 0 : at + step];
  if (key) select(key);
}

let scrolledTo = "";

function render() {
  const open = openQueries().filter(passesFilters);
  const waitingTabs = open.filter(isWaiting).map(tabOf);
  if (!hasPickedTab && !state.selected && !waitingTabs.includes(state.tab))
    state.tab = waitingTabs[0] ?? state.tab;
  for (const tab of TABS) {
    element(`tab-${tab}`).ariaPressed = String(state.tab === tab);
    const count = open.filter((query) => isWaiting(query) && tabOf(query) === tab).length;
    if (tab !== "done") setText(child(element(`tab-${tab}`), ".count"), count ? String(count) : "");
  }
  renderFilters();
  element("search").hidden = state.tab !== "done";
  const all = state.tab === "done" ? historyResults() : open.filter((query) => tabOf(query) === state.tab);
  const rows = stableRows(all);
  const sending = new Set(pendingAnswers().map(({ agent, code }) => `${agent}/${code}`));
  renderList(element("rows"), "row", rows, (node, query) => fillRow(node, query, sending.has(query.key)));
  if (scrolledTo !== state.selected)
    document.querySelector(".row[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  scrolledTo = state.selected;
  element("more").hidden = state.tab === "done" ? !hasOlder() : all.length <= limit;
  setText(
    element("queue-note"),
    state.tab === "done" ? historyNote(all.length) : rows.length || isLoading() ? "" : emptyNote(),
  );
}

function emptyNote() {
  if (FILTERS.some((filter) => state.filters[filter])) return t("Nothing here fits these filters.");
  if (openQueries().length === 0) return t("Nothing is waiting.");
  return state.tab === "mine"
    ? t("Queries that are put to you alone, and those that you claim, come here.")
    : t("Nothing is unclaimed.");
}

/**
 * Returns the rows to draw. While the pointer is over the list, no row moves: new rows are added at
 * the end, and rows that have left the tab stay.
 * @param {Query[]} queries
 */
function stableRows(queries) {
  const view = JSON.stringify([state.tab, state.filters]);
  if (view !== shown.view) limit = PAGE_SIZE;
  const wanted = (state.tab === "done" ? queries : queries.slice(0, limit)).map((query) => query.key);
  const isHeld =
    view === shown.view &&
    state.tab !== "done" &&
    matchMedia("(hover)").matches &&
    element("list").matches(":hover");
  shown = { view, keys: isHeld ? [...new Set([...shown.keys, ...wanted])] : wanted };
  return shown.keys.flatMap((key) => state.queries.get(key) ?? []);
}

function renderFilters() {
  const queries = [...state.queries.values()];
  const values = {
    team: queries.map((query) => query.team),
    agent: [...state.agents.keys()],
    kind: queries.map((query) => query.kind),
  };
  for (const filter of FILTERS) {
    const all = [...new Set([...values[filter], state.filters[filter]])].filter(Boolean).sort();
    /** @type {[string, string][]} */
    const named = all.map((value) => [
      value,
      filter === "kind" ? (KINDS[value] ?? value) : filter === "agent" ? name(value) : value,
    ]);
    const menu = find(document, `#filter-${filter}`, HTMLSelectElement);
    setOptions(menu, [["", EVERYTHING[filter]], ...named], state.filters[filter]);
    menu.disabled = all.length === 0;
    menu.hidden = filter === "agent" && all.length < 2;
  }
}

/**
 * @param {HTMLElement} node
 * @param {Query} query
 * @param {boolean} isSending
 */
function fillRow(node, query, isSending) {
  const [when, tone] = isSending ? [t("Sending…"), "warn"] : statusLabel(query);
  const origin = [userName(query), query.team, ...(state.agents.size > 1 ? [name(query.agent)] : [])];
  const marks = [
    query.end && formatTime(query.end.at, true),
    query.kind === "question" ? "" : (KINDS[query.kind] ?? query.kind),
    collaboratorsText(query, true),
    draftOf(draftKey(query)).text && t("Draft"),
  ];
  child(node, ".row").onclick = () => {
    select(query.key);
    queueMicrotask(focusForm);
  };
  child(node, ".row").ariaCurrent = String(query.key === state.selected);
  node.classList.toggle("quiet", !isWaiting(query));
  setText(child(node, ".urgency"), query.urgency === "high" && !query.end ? t("High") : "", "bad");
  setText(child(node, ".from"), origin.join(" · "));
  setText(child(node, ".when"), when, tone);
  setText(child(node, ".question"), query.question.slice(0, 300));
  setText(child(node, ".mark"), marks.filter(Boolean).join(" · "));
}
