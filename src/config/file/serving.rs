//! The keys of `[web]`, `[monitor]` and `[log]`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Spanned, values::*};

sections! {
    /// The gateway, which serves the experts' console. `run` starts it if this section is there.
    pub struct Web {
        /// The address to listen on. Any address but loopback needs `cert_file` or `behind_proxy`.
        /// Default: `"127.0.0.1:8080"`.
        pub listen: Option<Listen>,
        /// Where people reach it, a sub-path included. Queries in chats then link to it.
        pub public_url: Option<HttpUrl>,
        /// A PEM certificate chain, to serve HTTPS. It is read again at each reload.
        pub cert_file: Option<Spanned<PathBuf>>,
        /// Its private key. Default: it is in `cert_file`.
        pub key_file: Option<Spanned<PathBuf>>,
        /// Whether the console is behind a TLS proxy that appends the client's address to
        /// `X-Forwarded-For`. Default: false.
        #[serde(default)]
        pub behind_proxy: bool,
        /// The folder for the keys that keep people signed in across a restart. Default: beside an
        /// SQLite store, or else in the user's state folder.
        pub sign_ins_dir: Option<PathBuf>,
        /// The gateway's own XMPP account, which clients and web chat need. Agents believe it when it
        /// speaks for those.
        pub jid: Option<Spanned<Account>>,
        /// The variable with its password. Without this or `password_file`, this process serves no
        /// clients and no web chat, and leaves that to another gateway.
        pub password_env: Option<Spanned<String>>,
        /// The file with its password.
        pub password_file: Option<Spanned<PathBuf>>,
        /// Another address for web chat, the HTTP API and MCP, so that they can be exposed without the
        /// console. Default: they are served at `listen`.
        pub public_listen: Option<Listen>,
    }

    /// Serves `/healthz`, `/readyz` and `/metrics`, to anyone who can reach it.
    pub struct Monitor {
        /// Default: `"127.0.0.1:9464"`.
        pub listen: Option<Listen>,
    }

    /// The log, on standard error. It holds no message text.
    #[derive(Default)]
    pub struct Log {
        /// `"text"`, or `"json"` for one object a line. Default: `"text"`.
        pub format: Option<IsJson>,
        /// `"error"`, `"warn"`, `"info"`, or `"debug"` for each step of each query. Default: `"info"`.
        pub level: Option<Level>,
    }
}
