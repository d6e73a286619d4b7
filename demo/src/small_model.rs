//! Sets up a small local model for people who have no other. It is installed once in the demo's
//! folder, and served by a private Ollama.

use std::{
    env,
    fs::{self, File},
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use handraise_runtime::download::{self, Progress, download_client};
use tokio::{
    process::{Child, Command},
    time::sleep,
};

use crate::{
    child::{self, free_port},
    model::{Model, fetch},
};

pub const SET_UP_COSTS: &str = "It downloads SmolLM2-1.7B-Instruct (3.4 GB) from huggingface.co, and Ollama \
     if you have none. It takes a few minutes and up to 13 GB of disk, of which 2 GB stay.";

const NAME: &str = "handraise-smollm2";
const WEIGHTS: &str = "https://huggingface.co/HuggingFaceTB/SmolLM2-1.7B-Instruct/resolve/main";
const FILES: [&str; 6] = [
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
];
const MAX_DOWNLOAD: u64 = 4_000_000_000;
const MODELFILE: &str = include_str!("Modelfile");
const OLLAMA_PACKAGE: &str = "ollama=0.24.0=cpu*";
const MICROMAMBA: &str =
    "https://github.com/mamba-org/micromamba-releases/releases/latest/download";
/// Variables with one of these in their name are passed to micromamba, so that it can use a proxy.
const NETWORK_VARIABLES: [&str; 5] = ["PROXY", "SSL_", "CA_BUNDLE", "CONDA", "MAMBA"];

pub fn is_small_ready(folder: &Path) -> bool {
    folder.join("model/ready").exists()
}

pub async fn small(demo_folder: &Path) -> Result<Model> {
    let folder = demo_folder.join("model");
    fs::create_dir_all(&folder)?;
    let ollama =
        Ollama { program: find_or_install_ollama(&folder).await?, port: free_port(None)?, folder };
    if !is_small_ready(demo_folder) {
        ollama.import().await?;
        fs::write(ollama.folder.join("ready"), MODELFILE)?;
    }
    let server = ollama.serve().await?;
    ollama.update_template().await?;
    let description = "SmolLM2-1.7B-Instruct on a private Ollama. It is tiny: expect slow turns and some odd ones";
    Ok(Model {
        server: Some(server),
        ..Model::on_ollama(&ollama.url(), NAME, description.to_owned())
    })
}

struct Ollama {
    program: PathBuf,
    folder: PathBuf,
    port: u16,
}

impl Ollama {
    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = child::command(program);
        command.env("HOME", &self.folder).env("OLLAMA_HOST", self.url());
        command.env("OLLAMA_KEEP_ALIVE", "1h").env("OLLAMA_NO_CLOUD", "1");
        command
    }

    async fn serve(&self) -> Result<Child> {
        let log = self.folder.join("ollama.log");
        let mut shell = self.command(Path::new("sh"));
        shell.args(["-c", r#""$0" serve & read -r _; kill $!; wait"#]).arg(&self.program);
        let server = child::spawn_server(shell.stdout(Stdio::null()).stderr(File::create(&log)?))?;
        let http = download_client()?;
        for _ in 0..300 {
            if fetch(http.get(format!("{}/api/version", self.url()))).await.is_some() {
                return Ok(server);
            }
            sleep(Duration::from_millis(200)).await;
        }
        bail!("Ollama did not start. See {}", log.display())
    }

    async fn import(&self) -> Result<()> {
        let weights = self.folder.join("weights");
        fs::create_dir_all(&weights)?;
        eprintln!("Downloading the model…");
        for file in FILES {
            download(&format!("{WEIGHTS}/{file}"), &weights.join(file)).await?;
        }
        fs::write(weights.join("Modelfile"), MODELFILE)?;
        eprintln!("Converting it for Ollama, which takes about two minutes…");
        let server = self.serve().await?;
        let mut create = self.command(&self.program);
        create.args(["create", NAME, "--quantize", "q8_0"]).current_dir(&weights);
        // A terminal gets Ollama's own progress display.
        let log = (!io::stderr().is_terminal()).then(|| self.folder.join("import.log"));
        let created = run(&mut create, log.as_deref()).await;
        child::stop_server(server).await;
        created?;
        fs::remove_dir_all(weights)?;
        self.remove_leftovers()
    }

    /// A model that an earlier version imported keeps its weights, and gets today's template.
    async fn update_template(&self) -> Result<()> {
        let (ready, modelfile) = (self.folder.join("ready"), self.folder.join("Modelfile"));
        if fs::read_to_string(&ready)? != MODELFILE {
            fs::write(modelfile, MODELFILE.replace("FROM .", &format!("FROM {NAME}")))?;
            let mut create = self.command(&self.program);
            create.args(["create", NAME]).current_dir(&self.folder);
            run(&mut create, Some(&self.folder.join("import.log"))).await?;
            fs::write(ready, MODELFILE)?;
        }
        Ok(())
    }

    /// The import leaves two full-size copies of the weights that the model does not use.
    fn remove_leftovers(&self) -> Result<()> {
        let models = self.folder.join(".ollama/models");
        let registry = fs::read_dir(models.join("manifests"))?.next().context("no manifest")??;
        let manifest = fs::read_to_string(registry.path().join(format!("library/{NAME}/latest")))?;
        for blob in fs::read_dir(models.join("blobs"))? {
            let blob = blob?;
            if !manifest.contains(&blob.file_name().to_string_lossy().replace('-', ":")) {
                fs::remove_file(blob.path())?;
            }
        }
        Ok(())
    }
}

async fn find_or_install_ollama(folder: &Path) -> Result<PathBuf> {
    let (prefix, packages) = (folder.join("ollama"), folder.join("packages"));
    let own = prefix.join("bin/ollama");
    if let Some(found) = own.exists().then(|| own.clone()).or_else(|| which::which("ollama").ok()) {
        return Ok(found);
    }
    eprintln!("Installing Ollama from conda-forge, into the demo's folder. It may take a minute…");
    let mut install = child::command(micromamba(folder).await?);
    install.envs(env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        NETWORK_VARIABLES.iter().any(|part| name.contains(part))
    }));
    install.env("HOME", folder).env("MAMBA_ROOT_PREFIX", &packages);
    install.args([
        "create",
        "--yes",
        "--override-channels",
        "--channel",
        "conda-forge",
        OLLAMA_PACKAGE,
    ]);
    // micromamba prints hundreds of lines, so they go to the log even on a terminal.
    run(install.arg("--prefix").arg(prefix), Some(&folder.join("install.log"))).await?;
    fs::remove_dir_all(packages)?;
    Ok(own)
}

async fn micromamba(folder: &Path) -> Result<PathBuf> {
    if let Ok(found) = which::which("micromamba") {
        return Ok(found);
    }
    let platform = match (env::consts::OS, env::consts::ARCH) {
        ("linux", "x86_64") => "linux-64",
        ("linux", "aarch64") => "linux-aarch64",
        _ => bail!("there is no Ollama here. Install it from ollama.com"),
    };
    let program = folder.join("micromamba");
    download(&format!("{MICROMAMBA}/micromamba-{platform}"), &program).await?;
    #[cfg(unix)]
    fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(program)
}

async fn download(url: &str, to: &Path) -> Result<()> {
    let downloaded = download::download(url, to, MAX_DOWNLOAD, Progress::Stderr).await;
    downloaded.with_context(|| format!("cannot download {url}"))
}

/// Runs a program to its end. Its output goes to `log` if there is one, and otherwise to ours.
async fn run(command: &mut Command, log: Option<&Path>) -> Result<()> {
    let program = command.as_std().get_program().display().to_string();
    let mut hint = String::new();
    if let Some(log) = log {
        let file = File::create(log)?;
        command.stdout(file.try_clone()?).stderr(file);
        hint = format!(". See {}", log.display());
    }
    let status = command
        .kill_on_drop(true)
        .status()
        .await
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed{hint}");
    Ok(())
}
