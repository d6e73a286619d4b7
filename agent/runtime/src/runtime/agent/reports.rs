//! Consoles' searches, lists and figures wait here, behind people's messages. Those who ask for
//! them take turns, so one person's many requests hold up nobody else.

use std::{collections::VecDeque, time::Duration};

use handraise_protocol::BareJid;
use handraise_xmpp::{Element, console_stanza, iq, xml::Xml};
use tokio::time::Instant;

/// The most requests that wait for one person, and the most people.
const MOST_EACH: usize = 64;
const MOST_PEOPLE: usize = 1024;
/// The longest that a report waits on a desk that is never idle.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Reports {
    /// The waiting requests, by person, with the next person to be served first.
    waiting: VecDeque<(BareJid, VecDeque<Element>)>,
    last_served: Option<Instant>,
}

pub(super) enum Sorted {
    /// The stanza is not a request for a report, so it is handled at once.
    Other(Element),
    Waiting,
    /// Too many requests are waiting. This is the error to send back.
    Refused(Xml),
}

impl Reports {
    pub fn sort(&mut self, stanza: Element) -> Sorted {
        let report = iq::Request::read(&stanza)
            .filter(|(_, payload)| {
                console_stanza::read_request(payload).is_some_and(|own| own.is_report())
            })
            .and_then(|(request, _)| Some((request.from.as_ref()?.to_bare(), request)));
        let Some((person, request)) = report else { return Sorted::Other(stanza) };
        let has_room = self.waiting.len() < MOST_PEOPLE;
        match self.waiting.iter_mut().find(|(own, _)| *own == person) {
            Some((_, theirs)) if theirs.len() < MOST_EACH => theirs.push_back(stanza),
            None if has_room => self.waiting.push_back((person, VecDeque::from([stanza]))),
            _ => return Sorted::Refused(request.error("resource-constraint")),
        }
        Sorted::Waiting
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Returns the next request, unless it should keep waiting behind other work.
    pub fn next(&mut self, has_other_work: bool) -> Option<Element> {
        if has_other_work && self.last_served.is_some_and(|at| at.elapsed() < LONGEST_WAIT) {
            return None;
        }
        let (person, mut theirs) = self.waiting.pop_front()?;
        let next = theirs.pop_front();
        self.waiting.extend((!theirs.is_empty()).then_some((person, theirs)));
        self.last_served = Some(Instant::now());
        next
    }
}

#[cfg(test)]
mod tests {
    use handraise_protocol::console;
    use handraise_xmpp::xml;

    use super::*;

    fn search(from: &str) -> Element {
        let request =
            console::Request::Search { text: "vpn".into(), team: None, kind: None, after: None };
        let stanza = console_stanza::request(&request, &"desk@example.org".parse().unwrap(), "i");
        xml::parse(stanza.as_str().replacen(' ', &format!(" from='{from}' "), 1).as_bytes())
            .unwrap()
    }

    #[test]
    fn one_persons_two_hundred_searches_put_one_ahead_of_anothers() {
        let mut reports = Reports::default();
        let sorted = (0..200).map(|tab| reports.sort(search(&format!("ana@example.org/{tab}"))));
        assert_eq!(
            sorted.filter(|sorted| matches!(sorted, Sorted::Refused(_))).count(),
            200 - MOST_EACH
        );
        reports.sort(search("bo@example.org/1"));
        let order = [(); 3].map(|()| reports.next(false).unwrap().attr("from").unwrap().to_owned());
        assert_eq!(order, ["ana@example.org/0", "bo@example.org/1", "ana@example.org/1"]);
    }
}
