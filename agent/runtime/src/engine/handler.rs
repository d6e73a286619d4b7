//! Handles events within one transaction, each on its own. One that panics, or that needs a record
//! which cannot be read, leaves no trace but its place in the quarantine, and the others go on.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use handraise_core::access::Access;
use handraise_core::conversation::conversations::Effect;
use handraise_core::desk::event::{Event, Subtask};
use handraise_core::desk::quarantine::Subject;
use handraise_core::desk::records::Changes;
use handraise_core::desk::{self, Handled};
use handraise_core::output::{DraftRequest, Parcel, SearchRequest};
use handraise_protocol::text::hex;
use handraise_protocol::{Address, Jid, message::Incoming, text::clip};
use handraise_store::quarantine::{self, Fault};
use handraise_store::{StoreError, Transaction, changes, measured, outbox, unconfirmed};
use handraise_xmpp::xml::{self, Xml};
use handraise_xmpp::{Element, incoming};
use jiff::Timestamp;
use ring::digest;

use super::input::Input;
use super::rendering::{self, Rendered};
use super::{HistoryUpdate, Setup, resending};

/// How much is kept of a panic's message, and of an event that is no stanza.
const CAUSE_BYTES: usize = 1024;
const EVENT_BYTES: usize = 256 * 1024;

pub(crate) struct Handler<'a, 't> {
    setup: &'a Setup,
    random: &'a mut fastrand::Rng,
    pub(super) transaction: &'a Transaction<'t>,
    now: Timestamp,
    pub(super) effects: Vec<Effect>,
    /// Stanzas to send that are not in the outbox.
    pub(super) unstored: Vec<Xml>,
    pub(super) searches: Vec<SearchRequest>,
    pub(super) drafts: Vec<DraftRequest>,
    pub(super) parcels: Vec<Parcel>,
    pub(super) has_new_alerts: bool,
    /// Whether a message has begun to wait for a receipt.
    pub(super) awaits_receipts: bool,
    /// Whether the core wants the unconfirmed message that it was asked about sent again.
    pub(super) wants_copy: bool,
    pub(super) history_updates: Vec<HistoryUpdate>,
    /// The items that could not be handled, whether or not the quarantine had room for them.
    pub(super) faults: Vec<Subject>,
    pub(super) has_more_to_prune: bool,
    pub(super) has_forgotten: bool,
    waiting: VecDeque<Event>,
}

impl<'a, 't> Handler<'a, 't> {
    pub fn new(
        setup: &'a Setup,
        random: &'a mut fastrand::Rng,
        transaction: &'a Transaction<'t>,
        now: Timestamp,
    ) -> Self {
        let (effects, unstored, history_updates, faults, waiting) = Default::default();
        Self {
            setup,
            random,
            transaction,
            now,
            effects,
            unstored,
            searches: Vec::new(),
            drafts: Vec::new(),
            parcels: Vec::new(),
            has_new_alerts: false,
            awaits_receipts: false,
            wants_copy: false,
            history_updates,
            faults,
            has_more_to_prune: false,
            has_forgotten: false,
            waiting,
        }
    }

    pub(super) fn take(&mut self, input: &Input) -> Result<(), StoreError> {
        let (store, now) = (self.transaction, self.now);
        match input {
            Input::Stanza(stanza) => self.handle_stanza(stanza, None),
            Input::Event(event) => {
                // The embeddings show whether the saved ones still match the model in use.
                event
                    .embeddings()
                    .map_or(Ok(()), |embeddings| store.keep_embeddings(embeddings, &[]))?;
                self.handle(event)
            }
            Input::Delivered(ticket) => outbox::remove_stanzas(store, *ticket),
            Input::ArchiveRead(position) => store.set_archive_position(position.0.as_deref()),
            Input::Packed(run) => measured::keep(store, run),
            Input::Posted(id) => outbox::remove_post(store, id),
            Input::Shipped { shipment, is_done, gone } => {
                let mut done = shipment.alerts.iter().filter(|_| *is_done);
                done.try_for_each(|id| outbox::remove_post(store, id))?;
                gone.iter().cloned().try_for_each(|endpoint| {
                    self.handle(&Event::DeviceGone { owner: shipment.to.clone(), endpoint })
                })
            }
            Input::Spent(spent) => spent.iter().try_for_each(|(model, usage)| {
                store.count_tokens(model, usage.prompt_tokens, usage.completion_tokens, now)
            }),
            Input::Embedded(ids, embeddings) => {
                embeddings.iter().try_for_each(|embeddings| store.keep_embeddings(embeddings, ids))
            }
        }
    }

    /// Handles the event, and then all that follow from it.
    pub fn handle(&mut self, event: &Event) -> Result<(), StoreError> {
        self.handle_one(event)?;
        self.handle_waiting()
    }

    fn handle_waiting(&mut self) -> Result<(), StoreError> {
        while let Some(next) = self.waiting.pop_front() {
            self.handle_one(&next)?;
        }
        Ok(())
    }

    fn handle_one(&mut self, event: &Event) -> Result<(), StoreError> {
        self.try_event(event)?.or_else(|cause| self.set_aside_event(event, cause))
    }

    /// Handles a stanza. For one retried from the quarantine, `kept_since` is when it first arrived,
    /// and it is judged by that time.
    fn handle_stanza(
        &mut self,
        stanza: &Element,
        kept_since: Option<Timestamp>,
    ) -> Result<(), StoreError> {
        let read = catch_unwind(AssertUnwindSafe(|| {
            incoming::read_for_agent(stanza, &self.setup.rules.jid)
        }));
        let (cause, event) = match read {
            Ok(None) => return Ok(()),
            Ok(Some(mut incoming)) => {
                if let Incoming::Message(message) = &mut incoming {
                    // Nothing was sent later than now, whatever its stamp says.
                    message.delayed = message.delayed.or(kept_since).map(|sent| sent.min(self.now));
                }
                let event = Event::Received(incoming);
                (self.try_event(&event)?.err(), Some(event))
            }
            Err(panic) => (Some(cause_of(&*panic)), None),
        };
        if let Some(cause) = cause {
            let text = String::from(stanza);
            let fault = Fault {
                subject: Subject::Stanza(short_digest(&text)),
                cause,
                content: Some(text),
                person: sender(stanza),
            };
            let is_kept = self.set_aside_as_of(&fault, kept_since.unwrap_or(self.now))?;
            if let Some(Event::Received(incoming)) = event {
                self.waiting
                    .push_back(Event::Subtask(Subtask::ReportUnhandled { incoming, is_kept }));
            }
        }
        self.handle_waiting()
    }

    /// Retries the items that the operator asked for. One that fails is quarantined again.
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
                    self.handle_stanza(&stanza, Some(item.set_aside_at))?;
                }
                Subject::Conversation(id) => self.handle(&Event::Subtask(Subtask::Resume(id)))?,
                // Saving the query brings its lookup rows up to date.
                Subject::Query(code) => {
                    self.handle(&Event::Subtask(Subtask::ShiftQuery(code, Default::default())))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The inner error says why the event could not be handled.
    fn try_event(&mut self, event: &Event) -> Result<Result<(), String>, StoreError> {
        let (Setup { rules, index }, now) = (self.setup, self.now);
        // The core only reads, so one that panics has changed nothing.
        let handled = catch_unwind(AssertUnwindSafe(|| {
            let mut handled =
                desk::handle(rules, index, self.transaction, self.random.fork(), event, now);
            (
                rendering::render(std::mem::take(&mut handled.outbound), rules, self.random, now),
                handled,
            )
        }));
        let mut unreadable = self.transaction.take_unreadable();
        let handled = handled.map_err(|panic| cause_of(&*panic)).and_then(|(rendered, handled)| {
            let is_kept = |fault: &&Fault| !handled.changes.discarded.contains(&fault.subject);
            match unreadable
                .iter()
                .filter(is_kept)
                .find(|fault| needs(&handled.changes, &fault.subject))
            {
                Some(fault) => {
                    let (kind, name) = quarantine::kind_and_name(&fault.subject);
                    Err(format!("it needs the {kind} {name}, which cannot be read"))
                }
                None => Ok((rendered, handled)),
            }
        });
        if let Ok((_, handled)) = &handled {
            unreadable.retain(|fault| !handled.changes.discarded.contains(&fault.subject));
        }
        for fault in unreadable {
            // A known fault is suspended again only if its timer fired, or that would fire for ever.
            if self.set_aside(&fault)? || event.record().as_ref() == Some(&fault.subject) {
                self.transaction.suspend(&fault.subject, true, now)?;
            }
        }
        match handled {
            Ok((rendered, handled)) => self.apply(handled, rendered).map(Ok),
            Err(cause) => Ok(Err(cause)),
        }
    }

    fn apply(
        &mut self,
        Handled { changes, effects, next, .. }: Handled,
        rendered: Rendered,
    ) -> Result<(), StoreError> {
        self.has_more_to_prune |= changes.has_more_to_prune;
        self.has_forgotten |= changes.forgotten.is_some();
        self.history_updates.extend(changes.queries.history.iter().filter_map(|step| {
            let query = changes.queries.queries.get(&step.query)?;
            let team = step.team.as_deref().unwrap_or(query.team()).to_owned();
            Some(HistoryUpdate { team, opened: query.opened(), step: step.clone() })
        }));
        let due = self.now + resending::FIRST_WAIT;
        if let Some(confirmation) = &changes.confirmation {
            unconfirmed::confirm(self.transaction, confirmation, due)?;
        }
        self.awaits_receipts |= changes.confirmation.is_some() || !rendered.unconfirmed.is_empty();
        self.wants_copy |= rendered.wants_copy;
        changes::apply(self.transaction, changes, self.now)?;
        for message in &rendered.unconfirmed {
            let is_staff = Access(&self.setup.rules).is_staff(&message.to);
            unconfirmed::add(self.transaction, message, is_staff, self.now, due)?;
        }
        rendered.stanzas.iter().try_for_each(|(id, stanza)| {
            outbox::add_stanza(self.transaction, id, stanza.as_str())
        })?;
        for (visitor, change) in rendered.chats {
            change.apply(self.transaction, visitor, self.now)?;
        }
        self.has_new_alerts |= !rendered.alerts.is_empty();
        rendered
            .posts
            .iter()
            .chain(&rendered.alerts)
            .try_for_each(|post| outbox::add_post(self.transaction, post))?;
        self.unstored.extend(rendered.unstored);
        self.searches.extend(rendered.searches);
        self.drafts.extend(rendered.drafts);
        self.parcels.extend(rendered.parcels);
        self.effects.extend(effects);
        self.waiting.extend(next);
        Ok(())
    }

    fn set_aside_event(&mut self, event: &Event, cause: String) -> Result<(), StoreError> {
        let fault =
            |subject, content, person| Fault { subject, cause: cause.clone(), content, person };
        let failure = event.as_failure();
        if let Some(record) = event.record().filter(|_| failure.is_none()) {
            self.set_aside(&fault(record.clone(), None, None))?;
            return self.transaction.suspend(&record, false, self.now);
        }
        let text = clip(&format!("{event:?}"), EVENT_BYTES);
        let person = match event.record() {
            Some(Subject::Conversation(id)) => Some(id.peer().clone()),
            _ => None,
        };
        self.set_aside(&fault(Subject::Event(short_digest(&text)), Some(text), person))?;
        self.waiting.extend(failure);
        Ok(())
    }

    /// Quarantines the item. Returns true if it was not there before and there was room.
    fn set_aside(&mut self, fault: &Fault) -> Result<bool, StoreError> {
        self.set_aside_as_of(fault, self.now)
    }

    fn set_aside_as_of(&mut self, fault: &Fault, at: Timestamp) -> Result<bool, StoreError> {
        if self.transaction.is_set_aside(&fault.subject) {
            return Ok(false);
        }
        self.faults.push(fault.subject.clone());
        if matches!(fault.subject, Subject::Query(_) | Subject::Conversation(_)) {
            self.waiting.push_back(Event::Subtask(Subtask::ReportSetAside(fault.subject.clone())));
        }
        self.transaction.set_aside(fault, at)
    }

    /// Quarantines the records that were found unreadable between events.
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
        Subject::Conversation(id) => changes.conversations.conversations.contains_key(id),
        _ => false,
    }
}

fn cause_of(panic: &(dyn Any + Send)) -> String {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    format!("its handling failed: {}", clip(message.unwrap_or("no reason was given"), CAUSE_BYTES))
}

fn sender(stanza: &Element) -> Option<Address> {
    Some(Address::of(&stanza.attr("from")?.parse::<Jid>().ok()?))
}

fn short_digest(text: &str) -> String {
    let digest = digest::digest(&digest::SHA256, text.as_bytes());
    hex(&digest.as_ref()[..8])
}
