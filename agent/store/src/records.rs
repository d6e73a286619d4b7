//! Reads and writes the records that most events need: people, conversations, queries and take-overs.
//! Each goes through the cache. A record that cannot be read is never kept, so that it can be mended.

use handraise_core::conversation::Conversation;
use handraise_core::desk::quarantine::Subject;
use handraise_core::desk::records::ReceivedMessage;
use handraise_core::person::Person;
use handraise_core::query::Query;
use handraise_core::query::cards::all_searchable;
use handraise_core::query::queries::{Place, QueryRecords};
use handraise_core::query::route::Asked;
use handraise_core::takeover::{Takeover, TakeoverParts};
use handraise_protocol::{Address, Code, ConversationId};
use jiff::Timestamp;

use crate::cache::KeptQuery;
use crate::driver::{Result, Row, params};
use crate::format::{self, to_json, to_json_and_back};
use crate::transaction::{self, conversation_id, digest, micros, record, short, time};
use crate::{Transaction, damaged, gaps, lookup_rows, precedents};

const CODES_AT_ONCE: usize = 8;

/// How large the texts at the start of a row are.
pub(crate) fn size(row: &Row, texts: usize) -> usize {
    (0..texts).map(|at| row.get::<&str>(at).map_or(0, str::len)).sum()
}

pub(crate) fn has_received(store: &Transaction, message: &ReceivedMessage) -> bool {
    if let Some(known) = store.received.borrow().get(message) {
        return *known;
    }
    let is_there = store.exists(
        "SELECT 1 FROM inbox WHERE agent = $1 AND sender = $2 AND id = $3 AND digest = $4",
        params![store.agent, message.sender.as_str(), short(&message.id), digest(&message.body)],
    );
    if store.has_read_truly() {
        store.received.borrow_mut().insert(message.clone(), is_there);
    }
    is_there
}

pub(crate) fn save_received(
    store: &Transaction,
    message: ReceivedMessage,
    now: Timestamp,
) -> Result<()> {
    let ReceivedMessage { sender, id, body } = &message;
    store.driver.append(
        "inbox",
        "INSERT INTO inbox VALUES ($1, $2, $3, $4, $5, NULL)",
        params![store.agent, sender.as_str(), short(id), digest(body), micros(now)],
    )?;
    // Two ids may differ only in a part that is not stored.
    let mut received = store.received.borrow_mut();
    received.retain(|other, _| short(&other.id) != short(id));
    Ok(())
}

pub(crate) fn person(store: &Transaction, jid: &Address) -> Option<Person> {
    if let Some(known) = store.cache().people.get(jid) {
        return known.clone();
    }
    let sql = "SELECT record, agent FROM agents CROSS JOIN people WHERE agent = agents.id AND people.jid = $1";
    let (mut own, mut bytes, mut is_readable) = (None, 0, true);
    let others = store.select_while(sql, params![jid.as_str()], usize::MAX, |row| {
        if row.get::<i64>(1)? != store.agent {
            return Ok(Some(record(row).ok()));
        }
        own = store.record_or_note(row, record, || Subject::Person(jid.clone()));
        (bytes, is_readable) = (size(row, 1), own.is_some());
        Ok(Some(None))
    });
    for other in others.into_iter().flatten() {
        own.get_or_insert_with(|| Person::new(jid.clone())).catch_up_with(other);
    }
    if is_readable && store.has_read_truly() {
        store.cache().people.put(jid.clone(), own.clone(), bytes);
    }
    own
}

pub(crate) fn save_person(store: &Transaction, person: Person, now: Timestamp) -> Result<()> {
    let (jid, is_forgotten) = (person.jid().clone(), person.is_forgotten());
    // It is the time of the oldest words in the record.
    let notes = person.notes().iter().map(|note| note.at);
    let held_since = person.held().iter().map(|held| held.at).chain(notes).min().map(micros);
    let (record, person) = to_json_and_back(person)?;
    store.execute(
        "INSERT INTO people VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (agent, jid) DO UPDATE
         SET held_since = excluded.held_since, record = excluded.record,
             saved_at = excluded.saved_at, is_forgotten = excluded.is_forgotten",
        params![store.agent, jid.as_str(), held_since, record, micros(now), is_forgotten],
    )?;
    store.cache().people.put(jid, Some(person), record.len());
    Ok(())
}

pub(crate) fn remove_person(store: &Transaction, jid: &Address) -> Result<()> {
    store.cache().people.remove(jid);
    store.execute(
        "DELETE FROM people WHERE agent = $1 AND jid = $2",
        params![store.agent, jid.as_str()],
    )
}

pub(crate) fn conversation(store: &Transaction, id: &ConversationId) -> Option<Conversation> {
    if let Some(known) = store.cache().conversations.get(id) {
        return known.clone();
    }
    let sql = "SELECT record FROM conversations WHERE agent = $1 AND peer = $2";
    let mut rows =
        store.select_up_to(sql, params![store.agent, id.to_string()], usize::MAX, |row| {
            Ok((
                store.record_or_note(row, record, || Subject::Conversation(id.clone())),
                size(row, 1),
            ))
        });
    let (conversation, bytes) = match rows.pop() {
        Some((None, _)) => return None,
        row => row.unwrap_or_default(),
    };
    if store.has_read_truly() {
        store.cache().conversations.put(id.clone(), conversation.clone(), bytes);
    }
    conversation
}

pub(crate) fn save_conversation(
    store: &Transaction,
    conversation: Conversation,
    now: Timestamp,
) -> Result<()> {
    let id = conversation.id().clone();
    if conversation.is_blank() {
        let sql = "DELETE FROM conversations WHERE agent = $1 AND peer = $2";
        store.execute(sql, params![store.agent, id.to_string()])?;
        store.cache().conversations.put(id, None, 0);
        return Ok(());
    }
    let (user, began) =
        (conversation.user().clone(), conversation.transcript().began.unwrap_or(now));
    let (is_busy, wake_at) = (conversation.is_busy(), conversation.wake_at().map(micros));
    let (record, conversation) = to_json_and_back(conversation)?;
    store.execute(
        "INSERT INTO conversations VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (agent, peer) DO UPDATE
         SET owner = excluded.owner, began = excluded.began, busy = excluded.busy,
             wake_at = excluded.wake_at, record = excluded.record",
        params![store.agent, id.to_string(), user.as_str(), micros(began), is_busy, wake_at, record],
    )?;
    store.cache().conversations.put(id, Some(conversation), record.len());
    Ok(())
}

pub(crate) fn query(store: &Transaction, code: Code) -> Option<Query> {
    if let Some(known) = store.cache().queries.get(&code) {
        return Some(known.query.clone());
    }
    let sql = "SELECT record, content FROM queries WHERE code = $1 AND agent = $2";
    let mut rows = store.select_up_to(sql, params![code.0, store.agent], usize::MAX, |row| {
        Ok(store
            .record_or_note(row, transaction::query, || Subject::Query(code))
            .zip(Some(size(row, 2))))
    });
    let (query, bytes) = rows.pop()??;
    store.cache().queries.put(code, KeptQuery { query: query.clone(), was_written: false }, bytes);
    Some(query)
}

pub(crate) fn save_query(store: &Transaction, query: Query) -> Result<()> {
    let code = query.code();
    store.free_codes.borrow_mut().retain(|free| *free != code);
    let before = store.cache().queries.remove(&code).filter(|kept| kept.was_written);
    lookup_rows::save(store.driver, store.agent, &query, before.as_ref().map(|kept| &kept.query))?;
    gaps::follow(store, &query)?;
    let (record, content) = format::query::to_columns(query.clone())?;
    store.execute(
        "INSERT INTO queries (code, agent, kind, team, tool, owner, opened, target, rank, wake_at, record, content, search)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
         ON CONFLICT (code) DO UPDATE
         SET wake_at = excluded.wake_at, record = excluded.record, content = excluded.content, search = excluded.search",
        params![
            code.0,
            store.agent,
            query.question().kind.name().as_str(),
            query.team(),
            query.tool(),
            query.user().as_str(),
            micros(query.opened()),
            query.route().target.map(|target| target.as_micros() as i64),
            lookup_rows::rank(&query),
            query.wake_at().map(micros),
            record,
            content,
            search_text(&query),
        ],
    )?;
    if query.is_erased() {
        store.execute("UPDATE queries SET owner = NULL WHERE code = $1", params![code.0])?;
    }
    let mut cache = store.cache();
    for Asked { person, .. } in query.asked() {
        if cache.asked_until.remove(person).is_some() {
            cache.asked_until.put(person.clone(), Place::TOP.ended, 0);
        }
    }
    for team in query.route().lines.iter().flatten() {
        cache.teams_with_no_line.remove(team);
    }
    precedents::follow(&mut cache, &query);
    cache.queries.put(code, KeptQuery { query, was_written: true }, record.len() + content.len());
    Ok(())
}

/// Only queries that have ended are searched.
pub(crate) fn search_text(query: &Query) -> Option<String> {
    (!query.is_open()).then(|| all_searchable(query))
}

/// If this is false, no query that was put to this person is open or ended after that time.
pub(crate) fn may_be_asked_after(store: &Transaction, person: &Address, time: Timestamp) -> bool {
    if let Some(until) = store.cache().asked_until.get(person) {
        return *until > micros(time);
    }
    let sql =
        "SELECT ended FROM asked WHERE agent = $1 AND person = $2 ORDER BY ended DESC LIMIT 1";
    let until = store.select(sql, params![store.agent, person.as_str()], |row| row.get(0)).pop();
    let until = until.unwrap_or(i64::MIN);
    if store.has_read_truly() {
        store.cache().asked_until.put(person.clone(), until, 0);
    }
    until > micros(time)
}

/// Draws codes until one is free. Where it can, it checks many in one round trip, and keeps the others
/// for the rest of the transaction.
pub(crate) fn free_code(store: &Transaction, seed: u64) -> Code {
    let is_free = |code: &Code| !store.has_code(*code);
    let (mut free, mut random) = (store.free_codes.borrow_mut(), fastrand::Rng::with_seed(seed));
    loop {
        if let Some(code) = free.pop() {
            return code;
        }
        let mut drawn: Vec<_> = (0..CODES_AT_ONCE).map(|_| Code(random.u32(..))).collect();
        if !store.prefetch(|| drawn.iter().for_each(|code| _ = is_free(code))) {
            drawn.truncate(1);
        }
        free.extend(drawn.into_iter().rev().filter(is_free));
    }
}

pub(crate) fn in_line(store: &Transaction, team: &str, limit: usize) -> Vec<Code> {
    if store.cache().teams_with_no_line.contains(team) {
        return Vec::new();
    }
    let sql = "SELECT code FROM lines WHERE agent = $1 AND team = $2 ORDER BY rank, opened";
    let codes = store.codes(sql, params![store.agent, team], limit);
    if codes.is_empty() && store.has_read_truly() {
        store.cache().teams_with_no_line.insert(team.to_owned());
    }
    codes
}

pub(crate) fn takeovers(store: &Transaction) -> Vec<Takeover> {
    fn read(row: &Row) -> Result<Takeover> {
        Ok(Takeover::from(TakeoverParts {
            conversation: conversation_id(row)?,
            expert: row.get::<&str>(1)?.parse().map_err(damaged)?,
            query: Code(row.get(2)?),
            first_entry: row.get(3)?,
            until: time(row, 4)?,
            has_spoken: row.get::<i64>(5)? == 1,
            is_in_chat: row.get::<i64>(6)? == 1,
            crossed: format::from_json::<Vec<Code>>(row.get(7)?)?.into_iter().collect(),
        }))
    }
    if let Some(known) = &store.cache().takeovers {
        return known.clone();
    }
    let sql = "SELECT peer, expert, query, first_entry, until, has_spoken, is_in_chat, crossed FROM takeovers WHERE agent = $1";
    // A record that cannot be read counts as ended.
    let rows = store.select(sql, params![store.agent], |row| Ok(read(row).ok()));
    let takeovers: Vec<_> = rows.into_iter().flatten().collect();
    store.cache().takeovers = store.has_read_truly().then(|| takeovers.clone());
    takeovers
}

/// Replaces all of the agent's take-overs.
pub(crate) fn save_takeovers(store: &Transaction, takeovers: Vec<Takeover>) -> Result<()> {
    store.execute("DELETE FROM takeovers WHERE agent = $1", params![store.agent])?;
    for own in &takeovers {
        let (conversation, crossed) =
            (own.conversation().to_string(), to_json(Vec::from_iter(own.crossed()))?);
        let (first_entry, until) = (own.first_entry() as i64, micros(own.until()));
        store.execute(
            "INSERT INTO takeovers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            params![
                store.agent,
                own.expert().as_str(),
                own.query().0,
                conversation,
                first_entry,
                until,
                own.has_spoken(),
                own.is_in_chat(),
                crossed
            ],
        )?;
    }
    store.cache().takeovers = Some(takeovers);
    Ok(())
}
