//! How fast the console is with 1,000 open and a million ended queries, in a real Chromium, and how
//! long a user waits meanwhile.
//!
//! `cargo bench --bench console` prints the table in docs/reference/performance.md.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod figures;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;

use std::time::{Duration, Instant, SystemTime};

use figures::spread;
use harness::{Browser, Person, World, free_port, handraise};
use serde_json::json;

const OPEN: usize = 1_000;
const ENDED: usize = 1_000_000;
const RUNS: usize = 5;

/// Copies the one ended query, with its history and its conversation's counts, to times spread over the
/// last 30 days. The answers take from 0 to 200 seconds.
const COPIES: &str = "
    CREATE TEMP TABLE copies AS
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
    SELECT 10000 + i AS id, i * 4000 AS code, (:count - i) * 2500000 AS age FROM n
    WHERE i * 4000 NOT IN (SELECT code FROM queries);
    INSERT INTO queries SELECT c.id, c.code, agent, kind, team, tool, owner, opened - age, target, NULL,
        replace(record, printf('%08x', q.code), printf('%08x', c.code)), rank, content, search
        FROM copies c, queries q WHERE q.id = 1;
    INSERT INTO asked SELECT agent, person, ended - age, opened - age, c.code, timed_out, weighs, team
        FROM copies c, asked a WHERE a.code = (SELECT code FROM queries WHERE id = 1);
    INSERT INTO history SELECT NULL, c.id, at - age + (what = 'answered') * (c.id * 7919000 % 200000000), what, who, team, reason
        FROM copies c CROSS JOIN history WHERE query = 1;
    INSERT INTO answered_questions SELECT c.code, team, standing, opened - age FROM copies c, (SELECT * FROM answered_questions LIMIT 1);
    INSERT INTO tallies (id, agent, began, first_entry, has_person)
        SELECT printf('%032x', c.id), agent, began - age, 0, 1 FROM copies c, (SELECT * FROM tallies LIMIT 1);";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (mut world, browser) = tokio::join!(World::new(), Browser::start());
    let listen = format!("127.0.0.1:{}", free_port());
    world.set("web", &format!("listen = '{listen}'"));
    world.set("teams.tech", "timeout = '1d'\nleads = ['ana@example.org']");
    world.set("limits", "messages_per_minute = 100000\nopen_queries = 100000");
    fill(&world).await;
    let (_agent, mut vic) = (world.run().await, world.person("vic").await);
    let (packing, mut waits) = (Instant::now(), Vec::new());
    waits.push((
        "while the history is first packed",
        waits_during(&mut vic, is_packed(&world)).await,
    ));
    let packing = packing.elapsed().as_secs_f64();
    let nothing = tokio::time::sleep(Duration::from_secs(5));
    waits.push(("while nothing else happens", waits_during(&mut vic, nothing).await));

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

    let mut arrivals = Vec::new();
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
    let searching = async {
        for run in 0..RUNS {
            let search = format!(
                "window['tab-done'].click(); search.value = 'nowhere{run}'; search.dispatchEvent(new Event('input'))"
            );
            let is_done = "window['queue-note'].textContent.startsWith('No ended')";
            searches.push(timed(&browser, &search, is_done).await);
            browser.run("search.value = ''; search.dispatchEvent(new Event('input'))").await;
            browser.shows("#rows", "Answered").await;
        }
    };
    waits.push(("during those searches", waits_during(&mut vic, searching).await));
    let leading = async {
        for _ in 0..RUNS {
            let open = "period.value = '30'; window['view-lead'].click()";
            leads.push(timed(&browser, open, "experts.rows.length").await);
            browser.shows("#quality-section", "Without a person").await;
            browser.click("#view-queue").await;
        }
    };
    waits.push(("during those views", waits_during(&mut vic, leading).await));
    let exporting = async {
        let mut export = handraise(world.folder.path());
        let export = export.args(["queries", "export"]).stdout(std::process::Stdio::null());
        assert!(export.status().await.unwrap().success());
    };
    waits.push(("during an export of every query", waits_during(&mut vic, exporting).await));

    println!("| median of {RUNS} (least to most) | ms |\n| --- | --- |");
    println!("| from signing in to the whole queue, with a query open | {} |", spread(sign_ins, 0));
    println!("| from a user's message to its query in the queue | {} |", spread(arrivals, 0));
    println!("| a search through the whole history that finds nothing | {} |", spread(searches, 0));
    println!("| the lead's view of 30 days | {} |", spread(leads, 0));
    println!("\nPacking took {packing:.0} s.\n");
    println!("| a user's wait for a reply, ms | replies | median | 99th percentile | longest |");
    println!("| --- | --- | --- | --- | --- |");
    for (name, waits) in waits {
        let [median, high, longest] =
            [50, 99, 100].map(|percent| waits[(waits.len() - 1) * percent / 100]);
        println!("| {name} | {} | {median:.1} | {high:.1} | {longest:.1} |", waits.len());
    }
}

/// How long each reply takes while the user keeps writing, in milliseconds and the shortest first.
async fn waits_during(user: &mut Person, work: impl Future<Output = ()>) -> Vec<f64> {
    let (mut waits, is_done) = (Vec::new(), std::cell::Cell::new(false));
    let writing = async {
        while !is_done.get() {
            let began = Instant::now();
            user.say("!help").await;
            user.hears("status shows").await;
            waits.push(began.elapsed().as_secs_f64() * 1000.0);
            user.forget();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::join!(writing, async { (work.await, is_done.set(true)) });
    figures::sorted(waits)
}

/// Waits until the agent has packed all but the last hours of the history, as it would have day by day.
async fn is_packed(world: &World) {
    let store = rusqlite::Connection::open(world.path("handraise.db")).unwrap();
    let sql = "SELECT coalesce(max(opened), 0) / 1e6 > unixepoch() - 5400 FROM measured";
    while !store.query_row(sql, [], |row| row.get::<_, bool>(0)).unwrap() {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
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
    store.execute_batch("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000").unwrap();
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
