//! JSON-RPC on stdio: the handshake, bad frames, limits and back-pressure.

use serde_json::{Value, json};

use crate::support::*;

fn error_for(client: &mut Client, bytes: &[u8]) -> Value {
    client.write_raw(bytes);
    client.write_raw(b"\n");
    client.wait_for(|frame| frame.get("error").is_some())
}

#[test]
fn initialize_comes_first() {
    let world = World::new();
    let mut client = Client::spawn(world.command(&[]), &world.project);
    assert_eq!(client.open("session/new", json!({})).error().0, -32600);
    client.initialize(json!({}));
    client.new_session(json!({}));
}

#[test]
fn any_protocol_version_is_answered_with_ours() {
    let world = World::new();
    let mut client = Client::spawn(world.command(&[]), &world.project);
    let answer = client.request("initialize", json!({ "protocolVersion": 65535 }));
    assert_eq!(answer.result()["protocolVersion"], 1);
    assert_eq!(answer.result()["agentInfo"]["name"], "talaria");
    client.new_session(json!({}));
}

#[test]
fn bad_frames_get_their_codes_and_the_process_goes_on() {
    let world = World::new();
    let mut client = world.session();
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":8,"method":"session/new","params":{{"cwd":"/","_meta":{{"a":{}}}}}}}"#,
        nested(200_000)
    );
    let cases: [(&[u8], i64, Value); 11] = [
        (b"not json", -32700, Value::Null),
        (b"{\"a\":\"\xff\"}", -32700, Value::Null),
        (br#"{"jsonrpc":"2.0","id":1,"method""#, -32700, Value::Null),
        (b"[]", -32600, Value::Null),
        (b"7", -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":{},"method":"x"}"#, -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":"a"}"#, -32600, json!("a")),
        (br#"{"jsonrpc":"2.0","id":-4,"method":"nope"}"#, -32601, json!(-4)),
        (br#"{"jsonrpc":"2.0","id":50,"method":"session/new"}"#, -32602, json!(50)),
        (
            br#"{"jsonrpc":"2.0","id":51,"method":"session/new","params":{"cwd":"relative"}}"#,
            -32602,
            json!(51),
        ),
        (deep.as_bytes(), -32602, json!(8)),
    ];
    for (bytes, code, id) in cases {
        let answer = error_for(&mut client, bytes);
        assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &id), "{answer}");
    }
    world.model.script([say("Still here")]);
    assert_eq!(client.prompt("Hi").text(), "Still here");
}

#[test]
fn notifications_and_stray_responses_get_no_reply() {
    let world = World::new();
    let mut client = world.connect(json!({}));
    client.notify("no/such", json!({}));
    client.notify("session/cancel", json!({ "sessionId": "gone" }));
    client.notify("session/cancel", json!([]));
    client.notify("$/cancel_request", json!({ "requestId": 99 }));
    client.write_raw(b"{\"jsonrpc\":\"2.0\",\"id\":77,\"result\":{}}\n");
    assert_eq!(client.request("session/list", json!({})).frames, [] as [Value; 0]);
}

#[test]
fn an_unknown_session_is_not_found_and_its_id_is_no_path() {
    let world = World::new();
    let mut client = world.connect(json!({}));
    for id in ["missing", "../config", ""] {
        assert_eq!(client.load(id).error().0, -32002);
        assert_eq!(client.open("session/resume", json!({ "sessionId": id })).error().0, -32002);
        assert_eq!(client.prompt("Hi").response["error"]["data"]["sessionId"], id);
        assert_eq!(client.set("mode", "plan").error().0, -32002);
        assert_eq!(client.ask("session/close", json!({})).result(), &json!({}));
        assert_eq!(client.ask("session/delete", json!({})).result(), &json!({}));
    }
}

#[test]
fn cancel_request_ends_a_prompt_once() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("Slow").waiting_at(&gate)]);
    let mut client = world.session();
    let pending = client.start("Hi");
    gate.wait_until_reached();
    client.notify("$/cancel_request", json!({ "requestId": pending.id }));
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    gate.wait_for_hangup();
}

#[cfg(target_os = "linux")]
#[test]
fn an_oversize_frame_is_refused_before_it_ends_and_never_held_whole() {
    let world = World::new();
    let mut client = world.session();
    client.write_raw(br#"{"jsonrpc":"2.0","id":"big","method":"session/prompt","params":{"a":""#);
    let mebibyte = vec![b'x'; 1 << 20];
    (0..200).for_each(|_| client.write_raw(&mebibyte));
    let answer = client.wait_for(|frame| frame["id"] == "big");
    assert_has(answer["error"]["message"].as_str().unwrap(), &["64 MiB"]);
    client.write_raw(b"\"}}\n");
    client.request("session/list", json!({})).result();
    assert!(client.peak_mebibytes() < 150);
}

#[cfg(target_os = "linux")]
#[test]
fn endless_output_takes_bounded_memory_while_the_client_reads_nothing() {
    let world = World::new().mode("full_access");
    let mut client = world.session();
    world.exchange(&mut client, sh("seq 100000"));
    let before = client.peak_mebibytes();
    world
        .model
        .script([sh("yes \"$(printf %0999d 0)\" | head -c 30000000; echo $$ >done"), say("Done")]);
    let pending = client.start("Go");
    world.pid_in("done");
    assert_eq!(client.finish(pending).stop_reason(), "end_turn");
    assert!(client.peak_mebibytes() < before + 15);
}

#[test]
fn a_client_that_stops_reading_stops_the_turn_and_loses_nothing() {
    let world = World::new().mode("full_access").with("TALARIA_CONTEXT_WINDOW", "100000000");
    let text = "x".repeat(1000) + " ";
    world.model.script([
        say(&text.repeat(8_000)).and("terminal", json!({ "command": "echo $$ >ran" })),
        say("").and("todo", json!({ "todos": [] })),
        say("!"),
    ]);
    let mut client = world.session();
    let pending = client.start("Go");
    // The turn cannot reach its command until all but the queue's 4 MiB has been read.
    let mut read = 0;
    while read < 2_000_000 {
        read += client.wait_for_update("agent_message_chunk")["content"]["text"]
            .as_str()
            .unwrap()
            .len();
        assert!(!world.exists("ran"));
    }
    assert_eq!(client.finish(pending).text().len(), text.len() * 8_000 + 1);
}

#[test]
fn logs_go_to_a_capped_file_and_to_stderr() {
    let world = World::new();
    let log = world.write(world.home.join("logs/talaria.log"), vec![b'.'; 2 << 20]);
    let output = world.run(&["acp"], "junk\n");
    assert_has(utf8(&output.stderr), &["refused a frame"]);
    assert_eq!(utf8(&output.stdout).lines().count(), 1);
    assert_has(&world.read(&log), &["refused a frame"]);
    assert!(log.metadata().unwrap().len() < 1 << 20);
}
