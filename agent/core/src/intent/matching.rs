//! Which query does a message answer, if it names none? Only the sender's own queries are
//! candidates, and in doubt the sender is asked. It is never guessed.

use handraise_protocol::card::{Decision, End, Verb};
use handraise_protocol::{Code, ConversationId};
use jiff::{SignedDuration, Timestamp};

use super::{Choice, Intent, action, command, reader::Reader, shorthand};
use crate::access::Access;
use crate::notice;
use crate::person::held_text::ChatText;
use crate::query::Query;
use crate::query::queries::Listing;
use crate::query::route::{Asked, Delivery};
use crate::text::{numbers, unicode};

/// How long after a query's end a text with no code may still be an afterthought to it.
pub(crate) const AFTERTHOUGHT: SignedDuration = SignedDuration::from_mins(2);
/// How long after a reply `!save` is about it without asking.
const SAVED_WITHIN: SignedDuration = SignedDuration::from_hours(1);
/// The most queries that a person is asked to choose among. A code reaches the others.
const MAX_OPTIONS: usize = 9;
/// How many are looked at to find those, since they may have passed on some.
const LOOKED_AT: usize = 200;
/// A second yes or no that comes this soon after a new request may be the first one, sent again.
const CROSSING: SignedDuration = SignedDuration::from_secs(15);
/// After longer than this, nobody is still repeating themselves.
const REPEATED_WITHIN: SignedDuration = SignedDuration::from_mins(5);
/// Nobody reads a request that has been shown again in less time than this.
const READING: SignedDuration = SignedDuration::from_secs(2);

impl Reader<'_> {
    /// `is_doubtful` says that something in the message speaks against taking it as it is.
    pub(super) fn match_by_context(&self, typed: ChatText, is_doubtful: bool) -> Intent<'static> {
        if let Some(choice) = self.choice_by_number(&typed) {
            return Intent::Choose { choice, private: typed.private };
        }
        let mut possible = self.possible(typed.delayed.unwrap_or(self.now));
        if typed.verb == Some(Verb::Save) && !is_doubtful {
            return self.match_save(typed, &possible);
        }
        possible.retain(|query| self.could_be_for(query, &typed));
        let is_clear = !is_doubtful && self.person.asked_which().is_none();
        let codes = || possible.iter().map(Query::code);
        if let Some(takeover) = self.takeovers.by(self.person.jid())
            && let Some(query) = self.queries.get(takeover.query())
        {
            // Plain text goes to the user, unless word of another query has come in between.
            // A command may be for any of their queries.
            let options = options(
                query.code(),
                codes().filter(|_| typed.is_explicit()).chain(takeover.crossed()),
            );
            return if options.len() == 1 && is_clear {
                self.respond_to(query, &typed)
            } else {
                Intent::Unclear(typed, options)
            };
        } else if let Some(lost) = self.person.lost_takeover() {
            return Intent::Unclear(typed, options(lost, codes()));
        }
        let corrects_held = self.person.held().iter().any(|held| typed.corrects(&held.typed));
        let fits = |only: &Query| match typed.verb {
            Some(_) => !self.may_have_missed_an_end(only),
            None => self.has_reached_chat(only, &typed),
        };
        match possible.as_slice() {
            [] if !corrects_held && typed.is_explicit() => Intent::Refused(notice::nothing_asked()),
            [] if !corrects_held => Intent::OwnMessage,
            // It could be nothing but a reply to that query, since they may not chat with the agent.
            [only]
                if let Err(reason) = self.queries.permit(self.person.jid(), only)
                    && !Access(self.rules).may_chat(self.person.jid()) =>
            {
                Intent::Refused(reason)
            }
            [only] if is_clear && fits(only) => self.match_only(only.clone(), typed),
            _ => Intent::Unclear(typed, codes().collect()),
        }
    }

    fn own_conversation(&self) -> ConversationId {
        ConversationId::Chat(self.person.jid().clone())
    }

    fn could_be_for(&self, query: &Query, typed: &ChatText) -> bool {
        match typed.verb {
            Some(verb) => {
                let has_left =
                    query.asked_of(self.person.jid()).is_some_and(|asked| asked.left.is_some());
                !query.is_for_user() && !has_left && (query.is_open() || verb == Verb::TakeOver)
            }
            None if query.is_for_user() => {
                query.is_open()
                    && !self.is_for_model(query, typed)
                    && (typed.is_explicit()
                        || self.takeovers.of(&self.own_conversation()).is_none())
            }
            None => true,
        }
    }

    /// There is only one query that it can be for, but it may also be for none.
    fn match_only(&self, query: Query, typed: ChatText) -> Intent<'static> {
        let is_question = query.approval().is_none() && unicode::is_question(&typed.text);
        let may_be_own = || {
            !query.is_for_user()
                && (is_question
                    || self.conversations.get(&self.own_conversation()).is_going(self.now))
        };
        // A request that the server has not taken yet cannot be what they are replying to.
        let has_moved_on = || {
            self.person.last_about() != Some(query.code())
                || self.queries.records.is_unsent(query.code())
        };
        let decision = shorthand::decision_in(&typed, &self.words).map(|(decision, _)| decision);
        match decision.filter(|_| query.approval().is_some()) {
            _ if decision.is_some_and(|decision| self.may_be_repeat(&query, &typed, decision)) => {
                Intent::ShowAgain(query.into())
            }
            _ if typed.is_explicit() => self.respond_to(query, &typed),
            Some(Decision::Reject) if has_moved_on() && query.is_for_user() => Intent::OwnMessage,
            Some(_) if has_moved_on() => Intent::ShowAgain(query.into()),
            None if may_be_own() && !command::is_claim(&typed.text) => {
                Intent::Unclear(typed, vec![query.code()])
            }
            _ => self.respond_to(query, &typed),
        }
    }

    /// Whether a yes or a no may be their last one over again, written before they could read this
    /// request. People repeat themselves when a line is slow.
    fn may_be_repeat(&self, query: &Query, typed: &ChatText, decision: Decision) -> bool {
        let same = self
            .person
            .last_decision()
            .filter(|(last, _)| (*last == Decision::Reject) == (decision == Decision::Reject));
        let (Some((_, last)), Some(Delivery::Chat { at: shown })) =
            (same, query.delivery_to(self.person.jid()))
        else {
            return false;
        };
        let is_within = |time, start, end: Timestamp| {
            (SignedDuration::ZERO..time).contains(&end.duration_since(start))
        };
        let sent = typed.delayed.unwrap_or(self.now);
        if last <= shown {
            is_within(REPEATED_WITHIN, last, shown) && is_within(CROSSING, shown, sent)
        } else {
            // Their last one did not settle it, so it was shown again then, unless that was a faulty edit.
            decision != Decision::Edit
                && !query.has_voted(self.person.jid())
                && is_within(READING, last, sent)
        }
    }

    /// `!save` is about their last reply. With an answer in it, it may be for an open query instead.
    fn match_save(&self, typed: ChatText, possible: &[Query]) -> Intent<'static> {
        let request = match action::save_request(&typed.text) {
            Ok(request) => request,
            Err(reason) => return Intent::Refused(reason),
        };
        let (jid, last_replied) = (self.person.jid(), self.person.last_replied());
        let is_recent = |query: &Query| {
            let own = query.replies().iter().rfind(|reply| reply.by == *jid);
            own.is_some_and(|reply| self.now.duration_since(reply.at) < SAVED_WITHIN)
        };
        let is_other = |query: &&Query| {
            request.answer.is_some() && !query.is_for_user() && Some(query.code()) != last_replied
        };
        let mut queries: Vec<_> = possible.iter().filter(is_other).cloned().collect();
        let last = last_replied.and_then(|code| self.queries.get(code));
        queries.extend(last.filter(|last| {
            queries.is_empty() || request.is_labelled || is_recent(last) || last.is_open()
        }));
        let is_clear = |only: &Query| {
            self.takeovers.by(jid).is_none()
                && self.person.asked_which().is_none()
                && (is_recent(only)
                    || self.has_reached_chat(only, &typed) && !self.may_have_missed_an_end(only))
        };
        match queries.as_slice() {
            [] => Intent::Refused(notice::nothing_to_save()),
            [only] if is_clear(only) => self.respond_to(only.clone(), &typed),
            [.., last] => {
                Intent::Unclear(typed, options(last.code(), queries.iter().map(Query::code)))
            }
        }
    }

    /// A number, while a text is being held, picks from the list that they were shown.
    fn choice_by_number(&self, typed: &ChatText) -> Option<Choice> {
        let held = self
            .person
            .held()
            .last()
            .filter(|_| typed.decision.is_none() && typed.verb.is_none())?;
        let number = numbers::number(&typed.text).filter(|number| *number <= MAX_OPTIONS)?;
        let is_fresh = self.person.asked_which().is_some_and(|asked| {
            self.possible(self.now).iter().all(|query| query.opened() <= asked)
        });
        Some(match number.checked_sub(1) {
            _ if !is_fresh => Choice::Doubtful,
            None => Choice::OwnMessage,
            Some(at) => held.options.get(at).map_or(Choice::Doubtful, |code| Choice::Query(*code)),
        })
    }

    /// Whether a command may have been meant for another query, which ended before they could send it.
    fn may_have_missed_an_end(&self, only: &Query) -> bool {
        let is_news = |end: &End| {
            Some(end.at) > self.person.last_wrote() && !end.outcome.by().contains(self.person.jid())
        };
        self.possible(self.now)
            .iter()
            .any(|other| other.code() != only.code() && other.end().is_some_and(is_news))
    }

    /// The queries that a text with no code, sent at that time, might be for. The oldest is first.
    fn possible(&self, sent: Timestamp) -> Vec<Query> {
        let (jid, records) = (self.person.jid(), self.queries.records);
        let mut codes = records.put_to(jid, Listing::OpenAt(sent - AFTERTHOUGHT), LOOKED_AT);
        let mut timed_out = records.put_to(
            jid,
            Listing::TimedOutAfter(self.person.last_wrote().unwrap_or_default()),
            MAX_OPTIONS,
        );
        timed_out.retain(|code| !codes.contains(code));
        codes.append(&mut timed_out);
        let is_theirs = |query: &Query| {
            query
                .asked_of(jid)
                .and_then(|asked| asked.left)
                .is_none_or(|left| left > sent - AFTERTHOUGHT)
        };
        // After the system's clock has been set back, a query may seem to open or end in the future.
        let is_current = |query: &Query| query.end().is_none_or(|end| end.at <= self.now);
        let came_first = |query: &Query| {
            // Prosody's stamps have whole seconds. What may have come first is then asked about.
            let is_same_second =
                sent.subsec_nanosecond() == 0 && query.opened().as_second() == sent.as_second();
            sent == self.now || query.opened() <= sent || is_same_second
        };
        let queries = codes.into_iter().filter_map(|code| self.queries.get(code));
        let mut queries: Vec<_> = queries
            .filter(is_theirs)
            .filter(is_current)
            .filter(came_first)
            .take(MAX_OPTIONS)
            .collect();
        queries.sort_by_key(|query| (!query.is_open(), query.opened()));
        queries
    }

    /// Whether the query is open, and was in the person's chat by the time that they wrote.
    fn has_reached_chat(&self, query: &Query, typed: &ChatText) -> bool {
        let Some(&Asked { delivery: Delivery::Chat { at }, left: None, .. }) =
            query.asked_of(self.person.jid())
        else {
            return false;
        };
        query.is_open()
            && typed
                .delayed
                .is_none_or(|sent| at <= sent && !self.queries.records.is_unsent(query.code()))
    }
}

/// One query and then the others, each once.
fn options(first: Code, others: impl Iterator<Item = Code>) -> Vec<Code> {
    let mut options = vec![first];
    for code in others {
        if !options.contains(&code) && options.len() < MAX_OPTIONS {
            options.push(code);
        }
    }
    options
}
