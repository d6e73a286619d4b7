//! `handraise eval`: plays cases against one config or two, and reports which pass.

mod cases;
mod report;

use std::cell::{Cell, RefCell};
use std::{fs, path::Path, time::Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use handraise_protocol::quality::Case;
use handraise_runtime::eval::Eval;
use tokio_util::sync::CancellationToken;

use self::report::{CaseResult, Report, Run};
use crate::cli::{self, ConfigFlag, output::line, output::print};
use crate::config::{Config, Mistake};
use crate::service::log;

/// A signal ends it in good order, so that its copy of the store is removed.
pub async fn run(
    config: &ConfigFlag,
    options: cli::quality::Eval,
    stop: CancellationToken,
) -> Result<()> {
    log::to_stderr(log::Style::default());
    stop.run_until_cancelled(evaluate(config.path(), &options)).await.context("it was stopped.")?
}

async fn evaluate(config: &Path, options: &cli::quality::Eval) -> Result<()> {
    let (cases, scratch) = (cases::read(&options.cases)?, tempfile::tempdir()?);
    let mut agents = Vec::new();
    for path in [config].into_iter().chain(options.compare.as_deref()) {
        let settings = Config::load(path)?.for_an_eval(options.agent.as_deref())?;
        let copy = scratch.path().join(format!("{}.db", agents.len()));
        agents.push((path, Eval::prepare(settings, &copy).await?));
    }
    // The other config may well lack a team or a tool, and then fails those cases.
    let faults =
        cases.iter().filter_map(|(number, case)| Some((*number, agents[0].1.check(case).err()?)));
    cases::refuse_any(&options.cases, faults.collect())?;
    let cases: Vec<_> = cases.into_iter().map(|(_, case)| case).collect();
    let mut reports = Vec::new();
    for (path, agent) in &agents {
        reports.push(Report::new(path, play(agent, &cases, options).await?));
    }
    print(|out| match options.json {
        true => report::json(&reports, out),
        false => report::table(&reports, out),
    })?;
    if let Some(path) = &options.junit {
        let failed = |error| Mistake::usage(&format!("cannot write {}: {error}.", path.display()));
        fs::write(path, report::junit(&reports[0])?).map_err(failed)?;
    }
    ensure!(reports[0].failed == 0, "{} of {} cases failed.", reports[0].failed, cases.len());
    Ok(())
}

async fn play(
    agent: &Eval,
    cases: &[Case],
    options: &cli::quality::Eval,
) -> Result<Vec<CaseResult>> {
    let total = cases.len() * usize::from(options.repeat.get());
    let (waiting, done) = (RefCell::new((0..total).map(|turn| turn % cases.len())), Cell::new(0));
    let results =
        RefCell::new(cases.iter().map(|case| CaseResult::new(&case.name)).collect::<Vec<_>>());
    let next = || waiting.borrow_mut().next();
    let work = async |_| {
        let mut player = agent.player().await?;
        while let Some(at) = next() {
            let began = Instant::now();
            let played = player.play(&cases[at]).await?;
            done.set(done.get() + 1);
            let verdict = if played.failures.is_empty() { "pass" } else { "FAIL" };
            eprintln!("[{}/{total}] {verdict}  {}", done.get(), line(&cases[at].name));
            results.borrow_mut()[at].add(Run { played, seconds: began.elapsed().as_secs_f64() });
        }
        anyhow::Ok(())
    };
    try_join_all((0..total.min(options.jobs.get().into())).map(work)).await?;
    Ok(results.into_inner())
}
