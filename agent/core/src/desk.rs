//! Puts the parts together. [`handle`] takes one event, has the parts do what it calls for, and
//! gives back what they have changed and what is to be sent.

pub mod commands;
pub mod erasing;
pub mod event;
pub mod finishing;
pub mod held_text;
pub mod links;
pub mod messages;
pub mod parcels;
pub mod programs;
pub mod quarantine;
pub mod receipts;
pub mod reconfiguring;
pub mod records;
pub mod requests;
pub mod responses;
pub mod visitors;

use std::cell::RefCell;

use handraise_protocol::{Address, card::Withdrawal, message::Incoming};
use handraise_search::AnswerIndex;
use jiff::Timestamp;

use self::event::{Event, Subtask, Timer};
use self::records::{Changes, Records};
use crate::access::Access;
use crate::conversation::conversations::{Conversations, Effect};
use crate::conversation::{
    delegation, image_links, model_turn, summary, talking, tool_runs, workflows,
};
use crate::intent::reader::Reader;
use crate::notice;
use crate::output::{Outbound, Output};
use crate::person::channels;
use crate::person::{addressing::Medium, people::People};
use crate::query::queries::Queries;
use crate::query::{dispatch, lifecycle, restoring};
use crate::rules::Rules;
use crate::saved::SavedAnswers;
use crate::takeover::Takeovers;
use crate::view::Viewer;

/// What comes of one event.
pub struct Handled {
    pub changes: Changes,
    pub outbound: Vec<Outbound>,
    pub effects: Vec<Effect>,
    /// Events to handle straight after it, each on its own so that one cannot spoil the others.
    pub next: Vec<Event>,
}

/// The parts, while one event is handled. It has no state of its own but what that event leaves.
pub(crate) struct Desk<'a> {
    rules: &'a Rules,
    access: Access<'a>,
    now: Timestamp,
    records: &'a dyn Records,
    out: &'a Output,
    takeovers: &'a Takeovers<'a>,
    people: &'a People<'a>,
    answers: &'a SavedAnswers<'a>,
    queries: &'a Queries<'a>,
    conversations: &'a Conversations<'a>,
    changes: RefCell<Changes>,
    next: RefCell<Vec<Event>>,
}

pub fn handle(
    rules: &Rules,
    index: &AnswerIndex,
    records: &dyn Records,
    random: fastrand::Rng,
    event: &Event,
    now: Timestamp,
) -> Handled {
    let (out, takeovers) = (&Output::new(random), &Takeovers::new(records));
    let people = &People::new(rules, now, out, takeovers, records);
    let answers = &SavedAnswers::new(rules, now, out, index, event.embeddings(), records);
    let queries = &Queries::new(rules, now, out, people, takeovers, answers, records);
    let conversations =
        &Conversations::new(rules, now, out, people, takeovers, answers, queries, records);
    let (access, changes, next) = (Access(rules), RefCell::default(), RefCell::default());
    let desk = Desk {
        rules,
        access,
        now,
        records,
        out,
        takeovers,
        people,
        answers,
        queries,
        conversations,
        changes,
        next,
    };
    take(&desk, event);
    finishing::finish(desk)
}

fn take(desk: &Desk, event: &Event) {
    let Desk { people, queries, conversations, .. } = desk;
    match event {
        Event::Started => {
            desk.then(desk.records.busy_conversations(), Subtask::Resume);
            reconfiguring::fit_config(desk);
        }
        Event::Restored => desk.then(desk.records.open_queries(), Subtask::AskAfresh),
        Event::Reloaded => {
            reconfiguring::fit_config(desk);
            people.greet_new_members();
            people.check_accounts();
        }
        Event::NewSession => people.forget_presence(),
        Event::Settled => {
            people.trust_presence();
            people.check_accounts();
        }
        Event::Received(incoming) => receive(desk, incoming),
        Event::ModelReplied { conversation, generation, turn } => {
            model_turn::model_replied(conversations, conversation, *generation, turn.clone())
        }
        Event::Written { conversation, run, text } => {
            workflows::written(conversations, conversation, run, text.as_deref())
        }
        Event::ToolEnded { conversation, run, result } => {
            tool_runs::tool_ended(conversations, conversation, run, result.clone())
        }
        Event::Summarised { conversation, since, text: Some(text) } => {
            summary::summarised(conversations, conversation, *since, text)
        }
        Event::Summarised { text: None, .. } => {}
        Event::Searched(request) => requests::searched(desk, request.clone()),
        Event::Drafted(request, text) => requests::drafted(desk, request, text.as_deref()),
        Event::AlertsLeave { channel, to, queries } => parcels::pack(desk, *channel, to, queries),
        Event::Unconfirmed { to, id } => receipts::send_again(desk, to, id),
        Event::DeviceGone { owner, endpoint } => channels::remove_device(people, owner, endpoint),
        Event::ImageFetched { conversation, image, result } => {
            image_links::fetched(conversations, conversation, *image, result.clone())
        }
        Event::Due(Timer::Query(code)) => lifecycle::wake(queries, *code),
        Event::Due(Timer::Conversation(id)) => conversations.wake(id),
        Event::Due(Timer::Takeover(id)) => conversations.update(id, |conversation| {
            talking::break_off(
                conversations,
                conversation,
                notice::takeover_lapsed(conversation.user()),
            );
        }),
        Event::ClockSet(by) => reconfiguring::clock_set(desk, *by),
        Event::Prune => erasing::prune(desk),
        Event::Forget(user) => _ = erasing::forget(desk, user),
        Event::Discard(subject) => quarantine::discard(desk, subject),
        Event::Subtask(subtask) => take_subtask(desk, subtask),
    }
}

fn receive(desk: &Desk, incoming: &Incoming) {
    match incoming {
        Incoming::Message(message) => messages::receive(desk, message),
        Incoming::Request { from, id, request } => {
            requests::serve(desk, from.as_ref(), id, request.as_deref())
        }
        Incoming::Presence { from, presence, away_text } => {
            desk.people.take_presence(from, *presence, away_text.as_deref())
        }
        Incoming::Bounce { from, id, condition } => {
            dispatch::bounced(desk.queries, from, id, condition)
        }
        Incoming::Displayed { from, id } => dispatch::read_in_chat(desk.queries, from, id),
        Incoming::AccountChecked(checked) => {
            desk.people.account_checked(checked);
            if checked.is_missing {
                dispatch::bounced(desk.queries, &checked.account, &checked.tag, "item-not-found");
            }
        }
        Incoming::Named { account, name } => desk.people.calls_themselves(account, name),
        Incoming::Receipt { from, id, .. } => receipts::received(desk, from, id),
    }
}

fn take_subtask(desk: &Desk, subtask: &Subtask) {
    let Desk { people, queries, conversations, .. } = desk;
    match subtask {
        Subtask::Resume(id) => conversations.resume(id),
        Subtask::Withdraw(code) => lifecycle::withdraw(queries, *code, Withdrawal::Reconfigured),
        Subtask::AskAfresh(code) => restoring::ask_afresh(queries, *code),
        Subtask::CheckAsked(code) => dispatch::revoke_former_members(queries, *code),
        Subtask::CheckTakeover(id) => reconfiguring::check_takeover(desk, id),
        Subtask::Route(code) => dispatch::route_again(queries, *code),
        Subtask::ServeLine(team) => dispatch::serve_line(queries, team),
        Subtask::ShiftQuery(code, by) => {
            lifecycle::shift_timers(queries, *code, *by);
            // Working hours go by the clock, so who can be asked may have changed.
            desk.then([*code], Subtask::Route);
        }
        Subtask::ShiftConversation(id, by) => {
            conversations.update(id, |conversation| conversation.shift(*by))
        }
        Subtask::PruneQuery(code) => erasing::erase_query(desk, *code),
        Subtask::PruneConversation(id, before) => conversations.prune(id, *before),
        Subtask::PrunePerson(jid, before) => {
            people.prune(jid, *before, !delegation::under_way(conversations, jid).is_empty())
        }
        Subtask::ReportSetAside(subject) => quarantine::report(desk, subject),
        Subtask::ReportUnhandled { incoming, is_kept } => {
            quarantine::report_unhandled(desk, incoming, *is_kept)
        }
    }
}

impl<'a> Desk<'a> {
    /// Has a subtask follow this event, for each of these records.
    fn then<T>(&self, records: impl IntoIterator<Item = T>, subtask: impl Fn(T) -> Subtask) {
        self.next
            .borrow_mut()
            .extend(records.into_iter().map(|record| Event::Subtask(subtask(record))));
    }

    fn reader(&self, person: &Address) -> Reader<'a> {
        let Self { rules, now, takeovers, queries, conversations, .. } = *self;
        let words = rules.words.in_language(self.people.language(person, Medium::Chat));
        Reader {
            rules,
            now,
            person: self.people.get(person),
            words,
            takeovers,
            queries,
            conversations,
        }
    }

    fn viewer(&self, person: &'a Address) -> Viewer<'a> {
        let Self {
            rules,
            access,
            now,
            people,
            takeovers,
            answers,
            queries,
            conversations,
            records,
            ..
        } = *self;
        Viewer {
            person,
            rules,
            access,
            now,
            people,
            takeovers,
            answers,
            queries,
            conversations,
            records,
        }
    }
}
