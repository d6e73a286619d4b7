//! An ejabberd of our own on a loopback port, with its own certificate and accounts. Erlang is
//! started directly, which works for any user and opens no other port.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Child,
    sync::mpsc,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::child;

const CONFIG: &str = include_str!("ejabberd.yml");
/// Registers an account for each line of standard input, and stops the server at its end.
const CONTROL: &str = include_str!("control.erl");
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Options {
    /// Holds the server's config, certificate, database and log.
    pub folder: PathBuf,
    pub domain: String,
    pub port: u16,
    pub tls_port: u16,
    pub websocket_port: u16,
    /// Whether the server archives messages, for which it needs Erlang's SQLite library.
    pub has_archive: bool,
    /// Replacements to make in the config, as pairs of old and new text.
    pub changes: Vec<(String, String)>,
    /// Extra arguments for `erl`, such as the name of a cluster's node.
    pub erlang_flags: Vec<String>,
    /// The cluster node to join at this start.
    pub joins: Option<String>,
}

impl Options {
    pub fn ca_file(&self) -> PathBuf {
        self.folder.join("ca.pem")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Makes the folder, and the certificates if they are not there.
    pub fn prepare(&self) -> Result<()> {
        let folder = &self.folder;
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        if self.ca_file().exists() { Ok(()) } else { write_certificates(self) }
    }

    /// Returns deploy/ejabberd.yml, with its opening macros replaced by these options.
    fn config(&self) -> String {
        let Self { domain, port, tls_port, websocket_port, .. } = self;
        let keys = CONFIG.split_once("\n\n").unwrap_or_default().1;
        let without_archive = keys.split_once("  # The archive").unwrap_or_default().0;
        let config = format!(
            "define_macro: {{HOST: {domain}, CERTIFICATE: server.pem, ADDRESS: 127.0.0.1, \
             STARTTLS_PORT: {port}, TLS_PORT: {tls_port}, WEBSOCKET_PORT: {websocket_port}}}\n{}",
            if self.has_archive { keys } else { without_archive }
        );
        self.changes.iter().fold(config, |config, (old, new)| config.replace(old, new))
    }
}

pub struct Ejabberd {
    options: Options,
    process: Child,
    responses: mpsc::Receiver<String>,
    _reader: AbortOnDropHandle<()>,
}

/// Finds the folder of ejabberd's Erlang libraries. The error says what to install.
pub fn installed() -> Result<PathBuf> {
    let children = |folder: &Path| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let holds_ejabberd = |folder: &PathBuf| {
        children(folder).any(|library| library.join("ebin/ejabberd.app").is_file())
    };
    let candidates = std::env::var_os("ERL_LIBS").map(PathBuf::from).into_iter();
    let usual = ["/usr/lib", "/usr/lib64/erlang/lib", "/usr/local/lib"].map(PathBuf::from);
    let libraries =
        candidates.chain(usual).chain(children(Path::new("/usr/lib"))).find(holds_ejabberd);
    libraries.filter(|_| which::which("erl").is_ok()).context(
        "the demo needs ejabberd and Erlang's `erl`, and did not find them. On Debian or Ubuntu: \
         sudo apt-get install ejabberd. Elsewhere, install both and set ERL_LIBS to the folder \
         that holds ejabberd's libraries.",
    )
}

impl Ejabberd {
    pub async fn start(options: Options) -> Result<Self> {
        let libraries = installed()?;
        let folder = &options.folder;
        options.prepare()?;
        fs::write(folder.join("ejabberd.yml"), options.config())?;

        let mut erl = child::command("erl");
        erl.current_dir(folder)
            .env("HOME", ".")
            .env("ERL_LIBS", libraries)
            .env("EJABBERD_CONFIG_PATH", "ejabberd.yml")
            .env("EJABBERD_LOG_PATH", "ejabberd.log")
            .env("ERL_CRASH_DUMP_SECONDS", "0")
            // Idle schedulers would otherwise spin, on cores that the model needs.
            .args(["+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none", "-noshell"])
            .args(["-mnesia", "dir", "\"spool\"", "-s", "ejabberd"])
            .args(&options.erlang_flags)
            .args(options.joins.iter().flat_map(|node| {
                ["-eval".to_owned(), format!("ok = ejabberd_cluster:join('{node}').")]
            }))
            .args(["-eval", CONTROL])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = child::spawn_server(&mut erl).context("cannot start Erlang")?;
        let mut lines =
            BufReader::new(process.stdout.take().context("Erlang has no output")?).split(b'\n');
        let (respond, responses) = mpsc::channel(1);
        // ejabberd also logs to standard output, and would block if we stopped reading it.
        let reader = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_segment().await {
                if let Some(response) = line.strip_prefix(b"handraise: ") {
                    let _ = respond.send(String::from_utf8_lossy(response).into_owned()).await;
                }
            }
        });
        let mut server =
            Self { options, process, responses, _reader: AbortOnDropHandle::new(reader) };
        server.expect_ok().await?;
        Ok(server)
    }

    /// Makes the account, or sets its password. Neither may hold a space.
    pub async fn register(&mut self, name: &str, password: &str) -> Result<()> {
        let input = self.process.stdin.as_mut().context("ejabberd is stopping")?;
        input.write_all(format!("{name} {} {password}\n", self.options.domain).as_bytes()).await?;
        self.expect_ok().await.with_context(|| format!("cannot register {name}"))
    }

    async fn expect_ok(&mut self) -> Result<()> {
        let Ok(Some(response)) = timeout(RESPONSE_TIMEOUT, self.responses.recv()).await else {
            bail!(
                "ejabberd is not running. See {}.",
                self.options.folder.join("ejabberd.log").display()
            );
        };
        ensure!(response == "ok", "ejabberd says {response}");
        Ok(())
    }

    pub async fn stop(self) {
        child::stop_server(self.process).await;
    }
}

/// Writes a CA and a certificate signed by it, since rustls refuses a certificate that is its own CA.
/// The CA's key is thrown away, so trusting the CA trusts nothing but this server.
fn write_certificates(options: &Options) -> Result<()> {
    let mut authority = CertificateParams::default();
    // ejabberd sets a timer for the expiry, and rcgen's default is too far off for one.
    authority.not_after = rcgen::date_time_ymd(2099, 1, 1);
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.distinguished_name.push(DnType::CommonName, "Handraise demo CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let mut server = CertificateParams::new([options.domain.clone(), "127.0.0.1".to_owned()])?;
    server.distinguished_name.push(DnType::CommonName, &options.domain);
    server.not_after = rcgen::date_time_ymd(2099, 1, 1);
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let chain = [server.signed_by(&key, &authority)?.pem(), authority.pem(), key.serialize_pem()];
    fs::write(options.folder.join("server.pem"), chain.concat())?;
    Ok(fs::write(options.ca_file(), authority.pem())?)
}
