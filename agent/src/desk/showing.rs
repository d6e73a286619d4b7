//! What a console shows of a person's own queries: the queue, the history, and one in full.
//! Nothing is changed here, and each result fits one stanza.

use handraise_xmpp::{
    BareJid, Code,
    card::{Card, Happening, Kind},
    console::{self, Detail, Line, Page, Roster, Voice},
    saved::Saved,
    text,
};

use super::{Desk, consoles::Served};
use crate::{
    notice,
    query::Query,
    saved::Sought,
    store::{Listing, Place},
    team::Team,
    transcript::{Entry, Source},
};

const PAGE_CARDS: usize = 200;
const SEARCH_CARDS: usize = 50;
/// A page takes no further card past this size.
const PAGE_BYTES: usize = 128 * 1024;
/// How many queries one search request goes through, so that it holds nobody else up.
const SEARCHED: usize = 2_000;
const SEARCH_WORDS: usize = 12;
const LINES: usize = 400;
const LINE_BYTES: usize = 4 * 1024;
const LINES_BYTES: usize = 80 * 1024;
const HISTORY: usize = 200;
const SUGGESTIONS: usize = 3;
const SUGGESTIONS_BYTES: usize = 40 * 1024;
/// How many of a person's open queries are compared with the one on show.
const COMPARED: usize = 200;
const ROSTER: usize = 500;

impl Desk<'_> {
    pub(super) fn list(&self, person: &BareJid, after: Option<&str>) -> Served<Page> {
        let codes =
            self.records.put_to(person, Listing::Open { after: place(after)? }, PAGE_CARDS + 1);
        let queries = codes.into_iter().filter_map(|code| self.query(code));
        let mut page = self.page(person, queries, PAGE_CARDS);
        // Its talk goes on after the query has ended.
        let talk = self.person(person).talk.and_then(|talk| self.query_for(person, talk.query));
        if page.next.is_none()
            && let Some(query) = talk.filter(|query| !query.is_open())
        {
            let card = query.card(person, self.has_model());
            page.cards.extend(
                (console::size(&card) + console::size(&page) < 2 * PAGE_BYTES - 8192)
                    .then_some(card),
            );
        }
        Ok(page)
    }

    pub(super) fn search(
        &self,
        person: &BareJid,
        text: &str,
        (team, kind): (Option<&str>, Option<&str>),
        after: Option<&str>,
    ) -> Served<Page> {
        let text = text.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(SEARCH_WORDS).collect();
        let hints: Vec<_> = words.iter().copied().chain(team).chain(kind).collect();
        let (codes, rest) = self.records.sift(person, place(after)?, &hints, SEARCHED);
        // Only what is on their own card counts, or a search would tell of others' private words.
        let fits = |query: &Query| {
            let card = query.card(person, self.has_model());
            let text = searchable(&card);
            team.is_none_or(|team| team == card.team)
                && kind.is_none_or(|kind| kind == card.kind)
                && words.iter().all(|word| text.contains(word))
        };
        let found = codes.into_iter().filter_map(|code| self.query_for(person, code)).filter(fits);
        let page = self.page(person, found, SEARCH_CARDS);
        Ok(Page { next: page.next.or(rest.map(|rest| rest.to_string())), ..page })
    }

    fn page(&self, person: &BareJid, queries: impl Iterator<Item = Query>, most: usize) -> Page {
        let (mut page, mut bytes, mut last) = (Page { cards: Vec::new(), next: None }, 0, None);
        for (count, query) in queries.enumerate() {
            let may_see = self.access().to_query(person, &query).is_ok();
            let card = may_see.then(|| query.card(person, self.has_model()));
            bytes += card.as_ref().map_or(0, console::size);
            if count == most || bytes > PAGE_BYTES && last.is_some() {
                page.next = last.as_ref().map(Place::to_string);
                break;
            }
            last = Some(Place::of(&query));
            page.cards.extend(card);
        }
        page
    }

    pub(super) fn detail(&self, person: &BareJid, query: &Query) -> Detail {
        let (lines, is_cut) = self.lines(person, query).unzip();
        let mut history = self.records.history(query.code);
        history.drain(..history.len().saturating_sub(HISTORY));
        let call = query.guarded_call().filter(|_| query.is_open());
        let fields =
            call.and_then(|call| Some(self.rules.tool(&call.tool)?.schema.fields(&call.arguments)));
        Detail {
            lines,
            is_cut: is_cut.unwrap_or(false),
            history: history.into_iter().map(Happening::from).collect(),
            recipients: if query.is_own() { Vec::new() } else { rosters(self.recipients(query)) },
            fields: fields.unwrap_or_default(),
            suggestions: self.suggestions(person, query),
            similar: self.similar(person, query),
        }
    }

    /// Whole, since one may be sent as it is. So a long one leaves no room for others.
    fn suggestions(&self, person: &BareJid, query: &Query) -> Vec<Saved> {
        let team = self.rules.team(query.team_of(person)).filter(|_| query.answered_by().is_none());
        let close = team.map(|team| {
            self.close_answers(&team.name, &query.question, query.meaning.as_ref(), SUGGESTIONS)
        });
        let mut bytes = 0;
        let fits = |saved: &Saved| {
            bytes += console::size(saved);
            bytes < SUGGESTIONS_BYTES
        };
        close.into_iter().flatten().filter(fits).collect()
    }

    fn similar(&self, person: &BareJid, query: &Query) -> Vec<Code> {
        let is_plain = |query: &Query| {
            query.is_open()
                && query.question.kind == Kind::Question
                && !query.is_own()
                && query.taken_over_by.is_none()
        };
        if !is_plain(query) {
            return Vec::new();
        }
        let sought = Sought::new(&query.question.text, query.meaning.as_ref());
        let resembles = |other: &Query| {
            other.code != query.code
                && is_plain(other)
                && other.team_of(person) == query.team_of(person)
                && sought.resembles(&Sought::new(&other.question.text, other.meaning.as_ref()))
        };
        let others = self.load(person, COMPARED).into_iter().filter_map(|code| self.query(code));
        others.filter(resembles).map(|other| other.code).collect()
    }

    /// The conversation for as long as they had the query, less what other teams were asked and
    /// said, and whether its start is left out.
    fn lines(&self, person: &BareJid, query: &Query) -> Option<(Vec<Line>, bool)> {
        let conversation = self.conversation(&query.conversation);
        let talk = conversation
            .takeover
            .as_ref()
            .filter(|talk| talk.by == *person && talk.query == query.code);
        let sees_all = self.access().sees_conversation(person, query);
        let from = if sees_all { query.entries.start } else { talk?.from };
        let until = match query.is_holder(person) {
            _ if talk.is_some() => conversation.length,
            true if query.is_open() => conversation.length,
            true => query.entries.end,
            false => query.opened_at_entry,
        };
        let first = from.max(until.saturating_sub(LINES as u64));
        let entries = self.records.entries(&query.conversation, first..until);
        let mut lines: Vec<_> =
            entries.iter().flat_map(|entry| lines_of(entry, &query.user)).collect();
        lines.retain(|line| sees_all || matches!(line.voice, Voice::User | Voice::Expert));
        let is_foreign = |line: &Line| match line.voice {
            Voice::Call | Voice::Result => self.rules.teams.iter().any(|team| {
                team.tool_name == line.name
                    && team.name != query.team
                    && !team.members.contains(person)
            }),
            Voice::Expert => !query.asked.iter().any(|asked| asked.person.as_str() == line.name),
            Voice::User | Voice::Model => false,
        };
        lines.retain(|line| !is_foreign(line));
        let private = self.private_words(&conversation);
        for line in lines.iter_mut().filter(|line| matches!(line.voice, Voice::Model | Voice::Call))
        {
            line.text = private.withhold(&line.text, &notice::withheld());
        }
        let mut bytes = 0;
        let left_out = lines.iter().rposition(|line| {
            bytes += console::size(line);
            bytes > LINES_BYTES
        });
        lines.drain(..left_out.map_or(0, |last| last + 1));
        Some((lines, first > from || left_out.is_some()))
    }
}

fn place(after: Option<&str>) -> Served<Option<Place>> {
    after.map(|place| place.parse().map_err(|()| "bad-request")).transpose()
}

fn searchable(card: &Card) -> String {
    let code = card.code.to_string();
    let texts =
        [&code, &card.question, &card.words].into_iter().chain(&card.context).chain(&card.draft);
    let replies = card
        .replies
        .iter()
        .map(|reply| &reply.text)
        .chain(card.notes.iter().map(|note| &note.text));
    let call = card.approval.iter().flat_map(|approval| &approval.call).map(|call| &call.arguments);
    let parts = texts.chain(replies).chain(call).map(String::as_str).chain([card.user.as_str()]);
    parts.collect::<Vec<_>>().join("\n").to_lowercase()
}

pub(super) fn rosters(teams: Vec<&Team>) -> Vec<Roster> {
    let share = ROSTER / teams.len().max(1);
    let roster = |team: &Team| Roster {
        team: team.name.clone(),
        members: team.members.iter().take(share).cloned().collect(),
    };
    teams.into_iter().take(ROSTER).map(roster).collect()
}

fn lines_of(entry: &Entry, user: &BareJid) -> Vec<Line> {
    let line = |voice, name: &str, text: &str| Line {
        voice,
        name: name.to_owned(),
        text: text::clip(text, LINE_BYTES),
    };
    match entry {
        Entry::User(text) => vec![line(Voice::User, user.as_str(), text)],
        Entry::Model(turn) => {
            let said = (!turn.text.is_empty())
                .then(|| line(Voice::Model, "", &notice::unmarked(&turn.text)));
            let calls =
                turn.calls.iter().map(|call| line(Voice::Call, &call.name, &call.arguments));
            said.into_iter().chain(calls).collect()
        }
        Entry::Result { text, repeat, source, .. } => vec![match source {
            Source::Tool => line(Voice::Result, &repeat.name, text),
            Source::Private | Source::Offer => {
                line(Voice::Result, &repeat.name, &notice::was_private())
            }
            Source::Person(by) => {
                line(Voice::Expert, by.as_str(), text.split_once('\n').unwrap_or_default().1)
            }
        }],
    }
}
