//! A query: one thing that an agent needs from someone. It is routed to people, they answer it or
//! act on it, and it ends exactly once, with one outcome.
//!
//! This part knows nothing of conversations. When a query ends or gets a late reply, it leaves
//! [`queries::News`], which the conversation takes up before the event is over.

pub mod actions;
pub mod alerts;
pub mod answers;
pub mod approval;
pub mod cards;
pub mod comments;
pub mod dispatch;
pub mod editing;
pub mod experience;
pub mod form;
pub mod kind;
pub mod labels;
pub mod lifecycle;
pub mod links;
pub mod picking;
pub mod queries;
pub mod request;
pub mod response;
pub mod restoring;
pub mod route;
pub mod routing;
pub mod saving;
pub mod user_contact;
pub mod waiter;

use std::ops::Range;

use handraise_languages::Language;
use handraise_protocol::card::{End, Note, NoteKind, Outcome, Relay, Reply, Run, Taken};
use handraise_protocol::console::Comment;
use handraise_protocol::document::Search;
use handraise_protocol::text::clip;
use handraise_protocol::{Address, Code, ConversationId};
use handraise_search::Embedding;
use jiff::Timestamp;

use self::kind::Question;
use self::route::{Asked, Route};
use self::waiter::Waiter;
use crate::notice::{self, Text, wording::Notices};
use crate::{access::Access, rules::team::Team, saved::OfferedAnswer, text::excerpt};

restorable! {
    pub struct Query from QueryParts {
        code: Code,
        /// It rises with every change, so that a console can keep the newer of two cards.
        revision: u32,
        origin: Origin,
        /// The team that was asked first.
        team: String,
        /// It is fixed when the query opens, since the experts were told it.
        relay: Relay,
        opened: Timestamp,
        deadline: Timestamp,
        route: Route,
        asked: Vec<Asked>,
        /// Whether a console has had it on screen.
        was_on_screen: bool,
        saved_as: Option<Code>,
        end: Option<End>,
        content: Content,
        is_erased: bool,
    }
}

/// Where a query comes from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub conversation: ConversationId,
    /// The first user, and the agents between them and this one.
    pub user: Address,
    pub via: Vec<Address>,
    /// The part of the transcript that those who were asked may see, once the query has ended.
    pub entries: Range<u64>,
    pub opened_at_entry: u64,
}

impl Origin {
    /// Whether a program asked it. That program is then its user, and comes back for any news.
    pub fn is_a_programs(&self) -> bool {
        matches!(&self.conversation, ConversationId::Delegation { asker, .. } if *asker == self.user)
    }
}

/// All of a query that may hold someone's words. Erasing a query replaces this whole, so whatever
/// is added here is erased too.
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub question: Question,
    /// What the user really wrote.
    pub words: String,
    pub waiter: Waiter,
    pub notes: Vec<Note>,
    pub replies: Vec<Reply>,
    /// The question's embedding. Once the query has ended, only a plain question keeps it.
    pub embedding: Option<Embedding>,
    /// What the model searched for in documents before it asked, and what it was shown.
    pub searches: Vec<Search>,
    /// The saved answers that the model was shown, or the user was given, before people were asked.
    pub offered: Vec<OfferedAnswer>,
    pub comments: Vec<Comment>,
    /// How often the user has written to the experts since it opened.
    pub user_messages: u32,
    /// What came of the tool that it approved.
    pub run: Option<Run>,
}

impl Content {
    fn new(question: Question, words: String, waiter: Waiter) -> Self {
        Self { question, words, waiter, ..Self::default() }
    }
}

impl Query {
    pub fn code(&self) -> Code {
        self.code
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn conversation(&self) -> &ConversationId {
        &self.origin.conversation
    }

    pub fn user(&self) -> &Address {
        &self.origin.user
    }

    pub fn team(&self) -> &str {
        &self.team
    }

    pub fn relay(&self) -> Relay {
        self.relay
    }

    pub fn opened(&self) -> Timestamp {
        self.opened
    }

    pub fn deadline(&self) -> Timestamp {
        self.deadline
    }

    pub fn content(&self) -> &Content {
        &self.content
    }

    pub fn question(&self) -> &Question {
        &self.content.question
    }

    pub fn waiter(&self) -> &Waiter {
        &self.content.waiter
    }

    pub fn replies(&self) -> &[Reply] {
        &self.content.replies
    }

    /// What the model searched for, if this person may see the conversation that it did so in.
    pub fn searches_seen_by(&self, person: &Address, access: Access) -> &[Search] {
        match access.sees_conversation(person, self.team_of(person), self.user()) {
            true => &self.content.searches,
            false => &[],
        }
    }

    /// The saved answer that was made from it.
    pub fn saved_as(&self) -> Option<Code> {
        self.saved_as
    }

    pub fn is_erased(&self) -> bool {
        self.is_erased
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

    /// The start of its question, on one line.
    pub fn headline(&self) -> Text {
        self.stock_question().unwrap_or_else(|| excerpt(&self.question().text).into())
    }

    /// The notice that its question is, if the runtime worded it. A reader gets that in their own
    /// language.
    pub fn stock_question(&self) -> Option<Text> {
        let notice = match self.guarded_call() {
            Some(call) => notice::run_tool(&call.tool),
            None if matches!(self.waiter(), Waiter::Message) => notice::pass_message(),
            None if matches!(self.waiter(), Waiter::Reply) => notice::send_reply(self.user()),
            None => self.question().for_person.then(notice::wants_a_person)?,
        };
        let is_its_text =
            |language| Notices::default().render(&notice, language) == self.question().text;
        let mut languages = [Language::ENGLISH].into_iter().chain(Language::all());
        languages.any(is_its_text).then_some(notice)
    }

    /// Whether it was put to the user of its own conversation.
    pub fn is_for_user(&self) -> bool {
        self.team == Team::USER
    }

    /// Whether the question is the user's own words, passed on without the model.
    pub fn is_forwarded(&self) -> bool {
        matches!(self.waiter(), Waiter::Call(call) if !call.by_model)
    }

    /// A private answer is of use only to a model that asked.
    pub fn takes_private(&self, has_model: bool) -> bool {
        has_model && matches!(self.waiter(), Waiter::Call(_)) && !self.is_for_user()
    }

    /// The tool or workflow that must still be in the config for it to go on.
    pub fn tool(&self) -> Option<&str> {
        self.guarded_call().map(|call| call.tool.as_str()).or(self.waiter().tool())
    }

    /// The reply that ended it.
    pub fn deciding_reply(&self) -> Option<&Reply> {
        let last = self.outcome()?.by().last()?;
        let decides = |taken| {
            matches!(taken, Taken::Answer | Taken::Approval | Taken::Rejection | Taken::Edit)
        };
        self.replies().iter().rfind(|reply| reply.by == *last && decides(reply.taken))
    }

    /// Whose answer the user got, in time or late.
    pub fn answered_by(&self) -> Option<&Address> {
        match self.outcome()? {
            Outcome::Answered { by } => Some(by),
            _ => self
                .replies()
                .iter()
                .find(|reply| reply.taken == Taken::Late)
                .map(|reply| &reply.by),
        }
    }

    /// The answer with its additions, each as it was last corrected. A form that is filled in again
    /// replaces the earlier answer.
    pub fn answer_as_corrected(&self) -> String {
        let mut parts = Vec::<(Vec<&Option<String>>, &str)>::new();
        for reply in self.replies().iter().filter(|reply| reply.taken != Taken::Unused) {
            match parts
                .iter_mut()
                .find(|(ids, _)| reply.corrects.is_some() && ids.contains(&&reply.corrects))
            {
                Some((ids, text)) => {
                    ids.push(&reply.id);
                    *text = &reply.text;
                }
                None => parts.push((vec![&reply.id, &reply.corrects], &reply.text)),
            }
        }
        let mut texts = parts.into_iter().map(|(_, text)| text).filter(|text| !text.is_empty());
        match self.question().form() {
            Some(_) => texts.next_back().unwrap_or_default().to_owned(),
            None => texts.collect::<Vec<_>>().join("\n"),
        }
    }

    /// A person's reply that is the message with this id, or that last corrected it.
    pub fn reply_named(&self, by: &Address, id: &str) -> Option<&Reply> {
        self.replies().iter().rfind(|reply| reply.by == *by && reply.is_or_corrects(id))
    }

    /// What this reply takes back, if that is what it does.
    pub fn taken_back_by(&self, reply: &Reply) -> Option<&Reply> {
        let id = reply
            .corrects
            .as_ref()
            .filter(|_| reply.taken == Taken::Correction && reply.text.is_empty())?;
        self.replies().iter().rfind(|other| !other.text.is_empty() && other.is_or_corrects(id))
    }

    /// What a reply from someone who was asked would count as.
    pub fn would_take(&self, from: &Address, corrects: bool) -> Taken {
        match (self.outcome(), self.answered_by()) {
            (None, _) => Taken::Answer,
            (Some(Outcome::Withdrawn { .. }), _) => Taken::Unused,
            (_, None) => Taken::Late,
            (_, Some(first)) if first != from => Taken::Unused,
            _ if corrects => Taken::Correction,
            _ => Taken::Addition,
        }
    }

    /// The only way that a query ends. Returns false, and changes nothing, if it has ended already.
    #[must_use]
    fn close(&mut self, outcome: Outcome, at: Timestamp) -> bool {
        let was_open = self.is_open();
        self.content.embedding.take_if(|_| !self.content.question.is_plain());
        self.end.get_or_insert(End { at, outcome });
        was_open
    }

    fn add_note(&mut self, by: &Address, kind: NoteKind, text: &str, at: Timestamp) {
        self.content.user_messages += u32::from(kind == NoteKind::Reply);
        self.content.notes.push(Note {
            by: by.clone(),
            at,
            kind,
            text: clip(text, actions::MAX_NOTE * 2),
        });
    }
}
