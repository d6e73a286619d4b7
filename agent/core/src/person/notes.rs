//! The short notes that an agent keeps on a user across conversations.

use handraise_protocol::Address;
use handraise_protocol::text::one_line;
use jiff::Timestamp;

use super::people::People;
use crate::notice::{self, Text};
use crate::text::{numbers, unicode};

/// Past this many, the oldest goes.
const MOST_NOTES: usize = 20;
pub const LONGEST_NOTE: usize = 300;

#[derive(Clone, Debug)]
pub struct UserNote {
    pub text: String,
    pub at: Timestamp,
}

pub(crate) fn add(cx: &People, user: &Address, text: &str) {
    let text = one_line(text);
    cx.update(user, |person| {
        person.notes.retain(|note| note.text != text);
        crate::push_latest(&mut person.notes, UserNote { text, at: cx.now }, MOST_NOTES);
    });
}

/// `!notes` lists them. `!notes delete` takes a note's number, or `all`.
pub(crate) fn command(cx: &People, user: &Address, typed: &str) -> Text {
    let typed = unicode::folded(typed);
    let is_understood = cx.update(user, |person| {
        let which = typed.strip_prefix("delete").map(str::trim);
        let number =
            which.and_then(numbers::number).filter(|at| (1..=person.notes.len()).contains(at));
        match number {
            Some(number) => drop(person.notes.remove(number - 1)),
            None if which == Some("all") => person.notes.clear(),
            None => return typed.is_empty(),
        }
        true
    });
    let lines: Vec<_> = cx.read(user, |person| {
        person
            .notes
            .iter()
            .zip(1..)
            .map(|(note, number)| format!("{number}. {}", note.text))
            .collect()
    });
    let list =
        if lines.is_empty() { notice::no_notes() } else { notice::notes(Text::lines(lines)) };
    Text::lines((!is_understood).then(notice::no_such_note).into_iter().chain([list]))
}
