//! The command line: start-up errors, exit codes, and the chat from a pipe and on a terminal.

use tokio::{net::TcpListener, process::Command};

use crate::harness::*;

const CHAT: [&str; 5] = ["chat", "--jid", "uma@example.org", "--to", "desk@example.org"];

#[tokio::test]
async fn help_reads_well() {
    let mut pages = String::new();
    for arguments in [
        &["--help"][..],
        &["init", "--help"],
        &["web", "--help"],
        &["mcp", "--help"],
        &["chat", "--help"],
        &["demo", "--help"],
        &["queries", "--help"],
    ] {
        pages += &Process::spawn(handraise(".".as_ref()).args(arguments)).exit().await.1;
    }
    insta::assert_snapshot!(pages);
}

#[tokio::test]
async fn what_waiting_cannot_mend_stops_the_start_with_its_cause() {
    let mut world = World::new().await;
    std::fs::write(world.path("wrong"), "wrong-password\n").unwrap();
    world.model.script().key = Some("sk-right".to_owned());
    world.set("model", "api_key_file = 'key'");
    let (taken, good) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), world.config.clone());
    let console = format!("[web]\nlisten = '{}'\n[xmpp]", taken.local_addr().unwrap());
    let password = r#"password_env = "HANDRAISE_PASSWORD""#;
    std::fs::write(world.path("key"), "sk-right\r\n").unwrap();
    for (old, new, exit, cause) in [
        (
            "members",
            "membres",
            2,
            "handraise.toml:14: there is no key \"membres\" here. Did you mean \"members\"?",
        ),
        ("HANDRAISE_PASSWORD", "UNSET", 2, "the variable UNSET is not set"),
        (password, "password_file = 'wrong'", 1, "refused the password of desk@example.org"),
        ("'key'", "'wrong'", 1, "refused the API key"),
        (r#"ca_file = "ejabberd/ca.pem""#, "", 1, "is not trusted: its issuer is unknown"),
        ("desk@example.org", "desk@example.net", 1, "does not serve the domain example.net"),
        ("[xmpp]", &console, 1, "the console cannot listen on"),
        ("[xmpp]", "[store]\nurl = 'sqlite:no/folder.db'\n[xmpp]", 1, "cannot open the store"),
    ] {
        world.config = good.replace(old, new);
        let (code, said) = world.spawn(&["run"]).exit().await;
        assert!(
            code == Some(exit) && said.contains(cause) && !said.contains("wrong-password"),
            "{code:?} {said}"
        );
    }
    let server_log = async || std::fs::read_to_string(world.path("ejabberd/ejabberd.log")).ok();
    let log = until("the refusal's log line", async || {
        server_log().await.filter(|log| log.contains("Failed c2s"))
    })
    .await;
    assert_eq!(log.matches("Failed c2s").count(), 1, "the wrong password was tried again");
}

#[tokio::test]
async fn no_password_goes_to_a_server_without_tls() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (folder, address) =
        (tempfile::tempdir().unwrap(), listener.local_addr().unwrap().to_string());
    let chat = Process::spawn(handraise(folder.path()).args(CHAT).args(["--server", &address]));
    let mut server = mock_server::accept(&listener).await;
    server.offer("<mechanisms xmlns='urn:ietf:params:xml:ns:xmpp-sasl'><mechanism>PLAIN</mechanism></mechanisms>").await;
    let (exit, said) = chat.exit().await;
    assert!(exit == Some(1) && said.contains("does not offer STARTTLS"), "{said}");
}

#[tokio::test]
async fn from_a_pipe_each_line_gets_its_reply_and_the_chat_exits_when_nothing_is_pending() {
    let world = World::new().await;
    let _agent = world.run().await;
    let mut ana = world.person("ana").await;
    let mut chat = world.spawn(&CHAT);
    chat.feed("\u{feff}Hello\r\n\ntech: Is it down?\n/status").await;
    chat.says("Waiting for the tech team").await;
    ana.is_asked().await;
    ana.say("Yes.").await;
    let (exit, said) = chat.exit().await;
    assert!(
        exit == Some(0) && said.starts_with("You said: Hello\n") && said.ends_with("> Yes.\n"),
        "{said}"
    );

    let mut astray = world.spawn(&["chat", "--jid", "uma@example.org", "--to", "dsek@example.org"]);
    astray.feed("Hello\n").await;
    let (exit, said) = astray.exit().await;
    assert!(exit == Some(1) && said.contains("could not deliver to dsek@example.org"), "{said}");
}

#[tokio::test]
async fn the_chat_sends_a_message_again_with_its_id_if_no_receipt_comes() {
    let world = World::new().await;
    let mut silent = world.person("sam").await;
    let mut chat = world.spawn(&["chat", "--jid", "uma@example.org", "--to", "sam@example.org"]);
    chat.feed("Hello\n").await;
    let first = silent.hears("Hello").await;
    assert_eq!(silent.hears("Hello").await.id, first.id);
}

#[tokio::test]
async fn on_a_terminal_a_message_appears_above_the_line_being_typed() {
    let world = World::new().await;
    let _agent = world.run().await;
    let mut ana = world.person("ana").await;
    let tmux = async |arguments: &[&str]| {
        let mut command = Command::new("tmux");
        command
            .current_dir(world.folder.path())
            .env("HANDRAISE_PASSWORD", PASSWORD)
            .env("LANG", "C.UTF-8");
        let output = command
            .args(["-u", "-f", "/dev/null", "-S", "tmux"])
            .args(arguments)
            .output()
            .await
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let screen_ends = async |end: &str| {
        until(end, async || {
            Some(tmux(&["capture-pane", "-p"]).await).filter(|s| s.trim_end().ends_with(end))
        })
        .await
    };
    tmux(&[&["new", "-d", &binary()], &CHAT[..]].concat()).await;
    screen_ends("\n›").await;
    tmux(&["send-keys", "tech: Is it down?", "Enter", "half a sen"]).await;
    screen_ends("waiting for a person › half a sen").await;
    ana.is_asked().await;
    ana.say("Yes.").await;
    screen_ends("  > Yes.\n\n› half a sen").await;
    tmux(&["send-keys", "Up"]).await;
    screen_ends("\n› tech: Is it down?").await;
    tmux(&["kill-server"]).await;
}
