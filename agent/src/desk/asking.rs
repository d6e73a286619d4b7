//! A query's life apart from its replies: it opens, its time runs, it may bounce, and it ends.

use std::time::Duration;

use handraise_xmpp::{BareJid, Code, card::Outcome};
use jiff::Timestamp;

use super::Desk;
use crate::{
    conversation::{Conversation, OpenQuery},
    history::{Step, What},
    notice,
    person::Person,
    query::{About, Draft, Query, Question, Waiter},
    route::{Reach, Route},
    team::Team,
};

impl Desk<'_> {
    pub(super) fn after(&self, timeout: Duration) -> Timestamp {
        self.now.saturating_add(timeout).unwrap_or(Timestamp::MAX)
    }

    /// A question for a team, on the team's own terms.
    pub(super) fn draft(
        &self,
        conversation: &Conversation,
        team: &Team,
        question: Question,
        waiter: Waiter,
    ) -> Draft {
        Draft {
            team: team.name.clone(),
            backups: Vec::new(),
            barred: conversation.via().iter().chain([&self.rules.jid]).cloned().collect(),
            deadline: self.after(team.timeout),
            question,
            approval: None,
            relay: team.relay,
            waiter,
        }
    }

    pub(super) fn is_at_limit(&self, conversation: &Conversation) -> bool {
        conversation.open.len() >= self.rules.limits.open_queries
    }

    /// Opens a query, and tells the user who is being asked.
    pub(super) fn ask(&mut self, conversation: &mut Conversation, draft: Draft) -> Code {
        let code = self.new_code();
        self.ask_as(conversation, code, draft);
        code
    }

    pub(super) fn ask_as(&mut self, conversation: &mut Conversation, code: Code, draft: Draft) {
        let (rules, user) = (self.rules, Team::user());
        let team = rules.team(&draft.team).unwrap_or(&user);
        let limit = conversation
            .errand
            .as_ref()
            .filter(|errand| !errand.is_collected)
            .map(|errand| errand.deadline);
        let deadline = limit.map_or(draft.deadline, |limit| limit.min(draft.deadline));
        let route = Route {
            limit,
            barred: draft.barred.clone(),
            prefers: conversation.expert.clone(),
            ..Route::new(team, deadline.duration_since(self.now))
        };
        let backups: Vec<_> = draft.backups.iter().filter_map(|name| rules.team(name)).collect();
        let mut query =
            Query::open(code, conversation, Draft { deadline, ..draft }, route, self.now);
        // The user is shown what any team is asked. People's and programs' own words stay as they are.
        if !query.is_forwarded()
            && !matches!(query.waiter, Waiter::FollowUp { .. } | Waiter::Ticket)
        {
            self.withhold_private_words(conversation, &mut query);
        }
        query.meaning = self.meaning_of(&query.question.text).cloned();
        self.record(code, What::Opened, None);
        conversation.open.push(OpenQuery { code, own: query.is_own() });
        if deadline <= self.now {
            return self.conclude(conversation, query, Outcome::TimedOut);
        } else if !query.is_own() {
            [team].into_iter().chain(backups).for_each(|team| query.add_stage(team, self.now));
        } else if self.access().may_write_to_user(conversation)
            && !(query.approval.is_some() && rules.is_room(&conversation.user))
        {
            self.put(&mut query, team, &conversation.user);
        }
        self.dispatch(conversation, query);
    }

    pub(super) fn time_left(&self, query: &Query) -> String {
        notice::span(query.time_left(self.now))
    }

    pub(super) fn new_code(&mut self) -> Code {
        loop {
            let code = Code(self.random.u32(..));
            if !self.records.has_code(code) && !self.changes.queries.contains_key(&code) {
                return code;
            }
        }
    }

    pub(super) fn bounced(&mut self, from: &BareJid, id: &str, condition: &str) {
        let Some(About::Request(code)) = About::read(id) else { return };
        let Some(mut query) = self.query(code).filter(Query::is_open) else { return };
        if !matches!(query.reach(from), Some(Reach::Chat { .. })) {
            return;
        }
        let person = self.person(from);
        let uses_console = person.uses_console(self.now) && !query.is_own();
        // Openfire, for a full store, gives the condition that ejabberd gives for an unknown account.
        let has_account = uses_console || person.presence.shared;
        if condition == "resource-constraint" || condition == "service-unavailable" && has_account {
            self.save_person(Person { offline_store_full: true, ..person });
        }
        query.set_reach(from, if uses_console { Reach::ConsoleOnly } else { Reach::Bounced });
        self.record(code, What::Bounced, Some(from));
        self.with_conversation(&query.conversation.clone(), |desk, conversation| {
            desk.dispatch(conversation, query);
        });
    }

    /// A read marker from someone's own client.
    pub(super) fn displayed(&mut self, by: &BareJid, id: &str) {
        let Some(About::Request(code)) = About::read(id) else { return };
        let has_seen = |step: &Step| step.what == What::Seen && step.who.as_ref() == Some(by);
        if let Some(query) = self.query_for(by, code).filter(Query::is_open)
            && !self.records.history(code).iter().any(has_seen)
        {
            self.record(code, What::Seen, Some(by));
            self.save_query(query);
        }
    }

    pub(super) fn query_due(&mut self, code: Code) {
        // A team that has just opened takes its queries in the order of its line.
        let rules = self.rules;
        let lines = self.query(code).and_then(|query| query.route.lines).unwrap_or_default();
        lines.iter().filter_map(|name| rules.team(name)).for_each(|team| self.serve_line(team));

        let Some(mut query) = self.query(code).filter(Query::is_open) else { return };
        if query.is_overdue(self.now) {
            self.end_unanswered(query, Outcome::TimedOut);
            return;
        }
        if query.claim_lapses_at().is_some_and(|at| at <= self.now)
            && let Some(claim) = query.route.claim.clone()
        {
            self.drop_claim(&mut query, &claim.by, What::ClaimLapsed);
            self.say_about(&query, About::Notice, &claim.by, notice::claim_lapsed(code));
        }
        if query.remind_at().is_some_and(|at| at <= self.now) {
            self.remind(&mut query);
        }
        for asked in query.asked.clone() {
            let is_unseen = matches!(asked.reach, Reach::Console { until } if until <= self.now);
            if is_unseen && query.weighs_on(&asked) {
                self.put_in_chat(&mut query, &asked.person);
            }
        }
        self.with_conversation(&query.conversation.clone(), |desk, conversation| {
            desk.dispatch(conversation, query);
        });
    }

    /// Not those who have only just been asked.
    fn remind(&mut self, query: &mut Query) {
        let Some(before) = query.route.remind_before.take() else { return };
        let question = notice::excerpt(&query.question.text);
        let reminder = notice::reminder(query.code, self.time_left(query), question);
        for asked in query.asked.iter().filter(|asked| query.weighs_on(asked)) {
            if asked.at + before <= self.now {
                self.record(query.code, What::Reminded, Some(&asked.person));
                self.say_about(query, About::Notice, &asked.person, reminder.clone());
            }
        }
    }

    pub(super) fn end_unanswered(&mut self, query: Query, outcome: Outcome) -> Query {
        self.with_conversation(&query.conversation, |desk, conversation| {
            desk.conclude(conversation, query.clone(), outcome)
        });
        self.query(query.code).unwrap_or(query)
    }

    /// Ends the query, and has whatever waits on it go on from that outcome.
    pub(super) fn conclude(
        &mut self,
        conversation: &mut Conversation,
        mut query: Query,
        outcome: Outcome,
    ) {
        self.end(&mut query, outcome);
        self.save_query(query.clone());
        self.pass_on(conversation, &query, None);
    }

    /// Ends the query, and tells the experts who have it in their chat. Consoles get its card.
    pub(super) fn end(&mut self, query: &mut Query, outcome: Outcome) {
        if !query.close(outcome.clone(), self.now) {
            return;
        }
        query.entries.end = query.entries.end.max(self.conversation(&query.conversation).length);
        let (code, last) = (query.code, outcome.by().last());
        self.record(code, What::ending(&outcome), last);
        if let Some(followed) = query.followed_recommendation() {
            let what = if followed { What::FollowedTheAi } else { What::OverruledTheAi };
            self.record(code, what, last);
        }
        let question = notice::excerpt(&query.question.text);
        let news = match &outcome {
            Outcome::Answered { by } => notice::others_answered(code, by),
            Outcome::Modified { by, successor: Some(successor) } => {
                notice::superseded(code, by, successor)
            }
            Outcome::Approved { .. } | Outcome::Modified { .. } | Outcome::Rejected { .. } => {
                notice::others_decided(code, notice::names(outcome.by()), outcome.as_str())
            }
            Outcome::TimedOut if query.approval.is_some() => notice::others_expired(code, question),
            Outcome::TimedOut => notice::others_timed_out(code, question),
            Outcome::Undeliverable | Outcome::Withdrawn { .. } => notice::others_withdrawn(code),
        };
        let edit = query.approval.as_ref().and_then(|approval| approval.edit.as_ref());
        let news =
            match edit.filter(|_| matches!(outcome, Outcome::Modified { successor: None, .. })) {
                Some(edit) => format!("{news}\n{}", notice::changes(edit)),
                None => news,
            };
        for asked in query.asked.iter().filter(|asked| !query.is_own() && query.is_held_by(asked)) {
            self.freed.insert(asked.person.clone());
            if matches!(asked.reach, Reach::Chat { .. }) && last != Some(&asked.person) {
                self.say_about(query, About::Notice, &asked.person, news.clone());
            }
        }
    }
}
