//! Turns what the core says is to be sent into stanzas and JSON, in the agent's own wording.

use std::collections::BTreeMap;

use handraise_core::output::{
    self, Chat, DraftRequest, Outbound, Parcel, SearchRequest, WebhookEvent,
};
use handraise_core::rules::{Rules, Traces};
use handraise_protocol::{Address, Code};
use handraise_store::{outbox::Post, unconfirmed::Unconfirmed};
use handraise_xmpp::outgoing::{self, ChatMessage};
use handraise_xmpp::xml::Xml;
use handraise_xmpp::{account_check, console_stanza, delegation, iq, names, presence};
use jiff::Timestamp;
use serde_json::json;

use super::web_chat::{self, ChatChange};
use super::{alerting::OUTBOXES, chat_webhook, otlp};

/// What one event sends.
#[derive(Default)]
pub(super) struct Rendered {
    /// The stanzas that go through the outbox, each with its id.
    pub stanzas: Vec<(String, Xml)>,
    /// Those among them that are kept until their recipient confirms them.
    pub unconfirmed: Vec<Unconfirmed>,
    pub wants_copy: bool,
    /// The stanzas that would be useless after a restart, and so are not stored.
    pub unstored: Vec<Xml>,
    pub chats: BTreeMap<Address, ChatChange>,
    pub posts: Vec<Post>,
    pub alerts: Vec<Post>,
    pub parcels: Vec<Parcel>,
    pub searches: Vec<SearchRequest>,
    pub drafts: Vec<DraftRequest>,
}

pub(super) fn render(
    all: Vec<Outbound>,
    rules: &Rules,
    random: &mut fastrand::Rng,
    now: Timestamp,
) -> Rendered {
    let mut rendered = Rendered::default();
    let Rendered {
        stanzas,
        unconfirmed,
        wants_copy,
        unstored,
        chats,
        posts,
        alerts,
        parcels,
        searches,
        drafts,
    } = &mut rendered;
    for outbound in all {
        let nonce = random.u128(..);
        let id = format!("{nonce:032x}");
        let mut store = |stanza| stanzas.push((id.clone(), stanza));
        match outbound {
            Outbound::Chat(chat) if chat.to.is_in_web_chat() => chats
                .entry(chat.to.clone())
                .or_default()
                .said
                .extend(web_chat::lines_of(*chat, rules)),
            Outbound::Echo { visitor, said } => chats.entry(visitor).or_default().said.push(said),
            Outbound::ChatStatus { visitor, status, gateways } => {
                let change = chats.entry(visitor).or_default();
                (change.status, change.gateways) = (status, gateways);
            }
            Outbound::News { to, news } => store(console_stanza::news(&news, &to, &id)),
            Outbound::Callback { client, step, ticket } => {
                let kind = format!("ticket.{}", step.kind.as_str());
                let body =
                    json!({ "type": kind, "timestamp": step.at, "data": ticket }).to_string();
                let (webhook, id) = (client.into(), format!("msg_{id}"));
                posts.push(Post { webhook, id, query: Some(step.query), at: step.at, body });
            }
            Outbound::Chat(chat) => {
                let Chat {
                    to,
                    text,
                    language,
                    about,
                    reply,
                    list,
                    card,
                    withdraws,
                    humans,
                    pending,
                    awaits_receipt,
                    ..
                } = *chat;
                let id = reply.map_or(id, |entry| output::reply_id(entry, nonce as u64));
                let id = list.map_or(id, |list| output::list_id(list, nonce as u64));
                let (id, to_room) =
                    (about.map_or(id, |about| about.id(nonce as u64)), rules.is_room(&to));
                // A client reads everything on its tickets.
                let Address::Account(to) = to else { continue };
                let say = ChatMessage {
                    id,
                    to,
                    to_room,
                    body: rules.notices.render(&text, language),
                    query: card,
                    withdraws,
                    humans,
                    pending,
                };
                let parts = say.stanzas();
                let kept = parts.iter().filter(|_| awaits_receipt && !to_room);
                unconfirmed.extend(kept.map(|(id, stanza)| Unconfirmed {
                    to: say.to.clone().into(),
                    id: id.clone(),
                    stanza: stanza.as_str().to_owned(),
                    copies: 0,
                }));
                stanzas.extend(parts);
            }
            Outbound::Copy => *wants_copy = true,
            Outbound::Receipt { to, id: received, pending } => {
                store(outgoing::receipt(&to, &id, &received, Some(pending)))
            }
            Outbound::Push { to, push } => store(console_stanza::push(&push, &to, &id)),
            Outbound::ContactRequest { to: Address::Account(to) } => {
                store(presence::request(&to, &id))
            }
            Outbound::DelegationAnswer {
                to: Address::Account(to),
                code,
                text,
                verdict,
                witnesses,
            } => {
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
            Outbound::AccountCheck { account: Address::Account(account), tag } => {
                unstored.push(account_check::request(&account, &tag))
            }
            Outbound::NameRequest { account } => unstored.push(names::request(&account)),
            Outbound::Response { to, id, result } => {
                let request = iq::Request { from: to, id };
                unstored.push(match result {
                    Ok(result) => request.result(Some(console_stanza::result(&result))),
                    Err(condition) => request.error(condition),
                });
            }
            // The core sends these only to members and agents, which are accounts.
            Outbound::ContactRequest { .. }
            | Outbound::DelegationAnswer { .. }
            | Outbound::AccountCheck { .. } => {}
            Outbound::Spans(spans) => {
                // Posts with the same code go in order, and others at the same time.
                let query =
                    spans.first().and_then(|span| span.trace.get(..8)?.parse::<Code>().ok());
                let (webhook, body) =
                    (Traces::ENDPOINT.to_owned(), otlp::body(rules, spans).to_string());
                posts.push(Post { webhook, id, query, at: now, body });
            }
            Outbound::Searches(request) => searches.push(request),
            Outbound::Draft(request) => drafts.push(request),
            Outbound::Parcel(parcel) => parcels.push(parcel),
            Outbound::Alert { channel, to, query } => {
                let names = OUTBOXES.iter().filter(|(own, _)| *own == channel);
                let alert = |webhook| Post {
                    webhook,
                    id: id.clone(),
                    query,
                    at: now,
                    body: to.to_string(),
                };
                alerts.extend(names.map(|(_, name)| alert((*name).to_owned())));
            }
            Outbound::Webhook { name, event } => {
                posts.push(post(name, format!("msg_{id}"), rules, &event))
            }
        }
    }
    rendered
}

fn post(webhook: String, id: String, rules: &Rules, event: &WebhookEvent) -> Post {
    let WebhookEvent { step, kind, urgency, team, user, question, deadline } = event;
    let data = json!({
        "agent": rules.jid,
        "code": step.query,
        "kind": kind,
        "urgency": urgency,
        "team": team,
        "who": step.who,
        "user": user,
        "question": question,
        "deadline": deadline,
        "link": rules.console_link(step.query),
    });
    let body = match rules.webhooks.iter().any(|own| own.name == webhook && own.is_for_chat) {
        true => chat_webhook::body(rules, event),
        false => {
            json!({ "type": format!("query.{}", step.kind.as_str()), "timestamp": step.at, "data": data })
        }
    };
    Post { webhook, id, query: Some(step.query), at: step.at, body: body.to_string() }
}
