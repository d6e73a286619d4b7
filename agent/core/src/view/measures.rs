//! Response times and outcomes, by team, by expert and over time. They are counted from the
//! history alone. Times are in microseconds.

use std::collections::BTreeMap;

use handraise_protocol::Code;
use handraise_protocol::measures::{Figures, Measures, Part};
use jiff::{SignedDuration, Timestamp};

use crate::history::{HistoryStep, StepKind};
use crate::rules::team::Team;

/// A last part that is no longer than this is joined to the one before it.
const SLIVER: SignedDuration = SignedDuration::from_mins(1);

/// Which queries to measure.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub since: Option<Timestamp>,
    /// If set, only the queries that reached this team are measured.
    pub team: Option<String>,
}

/// One query's history.
pub struct QueryHistory {
    pub code: Code,
    pub opened: Timestamp,
    pub kind: String,
    pub team: String,
    pub target: Option<SignedDuration>,
    pub steps: Vec<HistoryStep>,
}

impl Scope {
    pub fn takes(&self, history: &QueryHistory) -> bool {
        let mut teams = history.steps.iter().flat_map(|step| &step.team).chain([&history.team]);
        self.team.as_ref().is_none_or(|wanted| teams.any(|team| team == wanted))
    }
}

pub struct MeasuresBuilder<'a> {
    scope: &'a Scope,
    part_length: i64,
    teams: BTreeMap<String, Totals>,
    experts: BTreeMap<String, Totals>,
    parts: Vec<(Part, Vec<i64>)>,
}

#[derive(Default)]
struct Totals {
    figures: Figures,
    times: Vec<i64>,
    hits: u32,
    misses: u32,
}

/// One query's time with one team, or with one expert of that team.
#[derive(Default)]
pub struct Assignment<'t> {
    pub team: &'t str,
    pub expert: Option<&'t str>,
    /// The query's elapsed time when it reached them.
    pub since: i64,
    pub has_left: bool,
    pub took: Option<i64>,
    pub escalated: bool,
}

/// All that is counted of one query, from replaying its history.
#[derive(Default)]
pub struct Replay<'t> {
    pub opened: i64,
    /// The team that was asked first, and its target.
    pub team: &'t str,
    pub target: Option<i64>,
    pub outcome: Option<StepKind>,
    /// The query's elapsed time when it was answered.
    pub took: Option<i64>,
    pub assignments: Vec<Assignment<'t>>,
}

impl<'a> MeasuresBuilder<'a> {
    pub fn new(scope: &'a Scope, now: Timestamp) -> Self {
        let period = scope.since.map_or(SignedDuration::ZERO, |since| now.duration_since(since));
        let hours = match period.as_hours() {
            ..=48 => 1,
            49..=2400 => 24,
            _ => 24 * 7,
        };
        let part_length = SignedDuration::from_hours(hours);
        let starts =
            std::iter::successors(scope.since, |start| start.checked_add(part_length).ok());
        let part = |start| (Part { start, ..Part::default() }, Vec::new());
        // A console's period begins a whole number of parts before it asks, and not before now.
        let is_part =
            |start: &Timestamp| Some(*start) == scope.since || now.duration_since(*start) > SLIVER;
        let parts = starts.take_while(is_part).map(part).collect();
        let part_length = part_length.as_micros() as i64;
        Self { scope, part_length, teams: BTreeMap::new(), experts: BTreeMap::new(), parts }
    }

    pub fn add(&mut self, Replay { opened, team, target, outcome, took, mut assignments }: Replay) {
        if team == Team::USER {
            return;
        }
        assignments.retain(|assignment| {
            self.scope.team.as_ref().is_none_or(|team| team == assignment.team)
        });
        let is_missed = matches!(outcome, Some(StepKind::TimedOut | StepKind::Undeliverable));
        for assignment in &assignments {
            let (tallies, name) = match assignment.expert {
                Some(expert) => (&mut self.experts, expert),
                None => (&mut self.teams, assignment.team),
            };
            let totals = match tallies.get_mut(name) {
                Some(totals) => totals,
                None => tallies.entry(name.to_owned()).or_default(),
            };
            let timed_out = outcome == Some(StepKind::TimedOut)
                && !assignment.has_left
                && assignment.took.is_none();
            totals.figures.queries += 1;
            totals.figures.timeouts += u32::from(timed_out);
            totals.figures.escalations += u32::from(assignment.escalated);
            totals.times.extend(assignment.took);
            // The target is that of the team first asked, which meets it whoever answers.
            let (took, is_missed) = if assignment.expert.is_some() {
                (assignment.took, timed_out)
            } else {
                (took, is_missed)
            };
            match (target.filter(|_| assignment.team == team), took) {
                (Some(target), Some(took)) if took <= target => totals.hits += 1,
                (Some(_), took) if took.is_some() || is_missed => totals.misses += 1,
                _ => {}
            }
        }
        let since = self.scope.since.filter(|_| !assignments.is_empty());
        let index = since.map(|since| (opened - since.as_microsecond()) / self.part_length);
        let last = self.parts.len().saturating_sub(1);
        if let Some((part, times)) =
            index.and_then(|index| self.parts.get_mut(last.min(index as usize)))
        {
            // For one team, the parts add up to that team's figures.
            let own =
                assignments.iter().find(|own| own.expert.is_none() && self.scope.team.is_some());
            let (took, has_left) = own.map_or((took, false), |own| (own.took, own.has_left));
            times.extend(took);
            *match outcome {
                None => &mut part.open,
                Some(StepKind::TimedOut) if has_left => &mut part.elsewhere,
                Some(StepKind::TimedOut) => &mut part.timed_out,
                Some(StepKind::Undeliverable) => &mut part.undeliverable,
                Some(StepKind::Withdrawn) => &mut part.withdrawn,
                Some(_) if took.is_none() => &mut part.elsewhere,
                Some(_) => &mut part.answered,
            } += 1;
        }
    }

    pub fn finish(self) -> Measures {
        let figures = |(name, totals): (String, Totals)| {
            let (answered, judged) = (totals.times.len() as u32, totals.hits + totals.misses);
            let (median_seconds, p90_seconds) = percentiles(totals.times);
            let within_target = (judged > 0).then(|| f64::from(totals.hits) / f64::from(judged));
            Figures { name, answered, median_seconds, p90_seconds, within_target, ..totals.figures }
        };
        let part = |(part, times)| {
            let (median_seconds, p90_seconds) = percentiles(times);
            Part { median_seconds, p90_seconds, ..part }
        };
        Measures {
            teams: self.teams.into_iter().map(figures).collect(),
            experts: self.experts.into_iter().map(figures).collect(),
            parts: self.parts.into_iter().map(part).collect(),
        }
    }
}

impl<'t> Replay<'t> {
    pub fn of(history: &'t QueryHistory) -> Self {
        let (opened, target) =
            (history.opened.as_microsecond(), history.target.map(|own| own.as_micros() as i64));
        let mut replay = Self { opened, team: &history.team, target, ..Self::default() };
        let assignments = &mut replay.assignments;
        assignments.push(Assignment { team: &history.team, ..Assignment::default() });
        let (mut clock, mut running_since) = (0, None);
        for step in &history.steps {
            if let Some(since) = &mut running_since {
                clock +=
                    step.at.duration_since(std::mem::replace(since, step.at)).as_micros() as i64;
            }
            let (team, who) = (
                step.team.as_deref().unwrap_or(&history.team),
                step.who.as_ref().map(|who| who.as_str()),
            );
            let present = assignments.iter_mut().filter(|assignment| !assignment.has_left);
            match step.kind {
                StepKind::Opened | StepKind::ClockStarted => running_since = Some(step.at),
                StepKind::ClockStopped => running_since = None,
                StepKind::Escalated => present.for_each(|assignment| assignment.escalated = true),
                StepKind::Transferred => present.for_each(|assignment| assignment.has_left = true),
                StepKind::Passed | StepKind::Revoked => present
                    .filter(|assignment| assignment.expert == who)
                    .for_each(|assignment| assignment.has_left = true),
                _ => {}
            }
            if matches!(step.kind, StepKind::Asked | StepKind::Escalated | StepKind::Transferred) {
                let expert = who.filter(|_| step.kind == StepKind::Asked);
                match assignments
                    .iter_mut()
                    .find(|own| own.expert == expert && (expert.is_some() || own.team == team))
                {
                    Some(assignment) => (assignment.has_left, assignment.team) = (false, team),
                    None => assignments.push(Assignment {
                        team,
                        expert,
                        since: clock,
                        ..Assignment::default()
                    }),
                }
            } else if step.kind.is_response() || step.kind == StepKind::Vote {
                let own = assignments.iter_mut().find(|assignment| assignment.expert == who);
                let theirs = own.map(|assignment| {
                    assignment.team = step.team.as_deref().unwrap_or(assignment.team);
                    assignment.team
                });
                let ends = |assignment: &Assignment| {
                    step.kind.is_response()
                        && assignment.expert.is_none()
                        && Some(assignment.team) == theirs
                };
                for assignment in assignments
                    .iter_mut()
                    .filter(|assignment| assignment.expert == who || ends(assignment))
                {
                    assignment.took.get_or_insert(clock - assignment.since);
                }
            }
            if step.kind.is_outcome() {
                (replay.outcome, replay.took) =
                    (Some(step.kind), step.kind.is_response().then_some(clock));
                break;
            }
        }
        replay
    }
}

/// The median and the 90th percentile, by nearest rank, in seconds.
fn percentiles(mut times: Vec<i64>) -> (Option<f64>, Option<f64>) {
    let mut at = |percent: usize| {
        let rank = (times.len() * percent).div_ceil(100).checked_sub(1)?;
        Some((*times.select_nth_unstable(rank).1 / 1000) as f64 / 1000.0)
    };
    (at(50), at(90))
}
