//! What the agent gives a console, and what it keeps from one.

use handraise_protocol::card::{Card, Taken, Verb};
use handraise_protocol::console::{Acted, Board, Detail, Page, Push, Request, Voice};
use handraise_protocol::saved::{SavedPage, Wording};
use handraise_xmpp::{console_stanza, iq::Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::story::*;

impl Story {
    pub fn requests<T: DeserializeOwned>(
        &mut self,
        who: &str,
        request: Request,
    ) -> Result<T, String> {
        let stanza = console_stanza::request(&request, &account(AGENT).into(), "i");
        self.receives(&stanza.as_str().replacen(' ', &format!(" from='{who}/console' "), 1));
        let stanzas = self.stanzas(who);
        let result = stanzas.iter().find_map(Response::read).unwrap().result;
        result.map(|payload| console_stanza::read_result(payload.unwrap()).unwrap())
    }

    pub fn subscribes(&mut self, who: &str) {
        self.requests::<Value>(who, Request::Subscribe).unwrap();
    }

    pub fn pages(&mut self, who: &str, request: impl Fn(Option<String>) -> Request) -> Vec<Card> {
        let (mut cards, mut after) = (Vec::new(), None);
        loop {
            let page: Page = self.requests(who, request(after)).unwrap();
            cards.extend(page.cards);
            after = page.next;
            if after.is_none() {
                return cards;
            }
        }
    }

    pub fn searches(&mut self, who: &str, text: &str) -> Vec<Card> {
        self.pages(who, |after| Request::Search {
            text: text.to_owned(),
            team: None,
            kind: None,
            after,
        })
    }

    /// Their open queries, and then their ended ones.
    pub fn lists(&mut self, who: &str) -> Vec<Card> {
        [self.pages(who, |after| Request::List { after }), self.searches(who, "")].concat()
    }

    pub fn lines(&mut self, who: &str, code: Code) -> Option<Vec<String>> {
        let detail: Detail = self.requests(who, Request::Detail { code }).unwrap();
        let lines = detail.lines?.into_iter().filter(|line| line.voice != Voice::Call);
        Some(lines.map(|line| line.text).collect())
    }

    pub fn acts(&mut self, who: &str, code: Code, verb: Verb, text: &str) -> Result<bool, String> {
        self.requests(who, Request::Act { code, verb, text: text.to_owned() })
            .map(|acted: Acted| acted.done)
    }

    pub fn answers_on_console(
        &mut self,
        who: &str,
        code: Code,
        text: &str,
        attributes: &str,
    ) -> String {
        let tag = format!("<answer xmlns='urn:handraise:0' id='{code}' {attributes}/>");
        self.writes_with(&format!("{who}/console"), text, &tag)
    }

    pub fn pushes(&mut self, who: &str) -> Vec<Push> {
        self.stanzas(who)
            .iter()
            .map(|stanza| console_stanza::read_push(stanza).expect("not a push"))
            .collect()
    }

    pub fn pushed_card(&mut self, who: &str) -> Card {
        let Some(Push::Card { card }) = self.pushes(who).pop() else { panic!("no card") };
        *card
    }
}

#[test]
fn a_query_goes_to_the_console_first_and_to_the_chat_if_it_stays_unseen() {
    let mut desk = Story::new();
    desk.subscribes(ANA);
    desk.subscribes(BO);
    let query = desk.asks(UMA, "tech", "Is it down?");
    assert_eq!(desk.pushed_card(ANA).code, query);
    desk.requests::<()>(BO, Request::Seen { code: query }).unwrap();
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
    let reply = desk.pushed_card(ANA).replies.remove(0);
    assert_eq!((reply.id, reply.text.as_str(), reply.taken), (Some(id), "/new", Taken::Answer));
}

#[test]
fn a_console_is_told_when_its_answer_is_not_taken() {
    let mut desk = Story::with(|desk| (desk.window, _) = (None, desk.rules.teams.pop()));
    desk.writes(UMA, "Is it down?");
    desk.subscribes(ANA);
    let query = desk.open(UMA)[0];
    let id = desk.answers_on_console(ANA, query, "Secret", "private='true'");
    assert!(matches!(&desk.pushes(ANA)[0], Push::Declined { id: own, .. } if *own == id));
}

#[test]
fn a_query_that_a_console_has_shown_is_not_undeliverable() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "sales", "Discount?");
    let id = desk.last(SAM).id.unwrap();
    desk.requests::<()>(SAM, Request::Seen { code: query }).unwrap();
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
    let claim = Request::Act { code: tech, verb: Verb::Transfer, text: "sales".to_owned() };
    for request in [
        Request::Seen { code: tech },
        Request::Card { code: tech },
        Request::Detail { code: tech },
        claim,
    ] {
        assert_eq!(desk.requests::<Value>(SAM, request), Err("item-not-found".into()));
    }
    for request in [
        Request::Board { team: "sales".to_owned() },
        Request::Measure { team: "sales".to_owned(), since: desk.now },
    ] {
        assert_eq!(desk.requests::<Value>(SAM, request), Err("forbidden".into()));
    }
    desk.receives(&format!(
        "<iq type='set' from='{SAM}/console' id='i'><transcript xmlns='urn:handraise:0' of='{UMA}'/></iq>"
    ));
    let stanzas = desk.stanzas(SAM);
    assert_eq!(stanzas.iter().find_map(Response::read).unwrap().result, Err("bad-request".into()));
    assert_eq!(
        desk.requests::<Value>("eve@elsewhere.example", Request::Subscribe),
        Err("forbidden".into())
    );
}

#[test]
fn an_expert_sees_the_conversation_up_to_their_querys_end_without_others_private_words() {
    let mut desk = Story::new();
    desk.writes(UMA, "Long ago");
    desk.writes(UMA, "/new");
    let sales = desk.asks(UMA, "sales", "Discount?");
    desk.answers(SAM, sales, "/private Our floor is 20%");
    desk.model_says(UMA, "Ten percent.");
    let tech = desk.asks(UMA, "tech", "Is it down?");
    let lines = ["Discount?", "Ten percent.", "Is it down?"];
    assert_eq!(desk.lines(ANA, tech).unwrap(), lines);
    assert_eq!(desk.lines(SAM, sales).unwrap(), lines[..1]);

    desk.answers(ANA, tech, "/pass");
    desk.writes(UMA, "One more thing");
    assert_eq!((desk.lines(ANA, tech).unwrap().len(), desk.lines(BO, tech).unwrap().len()), (3, 4));
}

#[test]
fn a_team_that_may_not_see_the_conversation_sees_only_its_own_take_over() {
    let mut desk = Story::with(|desk| desk.rules.teams[0].sees_conversation = false);
    desk.writes(UMA, "My diagnosis is private");
    desk.model_says(UMA, "I see.");
    let query = desk.asks(UMA, "tech", "Is it down?");
    assert_eq!(desk.lines(ANA, query), None);
    assert_eq!(desk.acts(ANA, query, Verb::TakeOver, ""), Ok(true));
    desk.answers_on_console(ANA, query, "Hello", "");
    desk.writes(UMA, "Hi");
    assert_eq!(
        (desk.lines(ANA, query).unwrap(), desk.lines(BO, query)),
        (vec!["Hello".to_owned(), "Hi".to_owned()], None)
    );
}

#[test]
fn a_line_of_a_take_over_that_has_lapsed_does_not_become_the_answer() {
    let mut desk = Story::new();
    let query = desk.asks(UMA, "tech", "Is it down?");
    desk.subscribes(ANA);
    desk.answers_on_console(ANA, query, "One moment, I am calling them", "talk='true'");
    assert!(
        matches!(desk.pushes(ANA)[..], [Push::Declined { .. }]) && desk.outcome(query).is_none()
    );
}

#[test]
fn only_a_teams_members_see_edit_and_retire_its_saved_answers() {
    let mut desk = Story::new();
    let wording = |answer: &str| Wording {
        question: "Is the VPN down?".to_owned(),
        answer: answer.to_owned(),
        expires: None,
    };
    let save = |id, answer| Request::Save {
        replaces: None,
        team: "tech".to_owned(),
        id,
        wording: wording(answer),
        phrasings: None,
    };
    let list = Request::SavedAnswers { team: "tech".to_owned(), text: "vpn".to_owned(), skip: 0 };
    let done = [(SAM, "No."), (ANA, " "), (ANA, "Yes.")]
        .map(|(who, answer)| desk.requests::<Acted>(who, save(None, answer)).unwrap().done);
    assert_eq!(done, [false, false, true]);
    let id = desk.requests::<SavedPage>(BO, list.clone()).unwrap().answers[0].saved.id;
    assert!(
        desk.requests::<SavedPage>(SAM, list.clone()).is_err()
            && desk.requests::<()>(SAM, Request::Retire { id }).is_err()
    );
    let theft = Request::Save {
        replaces: None,
        team: "sales".to_owned(),
        id: Some(id),
        wording: wording("Mine."),
        phrasings: None,
    };
    assert!(
        !desk.requests::<Acted>(SAM, theft).unwrap().done
            && desk.requests::<Acted>(BO, save(Some(id), "Not any more.")).unwrap().done
    );
    let saved = desk.requests::<SavedPage>(ANA, list.clone()).unwrap().answers.remove(0).saved;
    assert_eq!((saved.answer.as_str(), saved.author.as_deref()), ("Not any more.", Some(BO)));
    desk.requests::<()>(ANA, Request::Retire { id }).unwrap();
    assert!(desk.requests::<SavedPage>(ANA, list).unwrap().answers.is_empty());
}

#[test]
fn a_search_finds_every_word_in_any_case_and_nothing_that_is_not_on_ones_own_card() {
    let mut desk = Story::new();
    let codes = ["Is the \"VPN\" down in Zürich?", "Is mail down?"]
        .map(|question| desk.asks(UMA, "tech", question));
    desk.answers(ANA, codes[0], "Until noon");
    desk.answers(ANA, codes[1], "/private Bo broke it");
    let mut found =
        |who, text| desk.searches(who, text).iter().map(|card| card.code).collect::<Vec<_>>();
    assert_eq!(found(BO, "NOON zÜrich \"vpn\" %"), codes[..1]);
    assert_eq!(
        (found(ANA, "broke"), found(BO, "broke"), found(BO, "deadline")),
        (vec![codes[1]], vec![], vec![])
    );
}

#[test]
fn a_lead_sees_who_holds_their_teams_queries_and_reassigns_them_over_a_claim() {
    let mut desk = Story::with(|desk| desk.rules.teams[0].leads = vec![jid(CY)]);
    let (tech, sales) =
        (desk.asks(UMA, "tech", "Is it down?"), desk.asks(VIC, "sales", "Discount?"));
    let holders = |desk: &mut Story| {
        let board: Board = desk.requests(CY, Request::Board { team: "tech".to_owned() }).unwrap();
        board.rows.into_iter().flat_map(|row| row.holders).collect::<Vec<_>>()
    };
    assert_eq!(desk.acts(ANA, tech, Verb::Claim, ""), Ok(true));
    assert_eq!(
        (desk.acts(BO, tech, Verb::Transfer, "sales"), holders(&mut desk)),
        (Ok(false), vec![jid(ANA)])
    );
    assert_eq!(
        (desk.acts(CY, tech, Verb::Transfer, BO), holders(&mut desk)),
        (Ok(true), vec![jid(BO)])
    );
    assert!(
        desk.acts(CY, tech, Verb::TakeOver, "").is_err()
            && desk.acts(CY, sales, Verb::Transfer, BO).is_err()
    );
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

#[test]
fn what_is_typed_in_a_console_is_an_answer_even_if_it_reads_like_an_action() {
    for text in ["/release notes are in the wiki", "/pass the token", "Checking", "> 3 days"] {
        let mut desk = Story::new();
        desk.subscribes(ANA);
        let query = desk.asks(UMA, "tech", "Which?");
        desk.answers_on_console(ANA, query, text, "");
        assert_eq!(desk.query(query).answer_as_corrected(), text);
    }
}
