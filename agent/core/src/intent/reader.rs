//! Reads one person's message: its commands, and whatever in it points at a query. A message that
//! points at none goes on to `matching`.

use std::borrow::Cow;

use handraise_protocol::card::{Taken, Verb};
use handraise_protocol::message::{Message, Reference};
use handraise_protocol::{Code, Jid};
use jiff::{SignedDuration, Timestamp};

use super::command::{self, Command};
use super::mention::{Mention, Unquoted};
use super::{Choice, Intent, Reaction, away_reply, shorthand};
use crate::conversation::conversations::Conversations;
use crate::notice;
use crate::output::{self, About};
use crate::person::Person;
use crate::person::held_text::ChatText;
use crate::query::Query;
use crate::query::queries::{Listing, Queries};
use crate::query::response::{Response, ResponseKind};
use crate::rules::{Rules, decision_words::DecisionWords};
use crate::takeover::Takeovers;

/// How long after its end a query still answers to four digits, which older ones may share.
const SHORT_CODES_LAST: SignedDuration = SignedDuration::from_hours(24);
/// The reactions that say yes or no. No other may close a query.
const VERDICTS: [char; 2] = ['👍', '👎'];

/// All that is needed to tell what one person means.
pub(crate) struct Reader<'a> {
    pub rules: &'a Rules,
    pub now: Timestamp,
    pub person: Person,
    /// The phrases that decide, in their language too.
    pub words: Cow<'a, DecisionWords>,
    pub takeovers: &'a Takeovers<'a>,
    pub queries: &'a Queries<'a>,
    pub conversations: &'a Conversations<'a>,
}

/// What a message's metadata, its quotes and its first word point at.
enum Pointer {
    Query(Box<Query>),
    /// Something, but not clearly one of the sender's queries.
    Astray,
    None,
}

impl Reader<'_> {
    pub fn is_from_console(&self, message: &Message) -> bool {
        message.literal || self.person.consoles(self.now).any(|console| *console == message.from)
    }

    pub fn read<'t>(&self, message: &Message, unquoted: &'t Unquoted) -> Intent<'t> {
        let console = self.is_from_console(message).then_some(&message.from);
        let is_literal = console.is_some() || message.decision.is_some() || message.talk;
        match (&message.refers, message.names) {
            (_, Some(code)) if is_literal => self.literal(message, code, console),
            (Some(Reference::ReactsTo(id)), _) => self.reaction(id, message),
            _ => self.typed(message, unquoted),
        }
    }

    fn is_talking(&self, query: &Query) -> bool {
        self.takeovers.expert_for(query.code()).as_ref() == Some(self.person.jid())
    }

    /// What this text from a chat would do with that query.
    pub fn response(&self, typed: &ChatText, query: &Query) -> Response {
        shorthand::from_chat(
            self.rules,
            &self.words,
            self.person.jid(),
            typed,
            query,
            self.is_talking(query),
        )
    }

    pub fn respond_to(&self, query: Query, typed: &ChatText) -> Intent<'static> {
        match self.queries.permit(self.person.jid(), &query) {
            Ok(()) => {
                let response = self.response(typed, &query);
                Intent::Respond(query.into(), response.into())
            }
            Err(reason) => Intent::Refused(reason),
        }
    }

    /// What a console or a button has sent. It names its query, and is for no other.
    fn literal(&self, message: &Message, code: Code, console: Option<&Jid>) -> Intent<'static> {
        let Some(query) = self.queries.get(code) else {
            return Intent::Refused(notice::nothing_asked());
        };
        if let Err(reason) = self.queries.permit(self.person.jid(), &query) {
            return Intent::Refused(reason);
        }
        let mut response = shorthand::literal(
            self.person.jid(),
            message,
            &query,
            console,
            self.is_talking(&query),
        );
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

    /// A client sends the whole set of reactions each time, so only what has changed in it counts.
    fn reaction(&self, id: &str, message: &Message) -> Intent<'static> {
        if let Some(entry) = output::reply_in(id) {
            let [up, down] = VERDICTS.map(|verdict| message.body.contains(verdict));
            return match up || down || message.body.is_empty() {
                true => Intent::Rate { entry, is_helpful: (up != down).then_some(up) },
                false => Intent::Nothing,
            };
        }
        let (by, Some(About::Request(code))) = (self.person.jid(), About::read(id)) else {
            return Intent::Nothing;
        };
        // What is sent during a take-over goes to the user, and a reaction is not meant to.
        let Some(query) = self.queries.get_for(by, code).filter(|query| !self.is_talking(query))
        else {
            return Intent::Nothing;
        };
        let before = query.asked_of(by).map(|asked| asked.reactions.as_slice()).unwrap_or_default();
        let added: Vec<_> = message
            .reactions
            .iter()
            .filter(|own| !before.contains(own))
            .map(String::as_str)
            .collect();
        let verdicts: String = added.iter().copied().filter(|own| own.contains(VERDICTS)).collect();
        let vote =
            query.replies().iter().rfind(|reply| reply.by == *by && reply.taken == Taken::Approval);
        let has_dropped_vote = query.is_open()
            && query.has_voted(by)
            && vote.is_some_and(|vote| vote.text.contains(VERDICTS))
            && !message.body.contains(VERDICTS);
        let respond = |text: &str| {
            Reaction::Respond(self.response(&ChatText::new(message, text), &query).into())
        };
        let reaction = match added.iter().find(|own| command::is_claim(own) && !query.is_for_user())
        {
            _ if has_dropped_vote => Reaction::TakeVoteBack,
            _ if !verdicts.is_empty() => respond(&verdicts),
            Some(claim) => respond(claim),
            None if added.is_empty() => Reaction::Nothing,
            None => Reaction::Unclear,
        };
        Intent::React(query.into(), reaction)
    }

    fn typed<'t>(&self, message: &Message, unquoted: &'t Unquoted) -> Intent<'t> {
        let mut typed = ChatText { private: message.private, ..ChatText::new(message, "") };
        if let Some(Reference::Corrects(id)) = &message.refers {
            typed.corrects = Some(id.clone());
        }
        // A command may stand before the code or after it.
        let (code, text) = self.leading_code(take_command(&unquoted.text, &mut typed));
        let text = take_command(text, &mut typed);
        let is_empty = text.is_empty() && typed.decision.is_none() && typed.verb.is_none();
        typed.private |= says_private(text);
        let (is_tagged, has_code) = (message.names.is_some(), matches!(code, Pointer::Query(_)));
        match Command::parse(text) {
            // What comes in an `<answer>` is an answer, even if it reads like a command.
            _ if typed.is_explicit() || is_tagged => {}
            Some(Command::Unknown { nearest: None, .. }) if has_code => {}
            Some(command) => return Intent::Command(command),
            None => {}
        }
        // An `<answer>` may well be what looks like a code and nothing else.
        let is_only_code = is_empty && is_tagged && !typed.private;
        typed.text = (if is_only_code { message.body.trim() } else { text }).to_owned();
        if typed.verb == Some(Verb::HandBack) {
            let query = self
                .takeovers
                .by(self.person.jid())
                .and_then(|takeover| self.queries.get(takeover.query()));
            return query.map_or_else(
                || Intent::Refused(notice::nothing_taken_over()),
                |query| self.respond_to(query, &typed),
            );
        }
        let pointer = match (self.tagged(message), code) {
            // They replied to one query and typed the code of another.
            (Pointer::Query(tagged), Pointer::Query(coded))
                if tagged.code() != coded.code() && !is_tagged =>
            {
                return Intent::Unclear(typed, vec![tagged.code(), coded.code()]);
            }
            (Pointer::Query(query), _) | (_, Pointer::Query(query)) => Pointer::Query(query),
            (tagged, coded) => match (self.only_one_of(&unquoted.codes), tagged, coded) {
                (Pointer::None, Pointer::None, Pointer::None) if !text.starts_with('>') => {
                    Pointer::None
                }
                (Pointer::Query(query), ..) => Pointer::Query(query),
                _ => Pointer::Astray,
            },
        };
        // It may be a command that does not exist, or an answer that starts with a path. Or their
        // client may have written it by itself.
        let is_doubtful = !typed.is_explicit() && !is_tagged && command::looks_like_one(text);
        let is_automatic = !typed.is_explicit()
            && !is_tagged
            && !has_code
            && away_reply::is_one(text, self.person.away_texts());
        match pointer {
            Pointer::Query(query)
                if let Err(reason) = self.queries.permit(self.person.jid(), &query) =>
            {
                Intent::Refused(reason)
            }
            Pointer::Query(query) if is_automatic || is_doubtful && !query.is_for_user() => {
                Intent::Unclear(typed, vec![query.code()])
            }
            Pointer::Query(query) if !is_empty && self.is_for_model(&query, &typed) => {
                Intent::OwnMessage
            }
            Pointer::Query(query) if !is_empty || is_only_code => self.respond_to(*query, &typed),
            Pointer::Query(query)
                if self.person.held().last().is_some_and(|held| query.opened() <= held.at) =>
            {
                Intent::Choose { choice: Choice::Query(query.code()), private: typed.private }
            }
            Pointer::Query(query) => {
                Intent::Refused(notice::answer_missing(query.code(), query.headline()))
            }
            _ if is_empty && typed.private => Intent::Refused(notice::private_missing()),
            _ if is_empty => Intent::OwnMessage,
            other => self.match_by_context(
                typed,
                is_doubtful || is_automatic || matches!(other, Pointer::Astray),
            ),
        }
    }

    /// The query if it was ever put to this person. That tells what their message is about, and
    /// not whether they may still respond to it.
    fn once_asked(&self, code: Code) -> Option<Box<Query>> {
        self.queries
            .get(code)
            .filter(|query| query.asked_of(self.person.jid()).is_some())
            .map(Box::new)
    }

    /// What it points at by `<answer>` or `<thread>`, or else by the message that it replies to or corrects.
    fn tagged(&self, message: &Message) -> Pointer {
        let referred = match &message.refers {
            Some(Reference::RepliesTo(id) | Reference::Corrects(id)) => Some(id),
            _ => None,
        };
        let by_reference = referred.and_then(|id| {
            About::read(id)
                .map(About::code)
                .or_else(|| self.queries.records.replied_to(self.person.jid(), id))
        });
        match message.names.into_iter().chain(by_reference).find_map(|code| self.once_asked(code)) {
            Some(query) => Pointer::Query(query),
            None if message.names.is_some() || referred.is_some() => Pointer::Astray,
            None => Pointer::None,
        }
    }

    /// What it points at by the code that it starts with. That is cut off if it is one of theirs.
    fn leading_code<'t>(&self, text: &'t str) -> (Pointer, &'t str) {
        let Some((mention, rest)) = Mention::leading(text) else { return (Pointer::None, text) };
        let codes = match mention {
            Mention::Code(code) => vec![code],
            Mention::Short(low, high) | Mention::Unmarked(low, high) => {
                let listing =
                    Listing::Between { low, high, ended_after: self.now - SHORT_CODES_LAST };
                self.queries.records.put_to(self.person.jid(), listing, 2)
            }
        };
        match self.only_one_of(&codes) {
            Pointer::Query(query) => (Pointer::Query(query), rest),
            Pointer::None if matches!(mention, Mention::Unmarked(..)) => (Pointer::None, text),
            _ => (Pointer::Astray, text),
        }
    }

    fn only_one_of(&self, codes: &[Code]) -> Pointer {
        match codes {
            [] => Pointer::None,
            [code] => self.once_asked(*code).map_or(Pointer::Astray, Pointer::Query),
            _ => Pointer::Astray,
        }
    }

    /// What a user writes about their own approval goes to the model, unless it decides.
    pub(super) fn is_for_model(&self, query: &Query, typed: &ChatText) -> bool {
        query.is_for_user()
            && query.approval().is_some()
            && typed.decision.is_none()
            && shorthand::decision_in(typed, &self.words).is_none()
    }
}

/// Wherever `!private` stands in a text, it is safer to honour it than to publish the text.
fn says_private(text: &str) -> bool {
    text.split_whitespace().any(|word| Command::parse(word) == Some(Command::Private("")))
}

/// Cuts off a command that is part of a reply to a query, and notes what it says.
fn take_command<'t>(text: &'t str, typed: &mut ChatText) -> &'t str {
    match Command::parse(text) {
        Some(Command::Private(rest)) => {
            typed.private = true;
            rest
        }
        Some(Command::Decide(decision, rest)) if typed.decision.is_none() => {
            typed.decision = Some(decision);
            rest
        }
        Some(Command::Act(verb, rest)) if typed.decision.is_none() && typed.verb.is_none() => {
            typed.verb = Some(verb);
            rest
        }
        _ => text,
    }
}
