//! A person's own queries, as lists: their queue, and a search of those that have ended.

use handraise_protocol::console::{self, Page};

use super::{Served, Viewer};
use crate::notice::{self, Text};
use crate::query::cards::searchable;
use crate::query::queries::{Listing, Place};
use crate::query::{Query, labels};
use crate::text::unicode::unaccented;

const PAGE_CARDS: usize = 200;
const SEARCH_CARDS: usize = 50;
/// A page takes no further card once it is this large.
const PAGE_BYTES: usize = 128 * 1024;
/// How many queries one search request goes through, so that it holds nobody else up.
const SEARCHED: usize = 2_000;
const SEARCH_WORDS: usize = 12;
/// How many of a person's queries are listed in a chat, and how many are looked at to pick those.
const CHAT_LISTED: usize = 20;
const CHAT_LOOKED_AT: usize = 200;

/// A page of their open queries, the newest first.
pub(crate) fn open(cx: &Viewer, after: Option<&str>) -> Served<Page> {
    let codes = cx.queries.records.put_to(
        cx.person,
        Listing::Open { after: place(after)? },
        PAGE_CARDS + 1,
    );
    let mut page = page(cx, codes.into_iter().filter_map(|code| cx.queries.get(code)), PAGE_CARDS);
    // A take-over can go on after its query has ended.
    let talk = cx
        .takeovers
        .by(cx.person)
        .and_then(|takeover| cx.queries.get_for(cx.person, takeover.query()));
    if let Some(query) = talk.filter(|query| page.next.is_none() && !query.is_open()) {
        let card = cx.queries.card(&query, cx.person);
        let fits = console::size(&card) + console::size(&page) < 2 * PAGE_BYTES - 8192;
        page.cards.extend(fits.then_some(card));
    }
    Ok(page)
}

/// A page of their ended queries that have all the words in the text, the latest first.
pub(crate) fn search(
    cx: &Viewer,
    text: &str,
    team: Option<&str>,
    kind: Option<&str>,
    after: Option<&str>,
) -> Served<Page> {
    let text = unaccented(text);
    let mut words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(SEARCH_WORDS)
        .collect();
    if words.is_empty() {
        words.extend(text.split_whitespace().take(SEARCH_WORDS));
    }
    let (codes, rest) = cx.records.search_ended(cx.person, place(after)?, &words, SEARCHED);
    // Only what is on their own card counts, or a search would tell of others' private words.
    let fits = |query: &Query| {
        let card = cx.queries.card(query, cx.person);
        let text = unaccented(&searchable(&card));
        team.is_none_or(|team| team == card.team)
            && kind.is_none_or(|kind| kind == card.kind)
            && words.iter().all(|word| text.contains(word))
    };
    let page = page(
        cx,
        codes.into_iter().filter_map(|code| cx.queries.get_for(cx.person, code)).filter(fits),
        SEARCH_CARDS,
    );
    Ok(Page { next: page.next.or(rest.map(|rest| rest.to_string())), ..page })
}

fn page(cx: &Viewer, queries: impl Iterator<Item = Query>, most: usize) -> Page {
    let (mut page, mut bytes, mut last) = (Page { cards: Vec::new(), next: None }, 0, None);
    for (count, query) in queries.enumerate() {
        let card =
            cx.queries.permit(cx.person, &query).ok().map(|()| cx.queries.card(&query, cx.person));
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

fn place(after: Option<&str>) -> Served<Option<Place>> {
    after.map(|place| place.parse().map_err(|()| "bad-request")).transpose()
}

/// What waits for their answer, as lines for a chat. The most pressing is first.
pub(crate) fn queue_in_chat(cx: &Viewer) -> Vec<Text> {
    let codes = cx.queries.records.put_to(cx.person, Listing::MostPressing, CHAT_LOOKED_AT);
    let mut queries: Vec<_> =
        codes.into_iter().filter_map(|code| cx.queries.get_for(cx.person, code)).collect();
    queries.retain(|query| query.is_holder(cx.person));
    queries.sort_by_key(Query::precedence);
    let listed: Vec<_> = queries.iter().take(CHAT_LISTED).collect();
    let line = |(query, label): (&&Query, String)| {
        let claim = query.route().claim.as_ref().map(|claim| notice::status_claimed(&claim.by));
        Text::sentences(
            [notice::status_asked(query.code(), cx.queries.time_left(query), label)]
                .into_iter()
                .chain(claim),
        )
    };
    let more = (queries.len() > CHAT_LISTED).then(notice::status_more);
    listed.iter().zip(labels::distinct(&listed)).map(line).chain(more).collect()
}
