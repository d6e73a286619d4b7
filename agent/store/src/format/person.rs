//! The `record` of a row in `people`.

use std::collections::BTreeMap;

use handraise_core::person::addressing::Profile;
use handraise_core::person::channels::{Device, Mailbox};
use handraise_core::person::choices::{Choices, Cover};
use handraise_core::person::held_text::{ChatText, HeldText};
use handraise_core::person::notes::UserNote;
use handraise_core::person::presence::{PresenceState, Subscription};
use handraise_core::person::rate_limit::{Period, RateLimit, RateLimitParts};
use handraise_core::person::{Person, PersonParts};
use handraise_protocol::card::{Decision, Kind, Verb};
use handraise_protocol::console::PushSubscription;
use handraise_protocol::message::Show;
use handraise_protocol::{Address, Code, ConversationId, Jid};
use jiff::Timestamp;

stored_struct! { StoredPerson for Person via PersonParts {
    "jid" => jid: Address,
    "last_wrote" => last_wrote: Option<Timestamp>,
    "last_decision" => last_decision: Option<(Decision, Timestamp)> = default,
    "last_about" => last_about: Option<Code>,
    "last_replied" => last_replied: Option<Code>,
    "lost_talk" => lost_takeover: Option<Code>,
    "known_kinds" => known_kinds: Vec<Kind> = default,
    "held" => held: Vec<HeldText>,
    "asked_which" => asked_which: Option<Timestamp>,
    "presence" => presence: PresenceState,
    "consoles" => consoles: Vec<Subscription>,
    "console_seen" => console_seen: Option<Timestamp> = default,
    "devices" => devices: Vec<Device> = default,
    "mailbox" => mailbox: Option<Mailbox> = default,
    "notes" => notes: Vec<UserNote> = default,
    "queries" => queries: Vec<Code> = default,
    "offline_store_full" => offline_store_full: bool = default,
    "gives_receipts" => gives_receipts: bool = default,
    "has_no_account" => has_no_account: bool = default,
    "turn" => turn: u64,
    "errands" => delegations: Vec<ConversationId>,
    "allowance" => message_limit: RateLimit = default,
    "console_allowance" => console_limit: RateLimit = default,
    "errand_allowance" => delegation_limit: RateLimit = default,
    "is_forgotten" => is_forgotten: bool = default,
    with choices: Choices {
        "away_until" => away_until: Option<Timestamp>,
        "language" => language: Option<String> = default,
        "cover" => cover: Option<Cover> = default,
        "chosen_at" => changed_at: Option<Timestamp> = default,
    }
    with profile: Profile {
        "name" => name: Option<String> = default,
        "name_asked_at" => name_asked_at: Option<Timestamp> = default,
        "chat_language" => chat_language: Option<String> = default,
        "browser_language" => browser_language: Option<String> = default,
    }
}}

stored_struct! { StoredUserNote for UserNote {
    "text" => text: String,
    "at" => at: Timestamp,
}}

stored_struct! { StoredCover for Cover {
    "by" => by: Address,
    "until" => until: Timestamp,
}}

stored_struct! { StoredDevice for Device {
    "subscription" => subscription: PushSubscription,
    "until" => until: Timestamp,
}}

stored_struct! { StoredMailbox for Mailbox {
    "address" => address: String,
    "is_confirmed" => is_confirmed: bool,
    "tries" => tries: u32,
}}

stored_struct! { StoredHeldText for HeldText {
    "words" => typed: ChatText,
    "at" => at: Timestamp,
    "options" => options: Vec<Code>,
}}

stored_struct! { StoredChatText for ChatText {
    "id" => id: Option<String>,
    "text" => text: String,
    "private" => private: bool,
    "decision" => decision: Option<Decision>,
    "verb" => verb: Option<Verb>,
    "corrects" => corrects: Option<String>,
    "delayed" => delayed: Option<Timestamp>,
}}

stored_struct! { StoredPresence for PresenceState {
    "requested" => requested: Option<Timestamp>,
    "refused" => refused: bool,
    "shared" => shared: bool,
    "clients" => clients: Option<BTreeMap<String, Show>>,
    "away_texts" => away_texts: BTreeMap<String, String> = default,
}}

stored_struct! { StoredSubscription for Subscription {
    "console" => console: Jid,
    "until" => until: Timestamp,
    "is_in_doubt" => is_in_doubt: bool = default,
    "teams" => teams: Vec<String> = default,
}}

stored_struct! { #[derive(Default)] StoredRateLimit for RateLimit via RateLimitParts {
    "minute" => minute: Period,
    "hour" => hour: Period,
    "last_counted" => last_counted: Timestamp,
    "last_turned_away" => last_turned_away: Timestamp,
}}

stored_struct! { #[derive(Default)] StoredPeriod for Period {
    "start" => start: Timestamp,
    "count" => count: u32,
}}
