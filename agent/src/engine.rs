//! Commit, then act: handles a batch of events in one transaction, and only once that is on disk
//! says what to send and whom to think for. A batch that fails leaves no trace, and can be retried.

mod handler;
mod posting;

use std::collections::{BTreeSet, VecDeque};

use handraise_xmpp::{BareJid, Code, xml::Xml};
use jiff::{SignedDuration, Timestamp};

pub(crate) use self::handler::Handler;
use self::posting::Posting;
use crate::{
    conversation::{Activity, Key},
    desk::{Effect, Event, Setup, Task},
    history::Step,
    quarantine::Subject,
    route::signed,
    settings::Rules,
    store::{Records, Store, StoreError, Transaction},
    transcript::{Entry, Window},
    webhook::{Post, Webhook},
};

/// The most stanzas that are out of the outbox and not yet acknowledged. The rest wait on disk.
const SENDING: usize = handraise_xmpp::link::RESERVED;
/// More timers than this are left to the next step, so that people's messages come between.
const TIMERS_PER_STEP: usize = 256;
/// How long a message is remembered, to know it if it comes again.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(24);
const TIDY_EVERY: SignedDuration = SignedDuration::from_hours(1);
const RETRY_EVERY: SignedDuration = SignedDuration::from_secs(1);

pub(crate) struct Engine {
    setup: Setup,
    random: fastrand::Rng,
    /// The tickets of the stanzas being sent.
    sending: VecDeque<u64>,
    last_ticket: u64,
    posting: Posting,
    tidied: Option<Timestamp>,
    /// When it last looked for what the operator wants tried again.
    retried: Option<Timestamp>,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub events: Vec<Event>,
    /// All that was sent before this time is among these events or earlier ones. Only deadlines up
    /// to it may pass.
    pub caught_up_to: Option<Timestamp>,
}

#[derive(Default)]
pub(crate) struct Acts {
    /// Those with a ticket stay in the outbox until it is delivered.
    pub stanzas: Vec<(Xml, Option<u64>)>,
    /// For each of these conversations, any model call under way is void. Some need a new one.
    pub thoughts: Vec<(Key, Option<Thought>)>,
    pub tasks: Vec<(Key, Task)>,
    pub posts: Vec<(Webhook, Post)>,
    /// Saved questions that have no meaning yet.
    pub unembedded: Vec<(Code, String)>,
    pub wake_at: Option<Timestamp>,
    /// Whether there is more to do at once, even with no event.
    pub has_more: bool,
    /// What could not be handled.
    pub set_aside: Vec<Subject>,
    /// What has been added to the histories of queries.
    pub news: Vec<News>,
}

pub(crate) struct News {
    pub step: Step,
    pub team: String,
    pub opened: Timestamp,
}

pub(crate) struct Thought {
    pub generation: u64,
    pub window: Window,
    /// The person who waits for it, and may be shown that it takes time.
    pub awaited_by: Option<BareJid>,
}

impl Engine {
    /// With no window, there is no model.
    pub fn new(rules: Rules, window_bytes: Option<usize>, random: fastrand::Rng) -> Self {
        Self {
            setup: Setup::new(rules, window_bytes),
            random,
            sending: VecDeque::new(),
            last_ticket: 0,
            posting: Posting::default(),
            retried: None,
            tidied: None,
        }
    }

    /// The next batch should start with [`Event::Reloaded`].
    pub fn reconfigure(&mut self, rules: Rules, window_bytes: Option<usize>) {
        let earlier = std::mem::replace(&mut self.setup, Setup::new(rules, window_bytes));
        self.setup.shelves.take_over(earlier.shelves);
    }

    pub fn step(
        &mut self,
        store: &mut Store,
        batch: &Batch,
        now: Timestamp,
    ) -> Result<Acts, StoreError> {
        // The store counts microseconds, and a timer must be due at the time that it stores.
        let now = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
        let mut transaction = store.begin(&self.setup.rules.jid)?;
        let was_indexing = self.setup.shelves.is_behind();
        self.setup.shelves.follow(&transaction);
        if was_indexing && !self.setup.shelves.is_behind() {
            tracing::info!("the saved answers are indexed for {}", self.setup.rules.jid);
        }
        let is_due = |last: Option<Timestamp>, every| {
            last.is_none_or(|at| !(SignedDuration::ZERO..every).contains(&now.duration_since(at)))
        };
        let retries = is_due(self.retried, RETRY_EVERY);
        let tidies = batch.caught_up_to.is_some() && is_due(self.tidied, TIDY_EVERY);
        let mut handler = Handler::new(&self.setup, &mut self.random, &mut transaction, now);
        batch.events.iter().try_for_each(|event| handler.handle(event))?;
        if retries {
            handler.retry()?;
        }
        if tidies {
            handler.handle(&Event::Prune)?;
            tidy(&self.setup.rules, handler.transaction, now)?;
        }
        let mut timer = handler.transaction.next_timer();
        for _ in 0..TIMERS_PER_STEP {
            let has_passed = |at: Timestamp| at <= now && Some(at) <= batch.caught_up_to;
            let Some((_, due)) = timer.take_if(|(at, _)| has_passed(*at)) else { break };
            handler.handle(&Event::Due(due))?;
            timer = handler.transaction.next_timer();
        }
        let (mut rethink, mut fleeting, mut tasks) = (BTreeSet::new(), Vec::new(), Vec::new());
        for effect in std::mem::take(&mut handler.effects) {
            match effect {
                Effect::Rethink(key) => drop(rethink.insert(key)),
                Effect::Send(stanza) => fleeting.push(stanza),
                Effect::Start(key, task) => tasks.push((key, task)),
            }
        }
        let thoughts = rethink.into_iter().map(|key| {
            let thought = thought(&self.setup, handler.transaction, &key);
            (key, thought)
        });
        let thoughts = thoughts.collect();
        handler.set_aside_unreadable()?;
        let Handler { news, faults: set_aside, has_more_to_prune, .. } = handler;

        let mut posting = self.posting.clone();
        for event in &batch.events {
            if let Event::Posted(id) = event {
                posting.finish(id);
            }
        }
        let webhooks = self.setup.rules.webhooks.iter();
        let posts = webhooks.flat_map(|webhook| posting.start(webhook, &transaction)).collect();
        let delivered = batch.events.iter().filter_map(Event::delivered).max();
        let done = self.sending.partition_point(|&ticket| Some(ticket) <= delivered);
        let outbox = transaction.outbox(self.last_ticket, SENDING - (self.sending.len() - done));
        transaction.commit()?;

        if tidies {
            self.tidied = Some(now).filter(|_| !has_more_to_prune);
        }
        if retries {
            self.retried = Some(now);
        }
        self.posting = posting;
        self.sending.drain(..done);
        self.sending.extend(outbox.iter().map(|(ticket, _)| *ticket));
        self.last_ticket = self.sending.back().copied().unwrap_or(self.last_ticket);
        let durable = outbox.into_iter().map(|(ticket, stanza)| (stanza, Some(ticket)));
        let stanzas = durable.chain(fleeting.into_iter().map(|stanza| (stanza, None))).collect();
        let tidy_at = self.tidied.map_or(now, |at| at + TIDY_EVERY);
        let wake_at = timer.map(|(at, _)| at).into_iter().chain([tidy_at]).min();
        // The shelves show what this step has stored only at the next one.
        let is_stale = batch.events.iter().any(|event| matches!(event, Event::Embedded(..)));
        let unembedded = if is_stale { Vec::new() } else { self.setup.shelves.unembedded() };
        Ok(Acts {
            stanzas,
            thoughts,
            tasks,
            posts,
            unembedded,
            news,
            set_aside,
            wake_at,
            has_more: is_stale || self.setup.shelves.is_behind(),
        })
    }
}

/// Drops what has been kept long enough, and needs no rule of the core's.
fn tidy(rules: &Rules, transaction: &mut Transaction, now: Timestamp) -> Result<(), StoreError> {
    transaction.forget_received(now - REMEMBERED)?;
    transaction.remove_forgotten(now - TIDY_EVERY)?;
    if let Some(before) = rules.keep_for.and_then(|time| now.checked_sub(signed(time)).ok()) {
        transaction.prune_quarantine(before)?;
    }
    let names = rules.webhooks.iter().map(|webhook| webhook.name.as_str());
    transaction.forget_posts(&names.collect::<Vec<_>>())
}

fn thought(setup: &Setup, transaction: &Transaction, key: &Key) -> Option<Thought> {
    let conversation =
        transaction.conversation(key).filter(|c| c.activity == Activity::Thinking)?;
    let bytes = setup.window_bytes?;
    let summary = conversation.summary.clone().map(|(_, text)| Entry::summary(text));
    let room = bytes - summary.as_ref().map_or(0, |summary| summary.size(bytes));
    let offers: Vec<_> = conversation.open_offers().map(|offer| offer.call.as_str()).collect();
    let entries = summary.into_iter().chain(transaction.window(&conversation, room));
    let window = Window {
        entries: entries.map(|entry| entry.without_offer(&offers)).collect(),
        has_offers: !offers.is_empty(),
        words: conversation.words,
        bytes,
    };
    let awaited_by = Some(conversation.user)
        .filter(|user| conversation.errand.is_none() && !setup.rules.is_room(user));
    Some(Thought { generation: conversation.generation, window, awaited_by })
}
