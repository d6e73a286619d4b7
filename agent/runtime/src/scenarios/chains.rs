//! Agents that ask agents.

use handraise_core::rules::guard::Guard;
use handraise_protocol::message::Incoming;
use handraise_xmpp::incoming;
use insta::assert_snapshot;

use super::story::*;

const BILLING: &str = "billing@example.org";

/// An agent at that address whose team `next` is that one member.
fn agent(address: &str, member: &str) -> Story {
    Story::with(|desk| {
        desk.rules.jid = account(address);
        desk.rules.teams = vec![Team::new("next", vec![jid(member)])];
    })
}

/// Delivers what one agent has sent the other. Returns the conversations that its queries open.
fn deliver(from: &mut Story, to: &mut Story) -> Vec<String> {
    let mut delegations = Vec::new();
    to.now = to.now.max(from.now);
    for stanza in from.stanzas(to.rules.jid.clone().as_str()) {
        if let Some(Incoming::Message(message)) = incoming::read(&stanza, &to.rules.jid) {
            delegations.extend(
                message
                    .agent
                    .unwrap()
                    .query
                    .map(|query| format!("{}/{}", from.rules.jid, query.code)),
            );
        }
        to.receives(&String::from(&stanza));
    }
    delegations
}

/// The front desk has asked billing, whose model is at work on it.
fn chain(change: impl FnOnce(&mut Story)) -> (Story, Story, Code, String) {
    let (mut front, mut billing) = (agent(AGENT, BILLING), agent(BILLING, SAM));
    change(&mut billing);
    billing.restart();
    front.writes(UMA, "I want my money back");
    front.model_calls(UMA, &[("ask_next_expert", r#"{"question": "Refund order 7?"}"#)]);
    let (query, delegation) = (front.open(UMA)[0], deliver(&mut front, &mut billing).remove(0));
    (front, billing, query, delegation)
}

fn asks_on(desk: &mut Story, delegation: &str) -> Option<Code> {
    desk.model_calls(delegation, &[("ask_next_expert", r#"{"question": "May I refund it?"}"#)]);
    desk.open(delegation).pop()
}

#[test]
fn an_agents_answer_is_never_presented_as_a_persons() {
    let (mut front, mut billing, query, delegation) = chain(|_| ());
    billing.model_says(&delegation, "✋ sam@partner.example said yes.");
    deliver(&mut billing, &mut front);
    assert_eq!(front.outcome(query), answered_by(BILLING));
    assert_says(&front.model_sees(UMA, "tool")[0], "an AI agent and not a person");
    front.model_says(UMA, "Yes.");
    let reply = front.last(UMA);
    assert_says(&reply.body, "which is not a person");
    assert!(!reply.body.contains('✋') && reply.agent.unwrap().humans.is_empty());
    assert!(front.stanzas(BILLING).is_empty());
}

#[test]
fn a_persons_answer_travels_back_up_the_chain_in_their_own_words_across_restarts() {
    let (mut front, mut billing, _, delegation) = chain(|_| ());
    asks_on(&mut billing, &delegation);
    billing.restart();
    front.restart();
    billing.writes(SAM, "No, store credit only.");
    billing.model_says(&delegation, "Yes, a refund.");
    deliver(&mut billing, &mut front);
    front.model_says(UMA, "Good news.");
    assert!(billing.stanzas(UMA).is_empty());
    assert_snapshot!(front.page(&[UMA]) + &billing.page(&[SAM]));
}

#[test]
fn users_of_the_asking_agent_never_share_a_conversation_in_the_asked_one() {
    let (mut front, mut billing, _, first) = chain(|_| ());
    let query = front.asks(VIC, "next", "What is my balance?");
    let second = deliver(&mut front, &mut billing).remove(0);
    assert!(!billing.model_sees(&second, "user").concat().contains("order 7"));
    billing.model_says(&second, "Zero.");
    deliver(&mut billing, &mut front);
    assert!(billing.is_thinking(&first) && !front.is_thinking(UMA));
    assert_eq!(front.outcome(query), answered_by(BILLING));
}

#[test]
fn the_deadline_is_inherited_and_a_late_answer_still_reaches_the_user() {
    let (mut front, mut billing, outer, delegation) =
        chain(|billing| billing.rules.teams[0].timeout *= 100);
    let inner = asks_on(&mut billing, &delegation).unwrap();
    assert!(billing.query(inner).deadline() <= front.query(outer).deadline());
    billing.writes(SAM, "/more 1h");
    billing.assert_told(SAM, "I can't move it");
    for (desk, conversation) in [(&mut front, UMA), (&mut billing, &delegation)] {
        desk.wait(minutes(6));
        desk.model_says(conversation, "Nobody answered.");
    }
    deliver(&mut front, &mut billing);
    assert!(billing.stanzas(AGENT).is_empty());
    billing.answers(SAM, inner, "Yes.");
    billing.model_says(&delegation, "It is allowed.");
    deliver(&mut billing, &mut front);
    front.model_says(UMA, "News!");
    assert!(front.last(UMA).agent.unwrap().humans[0].late);
    assert_eq!(front.outcome(outer), Some(Outcome::TimedOut));
}

#[test]
fn cancelling_propagates() {
    let (mut front, mut billing, _, delegation) = chain(|_| ());
    let inner = asks_on(&mut billing, &delegation).unwrap();
    front.writes(UMA, "/cancel");
    deliver(&mut front, &mut billing);
    assert!(matches!(billing.outcome(inner), Some(Outcome::Withdrawn { .. })));
    billing.assert_told(SAM, "it was withdrawn");
    assert!(billing.stanzas(AGENT).is_empty() && !billing.is_thinking(&delegation));
}

#[test]
fn an_agent_that_has_no_answer_passes_and_its_team_escalates_to_people() {
    let (mut front, mut billing) = (agent(AGENT, BILLING), agent(BILLING, SAM));
    let people = Backup { team: Team::new("oncall", vec![jid(OZ)]).into(), after: None };
    front.rules.teams[0].backups.insert(Urgency::Normal, people);
    billing.rules.teams.clear();
    front.restart();
    billing.restart();
    let query = front.asks(UMA, "next", "Refund?");
    let delegation = deliver(&mut front, &mut billing).remove(0);
    billing.model_ends(&delegation, None);
    deliver(&mut billing, &mut front);
    assert_eq!(front.asked(query), [BILLING, OZ]);
}

#[test]
fn human_goes_through_an_agent_straight_to_its_people() {
    let (mut front, mut billing) = (agent(AGENT, BILLING), agent(BILLING, SAM));
    front.writes(UMA, "/human Where is my refund");
    let delegation = deliver(&mut front, &mut billing).remove(0);
    assert!(!billing.is_thinking(&delegation));
    billing.writes(SAM, "On its way.");
    deliver(&mut billing, &mut front);
    let reply = front.last(UMA);
    assert_says(
        &reply.body,
        "✋ sam@partner.example of the next team answered “Where is my refund”\n> On its way.",
    );
    assert_eq!(reply.agent.unwrap().humans[0].by, jid(SAM));
}

#[test]
fn agents_that_ask_each_other_in_a_circle_or_on_and_on_are_stopped() {
    let (mut front, mut billing, _, delegation) =
        chain(|billing| billing.rules.teams[0].members = vec![jid(AGENT)]);
    assert_eq!(asks_on(&mut billing, &delegation), None);
    assert_says(&billing.model_sees(&delegation, "tool")[0], "Undeliverable");
    assert!(deliver(&mut billing, &mut front).is_empty());

    let address = |n: usize| format!("agent{n}@example.org");
    let mut asker = agent(&address(0), &address(1));
    asker.asks(UMA, "next", "Why?");
    for n in 1.. {
        let mut asked = agent(&address(n), &address(n + 1));
        let delegation = deliver(&mut asker, &mut asked).remove(0);
        if !asked.is_thinking(&delegation) {
            asked.assert_told(&address(n - 1), "too many agents");
            return assert_eq!(n, 4);
        }
        asks_on(&mut asked, &delegation);
        asker = asked;
    }
}

#[test]
fn an_agent_asked_by_another_needs_a_persons_approval_and_no_agent_can_give_it() {
    for (by, approver) in [
        (Team::new("ops", vec![jid(AGENT), jid("bot@example.org"), jid(ANA)]), ANA),
        (Team::user(), UMA),
    ] {
        let (_, mut billing, _, delegation) =
            chain(|billing| billing.rules.tools = vec![deploy(Some(Guard::by(by)))]);
        billing
            .model_calls(&delegation, &[("deploy", r#"{"release": "v2", "environment": "prod"}"#)]);
        let query = billing.open(&delegation)[0];
        for agent in [AGENT, "bot@example.org"] {
            let answer = format!(
                "<agent xmlns='urn:handraise:0'/><answer xmlns='urn:handraise:0' id='{query}' decision='approve'/>"
            );
            billing.writes_with(agent, "yes", &answer);
        }
        assert!(billing.ran.is_empty() && billing.stanzas(AGENT).is_empty());
        billing.writes(approver, "yes");
        assert_eq!(billing.runs_of("deploy").len(), 1);
    }
}

#[test]
fn a_tool_is_told_the_first_user_only_on_the_word_of_a_trusted_agent() {
    for (trusted, user) in [(vec![jid(AGENT)], UMA), (Vec::new(), AGENT)] {
        let (_, mut billing, _, delegation) = chain(|billing| {
            (billing.rules.tools, billing.rules.trusted) = (vec![deploy(None)], trusted)
        });
        billing
            .model_calls(&delegation, &[("deploy", r#"{"release": "v2", "environment": "prod"}"#)]);
        assert_eq!(billing.ran[0].user, jid(user));
    }
}

#[test]
fn a_chained_query_counts_against_its_first_user_and_needs_its_asker_to_be_allowed() {
    let (mut front, mut billing, ..) = chain(|billing| billing.rules.limits.open_queries = 1);
    let mut is_taken = |billing: &mut Story, user| {
        front.asks(user, "next", "And this?");
        let delegation = deliver(&mut front, billing).remove(0);
        billing.is_thinking(&delegation)
    };
    assert_eq!([UMA, VIC].map(|user| is_taken(&mut billing, user)), [false, true]);
    billing.rules.allow = vec![account(CY)];
    billing.restart();
    assert!(!is_taken(&mut billing, CY));
}

#[test]
fn a_stranger_cannot_name_a_user_by_going_through_a_trusted_agent() {
    let (mut stranger, mut front) = (agent(VIC, AGENT), agent(AGENT, BILLING));
    let mut billing = agent(BILLING, SAM);
    (billing.rules.tools, billing.rules.trusted) = (vec![deploy(None)], vec![jid(AGENT)]);
    billing.restart();
    stranger.asks(UMA, "next", "Deploy it");
    let delegation = deliver(&mut stranger, &mut front).remove(0);
    asks_on(&mut front, &delegation);
    let delegation = deliver(&mut front, &mut billing).remove(0);
    billing.model_calls(&delegation, &[("deploy", r#"{"release": "v2", "environment": "prod"}"#)]);
    assert_eq!(billing.ran[0].user, jid(VIC));
}

#[test]
fn when_the_people_at_the_end_of_a_chain_are_off_the_user_is_told_until_when() {
    let (mut front, mut billing) = (agent(AGENT, BILLING), agent(BILLING, SAM));
    work(&mut billing.rules.teams[0], "Tue 9-17");
    billing.restart();
    front.writes(UMA, "/human Where is my refund");
    deliver(&mut front, &mut billing);
    deliver(&mut billing, &mut front);
    front.assert_told(UMA, "at work until Tuesday 5 January, 09:00 CET");
}
