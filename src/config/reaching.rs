//! The `[people]`, `[email]` and `[push]` sections, and rotas: how people are reached, and when.

use std::{collections::BTreeMap, fs, time::Duration};

use handraise_core::rules::{
    people::PersonRules, push::PushServices, rota::Rota, signed, team::Team,
};
use handraise_core::text::excerpt;
use handraise_protocol::Address;
use handraise_runtime::MailServer;

use super::{Mistake, Source, Spanned, file};

const SHORTEST_TURN: Duration = Duration::from_secs(60);

pub(super) struct ReachReader<'c> {
    pub source: &'c Source,
    pub file: &'c file::File,
}

impl ReachReader<'_> {
    pub fn people(&self) -> BTreeMap<Address, PersonRules> {
        let person = |(account, written): (&Spanned<file::Account>, &file::Person)| {
            let rules = PersonRules {
                name: written.name.as_deref().map(excerpt).filter(|name| !name.is_empty()),
                language: written.language.as_ref().map(|language| language.0),
                email: written.email.as_ref().map(|address| address.0.clone()),
            };
            (account.get_ref().0.clone().into(), rules)
        };
        self.file.people.iter().map(person).collect()
    }

    pub fn push_services(&self) -> PushServices {
        let listed = self.file.push.services.as_ref();
        PushServices(listed.map(|services| services.iter().map(|url| url.0.clone()).collect()))
    }

    pub fn mail_server(&self) -> Result<Option<MailServer>, Mistake> {
        let Some(section) = &self.file.email else {
            let wanted = self.file.teams.values().find_map(|team| team.email_after.as_ref());
            let why = "`email_after` needs a mail server. Add an [email] section with `server` and `from`.";
            return wanted.map_or(Ok(None), |key| Err(self.source.mistake_at(key.span(), why)));
        };
        let file::Email { server, from, user, password_env, password_file, ca_file } =
            section.get_ref();
        let mistake = |why: &str| self.source.mistake_at(section.span(), why);
        if self.file.web.as_ref().is_none_or(|web| web.public_url.is_none()) {
            return Err(mistake(
                "a mail links to the console, so [email] needs `public_url` under [web]. Add it.",
            ));
        }
        let login = match (user, self.source.secret("password", password_env, password_file)?) {
            (Some(user), Some(password)) => Some((user.get_ref().clone(), password)),
            (None, None) => None,
            _ => {
                return Err(mistake(
                    "to log in to the mail server, [email] needs both `user` and `password_env`.",
                ));
            }
        };
        let read = |path: &Spanned<std::path::PathBuf>| {
            let unreadable = |error| {
                self.source.mistake_at(path.span(), format!("`ca_file` cannot be read: {error}."))
            };
            fs::read(self.source.beside(path.get_ref())).map_err(unreadable)
        };
        let ca = ca_file.as_ref().map(read).transpose()?;
        let built = MailServer::new(server.get_ref(), &from.0, login, ca.as_deref());
        built.map(Some).map_err(|why| self.source.mistake_at(server.span(), why))
    }

    pub fn rota(&self, team: &Team, written: &file::Team) -> Result<Option<Rota>, Mistake> {
        let Some(section) = &written.rota else { return Ok(None) };
        let file::Rota { people, start, each, overrides } = section.get_ref();
        let mistake = |span, why: &str| {
            self.source.mistake_at(span, format!("the rota of team \"{}\" {why}", team.name))
        };
        let zone = written.time_zone.as_ref().map(|zone| zone.0.clone()).ok_or_else(|| {
            mistake(
                section.span(),
                "has no time zone. Give the team one, like time_zone = \"Europe/Berlin\".",
            )
        })?;
        let member = |account: &Spanned<file::Account>| {
            let address = Address::from(account.get_ref().0.clone());
            let why = format!("names {address}, who is not on that team. Add them to `members`.");
            team.members
                .contains(&address)
                .then_some(address)
                .ok_or_else(|| mistake(account.span(), &why))
        };
        let period = |file::Override { who, from, until }: &file::Override| {
            let [start, end] = [from, until.get_ref()].map(|time| zone.to_timestamp(time.0).ok());
            let period =
                start.zip(end).map(|(start, end)| start..end).filter(|period| !period.is_empty());
            let why =
                "has an override that does not end after it begins. Correct `from` or `until`.";
            Ok((member(who)?, period.ok_or_else(|| mistake(until.span(), why))?))
        };
        let overrides = Mistake::all(overrides.iter().map(period))?;
        let people = people
            .as_ref()
            .map_or(Ok(team.members.clone()), |all| Mistake::all(all.iter().map(member)))?;
        if people.is_empty() {
            return Err(mistake(section.span(), "has nobody in it. List members under `people`."));
        } else if each.get_ref().0 < SHORTEST_TURN {
            return Err(mistake(
                each.span(),
                "has turns of under a minute. Write `each` like \"12h\" or \"7d\".",
            ));
        }
        Ok(Some(Rota { zone, people, start: start.0, each: signed(each.get_ref().0), overrides }))
    }
}
