//! The programs in examples/outside, run against that folder's config.

use serde_json::json;
use tokio::process::Command;

use crate::harness::*;

#[tokio::test]
async fn a_deploy_script_a_langgraph_agent_and_an_mcp_client_each_get_a_persons_answer() {
    let mut world = World::new().await;
    let address = world.use_outside_example().await;
    let (mut agent, mut ana) = (world.run().await, world.person("ana").await);
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/target/python/bin/python");
    let start = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(world.folder.path()).args(arguments).env("NO_PROXY", "127.0.0.1");
        command.env("HANDRAISE_URL", format!("http://{address}")).env("HANDRAISE_TOKEN", PASSWORD);
        command.env("MODEL", "scripted");
        Process::spawn(
            command.env("OPENAI_BASE_URL", &world.model.url).env("OPENAI_API_KEY", "none"),
        )
    };

    for (release, decision, exit, said) in [
        ("v2", "yes", 0, "Approved by ana@example.org"),
        ("v3", "no, not on a Friday", 1, "not on a Friday"),
    ] {
        let script = start("./deploy.sh", &[release]);
        ana.hears(&format!("> deploy {release} to production")).await;
        agent.kill_9().await;
        ana.answer(decision).await;
        agent = world.run().await;
        let ended = script.exit().await;
        assert!(ended.0 == Some(exit) && ended.1.contains(said), "{ended:?}");
    }

    let call = json!({ "id": "1", "type": "function", "function": { "name": "ask_tech_expert", "arguments": r#"{"question": "Is the VPN down?"}"# } });
    world
        .model
        .script()
        .faults
        .push_back(Fault::Message(json!({ "role": "assistant", "tool_calls": [call] })));
    world
        .model
        .script()
        .faults
        .push_back(Fault::Message(json!({ "role": "assistant", "content": "It is down." })));
    let graph = start(python, &["langgraph_agent.py", "Is the VPN down?"]);
    ana.hears("Is the VPN down?").await;
    ana.answer("Until noon.").await;
    assert_eq!(graph.exit().await, (Some(0), "It is down.\n".to_owned()));
    assert!(world.model.results()[0].ends_with("Until noon."));

    let client = start(python, &["mcp_client.py", "Is the printer down?"]);
    ana.hears("Is the printer down?").await;
    client.says("Waiting. ").await;
    ana.answer("It is fine.").await;
    let (exit, said) = client.exit().await;
    assert!(exit == Some(0) && said.contains("It is fine."), "{said}");
}
