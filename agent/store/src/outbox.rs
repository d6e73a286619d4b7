//! What waits to go out: stanzas until the XMPP server has them, events until a webhook has, and
//! alerts until a mail server or a push service has.

use handraise_protocol::Code;
use jiff::Timestamp;

use crate::Transaction;
use crate::driver::{Result, Row, params};
use crate::transaction::{micros, time};

/// An event for a webhook. An alert is kept in the same way, with its recipient as the body.
#[derive(Clone, Debug)]
pub struct Post {
    pub webhook: String,
    pub id: String,
    /// The query that the event is about. Events stored by an earlier version have none.
    pub query: Option<Code>,
    pub at: Timestamp,
    pub body: String,
}

pub fn add_stanza(store: &Transaction, id: &str, stanza: &str) -> Result<()> {
    store.driver.append(
        "outbox",
        "INSERT INTO outbox (agent, id, stanza) VALUES ($1, $2, $3)",
        params![store.agent, id, stanza],
    )
}

/// Returns the stanzas after this ticket, in order, each with its own ticket.
pub fn stanzas(store: &Transaction, after: u64, limit: usize) -> Vec<(u64, String)> {
    let sql = "SELECT ticket, stanza FROM outbox WHERE agent = $1 AND ticket > $2 ORDER BY ticket";
    store.select_up_to(sql, params![store.agent, after as i64], limit, |row| {
        Ok((row.get(0)?, row.get(1)?))
    })
}

pub fn remove_stanzas(store: &Transaction, up_to_ticket: u64) -> Result<()> {
    store.execute(
        "DELETE FROM outbox WHERE agent = $1 AND ticket <= $2",
        params![store.agent, up_to_ticket as i64],
    )
}

pub fn add_post(store: &Transaction, Post { webhook, id, query, at, body }: &Post) -> Result<()> {
    store.execute(
        "INSERT INTO posts (agent, webhook, id, query, at, body) VALUES ($1, $2, $3, $4, $5, $6)",
        params![store.agent, webhook, id, query.map(|code| code.0), micros(*at), body],
    )
}

/// The ids of the oldest events that a webhook has yet to be told, each with its query.
pub fn waiting_posts(
    store: &Transaction,
    webhook: &str,
    limit: usize,
) -> Vec<(String, Option<Code>)> {
    let sql = "SELECT id, query FROM posts WHERE agent = $1 AND webhook = $2 ORDER BY ticket";
    store.select_up_to(sql, params![store.agent, webhook], limit, |row| {
        Ok((row.get(0)?, row.get::<Option<u32>>(1)?.map(Code)))
    })
}

fn read_post(row: &Row) -> Result<Post> {
    let (query, at) = (row.get::<Option<u32>>(2)?.map(Code), time(row, 3)?);
    Ok(Post { webhook: row.get(0)?, id: row.get(1)?, query, at, body: row.get(4)? })
}

pub fn post(store: &Transaction, id: &str) -> Option<Post> {
    store
        .select(
            "SELECT webhook, id, query, at, body FROM posts WHERE id = $1",
            params![id],
            read_post,
        )
        .pop()
}

/// The oldest posts of one webhook or channel.
pub fn posts(store: &Transaction, webhook: &str, limit: usize) -> Vec<Post> {
    let sql = "SELECT webhook, id, query, at, body FROM posts WHERE agent = $1 AND webhook = $2 ORDER BY ticket";
    store.select_up_to(sql, params![store.agent, webhook], limit, read_post)
}

pub fn remove_post(store: &Transaction, id: &str) -> Result<()> {
    store.execute("DELETE FROM posts WHERE id = $1", params![id])
}

/// Drops the events of all webhooks but these.
pub fn keep_only_posts_for(store: &Transaction, webhooks: &[&str]) -> Result<()> {
    let sql = "SELECT DISTINCT webhook FROM posts WHERE agent = $1";
    let known = store.select(sql, params![store.agent], |row| row.get::<String>(0));
    let mut gone = known.iter().filter(|name| !webhooks.contains(&name.as_str()));
    gone.try_for_each(|name| {
        store.execute(
            "DELETE FROM posts WHERE agent = $1 AND webhook = $2",
            params![store.agent, name],
        )
    })
}
