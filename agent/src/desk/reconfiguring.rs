//! The config or the system's clock has changed, and what is under way is brought into line.

use handraise_xmpp::{
    BareJid, Code,
    card::{Outcome, Withdrawal},
};
use jiff::{SignedDuration, Timestamp};

use super::{Desk, Sequel};
use crate::{
    conversation::{Conversation, Key},
    history::What,
    notice,
    query::{About, Query, Waiter},
    route::{self, Pause, Reach},
    team::Team,
};

impl Desk<'_> {
    /// Takes from former members what they held, ends what needs a team or a tool that has gone,
    /// and gives new members what waits in line.
    pub(super) fn fit_config(&mut self) {
        let (rules, access) = (self.rules, self.access());
        let teams: Vec<_> =
            rules.all_teams().map(|team| team.name.as_str()).chain([Team::USER]).collect();
        let workflows = rules.workflows.iter().map(|workflow| workflow.name.as_str());
        let tools: Vec<_> =
            rules.all_tools().map(|tool| tool.name.as_str()).chain(workflows).collect();
        self.then(self.records.open_outside(&teams, &tools), Sequel::Withdraw);
        self.then(self.records.waiting_conversations(), Sequel::CheckTakeover);
        let asked =
            self.records.asked_of_others(&|person, team| access.may_answer_for(person, team));
        self.then(asked, Sequel::CheckAsked);
        // Any of the others may have been taken from someone who is now back.
        self.then(self.records.open_queries(), Sequel::CheckAsked);
        self.then(rules.all_teams().map(|team| team.name.clone()), Sequel::ServeLine);
    }

    pub(super) fn reconfigured(&mut self, code: Code) {
        if let Some(query) = self.query(code).filter(Query::is_open) {
            self.end_unanswered(query, Outcome::Withdrawn { cause: Withdrawal::Reconfigured });
        }
    }

    pub(super) fn end_former_members_takeover(&mut self, key: &Key) {
        let takeover = self.conversation(key).takeover;
        let refusal = takeover.and_then(|own| self.permit(&own.by, &self.query(own.query)?).err());
        if let Some(reason) = refusal {
            self.with_conversation(key, |desk, conversation| {
                desk.break_off(conversation, |_| reason)
            });
        }
    }

    /// Takes the query from everyone who has left the team that they were asked for, and routes it again.
    /// It is also routed again when one of them is back on the team.
    pub(super) fn revoke_former_members(&mut self, code: Code) {
        let Some(mut query) = self.query(code).filter(Query::is_open) else { return };
        let former = query
            .asked
            .iter()
            .filter(|own| own.reach != Reach::Revoked && !self.access().is_still_asked(own));
        let former: Vec<_> = former.map(|asked| asked.person.clone()).collect();
        let has_returned = query.asked.iter().any(|own| {
            own.reach == Reach::Revoked && self.access().may_answer_for(&own.person, &own.team)
        });
        if former.is_empty() && !has_returned {
            return;
        }
        self.with_conversation(&query.conversation.clone(), |desk, conversation| {
            former.iter().for_each(|person| desk.revoke(conversation, &mut query, person));
            for person in &former {
                desk.drop_claim(&mut query, person, What::Released);
            }
            desk.dispatch(conversation, query);
        });
    }

    fn revoke(&mut self, conversation: &mut Conversation, query: &mut Query, person: &BareJid) {
        let had_it_in_chat =
            query.is_holder(person) && matches!(query.reach(person), Some(Reach::Chat { .. }));
        if let Some(asked) = query.asked_mut(person) {
            (asked.reach, asked.left) = (Reach::Revoked, Some(self.now));
        }
        query
            .approval
            .iter_mut()
            .for_each(|approval| approval.votes.retain(|voter| voter != person));
        let follow_up = match query.route.pause() {
            Some(Pause::FollowUp(code)) => self.query(code),
            _ => None,
        };
        if follow_up
            .is_some_and(|own| matches!(own.waiter, Waiter::FollowUp { by, .. } if by == *person))
        {
            self.withdraw_follow_up(conversation, query);
        }
        self.record(query.code, What::Revoked, Some(person));
        if had_it_in_chat {
            let notice = notice::no_longer_member(query.code, query.team_of(person));
            self.say_about(query, About::Notice, person, notice);
        }
    }

    /// Every wait goes by the time that passes, so each timer moves with the clock.
    pub(super) fn clock_set(&mut self, by: SignedDuration) {
        self.then(self.records.waiting_conversations(), |key| Sequel::ShiftConversation(key, by));
        self.then(self.records.open_queries(), |code| Sequel::ShiftQuery(code, by));
        for mut person in self.members() {
            let away = person.away_until.iter_mut().filter(|until| **until < Timestamp::MAX);
            let leases = person.consoles.iter_mut().map(|console| &mut console.until);
            away.chain(leases).for_each(|time| route::shift(time, by));
            self.save_person(person);
        }
    }

    pub(super) fn shift_query(&mut self, code: Code, by: SignedDuration) {
        if let Some(mut query) = self.query(code) {
            query.shift(by);
            self.save_query(query);
            // Working hours go by the clock, so who can be asked may have changed.
            self.then([code], Sequel::Route);
        }
    }
}
