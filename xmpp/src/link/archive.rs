//! Reads an agent's archive (XEP-0313) after each login, for the messages that the server took and
//! never delivered. ejabberd drops what a session has not acknowledged when it restarts, but has
//! archived it by then.
//!
//! Each reading starts at a position before which nothing is missing. So it repeats a second or two
//! of messages, which the agent knows as duplicates.

use std::time::Duration;

use jid::BareJid;
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;
use xmpp_parsers::{minidom::Element, ns};

use crate::{
    iq::{self, Response},
    xml::Tag,
};

/// An older message is not handed over, since the agent may have forgotten that it has had it.
pub const OLDEST_ARCHIVED: SignedDuration = SignedDuration::from_hours(23);
/// A server numbers a message before it routes it, so an earlier one may still arrive for this long.
const OVERTAKING: Duration = Duration::from_secs(1);
const PAGE: usize = 100;

/// The id of a message in an archive. With none, it is the start of the archive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchivePosition(pub Option<String>);

/// What one connection does with the archive.
#[derive(Default)]
pub(super) struct Archive {
    state: State,
    /// The newest message that has been handed over, unless the position is there already.
    newest: Option<String>,
    /// Whether it has gone back to the start, because the server no longer has the position.
    has_begun_anew: bool,
}

/// How much of the archive a reading takes in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// This is asked for before the agent goes online, so that a correction does not overtake an answer
    /// that was dropped. A whole reading follows it.
    OnePage,
    Whole,
}

#[derive(Default)]
enum State {
    /// The archive has not been read, or cannot be. The position stays where it is.
    #[default]
    Unread,
    /// This request looks for the archive's end, since what is before that is not for this store.
    FindingEnd(String, Extent),
    /// This request is for the next page.
    Reading(String, Extent),
    Following,
    /// The position moves to this message once a ping that is sent at that time is answered.
    Due(Instant, String),
    Confirming {
        ping: String,
        message: String,
    },
}

/// What the connection is to do with a stanza.
pub(super) enum Step {
    HandOver(Element),
    Drop,
    Ask(Tag),
    /// The reading is over. If it was only to find the archive's end, that is given.
    Done(Option<ArchivePosition>),
    MoveTo(ArchivePosition),
}

impl Archive {
    /// Returns the first request of a reading. With no position yet, it finds one.
    pub fn read_after(&mut self, position: Option<&ArchivePosition>, extent: Extent) -> Tag {
        let id = crate::unique_id();
        let (query, state) = match position {
            Some(ArchivePosition(after)) => {
                (page_after(after.as_deref(), &id), State::Reading(id.clone(), extent))
            }
            None => (last_message(&id), State::FindingEnd(id.clone(), extent)),
        };
        self.state = state;
        iq::iq("set", None, &id).child(query)
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.state, State::FindingEnd(..) | State::Reading(..))
    }

    pub fn ping_at(&self) -> Option<Instant> {
        if let State::Due(at, _) = self.state { Some(at) } else { None }
    }

    pub fn pinged(&mut self, ping: String) {
        if let State::Due(_, message) = std::mem::take(&mut self.state) {
            self.state = State::Confirming { ping, message };
        }
    }

    pub fn take(&mut self, stanza: Element, account: &BareJid) -> Step {
        let response = Response::read(&stanza);
        let answers = |id: &str| response.as_ref().is_some_and(|response| response.id == id);
        let step = match &self.state {
            State::FindingEnd(id, extent) | State::Reading(id, extent) if answers(id) => {
                let extent = *extent;
                response.map_or(Step::Drop, |response| self.end_page(response, extent))
            }
            State::FindingEnd(id, _) if result(&stanza, id, account).is_some() => Step::Drop,
            State::Reading(id, _) if let Some(result) = result(&stanza, id, account) => {
                received_in(result, account).map_or(Step::Drop, Step::HandOver)
            }
            State::Confirming { ping, message } if answers(ping) => {
                let position = ArchivePosition(Some(message.clone()));
                self.state = State::Following;
                Step::MoveTo(position)
            }
            State::Following | State::Due(..) | State::Confirming { .. } => {
                // One that the server has kept for a while may be older than the position.
                let is_live = !stanza.has_child("delay", ns::DELAY);
                let id = id_in_archive(&stanza, account).filter(|_| is_live);
                self.newest = id.map(str::to_owned).or(self.newest.take());
                Step::HandOver(stanza)
            }
            _ => Step::HandOver(stanza),
        };
        if let Some(newest) = self.newest.take_if(|_| matches!(self.state, State::Following)) {
            self.state = State::Due(Instant::now() + OVERTAKING, newest);
        }
        step
    }

    fn end_page(&mut self, response: Response, extent: Extent) -> Step {
        let is_first_reading = matches!(std::mem::take(&mut self.state), State::FindingEnd(..));
        let end = match response.result {
            Ok(end) if extent == Extent::OnePage && is_first_reading => {
                return Step::MoveTo(ArchivePosition(last_in(end)));
            }
            _ if extent == Extent::OnePage => return Step::Drop,
            Ok(end) => end,
            // The server has deleted the message at the position for its age, so all others are later.
            Err(why) if why == "item-not-found" && !is_first_reading && !self.has_begun_anew => {
                self.has_begun_anew = true;
                return Step::Ask(self.read_after(Some(&ArchivePosition(None)), extent));
            }
            Err(why) if why == "service-unavailable" || why == "feature-not-implemented" => {
                return Step::Done(None);
            }
            Err(why) => {
                tracing::warn!("the server's archive cannot be read ({why}) until the next login");
                return Step::Done(None);
            }
        };
        let last = last_in(end);
        self.state = State::Following;
        if is_first_reading {
            return Step::Done(Some(ArchivePosition(last)));
        }
        let is_complete = last.is_none()
            || last == self.newest
            || end.is_some_and(|end| crate::incoming::flag(end, "complete"));
        self.newest = last.clone().or(self.newest.take());
        match is_complete {
            true => Step::Done(None),
            false => Step::Ask(self.read_after(Some(&ArchivePosition(last)), extent)),
        }
    }
}

/// The id of a page's last message.
fn last_in(end: Option<&Element>) -> Option<String> {
    Some(end?.get_child("set", ns::RSM)?.get_child("last", ns::RSM)?.text())
}

fn query(id: &str, most: usize, bound: Option<Tag>) -> Tag {
    let most = Tag::new("max", ns::RSM).text(&most.to_string());
    let page = Tag::new("set", ns::RSM).child(most).children(bound);
    Tag::new("query", ns::MAM).attr("queryid", id).child(page)
}

fn page_after(message: Option<&str>, id: &str) -> Tag {
    query(id, PAGE, message.map(|message| Tag::new("after", ns::RSM).text(message)))
}

pub(crate) fn last_message(id: &str) -> Tag {
    query(id, 1, Some(Tag::new("before", ns::RSM)))
}

/// The id under which the account's archive has this message (XEP-0359).
pub(crate) fn id_in_archive<'s>(message: &'s Element, account: &BareJid) -> Option<&'s str> {
    let mut ids = message.children().filter(|child| child.is("stanza-id", ns::SID));
    ids.find(|id| id.attr("by") == Some(account.as_str()))?.attr("id")
}

/// The result in a stanza, if the account's own archive sent it for this request.
fn result<'s>(stanza: &'s Element, request: &str, account: &BareJid) -> Option<&'s Element> {
    let is_own = stanza.attr("from").is_none_or(|from| from == account.as_str());
    let result = stanza.get_child("result", ns::MAM)?;
    (is_own && result.attr("queryid") == Some(request)).then_some(result)
}

/// The message in a result, stamped as one that the server has kept. It is left out if the account
/// sent it, or if a duplicate of it could not be recognised.
fn received_in(result: &Element, account: &BareJid) -> Option<Element> {
    let forwarded = result.get_child("forwarded", ns::FORWARD)?;
    let stamp: Timestamp = forwarded.get_child("delay", ns::DELAY)?.attr("stamp")?.parse().ok()?;
    let mut message = forwarded.get_child("message", ns::JABBER_CLIENT)?.clone();
    let sender = message.attr("from")?.split('/').next()?;
    let is_wanted = sender != account.as_str()
        && message.attr("type") != Some("groupchat")
        && message.attr("id").or(id_in_archive(&message, account)).is_some()
        && Timestamp::now().duration_since(stamp) < OLDEST_ARCHIVED;
    let delay = Tag::new("delay", ns::DELAY).attr("from", account.domain()).attr("stamp", stamp);
    message.append_child(crate::xml::parse(crate::xml::Xml::from(delay).as_str().as_bytes()).ok()?);
    is_wanted.then_some(message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::xml::{self, Xml};

    fn desk() -> BareJid {
        "desk@example.org".parse().unwrap()
    }

    fn take(archive: &mut Archive, stanza: &str) -> Step {
        archive.take(xml::parse(stanza.as_bytes()).unwrap(), &desk())
    }

    /// Starts a reading, and gives the id of its request.
    fn start(archive: &mut Archive, position: Option<&ArchivePosition>) -> String {
        let request = Xml::from(archive.read_after(position, Extent::Whole));
        xml::parse(request.as_str().as_bytes()).unwrap().attr("id").unwrap().to_owned()
    }

    fn archived(via: &str, request: &str, message: &str, hours_ago: i64) -> String {
        let stamp = Timestamp::now() - SignedDuration::from_hours(hours_ago);
        format!(
            "<message from='{via}'><result xmlns='{}' queryid='{request}'><forwarded xmlns='{}'>\
             <delay xmlns='{}' stamp='{stamp}'/><message xmlns='jabber:client' {message}/>\
             </forwarded></result></message>",
            ns::MAM,
            ns::FORWARD,
            ns::DELAY
        )
    }

    fn end(request: &str, last: &str, is_complete: bool) -> String {
        format!(
            "<iq type='result' id='{request}'><fin xmlns='{}' complete='{is_complete}'>\
             <set xmlns='{}'><last>{last}</last></set></fin></iq>",
            ns::MAM,
            ns::RSM
        )
    }

    #[test]
    fn only_recent_messages_to_the_account_from_its_own_archive_are_unwrapped() {
        let mut archive = Archive::default();
        let id = start(&mut archive, Some(&ArchivePosition(None)));
        let (own, anas) = ("desk@example.org", "from='ana@example.org/a' id='m'");
        let mut sender = |stanza: String| match take(&mut archive, &stanza) {
            Step::HandOver(message) => message.attr("from").map(str::to_owned),
            _ => None,
        };
        assert_eq!(sender(archived(own, &id, anas, 1)).unwrap(), "ana@example.org/a");
        assert_eq!(sender(archived("eve@example.org", &id, anas, 1)).unwrap(), "eve@example.org");
        assert_eq!(sender(archived(own, &id, anas, 24)), None);
        assert_eq!(sender(archived(own, &id, "from='desk@example.org/a' id='m'", 1)), None);
        assert_eq!(sender(archived(own, &id, "from='ana@example.org/a'", 1)), None);
    }

    #[test]
    fn a_first_reading_hands_nothing_over_and_gives_the_end() {
        let mut archive = Archive::default();
        let id = start(&mut archive, None);
        let old = archived("desk@example.org", &id, "from='ana@example.org/a' id='m'", 1);
        assert!(matches!(take(&mut archive, &old), Step::Drop));
        let Step::Done(position) = take(&mut archive, &end(&id, "7", false)) else { panic!() };
        assert_eq!(position, Some(ArchivePosition(Some("7".to_owned()))));
    }

    #[test]
    fn a_position_that_the_server_has_deleted_has_the_archive_read_from_its_start_once() {
        let mut archive = Archive::default();
        let gone =
            |id: &str| format!("<iq type='error' id='{id}'><error><item-not-found/></error></iq>");
        let id = start(&mut archive, Some(&ArchivePosition(Some("7".to_owned()))));
        let Step::Ask(next) = take(&mut archive, &gone(&id)) else { panic!() };
        let next = xml::parse(Xml::from(next).as_str().as_bytes()).unwrap();
        let id = next.attr("id").unwrap();
        let dropped = archived("desk@example.org", id, "from='ana@example.org/a' id='m'", 1);
        assert!(matches!(take(&mut archive, &dropped), Step::HandOver(_)));
        assert!(matches!(take(&mut archive, &gone(id)), Step::Done(None)));
    }

    #[test]
    fn the_position_moves_only_after_the_last_page_and_a_round_trip() {
        let mut archive = Archive::default();
        let id = start(&mut archive, Some(&ArchivePosition(None)));
        let Step::Ask(next) = take(&mut archive, &end(&id, "7", false)) else { panic!() };
        let next = xml::parse(Xml::from(next).as_str().as_bytes()).unwrap();
        assert!(String::from(&next).contains("<after>7</after>") && archive.ping_at().is_none());
        let last_page = end(next.attr("id").unwrap(), "9", true);
        assert!(matches!(take(&mut archive, &last_page), Step::Done(None)));
        assert!(archive.ping_at().is_some());
        archive.pinged("ping".to_owned());
        let Step::MoveTo(position) = take(&mut archive, "<iq type='result' id='ping'/>") else {
            panic!()
        };
        assert_eq!(position, ArchivePosition(Some("9".to_owned())));
    }
}
