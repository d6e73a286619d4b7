//! A query: one thing that an agent needs from someone. It ends once, with one outcome.

mod labels;
mod showing;

use std::ops::Range;

use handraise_xmpp::{
    BareJid, Code, MAX_TEXT,
    card::{
        self, End, Kind, Note, Outcome, PastStep, Recommendation, Relay, Reply, Taken, Urgency,
    },
    text,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::labels::labels;
use crate::{
    conversation::{Caller, Conversation, Job, Key, ModelCall},
    guard::Editable,
    intent::mention,
    notice,
    route::{Asked, Pause, Route},
    saved::Meaning,
    team::Team,
    tool::{self, Arguments},
};

/// Longer arguments than this are not shown in a chat, and so cannot be approved in one.
const CHAT_ARGUMENTS: usize = 4 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Query {
    pub code: Code,
    pub revision: u32,
    pub conversation: Key,
    /// The first user, and the agents between them and this one.
    pub user: BareJid,
    pub via: Vec<BareJid>,
    /// The team that was asked first.
    pub team: String,
    pub question: Question,
    pub approval: Option<Approval>,
    /// What the user really wrote.
    pub words: String,
    /// The part of the transcript that those who were asked may see, once it has ended.
    pub entries: Range<u64>,
    pub opened_at_entry: u64,
    /// Fixed when the query opens, since the experts were told.
    pub relay: Relay,
    pub waiter: Waiter,
    pub opened: Timestamp,
    pub deadline: Timestamp,
    pub route: Route,
    pub asked: Vec<Asked>,
    pub notes: Vec<Note>,
    pub taken_over_by: Option<BareJid>,
    /// Of its question, for as long as it is open.
    pub meaning: Option<Meaning>,
    pub saved_as: Option<Code>,
    pub is_erased: bool,
    /// Whether a console has had it on screen.
    pub shown: bool,
    pub replies: Vec<Reply>,
    end: Option<End>,
}

/// Every kind of query has this one shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub kind: Kind,
    pub text: String,
    pub context: Option<String>,
    pub urgency: Urgency,
    pub options: Vec<String>,
    pub draft: Option<String>,
    pub recommendation: Option<Recommendation>,
    /// The user has asked for a person, so no other agent's model is to answer.
    pub for_person: bool,
}

impl Question {
    /// Whether all of it fits on a card.
    pub fn fits(&self) -> bool {
        let advice = self
            .recommendation
            .iter()
            .flat_map(|advice| [&advice.text].into_iter().chain(&advice.reason));
        let texts =
            [&self.text].into_iter().chain(&self.context).chain(&self.options).chain(&self.draft);
        texts.chain(advice).map(|part| text::size(part) + 4).sum::<usize>() <= MAX_TEXT
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub quorum: usize,
    pub votes: Vec<BareJid>,
    /// With none, it is the question's draft that is to be approved.
    pub call: Option<GuardedCall>,
    /// Whose edit of an earlier query this one puts to the others.
    pub editor: Option<BareJid>,
    #[serde(default)]
    pub editable: Editable,
    /// The latest edit, of this query or of that earlier one.
    #[serde(default)]
    pub edit: Option<card::Edit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GuardedCall {
    pub id: String,
    pub tool: String,
    pub arguments: Arguments,
    /// What an approver put in their place.
    pub edited: Option<Arguments>,
    pub reason: Option<String>,
    pub steps: Vec<PastStep>,
}

impl GuardedCall {
    pub fn current_arguments(&self) -> &Arguments {
        self.edited.as_ref().unwrap_or(&self.arguments)
    }

    /// The arguments as a chat shows them, if it can show them whole.
    pub fn in_chat(&self) -> Option<String> {
        Some(tool::show(self.current_arguments())).filter(|shown| shown.len() <= CHAT_ARGUMENTS)
    }
}

/// What goes on when the query ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Waiter {
    /// The outcome is this call's result.
    Call(ModelCall),
    /// A tool, which runs if it is approved.
    Guarded(Caller),
    /// A tool that asked in mid-work.
    Paused {
        job: Box<Job>,
        state: serde_json::Value,
    },
    Gate {
        workflow: String,
        run: String,
    },
    /// The model's reply, which the user gets if it is approved.
    Reply,
    /// A program, which comes back for the outcome.
    Ticket,
    /// The expert who asked the user this, about that query.
    FollowUp {
        query: Code,
        by: BareJid,
    },
}

/// What is settled about a query before anyone is asked.
pub(crate) struct Draft {
    pub team: String,
    /// Teams that have it from the start too.
    pub backups: Vec<String>,
    pub barred: Vec<BareJid>,
    pub deadline: Timestamp,
    pub question: Question,
    pub approval: Option<Approval>,
    pub relay: Relay,
    pub waiter: Waiter,
}

impl Query {
    pub fn open(
        code: Code,
        conversation: &Conversation,
        draft: Draft,
        route: Route,
        opened: Timestamp,
    ) -> Self {
        let Draft { team, deadline, question, approval, relay, waiter, .. } = draft;
        Self {
            code,
            revision: 0,
            conversation: conversation.key.clone(),
            user: conversation.user.clone(),
            via: conversation.via().to_vec(),
            team,
            question,
            approval,
            words: conversation.words_with_attachments(opened),
            opened_at_entry: conversation.length,
            entries: conversation.start..conversation.length,
            relay,
            waiter,
            opened,
            deadline,
            route,
            asked: Vec::new(),
            notes: Vec::new(),
            taken_over_by: None,
            meaning: None,
            saved_as: None,
            is_erased: false,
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

    /// Whether it was put to the user of its own conversation.
    pub fn is_own(&self) -> bool {
        self.team == Team::USER
    }

    /// Whether the question is the user's own words, passed on for want of a model.
    pub fn is_forwarded(&self) -> bool {
        matches!(&self.waiter, Waiter::Call(call) if !call.by_model)
    }

    /// A private answer is of use only to a model that asked.
    pub fn takes_private(&self, has_model: bool) -> bool {
        has_model && matches!(self.waiter, Waiter::Call(_)) && !self.is_own()
    }

    pub fn guarded_call(&self) -> Option<&GuardedCall> {
        self.approval.as_ref()?.call.as_ref()
    }

    /// Whether it is an approval of arguments that are too long for a chat.
    pub fn needs_console(&self) -> bool {
        self.guarded_call().is_some_and(|call| call.in_chat().is_none())
    }

    /// What to tell someone in a chat, if they cannot just write their answer.
    pub fn how_to_reply(&self) -> Option<String> {
        let is_fixed =
            self.approval.as_ref().is_some_and(|approval| approval.editable.is_nothing());
        Some(match self.question.kind {
            Kind::Question => return None,
            Kind::Selection if mention::are_numbered(&self.question.options) => {
                notice::how_to_select()
            }
            Kind::Selection => notice::how_to_select_by_name(),
            Kind::Correction => notice::how_to_correct(),
            Kind::Feedback => notice::how_to_comment(),
            Kind::Approval if self.needs_console() => notice::console_only(self.code),
            Kind::Approval if is_fixed => notice::how_to_decide(),
            Kind::Approval if self.guarded_call().is_some() => {
                notice::how_to_approve(notice::edit_arguments())
            }
            Kind::Approval => notice::how_to_approve(notice::edit_text()),
        })
    }

    /// The tool or workflow that must still be in the config for it to go on.
    pub fn tool(&self) -> Option<&str> {
        match &self.waiter {
            Waiter::Paused { job, .. } => Some(job.cleared.tool()),
            Waiter::Gate { workflow, .. } => Some(workflow),
            Waiter::Guarded(_) => self.guarded_call().map(|call| call.tool.as_str()),
            Waiter::Call(_) | Waiter::Reply | Waiter::Ticket | Waiter::FollowUp { .. } => None,
        }
    }

    /// The workflow's run that waits on it.
    pub fn run(&self) -> Option<&String> {
        match &self.waiter {
            Waiter::Gate { run, .. } | Waiter::Guarded(Caller::Run(run)) => Some(run),
            Waiter::Paused { job, .. } if let Caller::Run(run) = &job.caller => Some(run),
            Waiter::Paused { .. } | Waiter::Guarded(Caller::Model(_)) => None,
            Waiter::Call(_) | Waiter::Reply | Waiter::Ticket | Waiter::FollowUp { .. } => None,
        }
    }

    /// The reply that ended it.
    pub fn deciding_reply(&self) -> Option<&Reply> {
        let last = self.outcome()?.by().last()?;
        let decides = |taken| {
            matches!(taken, Taken::Answer | Taken::Approval | Taken::Rejection | Taken::Edit)
        };
        self.replies.iter().rfind(|reply| reply.by == *last && decides(reply.taken))
    }

    /// Who changed what was then approved.
    pub fn editor(&self) -> Option<&BareJid> {
        match self.outcome()? {
            Outcome::Modified { by, .. } => Some(by),
            _ => self.approval.as_ref()?.editor.as_ref(),
        }
    }

    /// The draft as people approved it, if they did.
    pub fn approved_draft(&self) -> Option<&str> {
        match self.outcome()? {
            Outcome::Approved { .. } => Some(self.question.draft.as_deref().unwrap_or_default()),
            Outcome::Modified { successor: None, .. } => {
                self.deciding_reply().map(|reply| reply.text.as_str())
            }
            _ => None,
        }
    }

    /// Whether people decided as the AI recommended, where the two can be compared.
    pub fn followed_recommendation(&self) -> Option<bool> {
        let advice = &self.question.recommendation.as_ref()?.text;
        match (self.question.kind, self.outcome()?) {
            (Kind::Selection, Outcome::Answered { .. }) => {
                Some(self.deciding_reply()?.text == *advice)
            }
            (_, Outcome::Approved { .. }) => Some(advice == card::Decision::Approve.as_str()),
            (_, Outcome::Rejected { .. }) => Some(advice == card::Decision::Reject.as_str()),
            (_, Outcome::Modified { .. }) => Some(false),
            _ => None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.end.is_none()
    }

    /// The only way that a query ends. Returns false, and changes nothing, if it has already.
    #[must_use]
    pub fn close(&mut self, outcome: Outcome, at: Timestamp) -> bool {
        let was_open = self.is_open();
        self.meaning = None;
        self.end.get_or_insert(End { at, outcome });
        was_open
    }

    /// Takes out all that anyone wrote, and leaves who did what and when.
    pub fn erase(&mut self) {
        let Question { kind, urgency, .. } = self.question;
        self.question = Question { kind, urgency, text: notice::erased(), ..Question::default() };
        (self.words, self.waiter, self.entries, self.is_erased) =
            (String::new(), Waiter::Reply, 0..0, true);
        self.notes.clear();
        for reply in &mut self.replies {
            reply.text.clear();
            reply.agent.iter_mut().for_each(|source| source.witnesses.clear());
        }
        let Some(approval) = &mut self.approval else { return };
        approval.edit.iter_mut().for_each(|edit| edit.changes.clear());
        if let Some(call) = &mut approval.call {
            (call.arguments, call.edited, call.reason, call.steps) = Default::default();
        }
    }

    /// How many people it takes to end it.
    pub fn quorum(&self) -> usize {
        self.approval.as_ref().map_or(1, |approval| approval.quorum)
    }

    pub fn has_voted(&self, person: &BareJid) -> bool {
        self.approval.as_ref().is_some_and(|approval| approval.votes.contains(person))
    }

    /// A query that waits for an opening has its time ahead of it, however late the agent wakes.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        let waits = self.route.pause() == Some(Pause::Closed);
        if waits {
            self.route.limit.is_some_and(|limit| limit <= now)
        } else {
            self.deadline <= now
        }
    }

    /// Whose answer the user got, in time or late.
    pub fn answered_by(&self) -> Option<&BareJid> {
        match self.outcome()? {
            Outcome::Answered { by } => Some(by),
            _ => {
                self.replies.iter().find(|reply| reply.taken == Taken::Late).map(|reply| &reply.by)
            }
        }
    }

    /// The answer with its additions, each as it was last corrected.
    pub fn answer_as_corrected(&self) -> String {
        let mut parts = Vec::<(Vec<&Option<String>>, &str)>::new();
        for reply in self.replies.iter().filter(|reply| reply.taken != Taken::Unused) {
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
        parts
            .into_iter()
            .map(|(_, text)| text)
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// A person's reply that is, or last corrected, the message with this id.
    pub fn reply_named(&self, by: &BareJid, id: &str) -> Option<&Reply> {
        let is_named = |reply: &&Reply| {
            [&reply.id, &reply.corrects].into_iter().flatten().any(|own| own == id)
        };
        self.replies.iter().filter(|reply| reply.by == *by).rfind(is_named)
    }

    /// What this reply takes back, if that is what it does.
    pub fn taken_back_by(&self, reply: &Reply) -> Option<&Reply> {
        let id = reply
            .corrects
            .as_ref()
            .filter(|_| reply.taken == Taken::Correction && reply.text.is_empty())?;
        self.replies.iter().rfind(|other| {
            !other.text.is_empty()
                && [&other.id, &other.corrects].into_iter().flatten().any(|own| own == id)
        })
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
