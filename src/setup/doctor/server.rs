//! The doctor's checks of the XMPP server, and the fix for each on each kind of server.

use std::{collections::BTreeSet, time::Duration};

use handraise_runtime::{AgentSettings, Settings};
use handraise_xmpp::{
    AGENT_RESOURCE, Account, LoginError, Server,
    probe::{self, Mailbox, Obstacle, Probe},
};

use super::{Report, Verdict};

/// The usual offline stores take 100 messages, or 100 KiB.
const MESSAGES: usize = 110;
/// How much is sent to detect throttling. The usual shapers would take over 8 seconds for it.
const BYTES: usize = 120 * 1024;
const BYTES_TIME: Duration = Duration::from_secs(3);

/// How to fix a problem on ejabberd, Openfire and Prosody, in that order.
type Fixes = [&'static str; 3];
const SERVERS: [&str; 3] = ["ejabberd", "Openfire", "Prosody"];

const REACH: Fixes = [
    "start it, and have an ejabberd_c2s listener on that port in ejabberd.yml",
    "start it, and see Server Settings > Client Connections",
    "start it, and see c2s_ports",
];
const TLS: Fixes = [
    "name the domain's certificate in certfiles, and set starttls_required: true on the listener",
    "set Server Settings > Client Connections > STARTTLS policy, and see TLS Certificates > Identity Store",
    "enable the module tls, and run prosodyctl cert import",
];
const ACCOUNT: Fixes = [
    "ejabberdctl register NAME DOMAIN PASSWORD, or change_password",
    "Users/Groups > Create New User, or that user's Password. With LDAP, keep PLAIN in sasl.mechs",
    "prosodyctl adduser NAME@DOMAIN, or passwd",
];
const DELIVERY: Fixes = [
    "check access_rules and mod_block_strangers",
    "check its packet filters and privacy lists",
    "check mod_firewall",
];
const MANAGEMENT: Fixes = [
    "add mod_stream_mgmt to modules",
    "set the system property stream.management.active to true",
    "enable the module smacks",
];
const OFFLINE: Fixes = [
    "add mod_offline and mod_disco to modules",
    "set Server Settings > Offline Messages to Always Store",
    "enable the modules offline and disco",
];
const REDELIVERY: Fixes = [
    "set resend_on_timeout: if_offline under mod_stream_mgmt",
    "keep stream.management.active true, and set Server Settings > Offline Messages to Always Store",
    "enable the modules smacks and offline",
];
const ARCHIVE: Fixes = [
    "add mod_mam to modules, with default: always and an SQL database",
    "none is needed",
    "enable the module mam",
];
const QUOTA: Fixes = [
    "under shaper_rules, raise max_user_offline_messages to 10000 for everyone",
    "set Server Settings > Offline Messages to Always Store",
    "raise storage_archive_item_limit",
];
const SHAPER: Fixes = [
    "in ejabberd.yml, list the agents in an acl named `agents`, and make `none: agents` the first line of c2s_shaper under shaper_rules",
    "it has no shaper, so look at a proxy or the network",
    "list the agents in unlimited_jids",
];

/// Reports findings with the fix for this server, or for every server if it is not recognised.
struct Checks<'r> {
    report: &'r mut Report,
    software: String,
}

impl Checks<'_> {
    fn judge(
        &mut self,
        check: &str,
        found: Result<&str, &str>,
        at_worst: Verdict,
        fixes: Fixes,
    ) -> bool {
        let is_it = |name: &str| self.software.to_lowercase().contains(&name.to_lowercase());
        let is_known = SERVERS.into_iter().any(is_it);
        let fitting = SERVERS.into_iter().zip(fixes).filter(|(name, _)| !is_known || is_it(name));
        let fixes: Vec<_> = fitting.map(|(name, fix)| format!("{name}: {fix}.")).collect();
        match found {
            Ok(found) => self.report.add(Verdict::Ok, check, found, &[]),
            Err(fault) => self.report.add(
                at_worst,
                check,
                fault,
                &fixes.iter().map(String::as_str).collect::<Vec<_>>(),
            ),
        }
        found.is_ok()
    }

    fn blocked(&mut self, check: &str, obstacle: Obstacle) {
        let (fault, fixes) = match obstacle {
            Obstacle::Unreachable(why) if why.contains("certificate") => (why, TLS),
            Obstacle::Unreachable(why) => (
                format!(
                    "it does not speak XMPP this way ({why}). Check that `server` under [xmpp] has the right port for its way: host:5222, tls://host:5223 or wss://…"
                ),
                REACH,
            ),
            Obstacle::Refused(error @ (LoginError::Password(_) | LoginError::Mechanism(_))) => {
                (error.to_string(), ACCOUNT)
            }
            Obstacle::Refused(error @ (LoginError::Certificate { .. } | LoginError::NoTls(_))) => {
                (error.to_string(), TLS)
            }
            Obstacle::Refused(error) => {
                return self.report.add(Verdict::Failed, check, &error.to_string(), &[]);
            }
        };
        self.judge(check, Err(&fault), Verdict::Failed, fixes);
    }

    async fn way_in(&mut self, server: &Server, domain: &str) -> bool {
        let dialled = probe::dial(server, domain).await;
        let found = dialled.map(|peer| format!("it is at {peer}")).map_err(|why| match server.is_by_dns() {
            true => format!("{why}. Publish an SRV record _xmpp-client._tcp.{domain}, or set `server` under [xmpp]"),
            false => why,
        });
        if !self.judge(
            &format!("server of {domain}"),
            found.as_deref().map_err(String::as_str),
            Verdict::Failed,
            REACH,
        ) {
            return false;
        }
        let secured = probe::secure(server, domain).await;
        match secured {
            Ok(()) => self.judge(
                "TLS",
                Ok(if server.is_plain() {
                    "there is none, as configured"
                } else {
                    "its certificate is trusted"
                }),
                Verdict::Failed,
                TLS,
            ),
            Err(obstacle) => {
                self.blocked("TLS", obstacle);
                false
            }
        }
    }

    async fn agent(&mut self, server: &Server, agent: &AgentSettings) -> Result<(), Obstacle> {
        let jid = &agent.rules.jid;
        let mut probe =
            Probe::log_in(server, &Account { jid: jid.clone(), password: agent.password.clone() })
                .await?;
        self.software.clone_from(&probe.software);
        let software = Some(probe.software.as_str())
            .filter(|name| !name.is_empty())
            .unwrap_or("a server that gives no name");
        self.report.add(
            Verdict::Ok,
            &format!("login of {jid}"),
            &format!("it works, on {software}"),
            &[],
        );

        let others = probe.others_online().await;
        let trip = probe
            .round_trip()
            .await
            .map(|time| format!("a message came back in {} ms", time.as_millis()));
        self.judge(
            "round trip",
            trip.as_deref().ok_or("a message to itself did not arrive"),
            Verdict::Failed,
            DELIVERY,
        );
        self.people(&mut probe, agent).await;

        let is_managed = self.judge(
            "stream management",
            either(
                probe.has_stream_management(),
                "it is on",
                "it is off, so a crash or a broken connection loses messages",
            ),
            Verdict::Failed,
            MANAGEMENT,
        );
        let stores = self.judge(
            "offline store",
            either(
                probe.has_offline_store(),
                "it is on",
                "the server offers none, so what is sent to an agent that is down is not kept",
            ),
            Verdict::Failed,
            OFFLINE,
        );

        let has_archive = probe.has_archive().await;
        // Openfire moves to the offline store all that an archive could give back.
        if !probe.software.contains("Openfire") {
            let found = either(
                has_archive,
                "it is on, so the agent recovers messages that the server drops when it restarts. It cannot recover one that the server drops before archiving it, which on ejabberd takes the module in deploy/mod_drain",
                "the agent's messages are not archived, so an answer that is on its way when the server restarts can be lost",
            );
            self.judge("archive", found, Verdict::Warning, ARCHIVE);
        }

        if let Some(other) = others.iter().find(|resource| *resource != AGENT_RESOURCE) {
            let found = format!(
                "another client is logged in as {jid}/{other}, and takes messages that are for the agent"
            );
            self.report.add(
                Verdict::Failed,
                "sessions",
                &found,
                &["Log it out, and use this account for nothing else."],
            );
        }
        let why_not = match () {
            _ if !others.is_empty() => Some("they can be tried only while the agent is stopped"),
            _ if !is_managed || !stores => Some("they need the two above"),
            _ if !probe.hands_over_safely() => Some(
                "this server cannot show its offline store (XEP-0013). Prosody needs no setting for them",
            ),
            _ => None,
        };
        if let Some(why) = why_not {
            self.report.add(Verdict::Skipped, "redelivery and offline room", why, &[]);
        } else {
            probe = self.offline_store(probe, has_archive).await?;
        }
        let is_fast = probe.reads_within(BYTES, BYTES_TIME).await;
        self.judge("shaper", either(is_fast, "the agent is not throttled", "the server reads under 40 KiB a second from the agent, so with several users replies will queue"), Verdict::Warning, SHAPER);
        probe.close().await;
        Ok(())
    }

    /// Tries how much the agent's offline store takes, and whether a crash would lose a message.
    async fn offline_store(
        &mut self,
        mut probe: Probe,
        has_archive: bool,
    ) -> Result<Probe, Obstacle> {
        let size = if probe.software.contains("Openfire") { 1024 } else { 1 };
        let taken = probe.offline_room(MESSAGES, size).await;
        if taken == 0 {
            let full = "the agent's offline store is full, so what is sent to it now goes back to its sender. Start the agent to empty it";
            self.judge("offline room", Err(full), Verdict::Failed, QUOTA);
            self.report.add(Verdict::Skipped, "redelivery", "it needs room in that store", &[]);
            return Ok(probe);
        }
        let (probe, is_kept) = probe.redelivers().await?;
        self.judge(
            "redelivery",
            either(
                is_kept || has_archive,
                "what a killed agent had not acknowledged is kept",
                "what a killed agent had not acknowledged is not kept for it",
            ),
            Verdict::Failed,
            REDELIVERY,
        );
        let small = format!(
            "the agent's offline store took only {taken} more messages. In an outage, the rest would go back to their senders. If members have the same limit, queries to one who is offline or uses only the console will bounce too"
        );
        self.judge(
            "offline room",
            either(taken >= MESSAGES, "it takes more than the usual 100 messages", &small),
            Verdict::Warning,
            QUOTA,
        );
        Ok(probe)
    }

    async fn people(&mut self, probe: &mut Probe, agent: &AgentSettings) {
        let people: BTreeSet<_> = agent
            .rules
            .all_teams()
            .flat_map(|team| team.members.iter().chain(&team.leads))
            .filter_map(|person| person.account().cloned())
            .collect();
        let people = Vec::from_iter(people);
        for (person, mailbox) in people.iter().zip(probe.mailboxes(&people).await) {
            let check = format!("account {person}");
            match mailbox {
                Mailbox::Open => self.report.add(Verdict::Ok, &check, "it exists", &[]),
                Mailbox::Full => drop(self.judge(&check, Err("their offline store is full, so queries cannot reach their chat client. Signing in with a chat client empties it; the console does not"), Verdict::Warning, QUOTA)),
                Mailbox::Missing => drop(self.judge(&check, Err("there is no such account, or it takes no messages. Check its spelling, or make it"), Verdict::Failed, ACCOUNT)),
                Mailbox::Unknown => self.report.add(Verdict::Warning, &check, "its server does not say whether it exists", &["Have them write !queue to the agent, and see that it replies."]),
            }
        }
        for room in &agent.profile.rooms {
            let found = probe.room(room).await.map(|()| "it is there".to_owned());
            self.report.check(&format!("room {room}"), found, &["Make it, persistent and with no password, from any client. If it is for members only, add the agent."]);
        }
    }
}

pub async fn check(
    report: &mut Report,
    settings: &Settings,
    gateway: Option<&Account>,
    stop: &tokio_util::sync::CancellationToken,
) {
    let mut checks = Checks { report, software: String::new() };
    let domains: BTreeSet<_> =
        settings.agents.iter().map(|agent| agent.rules.jid.domain()).collect();
    for domain in domains {
        if !checks.way_in(&settings.server, domain.as_str()).await {
            continue;
        }
        for agent in settings
            .agents
            .iter()
            .filter(|agent| agent.rules.jid.domain() == domain && !stop.is_cancelled())
        {
            if let Err(obstacle) = checks.agent(&settings.server, agent).await {
                checks.blocked(&format!("login of {}", agent.rules.jid), obstacle);
            }
        }
    }
    if let Some(gateway) = gateway.filter(|_| !stop.is_cancelled()) {
        let check = format!("login of the gateway, {}", gateway.jid);
        match Probe::log_in(&settings.server, gateway).await {
            Ok(probe) => {
                probe.close().await;
                checks.report.add(Verdict::Ok, &check, "it works", &[]);
            }
            Err(obstacle) => checks.blocked(&check, obstacle),
        }
    }
}

fn either<'t>(is_so: bool, yes: &'t str, no: &'t str) -> Result<&'t str, &'t str> {
    if is_so { Ok(yes) } else { Err(no) }
}
