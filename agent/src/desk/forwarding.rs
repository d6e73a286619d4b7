//! The user's words go straight to people: there is no model, it has failed, or they wrote `/human`.

use handraise_xmpp::card::Relay;

use super::{Desk, Effect, reporting::Model};
use crate::{
    conversation::{Activity, Conversation},
    intent::{mention, unicode},
    notice, prompt,
    query::{Draft, Question, Waiter},
    team::Team,
    transcript::Entry,
};

impl Desk<'_> {
    pub(super) fn do_without_model(&mut self, conversation: &mut Conversation, why: String) {
        conversation.activity = Activity::Idle;
        let mut paragraphs: Vec<_> = [why].into_iter().chain(conversation.ran.drain(..)).collect();
        paragraphs.retain(|_| conversation.errand.is_none());
        self.tell_all(conversation, paragraphs, Model::Down);
        if conversation.unanswered {
            self.hand_to_people(conversation);
        }
    }

    /// `/human`, with perhaps a team's name, and perhaps what to ask.
    pub(super) fn ask_for_person(&mut self, conversation: &mut Conversation, typed: &str) {
        if let Some(takeover) = &conversation.takeover {
            return self.say(&conversation.user, notice::already_here(&takeover.by));
        }
        let (team, text) = team_and_text(&self.rules.teams, typed);
        let is_same = |open: &crate::query::Query| {
            open.is_forwarded() && text.is_empty() && team.is_none_or(|team| team.name == open.team)
        };
        let same = self.open_queries(conversation).find(is_same);
        if let Some(open) = same {
            return self.say(&conversation.user, self.status_of(&open));
        }
        if !text.is_empty() {
            conversation.add_words(text);
            self.append(conversation, Entry::User(text.to_owned()));
        } else if conversation.words.is_empty() || !conversation.is_going(self.now) {
            conversation.words = notice::wants_a_person();
        }
        (conversation.unanswered, conversation.wants_person) = (true, true);
        (conversation.activity, conversation.active_at) = (Activity::Idle, Some(self.now));
        conversation.began.get_or_insert(self.now);
        self.effects.push(Effect::Rethink(conversation.key.clone()));
        self.tell_all(conversation, Vec::new(), Model::Down);
        match team {
            Some(team) => self.forward(conversation, team),
            None => self.hand_to_people(conversation),
        }
    }

    pub(super) fn hand_to_people(&mut self, conversation: &mut Conversation) {
        match self.rules.teams.as_slice() {
            [] => {
                (conversation.unanswered, conversation.wants_person) = (false, false);
                self.tell_user(conversation, notice::nobody_to_ask());
            }
            // An agent cannot be shown a menu.
            [team, others @ ..] if others.is_empty() || conversation.errand.is_some() => {
                self.forward(conversation, team);
            }
            _ => {
                conversation.activity = Activity::PickingTeam;
                self.say(&conversation.user, self.team_menu());
            }
        }
    }

    /// Returns false if the text is not about the menu.
    pub(super) fn pick_team(&mut self, conversation: &mut Conversation, text: &str) -> bool {
        if let Some(team) = picked(&self.rules.teams, text) {
            conversation.active_at = Some(self.now);
            self.forward(conversation, team);
        } else if mention::number(text).is_some_and(|number| number < 100) {
            self.say(&conversation.user, self.team_menu());
        } else if conversation.wants_person && conversation.is_going(self.now) {
            conversation.active_at = Some(self.now);
            conversation.add_words(text);
            self.append(conversation, Entry::User(text.to_owned()));
            self.say(&conversation.user, notice::pick_team_again());
            self.say(&conversation.user, self.team_menu());
        } else {
            if conversation.wants_person {
                self.say(&conversation.user, notice::human_request_dropped());
            }
            // Words that were abandoned long ago are no part of this message.
            conversation.unanswered = conversation.is_going(self.now);
            conversation.wants_person = false;
            return false;
        }
        true
    }

    fn team_menu(&self) -> String {
        let options: Vec<_> = self.rules.teams.iter().zip(1..).map(team_option).collect();
        notice::pick_team(options.join("\n"))
    }

    /// Puts the user's own words to a team, or the question of the agent that asked.
    pub(super) fn forward(&mut self, conversation: &mut Conversation, team: &Team) {
        conversation.activity = Activity::Idle;
        conversation.unanswered = false;
        let for_person = std::mem::take(&mut conversation.wants_person);
        if self.is_at_limit(conversation) {
            return self
                .tell_user(conversation, notice::too_many_open(self.rules.limits.open_queries));
        }
        let question = match &conversation.errand {
            Some(errand) => errand.question.clone(),
            None => Question {
                text: notice::unmarked(&conversation.words_with_attachments(self.now)),
                for_person,
                ..Question::default()
            },
        };
        self.note_asking(conversation, team, &question);
        conversation.offers.clear();
        let arguments = prompt::arguments("question", &notice::excerpt(&question.text));
        let waiter = Waiter::Call(self.call_for_user(conversation, &team.tool_name, arguments));
        let draft =
            Draft { relay: Relay::Verbatim, ..self.draft(conversation, team, question, waiter) };
        self.ask(conversation, draft);
    }
}

/// What follows `/human`: the team that it starts with, if it does, and what to ask.
pub(super) fn team_and_text<'t>(teams: &'t [Team], typed: &'t str) -> (Option<&'t Team>, &'t str) {
    let (first, rest) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let name = first.trim_end_matches(unicode::ends_clause);
    let team = teams.iter().find(|team| team.name.eq_ignore_ascii_case(name));
    (team, if team.is_some() { rest.trim() } else { typed })
}

fn team_option((team, number): (&Team, usize)) -> String {
    match &team.description {
        Some(description) => format!("{number}. {}: {description}", team.name),
        None => format!("{number}. {}", team.name),
    }
}

fn picked<'t>(teams: &'t [Team], text: &str) -> Option<&'t Team> {
    let by_number = mention::number(text).and_then(|number| teams.get(number.checked_sub(1)?));
    let name = unicode::folded(text.trim_end_matches(unicode::ends_clause));
    by_number.or_else(|| teams.iter().find(|team| team.name.eq_ignore_ascii_case(&name)))
}
