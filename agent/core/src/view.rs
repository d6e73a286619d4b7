//! What a console, a program or a visitor is shown. Nothing is changed in this part, each result fits one
//! stanza, and each has only what that person may see.

pub mod detail;
pub mod draft;
pub mod images;
pub mod lead;
pub mod lists;
pub mod measures;
pub mod prospects;
pub mod reviews;
pub mod tickets;
pub mod web_chat;

use handraise_protocol::{Address, Code, console, measures::Measures};
use jiff::Timestamp;

use self::measures::Scope;
use self::reviews::ReviewRecords;
use self::web_chat::ChatRecords;
use crate::access::Access;
use crate::conversation::conversations::Conversations;
use crate::gaps::GapRecords;
use crate::notice::Text;
use crate::person::{addressing::Medium, people::People};
use crate::query::actions;
use crate::query::queries::{Place, Queries};
use crate::rules::Rules;
use crate::rules::team::Team;
use crate::saved::SavedAnswers;
use crate::takeover::Takeovers;

/// A result, or the condition of an error.
pub(crate) type Served<T> = Result<T, &'static str>;

/// The most members that are named in one result.
const ROSTER: usize = 500;

/// The look-ups that go through many rows.
pub trait ReportRecords: GapRecords + ChatRecords + ReviewRecords {
    /// Goes through so many of a person's ended queries, the latest first. Gives those that may hold
    /// all these words, which are in lower case and have no accents, and where it stopped if that was not the end.
    fn search_ended(
        &self,
        person: &Address,
        after: Option<Place>,
        words: &[&str],
        most: usize,
    ) -> (Vec<Code>, Option<Place>);
    /// The open queries that this team has or has had, the most urgent first.
    fn open_with(&self, team: &str, limit: usize) -> Vec<Code>;
    /// It counts the queries of every agent in the store, since they share their teams.
    fn measure(&self, scope: &Scope, now: Timestamp) -> Measures;
}

/// Someone who is looking, and the parts that they may be shown something of.
pub(crate) struct Viewer<'a> {
    pub person: &'a Address,
    pub rules: &'a Rules,
    pub access: Access<'a>,
    pub now: Timestamp,
    pub people: &'a People<'a>,
    pub takeovers: &'a Takeovers<'a>,
    pub answers: &'a SavedAnswers<'a>,
    pub queries: &'a Queries<'a>,
    pub conversations: &'a Conversations<'a>,
    pub records: &'a dyn ReportRecords,
}

impl Viewer<'_> {
    fn render(&self, text: Text) -> String {
        self.people.render(self.person, Medium::Page, text)
    }
}

/// Each team that has anyone who may be handed a query, with those of them who are at work.
fn rosters(
    cx: &Viewer,
    teams: Vec<&Team>,
    may_have: impl Fn(&Address) -> bool,
) -> Vec<console::Roster> {
    let share = ROSTER / teams.len().max(1);
    let roster = |team: &Team| {
        let members = team.members.iter().filter(|member| may_have(member)).take(share);
        let at_work = members.filter(|member| actions::is_at_work(cx.queries, team, member));
        console::Roster { team: team.name.clone(), members: at_work.cloned().collect() }
    };
    teams
        .into_iter()
        .filter(|team| team.members.iter().any(&may_have))
        .take(ROSTER)
        .map(roster)
        .collect()
}
