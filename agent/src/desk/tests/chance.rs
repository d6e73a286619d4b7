//! The guarantees under seeded random orders of messages, duplicates, failures and restarts.

use std::collections::BTreeMap;

use handraise_xmpp::card::Taken;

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
            let ends = "SELECT count(*) FROM history JOIN queries ON id = query WHERE code = ?
                        AND what IN ('answered', 'timed_out', 'undeliverable', 'withdrawn')";
            assert_eq!(
                desk.store.connection().query_row(ends, [code.0], |row| row.get(0)),
                Ok(1),
                "seed {seed}"
            );
            for reply in query.replies.iter().filter(|reply| reply.text.starts_with("answer-")) {
                assert!(
                    query.reach(&reply.by).is_some() && meant[&reply.text] == code,
                    "seed {seed}"
                );
                for (user, told) in &told {
                    let expected = usize::from(*user == query.user && reply.taken != Taken::Unused);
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
