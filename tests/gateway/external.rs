//! The gateway against other people's reading of the two protocols.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use super::{Gateway, HTTP_TOKEN, with_http};
use crate::support::telegram::{ANN, BOT_TOKEN};
use crate::support::{Gate, Reply, World, assert_has, call, pixel_png, say};

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/external");
    command.arg(format!("{folder}/{script}")).env_clear();
    command.env("PATH", std::env::var("PATH").unwrap());
    command
}

#[test]
#[ignore = "needs node and the npm package openai"]
fn external_openai_client_uses_the_endpoint() {
    let world = with_http(World::new(), "");
    world.write("a.txt", "alpha");
    let (gateway, gate, png) = (Gateway::start(&world), Gate::default(), pixel_png(2, 2));
    let failure = || Reply::error(404, json!({ "error": { "message": "no such luck" } }));
    world.model.script([
        call("read_file", json!({ "path": "a.txt" })).using(10, 1),
        say("It says alpha.").using(20, 2),
        say("A black square.").using(30, 3),
        failure(),
        failure(),
        say("Never finished").waiting_at(&gate),
    ]);
    let url = format!("http://{}/v1", gateway.address());
    let status = node("openai_client.mjs").args([&url, HTTP_TOKEN, &png]).status();
    assert!(status.unwrap().success());
    gate.wait_for_hangup();
    let requests = world.model.requests();
    assert_eq!(requests.len(), 6, "the client repeated a request");
    assert_has(&requests[2].raw, &["Be brief.", &png]);
    assert_has(&requests[2].last_result(), &["alpha"]);
}

#[cfg(unix)]
#[test]
#[ignore = "needs node and the npm package telegram-test-api"]
fn external_telegram_emulator_holds_a_conversation() {
    let mut script = node("telegram_user.mjs");
    script.args([BOT_TOKEN, &ANN.to_string()]);
    let mut user = script.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(user.stdout.take().unwrap()).lines();
    let url = lines.next().unwrap().unwrap();
    let toml = format!("[gateway.telegram]\nbase_url = '{url}'\nallowed_users = [{ANN}]");
    let world = World::new().with("TELEGRAM_BOT_TOKEN", BOT_TOKEN).config(&toml);
    world.model.script([
        call("write_file", json!({ "path": "a.txt", "content": "alpha\n" })),
        say("Wrote **a.txt** & <more>."),
        say(&"word ".repeat(1000)),
    ]);
    let gateway = Gateway::start(&world);
    assert!(user.wait().unwrap().success());
    assert_eq!(world.read("a.txt"), "alpha\n");
    assert_eq!(world.model.last().user_messages(), ["say a lot"]);
    assert!(gateway.stop().success());
}
