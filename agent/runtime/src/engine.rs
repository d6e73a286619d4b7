//! Commit, then act: handles a batch of events in one transaction, and only once that is on disk
//! says what to send and which models to call. A batch that fails leaves no trace, and can be retried.

mod alerting;
mod chat_webhook;
mod handler;
mod input;
mod look_ahead;
mod otlp;
mod posting;
mod rendering;
mod reporting;
mod resending;
mod web_chat;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use handraise_core::conversation::conversations::{Effect, Task};
use handraise_core::conversation::model_turn::{ModelRequest, model_request};
use handraise_core::desk::event::{Event, Subtask};
use handraise_core::desk::quarantine::Subject;
use handraise_core::history::HistoryStep;
use handraise_core::output::{DraftRequest, SearchRequest};
use handraise_core::rules::{Rules, signed};
use handraise_protocol::{Code, ConversationId};
use handraise_search::AnswerIndex;
use handraise_store::outbox::{self, Post};
use handraise_store::{Store, StoreError, Transaction, measured, unconfirmed};
use handraise_xmpp::xml::Xml;
use jiff::{SignedDuration, Timestamp};

use self::{alerting::Alerting, posting::Posting};
use crate::keys::StoreKeys;

pub(crate) use self::{alerting::Shipment, handler::Handler, input::Input, reporting::report};

/// The most stanzas that are out of the outbox and not yet acknowledged. The rest wait on disk.
const SENDING: usize = handraise_xmpp::link::RESERVED;
/// More timers than this are left to the next step, so that people's messages come between.
const TIMERS_PER_STEP: usize = 256;
/// How long a message's id is kept, so that a duplicate is recognised.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(24);
const _: () = assert!(handraise_xmpp::link::OLDEST_ARCHIVED.as_secs() < REMEMBERED.as_secs());
const TIDY_EVERY: SignedDuration = SignedDuration::from_hours(1);
/// How often queries in line are offered again, in case a member has become free at another agent.
const LINES_EVERY: SignedDuration = SignedDuration::from_secs(5);
const RETRY_EVERY: SignedDuration = SignedDuration::from_secs(1);

/// The parts of an agent that are not in the store.
pub(crate) struct Setup {
    pub rules: Rules,
    /// While a report shares it, it does not follow the store.
    pub index: Arc<AnswerIndex>,
}

impl Setup {
    pub fn new(rules: Rules) -> Self {
        let teams = rules.all_teams().map(|team| team.name.as_str());
        Self { index: AnswerIndex::new(teams, rules.min_similarity).into(), rules }
    }
}

pub(crate) struct Engine {
    setup: Setup,
    random: fastrand::Rng,
    /// The tickets of the stanzas being sent.
    sending: VecDeque<u64>,
    last_ticket: u64,
    posting: Posting,
    alerting: Alerting,
    /// When an unconfirmed message may next be due to be sent again.
    resend_at: Option<Timestamp>,
    /// They are read at the first step.
    keys: Option<StoreKeys>,
    lines_served: Option<Timestamp>,
    tidied: Option<Timestamp>,
    /// When the engine last looked for quarantined items that the operator wants retried.
    retried: Option<Timestamp>,
    /// Whether the store's files may still hold words of a user who has been forgotten.
    is_unscrubbed: bool,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub inputs: Vec<Input>,
    /// Every message sent before this time has been read. Only deadlines up to it may expire.
    pub caught_up_to: Option<Timestamp>,
}

pub(crate) struct Effects {
    /// The stanzas to send. One with a ticket stays in the outbox until it is delivered.
    pub stanzas: Vec<(Xml, Option<u64>)>,
    /// The conversations whose running model call is cancelled, each with a new request if needed.
    pub model_calls: Vec<(ConversationId, Option<ModelRequest>)>,
    pub tasks: Vec<(ConversationId, Task)>,
    pub posts: Vec<Post>,
    /// Each with the keys that its pushes need.
    pub shipments: Vec<(Shipment, StoreKeys)>,
    pub searches: Vec<SearchRequest>,
    pub drafts: Vec<DraftRequest>,
    /// Saved questions that have no embedding yet.
    pub unembedded: Vec<(Code, String)>,
    /// When the next timer is due, or the next tidying if that comes first.
    pub wake_at: Timestamp,
    /// When alerts are next looked at. That needs no XMPP server.
    pub look_at: Option<Timestamp>,
    /// Whether there is more to do at once, even with no event.
    pub has_more: bool,
    /// Whether a user's words have been erased.
    pub has_forgotten: bool,
    /// The items that could not be handled, and were quarantined.
    pub set_aside: Vec<Subject>,
    /// The steps that were added to the histories of queries.
    pub history_updates: Vec<HistoryUpdate>,
}

/// A step that has been added to a query's history.
#[derive(Clone)]
pub struct HistoryUpdate {
    pub step: HistoryStep,
    pub team: String,
    pub opened: Timestamp,
}

impl Engine {
    pub fn new(rules: Rules, random: fastrand::Rng) -> Self {
        Self {
            setup: Setup::new(rules),
            random,
            sending: VecDeque::new(),
            last_ticket: 0,
            posting: Posting::default(),
            alerting: Alerting::new(),
            resend_at: Some(Timestamp::MIN),
            keys: None,
            lines_served: None,
            retried: None,
            is_unscrubbed: false,
            tidied: None,
        }
    }

    /// Replaces the rules. The next batch should start with [`Event::Reloaded`].
    pub fn reconfigure(&mut self, rules: Rules) {
        let earlier = std::mem::replace(&mut self.setup, Setup::new(rules));
        if let Some((index, earlier)) =
            Arc::get_mut(&mut self.setup.index).zip(Arc::into_inner(earlier.index))
        {
            index.inherit(earlier);
        }
        self.setup.rules.keys = earlier.rules.keys;
    }

    /// What a report needs. Only one that searches saved answers is given their index.
    pub fn setup_for_report(&self, searches_answers: bool) -> Setup {
        let own = Setup::new(self.setup.rules.clone());
        Setup { index: if searches_answers { self.setup.index.clone() } else { own.index }, ..own }
    }

    pub fn step(
        &mut self,
        store: &mut Store,
        batch: &Batch,
        now: Timestamp,
    ) -> Result<Effects, StoreError> {
        // The store counts microseconds, and a timer must be due at the time that it stores.
        let now = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
        let transaction = store.begin(&self.setup.rules.jid)?;
        let keys = self
            .keys
            .clone()
            .map_or_else(|| transaction.secret().map(|own| StoreKeys::new(&own)), Ok)?;
        if self.keys.is_none() {
            self.setup.rules.keys = keys.for_the_core();
        }
        look_ahead::prefetch(&transaction, &batch.inputs, &self.setup.index);
        let is_indexing = self.follow_answers(&transaction);
        let is_due = |last: Option<Timestamp>, every| {
            last.is_none_or(|at| !(SignedDuration::ZERO..every).contains(&now.duration_since(at)))
        };
        let retries = is_due(self.retried, RETRY_EVERY);
        let tidies = batch.caught_up_to.is_some() && is_due(self.tidied, TIDY_EVERY);
        let serves_lines = batch.caught_up_to.is_some() && is_due(self.lines_served, LINES_EVERY);
        let mut handler = Handler::new(&self.setup, &mut self.random, &transaction, now);
        if self.keys.is_none() && transaction.take_restored() {
            handler.handle(&Event::Restored)?;
        }
        batch.inputs.iter().try_for_each(|input| handler.take(input))?;
        if retries {
            handler.retry()?;
        }
        if serves_lines {
            for team in transaction.lines_shared_with_others() {
                handler.handle(&Event::Subtask(Subtask::ServeLine(team)))?;
            }
        }
        if tidies {
            handler.handle(&Event::Prune)?;
            tidy(&self.setup.rules, handler.transaction, now)?;
        }
        let resend_at = resending::send_due(&mut handler, self.resend_at, batch.caught_up_to, now)?;
        let delivered = batch.inputs.iter().filter_map(Input::delivered).max();
        let done = self.sending.partition_point(|&ticket| Some(ticket) <= delivered);
        let (last_ticket, room) = (self.last_ticket, SENDING - (self.sending.len() - done));
        let unsent = || outbox::stanzas(&transaction, last_ticket, room);
        transaction.prefetch(|| {
            transaction.next_timer();
            model_calls(&self.setup.rules, &transaction, &handler.effects);
            unsent();
        });
        let mut timer = handler.transaction.next_timer();
        for _ in 0..TIMERS_PER_STEP {
            let has_passed = |at: Timestamp| at <= now && Some(at) <= batch.caught_up_to;
            let Some((_, due)) = timer.take_if(|(at, _)| has_passed(*at)) else { break };
            handler.handle(&Event::Due(due))?;
            timer = handler.transaction.next_timer();
        }
        let model_calls = model_calls(&self.setup.rules, &transaction, &handler.effects);
        let tasks =
            std::mem::take(&mut handler.effects).into_iter().filter_map(|effect| match effect {
                Effect::Start(id, task) => Some((id, task)),
                Effect::UpdateModelCall(_) => None,
            });
        let tasks = tasks.collect();
        let mut alerting = self.alerting.clone();
        for input in &batch.inputs {
            if let Input::Shipped { shipment, is_done, .. } = input {
                alerting.finish(shipment, *is_done, now);
            }
        }
        let shipments = alerting.start(&mut handler, now)?;
        handler.set_aside_unreadable()?;
        let Handler {
            history_updates,
            unstored,
            searches,
            drafts,
            faults: set_aside,
            has_more_to_prune,
            has_forgotten,
            ..
        } = handler;

        let mut posting = self.posting.clone();
        for input in &batch.inputs {
            if let Input::Posted(id) = input {
                posting.finish(id);
            }
        }
        let endpoints = self.setup.rules.endpoints();
        let posts = endpoints.flat_map(|name| posting.start(name, &transaction)).collect();
        let outbox = unsent();
        transaction.commit()?;

        if tidies {
            self.tidied = Some(now).filter(|_| !has_more_to_prune);
        }
        self.is_unscrubbed |= has_forgotten;
        if retries {
            self.retried = Some(now);
            self.is_unscrubbed = self.is_unscrubbed && !store.try_to_scrub();
        }
        if serves_lines {
            self.lines_served = Some(now);
        }
        let shipments = shipments.into_iter().map(|shipment| (shipment, keys.clone())).collect();
        (self.posting, self.alerting, self.keys) = (posting, alerting, Some(keys));
        self.resend_at = resend_at;
        self.sending.drain(..done);
        self.sending.extend(outbox.iter().map(|(ticket, _)| *ticket));
        self.last_ticket = self.sending.back().copied().unwrap_or(self.last_ticket);
        let durable =
            outbox.into_iter().map(|(ticket, stanza)| (Xml::from_stored(stanza), Some(ticket)));
        let stanzas = durable.chain(unstored.into_iter().map(|stanza| (stanza, None))).collect();
        let tidy_at = self.tidied.map_or(now, |at| at + TIDY_EVERY);
        let wake_at = timer.map(|(at, _)| at).into_iter().chain(resend_at).fold(tidy_at, Ord::min);
        // The index shows what this step has stored only at the next one.
        let is_stale = batch.inputs.iter().any(|input| matches!(input, Input::Embedded(..)));
        let unembedded = if is_stale { Vec::new() } else { self.setup.index.unembedded() };
        Ok(Effects {
            stanzas,
            model_calls,
            tasks,
            posts,
            shipments,
            searches,
            drafts,
            unembedded,
            history_updates,
            set_aside,
            wake_at,
            look_at: self.alerting.look_at,
            has_more: is_stale || is_indexing,
            has_forgotten,
        })
    }

    /// Indexes a page of the changes to saved answers. Returns whether there are more to index at once.
    fn follow_answers(&mut self, transaction: &Transaction) -> bool {
        let Some(index) = Arc::get_mut(&mut self.setup.index) else { return false };
        let was_behind = index.is_behind();
        index.follow(transaction);
        if was_behind && !index.is_behind() {
            tracing::info!("the saved answers are indexed for {}", self.setup.rules.jid);
        }
        index.is_behind()
    }
}

/// The conversations whose call of the model is to be stopped or made, each with its request.
fn model_calls(
    rules: &Rules,
    store: &Transaction,
    effects: &[Effect],
) -> Vec<(ConversationId, Option<ModelRequest>)> {
    let ids = effects.iter().filter_map(|effect| match effect {
        Effect::UpdateModelCall(id) => Some(id),
        Effect::Start(..) => None,
    });
    let ids: BTreeSet<_> = ids.collect();
    ids.into_iter().map(|id| (id.clone(), model_request(rules, store, id))).collect()
}

/// Deletes expired data whose removal needs no decision by the core.
fn tidy(rules: &Rules, transaction: &Transaction, now: Timestamp) -> Result<(), StoreError> {
    transaction.forget_received(now - REMEMBERED)?;
    transaction.remove_forgotten(now - TIDY_EVERY)?;
    measured::drop_too_new(transaction, now)?;
    let oldest_kept = rules.keep_for.and_then(|time| now.checked_sub(signed(time)).ok());
    unconfirmed::prune(transaction, oldest_kept.unwrap_or_default().max(now - REMEMBERED))?;
    if let Some(before) = oldest_kept {
        transaction.prune_quarantine(before)?;
        handraise_store::web_chat::prune(transaction, before)?;
        handraise_store::tallies::prune(transaction, before)?;
    }
    let outboxes = rules.endpoints().chain(alerting::OUTBOXES.map(|(_, name)| name));
    outbox::keep_only_posts_for(transaction, &outboxes.collect::<Vec<_>>())
}
