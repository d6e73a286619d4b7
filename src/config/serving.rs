//! The `[web]`, `[monitor]` and `[log]` sections: what a process serves and says besides its agents.

use std::net::SocketAddr;

use handraise_expert_web::{KeyFolder, Settings, certificate};
use handraise_store::Location;
use handraise_xmpp::Server;

use super::{Config, Mistake};
use crate::service::log;

impl Config {
    pub fn has_console(&self) -> bool {
        self.file.web.is_some()
    }

    pub fn console(&self, server: Server) -> Result<Settings, Mistake> {
        let mut settings = Settings::new(server);
        settings.agents = self.agent_addresses().cloned().collect();
        let members = self
            .file
            .teams
            .values()
            .flat_map(|team| team.members.get_ref().iter().chain(&team.leads));
        settings.experts = members.map(|member| member.0.clone()).collect();
        settings.public_origin = self.public_url().map(|url| url.origin().ascii_serialization());
        settings.key_folder = self.key_folder();
        settings.public = self.public_reader().settings()?;
        let Some(web) = &self.file.web else { return Ok(settings) };
        settings.listen = web.listen.as_ref().map_or(settings.listen, |listen| listen.0);
        settings.is_behind_proxy = web.behind_proxy;
        settings.tls = match (&web.cert_file, &web.key_file) {
            (None, None) => None,
            (None, Some(key)) => {
                return Err(self
                    .source
                    .mistake_at(key.span(), "`key_file` needs a `cert_file`. Add it."));
            }
            (Some(chain), key) => {
                let [chain_path, key_path] = [chain, key.as_ref().unwrap_or(chain)]
                    .map(|path| self.source.beside(path.get_ref()));
                Some(
                    certificate(&chain_path, &key_path)
                        .map_err(|why| self.source.mistake_at(chain.span(), why))?,
                )
            }
        };
        Ok(settings)
    }

    fn key_folder(&self) -> KeyFolder {
        if let Some(folder) = self.file.web.as_ref().and_then(|web| web.sign_ins_dir.as_ref()) {
            return KeyFolder::Named(self.source.beside(folder));
        }
        KeyFolder::usual(match self.store() {
            Ok(Location::Sqlite(store)) => Some(store.with_file_name("handraise-sign-ins")),
            _ => None,
        })
    }

    /// Returns the console's public URL. It ends in a slash, since the page's links are relative.
    pub(super) fn public_url(&self) -> Option<url::Url> {
        let mut url = self.file.web.as_ref()?.public_url.as_ref()?.0.clone();
        url.path_segments_mut().ok()?.pop_if_empty().push("");
        url.set_fragment(None);
        Some(url)
    }

    /// The keys that a reload does not apply, and that differ in the other config.
    pub fn fixed_changes(&self, other: &Self) -> Vec<&'static str> {
        let [own, other] = [self, other]
            .map(|config| toml::Value::Table(config.source.text.parse().unwrap_or_default()));
        let differs = |key: &&str| {
            let [own, other] = [&own, &other]
                .map(|root| key.split('.').try_fold(root, |table, name| table.get(name)));
            own != other
        };
        [
            "xmpp",
            "store.url",
            "store.ca_file",
            "log",
            "monitor",
            "web.listen",
            "web.public_listen",
            "web.jid",
            "web.sign_ins_dir",
        ]
        .into_iter()
        .filter(differs)
        .collect()
    }

    pub fn monitor(&self) -> Option<SocketAddr> {
        let listen = self.file.monitor.as_ref()?.listen.as_ref();
        Some(listen.map_or(([127, 0, 0, 1], 9464).into(), |listen| listen.0))
    }

    pub fn log(&self) -> log::Style {
        let (written, default) = (&self.file.log, log::Style::default());
        log::Style {
            is_json: written.format.as_ref().map_or(default.is_json, |format| format.0),
            level: written.level.as_ref().map_or(default.level, |level| level.0),
        }
    }
}

/// Refuses settings that would take passwords in plain text from other machines by accident.
pub fn safe(console: Settings) -> Result<Settings, Mistake> {
    let public = console.public.as_ref().and_then(|public| public.listen);
    let exposed = [console.listen].into_iter().chain(public).find(|own| !own.ip().is_loopback());
    let Some(exposed) = exposed.filter(|_| console.tls.is_none() && !console.is_behind_proxy)
    else {
        return Ok(console);
    };
    Err(Mistake::usage(&format!(
        "the console would take passwords in plain text on {exposed}. Under [web], name a certificate in `cert_file`, or if a TLS proxy is in front set `behind_proxy = true` (or --behind-proxy)."
    )))
}
