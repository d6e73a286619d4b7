//! The results of cases, as a table, as JSON and as JUnit XML.

use std::collections::BTreeSet;
use std::{io::Write, path::Path};

use anyhow::Result;
use handraise_protocol::text::clean;
use handraise_runtime::eval::Played;
use quick_xml::{Writer, events::BytesText};
use serde::Serialize;

use crate::cli::output::line;

#[derive(Serialize)]
pub(super) struct Report {
    config: String,
    passed: usize,
    /// A flaky case counts as failed too.
    pub failed: usize,
    flaky: usize,
    cases: Vec<CaseResult>,
}

#[derive(Serialize)]
pub(super) struct CaseResult {
    name: String,
    /// Whether every run has passed, and how many have.
    passed: bool,
    passes: usize,
    runs: Vec<Run>,
}

#[derive(Serialize)]
pub(super) struct Run {
    #[serde(flatten)]
    pub played: Played,
    pub seconds: f64,
}

impl CaseResult {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), passed: true, passes: 0, runs: Vec::new() }
    }

    pub fn add(&mut self, run: Run) {
        self.passes += usize::from(run.played.failures.is_empty());
        self.runs.push(run);
        self.passed = self.passes == self.runs.len();
    }

    fn is_flaky(&self) -> bool {
        !self.passed && self.passes > 0
    }

    fn verdict(&self) -> String {
        match (self.passed, self.passes) {
            (true, _) => "pass".to_owned(),
            (false, 0) => "FAIL".to_owned(),
            (false, passes) => format!("FLAKY {passes}/{}", self.runs.len()),
        }
    }

    fn failures(&self) -> String {
        let all = self.runs.iter().flat_map(|run| &run.played.failures).map(String::as_str);
        Vec::from_iter(BTreeSet::from_iter(all)).join("; ")
    }

    /// The replies of its first run that failed.
    fn bad_replies(&self) -> &[String] {
        let mut runs = self.runs.iter().map(|run| &run.played);
        runs.find(|run| !run.failures.is_empty()).map_or(&[], |run| &run.replies)
    }
}

impl Report {
    pub fn new(config: &Path, cases: Vec<CaseResult>) -> Self {
        let passed = cases.iter().filter(|case| case.passed).count();
        let flaky = cases.iter().filter(|case| case.is_flaky()).count();
        Self {
            config: config.display().to_string(),
            passed,
            failed: cases.len() - passed,
            flaky,
            cases,
        }
    }
}

/// The first config's report, with the other's under `compared`.
pub(super) fn json(reports: &[Report], out: &mut dyn Write) -> Result<()> {
    let mut json = serde_json::to_value(&reports[0])?;
    if let Some(other) = reports.get(1) {
        json["compared"] = serde_json::to_value(other)?;
    }
    Ok(writeln!(out, "{json}")?)
}

/// A column for each config, and under a case why it failed with the first.
pub(super) fn table(reports: &[Report], out: &mut dyn Write) -> Result<()> {
    let row = |cell: &dyn Fn(&Report) -> String| -> String {
        let width = |report: &Report| report.config.chars().count().max("FLAKY 10/10".len());
        reports.iter().map(|report| format!("{:1$}  ", cell(report), width(report))).collect()
    };
    writeln!(out, "{}case", row(&|report| report.config.clone()))?;
    for (at, case) in reports[0].cases.iter().enumerate() {
        writeln!(out, "{}{}", row(&|report| report.cases[at].verdict()), line(&case.name))?;
        let replies = case.bad_replies().iter().map(|reply| format!("> {}", line(reply)));
        for detail in (!case.passed).then(|| case.failures()).into_iter().chain(replies) {
            writeln!(out, "{}  {detail}", row(&|_| String::new()))?;
        }
    }
    Ok(writeln!(
        out,
        "{}passed",
        row(&|report| format!("{} of {}", report.passed, report.cases.len()))
    )?)
}

pub(super) fn junit(report: &Report) -> Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    let (config, tests, failures) =
        (clean(&report.config), report.cases.len().to_string(), report.failed.to_string());
    let suite = [("name", &*config), ("tests", &tests), ("failures", &failures)];
    xml.create_element("testsuite").with_attributes(suite).write_inner_content(|xml| {
        report.cases.iter().try_for_each(|case| {
            let (name, seconds) =
                (clean(&case.name), case.runs.iter().map(|run| run.seconds).sum::<f64>());
            let own = [
                ("name", &*name),
                ("classname", "handraise.eval"),
                ("time", &format!("{seconds:.3}")),
            ];
            let element = xml.create_element("testcase").with_attributes(own);
            if case.passed {
                return element.write_empty().map(drop);
            }
            let (message, replies) = (
                format!("{}: {}", case.verdict(), case.failures()),
                case.bad_replies().join("\n\n"),
            );
            let failure = |xml: &mut Writer<Vec<u8>>| {
                let failure =
                    xml.create_element("failure").with_attribute(("message", &*clean(&message)));
                failure.write_text_content(BytesText::new(&clean(&replies))).map(drop)
            };
            element.write_inner_content(failure).map(drop)
        })
    })?;
    Ok(xml.into_inner())
}
