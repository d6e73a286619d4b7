//! The keys of `[people]`, `[email]`, `[push]` and a team's rota.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Spanned, values::*};

sections! {
    /// One person's name and language, and for a member their mail address, working hours and holidays.
    pub struct Person {
        /// What they are called. Default: the name on their vCard, their nickname, or their address.
        pub name: Option<String>,
        /// The language of what they are told, such as `"de"`. Default: that of their client or browser,
        /// or else the agent's.
        pub language: Option<LanguageCode>,
        /// Where they are mailed the queries of teams that have `email_after`.
        pub email: Option<MailAddress>,
        /// Their own working hours, which replace those of their teams.
        pub hours: Option<Shifts>,
        /// Their own time zone, which replaces that of their teams.
        pub time_zone: Option<Zone>,
        /// Their own holidays, in addition to those of their teams.
        #[serde(default)]
        pub holidays: Vec<Holidays>,
        /// Whether they work on their teams' holidays. Their own still apply. Default: false.
        #[serde(default)]
        pub works_team_holidays: bool,
    }

    /// The server through which members and visitors are mailed. It needs `public_url` under `[web]`.
    pub struct Email {
        /// `"smtp://host:587"` with STARTTLS, or `"smtps://host"`. On loopback, `smtp://` is plain unless `ca_file` is set.
        pub server: Spanned<String>,
        /// The sender, such as `"Help desk <desk@example.org>"`.
        pub from: MailSender,
        /// The name to log in with. Default: no login.
        pub user: Option<Spanned<String>>,
        /// The variable with that user's password.
        pub password_env: Option<Spanned<String>>,
        /// The file with that password.
        pub password_file: Option<Spanned<PathBuf>>,
        /// PEM certificates, trusted beside the system's.
        pub ca_file: Option<Spanned<PathBuf>>,
    }

    /// Notifications that reach a member's browser while the console is closed. They need no key.
    #[derive(Default)]
    pub struct Push {
        /// The only push services that are used, such as `"https://push.example.org"`. An empty list
        /// turns push off. Default: those of Chrome, Firefox, Safari and Edge.
        pub services: Option<Vec<HttpUrl>>,
    }

    /// Members take turns on call, and only whoever is on call is asked. Its times are in the team's `time_zone`.
    pub struct Rota {
        /// The members who take turns, in order. Default: all.
        pub people: Option<Vec<Spanned<Account>>>,
        /// When a turn of the first begins, such as `"2027-01-04 09:00"`.
        pub start: LocalTime,
        /// How long each turn lasts, such as `"7d"`.
        pub each: Spanned<Time>,
        /// Times in which another member is on call.
        #[serde(default)]
        pub overrides: Vec<Override>,
    }

    /// A time in which one member is on call, whoever's turn it is.
    pub struct Override {
        /// The member's address.
        pub who: Spanned<Account>,
        /// When it begins.
        pub from: LocalTime,
        /// When it ends.
        pub until: Spanned<LocalTime>,
    }
}
