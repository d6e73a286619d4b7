//! A short fault run, and proof that its checker would see each kind of harm.

use crate::reliability::trial::{
    self, Plan,
    checker::{Observed, Received, Verdict, reports},
};

/// The cluster has mod_drain, and the single node its archive.
fn short(faults: usize, is_cluster: bool) -> Plan {
    Plan { seed: 1, consultations: 200, faults, is_cluster, drains: is_cluster, only_kills: false }
}

#[tokio::test]
async fn three_replicas_on_postgresql_and_an_ejabberd_cluster_come_through_faults() {
    let (observed, _) = trial::run(short(10, true)).await;
    assert_eq!(observed.verdict(), Verdict::default());
}

#[tokio::test]
async fn one_process_on_sqlite_comes_through_faults_and_planted_harm_is_caught() {
    let (observed, _) = trial::run(short(8, false)).await;
    assert_eq!(observed.verdict(), Verdict::default());

    let is_answer = |message: &&Received| {
        message.by != "ana" && reports(&message.body).any(|(_, words)| words.is_some())
    };
    let answer = observed.received.iter().find(is_answer).unwrap();
    let token = vec![reports(&answer.body).next().unwrap().0.to_owned()];
    let rejected = observed.decided.iter().find(|(_, approved)| !**approved).unwrap().0.clone();
    let planted = |plant: &dyn Fn(&mut Observed)| {
        let mut harmed = observed.clone();
        plant(&mut harmed);
        harmed.verdict()
    };
    assert_eq!(planted(&|all| all.received.retain(|message| message.id != answer.id)).lost, token);
    assert_eq!(
        planted(&|all| all.received.push(Received { id: "new".to_owned(), ..answer.clone() }))
            .doubled,
        token
    );
    assert_eq!(
        planted(&|all| all.received.push(Received { by: "u99".to_owned(), ..answer.clone() }))
            .misdirected,
        token
    );
    assert_eq!(planted(&|all| all.runs.push(rejected.clone())).unapproved, [rejected.as_str()]);
    assert_eq!(planted(&|all| all.runs.push(all.runs[0].clone())).repeated, observed.runs[..1]);
    assert_eq!(planted(&|all| all.received.push(answer.clone())), Verdict::default());
}
