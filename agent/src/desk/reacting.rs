//! A person reacts to a query (XEP-0444). A client sends their whole set of reactions each time,
//! so only what has been added to it, or taken out, counts.

use handraise_xmpp::{card::Taken, incoming::Message};

use super::Desk;
use crate::{
    intent::{Response, command},
    notice,
    person::{Person, Words},
    query::Query,
};

/// The reactions that say yes or no. No other may close a query.
const VERDICTS: [char; 2] = ['👍', '👎'];
/// More reactions, and longer ones, than any client sends.
const MAX_REACTIONS: usize = 32;
const LONGEST_REACTION: usize = 64;

impl Desk<'_> {
    pub(super) fn react(
        &mut self,
        person: &mut Person,
        mut query: Query,
        message: &Message,
        added: &[String],
    ) {
        let by = person.jid.clone();
        if let Some(asked) = query.asked_mut(&by) {
            let kept = message.reactions.iter().filter(|own| own.len() <= LONGEST_REACTION);
            asked.reactions = kept.take(MAX_REACTIONS).cloned().collect();
        }
        self.save_query(query.clone());
        let query = self.query(query.code).unwrap_or(query);
        let verdicts: String =
            added.iter().filter(|own| own.contains(VERDICTS)).map(String::as_str).collect();
        let claim = added.iter().find(|own| command::is_claim(own) && !query.is_own());
        let vote =
            query.replies.iter().rfind(|reply| reply.by == by && reply.taken == Taken::Approval);
        let has_dropped_vote = query.is_open()
            && query.has_voted(&by)
            && vote.is_some_and(|vote| vote.text.contains(VERDICTS))
            && !message.body.contains(VERDICTS);
        let text = match claim {
            _ if has_dropped_vote => return drop(self.take_vote_back(&by, query)),
            _ if !verdicts.is_empty() => verdicts,
            Some(claim) => claim.clone(),
            None if added.is_empty() => return,
            None => return self.nudge(person, notice::reaction_unclear(query.code)),
        };
        let response =
            Response::from_chat(Words { text, ..Words::of(message) }, &by, &query, self.rules);
        self.respond(person, query, response);
    }
}
