//! The checks that `handraise doctor` makes of an agent's model, tools and store. None runs a tool
//! or changes a store. Each returns what it found, or what is wrong.

use std::{collections::HashMap, path::Path, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use handraise_core::model::tools;
use handraise_core::rules::Rules;
use handraise_core::rules::tool::Tool;
use handraise_documents::Listing;
use handraise_store::{Location, StoreError, StoreReader};
use tokio::{net::TcpStream, task::spawn_blocking, time::timeout};

use crate::documents::LibrarySettings;
use crate::model::{self, Embedder};
use crate::toolbox::{McpServer, Runner, ToolBackend, Toolbox};
use crate::{EmbeddingsSettings, ModelSettings};

pub type Checked = Result<String, String>;

/// Tries a model with the tools of each of these agents.
pub async fn model(settings: &ModelSettings, agents: &[&Rules]) -> Checked {
    let (mut tried, mut found) = (Vec::new(), String::new());
    for tools in agents.iter().map(|rules| tools::tools(rules)) {
        if !tried.contains(&tools) {
            found = model::try_tool_calling(settings, &tools).await?;
            tried.push(tools);
        }
    }
    Ok(found)
}

pub async fn embeddings(settings: &EmbeddingsSettings) -> Checked {
    Embedder::try_once(&settings.model).await.map(|()| "it gives embeddings".to_owned())
}

/// Reads every file of a library. Returns what it holds, and a line for each file that is skipped.
pub async fn library(settings: &LibrarySettings) -> (Checked, Vec<String>) {
    let folder = settings.folder.clone();
    let read = spawn_blocking(move || {
        let Listing { files, mut skipped } = handraise_documents::list(&folder)?;
        let (mut read, mut passages) = (0, 0);
        for file in files {
            match file.load().and_then(|contents| contents.passages()) {
                Ok(own) => (read, passages) = (read + 1, passages + own.len()),
                Err(why) => skipped.push((file.name, why)),
            }
        }
        let lines = skipped.into_iter().map(|(name, why)| format!("{name} is skipped: {why}."));
        Ok((read, passages, lines.collect()))
    });
    match read.await.unwrap_or_else(|crash| Err(std::io::Error::other(crash))) {
        Ok((_, 0, skipped)) => (Err("it has no document with any text".to_owned()), skipped),
        Ok((files, passages, skipped)) => {
            (Ok(format!("it can be read (files: {files}, passages: {passages})")), skipped)
        }
        Err(error) => (Err(format!("its folder cannot be read: {error}")), Vec::new()),
    }
}

pub async fn tool(runner: &Runner) -> Checked {
    match &runner.backend {
        ToolBackend::Command(program) => {
            let head = std::fs::File::open(&program.path).and_then(|file| {
                let mut line = Vec::new();
                std::io::BufRead::read_until(
                    &mut std::io::BufReader::new(std::io::Read::take(file, 256)),
                    b'\n',
                    &mut line,
                )
                .map(|_| line)
            });
            let head = String::from_utf8_lossy(&head.unwrap_or_default()).into_owned();
            let interpreter = head
                .strip_prefix("#!")
                .and_then(|rest| rest.trim_start().split([' ', '\n']).next());
            match interpreter.filter(|path| !Path::new(path).exists()) {
                Some(missing) => {
                    Err(format!("its first line names {missing:?}, which does not exist"))
                }
                None => Ok(format!("{} can be run; it was not", program.path.display())),
            }
        }
        ToolBackend::Http { endpoint, .. } => connection(&endpoint.url).await,
        ToolBackend::Function(_) => Ok("it is part of the program".to_owned()),
    }
}

/// Connects to a URL's host, and sends nothing.
pub async fn connection(url: &reqwest::Url) -> Checked {
    let address = format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    );
    match timeout(Duration::from_secs(5), TcpStream::connect(&address)).await {
        Ok(Ok(_)) => Ok(format!("{address} takes connections; it was not called")),
        Ok(Err(error)) => Err(format!("cannot connect to {address}: {error}")),
        Err(_) => Err(format!("{address} does not answer")),
    }
}

/// Starts an MCP server, and returns the tools that it offers.
pub async fn mcp_server(server: McpServer) -> Result<Vec<Tool>, String> {
    let opened = Toolbox::open(HashMap::new(), vec![server], |_| false).await;
    opened.map(|(_, tools)| tools).map_err(|error| error.to_string())
}

/// The libraries of Standard Webhooks decode such a secret, and Handraise signs with it as it is.
pub fn is_base64_without_prefix(webhook_secret: &str) -> bool {
    !webhook_secret.starts_with("whsec_")
        && STANDARD_NO_PAD.decode(webhook_secret.trim_end_matches('=')).is_ok()
}

/// The name of the network file system that a SQLite store is on, if it is on one.
pub fn network_file_system(location: &Location) -> Option<&'static str> {
    let Location::Sqlite(path) = location else { return None };
    let path = std::path::absolute(path).ok()?;
    let stats = path.ancestors().find_map(|place| rustix::fs::statfs(place).ok())?;
    // The field's type differs between platforms, and the numbers have 32 bits.
    network_file_system_of(stats.f_type as u32)
}

/// Names a network file system, given the magic number by which Linux identifies it.
fn network_file_system_of(kind: u32) -> Option<&'static str> {
    Some(match kind {
        0x6969 => "NFS",
        0x517b | 0xff53_4d42 | 0xfe53_4d42 => "SMB",
        0x00c3_6400 => "CephFS",
        0x0102_1997 => "9P",
        0x5346_414f | 0x6b41_4653 => "AFS",
        0x0bd0_0bd0 => "Lustre",
        0x0116_1970 => "GFS2",
        0x7461_636f => "OCFS2",
        0x786f_4256 => "a VirtualBox shared folder",
        0x6573_5546 => "FUSE, as SSHFS, GlusterFS and mounted buckets are",
        _ => return None,
    })
}

/// Checks the store. A missing one is not created, since it would belong to whoever ran this.
pub fn store(location: &Location) -> Checked {
    let (record, is_there) = match StoreReader::open_unchanged(location) {
        Err(StoreError::Missing(_) | StoreError::Outdated(_)) => (None, false),
        opened => (Some(opened.map_err(|error| error.to_string())?), true),
    };
    if let Location::Sqlite(path) = location {
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
        for place in [folder, path].into_iter().filter(|place| *place == folder || place.exists()) {
            rustix::fs::access(place, rustix::fs::Access::WRITE_OK).map_err(|error| {
                format!(
                    "cannot write to {}: {error}. Check `url` under [store], and who owns it.",
                    place.display()
                )
            })?;
        }
        let fault =
            record.map_or(Ok(None), |record| record.fault()).map_err(|error| error.to_string())?;
        fault.map_or(Ok(()), |fault| Err(StoreError::Damaged(fault).to_string()))?;
    }
    if let (Location::Postgres(database), false) = (location, is_there) {
        database.check_rights().map_err(|error| error.to_string())?;
    }
    Ok(if is_there {
        format!("{location} opens")
    } else {
        format!("{location} will be made or brought up to date at the next start")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_secret_is_suspect_only_if_it_is_base64_without_the_prefix() {
        assert!(is_base64_without_prefix("c2VjcmV0IG9mIG91cnM="));
        assert!(!is_base64_without_prefix("whsec_c2VjcmV0IG9mIG91cnM="));
        assert!(!is_base64_without_prefix("correct horse, battery"));
    }

    #[test]
    fn network_file_systems_are_told_from_local_ones() {
        let (nfs, cifs, ext4) = (0x6969, 0xff53_4d42, 0xef53);
        assert_eq!([nfs, cifs, ext4].map(network_file_system_of), [Some("NFS"), Some("SMB"), None]);
    }
}
