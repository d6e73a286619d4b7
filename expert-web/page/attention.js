// Getting the expert's attention, and telling the agent once a query has had it.

import { element } from "./dom.js";
import { send } from "./gateway.js";
import { changed, onChange, openQueries, select, selectedQuery, state } from "./state.js";
import { name } from "./words.js";

/** @import { Query } from "./state.js" */

/** @type {Set<string>} */
const seen = new Set();

/** @param {Query} query */
export function announce(query) {
  if (document.hasFocus() || window.Notification?.permission !== "granted") return;
  const title = `${name(query.agent)} asks the ${query.team} team`;
  const notification = new Notification(title, { body: query.question.slice(0, 200), tag: query.key });
  notification.onclick = () => {
    window.focus();
    select(query.key);
  };
}

// A tab left open on an empty desk has shown the query to nobody, so it takes a sign of life.
function noteSeen() {
  const query = selectedQuery();
  if (!query || query.end || seen.has(query.key) || document.hidden) return;
  if (send({ type: "seen", agent: query.agent, code: query.code })) seen.add(query.key);
}

export function watchAttention() {
  for (const sign of ["pointermove", "click", "keydown"]) document.addEventListener(sign, noteSeen);
  element("notify").onclick = () => Notification.requestPermission().then(changed);
  onChange(() => {
    const count = state.me ? openQueries().length : 0;
    document.title = count ? `(${count}) Handraise` : "Handraise";
    element("notify").hidden = window.Notification?.permission !== "default";
  });
}
