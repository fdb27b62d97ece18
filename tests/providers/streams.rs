//! Streams as real servers send them, and as broken ones do.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use super::*;

/// A server that sends `start`, and then `piece` until the agent hangs up.
fn endless(start: &str, piece: &str, pause: Duration) -> World {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let (start, piece) = (format!("HTTP/1.1 200 OK\r\n\r\n{start}"), piece.to_owned());
    std::thread::spawn(move || {
        let is_post = |mut stream: &std::net::TcpStream| {
            let mut method = [0; 4];
            stream.read_exact(&mut method).is_ok() && method == *b"POST"
        };
        let mut stream = listener.incoming().flatten().find(is_post).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        while stream.write_all(piece.as_bytes()).is_ok() {
            std::thread::sleep(pause);
        }
    });
    World::new().with("TALARIA_BASE_URL", &url)
}

fn fragment(id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    json!({ "tool_calls": [{ "index": 0, "id": id, "function": { "name": name, "arguments": arguments } }] })
}

#[test]
fn captured_streams_lead_to_a_call_and_an_answer() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/streams");
    for server in ["llama", "ollama"] {
        for (world, format) in each_format().zip(["chat", "responses", "messages"]) {
            let captured = |name| {
                std::fs::read_to_string(format!("{folder}/{server}/{format}-{name}.sse")).unwrap()
            };
            world.model.script(["tool2", "result"].map(|name| Reply::raw(&captured(name))));
            let turn = world.session().prompt("Go");
            assert_eq!((turn.stop_reason(), turn.cards().len()), ("end_turn", 2));
            assert_eq!(world.model.last().results().len(), 2);
        }
    }
}

#[test]
fn calls_run_however_they_are_numbered_split_or_ended() {
    let (a, b, name) = (r#"{"path":"a"}"#, r#"{"path":"b"}"#, Some("read_file"));
    let markup = |arguments| {
        format!(r#"<tool_call>{{"name":"read_file","arguments":{arguments}}}</tool_call>"#)
    };
    let cases = [
        vec![fragment(Some("1"), name, a), fragment(Some("2"), name, b)],
        vec![fragment(None, name, a), fragment(None, name, b)],
        vec![
            fragment(Some("1"), name, &a[..5]),
            fragment(None, None, a),
            fragment(Some("2"), name, b),
        ],
        vec![
            fragment(Some("1"), name, a),
            fragment(Some("1"), name, &json!(a).to_string()),
            fragment(Some("2"), name, b),
        ],
        vec![json!({ "content": markup(a) + &markup(b) })],
    ];
    let world = World::new();
    world.write("a", "A");
    world.write("b", "B");
    for deltas in cases {
        world.model.script([chat_stream(&deltas, "stop"), say("OK")]);
        assert_eq!(world.session().prompt("Go").text(), "OK");
        assert_eq!(world.model.last().results(), ["1|A\n", "1|B\n"], "{deltas:?}");
    }
}

#[test]
fn a_leading_think_block_is_a_thought() {
    for world in each_format() {
        world.model.script([say("<think>Let me see</think> Four")]);
        let turn = world.session().prompt("Two and two?");
        assert_eq!(turn.chunks("agent_thought_chunk"), "Let me see");
        assert_eq!(turn.text(), "Four");
    }
}

#[test]
fn arguments_that_were_cut_off_never_run_and_poison_nothing() {
    for world in each_format() {
        let world = world.mode("full_access");
        let cut = Reply::default().and_raw("write_file", r#"{"path":"a.txt","content":"hal"#);
        world.model.script([cut.clone().finishing("length"), cut, say("OK")]);
        assert_eq!(world.session().prompt("Go").statuses(), ["failed"; 2]);
        for result in world.model.last().results() {
            assert_has(&result, &["cut off", "nothing ran"]);
        }
        assert!(!world.exists("a.txt"));
    }
}

#[test]
fn oversize_arguments_never_run_and_the_turn_goes_on() {
    let world = World::new().mode("full_access");
    let mut deltas =
        vec![fragment(Some("1"), Some("write_file"), r#"{"path":"a.txt","content":""#)];
    deltas.extend(vec![fragment(None, None, &"x".repeat(1 << 20)); 8]);
    deltas.push(fragment(None, None, r#""}"#));
    world.model.script([chat_stream(&deltas, "tool_calls"), say("OK")]);
    assert_eq!(world.session().prompt("Go").text(), "OK");
    assert_has(&world.model.last().last_result(), &["larger than 8 MiB"]);
    assert!(world.model.last().raw.len() < 100_000 && !world.exists("a.txt"));
}

#[test]
fn an_endless_event_ends_the_turn_with_an_error() {
    let world = endless("data: {\"choices\":\"", &"x".repeat(1 << 16), Duration::ZERO);
    let mut client = world.session();
    assert_has(client.prompt("Go").error().1, &["over the limit of 16 MiB"]);
    assert_eq!(client.prompt("/usage").stop_reason(), "end_turn");
}

#[test]
fn keep_alives_cannot_hold_a_stalled_reply_open_for_ever() {
    let start = events(&[json!({ "choices": [{ "delta": { "content": "Half" } }] })]);
    let world = endless(&start, ": alive\n\n", Duration::from_millis(5))
        .config("[retry]\nmax_retries = 0\nstall_timeout = 0.1");
    assert_has(world.session().prompt("Go").error().1, &["stalled"]);
}

#[test]
fn a_web_page_is_not_taken_for_a_reply() {
    let world = World::new();
    world.model.script([Reply::raw("<html>Sign in</html>")]);
    assert_has(world.session().prompt("Go").error().1, &["check the base URL"]);
}

#[test]
fn reasoning_that_is_sealed_only_in_the_final_response_goes_back() {
    let world = World::new().with("TALARIA_API_MODE", "responses");
    let summary = json!([{ "type": "summary_text", "text": "Hm." }]);
    let bare = json!({ "type": "reasoning", "id": "rs_1", "summary": summary });
    let sealed = json!({ "type": "reasoning", "id": "rs_2", "encrypted_content": "late-seal" });
    let call = json!({ "type": "function_call", "call_id": "c", "name": "read_file", "arguments": r#"{"path":"a"}"# });
    world.result_of(Reply::raw(&events(&[
        json!({ "type": "response.output_item.done", "output_index": 0, "item": bare }),
        json!({ "type": "response.completed", "response": { "output": [sealed, call] } }),
    ])));
    assert_eq!(world.model.last().body["input"][1]["encrypted_content"], "late-seal");
}
