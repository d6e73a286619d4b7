//! Response times, by team and by expert.

use handraise_core::view::{ReportRecords, measures::Scope};
use insta::assert_snapshot;

use super::story::*;

#[test]
fn times_run_from_when_each_was_asked_and_leave_out_a_stopped_clock() {
    let mut desk = Story::routed(|tech, _| {
        (tech.members, tech.target) = (vec![jid(ANA)], Some(minutes(1).unsigned_abs()));
        escalate(tech, minutes(2));
    });
    let since = Some(desk.now);
    for (n, (who, after)) in
        [(ANA, 10), (ANA, 30), (ANA, 100), (OZ, 150), (ANA, 400)].into_iter().enumerate()
    {
        let query = desk.asks(&format!("user{n}@example.org"), "tech", "Is it down?");
        desk.wait(seconds(after));
        desk.answers(who, query, "Yes.");
    }
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.answers(ANA, query, "/ask Where?");
    desk.wait(minutes(50));
    desk.writes(UMA, "Here");
    desk.wait(seconds(20));
    desk.answers(ANA, query, "Yes.");

    let now = desk.now;
    let measures =
        desk.store.begin(&account(AGENT)).unwrap().measure(&Scope { since, team: None }, now);
    let rows = measures.teams.iter().chain(&measures.experts).map(|row| {
        let seconds = |time: Option<f64>| time.unwrap().round();
        format!(
            "{}: {} of {} answered, median {} s, p90 {} s, {} timeouts, {} escalations, within target {:?}\n",
            row.name, row.answered, row.queries, seconds(row.median_seconds), seconds(row.p90_seconds), row.timeouts, row.escalations, row.within_target,
        )
    });
    assert_snapshot!(rows.collect::<String>());
    assert_eq!(
        measures.parts.iter().map(|part| (part.answered, part.timed_out)).collect::<Vec<_>>(),
        [(5, 1), (0, 0)]
    );
}
