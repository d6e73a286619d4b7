//! How fast the console is with 1,000 open and 50,000 ended queries, in a real Chromium.
//!
//! `cargo bench --bench console` prints the table in docs/reference/performance.md.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod figures;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;

use std::time::SystemTime;

use figures::spread;
use harness::{Browser, World, free_port};
use serde_json::json;

const OPEN: usize = 1_000;
const ENDED: usize = 50_000;
const RUNS: usize = 9;

/// Copies the one ended query, with its history, to times spread over the last 30 days.
const COPIES: &str = "
    CREATE TEMP TABLE copies AS
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
    SELECT 10000 + i AS id, i * 85000 AS code, (:count - i) * 50000000 AS age FROM n
    WHERE i * 85000 NOT IN (SELECT code FROM queries);
    INSERT INTO queries SELECT c.id, c.code, agent, kind, team, tool, owner, opened - age, target, NULL,
        replace(record, printf('%08x', q.code), printf('%08x', c.code)), rank, content, search
        FROM copies c, queries q WHERE q.id = 1;
    INSERT INTO asked SELECT agent, person, ended - age, opened - age, c.code, timed_out, weighs, team
        FROM copies c, asked a WHERE a.code = (SELECT code FROM queries WHERE id = 1);
    INSERT INTO history SELECT NULL, c.id, at - age, what, who, team FROM copies c, history WHERE query = 1
        ORDER BY c.id, history.rowid;";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let listen = format!("127.0.0.1:{}", free_port());
    world.set("web", &format!("listen = '{listen}'"));
    world.set("teams.tech", "timeout = '1d'\nleads = ['ana@example.org']");
    world.set("limits", "messages_per_minute = 100000\nopen_queries = 100000");
    fill(&world).await;
    let _agent = world.run().await;

    let mut sign_ins = Vec::new();
    for run in 0..RUNS {
        if run > 0 {
            browser.click("#sign-out").await;
            browser.shows("#sign-in", "Sign in").await;
        }
        browser.goto(&format!("http://{listen}/")).await;
        browser
            .run("document.addEventListener('submit', () => { window.began = Date.now() })")
            .await;
        let is_usable = format!(
            "document.title.includes('({OPEN})') && document.activeElement === answer && rows.children.length"
        );
        watch(&browser, &is_usable).await;
        browser.try_password("ana", harness::PASSWORD).await;
        sign_ins
            .push(painted(&browser).await - browser.run("return began").await.as_f64().unwrap());
    }

    let (mut vic, mut arrivals) = (world.person("vic").await, Vec::new());
    for run in 0..RUNS {
        watch(&browser, &format!("rows.textContent.includes('Fire {run}?')")).await;
        let began = now();
        vic.say(&format!(
            "tech: {}",
            json!({ "question": format!("Fire {run}?"), "urgency": "high" })
        ))
        .await;
        arrivals.push(painted(&browser).await - began);
        vic.hears("I'm asking").await;
    }

    let (mut searches, mut leads) = (Vec::new(), Vec::new());
    for run in 0..RUNS {
        let search = format!(
            "window['tab-done'].click(); search.value = 'nowhere{run}'; search.dispatchEvent(new Event('input'))"
        );
        searches.push(
            timed(&browser, &search, "window['queue-note'].textContent.startsWith('No ended')")
                .await,
        );
        browser.run("search.value = ''; search.dispatchEvent(new Event('input'))").await;
        browser.shows("#rows", "Answered").await;
        leads.push(
            timed(
                &browser,
                "period.value = '30'; window['view-lead'].click()",
                "experts.rows.length",
            )
            .await,
        );
        browser.click("#view-queue").await;
    }

    println!("| median of {RUNS} (least to most) | ms |\n| --- | --- |");
    println!("| from signing in to the whole queue, with a query open | {} |", spread(sign_ins, 0));
    println!("| from a user's message to its query in the queue | {} |", spread(arrivals, 0));
    println!("| a search through the whole history that finds nothing | {} |", spread(searches, 0));
    println!("| the lead's view of 30 days | {} |", spread(leads, 0));
}

async fn fill(world: &World) {
    let agent = world.run().await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say("tech: Can order 1182 be refunded after 45 days? It arrived faulty.").await;
    ana.is_asked().await;
    ana.say("Yes. The fault was reported in time, so refund it in full.").await;
    uma.hears("✋").await;
    for n in 0..OPEN {
        uma.say(&format!("tech: Can order {n} be refunded after 45 days? It arrived faulty."))
            .await;
        tokio::join!(uma.hears("I'm asking"), ana.is_asked());
    }
    agent.signal(rustix::process::Signal::TERM).await;
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    store.execute_batch(&COPIES.replace(":count", &(ENDED - 1).to_string())).unwrap();
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0
}

/// Has the page note when it has painted the first frame in which the condition holds.
async fn watch(browser: &Browser, condition: &str) {
    let script = format!(
        "window.painted = new Promise((resolve) => {{
            const look = () => ({condition}) ? setTimeout(() => resolve(Date.now())) : requestAnimationFrame(look);
            requestAnimationFrame(look);
        }})"
    );
    browser.run(&script).await;
}

async fn painted(browser: &Browser) -> f64 {
    browser.run("return painted").await.as_f64().unwrap()
}

async fn timed(browser: &Browser, script: &str, condition: &str) -> f64 {
    let began = browser.run(&format!("{script}; return Date.now()")).await.as_f64().unwrap();
    watch(browser, condition).await;
    painted(browser).await - began
}
