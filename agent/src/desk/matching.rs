//! Which query does a message answer, if any? Only the sender's own queries are candidates,
//! and in doubt the answer is "ask", never a guess. Nothing is changed here.

use handraise_xmpp::{
    BareJid, Code, Jid,
    card::{Decision, Verb},
    incoming::{Message, Reference},
};
use jiff::{SignedDuration, Timestamp};

use super::Desk;
use crate::{
    conversation::Key,
    intent::{
        Choice, Intent, Response, ResponseKind, SaveRequest, away_reply,
        command::{self, Command},
        decision_in,
        mention::{Mention, Unquoted},
        unicode,
    },
    notice,
    person::{Person, Words},
    query::{About, Query},
    route::{Asked, Reach},
    store::Listing,
};

/// How long after a query's end bare text may still be an afterthought to it.
const AFTERTHOUGHT: SignedDuration = SignedDuration::from_mins(2);
/// How long after its end a query still answers to four digits, which older ones may share.
const SHORT_CODES_LAST: SignedDuration = SignedDuration::from_hours(24);
/// How long after a reply `/save` is about it without asking.
const SAVED_WITHIN: SignedDuration = SignedDuration::from_hours(1);
/// The most queries that a person is asked to choose among. A code reaches the others.
pub(super) const MAX_OPTIONS: usize = 9;

/// How many are looked at to find those, since some may have been passed on.
const LOOKED_AT: usize = 200;

/// A second yes or no that comes this soon after a new request may be the first one, sent again.
const CROSSING: SignedDuration = SignedDuration::from_secs(15);
/// After longer than this, nobody is still repeating themselves.
const REPEATED_WITHIN: SignedDuration = SignedDuration::from_mins(5);
/// Nobody reads a request that has been shown again in less.
const READING: SignedDuration = SignedDuration::from_secs(2);

/// What a message's metadata, quotes and first word point at.
enum Pointer {
    Query(Box<Query>),
    /// Something, but not clearly one of the sender's queries.
    Astray,
    None,
}

impl Desk<'_> {
    pub(super) fn is_from_console(&self, person: &Person, message: &Message) -> bool {
        message.literal || person.is_console(&message.from, self.now)
    }

    pub(super) fn interpret<'t>(
        &self,
        person: &Person,
        message: &Message,
        unquoted: &'t Unquoted,
    ) -> Intent<'t> {
        let console = self.is_from_console(person, message).then_some(&message.from);
        let is_literal = console.is_some() || message.decision.is_some() || message.talk;
        match (&message.refers, message.names) {
            (_, Some(code)) if is_literal => self.literal(person, message, code, console),
            (Some(Reference::ReactsTo(id)), _) => self.reaction(person, id, message),
            _ => self.typed(person, message, unquoted),
        }
    }

    /// What a console or a button has sent. It names its query, and is for no other.
    fn literal(
        &self,
        person: &Person,
        message: &Message,
        code: Code,
        console: Option<&Jid>,
    ) -> Intent<'static> {
        let query = self.query(code).ok_or_else(notice::nothing_asked);
        let query = match query.and_then(|query| self.permit(&person.jid, &query).map(|()| query)) {
            Ok(query) => query,
            Err(reason) => return Intent::Refused(reason),
        };
        let mut response = Response::literal(message, &query, console);
        // A console that does not mark its text as literal may rely on `/private` being read.
        if !message.literal && response.kind == ResponseKind::Answer && !response.by_button {
            response.private |= says_private(&response.text);
            if let Some(Command::Private(rest)) = Command::parse(&message.body)
                && !rest.is_empty()
            {
                (response.private, response.text) = (true, rest.to_owned());
            }
        }
        Intent::Respond(query.into(), response.into())
    }

    /// What these words from a chat do with that query.
    fn for_query(&self, person: &Person, query: Query, words: Words) -> Intent<'static> {
        match self.permit(&person.jid, &query) {
            Ok(()) => {
                let response = Response::from_chat(words, &person.jid, &query, self.rules);
                Intent::Respond(query.into(), response.into())
            }
            Err(reason) => Intent::Refused(reason),
        }
    }

    fn typed<'t>(&self, person: &Person, message: &Message, unquoted: &'t Unquoted) -> Intent<'t> {
        let mut words = Words { private: message.private, ..Words::of(message) };
        if let Some(Reference::Corrects(id)) = &message.refers {
            words.corrects = Some(id.clone());
        }
        let text = strip_commands(&unquoted.text, &mut words);
        let (typed, text) = self.typed_code(person, text);
        let text = strip_commands(text, &mut words);
        let is_empty = text.is_empty() && words.decision.is_none() && words.verb.is_none();
        words.private |= says_private(text);
        let has_typed_code = matches!(typed, Pointer::Query(_));
        let is_named = message.names.is_some() || has_typed_code;
        match Command::parse(text) {
            // What comes in an `<answer>` is an answer, even if it reads like a command.
            _ if words.is_explicit() || message.names.is_some() => {}
            Some(Command::Unknown { nearest: None, .. }) if is_named => {}
            Some(command) => return Intent::Command(command),
            None => {}
        }
        let is_only_code = is_empty && message.names.is_some() && !words.private;
        let text = if is_only_code { message.body.trim() } else { text };
        words.text = text.to_owned();

        if words.verb == Some(Verb::HandBack) {
            let query = person.talk.as_ref().and_then(|talk| self.query(talk.query));
            return query.map_or_else(
                || Intent::Refused(notice::nothing_taken_over()),
                |query| self.for_query(person, query, words),
            );
        }

        let pointer = match (self.tagged(person, message), typed) {
            // The person replied to one query and typed the code of another.
            (Pointer::Query(tagged), Pointer::Query(typed))
                if tagged.code != typed.code && message.names.is_none() =>
            {
                return Intent::Unclear(words, vec![tagged.code, typed.code]);
            }
            (Pointer::Query(query), _) | (_, Pointer::Query(query)) => Pointer::Query(query),
            (tagged, typed) => match (self.quoted(person, &unquoted.codes), tagged, typed) {
                (Pointer::None, Pointer::None, Pointer::None) if !text.starts_with('>') => {
                    Pointer::None
                }
                (Pointer::Query(query), ..) => Pointer::Query(query),
                _ => Pointer::Astray,
            },
        };
        // It may be a command that does not exist, or an answer that starts with a path.
        let is_doubtful =
            command::looks_like_one(text) && !words.is_explicit() && message.names.is_none();
        match pointer {
            Pointer::Query(query) if let Err(reason) = self.permit(&person.jid, &query) => {
                Intent::Refused(reason)
            }
            Pointer::Query(query) if !has_typed_code && may_be_away_reply(person, &words) => {
                Intent::Unclear(words, vec![query.code])
            }
            Pointer::Query(query) if is_doubtful && !query.is_own() => {
                Intent::Unclear(words, vec![query.code])
            }
            Pointer::Query(query) if !is_empty && self.is_for_model(&query, &words) => {
                Intent::OwnMessage
            }
            Pointer::Query(query) if !is_empty || is_only_code => {
                self.for_query(person, *query, words)
            }
            Pointer::Query(query)
                if person.held.last().is_some_and(|held| query.opened <= held.at) =>
            {
                Intent::Choose { choice: Choice::Query(query.code), private: words.private }
            }
            Pointer::Query(query) => Intent::Refused(notice::answer_missing(
                query.code,
                notice::excerpt(&query.question.text),
            )),
            _ if is_empty && words.private => Intent::Refused(notice::private_missing()),
            _ if is_empty => Intent::OwnMessage,
            astray => self.bare(person, words, is_doubtful || matches!(astray, Pointer::Astray)),
        }
    }

    fn reaction(&self, person: &Person, id: &str, message: &Message) -> Intent<'static> {
        let query = match About::read(id) {
            Some(About::Request(code)) => self.query_for(&person.jid, code),
            _ => None,
        };
        // What is sent during a take-over goes to the user, and a reaction is not meant to.
        let Some(query) = query.filter(|query| query.taken_over_by.as_ref() != Some(&person.jid))
        else {
            return Intent::Nothing;
        };
        let before =
            query.asked(&person.jid).map(|asked| asked.reactions.as_slice()).unwrap_or_default();
        let added = message.reactions.iter().filter(|own| !before.contains(own)).cloned().collect();
        Intent::React(query.into(), added)
    }

    /// By `<answer>` or `<thread>`, or else by the message that it replies to or corrects.
    fn tagged(&self, person: &Person, message: &Message) -> Pointer {
        let referred = match &message.refers {
            Some(Reference::RepliesTo(id) | Reference::Corrects(id)) => Some(id),
            _ => None,
        };
        let by_reference = referred.and_then(|id| {
            About::read(id).map(About::code).or_else(|| self.records.replied_to(&person.jid, id))
        });
        match message
            .names
            .into_iter()
            .chain(by_reference)
            .find_map(|code| self.query_put_to(&person.jid, code))
        {
            Some(query) => Pointer::Query(query.into()),
            None if message.names.is_some() || referred.is_some() => Pointer::Astray,
            None => Pointer::None,
        }
    }

    /// By the code that the text starts with, which is cut if it is one of the sender's.
    fn typed_code<'t>(&self, person: &Person, text: &'t str) -> (Pointer, &'t str) {
        let Some((mention, rest)) = Mention::leading(text) else { return (Pointer::None, text) };
        let codes = match mention {
            Mention::Code(code) => vec![code],
            Mention::Short(low, high) | Mention::Unmarked(low, high) => {
                let ended_after = self.now - SHORT_CODES_LAST;
                self.records.put_to(&person.jid, Listing::Between { low, high, ended_after }, 2)
            }
        };
        match self.quoted(person, &codes) {
            Pointer::Query(query) => (Pointer::Query(query), rest),
            Pointer::None if matches!(mention, Mention::Unmarked(..)) => (Pointer::None, text),
            _ => (Pointer::Astray, text),
        }
    }

    fn quoted(&self, person: &Person, codes: &[Code]) -> Pointer {
        match codes {
            [] => Pointer::None,
            [code] => self
                .query_put_to(&person.jid, *code)
                .map_or(Pointer::Astray, |query| Pointer::Query(query.into())),
            _ => Pointer::Astray,
        }
    }

    fn bare(&self, person: &Person, words: Words, astray: bool) -> Intent<'static> {
        if let Some(choice) = self
            .choice_by_number(person, &words.text)
            .filter(|_| words.decision.is_none() && words.verb.is_none())
        {
            return Intent::Choose { choice, private: words.private };
        }
        let mut possible = self.possible(person, words.delayed.unwrap_or(self.now));
        let is_explicit = words.is_explicit();
        let is_expected = !possible.is_empty() || person.talk.is_some();
        if is_expected && may_be_away_reply(person, &words) {
            let codes = possible.iter().map(|query| query.code);
            let codes = match &person.talk {
                Some(talk) => options(talk.query, codes),
                None => codes.collect(),
            };
            return Intent::Unclear(words, codes);
        }
        if words.verb == Some(Verb::Save) && !astray {
            return self.to_save(person, words, &possible);
        }
        let is_taken_over = || self.conversation(&Key::of(&person.jid)).takeover.is_some();
        possible.retain(|query| match words.verb {
            Some(verb) => {
                let has_left = query.asked(&person.jid).is_some_and(|asked| asked.left.is_some());
                !query.is_own() && !has_left && (query.is_open() || verb == Verb::TakeOver)
            }
            None if query.is_own() => {
                query.is_open()
                    && !self.is_for_model(query, &words)
                    && (is_explicit || !is_taken_over())
            }
            None => true,
        });
        if let Some(talk) = &person.talk
            && let Some(query) = self.query(talk.query)
        {
            // Plain text goes to the user, unless word of another query has come between.
            // A command may be for any of their queries.
            let others = possible.iter().map(|other| other.code).filter(|_| is_explicit);
            let options = options(query.code, others.chain(talk.crossed.iter().copied()));
            let is_clear = options.len() == 1 && !astray && person.asked_which.is_none();
            return if is_clear {
                self.for_query(person, query, words)
            } else {
                Intent::Unclear(words, options)
            };
        } else if let Some(lost) = person.lost_talk {
            return Intent::Unclear(words, options(lost, possible.iter().map(|other| other.code)));
        }
        let corrects_held = person.held.iter().any(|held| words.corrects(&held.words));
        if possible.is_empty() && !corrects_held {
            return if is_explicit {
                Intent::Refused(notice::nothing_asked())
            } else {
                Intent::OwnMessage
            };
        }
        let is_clear = !astray && person.asked_which.is_none();
        let only = match possible.as_slice() {
            [only]
                if let Err(reason) = self.permit(&person.jid, only)
                    && !self.access().may_chat(&person.jid) =>
            {
                return Intent::Refused(reason);
            }
            // It names no query, but there is only one that it can be done with.
            [only] if is_clear && words.verb.is_some() && !self.is_in_doubt(person, only) => only,
            [only]
                if is_clear
                    && words.verb.is_none()
                    && self.has_reached_chat(only, &person.jid, &words) =>
            {
                only
            }
            _ => return Intent::Unclear(words, possible.iter().map(|query| query.code).collect()),
        };
        let is_question = only.approval.is_none() && unicode::is_question(&words.text);
        let may_be_own = !only.is_own()
            && (is_question || self.conversation(&Key::of(&person.jid)).is_going(self.now));
        // A request that the server has not taken yet cannot be what they are replying to.
        let has_moved_on =
            || person.last_about != Some(only.code) || self.records.is_unsent(only.code);
        let decision = decision_in(&words, &self.rules.words).map(|(decision, _)| decision);
        let may_be_repeat =
            decision.is_some_and(|decision| self.may_be_repeat(person, only, &words, decision));
        match decision.filter(|_| only.approval.is_some()) {
            _ if may_be_repeat => return Intent::ShowAgain(possible.remove(0).into()),
            _ if is_explicit => {}
            Some(Decision::Reject) if has_moved_on() && only.is_own() => return Intent::OwnMessage,
            Some(_) if has_moved_on() => return Intent::ShowAgain(possible.remove(0).into()),
            None if may_be_own && !command::is_claim(&words.text) => {
                return Intent::Unclear(words, vec![only.code]);
            }
            _ => {}
        }
        self.for_query(person, possible.remove(0), words)
    }

    /// Whether a yes or a no may be their last one over again, written before they could read this
    /// request. People repeat themselves when a line is slow.
    fn may_be_repeat(
        &self,
        person: &Person,
        query: &Query,
        words: &Words,
        decision: Decision,
    ) -> bool {
        let (Some((last_decision, last)), Some(Reach::Chat { at: shown })) =
            (person.last_decision, query.reach(&person.jid))
        else {
            return false;
        };
        if (last_decision == Decision::Reject) != (decision == Decision::Reject) {
            return false;
        }
        let is_within = |time, start, end: Timestamp| {
            (SignedDuration::ZERO..time).contains(&end.duration_since(start))
        };
        let sent = words.delayed.unwrap_or(self.now);
        if last <= shown {
            is_within(REPEATED_WITHIN, last, shown) && is_within(CROSSING, shown, sent)
        } else {
            // Their last one did not settle it, so it was shown again then, unless it was a faulty edit.
            decision != Decision::Edit
                && !query.has_voted(&person.jid)
                && is_within(READING, last, sent)
        }
    }

    /// `/save` is about their last reply. With an answer in it, it may be for an open query instead.
    fn to_save(&self, person: &Person, words: Words, possible: &[Query]) -> Intent<'static> {
        let typed = match SaveRequest::read(&words.text) {
            Ok(typed) => typed,
            Err(hint) => return Intent::Refused(hint),
        };
        let is_recent = |query: &Query| {
            let own = query.replies.iter().rfind(|reply| reply.by == person.jid);
            own.is_some_and(|reply| self.now.duration_since(reply.at) < SAVED_WITHIN)
        };
        let last = person.last_replied.and_then(|code| self.query(code));
        let others = possible.iter().filter(|query| {
            typed.answer.is_some() && !query.is_own() && Some(query.code) != person.last_replied
        });
        let mut queries: Vec<_> = others.cloned().collect();
        queries.extend(last.filter(|last| {
            queries.is_empty() || typed.is_labelled || is_recent(last) || last.is_open()
        }));
        let is_clear = |only: &Query| {
            is_recent(only)
                || self.has_reached_chat(only, &person.jid, &words)
                    && !self.is_in_doubt(person, only)
        };
        match queries.as_slice() {
            [] => Intent::Refused(notice::nothing_to_save()),
            [only] if person.talk.is_none() && person.asked_which.is_none() && is_clear(only) => {
                self.for_query(person, queries.remove(0), words)
            }
            [.., last] => {
                Intent::Unclear(words, options(last.code, queries.iter().map(|query| query.code)))
            }
        }
    }

    /// Whether a command may have been meant for a query that ended before they could send it.
    fn is_in_doubt(&self, person: &Person, only: &Query) -> bool {
        let ended_unawares = |other: &Query| {
            other.code != only.code
                && other.end().is_some_and(|end| {
                    Some(end.at) > person.last_wrote && !end.outcome.by().contains(&person.jid)
                })
        };
        self.possible(person, self.now).iter().any(ended_unawares)
    }

    /// What a user writes about their own approval goes to the model, unless it decides.
    fn is_for_model(&self, query: &Query, words: &Words) -> bool {
        query.is_own()
            && query.approval.is_some()
            && words.decision.is_none()
            && decision_in(words, &self.rules.words).is_none()
    }

    /// The queries that bare text sent at that time might be for, oldest first.
    pub(super) fn possible(&self, person: &Person, sent: Timestamp) -> Vec<Query> {
        let since_last_wrote = Listing::TimedOutAfter(person.last_wrote.unwrap_or_default());
        let mut codes =
            self.records.put_to(&person.jid, Listing::OpenAt(sent - AFTERTHOUGHT), LOOKED_AT);
        for code in self.records.put_to(&person.jid, since_last_wrote, MAX_OPTIONS) {
            if !codes.contains(&code) {
                codes.push(code);
            }
        }
        let is_theirs = |query: &Query| {
            let left = query.asked(&person.jid).and_then(|asked| asked.left);
            // An end lies in the future after the system's clock has been set back.
            left.is_none_or(|left| left > sent - AFTERTHOUGHT)
                && query.end().is_none_or(|end| end.at <= self.now)
        };
        // Prosody's stamps have whole seconds. What may have come first is then asked about.
        let came_first = |Query { opened, .. }: &Query| {
            // A query may seem to open in the future, after the system's clock has been set back.
            sent == self.now
                || *opened <= sent
                || sent.subsec_nanosecond() == 0 && opened.as_second() == sent.as_second()
        };
        let queries = codes.into_iter().filter_map(|code| self.query(code));
        let mut queries: Vec<_> =
            queries.filter(is_theirs).filter(came_first).take(MAX_OPTIONS).collect();
        queries.sort_by_key(|query| (!query.is_open(), query.opened));
        queries
    }

    /// Whether the query is open, and was in the person's chat by the time that they wrote.
    fn has_reached_chat(&self, query: &Query, person: &BareJid, words: &Words) -> bool {
        let Some(Asked { reach: Reach::Chat { at }, left: None, .. }) = query.asked(person) else {
            return false;
        };
        let at = *at;
        let in_time = |sent| at <= sent && !self.records.is_unsent(query.code);
        query.is_open() && words.delayed.is_none_or(in_time)
    }
}

pub(super) fn may_be_away_reply(person: &Person, words: &Words) -> bool {
    !words.is_explicit() && away_reply::is_one(&words.text, person.presence.away_texts.values())
}

/// Wherever it stands, it is safer to honour than to publish.
fn says_private(text: &str) -> bool {
    text.split_whitespace().any(|word| Command::parse(word) == Some(Command::Private("")))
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

/// Cuts a command that is part of a reply, and notes what it says.
fn strip_commands<'t>(text: &'t str, words: &mut Words) -> &'t str {
    match Command::parse(text) {
        Some(Command::Private(rest)) => {
            words.private = true;
            rest
        }
        Some(Command::Decide(decision, rest)) if words.decision.is_none() => {
            words.decision = Some(decision);
            rest
        }
        Some(Command::Act(verb, rest)) if words.decision.is_none() && words.verb.is_none() => {
            words.verb = Some(verb);
            rest
        }
        _ => text,
    }
}
