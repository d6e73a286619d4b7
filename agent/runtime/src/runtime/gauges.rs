//! The metrics that are read from the store at each scrape, for the agents that this process runs.

use std::sync::{Mutex, PoisonError};

use handraise_protocol::quality::Quality;
use handraise_store::{Location, StoreReader};
use jiff::{SignedDuration, Timestamp};

use super::{Slot, State};
use crate::metrics::{Metrics, labels};

pub(super) struct Gauges {
    location: Location,
    /// The store's reader, which is opened by the first scrape that finds the store.
    record: Mutex<Option<StoreReader>>,
}

impl Gauges {
    pub fn new(location: Location) -> Self {
        Self { location, record: Mutex::default() }
    }

    /// Updates the gauges. One that cannot be read is left out rather than shown stale.
    pub fn set(&self, slots: &[Slot], metrics: &Metrics) {
        let Metrics { ready, open_queries, unsent, unposted, quarantined, .. } = metrics;
        let mut record = self.record.lock().unwrap_or_else(PoisonError::into_inner);
        *record = record.take().or_else(|| StoreReader::open(&self.location).ok());
        ready.clear();
        [open_queries, unposted, quarantined].into_iter().for_each(|gauges| gauges.clear());
        unsent.clear();
        metrics.conversations.clear();
        metrics.cost.clear();
        for Slot { name, account, state, resources } in slots {
            let (agent, state) = (labels([("agent", name)]), *state.borrow());
            if state == State::Elsewhere {
                continue;
            }
            ready.get_or_create(&agent).set((state == State::Ready).into());
            let since = Timestamp::now() - SignedDuration::from_hours(24);
            if let Some(Ok(mut quality)) =
                record.as_ref().map(|own| own.quality(&account.jid, since))
            {
                resources.borrow().rules.prices.add_costs(&mut quality.tokens);
                set_quality(metrics, name, quality);
            }
            let backlog = record.as_ref().and_then(|record| record.backlog(&account.jid).ok());
            let Some(backlog) = backlog else { continue };
            unsent.get_or_create(&agent).set(backlog.unsent);
            for (gauges, label, counts) in [
                (open_queries, "team", backlog.open),
                (unposted, "webhook", backlog.unposted),
                (quarantined, "kind", backlog.set_aside),
            ] {
                for (value, count) in counts {
                    gauges.get_or_create(&labels([("agent", name), (label, &value)])).set(count);
                }
            }
        }
    }
}

/// The figures have the names that they have in `handraise stats --json`.
fn set_quality(metrics: &Metrics, agent: &str, Quality { conversations, tokens }: Quality) {
    for (figure, count) in serde_json::json!(conversations).as_object().into_iter().flatten() {
        let gauge =
            metrics.conversations.get_or_create(&labels([("agent", agent), ("figure", figure)]));
        gauge.set(count.as_i64().unwrap_or_default());
    }
    for (model, cost) in tokens.iter().filter_map(|own| Some((&own.model, own.cost?))) {
        metrics.cost.get_or_create(&labels([("agent", agent), ("model", model)])).set(cost);
    }
}
