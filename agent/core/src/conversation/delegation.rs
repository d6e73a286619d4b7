//! Another agent, or a program, has this agent find an answer. Each such query becomes a
//! conversation of its own. An agent is sent the last word of that conversation. A program is sent
//! nothing, and so can miss nothing: it has a ticket, and comes back for the outcome.

use handraise_protocol::card::{Kind, Relay, Witness};
use handraise_protocol::message::{DelegatedQuery, Verdict};
use handraise_protocol::{Address, Code, ConversationId, MAX_TEXT};
use jiff::Timestamp;

use super::conversations::Conversations;
use super::{Conversation, asking, cancelling, forwarding, model_turn, user_turn};
use crate::model::prompt;
use crate::model::transcript::Entry;
use crate::notice::{self, Text};
use crate::output::Outbound;
use crate::query::approval::ApprovalSubject;
use crate::query::kind::{QueryKind, Question};
use crate::query::lifecycle::NewQuery;
use crate::query::waiter::Waiter;
use crate::rules::guard::Guard;
use crate::rules::team::Team;
use crate::text::unmarked;

/// The most agents that a question passes through.
const MAX_HOPS: usize = 4;

#[derive(Clone, Debug)]
pub struct Delegation {
    /// The code of the asker's query.
    pub query: Code,
    /// The agents that it came through, the asker last.
    pub via: Vec<Address>,
    pub deadline: Timestamp,
    pub question: Question,
    /// Whether the asker has yet to hear anything.
    pub is_owed: bool,
    pub is_withdrawn: bool,
    /// Whether the asker is a program, which comes back for the outcome.
    pub is_ticket: bool,
    /// What there is to send: the model's last reply, the last person's words, and who did what.
    pub models_reply: Option<String>,
    pub persons_words: Option<String>,
    pub witnesses: Vec<Witness>,
    /// Why nobody answered, in case there is nothing else to send.
    pub why_unanswered: Option<String>,
}

impl Delegation {
    fn new(query: Code, via: Vec<Address>, deadline: Timestamp, question: Question) -> Self {
        Self {
            query,
            via,
            deadline,
            question,
            is_owed: true,
            is_withdrawn: false,
            is_ticket: false,
            models_reply: None,
            persons_words: None,
            witnesses: Vec::new(),
            why_unanswered: None,
        }
    }
}

/// Another agent puts a query to this one.
pub(crate) fn accept(cx: &Conversations, agent: &Address, asked: &DelegatedQuery) {
    let id = ConversationId::Delegation { asker: agent.clone(), query: asked.code };
    if cx.get(&id).is_at_work() || asked.deadline <= cx.now {
        return;
    }
    let via: Vec<_> = asked.via.iter().chain([agent]).cloned().collect();
    let admitted = question_in(asked).and_then(|question| {
        admit(cx, &id, &asked.user, &via, &question, &asked.words).map(|()| question)
    });
    let question = match admitted {
        Ok(question) => question,
        Err(text) => {
            let (to, code, witnesses) = (agent.clone(), asked.code, Vec::new());
            return cx.out.send(Outbound::DelegationAnswer {
                to,
                code,
                text,
                verdict: Verdict::Unable,
                witnesses,
            });
        }
    };
    cx.update(&id, |conversation| {
        (conversation.user, conversation.turn.is_unanswered) = (asked.user.clone(), false);
        user_turn::add_words(conversation, &asked.words);
        cx.append(
            conversation,
            Entry::User(prompt::delegated(&question, agent, &asked.words).as_str().into()),
        );
        conversation.delegation =
            Some(Delegation::new(asked.code, via, asked.deadline, question).into());
        match asked.for_person {
            true => forwarding::hand_to_people(cx, conversation),
            false => model_turn::think(cx, conversation),
        }
    });
}

fn question_in(asked: &DelegatedQuery) -> Result<Question, Text> {
    let options = asked.options.iter().map(|option| unmarked(option)).collect();
    Ok(Question {
        kind: QueryKind::named(asked.kind, options).ok_or_else(|| match asked.kind {
            Kind::Form => notice::agents_fill_in_no_forms(),
            _ => notice::agents_cannot_approve(),
        })?,
        text: unmarked(&asked.question),
        context: asked.context.as_deref().map(unmarked),
        urgency: asked.urgency,
        draft: asked.draft.as_deref().map(unmarked),
        recommendation: None,
        for_person: asked.for_person,
    })
}

fn admit(
    cx: &Conversations,
    id: &ConversationId,
    user: &Address,
    via: &[Address],
    question: &Question,
    words: &str,
) -> Result<(), Text> {
    if !cx.access.may_chat(id.peer()) {
        return Err(notice::not_allowed());
    } else if via.len() >= MAX_HOPS || via.contains(&cx.rules.address()) {
        return Err(notice::too_many_hops());
    } else if !question.fits() || words.len() > MAX_TEXT {
        return Err(notice::too_long());
    }
    cx.people.admit_delegation(id, user, || under_way(cx, user))
}

/// The delegations on this user's behalf that have not ended.
pub(crate) fn under_way(cx: &Conversations, user: &Address) -> Vec<ConversationId> {
    let mut ids = cx.people.read(user, |user| user.delegations().to_vec());
    ids.retain(|id| cx.get(id).is_at_work());
    ids
}

/// A program has a question or an approval put to a team, under this code. It fails only past a
/// limit.
pub(crate) fn open_ticket(
    cx: &Conversations,
    asker: &Address,
    code: Code,
    team: &Team,
    question: Question,
    is_approval: bool,
) -> Result<(), Text> {
    let (id, via) =
        (ConversationId::Delegation { asker: asker.clone(), query: code }, vec![asker.clone()]);
    cx.people.admit_delegation(&id, asker, || under_way(cx, asker))?;
    cx.update(&id, |conversation| {
        let delegation = Delegation::new(code, via, Timestamp::MAX, question.clone());
        conversation.delegation = Some(Delegation { is_ticket: true, ..delegation }.into());
        conversation.transcript.began = Some(cx.now);
        let new = match is_approval {
            true => asking::approval(
                cx,
                conversation,
                &Guard::by(team.clone()),
                question,
                ApprovalSubject::Draft,
                Waiter::Ticket,
            ),
            false => asking::question(cx, conversation, team, question, Waiter::Ticket),
        };
        asking::ask_with_code(cx, conversation, code, NewQuery { relay: Relay::Verbatim, ..new });
    });
    Ok(())
}

/// The asker needs no answer any more.
pub(crate) fn withdraw(cx: &Conversations, asker: &Address, query: Code) {
    let id = ConversationId::Delegation { asker: asker.clone(), query };
    if cx.get(&id).delegation.is_some() {
        cx.update(&id, |conversation| {
            conversation
                .delegation
                .iter_mut()
                .for_each(|delegation| delegation.is_withdrawn = true);
            conversation.untold.reports.clear();
            cancelling::cancel_all(cx, conversation);
        });
    }
}

/// Answers the agent that asked, once nothing more is under way.
pub(super) fn answer_if_done(cx: &Conversations, conversation: &mut Conversation) {
    let is_at_work = conversation.is_at_work();
    let Some(delegation) = conversation.delegation.as_mut().filter(|_| !is_at_work) else { return };
    let (reply, words) = (delegation.models_reply.take(), delegation.persons_words.take());
    let witnesses = std::mem::take(&mut delegation.witnesses);
    let was_owed = std::mem::take(&mut delegation.is_owed) && cx.now < delegation.deadline;
    // Once the asker has its answer or has given up, only a person's word is news to it.
    if delegation.is_withdrawn || delegation.is_ticket || witnesses.is_empty() && !was_owed {
        return;
    }
    let (text, verdict) = match (reply, words, witnesses.last()) {
        (Some(reply), ..) => (reply.into(), Verdict::Own),
        (_, Some(words), _) => (words.into(), Verdict::Relayed),
        (.., Some(witness)) => ((&witness.report).into(), Verdict::Relayed),
        (None, None, None) => (
            delegation.why_unanswered.take().map_or_else(notice::has_no_answer, Text::from),
            Verdict::Unable,
        ),
    };
    let (to, code) = (conversation.id.peer().clone(), delegation.query);
    cx.out.send(Outbound::DelegationAnswer { to, code, text, verdict, witnesses });
}
