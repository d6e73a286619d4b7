//! What a message does with the query that it is for. In a chat, "2" picks an option, "ok" approves
//! or keeps a draft, and "on it" claims. From a console or a button, text is only ever text.

use handraise_protocol::{Address, Jid, card::Decision, message::Message};

use super::{action, command, edit, form};
use crate::notice;
use crate::person::held_text::ChatText;
use crate::query::Query;
use crate::query::response::{Action, Response, ResponseKind};
use crate::rules::Rules;
use crate::rules::decision_words::DecisionWords;
use crate::rules::tool::Arguments;
use crate::text::numbers;

/// What a console, or a button in any client, has sent.
pub(super) fn literal(
    by: &Address,
    message: &Message,
    query: &Query,
    console: Option<&Jid>,
    is_talking: bool,
) -> Response {
    let mut response = Response {
        private: message.private,
        console: console.cloned(),
        by_button: message.decision.is_some(),
        ..Response::answer(by, ChatText::new(message, message.body.trim()))
    };
    match message.decision {
        None if message.talk || is_talking => response.kind = ResponseKind::Talk,
        None if query.approval().is_some() => {
            response.kind = ResponseKind::Unusable(query.undecided())
        }
        None => {}
        Some(decision) => {
            // A message needs a body, so a button with no reason sends its own name.
            if decision != Decision::Edit && response.text == decision.as_str() {
                response.text.clear();
            }
            decide(&mut response, decision, query, edit::whole);
        }
    }
    response
}

/// What a text from a chat client stands for.
pub(crate) fn from_chat(
    rules: &Rules,
    words: &DecisionWords,
    by: &Address,
    typed: &ChatText,
    query: &Query,
    is_talking: bool,
) -> Response {
    let mut response = Response::answer(by, typed.clone());
    let is_option = numbers::option(query.question().options(), &typed.text).is_some();
    let is_claim = command::is_claim(&typed.text)
        && !(typed.is_explicit() || query.is_for_user() || is_option);
    match (typed.verb, decision_in(typed, words)) {
        (Some(verb), _) => {
            response.kind = action::read(verb, &typed.text)
                .map_or_else(ResponseKind::UnusableCommand, ResponseKind::Act)
        }
        _ if is_talking && typed.decision.is_none() && response.corrected(query).is_none() => {
            response.kind = ResponseKind::Talk
        }
        _ if is_claim => response.kind = ResponseKind::Act(Action::Claim),
        (_, Some((decision, text))) if takes(query, decision, text) || typed.decision.is_some() => {
            text.clone_into(&mut response.text);
            decide(&mut response, decision, query, |text| {
                let call = query.guarded_call().ok_or("it has no arguments")?;
                let tool = rules.tool(&call.tool).ok_or("its tool is no longer in the config")?;
                Ok(call.arguments.clone().into_iter().chain(edit::changes(text, tool)?).collect())
            });
        }
        _ if query.approval().is_some() => {
            response.kind = ResponseKind::Unusable(query.undecided())
        }
        _ if typed.decision.is_some() => {
            response.kind = ResponseKind::Unusable(notice::takes_no_decision(query.code()))
        }
        _ if let Some(form) = query.question().form() => match form::read(&typed.text, form) {
            Ok(answer) => response.text = answer,
            Err(why) => response.kind = ResponseKind::Unusable(notice::bad_form(query.code(), why)),
        },
        _ => match query.question().kind.read_answer(query.code(), &typed.text) {
            Ok(answer) => response.text = answer,
            Err(reason) => response.kind = ResponseKind::Unusable(reason),
        },
    }
    response
}

fn decide(
    response: &mut Response,
    decision: Decision,
    query: &Query,
    read_arguments: impl Fn(&str) -> Result<Arguments, String>,
) {
    let is_approval = query.approval().is_some();
    response.kind = match (decision, query.question().draft_to_correct()) {
        (Decision::Approve, Some(draft)) => {
            response.text.clone_from(draft);
            ResponseKind::Answer
        }
        _ if !is_approval && takes(query, decision, &response.text) => {
            ResponseKind::Unusable(query.undecided())
        }
        _ if !is_approval => ResponseKind::Unusable(notice::takes_no_decision(query.code())),
        (Decision::Approve, _) => ResponseKind::Approve,
        (Decision::Reject, _) => ResponseKind::Reject,
        (Decision::Edit, _) if query.guarded_call().is_none() => ResponseKind::EditDraft,
        (Decision::Edit, _) => match read_arguments(&response.text) {
            Ok(arguments) => ResponseKind::EditArguments(arguments),
            Err(why) => ResponseKind::Unusable(notice::bad_edit(query.code(), why)),
        },
    };
}

/// The decision that a command or the words themselves give, with its reason or its edit.
pub(super) fn decision_in<'t>(
    typed: &'t ChatText,
    phrases: &DecisionWords,
) -> Option<(Decision, &'t str)> {
    match typed.decision {
        // "!approve but use prod" approves nothing.
        Some(Decision::Approve) if !typed.text.is_empty() => None,
        Some(decision) => Some((decision, &typed.text)),
        None => phrases.read(&typed.text),
    }
}

/// Whether words that read as this decision are more to this query than a plain answer.
fn takes(query: &Query, decision: Decision, reason: &str) -> bool {
    match (decision, query.question().draft_to_correct()) {
        (Decision::Approve, Some(_)) => true,
        // A model knows a refusal when it reads one. A workflow would go on with that word.
        (Decision::Reject, Some(_)) => reason.is_empty() && query.waiter().workflow_run().is_some(),
        _ => query.approval().is_some(),
    }
}
