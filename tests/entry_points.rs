//! One core behind every entry point, and the tools with no model.

use serde_json::{Value, json};

use crate::gateway::{Gateway, with_http, with_telegram};
#[cfg(unix)]
use crate::support::pty::Pty;
use crate::support::telegram::ANN;
use crate::support::*;

const PROMPT: &str = "What is in a.txt?";

#[cfg(unix)]
#[test]
fn every_entry_point_shows_the_model_the_same_tools_loop_and_hooks() {
    let (world, telegram) = with_telegram();
    let world = with_http(world, "")
        .config("hooks = [{ event = 'turn_end', command = 'echo >>../ended' }]");
    world.write("a.txt", "one\n");
    world.model.respond(|request| {
        if request.results().is_empty() { read("a.txt") } else { say("It says one.") }
    });
    world.session().prompt(PROMPT).result();
    assert!(world.run(&["run", PROMPT], "").status.success());
    let mut chat = Pty::start(&world, &["chat"]);
    chat.wait_for("Ask anything");
    chat.press(&format!("{PROMPT}\r"));
    chat.wait_for("It says one.");
    assert!(world.run(&["cron", "add", "2h", PROMPT, "--name", "job"], "").status.success());
    assert!(world.run(&["cron", "run", "job"], "").status.success());
    let gateway = Gateway::start(&world);
    assert_eq!(gateway.ask(PROMPT), "It says one.");
    telegram.say(ANN, PROMPT);
    telegram.wait_for(ANN, "It says one.");
    assert!(crate::library::embed(&world).arg(PROMPT).output().unwrap().status.success());

    let requests = world.model.requests();
    assert_eq!(requests.len(), 14);
    assert!(
        requests[0].raw.len() < 12_000,
        "the first request takes {} bytes",
        requests[0].raw.len()
    );
    for (index, request) in requests.iter().enumerate() {
        let (acp, mut tools) =
            (&requests[index % 2], request.body["tools"].as_array().unwrap().clone());
        tools.retain(|tool| tool["function"]["name"] != "clock");
        assert_eq!(
            (&json!(tools), request.user_messages(), request.results()),
            (&acp.body["tools"], acp.user_messages(), acp.results())
        );
        // An entry point may add a note on where the answer goes.
        assert!(request.system().starts_with(&acp.system()));
    }
    wait_until("a hook for each turn", || world.read("../ended").len() == 7);

    let listed: Vec<Value> =
        serde_json::from_slice(&world.run(&["tools", "list", "--json"], "").stdout).unwrap();
    assert_eq!(
        json!(
            listed
                .iter()
                .filter(|tool| tool["late"] == false)
                .map(|tool| &tool["name"])
                .collect::<Vec<_>>()
        ),
        json!(requests[0].tools())
    );
}

#[test]
fn a_single_call_needs_no_model_and_meets_the_same_policy() {
    let world = World::new().unconfigured().config("permissions.deny = ['read(private)']");
    world.write("a.txt", "one\n");
    let call = |args: &[&str]| {
        let output = world.run(&[&["tools", "call"], args].concat(), "");
        (output.status.code().unwrap(), utf8(&output.stdout).to_owned())
    };
    assert_eq!(call(&["read_file", r#"{"path":"a.txt"}"#]), (0, "1|one\n".into()));
    let write = ["write_file", r#"{"path":"b.txt","content":"b"}"#];
    for (args, expected) in [
        (&write[..], "nobody gave it"),
        (&["read_file", r#"{"path":"private"}"#, "--json"], "permissions.deny"),
        (&["read_file", "path=a.txt"], "not a JSON object"),
        (&["dance"], "The tools are"),
        (&["delegate_task", r#"{"goal":"x"}"#], "need a model"),
    ] {
        let (code, printed) = call(args);
        assert_has(&printed, &[expected]);
        assert!(code == 1 && !world.exists("b.txt"));
    }
    assert_eq!(call(&[&write[..], &["--mode", "accept_edits"]].concat()).0, 0);
    assert!(world.exists("b.txt") && !world.home.join("sessions").exists());
    let (code, printed) = call(&["terminal", r#"{"command":"cat b.txt"}"#]);
    assert!(code == 0 && printed.starts_with('b'), "{printed}");
    let left = std::fs::read_dir(world.home.join("outputs"));
    assert_eq!(left.map_or(0, Iterator::count), 0);
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(
            utf8(&World::new().run(&["completions", shell], "").stdout),
            &["gateway", "resume"],
        );
    }
}
