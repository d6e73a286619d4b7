//! What cannot be handled is set aside, so that it stops nobody else: an event whose handling
//! panics, or a row that cannot be read. Such a query or conversation stays in its table,
//! so that it can be mended there, and only its timers are stopped.

use handraise_core::desk::quarantine::Subject;
use handraise_core::desk::records::Outline;
use handraise_core::query::queries::Place;
use handraise_protocol::{Address, BareJid, Code, ConversationId};
use jiff::Timestamp;
use serde::Serialize;

use super::driver::params;
use crate::driver::{Driver, Result, Row, Value};
use crate::transaction::{micros, time};
use crate::{StoreReader, Transaction, damaged, records};

/// The most items that an agent keeps, and the most stanzas and events of one person. Past either
/// limit, a fault is still logged and counted. Stored rows are always listed.
const MOST: i64 = 1_000;
const MOST_EACH: i64 = 20;

/// How a subject is stored and shown.
pub fn kind_and_name(subject: &Subject) -> (&'static str, String) {
    match subject {
        Subject::Stanza(digest) => ("stanza", digest.clone()),
        Subject::Query(code) => ("query", code.to_string()),
        Subject::Conversation(id) => ("conversation", id.to_string()),
        Subject::Entry(id, position) => ("entry", format!("{position} {id}")),
        Subject::Person(jid) => ("person", jid.to_string()),
        Subject::Event(name) => ("event", name.clone()),
    }
}

fn read_subject(kind: &str, name: &str) -> Option<Subject> {
    Some(match kind {
        "stanza" => Subject::Stanza(name.to_owned()),
        "query" => Subject::Query(name.parse().ok()?),
        "conversation" => Subject::Conversation(name.parse().ok()?),
        "entry" => {
            let (position, id) = name.split_once(' ')?;
            Subject::Entry(id.parse().ok()?, position.parse().ok()?)
        }
        "person" => Subject::Person(name.parse().ok()?),
        _ => Subject::Event(name.to_owned()),
    })
}

/// Something that has just been found impossible to handle.
#[derive(Clone, Debug)]
pub struct Fault {
    pub subject: Subject,
    /// Why it failed. This may quote people's words, so it is stored and never logged.
    pub cause: String,
    pub content: Option<String>,
    /// The person whose words it may hold. Erasing that person erases this too.
    pub person: Option<Address>,
}

/// One thing in the quarantine, as the operator sees it.
#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub id: i64,
    pub agent: BareJid,
    pub kind: String,
    pub subject: String,
    pub person: Option<String>,
    pub set_aside_at: Timestamp,
    pub cause: String,
    pub content: Option<String>,
    /// Whether the agent has yet to try it again, as the operator has asked.
    pub awaits_retry: bool,
}

impl Item {
    pub fn subject(&self) -> Option<Subject> {
        read_subject(&self.kind, &self.subject)
    }

    /// Whether a retry is possible. It is not if the agent has already gone on without the item.
    pub fn can_be_retried(&self) -> bool {
        !matches!(self.subject(), None | Some(Subject::Person(_) | Subject::Event(_)))
    }
}

/// A time that never comes. A query with no timer at all would count as ended.
fn never() -> i64 {
    micros(Timestamp::MAX)
}

impl Transaction<'_> {
    /// The record in a row. If it cannot be read, that is noted for the engine, and
    /// the row counts as missing.
    pub(crate) fn record_or_note<T>(
        &self,
        row: &Row,
        read: fn(&Row) -> Result<T>,
        subject: impl FnOnce() -> Subject,
    ) -> Option<T> {
        let error = match read(row) {
            Ok(record) => return Some(record),
            Err(super::StoreError::Damaged(why)) => why,
            Err(other) => other.to_string(),
        };
        let subject = subject();
        let content = row.get(0).ok().filter(|_| matches!(subject, Subject::Person(_)));
        let person = match &subject {
            Subject::Conversation(id) | Subject::Entry(id, _) => Some(id.peer().clone()),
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
        let (kind, name) = kind_and_name(subject);
        let sql = "SELECT 1 FROM quarantine WHERE agent = $1 AND kind = $2 AND subject = $3";
        self.exists(sql, params![self.agent, kind, name])
    }

    /// Puts the item in the quarantine if there is room, and returns whether there was.
    pub fn set_aside(&self, fault: &Fault, now: Timestamp) -> Result<bool> {
        let Fault { subject, cause, content, person } = fault;
        let ((kind, name), person) =
            (kind_and_name(subject), person.as_ref().map(|jid| jid.as_str()));
        let counts = "SELECT count(*), count(CASE WHEN person = $1 THEN 1 END) FROM quarantine WHERE agent = $2";
        let is_full = |row: &Row| Ok(row.get::<i64>(0)? >= MOST || row.get::<i64>(1)? >= MOST_EACH);
        if matches!(subject, Subject::Stanza(_) | Subject::Event(_))
            && self.select(counts, params![person, self.agent], is_full) == [true]
        {
            return Ok(false);
        }
        self.execute(
            "INSERT INTO quarantine (agent, kind, subject, person, at, cause, content) VALUES ($1, $2, $3, $4, $5, $6, $7)",
            params![self.agent, kind, name, person, micros(now), cause, content],
        )?;
        Ok(true)
    }

    /// Hides a row from timers and from searches through open queries.
    pub fn suspend(&self, subject: &Subject, is_unreadable: bool, now: Timestamp) -> Result<()> {
        match subject {
            Subject::Query(Code(code)) => {
                self.cache().queries.remove(&Code(*code));
                let sql = "UPDATE queries SET wake_at = $1 WHERE code = $2 AND wake_at IS NOT NULL";
                self.execute(sql, params![never(), code])?;
                self.execute("DELETE FROM lines WHERE code = $1", params![code])?;
                let sql = "UPDATE asked SET ended = $1, weighs = 0 WHERE agent = $2 AND code = $3 AND ended = $4";
                match is_unreadable {
                    true => {
                        self.execute(sql, params![micros(now), self.agent, code, Place::TOP.ended])
                    }
                    false => Ok(()),
                }
            }
            Subject::Conversation(id) => {
                self.set_takeover_timer(id, never())?;
                self.execute(
                "UPDATE conversations SET wake_at = NULL, busy = 0 WHERE agent = $1 AND peer = $2",
                params![self.agent, id.to_string()],
            )
            }
            Subject::Person(jid) => records::remove_person(self, jid),
            Subject::Stanza(_) | Subject::Entry(..) | Subject::Event(_) => Ok(()),
        }
    }

    /// Takes the item out of the quarantine. A query that is still open is due at once.
    pub fn release(&self, subject: &Subject, now: Timestamp) -> Result<()> {
        // The operator may have mended its row.
        *self.cache() = Default::default();
        if let Subject::Query(Code(code)) = subject {
            self.execute(
                "UPDATE asked SET ended = $1 WHERE agent = $2 AND code = $3
                 AND EXISTS (SELECT 1 FROM queries WHERE code = $4 AND wake_at = $5)",
                params![Place::TOP.ended, self.agent, code, code, never()],
            )?;
            let sql = "UPDATE queries SET wake_at = $1 WHERE code = $2 AND wake_at = $3";
            self.execute(sql, params![micros(now), code, never()])?;
        }
        if let Subject::Conversation(id) = subject {
            self.set_takeover_timer(id, micros(now))?;
        }
        self.remove_from_list(subject)
    }

    /// A take-over lasts while its conversation is set aside, so its expert's lines answer no query.
    fn set_takeover_timer(&self, conversation: &ConversationId, until: i64) -> Result<()> {
        self.cache().takeovers = None;
        let sql = "UPDATE takeovers SET until = $1 WHERE agent = $2 AND peer = $3";
        self.execute(sql, params![until, self.agent, conversation.to_string()])
    }

    /// It is erased or replaced for good. A query that was open has ended for those who were asked.
    pub(crate) fn discard(&self, subject: &Subject, now: Timestamp) -> Result<()> {
        match subject {
            Subject::Entry(id, position) => {
                let sql = "DELETE FROM entries WHERE agent = $1 AND peer = $2 AND position = $3";
                self.execute(sql, params![self.agent, id.to_string(), *position as i64])?;
            }
            Subject::Query(Code(code)) => {
                self.suspend(subject, true, now)?;
                self.execute("DELETE FROM later_teams WHERE code = $1", params![code])?;
            }
            _ => {}
        }
        self.remove_from_list(subject)
    }

    /// Takes it off the list, and changes nothing else.
    fn remove_from_list(&self, subject: &Subject) -> Result<()> {
        let (kind, name) = kind_and_name(subject);
        let sql = "DELETE FROM quarantine WHERE agent = $1 AND kind = $2 AND subject = $3";
        self.execute(sql, params![self.agent, kind, name])
    }

    /// Returns the items that the operator wants retried, the oldest first.
    pub fn to_retry(&self) -> Vec<Item> {
        self.or_doomed(items(self.driver, "agent = $1 AND retry = 1", params![self.agent]))
    }

    pub fn ask_for_retry(&self, id: i64) -> Result<()> {
        self.execute("UPDATE quarantine SET retry = 1 WHERE id = $1", params![id])
    }

    pub(crate) fn outline_of(&self, Code(code): Code) -> Option<Outline> {
        let sql = "SELECT owner, team, opened, wake_at FROM queries WHERE code = $1 AND agent = $2";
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
        let sql = "SELECT person FROM asked WHERE agent = $1 AND code = $2";
        let asked =
            self.select(sql, params![self.agent, code], |row| Ok(row.get::<&str>(0)?.parse().ok()));
        Some(Outline { asked: asked.into_iter().flatten().collect(), ..outline })
    }
}

impl StoreReader {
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
