//! What the stories of clients and visitors share: an agent with a gateway, and that gateway's part.

use handraise_core::rules::Limits;
use handraise_core::rules::gateway::{Client, Gateway, WebChat};
use handraise_protocol::Address;
use handraise_xmpp::xml::{Tag, Xml};
use handraise_xmpp::{NS, console_stanza, iq};
use serde_json::{Value, json};

use super::story::*;

pub const GATEWAY: &str = "gateway@example.org";

/// The client `ci` may ask every team, and `shop` only sales.
pub fn with_gateway(mut desk: Story) -> Story {
    let client = |name: &str, teams: Option<&str>| Client {
        address: Address::client(name),
        teams: teams.map(|team| vec![team.to_owned()]),
        limits: Limits { messages_per_minute: 60, open_queries: 3 },
        has_callback: name == "ci",
    };
    desk.rules.gateway = Some(Gateway {
        account: jid(GATEWAY),
        clients: vec![client("ci", None), client("shop", Some("sales"))],
        web_chat: Some(WebChat { tokens_per_day: 1_000 }),
    });
    desk.rules.people.entry(jid(ANA)).or_default().name = Some("Ana Weber".to_owned());
    desk.reload();
    request(&mut desk, GATEWAY, json!({ "type": "subscribe" })).unwrap();
    desk
}

/// The result, or the condition of the error. Pushes stay unread.
pub fn request(desk: &mut Story, from: &str, request: Value) -> Result<Value, String> {
    let payload = Xml::from(Tag::new("request", NS).text(&request.to_string()));
    desk.receives(&format!("<iq type='set' id='r' from='{from}/1'>{}</iq>", payload.as_str()));
    let stanza = desk.take_last_stanza(from);
    iq::Response::read(&stanza)
        .unwrap()
        .result
        .map(|result| console_stanza::read_result(result.unwrap()).unwrap())
}

/// All that the gateway has been pushed since it last looked.
pub fn news(desk: &mut Story) -> Vec<Value> {
    desk.stanzas(GATEWAY)
        .iter()
        .filter_map(console_stanza::read_news)
        .map(|news| json!(news))
        .collect()
}
