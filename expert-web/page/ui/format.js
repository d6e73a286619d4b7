// Formats names, times and the states of a query as text for people.

import { isLiveChat, now, selectedQuery, state } from "../state.js";
import { language, locale, t } from "./language.js";

/** @import { Query } from "../state.js" */
/** @import { Line, Reply, Saved } from "../wire.js" */
/** @typedef {[text: string, tone: string]} Label */

/**
 * What someone is called. With no name, it is the start of their address, or all of it.
 * @param {string} address
 */
export function name(address, isWhole = false) {
  // In other languages the verb would have to change with it.
  if (address === state.me && language === "en") return "you";
  const query = selectedQuery();
  const known = state.names.get(address) ?? state.agents.get(address)?.agent_name;
  if (known || (query?.user === address && query.user_name)) return known || String(query?.user_name);
  const [, kind, id] = address.match(/^(visitor|site-user|client):(.*)$/) ?? [];
  if (kind === "visitor") return t("visitor {id}", { id: id.slice(0, 4) });
  if (kind === "client") return t("{name} (client)", { name: decodeURIComponent(id) });
  if (kind) return t("{name} (site user)", { name: decodeURIComponent(id) });
  return isWhole ? address : address.split("@")[0];
}

/** @param {Query} query */
export const userName = (query) => query.user_name ?? name(query.user);

/** @param {string[]} jids */
export const names = (jids) => new Intl.ListFormat(locale).format(jids.map((jid) => name(jid)));

/** @param {string} text */
export const capital = (text) => text.replace(/^y(?=ou\b)/, "Y");

/** @param {Query} query */
export const headline = ({ question }) => question.slice(0, 200);

/** @param {Query} query */
export function originText(query) {
  const { agent, team, user, via } = query;
  const who = query.for_person || via.at(-1) === user ? userName(query) : name(agent);
  if (team === "user") return t("{who} asks you", { who });
  return query.for_person
    ? t("{who} asks for a person on the {team} team", { who, team })
    : t("{who} asks the {team} team", { who, team });
}

export const RUN_ENDINGS = {
  done: t("The tool ran"),
  failed: t("The tool failed"),
  unknown: t("It is not known whether the tool ran"),
};

/** @type {Record<string, string>} */
export const KINDS = {
  question: t("Question"),
  approval: t("Approval"),
  selection: t("Selection"),
  correction: t("Correction"),
  feedback: t("Feedback"),
  form: t("Form"),
};

const REPLY_LABELS = {
  answer: t("Answered"),
  late: t("Answered late"),
  addition: t("Added"),
  correction: t("Corrected"),
  approval: t("Approved"),
  rejection: t("Rejected"),
  edit: t("Approved with these changes"),
};

export const NOTES = {
  pass: t("Passed on it"),
  unable: t("An AI agent, with no answer"),
  transfer: t("Handed it on"),
  follow_up: t("Asked the user"),
  reply: t("The user's reply"),
};

/** @param {string} time */
export function formatTime(time, hasDay = new Date(time).toDateString() !== new Date(now()).toDateString()) {
  return new Date(time).toLocaleString(
    locale,
    hasDay ? { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" } : { timeStyle: "short" },
  );
}

/** @param {string} time */
export const formatDay = (time) => new Date(time).toLocaleDateString(locale, { dateStyle: "medium" });

/** @param {number | null} seconds */
export function formatDuration(seconds) {
  if (seconds === null) return "–";
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const [large, small, units] =
    whole < 3600 ? [whole / 60, whole % 60, "ms"] : [whole / 3600, Math.floor(whole / 60) % 60, "hm"];
  return `${Math.floor(large)}${units[0]}${small ? ` ${small}${units[1]}` : ""}`;
}

/** @param {string} time */
export const formatDateTime = (time) =>
  new Date(time).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });

/**
 * The time left, or how the query ended.
 * @param {Query} query
 * @returns {Label}
 */
export function statusLabel(query) {
  const { end } = query;
  if (isLiveChat(query)) return [t("Live chat"), "good"];
  const late = query.replies.find(({ taken }) => taken === "late");
  if (late) return [t("Answered late by {who}", { who: name(late.by) }), "warn"];
  switch (end?.outcome) {
    case undefined:
      return timeLeft(query);
    case "answered":
      return [t("Answered by {who}", { who: name(end.by) }), "good"];
    case "approved":
      return [t("Approved by {who}", { who: names(end.by) }), "good"];
    case "modified":
      return [t("Edited by {who}", { who: name(end.by) }), "good"];
    case "rejected":
      return [t("Rejected by {who}", { who: name(end.by) }), "bad"];
    case "timed_out":
      return [t("Timed out"), "warn"];
    case "undeliverable":
      return [t("Nobody could take it"), "bad"];
    default:
      return [t("Withdrawn"), ""];
  }
}

/**
 * @param {{deadline: string, paused: boolean}} query
 * @returns {Label}
 */
export function timeLeft({ deadline, paused }) {
  const seconds = Math.ceil((Date.parse(deadline) - now()) / 1000);
  if (paused) return [t("Clock stopped"), ""];
  if (seconds <= 0) return [t("Time is up"), "bad"];
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return [t("{count} days left", { count: Math.floor(hours / 24) }), ""];
  if (hours >= 1) return [t("{time} left", { time: `${hours} h ${minutes % 60} min` }), ""];
  return [
    t("{time} left", { time: `${minutes}:${String(seconds % 60).padStart(2, "0")}` }),
    seconds <= 60 ? "bad" : "",
  ];
}

/**
 * @param {Query} query
 * @returns {Label}
 */
export function urgency({ urgency }) {
  if (urgency === "high") return [t("High urgency"), "bad"];
  return [urgency === "low" ? t("Low urgency") : t("Normal urgency"), ""];
}

/**
 * Says how the agent used a reply.
 * @param {Reply} reply
 * @returns {Label}
 */
export function replyLabel({ taken, private: isPrivate, agent, by }) {
  if (agent && taken !== "unused") return [t("An AI agent's answer, not a person's"), ""];
  if (taken === "unused") return [t("Not passed on: the query had ended"), "warn"];
  if (by !== state.me) return [REPLY_LABELS[taken], ""];
  const got = {
    answer: t("✓ The agent got it"),
    late: t("✓ The agent got it as a late answer"),
    addition: t("✓ The agent got it as an addition"),
    correction: t("✓ The agent got it as a correction"),
    approval: t("✓ The agent got it: approved"),
    rejection: t("✓ The agent got it: rejected"),
    edit: t("✓ The agent got it: approved with these changes"),
  }[taken];
  return [isPrivate ? t("{got}, in private", { got }) : got, "good"];
}

/**
 * @param {Query} query
 * @param {boolean} isPrivate
 */
export function visibilityText({ relay, team, takes_private, taken_over_by, approval }, isPrivate) {
  if (team === "user") return "";
  if (taken_over_by === state.me) return t("The user sees your name and your words at once.");
  if (isPrivate && takes_private)
    return t(
      "The user will see your name and the AI's reply. Your words are not quoted, but the AI may use or paraphrase them.",
    );
  if (approval && relay !== "summary")
    return t("The user will see your name and your decision, with your reason if you reject.");
  if (relay === "summary" && !takes_private) return t("The user will see your name, but not your words.");
  if (relay === "summary")
    return t("The user will see your name and the AI's summary, or your words if the AI is down.");
  return t("The user will see your name and your words.");
}

/** @param {Query} query */
export function endingText({ end, replies, approval, taken_over_by }) {
  if (taken_over_by) return "";
  if (end?.outcome === "withdrawn") {
    const causes = {
      cancelled: t("The user cancelled this query."),
      retracted: t("The agent withdrew this query."),
      reconfigured: t("Its team, tool or workflow is no longer in the config."),
      restored: t("A backup was restored, so it was asked again as a new query."),
    };
    return causes[end.cause];
  }
  if (end?.outcome === "modified" && end.successor)
    return t("The edit needs the others' approval, as query {successor}.", end);
  if (end?.outcome !== "timed_out" && end?.outcome !== "undeliverable") return "";
  const isLate = end.outcome === "timed_out";
  if (approval)
    return isLate
      ? t("It was not approved in time, and can no longer be.")
      : t("Too few people were left to approve it, so it has ended.");
  if (replies.length) return "";
  return isLate
    ? t("No person answered in time. An answer will still reach the user, marked late.")
    : t("Nobody was left to ask, so it has ended. An answer will still reach the user, marked late.");
}

/** @param {Query} query */
export function recommendationText({ recommendation }) {
  if (!recommendation) return "";
  return recommendation.reason
    ? t("The AI recommends: {text}. Its reason: {reason}", recommendation)
    : t("The AI recommends: {text}", recommendation);
}

/**
 * Says who else is working on a query, in a few words or as a sentence.
 * @param {Query} query
 * @param {boolean} isBrief
 */
export function collaboratorsText({ end, claim, holders, seen_by, taken_over_by, paused }, isBrief) {
  const [others, viewers] = [holders, seen_by].map((people) => people.filter((jid) => jid !== state.me));
  if (taken_over_by && taken_over_by !== state.me)
    return t("{who} is talking to the user", { who: name(taken_over_by) }) + (isBrief ? "" : ".");
  if (end || taken_over_by) return "";
  if (claim?.by === state.me && paused)
    return isBrief
      ? t("Waiting for the user")
      : t("You have claimed this, and are waiting for the user's reply.");
  if (claim && isBrief) return t("Claimed by {who}", { who: name(claim.by) });
  if (claim?.by === state.me)
    return t("You have claimed this until {time}.", { time: formatTime(claim.until) });
  if (claim) return t("{who} has claimed this. You can still answer.", { who: name(claim.by) });
  if (!holders.includes(state.me))
    return isBrief
      ? t("With others")
      : t("This is now with {who}. You can still answer.", { who: names(others) || t("others") });
  if (isBrief || others.length === 0) return "";
  const seen = viewers.length ? t("Seen by {who}.", { who: names(viewers) }) : "";
  return `${t("Also with {who}.", { who: names(others) })} ${seen}`.trim();
}

/** @param {Line} line */
export function speaker(line) {
  const who = capital(name(line.name));
  return {
    user: who,
    expert: who,
    model: t("AI"),
    call: t("Called {name}", line),
    result: t("Result of {name}", line),
  }[line.voice];
}

/**
 * A line of the timeline, or nothing for a step that is of no interest there.
 * @param {{what: string, team: string | null, reason?: string, people: string[]}} step
 */
export function timelineText({ what, team, reason, people }) {
  const values = { who: names(people), team };
  /** @type {Record<string, string>} */
  const sentences = {
    asked: t("Asked {who}", values),
    mailed: t("Mailed {who}", values),
    seen: t("{who} saw it", values),
    bounced: t("Could not reach {who}", values),
    waiting: t("Waited for the {team} team", values),
    reminded: t("Reminded {who}", values),
    escalated: t("Escalated to the {team} team", values),
    claimed: t("{who} claimed it", values),
    released: t("{who} released it", values),
    claim_lapsed: t("The claim lapsed"),
    passed: t("{who} passed", values),
    revoked: t("{who} left the team", values),
    transferred: t("{who} handed it to the {team} team", values),
    extended: t("{who} took more time", values),
    followed_up: t("{who} asked the user", values),
    taken_over: t("{who} took over the chat", values),
    handed_back: t("Handed back to the AI"),
    vote: t("{who} voted to approve", values),
    answered: t("{who} answered", values),
    approved: t("Approved"),
    modified: t("{who} approved it with edits", values),
    rejected: t("{who} rejected it", values),
    timed_out: t("Timed out"),
    undeliverable: t("Nobody could take it"),
    withdrawn: t("Withdrawn"),
    late_answer: t("{who} answered late", values),
    addition: t("{who} added to the answer", values),
    correction: t("{who} corrected the answer", values),
    vote_withdrawn: t("{who} took their approval back", values),
  };
  /** @type {Record<string, string>} */
  const reasons = {
    answered_last: t("Asked {who}, who last answered this user", values),
    only_one: t("Asked {who}, since nobody else was as available", values),
    new: t("Asked {who}, who has had few queries so far", values),
    turn: t("Asked {who}, whose turn it was among the quickest", values),
    similar_questions: t("Asked {who}, who has answered similar questions", values),
    less_busy: t("Asked {who}, since quicker colleagues were busy", values),
    quick_at_this_hour: t("Asked {who}, who is quick at this hour", values),
    quickest: t("Asked {who}, who usually answers soonest", values),
  };
  return capital(reasons[reason ?? ""] ?? sentences[what] ?? "");
}

/**
 * @param {Saved} saved
 * @returns {Label}
 */
export function sourceLabel({ author, saved_at, expires }) {
  const day = formatDay(saved_at);
  const source = author
    ? t("Saved by {who} on {day}", { who: name(author), day })
    : t("Imported on {day}", { day });
  if (!expires) return [source, ""];
  return Date.parse(expires) > now()
    ? [t("{source}, until {day}", { source, day: formatDay(expires) }), ""]
    : [t("{source}. Expired on {day}", { source, day: formatDay(expires) }), "warn"];
}

/**
 * The teams that this person is on, or leads, as the options of a menu.
 * @param {"teams" | "leads" | "reviews"} role
 * @returns {[value: string, text: string][]}
 */
export function teamChoices(role) {
  /** @type {(agent: string, team: string) => [string, string]} */
  const option = (agent, team) => [
    `${agent}/${team}`,
    state.agents.size > 1 ? `${team} (${name(agent)})` : team,
  ];
  return [...state.agents].flatMap(([agent, standing]) => standing[role].map((team) => option(agent, team)));
}

/** @param {string} text */
export const oneLine = (text) => text.trim().replace(/\s+/g, " ");
