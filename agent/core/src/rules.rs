//! All that an agent's decisions depend on, besides what is stored. It comes from the config, and
//! has been checked: every name in it exists.

pub mod decision_words;
pub mod gateway;
pub mod guard;
pub mod hours;
pub mod keys;
pub mod library;
pub mod people;
pub mod push;
pub mod rota;
pub mod screen;
pub mod strategy;
pub mod team;
pub mod tool;
pub mod workflow;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use handraise_languages::Language;
use handraise_protocol::{Address, BareJid, Code, quality::Tokens};
use jiff::{SignedDuration, Timestamp};

use self::decision_words::DecisionWords;
use self::gateway::{Client, Gateway, WebChat};
use self::guard::Guard;
use self::keys::Keys;
use self::library::Library;
use self::people::PersonRules;
use self::push::PushServices;
use self::screen::{Screen, Side};
use self::team::Team;
use self::tool::Tool;
use self::workflow::{Work, Workflow};
use crate::history::StepKind;
use crate::notice::Text;
use crate::notice::wording::Notices;

#[derive(Clone, Debug)]
pub struct Rules {
    pub jid: BareJid,
    /// What the agent is called in rooms, and the rooms that it sits in.
    pub name: String,
    pub rooms: Vec<Address>,
    pub notices: Notices,
    pub prompt: String,
    /// How much of a conversation its model is shown. With none, the agent has no model.
    pub window_bytes: Option<usize>,
    /// Whether the operator lists any upload host, and whether the model or a fallback takes images.
    pub fetches_images: bool,
    pub model_takes_images: bool,
    /// The teams, tools and workflows that the model may use.
    pub teams: Vec<Team>,
    pub tools: Vec<Tool>,
    pub workflows: Vec<Workflow>,
    /// The libraries that the model may search, and whether they are searched before each of its turns.
    pub libraries: Vec<Library>,
    pub searches_first: bool,
    /// Whether the model may ask the user, and may ask for more than a plain answer.
    pub decisions: bool,
    /// Who must approve the model's replies.
    pub review: Option<Guard>,
    pub screens: Vec<Screen>,
    /// Who may read its conversations.
    pub reviewers: Vec<Address>,
    /// Whether the model may keep notes on users.
    pub remembers: bool,
    pub prices: Prices,
    pub traces: Option<Traces>,
    pub words: DecisionWords,
    /// Who may chat with it: accounts, and domains as addresses with no local part.
    pub allow: Vec<BareJid>,
    /// The agents that are believed when they name the user whom they ask for.
    pub trusted: Vec<Address>,
    pub limits: Limits,
    /// How long a take-over lasts after the expert's last message.
    pub takeover_idle: Duration,
    pub webhooks: Vec<Webhook>,
    /// With none, what people wrote is kept for ever.
    pub keep_for: Option<Duration>,
    pub min_similarity: Option<f32>,
    /// Where people reach the console, if queries are to link to it.
    pub console_url: Option<String>,
    pub gateway: Option<Gateway>,
    /// What a user is told before the reply to their first message.
    pub welcome: Option<String>,
    /// The language of anyone whose own is not known, and of what the model is shown.
    pub language: Language,
    pub people: BTreeMap<Address, PersonRules>,
    pub sends_mail: bool,
    pub push_services: PushServices,
    /// These come from the store, and the runtime fills them in.
    pub keys: Keys,
}

impl Rules {
    /// An agent with no model, teams or tools, which its own domain may chat with.
    pub fn new(jid: BareJid) -> Self {
        Self {
            allow: vec![BareJid::from(jid.domain().to_owned())],
            jid,
            name: String::new(),
            rooms: Vec::new(),
            notices: Notices::default(),
            prompt: String::new(),
            window_bytes: None,
            fetches_images: false,
            model_takes_images: false,
            teams: Vec::new(),
            tools: Vec::new(),
            workflows: Vec::new(),
            libraries: Vec::new(),
            searches_first: false,
            decisions: true,
            review: None,
            screens: Vec::new(),
            reviewers: Vec::new(),
            remembers: false,
            prices: Prices::default(),
            traces: None,
            words: DecisionWords::new(None, None),
            trusted: Vec::new(),
            limits: Limits::default(),
            takeover_idle: Duration::from_secs(10 * 60),
            webhooks: Vec::new(),
            keep_for: None,
            min_similarity: None,
            console_url: None,
            gateway: None,
            welcome: None,
            language: Language::ENGLISH,
            people: BTreeMap::new(),
            sends_mail: false,
            push_services: PushServices::default(),
            keys: Keys::default(),
        }
    }

    pub fn address(&self) -> Address {
        self.jid.clone().into()
    }

    pub fn clients(&self) -> impl Iterator<Item = &Client> {
        self.gateway.iter().flat_map(|gateway| &gateway.clients)
    }

    pub fn client(&self, address: &Address) -> Option<&Client> {
        self.clients().find(|client| client.address == *address)
    }

    pub fn web_chat(&self) -> Option<WebChat> {
        self.gateway.as_ref()?.web_chat
    }

    pub fn limits_of(&self, user: &Address) -> Limits {
        self.client(user).map_or(self.limits, |client| client.limits)
    }

    /// The names of all that events are posted to: webhooks, clients with a callback, and the
    /// collector of traces.
    pub fn endpoints(&self) -> impl Iterator<Item = &str> {
        let callbacks = self.clients().filter(|client| client.has_callback);
        let webhooks = self.webhooks.iter().map(|webhook| webhook.name.as_str());
        let callbacks = callbacks.map(|client| client.address.as_str());
        webhooks.chain(callbacks).chain(self.traces.map(|_| Traces::ENDPOINT))
    }

    /// The team under whose name alone this person appears to users, if there is one.
    pub fn team_that_hides(&self, person: &Address) -> Option<&Team> {
        self.all_teams().find(|team| team.hides_names && team.members.contains(person))
    }

    /// What a model is told of people's doings, without the addresses that it must not repeat.
    pub fn without_hidden_names(&self, text: String) -> String {
        let hidden =
            self.all_teams().filter(|team| team.hides_names).flat_map(|team| &team.members);
        hidden.fold(text, |text, member| text.replace(member.as_str(), "someone"))
    }

    /// The address at which a member is mailed, if mail is set up.
    pub fn email_of(&self, member: &Address) -> Option<&String> {
        self.people.get(member)?.email.as_ref().filter(|_| self.sends_mail)
    }

    /// The link that opens a query in the console.
    pub fn console_link(&self, query: Code) -> Option<String> {
        Some(format!("{}#{}/{query}", self.console_url.as_ref()?, self.jid))
    }

    pub fn has_model(&self) -> bool {
        self.window_bytes.is_some()
    }

    /// Whether the model may put a query to the user. It may not if its replies are reviewed or
    /// screened, since a question would be a way round that.
    pub fn asks_user(&self) -> bool {
        self.decisions && self.review.is_none() && !self.may_stop(Side::Reply)
    }

    /// Whether any screen may keep a text of this side from its reader.
    pub fn may_stop(&self, side: Side) -> bool {
        self.screens.iter().any(|screen| screen.stops(side))
    }

    /// Puts a text into this agent's words, for where it is stored or shown to the model.
    pub fn render(&self, text: &Text) -> String {
        self.notices.render(text, self.language)
    }

    fn steps(&self) -> impl Iterator<Item = &Work> {
        self.workflows.iter().flat_map(|workflow| &workflow.steps).map(|step| &step.work)
    }

    /// The model's tools, and those that only a workflow uses.
    pub fn all_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().chain(self.steps().filter_map(|work| match work {
            Work::Tool { tool, .. } => Some(tool),
            _ => None,
        }))
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.all_tools().find(|tool| tool.name == name)
    }

    /// Each team once, including those that only approve or only back others up.
    pub fn all_teams(&self) -> impl Iterator<Item = &Team> {
        let gates = self.steps().filter_map(|work| match work {
            Work::Gate(gate) => Some(&gate.guard),
            _ => None,
        });
        let guards = self.all_tools().flat_map(|tool| &tool.guard).chain(gates).chain(&self.review);
        let guards = guards.chain(self.screens.iter().flat_map(|screen| &screen.guard));
        let mut next: VecDeque<_> =
            self.teams.iter().chain(guards.map(|guard| &guard.by)).collect();
        let mut known = vec![Team::USER];
        std::iter::from_fn(move || {
            let team = std::iter::from_fn(|| next.pop_front())
                .find(|team| !known.contains(&&*team.name))?;
            known.push(&team.name);
            next.extend(team.backups.values().map(|backup| &*backup.team));
            Some(team)
        })
    }

    pub fn team(&self, name: &str) -> Option<&Team> {
        self.all_teams().find(|team| team.name == name)
    }

    /// Everyone who is on any team.
    pub fn members(&self) -> BTreeSet<&Address> {
        self.all_teams().flat_map(|team| &team.members).collect()
    }

    pub fn is_room(&self, peer: &Address) -> bool {
        self.rooms.contains(peer)
    }
}

/// What a million tokens of input and of output cost, by the model's name.
#[derive(Clone, Debug, Default)]
pub struct Prices(pub BTreeMap<String, (f64, f64)>);

impl Prices {
    pub fn add_costs(&self, tokens: &mut [Tokens]) {
        for Tokens { model, input, output, cost, .. } in tokens {
            *cost =
                self.0.get(model).map(|own| (*input as f64 * own.0 + *output as f64 * own.1) / 1e6);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Traces {
    /// Whether spans hold what users, the model and tools wrote.
    pub with_text: bool,
}

impl Traces {
    /// The name of their outbox, which no webhook can have.
    pub const ENDPOINT: &str = "traces:otlp";
}

/// The limits for each user.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub messages_per_minute: u32,
    pub open_queries: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { messages_per_minute: 60, open_queries: 20 }
    }
}

/// Which steps of which queries a webhook is told. Its address and key are the runtime's.
#[derive(Clone, Debug)]
pub struct Webhook {
    pub name: String,
    /// With none, all events and all teams.
    pub events: Option<Vec<StepKind>>,
    pub teams: Option<Vec<String>>,
    /// Whether it gets a line of text, as the incoming webhooks of Slack and Mattermost take it.
    pub is_for_chat: bool,
}

/// A length of time from the config, in the form that can be added to a time.
pub fn signed(time: Duration) -> SignedDuration {
    time.try_into().unwrap_or(SignedDuration::MAX)
}

/// Moves a timer, after the system's clock has been set by this much.
pub fn shift(time: &mut Timestamp, by: SignedDuration) {
    *time = time.saturating_add(by).unwrap_or(*time);
}
