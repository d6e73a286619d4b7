//! The console in the set-ups that operators have: behind nginx, in Firefox, with real tools and models.

use std::{fs, sync::Arc, sync::Mutex};

use axum::{Router, routing::post};
use fantoccini::key::Key;
use serde_json::json;
use tokio::{net::TcpListener, net::TcpStream, process::Command};
use tokio_util::task::AbortOnDropHandle;

use super::Desk;
use crate::conversations::embeddings;
use crate::harness::*;

#[tokio::test]
async fn the_main_job_runs_in_firefox() {
    let mut world = World::new().await;
    let url = format!("http://{}/", world.open_to_the_public().await);
    world.set(
        "tools.restart",
        "description = 'Restart'\ncommand = ['echo', 'Restarted']\napproval = { by = 'tech' }",
    );
    world.set("agents.desk", "tools = ['restart']");
    let (_agent, mut uma) = (world.run().await, world.person("uma").await);
    let mut firefox = Firefox::open(&url).await;
    firefox.shows("#sign-in", "Sign in").await;
    firefox.press("", &format!("ana@example.org{}{PASSWORD}{}", Key::Tab, Key::Enter)).await;
    firefox.shows("#connection", "Connected").await;

    uma.say("tech: Is the VPN down?").await;
    firefox.shows("#question", "Is the VPN down?").await;
    firefox.press("", "Yes, until noon.").await;
    firefox.press(&Key::Control, &Key::Enter).await;
    firefox.shows("#replies", "The agent got it").await;
    uma.hears("> Yes, until noon.").await;

    world.model.will_call(&[("restart", json!({}))]);
    uma.say("Restart it").await;
    firefox.shows("#question", "Run restart?").await;
    firefox.press(&Key::Alt, "y").await;
    firefox.press(&Key::Control, &Key::Enter).await;
    uma.hears("I hear: Restarted").await;
}

/// Runs deploy/nginx.conf, with the test's ports and certificate.
async fn nginx(world: &World, port: u16, gateway: &str) -> Process {
    let certificate = world.path("ejabberd/server.pem").display().to_string();
    let site = include_str!("../../../deploy/nginx.conf")
        .replace("listen [::]", "# listen [::]")
        .replace("listen 80", &format!("listen 127.0.0.1:{}", free_port()))
        .replace("listen 443", &format!("listen 127.0.0.1:{port}"))
        .replace("127.0.0.1:8080", gateway)
        .replace("/etc/ssl/handraise/chain.pem", &certificate)
        .replace("/etc/ssl/handraise/key.pem", &certificate);
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path temp;"))
        .concat();
    let main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    let config = format!("{main} http {{ access_log off; {folders}\n{site} }}");
    fs::write(world.path("nginx.conf"), config).unwrap();
    let mut command = Command::new("nginx");
    command.env("PATH", concat!(env!("PATH"), ":/usr/sbin")).args(["-c", "nginx.conf", "-p"]);
    let nginx = Process::spawn(command.arg(world.folder.path()));
    until("nginx", async || TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
    nginx
}

#[tokio::test]
async fn behind_nginx_with_https_an_expert_signs_in_and_answers() {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let (port, gateway) = (free_port(), world.open_to_the_public().await);
    let url = format!("https://127.0.0.1:{port}/");
    world.set("web", &format!("public_url = '{url}'\nbehind_proxy = true"));
    let (_agent, _nginx) = (world.run().await, nginx(&world, port, &gateway).await);
    browser.devtools("Security.setIgnoreCertificateErrors", json!({ "ignore": true })).await;
    browser.goto(&url).await;
    browser.sign_in("ana").await;
    let cookies = browser.client.get_all_cookies().await.unwrap();
    assert_eq!(cookies.iter().map(|own| own.secure()).collect::<Vec<_>>(), [Some(true)]);

    let mut uma = world.person("uma").await;
    uma.say("tech: Is the VPN down?").await;
    browser.shows("#question", "Is the VPN down?").await;
    browser.answer("Yes.").await;
    uma.hears("> Yes.").await;
}

#[tokio::test]
async fn an_http_tool_is_called_once_after_its_approval_and_the_approver_learns_how_it_went() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, calls) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let called = calls.clone();
    let refund = post(async move |body: String| {
        let is_known = body.contains("A-7");
        called.lock().unwrap().push(body);
        if is_known {
            Ok("Refunded")
        } else {
            Err((reqwest::StatusCode::NOT_FOUND, "No such order"))
        }
    });
    let serving = axum::serve(listener, Router::new().route("/refund", refund));
    let _shop = AbortOnDropHandle::new(tokio::spawn(serving.into_future()));
    let mut desk = Desk::with(|world| {
        let tool =
            "description = 'Refund'\nparameters = { type = 'object' }\napproval = { by = 'tech' }";
        world.set("tools.refund", &format!("{tool}\nurl = 'http://{address}/refund'"));
        world.set("agents.desk", "tools = ['refund']");
    })
    .await;
    desk.browser.sign_in("ana").await;
    for (before, order, result) in [(0, "A-7", "Refunded"), (1, "B-8", "No such order")] {
        desk.world.model.will_call(&[("refund", json!({ "order": order }))]);
        desk.uma.say("Refund it").await;
        desk.browser.shows("#arguments", order).await;
        assert_eq!(calls.lock().unwrap().len(), before);
        desk.browser.click("#approve").await;
        desk.browser.shows("#run", result).await;
        desk.uma.hears("I hear").await;
    }
    desk.browser.shows("#alerts", "failed").await;
    desk.browser.looks_right("tool-failed").await;
    assert_eq!(*calls.lock().unwrap(), [r#"{"order":"A-7"}"#, r#"{"order":"B-8"}"#]);
}

#[tokio::test]
async fn with_real_embeddings_an_expert_is_offered_a_saved_answer_by_its_meaning_alone() {
    let (mut world, browser) = tokio::join!(embeddings::world_with_the_model(), Browser::start());
    let url = format!("http://{}/", world.open_to_the_public().await);
    world.set("teams.tech", "saved_answers = 'suggest'");
    let agent = Process::spawn(&mut embeddings::command(&world, "run"));
    agent.says("is ready").await;
    agent.says("is online").await;
    browser.goto(&url).await;
    browser.sign_in("ana").await;
    let mut uma = world.person("uma").await;
    uma.say("tech: Notebook computer does not power up").await;
    browser.shows("#suggestions", "Hold the button for a minute.").await;
    browser.click("#suggestions button").await;
    browser.answer("").await;
    uma.hears("> Hold the button for a minute.").await;
}

#[tokio::test]
async fn a_first_visit_is_under_80_kb_on_the_wire_with_its_headers() {
    let desk = Desk::with(|_| ()).await;
    let (browser, url) = (&desk.browser, format!("http://{}/", desk.listen));
    // A browser keeps its connection open, so it is not sent this header.
    let closing = "connection: close\r\n".len() as u64;
    let headers = "accept-encoding: gzip\r\naccept-language: de\r\nconnection: close\r\n\r\n";
    browser.sign_in("ana").await;
    let fetched = browser
        .run("return performance.getEntriesByType('resource').map(({ name }) => name)")
        .await;
    let mut files: Vec<String> = serde_json::from_value(fetched).unwrap();
    files.push(url.clone());
    files.sort();
    files.dedup();
    let mut bytes = 0;
    for file in &files {
        let mut socket = TcpStream::connect(&desk.listen).await.unwrap();
        let request =
            format!("GET /{} HTTP/1.1\r\nhost: {}\r\n{headers}", &file[url.len()..], desk.listen);
        tokio::io::AsyncWriteExt::write_all(&mut socket, request.as_bytes()).await.unwrap();
        bytes += tokio::io::copy(&mut socket, &mut tokio::io::sink()).await.unwrap() - closing;
    }
    println!("{bytes} bytes in {} files", files.len());
    assert!(files.len() > 20 && bytes < 80_000, "{bytes} bytes in {files:?}");
}
