//! What agents are given at start-up. It has been checked: every name in it exists.

use std::collections::HashMap;

use handraise_core::rules::Rules;
use handraise_store::Location;
use handraise_xmpp::{Profile, Server};
use secrecy::SecretString;

use crate::documents::LibrarySettings;
use crate::toolbox::{McpServer, Runner};
use crate::{EmbeddingsSettings, MailServer, ModelSettings, UploadSettings, WebhookEndpoint};

pub struct Settings {
    pub server: Server,
    pub store: Location,
    pub embeddings: Option<EmbeddingsSettings>,
    pub libraries: Vec<LibrarySettings>,
    pub mail: Option<MailServer>,
    pub agents: Vec<AgentSettings>,
}

pub struct AgentSettings {
    pub name: String,
    pub password: SecretString,
    pub profile: Profile,
    pub model: Option<ModelSettings>,
    pub rules: Rules,
    /// The moderation model of each screen in the rules that has one, by the screen's name.
    pub moderators: HashMap<String, ModelSettings>,
    /// How each tool in the rules is run, by its name.
    pub runners: HashMap<String, Runner>,
    pub mcp_servers: Vec<McpServer>,
    /// Where the events for each webhook in the rules go.
    pub webhooks: Vec<WebhookEndpoint>,
    /// Where users' images are fetched from, if from anywhere.
    pub uploads: Option<UploadSettings>,
}
