//! What the strategy `learning` expects of each member, from the team's latest queries.
//!
//! A member's speed is their answers for each second in which they had a query. So the time that they
//! were silent counts too, until someone else answered. That speed is then adjusted by how they did at
//! this hour and on similar questions. With little to go on, each estimate stays near the broader one.

use handraise_protocol::{Address, Code};
use handraise_search::Topic;
use jiff::{SignedDuration, Timestamp};

use super::Query;
use super::route::{Asked, Delivery};
use crate::history::Reason;

/// How many of a team's queries are learnt from, and how old they may be when they are read.
pub const PRECEDENTS: usize = 500;
pub const OLDEST: SignedDuration = SignedDuration::from_hours(90 * 24);
/// How many answers the broader estimate counts as. The hour matters less than the rest, and so
/// takes more evidence.
const PRIOR: f64 = 2.0;
const PRIOR_FOR_HOUR: f64 = 10.0;
/// A member who is new is taken to be this much quicker than their team, so that they are tried.
const OPTIMISM: f64 = 1.5;
/// How much longer each query that a member already has makes them take.
const LOAD_COST: f64 = 0.7;
/// Those who are expected to take no more than this many times as long as the quickest take turns.
const AS_GOOD: f64 = 1.2;
/// How many times their expected time a member has before the next is asked.
const PATIENCE: f64 = 1.2;
/// Someone whose client reports it has this many times their usual time to see a query.
const PATIENCE_UNSEEN: f64 = 2.5;
/// With fewer queries than this, little is known of someone.
const FEW: usize = 5;

/// A query that has ended, as far as routing learns from it.
#[derive(Clone)]
pub struct Precedent {
    code: Code,
    topic: Topic,
    attempts: Vec<Attempt>,
}

/// One member's part in it. Times are in seconds.
#[derive(Clone)]
struct Attempt {
    member: Address,
    /// The hour of the day, in UTC.
    hour: i64,
    /// How long they had it, less what their other queries explain.
    held: f64,
    has_answered: bool,
    seen_after: Option<f64>,
}

fn hour_of(time: Timestamp) -> i64 {
    time.as_second() / 3600 % 24
}

fn slowdown(load: usize) -> f64 {
    1.0 + LOAD_COST * load as f64
}

fn topic_of(query: &Query) -> Topic {
    Topic::new(&query.question().text, query.content.embedding.clone())
}

impl Precedent {
    pub fn of(query: &Query) -> Self {
        let span = query.route.span.as_secs_f64();
        let attempt = |asked: &Asked| {
            let after =
                |at: Timestamp| at.duration_since(asked.at).as_secs_f64().clamp(0.0, span.max(0.0));
            let own = query.replies().iter().find(|reply| reply.by == asked.person);
            let held = match (own, query.end()) {
                (Some(reply), _) => after(reply.at),
                // Passing says as much as staying silent to the end.
                _ if asked.has_passed() => span,
                (None, end) => after(end.map_or(asked.at, |end| end.at)),
            };
            Attempt {
                member: asked.person.clone(),
                hour: hour_of(asked.at),
                held: held / slowdown(asked.load),
                has_answered: own.is_some(),
                seen_after: asked.seen.map(after),
            }
        };
        let reached = query
            .asked
            .iter()
            .filter(|own| !matches!(own.delivery, Delivery::Bounced | Delivery::Revoked));
        let topic = if query.is_erased { Topic::default() } else { topic_of(query) };
        Self { code: query.code, topic, attempts: reached.map(attempt).collect() }
    }
}

/// Adds a query that has ended, or has changed since. One that is erased only loses its topic.
pub fn add(precedents: &mut Vec<Precedent>, query: &Query) {
    match precedents.iter_mut().rfind(|own| own.code == query.code) {
        Some(known) => *known = Precedent::of(query),
        None if query.is_erased => {}
        None => crate::push_latest(precedents, Precedent::of(query), PRECEDENTS),
    }
}

/// Answers, and the seconds that it took to get them.
#[derive(Clone, Copy, Default)]
struct Count {
    answers: f64,
    seconds: f64,
}

impl Count {
    fn add(&mut self, attempt: &Attempt) {
        self.answers += f64::from(u8::from(attempt.has_answered));
        self.seconds += attempt.held;
    }

    /// The seconds for each answer, drawn toward a broader estimate.
    fn pace(self, broader: f64, prior: f64) -> f64 {
        (self.seconds + prior * broader) / (self.answers + prior)
    }
}

#[derive(Clone, Default)]
struct Record {
    queries: usize,
    all: Count,
    at_this_hour: Count,
    on_this_topic: Count,
    /// The seconds until they saw each query that they answered, if their client said so.
    seen_after: Vec<f64>,
}

/// What is expected of one member for one query. Times are in seconds.
pub(super) struct Forecast {
    usual: f64,
    /// How many times as long they take, for each of [`FACTORS`].
    factors: [f64; 3],
    is_new: bool,
    /// How long they take to see a query, if their client nearly always says when they have.
    seeing: Option<f64>,
}

/// What to say of a choice that one of the factors decided.
const FACTORS: [Reason; 3] = [Reason::SimilarQuestions, Reason::LessBusy, Reason::QuickAtThisHour];

/// Each member comes with the number of other queries that they have.
pub(super) fn forecasts(
    precedents: &[Precedent],
    query: &Query,
    members: &[(&Address, usize)],
    now: Timestamp,
) -> Vec<Forecast> {
    let (topic, hour) = (topic_of(query), hour_of(now));
    let places: std::collections::HashMap<_, _> =
        members.iter().map(|(member, _)| *member).zip(0..).collect();
    let (mut team, mut records) = (Count::default(), vec![Record::default(); members.len()]);
    for precedent in precedents {
        let is_alike = topic.is_like(&precedent.topic);
        for attempt in &precedent.attempts {
            team.add(attempt);
            let Some(record) = places.get(&attempt.member).map(|at: &usize| &mut records[*at])
            else {
                continue;
            };
            record.queries += 1;
            record.all.add(attempt);
            if matches!((attempt.hour - hour).rem_euclid(24), 23 | 0 | 1) {
                record.at_this_hour.add(attempt);
            }
            if is_alike {
                record.on_this_topic.add(attempt);
            }
            record.seen_after.extend(attempt.seen_after.filter(|_| attempt.has_answered));
        }
    }
    let of_team = team.pace(query.route.span.as_secs_f64() / 4.0, PRIOR);
    let forecast = |(record, (_, load)): (Record, &(&Address, usize))| {
        let (usual, seen) =
            (record.all.pace(of_team / OPTIMISM, PRIOR).max(1.0), record.seen_after.len());
        let reports_seeing = seen >= FEW && seen as f64 >= 0.9 * record.all.answers;
        Forecast {
            usual,
            factors: [
                record.on_this_topic.pace(usual, PRIOR) / usual,
                slowdown(*load),
                record.at_this_hour.pace(usual, PRIOR_FOR_HOUR) / usual,
            ],
            is_new: record.queries < FEW,
            seeing: reports_seeing.then(|| record.seen_after.iter().sum::<f64>() / seen as f64),
        }
    };
    records.into_iter().zip(members).map(forecast).collect()
}

impl Forecast {
    /// How long they are expected to take.
    pub fn seconds(&self) -> f64 {
        self.usual * self.factors.iter().product::<f64>()
    }

    /// How long from now they have before the next member is asked.
    pub fn patience(&self, has_seen: bool) -> SignedDuration {
        let whole = PATIENCE * self.seconds();
        let seconds = match self.seeing {
            Some(seeing) if has_seen => whole - seeing,
            Some(seeing) => whole.min(PATIENCE_UNSEEN * seeing),
            None => whole,
        };
        SignedDuration::from_secs(seconds as i64)
    }
}

/// Picks from members who are in the order of their turns. Gives the position of the pick, and why.
pub(super) fn choose(forecasts: &[Forecast]) -> (usize, Reason) {
    let first_good = |seconds: &dyn Fn(&Forecast) -> f64| {
        let least = forecasts.iter().map(seconds).fold(f64::INFINITY, f64::min);
        forecasts.iter().position(|own| seconds(own) <= AS_GOOD * least).unwrap_or(0)
    };
    let chosen = first_good(&Forecast::seconds);
    let own = &forecasts[chosen];
    let has_decided =
        |factor: &usize| first_good(&|own| own.seconds() / own.factors[*factor]) != chosen;
    let reason = match (0..FACTORS.len()).find(has_decided) {
        _ if forecasts.len() == 1 => Reason::OnlyOne,
        _ if own.is_new => Reason::New,
        _ if forecasts.iter().any(|other| other.seconds() < own.seconds()) => Reason::Turn,
        Some(factor) => FACTORS[factor],
        None => Reason::Quickest,
    };
    (chosen, reason)
}
