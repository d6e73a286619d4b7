//! What web chat and the HTTP API cost: in CPU beside XMPP, and in memory with thousands waiting.
//!
//! `cargo bench --bench public` prints the table in docs/reference/performance.md.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod figures;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/stories/harness/mod.rs"]
mod harness;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;

use std::time::Instant;

use figures::spread;
use futures_util::{StreamExt, future::join_all, stream};
use harness::{ApiClient, PASSWORD, Person, Process, Visitor, World, until};
use load::{CONVERSATION, Product::Handraise, cpu_ms, memory_mib};
use reqwest::Method;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

const RUNS: usize = 5;
const USERS: usize = 50;
const CONSULTATIONS: usize = 40;
const WAITING: usize = 5_000;
/// The long polls are shared among so many clients.
const CLIENTS: usize = 50;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let (mut world, mut users, mut expert) = load::world(USERS).await;
    let address = open_to_the_public(&mut world).await;
    let process = world.run().await;

    let mut runs = Vec::new();
    for _ in 0..RUNS {
        let xmpp = load::apply(
            Handraise,
            &process,
            (&mut users, &mut expert),
            CONSULTATIONS,
            CONVERSATION,
        )
        .await;
        assert_eq!((xmpp.wrong, xmpp.lost), (0, 0));
        let chat = cpu_for_each(&process, &mut expert, async |_| visit(&address).await).await;
        let api = cpu_for_each(&process, &mut expert, async |user| ask(&address, user).await).await;
        runs.push([xmpp.cpu_ms, chat, chat / xmpp.cpu_ms, api, api / xmpp.cpu_ms]);
    }
    println!("| median of {RUNS} (least to most) | |\n| --- | --- |");
    let names = [
        "CPU for each consultation over XMPP, ms",
        "… in web chat",
        "… relative to XMPP",
        "… over the HTTP API, with no model",
        "… relative to XMPP",
    ];
    for (at, name) in names.iter().enumerate() {
        println!("| {name} | {} |", spread(runs.iter().map(|run| run[at]).collect(), 2));
    }
    drop(users);
    crowd(&process, &address, &mut expert).await;
}

async fn open_to_the_public(world: &mut World) -> String {
    let address = world.open_to_the_public().await;
    world.set("teams.human", "timeout = '1h'");
    let unlimited =
        ["connections", "messages_per_minute", "new_visitors_per_hour", "tokens_per_day"];
    unlimited
        .iter()
        .for_each(|key| world.set("agents.desk.web_chat", &format!("{key} = 1000000000")));
    for number in 0..CLIENTS {
        std::fs::write(world.path(&format!("{number}.token")), format!("{PASSWORD}{number}"))
            .unwrap();
        world.set(
            &format!("clients.c{number}"),
            &format!("token_file = '{number}.token'\nqueries_per_minute = 1000000"),
        );
    }
    address
}

fn client(address: &str, number: usize) -> ApiClient {
    ApiClient::new(address, &format!("{PASSWORD}{}", number % CLIENTS))
}

async fn cpu_for_each(process: &Process, expert: &mut Person, consult: impl AsyncFn(usize)) -> f64 {
    let before = cpu_ms(process);
    tokio::select! {
        _ = join_all((0..USERS).map(|user| consult(user))) => expert.forget(),
        () = load::answer(Handraise, expert) => unreachable!(),
    }
    (cpu_ms(process) - before) / (USERS * CONSULTATIONS) as f64
}

/// Each conversation is a new visitor's.
async fn visit(address: &str) {
    for _ in 0..CONSULTATIONS / CONVERSATION {
        let mut visitor = Visitor::new(address, "desk");
        for _ in 0..CONVERSATION {
            let question = load::question();
            visitor.say(&format!("human: {question}"));
            while visitor.sees(&format!("Yes: {question}")).await["voice"] != "person" {}
        }
    }
}

async fn ask(address: &str, user: usize) {
    let client = client(address, user);
    for _ in 0..CONSULTATIONS {
        let question = load::question();
        let ticket =
            client.consult(&question, &json!({ "team": "human", "question": question })).await;
        assert_eq!(ticket["text"], format!("Yes: {question}"));
    }
}

/// Every chat has had a reply, and every poll has a query of its own.
async fn crowd(process: &Process, address: &str, expert: &mut Person) {
    let files =
        || std::fs::read_dir(format!("/proc/{}/fd", process.pid().as_raw_pid())).unwrap().count();
    let clients: Vec<_> = (0..CLIENTS).map(|number| client(address, number)).collect();
    let open = async |number: usize| {
        let (client, question) = (clients[number % CLIENTS].clone(), load::question());
        let (_, ticket) =
            client.post("queries", json!({ "team": "human", "question": question })).await;
        let path = format!("queries/{}?wait=600", ticket["ticket"].as_str().unwrap());
        let poll = tokio::spawn(async move {
            let (_, ticket) = ApiClient::send(client.request(Method::GET, &path)).await.unwrap();
            ticket["text"] == format!("Yes: {question}")
        });
        let mut visitor = Visitor::new(address, "desk");
        visitor.say("Hello");
        visitor.sees("You said: Hello").await;
        let chat = tokio::spawn(async move {
            loop {
                visitor.frame().await;
            }
        });
        (poll, chat)
    };
    let opening = stream::iter(0..WAITING).map(open).buffer_unordered(USERS).collect::<Vec<_>>();
    let queries = async {
        let mut queries = Vec::new();
        while queries.len() < WAITING {
            queries.push(expert.hears("[Query ").await.body);
        }
        queries
    };
    let (waiting, queries) = tokio::join!(opening, queries);
    until("every connection", async || (files() >= 2 * WAITING).then_some(())).await;
    println!(
        "| then, with 5,000 open chats and 5,000 waiting long polls: memory, MiB | {:.0} |",
        memory_mib(process)
    );

    let began = Instant::now();
    let answering = async {
        for query in &queries {
            load::write(expert, "desk", &load::reply_to(Handraise, query), "").await;
            expert.hears("I took").await;
        }
    };
    let ((), answers) =
        tokio::join!(answering, join_all(waiting.into_iter().map(|(poll, _)| poll)));
    let right = answers.into_iter().filter(|answer| *answer.as_ref().unwrap()).count();
    println!(
        "| … polls that got their own answer, as one expert answered all in {:.0} s | {right} |",
        began.elapsed().as_secs_f64()
    );
}
