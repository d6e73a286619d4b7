//! Who is talking to which user in place of the model. This is the one record of a take-over: its
//! expert, its query and its conversation all look it up here.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;

use handraise_protocol::{Address, Code, ConversationId};
use jiff::{SignedDuration, Timestamp};

use crate::rules::shift;

/// The most other queries that are remembered to have crossed a take-over.
const MAX_CROSSED: usize = 9;

restorable! {
    pub struct Takeover from TakeoverParts {
        expert: Address,
        query: Code,
        conversation: ConversationId,
        /// Where in the transcript it began.
        first_entry: u64,
        /// When it ends, unless the expert writes again.
        until: Timestamp,
        has_spoken: bool,
        /// Whether the expert last wrote from a chat client, and so looks for the reply there.
        is_in_chat: bool,
        /// The other queries that the expert has been sent something about since they last wrote.
        crossed: BTreeSet<Code>,
    }
}

impl Takeover {
    pub(crate) fn new(
        expert: &Address,
        query: Code,
        conversation: &ConversationId,
        first_entry: u64,
        until: Timestamp,
        is_in_chat: bool,
    ) -> Self {
        let (expert, conversation) = (expert.clone(), conversation.clone());
        Self {
            expert,
            query,
            conversation,
            first_entry,
            until,
            has_spoken: false,
            is_in_chat,
            crossed: BTreeSet::new(),
        }
    }

    pub fn expert(&self) -> &Address {
        &self.expert
    }

    pub fn query(&self) -> Code {
        self.query
    }

    pub fn conversation(&self) -> &ConversationId {
        &self.conversation
    }

    pub fn first_entry(&self) -> u64 {
        self.first_entry
    }

    pub fn until(&self) -> Timestamp {
        self.until
    }

    pub fn has_spoken(&self) -> bool {
        self.has_spoken
    }

    pub fn is_in_chat(&self) -> bool {
        self.is_in_chat
    }

    pub fn crossed(&self) -> impl Iterator<Item = Code> {
        self.crossed.iter().copied()
    }
}

pub trait TakeoverRecords {
    /// All of an agent's take-overs. There is at most one for each expert.
    fn takeovers(&self) -> Vec<Takeover>;
}

/// An agent's take-overs while it handles one event.
pub(crate) struct Takeovers<'a> {
    records: &'a dyn TakeoverRecords,
    all: OnceCell<RefCell<Vec<Takeover>>>,
    has_changed: Cell<bool>,
}

impl<'a> Takeovers<'a> {
    pub fn new(records: &'a dyn TakeoverRecords) -> Self {
        Self { records, all: OnceCell::new(), has_changed: Cell::new(false) }
    }

    fn loaded(&self) -> &RefCell<Vec<Takeover>> {
        self.all.get_or_init(|| self.records.takeovers().into())
    }

    fn find(&self, fits: impl Fn(&Takeover) -> bool) -> Option<Takeover> {
        self.loaded().borrow().iter().find(|takeover| fits(takeover)).cloned()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Vec<Takeover>) -> T) -> T {
        self.has_changed.set(true);
        change(&mut self.loaded().borrow_mut())
    }

    pub fn all(&self) -> Vec<Takeover> {
        self.loaded().borrow().clone()
    }

    pub fn by(&self, expert: &Address) -> Option<Takeover> {
        self.find(|takeover| takeover.expert == *expert)
    }

    pub fn of(&self, conversation: &ConversationId) -> Option<Takeover> {
        self.find(|takeover| takeover.conversation == *conversation)
    }

    /// The expert who has taken over the conversation for this query.
    pub fn expert_for(&self, query: Code) -> Option<Address> {
        self.find(|takeover| takeover.query == query).map(|takeover| takeover.expert)
    }

    pub fn begin(&self, takeover: Takeover) {
        self.change(|all| all.push(takeover));
    }

    pub fn end(&self, conversation: &ConversationId) -> Option<Takeover> {
        self.of(conversation)?;
        self.change(|all| {
            all.extract_if(.., |takeover| takeover.conversation == *conversation).next()
        })
    }

    pub fn expert_wrote(&self, expert: &Address, is_in_chat: bool, until: Timestamp) {
        self.change(|all| {
            for takeover in all.iter_mut().filter(|takeover| takeover.expert == *expert) {
                (takeover.has_spoken, takeover.is_in_chat, takeover.until) =
                    (true, is_in_chat, until);
                takeover.crossed.clear();
            }
        });
    }

    /// The expert has been sent a message about a query, so their next one may be meant for that.
    pub fn expert_heard_of(&self, expert: &Address, query: Code) {
        let crosses = |takeover: &Takeover| {
            takeover.expert == *expert
                && takeover.query != query
                && takeover.crossed.len() < MAX_CROSSED
        };
        if self.find(crosses).is_some() {
            self.change(|all| {
                all.iter_mut()
                    .filter(|takeover| crosses(takeover))
                    .for_each(|takeover| _ = takeover.crossed.insert(query))
            });
        }
    }

    /// Moves their timers, after the system's clock has been set by this much.
    pub fn shift(&self, by: SignedDuration) {
        self.change(|all| all.iter_mut().for_each(|takeover| shift(&mut takeover.until, by)));
    }

    /// All of them, if any has changed.
    pub fn take_changes(&self) -> Option<Vec<Takeover>> {
        self.has_changed.take().then(|| self.all())
    }
}
