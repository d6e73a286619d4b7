//! What people wrote is erased when they or the operator ask, or when it has been kept long enough.
//! A query's history is never erased.

use handraise_protocol::{Address, Code};

use super::Desk;
use super::event::Subtask;
use super::quarantine::{self, Subject};
use crate::{conversation::cancelling, query::lifecycle, rules::signed};

/// How many records of each kind one event erases for their age.
const PRUNED_AT_ONCE: usize = 200;

/// Erases all of a user's conversations with this agent. It returns false, and changes nothing,
/// while a tool runs for them, since people must still be told how that ends.
pub(super) fn forget(desk: &Desk, user: &Address) -> bool {
    let (conversations, ids) = (desk.conversations, desk.records.conversations_of(user));
    if ids.iter().any(|id| conversations.get(id).is_running_a_tool()) {
        return false;
    }
    ids.iter().for_each(|id| {
        conversations.update(id, |conversation| cancelling::forget(conversations, conversation))
    });
    desk.records.queries_of(user).into_iter().for_each(|code| erase_query(desk, code));
    desk.people.forget(user);
    if user.is_in_web_chat() {
        // It would be kept as a line of the chat that has just been erased.
        desk.out.unsay(user);
    }
    desk.changes.borrow_mut().forgotten = Some(user.clone());
    true
}

pub(super) fn erase_query(desk: &Desk, code: Code) {
    match desk.queries.get(code) {
        Some(query) if !query.is_open() => lifecycle::erase(desk.queries, query),
        // It cannot be read, or it is still open because its conversation could not be.
        _ => quarantine::discard(desk, &Subject::Query(code)),
    }
}

/// Erases some of what is older than the operator keeps.
pub(super) fn prune(desk: &Desk) {
    let Some(before) = desk.rules.keep_for.map(|time| desk.now - signed(time)) else { return };
    let (ids, codes) = desk.records.older_than(before, PRUNED_AT_ONCE);
    let people = desk.records.people_older_than(before, PRUNED_AT_ONCE);
    desk.changes.borrow_mut().has_more_to_prune =
        [ids.len(), codes.len(), people.len()].contains(&PRUNED_AT_ONCE);
    desk.then(codes, Subtask::PruneQuery);
    desk.then(ids, |id| Subtask::PruneConversation(id, before));
    desk.then(people, |jid| Subtask::PrunePerson(jid, before));
}
