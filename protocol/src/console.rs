//! What a console and an agent say to each other: requests with their responses, and pushes.

use std::{collections::BTreeMap, time::Duration};

use crate::Address;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Code;
use crate::card::{Card, HistoryItem, Urgency, Verb};
use crate::document::Search;
use crate::gaps::{Gaps, Settlement};
use crate::image::{ImagePiece, LineImage};
use crate::link::{LinkPage, LinkStep};
use crate::measures::Measures;
use crate::quality::{ConversationPage, Quality, ReviewedConversation};
use crate::saved::{Phrased, Rephrasing, Reuse, Saved, SavedPage, Wording};
use crate::text::escaped_size;
use crate::ticket::{Refusal, SavedAnswer, TeamTool, Ticket};
use crate::web_chat::{ChatUpdate, Visit};

/// How long a subscription lasts unless it is renewed.
pub const LEASE: Duration = Duration::from_secs(90);

shared! {
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Request {
        /// Starts or renews pushes to the sender's resource. Returns [`Subscribed`].
        Subscribe,
        /// Returns a [`Page`] of the sender's open queries, newest first.
        List { after: Option<String> },
        /// Returns a [`Page`] of the sender's ended queries that contain all these words, latest
        /// first.
        Search { text: String, team: Option<String>, kind: Option<String>, after: Option<String> },
        Card { code: Code },
        Detail { code: Code },
        /// Searches the libraries that the sender has for this query. Returns a [`Search`] for each.
        Documents { code: Code, text: String },
        /// Returns an [`ImagePiece`]: up to `length` bytes of an image in the query's conversation.
        Image {
            code: Code,
            #[cfg_attr(feature = "typescript", ts(type = "number"))]
            id: u64,
            offset: usize,
            length: usize,
        },
        /// Reports that a person has seen this query.
        Seen { code: Code },
        /// Acts on a query. `text` is what would follow the command in a chat. Returns [`Acted`].
        Act { code: Code, verb: Verb, text: String },
        /// Marks the sender as away or back. Returns [`Acted`].
        Away { away: bool },
        /// Puts the sender on call for the rest of the team's shift. Returns [`Acted`].
        Cover { team: String },
        /// Reports the language of the sender's browser, or one that they have chosen.
        Language { language: String, is_chosen: bool },
        /// Returns the names of members and leads, by address.
        Names,
        /// Starts or ends the pushes to a browser. Returns [`Acted`].
        Device { subscription: PushSubscription, is_wanted: bool },
        /// Leaves a note that only colleagues see. Returns [`Acted`].
        Comment { code: Code, text: String },
        /// Has the model draft an answer, which goes to nobody but the sender. Returns [`Acted`],
        /// with the draft as `told`.
        Draft { code: Code },
        /// Returns a team's [`Board`]. Only its leads may ask.
        Board { team: String },
        /// Returns a team's measures. Only its leads may ask.
        Measure {
            team: String,
            #[cfg_attr(feature = "typescript", ts(type = "string"))]
            since: Timestamp,
        },
        Reuse {
            team: String,
            #[cfg_attr(feature = "typescript", ts(type = "string"))]
            since: Timestamp,
        },
        /// Returns the agent's [`Quality`]. Only a lead of this team may ask.
        Quality {
            team: String,
            #[cfg_attr(feature = "typescript", ts(type = "string"))]
            since: Timestamp,
        },
        /// Returns a [`ConversationPage`]. This and the next two are for the agent's reviewers.
        Conversations { skip: usize },
        /// Returns a [`ReviewedConversation`], and records that the sender has read it.
        Conversation { id: String },
        /// Sends its user a correction. The same `key` sends it once. Returns [`Acted`].
        Correct { id: String, key: String, text: String },
        /// Returns a team's [`Gaps`]. Only its leads may ask.
        Gaps {
            team: String,
            #[cfg_attr(feature = "typescript", ts(type = "string"))]
            since: Timestamp,
        },
        /// A lead decides on the queries of a gap or a review. Returns [`Acted`].
        Settle { team: String, queries: Vec<Code>, settlement: Settlement },
        /// Returns one saved answer with its phrasings.
        Phrased { id: Code },
        /// Returns some of a team's saved answers to a member, the newest or the most similar first.
        #[serde(rename = "shelf")]
        SavedAnswers { team: String, text: String, skip: usize },
        /// Saves an answer to a query. Returns [`Acted`].
        SaveFrom { code: Code, wording: Wording },
        /// Saves a new answer, or edits the phrasing with this id. With `phrasings`, the answer is
        /// edited under all of its phrasings. With `replaces`, it is refused unless that is still the
        /// answer's `saved_at`. Returns [`Acted`].
        Save {
            team: String,
            id: Option<Code>,
            wording: Wording,
            phrasings: Option<Rephrasing>,
            #[cfg_attr(feature = "typescript", ts(type = "string | null"))]
            replaces: Option<Timestamp>,
        },
        /// Retires one phrasing.
        Retire { id: Code },
        /// Retires the answer that has this phrasing, with all of its phrasings. Returns [`Acted`].
        RetireAnswer { id: Code },
        /// Returns the agent's teams. This and the requests below are for programs, and each returns
        /// `{"Ok": …}` or `{"Err": why}`.
        Teams,
        /// Returns the team's saved answers that are close to a question.
        FindSaved { team: String, question: String },
        /// Opens a query, and returns its ticket, as the next three do. `arguments` is the JSON that
        /// the team's tool takes. An approval is for its `draft`. A request that is sent twice asks
        /// once. It is known by its `key`, or without one by its `code`. With a key, the ticket has
        /// another code if that one is taken.
        Ask {
            code: Code,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            key: Option<String>,
            team: String,
            arguments: String,
            is_approval: bool,
        },
        Collect { code: Code },
        Withdraw { code: Code },
        /// Answers an expert's follow-up.
        Reply { code: Code, follow_up: Code, text: String },
        /// The gateway makes a program's request for the client of this name. `why` is then a
        /// [`Refusal`].
        ForClient { client: String, request: Box<Request> },
        /// The gateway acts for a visitor. What has an `id` returns [`Acted`].
        ForVisitor { visitor: Address, visit: Visit, language: Option<String> },
        /// The gateway acts for the holder of an emailed link. Returns a [`LinkPage`].
        ForLink { code: Code, token: String, step: LinkStep },
    }

    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Push {
        /// A query has opened or changed.
        Card { card: Box<Card> },
        /// The message with this id has been acted on, though it may not be among a card's replies.
        Accepted { id: String },
        Declined { id: String, reason: String },
        /// This person may no longer see that query.
        Gone { code: Code },
        /// They have gone away or come back, or something else about them has changed.
        Standing { standing: Membership },
    }

    pub struct Subscribed {
        /// False if pushes may have been missed, so that the cards must be listed again.
        pub renewed: bool,
        pub standing: Membership,
    }

    /// A person's roles and state at one agent.
    pub struct Membership {
        pub away: bool,
        /// The teams that they are on, and those that they lead.
        pub teams: Vec<String>,
        pub leads: Vec<String>,
        /// Whether chat messages to them bounce, because the server's offline store for them is full.
        #[serde(default)]
        pub offline_store_full: bool,
        #[serde(default)]
        pub agent_name: String,
        /// The language that they have chosen, or that the config gives them.
        pub language: Option<String>,
        /// Who is on call, for each of their teams that has a rota.
        #[serde(default)]
        pub on_call: Vec<OnCall>,
        /// The public key with which a browser subscribes to pushes.
        #[serde(default)]
        pub push_key: String,
        #[serde(default)]
        pub is_reviewer: bool,
        /// The teams for which they may save answers as a reviewer.
        #[serde(default)]
        pub reviews: Vec<String>,
    }

    pub struct OnCall {
        pub team: String,
        pub who: Address,
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub until: Timestamp,
    }

    /// Where a browser takes pushes, and its keys in base64url.
    pub struct PushSubscription {
        pub endpoint: String,
        pub p256dh: String,
        pub auth: String,
    }

    pub struct Page {
        pub cards: Vec<Card>,
        /// What to pass as `after` for the next page, if there may be one.
        pub next: Option<String>,
    }

    pub struct Acted {
        pub done: bool,
        /// A message for the person that says what happened, or why nothing did.
        pub told: String,
    }

    /// The details that are too large for a card, and are needed only for the query on screen.
    pub struct Detail {
        /// The conversation, or null if this person may not see it.
        pub lines: Option<Vec<Line>>,
        /// Whether the conversation has earlier lines that are left out.
        pub is_cut: bool,
        pub history: Vec<HistoryItem>,
        /// Whom it can be transferred to.
        pub recipients: Vec<Roster>,
        /// The arguments of its call, for editing.
        pub fields: Vec<Field>,
        /// The saved answers that were offered before a person was asked, and then the closest.
        pub suggestions: Vec<Saved>,
        /// Those of them that the model was shown, and those that the user was given.
        #[serde(default)]
        pub shown: Vec<Code>,
        #[serde(default)]
        pub given: Vec<Code>,
        /// The other open queries of this person that ask much the same.
        pub similar: Vec<Code>,
        /// What the model searched for before it asked, and the libraries that this person may search.
        pub searches: Vec<Search>,
        pub libraries: Vec<String>,
        /// What this person cannot do with it just now.
        #[serde(default)]
        pub refused: Vec<Verb>,
        #[serde(default)]
        pub consequences: Consequences,
        /// Whether the agent has a model that could draft an answer.
        #[serde(default)]
        pub can_draft: bool,
        #[serde(default)]
        pub comments: Vec<Comment>,
        /// The same user's earlier queries to this person's teams, the newest first.
        #[serde(default)]
        pub earlier: Vec<EarlierQuery>,
        /// The agent's notes on the user.
        #[serde(default)]
        pub user_notes: Vec<String>,
    }

    /// What would come of an action, where that depends on the query.
    #[derive(Default)]
    pub struct Consequences {
        /// Nobody would be left to ask.
        pub pass_ends_it: bool,
        /// What they have said in their take-over would count as the answer.
        pub hand_back_ends_it: bool,
        /// At a workflow's gate, whether a rejection with a reason sends the work back. Any other stops it.
        pub rejection_revises: Option<bool>,
    }

    /// A note for colleagues. No user and no model is ever shown it.
    pub struct Comment {
        pub by: Address,
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub at: Timestamp,
        pub text: String,
    }

    pub struct EarlierQuery {
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub opened: Timestamp,
        pub question: String,
        /// Who answered and what, or else how it stands.
        pub result: String,
    }

    pub struct Line {
        pub voice: Voice,
        /// The person who spoke, or the tool.
        pub name: String,
        pub text: String,
        #[serde(default)]
        pub image: Option<LineImage>,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Voice {
        User,
        Model,
        Expert,
        Call,
        Result,
    }

    pub struct Roster {
        pub team: String,
        #[cfg_attr(feature = "typescript", ts(type = "string[]"))]
        pub members: Vec<Address>,
    }

    /// One argument. Its values are JSON texts, so that no number is rounded on its way.
    pub struct Field {
        pub name: String,
        pub description: Option<String>,
        pub required: bool,
        /// Whether it takes only strings.
        pub is_text: bool,
        /// The allowed values, if the schema lists them.
        pub choices: Vec<String>,
        pub value: Option<String>,
    }

    /// A team's open queries, the most pressing first.
    pub struct Board {
        pub rows: Vec<Row>,
        /// Whether more queries are open than are listed.
        pub is_cut: bool,
        pub target_seconds: Option<f64>,
        /// Whom they can be reassigned to, this team first.
        pub recipients: Vec<Roster>,
    }

    pub struct Row {
        pub code: Code,
        pub question: String,
        pub urgency: Urgency,
        #[cfg_attr(feature = "typescript", ts(type = "string"))]
        pub deadline: Timestamp,
        pub paused: bool,
        /// The person who has claimed the query, or else everyone who has been asked.
        #[cfg_attr(feature = "typescript", ts(type = "string[]"))]
        pub holders: Vec<Address>,
        pub is_claimed: bool,
    }
}

/// An upper bound on the bytes that the value takes in a stanza.
pub fn size(value: &impl Serialize) -> usize {
    escaped_size(&serde_json::to_string(value).unwrap_or_default())
}

impl Request {
    /// Whether it only reads, and may have to go through many rows.
    pub fn is_report(&self) -> bool {
        self.is_long_report()
            || matches!(
                self,
                Self::List { .. }
                    | Self::Detail { .. }
                    | Self::Image { .. }
                    | Self::Conversation { .. }
                    | Self::SavedAnswers { .. }
            )
    }

    /// Whether it is a report that changes nothing, and may go through very many queries.
    pub fn is_long_report(&self) -> bool {
        matches!(
            self,
            Self::Search { .. }
                | Self::Board { .. }
                | Self::Measure { .. }
                | Self::Reuse { .. }
                | Self::Gaps { .. }
                | Self::Quality { .. }
                | Self::Conversations { .. }
        )
    }
}

macro_rules! responses {
    ($($variant:ident($type:ty),)*) => {
        /// The result of any request. It is sent as the JSON of what it holds.
        #[derive(Debug, Serialize)]
        #[serde(untagged)]
        pub enum Response {
            $($variant(Box<$type>),)*
        }

        $(impl From<$type> for Response {
            fn from(result: $type) -> Self {
                Self::$variant(Box::new(result))
            }
        })*
    };
}

responses! {
    Done(()),
    Subscribed(Subscribed),
    Page(Page),
    Card(Card),
    Detail(Detail),
    Searches(Vec<Search>),
    ImagePiece(ImagePiece),
    Acted(Acted),
    Board(Board),
    Measures(Measures),
    Reuse(Reuse),
    Gaps(Gaps),
    Quality(Quality),
    ConversationPage(ConversationPage),
    Conversation(ReviewedConversation),
    Phrased(Phrased),
    SavedPage(SavedPage),
    ChatUpdate(ChatUpdate),
    LinkPage(LinkPage),
    Names(BTreeMap<Address, String>),
    ForAccount(Result<ProgramResult, String>),
    ForClient(Result<ProgramResult, Refusal>),
}

/// The result of a program's request.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum ProgramResult {
    Teams(Vec<TeamTool>),
    SavedAnswers(Vec<SavedAnswer>),
    Ticket(Box<Ticket>),
}
