//! Stories that need real parts: the `handraise` binary, ejabberd, Chromium. Only the model is
//! scripted. `tests/run.sh` installs what they need.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod asking;
mod browser;
mod command;
mod console;
mod demo;
mod doctor;
mod examples;
mod fault_run;
mod faults;
mod gateway;
mod harness;
mod manual;
mod mcp;
mod mock_server;
mod openfire;
mod operating;
mod providers;
mod proxy;
mod quarantine;
mod released;
mod replicas;
mod rooms;
mod routing;
mod saved;
mod stalls;
mod tools;
mod transports;
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod trial;
