//! Turns what the core says is to be sent into stanzas and JSON, in the agent's own wording.

use handraise_core::output::{Chat, Outbound, SearchRequest, WebhookEvent};
use handraise_core::rules::Rules;
use handraise_protocol::BareJid;
use handraise_store::outbox::Post;
use handraise_xmpp::outgoing::{self, ChatMessage};
use handraise_xmpp::xml::Xml;
use handraise_xmpp::{account_check, console_stanza, delegation, iq, presence};
use serde_json::json;

/// What one event sends.
#[derive(Default)]
pub(super) struct Rendered {
    /// The stanzas that go through the outbox, each with its id.
    pub stanzas: Vec<(String, Xml)>,
    /// The stanzas that would be useless after a restart, and so are not stored.
    pub unstored: Vec<Xml>,
    pub posts: Vec<Post>,
    pub searches: Vec<SearchRequest>,
}

pub(super) fn render(all: Vec<Outbound>, rules: &Rules, random: &mut fastrand::Rng) -> Rendered {
    let mut rendered = Rendered::default();
    let Rendered { stanzas, unstored, posts, searches } = &mut rendered;
    for outbound in all {
        let nonce = random.u128(..);
        let id = format!("{nonce:032x}");
        let mut store = |stanza| stanzas.push((id.clone(), stanza));
        match outbound {
            Outbound::Chat(chat) => {
                let Chat { to, text, about, card, withdraws, humans, pending, .. } = *chat;
                let (id, to_room) =
                    (about.map_or(id, |about| about.id(nonce as u64)), rules.is_room(&to));
                let say = ChatMessage {
                    id,
                    to,
                    to_room,
                    body: rules.render(&text),
                    query: card,
                    withdraws,
                    humans,
                    pending,
                };
                stanzas.extend(say.stanzas());
            }
            Outbound::Receipt { to, id: received, pending } => {
                store(outgoing::receipt(&to, &id, &received, pending))
            }
            Outbound::Push { to, push } => store(console_stanza::push(&push, &to, &id)),
            Outbound::ContactRequest { to } => store(presence::request(&to, &id)),
            Outbound::DelegationAnswer { to, code, text, verdict, witnesses } => {
                store(delegation::answer(
                    &to,
                    &id,
                    code,
                    &rules.render(&text),
                    verdict,
                    &witnesses,
                ));
            }
            Outbound::ReadMarker { to, id } => unstored.push(outgoing::displayed(&to, &id)),
            Outbound::ContactDecision { to, is_accepted } => {
                unstored.push(presence::decision(&to, is_accepted))
            }
            Outbound::AccountCheck { account, tag } => {
                unstored.push(account_check::request(&account, &tag))
            }
            Outbound::Response { to, id, result } => {
                let request = iq::Request { from: to, id };
                unstored.push(match result {
                    Ok(result) => request.result(Some(console_stanza::result(&result))),
                    Err(condition) => request.error(condition),
                });
            }
            Outbound::Searches(request) => searches.push(request),
            Outbound::Webhook { name, event } => {
                posts.push(post(name, format!("msg_{id}"), &rules.jid, &event))
            }
        }
    }
    rendered
}

fn post(webhook: String, id: String, agent: &BareJid, event: &WebhookEvent) -> Post {
    let WebhookEvent { step, kind, urgency, team, user, question, deadline } = event;
    let data = json!({
        "agent": agent,
        "code": step.query,
        "kind": kind,
        "urgency": urgency,
        "team": team,
        "who": step.who,
        "user": user,
        "question": question,
        "deadline": deadline,
    });
    let body = json!({ "type": format!("query.{}", step.kind.as_str()), "timestamp": step.at, "data": data });
    Post { webhook, id, query: Some(step.query), at: step.at, body: body.to_string() }
}
