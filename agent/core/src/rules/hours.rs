//! When someone is at work: weekly shifts in a time zone, less holidays.

mod typed;

use std::ops::RangeInclusive;

use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

pub use self::typed::{holidays, shifts};

const DAY: i32 = 24 * 60;
/// How many days ahead to search for the next working hours.
const HORIZON_DAYS: usize = 400;

#[derive(Clone, Debug)]
pub struct Hours {
    pub zone: TimeZone,
    pub shifts: Vec<Shift>,
    pub holidays: Vec<RangeInclusive<Date>>,
}

/// A shift, in local minutes from the midnight that begins its day. A night shift ends past 24:00,
/// and belongs to the day that it starts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shift {
    day: Weekday,
    start: i32,
    end: i32,
}

impl Shift {
    pub fn around_the_clock() -> Vec<Self> {
        Weekday::Monday
            .cycle_forward()
            .take(7)
            .map(|day| Self { day, start: 0, end: DAY })
            .collect()
    }

    /// Whether the shifts cover the whole week, so that the time zone makes no difference.
    pub fn fill_the_week(shifts: &[Self]) -> bool {
        let mut is_worked = vec![false; 7 * DAY as usize];
        for shift in shifts {
            let midnight = i32::from(shift.day.to_monday_zero_offset()) * DAY;
            for minute in shift.start..shift.end {
                is_worked[((midnight + minute) % (7 * DAY)) as usize] = true;
            }
        }
        !is_worked.contains(&false)
    }
}

impl Hours {
    /// Returns `now` during working hours, and otherwise the time when they next begin.
    pub fn opening(&self, now: Timestamp) -> Option<Timestamp> {
        let yesterday = self.zone.to_datetime(now).date().yesterday().ok()?;
        let is_workday = |date: &Date| !self.holidays.iter().any(|days| days.contains(date));
        yesterday.series(1.day()).take(HORIZON_DAYS).filter(is_workday).find_map(|date| {
            let at = |minutes: i32| {
                let time = date.at(0, 0, 0, 0).checked_add(minutes.minutes()).ok()?;
                self.zone.to_timestamp(time).ok()
            };
            let shifts = self.shifts.iter().filter(|shift| shift.day == date.weekday());
            let starts = shifts.filter_map(|shift| {
                Some(at(shift.start)?.max(now)).filter(|start| at(shift.end) > Some(*start))
            });
            starts.min()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opening(hours: &str, holiday: &str, now: &str) -> String {
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        let (shifts, holidays) = (shifts(hours).unwrap(), vec![holidays(holiday).unwrap()]);
        Hours { zone, shifts, holidays }.opening(now.parse().unwrap()).unwrap().to_string()
    }

    #[test]
    fn hours_that_cross_midnight_are_right_on_both_days() {
        let at = |now| opening("Fri 22:00-06:00", "2000-01-01", now);
        assert_eq!(at("2027-01-08T20:59:00Z"), "2027-01-08T21:00:00Z");
        assert_eq!(at("2027-01-08T22:30:00Z"), "2027-01-08T22:30:00Z");
        assert_eq!(at("2027-01-09T04:59:00Z"), "2027-01-09T04:59:00Z");
        assert_eq!(at("2027-01-09T05:00:00Z"), "2027-01-15T21:00:00Z");
    }

    #[test]
    fn hours_follow_the_wall_clock_across_a_daylight_saving_change() {
        let at = |now| opening("daily 9:00-17:00", "2000-01-01", now);
        assert_eq!(at("2027-03-27T05:00:00Z"), "2027-03-27T08:00:00Z");
        assert_eq!(at("2027-03-27T16:00:00Z"), "2027-03-28T07:00:00Z");
        assert_eq!(at("2027-10-30T15:00:00Z"), "2027-10-31T08:00:00Z");

        // That night has seven hours in spring, and nine in autumn.
        let at = |now| opening("Sat 22:00-06:00", "2000-01-01", now);
        assert_eq!(at("2027-03-28T03:59:00Z"), "2027-03-28T03:59:00Z");
        assert_eq!(at("2027-03-28T04:00:00Z"), "2027-04-03T20:00:00Z");
        assert_eq!(at("2027-10-31T04:59:00Z"), "2027-10-31T04:59:00Z");
        // 2:30 does not happen that day.
        assert_eq!(
            opening("Sun 02:30-08:00", "2000-01-01", "2027-03-28T00:00:00Z"),
            "2027-03-28T01:30:00Z"
        );
    }

    #[test]
    fn a_holiday_takes_out_the_shifts_that_start_on_it() {
        let at = |now| opening("daily 22:00-06:00", "2026-12-24..2026-12-26", now);
        assert_eq!(at("2026-12-24T02:00:00Z"), "2026-12-24T02:00:00Z");
        assert_eq!(at("2026-12-24T12:00:00Z"), "2026-12-27T21:00:00Z");
    }
}
