//! Whole conversations, for an agent's reviewers and for `handraise conversations`.

use std::collections::BTreeMap;

use handraise_protocol::console;
use handraise_protocol::quality::{
    Asks, Case, ConversationPage, ConversationRow, Expectation, Quality, RatedLine, Rating,
    Reading, ReviewedConversation,
};
use handraise_protocol::{Address, ConversationId};
use jiff::Timestamp;

use super::{Served, Viewer, detail};
use crate::conversation::replying::{self, Confidences};
use crate::conversation::tally::TallyChange;
use crate::model::transcript::{Entry, ResultSource};
use crate::model::{prompt, tools};
use crate::notice;
use crate::rules::Rules;

const PAGE: usize = 50;
const LAST_PAGE: usize = 100 * PAGE;
const ENTRIES: usize = 400;
/// How much of a stanza the lines may take, and the case beside them.
const LINES_BYTES: usize = 128 * 1024;
const CASE_BYTES: usize = 64 * 1024;

pub trait ReviewRecords {
    /// This agent's figures. The tokens have no cost yet.
    fn quality(&self, since: Timestamp) -> Quality;
    /// The conversations that are not erased: the unhelpful ones and then the others, each the newest first.
    fn conversations_to_review(&self, most: usize) -> Vec<ConversationRow>;
    fn conversation_record(&self, id: &str, most_entries: usize) -> Option<ConversationRecord>;
}

pub struct ConversationRecord {
    pub row: ConversationRow,
    /// The latest of its entries, each with its position.
    pub entries: Vec<(u64, Entry)>,
    pub is_cut: bool,
    /// The private results in the user's transcript shortly before `entries`, which the model may repeat.
    pub earlier_private: Vec<Entry>,
    pub ratings: BTreeMap<u64, Rating>,
    pub readings: Vec<Reading>,
}

impl ConversationRecord {
    pub fn view(self, rules: &Rules) -> ReviewedConversation {
        self.view_without(rules, Confidences::new(rules))
    }

    /// It shows no private answer, nor a word-for-word repeat of one. `confidences` has those that
    /// are known from elsewhere.
    fn view_without(self, rules: &Rules, mut confidences: Confidences) -> ReviewedConversation {
        let case = self.case(rules).and_then(|case| serde_json::to_string(&case).ok());
        let Self { row, entries, is_cut, earlier_private, mut ratings, readings } = self;
        let (private, mut lines) = (rules.render(&notice::was_private()), Vec::new());
        for entry in earlier_private.iter().chain(entries.iter().map(|(_, entry)| entry)) {
            // A saved answer is kept from other teams, but the user was given it.
            if let Entry::Result { text, repeat, source: ResultSource::Private, .. } = entry
                && repeat.name != tools::USE_SAVED
            {
                confidences.add(rules, text.split_once('\n').unwrap_or_default().1);
            }
        }
        for (position, entry) in &entries {
            for mut line in detail::lines_of(entry, &row.user, &private) {
                if matches!(line.voice, console::Voice::Model | console::Voice::Call) {
                    line.text = confidences.withhold(&line.text);
                }
                lines.push(RatedLine { line, rating: ratings.remove(position) });
            }
        }
        ReviewedConversation { row, lines, is_cut, readings, case }
    }

    /// The case in which the user says the same, tools and experts answer the same, and what
    /// happened is expected. It holds no private answer.
    pub fn case(&self, rules: &Rules) -> Option<Case> {
        let team_with = |tool: &str| rules.teams.iter().find(|team| team.tool_name == tool);
        // An MCP server's tools are not in the config, and a model may make up a name.
        let has_run = |name: &str| {
            self.entries.iter().any(|(_, entry)| {
                matches!(entry, Entry::Result { text, repeat, .. }
                    if repeat.name == name && !prompt::is_unknown_tool(text))
            })
        };
        let is_tool = |name: &str| {
            rules.tool(name).is_some()
                || name != replying::REVIEW && !tools::is_taken(rules, name) && has_run(name)
        };
        let (mut case, mut expect) = (Case::default(), Expectation::default());
        for (_, entry) in &self.entries {
            match entry {
                Entry::User(content) => case.say.push(content.text_for_people().into_owned()),
                Entry::Model(turn) => {
                    for call in &turn.calls {
                        if let Some(team) = team_with(&call.name) {
                            expect.asks.get_or_insert_with(|| Asks::Team(team.name.clone()));
                        } else if is_tool(&call.name) {
                            expect.calls.get_or_insert_with(|| call.name.clone());
                        }
                    }
                }
                Entry::Result { text, repeat, source: ResultSource::Tool, .. } => {
                    match team_with(&repeat.name).map(|team| (team, text.split_once('\n'))) {
                        Some((team, Some((_, answer)))) => {
                            case.experts
                                .entry(team.name.clone())
                                .or_insert_with(|| answer.to_owned());
                        }
                        None if is_tool(&repeat.name) => {
                            case.tools
                                .entry(repeat.name.clone())
                                .or_insert_with(|| text.as_str().into());
                        }
                        _ => {}
                    }
                }
                Entry::Result { .. } => {}
            }
        }
        expect.asks.get_or_insert(Asks::Anyone(false));
        let name = format!("conversation {}", self.row.id);
        (!case.say.is_empty() && !self.is_cut).then_some(Case { name, expect, ..case })
    }
}

pub(crate) fn list(cx: &Viewer, skip: usize) -> Served<ConversationPage> {
    cx.access.is_reviewer(cx.person).then_some(()).ok_or("forbidden")?;
    let skip = skip.min(LAST_PAGE);
    let all = cx.records.conversations_to_review(skip + PAGE + 1);
    let has_more = all.len() > skip + PAGE && skip < LAST_PAGE;
    let rows = all
        .into_iter()
        .skip(skip)
        .take(PAGE)
        .filter(|row| cx.access.may_review(cx.person, &row.user));
    Ok(ConversationPage { rows: rows.collect(), has_more })
}

/// The user of a conversation that this person may review.
pub(crate) fn user_of(cx: &Viewer, id: &str) -> Served<Address> {
    record(cx, id, 0).map(|record| record.row.user)
}

fn record(cx: &Viewer, id: &str, most_entries: usize) -> Served<ConversationRecord> {
    cx.access.is_reviewer(cx.person).then_some(()).ok_or("forbidden")?;
    let record = cx.records.conversation_record(id, most_entries);
    record.filter(|own| cx.access.may_review(cx.person, &own.row.user)).ok_or("item-not-found")
}

/// Gives the conversation, and the note of this reading, which must be stored with the result.
pub(crate) fn read(cx: &Viewer, id: &str) -> Served<(ReviewedConversation, TallyChange)> {
    let record = record(cx, id, ENTRIES)?;
    let conversation = cx.conversations.get(&ConversationId::Chat(record.row.user.clone()));
    let confidences = replying::private_words(cx.conversations, &conversation);
    let mut view = record.view_without(cx.rules, confidences);
    view.is_cut |= detail::keep_latest(&mut view.lines, LINES_BYTES);
    view.case.take_if(|case| console::size(case) > CASE_BYTES);
    Ok((view, TallyChange::Read { id: id.to_owned(), by: cx.person.clone() }))
}
