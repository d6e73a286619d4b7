//! The strategy `learning` asks whoever the team's earlier queries say will answer soonest.

use super::story::*;

/// Ana, Bo and Cy have been asked in turn for some days, and the team now starts to learn.
fn after_history(answer: impl Fn(&str, &str) -> Option<i64>) -> Story {
    let mut desk = Story::routed(|tech, _| {
        (tech.strategy, tech.next_after) = (Strategy::RoundRobin, Some(minutes(9).unsigned_abs()))
    });
    for number in 0..36 {
        let question = ["Is the printer out of toner?", "Was the invoice refunded?"][number % 2];
        let (user, code) = ask(&mut desk, number, question);
        let member = desk.asked(code).remove(0);
        desk.wait(seconds(answer(&member, question).unwrap_or(400)));
        if desk.outcome(code).is_none() {
            desk.answers(&member, code, "Yes.");
        }
        desk.model_says(&user, "There.");
        desk.wait(minutes(5));
    }
    (desk.rules.teams[0].strategy, desk.rules.teams[0].next_after) = (Strategy::Learning, None);
    desk.restart();
    desk
}

fn ask(desk: &mut Story, number: usize, question: &str) -> (String, Code) {
    let user = format!("user{number}@example.org");
    let code = desk.asks(&user, "tech", question);
    (user, code)
}

/// Whom a new question goes to first, and the reason in its history.
fn first_choice(desk: &mut Story, number: usize, question: &str) -> (Code, String) {
    let (_, code) = ask(desk, number, question);
    let mut choices = desk
        .store
        .texts("SELECT who || ' ' || reason FROM history WHERE what = 'asked' ORDER BY id");
    (code, choices.pop().unwrap())
}

#[test]
fn the_quickest_is_asked_until_they_are_busy_and_the_history_says_why() {
    let mut desk = after_history(|member, _| {
        Some(if member == BO {
            30
        } else if member == CY {
            45
        } else {
            200
        })
    });
    assert_eq!(first_choice(&mut desk, 100, "Any news?").1, format!("{BO} quickest"));
    assert_eq!(first_choice(&mut desk, 101, "Any news?").1, format!("{CY} less_busy"));
}

#[test]
fn a_question_goes_to_whoever_answered_similar_ones() {
    let mut desk = after_history(|member, question| {
        (member == if question.contains("toner") { ANA } else { CY }).then_some(40)
    });
    let (toner, invoice) = ("Which toner fits this printer?", "Can invoices be refunded?");
    let mut choices = Vec::new();
    for (number, question, member) in [(100, toner, ANA), (101, toner, ANA), (102, invoice, CY)] {
        let (code, choice) = first_choice(&mut desk, number, question);
        assert_eq!(desk.asked(code), [member]);
        desk.wait(seconds(40));
        desk.answers(member, code, "Yes.");
        choices.push(choice);
    }
    // The second was not hers by turn.
    assert_eq!(choices[1], format!("{ANA} similar_questions"));
}

#[test]
fn members_who_are_about_as_quick_take_turns() {
    let mut desk = after_history(|member, _| Some(if member == ANA { 55 } else { 60 }));
    let mut asked = Vec::new();
    for number in 100..106 {
        let (code, _) = first_choice(&mut desk, number, "Any news?");
        asked.push(desk.asked(code).remove(0));
        desk.wait(seconds(58));
        desk.answers(asked.last().unwrap(), code, "None.");
    }
    assert_eq!(asked, [ANA, BO, CY, ANA, BO, CY]);
}

#[test]
fn the_next_is_asked_soon_after_a_quick_member_stays_silent_and_later_after_a_slow_one() {
    for (usual, is_next_asked) in [(20, true), (100, false)] {
        let mut desk = after_history(|_, _| Some(usual));
        let (code, _) = first_choice(&mut desk, 100, "Any news?");
        desk.wait(seconds(40));
        assert_eq!(desk.asked(code).len() > 1, is_next_asked);
    }
}

#[test]
fn a_member_who_always_sees_queries_at_once_keeps_one_only_if_they_have_seen_it() {
    let mut desk = Story::routed(|tech, _| tech.strategy = Strategy::Learning);
    let sees = |desk: &mut Story, member: &str| {
        let id = desk.last(member).id.unwrap();
        let marker = format!("<displayed xmlns='urn:xmpp:chat-markers:0' id='{id}'/>");
        desk.wait(seconds(3));
        desk.receives(&format!("<message from='{member}/phone'>{marker}</message>"));
    };
    for number in 0..30 {
        let (_, code) = ask(&mut desk, number, "Any news?");
        let member = desk.asked(code).remove(0);
        sees(&mut desk, &member);
        desk.wait(seconds(50));
        desk.answers(&member, code, "None.");
    }
    let (_, seen) = ask(&mut desk, 100, "Any news?");
    let member = desk.asked(seen).remove(0);
    sees(&mut desk, &member);
    let (_, unseen) = ask(&mut desk, 101, "Any news?");
    desk.wait(seconds(20));
    assert_eq!([desk.asked(seen).len(), desk.asked(unseen).len()], [1, 2]);
}

#[test]
fn two_are_asked_at_once_if_even_the_quickest_is_slow() {
    let mut desk = after_history(|_, _| Some(250));
    let (code, _) = first_choice(&mut desk, 100, "Any news?");
    assert_eq!(desk.asked(code).len(), 2);
}

#[test]
fn a_member_who_is_away_is_asked_as_well_only_if_the_team_has_no_backup() {
    for (has_backup, expected) in [(true, vec![ANA, BO, OZ]), (false, vec![ANA, BO, CY])] {
        let mut desk = Story::routed(|tech, _| {
            tech.strategy = Strategy::Learning;
            has_backup.then(|| escalate(tech, minutes(4)));
        });
        desk.shows(CY, "away");
        let (_, code) = ask(&mut desk, 0, "Any news?");
        desk.wait(seconds(290));
        assert_eq!(desk.asked(code), expected);
    }
}

#[test]
fn a_team_learns_from_queries_that_reached_its_members_through_another_team() {
    let mut desk = after_history(|member, _| Some(if member == CY { 30 } else { 200 }));
    let learner = Team { name: "second".to_owned(), ..desk.rules.teams[0].clone() };
    desk.rules.teams[0].members = vec![jid(OZ)];
    desk.rules.teams[0].backups =
        [(Urgency::Normal, Backup { team: learner.into(), after: None })].into();
    desk.restart();
    desk.shows(OZ, "offline");
    assert_eq!(first_choice(&mut desk, 100, "Any news?").1, format!("{CY} quickest"));
}
