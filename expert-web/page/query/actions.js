// The actions on a query other than answering it, such as claim, pass and transfer. The page only
// chooses which buttons to show. The agent decides whether an action is allowed.

import { request } from "../connection/gateway.js";
import {
  isLiveChat,
  isWaiting,
  now,
  onChange,
  openNext,
  selectedDetail,
  selectedQuery,
  state,
} from "../state.js";
import { saveFrom } from "../team/saved-answers.js";
import { closeAndClear, element, find, setOptions, setText } from "../ui/dom.js";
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
/** Set when the dialog was opened from a lead's board, whose queries are not in `state.queries`. */
let rowCode = "";

/**
 * @param {Query} query
 * @returns {Record<Act, boolean>}
 */
function availableActions(query) {
  const claimer = query.claim?.by ?? state.me;
  const isFree = query.team !== "user" && !query.taken_over_by && claimer === state.me;
  const isOpen = isFree && !query.end;
  const needsOnePerson = (query.approval?.quorum ?? 1) === 1;
  const isRecent =
    !query.end || (query.end.outcome !== "withdrawn" && now() - Date.parse(query.end.at) < HOUR_MS);
  return {
    claim: isOpen && needsOnePerson && !query.claim,
    release: isOpen && Boolean(query.claim),
    follow_up: isOpen && !query.paused,
    take_over: isFree && isRecent && query.via.length === 0 && query.user !== state.me,
    hand_back: isLiveChat(query),
    transfer: isOpen && needsOnePerson,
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
      if (VERBS[verb].title) openActionDialog(query, verb, selectedDetail()?.recipients ?? []);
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
    const offers = query && availableActions(query);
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
 * Closes and clears the dialog if its query has left the lead's board.
 * @param {{code: string}[]} rows
 */
export function closeDialogUnlessListed(rows) {
  if (!rowCode || rows.some(({ code }) => code === rowCode)) return;
  if (dialog.open && !form.ariaBusy) toast("That query is no longer on the team's board.", "warn");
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
    hint,
    error: "",
    "choice-label": choice,
    "text-label": text,
  };
  for (const [id, words] of Object.entries(texts)) setText(element(`act-${id}`), words);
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
  setOptions(menu, verb === "transfer" ? others : TIMES, verb === "transfer" ? "" : TIMES[0][0]);
  menu.required = Boolean(choice);
  box.required = verb === "follow_up";
  // Keep the text if the same dialog is reopened, in case Escape was pressed by mistake.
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
      setText(element("act-error"), problem instanceof Error ? problem.message : "");
    }
    form.ariaBusy = null;
  };
  dialog.showModal();
  // Never focus the submit button, because a stray space would press it.
  (choice ? menu : text ? box : element("act-cancel")).focus();
}
