//! What a person has set for themselves. It holds at every agent of a store: each agent keeps a copy,
//! and goes by the newest of all copies, so no two agents ever write the same row.

use handraise_languages::Language;
use handraise_protocol::Address;
use jiff::{SignedDuration, Timestamp};

use super::{Person, people::People};
use crate::notice::{self, Text};
use crate::person::membership;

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

fn choose(cx: &People, jid: &Address, change: impl FnOnce(&mut Choices)) {
    cx.update(jid, |Person { choices, .. }| {
        // Another agent's clock may be ahead.
        let after_last = choices.changed_at.map(|at| at + SignedDuration::from_micros(1));
        choices.changed_at = after_last.max(Some(cx.now));
        change(choices);
    });
    membership::push_membership(cx, jid);
}

/// Gives what to tell them, or why it is refused.
pub(crate) fn go_away(
    cx: &People,
    jid: &Address,
    time: Option<SignedDuration>,
) -> Result<Text, Text> {
    check_member(cx, jid)?;
    let until = time.map_or(Timestamp::MAX, |time| cx.now + time);
    choose(cx, jid, |choices| choices.away_until = Some(until));
    cx.lose(jid);
    Ok(time.map_or_else(notice::now_away, |time| notice::now_away_for(notice::span(time))))
}

pub(crate) fn come_back(cx: &People, jid: &Address) -> Result<Text, Text> {
    check_member(cx, jid)?;
    choose(cx, jid, |choices| choices.away_until = None);
    cx.free(jid);
    Ok(notice::now_back())
}

fn check_member(cx: &People, jid: &Address) -> Result<(), Text> {
    cx.access.is_expert(jid).then_some(()).ok_or_else(notice::not_on_a_team)
}

/// Takes a language's code or its own name.
pub(crate) fn choose_language(cx: &People, jid: &Address, typed: &str) -> Result<Text, Text> {
    let is_named = |own: &Language| own.texts().name.to_lowercase() == typed.to_lowercase();
    let Some(language) = Language::of(typed).or_else(|| Language::all().find(is_named)) else {
        let line = |own: Language| format!("{} ({})", own.code(), own.texts().name);
        return Err(notice::languages(Text::join(", ", Language::all().map(line))));
    };
    choose(cx, jid, |choices| choices.language = Some(language.code().to_owned()));
    Ok(notice::language_chosen())
}

/// Puts a member on call for the rest of the team's current shift. Whoever's shift it is takes it
/// back in the same way.
pub(crate) fn cover(cx: &People, by: &Address, team: &str) -> Result<Text, Text> {
    let team = cx.rules.team(team).filter(|team| team.members.contains(by));
    let (team, rota) = team
        .and_then(|team| team.rota.as_ref().map(|rota| (team, rota)))
        .ok_or_else(notice::not_on_a_team)?;
    let (owner, until) = rota.shift_at(cx.now).ok_or_else(notice::not_on_a_team)?;
    let before = membership::on_call(cx, team, cx.now).map(|(person, _)| person);
    let cover = (owner != by).then(|| Cover { by: by.clone(), until });
    choose(cx, owner, |choices| choices.cover = cover);
    let told = notice::now_on_call(by, &team.name, notice::moment(until, Some(&rota.zone), cx.now));
    if let Some(before) = before.filter(|before| before != by) {
        cx.out.say(&before, told.clone());
        cx.lose(&before);
    }
    team.members.iter().for_each(|member| membership::push_membership(cx, member));
    cx.free(by);
    Ok(told)
}
