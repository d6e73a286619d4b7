//! A query's card: what one person may see of it, cut to fit one stanza.

use handraise_protocol::card::{self, Card, Note, Reply, Taken};
use handraise_protocol::text::clip;
use handraise_protocol::{Address, MAX_TEXT};

use super::approval::Approval;
use super::form::Form;
use super::route::{Asked, Delivery};
use super::{Content, Query};
use crate::access::Access;
use crate::rules::{guard::Editable, tool};

/// What a card's context, its replies and its notes may each take of a stanza.
const CARD_CONTEXT: usize = 16 * 1024;
const CARD_REPLIES: usize = 48 * 1024;
const CARD_NOTES: usize = 24 * 1024;
const CARD_HOLDERS: usize = 20;

pub fn card_of(
    query: &Query,
    viewer: &Address,
    access: Access,
    taken_over_by: Option<Address>,
) -> Card {
    let Content { question, words, notes, .. } = &query.content;
    let note =
        |note: &Note| Note { text: clip(&note.text, CARD_NOTES / notes.len()), ..note.clone() };
    // Whoever looks must be able to tell whether they are one of the holders.
    let own = query.asked_of(viewer).filter(|asked| query.is_held_by(asked));
    let others = query.holders().filter(|asked| asked.person != *viewer);
    let holders: Vec<_> = own.into_iter().chain(others).take(CARD_HOLDERS).collect();
    let person = |asked: &&Asked| asked.person.clone();
    Card {
        code: query.code,
        revision: query.revision,
        kind: question.kind.name().as_str().to_owned(),
        team: query.team_of(viewer).to_owned(),
        user: query.user().clone(),
        question: clip(&question.text, MAX_TEXT),
        context: question.context.as_deref().map(|context| clip(context, CARD_CONTEXT)),
        options: question.options().to_vec(),
        form: question.form().map(Form::fields).unwrap_or_default(),
        draft: question.draft.clone(),
        recommendation: question.recommendation.clone(),
        approval: query.approval().map(approval_on_card),
        words: clip(words, MAX_TEXT - CARD_NOTES * usize::from(!notes.is_empty())),
        urgency: question.urgency,
        relay: query.relay,
        takes_private: query.takes_private(access.0.has_model()),
        opened: query.opened,
        deadline: query.deadline,
        end: query.end.clone(),
        replies: replies_for(query, viewer),
        for_person: question.for_person,
        via: query.origin.via.clone(),
        holders: holders.iter().map(person).collect(),
        seen_by: holders
            .iter()
            .filter(|asked| asked.delivery == Delivery::Seen)
            .map(person)
            .collect(),
        claim: query.route.claim.clone().filter(|_| query.is_open()),
        paused: query.is_open() && query.route.pause.is_some(),
        taken_over_by,
        notes: notes.iter().map(note).collect(),
        is_saved: query.saved_as.is_some(),
        is_erased: query.is_erased,
        user_name: None,
        user_messages: query.content.user_messages,
        run: query.content.run.clone().map(|run| {
            let sees_results =
                access.sees_conversation(viewer, query.team_of(viewer), query.user());
            card::Run { text: if sees_results { run.text } else { String::new() }, ..run }
        }),
    }
}

/// Someone else's private reply has no text, and their unused one is left out.
fn replies_for(query: &Query, viewer: &Address) -> Vec<Reply> {
    let visible: Vec<_> = query
        .replies()
        .iter()
        .filter(|reply| reply.by == *viewer || reply.taken != Taken::Unused)
        .collect();
    let share = CARD_REPLIES / visible.len().max(1);
    let shown = |reply: &Reply| {
        let words = if reply.private && reply.by != *viewer { "" } else { &reply.text };
        let agent =
            reply.agent.as_ref().map(|source| card::Source { witnesses: Vec::new(), ..*source });
        Reply { text: clip(words, share), agent, ..reply.clone() }
    };
    visible.into_iter().map(shown).collect()
}

fn approval_on_card(approval: &Approval) -> card::Approval {
    card::Approval {
        quorum: approval.quorum,
        votes: approval.votes.clone(),
        call: approval.call().map(|call| card::Call {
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
    }
}

/// The texts of a card that a search goes through, in lower case.
pub fn searchable(card: &Card) -> String {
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

/// The same for all of a query, whoever may see it. The store narrows a search down by this.
pub fn all_searchable(query: &Query) -> String {
    let Content { question, words, notes, replies, .. } = &query.content;
    let own = [query.code.to_string(), query.user().to_string()];
    let arguments = query.guarded_call().map(|call| tool::show(call.current_arguments()));
    let texts = own
        .iter()
        .chain([&question.text, words])
        .chain(&question.context)
        .chain(&question.draft)
        .chain(&arguments);
    let texts = texts
        .chain(replies.iter().map(|reply| &reply.text))
        .chain(notes.iter().map(|note| &note.text));
    texts.map(String::as_str).collect::<Vec<_>>().join("\n").to_lowercase()
}
