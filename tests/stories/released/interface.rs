//! The config keys, commands, notices, routes, metrics and JSON fields of a release are still there.
//! New ones may be added.

use std::{collections::BTreeSet, fs, process::Output};

use reqwest::header::SET_COOKIE;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{deployment::Deployment, http_client, inbox::Inbox, read};
use crate::harness::*;

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn assert_none_lost<T: AsRef<str>>(what: &str, lost: impl IntoIterator<Item = T>) {
    let lost: String = lost.into_iter().map(|item| format!("\n  {}", item.as_ref())).collect();
    assert!(
        lost.is_empty(),
        "The release had these {what}, and today's binary does not:{lost}\n\
         People rely on them, so bring them back. Do not edit tests/released/."
    );
}

async fn run_in(folder: &TempDir, line: &str) -> Output {
    let mut command = handraise(folder.path());
    soon(line, command.args(line.split(' ')).kill_on_drop(true).output()).await.unwrap()
}

async fn printed_by(line: &str) -> String {
    String::from_utf8(run_in(&TempDir::new().unwrap(), line).await.stdout).unwrap()
}

#[tokio::test]
async fn every_released_command_and_flag_is_accepted() {
    let (folder, mut lost) = (TempDir::new().unwrap(), Vec::new());
    for line in entries(&read("commands.txt")) {
        // All that comes before `--help` is parsed, and nothing is run.
        if !run_in(&folder, &format!("{line} --help")).await.status.success() {
            lost.push(format!("handraise {line}"));
        }
    }
    assert_none_lost("commands and flags", lost);
}

#[tokio::test]
async fn every_released_config_key_is_in_the_schema() {
    let schema: Value = serde_json::from_str(&printed_by("schema").await).unwrap();
    let is_offered = |entry: &str| {
        let (key, value) = entry.split_once(" = ").map_or((entry, None), |(k, v)| (k, Some(v)));
        describes(&schema, &schema, &key.split('.').collect::<Vec<_>>(), value)
    };
    assert_none_lost("config keys", entries(&read("config-keys.txt")).filter(|e| !is_offered(e)));
}

/// Whether this part of a JSON Schema has the key at that path, and allows it that value.
fn describes(root: &Value, part: &Value, path: &[&str], value: Option<&str>) -> bool {
    if !part.is_object() {
        return false;
    }
    let referred = part["$ref"].as_str().and_then(|target| root.pointer(&target[1..]));
    let alternatives = ["anyOf", "allOf", "oneOf"].map(|name| part[name].as_array());
    let mut others = alternatives.into_iter().flatten().flatten().chain(referred);
    let is_here = match (path, value) {
        ([], None) => true,
        ([], Some(value)) => {
            part["const"] == value
                || part["enum"].as_array().is_some_and(|all| all.contains(&value.into()))
        }
        (["*", rest @ ..], _) => {
            let patterns = part["patternProperties"].as_object().into_iter().flatten();
            let named = patterns.map(|(_, child)| child);
            let mut children = named.chain([&part["additionalProperties"], &part["items"]]);
            children.any(|child| describes(root, child, rest, value))
        }
        ([name, rest @ ..], _) => describes(root, &part["properties"][name], rest, value),
    };
    is_here || others.any(|other| describes(root, other, path, value))
}

#[tokio::test]
async fn every_released_notice_can_be_reworded() {
    let names = |text: &str| {
        let config: toml::Table = text.parse().unwrap();
        config["notices"].as_table().unwrap().keys().cloned().collect::<BTreeSet<_>>()
    };
    let offered = names(&printed_by("notices").await);
    assert_none_lost("notices", names(&read("notices.toml")).difference(&offered));
}

#[tokio::test]
async fn a_config_with_the_released_keys_notices_and_placeholders_passes_the_doctors_check() {
    let folder = TempDir::new().unwrap();
    let config = read("every-key.toml").replace("PORT", &free_port().to_string());
    fs::write(folder.path().join("handraise.toml"), config + &read("notices.toml")).unwrap();
    fs::write(folder.path().join("secret"), PASSWORD).unwrap();

    // No server is there, so later checks fail. A mistake in the config would give status 2.
    let output = run_in(&folder, "doctor --json").await;
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "The release accepted this config. Today: {errors}");
    let findings: Value = serde_json::from_slice(&output.stdout).unwrap();
    let is_accepted = |finding: &Value| finding["check"] == "config" && finding["verdict"] == "ok";
    assert!(findings.as_array().unwrap().iter().any(is_accepted), "{findings}");
    assert_has_fields("doctor --json", &[findings], &read("doctor-fields.txt"));
}

#[tokio::test]
async fn every_released_json_field_route_and_metric_is_served() {
    let mut world = World::new().await;
    world.register("pia").await;
    let [web, monitor] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
    let listeners = format!("[web]\nlisten = '{web}'\n[monitor]\nlisten = '{monitor}'");
    let deployment = Deployment::on_sqlite(&world, &listeners).await;
    let (ana, mut pia) = tokio::join!(Inbox::open(&world, "ana"), Inbox::open(&world, "pia"));
    let agent = deployment.run().await;

    deployment.write("answers.csv", "question,answer\nWhere is the lift?,On the left.\n");
    for section in read("json-fields.txt").split("\n$ ").skip(1) {
        let (command, fields) = section.split_once('\n').unwrap();
        assert_has_fields(command, &deployment.json(command).await, fields);
    }

    // An answer that leads to a tool's run and a model's call gives every metric a value.
    let open = deployment.json("queries --open --json").await;
    let paused = open[0].as_array().unwrap().iter().find(|query| query["tool"] == "wipe_disk");
    ana.answer(paused.unwrap()["code"].as_str().unwrap(), "sda").await;
    pia.gets("Result of wipe_disk").await;
    assert_has_metrics(&monitor).await;
    assert_has_routes(&web, &monitor).await;
    agent.signal(Signal::TERM).await;
}

fn assert_has_fields(command: &str, printed: &[Value], released: &str) {
    let mut fields = BTreeSet::new();
    printed.iter().for_each(|value| add_fields(value, "", &mut fields));
    let lost = entries(released).filter(|field| !fields.contains(*field));
    assert_none_lost(&format!("fields in `handraise {command}`"), lost);
}

/// Adds the path of each field, both alone and with its type.
fn add_fields(value: &Value, path: &str, fields: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| add_fields(item, &format!("{path}[]"), fields));
            "array"
        }
        Value::Object(members) => {
            for (name, member) in members {
                add_fields(member, &format!("{path}.{name}"), fields);
            }
            "object"
        }
    };
    fields.extend([path.to_owned(), format!("{path} {kind}")]);
}

async fn assert_has_metrics(monitor: &str) {
    let response = http_client().get(format!("http://{monitor}/metrics")).send().await.unwrap();
    let page = response.text().await.unwrap();
    let is_served = |entry: &str| {
        let (name, labels) = entry.split_once(' ').unwrap();
        let mut samples =
            page.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('{'));
        samples.any(|sample| {
            let has = |label| sample.split(',').any(|pair| pair.split('=').next() == Some(label));
            labels.split(' ').all(has)
        })
    };
    let released = read("metrics.txt");
    assert_none_lost("metrics and labels", entries(&released).filter(|entry| !is_served(entry)));
}

async fn assert_has_routes(web: &str, monitor: &str) {
    let (client, mut cookie, mut lost) = (http_client(), String::new(), Vec::new());
    for route in entries(&read("routes.txt")) {
        let [section, method, path, status] = route.split(' ').collect::<Vec<_>>()[..] else {
            panic!("routes.txt has the line {route:?}");
        };
        let origin = format!("http://{}", if section == "web" { web } else { monitor });
        let request = client.request(method.parse().unwrap(), format!("{origin}{path}"));
        let request = request.header("origin", origin).header("cookie", &cookie);
        let request = match (method, path) {
            ("POST", "/session") => {
                request.json(&json!({ "jid": jid("ana"), "password": PASSWORD }))
            }
            ("GET", "/socket") => request
                .header("connection", "upgrade")
                .header("upgrade", "websocket")
                .header("sec-websocket-version", "13")
                .header("sec-websocket-key", "c2l4dGVlbiBieXRlcyEhIQ=="),
            _ => request,
        };
        let response = soon(route, request.send()).await.unwrap();
        if let Some(set) = response.headers().get(SET_COOKIE) {
            cookie = set.to_str().unwrap().split(';').next().unwrap().to_owned();
        }
        if response.status().as_str() != status {
            lost.push(format!("{route}, which now gives {}", response.status()));
        }
    }
    assert_none_lost("routes", lost);
}
