//! The config's values. One that is wrong by itself is refused here, where its line is known.

use handraise_core::rules::strategy;
use std::{collections::BTreeMap, net::SocketAddr, ops::RangeInclusive, time::Duration};

use handraise_core::{person::channels::is_mail_address, rules::hours};
use handraise_languages::Language;
use handraise_protocol::{
    BareJid,
    card::{self, Urgency},
    parse_account,
};
use jiff::{
    civil::{Date, DateTime},
    tz::TimeZone,
};
use serde::{
    Deserialize,
    de::{Error, Visitor},
};

/// The longest duration allowed. It exceeds any real wait, and no sum of such times overflows.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// One value, or a table of them by urgency.
pub enum ByUrgency<T> {
    All(T),
    Each(BTreeMap<Urgency, T>),
}

impl<T> ByUrgency<T> {
    pub fn get(&self, urgency: Urgency) -> Option<&T> {
        match self {
            Self::All(value) => Some(value),
            Self::Each(values) => values.get(&urgency),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByUrgency<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = |value| {
            T::deserialize(value).map_err(|error: toml::de::Error| Error::custom(error.message()))
        };
        let entry = |(name, value): (String, toml::Value)| {
            let urgency =
                Urgency::ALL.into_iter().find(|own| own.as_str().eq_ignore_ascii_case(&name));
            let unknown =
                || Error::custom(format!("{name:?} is not an urgency. Write low, normal or high."));
            Ok((urgency.ok_or_else(unknown)?, read(value)?))
        };
        match toml::Value::deserialize(deserializer)? {
            toml::Value::Table(table) => {
                table.into_iter().map(entry).collect::<Result<_, _>>().map(Self::Each)
            }
            value => read(value).map(Self::All),
        }
    }
}

/// Runs a check while toml is still at the value, so that a wrong item of a list gets its own line.
struct Check<From, To>(fn(From) -> Result<To, String>);

impl<'de, From: Deserialize<'de>, To> Visitor<'de> for Check<From, To> {
    type Value = To;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a value")
    }

    fn visit_newtype_struct<D: serde::Deserializer<'de>>(self, value: D) -> Result<To, D::Error> {
        self.0(From::deserialize(value)?).map_err(Error::custom)
    }

    /// This is called for a table's key.
    fn visit_str<E: Error>(self, key: &str) -> Result<To, E> {
        self.visit_newtype_struct(serde::de::value::StrDeserializer::new(key))
    }
}

/// Declares a value that is read from a simpler one by a function that may refuse it.
macro_rules! checked {
    ($(#[$attribute:meta])* $name:ident($inner:ty) from $from:ty = $check:expr) => {
        $(#[$attribute])*
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let check = Check::<$from, $inner>($check);
                deserializer.deserialize_newtype_struct(stringify!($name), check).map(Self)
            }
        }
    };
}

checked!(#[derive(PartialEq, Eq, PartialOrd, Ord)] Account(BareJid) from String = |text| parse_account(&text));

checked!(AccountOrDomain(BareJid) from String = |text| {
    let jid = BareJid::new(text.trim()).ok().filter(|_| !text.contains('*'));
    jid.ok_or_else(|| format!("{text:?} is neither a domain nor an address. Write example.org or name@example.org."))
});

/// Parses a duration in lower case, or humantime would take "5M" for five months.
fn duration(value: &toml::Value) -> Option<Duration> {
    humantime::parse_duration(&value.as_str()?.trim().to_lowercase()).ok()
}

checked!(Time(Duration) from toml::Value = |value| {
    duration(&value).filter(|time| !time.is_zero() && *time <= LONGEST).ok_or_else(|| {
        format!("{value} is not a length of time above zero and up to a year. Write it like \"90s\", \"5m\" or \"1h 30m\".")
    })
});

checked!(Count(u32) from toml::Value = |value| {
    let count = value.as_integer().and_then(|count| u32::try_from(count).ok()).filter(|&count| count > 0);
    count.ok_or_else(|| format!("{value} is not a count. Write a whole number above zero, without quotes."))
});

checked!(Price(f64) from toml::Value = |value| {
    let price = value.as_float().or(value.as_integer().map(|whole| whole as f64));
    price.filter(|price| (0.0..1e12).contains(price)).ok_or_else(|| {
        format!("{value} is not a price. Write a number like 0.25, without quotes or a currency.")
    })
});

checked!(Listen(SocketAddr) from toml::Value = |value| {
    let address = value.as_str().and_then(|text| text.trim().replace("localhost", "127.0.0.1").parse().ok());
    address.ok_or_else(|| format!("{value} is not an address to listen on. Write it like \"127.0.0.1:8080\"."))
});

checked!(HttpUrl(url::Url) from String = |text| {
    let url = url::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "this is not an http(s) URL. Write it like \"https://example.org/path\".".to_owned())
});

checked!(BaseUrl(url::Url) from toml::Value = |value| {
    let url = HttpUrl::deserialize(value).ok().map(|url| url.0);
    url.filter(|url| url.password().is_none() && url.query().is_none()).ok_or_else(|| {
        "this is not a plain http(s) URL. Write it like \"http://127.0.0.1:11434/v1\", with no key in it.".to_owned()
    })
});

checked!(UploadHost(url::Url) from String = |text| {
    let is_plain = |url: &url::Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
            && !url.as_str().contains('*')
    };
    url::Url::parse(text.trim()).ok().filter(is_plain).ok_or_else(|| {
        "this is not an upload host. Write how its links start, like \"https://example.org:5443/upload\", with no wildcard, password or query.".to_owned()
    })
});

checked!(Relay(card::Relay) from String = |text| match text.trim().to_lowercase().as_str() {
    "quote" => Ok(card::Relay::Quote),
    "summary" => Ok(card::Relay::Summary),
    "verbatim" => Ok(card::Relay::Verbatim),
    _ => Err(format!("{text:?} is not a way to relay. Write \"quote\", \"summary\" or \"verbatim\".")),
});

checked!(IsGet(bool) from String = |text| match text.trim().to_uppercase().as_str() {
    "GET" => Ok(true),
    "POST" => Ok(false),
    _ => Err(format!("{text:?} is not a method that a tool can have. Write \"GET\" or \"POST\".")),
});

checked!(Editable(handraise_core::rules::guard::Editable) from toml::Value = |value| match value {
    toml::Value::Boolean(true) => Ok(handraise_core::rules::guard::Editable::Everything),
    toml::Value::Boolean(false) => Ok(handraise_core::rules::guard::Editable::Only(Vec::new())),
    _ => Vec::deserialize(value.clone()).map(handraise_core::rules::guard::Editable::Only).map_err(|_| {
        format!("{value} does not say what can be edited. Write true or false without quotes, or a list of arguments like [\"note\"].")
    }),
});

pub(super) const GATE_KINDS: [card::Kind; 5] = {
    use card::Kind::*;
    [Approval, Question, Selection, Correction, Feedback]
};

/// Lists names as `"a", "b" or "c"`.
fn one_of<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    let mut quoted: Vec<_> = names.into_iter().map(|name| format!("{name:?}")).collect();
    let last = quoted.pop().unwrap_or_default();
    format!("{} or {last}", quoted.join(", "))
}

checked!(Kind(card::Kind) from String = |text| {
    GATE_KINDS.into_iter().find(|kind| kind.as_str() == text.trim().to_lowercase()).ok_or_else(|| {
        format!("{text:?} is not a kind of gate. Write {}.", one_of(GATE_KINDS.map(card::Kind::as_str)))
    })
});

checked!(TimeOrNever(Duration) from toml::Value = |value| match value {
    toml::Value::Boolean(false) => Ok(Duration::ZERO),
    _ if value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("never")) => Ok(Duration::ZERO),
    _ => Time::deserialize(value).map(|time| time.0).map_err(|error| format!("{} For none, write \"never\".", error.message())),
});

checked!(Strategy(strategy::Strategy) from String = |text| {
    let plain = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
    let named = strategy::Strategy::NAMED.iter().find(|(name, _)| plain(name) == plain(&text));
    named.map(|(_, strategy)| *strategy).ok_or_else(|| {
        let names = strategy::Strategy::NAMED.iter().map(|(name, _)| *name);
        format!("{text:?} is not a strategy. Write {}.", one_of(names))
    })
});

checked!(Shifts(Vec<hours::Shift>) from toml::Value = |value| {
    let lines = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
    let text = lines.iter().map(|line| line.as_str().unwrap_or("?")).collect::<Vec<_>>().join("; ");
    hours::shifts(&text).map_err(|why| format!("{value} are not working hours: {why}. Write them like \"Mon-Fri 9:00-17:30\"."))
});

checked!(Holidays(RangeInclusive<Date>) from toml::Value = |value| {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    hours::holidays(&text).map_err(|why| format!("{why}. For several days, write \"2027-12-24..2027-12-26\"."))
});

checked!(Zone(TimeZone) from String = |text| {
    let typed = text.trim().replace(' ', "_");
    TimeZone::get(&typed).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let typed = typed.to_lowercase();
        let likeness = |name: &String| {
            let name = name.to_lowercase();
            let city = name.rsplit('/').next().unwrap_or_default();
            strsim::levenshtein(&typed, &name).min(strsim::levenshtein(&typed, city))
        };
        let nearest = jiff::tz::db().available().map(|name| name.to_string()).min_by_key(likeness);
        match nearest.filter(|name| likeness(name) <= typed.len() / 4) {
            Some(name) => format!("{text:?} is not a time zone. Did you mean {name:?}?"),
            None => format!("{text:?} is not a time zone. Write it like \"Europe/Berlin\" or \"UTC\"."),
        }
    })
});

checked!(OffersSaved(bool) from String = |text| match text.trim().to_lowercase().as_str() {
    "reuse" => Ok(true),
    "suggest" => Ok(false),
    _ => Err(format!("{text:?} is not a way to use saved answers. Write \"reuse\", or \"suggest\" to show them to experts only.")),
});

checked!(Retention(Duration) from toml::Value = |value| {
    // Here "6M" could be meant as months, and taken as minutes it would erase everything.
    duration(&value).filter(|time| (LONGEST / 366..=LONGEST * 100).contains(time)).ok_or_else(|| {
        format!("{value} is not a time of a day or more. Write it like \"90d\", \"6 months\" or \"2 years\".")
    })
});

checked!(Pin(handraise_xmpp::Fingerprint) from String = |text| text.parse());

checked!(IsJson(bool) from String = |text| match text.trim().to_lowercase().as_str() {
    "json" => Ok(true),
    "text" => Ok(false),
    _ => Err(format!("{text:?} is not a format of the log. Write \"text\" or \"json\".")),
});

checked!(Level(tracing::Level) from String = |text| {
    let level = text.trim().to_lowercase().replace("warning", "warn").parse();
    level.map_err(|_| format!("{text:?} is not a level of the log. Write \"error\", \"warn\", \"info\" or \"debug\"."))
});

checked!(#[derive(PartialEq, Eq, PartialOrd, Ord)] LanguageCode(Language) from String = |text| {
    Language::of(&text).ok_or_else(|| {
        format!("{text:?} is not a language that Handraise has. Write {}.", one_of(Language::all().map(Language::code)))
    })
});

checked!(MailAddress(String) from String = |text| {
    let address = Some(text.trim()).filter(|text| is_mail_address(text)).map(str::to_owned);
    address.ok_or_else(|| format!("{text:?} is not a mail address. Write it like \"ana@example.org\", with no name."))
});

checked!(MailSender(handraise_runtime::Sender) from String = |text| handraise_runtime::Sender::parse(&text));

checked!(LocalTime(DateTime) from toml::Value = |value| {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let time = text.trim().parse::<DateTime>().ok().filter(|time| (2000..2200).contains(&time.year()));
    time.filter(|_| !text.contains('+')).ok_or_else(|| {
        format!("{value} is not a date and a time. Write it like \"2027-01-04 09:00\", with no time zone.")
    })
});

checked!(IsForChat(bool) from String = |text| match text.trim().to_lowercase().as_str() {
    "json" => Ok(false),
    "slack" | "mattermost" => Ok(true),
    _ => Err(format!("{text:?} is not a format of a webhook. Write \"json\" or \"slack\".")),
});
