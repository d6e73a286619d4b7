//! The model's turns: it is called when there is news, and what it replies is acted on.
//! Where there is no model, or it fails, the user's words go straight to people.

use handraise_xmpp::{BareJid, card::Urgency, outgoing};
use serde_json::{Map, Value};

use super::{Desk, Effect, reporting::Model};
use crate::{
    conversation::{Activity, Conversation},
    notice, prompt,
    query::{Asker, Question, Waiter},
    settings::Team,
    transcript::{Call, Entry, Turn},
};

/// How often the model may call tools before the user writes again.
const MAX_ROUNDS: u32 = 8;
/// Calls past this many in one turn are dropped.
const MAX_CALLS: usize = 32;

/// What became of one call.
enum Placed {
    /// A query is open, and the user is told this.
    Asked(String),
    OverLimit,
    /// The model is told this, and gets another turn.
    Faulty(String),
}

impl Desk<'_> {
    pub(super) fn user_wrote(&mut self, conversation: &mut Conversation, text: &str) {
        if conversation.activity == Activity::PickingTeam {
            if let Some(team) = picked(&self.rules.teams, text) {
                conversation.active_at = Some(self.now);
                let told = self.forward(conversation, team);
                return self.say(&conversation.user, told);
            }
            if text.len() < 3 && text.parse::<u8>().is_ok() {
                return self.say(&conversation.user, self.team_menu());
            }
            // Words that were abandoned long ago are no part of this message.
            conversation.unanswered = conversation.is_going(self.now);
        }
        conversation.active_at = Some(self.now);
        conversation.add_words(text);
        self.append(conversation, Entry::User(text.to_owned()));
        self.think(conversation);
    }

    pub(super) fn think(&mut self, conversation: &mut Conversation) {
        if !self.has_model {
            return self.do_without_model(conversation, notice::no_model());
        }
        conversation.activity = Activity::Thinking;
        conversation.generation += 1;
        self.effects.push(Effect::Rethink(conversation.user.clone()));
        self.effects.push(Effect::Send(outgoing::typing(&conversation.user)));
    }

    pub(super) fn gathered(&mut self, user: &BareJid) {
        self.with_conversation(user, |desk, conversation| {
            if conversation.wake_at().is_some_and(|at| at <= desk.now) {
                desk.think(conversation);
            }
        });
    }

    pub(super) fn thought(&mut self, user: &BareJid, generation: u64, turn: Option<Turn>) {
        self.with_conversation(user, |desk, conversation| {
            if conversation.activity != Activity::Thinking || conversation.generation != generation
            {
                return;
            }
            conversation.active_at = Some(desk.now);
            let usable = |turn: &Turn| match turn.calls.is_empty() {
                true => !notice::unmarked(&turn.text).is_empty(),
                false => conversation.rounds < MAX_ROUNDS,
            };
            match turn.filter(usable) {
                Some(turn) => desk.take_turn(conversation, turn),
                None => desk.do_without_model(conversation, notice::model_failed()),
            }
        });
    }

    fn take_turn(&mut self, conversation: &mut Conversation, mut turn: Turn) {
        conversation.activity = Activity::Idle;
        conversation.rounds += u32::from(!turn.calls.is_empty());
        turn.calls.truncate(MAX_CALLS);
        let (mut notices, mut results, mut faulty) = (Vec::new(), Vec::new(), false);
        for call in &mut turn.calls {
            // The model's own ids may be empty or repeated.
            call.id = self.new_call_id();
            let text = match self.place(conversation, call) {
                Placed::Asked(told) => {
                    notices.push(told);
                    continue;
                }
                Placed::OverLimit => {
                    notices.push(notice::too_many_open(self.rules.limits.open_queries));
                    prompt::TOO_MANY_OPEN.to_owned()
                }
                Placed::Faulty(text) => {
                    faulty = true;
                    text
                }
            };
            make_replayable(call);
            results.push(Entry::Result { of: call.id.clone(), text, repeat: call.clone() });
        }
        let text = notice::unmarked(&turn.text);
        for entry in std::iter::once(Entry::Model(turn)).chain(results) {
            self.append(conversation, entry);
        }

        // A turn that only went wrong is the model's affair: the user hears of the next one.
        if !(faulty && notices.is_empty()) {
            conversation.unanswered = false;
            notices.dedup();
            if text.is_empty() {
                self.tell_all(conversation, Vec::new(), Model::Busy);
            } else {
                self.tell_all(conversation, vec![text], Model::Replied);
            }
            self.tell_all(conversation, notices, Model::Replied);
        }
        if faulty {
            self.think(conversation);
        }
    }

    fn place(&mut self, conversation: &mut Conversation, call: &Call) -> Placed {
        let rules = self.rules;
        let Some(team) = rules.teams.iter().find(|team| team.tool_name == call.name) else {
            return Placed::Faulty(prompt::unknown_tool(&call.name, &rules.teams));
        };
        let question = match prompt::question(&call.arguments) {
            Ok(question) => question,
            Err(fault) => return Placed::Faulty(fault),
        };
        let mut open = conversation.open.iter().filter_map(|open| self.query(open.code));
        if open.any(|query| query.team == team.name && query.question.text == question.text) {
            return Placed::Faulty(prompt::ALREADY_ASKED.to_owned());
        }
        if conversation.open.len() >= rules.limits.open_queries {
            return Placed::OverLimit;
        }
        let waiter = Waiter { call: call.id.clone(), tool: call.name.clone(), asker: Asker::Model };
        Placed::Asked(self.open_query(conversation, team, question, waiter))
    }

    fn do_without_model(&mut self, conversation: &mut Conversation, why: String) {
        conversation.activity = Activity::Idle;
        if !conversation.unanswered {
            return self.tell_all(conversation, vec![why], Model::Down);
        }
        self.tell_all(conversation, Vec::new(), Model::Down);
        let next = match self.rules.teams.as_slice() {
            [] => {
                conversation.unanswered = false;
                notice::nobody_to_ask()
            }
            [team] => self.forward(conversation, team),
            _ => {
                conversation.activity = Activity::PickingTeam;
                self.team_menu()
            }
        };
        self.say(&conversation.user, format!("{why} {next}"));
    }

    fn team_menu(&self) -> String {
        let options: Vec<_> = self.rules.teams.iter().zip(1..).map(team_option).collect();
        notice::pick_team(options.join("\n"))
    }

    /// Puts the user's own words to a team. Returns what to tell the user.
    fn forward(&mut self, conversation: &mut Conversation, team: &Team) -> String {
        conversation.activity = Activity::Idle;
        conversation.unanswered = false;
        if conversation.open.len() >= self.rules.limits.open_queries {
            return notice::too_many_open(self.rules.limits.open_queries);
        }
        let call = self.new_call(&team.tool_name, &notice::excerpt(&conversation.words));
        let waiter = Waiter { call: call.id.clone(), tool: call.name.clone(), asker: Asker::User };
        self.append(conversation, Entry::Model(Turn { calls: vec![call], ..Turn::default() }));
        let question = Question {
            text: notice::unmarked(&conversation.words),
            context: None,
            urgency: Urgency::Normal,
        };
        self.open_query(conversation, team, question, waiter)
    }
}

/// Servers refuse a whole transcript for one malformed call in it, on every later turn too.
fn make_replayable(call: &mut Call) {
    if serde_json::from_str::<Map<String, Value>>(&call.arguments).is_err() {
        call.arguments = "{}".to_owned();
    }
    if !Team::is_tool_name(&call.name) {
        call.name = "unknown".to_owned();
    }
}

fn team_option((team, number): (&Team, usize)) -> String {
    match &team.description {
        Some(description) => format!("{number}. {}: {description}", team.name),
        None => format!("{number}. {}", team.name),
    }
}

fn picked<'t>(teams: &'t [Team], text: &str) -> Option<&'t Team> {
    let text = text.trim_end_matches(['.', ')']);
    let by_number = text.parse().ok().and_then(|number: usize| teams.get(number.checked_sub(1)?));
    by_number.or_else(|| teams.iter().find(|team| team.name.eq_ignore_ascii_case(text)))
}
