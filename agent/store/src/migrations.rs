//! Brings a store up to today's format. The driver runs all of it in one transaction, so a
//! migration that is interrupted changes nothing. A released migration is never edited.

use handraise_protocol::{Address, Code};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::driver::{Driver, Result, Row, params};
use crate::format::query::{from_columns, to_columns};
use crate::format::{self};
use crate::transaction::micros;
use crate::{lookup_rows, records};

/// The migrations, in order. A store's format is the number that have been applied to it.
pub(crate) const MIGRATIONS: [Migration; 7] = [
    Migration {
        sqlite: include_str!("migrations/sqlite/001_conversations_and_queries.sql"),
        postgres: include_str!("migrations/postgres/001_conversations_and_queries.sql"),
        move_data: |_| Ok(()),
    },
    Migration {
        sqlite: include_str!("migrations/sqlite/002_columns_and_quarantine.sql"),
        postgres: include_str!("migrations/postgres/002_columns_and_quarantine.sql"),
        move_data: |driver| split_queries(driver).and_then(|()| move_takeovers(driver)),
    },
    Migration {
        sqlite: include_str!("migrations/sqlite/003_knowledge.sql"),
        postgres: include_str!("migrations/postgres/003_knowledge.sql"),
        move_data: |_| Ok(()),
    },
    Migration {
        sqlite: include_str!("migrations/sqlite/004_web_chat.sql"),
        postgres: include_str!("migrations/postgres/004_web_chat.sql"),
        move_data: |_| Ok(()),
    },
    Migration {
        sqlite: include_str!("migrations/sqlite/005_secret.sql"),
        postgres: include_str!("migrations/postgres/005_secret.sql"),
        move_data: |_| Ok(()),
    },
    Migration {
        sqlite: include_str!("migrations/sqlite/006_tallies.sql"),
        postgres: include_str!("migrations/postgres/006_tallies.sql"),
        move_data: |_| Ok(()),
    },
    Migration {
        sqlite: include_str!("migrations/sqlite/007_delivery_and_measures.sql"),
        postgres: include_str!("migrations/postgres/007_delivery_and_measures.sql"),
        move_data: |_| Ok(()),
    },
];

pub(crate) struct Migration {
    pub sqlite: &'static str,
    pub postgres: &'static str,
    /// Runs after the script, for changes that need the JSON in the rows.
    pub move_data: fn(&dyn Driver) -> Result<()>,
}

/// Format 1 kept all of a query in `record`, under the keys that the two columns have now. A row that
/// cannot be read is left as it is, and is set aside when an agent meets it.
fn split_queries(driver: &dyn Driver) -> Result<()> {
    let mut after = 0_i64;
    loop {
        let sql = "SELECT id, agent, record FROM queries WHERE id > $1 ORDER BY id LIMIT 500";
        let page = driver.select(sql, params![after], |row| {
            let query = row.get(2).and_then(|record| from_columns(record, record));
            Ok((row.get::<i64>(0)?, row.get::<i64>(1)?, query.ok()))
        })?;
        let Some((last, ..)) = page.last() else { return Ok(()) };
        after = *last;
        for (id, agent, query) in page {
            let Some(query) = query else { continue };
            lookup_rows::save(driver, agent, &query, None)?;
            let (rank, search) = (lookup_rows::rank(&query), records::search_text(&query));
            let (record, content) = to_columns(query)?;
            let sql = "UPDATE queries SET rank = $1, record = $2, content = $3, search = $4 WHERE id = $5";
            driver.execute(sql, params![rank, record, content, search, id])?;
        }
    }
}

/// Format 1 kept a take-over partly in its conversation and partly in its expert.
fn move_takeovers(driver: &dyn Driver) -> Result<()> {
    #[derive(Deserialize)]
    struct InConversation {
        by: Address,
        query: Code,
        from: i64,
        until: Timestamp,
        spoke: bool,
    }

    #[derive(Default, Deserialize)]
    struct InPerson {
        in_chat: bool,
        crossed: Vec<Code>,
    }

    fn read<T: DeserializeOwned>(row: &Row, key: &str) -> Option<T> {
        let record: Value = serde_json::from_str(row.get(0).ok()?).ok()?;
        T::deserialize(record.get(key)?).ok()
    }

    let sql = "SELECT record, agent, peer FROM conversations WHERE wake_at IS NOT NULL";
    let conversations = driver.select(sql, &[], |row| {
        Ok((read(row, "takeover"), row.get::<i64>(1)?, row.get::<String>(2)?))
    })?;
    for (takeover, agent, peer) in conversations {
        let Some(InConversation { by, query, from, until, spoke }) = takeover else { continue };
        let sql = "SELECT record FROM people WHERE agent = $1 AND jid = $2";
        let talk =
            driver.select(sql, params![agent, by.as_str()], |row| Ok(read(row, "talk")))?.pop();
        let InPerson { in_chat, crossed } = talk.flatten().unwrap_or_default();
        driver.execute(
            "INSERT INTO takeovers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
            params![agent, by.as_str(), query.0, peer, from, micros(until), spoke, in_chat, format::to_json(crossed)?],
        )?;
    }
    Ok(())
}
