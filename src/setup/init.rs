//! `handraise init`: a first config, from flags and from the answers to a few questions.

use std::{
    fs::{self, OpenOptions},
    io::{self, IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, Result};
use handraise_protocol::{BareJid, parse_account};
use handraise_runtime::hub::SUGGESTED_MODEL;
use handraise_xmpp::{
    Fingerprint, LoginError, Server,
    probe::{self, Obstacle},
};

use crate::{
    cli::{ConfigFlag, Init},
    config::{self, Config, Mistake},
};

const SCHEMA: &str = "handraise.schema.json";
const PASSWORD_FILE: &str = "agent.password";

pub async fn run(flag: &ConfigFlag, mut options: Init) -> Result<()> {
    let path = flag.path();
    if path.exists() {
        return Err(Mistake::usage(&format!(
            "{} is there already. Move it away, or name another with --config FILE.",
            path.display()
        ))
        .into());
    }
    let asks = io::stdin().is_terminal() && (options.jid.is_none() || options.experts.is_empty());
    if asks {
        ask_for_the_rest(&mut options)?;
    }
    let Some(jid) = options.jid.clone().filter(|_| !options.experts.is_empty()) else {
        return Err(Mistake::usage(
            "name the agent with --jid and an expert with --expert, or run this on a terminal.",
        )
        .into());
    };
    let mut unpinned = None;
    if let Some(shown) = untrusted(&config::server(None, &options.server)?, &jid).await {
        println!(
            "\nThe server's certificate is not signed by anyone that this machine trusts. Its SHA-256 is\n  {shown}"
        );
        println!(
            "On the server, `openssl x509 -noout -fingerprint -sha256 -in CERTIFICATE` must print the same."
        );
        let is_pinned =
            options.pin || asks && ask("Trust exactly this certificate?", "no", yes_or_no)?;
        *(if is_pinned { &mut options.server.fingerprint } else { &mut unpinned }) = Some(shown);
    }
    // A password from an earlier attempt is neither asked for again nor replaced.
    let is_kept = options.password_env.is_none() && path.with_file_name(PASSWORD_FILE).exists();
    let password = match asks && options.password_env.is_none() && !is_kept {
        true => rpassword::prompt_password(format!(
            "The password of {jid}, to keep in {PASSWORD_FILE} (or Enter, to use a variable): "
        ))?,
        false => String::new(),
    };
    let text = text(&options, &jid, unpinned.as_ref(), is_kept || !password.is_empty());
    Config::check_shape(path, &text)?;
    if !password.is_empty() {
        create(&path.with_file_name(PASSWORD_FILE), &password, 0o600)?;
    }
    create(path, &text, 0o644)?;
    fs::write(path.with_file_name(SCHEMA), format!("{:#}\n", config::schema()))?;

    println!("\nWrote {}, and {SCHEMA} for your editor. Next:", path.display());
    let key = options.api_key_env.as_deref().or(options
        .model
        .as_ref()
        .filter(|_| options.base_url.is_none())
        .map(|_| "OPENAI_API_KEY"));
    let password = (password.is_empty() && !is_kept).then(|| variable(&options));
    password.into_iter().chain(key).for_each(|name| println!("  export {name}=…"));
    if unpinned.is_some() {
        println!("  if that fingerprint is right, take the # off its line in the config");
    }
    let named =
        if flag.is_default() { String::new() } else { format!(" --config {}", path.display()) };
    println!("  handraise doctor{named}\n  handraise run{named}");
    Ok(())
}

fn ask_for_the_rest(options: &mut Init) -> Result<()> {
    let optional = |text: &str| Ok(Some(text.to_owned()).filter(|text| !text.is_empty()));
    if options.jid.is_none() {
        options.jid =
            Some(ask("The agent's XMPP address, such as helpdesk@example.org", "", parse_account)?);
    }
    if options.experts.is_empty() {
        options.experts = ask("The addresses of the people whom it may ask", "", |text| {
            let typed = text.split([',', ';', ' ']).filter(|part| !part.is_empty());
            if text.is_empty() {
                Err("Name at least one.".to_owned())
            } else {
                typed.map(parse_account).collect()
            }
        })?;
    }
    if options.server.server.is_none() {
        options.server.server =
            ask("The XMPP server as host:port, or Enter to look it up in DNS", "", |text| {
                optional(text).and_then(|text: Option<String>| {
                    Server::new(text.as_deref(), None, None)
                        .map(|_| text)
                        .map_err(|error| error.to_string())
                })
            })?;
    }
    if options.model.is_none() {
        options.model = ask(
            "The model's name, such as gpt-6-luna, or Enter to pass every question to people",
            "",
            optional,
        )?;
    }
    if options.model.is_some() && options.base_url.is_none() {
        options.base_url = ask(
            "Its server, such as http://127.0.0.1:11434/v1, or Enter for OpenAI",
            "",
            |text| match text.is_empty() || text.starts_with("http") {
                true => optional(text),
                false => Err("Write a URL that starts with http.".to_owned()),
            },
        )?;
    }
    if options.base_url.is_some() && options.api_key_env.is_none() {
        options.api_key_env =
            ask("The name of the variable with its key, or Enter if it needs none", "", optional)?;
    }
    if !options.local_embeddings {
        options.local_embeddings = ask(
            "Search by meaning too? That downloads a small English model (23 MB) at the first start",
            "yes",
            yes_or_no,
        )?;
    }
    Ok(())
}

/// Asks until the answer can be read.
fn ask<T>(question: &str, default: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<T> {
    loop {
        print!(
            "{question}{}: ",
            if default.is_empty() { String::new() } else { format!(" [{default}]") }
        );
        io::stdout().flush()?;
        let line = io::stdin()
            .lines()
            .next()
            .context("there was no answer, so nothing was written.")??;
        match read(Some(line.trim()).filter(|line| !line.is_empty()).unwrap_or(default)) {
            Ok(answer) => return Ok(answer),
            Err(why) => println!("{why}"),
        }
    }
}

fn yes_or_no(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "y" | "yes" => Ok(true),
        "n" | "no" => Ok(false),
        _ => Err("Write yes or no.".to_owned()),
    }
}

/// Returns the fingerprint of an untrusted certificate. Any other problem is only mentioned, since
/// the server may be set up later.
async fn untrusted(server: &Server, jid: &BareJid) -> Option<Fingerprint> {
    match probe::secure(server, jid.domain().as_str()).await.err()? {
        Obstacle::Refused(LoginError::Certificate { shown, .. }) => return Some(shown),
        Obstacle::Refused(error) => println!("Note: {error}"),
        Obstacle::Unreachable(why) => {
            println!("Note: there is no connection to the server yet: {why}")
        }
    }
    None
}

fn variable(options: &Init) -> &str {
    options.password_env.as_deref().unwrap_or("AGENT_PASSWORD")
}

fn text(
    options: &Init,
    jid: &BareJid,
    unpinned: Option<&Fingerprint>,
    has_password_file: bool,
) -> String {
    let set = |key: &str, value: Option<&str>| {
        value.map(|value| format!("{key} = {}\n", toml::Value::from(value))).unwrap_or_default()
    };
    let pin =
        |shown: Option<&Fingerprint>| set("fingerprint", shown.map(ToString::to_string).as_deref());
    let ca_file = options.server.ca_file.as_deref().and_then(|path| std::path::absolute(path).ok());
    let xmpp = [
        set("server", options.server.server.as_deref()),
        set("ca_file", ca_file.as_deref().and_then(Path::to_str)),
        pin(options.server.fingerprint.as_ref()),
        unpinned.map(|shown| format!("# {}", pin(Some(shown)))).unwrap_or_default(),
    ];
    let model = match &options.model {
        Some(name) => [
            "[model]\n".to_owned(),
            set("name", Some(name)),
            set("base_url", options.base_url.as_deref()),
            set("api_key_env", options.api_key_env.as_deref()),
        ]
        .concat(),
        None => {
            "# With no model, every message goes to the team.\n# [model]\n# name = \"gpt-6-luna\"\n"
                .to_owned()
        }
    };
    let comment = if options.local_embeddings { "" } else { "# " };
    let password = match has_password_file {
        true => set("password_file", Some(PASSWORD_FILE)),
        false => set("password_env", Some(variable(options))),
    };
    format!(
        r#"#:schema ./{SCHEMA}
# `handraise doctor` checks this file and all that it names.

# With no `server`, DNS is asked about the agent's domain.
[xmpp]
{xmpp}
{model}
# Search by meaning as well as by words. This English model is downloaded once, and runs in the process.
{comment}[embeddings]
{comment}local = "{SUGGESTED_MODEL}"

# The console, where experts can answer in a browser.
[web]
listen = "127.0.0.1:8080"

# This gives the model the tool ask_support_expert. Add a team for each subject that needs its own experts.
[teams.support]
description = "Anything that the AI cannot answer"
members = {members}
timeout = "5m"

[agents.helpdesk]
{jid}{password}name = "Help desk"
prompt = "You are a help desk. Keep your replies short."
experts = ["support"]
"#,
        xmpp = xmpp.concat(),
        members =
            toml::Value::from(options.experts.iter().map(|jid| jid.as_str()).collect::<Vec<_>>()),
        jid = set("jid", Some(jid.as_str())),
    )
}

fn create(path: &Path, text: &str, mode: u32) -> Result<()> {
    let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot make {}", path.display()))
}
