//! Loads and saves conversations while one event is handled, and erases them.

use std::{cell::RefCell, collections::BTreeMap, ops::Range};

use handraise_protocol::{Address, ConversationId, message::Pending};
use jiff::Timestamp;

use super::images::{self, ImageChange};
use super::tally::TallyChange;
use super::{
    Activity, Conversation, delegation, image_links, model_turn, outcomes, tool_runs, trace,
    workflows,
};
use crate::access::Access;
use crate::model::transcript::Entry;
use crate::notice::Text;
use crate::output::Output;
use crate::person::{addressing::Medium, people::People};
use crate::query::Query;
use crate::query::queries::Queries;
use crate::query::waiter::ToolRun;
use crate::rules::Rules;
use crate::saved::SavedAnswers;
use crate::takeover::Takeovers;

pub trait ConversationRecords {
    fn conversation(&self, id: &ConversationId) -> Option<Conversation>;
    fn entries(&self, conversation: &ConversationId, positions: Range<u64>) -> Vec<Entry>;
    /// The newest entries from this position on that fit in about so many bytes, the oldest first.
    fn newest_entries(&self, conversation: &ConversationId, from: u64, bytes: usize) -> Vec<Entry>;
    /// The position and the time of the first entry that is no older than this.
    fn first_entry_since(
        &self,
        conversation: &ConversationId,
        time: Timestamp,
    ) -> Option<(u64, Timestamp)>;
    /// As much of this range of an image's bytes as there is.
    fn image_bytes(
        &self,
        conversation: &ConversationId,
        image: u64,
        range: Range<usize>,
    ) -> Option<Vec<u8>>;
    /// The tokens that the agent's models have used since the start of that time's hour.
    fn tokens_since(&self, time: Timestamp) -> u64;
}

/// What to do once the changes are committed. A crash may lose any of these without harm, since the
/// next start sees to it again from the store.
#[derive(Debug)]
pub enum Effect {
    /// Stops any call of the model that is under way, and makes a new one if the conversation is thinking.
    UpdateModelCall(ConversationId),
    Start(ConversationId, Task),
}

/// Work for a conversation, which ends in an event.
#[derive(Debug)]
pub enum Task {
    RunTool(Box<ToolRun>),
    /// The model writes what a workflow's step needs.
    Write {
        run: String,
        prompt: String,
    },
    Summarise {
        since: Timestamp,
        prompt: String,
    },
    FetchImage {
        image: u64,
        link: String,
    },
}

#[derive(Default)]
pub struct ConversationChanges {
    pub conversations: BTreeMap<ConversationId, Conversation>,
    /// Each with its conversation and its position in that.
    pub entries: Vec<(ConversationId, u64, Entry)>,
    /// Each takes the place of the stored entry at its position.
    pub replaced: Vec<(ConversationId, u64, Entry)>,
    pub images: Vec<(ConversationId, ImageChange)>,
    pub tallies: Vec<TallyChange>,
    /// Conversations whose entries and images before that position go.
    pub pruned: Vec<(ConversationId, u64)>,
    /// Conversations that go whole.
    pub erased: Vec<ConversationId>,
}

/// An agent's conversations while it handles one event, and the other parts that they need.
pub(crate) struct Conversations<'a> {
    pub(super) rules: &'a Rules,
    pub(super) access: Access<'a>,
    pub(super) now: Timestamp,
    pub(super) out: &'a Output,
    pub(super) people: &'a People<'a>,
    pub(super) takeovers: &'a Takeovers<'a>,
    pub(super) answers: &'a SavedAnswers<'a>,
    pub(super) queries: &'a Queries<'a>,
    pub records: &'a dyn ConversationRecords,
    changes: RefCell<ConversationChanges>,
    effects: RefCell<Vec<Effect>>,
}

impl<'a> Conversations<'a> {
    #[expect(clippy::too_many_arguments, reason = "they are all that this part may use")]
    pub fn new(
        rules: &'a Rules,
        now: Timestamp,
        out: &'a Output,
        people: &'a People,
        takeovers: &'a Takeovers,
        answers: &'a SavedAnswers,
        queries: &'a Queries,
        records: &'a dyn ConversationRecords,
    ) -> Self {
        let (access, changes, effects) = (Access(rules), RefCell::default(), RefCell::default());
        Self {
            rules,
            access,
            now,
            out,
            people,
            takeovers,
            answers,
            queries,
            records,
            changes,
            effects,
        }
    }

    pub fn get(&self, id: &ConversationId) -> Conversation {
        let changed = self.changes.borrow().conversations.get(id).cloned();
        changed
            .or_else(|| self.records.conversation(id))
            .unwrap_or_else(|| Conversation::new(id.clone(), self.now))
    }

    /// Changes a conversation, has it go on from whatever has come of that, and saves it.
    pub fn update<T>(&self, id: &ConversationId, change: impl FnOnce(&mut Conversation) -> T) -> T {
        let mut conversation = self.get(id);
        let result = change(&mut conversation);
        outcomes::take_news(self, &mut conversation);
        model_turn::go_on_from_results(self, &mut conversation);
        delegation::answer_if_done(self, &mut conversation);
        image_links::fetch_next(self, &mut conversation);
        trace::follow(self, &mut conversation);
        if !conversation.is_blank() {
            conversation.transcript.began.get_or_insert(self.now);
        }
        self.changes.borrow_mut().conversations.insert(id.clone(), conversation);
        result
    }

    /// Has every conversation act on what has happened to its queries.
    pub fn take_all_news(&self) {
        while let Some(id) = self.queries.conversation_with_news() {
            self.update(&id, |_| ());
        }
    }

    /// The conversations that this event has changed.
    pub fn changed(&self) -> Vec<ConversationId> {
        let changes = self.changes.borrow();
        changes.conversations.keys().chain(&changes.erased).cloned().collect()
    }

    /// What is still owed to this user, if the event has changed their conversation.
    pub fn pending_if_changed(&self, user: &Address) -> Option<Pending> {
        self.changes
            .borrow()
            .conversations
            .get(&ConversationId::Chat(user.clone()))
            .map(Conversation::pending)
    }

    pub(super) fn append(&self, conversation: &mut Conversation, entry: Entry) {
        let transcript = &mut conversation.transcript;
        transcript.bytes += entry.size(self.rules.window_bytes.unwrap_or(0));
        transcript.began.get_or_insert(self.now);
        self.changes.borrow_mut().entries.push((conversation.id.clone(), transcript.end, entry));
        transcript.end += 1;
    }

    pub(super) fn replace(&self, conversation: &Conversation, position: u64, entry: Entry) {
        self.changes.borrow_mut().replaced.push((conversation.id.clone(), position, entry));
    }

    /// The entries that this event has added to a conversation.
    pub(super) fn added_to(&self, id: &ConversationId) -> Vec<Entry> {
        let changes = self.changes.borrow();
        changes
            .entries
            .iter()
            .filter(|(own, ..)| own == id)
            .map(|(.., entry)| entry.clone())
            .collect()
    }

    pub fn count(&self, change: TallyChange) {
        self.changes.borrow_mut().tallies.push(change);
    }

    pub(super) fn change_image(&self, conversation: &ConversationId, change: ImageChange) {
        self.changes.borrow_mut().images.push((conversation.clone(), change));
    }

    pub(super) fn start(&self, conversation: &Conversation, task: Task) {
        self.effects.borrow_mut().push(Effect::Start(conversation.id.clone(), task));
    }

    /// Sets what the conversation is doing, and has the call of the model follow that.
    pub(super) fn set_activity(&self, conversation: &mut Conversation, activity: Activity) {
        conversation.model.activity = activity;
        self.effects.borrow_mut().push(Effect::UpdateModelCall(conversation.id.clone()));
    }

    pub(super) fn is_taken_over(&self, conversation: &Conversation) -> bool {
        self.takeovers.of(&conversation.id).is_some()
    }

    /// Says how things are going. An agent or a program that asked is told nothing but the answer.
    pub(super) fn tell_user(&self, conversation: &Conversation, text: Text) {
        if conversation.delegation.is_none() {
            self.out.say(&conversation.user, text);
        }
    }

    /// Puts a text into words for the user, where it is kept until they are told.
    pub(super) fn render_for_user(&self, conversation: &Conversation, text: Text) -> String {
        self.people.render(&conversation.user, Medium::Chat, text)
    }

    pub(super) fn open_queries(&self, conversation: &Conversation) -> Vec<Query> {
        conversation.open_queries().filter_map(|code| self.queries.get(code)).collect()
    }

    /// Whom its tools are told that they work for.
    pub(super) fn principal(&self, conversation: &Conversation) -> Address {
        self.access.principal(&conversation.user, conversation.via()).clone()
    }

    pub fn erase(&self, conversation: &mut Conversation) {
        *conversation = Conversation::new(conversation.id.clone(), self.now);
        self.changes.borrow_mut().erased.push(conversation.id.clone());
    }

    /// Erases what is older than this, and the whole conversation if nothing else is left.
    pub fn prune(&self, id: &ConversationId, before: Timestamp) {
        let is_readable = self.records.conversation(id).is_some();
        self.update(id, |conversation| {
            let first_kept = self.records.first_entry_since(id, before).filter(|_| is_readable);
            if first_kept.is_none()
                && !conversation.is_at_work()
                && !self.is_taken_over(conversation)
            {
                return self.erase(conversation);
            }
            // A conversation that waits for a person is looked at again a period later.
            let transcript = &mut conversation.transcript;
            let (position, began) = first_kept.unwrap_or((transcript.end, self.now));
            (transcript.start, transcript.began) = (transcript.start.max(position), Some(began));
            (transcript.summary, transcript.summarising) = (None, None);
            conversation.turn.attachments.retain(|(_, sent)| *sent >= before);
            conversation.images.sent.retain(|image| image.id >= position);
            self.changes.borrow_mut().pruned.push((id.clone(), position));
        });
    }

    /// Goes on with what was under way when the process ended.
    pub fn resume(&self, id: &ConversationId) {
        self.update(id, |conversation| {
            image_links::resume(self, conversation);
            if conversation.model.activity == Activity::Thinking {
                model_turn::think(self, conversation);
            }
            workflows::resume_writing(self, conversation);
            tool_runs::recover(self, conversation);
        });
    }

    /// One of the conversation's timers has come.
    pub fn wake(&self, id: &ConversationId) {
        self.update(id, |conversation| {
            if matches!(conversation.model.activity, Activity::CollectingResults { until } if until <= self.now) {
                model_turn::think(self, conversation);
            }
            workflows::retry_writing(self, conversation);
            images::end_wait_if_due(self, conversation);
        });
    }

    pub fn take_changes(&self) -> (ConversationChanges, Vec<Effect>) {
        (self.changes.take(), self.effects.take())
    }
}
