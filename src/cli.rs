//! The command line: its arguments, and how results are printed.

pub mod import;
pub mod output;
pub mod quality;

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::config::ServerFlags;
use clap::{Args, Parser, Subcommand};
use handraise_protocol::{Address, BareJid, Code, parse_account};

use crate::config::{Config, Mistake};

/// LLM agents that live on an XMPP server and raise their hand when they need a person.
#[derive(Parser)]
#[command(name = "handraise", version)]
pub struct Cli {
    #[command(flatten)]
    pub config: ConfigFlag,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a first config, from flags or from a few questions
    Init(Init),
    /// Check the config, the server, the accounts, the model, the tools and the store
    Doctor(Doctor),
    /// Run every agent in the config, and the console if it has a [web] section
    Run,
    /// Have the running Handraise read its config again, and say whether it took it
    Reload,
    /// Run the experts' console alone
    Web(Web),
    /// Chat with an agent: interactively on a terminal, or line by line from a pipe
    Chat(Login),
    /// Offer an agent's teams to an MCP host, on standard input and output
    Mcp(Mcp),
    /// Try everything on a private ejabberd
    Demo(Demo),
    /// List queries, show one with its history, or export them
    Queries(Queries),
    /// List conversations, show one with its ratings, or export them
    Conversations(quality::Conversations),
    /// Count conversations and queries, with ratings, costs and response times
    Stats(Stats),
    /// Play cases against the config's prompt, model, documents and saved answers
    Eval(quality::Eval),
    /// Import, export, list, search or retire a team's saved answers
    Answers(Answers),
    /// Index or search a library of documents
    Documents(Documents),
    /// Erase a user's conversations, and the words in their queries
    Forget {
        /// Their address, or a visitor's as `handraise queries` shows it
        #[arg(value_name = "JID", value_parser = parse_user)]
        user: Address,
    },
    /// List, retry or drop what an agent could not handle and has set aside
    Quarantine(Quarantine),
    /// Write a consistent copy of the store, also while agents run
    Backup {
        /// The new file
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
    /// Check a backup, and make it the store
    Restore {
        /// What `handraise backup` wrote
        #[arg(value_name = "FILE", required_unless_present = "in_place")]
        path: Option<PathBuf>,
        /// The store was put back already, such as from a snapshot. Only make it safe to start
        #[arg(long, conflicts_with = "path")]
        in_place: bool,
    },
    /// Copy a SQLite store into the config's PostgreSQL database
    CopyStore {
        /// The SQLite store
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
    /// Print every notice that the config can reword or translate
    Notices,
    /// Print the config's JSON Schema
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Init {
    /// The agent's address
    #[arg(long, value_parser = parse_account)]
    pub jid: Option<BareJid>,
    /// Someone whom it may ask; may be repeated
    #[arg(long = "expert", value_name = "JID", value_delimiter = ',', value_parser = parse_account)]
    pub experts: Vec<BareJid>,
    /// The variable that will hold the agent's password [default: AGENT_PASSWORD]
    #[arg(long, value_name = "NAME")]
    pub password_env: Option<String>,
    /// The model's name [default: none, so that questions go straight to people]
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// The model's server [default: OpenAI's]
    #[arg(long, value_name = "URL", requires = "model")]
    pub base_url: Option<String>,
    /// The variable that will hold the model's key
    #[arg(long, value_name = "NAME", requires = "model")]
    pub api_key_env: Option<String>,
    /// Search by meaning too, with a small English model that is downloaded at the first start
    #[arg(long)]
    pub local_embeddings: bool,
    #[command(flatten)]
    pub server: ServerFlags,
    /// Pin whatever untrusted certificate the server shows now
    #[arg(long, conflicts_with = "fingerprint")]
    pub pin: bool,
}

#[derive(Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Mcp {
    #[command(flatten)]
    pub login: Login,
    /// How long a call waits for a person before it returns a ticket
    #[arg(long, value_name = "TIME", default_value = "45s", value_parser = humantime::parse_duration)]
    pub wait: Duration,
}

#[derive(Args)]
pub struct Answers {
    #[command(subcommand)]
    pub action: AnswersAction,
    /// Whose answers [default: the config's only team]
    #[arg(long, global = true)]
    pub team: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum AnswersAction {
    /// Add those of a CSV, Excel or JSON Lines file with the columns question and answer
    Import {
        #[arg(value_name = "FILE")]
        path: PathBuf,
        /// Retire the answers that this source brought before, and no longer has
        #[arg(long)]
        retire_missing: bool,
        /// What to call this source, if the file's name changes [default: the file's name]
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
        #[command(flatten)]
        layout: import::Layout,
    },
    /// Write all of them to standard output
    Export {
        #[arg(long, value_enum, default_value = "csv", ignore_case = true)]
        format: Format,
    },
    /// Show all of them, the newest first
    List,
    /// Show those closest to a question, or to each line of standard input
    Search(Search),
    /// Stop one from being offered, and erase its words
    Retire {
        id: Code,
        /// Retire all phrasings of its answer, and not only the one with this id
        #[arg(long)]
        all_phrasings: bool,
    },
}

#[derive(Args)]
pub struct Documents {
    #[command(subcommand)]
    pub action: DocumentsAction,
    /// Which library [default: the config's only one]
    #[arg(long, global = true, value_name = "NAME")]
    pub library: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum DocumentsAction {
    /// Bring its index up to date, as a running agent does by itself
    Index,
    /// Do that, and show the passages closest to a question, or to each line of standard input
    Search(Search),
}

#[derive(Args)]
pub struct Search {
    question: Vec<String>,
    /// How many for each question
    #[arg(long, value_name = "N", default_value = "5")]
    pub limit: usize,
}

impl Search {
    /// The question in the arguments, or else each line of standard input.
    pub fn questions(&self) -> Box<dyn Iterator<Item = io::Result<String>>> {
        match self.question.is_empty() {
            true => Box::new(io::stdin().lines()),
            false => Box::new([Ok(self.question.join(" "))].into_iter()),
        }
    }
}

#[derive(Args)]
pub struct Quarantine {
    #[command(subcommand)]
    pub action: Option<QuarantineAction>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum QuarantineAction {
    /// One line for each thing, the oldest first (the default)
    List,
    /// All of one thing. It may hold people's words
    Show { id: i64 },
    /// Have the agent try them again, such as after an upgrade
    Retry(Selection),
    /// Erase them. Whoever waits on a query among them is told
    Drop(Selection),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Selection {
    /// Their numbers in the list
    #[arg(value_name = "ID")]
    pub ids: Vec<i64>,
    /// Everything in the list
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct Stats {
    /// Only queries that opened in this last stretch of time, such as 7d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub last: Option<Duration>,
    /// Only queries that reached this team
    #[arg(long)]
    pub team: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Queries {
    #[command(subcommand)]
    pub view: Option<View>,
    /// Only queries that are still open
    #[arg(long, global = true)]
    pub open: bool,
    /// Only this team's queries
    #[arg(long, global = true)]
    pub team: Option<String>,
    /// Only so many of the newest [default: 50 in a list]
    #[arg(long, global = true, value_name = "N")]
    pub limit: Option<u32>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum View {
    /// One line for each query, the newest last (the default)
    List,
    /// All of one query, with its history
    Show {
        /// Its code, or the first four digits
        code: String,
    },
    /// Every query, to standard output
    Export {
        #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
        format: Format,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
}

#[derive(Args)]
pub struct ConfigFlag {
    /// The config file [default: handraise.toml]
    #[arg(long = "config", short = 'c', global = true, value_name = "FILE")]
    file: Option<PathBuf>,
}

impl ConfigFlag {
    const DEFAULT: &str = "handraise.toml";

    pub fn load(&self) -> Result<Config, Mistake> {
        Config::load(self.path())
    }

    pub fn path(&self) -> &Path {
        self.file.as_deref().unwrap_or(Self::DEFAULT.as_ref())
    }

    pub fn is_default(&self) -> bool {
        self.file.is_none()
    }

    /// For commands whose flags can do instead of a config.
    pub fn load_if_any(&self) -> Result<Option<Config>, Mistake> {
        (self.file.is_some() || Path::new(Self::DEFAULT).exists()).then(|| self.load()).transpose()
    }
}

#[derive(Args)]
pub struct Web {
    /// An agent whose queries to show, in place of the config's; may be repeated
    #[arg(long = "agent", value_name = "JID", value_parser = parse_account)]
    pub agents: Vec<BareJid>,
    /// Where to serve the page [default: the config's, or else 127.0.0.1:8080]
    #[arg(long, value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,
    /// Say that a TLS proxy is in front, so that plain HTTP may be served off loopback
    #[arg(long)]
    pub behind_proxy: bool,
    /// Where to serve /healthz and /readyz
    #[arg(long, value_name = "IP:PORT")]
    pub monitor: Option<SocketAddr>,
    #[command(flatten)]
    pub server: ServerFlags,
}

#[derive(Args)]
pub struct Login {
    /// Your address
    #[arg(long, value_parser = parse_account)]
    pub jid: BareJid,
    /// The agent's address [default: the config's only agent]
    #[arg(long, value_name = "AGENT", value_parser = parse_account)]
    pub to: Option<BareJid>,
    /// The variable that holds your password [default: HANDRAISE_PASSWORD, or else a prompt]
    #[arg(long, value_name = "NAME")]
    pub password_env: Option<String>,
    /// The file that holds your password
    #[arg(long, value_name = "FILE", conflicts_with = "password_env")]
    pub password_file: Option<PathBuf>,
    #[command(flatten)]
    pub server: ServerFlags,
}

#[derive(Args)]
pub struct Demo {
    /// Use no model, so that questions go straight to people
    #[arg(long)]
    pub no_model: bool,
    /// Search by words only, and download no embeddings model. --no-model implies this
    #[arg(long)]
    pub no_embeddings: bool,
    /// Play a short conversation with canned lines for the user and the expert, and exit
    #[arg(long)]
    pub tour: bool,
    /// Where the demo keeps its history and its model [default: ~/.local/share/handraise/demo]
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
}

fn parse_user(typed: &str) -> Result<Address, String> {
    let without_account = typed.trim().parse().ok().filter(|own: &Address| own.account().is_none());
    without_account.map_or_else(|| parse_account(typed).map(Address::from), Ok)
}
