//! The `[teams]` and `[webhooks]` sections: who is asked, when, and who hears of it.

use std::sync::Arc;

use handraise_core::{
    history::StepKind,
    rules::{
        Webhook,
        hours::{Hours, Shift},
        team::{Backup, Team},
    },
    text::is_name,
};
use handraise_protocol::{Address, BareJid, card::Urgency};
use handraise_runtime::WebhookEndpoint;
use secrecy::ExposeSecret;

use super::{
    LibraryReader, Mistake, ReachReader, Source, Spanned, Teams, file, mistake::suggest,
    reading::PLACEHOLDER_ADDRESS,
};

/// What is worth a line in a team's chat.
const CHAT_EVENTS: [StepKind; 4] =
    [StepKind::Opened, StepKind::Escalated, StepKind::TimedOut, StepKind::Undeliverable];

/// Checks the teams and webhooks as written, and turns them into settings.
pub(super) struct TeamReader<'c> {
    pub source: &'c Source,
    pub file: &'c file::File,
}

impl<'c> TeamReader<'c> {
    /// Reads the teams. One with a mistake is included, so that naming it is not a further mistake.
    pub(super) fn teams(&self, found: &mut Mistake) -> Teams<'c> {
        let mut teams = Teams::new();
        for team in &self.file.teams {
            self.add_team(&mut teams, team, &mut Vec::new(), found);
        }
        let members: Vec<_> =
            teams.values().flat_map(|team| &team.members).map(|jid| jid.as_str()).collect();
        // Anyone can be given a name and a language.
        let is_for_members = |own: &file::Person| {
            own.email.is_some()
                || own.hours.is_some()
                || own.time_zone.is_some()
                || !own.holidays.is_empty()
        };
        for (person, _) in self.file.people.iter().filter(|(_, own)| is_for_members(own)) {
            let address = person.get_ref().0.as_str();
            if !members.contains(&address) && !members.contains(&PLACEHOLDER_ADDRESS) {
                let message = format!("{address} is on no team. {}", suggest(address, &members));
                found.add(self.source.mistake_at(person.span(), message));
            }
        }
        teams
    }

    /// Adds a team after its backups. `path` is the teams that escalate to it.
    fn add_team(
        &self,
        teams: &mut Teams<'c>,
        (name, written): (&'c Spanned<String>, &file::Team),
        path: &mut Vec<&'c str>,
        found: &mut Mistake,
    ) -> Team {
        if let Some(team) = teams.get(name.get_ref().as_str()) {
            return team.clone();
        }
        let mut team = self.team(name, written, found);
        path.push(name.get_ref());
        for urgency in Urgency::ALL {
            let Some(to) = written
                .escalate_to
                .as_ref()
                .and_then(|to| Some(Spanned::new(to.span(), to.get_ref().get(urgency)?.clone())))
            else {
                continue;
            };
            let Some(backup) = self.file.teams.get_key_value(&to) else {
                found.add(self.source.unknown(
                    &format!("team \"{name}\""),
                    "team",
                    &to,
                    self.file.teams.keys().map(|name| name.get_ref().as_str()),
                ));
                continue;
            };
            if let Some(start) = path.iter().position(|own| own == to.get_ref()) {
                let message = format!(
                    "teams escalate in a circle: {} → {to}. Take `escalate_to` off the one that is the last resort.",
                    path[start..].join(" → ")
                );
                found.add(self.source.mistake_at(to.span(), message));
                continue;
            }
            let after =
                written.escalate_after.as_ref().and_then(|after| after.get_ref().get(urgency));
            let backup = Arc::new(self.add_team(teams, backup, path, found));
            team.backups.insert(urgency, Backup { team: backup, after: after.map(|time| time.0) });
        }
        path.pop();
        teams.insert(name.get_ref(), team.clone());
        team
    }

    fn team(&self, name: &Spanned<String>, written: &file::Team, found: &mut Mistake) -> Team {
        let mut team = Team::new(name.get_ref(), Vec::new());
        let mut without_zone = Vec::new();
        for file::Account(member) in written.members.get_ref() {
            let address = Address::from(member.clone());
            if !team.members.contains(&address) {
                team.members.push(address.clone());
                match self.hours(name, written, member) {
                    Ok(hours) => team.hours.extend(hours.map(|hours| (address, hours))),
                    Err(mistake) => without_zone.push(mistake),
                }
            }
        }
        // Only the first is reported, since one time zone for the team would fix them all.
        without_zone.into_iter().take(1).for_each(|mistake| found.add(mistake));
        let mut mistake = |span, what: &str| {
            found.add(self.source.mistake_at(span, format!("team \"{name}\" {what}")))
        };
        if team.name.eq_ignore_ascii_case("user") {
            mistake(
                name.span(),
                "has the name that is kept for a conversation's own user. Rename it.",
            );
        }
        if team.name.is_empty() || !is_name(&team.tool_name) {
            mistake(name.span(), "needs a name of up to 53 letters (a to z), digits, _ and -.");
        }
        if team.members.is_empty() {
            mistake(written.members.span(), "has no members. List at least one address.");
        }
        if let Some(tool_name) = &written.tool_name {
            if !is_name(tool_name.get_ref()) {
                mistake(
                    tool_name.span(),
                    "needs a `tool_name` of up to 64 letters (a to z), digits, _ and -.",
                );
            }
            team.tool_name = tool_name.get_ref().clone();
        }
        if let (Some(after), None) = (&written.escalate_after, &written.escalate_to) {
            mistake(
                after.span(),
                "has `escalate_after`, and nobody to escalate to. Add `escalate_to`.",
            );
        }
        let (owner, reader) =
            (format!("team \"{name}\""), LibraryReader { source: self.source, file: self.file });
        let libraries =
            written.documents.iter().filter_map(|own| found.note(reader.listed(&owner, own)));
        team.libraries = libraries.map(|library| library.name).collect();
        let time = |time: &Option<file::Time>| time.as_ref().map(|time| time.0);
        Team {
            description: written.description.clone(),
            timeout: time(&written.timeout).unwrap_or(team.timeout),
            relay: written.relay.as_ref().map_or(team.relay, |relay| relay.0),
            tool_description: written.tool_description.clone(),
            leads: written.leads.iter().map(|lead| lead.0.clone().into()).collect(),
            sees_conversation: written.sees_conversation.unwrap_or(team.sees_conversation),
            offers_saved: written
                .saved_answers
                .as_ref()
                .map_or(team.offers_saved, |offers| offers.0),
            strategy: written.strategy.as_ref().map_or(team.strategy, |strategy| strategy.0),
            max_open: written.max_open.as_ref().map(|count| count.0 as usize),
            next_after: time(&written.next_after),
            claim_for: time(&written.claim_for),
            remind_before: written.remind_before.as_ref().map(|time| time.0),
            target: time(&written.target),
            rota: found
                .note(ReachReader { source: self.source, file: self.file }.rota(&team, written))
                .flatten(),
            email_after: written.email_after.as_ref().map(|time| time.get_ref().0),
            email_needs_sign_in: written.email_needs_sign_in,
            repeat_every: written.repeat_every.as_ref().map_or(team.repeat_every, |time| time.0),
            users_mark_urgent: written.users_mark_urgent,
            hides_names: written.hides_names,
            ..team
        }
    }

    /// Reads working hours. A member's own hours and zone replace the team's. Someone who always
    /// works has none.
    fn hours(
        &self,
        name: &Spanned<String>,
        team: &file::Team,
        member: &BareJid,
    ) -> Result<Option<Hours>, Mistake> {
        let own = self.file.people.iter().find(|(person, _)| person.get_ref().0 == *member);
        let (own_span, own) = (own.map(|(person, _)| person.span()), own.map(|(_, own)| own));
        let shifts = own.and_then(|own| own.hours.as_ref()).or(team.hours.as_ref());
        let shifts = shifts.map_or_else(Shift::around_the_clock, |shifts| shifts.0.clone());
        let team_days =
            team.holidays.iter().filter(|_| !own.is_some_and(|own| own.works_team_holidays));
        let days = team_days.chain(own.iter().flat_map(|own| &own.holidays));
        let holidays: Vec<_> = days.map(|days| days.0.clone()).collect();
        if Shift::fill_the_week(&shifts) && holidays.is_empty() {
            return Ok(None);
        }
        let zone = own.and_then(|own| own.time_zone.as_ref()).or(team.time_zone.as_ref());
        let zone = zone.ok_or_else(|| {
            let whose = match member.as_str() {
                PLACEHOLDER_ADDRESS => "the members",
                address => address,
            };
            let message = format!(
                "the hours or holidays of {whose} on team \"{name}\" have no time zone. Add one, like time_zone = \"Europe/Berlin\"."
            );
            self.source.mistake_at(own_span.unwrap_or(name.span()), message)
        })?;
        Ok(Some(Hours { zone: zone.0.clone(), shifts, holidays }))
    }

    /// Reads the webhooks. Without `signs`, no secret is read, and they must not be posted to.
    pub(super) fn webhooks(
        &self,
        teams: &Teams,
        signs: bool,
    ) -> Result<Vec<(Webhook, WebhookEndpoint)>, Mistake> {
        let webhook = |(name, written): (&Spanned<String>, &file::Webhook)| {
            let owner = format!("webhook \"{name}\"");
            let mistake =
                |what: &str| self.source.mistake_at(name.span(), format!("{owner} {what}"));
            let secret = match signs {
                true => self.source.secret("secret", &written.secret_env, &written.secret_file),
                false => Ok(Some("".into())),
            };
            let is_for_chat = written.format.as_ref().is_some_and(|format| format.0);
            let key = secret.and_then(|secret| {
                // A chat's webhook has its secret in its URL.
                let secret = secret.or(is_for_chat.then(|| "".into())).ok_or_else(|| {
                    mistake("has no secret to sign with. Add `secret_env` or `secret_file`.")
                })?;
                WebhookEndpoint::key(secret.expose_secret()).ok_or_else(|| {
                    mistake("has a secret that starts with whsec_, and is not base64 after that. Copy it again.")
                })
            });
            let event = |event: &Spanned<String>| {
                let typed = event.get_ref().trim().to_lowercase().replace([' ', '-'], "_");
                StepKind::named(typed.trim_start_matches("query.")).ok_or_else(|| {
                    self.source.unknown(
                        &owner,
                        "event",
                        event,
                        StepKind::ALL.iter().map(|what| what.as_str()),
                    )
                })
            };
            let team = |team: &Spanned<String>| {
                let known = || teams.keys().copied().chain([Team::USER]);
                let found = known().find(|name| name == team.get_ref()).map(str::to_owned);
                found.ok_or_else(|| self.source.unknown(&owner, "team", team, known()))
            };
            let mut found = Mistake::none();
            let events = written
                .events
                .as_ref()
                .and_then(|all| found.note(Mistake::all(all.iter().map(event))))
                .or_else(|| is_for_chat.then(|| CHAT_EVENTS.to_vec()));
            let teams = written
                .teams
                .as_ref()
                .and_then(|all| found.note(Mistake::all(all.iter().map(team))));
            let Some(key) = found.note(key) else { return Err(found) };
            let (name, url) = (name.get_ref().clone(), written.url.0.clone());
            found.or((
                Webhook { name: name.clone(), events, teams, is_for_chat },
                WebhookEndpoint::signed(name, url, key),
            ))
        };
        Mistake::all(self.file.webhooks.iter().map(webhook))
    }
}
