// What can be done with a query short of answering it. The buttons only offer; the agent decides.

import { request } from "../connection/gateway.js";
import {
  isTalking,
  isWaiting,
  now,
  onChange,
  openNext,
  selectedDetail,
  selectedQuery,
  state,
} from "../state.js";
import { saveFrom } from "../team/saved-answers.js";
import { choices, discard, element, find, write } from "../ui/dom.js";
import { toast } from "../ui/notifications.js";
import { focusForm } from "./answer-form.js";

/** @import { Query } from "../state.js" */
/** @import { Roster, Verb } from "../wire.js" */
/** @typedef {Exclude<Verb, "save">} Act */
/** @typedef {{agent: string, code: string, question: string, isRow?: boolean}} Subject A query, or a row of a lead's board. */

const HOUR_MS = 3_600_000;
/** @type {[string, string][]} */
const TIMES = [
  ["5m", "5 minutes"],
  ["15m", "15 minutes"],
  ["1h", "1 hour"],
  ["4h", "4 hours"],
  ["1d", "1 day"],
];

/** @type {Record<Act, {done: string, title?: string, hint?: string, choice?: string, text?: string}>} */
const VERBS = {
  claim: { done: "Claimed. Nobody else is asked for now." },
  release: { done: "Released." },
  hand_back: { done: "Handed back. The AI knows what you said." },
  pass: {
    done: "Passed.",
    title: "Pass",
    text: "Note for the next person (optional)",
    hint: "It goes to others. The user does not see the note.",
  },
  transfer: {
    done: "Transferred.",
    title: "Transfer",
    choice: "To",
    text: "Note (optional)",
    hint: "The user does not see the note.",
  },
  more_time: {
    done: "The user has been told.",
    title: "Take more time",
    choice: "How much more",
    hint: "This claims the query, and the user is told.",
  },
  follow_up: {
    done: "The user has been asked.",
    title: "Ask the user",
    text: "Your question",
    hint: "The user sees your name and these words. The clock stands still until they reply.",
  },
  take_over: {
    done: "The user is talking to you.",
    title: "Take over",
    hint: "You chat with the user under your own name. The AI is silent until you hand back.",
  },
};

const dialog = find(document, "#act", HTMLDialogElement);
const form = find(document, "#act-form", HTMLFormElement);
const menu = find(document, "#act-choice", HTMLSelectElement);
const box = find(document, "#act-text", HTMLTextAreaElement);
/** The code of the board's row that the dialog is for. A lead has no card by which to check it. */
let rowCode = "";

/**
 * @param {Query} query
 * @returns {Record<Act, boolean>}
 */
function offered(query) {
  const claimer = query.claim?.by ?? state.me;
  const isFree = query.team !== "user" && !query.taken_over_by && claimer === state.me;
  const isOpen = isFree && !query.end;
  const isOnes = (query.approval?.quorum ?? 1) === 1;
  const isRecent =
    !query.end || (query.end.outcome !== "withdrawn" && now() - Date.parse(query.end.at) < HOUR_MS);
  return {
    claim: isOpen && isOnes && !query.claim,
    release: isOpen && Boolean(query.claim),
    follow_up: isOpen && !query.paused,
    take_over: isFree && isRecent && query.via.length === 0 && query.user !== state.me,
    hand_back: isTalking(query),
    transfer: isOpen && isOnes,
    pass: isOpen && isWaiting(query),
    more_time: isOpen && !query.paused,
  };
}

export function mountActions() {
  const verbs = /** @type {Act[]} */ (Object.keys(VERBS));
  for (const verb of verbs)
    element(verb).onclick = () => {
      const query = selectedQuery();
      if (!query) return;
      if (VERBS[verb].title) askHow(query, verb, selectedDetail()?.recipients ?? []);
      else act(query, verb, "").then(focusForm, (problem) => toast(problem.message, "bad"));
    };
  element("save-answer-of").onclick = () => {
    const query = selectedQuery();
    if (query) saveFrom(query);
  };
  element("act-cancel").onclick = () => dialog.close();
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  };
  onChange(() => {
    const query = selectedQuery();
    const offers = query && offered(query);
    for (const verb of verbs) element(verb).hidden = !offers?.[verb];
    const hasAnswered = query?.replies.some(({ by, taken }) => by === state.me && taken !== "unused");
    element("save-answer-of").hidden = !(
      hasAnswered &&
      query?.kind === "question" &&
      query.team !== "user" &&
      !query.is_saved
    );
    element("actions").hidden = !verbs.some((verb) => offers?.[verb]) && element("save-answer-of").hidden;
    find(document, "#transfer", HTMLButtonElement).disabled = !selectedDetail();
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
 * Discards the dialog if it is for a row that the board no longer has.
 * @param {{code: string}[]} rows
 */
export function keepOnlyForRows(rows) {
  if (!rowCode || rows.some(({ code }) => code === rowCode)) return;
  if (dialog.open && !form.ariaBusy) toast("That query is no longer on the team's board.", "warn");
  rowCode = "";
  discard(dialog);
}

/**
 * Opens the dialog, which stays with this query whatever is selected meanwhile.
 * @param {Subject} subject
 * @param {Act} verb
 * @param {Roster[]} recipients
 * @param {() => void} [then]
 */
export function askHow(subject, verb, recipients, then = focusForm) {
  const { title = "", hint = "", choice = "", text = "" } = VERBS[verb];
  const texts = {
    title,
    verb: title,
    subject: subject.question.slice(0, 200),
    hint,
    error: "",
    "choice-label": choice,
    "text-label": text,
  };
  for (const [id, words] of Object.entries(texts)) write(element(`act-${id}`), words);
  element("act-choice-field").hidden = !choice;
  element("act-text-field").hidden = !text;
  const people = recipients.flatMap(({ team, members }) =>
    members.map((member) => [member, `${member} (${team})`]),
  );
  const teams = recipients.map(({ team }) => [team, `The ${team} team`]);
  const others = /** @type {[string, string][]} */ ([
    ["", "Choose…"],
    ...teams,
    ...people.filter(([member]) => member !== state.me || !selectedQuery()),
  ]);
  choices(menu, verb === "transfer" ? others : TIMES, verb === "transfer" ? "" : TIMES[0][0]);
  menu.required = Boolean(choice);
  box.required = verb === "follow_up";
  // What was typed survives a slip of the Escape key.
  const purpose = `${verb} ${subject.code}`;
  if (form.dataset.purpose !== purpose) box.value = "";
  form.dataset.purpose = purpose;
  rowCode = subject.isRow ? subject.code : "";
  dialog.dataset.query = subject.isRow ? "" : `${subject.agent}/${subject.code}`;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await act(subject, verb, `${choice ? menu.value : ""} ${text ? box.value : ""}`.trim());
      box.value = "";
      dialog.close();
      then();
    } catch (problem) {
      write(element("act-error"), problem instanceof Error ? problem.message : "");
    }
    form.ariaBusy = null;
  };
  dialog.showModal();
  // Never the button that does it, which a stray space would press.
  (choice ? menu : text ? box : element("act-cancel")).focus();
}
