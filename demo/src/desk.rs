//! The sample help desk: its folder, its accounts and its config. The folder is kept, so a
//! second start has the same history and passwords, and the same ports if they are free.

use std::{
    fs::{self, DirBuilder, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use handraise_protocol::BareJid;
use handraise_xmpp::Account;
use toml::toml;

use crate::{
    child::free_port,
    ejabberd::{Ejabberd, Options},
    model::Model,
};

const DOMAIN: &str = "localhost";
const TEAMS_AND_AGENT: &str = include_str!("desk.toml");
const HANDBOOK: [(&str, &str); 2] = [
    ("accounts.md", include_str!("handbook/accounts.md")),
    ("billing.md", include_str!("handbook/billing.md")),
];

pub struct Desk {
    folder: PathBuf,
    pub server: Options,
    console_port: u16,
    /// The port of the page that shows web chat beside the console.
    pub page_port: u16,
    gateway: Account,
    pub agent: Account,
    /// A member of both teams.
    pub expert: Account,
    pub user: Account,
    _lock: File,
}

impl Desk {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let cannot =
            || format!("cannot use {} for the demo. Choose another with --dir", folder.display());
        builder.recursive(true).create(folder).with_context(cannot)?;
        let folder = folder.canonicalize()?;
        let lock = File::create(folder.join("demo.lock")).with_context(cannot)?;
        lock.try_lock().map_err(|_| {
            anyhow!(
                "a demo is already running in {}. Stop it, or choose another --dir.",
                folder.display()
            )
        })?;
        write_handbook(&folder.join("handbook")).with_context(cannot)?;
        Ok(Self {
            server: Options {
                folder: folder.join("ejabberd"),
                domain: DOMAIN.to_owned(),
                port: port(&folder.join("xmpp.port"))?,
                tls_port: port(&folder.join("tls.port"))?,
                websocket_port: port(&folder.join("websocket.port"))?,
                changes: Vec::new(),
                erlang_flags: Vec::new(),
                joins: None,
                has_archive: false,
            },
            console_port: port(&folder.join("console.port"))?,
            page_port: port(&folder.join("page.port"))?,
            gateway: account(&folder, "gateway")?,
            agent: account(&folder, "helpdesk")?,
            expert: account(&folder, "expert")?,
            user: account(&folder, user_name(&folder))?,
            folder,
            _lock: lock,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn page_origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.page_port)
    }

    /// A page with web chat on one side, and on the other the console at the page's own fragment.
    pub fn page(&self) -> String {
        include_str!("page.html")
            .replace("{gateway}", &format!("http://127.0.0.1:{}", self.console_port))
    }

    pub async fn start_server(&self) -> Result<Ejabberd> {
        let mut server = Ejabberd::start(self.server.clone()).await?;
        for account in [&self.agent, &self.gateway, &self.expert, &self.user] {
            let name = account.jid.node().map_or("", |node| node.as_str());
            server.register(name, secrecy::ExposeSecret::expose_secret(&account.password)).await?;
        }
        Ok(server)
    }

    /// Writes a config as an operator would, and returns its path.
    pub fn write_config(&self, model: Option<&Model>, embeddings: Option<&str>) -> Result<PathBuf> {
        let (server, listen) = (self.server.address(), format!("127.0.0.1:{}", self.console_port));
        let mut config = toml! {
            [xmpp]
            server = server
            ca_file = "ejabberd/ca.pem"

            [web]
            listen = listen
            jid = "gateway@localhost"
            password_file = "gateway.password"
        };
        config.extend(model.map(|model| ("model".to_owned(), model.config.clone().into())));
        config.extend(
            embeddings.map(|name| ("embeddings".to_owned(), toml! { local = name }.into())),
        );
        let path = self.folder.join("handraise.toml");
        let head = "# The demo writes this file anew at each start. Copy it to make it your own.";
        fs::write(
            &path,
            format!("{head}\n\n{config}\n{TEAMS_AND_AGENT}sites = [\"{}\"]\n", self.page_origin()),
        )?;
        Ok(path)
    }
}

/// The first release named the user `you`. A folder that it made keeps that account and its history.
fn user_name(folder: &Path) -> &'static str {
    if folder.join("you.password").exists() { "you" } else { "customer" }
}

/// It is written only once, so that a newcomer's own edits stay.
fn write_handbook(folder: &Path) -> std::io::Result<()> {
    if folder.exists() {
        return Ok(());
    }
    fs::create_dir(folder)?;
    HANDBOOK.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

fn port(file: &Path) -> Result<u16> {
    let port = free_port(fs::read_to_string(file).ok().and_then(|text| text.parse().ok()))?;
    fs::write(file, port.to_string())?;
    Ok(port)
}

fn account(folder: &Path, name: &str) -> Result<Account> {
    let file = folder.join(format!("{name}.password"));
    if !file.exists() {
        fs::write(&file, &handraise_xmpp::unique_id()[..12])?;
    }
    let password = fs::read_to_string(&file)?.trim().into();
    Ok(Account { jid: BareJid::new(&format!("{name}@{DOMAIN}"))?, password })
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_folder_from_the_first_release_keeps_its_user_and_password() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("you.password"), "old-password").unwrap();
        let user = Desk::open(folder.path()).unwrap().user;
        assert_eq!(user.jid.as_str(), "you@localhost");
        assert_eq!(user.password.expose_secret(), "old-password");
    }
}
