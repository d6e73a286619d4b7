// The documents beside a query: what the AI searched for and read, and the expert's own search.
// A passage can be put into the answer box.

import { request } from "../connection/gateway.js";
import { changed, isUp, onChange, onRemove, selectedDetail, selectedQuery, state } from "../state.js";
import { child, element, find, input, renderList, setText } from "../ui/dom.js";
import { t } from "../ui/language.js";

/** @import { Query } from "../state.js" */
/** @import { Passage, Search } from "../wire.js" */

const box = find(document, "#answer", HTMLTextAreaElement);

/**
 * This person's own search, for the query with this key. `note` says why it has no result yet.
 * @type {{key: string, searches: Search[], note: string}}
 */
let own = { key: "", searches: [], note: "" };

export function mountDocuments() {
  element("documents-form").onsubmit = (event) => {
    event.preventDefault();
    const query = selectedQuery();
    if (query) search(query, input("documents-text").value.trim() || query.question);
  };
  onRemove((key) => {
    if (own.key === key) forget("");
  });
  onChange(render);
}

/** @param {string} key */
function forget(key) {
  own = { key, searches: [], note: "" };
  input("documents-text").value = "";
}

/**
 * @param {Query} query
 * @param {string} text
 * @param {(search: Search) => boolean} [isWanted]
 */
async function search(query, text, isWanted = () => true) {
  const started = { key: query.key, searches: /** @type {Search[]} */ ([]), note: t("Searching…") };
  own = started;
  changed();
  try {
    const searches = await request(query.agent, { type: "documents", code: query.code, text });
    Object.assign(started, { searches: searches.filter(isWanted), note: "" });
  } catch {
    started.note = t("The documents cannot be searched now. Try again in a moment.");
  }
  changed();
}

function render() {
  const [query, detail] = [selectedQuery(), selectedDetail()];
  const { searches = [], libraries = [] } = detail ?? {};
  element("documents-section").hidden = searches.length + libraries.length === 0;
  element("documents-form").hidden = libraries.length === 0;
  if (own.key !== state.selected) {
    forget(detail ? state.selected : "");
    // The libraries that the AI has not searched, or may not, are searched for the question at once.
    /** @param {string} library */
    const isUnsearched = (library) => searches.every((search) => search.library !== library);
    if (query && !query.end && !query.approval && isUp(query.agent) && libraries.some(isUnsearched))
      search(query, query.question, ({ library }) => isUnsearched(library));
  }
  setText(element("documents-note"), own.note);
  const all = [
    ...own.searches.map((search) => ({ ...search, isOwn: true })),
    ...searches.map((search) => ({ ...search, isOwn: false })),
  ];
  const canInsert = !query?.approval && box.checkVisibility();
  const items = all.map((each, at) => ({
    key: `${state.selected} ${at} ${each.isOwn} ${each.text}`,
    ...each,
  }));
  renderList(element("searches"), "library-search", items, (node, { isOwn, library, text, passages }) => {
    const values = { library, text: text.length > 100 ? `${text.slice(0, 100)}…` : text };
    const searched = isOwn
      ? t("In {library}, for “{text}”", values)
      : t("The AI searched {library} for “{text}”", values);
    setText(
      child(node, ".source"),
      passages.length ? searched : t("{searched}: nothing is close", { searched }),
    );
    const numbered = passages.map((passage, at) => ({ key: String(at), ...passage }));
    renderList(child(node, "ul"), "passage", numbered, (row, passage) => fill(row, passage, canInsert));
  });
}

/**
 * @param {HTMLElement} row
 * @param {Passage} passage
 * @param {boolean} canInsert
 */
function fill(row, { file, heading, text, link }, canInsert) {
  const place = heading ? `${file} › ${heading}` : file;
  setText(child(row, ".asked"), place);
  setText(child(row, ".question"), text);
  const anchor = find(row, "a", HTMLAnchorElement);
  anchor.hidden = !link;
  if (link) anchor.href = link;
  const button = child(row, "button");
  button.hidden = !canInsert;
  button.ariaLabel = t("Insert {place}", { place });
  button.onclick = () => {
    box.value = `${box.value}\n\n${text}\n(${place}${link ? ` <${link}>` : ""})`.trim();
    box.dispatchEvent(new Event("input", { bubbles: true }));
    state.isShortcutMode = false;
    box.focus();
  };
}
