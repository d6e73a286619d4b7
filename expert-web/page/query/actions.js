// The actions on a query other than answering it, such as claim, pass and transfer. The agent decides
// which of them are allowed, and says what would come of them.

import { messageOf, request } from "../connection/gateway.js";
import { isLiveChat, isWaiting, onChange, openNext, selectedDetail, selectedQuery, state } from "../state.js";
import { closeAndClear, element, find, setOptions, setText, submitOnCtrlEnter } from "../ui/dom.js";
import { focusForm } from "../ui/focus.js";
import { name } from "../ui/format.js";
import { t } from "../ui/language.js";
import { toast } from "../ui/notifications.js";
import { keepTyped } from "../ui/typed.js";

/** @import { Query } from "../state.js" */
/** @import { Roster, Verb } from "../wire.js" */
/** @typedef {Exclude<Verb, "save">} Act */
/** @typedef {{agent: string, code: string, question: string, isRow?: boolean}} Subject A query, or a row of a lead's board. */

/** @type {[string, string][]} */
const TIMES = [
  ["5m", t("5 minutes")],
  ["15m", t("15 minutes")],
  ["1h", t("1 hour")],
  ["4h", t("4 hours")],
  ["1d", t("1 day")],
];

/** @type {Record<Act, {done: string, title?: string, hint?: string, choice?: string, text?: string}>} */
const VERBS = {
  claim: { done: t("Claimed. Nobody else is asked for now.") },
  release: { done: t("Released.") },
  hand_back: { done: t("Handed back. The AI knows what you said."), title: t("Hand back to the AI") },
  pass: {
    done: t("Passed."),
    title: t("Pass"),
    text: t("Note for the next person (optional)"),
    hint: t("It goes to others. The user does not see the note."),
  },
  transfer: {
    done: t("Transferred."),
    title: t("Transfer"),
    choice: t("To"),
    text: t("Note (optional)"),
    hint: t("The user does not see the note."),
  },
  more_time: {
    done: t("The user has been told."),
    title: t("Take more time"),
    choice: t("How much more"),
    hint: t("This claims the query, and the user is told."),
  },
  follow_up: {
    done: t("The user has been asked."),
    title: t("Ask the user"),
    text: t("Your question"),
    hint: t("The user sees your name and these words. The clock stands still until they reply."),
  },
  take_over: {
    done: t("The user is talking to you."),
    title: t("Take over"),
    hint: t("You chat with the user under your own name. The AI is silent until you hand back."),
  },
};

const dialog = find(document, "#act", HTMLDialogElement);
const form = find(document, "#act-form", HTMLFormElement);
const menu = find(document, "#act-choice", HTMLSelectElement);
const box = find(document, "#act-text", HTMLTextAreaElement);
/** Set when the dialog was opened from a lead's board, whose queries are not in `state.queries`. */
let rowCode = "";

/**
 * What the card alone says is possible. The agent's list of what it would refuse comes a moment later.
 * @param {Query} query
 * @returns {Record<Act, boolean>}
 */
function availableActions(query) {
  const claimer = query.claim?.by ?? state.me;
  const isFree = query.team !== "user" && !query.taken_over_by && claimer === state.me;
  const isOpen = isFree && !query.end;
  const needsOnePerson = (query.approval?.quorum ?? 1) === 1;
  return {
    claim: isOpen && needsOnePerson && !query.claim,
    release: isOpen && Boolean(query.claim),
    follow_up: isOpen && !query.paused,
    take_over: isFree && query.via.length === 0 && (isOpen || Boolean(selectedDetail())),
    hand_back: isLiveChat(query),
    transfer: isOpen && needsOnePerson,
    pass: isOpen && isWaiting(query),
    more_time: isOpen && !query.paused,
  };
}

/**
 * What to say beforehand, if this action would end the selected query.
 * @param {Act} verb
 */
function warningFor(verb) {
  const { pass_ends_it, hand_back_ends_it } = selectedDetail()?.consequences ?? {};
  if (verb === "pass" && pass_ends_it)
    return t(
      "Nobody else can take this, so it ends, and the user is told that nobody could. They do not see the note.",
    );
  const closes = t("This closes the question, with what you have written to the user as its answer.");
  return verb === "hand_back" && hand_back_ends_it ? closes : "";
}

/** @param {Query} query */
export const openSaveDialog = async (query) => (await import("../team/views.js")).saveFrom(query);

export function mountActions() {
  const verbs = /** @type {Act[]} */ (Object.keys(VERBS));
  for (const verb of verbs)
    element(verb).onclick = () => {
      const query = selectedQuery();
      if (!query) return;
      if (VERBS[verb].hint || warningFor(verb))
        openActionDialog(query, verb, selectedDetail()?.recipients ?? []);
      else act(query, verb, "").then(focusForm, (problem) => toast(problem.message, "bad"));
    };
  element("save-answer-of").onclick = () => {
    const query = selectedQuery();
    if (query) openSaveDialog(query);
  };
  submitOnCtrlEnter(form);
  onChange(() => {
    const query = selectedQuery();
    const [offers, refused] = [query && availableActions(query), selectedDetail()?.refused];
    for (const verb of verbs) element(verb).hidden = !offers?.[verb] || Boolean(refused?.includes(verb));
    const hasAnswered = query?.replies.some(({ by, taken }) => by === state.me && taken !== "unused");
    element("save-answer-of").hidden = !(
      hasAnswered &&
      query?.kind === "question" &&
      query.team !== "user" &&
      !query.is_saved
    );
    element("actions").hidden =
      verbs.every((verb) => element(verb).hidden) && element("save-answer-of").hidden;
    // What these do depends on the details.
    for (const id of ["#transfer", "#pass"])
      find(document, id, HTMLButtonElement).disabled = !selectedDetail();
  });
}

/**
 * @param {Subject} subject
 * @param {Act} verb
 * @param {string} text
 */
async function act({ agent, code }, verb, text) {
  const { done, told } = await request(agent, { type: "act", code, verb, text });
  if (!done) throw new Error(told);
  toast(VERBS[verb].done);
  const query = selectedQuery();
  if (query?.code === code && !isWaiting(query)) openNext();
}

/**
 * Closes and clears the dialog if its query has left the lead's board.
 * @param {{code: string}[]} rows
 */
export function closeDialogUnlessListed(rows) {
  if (!rowCode || rows.some(({ code }) => code === rowCode)) return;
  if (dialog.open && !form.ariaBusy) toast(t("That query is no longer on the team's board."), "warn");
  rowCode = "";
  closeAndClear(dialog);
}

/**
 * Opens the dialog for an action. It applies to this query even if the selection changes meanwhile.
 * @param {Subject} subject
 * @param {Act} verb
 * @param {Roster[]} recipients
 * @param {() => void} [then]
 */
export function openActionDialog(subject, verb, recipients, then = focusForm) {
  const { title = "", hint = "", choice = "", text = "" } = VERBS[verb];
  const texts = {
    title,
    verb: title,
    subject: subject.question.slice(0, 200),
    hint: warningFor(verb) || hint,
    error: "",
    "choice-label": choice,
    "text-label": text,
  };
  for (const [id, words] of Object.entries(texts)) setText(element(`act-${id}`), words);
  element("act-choice-field").hidden = !choice;
  element("act-text-field").hidden = !text;
  const people = recipients.flatMap(({ team, members }) =>
    members.map((member) => [`${member}/${team}`, `${name(member, true)} (${team})`]),
  );
  const teams = recipients.map(({ team }) => [team, t("The {team} team", { team })]);
  const others = /** @type {[string, string][]} */ ([["", t("Choose…")], ...teams, ...people]);
  setOptions(menu, verb === "transfer" ? others : TIMES, verb === "transfer" ? "" : TIMES[0][0]);
  menu.required = Boolean(choice);
  box.required = verb === "follow_up";
  box.value = "";
  const forgetTyped = keepTyped(form, `${subject.agent}/${subject.code} ${verb}`, subject.isRow);
  element("act-cancel").onclick = () => {
    forgetTyped();
    dialog.close();
  };
  rowCode = subject.isRow ? subject.code : "";
  dialog.dataset.query = subject.isRow ? "" : `${subject.agent}/${subject.code}`;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await act(subject, verb, `${choice ? menu.value : ""} ${text ? box.value : ""}`.trim());
      forgetTyped();
      closeAndClear(dialog);
      then();
    } catch (problem) {
      setText(element("act-error"), messageOf(problem));
    }
    form.ariaBusy = null;
  };
  dialog.showModal();
  // Never focus the submit button, because a stray space would press it.
  (choice ? menu : text ? box : element("act-cancel")).focus();
}
