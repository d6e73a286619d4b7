//! Text that may or may not be an answer is kept, and its writer is asked what it was for.

use handraise_xmpp::Code;
use jiff::SignedDuration;

use super::{Desk, matching::MAX_OPTIONS};
use crate::{
    action, mention, notice,
    person::{Held, Person, Words},
};

/// Past this many unsettled texts the writer is probably a bot, and is no longer asked.
const MAX_HELD: usize = 5;
const HELD_FOR: SignedDuration = SignedDuration::from_hours(24);

pub(super) enum Choice {
    Query(Code),
    Own,
    /// A number that is not on the list, or that may be about something newer than the list.
    Doubtful,
}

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
            None => Choice::Own,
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
                if let Some(query) = self.query_put_to(&person.jid, code) {
                    self.take_reply(person, query, held.words, None);
                }
            }
            Choice::Own if held.words.verb.is_some() => {
                self.say(&person.jid, notice::dropped_held())
            }
            Choice::Own => self.own_message(person, &held.words.text),
            Choice::Doubtful => {
                person.held.push(held);
                if !self.admit(person, |_, _| true) {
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
        let options = held.options.iter().filter_map(|&code| self.query(code));
        let lines = options.zip(1..).map(|(query, number): (_, usize)| {
            let line =
                if query.is_open() { notice::which_option } else { notice::which_option_ended };
            line(number, query.code, notice::excerpt(&query.question.text))
        });
        let lines = lines.collect::<Vec<_>>().join("\n");
        let text = match held.words.verb {
            Some(_) => notice::your_command(),
            None => format!("“{}”", notice::excerpt(&held.words.text)),
        };
        if action::looks_like_one(&held.words.text) {
            self.say(&person.jid, notice::maybe_a_command());
        }
        self.say(&person.jid, notice::which(text, lines));
        person.asked_which = Some(self.now);
    }
}
