//! A team: its members, when they work, how they are picked and who backs them up.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use handraise_protocol::Address;
use handraise_protocol::card::{Relay, Urgency};

use super::{hours::Hours, rota::Rota, strategy::Strategy};

#[derive(Clone, Debug)]
pub struct Team {
    pub name: String,
    pub description: Option<String>,
    pub members: Vec<Address>,
    /// Who may see its queue and its measures, and reassign its queries.
    pub leads: Vec<Address>,
    /// Whether its members see more of a conversation than the user's last words.
    pub sees_conversation: bool,
    /// Whether users see only the team's name, and not who of it answered.
    pub hides_names: bool,
    /// Whether the model is offered the team's saved answers. Members always see them.
    pub offers_saved: bool,
    /// The libraries that its members may search, beside those of the agent that asks.
    pub libraries: Vec<String>,
    pub timeout: Duration,
    pub relay: Relay,
    pub tool_name: String,
    pub tool_description: Option<String>,
    pub strategy: Strategy,
    /// The most open queries that one member is given.
    pub max_open: Option<usize>,
    /// Each member's working hours. A member with no entry is always at work.
    pub hours: BTreeMap<Address, Hours>,
    /// With one, only whoever is on call is asked.
    pub rota: Option<Rota>,
    /// How long a member may leave a query unseen before they are mailed. With none, nobody is.
    pub email_after: Option<Duration>,
    /// Whether a mail's link needs a sign-in. With none, only that of an approval does.
    pub email_needs_sign_in: Option<bool>,
    /// How often an urgent query is repeated until someone has seen it. Zero turns that off.
    pub repeat_every: Duration,
    pub users_mark_urgent: bool,
    /// The backup team for each urgency. A team owns its backups, so they cannot form a cycle.
    pub backups: BTreeMap<Urgency, Backup>,
    /// This wait and the next two have defaults that depend on each query's timeout.
    pub next_after: Option<Duration>,
    pub claim_for: Option<Duration>,
    /// How long before the deadline a reminder is sent. Zero turns it off.
    pub remind_before: Option<Duration>,
    /// The response time that it aims for.
    pub target: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Backup {
    pub team: Arc<Team>,
    pub after: Option<Duration>,
}

impl Team {
    pub const USER: &str = "user";

    /// The built-in team that stands for each conversation's own user.
    pub fn user() -> Self {
        let timeout = Duration::from_secs(60 * 60);
        Self { tool_name: "ask_user".to_owned(), timeout, ..Self::new(Self::USER, Vec::new()) }
    }

    pub fn new(name: &str, members: Vec<Address>) -> Self {
        Self {
            name: name.to_owned(),
            description: None,
            members,
            leads: Vec::new(),
            sees_conversation: true,
            hides_names: false,
            offers_saved: true,
            libraries: Vec::new(),
            timeout: Duration::from_secs(5 * 60),
            relay: Relay::default(),
            tool_name: format!("ask_{name}_expert"),
            tool_description: None,
            strategy: Strategy::default(),
            max_open: None,
            hours: BTreeMap::new(),
            rota: None,
            email_after: None,
            email_needs_sign_in: None,
            repeat_every: Duration::from_secs(2 * 60),
            users_mark_urgent: false,
            backups: BTreeMap::new(),
            next_after: None,
            claim_for: None,
            remind_before: None,
            target: None,
        }
    }

    /// This team, and then each that a query of this urgency can escalate to.
    pub fn chain(&self, urgency: Urgency) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), move |team| Some(&*team.backups.get(&urgency)?.team))
    }
}
