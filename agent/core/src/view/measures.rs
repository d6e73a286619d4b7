//! Response times and outcomes, by team, by expert and over time. They are counted from the
//! history alone.

use std::collections::BTreeMap;

use handraise_protocol::measures::{Figures, Measures, Part};
use jiff::{SignedDuration, Timestamp};

use crate::{
    history::{HistoryStep, StepKind},
    rules::team::Team,
};

/// Which queries to measure.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub since: Option<Timestamp>,
    /// Only those that reached this team.
    pub team: Option<String>,
}

/// One query's history.
pub struct QueryHistory {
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

pub struct Meter<'a> {
    scope: &'a Scope,
    part_length: SignedDuration,
    teams: BTreeMap<String, Tally>,
    experts: BTreeMap<String, Tally>,
    parts: Vec<(Part, Vec<SignedDuration>)>,
}

#[derive(Default)]
struct Tally {
    figures: Figures,
    times: Vec<SignedDuration>,
    hits: u32,
    misses: u32,
}

/// What one query meant for one team, or for one expert of that team.
#[derive(Default)]
struct Share<'t> {
    team: &'t str,
    expert: Option<&'t str>,
    /// What the query's clock read when it reached them.
    since: SignedDuration,
    has_left: bool,
    took: Option<SignedDuration>,
    escalated: bool,
}

/// What a query's history adds up to.
#[derive(Default)]
struct Replay<'t> {
    shares: Vec<Share<'t>>,
    outcome: Option<StepKind>,
    /// What its clock read when it was answered.
    took: Option<SignedDuration>,
}

impl<'a> Meter<'a> {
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
        let parts = starts.take_while(|start| *start <= now).map(part).collect();
        Self { scope, part_length, teams: BTreeMap::new(), experts: BTreeMap::new(), parts }
    }

    pub fn add(&mut self, history: &QueryHistory) {
        if history.team == Team::USER {
            return;
        }
        let Replay { mut shares, outcome, took } = replay(history);
        shares.retain(|share| self.scope.team.as_ref().is_none_or(|team| team == share.team));
        let is_missed = matches!(outcome, Some(StepKind::TimedOut | StepKind::Undeliverable));
        for share in &shares {
            let (tallies, name) = match share.expert {
                Some(expert) => (&mut self.experts, expert),
                None => (&mut self.teams, share.team),
            };
            let tally = tallies.entry(name.to_owned()).or_default();
            let timed_out =
                outcome == Some(StepKind::TimedOut) && !share.has_left && share.took.is_none();
            tally.figures.queries += 1;
            tally.figures.timeouts += u32::from(timed_out);
            tally.figures.escalations += u32::from(share.escalated);
            tally.times.extend(share.took);
            // The target is that of the team first asked, which meets it whoever answers.
            let (took, is_missed) =
                if share.expert.is_some() { (share.took, timed_out) } else { (took, is_missed) };
            match (history.target.filter(|_| share.team == history.team), took) {
                (Some(target), Some(took)) if took <= target => tally.hits += 1,
                (Some(_), took) if took.is_some() || is_missed => tally.misses += 1,
                _ => {}
            }
        }
        let opened = history.steps.first().filter(|_| !shares.is_empty()).map(|step| step.at);
        let index = opened.zip(self.scope.since).map(|(opened, since)| {
            opened.duration_since(since).as_secs() / self.part_length.as_secs()
        });
        if let Some((part, times)) = index.and_then(|index| self.parts.get_mut(index as usize)) {
            times.extend(took);
            *match outcome {
                None => &mut part.open,
                Some(StepKind::TimedOut) => &mut part.timed_out,
                Some(StepKind::Undeliverable) => &mut part.undeliverable,
                Some(StepKind::Withdrawn) => &mut part.withdrawn,
                Some(_) => &mut part.answered,
            } += 1;
        }
    }

    pub fn finish(self) -> Measures {
        let figures = |(name, tally): (String, Tally)| {
            let (answered, judged) = (tally.times.len() as u32, tally.hits + tally.misses);
            let (median_seconds, p90_seconds) = percentiles(tally.times);
            let within_target = (judged > 0).then(|| f64::from(tally.hits) / f64::from(judged));
            Figures { name, answered, median_seconds, p90_seconds, within_target, ..tally.figures }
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

fn replay(history: &QueryHistory) -> Replay<'_> {
    let mut replay = Replay::default();
    let shares = &mut replay.shares;
    shares.push(Share { team: &history.team, ..Share::default() });
    let (mut clock, mut running_since) = (SignedDuration::ZERO, None);
    for step in &history.steps {
        if let Some(since) = &mut running_since {
            clock += step.at.duration_since(std::mem::replace(since, step.at));
        }
        let (team, who) = (
            step.team.as_deref().unwrap_or(&history.team),
            step.who.as_ref().map(|who| who.as_str()),
        );
        let present = shares.iter_mut().filter(|share| !share.has_left);
        match step.kind {
            StepKind::Opened | StepKind::ClockStarted => running_since = Some(step.at),
            StepKind::ClockStopped => running_since = None,
            StepKind::Escalated => present.for_each(|share| share.escalated = true),
            StepKind::Transferred => present.for_each(|share| share.has_left = true),
            StepKind::Passed | StepKind::Revoked => {
                present.filter(|share| share.expert == who).for_each(|share| share.has_left = true)
            }
            _ => {}
        }
        if matches!(step.kind, StepKind::Asked | StepKind::Escalated | StepKind::Transferred) {
            let expert = who.filter(|_| step.kind == StepKind::Asked);
            match shares
                .iter_mut()
                .find(|own| own.expert == expert && (expert.is_some() || own.team == team))
            {
                Some(share) => share.has_left = false,
                None => shares.push(Share { team, expert, since: clock, ..Share::default() }),
            }
        } else if step.kind.is_response() || step.kind == StepKind::Vote {
            let theirs = shares.iter().find(|share| share.expert == who).map(|share| share.team);
            let ends = |share: &Share| {
                step.kind.is_response() && share.expert.is_none() && Some(share.team) == theirs
            };
            for share in shares.iter_mut().filter(|share| share.expert == who || ends(share)) {
                share.took.get_or_insert(clock - share.since);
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

/// The median and the 90th percentile, by nearest rank, in seconds.
fn percentiles(mut times: Vec<SignedDuration>) -> (Option<f64>, Option<f64>) {
    times.sort_unstable();
    let at = |percent: usize| {
        let time = times.get((times.len() * percent).div_ceil(100).checked_sub(1)?)?;
        Some(time.as_millis() as f64 / 1000.0)
    };
    (at(50), at(90))
}
