//! What a person has set for themselves. It holds at every agent of a store: each agent keeps a copy,
//! and goes by the newest of all copies, so no two agents ever write the same row.

use handraise_languages::Language;
use handraise_protocol::Address;
use jiff::{SignedDuration, Timestamp};

use super::{Person, people::People};
use crate::notice::{self, Text};

#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// If they did not say for how long, it is the greatest time that there is.
    pub away_until: Option<Timestamp>,
    /// The code of the language that they have asked for.
    pub language: Option<String>,
    pub cover: Option<Cover>,
    pub changed_at: Option<Timestamp>,
}

/// Someone else is on call in their place.
#[derive(Clone, Debug)]
pub struct Cover {
    pub by: Address,
    pub until: Timestamp,
}

impl Person {
    /// Takes what is newer from another agent's record of the same person.
    pub fn catch_up_with(&mut self, other: Self) {
        self.turn = self.turn.max(other.turn);
        if other.choices.changed_at > self.choices.changed_at {
            self.choices = other.choices;
        }
    }
}

impl People<'_> {
    fn choose(&self, jid: &Address, change: impl FnOnce(&mut Choices)) {
        self.update(jid, |Person { choices, .. }| {
            // Another agent's clock may be ahead.
            let after_last = choices.changed_at.map(|at| at + SignedDuration::from_micros(1));
            choices.changed_at = after_last.max(Some(self.now));
            change(choices);
        });
        self.push_membership(jid);
    }

    /// Gives what to tell them, or why it is refused.
    pub fn go_away(&self, jid: &Address, time: Option<SignedDuration>) -> Result<Text, Text> {
        self.check_member(jid)?;
        let until = time.map_or(Timestamp::MAX, |time| self.now + time);
        self.choose(jid, |choices| choices.away_until = Some(until));
        self.lose(jid);
        Ok(time.map_or_else(notice::now_away, |time| notice::now_away_for(notice::span(time))))
    }

    pub fn come_back(&self, jid: &Address) -> Result<Text, Text> {
        self.check_member(jid)?;
        self.choose(jid, |choices| choices.away_until = None);
        self.free(jid);
        Ok(notice::now_back())
    }

    fn check_member(&self, jid: &Address) -> Result<(), Text> {
        self.access.is_expert(jid).then_some(()).ok_or_else(notice::not_on_a_team)
    }

    /// Takes a language's code or its own name.
    pub fn choose_language(&self, jid: &Address, typed: &str) -> Result<Text, Text> {
        let is_named = |own: &Language| own.texts().name.to_lowercase() == typed.to_lowercase();
        let Some(language) = Language::of(typed).or_else(|| Language::all().find(is_named)) else {
            let line = |own: Language| format!("{} ({})", own.code(), own.texts().name);
            return Err(notice::languages(Text::join(", ", Language::all().map(line))));
        };
        self.choose(jid, |choices| choices.language = Some(language.code().to_owned()));
        Ok(notice::language_chosen())
    }

    /// Puts a member on call for the rest of the team's current shift. Whoever's shift it is takes it
    /// back in the same way.
    pub fn cover(&self, by: &Address, team: &str) -> Result<Text, Text> {
        let team = self.rules.team(team).filter(|team| team.members.contains(by));
        let (team, rota) = team
            .and_then(|team| team.rota.as_ref().map(|rota| (team, rota)))
            .ok_or_else(notice::not_on_a_team)?;
        let (owner, until) = rota.shift_at(self.now).ok_or_else(notice::not_on_a_team)?;
        let before = self.on_call(team, self.now).map(|(person, _)| person);
        let cover = (owner != by).then(|| Cover { by: by.clone(), until });
        self.choose(owner, |choices| choices.cover = cover);
        let told =
            notice::now_on_call(by, &team.name, notice::moment(until, Some(&rota.zone), self.now));
        if let Some(before) = before.filter(|before| before != by) {
            self.out.say(&before, told.clone());
            self.lose(&before);
        }
        team.members.iter().for_each(|member| self.push_membership(member));
        self.free(by);
        Ok(told)
    }
}
