//! What a team's lead may see: who holds its open queries, and how it has done.

use handraise_xmpp::{
    BareJid,
    console::{Board, Row},
    measures::Measures,
    saved::Reuse,
};
use jiff::{SignedDuration, Timestamp};

use super::{Desk, consoles::Served, showing::rosters};
use crate::{measuring::Scope, notice, query::Query, saved, team::Team};

/// How many open queries are shown, and how many are looked at to pick those.
const ROWS: usize = 200;
const LOOKED_AT: usize = 1_000;
const HOLDERS: usize = 5;
const EXPERTS: usize = 500;
const LONGEST_PERIOD: SignedDuration = SignedDuration::from_hours(400 * 24);

impl<'a> Desk<'a> {
    fn team_led_by(&self, person: &BareJid, name: &str) -> Served<&'a Team> {
        self.access().team_led_by(person, name).ok_or("forbidden")
    }

    pub(super) fn board(&self, person: &BareJid, name: &str) -> Served<Board> {
        let team = self.team_led_by(person, name)?;
        let codes = self.records.open_with(name, LOOKED_AT);
        let mut queries: Vec<_> = codes.iter().filter_map(|code| self.query(*code)).collect();
        queries.retain(|query| query.route.stages.iter().any(|stage| stage.team == name));
        queries.sort_by_key(Query::precedence);
        let row = |query: &Query| Row {
            code: query.code,
            question: notice::excerpt(&query.question.text),
            urgency: query.question.urgency,
            deadline: query.deadline,
            paused: query.route.stop.is_some(),
            holders: (query.asked.iter().filter(|asked| query.weighs_on(asked)).take(HOLDERS))
                .map(|asked| asked.person.clone())
                .collect(),
            is_claimed: query.route.claim.is_some(),
        };
        let mut teams: Vec<_> = self.rules.all_teams().collect();
        teams.sort_by_key(|other| other.name != name);
        Ok(Board {
            rows: queries.iter().take(ROWS).map(row).collect(),
            is_cut: queries.len() > ROWS || codes.len() == LOOKED_AT,
            target_seconds: team.target.map(|target| target.as_secs_f64()),
            recipients: rosters(teams),
        })
    }

    pub(super) fn reuse(&self, person: &BareJid, name: &str, since: Timestamp) -> Served<Reuse> {
        self.team_led_by(person, name)?;
        Ok(saved::reuse(self.records, self.shelves, name, since, self.now))
    }

    pub(super) fn measures(
        &self,
        person: &BareJid,
        name: &str,
        since: Timestamp,
    ) -> Served<Measures> {
        self.team_led_by(person, name)?;
        let scope = Scope {
            since: Some(since.max(self.now - LONGEST_PERIOD)),
            team: Some(name.to_owned()),
        };
        let mut measures = self.records.measure(&scope, self.now);
        measures.experts.truncate(EXPERTS);
        Ok(measures)
    }
}
