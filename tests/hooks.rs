//! Hooks.

use serde_json::{Value, json};

use crate::support::*;

fn hook(event: &str, command: &str) -> String {
    format!("[[hooks]]\nevent = '{event}'\ncommand = '{command}'\n")
}

#[test]
fn each_event_comes_as_json_in_order() {
    let hooks = ["step", "before_tool", "after_tool", "turn_end"]
        .map(|event| hook(event, "cat >>../events"));
    let world = World::new().config(&hooks.concat());
    let mut client = world.session();
    world.exchange(&mut client, sh("echo hi"));
    let events: Vec<Value> =
        world.read("../events").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let names: Vec<_> = events.iter().map(|event| &event["event"]).collect();
    assert_eq!(names, ["step", "before_tool", "after_tool", "step", "turn_end"]);
    assert_eq!(
        (&events[1]["tool"], &events[1]["arguments"]),
        (&json!("terminal"), &json!({ "command": "echo hi" }))
    );
    assert_eq!(
        (&events[2]["output"], &events[4]["stop_reason"]),
        (&json!("hi\n[exit code 0]"), &json!("end_turn"))
    );
    assert_eq!(
        (&events[0]["session_id"], &events[0]["cwd"]),
        (&json!(client.session), &json!(world.project))
    );
}

#[test]
fn a_hook_that_fails_or_hangs_refuses_its_tools_before_anyone_is_asked() {
    for (guard, expected) in [
        (hook("before_tool", "echo Not today >&2; exit 1"), "Not today"),
        (hook("before_tool", "sleep 600") + "timeout = 0.05\n", "timed out"),
    ] {
        let world = World::new().config(&format!("{guard}tools = ['write_file']"));
        let mut client = world.session();
        let (turn, result) = world.exchange(&mut client, write("a", "a"));
        assert_has(&result, &[expected]);
        assert!(turn.approvals().is_empty() && !world.exists("a"));
        assert_eq!(world.exchange(&mut client, sh("true")).1, "[exit code 0]");
    }
}

#[test]
fn a_failed_or_misdirected_hook_only_warns() {
    let hooks = hook("step", "exit 9") + &hook("before_tool", "false") + "tools = ['pach']";
    let world = World::new().config(&hooks);
    world.write("a", "one\n");
    let (turn, _) = world.exchange(&mut world.session(), patch("a", "one", "two"));
    assert_has(&turn.text(), &["exit code 9", "did you mean `patch`?"]);
    assert_eq!(world.read("a"), "two\n");
}

#[test]
fn a_formatters_work_is_undone_with_the_edit() {
    let hooks = hook("after_tool", "echo formatted >>a") + &hook("turn_end", "echo ended >>a");
    let world = World::new().config(&hooks);
    world.write("a", "one\n");
    let mut client = world.session();
    world.exchange(&mut client, patch("a", "one", "two"));
    assert_eq!(world.read("a"), "two\nformatted\nended\n");
    client.prompt("/undo");
    assert_eq!(world.read("a"), "one\n");
}

#[test]
fn a_cancelled_turn_ends_with_its_hook_too() {
    let (world, gate) = (World::new().config(&hook("turn_end", "cat >ended")), Gate::default());
    world.model.script([say("Slow").waiting_at(&gate)]);
    let mut client = world.session();
    client.start("Go");
    gate.wait_until_reached();
    client.cancel();
    client.quit();
    assert_has(&world.read("ended"), &["\"stop_reason\":\"cancelled\""]);
}
