//! What an agent keeps about a person across conversations and queries: where they can be reached,
//! how much they have written, and what their next message is likely to be about.

pub mod addressing;
pub mod admission;
pub mod channels;
pub mod choices;
pub mod held_text;
pub mod membership;
pub mod notes;
pub mod people;
pub mod presence;
pub mod rate_limit;

use handraise_protocol::card::{Decision, Kind};
use handraise_protocol::{Address, Code, ConversationId};
use jiff::Timestamp;

use self::addressing::Profile;
use self::channels::{Device, Mailbox};
use self::choices::Choices;
use self::held_text::HeldText;
use self::notes::UserNote;
use self::presence::{PresenceState, Subscription};
use self::rate_limit::RateLimit;

/// How many of a user's queries are remembered, for experts to look back on.
const REMEMBERED_QUERIES: usize = 6;

restorable! {
    pub struct Person from PersonParts {
        jid: Address,
        last_wrote: Option<Timestamp>,
        /// Their last yes or no, and when they wrote it. It may be on its way twice.
        last_decision: Option<(Decision, Timestamp)>,
        /// The approval that the last message sent to them was about, if it was about one.
        last_about: Option<Code>,
        /// The query that they last replied to, which is what `!save` alone is about.
        last_replied: Option<Code>,
        /// The query of a take-over that has ended since they last wrote, perhaps as they typed.
        lost_takeover: Option<Code>,
        /// The kinds of query that they have replied to from a chat, and so need no explanation of.
        known_kinds: Vec<Kind>,
        /// Texts that may be answers, kept until they say what each was for. The newest is last.
        held: Vec<HeldText>,
        /// When they were asked about the newest of those, unless they have written since.
        asked_which: Option<Timestamp>,
        presence: PresenceState,
        consoles: Vec<Subscription>,
        /// When a console of theirs was last open.
        console_seen: Option<Timestamp>,
        /// The browsers that take their pushes.
        devices: Vec<Device>,
        /// The mail address that a visitor has left.
        mailbox: Option<Mailbox>,
        choices: Choices,
        profile: Profile,
        /// What the model has noted about them, the newest last.
        notes: Vec<UserNote>,
        /// The latest queries that were asked for them, the newest last.
        queries: Vec<Code>,
        /// Whether the server has sent back a message because it keeps no more for them.
        offline_store_full: bool,
        /// Whether their chat client confirms the messages that it gets.
        gives_receipts: bool,
        /// Whether the server has said that this member's account does not exist.
        has_no_account: bool,
        /// It rises each time that they are picked from a team.
        turn: u64,
        /// The conversations in which other agents have lately asked on their behalf.
        delegations: Vec<ConversationId>,
        message_limit: RateLimit,
        console_limit: RateLimit,
        delegation_limit: RateLimit,
        /// They have asked to be forgotten, and the record stays only until their limit has passed.
        is_forgotten: bool,
    }
}

impl Person {
    pub fn new(jid: Address) -> Self {
        Self {
            jid,
            last_wrote: None,
            last_decision: None,
            last_about: None,
            last_replied: None,
            lost_takeover: None,
            known_kinds: Vec::new(),
            held: Vec::new(),
            asked_which: None,
            presence: PresenceState::default(),
            consoles: Vec::new(),
            console_seen: None,
            devices: Vec::new(),
            mailbox: None,
            choices: Choices::default(),
            profile: Profile::default(),
            notes: Vec::new(),
            queries: Vec::new(),
            offline_store_full: false,
            gives_receipts: false,
            has_no_account: false,
            turn: 0,
            delegations: Vec::new(),
            message_limit: RateLimit::default(),
            console_limit: RateLimit::default(),
            delegation_limit: RateLimit::default(),
            is_forgotten: false,
        }
    }

    pub fn jid(&self) -> &Address {
        &self.jid
    }

    pub fn last_wrote(&self) -> Option<Timestamp> {
        self.last_wrote
    }

    pub fn last_decision(&self) -> Option<(Decision, Timestamp)> {
        self.last_decision
    }

    pub fn last_about(&self) -> Option<Code> {
        self.last_about
    }

    pub fn last_replied(&self) -> Option<Code> {
        self.last_replied
    }

    pub fn lost_takeover(&self) -> Option<Code> {
        self.lost_takeover
    }

    pub fn is_new_to(&self, kind: Kind) -> bool {
        !self.known_kinds.contains(&kind)
    }

    pub fn gives_receipts(&self) -> bool {
        self.gives_receipts
    }

    pub fn turn(&self) -> u64 {
        self.turn
    }

    pub fn delegations(&self) -> &[ConversationId] {
        &self.delegations
    }

    pub fn queries(&self) -> &[Code] {
        &self.queries
    }

    pub fn mailbox(&self) -> Option<&Mailbox> {
        self.mailbox.as_ref()
    }

    pub fn notes(&self) -> &[UserNote] {
        &self.notes
    }

    pub fn is_forgotten(&self) -> bool {
        self.is_forgotten
    }

    /// A message of theirs has arrived, and has yet to be read.
    pub(crate) fn begin_message(&mut self, now: Timestamp) {
        (self.is_forgotten, self.has_no_account) = (false, false);
        self.drop_expired_texts(now);
    }

    /// Their message has been read as something that they meant.
    pub(crate) fn meant(&mut self, decision: Option<Decision>, sent: Timestamp) {
        self.asked_which = None;
        self.last_decision = decision.zip(Some(sent)).or(self.last_decision);
    }

    pub(crate) fn end_message(&mut self, sent: Timestamp) {
        (self.lost_takeover, self.last_wrote) = (None, Some(sent));
    }

    /// The last message between them and the agent was about this approval, or about none.
    pub(crate) fn talked_about(&mut self, approval: Option<Code>) {
        self.last_about = approval;
    }

    pub(crate) fn replied_to(&mut self, query: Code) {
        self.last_replied = Some(query);
    }

    pub(crate) fn replied_in_chat(&mut self, kind: Kind) {
        self.known_kinds.extend(self.is_new_to(kind).then_some(kind));
    }

    pub(crate) fn asked(&mut self, query: Code) {
        crate::push_latest(&mut self.queries, query, REMEMBERED_QUERIES);
    }

    pub(crate) fn set_gives_receipts(&mut self, gives_receipts: bool) {
        self.gives_receipts = gives_receipts;
    }

    pub(crate) fn lose_takeover(&mut self, query: Code) {
        self.lost_takeover = Some(query);
    }

    pub(crate) fn take_turn(&mut self, after: u64) {
        self.turn = after + 1;
    }
}
