//! An agent whose paid image tool waits for approval. `cargo run --example illustrator FILE`
//! takes the other settings, such as the server's address, from that config file.

use handraise::{Agent, Approval, Call, Error, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Picture {
    /// What the picture shows.
    prompt: String,
}

async fn generate(
    picture: Picture,
    call: Call,
) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    // Your image service goes here, with `call.id` as its idempotency key.
    println!("Charged {} for: {}", call.user, picture.prompt);
    Ok(format!("https://images.example.org/{}.png", call.id))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let approval =
        Approval::by("art").template("Pay for a picture of {prompt}?").editable(["prompt"]);
    Agent::new("desk@example.org", "HANDRAISE_PASSWORD")
        .model("gpt-6-luna")
        .team("art", ["ana@example.org"])
        .tool(
            Tool::new("generate_image", "Make a picture, which costs money", generate)
                .approval(approval),
        )
        .console("127.0.0.1:8080")
        .config_file(std::env::args().nth(1).unwrap_or("handraise.toml".into()))
        .run()
        .await
}
