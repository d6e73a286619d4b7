//! What the core may look up in the store, and what it gives the store to keep.

use handraise_protocol::{Address, Code, ConversationId};
use jiff::Timestamp;

use super::{quarantine::Subject, receipts::Confirmation};
use crate::conversation::conversations::{ConversationChanges, ConversationRecords};
use crate::gaps::Standing;
use crate::person::Person;
use crate::person::people::PersonRecords;
use crate::query::queries::{QueryChanges, QueryRecords};
use crate::saved::{SavedChanges, SavedRecords};
use crate::takeover::{Takeover, TakeoverRecords};
use crate::view::ReportRecords;

/// All the look-ups for one agent. A read that fails yields nothing and dooms its transaction, so
/// that no decision made on it is ever committed. A single record that cannot be read counts as
/// missing, and the runtime sets it aside.
pub trait Records:
    TakeoverRecords + PersonRecords + SavedRecords + QueryRecords + ConversationRecords + ReportRecords
{
    fn has_received(&self, message: &ReceivedMessage) -> bool;

    /// The conversations that have a call or a fetch under way.
    fn busy_conversations(&self) -> Vec<ConversationId>;
    /// The conversations that have a timer.
    fn waiting_conversations(&self) -> Vec<ConversationId>;
    fn open_queries(&self) -> Vec<Code>;
    /// The open queries that need any team, tool or workflow but these.
    fn open_outside(&self, teams: &[&str], tools: &[&str]) -> Vec<Code>;
    /// The open queries that were put to someone whom this refuses for their team, or were taken
    /// from someone who had left theirs.
    fn asked_of_others(&self, is_member: &dyn Fn(&Address, &str) -> bool) -> Vec<Code>;

    /// A user's conversations, and their queries that have anything left to erase.
    fn conversations_of(&self, user: &Address) -> Vec<ConversationId>;
    fn queries_of(&self, user: &Address) -> Vec<Code>;
    /// Up to so many conversations with entries from before then, and ended queries with words.
    fn older_than(&self, time: Timestamp, limit: usize) -> (Vec<ConversationId>, Vec<Code>);
    /// Up to so many people who were last saved before then, or have had a text held since.
    fn people_older_than(&self, time: Timestamp, limit: usize) -> Vec<Address>;

    /// What is known of a query even if its record cannot be read.
    fn outline(&self, code: Code) -> Option<Outline>;
    /// Whether this event has come upon a query that could not be read.
    fn has_met_unreadable_query(&self) -> bool;
}

/// All that one event changes. It is committed whole or not at all.
#[derive(Default)]
pub struct Changes {
    pub received: Option<ReceivedMessage>,
    pub confirmation: Option<Confirmation>,
    pub people: Vec<Person>,
    pub removed_people: Vec<Address>,
    /// All the agent's take-overs, if any has changed.
    pub takeovers: Option<Vec<Takeover>>,
    pub answers: SavedChanges,
    /// The answered questions that a lead has decided on.
    pub standings: Vec<(Code, Standing)>,
    pub queries: QueryChanges,
    pub conversations: ConversationChanges,
    /// What is replaced or erased for good, and so leaves the quarantine if it is there.
    pub discarded: Vec<Subject>,
    /// This person is erased from every table that has no other use for them.
    pub forgotten: Option<Address>,
    /// There is more that has been kept long enough than one event erases.
    pub has_more_to_prune: bool,
    /// The event cannot be handled without a query that cannot be read, so nothing of it counts.
    pub is_blocked: bool,
}

/// What makes two messages the same one. The id alone does not, since some clients reuse theirs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReceivedMessage {
    pub sender: Address,
    pub id: String,
    pub body: String,
}

/// What the columns of a query's row say of it.
pub struct Outline {
    pub user: Option<Address>,
    pub team: String,
    pub opened: Timestamp,
    pub is_open: bool,
    pub asked: Vec<Address>,
}
