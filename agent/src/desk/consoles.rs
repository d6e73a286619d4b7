//! A console subscribes, lists its person's queries and says which were seen.
//! The agent decides what it may have: only queries that were put to that person.

use handraise_xmpp::{
    Code, Jid,
    console::{self, Acted, LEASE, Page, Payload, Request, Subscribed},
    iq,
    xml::Tag,
};

use super::{Desk, Effect};
use crate::{
    allowance::Verdict,
    history::What,
    notice,
    person::{Person, Subscription},
    route::{Asked, Reach},
    store::{Listing, Place},
};

const PAGE_CARDS: usize = 100;
/// A page takes no further card past this size, so that it fits one stanza.
const PAGE_BYTES: usize = 48 * 1024;
const MAX_CONSOLES: usize = 16;

impl Desk<'_> {
    pub(super) fn serve_console(&mut self, request: &iq::Request, what: Option<&Request>) {
        let from = request.from.as_ref().filter(|from| self.rules.knows(&from.to_bare()));
        let served = match (from, what) {
            (None, _) => Err("forbidden"),
            (_, None) => Err("bad-request"),
            (Some(from), Some(Request::Subscribe)) => Ok(Some(self.subscribe(from).tag())),
            (Some(from), Some(Request::List { after })) => {
                self.list(from, after.as_deref()).map(Some)
            }
            (Some(from), Some(Request::Seen(code))) => self.seen(from, *code).map(|()| None),
            (Some(from), Some(Request::Act { code, verb, text })) => {
                let query = self.query_put_to(&from.to_bare(), *code).ok_or("item-not-found");
                query.map(|query| {
                    self.as_person(from, |desk, person| desk.act(person, query, *verb, text.trim()))
                })
            }
            (Some(from), Some(Request::Away(true))) => {
                Ok(self.as_person(from, |desk, person| desk.go_away(person, "")))
            }
            (Some(from), Some(Request::Away(false))) => Ok(self.as_person(from, Self::come_back)),
        };
        let response =
            served.map_or_else(|why| request.error(why), |result| request.result(result));
        self.effects.push(Effect::Send(response));
    }

    fn as_person(
        &mut self,
        from: &Jid,
        act: impl FnOnce(&mut Self, &mut Person) -> Result<String, String>,
    ) -> Option<Tag> {
        let mut person = self.person(&from.to_bare());
        let is_admitted = person.allowance.count(self.now, self.rules.limits.messages_per_minute)
            == Verdict::Admit;
        let acted = if is_admitted { act(self, &mut person) } else { Err(notice::too_fast()) };
        self.save_person(person);
        Some(Acted { done: acted.is_ok(), told: acted.unwrap_or_else(|reason| reason) }.tag())
    }

    fn subscribe(&mut self, console: &Jid) -> Subscribed {
        let (person, now) = (self.person(&console.to_bare()), self.now);
        let renewed = person.subscribed(now).any(|known| known == console);
        let away = person.back_at(now) != Some(now);
        self.change(person, |Person { consoles, .. }| {
            consoles.retain(|known| known.console != *console && known.until > now);
            consoles.insert(0, Subscription { console: console.clone(), until: now + LEASE });
            consoles.truncate(MAX_CONSOLES);
        });
        Subscribed { renewed, away }
    }

    fn list(&self, from: &Jid, after: Option<&str>) -> Result<Tag, &'static str> {
        let person = from.to_bare();
        let after = after.map(|place| place.parse().map_err(|()| "bad-request")).transpose()?;
        let codes = self.records.put_to(&person, Listing::All { after }, PAGE_CARDS + 1);
        let (mut page, mut bytes, mut last) = (Page { cards: Vec::new(), next: None }, 0, None);
        for query in codes.into_iter().filter_map(|code| self.query(code)) {
            let card = query.card(&person, self.has_model);
            bytes += card.size();
            if page.cards.len() == PAGE_CARDS || bytes > PAGE_BYTES && last.is_some() {
                page.next = last.as_ref().map(Place::to_string);
                break;
            }
            last = Some(Place::of(&query));
            page.cards.push(card);
        }
        Ok(page.tag())
    }

    fn seen(&mut self, from: &Jid, code: Code) -> Result<(), &'static str> {
        let person = from.to_bare();
        let mut query = self.query_put_to(&person, code).ok_or("item-not-found")?;
        let is_on_console = matches!(query.reach(&person), Some(Reach::Console { .. }));
        if query.is_open() && (is_on_console || !query.shown) {
            query.shown = true;
            if is_on_console {
                query.set_reach(&person, Reach::Seen);
            }
            self.record(code, What::Seen, Some(&person));
            self.save_query(query);
        }
        Ok(())
    }

    /// Sends each changed query to the consoles of all who were asked.
    pub(super) fn push_cards(&mut self) {
        let mut pushes = Vec::new();
        for query in self.changes.queries.values() {
            for Asked { person, .. } in &query.asked {
                let viewer = self.person(person);
                pushes.extend(
                    viewer
                        .subscribed(self.now)
                        .map(|at| (query.card(person, self.has_model), at.clone())),
                );
            }
        }
        for (card, console) in pushes {
            self.push(&card, &console);
        }
    }

    pub(super) fn push(&mut self, payload: &impl Payload, console: &Jid) {
        let id = self.new_id();
        let push = console::push(payload, console, &id);
        self.changes.outbox.push((id, push));
    }
}
