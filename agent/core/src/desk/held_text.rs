//! A text may or may not be an answer. It is kept, and its writer is asked what it was for.

use handraise_protocol::{Address, Code};

use super::{Desk, messages, responses};
use crate::intent::reader::Reader;
use crate::intent::{Choice, Intent, away_reply, command};
use crate::notice::{self, Text};
use crate::output::Chat;
use crate::person::Person;
use crate::person::held_text::{ChatText, HeldText};
use crate::query::response::Response;
use crate::query::{Query, labels};
use crate::text::excerpt;

pub(super) fn hold(desk: &Desk, sender: &Address, typed: ChatText, options: Vec<Code>) {
    let is_same = |held: &HeldText| held.typed.text == typed.text;
    let has_this_list = desk.people.read(sender, |person| {
        person.held().last().is_some_and(|held| is_same(held) && held.options == options)
    });
    let is_automatic =
        desk.people.read(sender, |person| away_reply::is_one(&typed.text, person.away_texts()));
    if is_automatic && desk.people.update(sender, |person| person.drop_texts(is_same)) {
        // A client that answers every message gets one place, and one question for each burst.
        desk.people.update(sender, |person| person.hold(typed, options, desk.now));
        if desk.people.opens_burst(sender) {
            ask_which(desk, sender);
        } else if has_this_list {
            desk.people.update(sender, |person| person.was_asked_which(desk.now));
        }
    } else if desk.people.update(sender, |person| person.hold(typed, options, desk.now))
        || desk.people.turn_away(sender, notice::holding_too_much())
    {
        ask_which(desk, sender);
    }
}

/// They have said what the newest of their held texts was for.
pub(super) fn settle(desk: &Desk, reader: &Reader, choice: Choice, private: bool) {
    let sender = reader.person.jid();
    let take_text = || {
        let typed = desk.people.update(sender, Person::take_newest_text)?;
        Some(ChatText { private: typed.private || private, ..typed })
    };
    match choice {
        Choice::Doubtful if desk.people.is_within_limits(sender) => {
            desk.out.say(sender, notice::which_again())
        }
        Choice::Doubtful => return,
        Choice::OwnMessage => match take_text() {
            Some(typed) if typed.verb.is_none() => {
                messages::own_message(desk, sender, typed.text.trim().into(), None)
            }
            _ => desk.out.say(sender, notice::dropped_held()),
        },
        Choice::Query(code) => match desk
            .queries
            .get(code)
            .zip(take_text())
            .map(|(query, typed)| reader.respond_to(query, &typed))
        {
            Some(Intent::Respond(query, response)) => responses::respond(desk, *query, *response),
            Some(Intent::Refused(reason)) => desk.people.hint(sender, reason),
            _ => desk.people.hint(sender, notice::query_set_aside(code)),
        },
    }
    ask_which(desk, sender);
}

/// They may have sent again, this time with its code, a text that was being held.
pub(super) fn drop_if_sent_again(desk: &Desk, reader: &Reader, query: &Query, response: &Response) {
    let is_same = |held: &HeldText| {
        let earlier = reader.response(&held.typed, query);
        held.options.contains(&query.code())
            && (earlier.kind, &earlier.text) == (response.kind.clone(), &response.text)
    };
    desk.people.update(&response.by, |person| person.drop_texts(is_same));
}

/// Asks about the newest text that is being held, if there is one.
fn ask_which(desk: &Desk, sender: &Address) {
    let person = desk.people.get(sender);
    let Some(held @ HeldText { typed, options, .. }) = person.held().last() else { return };
    let queries: Vec<_> = options.iter().map(|code| desk.queries.get_for(sender, *code)).collect();
    let mut labels = labels::distinct(&Vec::from_iter(queries.iter().flatten())).into_iter();
    let lines = queries.iter().zip(options).zip(1_usize..).map(|((query, code), number)| {
        let label = query.as_ref().and_then(|_| labels.next()).unwrap_or_else(|| "…".to_owned());
        match query.as_ref().is_some_and(Query::is_open) {
            true => notice::which_option(number, *code, label),
            false => notice::which_option_ended(number, *code, label),
        }
    });
    if command::looks_like_one(&typed.text) {
        desk.out.say(sender, notice::maybe_a_command());
    } else if away_reply::is_one(&typed.text, person.away_texts()) {
        desk.out.say(sender, notice::away_reply());
    }
    let text = typed
        .verb
        .map_or_else(|| format!("“{}”", excerpt(&typed.text)).into(), |_| notice::your_command());
    let question = Chat::new(sender, notice::which(text, Text::lines(lines)));
    desk.out.chat(Chat { list: Some(held.fingerprint()), ..question });
    desk.people.update(sender, |person| person.was_asked_which(desk.now));
}
