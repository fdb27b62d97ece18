//! Loading, resuming, listing, closing and deleting sessions, and their pickers.

#[cfg(unix)]
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::*;

fn stored_session(world: &World, prompt: &str) -> String {
    world.model.script([say("Hello")]);
    let mut client = world.session();
    client.prompt(prompt).result();
    client.quit()
}

fn titles(client: &mut Client, params: Value) -> Vec<String> {
    let page = client.request("session/list", params);
    let sessions = page.result()["sessions"].as_array().unwrap().iter();
    sessions.map(|session| session["title"].as_str().unwrap().to_owned()).collect()
}

fn picked(options: &Value) -> Vec<&str> {
    options["configOptions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|option| option["currentValue"].as_str().unwrap())
        .collect()
}

#[cfg(unix)]
#[test]
fn a_session_is_stored_at_its_first_prompt_for_its_owner_alone() {
    let world = World::new();
    assert!(!world.session_file(&world.session().quit()).exists());
    let file = world.session_file(&stored_session(&world, "Hi"));
    assert_eq!(file.metadata().unwrap().mode() & 0o077, 0);
}

#[test]
fn a_replay_shows_what_the_turn_showed_for_every_client() {
    for offered in
        [json!({}), capabilities("zed"), capabilities("acpx"), capabilities("codecompanion")]
    {
        let world = World::new();
        world.write("a.txt", "one\n");
        let todos = json!({ "todos": [{ "id": "1", "content": "Edit", "status": "completed" }] });
        let reply = patch("a.txt", "one", "two")
            .thinking("Hm.")
            .and("terminal", json!({ "command": "cat a.txt; false" }));
        let mut client = world.session_with(offered.clone());
        let (live, _) = world.exchange(
            &mut client,
            reply.and("todo", todos).and("read_file", json!({ "path": "a.txt" })),
        );
        assert_eq!(live.statuses(), ["completed", "failed", "completed", "completed"]);
        let id = client.quit();
        world.write("a.txt", "changed since\n");

        let mut client = world.connect(offered);
        let replay = client.load(&id);
        assert_eq!(replay.cards(), live.cards());
        assert_eq!(replay.updates("plan"), live.updates("plan"));
        let chunks = ["user_message_chunk", "agent_thought_chunk", "agent_message_chunk"]
            .map(|kind| replay.chunks(kind));
        assert_eq!(chunks, ["Go", "Hm.", "Done"]);
        assert_has(&json!(replay.frames).to_string(), &["two\\n"]);
        world.model.script([say("Again")]);
        assert_eq!(client.prompt("More").text(), "Again");
        assert_eq!(world.model.last().results().len(), 4);
    }
}

#[test]
fn resume_replays_nothing_and_adopts_new_folders_and_instructions() {
    let world = World::new();
    let id = stored_session(&world, "First");
    let [moved, extra] = ["moved", "extra"].map(|name| {
        world.write(world.root.join(name).join("a.txt"), name).parent().unwrap().to_owned()
    });
    let mut client = world.connect(json!({}));
    let system =
        json!({ "mode": "append", "content": [{ "type": "text", "text": "Speak Dutch." }] });
    let resumed = client.open("session/resume", json!({ "sessionId": id, "cwd": moved, "additionalDirectories": [extra], "systemPrompt": system }));
    assert!(resumed.frames.is_empty() && resumed.result().is_object());
    client.session = id;
    let (turn, _) = world.exchange(
        &mut client,
        read("a.txt").and("read_file", json!({ "path": extra.join("a.txt") })),
    );
    let request = world.model.last();
    assert!(turn.approvals().is_empty());
    assert_eq!(request.results(), ["1|moved\n", "1|extra\n"]);
    assert_has(
        &request.user_messages().concat(),
        &["First", "Speak Dutch.", moved.to_str().unwrap()],
    );
    let replace = json!({ "systemPrompt": { "mode": "override", "content": [] } });
    assert_eq!(client.open("session/new", replace).error().0, -32602);
}

#[test]
fn the_list_is_paged_filtered_and_newest_first() {
    let world = World::new();
    world.model.respond(|_| say("Hello"));
    let mut client = world.connect(json!({}));
    for number in 0..52 {
        client.new_session(if number == 0 { json!({ "cwd": world.root }) } else { json!({}) });
        assert_eq!(
            client.prompt(&format!("Task {number}")).updates("session_info_update")[0]["title"],
            format!("Task {number}")
        );
    }
    assert_eq!(world.model.requests().len(), 52, "a local server is not asked for titles");
    assert_eq!(titles(&mut client, json!({}))[..2], ["Task 51", "Task 50"]);
    let cursor = client.request("session/list", json!({})).result()["nextCursor"].clone();
    assert_eq!(titles(&mut client, json!({ "cursor": cursor })), ["Task 1", "Task 0"]);
    assert_eq!(titles(&mut client, json!({ "cwd": world.root })), ["Task 0"]);
    assert_eq!(client.request("session/list", json!({ "cursor": "made up" })).error().0, -32602);
}

#[test]
fn the_index_is_rebuilt_when_missing_or_damaged_and_caught_up_after_a_crash() {
    let world = World::new();
    stored_session(&world, "One");
    world.model.script([say("Hello")]);
    world.session().prompt("Killed afterwards");
    let index = world.home.join("index.db");
    let mishaps: [&dyn Fn(); 3] = [&|| (), &|| std::fs::remove_file(&index).unwrap(), &|| {
        std::fs::write(&index, [7; 9000]).unwrap()
    }];
    for mishap in mishaps {
        mishap();
        let mut client = world.connect(json!({}));
        assert_eq!(titles(&mut client, json!({})), ["Killed afterwards", "One"]);
        client.quit();
    }
}

#[test]
fn close_cancels_the_turn() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("Slow").waiting_at(&gate)]);
    let mut client = world.session();
    let pending = client.start("Hi");
    gate.wait_until_reached();
    client.ask("session/close", json!({})).result();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    assert_eq!(client.prompt("Hi").error().0, -32002);
    assert_eq!(titles(&mut client, json!({})), ["Hi"]);
}

#[test]
fn delete_removes_a_closed_session() {
    let world = World::new();
    world.model.script([say("Hello")]);
    let mut client = world.session();
    client.prompt("Hi");
    client.ask("session/close", json!({})).result();
    assert_eq!(titles(&mut client, json!({})), ["Hi"]);
    client.ask("session/delete", json!({})).result();
    assert!(titles(&mut client, json!({})).is_empty());
    assert!(!world.session_file(&client.session).exists());
}

#[test]
fn pickers_are_per_session_stored_and_work_in_mid_turn() {
    let (world, gate) = (World::new(), Gate::default());
    let second = Model::start();
    second.script([say("Done")]);
    let other = format!("[providers.other]\nbase_url = '{}'\nmodels = ['big']", second.url());
    let world = world.config(&other);
    world.model.script([write("a.txt", "a").waiting_at(&gate)]);
    let mut client = world.session();
    let pending = client.start("Go");
    gate.wait_until_reached();
    let moved = client.set("mode", "accept_edits");
    assert_eq!(moved.updates("current_mode_update")[0]["currentModeId"], "accept_edits");
    client.set("model", "other:big");
    let chosen = ["accept_edits", "other:big", "high"];
    assert_eq!(picked(client.set("reasoning_effort", "high").result()), chosen);
    for (option, value) in [("mode", "wild"), ("model", "nobody:x"), ("colour", "red")] {
        assert_eq!(client.set(option, value).error().0, -32602);
    }
    gate.open();
    assert!(client.finish(pending).approvals().is_empty());
    let body = second.last().body;
    assert_eq!((&body["model"], &body["reasoning_effort"]), (&json!("big"), &json!("high")));

    let id = client.session.clone();
    assert_eq!(
        picked(client.new_session(json!({})).result()),
        ["default", "custom:scripted", "default"]
    );
    assert_eq!(picked(world.reload(&id).1.result()), chosen);
}
