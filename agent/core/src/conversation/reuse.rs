//! Before a question goes to people, the model is shown the saved answers that are close to it. It
//! uses one or asks anyway. The runtime, not the model, tells the user that nobody was asked.

use handraise_protocol::{Code, card::Relay, saved::Saved};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::conversations::Conversations;
use super::reports::{self, ModelPart, SavedNote};
use super::{Conversation, calls, model_turn};
use crate::model::prompt;
use crate::model::transcript::ResultSource;
use crate::notice::{self, Text};
use crate::query::kind::Question;
use crate::query::waiter::ModelCall;
use crate::rules::team::Team;
use crate::rules::tool::Arguments;
use crate::saved::{OfferedAnswer, UseKind};

const MOST_OFFERED: usize = 3;
/// A person who is asked for within this long is asked because the saved answer did not help.
const SOON_AFTER: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, Default)]
pub struct ReuseState {
    /// The saved answers that the model has been shown since the user last wrote.
    pub offers: Vec<Offer>,
    /// The last saved answer that the user got.
    pub last_used: Option<UsedAnswer>,
}

#[derive(Clone, Debug)]
pub struct Offer {
    pub team: String,
    pub ids: Vec<Code>,
    /// The call that they are the result of, and its turn.
    pub call: String,
    pub turn: u64,
    /// Whether the model has yet to use one, or to ask anyway.
    pub is_open: bool,
}

#[derive(Clone, Debug)]
pub struct UsedAnswer {
    pub team: String,
    pub id: Code,
    pub at: Timestamp,
}

impl ReuseState {
    pub(super) fn open_offers(&self) -> impl Iterator<Item = &Offer> {
        self.offers.iter().filter(|offer| offer.is_open)
    }

    fn used_lately(&self, now: Timestamp) -> Option<&UsedAnswer> {
        self.last_used.as_ref().filter(|used| now.duration_since(used.at) < SOON_AFTER)
    }
}

/// What came of looking for saved answers to a model's question.
pub(super) enum Lookup {
    /// The call has been answered with them, and is not to go to people yet.
    Offered,
    /// People are to be asked. The model has seen these, and passed them over.
    Ask { shown: Vec<Saved> },
}

pub(super) fn offer_saved(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    team: &Team,
    question: &Question,
) -> Lookup {
    if !team.offers_saved {
        return Lookup::Ask { shown: Vec::new() };
    }
    let mut answers = match question.is_plain() {
        true => cx.answers.close_to(
            &team.name,
            &question.text,
            cx.answers.embedding_of(&question.text),
            MOST_OFFERED,
        ),
        false => Vec::new(),
    };
    // A call in the same turn was made before the model had seen them.
    let seen = conversation
        .reuse
        .offers
        .iter_mut()
        .filter(|offer| offer.turn != call.turn && offer.team == team.name);
    let (mut asked_again, mut unused) = (Vec::new(), Vec::new());
    for offer in seen {
        let shown: Vec<_> = offer.ids.iter().filter_map(|id| cx.answers.get(*id)).collect();
        let was_open = std::mem::take(&mut offer.is_open);
        // An answer may have been shown under another of its phrasings.
        if shown.iter().any(|shown| answers.iter().any(|saved| saved.says(&shown.answer))) {
            asked_again = shown;
        } else if was_open {
            unused = shown;
        }
    }
    let asks_anyway = !asked_again.is_empty();
    // If the user asks again, the answer that they have just had did not help.
    let had = conversation.reuse.used_lately(cx.now).and_then(|used| cx.answers.get(used.id));
    let was_had = |saved: &Saved| {
        had.as_ref().is_some_and(|had| had.team == saved.team && had.says(&saved.answer))
    };
    if asks_anyway
        || !model_turn::has_rounds_left(conversation)
        || answers.first().is_none_or(was_had)
    {
        return Lookup::Ask { shown: if asks_anyway { asked_again } else { unused } };
    }
    answers.retain(|saved| !was_had(saved));
    let ids = answers.iter().map(|saved| saved.id).collect();
    conversation.reuse.offers.push(Offer {
        team: team.name.clone(),
        ids,
        call: call.id.clone(),
        turn: call.turn,
        is_open: true,
    });
    cx.answers.count_use(team, UseKind::Offered);
    calls::add_result_from(
        cx,
        conversation,
        call,
        prompt::offer(cx.rules, &answers, &call.tool),
        ResultSource::Offer,
    );
    conversation.model.unseen_result = Some(call.turn);
    Lookup::Offered
}

pub(super) fn use_saved(
    cx: &Conversations,
    conversation: &mut Conversation,
    call: &ModelCall,
    arguments: &Arguments,
) -> Result<(), String> {
    let id = arguments
        .get("id")
        .and_then(Value::as_str)
        .and_then(|id| id.trim().parse().ok())
        .ok_or(prompt::NOT_OFFERED)?;
    let offer = conversation.reuse.offers.iter_mut().find(|offer| offer.ids.contains(&id));
    let (offer, saved) = offer.zip(cx.answers.current(id)).ok_or(prompt::NOT_OFFERED)?;
    let team = cx.rules.team(&saved.team).ok_or(prompt::NOT_OFFERED)?;
    offer.is_open = false;
    offer.ids.retain(|own| *own != id);
    let head = cx.render_for_user(conversation, notice::saved_used(notice::provenance(&saved)));
    conversation.untold.saved_answers.push(SavedNote {
        head,
        answer: Some(saved.answer.clone()),
        is_summarised: team.relay == Relay::Summary,
    });
    conversation.turn.is_unanswered = false;
    note_use(cx, conversation, team, id);
    // It is its team's own, and other teams' experts can read the conversation.
    calls::add_result_from(
        cx,
        conversation,
        call,
        prompt::used(cx.rules, &saved),
        ResultSource::Private,
    );
    match team.relay {
        Relay::Verbatim => reports::tell_all(cx, conversation, Vec::new(), ModelPart::None),
        _ => conversation.model.unseen_result = Some(call.turn),
    }
    Ok(())
}

/// The model has replied after it was shown saved answers, without asking anyone or naming one of
/// them. The user is told which it had read.
pub(super) fn disclose_offers(cx: &Conversations, conversation: &mut Conversation) {
    for offer in
        std::mem::take(&mut conversation.reuse.offers).into_iter().filter(|offer| offer.is_open)
    {
        let answers: Vec<_> = offer.ids.iter().filter_map(|id| cx.answers.get(*id)).collect();
        let Some((team, best)) = cx.rules.team(&offer.team).zip(answers.first()) else { continue };
        let list = Text::lines(
            answers.iter().map(|saved| Text::sentences(["-".into(), notice::provenance(saved)])),
        );
        let head = cx.render_for_user(conversation, notice::saved_shown(list));
        conversation.untold.saved_answers.push(SavedNote {
            head,
            answer: None,
            is_summarised: false,
        });
        note_use(cx, conversation, team, best.id);
    }
}

fn note_use(cx: &Conversations, conversation: &mut Conversation, team: &Team, id: Code) {
    conversation.reuse.last_used = Some(UsedAnswer { team: team.name.clone(), id, at: cx.now });
    cx.answers.count_use(team, UseKind::Used);
}

/// A question is about to go to people. Soon after a saved answer, that counts against the answer.
/// Returns the team's answers that did not help: the one that the user got, and those in `shown`.
pub(super) fn note_asking(
    cx: &Conversations,
    conversation: &mut Conversation,
    team: &Team,
    question: &Question,
    shown: Vec<Saved>,
) -> Vec<OfferedAnswer> {
    let follows = conversation
        .reuse
        .used_lately(cx.now)
        .is_some_and(|used| question.for_person || used.team == team.name);
    let used = conversation.reuse.last_used.take_if(|_| follows);
    if let Some(team) = used.as_ref().and_then(|used| cx.rules.team(&used.team)) {
        cx.answers.count_use(team, UseKind::AskedAfter);
    }
    let given = used.and_then(|used| cx.answers.get(used.id)).filter(|own| own.team == team.name);
    let only_shown =
        shown.iter().filter(|own| given.as_ref().is_none_or(|given| given.id != own.id));
    let given = given.iter().map(|saved| OfferedAnswer::new(saved, true));
    given.chain(only_shown.map(|saved| OfferedAnswer::new(saved, false))).collect()
}
