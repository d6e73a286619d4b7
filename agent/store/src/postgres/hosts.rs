//! Connects to the first host of a URL that answers. As in libpq, the time limit is for each address
//! in turn, and covers the login. tokio-postgres would wait for ever on one that accepts and is silent.

use std::{net::IpAddr, sync::atomic::Ordering, time::Duration};

use tokio::{net::lookup_host, time::timeout};
use tokio_postgres::config::{Host, LoadBalanceHosts};
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{cause, is_outage};
use crate::Database;

pub(crate) type Connected = (Client, AbortOnDropHandle<Result<(), Error>>);

pub(crate) enum Failure {
    /// No host could be reached, for these reasons.
    Outage(String),
    Refusal(Error),
}

/// Connects, trying first the host that answered last, so that a silent one costs only one wait.
pub(crate) async fn connect(database: &Database, limit: Duration) -> Result<Connected, Failure> {
    let (config, hosts) = (&database.config, database.hosts());
    let limit = config.get_connect_timeout().copied().unwrap_or(limit);
    let mut order = Vec::from_iter(0..hosts.len());
    if config.get_load_balance_hosts() == LoadBalanceHosts::Random {
        fastrand::shuffle(&mut order);
    }
    let last_good = database.shared.last_good_host.load(Ordering::Relaxed);
    order.sort_by_key(|at| *at != last_good);
    let (mut outages, mut refusal) = (Vec::new(), None);
    for at in order {
        let (host, port) = &hosts[at];
        let addresses = match (config.get_hostaddrs().get(at), host) {
            (Some(address), _) => Ok(vec![Some(*address)]),
            (None, Host::Tcp(name)) => resolve(name, limit).await,
            (None, Host::Unix(_)) => Ok(vec![None]),
        };
        for address in addresses.map_err(|why| outages.push(why)).unwrap_or_default() {
            let single = for_one_host(database, host, address, *port);
            let tls = MakeRustlsConnect::new((*database.tls).clone());
            match timeout(limit, single.connect(tls)).await {
                Ok(Ok((client, connection))) => {
                    database.shared.last_good_host.store(at, Ordering::Relaxed);
                    return Ok((client, AbortOnDropHandle::new(tokio::spawn(connection))));
                }
                Ok(Err(error)) if is_outage(&error) => outages.push(cause(&error)),
                Ok(Err(error)) => refusal = Some(error),
                Err(_) => outages.push("it does not answer".to_owned()),
            }
        }
    }
    outages.dedup();
    Err(refusal.map_or_else(|| Failure::Outage(outages.join(", and ")), Failure::Refusal))
}

async fn resolve(name: &str, limit: Duration) -> Result<Vec<Option<IpAddr>>, String> {
    match timeout(limit, lookup_host((name, 0))).await {
        Ok(Ok(found)) => Ok(found.map(|address| Some(address.ip())).collect()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("DNS does not answer for {name}")),
    }
}

/// Copies the config with only one host, since hosts cannot be removed from a config.
fn for_one_host(database: &Database, host: &Host, address: Option<IpAddr>, port: u16) -> Config {
    let (all, mut one) = (&database.config, Config::new());
    match host {
        Host::Tcp(name) => one.host(name),
        Host::Unix(path) => one.host_path(path),
    };
    one.port(port)
        .ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .target_session_attrs(all.get_target_session_attrs())
        .keepalives(all.get_keepalives())
        .keepalives_idle(all.get_keepalives_idle());
    address.map(|address| one.hostaddr(address));
    all.get_user().map(|user| one.user(user));
    all.get_dbname().map(|name| one.dbname(name));
    all.get_options().map(|options| one.options(options));
    all.get_application_name().map(|name| one.application_name(name));
    all.get_tcp_user_timeout().map(|time| one.tcp_user_timeout(*time));
    all.get_keepalives_interval().map(|time| one.keepalives_interval(time));
    all.get_keepalives_retries().map(|count| one.keepalives_retries(count));
    database.give_password(&mut one);
    one
}
