//! Loads and saves people while one event is handled, and erases them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use handraise_protocol::Address;
use jiff::Timestamp;

use super::Person;
use crate::{access::Access, output::Output, rules::Rules, takeover::Takeovers};

pub trait PersonRecords {
    /// This agent's record of them, caught up with those of the store's other agents.
    fn person(&self, jid: &Address) -> Option<Person>;
}

pub(crate) struct People<'a> {
    pub(super) rules: &'a Rules,
    pub(super) access: Access<'a>,
    pub(super) now: Timestamp,
    pub(super) out: &'a Output,
    pub(super) takeovers: &'a Takeovers<'a>,
    records: &'a dyn PersonRecords,
    /// Everyone who has been looked at, since routing looks at each member many times.
    loaded: RefCell<BTreeMap<Address, Person>>,
    changed: RefCell<BTreeSet<Address>>,
    removed: RefCell<Vec<Address>>,
    /// Those who may now take a query that waits, and those who can no longer be reached.
    freed: RefCell<BTreeSet<Address>>,
    unreachable: RefCell<BTreeSet<Address>>,
}

impl<'a> People<'a> {
    pub fn new(
        rules: &'a Rules,
        now: Timestamp,
        out: &'a Output,
        takeovers: &'a Takeovers,
        records: &'a dyn PersonRecords,
    ) -> Self {
        let (loaded, changed, removed, freed, unreachable) = Default::default();
        Self {
            rules,
            access: Access(rules),
            now,
            out,
            takeovers,
            records,
            loaded,
            changed,
            removed,
            freed,
            unreachable,
        }
    }

    fn with<T>(&self, jid: &Address, work: impl FnOnce(&mut Person) -> T) -> T {
        let mut loaded = self.loaded.borrow_mut();
        if let Some(person) = loaded.get_mut(jid) {
            return work(person);
        }
        let person = self.records.person(jid).unwrap_or_else(|| Person::new(jid.clone()));
        work(loaded.entry(jid.clone()).or_insert(person))
    }

    pub fn read<T>(&self, jid: &Address, read: impl FnOnce(&Person) -> T) -> T {
        self.with(jid, |person| read(person))
    }

    pub fn get(&self, jid: &Address) -> Person {
        self.read(jid, Person::clone)
    }

    /// The change must not look at other people.
    pub fn update<T>(&self, jid: &Address, change: impl FnOnce(&mut Person) -> T) -> T {
        self.changed.borrow_mut().insert(jid.clone());
        self.with(jid, change)
    }

    /// They have room for another query now, so routing should look at what waits for their teams.
    pub fn free(&self, jid: &Address) {
        self.freed.borrow_mut().insert(jid.clone());
    }

    /// Routing should look again at the queries that they have.
    pub(super) fn lose(&self, jid: &Address) {
        self.unreachable.borrow_mut().insert(jid.clone());
    }

    pub fn take_freed(&self) -> BTreeSet<Address> {
        self.freed.take()
    }

    pub fn take_unreachable(&self) -> BTreeSet<Address> {
        self.unreachable.take()
    }

    /// The config names members and leads, so what routing knows of those stays.
    pub fn forget(&self, jid: &Address) {
        let is_staff = self.access.is_staff(jid);
        self.update(jid, |person| {
            person.held.clear();
            person.notes.clear();
            person.queries.clear();
            if !is_staff {
                let Person { jid, message_limit, consoles, .. } = person.clone();
                *person =
                    Person { message_limit, consoles, is_forgotten: true, ..Person::new(jid) };
            }
        });
    }

    /// Erases what is older than this, and the whole record if nothing else is left.
    pub fn prune(&self, jid: &Address, before: Timestamp, has_work_under_way: bool) {
        let is_active = self.update(jid, |person| {
            person.held.retain(|held| held.at >= before);
            person.notes.retain(|note| note.at >= before);
            person.last_wrote.max(person.console_seen) >= Some(before)
        });
        if !(is_active || has_work_under_way || self.access.is_staff(jid)) {
            self.changed.borrow_mut().remove(jid);
            self.removed.borrow_mut().push(jid.clone());
        }
    }

    /// Gives those to save, and those whose records go. Being forgotten must not be a way round the
    /// limit on messages, so a count that is close to it stays for a while.
    pub fn take_changes(&self) -> (Vec<Person>, Vec<Address>) {
        let (mut loaded, limit) = (self.loaded.take(), self.rules.limits.messages_per_minute);
        let changed = self.changed.take().into_iter().filter_map(|jid| loaded.remove(&jid));
        let (gone, kept): (Vec<_>, _) = changed.partition(|person| {
            person.is_forgotten && !person.message_limit.is_half_used(self.now, limit)
        });
        (
            kept,
            self.removed
                .take()
                .into_iter()
                .chain(gone.into_iter().map(|person| person.jid))
                .collect(),
        )
    }
}
