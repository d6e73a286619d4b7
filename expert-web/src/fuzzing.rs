//! What the targets in `fuzz/` assert of this crate.

use handraise_protocol::{
    console::{self, Push},
    message::Incoming,
    text,
};
use handraise_xmpp::{iq, xml};

use crate::wire::{Action, FromPage, SignIn};

/// What a page sends is what the agent reads, but for the characters that XML forbids.
pub fn console(json: &str) {
    let _ = (serde_json::from_str::<SignIn>(json), serde_json::from_str::<Push>(json));
    let Ok(FromPage { agent, action }) = serde_json::from_str(json) else { return };
    match action {
        Action::Request { id, request } => {
            let stanza =
                handraise_xmpp::console_stanza::request(&request, &agent.into(), &id.to_string());
            let element = xml::parse(stanza.as_str().as_bytes()).unwrap();
            let (_, payload) = iq::Request::read(&element).unwrap();
            let sent = serde_json::to_string(&request).unwrap();
            assert_eq!(
                handraise_xmpp::console_stanza::read_request(payload),
                Some(serde_json::from_str(&text::clean(&sent)).unwrap())
            );
            let tags = "<request xmlns='urn:handraise:0'></request>".len();
            assert!(String::from(payload).len() <= console::size(&request) + tags);
        }
        Action::Answer(answer) => {
            let stanza = answer.to(&agent).as_str().replacen(' ', " from='ana@example.org/a' ", 1);
            let body = text::clean(&answer.text);
            match handraise_xmpp::incoming::read(&xml::parse(stanza.as_bytes()).unwrap(), &agent) {
                Some(Incoming::Message(read)) => assert_eq!(
                    (read.body.as_str(), read.names, read.private, read.decision, read.talk),
                    (&*body, Some(answer.code), answer.private, answer.decision, answer.talk)
                ),
                _ => assert_eq!(body.trim(), ""),
            }
        }
    }
}
