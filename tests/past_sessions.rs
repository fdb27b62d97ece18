//! Stored sessions: searching them, `talaria sessions`, and the kept sample of their format.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

/// Runs a one-turn session to its end, and returns its id.
fn converse(world: &World, prompt: &str, reply: &str) -> String {
    world.model.script([say(reply)]);
    let mut client = world.session();
    client.prompt(prompt);
    client.quit()
}

#[track_caller]
fn sessions(world: &World, args: &[&str]) -> String {
    let output = world.run(&[&["sessions"], args].concat(), "");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn sessions_json(world: &World, args: &[&str]) -> Value {
    serde_json::from_str(&sessions(world, &[&["--json"], args].concat())).unwrap()
}

fn ids(list: &Value) -> Vec<String> {
    let sessions = list.as_array().unwrap().iter();
    sessions.map(|session| session["id"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn found(world: &World, query: &str) -> Vec<String> {
    ids(&sessions_json(world, &["search", "--", query]))
}

fn sql(world: &World, id: &str, statement: &str) {
    let file = rusqlite::Connection::open(world.session_file(id)).unwrap();
    file.execute_batch(statement).unwrap();
}

/// Gives a session some kept output, as a long result or a subagent would.
fn keep_output(world: &World, id: &str) -> std::path::PathBuf {
    world.write(world.home.join(format!("outputs/{id}/agents/child.db")), "kept");
    world.home.join("outputs").join(id)
}

#[test]
fn search_finds_names_identifiers_accents_and_chinese() {
    let world = World::new();
    let id = converse(
        &world,
        "Le café de Zoë lit src/net/retry_policy.rs",
        "parseHTTPLine 读取数据库配置文件, and C++ keeps crashing",
    );
    converse(&world, "Unrelated: retry the net", "配合 位置");
    let queries = [
        "retry_policy.rs",
        "src/net/retry_policy.rs",
        "parseHTTPLine",
        "parse_http_line",
        "CAFE zoe",
        "配置",
        "数据库",
        "crashes",
        "C++",
        "\"le cafe\"",
        "zoe crashing",
    ];
    for query in queries {
        assert_eq!(found(&world, query), [id.as_str()], "{query}");
    }
    for query in [
        "\"cafe le\"",
        "cafe unrelated",
        "",
        "\"",
        "*",
        "-x",
        "a:b",
        "NEAR(a b",
        "x' OR 1=1; --",
        "^$",
    ] {
        assert_eq!(found(&world, query), [""; 0], "{query}");
    }
    assert_eq!(found(&world, "(cafe* AND"), [id.as_str()]);
    assert_has(
        &sessions(&world, &["search", "配置"]),
        &[&id, "  user: Le café", "> assistant: parseHTTPLine"],
    );
}

#[test]
fn the_tool_recalls_a_turn_that_has_just_ended_in_another_process() {
    let world = World::new();
    world.model.script([say("We chose the walrus port, 4242.")]);
    let mut earlier = world.session();
    earlier.prompt("Which port?");
    world.model.script([call("session_search", json!({ "query": "walrus" })), say("4242")]);
    let turn = world.session().prompt("Remind me of the walrus");

    assert!(turn.approvals().is_empty());
    assert_eq!(turn.cards()[0]["title"], "Recall walrus");
    let request = world.model.last();
    assert_has(
        &request.last_result(),
        &[&earlier.session, "Which port?", "> assistant: We chose the walrus port"],
    );
    assert_lacks(&request.last_result(), &["Remind me"]);
}

#[test]
fn compacted_history_is_found_and_undone_turns_are_not() {
    let world = World::new();
    world.model.script([
        say(&"The heron nests here. ".repeat(200)),
        say("Fine"),
        say("A summary"),
        say("A stoat"),
    ]);
    let mut client = world.session();
    for prompt in ["Birds?", "More", "/compact", "Mammals?"] {
        client.prompt(prompt);
    }
    assert_lacks(&world.model.last().raw, &["heron"]);
    assert_eq!(found(&world, "heron stoat"), [client.session.as_str()]);
    client.prompt("/undo");
    assert_eq!(found(&world, "stoat"), [""; 0]);
    assert_lacks(&sessions(&world, &["export", &client.session]), &["stoat"]);
    client.prompt("/redo");
    assert_eq!(found(&world, "stoat"), [client.session.as_str()]);
}

#[test]
fn a_lost_index_is_rebuilt_and_a_damaged_session_spoils_no_other() {
    let world = World::new();
    let (id, broken) = (converse(&world, "otter", "Yes"), converse(&world, "otter too", "Yes"));
    std::fs::write(world.session_file(&broken), "not a database, by any means").unwrap();
    std::fs::write(world.home.join("index.db"), "nor is this one, by any means").unwrap();
    assert_eq!(found(&world, "otter"), [id.as_str()]);

    let output = world.run(&["sessions", "show", &broken], "");
    assert_has(&String::from_utf8_lossy(&output.stderr), &[&broken, "is damaged"]);
    sessions(&world, &["delete", &broken]);
    std::fs::copy(world.session_file(&id), world.session_file("copy")).unwrap();
    assert_eq!(ids(&sessions_json(&world, &["list"])), ["copy", &id]);
}

#[test]
fn neither_a_turn_nor_an_exit_waits_for_the_index() {
    let world = World::new();
    let lock = std::fs::File::create(world.home.join("index.lock")).unwrap();
    lock.lock().unwrap();
    let id = converse(&world, "badger", "Yes");
    lock.unlock().unwrap();
    assert_eq!(found(&world, "badger"), [id]);
}

#[test]
fn sessions_are_listed_shown_and_exported() {
    let world = World::new();
    assert_eq!(sessions_json(&world, &["list"]), json!([]));
    let older = converse(&world, "First", "Cut off in ```\n```rust\nfn");
    world.write("a.txt", "```\n");
    let answer = "Red \u{1b}[31m \u{9b}31m \u{202e}";
    world.model.script([
        say("Looking").thinking("Hmm").and("read_file", json!({ "path": "a.txt" })),
        say(answer),
    ]);
    let mut client = world.session();
    client.prompt("Read it");
    let id = client.quit();

    let list = sessions_json(&world, &["list", "--folder", "."]);
    assert_eq!(ids(&list), [id.as_str(), &older]);
    assert_eq!((&list[0]["title"], &list[0]["folder"]), (&json!("Read it"), &json!(world.project)));
    assert_eq!(sessions_json(&world, &["list", "--folder", ".."]), json!([]));
    assert_eq!(sessions(&world, &["list", "--limit", "1"]).lines().count(), 1);
    assert_has(&sessions(&world, &["show", &id]), &["> Read it\nLooking\n  · Read a.txt\nRed"]);
    assert_has(
        &sessions(&world, &["export", &id]),
        &[
            "# Read it\n",
            "## User\n\nRead it",
            "> Hmm",
            "### Tool `read_file`",
            "````\n1|```\n````",
        ],
    );
    assert!(sessions(&world, &["export", &older]).ends_with("fn\n````\n"));
    for args in
        [&["show", &id][..], &["export", &id], &["export", &id, "--json"], &["search", "red"]]
    {
        assert_lacks(&sessions(&world, args), &["\u{1b}", "\u{9b}", "\u{202e}"]);
    }

    let messages = sessions_json(&world, &["export", &id])["messages"].take();
    let sent = world.model.last().body["messages"].take();
    for (place, key) in
        [(0, "content"), (1, "content"), (2, "tool_calls"), (3, "tool_call_id"), (3, "content")]
    {
        assert_eq!(messages[place][key], sent[place][key]);
    }
    assert_eq!(messages[4], json!({ "role": "assistant", "content": answer }));
    assert_eq!(sessions_json(&world, &["show", &id])["messages"], messages);
}

#[test]
fn one_wrong_id_deletes_nothing() {
    let world = World::new();
    let id = converse(&world, "xylophonist", "Yes");
    let refused = world.run(&["sessions", "delete", &id, "../index"], "");
    assert_eq!(refused.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&refused.stderr), &["no session `../index`"]);
    assert!(world.session_file(&id).exists());
}

#[test]
fn deleting_leaves_no_trace() {
    let world = World::new();
    let id = converse(&world, "xylophonist", "Yes");
    let other = converse(&world, "cellist", "Yes");
    let output = keep_output(&world, &id);
    assert_eq!(found(&world, "xylophonist"), [id.as_str()]);

    assert_eq!(sessions_json(&world, &["delete", &id])["deleted"], json!([id]));
    assert!(!output.exists());
    assert_lacks(&world.stored_text(), &["ylophon"]);
    assert_eq!(found(&world, "cellist"), [other]);
}

#[test]
fn pruning_goes_by_last_activity_and_spares_a_running_turn() {
    let (world, gate) = (World::new(), Gate::default());
    let (old, revived) =
        (converse(&world, "xylophonist", "Yes"), converse(&world, "Revived", "Yes"));
    world.model.script([say("Working").waiting_at(&gate)]);
    let mut client = world.session();
    let pending = client.start("Running");
    gate.wait_until_reached();
    // So many messages are erased in bulk.
    let double = "INSERT INTO records (at, body) SELECT at, body FROM records WHERE seq > 1;";
    sql(&world, &old, &double.repeat(8));
    sql(&world, &old, "UPDATE records SET at = 0");
    sql(&world, &revived, "UPDATE records SET at = 0 WHERE seq < 3");
    std::fs::remove_file(world.home.join("index.db")).unwrap();
    let output = keep_output(&world, &old);
    assert_eq!(found(&world, "xylophonist"), [old.as_str()]);

    assert_has(
        &sessions(&world, &["prune", "--older-than", "30d", "--dry-run"]),
        &[&old, "Would delete 1 session."],
    );
    assert!(output.exists());
    sql(&world, &client.session, "UPDATE records SET at = 0");
    assert_eq!(sessions_json(&world, &["prune", "--older-than", "30"])["deleted"], json!([old]));
    assert!(!output.exists());
    assert_lacks(&world.stored_text(), &["ylophon"]);
    assert_eq!(world.run(&["sessions", "delete", &client.session], "").status.code(), Some(1));
    gate.open();
    assert_eq!(client.finish(pending).stop_reason(), "end_turn");
    assert_eq!(ids(&sessions_json(&world, &["list"])), [client.session.as_str(), &revived]);
}

#[test]
fn the_sample_of_format_1_replays_and_goes_on() {
    let world = World::new();
    let file = world.write(
        world.session_file("sample"),
        include_bytes!("fixtures/formats/session-v1/sample.db"),
    );
    let kinds: BTreeSet<String> = rusqlite::Connection::open(file)
        .unwrap()
        .prepare("SELECT body ->> 'kind' FROM records")
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(
        Vec::from_iter(kinds).join(" "),
        "aside assistant changes pruned rebased redone refused summarised system tool undone user"
    );

    let mut client = world.connect(json!({}));
    let replay = client.load("sample");
    assert_eq!(replay.result()["modes"]["currentModeId"], "accept_edits");
    assert_eq!(
        replay.chunks("user_message_chunk"),
        "Write a listRead long.txtCheck the list/compactThink againDo something refused/undoKeep this/undo/redoStart a reply"
    );
    assert_has(
        &replay.text(),
        &["Writing.", "Written.", "It is long.", "Still tea.", "Thought again.", "Kept.", "Half a"],
    );
    assert_lacks(&replay.text(), &["Taken back."]);
    assert_eq!(replay.chunks("agent_thought_chunk"), "A short list will do.");
    assert_eq!(replay.statuses(), ["completed"; 5]);
    assert_eq!(replay.cards()[1]["content"][0]["newText"], "tea\n");
    assert_eq!(replay.updates("plan")[0]["entries"][0]["content"], "Write the list");

    world.model.script([say("Going on.")]);
    assert_eq!(client.prompt("And now?").text(), "Going on.");
    let request = world.model.last();
    assert_has(
        &request.raw,
        &[
            "Ada has a list with tea on it.",
            "Kept.",
            "interrupted this reply",
            "The session has moved",
        ],
    );
    assert_lacks(&request.raw, &["line 100 of", "something refused", "Take this back"]);
    assert_eq!(found(&world, "long.txt going"), ["sample"]);
}
