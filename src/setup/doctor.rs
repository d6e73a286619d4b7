//! `handraise doctor`: tries all that a desk depends on, and names the fix for what fails. It runs
//! no tool, stores nothing, and shows no person a message.

mod channels;
mod server;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use handraise_core::rules::tool::Tool;
use handraise_runtime::{
    AgentSettings, EmbeddingsSettings, ModelSettings,
    checks::{self, Checked},
    documents::LibrarySettings,
};
use handraise_store::Location;
use secrecy::ExposeSecret;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{ConfigFlag, Doctor, output::print},
    config::{self, Config},
    service::log,
};

const FIX_MODEL: &str = "Check `base_url`, `name` and the key. The server must be set up for tool calling: see docs/guides/models.md.";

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
        let found = handraise_protocol::text::harmless(found);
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
    let mut settings = config.agents()?;
    let console =
        config.has_console().then(|| config::safe(config.console(settings.server.clone())?));
    let gateway =
        console.transpose()?.and_then(|console| console.public).map(|public| public.account);
    let mut report = Report { findings: Vec::new(), is_json: options.json };
    report.add(Verdict::Ok, "config", "it has no mistake", &[]);
    check_store(&mut report, &settings.store);
    check_webhooks(&mut report, &config);
    // These checks are not interrupted, or their messages would stay in an agent's offline store.
    server::check(&mut report, &settings, gateway.as_ref(), &stop).await;
    let rest = async {
        let served = add_mcp_tools(&mut settings.agents).await;
        check_models(&mut report, &settings.agents).await;
        if let Some(embeddings) = &settings.embeddings {
            check_embeddings(&mut report, embeddings).await;
        }
        channels::check(&mut report, &settings).await;
        check_libraries(&mut report, &settings.libraries).await;
        check_tools(&mut report, settings.agents, served).await;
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

fn check_store(report: &mut Report, store: &Location) {
    report.check("store", checks::store(store), &[]);
    if let Some(kind) = checks::network_file_system(store) {
        let found = format!(
            "{store} is on a network file system ({kind}), where SQLite's locks are unreliable and a crash can damage it"
        );
        let fix = "Move it to a local disk, or use PostgreSQL: set `url` under [store].";
        report.add(Verdict::Warning, "store", &found, &[fix]);
    }
}

fn check_webhooks(report: &mut Report, config: &Config) {
    for (name, secret) in config.webhook_secrets() {
        if checks::is_base64_without_prefix(secret.expose_secret()) {
            let found = "its secret looks like base64, and does not start with whsec_. Handraise signs \
                with the text as it is, while the Standard Webhooks libraries decode it, so they refuse each signature";
            let fix = "If the receiver uses such a library, put whsec_ in front of the secret.";
            report.add(Verdict::Warning, &format!("webhook {name}"), found, &[fix]);
        }
    }
}

/// What each MCP server offers, or what is wrong with it.
type Served = BTreeMap<String, Result<Vec<Tool>, String>>;

/// Gives each agent the tools of its MCP servers, so that its model is tried with all of them.
async fn add_mcp_tools(agents: &mut [AgentSettings]) -> Served {
    let mut served = Served::new();
    for agent in agents {
        for server in &agent.mcp_servers {
            if !served.contains_key(&server.name) {
                served.insert(server.name.clone(), checks::mcp_server(server.clone()).await);
            }
            agent.rules.tools.extend(served[&server.name].iter().flatten().cloned());
        }
    }
    served
}

async fn check_models(report: &mut Report, agents: &[AgentSettings]) {
    let mut tried = Vec::<&ModelSettings>::new();
    for model in agents.iter().flat_map(|agent| &agent.model).flat_map(ModelSettings::chain) {
        if !tried.iter().any(|other| other.is_same(model)) {
            tried.push(model);
            let uses_it = |agent: &&AgentSettings| {
                agent.model.iter().flat_map(ModelSettings::chain).any(|own| own.is_same(model))
            };
            let rules: Vec<_> = agents.iter().filter(uses_it).map(|agent| &agent.rules).collect();
            report.check(
                &format!("model {} at {}", model.name, model.base_url),
                checks::model(model, &rules).await,
                &[FIX_MODEL],
            );
        }
    }
}

async fn check_embeddings(report: &mut Report, settings: &EmbeddingsSettings) {
    // The first check of a local model downloads it, and the log shows how far that is.
    if !report.is_json {
        log::to_stderr(log::Style::default());
    }
    report.check(
        &format!("embeddings model {}", settings.model),
        checks::embeddings(settings).await,
        &["Check [embeddings]. Meanwhile search goes by words."],
    );
}

async fn check_libraries(report: &mut Report, libraries: &[LibrarySettings]) {
    for library in libraries {
        let (check, (checked, skipped)) =
            (format!("library {}", library.name), checks::library(library).await);
        let fix = "Put Markdown, text, HTML, PDF or Word files in the folder that `path` names.";
        match checked {
            Ok(found) => report.add(Verdict::Ok, &check, &found, &[]),
            Err(fault) => report.add(Verdict::Warning, &check, &fault, &[fix]),
        }
        skipped.iter().for_each(|line| report.add(Verdict::Warning, &check, line, &[]));
    }
}

async fn check_tools(report: &mut Report, agents: Vec<AgentSettings>, served: Served) {
    let tools: BTreeMap<_, _> = agents.into_iter().flat_map(|agent| agent.runners).collect();
    for (name, runner) in tools {
        let fix = format!(
            "Check [tools.{name}]. A script must have Unix line ends, and a service must be running."
        );
        report.check(&format!("tool {name}"), checks::tool(&runner).await, &[&fix]);
    }
    for (name, tools) in served {
        let offered = tools.map(|tools| {
            let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            format!("it offers {}", names.join(", "))
        });
        report.check(&format!("MCP server {name}"), offered, &[]);
    }
}
