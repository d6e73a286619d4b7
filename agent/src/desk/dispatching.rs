//! A query finds its people: this does what `routing` decides, and tells the user where it stands.

use handraise_xmpp::{BareJid, Code, account_check, card::Outcome};
use jiff::SignedDuration;

use super::{Desk, Effect, Sequel};
use crate::{
    conversation::Conversation,
    history::What,
    notice,
    query::{About, Query, Waiter},
    route::{Asked, Pause, Reach, Situation},
    routing::{self, Member, Move, Roster},
    team::Team,
};

/// How long a query may sit unseen in a console before it goes to the person's chat too.
const CONSOLE_FIRST: SignedDuration = SignedDuration::from_secs(30);
/// How many queries one event looks at again. Any others have timers of their own.
const AT_ONCE: usize = 256;

impl<'a> Roster<'a> for Desk<'a> {
    fn team(&self, name: &str) -> Option<&'a Team> {
        self.rules.team(name)
    }

    fn member(&self, team: &Team, jid: &BareJid) -> Member {
        let person = self.person(jid);
        let at_work = |from| team.hours.get(jid).map_or(Some(from), |hours| hours.opening(from));
        let most = match team.strategy.counts_load() {
            true => Some(AT_ONCE.max(team.max_open.unwrap_or(0))),
            false => team.max_open,
        };
        Member {
            availability: person.availability(self.now),
            on_duty: person.back_at(self.now).and_then(at_work),
            load: most.map_or(0, |most| self.load(jid, most).len()),
            turn: person.turn,
        }
    }
}

impl Desk<'_> {
    /// The open queries that weigh on a person: all of them, or at least so many.
    pub(super) fn load(&self, person: &BareJid, most: usize) -> Vec<Code> {
        let changed = &self.changes.queries;
        let mut codes = self.records.load(person, most.saturating_add(changed.len()));
        codes.retain(|code| !changed.contains_key(code));
        let weighs = |query: &&Query| query.asked(person).is_some_and(|own| query.weighs_on(own));
        codes.extend(changed.values().filter(weighs).map(|query| query.code));
        codes
    }

    /// Asks whoever is next and saves the query, or ends it if there is nobody left to ask.
    pub(super) fn dispatch(&mut self, conversation: &mut Conversation, mut query: Query) {
        if self.advance(conversation, &mut query) {
            self.save_query(query);
        } else {
            self.conclude(conversation, query, Outcome::Undeliverable);
        }
    }

    /// Returns false if there is nobody left to ask.
    fn advance(&mut self, conversation: &Conversation, query: &mut Query) -> bool {
        if query.is_own() {
            return query.shown || query.holders().next().is_some();
        }
        query.route.look_at = None;
        query.route.stand_in(Vec::new());
        while !query.route.is_in_hand() {
            match routing::next_move(query, self, self.now) {
                Move::Ask(team, people) => {
                    self.start_clock(query);
                    for person in people {
                        self.put(query, team, person);
                    }
                    let waits = !routing::asks_all(query, team);
                    self.give_time(query, team, waits);
                }
                Move::Escalate(backup) => {
                    query.add_stage(backup, self.now);
                    self.record_for(query.code, What::Escalated, None, &backup.name);
                }
                Move::Rest { situation, look_at, lines } => {
                    match situation {
                        Situation::Closed { until, .. } => {
                            self.stop_clock(query, Pause::Closed, until);
                        }
                        // Its timers have moved, so the move is no longer the right one.
                        _ if self.start_clock(query) => continue,
                        _ => {}
                    }
                    query.route.look_at = look_at;
                    query.route.stand_in(lines);
                    let is_too_late = matches!(situation, Situation::Closed { until, .. } if until >= query.deadline);
                    match is_too_late {
                        true => query.route.told = Some(situation),
                        false => self.announce(conversation, query, situation),
                    }
                    return !is_too_late;
                }
                Move::GiveUp => return false,
            }
        }
        true
    }

    /// Sets when more of the team are asked: after those who have it have had their time, or as
    /// soon as any can be.
    pub(super) fn give_time(&self, query: &mut Query, team: &Team, waits: bool) {
        let patience = if waits { query.route.patience(team) } else { SignedDuration::ZERO };
        for stage in query.route.stages.iter_mut().filter(|stage| stage.team == team.name) {
            stage.next_at = self.now + patience;
        }
    }

    pub(super) fn stop_clock(&mut self, query: &mut Query, cause: Pause, until: jiff::Timestamp) {
        if query.route.stop.is_none() {
            self.record(query.code, What::ClockStopped, None);
        }
        query.stop_clock(cause, self.now, until);
    }

    pub(super) fn start_clock(&mut self, query: &mut Query) -> bool {
        let was_stopped = query.start_clock(self.now);
        if was_stopped {
            self.record(query.code, What::ClockStarted, None);
        }
        was_stopped
    }

    /// Puts the query to one person: in their console if they have one open, or else in their chat.
    pub(super) fn put(&mut self, query: &mut Query, team: &Team, jid: &BareJid) {
        let mut person = self.person(jid);
        let has_voted = query.has_voted(jid);
        let has_console = !query.is_own() && person.has_console(self.now);
        let until = self.now + CONSOLE_FIRST.min(query.time_left(self.now) / 2);
        query.asked.retain(|asked| asked.person != *jid);
        query.asked.push(Asked {
            person: jid.clone(),
            team: team.name.clone(),
            leg: query.route.leg,
            at: self.now,
            reach: if has_voted { Reach::Seen } else { Reach::Console { until } },
            left: None,
            reactions: Vec::new(),
        });
        self.record_for(query.code, What::Asked, Some(jid), &team.name);
        if !team.strategy.asks_all() {
            let turns = team.members.iter().map(|member| self.person(member).turn);
            person.turn = turns.max().unwrap_or(0) + 1;
            self.save_person(person);
        }
        if !has_voted && !has_console {
            self.put_in_chat(query, jid);
        }
    }

    pub(super) fn put_in_chat(&mut self, query: &mut Query, person: &BareJid) {
        query.set_reach(person, Reach::Chat { at: self.now });
        self.record(query.code, What::SentToChat, Some(person));
        self.say_about(query, About::Request, person, self.request_text(query, person));
        // This server sends nothing back, so a second check stands in for the bounce.
        if self.person(person).has_no_account {
            let tag = About::Request(query.code).id(0);
            self.effects.push(Effect::Send(account_check::request(person, &tag)));
        }
    }

    /// Tells the user where their query stands, unless they know.
    fn announce(&mut self, conversation: &Conversation, query: &mut Query, situation: Situation) {
        let (code, question, time) =
            (query.code, notice::excerpt(&query.question.text), self.time_left(query));
        let before = query.route.told.replace(situation.clone());
        let told = match (&situation, &before) {
            (Situation::Asked { team, .. }, Some(Situation::Asked { team: same, .. }))
                if team == same =>
            {
                return;
            }
            _ if before.as_ref() == Some(&situation) => return,
            (Situation::Asked { team, online }, _) => {
                let asking = match &query.waiter {
                    _ if before.is_some() => notice::now_asking(team, question, time, code),
                    _ if query.is_forwarded() => notice::passing_on(team, time, code),
                    Waiter::Reply => notice::asking_review(team, time, code),
                    _ if query.approval.is_some() => {
                        notice::asking_approval(team, question, time, code)
                    }
                    _ => notice::asking(team, question, time, code),
                };
                if *online { asking } else { format!("{asking} {}", notice::nobody_online()) }
            }
            (Situation::Closed { team, until }, _) => {
                self.record_for(code, What::Waiting, None, team);
                notice::team_closed(team, self.moment(team, *until), question, code)
            }
            (Situation::InLine { team }, _) => {
                self.record_for(code, What::Waiting, None, team);
                notice::in_line(team, question, time, code)
            }
        };
        self.tell_user(conversation, told);
    }

    /// A time to come, on the team's own clock.
    pub(super) fn moment(&self, team: &str, at: jiff::Timestamp) -> String {
        let hours = self.rules.team(team).and_then(|team| team.hours.values().next());
        notice::moment(at, hours.map(|hours| &hours.zone), self.now)
    }

    /// Has routing look again at what these people have, and at what waits for their teams.
    pub(super) fn see_to_changed_people(&mut self) {
        for person in std::mem::take(&mut self.unreachable) {
            self.then(self.load(&person, AT_ONCE), Sequel::Route);
        }
        let (freed, rules) = (std::mem::take(&mut self.freed), self.rules);
        if !freed.is_empty() {
            let teams =
                rules.all_teams().filter(|team| team.members.iter().any(|own| freed.contains(own)));
            self.then(teams.map(|team| team.name.clone()), Sequel::ServeLine);
        }
    }

    /// Gives out the queries that wait for a team: the most urgent first, and then the oldest.
    pub(super) fn serve_line(&mut self, team: &Team) {
        let has_room = |desk: &Self| {
            team.members.iter().any(|member| desk.member(team, member).can_take(team, desk.now))
        };
        if self.records.in_line(&team.name, 1).is_empty() || !has_room(self) {
            return;
        }
        for code in self.records.in_line(&team.name, AT_ONCE) {
            self.dispatch_again(code);
            if !has_room(self) {
                break;
            }
        }
    }

    /// Saves nothing if nothing comes of it.
    pub(super) fn dispatch_again(&mut self, code: Code) {
        let is_live = |query: &Query| query.is_open() && !query.is_overdue(self.now);
        let Some(before) = self.query(code).filter(is_live) else { return };
        let mut query = before.clone();
        if !self.advance(&self.conversation(&query.conversation), &mut query) {
            self.end_unanswered(query, Outcome::Undeliverable);
        } else if (&query.route, &query.asked) != (&before.route, &before.asked) {
            self.save_query(query);
        }
    }
}
