//! Before a question goes to people, the model is shown the saved answers that are close to it.
//! It uses one or asks anyway. The runtime, not the model, tells the user that nobody was asked.

use handraise_xmpp::{
    Code,
    card::{Kind, Relay},
    saved::Saved,
};
use jiff::SignedDuration;
use serde_json::Value;

use super::{Desk, reporting::Model};
use crate::{
    conversation::{Conversation, ModelCall, Offer, Reused, SavedNote},
    notice, prompt,
    query::Question,
    saved::{Meaning, Sought, Use, UseKind},
    team::Team,
    tool::Arguments,
    transcript::Source,
};

const OFFERED: usize = 3;
/// A person who is asked for within this long is asked because the saved answer did not help.
const SOON_AFTER: SignedDuration = SignedDuration::from_mins(15);

impl Desk<'_> {
    pub(super) fn meaning_of(&self, text: &str) -> Option<&Meaning> {
        self.shelves.comparable(self.meanings?, text)
    }

    /// A team's current answers that are close to a plain question, the closest first.
    pub(super) fn close_answers(
        &self,
        team: &str,
        question: &Question,
        meaning: Option<&Meaning>,
        most: usize,
    ) -> Vec<Saved> {
        if question.kind != Kind::Question || self.shelves.is_empty(team) {
            return Vec::new();
        }
        let ids = self.shelves.close(team, &Sought::new(&question.text, meaning), self.now, most);
        ids.into_iter().filter_map(|id| self.current_answer(id)).collect()
    }

    /// The index may be an event behind the store.
    fn current_answer(&self, id: Code) -> Option<Saved> {
        self.records.saved(id).filter(|saved| saved.is_current(self.now))
    }

    /// Returns true if the call has been answered with saved answers, and is not to go to people yet.
    pub(super) fn offer_saved(
        &mut self,
        conversation: &mut Conversation,
        call: &ModelCall,
        team: &Team,
        question: &Question,
    ) -> bool {
        if !team.offers_saved {
            return false;
        }
        let mut answers =
            self.close_answers(&team.name, question, self.meaning_of(&question.text), OFFERED);
        // A call in the same turn was made before the model had seen them.
        let seen = conversation
            .offers
            .iter_mut()
            .filter(|offer| offer.turn != call.turn)
            .filter(|offer| offer.team == team.name);
        let mut asks_anyway = false;
        for offer in seen {
            offer.is_open = false;
            asks_anyway |= answers.iter().any(|saved| offer.ids.contains(&saved.id));
        }
        if asks_anyway || !self.has_rounds_left(conversation) {
            return false;
        }
        // If they ask again, the answer that they have just had did not do.
        let had = conversation.reused.as_ref().filter(|reused| self.is_recent(reused));
        if answers.first().is_none_or(|best| had.is_some_and(|had| had.id == best.id)) {
            return false;
        }
        answers.retain(|saved| had.is_none_or(|had| had.id != saved.id));
        let ids = answers.iter().map(|saved| saved.id).collect();
        conversation.offers.push(Offer {
            team: team.name.clone(),
            ids,
            call: call.id.clone(),
            turn: call.turn,
            is_open: true,
        });
        self.count_use(team, UseKind::Offered);
        self.add_result_from(
            conversation,
            call,
            prompt::offer(&answers, &call.tool),
            Source::Offer,
        );
        conversation.news = Some(call.turn);
        true
    }

    pub(super) fn use_saved(
        &mut self,
        conversation: &mut Conversation,
        call: &ModelCall,
        arguments: &Arguments,
    ) -> Result<(), String> {
        let id = arguments.get("id").and_then(Value::as_str).and_then(|id| id.trim().parse().ok());
        let offer = conversation
            .offers
            .iter_mut()
            .find(|offer| id.is_some_and(|id| offer.ids.contains(&id)));
        let (offer, saved) =
            offer.zip(id.and_then(|id| self.current_answer(id))).ok_or(prompt::NOT_OFFERED)?;
        let team = self.rules.team(&saved.team).ok_or(prompt::NOT_OFFERED)?;
        offer.is_open = false;
        offer.ids.retain(|id| *id != saved.id);
        conversation.saved_notes.push(SavedNote {
            head: notice::saved_used(notice::provenance(&saved)),
            answer: Some(saved.answer.clone()),
            is_summarised: team.relay == Relay::Summary,
        });
        conversation.unanswered = false;
        self.note_reuse(conversation, team, saved.id);
        // It is its team's, and other teams' experts can read the conversation.
        self.add_result_from(conversation, call, prompt::used(&saved), Source::Private);
        match team.relay {
            Relay::Verbatim => self.tell_all(conversation, Vec::new(), Model::Down),
            _ => conversation.news = Some(call.turn),
        }
        Ok(())
    }

    /// The model has replied after it was shown saved answers, without asking or naming one.
    pub(super) fn own_up_to_offers(&mut self, conversation: &mut Conversation) {
        for offer in
            std::mem::take(&mut conversation.offers).into_iter().filter(|offer| offer.is_open)
        {
            let answers: Vec<_> =
                offer.ids.iter().filter_map(|id| self.records.saved(*id)).collect();
            if let Some((team, best)) = self.rules.team(&offer.team).zip(answers.first()) {
                let lines: Vec<_> = answers
                    .iter()
                    .map(|saved| format!("- {}", notice::provenance(saved)))
                    .collect();
                let head = notice::saved_shown(lines.join("\n"));
                conversation.saved_notes.push(SavedNote {
                    head,
                    answer: None,
                    is_summarised: false,
                });
                self.note_reuse(conversation, team, best.id);
            }
        }
    }

    fn note_reuse(&mut self, conversation: &mut Conversation, team: &Team, id: Code) {
        conversation.reused = Some(Reused { team: team.name.clone(), id, at: self.now });
        self.count_use(team, UseKind::Used);
    }

    /// A question is about to go to people.
    pub(super) fn note_asking(
        &mut self,
        conversation: &mut Conversation,
        team: &Team,
        question: &Question,
    ) {
        let follows = |reused: &mut Reused| {
            self.is_recent(reused) && (question.for_person || reused.team == team.name)
        };
        if let Some(team) =
            conversation.reused.take_if(follows).and_then(|reused| self.rules.team(&reused.team))
        {
            self.count_use(team, UseKind::AskedAfter);
        }
    }

    fn is_recent(&self, reused: &Reused) -> bool {
        self.now.duration_since(reused.at) < SOON_AFTER
    }

    fn count_use(&mut self, team: &Team, kind: UseKind) {
        let people = if team.strategy.asks_all() { team.members.len() } else { 1 };
        self.changes.uses.push(Use { team: team.name.clone(), kind, people: people as u32 });
    }
}
