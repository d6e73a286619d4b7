// The selected query's conversation and timeline, which are fetched only while it is displayed.
// During a take-over, the conversation moves next to the answer box and serves as the live chat.

import { request } from "../connection/gateway.js";
import { pendingFor } from "../connection/outbox.js";
import {
  changed,
  isLiveChat,
  isUp,
  onChange,
  removeQuery,
  selectedDetail,
  selectedQuery,
  state,
} from "../state.js";
import { child, element, renderList, setText } from "../ui/dom.js";
import { formatTime, speaker, timelineText } from "../ui/format.js";
import { t } from "../ui/language.js";
import { renderImage } from "./images.js";

/** @import { Query } from "../state.js" */
/** @import { Detail } from "../wire.js" */

/** The conversation is polled, because the agent pushes no update when the user or the model writes. */
const REFRESH_MS = 5000;
const AWAITED_IMAGE_MS = 1000;

let lastFetch = { version: "", at: 0, isPending: false, hasFailed: false };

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
  const awaitsImage = selectedDetail()?.lines?.some(({ image }) => image?.state === "awaited");
  const isStale =
    (!query.end || awaitsImage || !selectedDetail() || lastFetch.hasFailed) &&
    !document.hidden &&
    Date.now() - lastFetch.at > (awaitsImage ? AWAITED_IMAGE_MS : REFRESH_MS);
  if (lastFetch.isPending || !isUp(query.agent) || (version === lastFetch.version && !isStale)) return;
  lastFetch = { version, at: Date.now(), isPending: true, hasFailed: false };
  request(query.agent, { type: "detail", code: query.code })
    .then((detail) => {
      if (state.queries.has(query.key)) state.loaded = { key: query.key, detail };
    })
    .catch(({ cause }) => {
      if (cause === "item-not-found") removeQuery(query.key);
      // The next refresh retries. Until then, the banner shows the connection problem.
      else lastFetch.hasFailed = true;
    })
    .finally(() => {
      lastFetch.isPending = false;
      changed();
    });
}

/**
 * @param {Query} query
 * @param {Detail | undefined} detail
 */
function renderLines(query, detail) {
  const log = element("conversation");
  const home = element(isLiveChat(query) ? "talk-place" : "conversation-section");
  if (log.parentElement !== home) home.append(log);
  log.ariaLive = isLiveChat(query) ? "polite" : "off";
  element("conversation-section").hidden =
    isLiveChat(query) || query.team === "user" || detail?.lines?.length === 0;

  const said = (detail?.lines ?? []).map((line) => ({ ...line, by: speaker(line) }));
  const by = isUp(query.agent) ? t("Sending…") : t("Not sent yet");
  const pending = (isLiveChat(query) ? pendingFor(query) : []).map(({ text }) => ({
    voice: "expert",
    by,
    text,
    image: null,
  }));
  const lines = [...said, ...pending].map((line, index) => ({
    key: `${query.code} ${index} ${line.voice}`,
    ...line,
  }));
  /** @param {{voice: string}} line */
  const template = ({ voice }) => (voice === "call" || voice === "result" ? "folded" : "line");
  renderList(element("lines"), template, lines, (node, line) => {
    node.dataset.voice = line.voice;
    setText(child(node, ".by"), line.by);
    setText(child(node, ".text"), line.text);
    if (template(line) === "line") renderImage(node, line.image);
  });
  log.hidden = lines.length === 0;
  const cut = detail?.is_cut ? t("Earlier messages are left out.") : "";
  const note = detail?.lines === null ? t("You see only the user's last words.") : cut;
  setText(element("conversation-note"), detail ? note : t("Loading…"));
}

/** @param {Detail | undefined} detail */
function renderTimeline(detail) {
  /** @type {{key: string, at: string, what: string, team: string | null, reason?: string, people: string[]}[]} */
  const steps = [];
  for (const { at, what, who, team, reason } of detail?.history ?? []) {
    const last = steps.at(-1);
    if (!timelineText({ what, team, people: [] })) continue;
    const isAlike = last?.what === what && last.at === at && last.team === team && last.reason === reason;
    if (who && isAlike) last.people.push(who);
    else steps.push({ key: String(steps.length), at, what, team, reason, people: who ? [who] : [] });
  }
  renderList(element("timeline"), "timeline-entry", steps, (node, step) => {
    setText(child(node, "time"), formatTime(step.at));
    setText(child(node, "span"), timelineText(step));
  });
}
