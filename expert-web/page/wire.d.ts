// Generated from the Rust types by: UPDATE_TYPES=1 cargo test -p handraise-expert-web

export type SignIn = { jid: string, password: string, } | { invite: string, };

export type FromPage = { agent: string, } & ({ "type": "answer" } & Answer | { "type": "request", id: number, request: Request, });

export type ToPage = { "type": "pulse", now_ms: number, } | { "type": "link", online: boolean, } | { "type": "agents", agents: Array<string>, } | { "type": "agent", agent: string, status: AgentStatus, } | { "type": "standing", agent: string, standing: Membership, } | { "type": "listing", agent: string, } | { "type": "cards", agent: string, cards: Array<Card>, } | { "type": "listed", agent: string, } | { "type": "push", agent: string, push: Push, } | { "type": "response", id: number, result: unknown, error: string | null, } | { "type": "too_many_tabs" };

export type AgentStatus = "connecting" | "online" | "offline" | "refused";

export type Answer = { 
/**
 * The message's id. The page makes it, and reuses it when it sends the answer again.
 */
id: string, code: Code, text: string, private: boolean, decision: Decision | null, 
/**
 * Whether this is a line of a take-over, which must not become the answer if that has ended.
 */
talk: boolean, };

export type Request = { "type": "subscribe" } | { "type": "list", after: string | null, } | { "type": "search", text: string, team: string | null, kind: string | null, after: string | null, } | { "type": "card", code: Code, } | { "type": "detail", code: Code, } | { "type": "documents", code: Code, text: string, } | { "type": "image", code: Code, id: number, offset: number, length: number, } | { "type": "seen", code: Code, } | { "type": "act", code: Code, verb: Verb, text: string, } | { "type": "away", away: boolean, } | { "type": "cover", team: string, } | { "type": "language", language: string, is_chosen: boolean, } | { "type": "names" } | { "type": "device", subscription: PushSubscription, is_wanted: boolean, } | { "type": "comment", code: Code, text: string, } | { "type": "draft", code: Code, } | { "type": "board", team: string, } | { "type": "measure", team: string, since: string, } | { "type": "reuse", team: string, since: string, } | { "type": "quality", team: string, since: string, } | { "type": "conversations", skip: number, } | { "type": "conversation", id: string, } | { "type": "correct", id: string, key: string, text: string, } | { "type": "gaps", team: string, since: string, } | { "type": "settle", team: string, queries: Array<Code>, settlement: Settlement, } | { "type": "phrased", id: Code, } | { "type": "shelf", team: string, text: string, skip: number, } | { "type": "save_from", code: Code, wording: Wording, } | { "type": "save", team: string, id: Code | null, wording: Wording, phrasings: Rephrasing | null, replaces: string | null, } | { "type": "retire", id: Code, } | { "type": "retire_answer", id: Code, } | { "type": "teams" } | { "type": "find_saved", team: string, question: string, } | { "type": "ask", code: Code, key?: string | null, team: string, arguments: string, is_approval: boolean, } | { "type": "collect", code: Code, } | { "type": "withdraw", code: Code, } | { "type": "reply", code: Code, follow_up: Code, text: string, } | { "type": "for_client", client: string, request: Request, } | { "type": "for_visitor", visitor: Address, visit: Visit, language: string | null, } | { "type": "for_link", code: Code, token: string, step: LinkStep, };

export type Push = { "type": "card", card: Card, } | { "type": "accepted", id: string, } | { "type": "declined", id: string, reason: string, } | { "type": "gone", code: Code, } | { "type": "standing", standing: Membership, };

export type Membership = { away: boolean, 
/**
 * The teams that they are on, and those that they lead.
 */
teams: Array<string>, leads: Array<string>, 
/**
 * Whether chat messages to them bounce, because the server's offline store for them is full.
 */
offline_store_full: boolean, agent_name: string, 
/**
 * The language that they have chosen, or that the config gives them.
 */
language: string | null, 
/**
 * Who is on call, for each of their teams that has a rota.
 */
on_call: Array<OnCall>, 
/**
 * The public key with which a browser subscribes to pushes.
 */
push_key: string, is_reviewer: boolean, 
/**
 * The teams for which they may save answers as a reviewer.
 */
reviews: Array<string>, };

export type Page = { cards: Array<Card>, 
/**
 * What to pass as `after` for the next page, if there may be one.
 */
next: string | null, };

export type Acted = { done: boolean, 
/**
 * A message for the person that says what happened, or why nothing did.
 */
told: string, };

export type Detail = { 
/**
 * The conversation, or null if this person may not see it.
 */
lines: Array<Line> | null, 
/**
 * Whether the conversation has earlier lines that are left out.
 */
is_cut: boolean, history: Array<HistoryItem>, 
/**
 * Whom it can be transferred to.
 */
recipients: Array<Roster>, 
/**
 * The arguments of its call, for editing.
 */
fields: Array<Field>, 
/**
 * The saved answers that were offered before a person was asked, and then the closest.
 */
suggestions: Array<Saved>, 
/**
 * Those of them that the model was shown, and those that the user was given.
 */
shown: Array<Code>, given: Array<Code>, 
/**
 * The other open queries of this person that ask much the same.
 */
similar: Array<Code>, 
/**
 * What the model searched for before it asked, and the libraries that this person may search.
 */
searches: Array<Search>, libraries: Array<string>, 
/**
 * What this person cannot do with it just now.
 */
refused: Array<Verb>, consequences: Consequences, 
/**
 * Whether the agent has a model that could draft an answer.
 */
can_draft: boolean, comments: Array<Comment>, 
/**
 * The same user's earlier queries to this person's teams, the newest first.
 */
earlier: Array<EarlierQuery>, 
/**
 * The agent's notes on the user.
 */
user_notes: Array<string>, };

export type Search = { library: string, 
/**
 * What was searched for.
 */
text: string, 
/**
 * The passages that were close enough to be shown, the closest first.
 */
passages: Array<Passage>, };

export type Passage = { 
/**
 * The file's path within its library.
 */
file: string, 
/**
 * The headings above it, the outermost first. It may be empty.
 */
heading: string, text: string, 
/**
 * Where people can read it, if its library has a `url`.
 */
link: string | null, };

export type Line = { voice: Voice, 
/**
 * The person who spoke, or the tool.
 */
name: string, text: string, image: LineImage | null, };

export type Voice = "user" | "model" | "expert" | "call" | "result";

export type Roster = { team: string, members: string[], };

export type Field = { name: string, description: string | null, required: boolean, 
/**
 * Whether it takes only strings.
 */
is_text: boolean, 
/**
 * The allowed values, if the schema lists them.
 */
choices: Array<string>, value: string | null, };

export type Board = { rows: Array<Row>, 
/**
 * Whether more queries are open than are listed.
 */
is_cut: boolean, target_seconds: number | null, 
/**
 * Whom they can be reassigned to, this team first.
 */
recipients: Array<Roster>, };

export type Row = { code: Code, question: string, urgency: Urgency, deadline: string, paused: boolean, 
/**
 * The person who has claimed the query, or else everyone who has been asked.
 */
holders: string[], is_claimed: boolean, };

export type OnCall = { team: string, who: Address, until: string, };

export type PushSubscription = { endpoint: string, p256dh: string, auth: string, };

export type Consequences = { 
/**
 * Nobody would be left to ask.
 */
pass_ends_it: boolean, 
/**
 * What they have said in their take-over would count as the answer.
 */
hand_back_ends_it: boolean, 
/**
 * At a workflow's gate, whether a rejection with a reason sends the work back. Any other stops it.
 */
rejection_revises: boolean | null, };

export type Comment = { by: Address, at: string, text: string, };

export type EarlierQuery = { opened: string, question: string, 
/**
 * Who answered and what, or else how it stands.
 */
result: string, };

export type Run = { ending: RunEnding, 
/**
 * The start of its result, or why there is none.
 */
text: string, };

export type RunEnding = "done" | "failed" | "unknown";

export type LinkStep = { "type": "read" } | { "type": "claim" } | { "type": "answer", id: string, text: string, decision: Decision | null, private: boolean, };

export type MailState = "no_address" | "unconfirmed" | "confirmed";

export type Code = string;

export type Card = { code: string, 
/**
 * A number that rises with every change, so that the newer of two cards can be kept.
 */
revision: number, 
/**
 * A [`Kind`], or one that only a later version knows.
 */
kind: string, team: string, user: string, question: string, context: string | null, options: Array<string>, 
/**
 * The fields to fill in, if it is a form.
 */
form: Array<Field>, 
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
 * The agents that the query came through, starting with the user's own.
 */
via: string[], 
/**
 * The people from whom an answer is expected. For a large team, only some are listed.
 */
holders: string[], 
/**
 * The holders who have had the query on screen.
 */
seen_by: string[], claim: Claim | null, 
/**
 * Whether the query's clock is paused. If so, `deadline` is only the latest that it can become.
 */
paused: boolean, taken_over_by: string | null, notes: Array<Note>, 
/**
 * Whether an answer has been saved from it.
 */
is_saved: boolean, 
/**
 * Whether people's words have been erased from it. A console must then drop its own copies.
 */
is_erased: boolean, 
/**
 * What the user is called, if they have a name.
 */
user_name?: string, 
/**
 * How often the user has written to the experts since it opened.
 */
user_messages: number, 
/**
 * What came of the tool that was approved.
 */
run?: Run, };

export type Recommendation = { text: string, reason: string | null, };

export type Approval = { quorum: number, votes: string[], 
/**
 * The tool call to approve. If there is none, the draft is to be approved.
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
 * The old value, or null if the edit added the argument.
 */
from: string | null, 
/**
 * The new value, or null if the edit removed the argument.
 */
to: string | null, };

export type Call = { id: string, tool: string, 
/**
 * The complete arguments as JSON, with every invisible character escaped.
 */
arguments: string, 
/**
 * Why the model wants to make the call.
 */
reason: string | null, steps: Array<PastStep>, };

export type PastStep = { name: string, result: string, sibling: boolean, };

export type Decision = "approve" | "reject" | "edit";

export type Urgency = "low" | "normal" | "high";

export type Relay = "quote" | "summary" | "verbatim";

export type End = { at: string, } & ({ "outcome": "answered", by: string, } | { "outcome": "approved", by: string[], } | { "outcome": "modified", by: string, successor: string | null, } | { "outcome": "rejected", by: string, } | { "outcome": "timed_out" } | { "outcome": "undeliverable" } | { "outcome": "withdrawn", cause: Withdrawal, });

export type Withdrawal = "cancelled" | "retracted" | "reconfigured" | "restored";

export type Reply = { 
/**
 * The id of their message. Seeing it here is how a console knows that the agent has it.
 */
id: string | null, by: string, at: string, text: string, 
/**
 * Whether the reply is only for the agent, and not to be shown to the user.
 */
private: boolean, taken: Taken, 
/**
 * For a correction, the id of the reply that it replaces. An empty correction retracts that
 * reply.
 */
corrects: string | null, 
/**
 * Set if an agent wrote the reply, which must then never be shown as a person's.
 */
agent: Source | null, };

export type Taken = "answer" | "late" | "addition" | "correction" | "approval" | "rejection" | "edit" | "unused";

export type Claim = { by: string, until: string, };

export type Note = { by: string, at: string, kind: NoteKind, text: string, };

export type NoteKind = "pass" | "unable" | "transfer" | "follow_up" | "reply";

export type Verb = "claim" | "release" | "pass" | "transfer" | "more_time" | "follow_up" | "take_over" | "hand_back" | "save";

export type Source = { 
/**
 * Whether the text is a person's own, with nothing added by a model.
 */
relayed: boolean, witnesses: Array<Witness>, };

export type Witness = { by: string, report: string, };

export type HistoryItem = { at: string, what: string, who: string | null, team: string | null, 
/**
 * Why routing chose the person who was asked.
 */
reason?: string, };

export type Measures = { teams: Array<Figures>, experts: Array<Figures>, 
/**
 * The period divided into equal parts, if it has a start.
 */
parts?: Array<Part>, };

export type Figures = { name: string, queries: number, answered: number, median_seconds: number | null, p90_seconds: number | null, 
/**
 * How many queries timed out while they had them.
 */
timeouts: number, 
/**
 * How many queries were escalated while they had them.
 */
escalations: number, 
/**
 * The fraction answered within the target time, from 0 to 1. An unanswered query is a miss.
 */
within_target: number | null, };

export type Part = { start: string, answered: number, timed_out: number, undeliverable: number, withdrawn: number, open: number, 
/**
 * Those that another team answered, or that timed out after this team had handed them on.
 */
elsewhere: number, median_seconds: number | null, p90_seconds: number | null, };

export type Saved = { id: Code, team: string, question: string, answer: string, 
/**
 * Who last worded it, unless it was imported without a name.
 */
author: string | null, saved_at: string, expires: string | null, };

export type Wording = { question: string, answer: string, expires: string | null, };

export type Phrasing = { id: Code, question: string, };

export type Phrased = { others: Array<Phrasing>, 
/**
 * How many further phrasings are left out of `others`.
 */
more: number, id: Code, team: string, question: string, answer: string, 
/**
 * Who last worded it, unless it was imported without a name.
 */
author: string | null, saved_at: string, expires: string | null, };

export type Rephrasing = { added: Array<string>, removed: Array<Code>, };

export type SavedPage = { answers: Array<Phrased>, has_more: boolean, };

export type Reuse = { team: string, 
/**
 * How often a model was offered saved answers, and how often it then asked nobody.
 */
offered: number, used: number, 
/**
 * How often a person was still asked soon after a saved answer was used.
 */
asked_after: number, 
/**
 * How many messages to people the remaining uses avoided.
 */
interruptions_avoided: number, 
/**
 * Questions that came more than once, and have no saved answer.
 */
unsaved: Array<Frequent>, };

export type Frequent = { question: string, count: number, };

export type LineImage = { "state": "awaited" } | { "state": "kept", id: number, media_type: MediaType, 
/**
 * Its length in bytes.
 */
size: number, } | { "state": "refused", reason: string, };

export type MediaType = "image/png" | "image/jpeg" | "image/gif" | "image/webp";

export type ImagePiece = { base64: string, };

export type Quality = { conversations: ConversationFigures, tokens: Array<Tokens>, };

export type ConversationFigures = { total: number, 
/**
 * No team was asked anything. That does not say that the user was helped.
 */
without_a_person: number, 
/**
 * By the last rating in each.
 */
helpful: number, unhelpful: number, 
/**
 * The user asked for a person, with nothing said since the AI's reply.
 */
asked_for_a_person_after_a_reply: number, replies_with_a_citation: number, };

export type Tokens = { model: string, calls: number, input: number, output: number, 
/**
 * At today's prices, if the config has them.
 */
cost: number | null, };

export type ConversationPage = { rows: Array<ConversationRow>, has_more: boolean, };

export type ConversationRow = { id: string, agent: Address, user: Address, began: string, has_person: boolean, is_helpful: boolean | null, 
/**
 * Whether any reviewer has opened it.
 */
is_read: boolean, };

export type ReviewedConversation = { lines: Array<RatedLine>, 
/**
 * Whether earlier lines are left out.
 */
is_cut: boolean, readings: Array<Reading>, 
/**
 * The conversation as a line for `handraise eval`, unless it is too long or the user said nothing.
 */
case: string | null, id: string, agent: Address, user: Address, began: string, has_person: boolean, is_helpful: boolean | null, 
/**
 * Whether any reviewer has opened it.
 */
is_read: boolean, };

export type RatedLine = { rating: Rating | null, voice: Voice, 
/**
 * The person who spoke, or the tool.
 */
name: string, text: string, image: LineImage | null, };

export type Rating = { is_helpful: boolean, comment: string, };

export type Reading = { by: Address, at: string, };

export type RateableReply = { reply: number, is_helpful: boolean | null, };

export type Gaps = { team: string, 
/**
 * The most costly first.
 */
gaps: Array<Gap>, 
/**
 * The most often overruled first.
 */
reviews: Array<Review>, 
/**
 * Whether there are more of either than are listed.
 */
is_cut: boolean, };

export type Gap = { 
/**
 * The latest first.
 */
queries: Array<Code>, 
/**
 * Its cost: one for each person that each of the queries was put to.
 */
interruptions: number, 
/**
 * How long the users waited for their answers, in all.
 */
waited_seconds: number, 
/**
 * The latest few answers that differ from each other.
 */
answers: Array<GivenAnswer>, 
/**
 * The phrasings of the draft saved answer.
 */
questions: Array<string>, 
/**
 * The draft's text. There is none if every answer was private or too long to save.
 */
draft: string | null, };

export type Review = { 
/**
 * The latest first.
 */
queries: Array<Code>, 
/**
 * What was offered for the latest of them, the closest first.
 */
sources: Array<Overruled>, 
/**
 * The latest few answers that differ from each other.
 */
answers: Array<GivenAnswer>, };

export type GivenAnswer = { query: Code, question: string, by: string, at: string, 
/**
 * There is none if it was private.
 */
text: string | null, };

export type Overruled = { "type": "saved", id: Code, question: string, text: string, was_given: boolean, } | { "type": "passage", library: string, file: string, heading: string, text: string, link: string | null, };

export type Settlement = { "type": "save", wording: Wording, others: Array<string>, } | { "type": "dismiss" } | { "type": "unrelated" };

export type Address = string;

export type Hello = { 
/**
 * The secret by which an anonymous visitor is known.
 */
visitor: string, pass: string | null, 
/**
 * The JWT of a site that vouches for its user.
 */
token: string | null, };

export type ToVisitor = { "type": "welcome", you: Address, title: string, welcome: string | null, suggestions: Array<string>, } | { "type": "update", update: ChatUpdate, } | { "type": "done", id: string, refusal: string | null, } | { "type": "image", image: number, base64: string, } | { "type": "away" } | { "type": "refused", reason: string, };

export type Visit = { "type": "read", after: number, } | { "type": "image", image: number, } | { "type": "say", id: string, text: string, answers: Code | null, decision: Decision | null, } | { "type": "send_image", id: string, base64: string, } | { "type": "ask_for_person", id: string, } | { "type": "rate", id: string, reply: number, is_helpful: boolean, } | { "type": "erase", id: string, } | { "type": "leave_address", id: string, address: string, } | { "type": "confirm_address", id: string, code: string, };

export type ChatUpdate = { 
/**
 * The position of the line before these. A page that lacks it has missed something.
 */
after: number, 
/**
 * The position of the oldest line that is kept. Those before it have been erased.
 */
first: number | null, lines: Array<ChatLine>, 
/**
 * Whether there are later lines, which did not fit.
 */
has_more: boolean, status: ChatStatus, };

export type ChatLine = { 
/**
 * When it was written, in microseconds since 1970. It rises with each line.
 */
position: number, said: Said, };

export type Said = { "voice": "visitor", id: string, text: string, image: number | null, } | { "voice": "ai", text: string, } | { "voice": "person", name: string, about: string | null, text: string, } | { "voice": "sources", text: string, } | { "voice": "notice", text: string, } | { "voice": "prompt", prompt: Prompt, };

export type Prompt = { code: Code, 
/**
 * The name of the expert who asks, if it is not the AI.
 */
from: string | null, question: string, draft: string | null, 
/**
 * The exact arguments of the tool that would run, as JSON.
 */
arguments: string | null, options: Array<string>, form: Array<Field>, is_approval: boolean, };

export type ChatStatus = { 
/**
 * Whether a reply is being prepared.
 */
is_working: boolean, 
/**
 * The queries that are with people.
 */
waits: Array<Wait>, 
/**
 * The prompts that are still open.
 */
prompts: Array<Code>, 
/**
 * The teams to choose from, while the agent waits for that choice.
 */
teams: Array<string>, 
/**
 * The name of the expert who has taken the chat over.
 */
talking_to: string | null, 
/**
 * It is null where the agent sends no mail.
 */
mail: MailState | null, rateable: RateableReply | null, };

export type Wait = { whereabouts: Whereabouts, 
/**
 * It is null while the query's clock is stopped.
 */
deadline: string | null, };

export type Whereabouts = { team: string, state: TeamState, 
/**
 * When a closed team is at work again.
 */
opens_at: string | null, };

export type TeamState = "asked" | "nobody_online" | "in_line" | "closed";
