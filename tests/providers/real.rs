//! A real model, at whatever endpoint the `TALARIA_` variables name:
//!
//! ```text
//! TALARIA_BASE_URL=http://127.0.0.1:8080/v1 TALARIA_MODEL=NAME \
//!   cargo test --test binary real_ -- --ignored
//! ```

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::*;

const SLOW_MODEL: Duration = Duration::from_secs(1_800);
const CORE_TOOLS: usize = 5;
/// A small model at its usual temperature sometimes goes astray, which is no fault of the wiring.
const TRIES: usize = 3;

/// A new session with the core toolset must get `task` done, in one of a few tries.
#[cfg(unix)]
fn assert_done(task: &str, is_done: impl Fn(&World, &Turn) -> bool) {
    assert!(
        std::env::var("TALARIA_MODEL").is_ok(),
        "set TALARIA_MODEL, and the endpoint's other variables"
    );
    static PROJECT: Mutex<()> = Mutex::new(());
    let _one_at_a_time = PROJECT.lock();
    let succeeds = |_| {
        let world = real_world();
        world.write("notes.txt", "The launch code is 7391.\n");
        let mut client = world.session();
        // Edits in the project need no approval, and nothing else is given any.
        client.editor.approve = Approve::Never;
        let log =
            || std::fs::read_to_string(world.home.join("logs/requests.jsonl")).unwrap_or_default();
        let turn = prompt_patiently(&mut client, task);
        #[expect(clippy::print_stdout, reason = "it shows what the model did")]
        {
            let calls: Vec<_> = turn
                .cards()
                .iter()
                .map(|card| format!("{} {}", card["status"], card["rawInput"]))
                .collect();
            println!(
                "{calls:?}\n{:?}\n{:?}\n{}",
                turn.text(),
                turn.updates("usage_update").last(),
                turn.response
            );
        }
        turn.result();
        let first: Value =
            serde_json::from_str(log().lines().find(|line| line.contains("\"tools\":[")).unwrap())
                .unwrap();
        assert_eq!(first["request"]["tools"].as_array().unwrap().len(), CORE_TOOLS);
        let is_done = is_done(&world, &turn);
        client.quit();
        is_done
    };
    assert!((0..TRIES).any(succeeds), "the model failed {TRIES} times");
}

/// A slow model is silent for longer than the client waits, so other requests fill the time.
fn prompt_patiently(client: &mut Client, text: &str) -> Turn {
    let (pending, started) = (client.start(text), Instant::now());
    let is_response = |frame: &Value| frame["id"] == pending.id && frame.get("method").is_none();
    while !client.frames.iter().any(is_response) {
        assert!(started.elapsed() < SLOW_MODEL, "the model never finished");
        std::thread::sleep(Duration::from_secs(1));
        client.request("session/list", json!({}));
    }
    client.finish(pending)
}

#[cfg(unix)]
fn real_world() -> World {
    let others =
        ["todo", "clarify", "plan", "memory", "skills", "sessions", "web", "images", "cron"];
    let toolsets = others.map(|name| format!("{name} = false\n")).concat();
    let mut world = World::new()
        .without(&["TALARIA_BASE_URL", "TALARIA_CONTEXT_WINDOW"])
        .with("TALARIA_MAX_ITERATIONS", "4")
        .config(&format!("[log]\nrequests = true\n[toolsets]\n{toolsets}"))
        .mode("accept_edits");
    // The folder is in the system prompt, so a fixed one lets a slow server keep its cache.
    let user = rustix::process::getuid().as_raw();
    world.project = std::env::temp_dir().join(format!("talaria-real-{user}"));
    let _ = std::fs::remove_dir_all(&world.project);
    std::fs::create_dir(&world.project).unwrap();
    let is_passed_on = |name: &str| {
        let name = name.to_uppercase();
        name != "TALARIA_HOME"
            && (name.starts_with("TALARIA_")
                || name.starts_with("LLAMA_")
                || name.ends_with("_PROXY"))
    };
    world.env.extend(std::env::vars().filter(|(name, _)| is_passed_on(name)));
    world
}

#[cfg(unix)]
#[test]
#[ignore = "needs a model"]
fn real_model_answers_from_a_file() {
    assert_done(
        r#"Read the file with path "./notes.txt" and tell me the launch code."#,
        |_, turn| turn.text().contains("7391"),
    );
}

#[cfg(unix)]
#[test]
#[ignore = "needs a model"]
fn real_model_creates_a_file() {
    assert_done(
        r#"Write a file with path "./hello.txt" and content "Hello, world"."#,
        |world, _| world.exists("hello.txt") && world.read("hello.txt").contains("Hello, world"),
    );
}
