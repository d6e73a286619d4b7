//! The JSON between the page and the gateway. The page's types are generated from these.

use handraise_protocol::{
    BareJid,
    card::Card,
    console::{Membership, Push, Request},
};
use handraise_xmpp::outgoing::Answer;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(untagged)]
pub(crate) enum SignIn {
    Password {
        jid: String,
        #[cfg_attr(test, ts(type = "string"))]
        password: SecretString,
    },
    Invite {
        invite: String,
    },
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct FromPage {
    #[cfg_attr(test, ts(type = "string"))]
    pub agent: BareJid,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Action {
    Answer(Answer),
    /// The page makes the id, and gets it back in the response.
    Request {
        id: u32,
        request: Request,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum ToPage {
    /// A heartbeat. The page uses it to detect a dead connection and to correct its clock.
    Pulse {
        now_ms: f64,
    },
    /// Whether the gateway is connected to the XMPP server.
    Link {
        online: bool,
    },
    /// The first message: all the agents that the gateway serves.
    Agents {
        agents: Vec<String>,
    },
    Agent {
        agent: String,
        status: AgentStatus,
    },
    Standing {
        agent: String,
        standing: Membership,
    },
    /// All open queries follow, and then `Listed`.
    Listing {
        agent: String,
    },
    Cards {
        agent: String,
        cards: Vec<Card>,
    },
    Listed {
        agent: String,
    },
    Push {
        agent: String,
        push: Push,
    },
    /// The agent's result, or the XMPP error condition.
    Response {
        id: u32,
        #[cfg_attr(test, ts(type = "unknown"))]
        result: Option<Box<RawValue>>,
        error: Option<String>,
    },
    TooManyTabs,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub(crate) enum AgentStatus {
    Connecting,
    Online,
    Offline,
    /// The agent does not know this person.
    Refused,
}

#[cfg(test)]
mod tests {
    use handraise_protocol::{
        Address, Code,
        card::*,
        console::*,
        document::*,
        gaps::*,
        image::*,
        link::LinkStep,
        measures::*,
        quality::*,
        saved::*,
        ticket::{TeamState, Whereabouts},
        web_chat::*,
    };
    use ts_rs::TS;

    use super::*;
    use crate::chat::{Hello, ToVisitor};

    #[test]
    fn the_pages_types_are_those_of_the_gateway() {
        let config = ts_rs::Config::default();
        macro_rules! declarations {
            ($($name:ty)*) => { [$(<$name>::decl(&config)),*] };
        }
        let declarations = declarations! {
            SignIn FromPage ToPage AgentStatus Answer
            Request Push Membership Page Acted Detail Search Passage Line Voice Roster Field Board Row
            OnCall PushSubscription Consequences Comment EarlierQuery Run RunEnding LinkStep MailState
            Code Card Recommendation Approval Edit Change Call PastStep Decision Urgency Relay End Withdrawal
            Reply Taken Claim Note NoteKind Verb Source Witness HistoryItem
            Measures Figures Part Saved Wording Phrasing Phrased Rephrasing SavedPage Reuse Frequent
            LineImage MediaType ImagePiece
            Quality ConversationFigures Tokens ConversationPage ConversationRow ReviewedConversation
            RatedLine Rating Reading RateableReply
            Gaps Gap Review GivenAnswer Overruled Settlement
            Address Hello ToVisitor Visit ChatUpdate ChatLine Said Prompt ChatStatus Wait Whereabouts TeamState
        };
        let head = "// Generated from the Rust types by: UPDATE_TYPES=1 cargo test -p handraise-expert-web\n";
        let types = declarations
            .iter()
            .fold(head.to_owned(), |types, next| format!("{types}\nexport {next}\n"));
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/page/wire.d.ts");
        if std::env::var_os("UPDATE_TYPES").is_some() {
            std::fs::write(path, &types).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), types, "{head}");
    }
}
