//! The keys of `[model]` and `[embeddings]`.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Spanned, values::*};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Api {
    #[serde(alias = "chat_completions")]
    Chat,
    Responses,
}

sections! {
    /// Any server with OpenAI's chat completions API or Responses API. If there is no model, or
    /// while it is failing, the user's words go straight to a team.
    pub struct Model {
        /// The model.
        pub name: String,
        /// Such as `"http://127.0.0.1:11434/v1"`. Default: OpenAI's.
        pub base_url: Option<BaseUrl>,
        /// The variable with the key. Default: `OPENAI_API_KEY`, for OpenAI only.
        pub api_key_env: Option<Spanned<String>>,
        /// The file with the key.
        pub api_key_file: Option<Spanned<PathBuf>>,
        /// A table of header names and values.
        #[serde(default)]
        pub headers: BTreeMap<String, Spanned<String>>,
        /// A table of header names, and the variables that hold their values.
        #[serde(default)]
        pub headers_env: BTreeMap<String, Spanned<String>>,
        /// A table of query parameters, such as `{ api-version = "2024-10-21" }`.
        #[serde(default)]
        pub query: BTreeMap<String, String>,
        /// `"chat"` or `"responses"`. Default: chat completions, until the server asks for the other.
        pub api: Option<Api>,
        /// How much the model reasons, in its provider's word, such as `"none"`, `"low"` or `"high"`. Default: the server's.
        pub reasoning_effort: Option<String>,
        /// A table of fields to add to each request, such as `{ top_p = 0.9 }`.
        #[serde(default)]
        pub extra_body: BTreeMap<String, Spanned<serde_json::Value>>,
        /// From 0 to 2. Default: the server's.
        pub temperature: Option<Spanned<f64>>,
        /// The longest reply, in tokens. Default: the server's.
        pub max_tokens: Option<Count>,
        /// The same as `max_tokens`, for servers that want this name.
        pub max_completion_tokens: Option<Spanned<Count>>,
        /// How much of a conversation is sent, at three bytes a token. One message takes at most half. Default: 16000.
        pub context_tokens: Option<Spanned<Count>>,
        /// Whether it is shown the images that users send, from the hosts under `[images]`. Default: false.
        #[serde(default)]
        pub takes_images: bool,
        /// How long one call may take. Default: `"60s"`.
        pub timeout: Option<Time>,
        /// How long to keep retrying a failing call, including calls to fallbacks. Default:
        /// `"30s"`.
        pub retry_for: Option<Time>,
        /// The most calls at once, for all agents of a process. The rest wait in order. Default: 64.
        pub max_concurrent: Option<Count>,
        /// What a million tokens of input cost, in any currency. It is used only to show costs.
        pub input_price: Option<Price>,
        /// What a million tokens of output cost.
        pub output_price: Option<Price>,
        /// A second model, with the same keys as this one. It gets each call that this model fails,
        /// and is tried first for the next 30 seconds.
        pub fallback: Option<Box<Spanned<Model>>>,
    }

    /// A model that lets search go by meaning as well as by words. Set `local`, or else `name` and
    /// the keys of its server.
    pub struct Embeddings {
        /// A model to run in this process: its name on huggingface.co, such as `"Xenova/all-MiniLM-L6-v2"`, or its folder.
        pub local: Option<Spanned<String>>,
        /// A model behind `/v1/embeddings`.
        pub name: Option<String>,
        /// Default: that of `[model]`, with its key, headers and query, which go to no other server.
        pub base_url: Option<BaseUrl>,
        /// The variable with the key.
        pub api_key_env: Option<Spanned<String>>,
        /// The file with the key.
        pub api_key_file: Option<Spanned<PathBuf>>,
        /// A table of header names and values.
        #[serde(default)]
        pub headers: BTreeMap<String, Spanned<String>>,
        /// A table of header names, and the variables that hold their values.
        #[serde(default)]
        pub headers_env: BTreeMap<String, Spanned<String>>,
        /// A table of query parameters, such as `{ api-version = "2024-10-21" }`.
        #[serde(default)]
        pub query: BTreeMap<String, String>,
        /// How alike two questions must be for one to be offered. Default: 0.65, which suits all-MiniLM-L6-v2.
        pub min_similarity: Option<Spanned<f32>>,
    }
}
