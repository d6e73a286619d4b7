//! How much one person may write. A burst past a limit gets one refusal and then silence,
//! which is also what ends an exchange with another bot.

use jiff::{SignedDuration, Timestamp};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);
const MINUTES_WORTH_IN_AN_HOUR: u32 = 10;

restorable! {
    #[derive(Default)]
    pub struct RateLimit from RateLimitParts {
        minute: Period,
        hour: Period,
        last_counted: Timestamp,
        last_turned_away: Timestamp,
    }
}

/// One period of a rate limit, with the number of messages counted in it.
#[derive(Clone, Debug, Default)]
pub struct Period {
    pub start: Timestamp,
    pub count: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    Admit,
    Refuse,
    Ignore,
}

impl Period {
    fn count(&mut self, now: Timestamp, limit: u32) -> Admission {
        if self.count == 0 {
            self.start = now;
        }
        self.count = self.count.saturating_add(1);
        match self.count.saturating_sub(limit) {
            0 => Admission::Admit,
            1 => Admission::Refuse,
            _ => Admission::Ignore,
        }
    }
}

impl RateLimit {
    /// Whether over half of either limit is used up, so that a reset would benefit the sender.
    pub fn is_half_used(&self, now: Timestamp, per_minute: u32) -> bool {
        let per_hour = per_minute.saturating_mul(MINUTES_WORTH_IN_AN_HOUR);
        self.minute.count > per_minute / 2 && !has_passed(MINUTE, self.minute.start, now)
            || self.hour.count > per_hour / 2 && !has_passed(HOUR, self.hour.start, now)
    }

    pub fn count(&mut self, now: Timestamp, per_minute: u32) -> Admission {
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
            (Admission::Ignore, _) | (_, Admission::Ignore) => Admission::Ignore,
            (Admission::Admit, Admission::Admit) => Admission::Admit,
            _ => Admission::Refuse,
        }
    }

    /// Records a refused message. Returns true for the first of a burst, which is told the reason.
    pub fn turn_away(&mut self, now: Timestamp) -> bool {
        has_passed(MINUTE, std::mem::replace(&mut self.last_turned_away, now), now)
    }
}

/// A start that lies ahead means that the clock has been set back. The count then starts again.
fn has_passed(time: SignedDuration, since: Timestamp, now: Timestamp) -> bool {
    !(SignedDuration::ZERO..time).contains(&now.duration_since(since))
}
