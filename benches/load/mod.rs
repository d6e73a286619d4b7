//! People who consult an agent as fast as it lets them, and what that costs its process.

use std::{
    cell::Cell,
    fs,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use handraise_xmpp::unique_id;
use tokio::time::timeout;

use crate::harness::{Person, Process, World, jid};

/// How many consultations make a conversation, unless a benchmark says otherwise.
pub const CONVERSATION: usize = 10;
/// A reply that takes longer is lost.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Handraise,
    /// spade-llm.
    Peer,
}

#[derive(Default)]
pub struct Load {
    /// For each reply, right or wrong.
    pub cpu_ms: f64,
    /// Replies, while all users were still at it.
    pub per_second: f64,
    pub latencies_ms: Vec<f64>,
    pub wrong: usize,
    pub lost: usize,
}

/// A world whose team `human` is Ana, with so many users logged in.
pub async fn world(count: usize) -> (World, Vec<Person>, Person) {
    let (mut world, mut users) = (World::new().await, Vec::new());
    world.config = world
        .config
        .replace("teams.tech", "teams.human")
        .replace("\"tech\", \"sales\"", "\"human\"");
    world.set("limits", "messages_per_minute = 1000000");
    for number in 0..count {
        world.register(&format!("user{number}")).await;
    }
    for numbers in Vec::from_iter(0..count).chunks(25) {
        users.extend(
            join_all(
                numbers.iter().map(async |number| world.person(&format!("user{number}")).await),
            )
            .await,
        );
    }
    let expert = world.person("ana").await;
    (world, users, expert)
}

/// Each user consults so many times, and starts a new conversation after every so many.
pub async fn apply(
    product: Product,
    agent: &Process,
    (users, expert): (&mut [Person], &mut Person),
    each: usize,
    conversation: usize,
) -> Load {
    let (cpu_before, began, replies, first_done) =
        (cpu_ms(agent), Instant::now(), Cell::new(0_u32), Cell::new(None));
    let consult = async |user: &mut Person| {
        let (mut results, mut thread) = (Vec::new(), unique_id());
        for number in 0..each {
            let (question, sent) = (question(), Instant::now());
            let reply = timeout(PATIENCE, ask(product, user, &question, &thread)).await.ok();
            replies.set(replies.get() + u32::from(reply.is_some()));
            results.push(reply.map(|reply| {
                (
                    sent.elapsed().as_secs_f64() * 1000.0,
                    reply.ends_with(&format!("Yes: {question}")),
                )
            }));
            if (number + 1) % conversation == 0 {
                thread = unique_id();
                if product == Product::Handraise {
                    write(user, "desk", "/new", "").await;
                    user.hears("new conversation").await;
                }
            }
        }
        first_done.update(|first| {
            first.or(Some(f64::from(replies.get()) / began.elapsed().as_secs_f64()))
        });
        user.forget();
        results
    };
    let results = tokio::select! {
        results = join_all(users.iter_mut().map(consult)) => results.concat(),
        () = answer(product, expert) => unreachable!(),
    };
    expert.forget();
    Load {
        cpu_ms: (cpu_ms(agent) - cpu_before) / f64::from(replies.get()),
        per_second: first_done.get().unwrap(),
        latencies_ms: results.iter().flatten().map(|(latency, _)| *latency).collect(),
        wrong: results.iter().flatten().filter(|(_, is_right)| !is_right).count(),
        lost: results.iter().filter(|result| result.is_none()).count(),
    }
}

pub fn question() -> String {
    format!("Is order {} on its way?", unique_id())
}

/// With no request for a receipt, which only one of the two would answer.
pub async fn write(from: &Person, to: &str, text: &str, more: &str) {
    from.send(&format!(
        "<message type='chat' to='{}' id='{}'><body>{text}</body>{more}</message>",
        jid(to),
        unique_id()
    ))
    .await;
}

pub async fn ask(product: Product, user: &mut Person, question: &str, thread: &str) -> String {
    if product == Product::Handraise {
        write(user, "desk", &format!("human: {question}"), "").await;
    } else {
        let field = |name, value| format!("<field var='{name}'><value>{value}</value></field>");
        let form = format!(
            "<x xmlns='jabber:x:data' type='form'><title>spade:x:metadata</title>{}{}</x>",
            field("message_type", "llm"),
            field("_thread_node", thread)
        );
        write(user, "peer", &format!("human: {question}"), &form).await;
    }
    user.hears("I hear").await.body
}

/// The reply to a query: with its code for Handraise, and bare for the peer, which takes none.
pub fn reply_to(product: Product, query: &str) -> String {
    let (code, question) =
        query.lines().next().unwrap()["[Query ".len()..].split_once("] ").unwrap();
    if product == Product::Handraise {
        format!("{code} Yes: {question}")
    } else {
        format!("Yes: {question}")
    }
}

pub async fn answer(product: Product, expert: &mut Person) {
    loop {
        let query = expert.hears("[Query ").await;
        write(expert, query.from.node().unwrap().as_str(), &reply_to(product, &query.body), "")
            .await;
    }
}

fn proc_file(process: &Process, name: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{name}", process.pid().as_raw_pid())).unwrap()
}

/// User and system time of all its threads, which Linux counts in hundredths of a second.
pub fn cpu_ms(process: &Process) -> f64 {
    let stat = proc_file(process, "stat");
    stat.split_whitespace().skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}

/// Its resident set.
pub fn memory_mib(process: &Process) -> f64 {
    mib(process, "VmRSS:")
}

/// What of that is not mapped from files, such as its code.
pub fn own_memory_mib(process: &Process) -> f64 {
    mib(process, "RssAnon:")
}

fn mib(process: &Process, field: &str) -> f64 {
    let status = proc_file(process, "status");
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next())
        .unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}
