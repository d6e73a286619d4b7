//! The messages that are kept until their recipient confirms them with a receipt.

use handraise_core::desk::receipts::Confirmation;
use handraise_core::output::About;
use handraise_protocol::Address;
use jiff::Timestamp;

use crate::driver::{Result, params};
use crate::transaction::{micros, short, time};
use crate::{Transaction, records};

pub struct Unconfirmed {
    pub to: Address,
    pub id: String,
    pub stanza: String,
    /// How often it has been sent again.
    pub copies: u32,
}

/// A message to someone on a team may hold any user's words.
pub fn add(
    store: &Transaction,
    Unconfirmed { to, id, stanza, copies }: &Unconfirmed,
    is_staff: bool,
    now: Timestamp,
    due: Timestamp,
) -> Result<()> {
    store.driver.append(
        "unconfirmed",
        "INSERT INTO unconfirmed VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        params![store.agent, to.as_str(), id, is_staff, micros(now), copies, micros(due), stanza],
    )
}

/// Those that are due by the first time, in the order in which they were sent. Any that is due after
/// the second time is among them, since the clock must have been set back.
pub fn due(
    store: &Transaction,
    by: Timestamp,
    latest: Timestamp,
    limit: usize,
) -> Vec<Unconfirmed> {
    let sql = format!(
        "SELECT person, id, stanza, copies FROM unconfirmed {}
         WHERE agent = $1 AND due IS NOT NULL AND (due <= $2 OR due > $3) ORDER BY due, at, id",
        store.driver.index_hint("unconfirmed_due")
    );
    store.select_up_to(&sql, params![store.agent, micros(by), micros(latest)], limit, |row| {
        let to = row.get::<&str>(0)?.parse().map_err(crate::damaged)?;
        Ok(Unconfirmed { to, id: row.get(1)?, stanza: row.get(2)?, copies: row.get(3)? })
    })
}

pub fn next_due(store: &Transaction) -> Option<Timestamp> {
    let sql =
        "SELECT due FROM unconfirmed WHERE agent = $1 AND due IS NOT NULL ORDER BY due LIMIT 1";
    store.select(sql, params![store.agent], |row| time(row, 0)).pop()
}

/// Counts a copy. With no time for the next, that waits until the recipient confirms another message.
pub fn copied(store: &Transaction, message: &Unconfirmed, next: Option<Timestamp>) -> Result<()> {
    store.execute(
        "UPDATE unconfirmed SET copies = copies + 1, due = $1 WHERE agent = $2 AND person = $3 AND id = $4",
        params![next.map(micros), store.agent, message.to.as_str(), message.id],
    )
}

pub fn remove(store: &Transaction, to: &Address, id: &str) -> Result<()> {
    let sql = "DELETE FROM unconfirmed WHERE agent = $1 AND person = $2 AND id = $3";
    store.execute(sql, params![store.agent, to.as_str(), short(id)])
}

/// The messages that waited for a receipt from this person become due at that time.
pub fn confirm(store: &Transaction, confirmation: &Confirmation, due: Timestamp) -> Result<()> {
    match confirmation {
        Confirmation::Received { by, id } => {
            remove(store, by, id)?;
            store.execute(
                "UPDATE unconfirmed SET due = $1 WHERE agent = $2 AND person = $3 AND due IS NULL",
                params![micros(due), store.agent, by.as_str()],
            )
        }
        Confirmation::NotComing { from } => store.execute(
            "DELETE FROM unconfirmed WHERE agent = $1 AND person = $2",
            params![store.agent, from.as_str()],
        ),
    }
}

/// Removes every message that may hold this user's words. A request for another user's query cannot.
pub(crate) fn erase(store: &Transaction, user: &Address) -> Result<()> {
    let is_for_another = |id: &str| match About::read(id) {
        Some(About::Request(code)) => {
            records::query(store, code).is_some_and(|own| own.user() != user)
        }
        _ => false,
    };
    let sql =
        "SELECT person, id FROM unconfirmed WHERE agent = $1 AND (person = $2 OR is_staff = 1)";
    let messages: Vec<(Address, String)> =
        store.select(sql, params![store.agent, user.as_str()], |row| {
            Ok((row.get::<&str>(0)?.parse().map_err(crate::damaged)?, row.get(1)?))
        });
    let mut erased = messages.iter().filter(|(to, id)| to == user || !is_for_another(id));
    erased.try_for_each(|(to, id)| remove(store, to, id))
}

pub fn prune(store: &Transaction, before: Timestamp) -> Result<()> {
    let sql = "DELETE FROM unconfirmed WHERE agent = $1 AND at < $2";
    store.execute(sql, params![store.agent, micros(before)])
}
