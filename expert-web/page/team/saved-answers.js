// A team's saved answers: the view that lists them, and the dialog that saves or edits one.

import { messageOf, notDone, request } from "../connection/gateway.js";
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
  submitOnCtrlEnter,
} from "../ui/dom.js";
import { oneLine, sourceLabel, teamChoices } from "../ui/format.js";
import { plural, t } from "../ui/language.js";
import { toast } from "../ui/notifications.js";
import { keepTyped } from "../ui/typed.js";

/** @import { Query } from "../state.js" */
/** @import { Acted, Phrased, Wording } from "../wire.js" */

/**
 * What the dialog offers beside the question and the answer, and what it does.
 * @typedef {object} Saving
 * @property {string} key What is typed is kept under this.
 * @property {boolean} [isInLeadView]
 * @property {string} [read] When the answer had last been saved, as it was opened.
 * @property {string[]} [others] The other phrasings. Without them, the dialog has no box for any.
 * @property {number} [more] How many further phrasings are not among those.
 * @property {(wording: Wording, others: string[]) => Promise<Acted>} save
 * @property {() => Promise<Acted>} [retire]
 * @property {() => void} [after] Runs once the answer is saved or retired.
 */

const YEAR_MS = 366 * 86_400_000;

const dialog = find(document, "#save", HTMLDialogElement);
const form = find(document, "#save-form", HTMLFormElement);
const [questionBox, othersBox, answerBox] = ["#save-question", "#save-others", "#save-answer"].map((id) =>
  find(document, id, HTMLTextAreaElement),
);
const teamMenu = find(document, "#saved-team", HTMLSelectElement);

/** @type {{of: string, answers?: (Phrased & {key: string})[], hasMore: boolean, problem: string}} */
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
  element("saved-new").onclick = () => editSaved(teamMenu.value, undefined);
  submitOnCtrlEnter(form);
  onChange(() => {
    element("saved").hidden = state.selected !== SAVED_VIEW;
    if (state.selected === SAVED_VIEW) render();
    else if (list.of) {
      list = { of: "", hasMore: false, problem: "" };
      clearContent(element("saved"));
    }
    const theirs = [...teamChoices("teams"), ...teamChoices("leads"), ...teamChoices("reviews")];
    if (editedTeam && !theirs.some(([team]) => team === editedTeam)) {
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
    list = { of, hasMore: false, problem: team || isLoading() ? "" : t("You are not on a team.") };
    if (team) fetchMore();
  }
  const none = text
    ? t("No saved question is like that.")
    : t("Nothing is saved yet. Tick “Save for reuse” when you answer.");
  setText(
    element("saved-note"),
    list.problem || (list.answers ? (list.answers.length ? "" : none) : t("Loading…")),
  );
  element("saved-more").hidden = !list.hasMore;
  renderList(element("shelf"), "saved-answer", list.answers ?? [], (node, saved) => {
    setText(child(node, ".asked"), saved.question);
    setText(child(node, ".text"), saved.answer);
    setText(child(node, ".source"), ...sourceLabel(saved));
    child(node, "details").hidden = saved.others.length + saved.more === 0;
    setText(
      child(node, "summary"),
      plural(saved.others.length + saved.more, "{count} other phrasing", "{count} other phrasings"),
    );
    const others = saved.others.map(({ id, question }) => ({ key: id, question }));
    if (saved.more) others.push({ key: "more", question: t("and {count} more", { count: saved.more }) });
    renderList(child(node, ".phrasings"), "phrasing", others, (item, { question }) =>
      setText(item, question),
    );
    child(node, "button").ariaLabel = `${t("Edit or retire")}: ${saved.question}`;
    child(node, "button").onclick = () => editSaved(teamMenu.value, saved);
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
    Object.assign(own, { hasMore: true, problem: messageOf(problem) });
  }
  changed();
}

/**
 * Opens a saved answer for editing, or a new one.
 * @param {string} of The team, as "agent/team".
 * @param {Phrased | undefined} saved
 * @param {() => void} [after] Runs once it is saved or retired.
 */
export function editSaved(of, saved, after) {
  const [agent, team] = of.split("/");
  const { id = null, others = [], more = 0 } = saved ?? {};
  const known = others.map(({ question }) => oneLine(question));
  editDraft(of, saved ?? { question: "", answer: "", expires: null }, {
    key: `saved:${of}/${id}`,
    read: saved?.saved_at,
    others: known,
    more,
    save: async (wording, typed) => {
      const added = typed.filter((question) => !known.includes(question));
      const removed = others.filter((_, at) => !typed.includes(known[at])).map((other) => other.id);
      const replaces = input("save-read").value || null;
      const acted = await request(agent, {
        type: "save",
        team,
        id,
        wording,
        phrasings: { added, removed },
        replaces,
      });
      // A refusal shows what someone else has saved meanwhile, so the next try may replace that.
      if (id && !acted.done)
        await request(agent, { type: "phrased", id }).then(
          ({ saved_at }) => input("save-read").setAttribute("value", saved_at),
          console.warn,
        );
      return acted;
    },
    retire: id ? () => request(agent, { type: "retire_answer", id }) : undefined,
    after,
  });
}

/**
 * Opens an answer of a team for editing. The dialog closes if this person leaves that team.
 * @param {string} of The team, as "agent/team".
 * @param {Wording} wording
 * @param {Saving} how
 */
export function editDraft(of, wording, how) {
  [editedTeam, dialog.dataset.query] = [of, ""];
  open(of.split("/")[1], wording, how);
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
  open(
    team,
    { question, answer, expires: null },
    {
      key: `${key} save`,
      save: (wording) => request(agent, { type: "save_from", code, wording }),
    },
  );
}

/**
 * @param {string} team
 * @param {Wording} wording
 * @param {Saving} how
 */
function open(team, wording, { key, isInLeadView, read = "", others, more = 0, save, retire, after }) {
  /** @param {Date} date */
  const day = (date) => date.toLocaleDateString("sv");
  [questionBox.value, answerBox.value] = [wording.question, wording.answer];
  othersBox.value = (others ?? []).join("\n");
  othersBox.rows = Math.min(8, Math.max(3, (others?.length ?? 0) + 1));
  element("save-others-field").hidden = !others;
  element("save-more").hidden = !more;
  setText(
    element("save-more"),
    plural(
      more,
      "It has {count} more phrasing, for which your changes hold too.",
      "It has {count} more phrasings, for which your changes hold too.",
    ),
  );
  Object.assign(input("save-expires"), {
    value: wording.expires ? day(new Date(wording.expires)) : "",
    min: day(new Date(now())),
    max: day(new Date(Math.max(now() + YEAR_MS, Date.parse(wording.expires ?? "0")))),
  });
  input("save-read").value = read;
  const forgetTyped = keepTyped(form, key, isInLeadView);
  element("save-cancel").onclick = () => {
    forgetTyped();
    dialog.close();
  };
  setText(element("save-title"), t("Saved answer of the {team} team", { team }));
  setText(element("save-error"), "");
  setText(element("retire"), t("Retire"));
  element("retire").hidden = !retire;
  /** @type {(attempt: () => Promise<Acted>, news: string) => Promise<void>} */
  const finish = async (attempt, news) => {
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const { done, told } = await attempt().catch(notDone);
    form.ariaBusy = null;
    if (!done) return setText(element("save-error"), told);
    forgetTyped();
    dialog.close();
    toast(news);
    list.of = "";
    after?.();
    changed();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const last = input("save-expires").value;
    const isUnchanged = wording.expires && last === day(new Date(wording.expires));
    const expires = isUnchanged ? wording.expires : last ? new Date(`${last}T23:59:59`).toISOString() : null;
    const typed = [...new Set(othersBox.value.split("\n").map(oneLine))].filter(Boolean);
    finish(() => save({ question: questionBox.value, answer: answerBox.value, expires }, typed), t("Saved."));
  };
  const count = 1 + (others?.length ?? 0) + more;
  element("retire").onclick = () => {
    if (retire && element("retire").textContent !== t("Retire")) finish(retire, t("Retired."));
    else
      setText(
        element("retire"),
        count > 1 ? t("Erase it and its {count} phrasings", { count }) : t("Erase it for good"),
      );
  };
  dialog.showModal();
}
