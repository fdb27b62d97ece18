//! The requests of a whole session, held to the types in Anthropic's and OpenAI's own SDKs.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const CHECKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/external/check_requests.py");

/// Calls side by side, a failed call, images from both sides, each effort, a title and a summary.
fn whole_session(preset: &str, format: &'static str) -> Vec<Value> {
    let world = hosted()
        .without(&["TALARIA_MODEL"])
        .with("TALARIA_PROVIDER", preset)
        .with("TALARIA_API_MODE", format)
        .with("TALARIA_API_KEY", "sk-test-0123456789");
    world.write("a.txt", filler("one", 30_000));
    world.write("dot.png", BASE64_STANDARD.decode(pixel_png(2, 2)).unwrap());
    world.model.respond(move |request| {
        // OpenAI's chat completions carry no reasoning.
        let thought = if format == "chat_completions" { "" } else { "Hm." };
        let is_first_step = request.results().is_empty() && !request.tools().is_empty();
        let mut reply = say("Some words").thinking(thought);
        for path in ["a.txt", "dot.png", "missing.txt"].iter().filter(|_| is_first_step) {
            reply = reply.and("read_file", json!({ "path": path }));
        }
        reply
    });

    let mut client = world.session();
    assert_eq!(client.prompt("Go").statuses(), ["completed", "completed", "failed"]);
    with_image(&mut client, "And this?").result();
    for effort in ["none", "minimal", "low", "medium", "high", "xhigh", "max"] {
        // The picker refuses a level that the model lacks.
        client.set("reasoning_effort", effort);
        client.prompt("Once more").result();
    }
    client.prompt("/compact").result();
    client.prompt("Go on").result();
    wait_until("the title", || world.model.requests().iter().any(is_title));
    assert!(world.model.requests().iter().any(is_summary));
    world.model.requests().into_iter().map(|request| request.body).collect()
}

fn faults(format: &str, bodies: &[Value]) -> String {
    let mut command = Command::new("python3");
    command.args([CHECKER, format]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut checker = command.spawn().unwrap();
    let lines: String = bodies.iter().map(|body| format!("{body}\n")).collect();
    checker.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    let output = checker.wait_with_output().unwrap();
    assert_eq!(output.status.success(), output.stdout.is_empty(), "{output:?}");
    utf8(&output.stdout).to_owned()
}

/// A copy of one request gets three faults, which shows that the checker looks inside each.
#[track_caller]
fn assert_only_planted_faults(format: &str, mut bodies: Vec<Value>, history: &str) {
    let mut planted = bodies.iter().find(|body| body["tools"].is_array()).unwrap().clone();
    planted[history][0]["planted"] = json!(1);
    planted["stream"] = json!("yes");
    planted.as_object_mut().unwrap().insert("unheard_of".into(), json!(1));
    bodies.insert(0, planted);
    let found = faults(format, &bodies);
    let mut found = Vec::from_iter(found.lines());
    found.sort_unstable();
    let expected = [
        &format!("request[0].{history}[0].planted: is unknown"),
        "request[0].stream: \"yes\" is not allowed",
        "request[0].unheard_of: is unknown",
    ];
    assert_eq!(found, expected);
}

#[test]
#[ignore = "needs the anthropic and openai packages for Python"]
fn external_messages_fit_anthropics_types() {
    let format = "anthropic_messages";
    assert_only_planted_faults(format, whole_session("anthropic", format), "messages");
}

#[test]
#[ignore = "needs the anthropic and openai packages for Python"]
fn external_responses_fit_openais_types() {
    assert_only_planted_faults("responses", whole_session("openai", "responses"), "input");
}

#[test]
#[ignore = "needs the anthropic and openai packages for Python"]
fn external_chat_completions_fit_openais_types() {
    let format = "chat_completions";
    assert_only_planted_faults(format, whole_session("openai", format), "messages");
}
