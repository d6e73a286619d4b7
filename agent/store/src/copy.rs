//! Copies a store between SQLite and PostgreSQL, or some tables of a store into another.

use std::path::Path;

use super::driver::params;
use crate::driver::{Driver, Result, Value};
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::{Database, OpenMode, StoreError};

const ROWS_AT_ONCE: usize = 500;

/// Copies a SQLite store and returns the number of rows. Its lock keeps agents off the file
/// meanwhile.
pub fn copy(file: &Path, database: &Database) -> Result<usize> {
    let from: &dyn Driver = &source(file)?;
    let to: &dyn Driver = &Postgres::open(database, OpenMode::Change)?;
    let tables = table_names(from)?;
    from.begin()?;
    to.begin()?;
    to.execute(&format!("LOCK TABLE {}", tables.join(", ")), &[])?;
    let rows =
        tables.iter().map(|table| copy_table(from, to, table, database)).sum::<Result<_>>()?;
    to.commit().map(|()| rows)
}

/// Copies a PostgreSQL store, as it is at one moment, into an empty SQLite one.
pub(crate) fn from_postgres(database: &Database, to: &dyn Driver) -> Result<()> {
    let from: &dyn Driver = &Postgres::open(database, OpenMode::Read)?;
    from.begin()?;
    from.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])?;
    to.begin()?;
    for table in table_names(to)? {
        let cursor = format!("DECLARE rows_of_{table} CURSOR FOR SELECT * FROM {table}");
        from.select(&cursor, &[], |_| Ok(()))?;
        while copy_rows(from, &format!("FETCH {ROWS_AT_ONCE} FROM rows_of_{table}"), to, &table)?
            > 0
        {}
    }
    to.commit()
}

fn table_names(sqlite: &dyn Driver) -> Result<Vec<String>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
    sqlite.select(sql, &[], |row| row.get(0))
}

/// Opens the source, read-only at first: opening for writing would make any SQLite file a store.
fn source(file: &Path) -> Result<Sqlite> {
    let refusal =
        |why: &str| StoreError::Open { name: file.display().to_string(), why: why.to_owned() };
    let opened = match Sqlite::open(file, OpenMode::Read).map(drop) {
        Ok(()) | Err(StoreError::Outdated(_)) => Sqlite::open(file, OpenMode::Run),
        Err(error) => Err(error),
    };
    match opened {
        Err(_) if !file.exists() => {
            Err(refusal("there is no such file. Name the one that `url` named before"))
        }
        Err(StoreError::InUse(_)) => Err(refusal("`handraise run` is using it. Stop that first")),
        Err(StoreError::Missing(_) | StoreError::Open { .. }) => Err(refusal(
            "it is not a SQLite store of Handraise's. Name the file that `url` named before",
        )),
        opened => opened,
    }
}

fn copy_table(
    from: &dyn Driver,
    to: &dyn Driver,
    table: &str,
    database: &Database,
) -> Result<usize> {
    if !to.select(&format!("SELECT 1 FROM {table} LIMIT 1"), &[], |_| Ok(()))?.is_empty() {
        let why =
            "it has been used already. Name a new database under [store], on which nothing has run"
                .to_owned();
        return Err(StoreError::Open { name: database.to_string(), why });
    }
    let nulls = from.select("SELECT type FROM pragma_table_info($1)", params![table], |row| {
        Ok(match row.get(0)? {
            "TEXT" => Value::Text(None),
            "BLOB" => Value::Blob(None),
            _ => Value::Integer(None),
        })
    })?;
    let places: Vec<_> = (1..=nulls.len()).map(|number| format!("${number}")).collect();
    let insert = format!("INSERT INTO {table} VALUES ({})", places.join(", "));
    let copied = from.select(&format!("SELECT * FROM {table}"), &[], |row| {
        let typed =
            row.0.iter().zip(&nulls).map(|(cell, null)| {
                if matches!(cell, Value::Integer(None)) { *null } else { *cell }
            });
        to.execute(&insert, &typed.collect::<Vec<_>>())
    })?;
    let counters = "SELECT CAST(attname AS TEXT) FROM pg_attribute WHERE attrelid = to_regclass($1) AND attidentity <> ''";
    for column in to.select(counters, params![table], |row| row.get::<String>(0))? {
        to.execute(
            &format!(
                "SELECT setval(pg_get_serial_sequence($1, $2), max({column}) + 1) FROM {table}"
            ),
            params![table, column],
        )?;
    }
    Ok(copied.len())
}

/// Copies whole tables into SQLite.
pub(crate) fn tables(from: &dyn Driver, to: &dyn Driver, tables: [&str; 2]) -> Result<()> {
    to.begin()?;
    for table in tables {
        copy_rows(from, &format!("SELECT * FROM {table}"), to, table)?;
    }
    to.commit()
}

/// Copies a statement's rows into SQLite, which takes a null of any type. Returns their number.
fn copy_rows(from: &dyn Driver, sql: &str, to: &dyn Driver, table: &str) -> Result<usize> {
    let copied = from.select(sql, &[], |row| {
        let places: Vec<_> = (1..=row.0.len()).map(|number| format!("${number}")).collect();
        to.execute(&format!("INSERT INTO {table} VALUES ({})", places.join(", ")), row.0)
    })?;
    Ok(copied.len())
}
