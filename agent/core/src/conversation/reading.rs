//! The model searches a library, and is shown numbered passages. The runtime, not the model, lists
//! under a reply the ones that it used, so only a passage that it was shown can be cited.

use handraise_protocol::document::{Passage, Search};

use super::conversations::Conversations;
use super::{Conversation, calls, push_latest};
use crate::model::transcript::{Call, Turn, entry_limit};
use crate::model::{prompt, tools};
use crate::notice::{self, Text};
use crate::query::waiter::ModelCall;
use crate::rules::Rules;
use crate::text::{citations, excerpt};

/// How many of a turn's searches go with a query, and how many passages can still be cited.
const SEARCHES_KEPT: usize = 3;
const SOURCES_KEPT: usize = 30;

#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// What the model has searched for in its latest turn.
    pub searches: Vec<Search>,
    /// The passages that it has been shown lately, the oldest first.
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug)]
pub struct Source {
    /// The number by which the model cites it.
    pub number: u32,
    /// Its file, its heading and its link, as the user reads them.
    pub name: String,
    /// Whether the model has neither replied nor asked a team since it was shown this.
    pub is_fresh: bool,
}

impl Reading {
    /// The model starts on a new message. Until then, `!human` takes the last searches with it.
    pub(super) fn start_turn(&mut self) {
        self.searches.clear();
        self.set_aside_fresh();
    }

    /// The passages have led to a reply, or to a question for people.
    pub(super) fn set_aside_fresh(&mut self) {
        self.sources.iter_mut().for_each(|source| source.is_fresh = false);
    }
}

/// The turn that is made for the model before its own, if the agent searches first.
pub(super) fn opening_turn(rules: &Rules, conversation: &Conversation) -> Option<Turn> {
    let turn = &conversation.turn;
    let is_due = rules.searches_first && turn.is_unanswered && turn.rounds == 0;
    is_due.then(|| {
        let arguments = tools::one_argument(tools::QUERY, excerpt_for_search(&turn.words));
        let calls = rules.libraries.iter().map(|library| Call {
            name: library.tool_name.clone(),
            arguments: arguments.clone(),
            ..Call::default()
        });
        Turn { calls: calls.collect(), ..Turn::default() }
    })
}

/// The end of a long message is where its question usually is.
fn excerpt_for_search(words: &str) -> &str {
    &words[words.ceil_char_boundary(words.len().saturating_sub(Search::MAX_TEXT))..]
}

/// Gives the model the result of a search, with as many of its passages as fit in its context.
pub(super) fn show(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    mut search: Search,
) {
    let reading = &mut conversation.reading;
    let first = reading.sources.last().map_or(1, |source| source.number + 1);
    // The calls and the results of the turn's other searches need room too.
    let room = entry_limit(cx.rules.window_bytes.unwrap_or(0)) / cx.rules.libraries.len().max(1);
    let result = loop {
        let result = prompt::search_result(cx.rules, &search, first);
        if result.len() <= room || search.passages.len() <= 1 {
            break result;
        }
        search.passages.pop();
    };
    for (passage, number) in search.passages.iter().zip(first..) {
        let source = Source { number, name: name_of(passage), is_fresh: true };
        push_latest(&mut reading.sources, source, SOURCES_KEPT);
    }
    reading.searches.push(search);
    if reading.searches.len() > SEARCHES_KEPT {
        // What was found says more to an expert than that something else was not.
        let empty = reading.searches.iter().position(|search| search.passages.is_empty());
        reading.searches.remove(empty.unwrap_or(0));
    }
    calls::deliver(cx, conversation, call, result);
}

fn name_of(passage: &Passage) -> String {
    let link = passage.link.as_ref().map(|link| format!(" <{link}>"));
    format!("{}{}", excerpt(&passage.place()), link.unwrap_or_default())
}

/// The model's text with its citations numbered from 1, and under it the list of what they cite. A
/// final reply that cites nothing gets the list of what the model has just read.
pub(super) fn with_sources(
    rules: &Rules,
    reading: &mut Reading,
    text: &str,
    is_final: bool,
) -> Vec<Text> {
    if rules.libraries.is_empty() {
        return vec![text.into()];
    }
    let (mut cited, last) =
        (Vec::<&String>::new(), reading.sources.last().map_or(0, |own| own.number));
    let text = citations::renumber(text, last, |number| {
        let name = &reading.sources.iter().find(|source| source.number == number)?.name;
        Some(1 + position_adding(&mut cited, name))
    });
    let mut read = Vec::new();
    for source in reading.sources.iter().filter(|source| is_final && source.is_fresh) {
        position_adding(&mut read, &source.name);
    }
    let list = if !cited.is_empty() {
        let lines = cited.iter().zip(1..).map(|(name, number)| format!("[{number}] {name}"));
        Some(notice::sources_cited(Text::lines(lines)))
    } else {
        let lines = read.iter().map(|name| format!("- {name}"));
        (!read.is_empty()).then(|| notice::sources_read(Text::lines(lines)))
    };
    if is_final {
        reading.set_aside_fresh();
    }
    [text.into()].into_iter().chain(list).collect()
}

/// Where a name is in the list. It is added if it is not there yet.
fn position_adding<'n>(names: &mut Vec<&'n String>, name: &'n String) -> usize {
    names.iter().position(|own| *own == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    })
}
