//! The arguments of `handraise conversations` and `handraise eval`.

use std::{num::NonZero, path::PathBuf, time::Duration};

use clap::{Args, Subcommand};

#[derive(Args)]
pub struct Conversations {
    #[command(subcommand)]
    pub view: Option<ConversationsView>,
    /// Only those whose last rating is a thumbs-down
    #[arg(long, global = true)]
    pub unhelpful: bool,
    /// Only those that began in this last stretch of time, such as 7d
    #[arg(long, global = true, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub last: Option<Duration>,
    /// Only so many of the newest [default: 50 in a list]
    #[arg(long, global = true, value_name = "N")]
    pub limit: Option<usize>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum ConversationsView {
    /// One line for each conversation, the newest last (the default)
    List,
    /// All of one conversation, with its ratings and who has read it
    Show { id: String },
    /// Every conversation, to standard output
    Export {
        /// `cases` writes a file for `handraise eval`, which expects what happened
        #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
        format: ExportFormat,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ExportFormat {
    Jsonl,
    Cases,
}

#[derive(Args)]
pub struct Eval {
    /// The cases, one line of JSON each
    #[arg(value_name = "FILE")]
    pub cases: PathBuf,
    /// Which agent [default: the config's only one]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Play each case so often, to show which are flaky
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZero<u16>,
    /// How many cases to play at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub jobs: NonZero<u8>,
    /// Play them against this config too, and show both. It has no part in the exit code
    #[arg(long, value_name = "FILE")]
    pub compare: Option<PathBuf>,
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
