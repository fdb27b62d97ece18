//! `session/fork`, and cursors.

use serde_json::{Value, json};

use crate::support::*;

fn with_cursors() -> Value {
    json!({ "session": { "cursors": {} } })
}

/// Forks the client's session, and goes on in the fork. Returns the parent's id.
#[track_caller]
fn fork(client: &mut Client, cursor: &Value) -> String {
    let forked =
        client.open("session/fork", json!({ "sessionId": client.session, "cursorId": cursor }));
    let id = forked.result()["sessionId"].as_str().unwrap().to_owned();
    std::mem::replace(&mut client.session, id)
}

fn chat(world: &World, client: &mut Client, prompt: &str) -> Turn {
    world.model.script([say(&format!("Answer to {prompt}"))]);
    client.prompt(prompt)
}

fn cursor(turn: &Turn) -> Value {
    turn.updates("cursor_update")[0]["cursorId"].clone()
}

/// agent-shell sets the mode and prompts, with no load in between.
#[test]
fn a_fork_is_usable_at_once_and_extends_its_parents_request() {
    let world = World::new();
    let mut client = world.session();
    chat(&world, &mut client, "One");
    let before = world.model.last();
    fork(&mut client, &Value::Null);
    client.ask("session/set_mode", json!({ "modeId": "default" })).result();
    chat(&world, &mut client, "Two");
    let after = world.model.last();
    assert_eq!(after.system(), before.system());
    assert_eq!(after.user_messages()[0], before.user_messages()[0]);
    assert_has(&after.raw, &["Answer to One"]);
}

#[test]
fn a_parent_does_not_see_its_forks_turns() {
    let world = World::new();
    let mut client = world.session();
    chat(&world, &mut client, "One");
    let parent = fork(&mut client, &Value::Null);
    chat(&world, &mut client, "Aside");
    client.session = parent;
    chat(&world, &mut client, "Two");
    assert_lacks(&world.model.last().raw, &["Aside"]);
}

#[test]
fn a_fork_is_listed_with_its_parents_title_and_choices() {
    let world = World::new();
    let mut client = world.session();
    client.set("mode", "plan");
    chat(&world, &mut client, "One");
    fork(&mut client, &Value::Null);
    let listed = client.request("session/list", json!({}));
    assert_eq!(listed.result()["sessions"][0]["title"], "One (fork)");
    assert_eq!(world.reload(&client.quit()).1.result()["modes"]["currentModeId"], "plan");
}

#[test]
fn a_fork_outlives_its_parent_with_the_kept_output() {
    let world = World::new().mode("accept_edits");
    world.write("long", "line\n".repeat(100_000));
    let mut client = world.session();
    world.exchange(&mut client, sh("cat long"));
    let parent = fork(&mut client, &Value::Null);
    client.request("session/delete", json!({ "sessionId": parent })).result();

    let (mut client, _) = world.reload(&client.quit());
    chat(&world, &mut client, "Next");
    let result = world.model.last().last_result();
    let (_, rest) = result.split_once("The whole output is in ").unwrap();
    let (turn, read_back) = world.exchange(&mut client, read(rest.split(']').next().unwrap()));
    assert!(turn.approvals().is_empty());
    assert_has(&read_back, &["1|line"]);
}

#[test]
fn a_fork_undoes_its_own_work_and_never_its_parents() {
    let world = World::new();
    let mut client = world.session();
    world.exchange(&mut client, write("parent", "x"));
    fork(&mut client, &Value::Null);
    world.exchange(&mut client, write("fork", "x"));
    client.prompt("/undo");
    for command in ["/undo", "/rewind 1", "/diff"] {
        assert_has(&client.prompt(command).text(), &["before this session was forked"]);
    }
    assert_eq!([world.exists("parent"), world.exists("fork")], [true, false]);
}

#[test]
fn a_fork_cannot_redo_what_its_parent_undid() {
    let world = World::new();
    let mut client = world.session();
    world.exchange(&mut client, write("parent", "x"));
    client.prompt("/undo");
    fork(&mut client, &Value::Null);
    assert_has(&client.prompt("/redo").text(), &["nothing to redo"]);
}

#[test]
fn a_parent_still_undoes_its_work_after_its_fork_is_deleted() {
    let world = World::new();
    let mut client = world.session();
    world.exchange(&mut client, write("parent", "x"));
    let parent = fork(&mut client, &Value::Null);
    client.ask("session/delete", json!({})).result();
    client.session = parent;
    client.prompt("/undo");
    assert!(!world.exists("parent"));
}

#[test]
fn a_fork_at_a_cursor_holds_only_what_came_before() {
    let world = World::new();
    let mut client = world.session_with(with_cursors());
    let first = chat(&world, &mut client, "One");
    chat(&world, &mut client, "Later");
    let reply = &first.updates("agent_message_chunk")[0]["messageId"];
    let anchor = json!({ "type": "agent_message", "messageId": reply, "position": "after" });
    assert_eq!(first.updates("cursor_update")[0]["anchor"], anchor);

    fork(&mut client, &cursor(&first));
    chat(&world, &mut client, "Instead");
    assert_has(&world.model.last().raw, &["Answer to One"]);
    assert_lacks(&world.model.last().raw, &["Later"]);
}

#[test]
fn a_cursor_holds_after_its_turn_is_undone() {
    let world = World::new();
    let mut client = world.session_with(with_cursors());
    let undone = chat(&world, &mut client, "One");
    client.prompt("/undo");
    fork(&mut client, &cursor(&undone));
    chat(&world, &mut client, "Two");
    assert_has(&world.model.last().raw, &["Answer to One"]);
}

#[test]
fn a_replay_gives_the_same_cursors() {
    let world = World::new();
    let mut client = world.session_with(with_cursors());
    let first = world.exchange(&mut client, write("a", "a")).0;
    client.prompt("/usage");
    let second = chat(&world, &mut client, "Two");
    let replay = world.connect(with_cursors()).load(&client.quit());
    let live = [first.updates("cursor_update"), second.updates("cursor_update")].concat();
    assert_eq!((live.len(), replay.updates("cursor_update")), (2, live));
}

#[test]
fn an_unknown_cursor_is_refused_and_makes_no_fork() {
    let world = World::new();
    let mut client = world.session_with(with_cursors());
    let of_another = cursor(&chat(&world, &mut client, "One"));
    client.new_session(json!({}));
    chat(&world, &mut client, "Two");
    for cursor in [of_another, json!("3"), json!(""), json!(3)] {
        let params = json!({ "sessionId": client.session, "cursorId": cursor });
        assert_eq!(client.open("session/fork", params).error().0, -32602);
    }
    let listed = client.request("session/list", json!({}));
    assert_eq!(listed.result()["sessions"].as_array().unwrap().len(), 2);
}

#[test]
fn an_unknown_session_cannot_be_forked() {
    let world = World::new();
    assert_eq!(
        world.session().open("session/fork", json!({ "sessionId": "gone" })).error().0,
        -32002
    );
}

#[test]
fn a_session_with_no_prompt_can_be_forked() {
    let world = World::new();
    let mut client = world.session();
    fork(&mut client, &Value::Null);
    assert_eq!(chat(&world, &mut client, "One").text(), "Answer to One");
}

#[test]
fn a_fork_in_mid_turn_leaves_out_the_running_step() {
    let world = World::new();
    world.model.script([write("waiting.txt", "x")]);
    let mut client = world.session();
    client.editor.approve = Approve::Later;
    client.start("One");
    client.wait_for_request("session/request_permission");
    fork(&mut client, &Value::Null);
    assert_eq!(chat(&world, &mut client, "Two").stop_reason(), "end_turn");
    assert_has(&world.model.last().raw, &["One"]);
    assert_lacks(&world.model.last().raw, &["waiting.txt"]);
}

#[test]
fn a_fork_of_a_compacted_session_sees_the_summary() {
    let world = World::new();
    let mut client = world.session();
    world.exchange(&mut client, write("a", &"words ".repeat(5_000)));
    chat(&world, &mut client, "Two");
    world.model.script([say("The gist of it")]);
    client.prompt("/compact");
    fork(&mut client, &Value::Null);
    chat(&world, &mut client, "Three");
    assert_has(&world.model.last().raw, &["The gist of it"]);
    assert_lacks(&world.model.last().raw, &["words words"]);
}
