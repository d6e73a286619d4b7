//! Finds a domain's XMPP server by its SRV records, and tries them in the order that RFC 2782 gives.

use std::{io, net::IpAddr, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use hickory_resolver::{
    TokioResolver,
    proto::rr::{RData, rdata::SRV},
};
use tokio::{net::TcpStream, time::sleep};
use tokio_xmpp::connect::DnsConfig;

const USUAL_PORT: u16 = 5222;
/// How long a silent server is waited for before the next one is tried as well.
const HEAD_START: Duration = Duration::from_secs(2);

pub(super) async fn connect(domain: &str) -> io::Result<TcpStream> {
    let targets = targets(domain, look_up(domain).await, &mut fastrand::Rng::new());
    if targets.is_empty() {
        return Err(io::Error::other(format!("DNS says that {domain} offers no XMPP service")));
    }
    let attempts = targets
        .into_iter()
        .map(|(host, port)| async move { DnsConfig::no_srv(&host, port).resolve().await.ok() });
    first_to_answer(attempts.collect(), HEAD_START)
        .await
        .ok_or_else(|| io::Error::other(format!("DNS names no server for {domain} that answers")))
}

/// A failed lookup counts as no records, as RFC 6120 allows.
async fn look_up(domain: &str) -> Vec<SRV> {
    if domain.parse::<IpAddr>().is_ok() {
        return Vec::new();
    }
    let Ok(resolver) = TokioResolver::builder_tokio().and_then(|builder| builder.build()) else {
        return Vec::new();
    };
    let lookup = resolver.srv_lookup(format!("_xmpp-client._tcp.{domain}.")).await;
    let answers = lookup.iter().flat_map(|lookup| lookup.answers());
    answers
        .filter_map(|record| match &record.data {
            RData::SRV(srv) => Some(srv.clone()),
            _ => None,
        })
        .collect()
}

/// The hosts and ports to try: the lowest priority first, and within a priority by a weighted draw.
fn targets(domain: &str, mut records: Vec<SRV>, random: &mut fastrand::Rng) -> Vec<(String, u16)> {
    if records.is_empty() {
        return vec![(domain.to_owned(), USUAL_PORT)];
    }
    // The target "." says that there is no such service.
    records.retain(|record| !record.target.is_root());
    random.shuffle(&mut records);
    // Records of weight 0 go first, where only a draw of 0 picks them.
    records.sort_by_key(|record| (record.priority, record.weight != 0));
    let mut ordered = Vec::new();
    while let Some(first) = records.first() {
        let peers = records.iter().take_while(|record| record.priority == first.priority);
        let weights = peers.map(|record| u32::from(record.weight));
        let draw = random.u32(u32::from(first.weight != 0)..=weights.clone().sum());
        let mut sums = weights.scan(0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        });
        let index = sums.position(|sum| sum >= draw).unwrap_or_default();
        let chosen = records.remove(index);
        ordered.push((chosen.target.to_ascii(), chosen.port));
    }
    ordered
}

/// Starts each attempt when an earlier one has failed, or the last has had its head start.
async fn first_to_answer<T>(
    attempts: Vec<impl Future<Output = Option<T>>>,
    head_start: Duration,
) -> Option<T> {
    let (mut waiting, mut running) = (attempts.into_iter(), FuturesUnordered::new());
    loop {
        running.extend(waiting.next());
        tokio::select! {
            biased;
            ended = running.next() => {
                if let Some(answer) = ended? {
                    return Some(answer);
                }
            }
            () = sleep(head_start), if waiting.len() > 0 => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(records: &[(u16, u16, &str)], seed: u64) -> Vec<String> {
        let record = |&(priority, weight, host): &(u16, u16, &str)| {
            SRV::new(priority, weight, 5222, host.parse().unwrap())
        };
        let records = records.iter().map(record).collect();
        let targets = targets("example.org", records, &mut fastrand::Rng::with_seed(seed));
        targets.into_iter().map(|(host, _)| host).collect()
    }

    #[test]
    fn the_lowest_priority_is_tried_first_whatever_the_weights() {
        for seed in 0..50 {
            let records = [(20, 65535, "c."), (5, 0, "a."), (10, 1, "b.")];
            assert_eq!(hosts(&records, seed), ["a.", "b.", "c."]);
        }
    }

    #[test]
    fn within_a_priority_each_server_comes_first_in_proportion_to_its_weight() {
        let records = [(1, 10, "small."), (1, 90, "large."), (1, 0, "spare.")];
        let firsts: Vec<_> = (0..2000).map(|seed| hosts(&records, seed).remove(0)).collect();
        let count = |host| firsts.iter().filter(|first| *first == host).count();
        assert!((1700..1860).contains(&count("large.")), "{}", count("large."));
        assert!((1..60).contains(&count("spare.")), "{}", count("spare."));
    }

    #[test]
    fn without_records_the_domain_is_tried_and_a_lone_dot_means_no_service() {
        assert_eq!(hosts(&[], 1), ["example.org"]);
        assert_eq!(hosts(&[(0, 0, ".")], 1), [""; 0]);
    }

    #[tokio::test]
    async fn a_server_that_is_silent_or_refuses_does_not_keep_the_next_from_being_tried() {
        let attempt = async |server| match server {
            "silent" => std::future::pending().await,
            "refusing" => None,
            _ => Some(server),
        };
        let first = async |servers: &[&'static str]| {
            let attempts = servers.iter().map(|server| attempt(*server)).collect();
            first_to_answer(attempts, Duration::from_millis(1)).await
        };
        assert_eq!(first(&["silent", "refusing", "third", "fourth"]).await, Some("third"));
        assert_eq!(first(&["refusing", "refusing"]).await, None);
    }
}
