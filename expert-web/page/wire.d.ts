// Generated from the Rust types by: UPDATE_TYPES=1 cargo test -p handraise-expert-web

export type SignIn = { jid: string, password: string, } | { invite: string, };

export type FromPage = { agent: string, } & ({ "type": "answer", code: string, id: string, text: string, private: boolean, decision: Decision | null, } | { "type": "seen", code: string, } | { "type": "older", after: string, });

export type ToPage = { "type": "pulse", now_ms: number, } | { "type": "link", online: boolean, } | { "type": "agent", agent: string, status: AgentStatus, } | { "type": "cards", agent: string, cards: Array<Card>, } | { "type": "listed", agent: string, older: string | null, } | { "type": "declined", id: string, reason: string, } | { "type": "too_many_tabs" };

export type AgentStatus = "connecting" | "online" | "offline" | "refused";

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
holders: string[], claim: Claim | null, 
/**
 * Its clock stands still, and `deadline` is only the latest that it can become.
 */
paused: boolean, taken_over_by: string | null, notes: Array<Note>, };

export type Recommendation = { text: string, reason: string | null, };

export type Approval = { quorum: number, votes: string[], 
/**
 * With none, it is the draft that is to be approved.
 */
call: Call | null, };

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
 * Set if it is an agent's, and so never to be shown as a person's.
 */
agent: Source | null, };

export type Taken = "answer" | "late" | "addition" | "correction" | "approval" | "rejection" | "edit" | "unused";

export type Claim = { by: string, until: string, };

export type Note = { by: string, at: string, kind: NoteKind, text: string, };

export type NoteKind = "pass" | "transfer" | "follow_up" | "reply";

export type Verb = "claim" | "release" | "pass" | "transfer" | "more_time" | "follow_up" | "take_over" | "hand_back";

export type Source = { 
/**
 * The text is a witness's, with no model's word in it.
 */
relayed: boolean, witnesses: Array<Witness>, };

export type Witness = { by: string, report: string, };
