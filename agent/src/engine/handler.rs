//! Handles events within one transaction, each on its own. One that panics, or that needs a record
//! which cannot be read, leaves no trace but its place in the quarantine, and the others go on.

use std::{
    any::Any,
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
};

use handraise_xmpp::{Element, Jid, text, xml};
use jiff::Timestamp;
use ring::digest;

use super::News;
use crate::{
    desk::{self, Effect, Event, Handled, Sequel, Setup},
    quarantine::{Fault, Subject},
    store::{Changes, StoreError, Transaction},
};

/// How much is kept of a panic's message, and of an event that is no stanza.
const CAUSE_BYTES: usize = 1024;
const EVENT_BYTES: usize = 256 * 1024;

pub(crate) struct Handler<'a, 't> {
    setup: &'a Setup,
    random: &'a mut fastrand::Rng,
    pub(super) transaction: &'a mut Transaction<'t>,
    now: Timestamp,
    pub(super) effects: Vec<Effect>,
    pub(super) news: Vec<News>,
    /// What could not be handled, whether or not there was room to keep it.
    pub(super) faults: Vec<Subject>,
    pub(super) has_more_to_prune: bool,
    waiting: VecDeque<Event>,
}

impl<'a, 't> Handler<'a, 't> {
    pub fn new(
        setup: &'a Setup,
        random: &'a mut fastrand::Rng,
        transaction: &'a mut Transaction<'t>,
        now: Timestamp,
    ) -> Self {
        let (effects, news, faults, waiting) = Default::default();
        Self {
            setup,
            random,
            transaction,
            now,
            effects,
            news,
            faults,
            has_more_to_prune: false,
            waiting,
        }
    }

    /// Handles the event, and then all that follow from it.
    pub fn handle(&mut self, event: &Event) -> Result<(), StoreError> {
        self.handle_one(event)?;
        while let Some(next) = self.waiting.pop_front() {
            self.handle_one(&next)?;
        }
        Ok(())
    }

    /// Tries again what the operator has asked for. What fails again is set aside again.
    pub(super) fn retry(&mut self) -> Result<(), StoreError> {
        let items = self.transaction.to_retry();
        let subjects: Vec<_> =
            items.iter().filter_map(|item| Some((item.subject()?, item))).collect();
        // A stanza may need a record that was set aside after it.
        subjects.iter().try_for_each(|(subject, _)| self.transaction.release(subject, self.now))?;
        for (subject, item) in subjects {
            let stanza = || xml::parse(item.content.as_ref()?.as_bytes()).ok();
            match subject {
                Subject::Stanza(_) if let Some(stanza) = stanza() => {
                    self.handle(&Event::Stanza { stanza, kept_since: Some(item.set_aside_at) })?;
                }
                Subject::Conversation(key) => self.handle(&Event::Then(Sequel::Resume(key)))?,
                // Saving it brings its rows up to date.
                Subject::Query(code) => {
                    self.handle(&Event::Then(Sequel::ShiftQuery(code, Default::default())))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn handle_one(&mut self, event: &Event) -> Result<(), StoreError> {
        let (setup, records, now) = (self.setup, &*self.transaction, self.now);
        // The core only reads, so one that panics has changed nothing.
        let handled = catch_unwind(AssertUnwindSafe(|| {
            desk::handle(setup, records, self.random, event, now)
        }));
        let mut unreadable = self.transaction.take_unreadable();
        let handled = handled.map_err(|panic| cause_of(&*panic)).and_then(|handled| {
            let is_kept = |fault: &&Fault| !handled.changes.discarded.contains(&fault.subject);
            match unreadable
                .iter()
                .filter(is_kept)
                .find(|fault| needs(&handled.changes, &fault.subject))
            {
                Some(fault) => {
                    let (kind, name) = fault.subject.kind_and_name();
                    Err(format!("it needs the {kind} {name}, which cannot be read"))
                }
                None => Ok(handled),
            }
        });
        if let Ok(handled) = &handled {
            unreadable.retain(|fault| !handled.changes.discarded.contains(&fault.subject));
        }
        for fault in unreadable {
            // One that is known is parked again only if it is this timer's, which would come for ever.
            if self.set_aside(&fault)? || event.record().as_ref() == Some(&fault.subject) {
                self.transaction.park(&fault.subject, true, now)?;
            }
        }
        match handled {
            Ok(handled) => self.apply(handled),
            Err(cause) => self.set_aside_event(event, cause),
        }
    }

    fn apply(&mut self, Handled { changes, effects, next }: Handled) -> Result<(), StoreError> {
        self.transaction.apply(&changes, self.now)?;
        self.has_more_to_prune |= changes.has_more_to_prune;
        self.news.extend(changes.history.into_iter().filter_map(|step| {
            let query = changes.queries.get(&step.query)?;
            let team = step.team.clone().unwrap_or_else(|| query.team.clone());
            Some(News { team, opened: query.opened, step })
        }));
        self.effects.extend(effects);
        self.waiting.extend(next);
        Ok(())
    }

    fn set_aside_event(&mut self, event: &Event, cause: String) -> Result<(), StoreError> {
        let fault =
            |subject, content, person| Fault { subject, cause: cause.clone(), content, person };
        if let Event::Stanza { stanza, kept_since } = event {
            let (text, from) = (String::from(stanza), sender(stanza));
            // It is judged by when it first arrived, however often it is tried.
            let fault = fault(Subject::Stanza(short_digest(&text)), Some(text), from);
            let is_kept = self.set_aside_as_of(&fault, kept_since.unwrap_or(self.now))?;
            self.waiting
                .push_back(Event::Then(Sequel::ReportStanza { stanza: stanza.clone(), is_kept }));
            return Ok(());
        }
        let failure = event.as_failure();
        if let Some(record) = event.record().filter(|_| failure.is_none()) {
            self.set_aside(&fault(record.clone(), None, None))?;
            return self.transaction.park(&record, false, self.now);
        }
        let text = text::clip(&format!("{event:?}"), EVENT_BYTES);
        let person = failure.as_ref().map(|(key, _)| key.0.to_bare());
        self.set_aside(&fault(Subject::Event(short_digest(&text)), Some(text), person))?;
        self.waiting.extend(failure.map(|(_, event)| event));
        Ok(())
    }

    /// Returns whether it is new to the quarantine, and has been kept.
    fn set_aside(&mut self, fault: &Fault) -> Result<bool, StoreError> {
        self.set_aside_as_of(fault, self.now)
    }

    fn set_aside_as_of(&mut self, fault: &Fault, at: Timestamp) -> Result<bool, StoreError> {
        if self.transaction.is_set_aside(&fault.subject) {
            return Ok(false);
        }
        self.faults.push(fault.subject.clone());
        let report = match &fault.subject {
            Subject::Query(code) => Some(Sequel::ReportQuery(*code)),
            Subject::Conversation(key) => Some(Sequel::ReportConversation(key.clone())),
            _ => None,
        };
        self.waiting.extend(report.map(Event::Then));
        self.transaction.set_aside(fault, at)
    }

    /// Sets aside what could not be read between events.
    pub(super) fn set_aside_unreadable(&mut self) -> Result<(), StoreError> {
        self.transaction
            .take_unreadable()
            .iter()
            .try_for_each(|fault| self.set_aside(fault).map(drop))
    }
}

/// Whether these changes would be wrong without the record, or would write over it.
fn needs(changes: &Changes, unreadable: &Subject) -> bool {
    match unreadable {
        Subject::Query(_) => changes.is_blocked,
        Subject::Conversation(key) => changes.conversations.contains_key(key),
        _ => false,
    }
}

fn cause_of(panic: &(dyn Any + Send)) -> String {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    format!(
        "its handling failed: {}",
        text::clip(message.unwrap_or("no reason was given"), CAUSE_BYTES)
    )
}

fn sender(stanza: &Element) -> Option<handraise_xmpp::BareJid> {
    Some(stanza.attr("from")?.parse::<Jid>().ok()?.into_bare())
}

fn short_digest(text: &str) -> String {
    let digest = digest::digest(&digest::SHA256, text.as_bytes());
    digest.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
