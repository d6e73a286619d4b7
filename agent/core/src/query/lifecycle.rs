//! A query's life apart from people's responses: it opens, its time runs, it ends, and it is erased.

use handraise_protocol::card::{self, Outcome, Relay, Reply, Withdrawal};
use handraise_protocol::document::Search;
use handraise_protocol::{Address, Code, ConversationId};
use jiff::{SignedDuration, Timestamp};

use super::kind::Question;
use super::queries::{NewsKind, Queries};
use super::route::{Delivery, Route};
use super::waiter::Waiter;
use super::{Content, Origin, Query, actions, dispatch, user_contact};
use crate::history::StepKind;
use crate::notice::{self, Text};
use crate::rules::team::Team;
use crate::saved::OfferedAnswer;

/// What is settled about a query before anyone is asked.
pub(crate) struct NewQuery {
    pub team: String,
    /// Teams that have it from the start too.
    pub backups: Vec<String>,
    /// People who are never asked, whichever team they are on.
    pub excluded: Vec<Address>,
    pub deadline: Timestamp,
    pub question: Question,
    pub relay: Relay,
    pub waiter: Waiter,
    pub offered: Vec<OfferedAnswer>,
}

/// What a query needs to know of the conversation that asks it.
pub(crate) struct Asker {
    pub origin: Origin,
    pub words: String,
    pub searches: Vec<Search>,
    /// Who last answered in that conversation.
    pub last_expert: Option<Address>,
    /// The deadline of the agent that asked this one.
    pub latest_deadline: Option<Timestamp>,
}

impl Query {
    fn new(
        code: Code,
        origin: Origin,
        new: NewQuery,
        words: String,
        route: Route,
        opened: Timestamp,
    ) -> Self {
        let NewQuery { team, deadline, question, relay, waiter, offered, .. } = new;
        Self {
            code,
            revision: 0,
            origin,
            team,
            relay,
            opened,
            deadline,
            route,
            asked: Vec::new(),
            was_on_screen: false,
            saved_as: None,
            end: None,
            content: Content { offered, ..Content::new(question, words, waiter) },
            is_erased: false,
        }
    }
}

/// Opens a query, asks the first people, and tells the user who is being asked.
pub(crate) fn open(cx: &Queries, code: Code, asker: Asker, new: NewQuery) {
    let Asker { origin, words, searches, last_expert, latest_deadline } = asker;
    let user = Team::user();
    let team = cx.rules.team(&new.team).unwrap_or(&user);
    let deadline = latest_deadline.map_or(new.deadline, |latest| latest.min(new.deadline));
    let route = Route {
        latest_deadline,
        excluded: new.excluded.clone(),
        preferred: last_expert,
        ..Route::new(team, deadline.duration_since(cx.now))
    };
    let backups: Vec<_> = new.backups.iter().filter_map(|name| cx.rules.team(name)).collect();
    let mut query = Query::new(code, origin, NewQuery { deadline, ..new }, words, route, cx.now);
    query.content.embedding = cx.answers.embedding_of(&query.question().text).cloned();
    query.content.searches = searches;
    cx.record(code, StepKind::Opened, None);
    if !query.is_for_user() && !query.origin.is_a_programs() {
        cx.people.update(query.user(), |user| user.asked(code));
    }
    let Origin { user: asked, via, .. } = query.origin.clone();
    // A nickname in a room proves nothing, so nobody there can approve.
    let is_unprovable = query.approval().is_some() && cx.rules.is_room(&asked);
    if deadline <= cx.now {
        return conclude(cx, query, Outcome::TimedOut);
    } else if !query.is_for_user() {
        [team].into_iter().chain(backups).for_each(|team| query.add_stage(team, cx.now));
    } else if cx.access.may_write_to(&asked, &via) && !is_unprovable {
        dispatch::put(cx, &mut query, team, &asked, None);
    }
    dispatch::route_and_save(cx, query);
}

/// Saves a query that has just ended, and puts this question to the same people in its place.
pub(super) fn replace(
    cx: &Queries,
    ended: Query,
    code: Code,
    question: Question,
    deadline: Timestamp,
) {
    cx.announce(&ended, NewsKind::ReplacedBy(code));
    cx.save(ended.clone());
    let Query { origin, team, relay, route, content, .. } = ended;
    let Route { stages, excluded, preferred, latest_deadline, .. } = route;
    let Content { words, searches, waiter, .. } = content;
    let backups = stages.into_iter().skip(1).map(|stage| stage.team).collect();
    let asker = Asker { origin, words, searches, last_expert: preferred, latest_deadline };
    let offered = Vec::new();
    open(
        cx,
        code,
        asker,
        NewQuery { team, backups, excluded, deadline, question, relay, waiter, offered },
    );
}

/// One of the query's timers has come.
pub(crate) fn wake(cx: &Queries, code: Code) {
    // A team that has just come to work takes its queries in the order of its line.
    let lines = cx.get(code).and_then(|query| query.route.lines).unwrap_or_default();
    lines.iter().for_each(|team| dispatch::serve_line(cx, team));

    let Some(mut query) = cx.get_open(code) else { return };
    if query.is_overdue(cx.now) {
        return conclude(cx, query, Outcome::TimedOut);
    }
    if query.claim_lapses_at().is_some_and(|at| at <= cx.now)
        && let Some(claim) = query.route.claim.clone()
    {
        actions::drop_claim(cx, &mut query, &claim.by, StepKind::ClaimLapsed);
        cx.say_about(&query, &claim.by, notice::claim_lapsed(code));
    }
    if query.remind_at().is_some_and(|at| at <= cx.now) {
        remind(cx, &mut query);
    }
    for asked in query.asked.clone() {
        let is_unseen = matches!(asked.delivery, Delivery::Console { until } if until <= cx.now);
        if is_unseen && query.counts_toward_load(&asked) {
            dispatch::put_in_chat(cx, &mut query, &asked.person);
        }
    }
    dispatch::route_and_save(cx, query);
}

/// Reminds those who have it, unless they have only just been asked.
fn remind(cx: &Queries, query: &mut Query) {
    let Some(before) = query.route.remind_before.take() else { return };
    let reminder = notice::reminder(query.code, cx.time_left(query), query.headline());
    for asked in query.asked.iter().filter(|asked| query.counts_toward_load(asked)) {
        if asked.at + before <= cx.now {
            cx.record(query.code, StepKind::Reminded, Some(&asked.person));
            cx.say_about(query, &asked.person, reminder.clone());
        }
    }
}

/// Times the query out if a response to it was sent after its deadline. A response with no stamp
/// may have waited unread while the agent stood still, so it counts as in time.
pub(crate) fn time_out_if_late(cx: &Queries, query: Query, sent: Option<Timestamp>) -> Query {
    if query.is_open() && sent.is_some_and(|sent| sent > query.deadline && query.is_overdue(sent)) {
        conclude(cx, query.clone(), Outcome::TimedOut);
        return cx.get(query.code).unwrap_or(query);
    }
    query
}

pub(crate) fn withdraw(cx: &Queries, code: Code, cause: Withdrawal) {
    if let Some(query) = cx.get_open(code) {
        conclude(cx, query, Outcome::Withdrawn { cause });
    }
}

/// Ends the query with no answer, and has its conversation go on from that outcome.
pub(super) fn conclude(cx: &Queries, mut query: Query, outcome: Outcome) {
    end(cx, &mut query, outcome);
    cx.announce(&query, NewsKind::Ended);
    cx.save(query);
}

/// Ends the query, and tells the experts who have it in their chat.
pub(super) fn end(cx: &Queries, query: &mut Query, outcome: Outcome) {
    if !query.close(outcome.clone(), cx.now) {
        return;
    }
    let last = outcome.by().last();
    match last.map(|by| query.team_of(by)).filter(|team| *team != query.team) {
        Some(team) => cx.record_for_team(query.code, StepKind::ending(&outcome), last, team),
        None => cx.record(query.code, StepKind::ending(&outcome), last),
    }
    if let Some(has_followed) = query.followed_recommendation() {
        let kind = if has_followed { StepKind::FollowedTheAi } else { StepKind::OverruledTheAi };
        cx.record(query.code, kind, last);
    }
    if !query.is_for_user() {
        query.holders().for_each(|asked| cx.people.free(&asked.person));
        cx.tell_others(query, last, &ending_for_others(query, &outcome));
    }
    user_contact::withdraw_follow_up(cx, query);
}

fn ending_for_others(query: &Query, outcome: &Outcome) -> Text {
    let code = query.code;
    let decided =
        || notice::others_decided(code, notice::names(outcome.by()), notice::outcome(outcome));
    match outcome {
        Outcome::Answered { by } => notice::others_answered(code, by),
        Outcome::Modified { by, successor: Some(successor) } => {
            notice::superseded(code, by, *successor)
        }
        Outcome::Modified { .. } => {
            Text::lines([decided()].into_iter().chain(query.edit().map(notice::changes)))
        }
        Outcome::Approved { .. } | Outcome::Rejected { .. } => decided(),
        Outcome::TimedOut if query.approval().is_some() => {
            notice::others_expired(code, query.headline())
        }
        Outcome::TimedOut => notice::others_timed_out(code, query.headline()),
        Outcome::Undeliverable | Outcome::Withdrawn { .. } => notice::others_withdrawn(code),
    }
}

/// Lets those who were asked see the transcript up to here, which is where their part in it ended.
pub(crate) fn share_transcript(cx: &Queries, code: Code, until: u64) {
    if let Some(mut query) = cx.get(code).filter(|query| query.origin.entries.end < until) {
        query.origin.entries.end = until;
        cx.save(query);
    }
}

/// Moves the query's timers, after the system's clock has been set by this much.
pub(crate) fn shift_timers(cx: &Queries, code: Code, by: SignedDuration) {
    if let Some(mut query) = cx.get(code) {
        query.shift(by);
        cx.save(query);
    }
}

/// Replaces the content of a query that has ended. Only who replied, and when, is carried over.
pub(crate) fn erase(cx: &Queries, mut query: Query) {
    let Content { question, replies, .. } = query.content;
    let (kind, urgency) = (question.kind.without_words(), question.urgency);
    let question = Question { kind, urgency, ..Question::new(cx.rules.render(&notice::erased())) };
    let blank = |Reply { id, by, at, private, taken, corrects, agent, .. }| {
        let agent = agent.map(|source: card::Source| card::Source {
            relayed: source.relayed,
            witnesses: Vec::new(),
        });
        Reply { id, by, at, text: String::new(), private, taken, corrects, agent }
    };
    query.content = Content {
        replies: replies.into_iter().map(blank).collect(),
        ..Content::new(question, String::new(), Waiter::Reply)
    };
    query.asked.iter_mut().for_each(|asked| asked.reactions.clear());
    (query.origin.entries, query.is_erased) = (0..0, true);
    cx.save(query);
}

/// Puts an erased query that has ended in the place of one that cannot be handled, so that its
/// code and its history stay.
pub(crate) fn replace_with_erased(
    cx: &Queries,
    code: Code,
    user: &Address,
    team: &str,
    opened: Timestamp,
    was_open: bool,
) {
    let origin = Origin {
        conversation: ConversationId::Chat(user.clone()),
        user: user.clone(),
        via: Vec::new(),
        entries: 0..0,
        opened_at_entry: 0,
    };
    let new = NewQuery {
        team: team.to_owned(),
        backups: Vec::new(),
        excluded: Vec::new(),
        deadline: cx.now,
        question: Question::default(),
        relay: Relay::default(),
        waiter: Waiter::Reply,
        offered: Vec::new(),
    };
    let mut query = Query::new(code, origin, new, String::new(), Route::default(), opened);
    if query.close(Outcome::Withdrawn { cause: Withdrawal::Retracted }, cx.now) && was_open {
        cx.record(code, StepKind::Withdrawn, None);
    }
    erase(cx, query);
}
