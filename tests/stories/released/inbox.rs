//! A person who keeps every stanza, so that a story need not know in which order they come.

use std::cell::RefCell;

use handraise_xmpp::Element;

use crate::harness::*;

pub const NS: &str = "urn:handraise:0";

pub struct Inbox {
    name: String,
    pub person: Person,
    stanzas: Vec<Element>,
}

pub fn body(stanza: &Element) -> String {
    stanza.get_child("body", "jabber:client").map(Element::text).unwrap_or_default()
}

impl Inbox {
    pub async fn open(world: &World, name: &str) -> Self {
        Self { name: name.to_owned(), person: world.person(name).await, stanzas: Vec::new() }
    }

    pub async fn say(&self, text: &str) {
        self.person.say(text).await;
    }

    /// Answers the query with that code.
    pub async fn answer(&self, code: &str, text: &str) {
        self.say(&format!("{code} {text}")).await;
    }

    /// The first stanza that fits, whether it has come already or is still to come.
    pub async fn finds(&mut self, what: &str, fits: impl Fn(&Element) -> bool) -> Element {
        if let Some(found) = self.stanzas.iter().find(|stanza| fits(stanza)) {
            return found.clone();
        }
        let bodies: Vec<_> = self.stanzas.iter().map(body).filter(|b| !b.is_empty()).collect();
        let what = format!("{} to get {what}. Before that they got {bodies:#?}", self.name);
        // It is one wait, so that other stanzas, such as replies to pings, cannot prolong it.
        let stanzas = RefCell::new(&mut self.stanzas);
        let keep_and_check = |stanza: &Element| {
            stanzas.borrow_mut().push(stanza.clone());
            fits(stanza)
        };
        self.person.stanza(&what, keep_and_check).await
    }

    pub async fn gets(&mut self, text: &str) -> Element {
        self.finds(&format!("{text:?}"), |stanza| body(stanza).contains(text)).await
    }

    /// Waits for a message with these words, in which the agent vouches that this expert wrote them.
    pub async fn gets_answer(&mut self, code: &str, expert: &str, words: &str) {
        let expert = jid(expert);
        let vouches = |child: &Element| {
            child.is("human", NS)
                && child.attr("query") == Some(code)
                && child.attr("by") == Some(expert.as_str())
                && child.attr("late") != Some("true")
        };
        let fits =
            |stanza: &Element| body(stanza).contains(words) && stanza.children().any(vouches);
        self.finds(&format!("{words:?} from {expert} for query {code}"), fits).await;
    }

    /// The `<query>` element that puts this question to them.
    pub async fn is_asked(&mut self, question: &str) -> Element {
        let query = |stanza: &Element| {
            let query = stanza.get_child("query", NS)?;
            (query.get_child("question", NS)?.text() == question).then(|| query.clone())
        };
        query(&self.finds(question, |stanza| query(stanza).is_some()).await).unwrap()
    }

    /// Drops all that the server has sent them so far.
    pub async fn clear(&mut self) {
        self.person.flush().await;
        self.stanzas.clear();
    }
}
