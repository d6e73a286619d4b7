//! Compares what happened in a case with what it expects.

use std::collections::BTreeSet;

use handraise_core::{model::tools, rules::Rules, text::unicode::folded};
use handraise_protocol::quality::{Asks, Case, Expectation};
use serde::Serialize;

#[derive(Serialize)]
pub struct Played {
    /// Each way in which it fell short. With none, it has passed.
    pub failures: Vec<String>,
    pub asked: Vec<String>,
    pub called: BTreeSet<String>,
    /// The model's replies as the user got them, each with the quotes and sources under it.
    pub replies: Vec<String>,
}

pub(super) fn check(
    rules: &Rules,
    Case { tools: results, experts, expect, .. }: &Case,
) -> Result<(), String> {
    let asked = match &expect.asks {
        Some(Asks::Team(team)) => Some(team),
        _ => None,
    };
    let teams: Vec<_> = rules.teams.iter().map(|team| team.name.clone()).collect();
    let mut known = tools::names(rules);
    known.extend(
        rules.all_tools().map(|tool| tool.name.clone()).chain([tools::USE_SAVED.to_owned()]),
    );
    let unknown = |kind, name: &String, known: &[String]| {
        let list =
            BTreeSet::from_iter(known.iter().map(String::as_str)).into_iter().collect::<Vec<_>>();
        (!known.contains(name))
            .then(|| format!("the agent has no {kind} {name:?}. It has: {}.", list.join(", ")))
    };
    let team =
        asked.into_iter().chain(experts.keys()).find_map(|name| unknown("team", name, &teams));
    let tool =
        || expect.calls.iter().chain(results.keys()).find_map(|name| unknown("tool", name, &known));
    team.or_else(tool).map_or(Ok(()), Err)
}

pub(super) fn judge(
    Expectation { asks, calls, cites, contains, lacks }: &Expectation,
    asked: Vec<String>,
    called: BTreeSet<String>,
    replies: Vec<String>,
    has_failed: bool,
) -> Played {
    // What is done without the model would otherwise pass for its choice.
    let mut failures = Vec::from_iter(has_failed.then(|| "the model failed".to_owned()));
    let whom = if asked.is_empty() { "nobody".to_owned() } else { asked.join(" and ") };
    failures.extend(match asks {
        Some(Asks::Team(team)) if !asked.contains(team) => {
            Some(format!("it asked {whom}, and not {team}"))
        }
        Some(Asks::Anyone(expected)) if *expected == asked.is_empty() => {
            Some(format!("it asked {whom}"))
        }
        _ => None,
    });
    let uncalled = calls.iter().filter(|tool| !called.contains(*tool));
    failures.extend(uncalled.map(|tool| format!("it did not call {tool}")));
    let uncited = cites.iter().filter(|file| !replies.iter().any(|reply| lists(reply, file)));
    failures.extend(uncited.map(|file| format!("it did not cite {file}")));
    let said = folded(&replies.join("\n"));
    let is_said = |text: &&String| said.contains(&folded(text));
    failures.extend(
        contains.iter().filter(|text| !is_said(text)).map(|text| format!("no reply has {text:?}")),
    );
    failures.extend(lacks.iter().filter(is_said).map(|text| format!("a reply has {text:?}")));
    Played { failures, asked, called, replies }
}

/// Whether the file is among the sources under a reply. Only the runtime can write their mark.
fn lists(reply: &str, file: &str) -> bool {
    let mut lines = reply.split('📌').skip(1).flat_map(str::lines);
    lines.any(|line| {
        let rest = line.split_once(' ').and_then(|(_, place)| place.strip_prefix(file));
        rest.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    })
}
