// How states and times are put into words.

import { now, state } from "./state.js";

/** @import { Query } from "./state.js" */
/** @import { Reply } from "./wire.js" */
/** @typedef {[text: string, tone: string]} Label */

/** @param {string} jid */
export const name = (jid) => (jid === state.me ? "you" : jid.split("@")[0]);

/** @param {string} time */
export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/**
 * The time left, or how the query ended.
 * @param {Query} query
 * @returns {Label}
 */
export function standing({ end, deadline }) {
  switch (end?.outcome) {
    case undefined:
      return timeLeft(Math.ceil((Date.parse(deadline) - now()) / 1000));
    case "answered":
      return [`Answered by ${name(end.by)}`, "good"];
    case "approved":
      return [`Approved by ${end.by.map(name).join(", ")}`, "good"];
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
 * @param {number} seconds
 * @returns {Label}
 */
function timeLeft(seconds) {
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
 * What became of a reply that the agent has.
 * @param {Reply} reply
 * @returns {Label}
 */
export function fate({ taken, private: isPrivate }) {
  if (taken === "unused") return ["Not passed on: the query had ended", "warn"];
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
export function audience({ relay, team, takes_private }, isPrivate) {
  if (team === "user") return "";
  if (relay === "summary" && !takes_private) return "The user will see your name, but not your words.";
  if (isPrivate) return "The user will see your name and the AI's reply, but not your words.";
  if (relay === "summary")
    return "The user will see your name and the AI's summary, or your words if the AI is down.";
  return "The user will see your name and your words.";
}

/** @param {Query} query */
export function ending({ end, replies, approval }) {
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
  if (approval && !end)
    return approval.quorum > 1
      ? `It has ${approval.votes.length} of the ${approval.quorum} approvals that it needs.`
      : "";
  if (end?.outcome !== "timed_out" && end?.outcome !== "undeliverable") return "";
  if (approval) return "It was not approved in time, and can no longer be.";
  return replies.length
    ? ""
    : "No person answered in time. An answer will still reach the user, marked late.";
}

/** @param {Query} query */
export function advice({ recommendation }) {
  if (!recommendation) return "";
  const { text, reason } = recommendation;
  return `The AI recommends: ${text}${reason ? `. Its reason: ${reason}` : ""}`;
}
