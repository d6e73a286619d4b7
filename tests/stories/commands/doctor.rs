//! `handraise init`, and `handraise doctor` on set-ups that are really broken.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::*;

/// Its exit code, and a line for each warning and failure.
pub async fn complaints(world: &World) -> (Option<i32>, Vec<String>) {
    let (exit, said) = world.spawn(&["doctor", "--json"]).exit().await;
    let findings =
        said.lines().find_map(|line| serde_json::from_str::<Vec<Value>>(line).ok()).expect(&said);
    let complaints = findings
        .iter()
        .filter(|finding| ["warning", "failed"].contains(&finding["verdict"].as_str().unwrap()));
    (
        exit,
        complaints
            .map(|finding| {
                format!("{} {} {}", finding["check"], finding["found"], finding["fixes"])
            })
            .collect(),
    )
}

#[track_caller]
pub fn assert_names(complaints: &[String], causes: &[&[&str]]) {
    let fits =
        |(complaint, parts): (&String, &&[&str])| parts.iter().all(|part| complaint.contains(part));
    assert!(
        complaints.len() == causes.len() && complaints.iter().zip(causes).all(fits),
        "{complaints:#?}"
    );
}

pub fn calls_tools(world: &World) {
    world.model.will_call(&[("ask_tech_expert", json!({ "question": "Is the VPN down?" }))]);
}

#[tokio::test]
async fn a_sound_set_up_passes_and_neither_a_waiting_message_nor_a_running_agent_is_disturbed() {
    let world = World::with_archive(&[]).await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("Hello").await;
    uma.flush().await;
    calls_tools(&world);
    assert_eq!(complaints(&world).await, (Some(0), Vec::new()));
    assert!(!world.path("handraise.db").exists());
    let _agent = world.run().await;
    uma.hears("You said: Hello").await;
    calls_tools(&world);
    assert_eq!(complaints(&world).await, (Some(0), Vec::new()));
    assert_eq!((uma.count("").await, ana.count("").await), (2, 1));
}

#[tokio::test]
async fn each_thing_that_keeps_an_agent_out_is_named_with_its_fix() {
    let mut world = World::with_archive(&[]).await;
    fs::write(world.path("wrong"), "wrong").unwrap();
    let (good, address) = (world.config.clone(), world.address.clone());
    let (closed, direct) = (format!("127.0.0.1:{}", free_port()), format!("tls://{address}"));
    for (old, new, cause) in [
        (
            address.as_str(),
            closed.as_str(),
            &["server of example.org", "refused", "ejabberd: ", "Openfire: "][..],
        ),
        (&address, &direct, &["TLS", "the right port"]),
        (
            "ca_file = \"ejabberd/ca.pem\"",
            "",
            &["TLS", "issuer is unknown", "fingerprint = ", "Identity Store"],
        ),
        ("desk@example.org", "desk@example.net", &["does not serve the domain example.net"]),
        (
            "password_env = \"HANDRAISE_PASSWORD\"",
            "password_file = 'wrong'",
            &["refused the password", "ejabberdctl register", "Create New User"],
        ),
    ] {
        world.config = good.replace(old, new);
        calls_tools(&world);
        let (exit, complaints) = complaints(&world).await;
        assert_names(&complaints, &[cause]);
        assert_eq!(exit, Some(1));
    }
}

#[tokio::test]
async fn a_mistyped_member_a_missing_room_a_second_client_the_model_tools_and_the_store_are_each_named()
 {
    let mut world = World::with_archive(&[]).await;
    world.config = world.config.replace("ana@", "anna@");
    fs::write(
        world.path("handraise.db"),
        "Not a database, though long enough to be taken for one.",
    )
    .unwrap();
    fs::write(world.path("script"), "#!/bin/sh\r\necho\r\n").unwrap();
    fs::set_permissions(world.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
    world.set("tools.a", "description = 'd'\ncommand = ['./script']");
    world.set("tools.b", &format!("description = 'd'\nurl = 'http://127.0.0.1:{}/'", free_port()));
    world.set("mcp.c", "command = ['false']");
    world.set("mcp.d", &format!("url = 'http://127.0.0.1:{}/mcp'", free_port()));
    world.set(
        "agents.desk",
        "tools = ['a', 'b', 'c', 'd']\nrooms = ['nowhere@conference.example.org']",
    );
    world.set(
        "model.fallback",
        &format!("name = 'spare'\nbase_url = 'http://127.0.0.1:{}/v1'", free_port()),
    );
    let _phone = world.person("desk").await;
    assert_names(
        &complaints(&world).await.1,
        &[
            &["store", "not a database"],
            &["anna@example.org", "no such account"],
            &["nowhere@", "no such room"],
            &["another client is logged in"],
            &["model scripted", "did not call the tool"],
            &["model spare", "refused"],
            &["tool a", "/bin/sh\\\\r"],
            &["tool b", "cannot connect"],
            &["MCP server c", "handshake"],
            &["MCP server d", "cannot be reached", "refused"],
        ],
    );
}

#[tokio::test]
async fn a_server_that_would_lose_bounce_or_throttle_messages_is_found_out() {
    let management = "  mod_stream_mgmt:\n    # What a killed agent had not acknowledged is delivered again.\n    resend_on_timeout: if_offline\n    max_ack_queue: 50000\n";
    let offline = "  mod_offline:\n    access_max_user_messages: max_user_offline_messages\n";
    let shaped = [
        ("starttls_required: true", "starttls_required: true\n    shaper: c2s"),
        (
            "shaper_rules:",
            "shaper:\n  normal: {rate: 3000, burst_size: 20000}\nshaper_rules:\n  c2s: normal",
        ),
    ];
    let check = async |changes: &[(&str, &str)], exit, causes: &[&[&str]]| {
        let world = World::with_archive(changes).await;
        let _online = (world.person("ana").await, world.person("sam").await);
        calls_tools(&world);
        let found = complaints(&world).await;
        assert_names(&found.1, causes);
        assert!(found.0 == Some(exit) && !found.1.concat().contains("Openfire"));
    };
    check(&[(management, "")], 1, &[&["stream management", "add mod_stream_mgmt"]]).await;
    check(&[(offline, "")], 1, &[&["offline store", "add mod_offline"]]).await;
    let forgetful = [("if_offline", "false"), ("default: always", "default: never")];
    let causes: [&[&str]; 2] = [
        &["archive", "can be lost", "add mod_mam"],
        &["redelivery", "resend_on_timeout: if_offline"],
    ];
    check(&forgetful, 1, &causes).await;
    // ejabberd's own example config has this, and then keeps such messages only in the archive.
    check(&[("default: always", "default: always\n    assume_mam_usage: true")], 0, &[]).await;
    let stock = [shaped[0], shaped[1], ("messages: 10000", "messages: 100")];
    check(
        &stock,
        0,
        &[&["offline room", "only 100", "max_user_offline_messages"], &["shaper", "c2s_shaper"]],
    )
    .await;
}

#[tokio::test]
async fn a_member_whose_offline_store_is_full_is_not_taken_for_a_missing_account() {
    let world = World::with_archive(&[("messages: 10000", "messages: 1")]).await;
    let mut uma = world.person("uma").await;
    uma.client.say(&jid("ana"), "Hello").await;
    uma.flush().await;
    calls_tools(&world);
    assert_names(
        &complaints(&world).await.1,
        &[
            &["ana@example.org", "offline store is full", "max_user_offline_messages"],
            &["offline room", "took only 1 "],
        ],
    );
}

/// The complaints that hold this text, in a world where the XMPP server is among the others.
async fn complaints_about(world: &World, part: &str) -> Vec<String> {
    let mut complaints = complaints(world).await.1;
    complaints.retain(|complaint| complaint.contains(part));
    complaints
}

#[tokio::test]
async fn the_model_is_tried_with_the_agents_own_tools() {
    let mut world = World::without_server(&[]).await;
    world.set("tools.look", "description = 'd'\ncommand = ['true']");
    world.set("agents.desk", "tools = ['look']");
    calls_tools(&world);
    assert_names(&complaints_about(&world, "model scripted").await, &[]);
    let tools = world.model.script().last_request["tools"].to_string();
    assert!(tools.contains(r#""name":"look""#), "{tools}");
}

#[tokio::test]
async fn a_model_servers_reason_for_refusing_is_shown_and_an_endless_reply_is_given_up() {
    let mut world = World::without_server(&[]).await;
    let reason = "Invalid schema for function 'look'";
    let refusal = Fault::Error(400, json!({ "error": { "message": reason } }));
    world.model.script().faults.push_back(refusal);
    assert_names(&complaints_about(&world, "model scripted").await, &[&[reason]]);

    world.set("embeddings", "name = 'endless'");
    world.model.script().embeds_endlessly = true;
    assert_names(&complaints_about(&world, "endless").await, &[&["reply was over the limit"]]);
}

#[tokio::test]
async fn a_webhook_secret_that_is_base64_without_the_standards_prefix_is_warned_of() {
    let mut world = World::without_server(&[]).await;
    world.set("webhooks.crm", &format!("url = '{}'\nsecret_file = 'secret'", world.model.url));
    fs::write(world.path("secret"), "c2VjcmV0IG9mIG91cnM=").unwrap();
    assert_names(&complaints_about(&world, "webhook").await, &[&["does not start with whsec_"]]);
}

/// Mounting takes special rights, so strace changes what the kernel says of the folder `shared`.
#[tokio::test]
async fn a_sqlite_store_is_warned_of_only_if_it_is_on_a_network_file_system() {
    const NFS_SUPER_MAGIC: u32 = 0x6969;
    let kind = NFS_SUPER_MAGIC.to_ne_bytes().map(|byte| format!("{byte:02x}")).concat();
    let mut world = World::without_server(&[]).await;
    world.set("store", "url = 'sqlite:FOLDER/handraise.db'");
    for (folder, is_warned_of) in [("shared", true), ("local", false)] {
        fs::create_dir(world.path(folder)).unwrap();
        fs::write(world.path("handraise.toml"), world.config.replace("FOLDER", folder)).unwrap();
        let mut strace = Command::new("strace");
        strace.current_dir(&world.folder).env("HANDRAISE_PASSWORD", PASSWORD);
        strace.args(["--follow-forks", "--output=trace", "--trace-path"]).arg(world.path("shared"));
        strace.arg(format!("--inject=statfs,fstatfs:poke_exit=@arg2={kind}"));
        let (_, said) = Process::spawn(strace.args([&binary(), "doctor"])).exit().await;
        assert!(said.contains("ok    store"), "{said}");
        let is_warning = |line: &str| {
            line.starts_with("warn  store") && line.contains("on a network file system (NFS)")
        };
        assert_eq!(said.lines().any(is_warning), is_warned_of, "{said}");
    }
}

#[tokio::test]
async fn init_shows_an_untrusted_certificate_pins_it_when_told_and_overwrites_nothing() {
    let world = World::with_archive(&[]).await;
    let flags = format!(
        "init --jid desk@example.org --expert ana@example.org --server {} --password-env HANDRAISE_PASSWORD",
        world.address
    );
    let command = async |line: &str| {
        Process::spawn(handraise(world.folder.path()).args(line.split(' '))).exit().await
    };
    let (exit, said) = command(&flags).await;
    assert!(exit == Some(0) && said.contains("take the # off"), "{said}");
    assert!(command("doctor").await.1.contains("FAIL  TLS"));
    assert_eq!(command(&format!("{flags} --pin")).await.0, Some(2));
    assert_eq!(command(&format!("{flags} --pin --config pinned.toml")).await.0, Some(0));
    let (exit, said) = command("doctor --config pinned.toml").await;
    assert!(exit == Some(0) && said.ends_with("All is well.\n"), "{said}");
    assert!(command("completions bash").await.1.contains("doctor"));

    // Every notice, as it is printed, is one that the config takes.
    let config =
        fs::read_to_string(world.path("pinned.toml")).unwrap() + &command("notices").await.1;
    fs::write(
        world.path("pinned.toml"),
        config.replace("\"Help desk\"", "\"Help\"").replace("desk@example.org", "desk@example.net"),
    )
    .unwrap();
    assert!(command("doctor --config pinned.toml").await.1.starts_with("ok    config"));
}
