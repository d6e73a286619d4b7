//! Text that may or may not be an answer is kept, and its writer is asked what it was for.

use handraise_xmpp::Code;
use jiff::SignedDuration;

use super::{
    Desk,
    matching::{MAX_OPTIONS, may_be_away_reply},
};
use crate::{
    intent::{Choice, Response, command, mention},
    notice,
    person::{Held, Person, Words},
    query::{self, Query},
};

/// Past this many unsettled texts the writer is probably a bot, and is no longer asked.
const MAX_HELD: usize = 5;
const HELD_FOR: SignedDuration = SignedDuration::from_hours(24);

impl Desk<'_> {
    pub(super) fn forget_old_held(&self, person: &mut Person) {
        person.held.retain(|held| self.now.duration_since(held.at) < HELD_FOR);
    }

    pub(super) fn hold(&mut self, person: &mut Person, words: Words, options: Vec<Code>) {
        if let Some(at) = person.held.iter().position(|held| words.corrects(&held.words)) {
            let mut held = person.held.remove(at);
            (held.words.text, held.words.decision, held.words.verb) =
                (words.text, words.decision, words.verb);
            held.words.private |= words.private;
            person.held.push(held);
        } else if may_be_away_reply(person, &words)
            && let Some(at) = person.held.iter().position(|held| held.words.text == words.text)
        {
            // A client that answers every message would otherwise fill all the places.
            let is_same_list = at + 1 == person.held.len() && person.held[at].options == options;
            person.held.remove(at);
            person.held.push(Held { at: words.delayed.unwrap_or(self.now), words, options });
            if !person.allowance.turn_away(self.now) {
                person.asked_which = is_same_list.then_some(self.now);
                return;
            }
        } else if person.held.len() < MAX_HELD {
            person.held.push(Held { at: words.delayed.unwrap_or(self.now), words, options });
        } else if !self.turn_away(person, notice::holding_too_much()) {
            return;
        }
        self.ask_which(person);
    }

    pub(super) fn choice_by_number(&self, person: &Person, text: &str) -> Option<Choice> {
        let held = person.held.last()?;
        let number = mention::number(text).filter(|&n| n <= MAX_OPTIONS)?;
        let is_fresh = person.asked_which.is_some_and(|asked| {
            self.possible(person, self.now).iter().all(|query| query.opened <= asked)
        });
        Some(match usize::checked_sub(number, 1) {
            _ if !is_fresh => Choice::Doubtful,
            None => Choice::OwnMessage,
            Some(index) => {
                held.options.get(index).map_or(Choice::Doubtful, |&code| Choice::Query(code))
            }
        })
    }

    pub(super) fn settle(&mut self, person: &mut Person, choice: Choice, private: bool) {
        let Some(mut held) = person.held.pop() else { return };
        held.words.private |= private;
        match choice {
            Choice::Query(code) => {
                match self.query(code).map(|own| self.permit(&person.jid, &own).map(|()| own)) {
                    Some(Ok(query)) => {
                        let response =
                            Response::from_chat(held.words, &person.jid, &query, self.rules);
                        self.respond(person, query, response);
                    }
                    Some(Err(reason)) => self.nudge(person, reason),
                    None => self.nudge(person, notice::query_set_aside(code)),
                }
            }
            Choice::OwnMessage if held.words.verb.is_some() => {
                self.say(&person.jid, notice::dropped_held())
            }
            Choice::OwnMessage => self.own_message(person, &held.words.text, None),
            Choice::Doubtful => {
                person.held.push(held);
                if !self.is_within_limits(person) {
                    return;
                }
                self.say(&person.jid, notice::which_again());
            }
        }
        self.ask_which(person);
    }

    /// Asks about the newest text being held, if there is one.
    fn ask_which(&mut self, person: &mut Person) {
        let Some(held) = person.held.last() else { return };
        let options: Vec<_> =
            held.options.iter().map(|&code| self.query_for(&person.jid, code)).collect();
        let mut labels = query::labels(&options.iter().flatten().collect::<Vec<_>>()).into_iter();
        let lines = options.iter().zip(&held.options).zip(1..).map(
            |((query, code), number): (_, usize)| {
                let is_open = query.as_ref().is_some_and(Query::is_open);
                let line = if is_open { notice::which_option } else { notice::which_option_ended };
                line(
                    number,
                    code,
                    query.as_ref().and_then(|_| labels.next()).unwrap_or_else(|| "…".to_owned()),
                )
            },
        );
        let lines = lines.collect::<Vec<_>>().join("\n");
        let text = match held.words.verb {
            Some(_) => notice::your_command(),
            None => format!("“{}”", notice::excerpt(&held.words.text)),
        };
        if command::looks_like_one(&held.words.text) {
            self.say(&person.jid, notice::maybe_a_command());
        }
        if may_be_away_reply(person, &held.words) {
            self.say(&person.jid, notice::away_reply());
        }
        self.say(&person.jid, notice::which(text, lines));
        person.asked_which = Some(self.now);
    }
}
