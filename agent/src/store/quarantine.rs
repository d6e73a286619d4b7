//! The SQL behind the quarantine. A query or a conversation that is set aside stays in its table,
//! so that it can be mended there, and only its timers are stopped.

use handraise_xmpp::{BareJid, Code};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use super::{
    Place, Record, damaged,
    driver::{Driver, Result, Row, Value, params},
    transaction::{Transaction, micros, record, time},
};
use crate::quarantine::{Fault, Item, Subject};

/// How much an agent keeps, and how many stanzas and events of one person. Past either, a fault is
/// still logged and counted. Stored rows are always listed, since there are only so many.
const MOST: i64 = 1_000;
const MOST_EACH: i64 = 20;

/// What is known of a query from its columns alone.
pub(crate) struct Outline {
    pub user: Option<BareJid>,
    pub team: String,
    pub opened: Timestamp,
    pub is_open: bool,
    pub asked: Vec<BareJid>,
}

/// A timer that never comes. A query with no timer at all would count as ended.
fn never() -> i64 {
    micros(Timestamp::MAX)
}

impl Transaction<'_> {
    /// The record in a row's first column. If it cannot be read, that is noted for the engine, and
    /// the row counts as missing.
    pub(super) fn record_or_note<T: DeserializeOwned>(
        &self,
        row: &Row,
        subject: impl FnOnce() -> Subject,
    ) -> Option<T> {
        let error = match record(row) {
            Ok(record) => return Some(record),
            Err(super::StoreError::Damaged(why)) => why,
            Err(other) => other.to_string(),
        };
        let subject = subject();
        let content = row.get(0).ok().filter(|_| matches!(subject, Subject::Person(_)));
        let person = match &subject {
            Subject::Conversation(key) | Subject::Entry(key, _) => Some(key.0.to_bare()),
            Subject::Person(jid) => Some(jid.clone()),
            _ => None,
        };
        let mut unreadable = self.unreadable.borrow_mut();
        if unreadable.iter().all(|known| known.subject != subject) {
            let cause = format!("its record cannot be read: {error}");
            unreadable.push(Fault { subject, cause, content, person });
        }
        None
    }

    /// The rows that could not be read since this was last asked.
    pub fn take_unreadable(&self) -> Vec<Fault> {
        self.unreadable.take()
    }

    pub fn is_set_aside(&self, subject: &Subject) -> bool {
        let (kind, name) = subject.kind_and_name();
        let sql = "SELECT 1 FROM quarantine WHERE agent = ? AND kind = ? AND subject = ?";
        self.exists(sql, params![self.agent, kind, name])
    }

    /// Keeps it, if there is room. Returns whether there was.
    pub fn set_aside(&self, fault: &Fault, now: Timestamp) -> Result<bool> {
        let Fault { subject, cause, content, person } = fault;
        let ((kind, name), person) =
            (subject.kind_and_name(), person.as_ref().map(|jid| jid.as_str()));
        let counts = "SELECT count(*), count(CASE WHEN person = ? THEN 1 END) FROM quarantine WHERE agent = ?";
        let is_full = |row: &Row| Ok(row.get::<i64>(0)? >= MOST || row.get::<i64>(1)? >= MOST_EACH);
        if matches!(subject, Subject::Stanza(_) | Subject::Event(_))
            && self.select(counts, params![person, self.agent], is_full) == [true]
        {
            return Ok(false);
        }
        self.execute(
            "INSERT INTO quarantine (agent, kind, subject, person, at, cause, content) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![self.agent, kind, name, person, micros(now), cause, content],
        )?;
        Ok(true)
    }

    /// Keeps a row from being met again by a timer, or by whoever looks through open queries.
    pub fn park(&self, subject: &Subject, is_unreadable: bool, now: Timestamp) -> Result<()> {
        match subject {
            Subject::Query(Code(code)) => {
                let sql = "UPDATE queries SET wake_at = ? WHERE code = ? AND wake_at IS NOT NULL";
                self.execute(sql, params![never(), code])?;
                self.execute("DELETE FROM lines WHERE code = ?", params![code])?;
                let sql = "UPDATE asked SET ended = ?, weighs = 0 WHERE agent = ? AND code = ? AND ended = ?";
                match is_unreadable {
                    true => {
                        self.execute(sql, params![micros(now), self.agent, code, Place::TOP.ended])
                    }
                    false => Ok(()),
                }
            }
            Subject::Conversation(key) => self.execute(
                "UPDATE conversations SET wake_at = NULL, busy = 0 WHERE agent = ? AND peer = ?",
                params![self.agent, key.as_str()],
            ),
            Subject::Person(jid) => self.remove_person(jid),
            Subject::Stanza(_) | Subject::Entry(..) | Subject::Event(_) => Ok(()),
        }
    }

    /// Takes it out of the quarantine. A query that is still open is due at once.
    pub fn release(&self, subject: &Subject, now: Timestamp) -> Result<()> {
        if let Subject::Query(Code(code)) = subject {
            self.execute(
                "UPDATE asked SET ended = ? WHERE agent = ? AND code = ?
                 AND EXISTS (SELECT 1 FROM queries WHERE code = ? AND wake_at = ?)",
                params![Place::TOP.ended, self.agent, code, code, never()],
            )?;
            let sql = "UPDATE queries SET wake_at = ? WHERE code = ? AND wake_at = ?";
            self.execute(sql, params![micros(now), code, never()])?;
        }
        self.strike_off(subject)
    }

    /// Takes it off the list, and changes nothing else.
    pub(super) fn strike_off(&self, subject: &Subject) -> Result<()> {
        let (kind, name) = subject.kind_and_name();
        let sql = "DELETE FROM quarantine WHERE agent = ? AND kind = ? AND subject = ?";
        self.execute(sql, params![self.agent, kind, name])
    }

    /// Those that the operator wants tried again, the oldest first.
    pub fn to_retry(&self) -> Vec<Item> {
        self.or_doomed(items(self.driver, "agent = ? AND retry = 1", params![self.agent]))
    }

    pub fn ask_for_retry(&self, id: i64) -> Result<()> {
        self.execute("UPDATE quarantine SET retry = 1 WHERE id = ?", params![id])
    }

    pub(super) fn outline_of(&self, Code(code): Code) -> Option<Outline> {
        let sql = "SELECT owner, team, opened, wake_at FROM queries WHERE code = ? AND agent = ?";
        let read = |row: &Row| {
            Ok(Outline {
                user: row.get::<Option<&str>>(0)?.and_then(|owner| owner.parse().ok()),
                team: row.get(1)?,
                opened: time(row, 2)?,
                is_open: row.get::<Option<i64>>(3)?.is_some(),
                asked: Vec::new(),
            })
        };
        let outline = self.select(sql, params![code, self.agent], read).pop()?;
        let sql = "SELECT person FROM asked WHERE agent = ? AND code = ?";
        let asked =
            self.select(sql, params![self.agent, code], |row| Ok(row.get::<&str>(0)?.parse().ok()));
        Some(Outline { asked: asked.into_iter().flatten().collect(), ..outline })
    }
}

impl Record {
    /// All that the agents of this store have set aside, the oldest first.
    pub fn quarantine(&self) -> Result<Vec<Item>> {
        items(self.driver(), "1 = 1", &[])
    }
}

fn items(driver: &dyn Driver, condition: &str, values: &[Value]) -> Result<Vec<Item>> {
    let sql = format!(
        "SELECT quarantine.id, jid, kind, subject, person, at, cause, content, retry
         FROM quarantine JOIN agents ON agents.id = agent WHERE {condition} ORDER BY quarantine.id"
    );
    driver.select(&sql, values, |row| {
        Ok(Item {
            id: row.get(0)?,
            agent: row.get::<&str>(1)?.parse().map_err(damaged)?,
            kind: row.get(2)?,
            subject: row.get(3)?,
            person: row.get(4)?,
            set_aside_at: time(row, 5)?,
            cause: row.get(6)?,
            content: row.get(7)?,
            awaits_retry: row.get::<i64>(8)? == 1,
        })
    })
}
