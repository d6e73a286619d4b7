//! How much one person may write. A burst past a limit gets one refusal and then silence,
//! which is also what ends an exchange with another bot.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);
const MINUTES_WORTH_IN_AN_HOUR: u32 = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Allowance {
    minute: Window,
    hour: Window,
    last_counted: Timestamp,
    last_turned_away: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Window {
    start: Timestamp,
    count: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admit,
    Refuse,
    Ignore,
}

impl Window {
    fn count(&mut self, now: Timestamp, limit: u32) -> Verdict {
        if self.count == 0 {
            self.start = now;
        }
        self.count = self.count.saturating_add(1);
        match self.count.saturating_sub(limit) {
            0 => Verdict::Admit,
            1 => Verdict::Refuse,
            _ => Verdict::Ignore,
        }
    }
}

impl Allowance {
    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }

    /// Whether over half of either limit is used up, so that a fresh one would be worth having.
    pub fn is_half_used(&self, now: Timestamp, per_minute: u32) -> bool {
        let per_hour = per_minute.saturating_mul(MINUTES_WORTH_IN_AN_HOUR);
        self.minute.count > per_minute / 2 && !has_passed(MINUTE, self.minute.start, now)
            || self.hour.count > per_hour / 2 && !has_passed(HOUR, self.hour.start, now)
    }

    pub fn count(&mut self, now: Timestamp, per_minute: u32) -> Verdict {
        let per_hour = per_minute.saturating_mul(MINUTES_WORTH_IN_AN_HOUR);
        let hour_is_over = if self.hour.count > per_hour {
            has_passed(MINUTE, self.last_counted, now)
        } else {
            has_passed(HOUR, self.hour.start, now)
        };
        if hour_is_over {
            self.hour.count = 0;
        }
        if has_passed(MINUTE, self.minute.start, now) {
            self.minute.count = 0;
        }
        self.last_counted = now;
        match (self.minute.count(now, per_minute), self.hour.count(now, per_hour)) {
            (Verdict::Ignore, _) | (_, Verdict::Ignore) => Verdict::Ignore,
            (Verdict::Admit, Verdict::Admit) => Verdict::Admit,
            _ => Verdict::Refuse,
        }
    }

    /// Notes a message that is refused at any rate. True if it opens a burst, and so gets the reason.
    pub fn turn_away(&mut self, now: Timestamp) -> bool {
        has_passed(MINUTE, std::mem::replace(&mut self.last_turned_away, now), now)
    }
}

/// A start that lies ahead means that the clock has been set back. The count then starts again.
fn has_passed(time: SignedDuration, since: Timestamp, now: Timestamp) -> bool {
    !(SignedDuration::ZERO..time).contains(&now.duration_since(since))
}
