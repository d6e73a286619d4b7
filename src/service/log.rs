//! Logging. Only Handraise's own lines are kept: a library's may hold people's words or a password.

use std::{
    fs::File,
    io::{self, IsTerminal},
};

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, fmt::MakeWriter, prelude::*};

#[derive(Clone, Copy)]
pub struct Style {
    pub is_json: bool,
    pub level: Level,
}

impl Default for Style {
    fn default() -> Self {
        Self { is_json: false, level: Level::INFO }
    }
}

pub fn to_stderr(style: Style) {
    start(io::stderr, io::stderr().is_terminal(), style);
}

pub fn to_file(file: File) {
    start(file, false, Style::default());
}

fn start(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static, colours: bool, style: Style) {
    // A full disk must not bring the process down through its log.
    let lines = fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    let lines = match style.is_json {
        true => lines.json().flatten_event(true).boxed(),
        false => lines.with_ansi(colours).boxed(),
    };
    // A program that uses the library may have set up its own.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("handraise", style.level))
        .try_init();
}
