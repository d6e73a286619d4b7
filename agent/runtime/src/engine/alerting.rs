//! Which alerts leave the outbox next. Those that wait for one person on one channel leave together,
//! and stay in the outbox until they have been delivered.

use std::collections::{BTreeMap, BTreeSet};

use handraise_core::desk::{event::Event, parcels::MOST_IN_A_MAIL};
use handraise_core::output::{Channel, Parcel};
use handraise_protocol::Address;
use handraise_store::StoreError;
use handraise_store::outbox::{self, Post};
use jiff::{SignedDuration, Timestamp};

use super::Handler;

/// The most people who are being sent something at once, and how many alerts are read to choose them.
const AT_ONCE: usize = 16;
const LOOKED_AT: usize = 1_000;
const LOOK_EVERY: SignedDuration = SignedDuration::from_secs(1);
/// A mail waits until nothing has been added to it for a moment, but no longer than the second time.
const QUIET: SignedDuration = SignedDuration::from_secs(2);
const LONGEST_BURST: SignedDuration = SignedDuration::from_secs(20);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(60);
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(72);

/// The names under which each channel's alerts are in the outbox.
pub(super) const OUTBOXES: [(Channel, &str); 2] =
    [(Channel::Mail, "alert:mail"), (Channel::Push, "alert:push")];

/// What one attempt sends to one person.
#[derive(Debug)]
pub(crate) struct Shipment {
    pub channel: Channel,
    pub to: Address,
    /// The ids of the alerts that it stands for.
    pub alerts: Vec<String>,
    pub parcels: Vec<Parcel>,
}

#[derive(Clone)]
pub(super) struct Alerting {
    /// With none, no alert is waiting, and the outbox is not read.
    pub look_at: Option<Timestamp>,
    under_way: BTreeSet<(Channel, Address)>,
    /// For those whose last attempt failed: how long the pause after it is, and when that ends.
    resting: BTreeMap<(Channel, Address), (SignedDuration, Timestamp)>,
}

impl Alerting {
    pub fn new() -> Self {
        Self { look_at: Some(Timestamp::MIN), under_way: BTreeSet::new(), resting: BTreeMap::new() }
    }

    pub fn finish(&mut self, shipment: &Shipment, is_done: bool, now: Timestamp) {
        let key = (shipment.channel, shipment.to.clone());
        self.under_way.remove(&key);
        let pause =
            self.resting.remove(&key).map_or(LOOK_EVERY, |(last, _)| LONGEST_PAUSE.min(last * 2));
        self.resting.extend((!is_done).then(|| (key, (pause, now + pause))));
    }

    /// Gives what is to be sent now.
    pub fn start(
        &mut self,
        handler: &mut Handler,
        now: Timestamp,
    ) -> Result<Vec<Shipment>, StoreError> {
        let is_due = |at: Timestamp| at <= now || at > now + LOOK_EVERY;
        if !self.look_at.map_or(handler.has_new_alerts, is_due) {
            return Ok(Vec::new());
        }
        let mut waiting = BTreeMap::<_, Vec<Post>>::new();
        for (channel, name) in OUTBOXES {
            for alert in outbox::posts(handler.transaction, name, LOOKED_AT) {
                match alert.body.parse::<Address>() {
                    Ok(to) if now.duration_since(alert.at) < KEPT_FOR => {
                        waiting.entry((channel, to)).or_default().push(alert)
                    }
                    _ => outbox::remove_post(handler.transaction, &alert.id)?,
                }
            }
        }
        self.look_at = (!waiting.is_empty()).then(|| now + LOOK_EVERY);
        self.resting.retain(|key, _| waiting.contains_key(key));
        let mut shipments = Vec::new();
        for (key, alerts) in waiting {
            if self.is_ready(&key, &alerts, now) {
                shipments.extend(
                    pack(handler, key.clone(), alerts)?.inspect(|_| _ = self.under_way.insert(key)),
                );
            }
        }
        Ok(shipments)
    }

    fn is_ready(&self, key: &(Channel, Address), alerts: &[Post], now: Timestamp) -> bool {
        let age = |alert: Option<&Post>| alert.map(|alert| now.duration_since(alert.at).abs());
        let has_gathered = key.0 == Channel::Push
            || age(alerts.last()) >= Some(QUIET)
            || age(alerts.first()) >= Some(LONGEST_BURST);
        has_gathered
            && self.under_way.iter().filter(|(channel, _)| *channel == key.0).count() < AT_ONCE
            && !self.under_way.contains(key)
            && self
                .resting
                .get(key)
                .is_none_or(|(pause, until)| *until <= now || *until > now + *pause)
    }
}

/// Has the core put the alerts into words. If nothing comes of them, they are dropped.
fn pack(
    handler: &mut Handler,
    (channel, to): (Channel, Address),
    mut alerts: Vec<Post>,
) -> Result<Option<Shipment>, StoreError> {
    let mut queries = Vec::new();
    alerts.retain(|alert| {
        if let Some(code) = alert.query.filter(|code| !queries.contains(code)) {
            if queries.len() == MOST_IN_A_MAIL {
                return false;
            }
            queries.push(code);
        }
        true
    });
    handler.handle(&Event::AlertsLeave { channel, to: to.clone(), queries })?;
    let (alerts, parcels): (Vec<_>, _) =
        (alerts.into_iter().map(|alert| alert.id).collect(), std::mem::take(&mut handler.parcels));
    if parcels.is_empty() {
        return alerts
            .iter()
            .try_for_each(|id| outbox::remove_post(handler.transaction, id))
            .map(|()| None);
    }
    Ok(Some(Shipment { channel, to, alerts, parcels }))
}
