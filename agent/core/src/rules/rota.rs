//! Whose turn it is to be on call.

use std::ops::Range;

use handraise_protocol::Address;
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};

#[derive(Clone, Debug)]
pub struct Rota {
    pub zone: TimeZone,
    /// They take turns in this order. There is at least one.
    pub people: Vec<Address>,
    /// When a turn of the first begins. Turns go by the wall clock, so a change of summer time does
    /// not move the handover.
    pub start: DateTime,
    pub each: SignedDuration,
    /// Where two overlap, the later in the list holds.
    pub overrides: Vec<(Address, Range<Timestamp>)>,
}

impl Rota {
    /// Whose shift it is at that time, and when it ends.
    pub fn shift_at(&self, at: Timestamp) -> Option<(&Address, Timestamp)> {
        let (person, end) = match self.overrides.iter().rfind(|(_, time)| time.contains(&at)) {
            Some((person, time)) => (person, time.end),
            None => self.turn_at(at)?,
        };
        let starts = self.overrides.iter().map(|(_, time)| time.start).filter(|start| *start > at);
        Some((person, starts.fold(end, Timestamp::min)))
    }

    fn turn_at(&self, at: Timestamp) -> Option<(&Address, Timestamp)> {
        let (since, each) =
            (self.zone.to_datetime(at).duration_since(self.start), self.each.as_secs());
        // In the hour that happens twice, the turn that the wall clock shows may have ended already.
        (since.as_secs().checked_div_euclid(each)?..).take(64).find_map(|turn| {
            let end = self.start.checked_add(SignedDuration::from_secs((turn + 1) * each)).ok()?;
            let end = self.zone.to_timestamp(end).ok().filter(|end| *end > at)?;
            Some((&self.people[turn.rem_euclid(self.people.len() as i64) as usize], end))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_go_by_the_wall_clock_and_an_override_cuts_into_them() {
        let [ana, bo, cy] =
            ["ana", "bo", "cy"].map(|name| format!("{name}@example.org").parse().unwrap());
        let time = |text: &str| text.parse::<Timestamp>().unwrap();
        let rota = Rota {
            zone: TimeZone::get("Europe/Berlin").unwrap(),
            people: vec![ana, bo],
            start: "2027-03-22T09:00".parse().unwrap(),
            each: SignedDuration::from_hours(7 * 24),
            overrides: vec![(cy, time("2027-03-30T00:00Z")..time("2027-03-31T00:00Z"))],
        };
        let at = |now| rota.shift_at(time(now)).map(|(who, end)| format!("{who} {end}")).unwrap();
        assert_eq!(at("2027-03-20T00:00Z"), "bo@example.org 2027-03-22T08:00:00Z");
        assert_eq!(at("2027-03-22T08:00Z"), "ana@example.org 2027-03-29T07:00:00Z");
        assert_eq!(at("2027-03-29T07:00Z"), "bo@example.org 2027-03-30T00:00:00Z");
        assert_eq!(at("2027-03-30T12:00Z"), "cy@example.org 2027-03-31T00:00:00Z");
        assert_eq!(at("2027-03-31T00:00Z"), "bo@example.org 2027-04-05T07:00:00Z");
    }
}
