//! How far a query has got on its way to someone: the teams that have it, whom it was put to, who
//! has claimed it, and its clock. `routing` decides what comes next.

use std::cmp::Reverse;

use handraise_protocol::card::{Claim, Outcome, Urgency};
use handraise_protocol::{Address, Code};
use jiff::{SignedDuration, Timestamp};

use super::Query;
use crate::rules::{shift, signed, team::Team};

/// Shorter queries get no reminder unless the team asks for one.
const WORTH_A_REMINDER: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// How often it has been transferred. Each transfer starts the search for someone afresh.
    pub transfers: u32,
    /// The team that was asked, and then each that it has escalated to.
    pub stages: Vec<Stage>,
    pub escalate_at: Timestamp,
    /// The time that the query was given.
    pub span: SignedDuration,
    /// The deadline of the agent that asked this one. Nothing moves the query's own past it.
    pub latest_deadline: Option<Timestamp>,
    pub target: Option<SignedDuration>,
    /// People who are never asked, whichever team they are on.
    pub excluded: Vec<Address>,
    /// Who last answered in this conversation, and so is asked first.
    pub preferred: Option<Address>,
    pub claim: Option<Claim>,
    pub pause: Option<Pause>,
    /// Until the reminder has gone out, how long before the deadline it is due.
    pub remind_before: Option<SignedDuration>,
    /// Whether anyone who has it has seen it. Until then, an urgent query is repeated at that time.
    pub is_seen: bool,
    pub repeat_at: Option<Timestamp>,
    /// When time alone may change who is asked.
    pub recheck_at: Option<Timestamp>,
    /// The teams whose line it stands in. It is `None` if it has never stood in one.
    pub lines: Option<Vec<String>>,
    /// What the user was last told.
    pub progress: Option<Progress>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub team: String,
    /// When more of its members are asked, if those who have the query stay silent.
    pub next_at: Timestamp,
}

/// A query's clock stands still.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pause {
    pub reason: PauseReason,
    pub since: Timestamp,
    /// What was left on the clock.
    pub left: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PauseReason {
    /// Nobody is at work.
    Closed,
    /// The user has been asked this other query.
    FollowUp(Code),
    TakenOver,
}

/// Where a query stands, as its user needs to know it.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Asked { team: String, is_anyone_online: bool },
    Closed { team: String, until: Timestamp },
    InLine { team: String },
}

/// Someone whom the query was put to.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    pub person: Address,
    pub team: String,
    /// How often the query had been transferred by then.
    pub transfers: u32,
    pub at: Timestamp,
    pub delivery: Delivery,
    /// When they first saw it, if their console or their client has said so.
    pub seen: Option<Timestamp>,
    /// How many other queries they had then, if the team's strategy counts that.
    pub load: usize,
    /// When they are mailed, unless they have seen it by then.
    pub mail_at: Option<Timestamp>,
    /// When they passed or transferred it. Their answer would still count.
    pub left: Option<Timestamp>,
    /// Their reactions to it. A client sends the whole set each time that it changes.
    pub reactions: Vec<String>,
}

/// How far the query has got toward one person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It is in their console, and goes to their chat too unless they see it by then.
    Console {
        until: Timestamp,
    },
    Seen,
    Chat {
        at: Timestamp,
    },
    Bounced,
    /// The copy for their chat came back, but a console, a mail or a push has it or will get it.
    ConsoleOnly,
    /// They were taken off the team while they had it.
    Revoked,
}

impl Asked {
    pub fn is_in_chat(&self) -> bool {
        matches!(self.delivery, Delivery::Chat { .. })
    }

    /// Whether they chose to leave it to others.
    pub fn has_passed(&self) -> bool {
        self.left.is_some() && self.delivery != Delivery::Revoked
    }
}

impl Route {
    pub(super) fn new(team: &Team, span: SignedDuration) -> Self {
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
    pub(super) fn time_for_each(&self, team: &Team) -> SignedDuration {
        team.next_after.map_or(self.span / 4, signed)
    }

    pub fn pause_reason(&self) -> Option<PauseReason> {
        self.pause.map(|pause| pause.reason)
    }

    /// The time on the query's own clock, which may stand still.
    pub(super) fn clock(&self, now: Timestamp) -> Timestamp {
        self.pause.map_or(now, |pause| pause.since)
    }

    /// Whether someone is seeing to it, so that nobody else is asked.
    pub fn is_in_hand(&self) -> bool {
        self.claim.is_some() || self.is_with_user()
    }

    /// Whether an expert has asked the user something, or is talking to them.
    pub(super) fn is_with_user(&self) -> bool {
        self.pause_reason().is_some_and(|reason| reason != PauseReason::Closed)
    }

    pub(super) fn stand_in(&mut self, lines: Vec<String>) {
        self.lines = Some(lines).filter(|lines| !lines.is_empty() || self.lines.is_some());
    }

    pub(super) fn start_afresh(&mut self) {
        (self.transfers, self.stages, self.claim) = (self.transfers + 1, Vec::new(), None);
        self.is_seen = false;
    }
}

impl Query {
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Everyone whom it was ever put to.
    pub fn asked(&self) -> &[Asked] {
        &self.asked
    }

    pub fn asked_of(&self, person: &Address) -> Option<&Asked> {
        self.asked.iter().find(|asked| asked.person == *person)
    }

    pub(super) fn asked_mut(&mut self, person: &Address) -> Option<&mut Asked> {
        self.asked.iter_mut().find(|asked| asked.person == *person)
    }

    pub fn delivery_to(&self, person: &Address) -> Option<Delivery> {
        self.asked_of(person).map(|asked| asked.delivery)
    }

    pub(super) fn set_delivery(&mut self, person: &Address, delivery: Delivery) {
        self.asked_mut(person).into_iter().for_each(|asked| asked.delivery = delivery);
    }

    /// The team that it was put to them as a member of.
    pub fn team_of(&self, person: &Address) -> &str {
        self.asked_of(person).map_or(&self.team, |asked| &asked.team)
    }

    /// Those whom an answer is expected from.
    pub fn holders(&self) -> impl Iterator<Item = &Asked> {
        self.asked.iter().filter(|asked| self.is_held_by(asked))
    }

    pub fn is_holder(&self, person: &Address) -> bool {
        self.asked_of(person).is_some_and(|asked| self.is_held_by(asked))
    }

    pub fn is_held_by(&self, asked: &Asked) -> bool {
        asked.transfers == self.route.transfers
            && asked.left.is_none()
            && asked.delivery != Delivery::Bounced
    }

    /// An answer after the deadline is still of use, and so is more from whoever answered.
    pub(super) fn needs_nothing_from(&self, person: &Address) -> bool {
        match self.outcome() {
            None => self.asked_of(person).is_some_and(|asked| !self.is_held_by(asked)),
            Some(outcome) => *outcome != Outcome::TimedOut && !outcome.by().contains(person),
        }
    }

    /// Whether it is among the open queries that this person has to see to.
    pub fn counts_toward_load(&self, asked: &Asked) -> bool {
        let is_theirs = self.route.claim.as_ref().is_none_or(|claim| claim.by == asked.person);
        self.is_open() && is_theirs && self.is_held_by(asked) && !self.has_voted(&asked.person)
    }

    /// Hands it to one more team.
    pub(super) fn add_stage(&mut self, team: &Team, now: Timestamp) {
        let after = team.backups.get(&self.question().urgency).and_then(|backup| backup.after);
        let clock = self.route.clock(now);
        self.route.escalate_at = clock + after.map_or(self.time_left(now) / 2, signed);
        self.route.stages.push(Stage { team: team.name.clone(), next_at: clock });
    }

    /// Sorts the most pressing first.
    pub fn precedence(&self) -> (Reverse<Urgency>, Timestamp) {
        (Reverse(self.question().urgency), self.deadline)
    }

    pub fn time_left(&self, now: Timestamp) -> SignedDuration {
        self.route.pause.map_or(self.deadline.duration_since(now), |pause| pause.left)
    }

    /// A query that waits for a team to come to work has its time ahead of it, however late the
    /// agent wakes.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        match self.route.pause_reason() {
            Some(PauseReason::Closed) => {
                self.route.latest_deadline.is_some_and(|latest| latest <= now)
            }
            _ => self.deadline <= now,
        }
    }

    pub(super) fn set_deadline(&mut self, deadline: Timestamp) {
        self.deadline = self.route.latest_deadline.map_or(deadline, |latest| latest.min(deadline));
    }

    /// Stops the clock, which is expected to start again by `until`.
    pub(super) fn stop_clock(&mut self, reason: PauseReason, now: Timestamp, until: Timestamp) {
        let left = self.time_left(now).max(SignedDuration::from_secs(1));
        self.route.pause = Some(Pause { reason, since: self.route.clock(now), left });
        self.set_deadline(until + left);
    }

    /// Returns whether it had been stopped.
    pub(super) fn start_clock(&mut self, now: Timestamp) -> bool {
        let Some(Pause { since, left, .. }) = self.route.pause.take() else { return false };
        let Route { escalate_at, stages, claim, .. } = &mut self.route;
        let timers = stages.iter_mut().map(|stage| &mut stage.next_at).chain([escalate_at]);
        for timer in timers.chain(claim.as_mut().map(|claim| &mut claim.until)) {
            *timer += now.duration_since(since);
        }
        self.set_deadline(now + left);
        true
    }

    pub(super) fn shift(&mut self, by: SignedDuration) {
        let Route {
            stages, escalate_at, latest_deadline, claim, pause, recheck_at, repeat_at, ..
        } = &mut self.route;
        let mut times = vec![&mut self.deadline, escalate_at];
        times.extend(latest_deadline.iter_mut().chain(recheck_at).chain(repeat_at));
        times.extend(stages.iter_mut().map(|stage| &mut stage.next_at));
        times.extend(claim.iter_mut().map(|claim| &mut claim.until));
        times.extend(pause.iter_mut().map(|pause| &mut pause.since));
        for Asked { at, delivery, left, mail_at, seen, .. } in &mut self.asked {
            times.extend(left.iter_mut().chain(mail_at).chain(seen).chain([at]));
            if let Delivery::Console { until: time } | Delivery::Chat { at: time } = delivery {
                times.push(time);
            }
        }
        times.into_iter().for_each(|time| shift(time, by));
    }

    pub(super) fn remind_at(&self) -> Option<Timestamp> {
        Some(self.deadline - self.route.remind_before.filter(|_| self.route.pause.is_none())?)
    }

    pub(super) fn next_repeat(&self) -> Option<Timestamp> {
        self.route.repeat_at.filter(|_| self.route.pause.is_none())
    }

    pub(super) fn claim_lapses_at(&self) -> Option<Timestamp> {
        Some(self.route.claim.as_ref().filter(|_| self.route.pause.is_none())?.until)
    }

    /// When time alone next changes something.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let chat_copies = self.asked.iter().filter_map(|asked| match asked.delivery {
            Delivery::Console { until } if self.counts_toward_load(asked) => Some(until),
            _ => None,
        });
        let timers =
            [self.route.recheck_at, self.remind_at(), self.claim_lapses_at(), self.next_repeat()];
        let mails = self
            .asked
            .iter()
            .filter_map(|own| own.mail_at.filter(|_| self.counts_toward_load(own)));
        let all =
            chat_copies.chain(mails).chain(timers.into_iter().flatten()).chain([self.deadline]);
        all.min().filter(|_| self.is_open())
    }
}
