//! The keys of `[clients]` and of an agent's `web_chat`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Spanned, values::*};

sections! {
    /// A program that asks people over HTTP or remote MCP. It needs `jid` under `[web]`.
    pub struct Client {
        /// The variable with its token, which it sends as `Authorization: Bearer`. This or
        /// `token_file` is required.
        pub token_env: Option<Spanned<String>>,
        /// The file with its token. It is read again at each reload.
        pub token_file: Option<Spanned<PathBuf>>,
        /// The agent whose teams it asks. Default: the only one.
        pub agent: Option<Spanned<String>>,
        /// The teams that it may ask. Default: all of that agent's.
        pub teams: Option<Vec<Spanned<String>>>,
        /// How many queries it may open in a minute. In an hour it may open ten times as many. Default: 60.
        pub queries_per_minute: Option<Count>,
        /// How many of its queries may be open at once. Default: 100.
        pub open_queries: Option<Count>,
        /// Where a ticket is posted when it ends, or has a follow-up or a later answer.
        pub callback_url: Option<HttpUrl>,
        /// The variable with the secret that signs those posts. A callback needs this or
        /// `callback_secret_file`.
        pub callback_secret_env: Option<Spanned<String>>,
        /// The file with that secret.
        pub callback_secret_file: Option<Spanned<PathBuf>>,
    }

    /// Lets anyone chat with the agent in a browser. It needs `jid` under `[web]`.
    pub struct WebChat {
        /// The sites that may embed it, such as `"https://shop.example.org"`. Default: none, so it is only a page.
        #[serde(default)]
        pub sites: Vec<Spanned<String>>,
        /// The variable with the secret of the JWTs with which a site vouches for its signed-in users.
        pub secret_env: Option<Spanned<String>>,
        /// The file with that secret.
        pub secret_file: Option<Spanned<PathBuf>>,
        /// Questions that a new visitor can send with one click.
        #[serde(default)]
        pub suggestions: Vec<String>,
        /// Once the agent's model has used this many tokens in 24 hours, visitors' questions go to
        /// people. Default: 2000000.
        pub tokens_per_day: Option<Count>,
        /// How many chats one network address may have open. Default: 50.
        pub connections: Option<Count>,
        /// How many messages one network address may send in a minute. Default: 60.
        pub messages_per_minute: Option<Count>,
        /// How many anonymous visitors may start a chat from one network address in an hour. Default: 30.
        pub new_visitors_per_hour: Option<Count>,
    }
}
