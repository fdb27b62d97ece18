//! `talaria acp < script.jsonl`, and the samples in `protocol/scripts`.

use serde_json::{Value, json};

use crate::support::*;

const ASK: &str = include_str!("../protocol/scripts/ask.jsonl");
const EDIT: &str = include_str!("../protocol/scripts/edit.jsonl");
const LIST: &str = include_str!("../protocol/scripts/list.jsonl");

/// Every frame, with the last as the response.
fn run(world: &World, script: &str) -> Turn {
    let mut checker = Checker::default();
    let lines = script
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.trim_start_matches('\u{feff}')).ok());
    lines.for_each(|frame| checker.sent(&frame));
    let output = world.run(&["acp"], script);
    assert!(output.status.success(), "{output:?}");
    let frames: Vec<_> = utf8(&output.stdout).lines().map(|line| checker.received(line)).collect();
    assert!(frames.iter().all(|frame| frame.get("error").is_none()), "{frames:?}");
    let response = frames.iter().rfind(|frame| frame.get("result").is_some()).unwrap().clone();
    Turn { response, frames }
}

#[test]
fn a_script_runs_again_however_it_was_saved() {
    let world = World::new();
    world.model.respond(|_| say("An answer."));
    let saved = [
        ASK.to_owned(),
        format!("\u{feff}{}", ASK.replace('\n', "\r\n\r\n")),
        ASK.trim_end().to_owned(),
    ];
    for script in &saved {
        let turn = run(&world, script);
        assert_eq!((turn.stop_reason(), turn.text().as_str()), ("end_turn", "An answer."));
    }
    let listed = run(&world, LIST);
    let folders: Vec<_> = listed.result()["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|session| &session["cwd"])
        .collect();
    assert_eq!(folders, [&json!(world.project); 3]);
}

#[test]
fn each_line_follows_the_last() {
    let world = World::new();
    world.model.script([write("hello.txt", "Hello\n"), say("Written.")]);
    assert_has(&run(&world, EDIT).text(), &["Written.", "+Hello"]);
    assert_eq!(world.read("hello.txt"), "Hello\n");
}

#[test]
fn what_needs_an_answer_is_refused_once_input_has_ended() {
    let world = World::new();
    let ask =
        write("a.txt", "a").and("clarify", json!({ "question": "Which?", "choices": ["a", "b"] }));
    world.model.script([ask, say("I could not.")]);
    assert_eq!(run(&world, ASK).stop_reason(), "end_turn");
    assert!(!world.exists("a.txt"));
    assert_has(&world.model.last().results().concat(), &["nobody gave it", "cannot answer"]);
}

#[test]
fn the_demo_mends_its_project_with_no_model() {
    let world = World::new().unconfigured();
    let output = world.run(&["demo"], "");
    assert!(output.status.success(), "{output:?}");
    assert_has(&utf8(&output.stdout).to_lowercase(), &["scripted", "read ", "allow", "pass"]);
}
