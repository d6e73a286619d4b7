// Toasts, sounds and desktop notifications. It also tells the agent when the expert has seen a query.

import { request } from "../connection/gateway.js";
import { changed, isWaiting, onChange, onRemove, select, selectedQuery, state } from "../state.js";
import { element, setText, storedCheckbox } from "./dom.js";
import { name } from "./format.js";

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

/** @param {Query} query */
export function announce(query) {
  const title = `${name(query.agent)} asks the ${query.team} team`;
  const body = query.question.slice(0, 200);
  if (wantsSound.checked) chime();
  if (query.key !== state.selected) toast(`New: ${body}`, "", query.key);
  if (document.hasFocus() || window.Notification?.permission !== "granted") return;
  const notification = new Notification(title, { body, tag: query.key });
  notifications.set(query.key, notification);
  notification.onclick = () => {
    window.focus();
    select(query.key);
  };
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
  onChange(() => {
    for (const [key, notification] of notifications) {
      const query = state.queries.get(key);
      if (!(query && isWaiting(query)) && notifications.delete(key)) notification.close?.();
    }
    const count = [...state.queries.values()].filter(isWaiting).length;
    document.title = count ? `(${count}) Handraise` : "Handraise";
    element("notify").hidden = window.Notification?.permission !== "default";
  });
}
