//! What became of a query goes back to its conversation. The model gets it as a tool result;
//! the user gets it from the runtime, whatever the model makes of it.

use handraise_xmpp::{
    card::{Outcome, Relay, Reply, Taken},
    outgoing::Human,
};
use jiff::SignedDuration;

use super::Desk;
use crate::{
    conversation::{Activity, Conversation, Report},
    notice, prompt,
    query::{Asker, Query},
    transcript::{Call, Entry},
};

/// How long an outcome waits for the others of its turn, so that one reply can cover them all.
const GATHERING: SignedDuration = SignedDuration::from_secs(2);

/// What the model has made of the news being reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Model {
    Replied,
    /// It has gone on to something else, and may use the news later.
    Busy,
    Down,
}

impl Desk<'_> {
    /// Passes on one of the query's replies, or that it ended with none.
    pub(super) fn pass_on(
        &mut self,
        conversation: &mut Conversation,
        query: &Query,
        reply: Option<usize>,
    ) {
        let turn =
            conversation.open.iter().find(|open| open.code == query.code).map(|open| open.turn);
        let said = reply.and_then(|index| query.replies.get(index));
        self.add_result(conversation, query, said);
        conversation.active_at = Some(self.now);

        let needs_model = match said {
            Some(said) => said.private || query.relay != Relay::Verbatim,
            None => {
                query.waiter.asker == Asker::Model
                    && !matches!(query.outcome(), Some(Outcome::Withdrawn { .. }))
            }
        };
        let report = Report { query: query.code, reply };
        if !(needs_model && self.has_model) {
            return self.tell(conversation, Vec::new(), &[report], Model::Down);
        }
        conversation.reports.push(report);
        let siblings_open = conversation.open.iter().any(|open| Some(open.turn) == turn);
        match conversation.activity {
            Activity::Idle if siblings_open => {
                conversation.activity = Activity::Gathering { until: self.now + GATHERING };
            }
            Activity::Gathering { .. } if siblings_open => {}
            _ => self.think(conversation),
        }
    }

    pub(super) fn add_result(
        &mut self,
        conversation: &mut Conversation,
        query: &Query,
        reply: Option<&Reply>,
    ) {
        conversation.open.retain(|open| open.code != query.code);
        let text =
            reply.map_or_else(|| prompt::unanswered(query), |reply| prompt::reply(query, reply));
        let repeat = self.new_call(&query.waiter.tool, &notice::excerpt(&query.question.text));
        self.append(conversation, Entry::Result { of: query.waiter.call.clone(), text, repeat });
    }

    /// A call that the runtime writes into the transcript itself.
    pub(super) fn new_call(&mut self, tool: &str, question: &str) -> Call {
        let (name, arguments) = (tool.to_owned(), prompt::arguments(question));
        Call { id: self.new_call_id(), name, arguments, ..Call::default() }
    }

    /// Nine letters and digits, which is all that the strictest provider takes.
    pub(super) fn new_call_id(&mut self) -> String {
        std::iter::repeat_with(|| self.random.alphanumeric()).take(9).collect()
    }

    /// Sends the user these paragraphs, and under them all that they have yet to be told.
    pub(super) fn tell_all(
        &mut self,
        conversation: &mut Conversation,
        paragraphs: Vec<String>,
        model: Model,
    ) {
        let reports = std::mem::take(&mut conversation.reports);
        self.tell(conversation, paragraphs, &reports, model);
    }

    fn tell(
        &mut self,
        conversation: &Conversation,
        mut paragraphs: Vec<String>,
        reports: &[Report],
        model: Model,
    ) {
        let mut humans = Vec::new();
        for report in reports {
            let Some(query) = self.query(report.query) else { continue };
            match report.reply.and_then(|index| query.replies.get(index)) {
                Some(reply) => {
                    let late = !matches!(query.outcome(), Some(Outcome::Answered { .. }));
                    humans.push(Human { query: query.code, by: reply.by.clone(), late });
                    paragraphs.push(reply_report(&query, reply, model));
                }
                None => paragraphs.push(unanswered_report(&query)),
            }
        }
        if !paragraphs.is_empty() {
            self.say_vouching(&conversation.user, paragraphs.join("\n\n"), humans);
        }
    }
}

fn reply_report(query: &Query, reply: &Reply, model: Model) -> String {
    let did = match reply.taken {
        Taken::Late => notice::answered_late,
        Taken::Addition => notice::added,
        Taken::Correction => notice::corrected,
        Taken::Answer | Taken::Unused => notice::answered,
    };
    let head = did(&reply.by, &query.team, notice::excerpt(&query.question.text));
    match model {
        Model::Down if reply.private => format!("{head}\n{}", notice::private_answer_waits()),
        Model::Replied | Model::Busy if reply.private || query.relay == Relay::Summary => head,
        _ => format!("{head}\n{}", notice::quote(&reply.text)),
    }
}

fn unanswered_report(query: &Query) -> String {
    let (team, question) = (&query.team, notice::excerpt(&query.question.text));
    match query.outcome() {
        Some(Outcome::TimedOut) => notice::timed_out(
            team,
            notice::span(query.deadline.duration_since(query.opened)),
            question,
        ),
        Some(Outcome::Undeliverable) => notice::undeliverable(team, question),
        _ => notice::team_removed(team, question),
    }
}
