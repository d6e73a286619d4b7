//! A person takes a message back (XEP-0424). What has not been acted on is undone, and a user who
//! got an answer is told that it no longer stands.

use handraise_xmpp::{BareJid, card::Taken};

use super::Desk;
use crate::{
    history::What,
    intent::Response,
    notice,
    person::{Person, Words},
    query::{About, Query},
};

impl Desk<'_> {
    /// Gives the query as it is afterwards.
    pub(super) fn take_vote_back(&mut self, by: &BareJid, mut query: Query) -> Query {
        let code = query.code;
        query.approval.iter_mut().for_each(|approval| approval.votes.retain(|voter| voter != by));
        self.record(code, What::VoteWithdrawn, Some(by));
        self.say_about(&query, About::Notice, by, notice::took_vote_back(code));
        self.with_conversation(&query.conversation, |desk, conversation| {
            desk.dispatch(conversation, query.clone())
        });
        self.query(code).unwrap_or(query)
    }

    pub(super) fn take_back(&mut self, person: &mut Person, id: &str, words: Words) {
        let by = person.jid.clone();
        if person.held.extract_if(.., |held| held.words.id.as_deref() == Some(id)).count() > 0 {
            return self.nudge(person, notice::dropped_held());
        }
        let query = self.records.replied_to(&by, id).and_then(|code| self.query_for(&by, code));
        let reply = query.as_ref().and_then(|query| query.reply_named(&by, id));
        match reply.map(|reply| reply.taken).zip(query) {
            Some((Taken::Approval, query)) if query.is_open() => {
                drop(self.take_vote_back(&by, query))
            }
            Some((Taken::Answer | Taken::Late | Taken::Addition | Taken::Correction, query)) => {
                // An answer that is corrected to nothing.
                let words = Words { corrects: Some(id.to_owned()), ..words };
                self.respond(person, query, Response::answer(words));
            }
            _ => self.nudge(person, notice::cannot_take_back()),
        }
    }
}
