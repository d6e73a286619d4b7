//! A team's members save, browse, edit and retire its answers. Nothing is saved but by a person.

use handraise_xmpp::{
    BareJid, Code,
    card::{Kind, Taken},
    console,
    saved::{Saved, Shelf, Wording},
};

use super::{Desk, acting::Acted, consoles::Served};
use crate::{action, notice, query::Query, saved::Sought};

const SHELF: usize = 50;
const SHELF_BYTES: usize = 96 * 1024;

/// What follows `/save`: `for 30d`, `Q:` and a question, `A:` and an answer, each if it is wanted.
pub(super) struct Typed<'t> {
    time: Option<jiff::SignedDuration>,
    question: Option<&'t str>,
    pub answer: Option<&'t str>,
    /// Whether it has `Q:` or `A:`, as a rewording does.
    pub is_labelled: bool,
}

impl<'t> Typed<'t> {
    /// What may be meant as an expiry is never taken for an answer.
    pub fn read(text: &'t str) -> Result<Self, String> {
        let label = |text: &'t str, label: &str| {
            let starts_word =
                |at: usize| text[..at].chars().next_back().is_none_or(char::is_whitespace);
            let at = text
                .to_ascii_lowercase()
                .match_indices(label)
                .map(|(at, _)| at)
                .find(|at| starts_word(*at))?;
            Some((text[..at].trim(), text[at + label.len()..].trim()))
        };
        let filled = |text: &'t str| Some(text).filter(|text| !text.is_empty());
        let (before, answer) = label(text, "a:").unwrap_or((text, ""));
        let (head, question) = label(before, "q:").unwrap_or((before, ""));
        let (head, is_labelled) = (head.to_lowercase(), head.len() < text.len());
        let after_for = head.strip_prefix("for").map(str::trim_start);
        let has_for = after_for.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let time =
            action::time(&head).ok().filter(|_| head.ends_with(char::is_alphabetic)).flatten();
        match time {
            None if !has_for && !head.is_empty() => {
                Ok(Self { time, question: None, answer: Some(text), is_labelled: false })
            }
            None if has_for => Err(notice::save_time_unclear()),
            Some(_) if !has_for && !is_labelled => Err(notice::save_time_unclear()),
            _ => Ok(Self { time, question: filled(question), answer: filled(answer), is_labelled }),
        }
    }
}

impl Desk<'_> {
    fn check_team(&self, person: &BareJid, team: &str) -> Served<()> {
        self.rules
            .team(team)
            .filter(|team| team.members.contains(person))
            .map(drop)
            .ok_or("forbidden")
    }

    /// `/save`. What is not reworded is saved as it was asked and answered.
    pub(super) fn save_typed(&mut self, by: &BareJid, query: Query, typed: &Typed) -> Acted {
        let own: Vec<_> = query
            .replies
            .iter()
            .filter(|reply| reply.by == *by && reply.taken != Taken::Unused)
            .collect();
        let earlier = query
            .saved_as
            .and_then(|id| self.records.saved(id))
            .filter(|saved| saved.team == query.team_of(by));
        let is_up_to_date = |saved: &&Saved| own.iter().all(|reply| reply.at <= saved.saved_at);
        let answer = match (typed.answer, earlier.as_ref().filter(is_up_to_date)) {
            (Some(answer), _) => answer.to_owned(),
            (None, Some(saved)) => saved.answer.clone(),
            _ if own.iter().any(|reply| reply.private) => {
                return Err(notice::private_is_not_saved());
            }
            _ => query.answer_as_corrected(),
        };
        let (question, expires) = match earlier {
            Some(saved) => (saved.question, saved.expires),
            None => (query.question.text.clone(), None),
        };
        let wording = Wording {
            question: typed.question.map_or(question, str::to_owned),
            answer,
            expires: typed.time.map(|time| self.now + time).or(expires),
        };
        self.save_from(by, query, &wording)
    }

    /// Saves an answer to this query, in place of any that was saved from it before.
    pub(super) fn save_from(&mut self, by: &BareJid, mut query: Query, wording: &Wording) -> Acted {
        if query.question.kind != Kind::Question || query.is_own() {
            return Err(notice::only_questions_are_saved());
        } else if query.is_erased {
            return Err(notice::was_erased(query.code));
        } else if query.answered_by() != Some(by) {
            return Err(notice::only_used_answers_are_saved(query.code));
        }
        let team = query.team_of(by).to_owned();
        let earlier = query
            .saved_as
            .filter(|id| self.records.saved(*id).is_some_and(|saved| saved.team == team));
        let told = self.save(by, &team, earlier, wording)?;
        query.saved_as = self.changes.saved.last().map(|(saved, _)| saved.id);
        self.save_query(query);
        Ok(told)
    }

    pub(super) fn save(
        &mut self,
        by: &BareJid,
        team: &str,
        id: Option<Code>,
        wording: &Wording,
    ) -> Acted {
        self.check_team(by, team).map_err(|_| notice::not_on_a_team())?;
        let Wording { question, answer, expires } =
            wording.checked().map_err(notice::cannot_save)?;
        if id.is_some_and(|id| self.records.saved(id).is_none_or(|saved| saved.team != team)) {
            return Err(notice::cannot_save("it has been retired meanwhile"));
        } else if expires.is_some_and(|expires| expires <= self.now) {
            return Err(notice::cannot_save("it would have expired already"));
        }
        let codes = &mut std::iter::repeat_with(|| Code(self.random.u32(..)));
        let id = id.or_else(|| codes.find(|id| !self.records.has_saved(*id))).unwrap_or(Code(0));
        let until =
            expires.map(|expires| notice::saved_until(notice::day(expires))).unwrap_or_default();
        let told =
            notice::you_saved(team, notice::excerpt(&question), notice::quote(&answer), until);
        let (team, author) = (team.to_owned(), Some(by.to_string()));
        self.changes.saved.push((
            Saved { id, team, question, answer, author, saved_at: self.now, expires },
            None,
        ));
        Ok(told)
    }

    pub(super) fn retire(&mut self, by: &BareJid, id: Code) -> Served<()> {
        let saved = self.records.saved(id).ok_or("item-not-found")?;
        self.check_team(by, &saved.team).map_err(|_| "item-not-found")?;
        self.changes.retired = Some(id);
        Ok(())
    }

    /// The newest first, or with words to look for the most alike. Expired ones are among them.
    pub(super) fn shelf(
        &self,
        person: &BareJid,
        team: &str,
        text: &str,
        skip: usize,
    ) -> Served<Shelf> {
        self.check_team(person, team)?;
        let ids = match text.trim() {
            "" => self.shelves.newest_first(team),
            text => self
                .shelves
                .search(team, &Sought::new(text, None), None, SHELF)
                .iter()
                .map(|hit| hit.id)
                .collect(),
        };
        let (mut answers, mut bytes) = (Vec::new(), 0);
        for saved in ids.iter().skip(skip).take(SHELF).filter_map(|id| self.records.saved(*id)) {
            bytes += console::size(&saved);
            answers.push(saved);
            if bytes > SHELF_BYTES {
                break;
            }
        }
        Ok(Shelf { has_more: skip.saturating_add(answers.len()) < ids.len(), answers })
    }
}
