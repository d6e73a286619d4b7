//! What someone who was asked can do with a query, short of answering it. It is the same from a
//! chat and from a console, and each either happens whole or is refused with a reason.

use handraise_xmpp::{
    BareJid,
    card::{Claim, Note, NoteKind, Outcome, Verb},
    parse_account, text,
};
use jiff::SignedDuration;

use super::Desk;
use crate::{
    conversation::Conversation,
    history::What,
    intent::{SaveRequest, command},
    notice,
    person::Person,
    query::{About, Query},
    route::{Pause, Reach, Route, signed},
    team::Team,
};

/// Past this many notes, people or bots are passing a query round in circles.
const MAX_NOTES: usize = 50;
const MAX_NOTE: usize = 8 * 1024;
const MAX_MORE_TIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A claim that would last less than this lasts to the deadline.
const SHORTEST_CLAIM: SignedDuration = SignedDuration::from_secs(1);
/// The time that a query gets when an action was sent in time, but is read after the deadline.
const AFTER_STALL: SignedDuration = SignedDuration::from_secs(30);

/// What to tell the person: that it is done, or why not.
pub(super) type Acted = Result<String, String>;

impl<'a> Desk<'a> {
    pub(super) fn act(
        &mut self,
        person: &mut Person,
        query: Query,
        verb: Verb,
        text: &str,
    ) -> Acted {
        let (key, by) = (query.conversation.clone(), person.jid.clone());
        match verb {
            Verb::HandBack => return self.hand_back(person),
            Verb::Save => return self.save_typed(&by, query, &SaveRequest::read(text)?),
            _ => {}
        }
        self.check_may_act(&query, &by, verb, text)?;
        self.with_conversation(&key, |desk, conversation| {
            let mut query = query;
            if query.is_open() && query.route.stop.is_none() && query.is_overdue(desk.now) {
                query.set_deadline(desk.now + AFTER_STALL);
            }
            let told = match verb {
                Verb::Claim => desk.claim(&mut query, &by),
                Verb::Release => desk.release(&mut query, &by),
                Verb::Pass => desk.pass(&mut query, &by, NoteKind::Pass, text),
                Verb::Transfer => desk.transfer(conversation, &mut query, &by, text),
                Verb::MoreTime => desk.give_more_time(conversation, &mut query, &by, text),
                Verb::FollowUp => desk.follow_up(conversation, &mut query, &by, text),
                Verb::TakeOver | Verb::HandBack | Verb::Save => {
                    desk.take_over(conversation, &mut query, person)
                }
            }?;
            let asked_user = query.notes.iter().rfind(|note| note.kind == NoteKind::FollowUp);
            if matches!(verb, Verb::Release | Verb::Pass)
                && asked_user.is_some_and(|note| note.by == by)
            {
                desk.withdraw_follow_up(conversation, &mut query);
            }
            match query.is_open() {
                true => desk.dispatch(conversation, query),
                false => desk.save_query(query),
            }
            Ok(told)
        })
    }

    fn check_may_act(
        &self,
        query: &Query,
        by: &BareJid,
        verb: Verb,
        text: &str,
    ) -> Result<(), String> {
        let code = query.code;
        let overrules = verb == Verb::Transfer
            && query.taken_over_by.is_none()
            && self.access().may_reassign(by, query);
        let other = query.route.claim.as_ref().filter(|claim| claim.by != *by && !overrules);
        Err(match other {
            _ if query.is_own() => notice::only_answer(code),
            _ if verb != Verb::TakeOver && !query.is_open() => {
                let takes_late =
                    query.approval.is_none() && query.outcome() == Some(&Outcome::TimedOut);
                if takes_late { notice::has_timed_out(code) } else { notice::has_ended(code) }
            }
            _ if text.len() > MAX_NOTE => notice::note_too_long(),
            _ if query.notes.len() >= MAX_NOTES => notice::too_many_replies(code),
            Some(claim) if query.is_open() && verb != Verb::Pass => {
                notice::claimed_by(code, &claim.by)
            }
            _ if query.quorum() > 1 && matches!(verb, Verb::Claim | Verb::Transfer) => {
                notice::needs_several(code, query.quorum())
            }
            _ if query.taken_over_by.as_ref() == Some(by) => notice::hand_back_first(),
            _ if query.is_open() && query.route.is_with_user() && verb == Verb::FollowUp => {
                notice::already_with_user(code)
            }
            _ => return Ok(()),
        })
    }

    fn claim(&mut self, query: &mut Query, by: &BareJid) -> Acted {
        self.take_in_hand(query, by);
        let until = query.route.claim.as_ref().map_or(self.now, |claim| claim.until);
        Ok(notice::you_claimed(query.code, notice::span(until.duration_since(self.now))))
    }

    /// Claims it, or renews the claim. A query that needs several people stays everyone's.
    pub(super) fn take_in_hand(&mut self, query: &mut Query, by: &BareJid) {
        if query.quorum() > 1 {
            return;
        }
        if query.route.pause() == Some(Pause::Closed) {
            self.start_clock(query);
        }
        let (left, leg) = (query.time_left(self.now), query.route.leg);
        let claim_for = self.rules.team(query.team_of(by)).and_then(|team| team.claim_for);
        let lasts = claim_for.map_or(left / 2, signed).max(SHORTEST_CLAIM).min(left);
        if let Some(asked) = query.asked_mut(by) {
            (asked.leg, asked.left) = (leg, None);
            if matches!(
                asked.reach,
                Reach::Console { .. } | Reach::ConsoleOnly | Reach::Bounced | Reach::Revoked
            ) {
                asked.reach = Reach::Seen;
            }
        }
        let clock = query.route.stop.map_or(self.now, |stop| stop.since);
        if query.route.claim.replace(Claim { by: by.clone(), until: clock + lasts }).is_none() {
            self.record(query.code, What::Claimed, Some(by));
            self.tell_others(query, by, notice::others_claimed(query.code, by));
            self.freed.extend(query.holders().map(|asked| asked.person.clone()));
        }
    }

    fn release(&mut self, query: &mut Query, by: &BareJid) -> Acted {
        query.route.claim.as_ref().ok_or_else(|| notice::not_claimed(query.code))?;
        self.drop_claim(query, by, What::Released);
        Ok(notice::you_released(query.code))
    }

    pub(super) fn drop_claim(&mut self, query: &mut Query, by: &BareJid, why: What) {
        if query.route.claim.take_if(|claim| claim.by == *by).is_some() {
            self.record(query.code, why, Some(by));
            let question = notice::excerpt(&query.question.text);
            self.tell_others(query, by, notice::others_free(query.code, question));
        }
    }

    /// Tells those who have it in their chat. Consoles get its card.
    fn tell_others(&mut self, query: &Query, by: &BareJid, news: String) {
        for asked in query.holders().filter(|asked| asked.person != *by) {
            if matches!(asked.reach, Reach::Chat { .. }) {
                self.say_about(query, About::Notice, &asked.person, news.clone());
            }
        }
    }

    pub(super) fn pass(
        &mut self,
        query: &mut Query,
        by: &BareJid,
        kind: NoteKind,
        note: &str,
    ) -> Acted {
        if query.has_voted(by) {
            return Err(notice::has_voted(query.code));
        }
        if query.is_holder(by) {
            self.drop_claim(query, by, What::Released);
            self.leave(query, by, kind, note);
            self.record(query.code, What::Passed, Some(by));
        }
        Ok(notice::you_passed(query.code))
    }

    fn leave(&mut self, query: &mut Query, by: &BareJid, kind: NoteKind, note: &str) {
        let leg = query.route.leg;
        if let Some(asked) = query.asked_mut(by) {
            (asked.leg, asked.left) = (leg, Some(self.now));
        }
        if !note.is_empty() || kind == NoteKind::Transfer {
            self.add_note(query, by, kind, note);
        }
        self.freed.insert(by.clone());
    }

    pub(super) fn add_note(&self, query: &mut Query, by: &BareJid, kind: NoteKind, text: &str) {
        let text = text::clip(text, MAX_NOTE * 2);
        query.notes.push(Note { by: by.clone(), at: self.now, kind, text });
    }

    fn transfer(
        &mut self,
        conversation: &mut Conversation,
        query: &mut Query,
        by: &BareJid,
        text: &str,
    ) -> Acted {
        let (typed, note) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (team, person) = self.recipient(query, by, typed)?;
        let (code, whom) =
            (query.code, person.map_or_else(|| notice::the_team(&team.name), BareJid::to_string));
        let holders: Vec<_> = query.holders().cloned().collect();
        self.withdraw_follow_up(conversation, query);
        self.start_clock(query);
        query.route = Route {
            leg: query.route.leg + 1,
            stages: Vec::new(),
            claim: None,
            ..query.route.clone()
        };
        query.add_stage(team, self.now);
        self.leave(query, by, NoteKind::Transfer, note.trim());
        self.record_for(code, What::Transferred, Some(by), &team.name);
        if let Some(person) = person {
            self.put(query, team, person);
            self.give_time(query, team, true);
        }
        for asked in holders {
            let is_asked_again = team.members.contains(&asked.person)
                && person.is_none_or(|own| *own == asked.person);
            if matches!(asked.reach, Reach::Chat { .. }) && asked.person != *by && !is_asked_again {
                self.say_about(
                    query,
                    About::Notice,
                    &asked.person,
                    notice::others_transferred(code, by, &whom),
                );
            }
            self.freed.insert(asked.person);
        }
        Ok(notice::you_transferred(code, whom))
    }

    /// The teams that a query may be transferred to. An approval stays with those who may give it.
    pub(super) fn recipients(&self, query: &Query) -> Vec<&'a Team> {
        match self.rules.team(&query.team).filter(|_| query.approval.is_some()) {
            Some(team) => team.chain(query.question.urgency).collect(),
            None => self.rules.all_teams().collect(),
        }
    }

    /// The team, or the person with their team, that a name stands for.
    fn recipient(
        &self,
        query: &Query,
        by: &BareJid,
        typed: &str,
    ) -> Result<(&'a Team, Option<&'a BareJid>), String> {
        let typed = typed.trim_start_matches('@').trim_end_matches([':', ',', ';', '.']);
        let mut teams = self.recipients(query);
        teams.sort_by_key(|team| team.name != query.team_of(by));
        let may_have = |person: &&BareJid| {
            (*person != by || self.access().may_reassign(by, query))
                && !query.route.barred.contains(person)
        };
        if let Some(team) = teams.iter().find(|team| team.name.eq_ignore_ascii_case(typed)) {
            let has_others = team.members.iter().any(|member| may_have(&member));
            return has_others
                .then_some((*team, None))
                .ok_or_else(|| notice::nobody_else(&team.name));
        }
        let address = parse_account(typed).ok();
        let is_meant = |person: &&BareJid| match &address {
            Some(address) => *person == address,
            None => person.node().is_some_and(|name| name.as_str() == typed.to_lowercase()),
        };
        let people = teams.iter().flat_map(|team| {
            team.members.iter().filter(may_have).filter(is_meant).map(move |person| (*team, person))
        });
        match people.collect::<Vec<_>>().as_slice() {
            [(team, person), rest @ ..] if rest.iter().all(|(_, other)| other == person) => {
                let is_at_work =
                    crate::routing::Roster::member(self, team, person).on_duty == Some(self.now);
                is_at_work
                    .then_some((*team, Some(*person)))
                    .ok_or_else(|| notice::not_at_work(person))
            }
            _ => {
                let names: Vec<_> = teams.iter().map(|team| team.name.as_str()).collect();
                Err(notice::transfer_to_whom(query.code, names.join(", ")))
            }
        }
    }

    fn give_more_time(
        &mut self,
        conversation: &Conversation,
        query: &mut Query,
        by: &BareJid,
        typed: &str,
    ) -> Acted {
        let more = command::time(typed).map_err(|_| notice::bad_time("/more 10m"))?;
        let (code, more) = (query.code, more.unwrap_or(query.route.span));
        if query.route.stop.is_some() {
            return Err(notice::clock_is_stopped(code));
        } else if query.route.limit <= Some(query.deadline) && query.route.limit.is_some() {
            return Err(notice::deadline_is_inherited(code));
        } else if query.time_left(self.now) + more > MAX_MORE_TIME.max(query.route.span * 2) {
            return Err(notice::too_much_time(code));
        }
        query.set_deadline(query.deadline + more);
        if let Some(team) = self.rules.team(query.team_of(by)) {
            query.route.remind_before = Route::new(team, query.time_left(self.now)).remind_before;
        }
        self.take_in_hand(query, by);
        self.record(code, What::Extended, Some(by));
        let time = self.time_left(query);
        self.tell_user(conversation, notice::needs_more_time(query.team_of(by), code, &time));
        Ok(notice::you_extended(code, time))
    }
}
