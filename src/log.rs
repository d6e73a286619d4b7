//! Logging. Only Handraise's own lines are kept: a library's may hold people's words or a password.

use std::{
    fs::File,
    io::{self, IsTerminal},
};

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, fmt::MakeWriter, prelude::*};

pub fn to_stderr() {
    start(io::stderr, io::stderr().is_terminal());
}

pub fn to_file(file: File) {
    start(file, false);
}

fn start(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static, colours: bool) {
    // A full disk must not bring the process down through its log.
    let lines = fmt::layer()
        .with_writer(writer)
        .with_ansi(colours)
        .with_target(false)
        .log_internal_errors(false);
    // A program that uses the library may have set up its own.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("handraise", Level::INFO))
        .try_init();
}
