//! A query's card: what one person may see of it.

use handraise_xmpp::{
    BareJid, MAX_TEXT,
    card::{self, Card, Note, Reply, Taken},
    text,
};

use super::Query;
use crate::{
    guard::Editable,
    route::{Asked, Reach},
    tool,
};

/// What a card's context, and all its replies together, may take of a stanza.
const CARD_CONTEXT: usize = 16 * 1024;
const CARD_REPLIES: usize = 48 * 1024;
const CARD_NOTES: usize = 24 * 1024;
const CARD_HOLDERS: usize = 20;

impl Query {
    /// The query as one of the people asked may see it, cut to fit one stanza.
    pub fn card(&self, viewer: &BareJid, has_model: bool) -> Card {
        let visible: Vec<_> =
            self.replies.iter().filter(|r| r.by == *viewer || r.taken != Taken::Unused).collect();
        let share = CARD_REPLIES / visible.len().max(1);
        let replies = visible.into_iter().map(|reply| {
            let words = if reply.private && reply.by != *viewer { "" } else { &reply.text };
            let agent = reply
                .agent
                .as_ref()
                .map(|source| card::Source { witnesses: Vec::new(), ..*source });
            Reply { text: text::clip(words, share), agent, ..reply.clone() }
        });
        let note = |note: &Note| Note {
            text: text::clip(&note.text, CARD_NOTES / self.notes.len()),
            ..note.clone()
        };
        // Whoever looks must be able to tell whether they are one.
        let mut holders: Vec<_> = self.holders().collect();
        holders.sort_by_key(|asked| asked.person != *viewer);
        holders.truncate(CARD_HOLDERS);
        let person = |asked: &&Asked| asked.person.clone();
        Card {
            code: self.code,
            revision: self.revision,
            kind: self.question.kind.as_str().to_owned(),
            team: self.team_of(viewer).to_owned(),
            user: self.user.clone(),
            question: text::clip(&self.question.text, MAX_TEXT),
            context: self.question.context.as_deref().map(|c| text::clip(c, CARD_CONTEXT)),
            options: self.question.options.clone(),
            draft: self.question.draft.clone(),
            recommendation: self.question.recommendation.clone(),
            approval: self.approval.as_ref().map(|approval| card::Approval {
                quorum: approval.quorum,
                votes: approval.votes.clone(),
                call: approval.call.as_ref().map(|call| card::Call {
                    id: call.id.clone(),
                    tool: call.tool.clone(),
                    arguments: tool::show(call.current_arguments()),
                    reason: call.reason.clone(),
                    steps: call.steps.clone(),
                }),
                editable: match &approval.editable {
                    Editable::Everything => None,
                    Editable::Only(names) => Some(names.clone()),
                },
                edit: approval.edit.clone(),
            }),
            words: text::clip(
                &self.words,
                MAX_TEXT - CARD_NOTES * usize::from(!self.notes.is_empty()),
            ),
            urgency: self.question.urgency,
            relay: self.relay,
            takes_private: self.takes_private(has_model),
            opened: self.opened,
            deadline: self.deadline,
            end: self.end.clone(),
            replies: replies.collect(),
            for_person: self.question.for_person,
            via: self.via.clone(),
            holders: holders.iter().map(person).collect(),
            seen_by: holders
                .iter()
                .filter(|asked| asked.reach == Reach::Seen)
                .map(person)
                .collect(),
            claim: self.route.claim.clone().filter(|_| self.is_open()),
            paused: self.is_open() && self.route.stop.is_some(),
            taken_over_by: self.taken_over_by.clone(),
            notes: self.notes.iter().map(note).collect(),
            is_saved: self.saved_as.is_some(),
            is_erased: self.is_erased,
        }
    }
}
