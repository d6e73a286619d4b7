// A team's saved answers: the view that lists them, and the dialog that saves or edits one.

import { request } from "../connection/gateway.js";
import { changed, isLoading, isUp, now, onChange, SAVED_VIEW, state } from "../state.js";
import {
  child,
  clearContent,
  closeAndClear,
  element,
  find,
  input,
  onSearch,
  renderList,
  setOptions,
  setText,
} from "../ui/dom.js";
import { sourceLabel, teamChoices } from "../ui/format.js";
import { toast } from "../ui/notifications.js";

/** @import { Query } from "../state.js" */
/** @import { Acted, Saved, Wording } from "../wire.js" */

const dialog = find(document, "#save", HTMLDialogElement);
const form = find(document, "#save-form", HTMLFormElement);
const [questionBox, answerBox] = ["#save-question", "#save-answer"].map((id) =>
  find(document, id, HTMLTextAreaElement),
);
const teamMenu = find(document, "#saved-team", HTMLSelectElement);

/** @type {{of: string, answers?: (Saved & {key: string})[], hasMore: boolean, problem: string}} */
let list = { of: "", hasMore: false, problem: "" };
let text = "";
/** The team whose saved answer is in the dialog, as "agent/team". */
let editedTeam = "";

export function mountSaved() {
  onSearch("saved-search", (typed) => {
    text = typed;
    changed();
  });
  teamMenu.onchange = changed;
  element("saved-more").onclick = fetchMore;
  element("saved-new").onclick = () => edit(undefined);
  element("save-cancel").onclick = () => dialog.close();
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  onChange(() => {
    element("saved").hidden = state.selected !== SAVED_VIEW;
    if (state.selected === SAVED_VIEW) render();
    else if (list.of) {
      list = { of: "", hasMore: false, problem: "" };
      clearContent(element("saved"));
    }
    if (editedTeam && !teamChoices("teams").some(([team]) => team === editedTeam)) {
      editedTeam = "";
      closeAndClear(dialog);
    }
  });
}

function render() {
  const options = teamChoices("teams");
  setOptions(teamMenu, options, teamMenu.value || (options[0]?.[0] ?? ""));
  const [agent, team] = teamMenu.value.split("/");
  const of = JSON.stringify([state.me, state.listings, teamMenu.value, text]);
  if (of !== list.of && (!team || isUp(agent))) {
    list = { of, hasMore: false, problem: team || isLoading() ? "" : "You are not on a team." };
    if (team) fetchMore();
  }
  const none = text
    ? "No saved question is like that."
    : "Nothing is saved yet. Tick “Save for reuse” when you answer.";
  setText(
    element("saved-note"),
    list.problem || (list.answers ? (list.answers.length ? "" : none) : "Loading…"),
  );
  element("saved-more").hidden = !list.hasMore;
  renderList(element("shelf"), "saved-answer", list.answers ?? [], (node, saved) => {
    setText(child(node, ".asked"), saved.question);
    setText(child(node, ".text"), saved.answer);
    setText(child(node, ".source"), ...sourceLabel(saved));
    child(node, "button").ariaLabel = `Edit or retire: ${saved.question}`;
    child(node, "button").onclick = () => edit(saved);
  });
}

async function fetchMore() {
  const [own, [agent, team]] = [list, teamMenu.value.split("/")];
  try {
    const { answers, has_more } = await request(agent, {
      type: "shelf",
      team,
      text,
      skip: own.answers?.length ?? 0,
    });
    const all = new Map(
      [...(own.answers ?? []), ...answers].map((saved) => [saved.id, { key: saved.id, ...saved }]),
    );
    Object.assign(own, { answers: [...all.values()], hasMore: has_more, problem: "" });
  } catch (problem) {
    Object.assign(own, { hasMore: true, problem: problem instanceof Error ? problem.message : "" });
  }
  changed();
}

/** @param {Saved | undefined} saved */
function edit(saved) {
  const [agent, team] = teamMenu.value.split("/");
  const id = saved?.id ?? null;
  [editedTeam, dialog.dataset.query] = [teamMenu.value, ""];
  const retire = id
    ? () => request(agent, { type: "retire", id }).then(() => ({ done: true, told: "" }))
    : undefined;
  open(
    team,
    saved ?? { question: "", answer: "", expires: null },
    (wording) => request(agent, { type: "save", team, id, wording }),
    retire,
  );
}

/**
 * Offers to save what this person has answered. Private words are not filled in.
 * @param {Query} query
 */
export function saveFrom({ agent, code, key, team, question, replies }) {
  const own = replies.filter((reply) => reply.by === state.me && reply.taken !== "unused" && !reply.private);
  const current = own.filter(
    ({ id, corrects, text }, at) =>
      text && !own.slice(at + 1).some((later) => later.corrects && [id, corrects].includes(later.corrects)),
  );
  const answer = current.map((reply) => reply.text).join("\n");
  [editedTeam, dialog.dataset.query] = ["", key];
  open(team, { question, answer, expires: null }, (wording) =>
    request(agent, { type: "save_from", code, wording }),
  );
}

/**
 * @param {string} team
 * @param {Wording} wording
 * @param {(wording: Wording) => Promise<Acted>} save
 * @param {() => Promise<Acted>} [retire]
 */
function open(team, wording, save, retire) {
  /** @param {Date} date */
  const day = (date) => date.toLocaleDateString("sv");
  [questionBox.value, answerBox.value] = [wording.question, wording.answer];
  Object.assign(input("save-expires"), {
    value: wording.expires ? day(new Date(wording.expires)) : "",
    min: day(new Date(now())),
  });
  setText(element("save-title"), `Saved answer of the ${team} team`);
  setText(element("save-error"), "");
  setText(element("retire"), "Retire");
  element("retire").hidden = !retire;
  /** @type {(attempt: () => Promise<Acted>, news: string) => Promise<void>} */
  const finish = async (attempt, news) => {
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const { done, told } = await attempt().catch(({ message }) => ({ done: false, told: message }));
    form.ariaBusy = null;
    if (!done) return setText(element("save-error"), told);
    dialog.close();
    toast(news);
    list.of = "";
    changed();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const last = input("save-expires").value;
    const expires = last ? new Date(`${last}T23:59:59`).toISOString() : null;
    finish(() => save({ question: questionBox.value, answer: answerBox.value, expires }), "Saved.");
  };
  element("retire").onclick = () => {
    if (retire && element("retire").textContent !== "Retire") finish(retire, "Retired.");
    else setText(element("retire"), "Erase it for good");
  };
  dialog.showModal();
}
