//! The `[xmpp]` section, and the flags that override it.

use std::path::PathBuf;

use handraise_xmpp::{Fingerprint, Server, ServerError};

use super::{Config, Mistake};

#[derive(Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ServerFlags {
    /// The XMPP server, or a tls://, wss:// or ws:// URL [default: the config's, or else DNS for the address's domain]
    #[cfg_attr(feature = "cli", arg(long, value_name = "HOST:PORT"))]
    pub server: Option<String>,
    /// A CA certificate to trust beside the system's
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub ca_file: Option<PathBuf>,
    /// The SHA-256 of the one certificate to trust
    #[cfg_attr(feature = "cli", arg(long, value_name = "HEX"))]
    pub fingerprint: Option<Fingerprint>,
}

/// The XMPP server that the flags name, or else the config.
pub fn server(config: Option<&Config>, flags: &ServerFlags) -> Result<Server, Mistake> {
    let xmpp = config.map(|config| &config.file.xmpp);
    let address = xmpp.and_then(|xmpp| xmpp.server.as_ref()).filter(|_| flags.server.is_none());
    let ca_file = xmpp.and_then(|xmpp| xmpp.ca_file.as_ref()).filter(|_| flags.ca_file.is_none());
    let ca_path = config.zip(ca_file).map(|(config, path)| config.source.beside(path.get_ref()));
    let mut server = Server::new(
        flags.server.as_ref().or(address.map(|address| address.get_ref())).map(String::as_str),
        flags.ca_file.as_deref().or(ca_path.as_deref()),
        flags.fingerprint.clone().or_else(|| Some(xmpp?.fingerprint.as_ref()?.0.clone())),
    )
    .map_err(|error| {
        let span = match error {
            ServerError::Address(_) => address.map(|address| address.span()),
            ServerError::CaFile { .. } => ca_file.map(|path| path.span()),
        };
        match config.zip(span) {
            Some((config, span)) => config.source.mistake_at(span, error),
            None => Mistake::usage(&error.to_string()),
        }
    })?;
    server.allows_plain_text = xmpp.is_some_and(|xmpp| xmpp.allow_plain_text);
    server.keepalive =
        xmpp.and_then(|xmpp| xmpp.keepalive.as_ref()).map_or(server.keepalive, |time| time.0);
    Ok(server)
}
