// What colleagues know about the selected query: their notes on it, the AI's on its user, and that user's
// earlier queries.

import { notDone, request } from "../connection/gateway.js";
import { draftOf, saveDraft } from "../connection/outbox.js";
import { onChange, selectedDetail, selectedQuery, state } from "../state.js";
import { child, element, find, renderList, setText, submitOnCtrlEnter } from "../ui/dom.js";
import { capital, formatTime, name } from "../ui/format.js";
import { toast } from "../ui/notifications.js";

const form = find(document, "#comment-form", HTMLFormElement);
const box = find(document, "#comment", HTMLTextAreaElement);

const draftKey = () => `${state.selected} comment`;

export function mountColleagues() {
  submitOnCtrlEnter(form);
  box.oninput = () => saveDraft(draftKey(), { text: box.value, private: false });
  form.onsubmit = async (event) => {
    event.preventDefault();
    const [query, key, text] = [selectedQuery(), draftKey(), box.value];
    if (!query || form.ariaBusy) return;
    form.ariaBusy = "true";
    const adding = request(query.agent, { type: "comment", code: query.code, text });
    const { done, told } = await adding.catch(notDone);
    form.ariaBusy = null;
    if (done) saveDraft(key, { text: draftOf(key).text.replace(text, ""), private: false });
    else toast(told, "bad");
  };
  onChange(render);
}

function render() {
  const query = selectedQuery();
  const { comments = [], earlier = [], user_notes = [] } = selectedDetail() ?? {};
  if (!query) return;
  element("comments-section").hidden = query.user === state.me;
  if (box.value !== draftOf(draftKey()).text) box.value = draftOf(draftKey()).text;
  /** @type {<T>(item: T, at: number) => T & {key: string}} */
  const keyed = (item, at) => ({ ...item, key: String(at) });
  renderList(element("comments"), "line", comments.map(keyed), (node, { by, at, text }) => {
    setText(child(node, ".by"), `${capital(name(by))} · ${formatTime(at)}`);
    setText(child(node, ".text"), text);
  });
  element("user-notes-section").hidden = user_notes.length === 0;
  const notes = user_notes.map((key) => ({ key }));
  renderList(element("user-notes"), "phrasing", notes, (node, { key }) => setText(node, key));
  element("earlier-section").hidden = earlier.length === 0;
  renderList(element("earlier"), "given-answer", earlier.map(keyed), (node, { opened, question, result }) => {
    setText(child(node, ".to"), question);
    setText(child(node, ".text"), result);
    setText(child(node, ".source"), formatTime(opened));
  });
}
