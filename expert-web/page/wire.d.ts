// Generated from the Rust types by: UPDATE_TYPES=1 cargo test -p handraise-expert-web

export type SignIn = { jid: string, password: string, } | { invite: string, };

export type FromPage = { agent: string, } & ({ "type": "answer" } & Answer | { "type": "request", id: number, request: Request, });

export type ToPage = { "type": "pulse", now_ms: number, } | { "type": "link", online: boolean, } | { "type": "agents", agents: Array<string>, } | { "type": "agent", agent: string, status: AgentStatus, } | { "type": "standing", agent: string, standing: Standing, } | { "type": "listing", agent: string, } | { "type": "cards", agent: string, cards: Array<Card>, } | { "type": "listed", agent: string, } | { "type": "push", agent: string, push: Push, } | { "type": "response", id: number, result: unknown, error: string | null, } | { "type": "too_many_tabs" };

export type AgentStatus = "connecting" | "online" | "offline" | "refused";

export type Answer = { 
/**
 * The page makes it, and keeps it when it sends the answer again.
 */
id: string, code: Code, text: string, private: boolean, decision: Decision | null, 
/**
 * It is a line of a take-over, and is not to become the answer if that has ended.
 */
talk: boolean, };

export type Request = { "type": "subscribe" } | { "type": "list", after: string | null, } | { "type": "search", text: string, team: string | null, kind: string | null, after: string | null, } | { "type": "card", code: Code, } | { "type": "detail", code: Code, } | { "type": "seen", code: Code, } | { "type": "act", code: Code, verb: Verb, text: string, } | { "type": "away", away: boolean, } | { "type": "board", team: string, } | { "type": "measure", team: string, since: string, } | { "type": "reuse", team: string, since: string, } | { "type": "shelf", team: string, text: string, skip: number, } | { "type": "save_from", code: Code, wording: Wording, } | { "type": "save", team: string, id: Code | null, wording: Wording, } | { "type": "retire", id: Code, } | { "type": "teams" } | { "type": "ask", code: Code, team: string, arguments: string, is_approval: boolean, } | { "type": "collect", code: Code, } | { "type": "withdraw", code: Code, };

export type Push = { "type": "card", card: Card, } | { "type": "accepted", id: string, } | { "type": "declined", id: string, reason: string, } | { "type": "gone", code: Code, };

export type Standing = { away: boolean, 
/**
 * The teams that they are on, and those that they lead.
 */
teams: Array<string>, leads: Array<string>, 
/**
 * Whether messages to their chat come back, because the server keeps no more for them.
 */
offline_store_full: boolean, };

export type Page = { cards: Array<Card>, 
/**
 * What to pass as `after` for the next page, if there may be one.
 */
next: string | null, };

export type Acted = { done: boolean, 
/**
 * What happened, or why not, in words for the person.
 */
told: string, };

export type Detail = { 
/**
 * Null if this person may not see the conversation.
 */
lines: Array<Line> | null, 
/**
 * Whether it began before the first of them.
 */
is_cut: boolean, history: Array<Happening>, 
/**
 * Whom it can be transferred to.
 */
recipients: Array<Roster>, 
/**
 * The arguments of its call, for editing.
 */
fields: Array<Field>, 
/**
 * The closest saved answers, and this person's other open queries that ask much the same.
 */
suggestions: Array<Saved>, similar: Array<Code>, };

export type Line = { voice: Voice, 
/**
 * The person who spoke, or the tool.
 */
name: string, text: string, };

export type Voice = "user" | "model" | "expert" | "call" | "result";

export type Roster = { team: string, members: string[], };

export type Field = { name: string, description: string | null, required: boolean, 
/**
 * Whether it takes only strings.
 */
is_text: boolean, 
/**
 * All that it can be, if the schema lists that.
 */
choices: Array<string>, value: string | null, };

export type Board = { rows: Array<Row>, 
/**
 * Whether there are more.
 */
is_cut: boolean, target_seconds: number | null, 
/**
 * Whom they can be reassigned to, this team first.
 */
recipients: Array<Roster>, };

export type Row = { code: Code, question: string, urgency: Urgency, deadline: string, paused: boolean, 
/**
 * Whoever has claimed it, or else all who have it.
 */
holders: string[], is_claimed: boolean, };

export type Code = string;

export type Card = { code: string, 
/**
 * Rises with every change, so that of two cards for one query the newer can be kept.
 */
revision: number, 
/**
 * A [`Kind`], or one that only a later version knows.
 */
kind: string, team: string, user: string, question: string, context: string | null, options: Array<string>, 
/**
 * The text to correct, comment on or approve.
 */
draft: string | null, recommendation: Recommendation | null, approval: Approval | null, 
/**
 * What the user really wrote.
 */
words: string, urgency: Urgency, relay: Relay, 
/**
 * False when the agent has no model that could use a private answer.
 */
takes_private: boolean, opened: string, deadline: string, end: End | null, replies: Array<Reply>, 
/**
 * The user has asked for a person.
 */
for_person: boolean, 
/**
 * The agents that it came through, the user's own first.
 */
via: string[], 
/**
 * Whom an answer is expected from. Of a large team, only some.
 */
holders: string[], 
/**
 * Those of them who have had it on screen.
 */
seen_by: string[], claim: Claim | null, 
/**
 * Its clock stands still, and `deadline` is only the latest that it can become.
 */
paused: boolean, taken_over_by: string | null, notes: Array<Note>, 
/**
 * Whether an answer has been saved from it.
 */
is_saved: boolean, 
/**
 * Whether people's words have been erased from it. A console must then drop its own copies.
 */
is_erased: boolean, };

export type Recommendation = { text: string, reason: string | null, };

export type Approval = { quorum: number, votes: string[], 
/**
 * With none, it is the draft that is to be approved.
 */
call: Call | null, 
/**
 * The arguments that an approver may change. With null they may change anything, and with an
 * empty list nothing, not even a draft.
 */
editable: Array<string> | null, 
/**
 * Set once an approver has changed the request. The rest of the card has the new values.
 */
edit: Edit | null, };

export type Edit = { by: string, changes: Array<Change>, };

export type Change = { name: string, 
/**
 * Null if the edit added the argument.
 */
from: string | null, 
/**
 * Null if the edit removed it.
 */
to: string | null, };

export type Call = { id: string, tool: string, 
/**
 * JSON, whole, with every invisible character escaped.
 */
arguments: string, 
/**
 * Why the model wants it.
 */
reason: string | null, steps: Array<PastStep>, };

export type PastStep = { name: string, result: string, sibling: boolean, };

export type Decision = "approve" | "reject" | "edit";

export type Urgency = "low" | "normal" | "high";

export type Relay = "quote" | "summary" | "verbatim";

export type End = { at: string, } & ({ "outcome": "answered", by: string, } | { "outcome": "approved", by: string[], } | { "outcome": "modified", by: string, successor: string | null, } | { "outcome": "rejected", by: string, } | { "outcome": "timed_out" } | { "outcome": "undeliverable" } | { "outcome": "withdrawn", cause: Withdrawal, });

export type Withdrawal = "cancelled" | "retracted" | "reconfigured";

export type Reply = { 
/**
 * The id of their message. Seeing it here is how a console knows that the agent has it.
 */
id: string | null, by: string, at: string, text: string, 
/**
 * For the agent's eyes only.
 */
private: boolean, taken: Taken, 
/**
 * For a correction, the id of the reply that it replaces. With no text, it takes that back.
 */
corrects: string | null, 
/**
 * Set if it is an agent's, and so never to be shown as a person's.
 */
agent: Source | null, };

export type Taken = "answer" | "late" | "addition" | "correction" | "approval" | "rejection" | "edit" | "unused";

export type Claim = { by: string, until: string, };

export type Note = { by: string, at: string, kind: NoteKind, text: string, };

export type NoteKind = "pass" | "unable" | "transfer" | "follow_up" | "reply";

export type Verb = "claim" | "release" | "pass" | "transfer" | "more_time" | "follow_up" | "take_over" | "hand_back" | "save";

export type Source = { 
/**
 * The text is a witness's, with no model's word in it.
 */
relayed: boolean, witnesses: Array<Witness>, };

export type Witness = { by: string, report: string, };

export type Happening = { at: string, what: string, who: string | null, team: string | null, };

export type Measures = { teams: Array<Figures>, experts: Array<Figures>, 
/**
 * The period in equal parts, if it has a start.
 */
parts?: Array<Part>, };

export type Figures = { name: string, queries: number, answered: number, median_seconds: number | null, p90_seconds: number | null, 
/**
 * Queries that timed out, and that were escalated, while they had them.
 */
timeouts: number, escalations: number, 
/**
 * From 0 to 1. A query that got no answer has missed it.
 */
within_target: number | null, };

export type Part = { start: string, answered: number, timed_out: number, undeliverable: number, withdrawn: number, open: number, median_seconds: number | null, p90_seconds: number | null, };

export type Saved = { id: Code, team: string, question: string, answer: string, 
/**
 * Who last worded it, unless it was imported without a name.
 */
author: string | null, saved_at: string, expires: string | null, };

export type Wording = { question: string, answer: string, expires: string | null, };

export type Shelf = { answers: Array<Saved>, has_more: boolean, };

export type Reuse = { team: string, 
/**
 * How often a model was shown some, and how often it then asked nobody.
 */
offered: number, used: number, 
/**
 * Of those, how often a person was asked soon afterwards all the same.
 */
asked_after: number, 
/**
 * The messages to people that the others spared.
 */
interruptions_avoided: number, 
/**
 * Questions that came more than once, and have no saved answer.
 */
unsaved: Array<Frequent>, };

export type Frequent = { question: string, count: number, };
