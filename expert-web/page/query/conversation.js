// The selected query's conversation and timeline, which are fetched only while it is on show.
// In a take-over the conversation moves next to the answer box, and is the chat.

import { request } from "../connection/gateway.js";
import { pendingFor } from "../connection/outbox.js";
import {
  changed,
  isTalking,
  isUp,
  onChange,
  removeQuery,
  selectedDetail,
  selectedQuery,
  state,
} from "../state.js";
import { element, part, showList, write } from "../ui/dom.js";
import { clock, happened, speaker } from "../ui/format.js";

/** @import { Query } from "../state.js" */
/** @import { Detail } from "../wire.js" */

/** The user and the model go on talking while a query is open, and no card says so. */
const REFRESH_MS = 5000;

let asked = { version: "", at: 0, isPending: false, hasFailed: false };

export function mountConversation() {
  onChange(() => {
    const query = selectedQuery();
    if (!query) return;
    refresh(query);
    renderLines(query, selectedDetail());
    renderTimeline(selectedDetail());
  });
}

/** @param {Query} query */
function refresh(query) {
  const version = `${query.key} ${query.revision} ${state.listings}`;
  const isStale =
    (!query.end || !selectedDetail() || asked.hasFailed) &&
    !document.hidden &&
    Date.now() - asked.at > REFRESH_MS;
  if (asked.isPending || !isUp(query.agent) || (version === asked.version && !isStale)) return;
  asked = { version, at: Date.now(), isPending: true, hasFailed: false };
  request(query.agent, { type: "detail", code: query.code })
    .then((detail) => {
      if (state.queries.has(query.key)) state.loaded = { key: query.key, detail };
    })
    .catch(({ cause }) => {
      if (cause === "item-not-found") removeQuery(query.key);
      // It is asked for again shortly, and the banner says what is wrong meanwhile.
      else asked.hasFailed = true;
    })
    .finally(() => {
      asked.isPending = false;
      changed();
    });
}

/**
 * @param {Query} query
 * @param {Detail | undefined} detail
 */
function renderLines(query, detail) {
  const log = element("conversation");
  const home = element(isTalking(query) ? "talk-place" : "conversation-section");
  if (log.parentElement !== home) home.append(log);
  log.ariaLive = isTalking(query) ? "polite" : "off";
  element("conversation-section").hidden = isTalking(query) || query.team === "user";

  const said = (detail?.lines ?? []).map((line) => ({ ...line, by: speaker(line) }));
  const by = isUp(query.agent) ? "Sending…" : "Not sent yet";
  const pending = (isTalking(query) ? pendingFor(query) : []).map(({ text }) => ({
    voice: "expert",
    by,
    text,
  }));
  const lines = [...said, ...pending].map((line, index) => ({
    key: `${query.code} ${index} ${line.voice}`,
    ...line,
  }));
  /** @param {{voice: string}} line */
  const template = ({ voice }) => (voice === "call" || voice === "result" ? "folded" : "line");
  showList(element("lines"), template, lines, (node, line) => {
    node.dataset.voice = line.voice;
    write(part(node, ".by"), line.by);
    write(part(node, ".text"), line.text);
  });
  log.hidden = lines.length === 0;
  const cut = detail?.is_cut ? "Earlier messages are left out." : "";
  const note = detail?.lines === null ? "You see only the user's last words." : cut;
  write(element("conversation-note"), detail ? note : "Loading…");
}

/** @param {Detail | undefined} detail */
function renderTimeline(detail) {
  /** @type {{key: string, at: string, what: string, team: string | null, people: string[]}[]} */
  const steps = [];
  for (const { at, what, who, team } of detail?.history ?? []) {
    const last = steps.at(-1);
    if (!happened({ what, team, people: [] })) continue;
    if (who && last && last.what === what && last.at === at && last.team === team) last.people.push(who);
    else steps.push({ key: String(steps.length), at, what, team, people: who ? [who] : [] });
  }
  showList(element("timeline"), "happening", steps, (node, step) => {
    write(part(node, "time"), clock(step.at));
    write(part(node, "span"), happened(step));
  });
}
