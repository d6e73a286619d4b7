// Toasts, sounds and desktop notifications. It also tells the agent when the expert has seen a query.

import { request } from "../connection/gateway.js";
import { changed, isWaiting, onChange, onRemove, select, selectedQuery, state } from "../state.js";
import { child, element, renderList, setText, storedCheckbox } from "./dom.js";
import { headline, originText } from "./format.js";
import { t } from "./language.js";
import { registration } from "./push.js";

/** @import { Query } from "../state.js" */

/** @type {Set<string>} */
const seen = new Set();
const wantsSound = storedCheckbox("sound", false);
/** @type {AudioContext | undefined} */
let audio;
let toastTimer = 0;
/** The key of the query that the toast quotes, if any. */
let quoted = "";
/**
 * The open desktop notifications, by query key.
 * @type {Map<string, Notification>}
 */
const notifications = new Map();
/** What stays on show until it is dismissed, by query key. @type {Map<string, string>} */
const alerts = new Map();

/**
 * Shows a short message for a few seconds. Screen readers announce it too.
 * @param {string} text
 */
export function toast(text, tone = "", key = "") {
  quoted = key;
  setText(element("toast"), text, tone);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(element("toast"), ""), tone ? 8000 : 4000);
}

/**
 * Shows something about a query until this person has dismissed it.
 * @param {string} key
 * @param {string} text
 */
export function alertUntilSeen(key, text) {
  alerts.set(key, text);
  changed();
}

/** @param {string} key */
export function dismissAlert(key) {
  if (alerts.delete(key)) changed();
}

/**
 * Signals a new query, or with `news` something that has happened in one.
 * @param {Query} query
 */
export function announce(query, news = "") {
  const body = headline(query);
  if (wantsSound.checked) chime();
  if (query.key !== state.selected) toast(`${news || t("New")}: ${body}`, "", query.key);
  if (document.hasFocus() || window.Notification?.permission !== "granted") return;
  notify(news || originText(query), { body, tag: query.key, icon: "icon-192.png" }).catch(console.warn);
}

/**
 * A phone shows only a worker's notifications. A push for the same query takes this one's place.
 * Chromium loses track of one that is being shown while the list is read, and could then never close it.
 * So all tabs take turns.
 * @param {string} title
 * @param {NotificationOptions & {tag: string}} options
 */
async function notify(title, options) {
  const worker = await registration();
  await navigator.locks.request("notifications", async () => {
    await worker?.showNotification(title, options);
    for (const shown of (await worker?.getNotifications({ tag: options.tag })) ?? [])
      notifications.set(options.tag, shown);
  });
  // The query may have ended meanwhile.
  changed();
}

function chime() {
  audio ??= new AudioContext();
  audio.resume();
  const [tone, gain, at] = [audio.createOscillator(), audio.createGain(), audio.currentTime];
  tone.frequency.setValueAtTime(660, at).setValueAtTime(880, at + 0.12);
  gain.gain.setValueAtTime(0.15, at).exponentialRampToValueAtTime(0.001, at + 0.5);
  tone.connect(gain).connect(audio.destination);
  tone.start();
  tone.stop(at + 0.5);
}

// Runs on pointer or keyboard input, because nobody may be looking at a tab that is merely open.
function reportSeen() {
  const query = selectedQuery();
  if (!query || query.end || seen.has(query.key) || document.hidden) return;
  seen.add(query.key);
  request(query.agent, { type: "seen", code: query.code }).catch(() => seen.delete(query.key));
}

export function mountNotifications() {
  for (const sign of ["pointermove", "click", "keydown"]) document.addEventListener(sign, reportSeen);
  element("notify").onclick = () => Notification.requestPermission().then(changed);
  wantsSound.addEventListener("change", () => wantsSound.checked && chime());
  onRemove((key) => key === quoted && toast(""));
  onRemove(dismissAlert);
  onChange(() => {
    const items = [...alerts].map(([key, text]) => ({ key, text }));
    renderList(element("alerts"), "alert", items, (node, { key, text }) => {
      setText(child(node, "span"), text);
      child(node, ".dismiss").onclick = () => dismissAlert(key);
      child(node, ".open").onclick = () => {
        dismissAlert(key);
        select(key);
      };
    });
    for (const [key, notification] of notifications) {
      const query = state.queries.get(key);
      if (!(query && isWaiting(query)) && notifications.delete(key)) notification.close?.();
    }
    const count = [...state.queries.values()].filter(isWaiting).length;
    document.title = count ? `(${count}) Handraise` : "Handraise";
    element("notify").hidden = !navigator.serviceWorker || window.Notification?.permission !== "default";
  });
}
