//! Tells the user what people did with their queries. The runtime says that itself, whatever the
//! model makes of it.

use handraise_protocol::card::{self, NoteKind, Outcome, Relay, Reply, Taken, Withdrawal, Witness};
use handraise_protocol::message::Human;
use handraise_protocol::{Address, Code};

use super::{Conversation, conversations::Conversations, delegation::Delegation};
use crate::notice::{self, Text};
use crate::output::Chat;
use crate::person::addressing::Medium;
use crate::query::approval::GuardedCall;
use crate::query::route::Asked;
use crate::query::{Query, dispatch};
use crate::rules::Rules;
use crate::text::quote;

/// What the user has yet to be told. It goes under the model's next reply.
#[derive(Clone, Debug, Default)]
pub struct Untold {
    pub reports: Vec<Report>,
    /// What approved tools did, which is said only if the model cannot say it.
    pub tool_results: Vec<String>,
    pub saved_answers: Vec<SavedNote>,
}

#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub query: Code,
    /// Which of its replies. With none, the news is its outcome.
    pub reply: Option<usize>,
}

/// What the user is told of a saved answer.
#[derive(Clone, Debug)]
pub struct SavedNote {
    pub head: String,
    pub answer: Option<String>,
    /// Whether they get the answer itself only if the model cannot reword it.
    pub is_summarised: bool,
}

/// What part the model has in the news that is being told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ModelPart {
    /// It has replied to it.
    Replied,
    /// It has gone on to something else, and may use the news later.
    Later,
    /// There is no model, or it is down, or it is not to be asked.
    None,
}

impl ModelPart {
    pub fn later_if_any(rules: &Rules) -> Self {
        if rules.has_model() { Self::Later } else { Self::None }
    }
}

/// The paragraphs about one reply or outcome, and each person in it with the paragraph on their part.
#[derive(Default)]
struct Account {
    paragraphs: Vec<Text>,
    people: Vec<(Address, Text)>,
}

/// Sends the user these paragraphs, and under them all that they have yet to be told.
pub(super) fn tell_all(
    cx: &Conversations,
    conversation: &mut Conversation,
    mut paragraphs: Vec<Text>,
    model: ModelPart,
) {
    paragraphs.extend(conversation.untold.saved_answers.drain(..).map(|note| {
        let answer = note.answer.filter(|_| !note.is_summarised || model == ModelPart::None);
        let lines = [
            Some(note.head.into()),
            answer.map(|answer| quote(&answer).into()),
            Some(notice::saved_foot()),
        ];
        Text::lines(lines.into_iter().flatten())
    }));
    let reports = std::mem::take(&mut conversation.untold.reports);
    tell(cx, conversation, paragraphs, &reports, model);
}

/// Says why the model does not reply, and then what it would have said of tools and people.
pub(super) fn tell_without_model(
    cx: &Conversations,
    conversation: &mut Conversation,
    why: Option<Text>,
) {
    let results = conversation.untold.tool_results.drain(..).map(Text::from);
    let paragraphs = why.into_iter().chain(results).collect();
    tell_all(cx, conversation, paragraphs, ModelPart::None);
}

/// In a delegation nothing is sent yet. It is kept for the answer to the agent that asked.
pub(super) fn tell(
    cx: &Conversations,
    conversation: &mut Conversation,
    mut paragraphs: Vec<Text>,
    reports: &[Report],
    model: ModelPart,
) {
    if let Some(delegation) = &mut conversation.delegation
        && !(paragraphs.is_empty() && reports.is_empty())
    {
        let reply = cx.rules.render(&Text::paragraphs(paragraphs.clone()));
        delegation.models_reply = Some(reply).filter(|reply| !reply.is_empty());
    }
    let mut humans = Vec::new();
    for report in reports {
        let Some(query) = cx.queries.get(report.query) else { continue };
        let reply = report.reply.and_then(|at| query.replies().get(at));
        let mut account = match reply {
            // Nobody needs to be told what they said themselves.
            Some(_) if query.is_for_user() => continue,
            Some(reply) => account_of_reply(&query, reply, model),
            None => account_of_outcome(cx, &query, model),
        };
        let late = reply.is_some() && !matches!(query.outcome(), Some(Outcome::Answered { .. }));
        humans.extend(account.people.iter().map(|(by, _)| Human {
            query: query.code(),
            by: by.clone(),
            late,
        }));
        if let Some(delegation) = &mut conversation.delegation {
            keep_for_asker(
                cx,
                &conversation.user,
                delegation,
                &account,
                reply,
                reply.is_some_and(|reply| !is_kept_back(&query, reply, model)),
            );
        }
        paragraphs.append(&mut account.paragraphs);
    }
    if !paragraphs.is_empty() && conversation.delegation.is_none() {
        cx.out.chat(Chat { humans, ..Chat::new(&conversation.user, Text::paragraphs(paragraphs)) });
    }
}

/// What a user who is not in their chat is told of a query. No model has a part in that.
pub(crate) fn news_of(query: &Query) -> Vec<Text> {
    let is_told = |reply: &&Reply| query.approval().is_none() && reply.taken != Taken::Unused;
    let replies = query.replies().iter().filter(is_told);
    let accounts =
        replies.flat_map(|reply| account_of_reply(query, reply, ModelPart::Later).paragraphs);
    match accounts.collect::<Vec<_>>() {
        none if none.is_empty() => Vec::from_iter(describe_outcome(query, ModelPart::Later)),
        paragraphs => paragraphs,
    }
}

fn keep_for_asker(
    cx: &Conversations,
    user: &Address,
    delegation: &mut Delegation,
    account: &Account,
    reply: Option<&Reply>,
    is_shown: bool,
) {
    let render = |text: &Text| cx.people.render(user, Medium::Chat, text.clone());
    let told: String = account.paragraphs.iter().map(render).collect();
    delegation.why_unanswered =
        Some(told).filter(|told| account.people.is_empty() && !told.is_empty());
    let shown = reply.filter(|_| is_shown).map(|reply| reply.text.clone());
    match reply.and_then(|reply| reply.agent.as_ref()) {
        Some(source) if !source.relayed => {
            delegation.models_reply = delegation.models_reply.take().or(shown)
        }
        _ => delegation.persons_words = shown,
    }
    let witness = |(by, report): &(Address, Text)| Witness {
        by: cx.people.hidden_from(user, by).map_or_else(|| by.clone(), |_| cx.rules.address()),
        report: render(report),
    };
    delegation.witnesses.extend(account.people.iter().map(witness));
}

fn account_of_reply(query: &Query, reply: &Reply, model: ModelPart) -> Account {
    let (by, team, question) = (&reply.by, query.team_of(&reply.by), query.headline());
    if let Some(source) = &reply.agent {
        return account_of_agents_reply(query, reply, source, model);
    }
    let head = match reply.taken {
        Taken::Late => notice::answered_late(by, team, question),
        Taken::Addition => notice::added(by, team, question),
        Taken::Correction if reply.text.is_empty() => notice::withdrew(by, team, question),
        Taken::Correction => notice::corrected(by, team, question),
        _ => notice::answered(by, team, question),
    };
    let told = match model {
        ModelPart::None if reply.private => Text::lines([head, notice::private_answer_waits()]),
        _ => with_words(head, query, query.taken_back_by(reply).unwrap_or(reply), model),
    };
    Account { paragraphs: vec![told.clone()], people: vec![(by.clone(), told)] }
}

/// An agent's reply is never shown as a person's. Under it come the people whom that agent asked.
fn account_of_agents_reply(
    query: &Query,
    reply: &Reply,
    source: &card::Source,
    model: ModelPart,
) -> Account {
    let person = |Witness { by, report }: &Witness| match is_kept_back(query, reply, model) {
        true => (by.clone(), report.lines().next().unwrap_or_default().into()),
        false => (by.clone(), report.into()),
    };
    let people: Vec<(_, Text)> = source.witnesses.iter().map(person).collect();
    let head = match source.relayed {
        true => notice::agent_relayed(&reply.by, query.headline()),
        false => notice::agent_answered(&reply.by, query.team_of(&reply.by), query.headline()),
    };
    let head = Text::sentences(
        (reply.taken == Taken::Late).then(notice::came_late).into_iter().chain([head]),
    );
    let mut paragraphs =
        vec![if source.relayed { head } else { with_words(head, query, reply, model) }];
    paragraphs.extend(people.iter().map(|(_, report)| report.clone()));
    paragraphs.dedup();
    Account { paragraphs, people }
}

fn is_kept_back(query: &Query, reply: &Reply, model: ModelPart) -> bool {
    reply.private || query.relay() == Relay::Summary && model != ModelPart::None
}

/// The line that says what a person did, and under it their words if the user may see them.
fn with_words(head: Text, query: &Query, reply: &Reply, model: ModelPart) -> Text {
    match is_kept_back(query, reply, model) || reply.text.is_empty() {
        true => head,
        false => Text::lines([head, quote(&reply.text).into()]),
    }
}

fn account_of_outcome(cx: &Conversations, query: &Query, model: ModelPart) -> Account {
    let Some(told) =
        dispatch::closed_until(cx.queries, query).or_else(|| describe_outcome(query, model))
    else {
        return Account::default();
    };
    let people = query.outcome().filter(|_| !query.is_for_user()).map_or(&[][..], Outcome::by);
    Account {
        people: people.iter().map(|by| (by.clone(), told.clone())).collect(),
        paragraphs: vec![told],
    }
}

fn describe_outcome(query: &Query, model: ModelPart) -> Option<Text> {
    let (team, question, time) = (query.team(), query.headline(), notice::span(query.route().span));
    let (is_approval, call) = (query.approval().is_some(), query.guarded_call());
    let told = match query.outcome()? {
        Outcome::Answered { .. }
        | Outcome::Withdrawn { cause: Withdrawal::Cancelled | Withdrawal::Restored } => {
            return None;
        }
        outcome @ (Outcome::Approved { .. } | Outcome::Modified { .. }) => {
            let who = notice::names(outcome.by());
            let Some(editor) = query.editor() else {
                return (!query.is_for_user()).then(|| notice::approved(who, question));
            };
            // Of an edited draft, the user gets only the new text.
            let changes = call.and(query.edit()).map(notice::changes);
            let arguments = call.and_then(GuardedCall::in_chat).map(notice::ran_with);
            return Some(Text::lines(
                [notice::approved_edited(who, editor, question)]
                    .into_iter()
                    .chain(changes)
                    .chain(arguments),
            ));
        }
        Outcome::Rejected { .. } if query.is_for_user() => {
            return call.map(|_| notice::did_not_run());
        }
        Outcome::Rejected { by } => {
            with_words(notice::rejected(by, question), query, query.deciding_reply()?, model)
        }
        Outcome::TimedOut if is_approval => notice::approval_timed_out(question, time),
        Outcome::TimedOut if query.is_for_user() => notice::stopped_waiting(question),
        Outcome::TimedOut => notice::timed_out(team, time, question),
        Outcome::Undeliverable if query.asked().iter().any(Asked::has_passed) => {
            let notes = query.content().notes.iter().filter(|note| note.kind == NoteKind::Unable);
            let reasons = notes.map(|note| notice::agent_unable(&note.by, quote(&note.text)));
            Text::lines([notice::all_passed(question)].into_iter().chain(reasons))
        }
        Outcome::Undeliverable if is_approval => notice::approval_undeliverable(question),
        Outcome::Undeliverable => notice::undeliverable(team, question),
        Outcome::Withdrawn { cause: Withdrawal::Retracted } => notice::retracted(question),
        Outcome::Withdrawn { cause: Withdrawal::Reconfigured } => notice::reconfigured(question),
    };
    Some(Text::lines([told].into_iter().chain(call.map(|_| notice::did_not_run()))))
}
