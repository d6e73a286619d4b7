//! Notices when the system's clock is set, by comparing it with the time that has really passed.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

/// Smaller corrections change no wait that anyone would notice.
const NOTICEABLE: SignedDuration = SignedDuration::from_secs(2);
/// If reading both clocks took longer, the process stood still between them.
const READING_TIME: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Clock {
    last: Option<(Timestamp, Instant)>,
}

impl Clock {
    /// Returns how far the system clock has been set forward or back since the last call.
    pub fn jump(&mut self) -> Option<SignedDuration> {
        let (steady, wall) = (Instant::now(), Timestamp::now());
        (steady.elapsed() < READING_TIME).then(|| self.compare(wall, steady))?
    }

    fn compare(&mut self, wall: Timestamp, steady: Instant) -> Option<SignedDuration> {
        let (last_wall, last_steady) = self.last.replace((wall, steady))?;
        let passed = SignedDuration::try_from(steady - last_steady).ok()?;
        Some(wall.duration_since(last_wall) - passed).filter(|jump| jump.abs() >= NOTICEABLE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_is_noticed_once_and_a_long_pause_is_not() {
        let (mut clock, wall, steady) = (Clock::default(), Timestamp::now(), Instant::now());
        let mut jump = |on_the_wall, passed| {
            clock.compare(
                wall + SignedDuration::from_secs(on_the_wall),
                steady + Duration::from_secs(passed),
            )
        };
        assert_eq!([jump(0, 0), jump(900, 900)], [None, None]);
        assert_eq!(jump(-2_699, 901), Some(SignedDuration::from_hours(-1)));
        assert_eq!(jump(-2_698, 902), None);
    }
}
