// In the lead's view: the gaps in what a team has saved, and what its experts have overruled.

import { notDone, request } from "../connection/gateway.js";
import { child, closeAndClear, element, find, renderList, setText } from "../ui/dom.js";
import { formatDay, formatDuration, name } from "../ui/format.js";
import { plural, t } from "../ui/language.js";
import { toast } from "../ui/notifications.js";
import { editDraft, editSaved } from "./saved-answers.js";

/** @import { Gap, Gaps, GivenAnswer, Overruled, Review, Settlement } from "../wire.js" */
/** @typedef {{agent: string, team: string, reload: () => void}} Subject Whose gaps they are, and how to fetch them again. */

const dialog = find(document, "#save", HTMLDialogElement);
/** @type {string[]} The queries whose words are in the dialog, if it holds a draft. */
let drafted = [];
dialog.addEventListener("close", () => {
  if (drafted.length) closeAndClear(dialog);
  drafted = [];
});

/**
 * @param {Subject} subject
 * @param {Gaps | undefined} report
 */
export function renderGaps(subject, report) {
  const { gaps = [], reviews = [], is_cut = false } = report ?? {};
  /** @type {<T extends {queries: string[]}>(item: T) => T & {key: string}} */
  const keyed = (item) => ({ ...item, key: item.queries[0] });
  element("gaps-section").hidden = !report;
  element("reviews-section").hidden = reviews.length === 0;
  setText(
    element("gaps-note"),
    gaps.length
      ? t("People answered these because nothing was found. The one that interrupted them most comes first.")
      : t("None in this period. Questions that people answer because nothing was found will appear here."),
  );
  setText(element("gaps-cut"), is_cut ? t("More will appear as you deal with these.") : "");
  renderList(element("gaps"), "gap", gaps.map(keyed), (node, gap) => renderGap(subject, node, gap));
  renderList(element("reviews"), "flagged", reviews.map(keyed), (node, review) =>
    renderReview(subject, node, review),
  );
  // A user may have been forgotten, or another lead may have settled the gap. A cut list cannot tell.
  const listed = new Set(gaps.flatMap((gap) => gap.queries));
  if (report && !is_cut && drafted.some((code) => !listed.has(code))) {
    dialog.close();
    toast(t("That gap has changed, so its draft was closed."));
  }
}

/**
 * @param {Subject} subject
 * @param {string[]} queries
 * @param {Settlement} settlement
 */
const settle = ({ agent, team }, queries, settlement) =>
  request(agent, { type: "settle", team, queries, settlement });

/**
 * Has a button of an item settle that item's queries.
 * @param {Subject} subject
 * @param {HTMLElement} node
 * @param {string[]} queries
 * @param {string} button
 * @param {Settlement} settlement
 */
function settleOnClick(subject, node, queries, button, settlement) {
  child(node, button).onclick = async () => {
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    const { done, told } = await settle(subject, queries, settlement).catch(notDone);
    node.ariaBusy = null;
    toast(done && settlement.type === "save" ? t("Saved.") : told, done ? "" : "bad");
    subject.reload();
  };
}

/**
 * @param {Subject} subject
 * @param {HTMLElement} node
 * @param {Gap} gap
 */
function renderGap(subject, node, { queries, interruptions, waited_seconds, answers, questions, draft }) {
  const [question, ...others] = questions;
  const wording = { question, answer: draft ?? "", expires: null };
  setText(child(node, ".cost"), plural(interruptions, "{count} interruption", "{count} interruptions"));
  setText(
    child(node, ".source"),
    plural(queries.length, "Asked once. Users waited {time}.", "Asked {count} times. Users waited {time}.", {
      time: formatDuration(waited_seconds),
    }),
  );
  setText(child(node, ".asked"), question);
  renderList(
    child(node, ".phrasings"),
    "phrasing",
    others.map((key) => ({ key })),
    (item, { key }) => setText(item, key),
  );
  setText(child(node, ".draft"), draft ?? t("None of the answers can be reused, so there is no draft."));
  child(node, ".draft").classList.toggle("muted", !draft);
  renderAnswers(node, answers);
  child(node, ".approve").hidden = !draft;
  setText(child(node, ".edit"), draft ? t("Edit") : t("Write an answer"));
  for (const button of node.querySelectorAll("button"))
    button.ariaLabel = `${button.textContent}: ${question}`;
  settleOnClick(subject, node, queries, ".approve", { type: "save", wording, others });
  settleOnClick(subject, node, queries, ".dismiss", { type: "dismiss" });
  child(node, ".edit").onclick = () => {
    drafted = queries;
    editDraft(`${subject.agent}/${subject.team}`, wording, {
      key: `gap ${queries[0]}`,
      isInLeadView: true,
      others,
      save: (wording, others) => settle(subject, queries, { type: "save", wording, others }),
      after: subject.reload,
    });
  };
}

/**
 * @param {Subject} subject
 * @param {HTMLElement} node
 * @param {Review} review
 */
function renderReview(subject, node, { queries, sources, answers }) {
  setText(child(node, ".cost"), plural(queries.length, "Overruled once", "Overruled {count} times"), "warn");
  renderList(
    child(node, ".sources"),
    "overruled",
    sources.map((source, at) => ({ key: `${at} ${source.type}`, source })),
    (item, { source }) => renderSource(subject, item, source),
  );
  renderAnswers(node, answers);
  settleOnClick(subject, node, queries, ".unrelated", { type: "unrelated" });
  settleOnClick(subject, node, queries, ".dismiss", { type: "dismiss" });
}

/**
 * @param {Subject} subject
 * @param {HTMLElement} node
 * @param {Overruled} source
 */
function renderSource({ agent, team, reload }, node, source) {
  const link = find(node, "a", HTMLAnchorElement);
  setText(child(node, ".text"), source.text);
  child(node, "button").hidden = source.type !== "saved";
  link.hidden = source.type !== "passage" || !/^https?:/.test(source.link ?? "");
  if (source.type === "passage") {
    setText(child(node, ".source"), t("Passage of {library}: {file}", source));
    setText(child(node, ".asked"), source.heading);
    if (!link.hidden) link.href = source.link ?? "";
    return;
  }
  setText(
    child(node, ".source"),
    source.was_given ? t("Saved answer, given to the user") : t("Saved answer, shown to the AI"),
  );
  setText(child(node, ".asked"), source.question);
  child(node, "button").onclick = () =>
    request(agent, { type: "phrased", id: source.id }).then(
      (saved) => editSaved(`${agent}/${team}`, saved, reload),
      ({ cause, message }) => (cause === "item-not-found" ? reload() : toast(message, "bad")),
    );
}

/**
 * @param {HTMLElement} node
 * @param {GivenAnswer[]} answers
 */
function renderAnswers(node, answers) {
  const items = answers.map((answer) => ({ key: answer.query, ...answer }));
  renderList(child(node, ".answers"), "given-answer", items, (item, { question, by, at, text }) => {
    setText(child(item, ".to"), question);
    setText(child(item, ".text"), text ?? t("The answer was private."));
    child(item, ".text").classList.toggle("muted", text === null);
    setText(child(item, ".source"), t("Answered by {who} on {day}", { who: name(by), day: formatDay(at) }));
  });
}
