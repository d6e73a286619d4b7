//! A server that is running already, named by `STORIES_SERVER`, in place of a private ejabberd.
//! docs/reference/tested.md says how to set one up.

use std::{
    env, fs,
    sync::{Arc, LazyLock},
};

use handraise_demo::ejabberd::Options;
use handraise_xmpp::{Account, Server};
use tokio::{
    process::Command,
    sync::{Mutex, OwnedMutexGuard},
};

use super::Person;

const ROSTER: &str = "jabber:iq:roster";

/// The use of the server, which one story has at a time, since all have the same accounts.
pub struct Given {
    pub address: String,
    _turn: OwnedMutexGuard<()>,
}

impl Given {
    /// None if no server is given. Its CA is added to the file that the stories trust.
    pub fn take(options: &mut Options) -> Option<Self> {
        static TURN: LazyLock<Arc<Mutex<()>>> = LazyLock::new(Arc::default);
        let address = env::var("STORIES_SERVER").ok()?;
        let turn = TURN.clone().try_lock_owned();
        let turn = turn.expect("with STORIES_SERVER, pass --test-threads 1");
        assert!(options.changes.is_empty(), "this story needs an ejabberd of its own");
        options.prepare().unwrap();
        if let Some(path) = env::var_os("STORIES_CA_FILE") {
            let given = fs::read(path).expect("STORIES_CA_FILE should name a PEM file");
            let own = fs::read(options.ca_file()).unwrap();
            fs::write(options.ca_file(), [own, given].concat()).unwrap();
        }
        if let Some(port) = address.strip_prefix("127.0.0.1:") {
            options.port = port.parse().unwrap();
        }
        Some(Self { address, _turn: turn })
    }

    pub async fn start(&self) {
        if let Ok(command) = env::var("STORIES_START") {
            run(&command).await;
        }
    }

    pub async fn stop(&self) {
        let command = env::var("STORIES_STOP");
        run(&command.expect("this story restarts the server: set STORIES_STOP and STORIES_START"))
            .await;
    }
}

async fn run(command: &str) {
    let status = Command::new("sh").args(["-c", command]).status().await.unwrap();
    assert!(status.success(), "{command}: {status}");
}

/// Makes an account as good as new: an earlier story's offline messages and contacts are deleted.
pub async fn reset(server: Server, account: Account) {
    let own = account.jid.to_string();
    let mut person = Person::log_in(server, account).await;
    let roster = person.request(&own, &format!("<query xmlns='{ROSTER}'/>")).await;
    for contact in roster.children().flat_map(|query| query.children()) {
        let item = format!("<item jid='{}' subscription='remove'/>", contact.attr("jid").unwrap());
        let query = format!("<query xmlns='{ROSTER}'>{item}</query>");
        person.send(&format!("<iq type='set' id='remove'>{query}</iq>")).await;
    }
    person.flush().await;
    person.client.close().await;
}
