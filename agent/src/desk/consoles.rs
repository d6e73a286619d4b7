//! A console's requests, and the pushes that keep it up to date. The agent decides what it may
//! have: only queries that were put to that person, and the teams that they lead.

use handraise_xmpp::{
    BareJid, Code, Jid,
    card::Verb,
    console::{self, Acted, LEASE, Push, Request, Standing, Subscribed},
    iq,
    xml::Tag,
};

use super::{Desk, Effect};
use crate::{
    allowance::Verdict,
    history::What,
    notice,
    person::{Person, Subscription},
    query::Query,
    route::{Asked, Reach},
    team::Team,
};

const MAX_CONSOLES: usize = 16;
/// Someone at a console works faster than they could type commands.
const ACTS_A_MINUTE: u32 = 300;

/// A result, or the condition of an error.
pub(super) type Served<T> = Result<T, &'static str>;

impl Desk<'_> {
    pub(super) fn serve_console(&mut self, request: &iq::Request, what: Option<&Request>) {
        let from = request.from.as_ref().filter(|from| self.access().is_known(&from.to_bare()));
        let served =
            from.ok_or("forbidden").and_then(|from| self.serve(from, what.ok_or("bad-request")?));
        let response =
            served.map_or_else(|why| request.error(why), |result| request.result(Some(result)));
        self.effects.push(Effect::Send(response));
    }

    fn serve(&mut self, from: &Jid, request: &Request) -> Served<Tag> {
        use console::result;
        let person = &from.to_bare();
        Ok(match request {
            Request::Subscribe => result(&self.subscribe(from)),
            Request::List { after } => result(&self.list(person, after.as_deref())?),
            Request::Search { text, team, kind, after } => result(&self.search(
                person,
                text,
                (team.as_deref(), kind.as_deref()),
                after.as_deref(),
            )?),
            Request::Card { code } => {
                result(&self.theirs(person, *code)?.card(person, self.has_model()))
            }
            Request::Detail { code } => result(&self.detail(person, &self.theirs(person, *code)?)),
            Request::Seen { code } => result(&self.seen(person, self.theirs(person, *code)?)),
            Request::Act { code, verb, text } => {
                let led = self.query(*code).filter(|query| {
                    *verb == Verb::Transfer && self.access().may_reassign(person, query)
                });
                let query = led.map_or_else(|| self.theirs(person, *code), Ok)?;
                result(
                    &self.as_person(person, |desk, person| {
                        desk.act(person, query, *verb, text.trim())
                    }),
                )
            }
            Request::Away { away: true } => {
                result(&self.as_person(person, |desk, person| desk.go_away(person, "")))
            }
            Request::Away { away: false } => result(&self.as_person(person, Self::come_back)),
            Request::Reuse { team, since } => result(&self.reuse(person, team, *since)?),
            Request::Shelf { team, text, skip } => result(&self.shelf(person, team, text, *skip)?),
            Request::SaveFrom { code, wording } => {
                let query = self.theirs(person, *code)?;
                result(&self.as_person(person, |desk, _| desk.save_from(person, query, wording)))
            }
            Request::Save { team, id, wording } => {
                result(&self.as_person(person, |desk, _| desk.save(person, team, *id, wording)))
            }
            Request::Retire { id } => result(&self.retire(person, *id)?),
            Request::Teams => result(&self.offers_to(person)),
            Request::Ask { code, team, arguments, is_approval } => {
                result(&self.open_ticket(person, (*code, team), arguments, *is_approval))
            }
            Request::Collect { code } => result(&self.ticket(person, *code)),
            Request::Withdraw { code } => result(&self.withdraw_ticket(person, *code)),
            Request::Board { team } => result(&self.board(person, team)?),
            Request::Measure { team, since } => result(&self.measures(person, team, *since)?),
        })
    }

    fn theirs(&self, person: &BareJid, code: Code) -> Served<Query> {
        self.query_for(person, code).ok_or("item-not-found")
    }

    fn as_person(
        &mut self,
        jid: &BareJid,
        act: impl FnOnce(&mut Self, &mut Person) -> Result<String, String>,
    ) -> Acted {
        let mut person = self.person(jid);
        let is_admitted = person.console_allowance.count(self.now, ACTS_A_MINUTE) == Verdict::Admit;
        let acted = if is_admitted { act(self, &mut person) } else { Err(notice::too_fast()) };
        self.save_person(person);
        Acted { done: acted.is_ok(), told: acted.unwrap_or_else(|reason| reason) }
    }

    fn subscribe(&mut self, console: &Jid) -> Subscribed {
        let (person, now) = (self.person(&console.to_bare()), self.now);
        let names = |people: fn(&Team) -> &[BareJid]| {
            let teams = self.rules.all_teams().filter(|team| people(team).contains(&person.jid));
            teams.map(|team| team.name.clone()).collect()
        };
        let standing = Standing {
            away: person.is_away(now),
            teams: names(|team| &team.members),
            leads: names(|team| &team.leads),
            offline_store_full: person.offline_store_full,
        };
        // After a change of teams, what the console holds may no longer be theirs to see.
        let teams = [standing.teams.as_slice(), &standing.leads].join(&String::new());
        let renewed = person.consoles.iter().any(|known| {
            known.console == *console
                && known.until > now
                && !known.is_in_doubt
                && known.teams == teams
        });
        self.change(person, |Person { consoles, console_seen, .. }| {
            *console_seen = Some(now);
            consoles.retain(|known| known.console != *console && known.until > now);
            let (console, until) = (console.clone(), now + LEASE);
            consoles.insert(0, Subscription { console, until, is_in_doubt: false, teams });
            consoles.truncate(MAX_CONSOLES);
        });
        Subscribed { renewed, standing }
    }

    fn seen(&mut self, person: &BareJid, mut query: Query) {
        let is_on_console =
            matches!(query.reach(person), Some(Reach::Console { .. } | Reach::ConsoleOnly));
        if query.is_open() && (is_on_console || !query.shown) {
            query.shown = true;
            if is_on_console {
                query.set_reach(person, Reach::Seen);
            }
            self.record(query.code, What::Seen, Some(person));
            self.save_query(query);
        }
    }

    /// Sends each changed query to the consoles of all who may see it.
    pub(super) fn push_cards(&mut self) {
        let mut pushes = Vec::new();
        for query in self.changes.queries.values() {
            for asked @ Asked { person, .. } in &query.asked {
                let push = || match self.access().is_still_asked(asked) {
                    true => Push::Card { card: query.card(person, self.has_model()).into() },
                    false => Push::Gone { code: query.code },
                };
                pushes.extend(
                    self.person(person).subscribed(self.now).map(|at| (push(), at.clone())),
                );
            }
        }
        for (card, console) in pushes {
            self.push(&card, &console);
        }
    }

    pub(super) fn push(&mut self, push: &Push, console: &Jid) {
        let id = self.new_id();
        let stanza = push.to(console, &id);
        self.changes.outbox.push((id, stanza));
    }
}
