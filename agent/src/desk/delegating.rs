//! Agents that ask agents. Another agent's query becomes a conversation of its own, whose last
//! word is the answer. From an agent only queries, answers and withdrawals count, never approvals.

use handraise_xmpp::{
    BareJid, Code,
    card::{Kind, NoteKind, Source as Origin},
    chain::{self, Asking, Verdict},
    incoming::{FromAgent, Message},
    text,
};

use super::Desk;
use crate::{
    allowance,
    conversation::{Conversation, Errand, Key},
    intent::Response,
    notice,
    person::{Person, Words},
    prompt,
    query::Question,
    transcript::Entry,
};

/// The most agents that a question passes through.
const MAX_HOPS: usize = 4;
/// How many users' worth an agent may send, if nothing vouches for the users that it names.
const USERS_EACH: u32 = 20;

impl Desk<'_> {
    pub(super) fn hear_agent(&mut self, agent: &mut Person, message: &Message, said: &FromAgent) {
        if let Some(asking) = &said.query {
            self.take_errand(agent, asking);
        } else if let Some(code) = said.withdraws {
            self.drop_errand(&Key::errand(&agent.jid, code));
        } else if let Some(mut query) =
            message.names.and_then(|code| self.query_for(&agent.jid, code))
            && !query.is_own()
            && let Some(verdict) = said.verdict
            && message.body.len() <= handraise_xmpp::MAX_TEXT
        {
            let text = notice::unmarked(&message.body);
            if verdict != Verdict::Unable && query.approval.is_none() {
                let relayed = verdict == Verdict::Relayed && !said.witnesses.is_empty();
                let agent_source = Origin { relayed, witnesses: said.witnesses.clone() };
                let words = Words { text, agent: Some(agent_source), ..Words::of(message) };
                // A person's words have been read once already, by the agent that asked them.
                let response = match relayed {
                    true => Response::answer(words),
                    false => Response::from_chat(words, &agent.jid, &query, self.rules),
                };
                self.respond(agent, query, response);
            } else if query.is_open() {
                self.with_conversation(&query.conversation.clone(), |desk, conversation| {
                    if desk
                        .pass(&mut query, &agent.jid, NoteKind::Unable, &text::clip(&text, 500))
                        .is_ok()
                    {
                        desk.dispatch(conversation, query);
                    }
                });
            }
        }
    }

    fn take_errand(&mut self, agent: &mut Person, asking: &Asking) {
        let key = Key::errand(&agent.jid, asking.code);
        if self.conversation(&key).is_at_work() || asking.deadline <= self.now {
            return;
        }
        let via: Vec<_> = asking.via.iter().chain([&agent.jid]).cloned().collect();
        let question = Question {
            kind: asking.kind,
            text: notice::unmarked(&asking.question),
            context: asking.context.as_deref().map(notice::unmarked),
            urgency: asking.urgency,
            options: asking.options.iter().map(|option| notice::unmarked(option)).collect(),
            draft: asking.draft.as_deref().map(notice::unmarked),
            recommendation: None,
            for_person: asking.for_person,
        };
        let checked = self.check_errand(&question, &via, &asking.words);
        if let Err(why) = checked.and_then(|()| self.count_errand(agent, &asking.user, &key)) {
            return self.answer_agent(&agent.jid, asking.code, &why, Verdict::Unable, &[]);
        }
        self.with_conversation(&key, |desk, conversation| {
            let entry = Entry::User(prompt::errand(&question, &agent.jid, &asking.words));
            (conversation.user, conversation.unanswered) = (asking.user.clone(), false);
            conversation.add_words(&asking.words);
            let for_person = question.for_person;
            conversation.errand =
                Some(Box::new(Errand::new(asking.code, via, asking.deadline, question)));
            desk.append(conversation, entry);
            if for_person { desk.hand_to_people(conversation) } else { desk.think(conversation) }
        });
    }

    pub(super) fn check_errand(
        &self,
        question: &Question,
        via: &[BareJid],
        words: &str,
    ) -> Result<(), String> {
        Err(match via.last() {
            Some(asker) if !self.access().may_chat(asker) => notice::not_allowed(),
            _ if question.kind == Kind::Approval => notice::agents_cannot_approve(),
            _ if via.len() >= MAX_HOPS || via.contains(&self.rules.jid) => notice::too_many_hops(),
            _ if !question.fits() || words.len() > handraise_xmpp::MAX_TEXT => notice::too_long(),
            _ => return Ok(()),
        })
    }

    /// Counts it against its first user, apart from what they write themselves.
    pub(super) fn count_errand(
        &mut self,
        agent: &mut Person,
        user: &BareJid,
        key: &Key,
    ) -> Result<(), String> {
        let limits = self.rules.limits;
        let is_admitted = |allowance: &mut allowance::Allowance, per_minute| {
            allowance.count(self.now, per_minute) == allowance::Verdict::Admit
        };
        let most = limits.messages_per_minute.saturating_mul(USERS_EACH);
        if !self.access().trusts(&agent.jid) && !is_admitted(&mut agent.allowance, most) {
            return Err(notice::too_fast());
        }
        let mut other = (*user != agent.jid).then(|| self.person(user));
        let first = other.as_mut().unwrap_or(agent);
        first.errands.retain(|errand| self.conversation(errand).is_at_work());
        let counted = if !is_admitted(&mut first.errand_allowance, limits.messages_per_minute) {
            Err(notice::too_fast())
        } else if first.errands.len() >= limits.open_queries {
            Err(notice::too_many_open(limits.open_queries))
        } else {
            first.errands.push(key.clone());
            Ok(())
        };
        other.into_iter().for_each(|first| self.save_person(first));
        counted
    }

    pub(super) fn drop_errand(&mut self, key: &Key) {
        if self.conversation(key).errand.is_none() {
            return;
        }
        self.with_conversation(key, |desk, conversation| {
            conversation.errand.iter_mut().for_each(|errand| errand.is_withdrawn = true);
            conversation.reports.clear();
            desk.cancel_all(conversation);
        });
    }

    /// Answers the agent that asked, once nothing more is under way.
    pub(super) fn finish_errand(&mut self, conversation: &mut Conversation) {
        let is_at_work = conversation.is_at_work();
        let Some(errand) = conversation.errand.as_mut().filter(|_| !is_at_work) else { return };
        let (said, words, witnesses) =
            (errand.said.take(), errand.words.take(), std::mem::take(&mut errand.witnesses));
        let was_owed = std::mem::take(&mut errand.is_owed) && self.now < errand.deadline;
        // Once the asker has its answer or has given up, only a person's word is news.
        if errand.is_withdrawn || errand.is_collected || witnesses.is_empty() && !was_owed {
            return;
        }
        let (body, verdict) = match (said, words, witnesses.last()) {
            (Some(said), ..) => (said, Verdict::Own),
            (_, Some(words), _) => (words, Verdict::Relayed),
            (.., Some(witness)) => (witness.report.clone(), Verdict::Relayed),
            (None, None, None) => {
                (errand.why_not.take().unwrap_or_else(notice::has_no_answer), Verdict::Unable)
            }
        };
        self.answer_agent(&conversation.key.0.to_bare(), errand.query, &body, verdict, &witnesses);
    }

    fn answer_agent(
        &mut self,
        to: &BareJid,
        code: Code,
        body: &str,
        verdict: Verdict,
        witnesses: &[handraise_xmpp::card::Witness],
    ) {
        let id = self.new_id();
        let answer = chain::answer(to, &id, code, body, verdict, witnesses);
        self.changes.outbox.push((id, answer));
    }

    pub(super) fn principal<'c>(&self, conversation: &'c Conversation) -> &'c BareJid {
        self.access().principal(conversation)
    }
}
