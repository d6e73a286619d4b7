//! A query: one thing that an agent needs from someone. It ends once, with one outcome.

use handraise_xmpp::{
    BareJid, Code, MAX_TEXT,
    card::{Card, End, Outcome, Relay, Reply, Taken, Urgency},
    text,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What a card's context, and all its replies together, may take of a stanza.
const CARD_CONTEXT: usize = 16 * 1024;
const CARD_REPLIES: usize = 48 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Query {
    pub code: Code,
    pub revision: u32,
    /// Whose conversation it belongs to.
    pub user: BareJid,
    pub team: String,
    pub question: Question,
    /// What the user really wrote.
    pub words: String,
    /// Fixed when the query opens, since the experts were told.
    pub relay: Relay,
    pub waiter: Waiter,
    pub opened: Timestamp,
    pub deadline: Timestamp,
    pub asked: Vec<Asked>,
    /// Whether a console has had it on screen.
    pub shown: bool,
    pub replies: Vec<Reply>,
    end: Option<End>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub text: String,
    pub context: Option<String>,
    pub urgency: Urgency,
}

/// The call in the transcript that the outcome is the result of, and who made it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Waiter {
    pub call: String,
    pub tool: String,
    pub asker: Asker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Asker {
    Model,
    /// There was no model to ask, so the user's own words are the question.
    User,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub person: BareJid,
    pub reach: Reach,
}

/// How far the query has got toward one person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reach {
    /// It is in their console, and goes to their chat too unless they see it by then.
    Console {
        until: Timestamp,
    },
    Seen,
    Chat {
        at: Timestamp,
    },
    Bounced,
}

/// A line of a query's history. It holds nobody's words, so that those can be erased.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub query: Code,
    pub at: Timestamp,
    pub what: &'static str,
    pub who: Option<BareJid>,
}

/// What is settled about a query before anyone is asked.
pub(crate) struct Draft {
    pub team: String,
    pub question: Question,
    pub words: String,
    pub relay: Relay,
    pub waiter: Waiter,
}

impl Query {
    pub fn open(
        code: Code,
        user: BareJid,
        draft: Draft,
        opened: Timestamp,
        deadline: Timestamp,
    ) -> Self {
        let Draft { team, question, words, relay, waiter } = draft;
        Self {
            code,
            revision: 0,
            user,
            team,
            question,
            words,
            relay,
            waiter,
            opened,
            deadline,
            asked: Vec::new(),
            shown: false,
            replies: Vec::new(),
            end: None,
        }
    }

    pub fn end(&self) -> Option<&End> {
        self.end.as_ref()
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        self.end.as_ref().map(|end| &end.outcome)
    }

    pub fn is_open(&self) -> bool {
        self.end.is_none()
    }

    /// The only way that a query ends. Returns false, and changes nothing, if it has already.
    #[must_use]
    pub fn close(&mut self, outcome: Outcome, at: Timestamp) -> bool {
        let was_open = self.is_open();
        self.end.get_or_insert(End { at, outcome });
        was_open
    }

    /// How far it got toward this person, if they were asked at all.
    pub fn reach(&self, person: &BareJid) -> Option<Reach> {
        self.asked.iter().find(|asked| asked.person == *person).map(|asked| asked.reach)
    }

    pub fn set_reach(&mut self, person: &BareJid, reach: Reach) {
        match self.asked.iter_mut().find(|asked| asked.person == *person) {
            Some(asked) => asked.reach = reach,
            None => self.asked.push(Asked { person: person.clone(), reach }),
        }
    }

    pub fn is_undeliverable(&self) -> bool {
        !self.shown && self.asked.iter().all(|asked| asked.reach == Reach::Bounced)
    }

    /// Whose answer the user got, in time or late.
    pub fn answered_by(&self) -> Option<&BareJid> {
        let first = self.replies.iter().find(|r| matches!(r.taken, Taken::Answer | Taken::Late));
        first.map(|reply| &reply.by)
    }

    /// What a reply from someone who was asked would count as.
    pub fn would_take(&self, from: &BareJid, corrects: bool) -> Taken {
        match (self.outcome(), self.answered_by()) {
            (None, _) => Taken::Answer,
            (Some(Outcome::Withdrawn { .. }), _) => Taken::Unused,
            (_, None) => Taken::Late,
            (_, Some(first)) if first != from => Taken::Unused,
            _ if corrects => Taken::Correction,
            _ => Taken::Addition,
        }
    }

    /// When time alone next changes something.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let fallbacks = self.asked.iter().filter_map(|asked| match asked.reach {
            Reach::Console { until } => Some(until),
            _ => None,
        });
        fallbacks.chain([self.deadline]).min().filter(|_| self.is_open())
    }

    /// The query as one of the people asked may see it, cut to fit one stanza.
    pub fn card(&self, viewer: &BareJid, has_model: bool) -> Card {
        let visible: Vec<_> =
            self.replies.iter().filter(|r| r.by == *viewer || r.taken != Taken::Unused).collect();
        let share = CARD_REPLIES / visible.len().max(1);
        let replies = visible.into_iter().map(|reply| {
            let words = if reply.private && reply.by != *viewer { "" } else { &reply.text };
            Reply { text: text::clip(words, share), ..reply.clone() }
        });
        Card {
            code: self.code,
            revision: self.revision,
            kind: "question".to_owned(),
            team: self.team.clone(),
            user: self.user.clone(),
            question: text::clip(&self.question.text, MAX_TEXT),
            context: self.question.context.as_deref().map(|c| text::clip(c, CARD_CONTEXT)),
            words: text::clip(&self.words, MAX_TEXT),
            urgency: self.question.urgency,
            relay: self.relay,
            takes_private: has_model,
            opened: self.opened,
            deadline: self.deadline,
            end: self.end.clone(),
            replies: replies.collect(),
        }
    }
}

/// The id of a message about a query carries its code, so a reply or a bounce needs no look-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum About {
    /// The message that put the query to someone.
    Request(Code),
    Notice(Code),
}

impl About {
    pub fn id(self, nonce: u64) -> String {
        match self {
            Self::Request(code) => format!("query-{code}-{nonce:016x}"),
            Self::Notice(code) => format!("notice-{code}-{nonce:016x}"),
        }
    }

    pub fn read(id: &str) -> Option<Self> {
        let mut parts = id.split('-');
        match (parts.next()?, parts.next()?.parse().ok()?) {
            ("query", code) => Some(Self::Request(code)),
            ("notice", code) => Some(Self::Notice(code)),
            _ => None,
        }
    }

    pub fn code(self) -> Code {
        let (Self::Request(code) | Self::Notice(code)) = self;
        code
    }
}
