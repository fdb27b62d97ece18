//! Subagents as sessions of their own, for a client that declares them.

use serde_json::{Value, json};

use crate::support::*;

fn declaring() -> Value {
    json!({ "subagents": {} })
}

/// The parent delegates `goals` and then stops. Each child follows `child`.
fn delegating(
    goals: &'static [&str],
    child: impl Fn(&str, usize) -> Reply + Send + 'static,
) -> World {
    let world = World::new();
    world.model.respond(move |request| {
        let first = request.user_messages().remove(0);
        match first.split_once("Task: ") {
            Some((_, goal)) => child(goal.lines().next().unwrap(), request.results().len()),
            None if request.results().is_empty() => {
                let tasks: Vec<_> = goals.iter().map(|goal| json!({ "goal": goal })).collect();
                call("delegate_task", json!({ "tasks": tasks }))
            }
            None => say("All done"),
        }
    });
    world
}

fn one_writer() -> World {
    delegating(
        &["a"],
        |goal, results| if results == 0 { write(goal, "x") } else { say("Wrote it") },
    )
}

fn child_id(turn: &Turn) -> Value {
    turn.updates("subagent_update")[0]["sessionId"].clone()
}

fn states(turn: &Turn) -> Vec<&str> {
    let updates = turn.updates("subagent_update").into_iter();
    updates.filter_map(|update| update["state"]["state"].as_str()).collect()
}

fn last_state(turn: &Turn, child: &Value) -> Value {
    let mut updates = turn.updates("subagent_update").into_iter();
    updates.rfind(|update| update["sessionId"] == *child).unwrap()["state"].clone()
}

#[test]
fn a_childs_calls_approvals_and_reply_are_in_its_own_session() {
    let world = one_writer();
    let mut client = world.session_with(declaring());
    let turn = client.prompt("Go");
    let child = turn.of_session(&child_id(&turn));
    assert_eq!((child.approvals().len(), child.text().as_str()), (1, "Wrote it"));
    assert_eq!(child.statuses(), ["completed"]);
    assert_eq!(turn.of_session(&json!(client.session)).text(), "All done");
    assert_eq!(states(&turn), ["running", "requires_action", "running", "idle"]);
}

#[test]
fn the_delegating_call_links_to_the_child() {
    let world = one_writer();
    let turn = world.session_with(declaring()).prompt("Go");
    let link = json!({ "type": "session", "sessionId": child_id(&turn) });
    assert!(turn.cards()[0]["content"].as_array().unwrap().contains(&link));
}

#[test]
fn the_task_and_the_report_are_messages_with_a_copy_on_each_side() {
    let world = one_writer();
    let mut client = world.session_with(declaring());
    let turn = client.prompt("Go");
    let parent = turn.of_session(&json!(client.session));
    let child = turn.of_session(&child_id(&turn));
    let [task, report] = parent.updates("session_message")[..] else { panic!("not two messages") };
    let copies = child.updates("session_message");
    assert_eq!([&task["content"][0]["text"], &report["content"][0]["text"]], ["a", "Wrote it"]);
    assert_eq!(task["recipientMessageId"], copies[0]["messageId"]);
    assert_eq!(report["senderMessageId"], copies[1]["messageId"]);
}

#[test]
fn cancelling_a_child_spares_its_sibling_and_its_parent() {
    let world = delegating(&["stopped", "kept"], |goal, results| {
        if results == 0 { write(goal, "x") } else { say("Wrote it") }
    });
    let mut client = world.session_with(declaring());
    client.editor.approve = Approve::Later;
    let pending = client.start("Go");
    let mut asked = [(); 2].map(|()| client.wait_for_request("session/request_permission"));
    asked.sort_by_key(|request| request["params"]["toolCall"]["title"].to_string());
    let [kept, stopped] = asked;
    let stopped = &stopped["params"]["sessionId"];
    client.notify("session/cancel", json!({ "sessionId": stopped }));
    client.choose(&kept, "allow_once");

    let turn = client.finish(pending);
    assert_eq!(turn.stop_reason(), "end_turn");
    assert_eq!(last_state(&turn, stopped), json!({ "state": "idle", "stopReason": "cancelled" }));
    assert_eq!([world.exists("stopped"), world.exists("kept")], [false, true]);
    assert_has(&world.model.last().last_result(), &["the user stopped this subagent", "Wrote it"]);
}

#[test]
fn cancelling_the_parent_ends_its_child_before_the_answer() {
    let world = one_writer();
    let mut client = world.session_with(declaring());
    client.editor.approve = Approve::Later;
    let pending = client.start("Go");
    client.wait_for_request("session/request_permission");
    client.cancel();
    let turn = client.finish(pending);
    assert_eq!(last_state(&turn, &child_id(&turn))["stopReason"], "cancelled");
}

#[test]
fn a_child_that_fails_says_why() {
    let world = delegating(&["a"], |_, _| {
        Reply::error(400, json!({ "error": { "message": "No such luck" } }))
    });
    let turn = world.session_with(declaring()).prompt("Go");
    assert_has(&last_state(&turn, &child_id(&turn)).to_string(), &["error", "No such luck"]);
}

#[test]
fn a_child_cannot_be_prompted_or_loaded() {
    let world = one_writer();
    let mut client = world.session_with(declaring());
    let child = child_id(&client.prompt("Go"));
    assert_eq!(client.load(child.as_str().unwrap()).error().0, -32002);
    assert_eq!(client.prompt("Hello").error().0, -32002);
}

#[test]
fn a_replay_gives_a_child_its_id_its_work_and_its_end_but_no_cancel() {
    let world = one_writer();
    let mut client = world.session();
    client.prompt("Go");
    let id = client.quit();
    let [first, replay] = [(); 2].map(|()| world.connect(declaring()).load(&id));
    assert_eq!(child_id(&first), child_id(&replay));
    let child = replay.of_session(&child_id(&replay));
    assert_eq!((child.text().as_str(), child.cards().len()), ("Wrote it", 1));
    assert_eq!(last_state(&replay, &child_id(&replay))["stopReason"], "end_turn");
    assert_lacks(&json!(replay.updates("subagent_update")).to_string(), &["capabilities"]);
}

#[test]
fn a_replay_after_a_kill_shows_the_child_as_stopped() {
    let world = one_writer();
    let mut client = world.session_with(declaring());
    client.editor.approve = Approve::Later;
    client.start("Go");
    let child = client.wait_for_request("session/request_permission")["params"]["sessionId"].take();
    let id = client.session.clone();
    drop(client);
    let replay = world.connect(declaring()).load(&id);
    assert_eq!(last_state(&replay, &child)["stopReason"], "error");
    assert_eq!(replay.of_session(&child).statuses(), ["failed"]);
}

#[test]
fn a_fork_has_its_own_copy_of_a_child() {
    let world = one_writer();
    let mut client = world.session_with(declaring());
    let original = child_id(&client.prompt("Go"));
    let forked = client.open("session/fork", json!({ "sessionId": client.session }));
    client.ask("session/delete", json!({})).result();
    let replay = client.load(forked.result()["sessionId"].as_str().unwrap());
    assert_ne!(child_id(&replay), original);
    assert_eq!(replay.of_session(&child_id(&replay)).text(), "Wrote it");
}

#[test]
fn a_secret_in_a_task_is_neither_shown_nor_stored() {
    let world = delegating(&["Use sk-0123456789abcdef"], |_, _| say("Used"));
    let world = world.with("TALARIA_API_KEY", "sk-0123456789abcdef");
    let turn = world.session_with(declaring()).prompt("Go");
    assert_eq!(turn.updates("session_message").len(), 4);
    assert_lacks(&(json!(turn.frames).to_string() + &world.stored_text()), &["0123456789abcdef"]);
}
