//! Which replica holds which agent. A replica is alive while it keeps saying so, by the database's
//! clock. Taking an agent raises its epoch, and no commit under an older one goes through.
//!
//! Each step is one statement, so a replica that is paused here holds no lock.

use std::time::Duration;

use handraise_protocol::BareJid;

use super::driver::params;
use crate::driver::{Driver, Result};
use crate::postgres::Postgres;
use crate::{Database, Store};

/// How long after a replica's last heartbeat its agents may be taken over.
pub const LEASE: Duration = Duration::from_secs(6);
const NOW: &str = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";
/// Whether the database has been up for a while. Just after a restart, every replica looks dead.
const HAS_SETTLED: &str = "clock_timestamp() - pg_postmaster_start_time() > interval '6 s'";

pub(crate) fn is_any_replica_alive(driver: &dyn Driver) -> Result<bool> {
    let sql = format!("SELECT 1 FROM replicas WHERE until > {NOW}");
    Ok(!driver.select(&sql, &[], |_| Ok(()))?.is_empty())
}

pub struct Leases {
    database: Database,
    driver: Box<dyn Driver>,
    replica: String,
}

/// The lease on one agent.
pub struct Lease {
    pub agent: String,
    pub epoch: i64,
    pub holder: Holder,
}

#[derive(Clone, PartialEq)]
pub enum Holder {
    Nobody,
    This,
    Other(String),
}

impl Leases {
    pub fn new(database: &Database) -> Self {
        let replica = format!("handraise-{:016x}", fastrand::u64(..));
        let driver = Box::new(Postgres::named(database, &replica, LEASE / 3));
        Self { driver, database: database.clone(), replica }
    }

    /// A connection for one of this replica's agents. Its transactions fail under any other epoch.
    pub fn store(&self, slot: usize, epoch: i64) -> Store {
        Store::new(
            Postgres::named(&self.database, &format!("{} {slot}", self.replica), LEASE),
            Some(epoch),
        )
    }

    /// Records that this replica is alive and whether it takes agents. Returns the others that do.
    pub fn renew(&self, takes: bool) -> Result<Vec<String>> {
        let renew = format!(
            "INSERT INTO replicas VALUES ($1, {NOW} + $2, $3) ON CONFLICT (id) DO UPDATE SET until = excluded.until, takes = excluded.takes"
        );
        self.driver.execute(&renew, params![self.replica, LEASE.as_millis() as i64, takes])?;
        let others =
            format!("SELECT id FROM replicas WHERE id <> $1 AND takes = 1 AND until > {NOW}");
        self.driver.select(&others, params![self.replica], |row| row.get(0))
    }

    pub fn all(&self) -> Result<Vec<Lease>> {
        let sql = format!(
            "SELECT jid, epoch, replicas.id FROM agents LEFT JOIN replicas ON replicas.id = holder AND (until > {NOW} OR NOT {HAS_SETTLED})"
        );
        self.driver.select(&sql, &[], |row| {
            let holder = match row.get::<Option<String>>(2)? {
                None => Holder::Nobody,
                Some(holder) if holder == self.replica => Holder::This,
                Some(other) => Holder::Other(other),
            };
            Ok(Lease { agent: row.get(0)?, epoch: row.get(1)?, holder })
        })
    }

    /// Takes an agent's lease and returns the new epoch, unless another replica holds it by now.
    pub fn take(&self, agent: &BareJid, epoch: i64) -> Result<Option<i64>> {
        let is_free = format!(
            "jid = $1 AND epoch = $2 AND NOT EXISTS (SELECT 1 FROM replicas WHERE id = holder AND until > {NOW})"
        );
        // A replica that was paused in mid-transaction would keep the agent's row locked.
        let unblock = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN agents ON starts_with(application_name, holder) WHERE usename = current_user AND {is_free}"
        );
        self.driver.execute(&unblock, params![agent.as_str(), epoch])?;
        let take = format!(
            "UPDATE agents SET holder = $3, epoch = epoch + 1 WHERE {is_free} RETURNING epoch"
        );
        Ok(self
            .driver
            .select(&take, params![agent.as_str(), epoch, self.replica], |row| row.get(0))?
            .pop())
    }

    pub fn release(&self, agent: &BareJid) -> Result<()> {
        self.driver.execute(
            "UPDATE agents SET holder = NULL WHERE jid = $1 AND holder = $2",
            params![agent.as_str(), self.replica],
        )
    }

    /// Frees its agents at once, and forgets replicas that died long ago.
    pub fn leave(&self) -> Result<()> {
        self.driver.execute(
            &format!("DELETE FROM replicas WHERE id = $1 OR until < {NOW} - 86400000"),
            params![self.replica],
        )
    }
}
