//! How far a query has got on its way to someone: the teams that have it, whom it was put to, who
//! has claimed it, and its clock. `routing` decides what comes next.

use std::{cmp::Reverse, time::Duration};

use handraise_xmpp::{
    BareJid, Code,
    card::{Claim, Outcome, Urgency},
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{query::Query, team::Team};

/// Shorter queries get no reminder unless the team asks for one.
const WORTH_A_REMINDER: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Route {
    /// Rises with each transfer, which starts the search afresh.
    pub leg: u32,
    /// The team that was asked, and then each that it has escalated to.
    pub stages: Vec<Stage>,
    pub escalate_at: Timestamp,
    /// The time that the query was given.
    pub span: SignedDuration,
    /// The deadline of the agent that asked this one. Nothing moves the query's own past it.
    pub limit: Option<Timestamp>,
    pub target: Option<SignedDuration>,
    /// Never asked, whichever team they are on.
    pub barred: Vec<BareJid>,
    /// Who last answered in this conversation.
    pub prefers: Option<BareJid>,
    pub claim: Option<Claim>,
    pub stop: Option<Stop>,
    /// Until the reminder has gone out, how long before the deadline it is due.
    pub remind_before: Option<SignedDuration>,
    /// When time alone may change who is asked.
    pub look_at: Option<Timestamp>,
    /// The teams whose line it stands in. `None` if it never stood in one.
    pub lines: Option<Vec<String>>,
    /// What the user was last told.
    pub told: Option<Situation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stage {
    pub team: String,
    /// When more of its members are asked, if those who have the query stay silent.
    pub next_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stop {
    pub cause: Pause,
    pub since: Timestamp,
    /// What was left on the clock.
    pub left: SignedDuration,
}

/// Why a query's clock stands still.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pause {
    Closed,
    /// The user has been asked this other query.
    FollowUp(Code),
    TakenOver,
}

/// Where a query stands, as its user needs to know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Situation {
    Asked { team: String, online: bool },
    Closed { team: String, until: Timestamp },
    InLine { team: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub person: BareJid,
    pub team: String,
    pub leg: u32,
    pub at: Timestamp,
    pub reach: Reach,
    /// When they passed, or transferred it. Their answer would still count.
    pub left: Option<Timestamp>,
    /// Their reactions to it. A client sends the whole set each time that it changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reactions: Vec<String>,
}

/// How far the query has got toward one person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reach {
    /// It is in their console, and goes to their chat too unless they see it by then.
    Console {
        until: Timestamp,
    },
    Seen,
    Chat {
        at: Timestamp,
    },
    Bounced,
    /// The copy for their chat came back, but they work in a console, which has it or will get it.
    ConsoleOnly,
    /// They were taken off the team while they had it.
    Revoked,
}

pub(crate) fn signed(time: Duration) -> SignedDuration {
    time.try_into().unwrap_or(SignedDuration::MAX)
}

pub(crate) fn shift(time: &mut Timestamp, by: SignedDuration) {
    *time = time.saturating_add(by).unwrap_or(*time);
}

impl Route {
    pub fn new(team: &Team, span: SignedDuration) -> Self {
        let usual = Some(span / 5).filter(|_| span >= WORTH_A_REMINDER && team.name != Team::USER);
        let remind_before = team.remind_before.map(signed).or(usual);
        Self {
            span,
            target: team.target.map(signed),
            remind_before: remind_before.filter(|before| !before.is_zero() && *before < span),
            ..Self::default()
        }
    }

    /// How long a member has before the next is asked.
    pub fn patience(&self, team: &Team) -> SignedDuration {
        team.next_after.map_or(self.span / 4, signed)
    }

    pub fn pause(&self) -> Option<Pause> {
        self.stop.map(|stop| stop.cause)
    }

    /// Whether someone is seeing to it, so that nobody else is asked.
    pub fn is_in_hand(&self) -> bool {
        self.claim.is_some() || self.is_with_user()
    }

    /// Whether an expert has asked the user something, or is talking to them.
    pub fn is_with_user(&self) -> bool {
        self.pause().is_some_and(|cause| cause != Pause::Closed)
    }

    pub fn stand_in(&mut self, lines: Vec<String>) {
        self.lines = Some(lines).filter(|lines| !lines.is_empty() || self.lines.is_some());
    }
}

impl Query {
    pub fn asked(&self, person: &BareJid) -> Option<&Asked> {
        self.asked.iter().find(|asked| asked.person == *person)
    }

    pub fn asked_mut(&mut self, person: &BareJid) -> Option<&mut Asked> {
        self.asked.iter_mut().find(|asked| asked.person == *person)
    }

    /// How far it got toward this person, if they were asked at all.
    pub fn reach(&self, person: &BareJid) -> Option<Reach> {
        self.asked(person).map(|asked| asked.reach)
    }

    pub fn set_reach(&mut self, person: &BareJid, reach: Reach) {
        if let Some(asked) = self.asked_mut(person) {
            asked.reach = reach;
        }
    }

    /// The team that it was put to them as a member of.
    pub fn team_of(&self, person: &BareJid) -> &str {
        self.asked(person).map_or(&self.team, |asked| &asked.team)
    }

    /// Those whom an answer is expected from.
    pub fn holders(&self) -> impl Iterator<Item = &Asked> {
        self.asked.iter().filter(|asked| self.is_held_by(asked))
    }

    pub fn is_holder(&self, person: &BareJid) -> bool {
        self.asked(person).is_some_and(|asked| self.is_held_by(asked))
    }

    pub fn is_held_by(&self, asked: &Asked) -> bool {
        asked.leg == self.route.leg && asked.left.is_none() && asked.reach != Reach::Bounced
    }

    /// An answer after the deadline is still of use, and so is more from whoever answered.
    pub fn is_of_no_use_from(&self, person: &BareJid) -> bool {
        match self.outcome() {
            None => self.asked(person).is_some_and(|asked| !self.is_held_by(asked)),
            Some(outcome) => *outcome != Outcome::TimedOut && !outcome.by().contains(person),
        }
    }

    /// Whether it counts toward their load.
    pub fn weighs_on(&self, asked: &Asked) -> bool {
        let is_theirs = self.route.claim.as_ref().is_none_or(|claim| claim.by == asked.person);
        self.is_open() && is_theirs && self.is_held_by(asked) && !self.has_voted(&asked.person)
    }

    /// Moves all its deadlines and timers, after the system's clock has been set by this much.
    pub fn shift(&mut self, by: SignedDuration) {
        let Route { stages, escalate_at, limit, claim, stop, look_at, .. } = &mut self.route;
        let mut times = vec![&mut self.deadline, escalate_at];
        times.extend(limit.iter_mut().chain(look_at));
        times.extend(stages.iter_mut().map(|stage| &mut stage.next_at));
        times.extend(claim.iter_mut().map(|claim| &mut claim.until));
        times.extend(stop.iter_mut().map(|stop| &mut stop.since));
        for Asked { at, reach, left, .. } in &mut self.asked {
            times.extend(left.iter_mut().chain([at]));
            if let Reach::Console { until: time } | Reach::Chat { at: time } = reach {
                times.push(time);
            }
        }
        times.into_iter().for_each(|time| shift(time, by));
    }

    /// Hands it to one more team.
    pub fn add_stage(&mut self, team: &Team, now: Timestamp) {
        let after = team.backups.get(&self.question.urgency).and_then(|backup| backup.after);
        let clock = self.route.stop.map_or(now, |stop| stop.since);
        self.route.escalate_at = clock + after.map_or(self.time_left(now) / 2, signed);
        self.route.stages.push(Stage { team: team.name.clone(), next_at: clock });
    }

    /// Sorts the most pressing first.
    pub fn precedence(&self) -> (Reverse<Urgency>, Timestamp) {
        (Reverse(self.question.urgency), self.deadline)
    }

    pub fn time_left(&self, now: Timestamp) -> SignedDuration {
        self.route.stop.map_or(self.deadline.duration_since(now), |stop| stop.left)
    }

    pub fn set_deadline(&mut self, deadline: Timestamp) {
        self.deadline = self.route.limit.map_or(deadline, |limit| limit.min(deadline));
    }

    /// Stops the clock, which is expected to start again by then.
    pub fn stop_clock(&mut self, cause: Pause, now: Timestamp, until: Timestamp) {
        let left = self.time_left(now).max(SignedDuration::from_secs(1));
        let since = self.route.stop.map_or(now, |stop| stop.since);
        self.route.stop = Some(Stop { cause, since, left });
        self.set_deadline(until + left);
    }

    /// Returns whether it had been stopped.
    pub fn start_clock(&mut self, now: Timestamp) -> bool {
        let Some(Stop { since, left, .. }) = self.route.stop.take() else { return false };
        let Route { escalate_at, stages, claim, .. } = &mut self.route;
        let timers = stages.iter_mut().map(|stage| &mut stage.next_at).chain([escalate_at]);
        for timer in timers.chain(claim.as_mut().map(|claim| &mut claim.until)) {
            *timer += now.duration_since(since);
        }
        self.set_deadline(now + left);
        true
    }

    pub fn remind_at(&self) -> Option<Timestamp> {
        Some(self.deadline - self.route.remind_before.filter(|_| self.route.stop.is_none())?)
    }

    pub fn claim_lapses_at(&self) -> Option<Timestamp> {
        Some(self.route.claim.as_ref().filter(|_| self.route.stop.is_none())?.until)
    }

    /// When time alone next changes something.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let fallbacks = self.asked.iter().filter_map(|asked| match asked.reach {
            Reach::Console { until } if self.weighs_on(asked) => Some(until),
            _ => None,
        });
        let timers = [self.route.look_at, self.remind_at(), self.claim_lapses_at()];
        let all = fallbacks.chain(timers.into_iter().flatten()).chain([self.deadline]);
        all.min().filter(|_| self.is_open())
    }
}
