//! `handraise demo`: a private ejabberd, the sample desk, its console, web chat and a chat, started together
//! and stopped together.

mod tour;

use std::{
    env,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result};
use axum::{Router, response::Html, routing::get};
use handraise_chat_client::{Chat, Client};
use handraise_demo::{
    desk::Desk,
    ejabberd,
    model::{self, Model},
};
use handraise_expert_web::{Console, Settings, http};
use handraise_runtime::hub::{Hub, HubError, ModelName, SUGGESTED_MODEL};
use handraise_runtime::{Runtime, download::Progress};
use secrecy::ExposeSecret;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    cli,
    client::chat,
    config::Config,
    service::{log, serve},
};

pub async fn run(options: cli::Demo, stop: CancellationToken) -> Result<()> {
    ejabberd::installed()?;
    let desk = Desk::open(&folder(&options)?)?;
    let log_path = desk.folder().join("handraise.log");
    log::to_file(File::options().create(true).append(true).open(log_path)?);
    let choices =
        async { (choose_embeddings(&options).await, choose_model(&options, &desk).await) };
    let Some((embeddings, model)) = stop.run_until_cancelled(choices).await else {
        return Ok(());
    };
    match &model {
        Some(model) => println!("Model: {}.", model.description),
        None => println!("Model: none. Questions go straight to people."),
    }
    let result = async {
        println!("Starting a private ejabberd…");
        let server = desk.start_server().await?;
        let result = run_desk(&options, &desk, model.as_ref(), embeddings, stop).await;
        server.stop().await;
        result
    };
    let result = result.await;
    if let Some(model) = model {
        model.stop().await;
    }
    result
}

fn folder(options: &cli::Demo) -> Result<PathBuf> {
    let data = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let data = data.or_else(|| Some(env::home_dir()?.join(".local/share")));
    let default = data.map(|data| data.join("handraise/demo"));
    options.dir.clone().or(default).context("there is no home folder. Choose a folder with --dir")
}

/// Returns the model's name once it has been downloaded.
async fn choose_embeddings(options: &cli::Demo) -> Option<&'static str> {
    if options.no_model || options.no_embeddings {
        return None;
    }
    let downloaded = download_embeddings(&ModelName::new(SUGGESTED_MODEL)?).await;
    match &downloaded {
        Ok(()) => println!("Search: by words and by meaning, with {SUGGESTED_MODEL}."),
        Err(why) => println!("Search: by words only. {SUGGESTED_MODEL} is not at hand: {why}"),
    }
    downloaded.is_ok().then_some(SUGGESTED_MODEL)
}

async fn download_embeddings(name: &ModelName) -> Result<(), HubError> {
    let hub = Hub::from_environment()?;
    if hub.cached(name).is_none() {
        println!("Downloading a small model for search, once…");
        hub.fetch(name, Progress::Stderr).await?;
    }
    Ok(())
}

async fn choose_model(options: &cli::Demo, desk: &Desk) -> Option<Model> {
    if options.no_model {
        return None;
    }
    let found = find_model(desk).await;
    found.inspect_err(|error| println!("Setting up a model failed: {error:#}")).ok()?
}

async fn find_model(desk: &Desk) -> Result<Option<Model>> {
    if let Some(model) = model::from_environment().await? {
        return Ok(Some(model));
    }
    if let Some(model) = model::on_running_ollama().await {
        return Ok(Some(model));
    }
    if !model::is_small_ready(desk.folder()) {
        println!("There is no OPENAI_API_KEY, and no Ollama with a model that calls tools.");
        println!("The demo can set up a small model, once. {}", model::SET_UP_COSTS);
        if chat::on_terminal() && !confirm("Set it up?").await? {
            return Ok(None);
        }
    }
    model::small(desk.folder()).await.map(Some)
}

async fn confirm(question: &str) -> Result<bool> {
    print!("{question} [Y/n] ");
    io::stdout().flush()?;
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()?;
    Ok(line.is_some_and(|line| matches!(line.trim().to_lowercase().as_str(), "" | "y" | "yes")))
}

async fn run_desk(
    options: &cli::Demo,
    desk: &Desk,
    model: Option<&Model>,
    embeddings: Option<&str>,
    stop: CancellationToken,
) -> Result<()> {
    let config = Config::load(&desk.write_config(model, embeddings)?)?;
    let agents = config.agents()?;
    let server = agents.server.clone();
    let settings =
        Settings { framed_by: Some(desk.page_origin()), ..config.console(server.clone())? };
    let console = Console::bind(settings).await?;
    let link = console.invite(desk.expert.clone());
    let listener = http::listen(([127, 0, 0, 1], desk.page_port).into())?;
    let page = Router::new().route("/", get(Html(desk.page())));
    let _page = AbortOnDropHandle::new(tokio::spawn(http::serve(
        listener,
        page,
        http::Limits::new(16),
        || None,
    )));
    let agents = Arc::new(Runtime::prepare(agents).await?);
    let served = serve::together(&agents, Some(console), &stop);

    let played = async {
        let _stops_desk = stop.drop_guard_ref();
        if stop.run_until_cancelled(agents.is_up()).await.is_none() {
            return Ok(());
        }
        let as_user =
            || Chat::new(Client::open(server.clone(), desk.user.clone()), desk.agent.jid.clone());
        if options.tour {
            let expert = Client::open(server.clone(), desk.expert.clone());
            return tour::play(as_user(), expert, model.is_some(), &stop).await;
        }
        print_welcome(desk, &link);
        if chat::on_terminal() {
            return chat::talk(as_user(), &stop).await;
        }
        println!("Serving until stopped.");
        stop.cancelled().await;
        Ok(())
    };
    let (served, played) = tokio::join!(served, played);
    served.and(played)
}

fn print_welcome(desk: &Desk, link: &str) {
    println!(
        "
Play both parts in a browser, with web chat beside the console:
  {page}/#{invite}

Or be only the expert. This link signs you in for the sales and the tech team:
  {link}

Be the user, from any XMPP client too, by writing to {agent}:
  account   {user}
  password  {password}
  server    {server}
  its CA    {ca_file}

The config, the log and each account's password are in {folder}
There, another chat is: {program} chat --jid {user} --to {agent} --password-file {name}.password

Its handbook is in {folder}/handbook. Edit it or add files, and the agent follows.

Try what the handbook answers: {known}
And what it does not:          {question}
",
        page = desk.page_origin(),
        invite = link.split_once('#').unwrap_or_default().1,
        agent = desk.agent.jid,
        user = desk.user.jid,
        name = desk.user.jid.node().map_or("", |node| node.as_str()),
        password = desk.user.password.expose_secret(),
        server = desk.server.address(),
        ca_file = desk.server.ca_file().display(),
        folder = desk.folder().display(),
        known = tour::HANDBOOK_QUESTION,
        question = tour::QUESTION,
        program = env::current_exe().unwrap_or("handraise".into()).display(),
    );
}
