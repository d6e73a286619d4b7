//! Search with the real all-MiniLM-L6-v2 in the process. It is downloaded once, into `target/tmp`.

use std::{env, fs, path::Path};

use tokio::process::Command;

use crate::harness::*;

const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
const MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const WEIGHTS: &str = "onnx/model_quantized.onnx";
const FAQ: &str = "question,answer
My laptop won't turn on,Hold the button for a minute.
Is the VPN down?,No.
Where can I park my car?,Behind the office.";
/// It has no word in common with any saved question.
const PARAPHRASE: &str = "tech: Notebook computer does not power up";

pub fn command(world: &World, arguments: &str) -> Command {
    fs::write(world.path("handraise.toml"), &world.config).unwrap();
    let mut command = handraise(world.folder.path());
    command.args(arguments.split(' ')).env("XDG_CACHE_HOME", CACHE);
    command
}

/// Imports the saved answers, which downloads the model if it is not in the cache.
pub async fn world_with_the_model() -> World {
    let mut world = World::new().await;
    world.set("embeddings", &format!("local = '{MODEL}'"));
    fs::write(world.path("faq.csv"), FAQ).unwrap();
    let network = env::vars().filter(|(name, _)| {
        ["PROXY", "SSL_CERT", "HF_ENDPOINT"].iter().any(|part| name.to_uppercase().contains(part))
    });
    let mut import = command(&world, "answers import faq.csv --team tech");
    let (exit, said) = Process::spawn(import.envs(network)).exit().await;
    assert!(exit == Some(0) && !said.contains("WARN"), "{said}");
    world
}

#[tokio::test]
async fn a_downloaded_model_needs_no_network_and_finds_an_answer_by_its_meaning_alone() {
    let world = world_with_the_model().await;
    let closed = format!("http://127.0.0.1:{}", free_port());
    let agent = Process::spawn(command(&world, "run").env("HF_ENDPOINT", closed));
    agent.says("is ready").await;
    let (mut uma, mut ana) = (world.person("uma").await, world.person("ana").await);
    uma.say(PARAPHRASE).await;
    uma.hears("“My laptop won't turn on”\n> Hold the button").await;
    uma.say("tech: Which printer is on the second floor?").await;
    ana.hears("] Which printer").await;
}

#[tokio::test]
async fn a_damaged_model_is_named_and_the_agent_goes_by_words_until_it_is_mended() {
    let mut world = world_with_the_model().await;
    world.config = world.config.replace(MODEL, "minilm");
    let (cached, own) =
        (Path::new(CACHE).join("handraise/models").join(MODEL), world.path("minilm"));
    let weights = fs::read(cached.join(WEIGHTS)).unwrap();
    fs::create_dir_all(own.join("onnx")).unwrap();
    fs::write(own.join(WEIGHTS), &weights[..weights.len() / 2]).unwrap();
    let (exit, said) = world.spawn(&["doctor"]).exit().await;
    assert!(exit == Some(1) && said.contains("minilm has no tokenizer.json"), "{said}");

    fs::copy(cached.join("tokenizer.json"), own.join("tokenizer.json")).unwrap();
    let (agent, mut uma) = (world.run().await, world.person("uma").await);
    agent.says("model_quantized.onnx cannot be used").await;
    uma.say("tech: Is the VPN down?").await;
    uma.hears("“Is the VPN down?”\n> No.").await;

    fs::write(own.join(WEIGHTS), weights).unwrap();
    agent.says("the embeddings model minilm is ready").await;
    uma.say(PARAPHRASE).await;
    uma.hears("> Hold the button").await;
}
