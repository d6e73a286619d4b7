//! Members who have no client open: mail, its links, push, and webhooks for a team's chat.

use handraise_core::output::Parcel;
use handraise_core::rules::Webhook;
use handraise_protocol::card::Verb;
use handraise_protocol::console::{Acted, PushSubscription, Request};
use serde_json::{Value, json};

use super::gateway::{GATEWAY, request, with_gateway};
use super::story::*;

#[derive(Debug)]
struct Mail {
    to: String,
    subject: String,
    body: String,
}

impl Mail {
    fn token(&self) -> String {
        let link = self.body.lines().find(|line| line.contains("/answer/")).expect(&self.body);
        link.rsplit('/').next().unwrap().to_owned()
    }
}

/// Every team mails after two minutes, and Ana and Bo have addresses.
fn with_mail(mut desk: Story) -> Story {
    (desk.rules.sends_mail, desk.rules.console_url) =
        (true, Some("https://desk.example.org/".to_owned()));
    for team in &mut desk.rules.teams {
        team.email_after = Some(minutes(2).unsigned_abs());
    }
    for (member, address) in [(ANA, "ana@mail.example"), (BO, "bo@mail.example")] {
        desk.rules.people.entry(jid(member)).or_default().email = Some(address.to_owned());
    }
    with_gateway(desk)
}

/// Lets a burst end, and ends each attempt that was made meanwhile.
fn ships(desk: &mut Story, is_done: bool) -> Vec<Parcel> {
    desk.wait(seconds(4));
    let mut parcels = Vec::new();
    for shipment in std::mem::take(&mut desk.shipments) {
        parcels.extend(shipment.parcels.clone());
        desk.step(vec![Input::Shipped { shipment, is_done, gone: Vec::new() }]);
    }
    parcels
}

fn mails(desk: &mut Story) -> Vec<Mail> {
    let mail = |parcel| match parcel {
        Parcel::Mail { to, subject, body } => Some(Mail { to, subject, body }),
        Parcel::Push { .. } => None,
    };
    ships(desk, true).into_iter().filter_map(mail).collect()
}

fn adds_device(desk: &mut Story, who: &str, endpoint: &str) -> bool {
    let (endpoint, p256dh, auth) = (endpoint.to_owned(), String::new(), String::new());
    let subscription = PushSubscription { endpoint, p256dh, auth };
    desk.requests::<Acted>(who, Request::Device { subscription, is_wanted: true }).unwrap().done
}

const ENDPOINT: &str = "https://fcm.googleapis.com/fcm/send/a";

fn desk() -> Story {
    let mut desk = with_mail(Story::new());
    desk.shows(ANA, "offline");
    desk.shows(BO, "available");
    desk
}

fn follows(desk: &mut Story, code: Code, token: &str, step: Value) -> Result<Value, String> {
    request(
        desk,
        GATEWAY,
        json!({ "type": "for_link", "code": code, "token": token, "step": step }),
    )
}

fn reading() -> Value {
    json!({ "type": "read" })
}

fn answer(text: &str) -> Value {
    json!({ "type": "answer", "id": text, "text": text, "decision": null, "private": false })
}

#[test]
fn an_offline_member_is_mailed_at_once_and_one_who_is_online_only_if_they_have_not_looked() {
    let mut desk = desk();
    let seen = desk.asks(UMA, "tech", "Is it down?");
    desk.requests::<Value>(BO, Request::Seen { code: seen }).unwrap();
    let [mail] = &mails(&mut desk)[..] else { panic!() };
    assert_eq!([&mail.to, &mail.subject], ["ana@mail.example", "A question for the tech team"]);
    assert_says(&mail.body, "Is it down?");

    desk.asks(VIC, "tech", "Is mail down?");
    assert_eq!(mails(&mut desk).len(), 1);
    desk.wait(minutes(2));
    let all = mails(&mut desk);
    let to_bo: Vec<_> = all.iter().filter(|mail| mail.to == "bo@mail.example").collect();
    assert!(to_bo.len() == 1 && !to_bo[0].body.contains("Is it down?"), "{all:?}");
}

#[test]
fn a_burst_is_one_mail_that_outlasts_a_restart_and_leaves_out_what_has_been_answered() {
    let mut desk = desk();
    let codes = ["One?\r\nBcc: x@example.org", "Two?", "Three?"]
        .into_iter()
        .enumerate()
        .map(|(at, question)| desk.asks(&format!("user{at}@example.org"), "tech", question))
        .collect::<Vec<_>>();
    assert_eq!(ships(&mut desk, false).len(), 1);
    desk.answers(BO, codes[1], "Yes.");
    desk.restart();
    let [mail] = &mails(&mut desk)[..] else { panic!() };
    assert_eq!(mail.subject, "2 queries are waiting for you");
    assert!(mail.body.contains("One?") && !mail.body.contains("Two?"), "{mail:?}");
    assert!(mails(&mut desk).is_empty());
}

#[test]
fn opening_a_link_does_nothing_and_its_answer_counts_once_as_that_members() {
    let mut desk = desk();
    let code = desk.asks(UMA, "tech", "Is it down?");
    let token = mails(&mut desk)[0].token();
    let before = json!(desk.card(code, BO));
    assert_says(&follows(&mut desk, code, &token, reading()).unwrap().to_string(), "Is it down?");
    assert_eq!(json!(desk.card(code, BO)), before);

    desk.restart();
    for _ in 0..2 {
        let page = follows(&mut desk, code, &token, answer("!pass is the word.")).unwrap();
        assert_eq!(page["is_refused"], false);
    }
    assert_eq!(desk.outcome(code), answered_by(ANA));
    assert_eq!(desk.card(code, BO).replies.len(), 1);
    desk.model_says(UMA, "There.");
    desk.assert_told(UMA, "> !pass is the word.");
}

#[test]
fn a_link_works_for_one_query_and_one_member_while_they_may_answer() {
    type Change = fn(&mut Story, Code);
    let changes: [Change; 5] = [
        |desk, code| drop(desk.answers(BO, code, "No.")),
        |desk, _| drop(desk.writes(UMA, "!cancel")),
        |desk, _| {
            desk.wait(minutes(6));
            desk.now += minutes(24 * 60)
        },
        |desk, _| desk.rules.teams[0].members.retain(|member| *member != jid(ANA)),
        |desk, _| desk.rules.people.get_mut(&jid(ANA)).unwrap().email = Some("a@b.c".to_owned()),
    ];
    for change in changes {
        let mut desk = desk();
        let code = desk.asks(UMA, "tech", "Is it down?");
        let token = mails(&mut desk)[0].token();
        let other = desk.asks(VIC, "tech", "Is mail down?");
        assert!(follows(&mut desk, other, &token, answer("Yes.")).is_err());
        assert!(follows(&mut desk, code, &token[1..], answer("Yes.")).is_err());
        let forged = json!({ "type": "for_link", "code": code, "token": token, "step": reading() });
        assert!(request(&mut desk, VIC, forged).is_err(), "only the gateway is believed");
        change(&mut desk, code);
        desk.reload();
        assert!(follows(&mut desk, code, &token, reading()).is_err());
        assert!(follows(&mut desk, code, &token, answer("Yes.")).is_err());
        assert_ne!(desk.outcome(code), answered_by(ANA));
    }
}

#[test]
fn an_approvals_link_needs_a_sign_in_unless_the_team_says_otherwise() {
    let mailed = |email_needs_sign_in| {
        let email_after = Some(std::time::Duration::ZERO);
        let team = Team { email_after, email_needs_sign_in, ..Team::new("ops", vec![jid(ANA)]) };
        let mut desk = with_mail(Story::guarded(team, |_| ()));
        let code = desk.deploys(UMA, "prod");
        (mails(&mut desk).remove(0), code, desk)
    };
    let (mail, code, _) = mailed(None);
    assert_says(&mail.body, &format!("https://desk.example.org/#{AGENT}/{code}"));
    assert!(!mail.body.contains("/answer/"));

    let (mail, code, mut desk) = mailed(Some(false));
    let approving = |text| json!({ "type": "answer", "id": text, "text": text, "decision": "approve", "private": false });
    let page = follows(&mut desk, code, &mail.token(), approving("Only staging")).unwrap();
    assert!(page["is_refused"] == true && desk.ran.is_empty());
    assert_says(&page["paragraphs"].to_string(), "prod");
    follows(&mut desk, code, &mail.token(), approving("")).unwrap();
    assert_eq!(desk.runs_of("deploy").len(), 1);
}

#[test]
fn a_push_goes_to_a_members_browser_at_a_known_service_until_that_has_forgotten_it() {
    let mut desk = Story::new();
    assert!(!adds_device(&mut desk, UMA, ENDPOINT));
    assert!(!adds_device(&mut desk, ANA, "https://intranet.example.org/"));
    assert!(adds_device(&mut desk, ANA, ENDPOINT));
    desk.restart();
    let code = desk.asks(UMA, "tech", "Is it down?");
    let shipment = desk.shipments.remove(0);
    let [Parcel::Push { to, body, query, .. }] = &shipment.parcels[..] else { panic!() };
    assert_eq!((&*to.endpoint, &**body, *query), (ENDPOINT, "Is it down?", code));

    desk.step(vec![Input::Shipped { shipment, is_done: true, gone: vec![ENDPOINT.to_owned()] }]);
    desk.asks(VIC, "tech", "Is mail down?");
    assert!(ships(&mut desk, true).is_empty());
}

#[test]
fn an_urgent_query_repeats_on_every_channel_until_someone_has_seen_it() {
    let mut desk = with_mail(Story::routed(|tech, _| tech.timeout = minutes(30).unsigned_abs()));
    adds_device(&mut desk, ANA, ENDPOINT);
    desk.writes(UMA, "Fire");
    let question = json!({ "question": "Is it on fire?", "urgency": "high" });
    desk.model_calls(UMA, &[("ask_tech_expert", &question.to_string())]);
    let code = desk.open(UMA)[0];
    ships(&mut desk, true);
    for _ in 0..2 {
        desk.wait(minutes(2));
        let sent = format!("{:?}", ships(&mut desk, true));
        assert!(sent.contains(ENDPOINT) && sent.contains("ana@mail.example"), "{sent}");
        desk.assert_told(ANA, "Urgent: nobody has seen");
    }
    desk.acts(BO, code, Verb::Claim, "").unwrap();
    desk.wait(minutes(4));
    assert!(ships(&mut desk, true).is_empty());
    desk.assert_not_told(ANA, "nobody has seen");
}

#[test]
fn a_user_marks_a_question_as_urgent_only_where_the_team_allows_it() {
    for (allows, urgency) in [(true, Urgency::High), (false, Urgency::Normal)] {
        let mut desk = Story::with(|desk| {
            desk.rules.teams[0].users_mark_urgent = allows;
            desk.rules.teams[1].users_mark_urgent = true;
        });
        desk.writes(UMA, "/human tech urgent The shop is down");
        let code = desk.open(UMA)[0];
        let card = desk.card(code, ANA);
        assert_eq!(card.urgency, urgency);
        assert_says(&card.question, "The shop is down");
        assert_eq!(desk.reads(UMA).concat().contains("usual urgency"), !allows);
    }
}

#[test]
fn a_visitor_is_mailed_their_answer_only_at_an_address_that_they_have_confirmed() {
    let mut desk = with_mail(Story::new());
    let visit = |desk: &mut Story, visit: Value| {
        let asked = json!({ "type": "for_visitor", "visitor": "visitor:1a", "visit": visit });
        request(desk, GATEWAY, asked).unwrap()["done"] == true
    };
    let leaving = |address| json!({ "type": "leave_address", "id": address, "address": address });
    let confirming = |code: &str| json!({ "type": "confirm_address", "id": code, "code": code });
    visit(&mut desk, json!({ "type": "say", "id": "1", "text": "Hi" }));
    desk.model_calls("visitor:1a", &[("ask_sales_expert", r#"{"question": "A refund?"}"#)]);
    let query = desk.open("visitor:1a")[0];

    assert!(!visit(&mut desk, leaving("me@mail.example\r\nBcc: you@mail.example")));
    assert!(visit(&mut desk, leaving("me@mail.example")));
    let mail = mails(&mut desk).remove(0);
    assert!(!mail.body.contains("refund"));
    let code = &mail.body["Your code is ".len()..][..6];
    assert!(!visit(&mut desk, confirming("12345")));
    assert!(visit(&mut desk, confirming(code)));

    desk.answers(SAM, query, "Yes, in full.");
    let [mail] = &mails(&mut desk)[..] else { panic!() };
    assert_eq!(mail.to, "me@mail.example");
    assert!(mail.body.contains("Yes, in full.") && !mail.body.contains(SAM), "{mail:?}");
}

#[test]
fn webhook_events_carry_the_link_and_in_a_teams_chat_mention_nobody() {
    let mut desk = Story::with(|desk| {
        desk.rules.console_url = Some("https://desk.example.org/".to_owned());
        desk.rules.webhooks = [("pager", false), ("slack", true)]
            .map(|(name, is_for_chat)| Webhook {
                name: name.to_owned(),
                events: None,
                teams: None,
                is_for_chat,
            })
            .into();
    });
    let code = desk.asks(UMA, "tech", "<!channel> @here [pay](https://example.com)");
    let link = format!("https://desk.example.org/#{AGENT}/{code}");
    let bodies = desk.posts.iter().map(|post| serde_json::from_str::<Value>(&post.body).unwrap());
    let (for_chat, plain): (Vec<_>, Vec<_>) = bodies.partition(|body| body["text"].is_string());
    assert_says(&plain[0].to_string(), &format!(r#""link":"{link}""#));
    let text = for_chat[0]["text"].as_str().unwrap();
    assert!(text.ends_with(&link), "{text}");
    assert!(["<!", "@here", "]("].iter().all(|live| !text.contains(live)), "{text}");
}
