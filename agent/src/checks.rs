//! What `handraise doctor` tries of an agent's model, tools and store. Nothing here runs a tool or
//! changes a store. Each gives what it found, or what is wrong.

use std::{collections::HashMap, path::Path, time::Duration};

use tokio::{net::TcpStream, time::timeout};

use crate::{
    ModelSettings,
    model::{self, Embedder},
    store::{Location, Record, StoreError},
    toolbox::{McpServer, Means, Runner, Toolbox},
};

pub type Checked = Result<String, String>;

pub async fn model(settings: &ModelSettings) -> Checked {
    model::try_tool_calling(settings).await
}

pub async fn embeddings(settings: &ModelSettings) -> Checked {
    let embedder = Embedder::new(settings).map_err(|error| error.to_string())?;
    embedder.try_once().await.map(|()| "it gives embeddings".to_owned())
}

pub async fn tool(runner: &Runner) -> Checked {
    match &runner.means {
        Means::Command(program) => {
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
        Means::Http { endpoint, .. } => {
            let host = endpoint.url.host_str().unwrap_or_default();
            let address =
                format!("{host}:{}", endpoint.url.port_or_known_default().unwrap_or_default());
            match timeout(Duration::from_secs(5), TcpStream::connect(&address)).await {
                Ok(Ok(_)) => Ok(format!("{address} takes connections; it was not called")),
                Ok(Err(error)) => Err(format!("cannot connect to {address}: {error}")),
                Err(_) => Err(format!("{address} does not answer")),
            }
        }
        Means::Function(_) => Ok("it is part of the program".to_owned()),
    }
}

pub async fn mcp_server(server: McpServer) -> Checked {
    let (_, tools) = Toolbox::open(HashMap::new(), vec![server], |_| false)
        .await
        .map_err(|error| error.to_string())?;
    Ok(format!(
        "it offers {}",
        tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ")
    ))
}

/// A store that is not there yet is not made, since it would then belong to whoever ran this.
pub fn store(location: &Location) -> Checked {
    let (record, is_there) = match Record::open(location) {
        Err(StoreError::Missing(_)) => (None, false),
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
