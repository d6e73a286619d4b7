//! A team's members save, browse, edit and retire its answers. Nothing is saved but by a person.

use handraise_xmpp::{
    BareJid, Code,
    card::{Kind, Taken},
    console,
    saved::{Saved, Shelf, Wording},
};

use super::{Desk, acting::Acted, consoles::Served};
use crate::{intent::SaveRequest, notice, query::Query, saved::Sought};

const SHELF: usize = 50;
const SHELF_BYTES: usize = 96 * 1024;

impl Desk<'_> {
    fn check_team(&self, person: &BareJid, team: &str) -> Served<()> {
        self.access().is_member_of(person, team).then_some(()).ok_or("forbidden")
    }

    /// `/save`. What is not reworded is saved as it was asked and answered.
    pub(super) fn save_typed(&mut self, by: &BareJid, query: Query, typed: &SaveRequest) -> Acted {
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
        let answer = match (&typed.answer, earlier.as_ref().filter(is_up_to_date)) {
            (Some(answer), _) => answer.clone(),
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
            question: typed.question.clone().unwrap_or(question),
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
