//! A query's life apart from its replies: it opens, reaches people or bounces, and ends.

use handraise_xmpp::{
    BareJid, Code,
    card::{Outcome, Relay, Withdrawal},
};
use jiff::{SignedDuration, Timestamp};

use super::Desk;
use crate::{
    conversation::{Conversation, OpenQuery},
    notice,
    query::{About, Asker, Draft, Query, Question, Reach, Waiter},
    settings::Team,
};

/// How long a query may sit unseen in a console before it goes to the person's chat too.
const CONSOLE_FIRST: SignedDuration = SignedDuration::from_secs(30);

impl Desk<'_> {
    /// Puts a question to every member. Returns what to tell the user.
    pub(super) fn open_query(
        &mut self,
        conversation: &mut Conversation,
        team: &Team,
        question: Question,
        waiter: Waiter,
    ) -> String {
        let relay = if waiter.asker == Asker::User { Relay::Verbatim } else { team.relay };
        let draft = Draft {
            team: team.name.clone(),
            question,
            words: conversation.words.clone(),
            relay,
            waiter,
        };
        let deadline = self.now.saturating_add(team.timeout).unwrap_or(Timestamp::MAX);
        let code = self.new_code();
        let mut query = Query::open(code, conversation.user.clone(), draft, self.now, deadline);
        self.record(code, "opened", None);

        let time = deadline.duration_since(self.now);
        for member in &team.members {
            if self.person(member).subscribed(self.now).next().is_some() {
                let until = self.now + CONSOLE_FIRST.min(time / 2);
                query.set_reach(member, Reach::Console { until });
                self.record(code, "sent_to_console", Some(member));
            } else {
                self.put_in_chat(&mut query, member);
            }
        }
        conversation.open.push(OpenQuery { code, turn: conversation.generation });
        let (question, time) = (notice::excerpt(&query.question.text), notice::span(time));
        let told = match query.waiter.asker {
            Asker::Model => notice::asking(&team.name, question, time, code),
            Asker::User => notice::passing_on(&team.name, time, code),
        };
        self.save_query(query);
        told
    }

    fn new_code(&mut self) -> Code {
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

    fn request_text(&self, query: &Query) -> String {
        let Question { text, context, urgency } = &query.question;
        let words = match query.waiter.asker {
            Asker::Model => notice::query_words(&query.user, notice::quote(&query.words)),
            Asker::User => notice::query_is_words(&query.user),
        };
        let time = notice::span(query.deadline.duration_since(self.now));
        let foot = notice::query_foot(&query.team, urgency.as_str(), time, query.code);
        let audience = match query.relay {
            _ if !self.has_model => notice::will_forward(),
            Relay::Summary => notice::will_summarise(),
            Relay::Quote | Relay::Verbatim => notice::will_quote(),
        };
        let mut parts = vec![notice::query_head(query.code, text)];
        parts.extend(context.as_ref().map(notice::query_context));
        parts.extend([words, format!("{foot} {audience}")]);
        parts.join("\n\n")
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

    pub(super) fn team_removed(&mut self, code: Code) {
        if let Some(query) = self.query(code) {
            self.end_unanswered(query, Outcome::Withdrawn { cause: Withdrawal::TeamRemoved });
        }
    }

    /// Ends the query, and has its conversation carry on without an answer.
    pub(super) fn end_unanswered(&mut self, mut query: Query, outcome: Outcome) -> Query {
        self.end(&mut query, outcome);
        self.save_query(query.clone());
        self.with_conversation(&query.user, |desk, conversation| {
            desk.pass_on(conversation, &query, None)
        });
        self.query(query.code).unwrap_or(query)
    }

    /// Ends the query, and tells those who have it in their chat. Consoles get its card.
    pub(super) fn end(&mut self, query: &mut Query, outcome: Outcome) {
        if !query.close(outcome.clone(), self.now) {
            return;
        }
        let code = query.code;
        let (what, by, news) = match &outcome {
            Outcome::Answered { by } => ("answered", Some(by), notice::others_answered(code, by)),
            Outcome::TimedOut => {
                let question = notice::excerpt(&query.question.text);
                ("timed_out", None, notice::others_timed_out(code, question))
            }
            Outcome::Undeliverable => return self.record(code, "undeliverable", None),
            Outcome::Withdrawn { .. } => ("withdrawn", None, notice::others_withdrawn(code)),
        };
        self.record(code, what, by);
        for asked in &query.asked {
            if matches!(asked.reach, Reach::Chat { .. }) && by != Some(&asked.person) {
                self.say_about(query, About::Notice, &asked.person, news.clone());
            }
        }
    }
}
