//! `handraise doctor`: tries all that a desk depends on, and names the fix for what fails. It runs
//! no tool, stores nothing, and shows no person a message.

mod server;

use anyhow::{Result, ensure};
use handraise_agent::{
    AgentSettings, ModelSettings,
    checks::{self, Checked},
};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{ConfigFlag, Doctor},
    config,
    output::print,
};

const FIX_MODEL: &str = "Check `base_url`, `name` and the key. The server must be set up for tool calling: see docs/models.md.";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Skipped,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    check: String,
    found: String,
    fixes: Vec<String>,
}

/// Shows each finding as it is made, unless they are wanted as JSON.
struct Report {
    findings: Vec<Finding>,
    is_json: bool,
}

impl Report {
    fn add(&mut self, verdict: Verdict, check: &str, found: &str, fixes: &[&str]) {
        let found = handraise_xmpp::text::harmless(found);
        let label = match verdict {
            Verdict::Ok => "ok",
            Verdict::Skipped => "skip",
            Verdict::Warning => "warn",
            Verdict::Failed => "FAIL",
        };
        if !self.is_json {
            let fixes: String = fixes.iter().map(|fix| format!("      → {fix}\n")).collect();
            let _ = print(|out| Ok(write!(out, "{label:4}  {check}: {found}\n{fixes}")?));
        }
        self.findings.push(Finding {
            verdict,
            check: check.to_owned(),
            found,
            fixes: fixes.iter().map(|fix| (*fix).to_owned()).collect(),
        });
    }

    /// Returns whether it passed.
    fn check(&mut self, check: &str, checked: Checked, fixes: &[&str]) -> bool {
        match &checked {
            Ok(found) => self.add(Verdict::Ok, check, found, &[]),
            Err(fault) => self.add(Verdict::Failed, check, fault, fixes),
        }
        checked.is_ok()
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.findings.iter().filter(|finding| finding.verdict == verdict).count()
    }
}

pub async fn run(flag: &ConfigFlag, options: Doctor, stop: CancellationToken) -> Result<()> {
    let config = flag.load()?;
    let settings = config.agents()?;
    if config.has_console() {
        config::safe(config.console(settings.server.clone())?)?;
    }
    let mut report = Report { findings: Vec::new(), is_json: options.json };
    report.add(Verdict::Ok, "config", "it has no mistake", &[]);
    report.check("store", checks::store(&settings.store), &[]);
    // These are not cut short, or their messages would stay in an agent's offline store.
    server::check(&mut report, &settings, &stop).await;
    let rest = async {
        check_models(&mut report, &settings.agents).await;
        check_tools(&mut report, settings.agents).await;
    };
    ensure!(stop.run_until_cancelled(rest).await.is_some(), "it was stopped before its end.");

    let (failed, warnings) = (report.count(Verdict::Failed), report.count(Verdict::Warning));
    print(|out| {
        Ok(match (options.json, failed, warnings) {
            (true, ..) => writeln!(out, "{}", serde_json::to_string(&report.findings)?),
            (_, 0, 0) => writeln!(out, "\nAll is well."),
            (_, 0, _) => {
                writeln!(out, "\nIt will run. See to the warnings before people depend on it.")
            }
            _ => Ok(()),
        }?)
    })?;
    ensure!(failed == 0, "{failed} of {} checks failed.", report.findings.len());
    Ok(())
}

async fn check_models(report: &mut Report, agents: &[AgentSettings]) {
    let mut tried = Vec::<&ModelSettings>::new();
    for model in agents.iter().flat_map(|agent| &agent.model).flat_map(ModelSettings::chain) {
        if !tried.iter().any(|other| other.is_same(model)) {
            tried.push(model);
            report.check(
                &format!("model {} at {}", model.name, model.base_url),
                checks::model(model).await,
                &[FIX_MODEL],
            );
        }
    }
    if let Some(model) = agents.iter().find_map(|agent| agent.embeddings.as_ref()) {
        report.check(
            &format!("embeddings model {}", model.name),
            checks::embeddings(model).await,
            &["Check [embeddings]. Meanwhile search goes by words."],
        );
    }
}

async fn check_tools(report: &mut Report, agents: Vec<AgentSettings>) {
    let (mut tools, mut servers) =
        (std::collections::BTreeMap::new(), std::collections::BTreeMap::new());
    for agent in agents {
        tools.extend(agent.runners);
        servers.extend(agent.mcp_servers.into_iter().map(|server| (server.name.clone(), server)));
    }
    for (name, runner) in tools {
        let fix = format!(
            "Check [tools.{name}]. A script must have Unix line ends, and a service must be running."
        );
        report.check(&format!("tool {name}"), checks::tool(&runner).await, &[&fix]);
    }
    for (name, server) in servers {
        report.check(&format!("MCP server {name}"), checks::mcp_server(server).await, &[]);
    }
}
