//! The library, as another program uses it.

use std::process::Command;

use serde_json::{Value, json};
use talaria::{Agent, Mode, Tool, async_trait};

use crate::support::*;

/// `examples/embed.rs`, in the project. `cargo test` builds it; a narrower command may not have.
pub fn embed(world: &World) -> Command {
    let example =
        std::path::Path::new(env!("CARGO_BIN_EXE_talaria")).with_file_name("examples/embed");
    assert!(example.exists(), "run `cargo build --example embed` first");
    let mut command = Command::new(example);
    command.current_dir(&world.project).env_clear().envs(&world.env);
    command
}

#[test]
fn the_example_offers_its_tool_even_in_a_small_window() {
    let world = World::new().with("TALARIA_CONTEXT_WINDOW", "8192");
    world.model.script([
        say("Let me see.").and("clock", json!({})).and("terminal", json!({ "command": "touch a" })),
        say("It is late."),
    ]);
    let output = embed(&world).output().unwrap();
    assert_eq!(utf8(&output.stdout), "It is late.\n");
    let results = world.model.last().results();
    assert!(results[0].parse::<u64>().is_ok() && results[1].contains("refused"), "{results:?}");
}

struct Faulty(&'static str);

#[async_trait]
impl Tool for Faulty {
    fn name(&self) -> &str {
        self.0
    }

    fn description(&self) -> &str {
        "Panics."
    }

    async fn call(&self, _: Value) -> Result<String, String> {
        panic!("a fault in a tool")
    }
}

/// The library reads the process's variables, so the program is this test in a process of its own.
#[test]
fn a_panic_fails_one_call_and_the_session_can_be_resumed() {
    if std::env::var_os("IS_EMBEDDING").is_some() {
        return tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(program());
    }
    let world = World::new().with("IS_EMBEDDING", "1");
    world.model.script([call("faulty", json!({})), say("Survived"), say("Resumed")]);
    let mut program = Command::new(std::env::current_exe().unwrap());
    program.args(["--exact", "library::a_panic_fails_one_call_and_the_session_can_be_resumed"]);
    let output = program.current_dir(&world.project).env_clear().envs(&world.env).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(world.model.last().user_messages(), ["One", "Two"]);
    assert_has(&world.model.last().last_result(), &["internal error"]);
}

async fn program() {
    let misnamed = Agent::builder(".").tool(Faulty("no spaces")).open().await;
    assert_has(&misnamed.err().unwrap().to_string(), &["cannot name a tool"]);
    let agent =
        Agent::builder(".").mode(Mode::FullAccess).tool(Faulty("faulty")).open().await.unwrap();
    assert_eq!(agent.chat("One").await.unwrap(), "Survived");
    assert_has(&agent.chat("/mode").await.unwrap(), &["full_access"]);
    let id = agent.session_id().to_owned();
    agent.close().await;
    let agent = Agent::builder(".").resume(id).open().await.unwrap();
    assert_eq!(agent.chat("Two").await.unwrap(), "Resumed");
    agent.close().await;
}
