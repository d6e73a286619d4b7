//! Notes that experts leave each other on a query. No user and no model is ever shown one.

use handraise_protocol::console::Comment;
use handraise_protocol::{Address, text::clean};

use super::{Query, actions::Acted, queries::Queries};
use crate::{notice, text::quote};

const MAX_COMMENT: usize = 2 * 1024;
/// All of a query's comments together. They are always shown whole.
const MAX_COMMENTS: usize = 12 * 1024;
/// What a comment takes besides its text.
const OVERHEAD: usize = 128;

/// The user may be on the team too, and is shown none.
pub(crate) fn seen_by<'q>(query: &'q Query, person: &Address) -> &'q [Comment] {
    if person == query.user() { &[] } else { &query.content.comments }
}

pub(crate) fn add(cx: &Queries, mut query: Query, by: &Address, text: &str) -> Acted {
    let text = clean(text.trim()).into_owned();
    let size: usize = query.content.comments.iter().map(|own| own.text.len() + OVERHEAD).sum();
    if query.is_erased || by == query.user() {
        return Err(notice::nothing_asked());
    } else if !(1..=MAX_COMMENT).contains(&text.len()) {
        return Err(notice::comment_too_long());
    } else if size + text.len() > MAX_COMMENTS {
        return Err(notice::too_many_replies(query.code));
    }
    let readers = query.holders().filter(|asked| asked.is_in_chat() && query.is_open());
    for asked in readers.filter(|asked| ![by, query.user()].contains(&&asked.person)) {
        cx.say_about(&query, &asked.person, notice::comment(by, query.code, quote(&text)));
    }
    query.content.comments.push(Comment { by: by.clone(), at: cx.now, text });
    cx.save(query);
    Ok(notice::done())
}
