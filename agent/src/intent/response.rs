//! What a message does with the query that it is for.

use handraise_xmpp::{
    BareJid, Jid,
    card::{Decision, Kind, Verb},
    incoming::Message,
};

use super::{DecisionWords, Response, ResponseKind, SaveRequest, command, edit, mention};
use crate::{notice, person::Words, query::Query, settings::Rules};

impl Response {
    /// The words as an answer, exactly as they are.
    pub fn answer(words: Words) -> Self {
        let Words { id, text, private, corrects, delayed, agent, .. } = words;
        let kind = ResponseKind::Answer;
        Self { kind, text, private, id, corrects, delayed, agent, console: None, by_button: false }
    }

    /// What a console, or a button in any client, has sent. Its text is taken as it is.
    pub fn literal(message: &Message, query: &Query, console: Option<&Jid>) -> Self {
        let mut response = Self {
            private: message.private,
            console: console.cloned(),
            by_button: message.decision.is_some(),
            ..Self::answer(Words { text: message.body.trim().to_owned(), ..Words::of(message) })
        };
        let is_talking = query.taken_over_by == Some(message.from.to_bare());
        match message.decision {
            None if message.talk || is_talking => response.kind = ResponseKind::Talk,
            None if query.approval.is_some() => response.kind = undecided(query),
            None => {}
            Some(decision) => {
                // A message needs a body, so a button with no reason sends its own name.
                if decision != Decision::Edit && response.text == decision.as_str() {
                    response.text.clear();
                }
                response.decide(decision, query, edit::whole);
            }
        }
        response
    }

    /// What words from a chat client stand for. They may be shorthand: "2" picks an option, "ok"
    /// approves or keeps a draft, and "on it" claims.
    pub fn from_chat(words: Words, by: &BareJid, query: &Query, rules: &Rules) -> Self {
        let corrects =
            words.corrects.as_ref().is_some_and(|id| query.reply_named(by, id).is_some());
        let is_talking = query.taken_over_by.as_ref() == Some(by);
        let option = mention::option(&query.question.options, &words.text);
        let is_claim = command::is_claim(&words.text)
            && !(words.is_explicit()
                || words.agent.is_some()
                || query.is_own()
                || option.is_some());
        let decided = decision_in(&words, &rules.words);
        let mut response = Self::answer(words.clone());
        match (words.verb, decided) {
            (Some(verb), _) => response.kind = ResponseKind::act(verb, &words.text),
            _ if is_talking && words.decision.is_none() && !corrects => {
                response.kind = ResponseKind::Talk;
            }
            _ if is_claim => response.kind = ResponseKind::Act(Verb::Claim),
            (_, Some((decision, text)))
                if takes(query, decision, text) || words.decision.is_some() =>
            {
                text.clone_into(&mut response.text);
                response.decide(decision, query, |text| {
                    let call = query.guarded_call().ok_or("it has no arguments")?;
                    let tool =
                        rules.tool(&call.tool).ok_or("its tool is no longer in the config")?;
                    Ok(call
                        .arguments
                        .clone()
                        .into_iter()
                        .chain(edit::changes(text, tool)?)
                        .collect())
                });
            }
            _ if query.approval.is_some() => response.kind = undecided(query),
            _ if words.decision.is_some() => response.kind = no_decision(query),
            _ if let Some(option) = option => response.text.clone_from(option),
            _ if !query.question.options.is_empty() && mention::number(&words.text).is_some() => {
                let count = query.question.options.len();
                response.kind = ResponseKind::Unusable(notice::no_such_option(query.code, count));
            }
            _ => {}
        }
        response
    }

    pub fn is_decision(&self) -> bool {
        use ResponseKind::*;
        matches!(self.kind, Approve | Reject | EditDraft | EditArguments(_))
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.text == other.text
    }

    fn decide(
        &mut self,
        decision: Decision,
        query: &Query,
        read_arguments: impl Fn(&str) -> Result<crate::tool::Arguments, String>,
    ) {
        self.kind = match (decision, draft_to_correct(query)) {
            (Decision::Approve, Some(draft)) => {
                self.text.clone_from(draft);
                ResponseKind::Answer
            }
            _ if query.approval.is_none() && takes(query, decision, &self.text) => undecided(query),
            _ if query.approval.is_none() => no_decision(query),
            (Decision::Approve, _) => ResponseKind::Approve,
            (Decision::Reject, _) => ResponseKind::Reject,
            (Decision::Edit, _) if query.guarded_call().is_none() => ResponseKind::EditDraft,
            (Decision::Edit, _) => read_arguments(&self.text).map_or_else(
                |why| ResponseKind::Unusable(notice::bad_edit(query.code, why)),
                ResponseKind::EditArguments,
            ),
        };
    }
}

impl ResponseKind {
    pub fn act(verb: Verb, text: &str) -> Self {
        match verb {
            Verb::Save => SaveRequest::read(text).map_or_else(Self::Unusable, Self::Save),
            verb => Self::Act(verb),
        }
    }
}

/// The decision that a command or the words themselves give, with its reason or its edit.
pub(crate) fn decision_in<'w>(
    words: &'w Words,
    phrases: &DecisionWords,
) -> Option<(Decision, &'w str)> {
    match words.decision {
        // "/approve but use prod" approves nothing.
        Some(Decision::Approve) if !words.text.is_empty() => None,
        Some(decision) => Some((decision, &words.text)),
        None => phrases.read(&words.text),
    }
}

/// Whether words that read as this decision are more to this query than a plain answer.
fn takes(query: &Query, decision: Decision, reason: &str) -> bool {
    match (decision, draft_to_correct(query)) {
        (Decision::Approve, Some(_)) => true,
        // A model knows a refusal when it reads one. A workflow would go on with that word.
        (Decision::Reject, Some(_)) => reason.is_empty() && query.run().is_some(),
        _ => query.approval.is_some(),
    }
}

fn draft_to_correct(query: &Query) -> Option<&String> {
    query.question.draft.as_ref().filter(|_| query.question.kind == Kind::Correction)
}

fn undecided(query: &Query) -> ResponseKind {
    ResponseKind::Unusable(notice::undecided(query.code, query.how_to_reply().unwrap_or_default()))
}

fn no_decision(query: &Query) -> ResponseKind {
    ResponseKind::Unusable(notice::takes_no_decision(query.code))
}
