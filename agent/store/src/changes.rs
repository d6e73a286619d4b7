//! Writes what one event has changed.

use handraise_core::conversation::conversations::ConversationChanges;
use handraise_core::conversation::images::ImageChange;
use handraise_core::desk::records::Changes;
use handraise_core::history::{HistoryStep, Reason};
use handraise_core::query::queries::QueryChanges;
use handraise_protocol::{Address, Code, ConversationId};
use jiff::Timestamp;

use crate::driver::{Result, params};
use crate::format::to_json;
use crate::transaction::{micros, short};
use crate::{Transaction, gaps, records, tallies, unconfirmed, web_chat};

pub fn apply(store: &Transaction, changes: Changes, now: Timestamp) -> Result<()> {
    store.check_reads()?;
    let Changes {
        received,
        people,
        removed_people,
        takeovers,
        answers,
        standings,
        queries,
        conversations,
        discarded,
        forgotten,
        ..
    } = changes;
    received.map_or(Ok(()), |message| records::save_received(store, message, now))?;
    apply_to_conversations(store, conversations, now)?;
    store.apply_to_answers(answers, now)?;
    standings.into_iter().try_for_each(|(code, to)| gaps::set_standing(store, code, to))?;
    people.into_iter().try_for_each(|person| records::save_person(store, person, now))?;
    removed_people.iter().try_for_each(|jid| records::remove_person(store, jid))?;
    takeovers.map_or(Ok(()), |takeovers| records::save_takeovers(store, takeovers))?;
    discarded.iter().try_for_each(|subject| store.discard(subject, now))?;
    if let Some(person) = forgotten {
        store.execute(
            "DELETE FROM quarantine WHERE agent = $1 AND person = $2",
            params![store.agent, person.as_str()],
        )?;
        web_chat::erase(store, &person)?;
        tallies::erase(store, &person)?;
        unconfirmed::erase(store, &person)?;
    }
    apply_to_queries(store, queries)
}

fn apply_to_conversations(
    store: &Transaction,
    changes: ConversationChanges,
    now: Timestamp,
) -> Result<()> {
    let ConversationChanges { conversations, entries, replaced, images, tallies, pruned, erased } =
        changes;
    tallies.into_iter().try_for_each(|change| tallies::apply(store, change, now))?;
    conversations.into_values().try_for_each(|own| records::save_conversation(store, own, now))?;
    for (id, position, entry) in entries {
        let sql = "INSERT INTO entries VALUES ($1, $2, $3, $4, $5)";
        store.driver.append(
            "entries",
            sql,
            params![store.agent, id.to_string(), position as i64, micros(now), to_json(entry)?],
        )?;
    }
    for (id, position, entry) in replaced {
        let sql = "UPDATE entries SET record = $1 WHERE agent = $2 AND peer = $3 AND position = $4";
        store
            .execute(sql, params![to_json(entry)?, store.agent, id.to_string(), position as i64])?;
    }
    for (id, change) in images {
        match change {
            ImageChange::Keep(position, image) => store.execute(
                "INSERT INTO images VALUES ($1, $2, $3, $4)",
                params![store.agent, id.to_string(), position as i64, &image.bytes[..]],
            )?,
            ImageChange::DropBefore(position) => delete(store, "images", &id, position as i64)?,
        }
    }
    let pruned = pruned.into_iter().map(|(id, position)| (id, position as i64));
    pruned.chain(erased.into_iter().map(|id| (id, i64::MAX))).try_for_each(|(id, before)| {
        ["entries", "images"].into_iter().try_for_each(|table| delete(store, table, &id, before))
    })
}

/// Deletes a conversation's rows before that position.
fn delete(store: &Transaction, table: &str, id: &ConversationId, before: i64) -> Result<()> {
    let sql = format!("DELETE FROM {table} WHERE agent = $1 AND peer = $2 AND position < $3");
    store.execute(&sql, params![store.agent, id.to_string(), before])
}

fn apply_to_queries(
    store: &Transaction,
    QueryChanges { queries, history, messages }: QueryChanges,
) -> Result<()> {
    for (sender, id, Code(code)) in messages {
        let sql = "UPDATE inbox SET query = $1 WHERE agent = $2 AND sender = $3 AND id = $4";
        store.execute(sql, params![code, store.agent, sender.as_str(), short(&id)])?;
    }
    queries.into_values().try_for_each(|query| records::save_query(store, query))?;
    history.into_iter().try_for_each(|HistoryStep { query, at, kind, who, team, reason }| {
        let (who, reason) = (who.as_ref().map(Address::as_str), reason.map(Reason::as_str));
        store.driver.append(
            "history",
            "INSERT INTO history (query, at, what, who, team, reason)
             VALUES ((SELECT id FROM queries WHERE code = $1), $2, $3, $4, $5, $6)",
            params![query.0, micros(at), kind.as_str(), who, team, reason],
        )
    })
}
