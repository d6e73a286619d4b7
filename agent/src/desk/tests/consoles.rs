//! What the agent gives a console, and what it keeps from one.

use handraise_xmpp::{
    Element,
    card::{Card, Taken},
    console::{self, Declined, Page, Payload},
    iq::Response,
};

use super::story::*;

impl Story {
    fn requests(&mut self, who: &str, payload: &str) -> Result<Option<Element>, String> {
        let payload = payload.replacen(' ', " xmlns='urn:handraise:0' ", 1);
        self.receives(&format!("<iq type='set' from='{who}/console' id='i'>{payload}</iq>"));
        let stanzas = self.stanzas(who);
        stanzas.iter().find_map(Response::read).unwrap().result.map(|payload| payload.cloned())
    }

    fn subscribes(&mut self, who: &str) {
        self.requests(who, "<subscribe />").unwrap();
    }

    fn lists(&mut self, who: &str) -> Vec<Card> {
        let (mut cards, mut request) = (Vec::new(), "<list />".to_owned());
        loop {
            let page = Page::read(&self.requests(who, &request).unwrap().unwrap()).unwrap();
            cards.extend(page.cards);
            let Some(next) = page.next else { return cards };
            request = format!("<list after='{next}'/>");
        }
    }

    fn answers_on_console(
        &mut self,
        who: &str,
        code: Code,
        text: &str,
        attributes: &str,
    ) -> String {
        let tag = format!("<answer xmlns='urn:handraise:0' id='{code}' {attributes}/>");
        self.writes_with(&format!("{who}/console"), text, &tag)
    }

    fn pushes<P: Payload>(&mut self, who: &str) -> Vec<P> {
        self.stanzas(who)
            .iter()
            .map(|stanza| console::pushed(stanza).expect("not a push"))
            .collect()
    }
}

#[test]
fn a_query_goes_to_the_console_first_and_to_the_chat_if_it_stays_unseen() {
    let mut desk = Story::new();
    desk.subscribes(ANA);
    desk.subscribes(BO);
    let query = desk.asks(UMA, "tech", "Is it down?");
    assert_eq!(desk.pushes::<Card>(ANA)[0].code, query);
    desk.requests(BO, &format!("<seen id='{query}'/>")).unwrap();
    desk.restart();
    desk.wait(seconds(29));
    assert!(desk.reads(ANA).is_empty());
    desk.wait(seconds(2));
    desk.assert_told(ANA, &format!("[Query {query}]"));
    assert!(desk.reads(BO).is_empty());
}

#[test]
fn a_console_that_has_gone_or_lapsed_delays_nothing() {
    let mut desk = Story::new();
    desk.subscribes(ANA);
    desk.wait(minutes(2));
    desk.subscribes(BO);
    desk.receives(&format!("<presence type='unavailable' from='{BO}/console'/>"));
    desk.asks(UMA, "tech", "Is it down?");
    assert_eq!((desk.reads(ANA).len(), desk.reads(BO).len()), (1, 1));
}

#[test]
fn bare_chat_text_does_not_answer_a_query_that_is_only_in_the_console() {
    let mut desk = Story::new();
    desk.subscribes(ANA);
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.writes(ANA, "Good morning");
    assert_eq!(desk.outcome(query), None);
}

#[test]
fn a_consoles_answer_is_confirmed_on_the_card_and_taken_as_it_was_typed() {
    let mut desk = Story::new();
    desk.subscribes(ANA);
    let query = desk.asks(UMA, "tech", "How do I start again?");
    let id = desk.answers_on_console(ANA, query, "/new", "");
    let reply = desk.pushes::<Card>(ANA).pop().unwrap().replies.remove(0);
    assert_eq!((reply.id, reply.text.as_str(), reply.taken), (Some(id), "/new", Taken::Answer));
}

#[test]
fn a_console_is_told_when_its_answer_is_not_taken() {
    let mut desk = Story::with(|desk| (desk.window, _) = (None, desk.rules.teams.pop()));
    desk.writes(UMA, "Is it down?");
    desk.subscribes(ANA);
    let query = desk.open(UMA)[0];
    let id = desk.answers_on_console(ANA, query, "Secret", "private='true'");
    assert_eq!(desk.pushes::<Declined>(ANA)[0].id, id);
}

#[test]
fn a_query_that_a_console_has_shown_is_not_undeliverable() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    let id = desk.last(SAM).id.unwrap();
    desk.requests(SAM, &format!("<seen id='{query}'/>")).unwrap();
    desk.receives(&format!("<message type='error' from='{SAM}' id='{id}'/>"));
    assert_eq!(desk.outcome(query), None);
}

#[test]
fn an_expert_cannot_get_another_teams_queries_by_asking_for_them() {
    let mut desk = Story::new();
    let (tech, sales) =
        (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Discount?"));
    assert_eq!(desk.lists(SAM).iter().map(|card| card.code).collect::<Vec<_>>(), [sales]);
    assert!(desk.lists(UMA).is_empty());
    assert_eq!(desk.requests(SAM, &format!("<seen id='{tech}'/>")), Err("item-not-found".into()));
    assert_eq!(desk.requests(SAM, &format!("<transcript of='{UMA}'/>")), Err("bad-request".into()));
    assert_eq!(desk.requests("eve@elsewhere.example", "<list />"), Err("forbidden".into()));
}

#[test]
fn a_teammate_does_not_see_a_private_answer() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.answers_on_console(ANA, query, "Bo broke it", "private='true'");
    assert_eq!(desk.lists(ANA)[0].replies[0].text, "Bo broke it");
    assert_eq!(desk.lists(BO)[0].replies[0].text, "");
}

#[test]
fn paging_gives_each_query_once_and_the_open_ones_first_however_large_they_are() {
    let mut desk = Story::new();
    let mut codes = Vec::new();
    for n in 0..130 {
        let text = if n % 40 == 0 { "\"&\\".repeat(20_000) } else { format!("Question {n}") };
        let user = format!("user{n}@example.org");
        desk.writes(&user, &text[..text.len() * 2 / 3]);
        codes.push(desk.asks(&user, "tech", &text[..text.len().min(19_000)]));
        if n % 2 == 0 {
            desk.answers(ANA, codes[n], &text);
        }
    }
    let (open, ended) = (codes.iter().skip(1).step_by(2).rev(), codes.iter().step_by(2).rev());
    assert!(desk.lists(BO).iter().map(|card| &card.code).eq(open.chain(ended)));
}
