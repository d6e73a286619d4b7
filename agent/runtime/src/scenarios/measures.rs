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

#[test]
fn packed_queries_give_the_figures_that_their_histories_give() {
    use handraise_core::view::{ReportRecords, measures::Scope};
    use handraise_store::measured;

    let mut desk = Story::routed(|tech, _| {
        escalate(tech, seconds(30));
        (tech.target, tech.timeout) =
            (Some(seconds(20).unsigned_abs()), minutes(60 * 48).unsigned_abs());
    });
    desk.window = None;
    desk.rules.teams.truncate(1);
    desk.restart();
    let (start, mut left_open) = (desk.now, Vec::new());
    for number in 0..520 {
        let user = format!("user{number}@example.org");
        desk.writes(&user, "Is it down?");
        let code = desk.open(&user)[0];
        desk.wait(seconds(number % 41));
        match number % 50 {
            0 => left_open.push(code),
            1 => drop(desk.writes(&user, "!cancel")),
            _ => drop(desk.answers([ANA, BO, CY][number as usize % 3], code, "Yes.")),
        }
    }
    desk.wait(minutes(90));
    let (agent, now) = (account(AGENT), desk.now);
    let run = measured::pack_next(&desk.store.begin_reading(&agent).unwrap(), now).unwrap();
    desk.answers(OZ, left_open[0], "At last.");
    let figures = |desk: &mut Story| {
        [(0, "tech"), (47, "tech"), (47, "oncall")].map(|(later, team)| {
            let scope = Scope { since: Some(start + minutes(later)), team: Some(team.to_owned()) };
            desk.store.begin(&agent).unwrap().measure(&scope, now)
        })
    };
    let unpacked = figures(&mut desk);
    assert_eq!(unpacked[0].teams[0].queries, 520);
    desk.step(vec![Input::Packed(run.unwrap())]);
    // Only the packed run still knows of these.
    desk.store.texts("DELETE FROM history WHERE what = 'withdrawn' AND query < 500");
    assert_eq!(figures(&mut desk), unpacked);
}
