//! Reads a column of dates as people write them. Whether 01/02/2027 is in January or in February is
//! settled by the column's other dates or by the person, and never guessed.

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    tz::{Offset, TimeZone},
};

use super::quoted;
use crate::cli::import::DateOrder;

/// Other systems write the year 9999 for this.
pub(super) const NEVER: Timestamp = Timestamp::MAX;
const NO_DATE: [&str; 6] = ["", "-", "n/a", "none", "null", "never"];
/// In English, German, French, Spanish, Italian, Portuguese and Dutch. Three letters or more will do.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday \
    montag dienstag mittwoch donnerstag freitag samstag sonntag";
const FILLERS: [&str; 13] =
    ["st", "nd", "rd", "th", "er", "of", "de", "at", "um", "t", "年", "月", "日"];
const SPREADSHEET_DAYS_TO_1970: f64 = 25_569.0;

enum Reading {
    Certain(Option<Timestamp>),
    /// What it is in each order, if that gives a date at all.
    ByOrder {
        separator: Option<char>,
        day_first: Option<Timestamp>,
        month_first: Option<Timestamp>,
    },
}

/// The time in each cell, which comes with its place. A date alone means its start, and the default zone is UTC.
pub(super) fn column<'a>(
    name: &str,
    cells: impl Iterator<Item = (&'a str, &'a str)> + Clone,
    stated: Option<DateOrder>,
) -> Result<Vec<Option<Timestamp>>, String> {
    let wrong = |(place, text): (&str, &str), why: &str| {
        format!("{place}: its {name}, {}, {why}.", quoted(text))
    };
    let readings = cells.clone().map(|cell| {
        read(cell.1).ok_or_else(|| wrong(cell, "is not a date. Write it like 2027-12-24"))
    });
    let readings = readings.collect::<Result<Vec<_>, _>>()?;
    // 15.06.2027 says nothing about 01/02/2027, which someone else may have typed.
    let mut shown = Vec::new();
    for reading in &readings {
        if let Reading::ByOrder { separator, day_first, month_first } = *reading
            && day_first.is_some() != month_first.is_some()
        {
            let order =
                if day_first.is_some() { DateOrder::DayFirst } else { DateOrder::MonthFirst };
            shown.extend(Some((separator, order)).filter(|new| !shown.contains(new)));
        }
    }
    let settle = |(reading, cell)| {
        let (separator, day_first, month_first) = match reading {
            Reading::Certain(time) => return Ok(time),
            Reading::ByOrder { separator, day_first, month_first } => {
                (separator, day_first, month_first)
            }
        };
        let is_shown = |order| shown.contains(&(separator, order));
        let is_day_first = match (stated, day_first, month_first) {
            (Some(order), ..) => order == DateOrder::DayFirst,
            (None, None, _) => false,
            _ if month_first.is_none() || day_first == month_first => true,
            _ if is_shown(DateOrder::DayFirst) != is_shown(DateOrder::MonthFirst) => {
                is_shown(DateOrder::DayFirst)
            }
            _ => {
                let why = format!(
                    "could have its day or its month first, and the rest of the column \"{name}\" does not settle it. \
                     Give --date-order day-first or --date-order month-first"
                );
                return Err(wrong(cell, &why));
            }
        };
        let time = if is_day_first { day_first } else { month_first };
        time.map(Some).ok_or_else(|| {
            wrong(cell, "is not a date in the order that --date-order gives. Mend one of them")
        })
    };
    readings.into_iter().zip(cells).map(settle).collect()
}

fn read(text: &str) -> Option<Reading> {
    let (text, lower) = (text.trim(), text.trim().to_lowercase());
    if NO_DATE.contains(&lower.as_str()) {
        return Some(Reading::Certain(None));
    }
    let iso = || TimeZone::UTC.to_timestamp(text.replace('/', "-").parse::<DateTime>().ok()?).ok();
    match text
        .starts_with("9999")
        .then_some(NEVER)
        .or_else(|| counted(text))
        .or_else(|| text.parse().ok())
        .or_else(iso)
    {
        Some(time) => Some(Reading::Certain(Some(time))),
        None => written(&lower),
    }
}

/// A spreadsheet's count of days, or Unix time in seconds or milliseconds, from 1982 to 2100.
fn counted(text: &str) -> Option<Timestamp> {
    let seconds = match text.replace(',', ".").parse::<f64>().ok()? {
        days @ 30_000.0..73_000.0 => (days - SPREADSHEET_DAYS_TO_1970) * 86_400.0,
        seconds @ 4e8..4.1e9 => seconds,
        milliseconds @ 4e11..4.1e12 => milliseconds / 1000.0,
        _ => return None,
    };
    Timestamp::from_second(seconds.round() as i64).ok()
}

fn written(text: &str) -> Option<Reading> {
    let hour_starts = text
        .split_once(':')
        .map(|(before, _)| before.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (day, clock) = text.split_at(hour_starts.unwrap_or(text.len()));
    let (time, offset) =
        if clock.is_empty() { (Time::midnight(), Offset::UTC) } else { time_of_day(clock)? };
    let at = |year: &str, month: i8, day: &str| {
        let year = match (year.len(), year.parse::<i16>().ok()?) {
            (4, year) => year,
            (2, year) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        let day = Date::new(year, month, day.parse().ok()?).ok()?;
        if year == 9999 { Some(NEVER) } else { offset.to_timestamp(day.to_datetime(time)).ok() }
    };
    let numbers: Vec<_> =
        day.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty()).collect();
    let words = day.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let words = words.filter(|word| !FILLERS.contains(word) && !is_short_for(word, WEEKDAYS));
    let months = words.map(month).collect::<Option<Vec<_>>>()?;
    let certain = match (&numbers[..], &months[..]) {
        (&[year, day], &[month]) if year.len() == 4 => at(year, month, day),
        (&[day, year], &[month]) => at(year, month, day),
        (&[year, month, day], []) if year.len() == 4 => at(year, month.parse().ok()?, day),
        (&[first, second, year], []) => {
            let separator = day.chars().find(|c| "./-".contains(*c));
            let (day_first, month_first) =
                (at(year, second.parse().ok()?, first), at(year, first.parse().ok()?, second));
            // 27-06-15 could also have its year first.
            day_first.or(month_first).filter(|_| year.len() == 4 || separator != Some('-'))?;
            return Some(Reading::ByOrder { separator, day_first, month_first });
        }
        _ => None,
    };
    Some(Reading::Certain(Some(certain?)))
}

fn is_short_for(word: &str, names: &str) -> bool {
    word.len() >= 3 && names.split(' ').any(|name| name.starts_with(word))
}

fn month(word: &str) -> Option<i8> {
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| is_short_for(word, names));
    months.next().filter(|_| months.next().is_none()).map(|(number, _)| number)
}

/// Reads a time such as "9:30", "9:30:15 pm" or "21:30 gmt+02:00".
fn time_of_day(text: &str) -> Option<(Time, Offset)> {
    let (clock, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(text.len()),
    );
    let (hour, minutes) = clock.split_once(':')?;
    let rest = rest.replace(|c: char| c.is_whitespace() || c == '.', "");
    let (hour, zone) = match (hour.parse::<u8>().ok()?, rest.split_at_checked(2)) {
        (hour @ 1..=12, Some(("am", zone))) => (hour % 12, zone),
        (hour @ 1..=12, Some(("pm", zone))) => (hour % 12 + 12, zone),
        (hour, _) => (hour, rest.as_str()),
    };
    let offset = match ["utc", "gmt", "z", "uhr"]
        .iter()
        .fold(zone, |zone, name| zone.trim_start_matches(name))
    {
        "" => Offset::UTC,
        offset => jiff::fmt::temporal::DateTimeParser::new()
            .parse_time_zone(offset)
            .ok()?
            .to_fixed_offset()
            .ok()?,
    };
    Some((format!("{hour:02}:{minutes}").parse().ok()?, offset))
}
