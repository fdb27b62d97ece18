//! What holds for every call, whichever tool it is for.

use serde_json::{Value, json};

use crate::support::*;

/// A session in which the editor has been given a patch of `a`, and has not answered.
fn unanswered_write() -> (World, Client, Pending) {
    let world = World::new();
    world.write("a", "old\n");
    world.model.script([patch("a", "old", "new")]);
    let mut client = world.session_with(capabilities("zed"));
    client.editor.holds_writes = true;
    let turn = client.start("Go");
    client.wait_for_request("fs/write_text_file");
    (world, client, turn)
}

#[test]
fn a_write_that_the_editor_never_confirms_is_interrupted() {
    let (_world, mut client, turn) = unanswered_write();
    client.cancel();
    let turn = client.finish(turn);
    assert_eq!(turn.statuses(), ["failed"]);
    assert_has(&card_text(&turn.cards()[0]), &["Interrupted"]);
    assert_has(&client.prompt("/diff").text(), &["changed no files"]);
}

#[test]
fn a_write_that_the_editor_makes_after_a_cancel_can_be_undone() {
    let (world, mut client, turn) = unanswered_write();
    client.cancel();
    client.finish(turn);
    world.write("a", "new\n");
    client.prompt("/undo");
    assert_eq!(world.read("a"), "old\n");
}

#[test]
fn the_old_text_is_stored_before_an_edit_is_made() {
    let (world, client, _) = unanswered_write();
    world.write("a", "new\n");
    let id = client.session.clone();
    drop(client);
    world.reload(&id).0.prompt("/undo");
    assert_eq!(world.read("a"), "old\n");
}

#[test]
fn a_call_is_parsed_after_those_before_it_have_run() {
    let world = World::new();
    let content = "---\nname: ship\ndescription: Ship it\n---\nRun go.sh";
    let create =
        call("skill_manage", json!({ "action": "create", "name": "ship", "content": content }));
    let script =
        json!({ "action": "write_file", "name": "ship", "file_path": "go.sh", "content": "true" });
    world.result_of(create.and("skill_manage", script));
    assert_eq!(world.read("../home/skills/ship/go.sh"), "true");
}

#[test]
fn a_failing_call_is_no_poll_for_having_sleep_in_its_text() {
    let world = World::new();
    world.model.respond(|_| patch("missing", "sleep 1", "sleep 2"));
    assert_eq!(world.session().prompt("Go").stop_reason(), "max_turn_requests");
    assert_eq!(world.model.last().results().len(), 6);
}

#[cfg(unix)]
#[test]
fn a_server_that_is_added_between_prompts_starts_beside_the_running_one() {
    let world = World::new();
    let mut client = world.connect(json!({}));
    client.new_session(json!({ "mcpServers": [world.mcp_server("old", "plain")] }));
    world.exchange(&mut client, sh("true"));
    let script = world.mcp_server("new", "plain")["args"].clone();
    let log = world.root.join("new.log");
    let world = world.config(&format!(
        "[mcp_servers.new]\ncommand = 'sh'\nargs = {script}\nenv.MCP_LOG = {log:?}"
    ));
    world.exchange(&mut client, sh("true"));
    assert_has(&world.model.last().tools().join(" "), &["mcp__old__", "mcp__new__"]);
    assert!(is_running(world.mcp_pid()));
}

#[test]
fn checkpoint_settings_apply_from_the_next_prompt() {
    let world = World::new().config("checkpoints.enabled = false");
    let mut client = world.session();
    world.exchange(&mut client, sh("touch a"));
    std::fs::remove_file(world.home.join("config.toml")).unwrap();
    world.exchange(&mut client, sh("touch b"));
    client.prompt("/undo");
    assert_eq!([world.exists("a"), world.exists("b")], [true, false]);
}

#[test]
fn a_hooks_complaint_reaches_the_model() {
    let world = World::new()
        .config("[[hooks]]\nevent = 'after_tool'\ncommand = 'echo line too long; exit 1'");
    assert_has(&world.result_of(write("a", "a")), &["Created a", "line too long"]);
}

#[test]
fn replies_have_the_same_ids_in_a_replay() {
    let world = World::new();
    world.model.script([say("Looking").and("terminal", json!({ "command": "true" })), say("Done")]);
    let mut client = world.session();
    let live = [client.prompt("Go"), client.prompt("/usage")];
    let ids = |turns: &[Turn]| -> Vec<Value> {
        let chunks = turns.iter().flat_map(|turn| turn.updates("agent_message_chunk"));
        let mut ids: Vec<_> = chunks.map(|chunk| chunk["messageId"].clone()).collect();
        ids.dedup();
        ids
    };
    assert_eq!(ids(&live).len(), 3);
    assert_eq!(ids(&[world.reload(&client.quit()).1]), ids(&live));
}
