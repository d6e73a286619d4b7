//! The ways to members besides a chat and the console: mail, push, webhooks and rotas.

use std::collections::BTreeMap;

use handraise_core::rules::{Rules, Traces};
use handraise_runtime::{MailServer, Settings, checks};
use jiff::Timestamp;

use super::{Report, Verdict};

pub(super) async fn check(report: &mut Report, settings: &Settings) {
    let Some(rules) = settings.agents.first().map(|agent| &agent.rules) else { return };
    if let Some(server) = &settings.mail {
        check_mail(report, server, rules).await;
    }
    check_push(report, rules).await;
    let webhooks = settings.agents.iter().flat_map(|agent| &agent.webhooks);
    for (name, url) in webhooks.map(|own| (&own.name, &own.url)).collect::<BTreeMap<_, _>>() {
        warn_unless(
            report,
            &if name == Traces::ENDPOINT {
                "trace collector".to_owned()
            } else {
                format!("webhook {name}")
            },
            checks::connection(url).await,
            "Check its URL. Its events wait for a day.",
        );
    }
    let teams = settings.agents.iter().flat_map(|agent| agent.rules.all_teams());
    for (name, team) in teams.map(|team| (&team.name, team)).collect::<BTreeMap<_, _>>() {
        if let Some((rota, (who, until))) =
            team.rota.as_ref().and_then(|rota| Some((rota, rota.shift_at(Timestamp::now())?)))
        {
            let found = format!(
                "it is the shift of {who} until {}",
                rota.zone.to_datetime(until).strftime("%F %R")
            );
            report.add(Verdict::Ok, &format!("rota of {name}"), &found, &[]);
        }
        let unmailed = team
            .members
            .iter()
            .filter(|member| team.email_after.is_some() && rules.email_of(member).is_none());
        for member in unmailed {
            let fix = format!("Add `email` under [people.\"{member}\"].");
            report.add(
                Verdict::Warning,
                &format!("mail to {name}"),
                &format!("{member} has no mail address"),
                &[&fix],
            );
        }
    }
}

fn warn_unless(report: &mut Report, check: &str, checked: checks::Checked, fix: &str) {
    match checked {
        Ok(found) => report.add(Verdict::Ok, check, &found, &[]),
        Err(fault) => report.add(Verdict::Warning, check, &fault, &[fix]),
    }
}

async fn check_mail(report: &mut Report, server: &MailServer, rules: &Rules) {
    let checked =
        server.check().await.map(|()| "it lets Handraise in; no mail was sent".to_owned());
    let fix = "Check `server`, `user` and the password under [email]. Another machine's server must offer TLS.";
    report.check(&format!("mail server {}", server.name), checked, &[fix]);
    if rules.gateway.is_none() {
        let found = "each needs a sign-in, since the gateway has no account";
        report.add(
            Verdict::Warning,
            "mail links",
            found,
            &["Add `jid` and `password_env` under [web]."],
        );
    }
}

/// The browsers' own services are not called, since it is not known which of them members use.
async fn check_push(report: &mut Report, rules: &Rules) {
    for service in rules.push_services.0.iter().flatten() {
        warn_unless(
            report,
            "push service",
            checks::connection(service).await,
            "Check `services` under [push].",
        );
    }
    match &rules.console_url {
        Some(url) if url.starts_with("https:") => report.add(
            Verdict::Ok,
            "push",
            "the console's address has HTTPS, which browsers need for it",
            &[],
        ),
        Some(_) => report.add(
            Verdict::Skipped,
            "push",
            "browsers allow it only over HTTPS or on localhost",
            &[],
        ),
        None => {}
    }
}
