//! The keys of `[screens]` and `[traces]`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Model;
use crate::config::{Spanned, values::*};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Screened {
    Messages,
    Replies,
    Both,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum ScreenAction {
    Block,
    Redact,
    Review,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum SecretKind {
    CardNumbers,
    Ibans,
    ApiKeys,
}

sections! {
    /// A check of what users write or the model replies. It takes one of `finds`, `pattern`, `when`, `moderation` and `judge`.
    pub struct Screen {
        /// `"block"`, `"redact"`, or `"review"` to hold the text for a team. Only `finds` and `pattern` can redact.
        pub action: Spanned<ScreenAction>,
        /// Users' `"messages"`, the model's `"replies"`, or `"both"`. Default: `"both"`.
        pub of: Option<Screened>,
        /// Any of `"card_numbers"`, `"ibans"` and `"api_keys"`.
        pub finds: Option<Vec<SecretKind>>,
        /// A regular expression. Start it with `(?i)` to ignore letter case.
        pub pattern: Option<Spanned<String>>,
        /// A CEL expression that can use `args.text`, `user` and `verified`.
        pub when: Option<Spanned<String>>,
        /// A model behind `/v1/moderations`, with `name`, `base_url`, `timeout`, and the keys for a key and for headers of `[model]`.
        pub moderation: Option<Spanned<Model>>,
        /// A question about the text, which the agent's model answers. A yes catches the text.
        pub judge: Option<String>,
        /// Who gets a text that is held, or that could not be tested. Default: the first of the agent's `experts`.
        pub team: Option<Spanned<String>>,
        /// What the user is told of a block. Default: the notice `message_blocked` or `reply_blocked`.
        pub message: Option<String>,
    }

    /// Sends OpenTelemetry traces to a collector, by OTLP over HTTP in JSON.
    pub struct Traces {
        /// Such as `"http://127.0.0.1:4318"`. `/v1/traces` is added unless it ends in that.
        pub url: HttpUrl,
        /// A table of header names and values.
        #[serde(default)]
        pub headers: BTreeMap<String, Spanned<String>>,
        /// A table of header names, and the variables that hold their values.
        #[serde(default)]
        pub headers_env: BTreeMap<String, Spanned<String>>,
        /// Whether spans hold users' messages, the model's replies, and tools' arguments and results. Default: false.
        #[serde(default)]
        pub with_text: bool,
    }
}
