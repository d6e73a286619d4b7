//! A private Prosody, with the certificate and the port that ejabberd would have had.

use std::fs;

use handraise_demo::ejabberd::Options;
use tokio::{net::TcpStream, process::Command};

use super::{Process, until};

pub async fn start(options: &Options) -> Process {
    options.prepare().unwrap();
    let (folder, domain, port) = (options.folder.display(), &options.domain, options.port);
    fs::create_dir_all(accounts(options)).unwrap();
    let config = format!(
        r#"run_as_root = true
data_path = "{folder}/data"
certificates = "{folder}"
ssl = {{ certificate = "{folder}/server.pem", key = "{folder}/server.pem" }}
log = {{ info = "*console" }}
interfaces = {{ "127.0.0.1" }}
c2s_ports = {{ {port} }}
network_settings = {{ tcp_backlog = 1024, nagle = false }}
authentication = "internal_plain"
modules_enabled = {{ "disco", "ping", "roster", "saslauth", "smacks", "tls", "vcard", "version" }}
modules_disabled = {{ "s2s" }}
smacks_max_queue_size = 50000
VirtualHost "{domain}"
Component "conference.{domain}" "muc"
"#
    );
    let path = options.folder.join("prosody.cfg.lua");
    fs::write(&path, config).unwrap();
    let process = Process::spawn(Command::new("prosody").arg("--config").arg(path).arg("-F"));
    until("Prosody", async || TcpStream::connect(options.address()).await.ok()).await;
    process
}

fn accounts(options: &Options) -> std::path::PathBuf {
    options.folder.join("data").join(options.domain.replace('.', "%2e")).join("accounts")
}

pub fn register(options: &Options, name: &str, password: &str) {
    let file = accounts(options).join(format!("{name}.dat"));
    fs::write(file, format!("return {{ password = {password:?} }}")).unwrap();
}
