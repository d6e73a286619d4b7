//! The documents beside a query.

use std::fs;

use fantoccini::key::Key;
use serde_json::json;

use super::Desk;

#[tokio::test]
async fn an_expert_sees_what_the_ai_read_searches_the_teams_library_and_inserts_a_passage() {
    let mut desk = Desk::with(|world| {
        for (library, file, text) in [
            (
                "handbook",
                "vpn.md",
                "# VPN\nThe VPN client is in the portal. Sign in with your <b>work</b> account.",
            ),
            (
                "runbooks",
                "outage.md",
                "# VPN outage\nRestart the gateway.\n# Certificates\nRenew them in the vault.",
            ),
        ] {
            fs::create_dir(world.path(library)).unwrap();
            fs::write(world.path(library).join(file), text).unwrap();
            world.set(&format!("documents.{library}"), &format!("path = '{library}'"));
        }
        world.set("documents.handbook", "url = 'https://wiki.example.org/'");
        world.set("agents.desk", "documents = ['handbook']");
        world.set("teams.tech", "documents = ['runbooks']");
    })
    .await;
    desk.browser.sign_in("ana").await;
    desk.world.model.will_call(&[("search_handbook", json!({ "query": "VPN client" }))]);
    desk.world
        .model
        .will_call(&[("ask_tech_expert", json!({ "question": "Is there a VPN outage?" }))]);
    desk.ask("The VPN will not connect.").await;
    let browser = &desk.browser;
    browser.shows("#searches", "The AI searched handbook for “VPN client”").await;
    browser.shows("#searches", "outage.md › VPN outage").await;
    browser.type_in("#answer", "No.").await;
    browser.looks_right("documents").await;

    browser.type_in("#documents-text", &format!("renew certificate{}", Key::Enter)).await;
    browser.shows("#searches", "In handbook, for “renew certificate”: nothing is close").await;
    browser.click("#searches button").await;
    browser.chord(Key::Control, Key::Enter.into()).await;
    desk.uma.hears("> No.\n> \n> Renew them in the vault.\n> (outage.md › Certificates)").await;
}
