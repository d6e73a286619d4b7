//! The lines of visitors' chats.

use handraise_protocol::web_chat::{ChatLine, Said};
use handraise_protocol::{Address, text::escaped_size};
use jiff::Timestamp;

use crate::Transaction;
use crate::driver::{Result, params};
use crate::format::{from_json, to_json};
use crate::transaction::micros;

/// How many lines one stanza carries, and how much of it they may take if there are several.
const PAGE_LINES: usize = 200;
pub const PAGE_BYTES: usize = 128 * 1024;

/// Adds lines to a chat. Gives the position of the line before them, and the lines as stored.
pub fn append(
    store: &Transaction,
    visitor: &Address,
    said: Vec<Said>,
    now: Timestamp,
) -> Result<(u64, Vec<ChatLine>)> {
    let sql = "SELECT position FROM chat_lines WHERE agent = $1 AND visitor = $2 ORDER BY position DESC LIMIT 1";
    let last = store
        .select(sql, params![store.agent, visitor.as_str()], |row| row.get(0))
        .pop()
        .unwrap_or(0);
    let positions = micros(now).unsigned_abs().max(last + 1)..;
    let lines: Vec<_> =
        positions.zip(said).map(|(position, said)| ChatLine { position, said }).collect();
    for ChatLine { position, said } in &lines {
        store.execute(
            "INSERT INTO chat_lines VALUES ($1, $2, $3, $4)",
            params![store.agent, visitor.as_str(), *position as i64, to_json(said.clone())?],
        )?;
    }
    Ok((last, lines))
}

pub(crate) fn erase(store: &Transaction, visitor: &Address) -> Result<()> {
    let sql = "DELETE FROM chat_lines WHERE agent = $1 AND visitor = $2";
    store.execute(sql, params![store.agent, visitor.as_str()])
}

pub fn prune(store: &Transaction, before: Timestamp) -> Result<()> {
    let sql = "DELETE FROM chat_lines WHERE agent = $1 AND position < $2";
    store.execute(sql, params![store.agent, micros(before)])
}

/// One page of the lines after a position, and whether more may follow.
pub(crate) fn page(store: &Transaction, visitor: &Address, after: u64) -> (Vec<ChatLine>, bool) {
    let (mut bytes, mut is_full) = (0, false);
    let lines = store.select_while(
        "SELECT position, record FROM chat_lines WHERE agent = $1 AND visitor = $2 AND position > $3
         ORDER BY position",
        params![store.agent, visitor.as_str(), i64::try_from(after).unwrap_or(i64::MAX)],
        PAGE_LINES,
        |row| {
            let (position, record) = (row.get(0)?, row.get(1)?);
            is_full = bytes > 0 && bytes + escaped_size(record) > PAGE_BYTES;
            bytes += escaped_size(record);
            // A line that cannot be read leaves a visible gap, and the rest of the chat is served.
            let said = from_json(record).unwrap_or(Said::Notice { text: "…".to_owned() });
            Ok((!is_full).then_some(ChatLine { position, said }))
        },
    );
    let has_more = is_full || lines.len() == PAGE_LINES;
    (lines, has_more)
}

pub(crate) fn first_position(store: &Transaction, visitor: &Address) -> Option<u64> {
    let sql = "SELECT position FROM chat_lines WHERE agent = $1 AND visitor = $2 ORDER BY position LIMIT 1";
    store.select(sql, params![store.agent, visitor.as_str()], |row| row.get(0)).pop()
}
