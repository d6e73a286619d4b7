//! A week at a help desk, on the real engine with made-up people. docs/reference/routing.md gives the
//! assumptions and the table, and this keeps that table true.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use fastrand::Rng;
use handraise_core::rules::hours;
use handraise_protocol::card::Taken;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use super::story::*;

const QUERIES: usize = 2_000;
/// Each expert's hours in UTC, and the median seconds that they take to notice a query and to
/// write an answer. The last two are on call.
const EXPERTS: [(&str, f64, f64); 10] = [
    ("Mon-Fri 9-17", 20.0, 40.0),
    ("Mon-Fri 9-17", 60.0, 60.0),
    ("Mon-Fri 8-16", 30.0, 90.0),
    ("Mon-Fri 7-15", 120.0, 50.0),
    ("Mon-Fri 12-20", 40.0, 45.0),
    ("Mon-Thu 10-18", 180.0, 70.0),
    ("Wed-Sun 9-17", 45.0, 60.0),
    ("Tue-Sat 14-22", 90.0, 40.0),
    ("daily 6-14", 60.0, 60.0),
    ("daily 14-23", 60.0, 60.0),
];
const MEETINGS: f64 = 0.2;
const MISSED: f64 = 0.1;
/// In the week with topics, a question has three of one topic's words, and two of the common ones.
const TOPICS: [&str; 5] = [
    "vpn tunnel gateway certificate wifi firewall proxy latency",
    "invoice refund payment discount tax receipt currency subscription",
    "password login account lockout token permission role directory",
    "printer toner scanner laptop monitor battery keyboard dock",
    "shipment parcel courier customs warehouse tracking pallet label",
];
const COMMON_WORDS: &str =
    "problem today customer urgent again broken wrong office team missing change new";
/// The median seconds in which someone passes on a question that they know nothing about.
const PASSING: f64 = 10.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Happens {
    /// They say whether they are at work, and whether in a meeting.
    Presence(usize),
    Question(usize),
    Notices(usize, Code),
    Answers(usize, Code),
    Passes(usize, Code),
}

struct Week {
    desk: Story,
    start: Timestamp,
    agenda: BTreeSet<(Timestamp, Happens)>,
    /// Each query's number, which seeds how each expert treats it whatever the set-up.
    numbers: BTreeMap<Code, usize>,
    free_at: [Timestamp; 10],
    shown: [&'static str; 10],
    interruptions: [usize; 10],
    has_topics: bool,
}

fn address(expert: usize) -> String {
    format!("expert{expert}@example.org")
}

fn hours_of(expert: usize) -> hours::Hours {
    let shifts = hours::shifts(EXPERTS[expert].0).unwrap();
    hours::Hours { zone: TimeZone::UTC, shifts, holidays: Vec::new() }
}

fn team(name: &str, experts: std::ops::Range<usize>) -> Team {
    Team::new(name, experts.map(|expert| jid(&address(expert))).collect())
}

/// Eight experts who escalate to the other two.
fn routed(strategy: Strategy) -> Team {
    let routed = |name, experts: std::ops::Range<usize>| {
        let hours =
            experts.clone().map(|expert| (jid(&address(expert)), hours_of(expert))).collect();
        let next_after = (strategy != Strategy::Learning).then(|| seconds(60).unsigned_abs());
        Team { strategy, next_after, hours, ..team(name, experts) }
    };
    let backup =
        Backup { team: routed("oncall", 8..10).into(), after: Some(minutes(2).unsigned_abs()) };
    Team { backups: [(Urgency::Normal, backup)].into(), ..routed("desk", 0..8) }
}

/// `WEEK` names another week than the documented one, with the same people.
static WEEK: LazyLock<u64> =
    LazyLock::new(|| std::env::var("WEEK").map_or(0, |week| week.parse().unwrap()));

/// Dice that depend on nothing but what they are thrown for.
fn dice(purpose: u64, first: usize, second: usize) -> Rng {
    let mut dice =
        Rng::with_seed(*WEEK << 56 | purpose << 48 | (first as u64) << 24 | second as u64);
    Rng::with_seed(dice.u64(..))
}

fn topic_of(number: usize) -> usize {
    dice(5, number, 0).usize(..TOPICS.len())
}

/// Each of the eight knows three of the five topics, and the two on call know all.
fn knows(expert: usize, topic: usize) -> bool {
    expert >= 8 || (topic + 2 * expert) % TOPICS.len() < 3
}

fn question_on_a_topic(number: usize) -> String {
    let dice = &mut dice(6, number, 0);
    let mut words = dice.choose_multiple(TOPICS[topic_of(number)].split(' '), 3);
    words.extend(dice.choose_multiple(COMMON_WORDS.split(' '), 2));
    dice.shuffle(&mut words);
    format!("What about {}?", words.join(" "))
}

/// Log-normal, with a sigma of 0.8.
fn around(median: f64, dice: &mut Rng) -> SignedDuration {
    let normal: f64 = (0..12).map(|_| dice.f64()).sum::<f64>() - 6.0;
    seconds((median * (0.8 * normal).exp()).ceil() as i64)
}

impl Week {
    fn new(team: Team, has_topics: bool) -> Self {
        let start: Timestamp = "2027-01-04T00:00:00Z".parse().unwrap();
        let desk = Story::with(|desk| {
            (desk.now, desk.window, desk.rules.teams) = (start, None, vec![team])
        });
        let questions = (0..QUERIES).map(|number| {
            let dice = &mut dice(0, number, 0);
            let (days, hours) = if dice.f64() < 0.85 { (0..5, 8..18) } else { (0..7, 0..24) };
            let hour = 24 * dice.i64(days) + dice.i64(hours);
            (start + seconds(3600 * hour + dice.i64(0..3600)), Happens::Question(number))
        });
        let half_hours = (0..8 * 48).map(|n| start + minutes(30 * n));
        let presence =
            half_hours.flat_map(|at| (0..10).map(move |expert| (at, Happens::Presence(expert))));
        let agenda = questions.chain(presence).collect();
        Self {
            desk,
            start,
            agenda,
            numbers: BTreeMap::new(),
            free_at: [start; 10],
            shown: [""; 10],
            interruptions: [0; 10],
            has_topics,
        }
    }

    fn show(&self, expert: usize, at: Timestamp) -> &'static str {
        let half_hour = at.duration_since(self.start).as_mins() as usize / 30;
        match hours_of(expert).opening(at) == Some(at) {
            false => "offline",
            true if dice(1, expert, half_hour).f64() < MEETINGS => "away",
            true => "available",
        }
    }

    /// The agenda ends a day after the last question. The engine always has a timer of its own,
    /// so its timers cannot say when the week is over.
    fn run(mut self) -> String {
        while let Some(&(next, _)) = self.agenda.first() {
            let at = self.desk.wake_at.map_or(next, |timer| timer.min(next));
            self.desk.wait(at.duration_since(self.desk.now).max(SignedDuration::ZERO));
            if at == next {
                let (_, what) = self.agenda.pop_first().unwrap();
                self.happen(what);
            }
            self.read_chats();
        }
        self.row()
    }

    fn happen(&mut self, what: Happens) {
        let now = self.desk.now;
        match what {
            Happens::Presence(expert) => {
                let show = self.show(expert, now);
                if std::mem::replace(&mut self.shown[expert], show) != show {
                    self.desk.shows(&address(expert), show);
                }
            }
            Happens::Question(number) => {
                let user = format!("user{number}@example.org");
                let question = self.has_topics.then(|| question_on_a_topic(number));
                self.desk.writes(&user, question.as_deref().unwrap_or("Is it down?"));
                self.numbers.insert(self.desk.open(&user)[0], number);
            }
            Happens::Notices(expert, _) if self.show(expert, now) != "available" => {}
            Happens::Notices(expert, _) if self.free_at[expert] > now => {
                self.agenda.insert((self.free_at[expert], what));
            }
            Happens::Notices(expert, code) => {
                if self.desk.query(code).is_open() {
                    let number = self.numbers[&code];
                    let (median, then) = match self.has_topics && !knows(expert, topic_of(number)) {
                        true => (PASSING, Happens::Passes(expert, code)),
                        false => (EXPERTS[expert].2, Happens::Answers(expert, code)),
                    };
                    self.free_at[expert] = now + around(median, &mut dice(3, expert, number));
                    self.agenda.insert((self.free_at[expert], then));
                }
            }
            Happens::Passes(expert, code) => {
                drop(self.desk.answers(&address(expert), code, "!pass"))
            }
            Happens::Answers(expert, code) => {
                drop(self.desk.answers(&address(expert), code, "Yes."))
            }
        }
    }

    /// A query and a reminder each interrupt, and each may be noticed.
    fn read_chats(&mut self) {
        for (expert, (_, noticing, _)) in EXPERTS.into_iter().enumerate() {
            for body in self.desk.reads(&address(expert)) {
                let Some(rest) =
                    body.strip_prefix("[Query ").or(body.strip_prefix("Reminder: query "))
                else {
                    continue;
                };
                let code = rest[..8].parse().unwrap();
                let dice = &mut dice(
                    if body.starts_with('[') { 2 } else { 4 },
                    expert,
                    self.numbers[&code],
                );
                self.interruptions[expert] += 1;
                if dice.f64() >= MISSED {
                    self.agenda.insert((
                        self.desk.now + around(noticing, dice),
                        Happens::Notices(expert, code),
                    ));
                }
            }
        }
    }

    fn row(mut self) -> String {
        let answered = self.numbers.keys().filter_map(|code| {
            let query = self.desk.query(*code);
            let answer = query.replies().iter().find(|reply| reply.taken == Taken::Answer)?;
            Some(answer.at.duration_since(query.opened()).as_secs())
        });
        let mut waits: Vec<_> = answered.collect();
        waits.sort_unstable();
        let share = |count: usize| 100.0 * count as f64 / QUERIES as f64;
        let interruptions = self.interruptions.iter().sum::<usize>() as f64;
        format!(
            "{:.0}% | {:.0}% | {} s | {:.1} | {:.0}% |",
            share(waits.len()),
            share(waits.partition_point(|wait| *wait <= 300)),
            waits[waits.len() / 2],
            interruptions / waits.len() as f64,
            100.0 * self.interruptions.into_iter().max().unwrap() as f64 / interruptions
        )
    }
}

#[track_caller]
fn assert_documented(name: &str, week: Week) {
    let row = format!("| {name} | {}", week.run());
    println!("{row}");
    let docs = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/reference/routing.md"
    ));
    let is_documented = *WEEK != 0 || docs.unwrap_or_default().contains(&row);
    assert!(is_documented, "docs/reference/routing.md should say: {row}");
}

#[test]
fn one_fixed_expert() {
    assert_documented("one fixed expert", Week::new(team("desk", 0..1), false));
}

#[test]
fn asking_everyone() {
    assert_documented("asking everyone", Week::new(team("desk", 0..10), false));
}

#[test]
fn least_busy() {
    assert_documented("`least_busy`", Week::new(routed(Strategy::LeastBusy), false));
}

#[test]
fn learning() {
    assert_documented("`learning`", Week::new(routed(Strategy::Learning), false));
}

#[test]
fn everyone_with_topics() {
    assert_documented("asking everyone", Week::new(team("desk", 0..10), true));
}

#[test]
fn least_busy_with_topics() {
    assert_documented("`least_busy`", Week::new(routed(Strategy::LeastBusy), true));
}

#[test]
fn learning_with_topics() {
    assert_documented("`learning`", Week::new(routed(Strategy::Learning), true));
}
