//! The command line.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, Parser, Subcommand};
use handraise_xmpp::{BareJid, Code, Fingerprint, parse_account};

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
    /// Run every agent in the config, and the console if it has a [web] section
    Run,
    /// Run the experts' console alone
    Web(Web),
    /// Chat with an agent: interactively on a terminal, or line by line from a pipe
    Chat(Chat),
    /// Try everything on a private ejabberd
    Demo(Demo),
    /// List queries, show one with its history, or export them
    Queries(Queries),
    /// Count queries by kind and outcome, with response times by team and by expert
    Stats(Stats),
    /// Import, export, list, search or retire a team's saved answers
    Answers(Answers),
    /// Erase a user's conversations, and the words in their queries
    Forget {
        #[arg(value_name = "JID", value_parser = parse_account)]
        user: BareJid,
    },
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
    /// Add those of a CSV with the columns question and answer, or of JSON Lines
    Import {
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
    /// Write all of them to standard output
    Export {
        #[arg(long, value_enum, default_value = "csv", ignore_case = true)]
        format: Format,
    },
    /// Show all of them, the newest first
    List,
    /// Show those closest to a question, or to each line of standard input
    Search {
        question: Vec<String>,
        /// How many for each question
        #[arg(long, value_name = "N", default_value = "5")]
        limit: usize,
    },
    /// Stop one from being offered, and erase its words
    Retire { id: Code },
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
        Config::load(self.file.as_deref().unwrap_or(Self::DEFAULT.as_ref()))
    }

    /// For commands whose flags can do instead of a config.
    pub fn load_if_any(&self) -> Result<Option<Config>, Mistake> {
        (self.file.is_some() || Path::new(Self::DEFAULT).exists()).then(|| self.load()).transpose()
    }
}

#[derive(Args, Default)]
pub struct ServerFlags {
    /// The XMPP server, or a tls://, wss:// or ws:// URL [default: the config's, or else DNS for the address's domain]
    #[arg(long, value_name = "HOST:PORT")]
    pub server: Option<String>,
    /// A CA certificate to trust beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// The SHA-256 of the one certificate to trust
    #[arg(long, value_name = "HEX")]
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Args)]
pub struct Web {
    /// An agent whose queries to show, in place of the config's; may be repeated
    #[arg(long = "agent", value_name = "JID", value_parser = parse_account)]
    pub agents: Vec<BareJid>,
    /// Where to serve the page [default: the config's, or else 127.0.0.1:8080]
    #[arg(long, value_name = "IP:PORT")]
    pub listen: Option<SocketAddr>,
    #[command(flatten)]
    pub server: ServerFlags,
}

#[derive(Args)]
pub struct Chat {
    /// Your address
    #[arg(long, value_parser = parse_account)]
    pub jid: BareJid,
    /// The agent's address
    #[arg(long, value_name = "AGENT", value_parser = parse_account)]
    pub to: BareJid,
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
    /// Play one consultation with canned lines for the user and the expert, and exit
    #[arg(long)]
    pub tour: bool,
    /// Where the demo keeps its history and its model [default: ~/.local/share/handraise/demo]
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
}
