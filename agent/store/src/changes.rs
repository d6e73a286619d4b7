//! Writes what one event has changed.

use handraise_core::conversation::conversations::ConversationChanges;
use handraise_core::conversation::images::ImageChange;
use handraise_core::desk::records::{Changes, ReceivedMessage};
use handraise_core::history::HistoryStep;
use handraise_core::person::Person;
use handraise_core::query::Query;
use handraise_core::query::cards::all_searchable;
use handraise_core::query::queries::{Place, QueryChanges};
use handraise_core::query::route::Delivery;
use handraise_core::takeover::Takeover;
use handraise_protocol::{Address, Code, ConversationId, card::Outcome};
use jiff::Timestamp;

use crate::driver::{Driver, Result, params};
use crate::format::{self, to_json};
use crate::transaction::{digest, micros, short};
use crate::{Transaction, gaps, tallies, unconfirmed, web_chat};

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
    if let Some(ReceivedMessage { sender, id, body }) = received {
        let sql = "INSERT INTO inbox VALUES ($1, $2, $3, $4, $5, NULL)";
        store.execute(
            sql,
            params![store.agent, sender.as_str(), short(&id), digest(&body), micros(now)],
        )?;
    }
    apply_to_conversations(store, conversations, now)?;
    store.apply_to_answers(answers, now)?;
    standings.into_iter().try_for_each(|(code, to)| gaps::set_standing(store, code, to))?;
    people.into_iter().try_for_each(|person| save_person(store, person, now))?;
    removed_people.iter().try_for_each(|jid| remove_person(store, jid))?;
    takeovers.map_or(Ok(()), |takeovers| save_takeovers(store, takeovers))?;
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
    for (id, conversation) in conversations {
        if conversation.is_blank() {
            store.execute(
                "DELETE FROM conversations WHERE agent = $1 AND peer = $2",
                params![store.agent, id.to_string()],
            )?;
            continue;
        }
        let (user, began) =
            (conversation.user().clone(), conversation.transcript().began.unwrap_or(now));
        let (is_busy, wake_at) = (conversation.is_busy(), conversation.wake_at().map(micros));
        store.execute(
            "INSERT INTO conversations VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (agent, peer) DO UPDATE
             SET owner = excluded.owner, began = excluded.began, busy = excluded.busy,
                 wake_at = excluded.wake_at, record = excluded.record",
            params![store.agent, id.to_string(), user.as_str(), micros(began), is_busy, wake_at, to_json(conversation)?],
        )?;
    }
    for (id, position, entry) in entries {
        let sql = "INSERT INTO entries VALUES ($1, $2, $3, $4, $5)";
        store.execute(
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

fn save_person(store: &Transaction, person: Person, now: Timestamp) -> Result<()> {
    let (jid, is_forgotten) = (person.jid().clone(), person.is_forgotten());
    // It is the time of the oldest words in the record.
    let notes = person.notes().iter().map(|note| note.at);
    let held_since = person.held().iter().map(|held| held.at).chain(notes).min().map(micros);
    store.execute(
        "INSERT INTO people VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (agent, jid) DO UPDATE
         SET held_since = excluded.held_since, record = excluded.record,
             saved_at = excluded.saved_at, is_forgotten = excluded.is_forgotten",
        params![store.agent, jid.as_str(), held_since, to_json(person)?, micros(now), is_forgotten],
    )
}

pub(crate) fn remove_person(store: &Transaction, jid: &Address) -> Result<()> {
    store.execute(
        "DELETE FROM people WHERE agent = $1 AND jid = $2",
        params![store.agent, jid.as_str()],
    )
}

/// Replaces all of the agent's take-overs.
fn save_takeovers(store: &Transaction, takeovers: Vec<Takeover>) -> Result<()> {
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
    store.takeovers.replace(Some(takeovers));
    Ok(())
}

fn apply_to_queries(
    store: &Transaction,
    QueryChanges { queries, history, messages }: QueryChanges,
) -> Result<()> {
    for (sender, id, Code(code)) in messages {
        let sql = "UPDATE inbox SET query = $1 WHERE agent = $2 AND sender = $3 AND id = $4";
        store.execute(sql, params![code, store.agent, sender.as_str(), short(&id)])?;
    }
    queries.into_values().try_for_each(|query| save_query(store, query))?;
    history.into_iter().try_for_each(|HistoryStep { query, at, kind, who, team }| {
        store.execute(
            "INSERT INTO history (query, at, what, who, team)
             VALUES ((SELECT id FROM queries WHERE code = $1), $2, $3, $4, $5)",
            params![query.0, micros(at), kind.as_str(), who.as_ref().map(|who| who.as_str()), team],
        )
    })
}

fn save_query(store: &Transaction, query: Query) -> Result<()> {
    save_lookup_rows(store.driver, store.agent, &query)?;
    gaps::follow(store, &query)?;
    let (Code(code), kind, is_erased) =
        (query.code(), query.question().kind.name().as_str(), query.is_erased());
    let (team, tool, owner) =
        (query.team().to_owned(), query.tool().map(str::to_owned), query.user().clone());
    let (opened, wake_at) = (micros(query.opened()), query.wake_at().map(micros));
    let target = query.route().target.map(|target| target.as_micros() as i64);
    let (rank, search) = (rank(&query), search_text(&query));
    let (record, content) = format::query::to_columns(query)?;
    store.execute(
        "INSERT INTO queries (code, agent, kind, team, tool, owner, opened, target, rank, wake_at, record, content, search)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
         ON CONFLICT (code) DO UPDATE
         SET wake_at = excluded.wake_at, record = excluded.record, content = excluded.content, search = excluded.search",
        params![code, store.agent, kind, team, tool, owner.as_str(), opened, target, rank, wake_at, record, content, search],
    )?;
    match is_erased {
        true => store.execute("UPDATE queries SET owner = NULL WHERE code = $1", params![code]),
        false => Ok(()),
    }
}

/// The most urgent queries have the lowest rank.
pub(crate) fn rank(query: &Query) -> i64 {
    -(query.question().urgency as i64)
}

/// Only queries that have ended are searched.
pub(crate) fn search_text(query: &Query) -> Option<String> {
    (!query.is_open()).then(|| all_searchable(query))
}

/// Writes the rows by which a query is found: whom it was put to, and which teams have it.
pub(crate) fn save_lookup_rows(driver: &dyn Driver, agent: i64, query: &Query) -> Result<()> {
    let (Place { ended, opened, code: Code(code) }, route) = (Place::of(query), query.route());
    let timed_out = query.outcome() == Some(&Outcome::TimedOut);
    for asked in query.asked() {
        let person = asked.person.as_str();
        let team = if asked.delivery == Delivery::Revoked { "" } else { &asked.team };
        if !query.is_open() {
            let sql = "DELETE FROM asked WHERE agent = $1 AND person = $2 AND ended = $3 AND opened = $4 AND code = $5";
            driver.execute(sql, params![agent, person, Place::TOP.ended, opened, code])?;
        }
        driver.execute(
            "INSERT INTO asked VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (agent, person, ended, opened, code) DO UPDATE SET weighs = excluded.weighs, team = excluded.team",
            params![agent, person, ended, opened, code, timed_out, query.counts_toward_load(asked), team],
        )?;
    }
    if let Some(lines) = &route.lines {
        driver.execute("DELETE FROM lines WHERE code = $1", params![code])?;
        for team in lines.iter().filter(|_| query.is_open()) {
            driver.execute(
                "INSERT INTO lines VALUES ($1, $2, $3, $4, $5)",
                params![agent, team, rank(query), opened, code],
            )?;
        }
    }
    if route.transfers > 0 || route.stages.len() > 1 {
        driver.execute("DELETE FROM later_teams WHERE code = $1", params![code])?;
        for stage in route.stages.iter().filter(|_| query.is_open()) {
            driver.execute(
                "INSERT INTO later_teams VALUES ($1, $2) ON CONFLICT DO NOTHING",
                params![code, stage.team],
            )?;
        }
    }
    Ok(())
}
