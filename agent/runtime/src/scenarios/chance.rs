//! The guarantees under seeded random orders of messages, duplicates, failures and restarts.

use std::collections::{BTreeMap, BTreeSet};

use handraise_protocol::card::Taken;

use super::story::*;

const USERS: [&str; 3] = [UMA, VIC, ANA];

#[test]
fn every_query_ends_once_and_each_answer_taken_reaches_its_own_user_once() {
    let mut answers_checked = 0;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut desk = Story::new();
        let (mut codes, mut stanzas, mut meant) =
            (Vec::new(), Vec::<String>::new(), BTreeMap::new());
        for step in 0..120 {
            let user = USERS[random.usize(..USERS.len())];
            match random.u8(..12) {
                0..=2 => drop(desk.writes(user, "Tell me?")),
                3 | 4 if desk.is_thinking(user) => {
                    let tool =
                        ["ask_tech_expert", "ask_sales_expert", "nonsense"][random.usize(..3)];
                    desk.model_calls(user, &[(tool, &format!(r#"{{"question": "Q{step}"}}"#))]);
                }
                5 if desk.is_thinking(user) && random.bool() => desk.model_says(user, "Fine."),
                5 if desk.is_thinking(user) => desk.model_ends(user, None),
                6 | 7 if let Some(&code) = random.choice(&codes) => {
                    let text = format!("answer-{step}.");
                    stanzas.push(
                        desk.message(
                            [ANA, BO, SAM][random.usize(..3)],
                            &format!("{code} {text}"),
                            "",
                        )
                        .0,
                    );
                    desk.receives(stanzas.last().unwrap());
                    meant.insert(text, code);
                }
                8 if let Some(duplicate) = random.choice(&stanzas) => desk.receives(duplicate),
                9 => desk.wait(seconds(random.i64(0..150))),
                10 => desk.restart(),
                _ => drop(
                    desk.writes(user, ["0", "/cancel", "/new", "/status", "0"][random.usize(..5)]),
                ),
            }
            codes.extend(
                desk.open(user)
                    .into_iter()
                    .filter(|code| !codes.contains(code))
                    .collect::<Vec<_>>(),
            );
        }
        desk.wait(minutes(10));
        let told = USERS.map(|user| {
            if desk.is_thinking(user) {
                desk.model_says(user, "Fine.");
            }
            assert!(desk.open(user).is_empty(), "seed {seed}");
            (
                jid(user),
                desk.messages(user)
                    .into_iter()
                    .filter(|m| !m.agent.as_ref().unwrap().humans.is_empty())
                    .map(|m| m.body)
                    .collect::<String>(),
            )
        });

        for code in codes {
            let query = desk.query(code);
            assert_eq!(outcomes(&desk, code), 1, "seed {seed}");
            for reply in query.replies().iter().filter(|reply| reply.text.starts_with("answer-")) {
                assert!(
                    query.delivery_to(&reply.by).is_some() && meant[&reply.text] == code,
                    "seed {seed}"
                );
                for (user, told) in &told {
                    let expected =
                        usize::from(user == query.user() && reply.taken != Taken::Unused);
                    assert_eq!(
                        told.matches(&format!("> {}", reply.text)).count(),
                        expected,
                        "seed {seed}"
                    );
                }
                answers_checked += 1;
            }
        }
    }
    assert!(answers_checked > 100, "only {answers_checked}");
}

/// Also: nobody is given more than the cap, and no query waits while someone is free for it.
#[test]
fn with_claims_transfers_and_escalation_every_query_still_ends_once_and_no_answer_strays() {
    const EXPERTS: [&str; 5] = [ANA, BO, CY, OZ, SAM];
    let mut seen = BTreeMap::<String, u32>::new();
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut desk = Story::routed(|tech, oncall| {
            tech.strategy =
                [Strategy::All, Strategy::RoundRobin, Strategy::LeastBusy][seed as usize % 3];
            tech.max_open = (seed % 2 == 0).then_some(1);
            escalate(tech, minutes(2));
            if seed % 4 > 1 {
                work(tech, "daily 11:00-11:05, 11:09-11:30");
                work(oncall, "daily 11:00-11:03, 11:12-11:20");
            }
        });
        let (mut codes, mut meant, mut was_handed_one) = (Vec::new(), BTreeMap::new(), false);
        for step in 0..130 {
            let user = [UMA, VIC][random.usize(..2)];
            let code = random.choice(codes.iter().rev().take(3)).copied();
            let asked = code
                .and_then(|code| random.choice(desk.asked(code)))
                .filter(|_| random.u8(..5) > 0);
            let expert = asked.unwrap_or_else(|| EXPERTS[random.usize(..5)].to_owned());
            match random.u8(..20) {
                0..=2 => drop(desk.writes(user, "Tell me?")),
                3..=6 if desk.is_thinking(user) => {
                    let urgency = ["low", "normal", "high"][random.usize(..3)];
                    desk.model_calls(
                        user,
                        &[(
                            "ask_tech_expert",
                            &format!(r#"{{"question": "Q{step}", "urgency": "{urgency}"}}"#),
                        )],
                    );
                }
                7 | 8 if let Some(code) = code => {
                    let text = format!("answer-{step}.");
                    meant.insert(
                        text.clone(),
                        (code, desk.query(code).asked_of(&jid(&expert)).is_some()),
                    );
                    desk.answers(&expert, code, &text);
                }
                9..=14 if let Some(code) = code => {
                    let commands = [
                        "on it",
                        "/claim",
                        "/release",
                        "/pass",
                        "/transfer sales",
                        "/transfer tech",
                        "/transfer bo",
                        "/more 1m",
                        "/ask Which?",
                        "/takeover",
                    ];
                    let command = commands[random.usize(..commands.len())];
                    was_handed_one |=
                        ["/transfer bo", "on it", "/claim", "/more 1m", "/ask Which?", "/takeover"]
                            .contains(&command);
                    desk.answers(&expert, code, command);
                }
                15 => drop(desk.writes(
                    &expert,
                    ["/away", "/away 3m", "/back", "/back", "/handback"][random.usize(..5)],
                )),
                16 => {
                    desk.shows(&expert, ["available", "away", "dnd", "offline"][random.usize(..4)])
                }
                17 => desk.wait(seconds(random.i64(0..200))),
                18 => desk.restart(),
                19 if random.u8(..4) == 0 => drop(desk.writes(user, "/cancel")),
                _ => {}
            }
            let open = [desk.open(UMA), desk.open(VIC)].concat();
            let open: Vec<_> = open
                .into_iter()
                .map(|code| desk.query(code))
                .filter(|query| !query.is_for_user())
                .collect();
            codes.extend(
                open.iter()
                    .map(|query| query.code())
                    .filter(|code| !codes.contains(code))
                    .collect::<Vec<_>>(),
            );
            for query in &open {
                assert!(query.wake_at() > Some(desk.now - seconds(1)), "seed {seed}: {query:?}");
                let waits = query.route().lines.as_ref().is_some_and(|lines| !lines.is_empty());
                assert!(
                    waits || query.holders().count() > 0 || query.route().is_in_hand(),
                    "seed {seed}: {query:?}"
                );
            }
            for member in [ANA, BO, CY].map(jid).iter().filter(|_| seed % 2 == 0 && !was_handed_one)
            {
                let load = open.iter().filter(|query| {
                    query.asked_of(member).is_some_and(|own| query.counts_toward_load(own))
                });
                assert!(load.count() <= 1, "seed {seed}");
            }
        }
        desk.wait(minutes(3 * 24 * 60));
        let told = [UMA, VIC].map(|user| {
            if desk.is_thinking(user) {
                desk.model_says(user, "Fine.");
            }
            assert!(desk.open(user).is_empty(), "seed {seed}");
            (jid(user), desk.reads(user).concat())
        });
        for (text, (code, was_asked)) in meant {
            let query = desk.query(code);
            let reply = query.replies().iter().find(|reply| reply.text == text);
            for (user, told) in &told {
                let count = told.matches(&format!("> {text}")).count();
                match reply {
                    _ if user != query.user() || !was_asked => assert_eq!(count, 0, "seed {seed}"),
                    Some(reply) => {
                        assert_eq!(count, usize::from(reply.taken != Taken::Unused), "seed {seed}")
                    }
                    // They had taken over, so it went straight to the user.
                    None => assert_eq!(count, 1, "seed {seed}: {text}"),
                }
            }
        }
        codes.into_iter().for_each(|code| assert_eq!(outcomes(&desk, code), 1, "seed {seed}"));
        for what in desk.store.texts("SELECT what FROM history") {
            *seen.entry(what).or_default() += 1;
        }
    }
    for what in [
        "claimed",
        "claim_lapsed",
        "passed",
        "transferred",
        "escalated",
        "waiting",
        "taken_over",
        "answered",
    ] {
        assert!(seen.get(what) > Some(&10), "too few were {what}: {seen:?}");
    }
}

/// The checker keeps its own account: who sent a yes for which code, and what that code showed.
#[test]
fn no_guarded_tool_runs_unapproved_or_twice_and_no_query_has_two_outcomes() {
    let mut runs_checked = 0;
    for seed in 0..60 {
        let (mut random, quorum) = (fastrand::Rng::with_seed(seed), 1 + seed as usize % 2);
        let mut desk = Story::guarded(ops(), |guard| {
            (guard.quorum, guard.timeout) = (quorum, minutes(5).unsigned_abs())
        });
        let (mut codes, mut stanzas) = (Vec::new(), Vec::<String>::new());
        let mut consents = BTreeMap::<String, BTreeSet<&str>>::new();
        for step in 0..150 {
            let (user, voter) =
                ([UMA, ANA][random.usize(..2)], [ANA, BO, SAM, VIC][random.usize(..4)]);
            let code = random.choice(codes.iter().rev().take(3)).copied();
            let runs_before = desk.ran.len();
            match random.u8(..16) {
                0 | 1 => drop(desk.writes(user, "Deploy it?")),
                2 => drop(desk.writes(user, ["0", "0", "/cancel", "/new"][random.usize(..4)])),
                3..=5 if desk.is_thinking(user) => {
                    let arguments = format!(r#"{{"release": "r{step}", "environment": "prod"}}"#);
                    desk.model_calls(
                        user,
                        &[("deploy", arguments.as_str()), ("look_up", "{}")][..random.usize(1..=2)],
                    );
                }
                6 if desk.is_thinking(user) => desk.model_says(user, "yes"),
                7..=11 if let Some(code) = code => {
                    let query = desk.query(code);
                    let shown = query.guarded_call().unwrap().arguments["release"]
                        .as_str()
                        .unwrap()
                        .to_owned();
                    let (text, consented) = match random.u8(..8) {
                        0 => ("no".to_owned(), None),
                        1 => ("yes but later".to_owned(), None),
                        2 => (format!("/edit release=e{step}"), Some(format!("e{step}"))),
                        _ => ("yes".to_owned(), Some(shown)),
                    };
                    let counts = query.is_open() && voter != VIC && jid(voter) != *query.user();
                    if let Some(release) = consented.filter(|_| counts) {
                        consents.entry(release).or_default().insert(voter);
                    }
                    stanzas.push(desk.message(voter, &format!("{code} {text}"), "").0);
                    desk.receives(stanzas.last().unwrap());
                }
                12 if let Some(duplicate) = random.choice(&stanzas) => desk.receives(duplicate),
                13 if !desk.tasks.is_empty() => desk.tool_returns("approved"),
                14 => desk.wait(seconds(random.i64(0..150))),
                15 => desk.restart(),
                _ => {}
            }
            for run in desk.ran[runs_before..].iter().filter(|run| run.cleared.tool() == "deploy") {
                // Taken out, so that a second run finds none.
                let given = consents
                    .remove(run.cleared.arguments()["release"].as_str().unwrap())
                    .unwrap_or_default();
                assert!(
                    given.len() >= quorum,
                    "seed {seed}: {run:?} ran with the consent of {given:?}"
                );
                runs_checked += 1;
            }
            let open = [desk.open(UMA), desk.open(ANA)].concat();
            codes.extend(open.into_iter().filter(|code| !codes.contains(code)).collect::<Vec<_>>());
        }
        desk.wait(minutes(10));
        codes.into_iter().for_each(|code| assert_eq!(outcomes(&desk, code), 1, "seed {seed}"));
    }
    assert!(runs_checked > 100, "only {runs_checked}");
}

fn outcomes(desk: &Story, code: Code) -> u32 {
    let sql = format!(
        "SELECT what FROM history JOIN queries ON queries.id = query WHERE code = {}",
        code.0
    );
    desk.store
        .texts(&sql)
        .iter()
        .filter(|what| handraise_core::history::StepKind::named(what).unwrap().is_outcome())
        .count() as u32
}
