//! What an earlier release stored still opens, and what it offered still works. The fixtures are in
//! tests/released/. These stories use only what people and programs can see: stanzas, commands,
//! HTTP and the public Rust API.

mod deployment;
mod inbox;
mod interface;
mod library;
mod stores;
mod upgrades;

use std::{fs, path::PathBuf};

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/released/f1f7303", name].iter().collect()
}

fn read(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn http_client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy();
    builder.tls_backend_preconfigured(handraise_xmpp::client_tls()).build().unwrap()
}
