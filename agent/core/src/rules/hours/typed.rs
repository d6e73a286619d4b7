//! Parses hours and holidays as people write them. Ambiguous input is refused.

use std::{iter::Peekable, ops::RangeInclusive, vec};

use jiff::civil::{Date, Weekday};

use super::{DAY, Shift};

const DAYS: [&str; 7] =
    ["mondays", "tuesdays", "wednesdays", "thursdays", "fridays", "saturdays", "sundays"];
/// A shift that starts before this must be written so that it cannot be the afternoon.
const DAWN: i32 = 6 * 60;
const NOON: i32 = DAY / 2;

const UNCLEAR: &str = "a shift needs am and pm, or the 24-hour clock, to be clear";

type Words<'a> = Peekable<vec::IntoIter<&'a str>>;

/// Parses shifts such as `Mon-Fri 9:00-12:00, 13:00-17:30; Sat 10am-2pm`.
pub fn shifts(text: &str) -> Result<Vec<Shift>, String> {
    let text = text.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
    if ["24/7", "24x7", "always"].contains(&text.replace(' ', "").as_str()) {
        return Ok(Shift::around_the_clock());
    }
    let (mut words, mut shifts) = (words(&text), Vec::new());
    while shifts.is_empty() || words.peek().is_some() {
        let (days, mut earlier) = (days(&mut words)?, DAWN);
        loop {
            let (start, end) = times(&mut words, earlier)?;
            earlier = end;
            shifts.extend(days.iter().map(|&day| Shift { day, start, end }));
            if !words.peek().is_some_and(|word| is_time(word)) {
                break;
            }
        }
    }
    Ok(shifts)
}

/// Parses one date, or a range of two dates with `..` between them.
pub fn holidays(text: &str) -> Result<RangeInclusive<Date>, String> {
    let (first, last) = text.split_once("..").or(text.split_once(" to ")).unwrap_or((text, text));
    let date = |text: &str| {
        let parsed = Date::strptime("%Y-%m-%d", text.trim().replace(['/', '.'], "-"));
        parsed.ok().filter(|date| date.year() >= 2000).ok_or_else(|| {
            format!("{:?} is not a day with its year first, like 2027-12-24", text.trim())
        })
    };
    Some(date(first)?..=date(last)?)
        .filter(|days| !days.is_empty())
        .ok_or_else(|| format!("{text:?} ends before it starts"))
}

/// Splits the text into names, clock times and dashes. Commas and the like are separators.
fn words(text: &str) -> Words<'_> {
    let (mut words, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '0'..='9' => rest.find(|c: char| !c.is_ascii_digit() && !matches!(c, ':' | '.')),
            _ if first.is_alphabetic() => rest.find(|c: char| !c.is_alphabetic()),
            _ => Some(first.len_utf8()),
        };
        let word;
        (word, rest) = rest.split_at(length.unwrap_or(rest.len()));
        match word {
            "–" | "—" | "−" | "‑" | "to" | "through" | "thru" | "until" => words.push("-"),
            "," | ";" | ":" | "." | "&" | "and" | "from" | "every" => {}
            _ if first.is_whitespace() => {}
            _ => words.push(word),
        }
    }
    words.into_iter().peekable()
}

fn is_time(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) || matches!(word, "noon" | "midnight")
}

fn days(words: &mut Words) -> Result<Vec<Weekday>, String> {
    let day = |word: &str| {
        let named = Weekday::Monday.cycle_forward().zip(DAYS);
        let mut fitting = named.filter(|(_, name)| word.len() > 1 && name.starts_with(word));
        fitting.next().map(|(day, _)| day).ok_or_else(|| format!("{word:?} is not a day"))
    };
    let mut days = Vec::new();
    while let Some(word) = words.next_if(|word| !is_time(word)) {
        let (first, last) = match word {
            "daily" | "day" | "everyday" => (Weekday::Monday, Weekday::Sunday),
            "weekday" | "weekdays" => (Weekday::Monday, Weekday::Friday),
            "weekend" | "weekends" => (Weekday::Saturday, Weekday::Sunday),
            _ if words.next_if_eq(&"-").is_some() => (day(word)?, day(words.next().unwrap_or(""))?),
            _ => (day(word)?, day(word)?),
        };
        days.extend(first.cycle_forward().take(1 + last.since(first) as usize));
    }
    Some(days).filter(|days| !days.is_empty()).ok_or_else(|| "the days must come first".to_owned())
}

struct Time {
    minutes: i32,
    /// Whether the time is unambiguous. It is not if it might mean the afternoon.
    is_certain: bool,
    is_pm: bool,
}

fn time(words: &mut Words) -> Result<Time, String> {
    let word = words.next().ok_or("a time is missing at its end")?;
    let (hour, minute) = match word.trim_end_matches('.') {
        "noon" => return Ok(Time { minutes: NOON, is_certain: true, is_pm: false }),
        "midnight" => ("00", "00"),
        digits => digits.split_once([':', '.']).unwrap_or((digits, "00")),
    };
    let is_pm = words.next_if(|word| matches!(*word, "am" | "pm")).map(|word| word == "pm");
    let minutes = match (hour.parse::<i32>(), minute.parse::<i32>(), is_pm) {
        _ if minute.len() != 2 => None,
        (Ok(hour @ 1..=12), Ok(minute @ 0..60), Some(is_pm)) => {
            Some(hour % 12 * 60 + minute + i32::from(is_pm) * NOON)
        }
        (Ok(hour @ 0..24), Ok(minute @ 0..60), None) => Some(hour * 60 + minute),
        (Ok(24), Ok(0), None) => Some(DAY),
        _ => None,
    };
    let minutes = minutes.ok_or_else(|| format!("{word:?} is not a time of day"))?;
    let is_certain = is_pm.is_some() || hour.starts_with('0') || minutes >= NOON + 60;
    Ok(Time { minutes, is_certain, is_pm: is_pm == Some(true) })
}

/// A start before `earlier` may be meant as the afternoon.
fn times(words: &mut Words, earlier: i32) -> Result<(i32, i32), String> {
    let mut start = time(words)?;
    words.next_if_eq(&"-").ok_or("each shift needs a start, a dash and an end")?;
    let end = time(words)?;
    if end.is_pm && !start.is_certain && start.minutes + NOON < end.minutes {
        start.minutes += NOON;
    }
    match (start.minutes, end.minutes) {
        (DAY, _) => Err("no shift can start at 24:00".to_owned()),
        (start, end) if start == end => Err("a shift starts and ends at the same time".to_owned()),
        (from, to) if from < earlier && to <= NOON && !start.is_certain && !end.is_certain => {
            Err(UNCLEAR.to_owned())
        }
        (start, end) if start < end => Ok((start, end)),
        (start, 0) => Ok((start, DAY)),
        (start, end) if start >= NOON + 60 && end + NOON <= start => Ok((start, end + DAY)),
        (..) if start.is_certain && end.is_certain && start.minutes >= NOON => {
            Ok((start.minutes, end.minutes + DAY))
        }
        _ => Err(UNCLEAR.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_as_people_write_them_mean_the_same() {
        let clean = shifts("Mon-Fri 9:00-17:30").unwrap();
        assert_eq!(clean.len(), 5);
        assert_eq!(clean[4], Shift { day: Weekday::Friday, start: 540, end: 1050 });
        for typed in [
            "mon–fri 9am-5:30pm",
            "MONDAY to Friday: 09:00 — 17:30",
            "weekdays 9 a.m. - 5.30 p.m.",
            "Mo, Tues, Wed., Thurs & Fri 9-5:30pm;",
        ] {
            assert_eq!(shifts(typed).as_ref(), Ok(&clean), "{typed}");
        }
        assert_eq!(shifts("Sat 1-5pm"), shifts("Sat 13-17"));
        assert_eq!(shifts("Sat 6pm-midnight"), shifts("Sat 18:00-24:00"));
        assert_eq!(shifts("Sat-Mon 10pm-6am"), shifts("Sat, Sun, Mon 22-6"));
        assert_eq!(shifts("Mon 9-12, 13-17; Tue 9-noon").unwrap().len(), 3);
        assert_eq!(shifts("24/7"), shifts("every day 0:00-24:00"));
    }

    #[test]
    fn impossible_or_ambiguous_hours_are_refused() {
        for typed in [
            "",
            "Mon-Fri",
            "9-17",
            "Mon-Fri 9-5",
            "Mon-Fri 09:00-05:30",
            "Mon 9am-12pm, 1-5",
            "Mon 1pm-5:30",
            "Mon 6pm-12",
            "Mon 9-25",
            "Mon 9:60-17",
            "Mon 13pm-17",
            "Mon 9-9",
            "Mon 9",
            "Mon 0900-1700",
            "Mun-Fri 9-17",
            "Mon 9-17 CET",
        ] {
            assert!(shifts(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_holiday_needs_its_year_first() {
        assert_eq!(holidays("2027/1/6"), holidays(" 2027-01-06 "));
        for typed in ["06/01/2027", "6.1.27", "2027-02-30", "2027-01-06..2027-01-05"] {
            assert!(holidays(typed).is_err(), "{typed}");
        }
    }
}
