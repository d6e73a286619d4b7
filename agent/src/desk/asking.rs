//! A query's life apart from its replies: it opens, reaches people or bounces, and ends.

use std::time::Duration;

use handraise_xmpp::{
    BareJid, Code,
    card::{Outcome, Withdrawal},
};
use jiff::{SignedDuration, Timestamp};

use super::Desk;
use crate::{
    conversation::{Conversation, OpenQuery},
    notice,
    query::{About, Draft, Query, Question, Reach, Waiter},
    settings::Team,
};

/// How long a query may sit unseen in a console before it goes to the person's chat too.
const CONSOLE_FIRST: SignedDuration = SignedDuration::from_secs(30);

impl Desk<'_> {
    pub(super) fn after(&self, timeout: Duration) -> Timestamp {
        self.now.saturating_add(timeout).unwrap_or(Timestamp::MAX)
    }

    /// A question for every member of a team, on the team's own terms.
    pub(super) fn draft(
        &self,
        conversation: &Conversation,
        team: &Team,
        question: Question,
        waiter: Waiter,
    ) -> Draft {
        Draft {
            team: team.name.clone(),
            people: team.people(&conversation.user),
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
    pub(super) fn ask(&mut self, conversation: &mut Conversation, draft: Draft) {
        let code = self.new_code();
        let query = self.open_query(conversation, code, draft);
        if query.asked.len() < query.approval.as_ref().map_or(1, |approval| approval.quorum) {
            return self.conclude(conversation, query, Outcome::Undeliverable);
        }
        self.announce(&query);
    }

    pub(super) fn announce(&mut self, query: &Query) {
        let (code, question, time) =
            (query.code, notice::excerpt(&query.question.text), self.time_left(query));
        let told = match &query.waiter {
            _ if query.is_own() => return,
            _ if query.is_forwarded() => notice::passing_on(&query.team, time, code),
            Waiter::Reply => notice::asking_review(&query.team, time, code),
            _ if query.approval.is_some() => {
                notice::asking_approval(&query.team, question, time, code)
            }
            _ => notice::asking(&query.team, question, time, code),
        };
        self.say(&query.user, told);
    }

    /// Puts it to each person, unless they are too few ever to approve it.
    pub(super) fn open_query(
        &mut self,
        conversation: &mut Conversation,
        code: Code,
        mut draft: Draft,
    ) -> Query {
        let quorum = draft.approval.as_ref().map_or(1, |approval| approval.quorum);
        let people =
            Some(std::mem::take(&mut draft.people)).filter(|people| people.len() >= quorum);
        let mut query = Query::open(
            code,
            conversation.user.clone(),
            conversation.words.clone(),
            draft,
            self.now,
        );
        self.record(code, "opened", None);
        for person in people.iter().flatten() {
            if query.approval.as_ref().is_some_and(|approval| approval.votes.contains(person)) {
                query.set_reach(person, Reach::Seen);
            } else if !query.is_own() && self.person(person).subscribed(self.now).next().is_some() {
                let until =
                    self.now + CONSOLE_FIRST.min(query.deadline.duration_since(self.now) / 2);
                query.set_reach(person, Reach::Console { until });
                self.record(code, "sent_to_console", Some(person));
            } else {
                self.put_in_chat(&mut query, person);
            }
        }
        conversation.open.push(OpenQuery { code, own: query.is_own() });
        self.save_query(query.clone());
        query
    }

    pub(super) fn time_left(&self, query: &Query) -> String {
        notice::span(query.deadline.duration_since(self.now))
    }

    pub(super) fn new_code(&mut self) -> Code {
        loop {
            let code = Code(self.random.u32(..));
            if !self.records.has_code(code) && !self.changes.queries.contains_key(&code) {
                return code;
            }
        }
    }

    fn put_in_chat(&mut self, query: &mut Query, person: &BareJid) {
        query.set_reach(person, Reach::Chat { at: self.now });
        self.record(query.code, "sent_to_chat", Some(person));
        self.say_about(query, About::Request, person, self.request_text(query));
    }

    pub(super) fn bounced(&mut self, from: &BareJid, id: &str) {
        let Some(About::Request(code)) = About::read(id) else { return };
        let Some(mut query) = self.query(code).filter(Query::is_open) else { return };
        if !matches!(query.reach(from), Some(Reach::Chat { .. })) {
            return;
        }
        query.set_reach(from, Reach::Bounced);
        self.record(code, "bounced", Some(from));
        if query.is_undeliverable() {
            self.end_unanswered(query, Outcome::Undeliverable);
        } else {
            self.save_query(query);
        }
    }

    pub(super) fn query_due(&mut self, code: Code) {
        let Some(mut query) = self.query(code).filter(Query::is_open) else { return };
        if query.deadline <= self.now {
            self.end_unanswered(query, Outcome::TimedOut);
            return;
        }
        for asked in query.asked.clone() {
            if matches!(asked.reach, Reach::Console { until } if until <= self.now) {
                self.put_in_chat(&mut query, &asked.person);
            }
        }
        self.save_query(query);
    }

    pub(super) fn reconfigured(&mut self, code: Code) {
        if let Some(query) = self.query(code).filter(Query::is_open) {
            self.end_unanswered(query, Outcome::Withdrawn { cause: Withdrawal::Reconfigured });
        }
    }

    pub(super) fn end_unanswered(&mut self, query: Query, outcome: Outcome) -> Query {
        self.with_conversation(&query.user, |desk, conversation| {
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
        let (code, last) = (query.code, outcome.by().last());
        self.record(code, outcome.as_str(), last);
        if let Some(followed) = query.followed_recommendation() {
            self.record(code, if followed { "followed_the_ai" } else { "overruled_the_ai" }, last);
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
        for asked in query.asked.iter().filter(|_| !query.is_own()) {
            if matches!(asked.reach, Reach::Chat { .. }) && last != Some(&asked.person) {
                self.say_about(query, About::Notice, &asked.person, news.clone());
            }
        }
    }
}
