//! Commit, then act: handles a batch of events in one transaction, and only once that is on disk
//! says what to send and whom to think for. A batch that fails leaves no trace, and can be retried.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use handraise_xmpp::{BareJid, Code, xml::Xml};
use jiff::{SignedDuration, Timestamp};

use crate::{
    conversation::{Activity, Key},
    desk::{self, Effect, Event, Setup, Task},
    history::Step,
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

pub(crate) struct Engine {
    setup: Setup,
    random: fastrand::Rng,
    /// The tickets of the stanzas being sent.
    sending: VecDeque<u64>,
    last_ticket: u64,
    /// The id of the event that each webhook is being told.
    posting: BTreeMap<String, String>,
    tidied: Option<Timestamp>,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub events: Vec<Event>,
    /// Whether all that was sent before now has been handled, so that deadlines may pass.
    pub caught_up: bool,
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
            posting: BTreeMap::new(),
            tidied: None,
        }
    }

    /// The next batch should start with [`Event::Reloaded`].
    pub fn reconfigure(&mut self, rules: Rules, window_bytes: Option<usize>) {
        self.setup = Setup::new(rules, window_bytes);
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
        self.setup.shelves.follow(&transaction);
        let (mut effects, mut news) = (Vec::new(), Vec::new());
        for event in &batch.events {
            effects.extend(self.handle(&mut transaction, event, now, &mut news)?);
        }
        let mut timer = transaction.next_timer();
        for _ in 0..TIMERS_PER_STEP {
            let Some((_, due)) = timer.take_if(|(at, _)| batch.caught_up && *at <= now) else {
                break;
            };
            effects.extend(self.handle(&mut transaction, &Event::Due(due), now, &mut news)?);
            timer = transaction.next_timer();
        }
        let mut tidies =
            batch.caught_up && self.tidied.is_none_or(|at| now.duration_since(at) >= TIDY_EVERY);
        if tidies {
            let (changes, more) =
                desk::handle(&self.setup, &transaction, &mut self.random, &Event::Prune, now);
            transaction.apply(&changes, now)?;
            effects.extend(more);
            tidies = !changes.has_more_to_prune;
            transaction.forget_received(now - REMEMBERED)?;
            let names = self.setup.rules.webhooks.iter().map(|webhook| webhook.name.as_str());
            transaction.forget_posts(&names.collect::<Vec<_>>())?;
        }
        let posts = self.setup.rules.webhooks.iter().filter_map(|webhook| {
            let post = transaction.next_post(&webhook.name)?;
            (self.posting.get(&webhook.name) != Some(&post.id)).then(|| (webhook.clone(), post))
        });
        let posts: Vec<_> = posts.collect();

        let delivered = batch.events.iter().filter_map(Event::delivered).max();
        let done = self.sending.partition_point(|&ticket| Some(ticket) <= delivered);
        let outbox = transaction.outbox(self.last_ticket, SENDING - (self.sending.len() - done));
        let (mut rethink, mut fleeting, mut tasks) = (BTreeSet::new(), Vec::new(), Vec::new());
        for effect in effects {
            match effect {
                Effect::Rethink(key) => drop(rethink.insert(key)),
                Effect::Send(stanza) => fleeting.push(stanza),
                Effect::Start(key, task) => tasks.push((key, task)),
            }
        }
        let thoughts = rethink.into_iter().map(|key| {
            let thought = self.thought(&transaction, &key);
            (key, thought)
        });
        let thoughts = thoughts.collect();
        transaction.commit()?;

        if tidies {
            self.tidied = Some(now);
        }
        self.posting.extend(posts.iter().map(|(_, post)| (post.webhook.clone(), post.id.clone())));
        self.sending.drain(..done);
        self.sending.extend(outbox.iter().map(|(ticket, _)| *ticket));
        self.last_ticket = self.sending.back().copied().unwrap_or(self.last_ticket);
        let durable = outbox.into_iter().map(|(ticket, stanza)| (stanza, Some(ticket)));
        let stanzas = durable.chain(fleeting.into_iter().map(|stanza| (stanza, None))).collect();
        let prune_at =
            self.setup.rules.keep_for.map(|_| self.tidied.map_or(now, |at| at + TIDY_EVERY));
        let wake_at = timer.map(|(at, _)| at).into_iter().chain(prune_at).min();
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
            wake_at: if is_stale { Some(now) } else { wake_at },
        })
    }

    fn handle(
        &mut self,
        transaction: &mut Transaction,
        event: &Event,
        now: Timestamp,
        news: &mut Vec<News>,
    ) -> Result<Vec<Effect>, StoreError> {
        let (changes, effects) =
            desk::handle(&self.setup, transaction, &mut self.random, event, now);
        transaction.apply(&changes, now)?;
        news.extend(changes.history.into_iter().filter_map(|step| {
            let query = changes.queries.get(&step.query)?;
            Some(News {
                team: step.team.clone().unwrap_or_else(|| query.team.clone()),
                opened: query.opened,
                step,
            })
        }));
        Ok(effects)
    }

    fn thought(&self, transaction: &Transaction, key: &Key) -> Option<Thought> {
        let conversation =
            transaction.conversation(key).filter(|c| c.activity == Activity::Thinking)?;
        let bytes = self.setup.window_bytes?;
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
            .filter(|user| conversation.errand.is_none() && !self.setup.rules.is_room(user));
        Some(Thought { generation: conversation.generation, window, awaited_by })
    }
}
