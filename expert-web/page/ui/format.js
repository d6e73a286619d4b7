// Formats names, times and the states of a query as text for people.

import { isLiveChat, now, state } from "../state.js";

/** @import { Query } from "../state.js" */
/** @import { Line, Reply, Saved } from "../wire.js" */
/** @typedef {[text: string, tone: string]} Label */

/** @param {string} address */
export function name(address) {
  const [, kind, id] = address.match(/^(visitor|site-user|client):(.*)$/) ?? [];
  if (kind)
    return kind === "visitor"
      ? `visitor ${id.slice(0, 4)}`
      : `${decodeURIComponent(id)} (${kind.replace("-", " ")})`;
  return address === state.me ? "you" : address.split("@")[0];
}

/** @param {string[]} jids */
export const names = (jids) => new Intl.ListFormat("en").format(jids.map(name));

/** @param {string} text */
const capital = (text) => text.replace(/^you\b/, "You");

/** @type {Record<string, string>} */
export const KINDS = {
  question: "Question",
  approval: "Approval",
  selection: "Selection",
  correction: "Correction",
  feedback: "Feedback",
  form: "Form",
};

const REPLY_LABELS = {
  answer: "Answered",
  late: "Answered late",
  addition: "Added",
  correction: "Corrected",
  approval: "Approved",
  rejection: "Rejected",
  edit: "Approved with these changes",
};

export const NOTES = {
  pass: "Passed on it",
  unable: "An AI agent, with no answer",
  transfer: "Handed it on",
  follow_up: "Asked the user",
  reply: "The user's reply",
};

/** @param {string} time */
export function formatTime(time) {
  const isToday = new Date(time).toDateString() === new Date(now()).toDateString();
  return new Date(time).toLocaleString(
    [],
    isToday ? { timeStyle: "short" } : { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" },
  );
}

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
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/**
 * The time left, or how the query ended.
 * @param {Query} query
 * @returns {Label}
 */
export function statusLabel(query) {
  const { end } = query;
  if (isLiveChat(query)) return ["Live chat", "good"];
  switch (end?.outcome) {
    case undefined:
      return timeLeft(query);
    case "answered":
      return [`Answered by ${name(end.by)}`, "good"];
    case "approved":
      return [`Approved by ${names(end.by)}`, "good"];
    case "modified":
      return [`Edited by ${name(end.by)}`, "good"];
    case "rejected":
      return [`Rejected by ${name(end.by)}`, "bad"];
    case "timed_out":
      return ["Timed out", "warn"];
    case "undeliverable":
      return ["Undeliverable", "bad"];
    default:
      return ["Withdrawn", ""];
  }
}

/**
 * @param {{deadline: string, paused: boolean}} query
 * @returns {Label}
 */
export function timeLeft({ deadline, paused }) {
  const seconds = Math.ceil((Date.parse(deadline) - now()) / 1000);
  if (paused) return ["Clock stopped", ""];
  if (seconds <= 0) return ["Time is up", "bad"];
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return [`${Math.floor(hours / 24)} days left`, ""];
  if (hours >= 1) return [`${hours} h ${minutes % 60} min left`, ""];
  return [`${minutes}:${String(seconds % 60).padStart(2, "0")} left`, seconds <= 60 ? "bad" : ""];
}

/**
 * @param {Query} query
 * @returns {Label}
 */
export function urgency({ urgency }) {
  if (urgency === "high") return ["High urgency", "bad"];
  return [urgency === "low" ? "Low urgency" : "Normal urgency", ""];
}

/**
 * Says how the agent used a reply.
 * @param {Reply} reply
 * @returns {Label}
 */
export function replyLabel({ taken, private: isPrivate, agent, by }) {
  if (agent && taken !== "unused") return ["An AI agent's answer, not a person's", ""];
  if (taken === "unused") return ["Not passed on: the query had ended", "warn"];
  if (by !== state.me) return [REPLY_LABELS[taken], ""];
  const as = {
    answer: "",
    late: " as a late answer",
    addition: " as an addition",
    correction: " as a correction",
    approval: ": approved",
    rejection: ": rejected",
    edit: ": approved with these changes",
  };
  return [`✓ The agent got it${as[taken]}${isPrivate ? ", in private" : ""}`, "good"];
}

/**
 * @param {Query} query
 * @param {boolean} isPrivate
 */
export function visibilityText({ relay, team, takes_private, taken_over_by, approval }, isPrivate) {
  if (team === "user") return "";
  if (taken_over_by === state.me) return "The user sees your name and your words at once.";
  if (isPrivate && takes_private)
    return "The user will see your name and the AI's reply. Your words are not quoted, but the AI may use or paraphrase them.";
  if (approval && relay !== "summary")
    return "The user will see your name and your decision, with your reason if you reject.";
  if (relay === "summary" && !takes_private) return "The user will see your name, but not your words.";
  if (relay === "summary")
    return "The user will see your name and the AI's summary, or your words if the AI is down.";
  return "The user will see your name and your words.";
}

/** @param {Query} query */
export function endingText({ end, replies, approval, taken_over_by }) {
  if (taken_over_by) return "";
  if (end?.outcome === "withdrawn") {
    const causes = {
      cancelled: "The user cancelled this query.",
      retracted: "The agent withdrew this query.",
      reconfigured: "Its team, tool or workflow is no longer in the config.",
    };
    return causes[end.cause];
  }
  if (end?.outcome === "modified" && end.successor)
    return `The edit needs the others' approval, as query ${end.successor}.`;
  if (end?.outcome !== "timed_out" && end?.outcome !== "undeliverable") return "";
  if (approval) return "It was not approved in time, and can no longer be.";
  return replies.length
    ? ""
    : "No person answered in time. An answer will still reach the user, marked late.";
}

/** @param {Query} query */
export function recommendationText({ recommendation }) {
  if (!recommendation) return "";
  const { text, reason } = recommendation;
  return `The AI recommends: ${text}${reason ? `. Its reason: ${reason}` : ""}`;
}

/**
 * Says who else is working on a query, in a few words or as a sentence.
 * @param {Query} query
 * @param {boolean} isBrief
 */
export function collaboratorsText({ end, claim, holders, seen_by, taken_over_by, paused }, isBrief) {
  const [others, viewers] = [holders, seen_by].map((people) => people.filter((jid) => jid !== state.me));
  if (taken_over_by && taken_over_by !== state.me)
    return `${name(taken_over_by)} is talking to the user${isBrief ? "" : "."}`;
  if (end || taken_over_by) return "";
  if (claim?.by === state.me && paused)
    return isBrief ? "Waiting for the user" : "You have claimed this, and are waiting for the user's reply.";
  if (claim && isBrief) return `Claimed by ${name(claim.by)}`;
  if (claim?.by === state.me) return `You have claimed this until ${formatTime(claim.until)}.`;
  if (claim) return `${name(claim.by)} has claimed this. You can still answer.`;
  if (!holders.includes(state.me))
    return isBrief ? "With others" : `This is now with ${names(others) || "others"}. You can still answer.`;
  if (isBrief || others.length === 0) return "";
  return `Also with ${names(others)}.${viewers.length ? ` Seen by ${names(viewers)}.` : ""}`;
}

/** @param {Line} line */
export function speaker(line) {
  const who = capital(name(line.name));
  return {
    user: who,
    expert: who,
    model: "AI",
    call: `Called ${line.name}`,
    result: `Result of ${line.name}`,
  }[line.voice];
}

/**
 * A line of the timeline, or nothing for a step that is of no interest there.
 * @param {{what: string, team: string | null, people: string[]}} step
 */
export function timelineText({ what, team, people }) {
  const who = capital(names(people));
  /** @type {Record<string, string>} */
  const sentences = {
    asked: `Asked ${names(people)}`,
    seen: `${who} saw it`,
    bounced: `Could not reach ${names(people)}`,
    waiting: `Waited for the ${team} team`,
    reminded: `Reminded ${names(people)}`,
    escalated: `Escalated to the ${team} team`,
    claimed: `${who} claimed it`,
    released: `${who} released it`,
    claim_lapsed: "The claim lapsed",
    passed: `${who} passed`,
    revoked: `${who} left the team`,
    transferred: `${who} handed it to the ${team} team`,
    extended: `${who} took more time`,
    followed_up: `${who} asked the user`,
    taken_over: `${who} took over the chat`,
    handed_back: "Handed back to the AI",
    vote: `${who} voted to approve`,
    answered: `${who} answered`,
    approved: "Approved",
    modified: `${who} approved it with edits`,
    rejected: `${who} rejected it`,
    timed_out: "Timed out",
    undeliverable: "Nobody could take it",
    withdrawn: "Withdrawn",
    late_answer: `${who} answered late`,
    addition: `${who} added to the answer`,
    correction: `${who} corrected the answer`,
    vote_withdrawn: `${who} took their approval back`,
  };
  return sentences[what] ?? "";
}

/**
 * @param {Saved} saved
 * @returns {Label}
 */
export function sourceLabel({ author, saved_at, expires }) {
  /** @param {string} time */
  const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });
  const source = `${author ? `Saved by ${name(author)}` : "Imported"} on ${day(saved_at)}`;
  if (!expires) return [source, ""];
  return Date.parse(expires) > now()
    ? [`${source}, until ${day(expires)}`, ""]
    : [`${source}. Expired on ${day(expires)}`, "warn"];
}

/**
 * The teams that this person is on, or leads, as the options of a menu.
 * @param {"teams" | "leads"} role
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

/**
 * @param {number} count
 * @param {string} noun One that takes an "s" in the plural.
 */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
