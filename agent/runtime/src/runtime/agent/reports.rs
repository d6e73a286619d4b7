//! Consoles' searches, lists and figures wait here, behind people's messages. Those who ask for
//! them take turns, so one person's many requests hold up nobody else.

use std::{collections::VecDeque, time::Duration};

use handraise_protocol::{BareJid, console};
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

/// A stanza that asks for a report.
pub(super) struct Report {
    person: BareJid,
    iq: iq::Request,
    pub request: console::Request,
}

impl Report {
    pub fn read(stanza: &Element) -> Option<Self> {
        let (iq, payload) = iq::Request::read(stanza)?;
        let request = console_stanza::read_request(payload).filter(console::Request::is_report)?;
        Some(Self { person: iq.from.as_ref()?.to_bare(), iq, request })
    }
}

impl Reports {
    /// If too many requests are waiting, it fails with the error to send back.
    pub fn add(&mut self, Report { person, iq, .. }: Report, stanza: Element) -> Result<(), Xml> {
        let has_room = self.waiting.len() < MOST_PEOPLE;
        match self.waiting.iter_mut().find(|(own, _)| *own == person) {
            Some((_, theirs)) if theirs.len() < MOST_EACH => theirs.push_back(stanza),
            None if has_room => self.waiting.push_back((person, VecDeque::from([stanza]))),
            _ => return Err(iq.error("resource-constraint")),
        }
        Ok(())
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
        let mut add = |from: &str| reports.add(Report::read(&search(from)).unwrap(), search(from));
        let refused = (0..200).filter(|tab| add(&format!("ana@example.org/{tab}")).is_err());
        assert_eq!(refused.count(), 200 - MOST_EACH);
        add("bo@example.org/1").unwrap();
        let order = [(); 3].map(|()| reports.next(false).unwrap().attr("from").unwrap().to_owned());
        assert_eq!(order, ["ana@example.org/0", "bo@example.org/1", "ana@example.org/1"]);
    }
}
