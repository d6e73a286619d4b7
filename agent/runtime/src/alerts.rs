//! Hands mails to the mail server, and pushes to the browsers' push services.

pub mod mail;
mod push;

use futures_util::future::join_all;
use handraise_core::output::Parcel;
use handraise_core::rules::Rules;

use self::mail::MailServer;
use crate::engine::{Input, Shipment};
use crate::keys::StoreKeys;

/// Why something was not sent.
enum Failure {
    /// It is tried again.
    Passing(String),
    Lasting(String),
    /// The push service no longer knows the browser with this endpoint.
    Gone(String),
}

/// All that is needed to send what one agent has packed.
pub(crate) struct Courier {
    mail: Option<MailServer>,
    http: reqwest::Client,
    keys: StoreKeys,
    agent: String,
    /// Where a push service's operator could find out who sends.
    contact: String,
}

impl Courier {
    pub fn new(
        rules: &Rules,
        mail: Option<MailServer>,
        http: reqwest::Client,
        keys: StoreKeys,
    ) -> Self {
        let site = rules.console_url.clone().filter(|url| url.starts_with("https:"));
        let contact = site.unwrap_or_else(|| format!("mailto:{}", rules.jid));
        Self { mail, http, keys, agent: rules.jid.to_string(), contact }
    }

    /// Makes one attempt. A push that has reached one of a person's browsers is not tried again, or
    /// it would keep ringing there.
    pub async fn deliver(self, shipment: Shipment) -> Input {
        let id = shipment.alerts.first().map_or("", String::as_str);
        let results = join_all(shipment.parcels.iter().map(|parcel| self.send(id, parcel))).await;
        let (has_arrived, mut may_pass, mut gone) =
            (results.iter().any(Result::is_ok), false, Vec::new());
        let (what, to) = (format!("{:?}", shipment.channel).to_lowercase(), &shipment.to);
        for failure in results.into_iter().filter_map(Result::err) {
            match failure {
                Failure::Passing(why) => {
                    may_pass = true;
                    tracing::warn!("a {what} to {to} has failed for now: {why}");
                }
                Failure::Lasting(why) => tracing::error!("gave up on a {what} to {to}: {why}"),
                Failure::Gone(endpoint) => gone.push(endpoint),
            }
        }
        Input::Shipped { shipment, is_done: has_arrived || !may_pass, gone }
    }

    async fn send(&self, id: &str, parcel: &Parcel) -> Result<(), Failure> {
        match (parcel, &self.mail) {
            (Parcel::Mail { to, subject, body }, Some(server)) => {
                server.send(id, to, subject, body).await
            }
            (Parcel::Mail { .. }, None) => {
                Err(Failure::Lasting("the config has no [email]".to_owned()))
            }
            (Parcel::Push { to, title, body, query, is_urgent }, _) => {
                let key = format!("{}/{query}", self.agent);
                let payload = serde_json::json!({ "title": title, "body": body, "key": key, "urgent": is_urgent });
                push::send(self, to, payload.to_string(), *is_urgent).await
            }
        }
    }
}
