//! Stories that need real parts: the `handraise` binary, ejabberd, Chromium. Only the model is
//! scripted. `tests/run.sh` installs what they need.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod commands;
mod console;
mod conversations;
mod harness;
mod integrations;
mod public;
mod released;
mod reliability;
