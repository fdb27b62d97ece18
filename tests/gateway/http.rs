//! The OpenAI-compatible endpoint.

use serde_json::{Value, json};

use super::{Gateway, HTTP_TOKEN, Response, user, with_http};
use crate::support::{
    Gate, Reply, World, assert_has, assert_lacks, call, pixel_png, say, wait_until,
};

fn serve(more: &str) -> (World, Gateway) {
    let world = with_http(World::new(), more);
    let gateway = Gateway::start(&world);
    (world, gateway)
}

fn assistant(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

fn picture(url: &str) -> Value {
    json!({ "role": "user", "content": [{ "type": "text", "text": "look" }, { "type": "image_url", "image_url": { "url": url } }] })
}

#[test]
fn only_health_is_open_without_the_token() {
    let (world, gateway) = serve("");
    let get = |target, token| Response::read(gateway.send(target, token, ""));
    assert_eq!(get("GET /health", "").json(), json!({ "status": "ok" }));
    for target in ["GET /v1/models", "POST /v1/chat/completions", "GET /other"] {
        for token in ["", &HTTP_TOKEN[1..]] {
            assert_eq!(get(target, token).json()["error"]["code"], "invalid_api_key");
        }
    }
    assert_eq!(get("GET /v1/models", HTTP_TOKEN).json()["data"][0]["id"], "talaria");
    assert_eq!(get("GET /other", HTTP_TOKEN).status, 404);
    assert_eq!(get("GET /v1/chat/completions", HTTP_TOKEN).status, 405);
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_stream_carries_the_reply_with_the_work_as_reasoning() {
    let (world, gateway) = serve("");
    world.write("a.txt", "alpha");
    let looking = say("Looking.").and("read_file", json!({ "path": "a.txt" }));
    world
        .model
        .script([looking.thinking("hmm").using(100, 5), say("It says alpha.").using(200, 7)]);
    let body = json!({ "messages": [user("read it")], "stream": true, "stream_options": { "include_usage": true } });
    let response = gateway.complete(body);
    assert_eq!(response.streamed("content"), "Looking.\n\nIt says alpha.");
    assert_has(&response.streamed("reasoning_content"), &["hmm", "a.txt"]);
    let mut chunks = response.chunks();
    assert_eq!(chunks.pop().unwrap()["usage"]["total_tokens"], 312);
    assert_eq!(chunks.pop().unwrap()["choices"][0]["finish_reason"], "stop");
}

#[cfg(unix)]
#[test]
fn a_resent_conversation_goes_on_in_its_session_even_after_a_restart() {
    let (world, gateway) = serve("");
    world.write("a.txt", "alpha");
    let read = call("read_file", json!({ "path": "a.txt" }));
    world.model.script([read, say("Read.\n"), say("Two.").using(50, 3)]);
    let system = |time| json!({ "role": "system", "content": format!("It is {time}.") });
    let first = gateway.complete(json!({ "messages": [system("noon"), user("one")] }));
    assert_has(&world.model.last().system(), &["You are Talaria", "It is noon."]);
    assert!(gateway.stop().success());

    let gateway = Gateway::start(&world);
    let resent = [system("night"), user("one"), assistant("<think>x</think>Read."), user("two")];
    let second = gateway.complete(json!({ "messages": resent }));
    assert_eq!(second.session(), first.session());
    assert_eq!(second.json()["usage"]["total_tokens"], 53);
    assert_has(&world.model.last().last_result(), &["alpha"]);
    assert_has(&world.model.last().last_user(), &["It is night.", "two"]);
}

#[test]
fn a_regenerated_message_starts_a_session_with_the_history_and_the_mode() {
    let (world, gateway) = serve(", mode = 'accept_edits'");
    world.model.script([say("first try"), say("second try")]);
    let chosen = gateway.ask("/mode plan");
    let body = json!({ "messages": [user("/mode plan"), assistant(&chosen), user("go")] });
    let (first, second) = (gateway.complete(body.clone()), gateway.complete(body));
    assert_ne!(first.session(), second.session());
    assert_has(&world.model.last().raw, &["/mode plan", "The mode is now plan"]);
    assert_lacks(&world.model.last().raw, &["first try"]);
}

#[test]
fn an_unknown_conversation_is_taken_as_sent_in_every_format() {
    for format in ["chat_completions", "responses", "anthropic_messages"] {
        let world = with_http(World::new().with("TALARIA_API_MODE", format), "");
        let gateway = Gateway::start(&world);
        world.model.script([say("Seen.")]);
        let png = pixel_png(3, 3);
        let messages = json!([
            assistant("Welcome!"),
            picture("data:image/png;base64,AAAA"),
            { "role": "assistant", "content": "Calling.", "tool_calls": [{ "id": "1" }] },
            { "role": "tool", "tool_call_id": "1", "content": "foreign result" },
            user(&format!("my key is {HTTP_TOKEN}")),
            assistant("Noted."),
            picture(&format!("data:image/png;base64,{png}")),
        ]);
        let body = json!({ "model": "any", "messages": messages, "temperature": 0, "tools": [] });
        assert_eq!(gateway.complete(body).text(), "Seen.");
        let sent = world.model.last().raw;
        assert_has(&sent, &["Welcome!", "An image is left out", "Noted.", &png]);
        assert_lacks(&(sent + &world.stored_text()), &["foreign result", HTTP_TOKEN]);
    }
}

#[test]
fn what_needs_approval_is_refused_and_reported_unless_the_mode_allows_it() {
    for (more, is_allowed) in [("", false), (", mode = 'accept_edits'", true)] {
        let (world, gateway) = serve(more);
        let write = call("write_file", json!({ "path": "b.txt", "content": "b" }));
        world.model.script([write, say("Over.")]);
        let reply = gateway.ask("write");
        assert_eq!(world.exists("b.txt"), is_allowed);
        assert_eq!(reply.contains("nobody can approve"), !is_allowed, "{reply}");
    }
}

#[test]
fn a_bad_request_is_told_its_cause_and_starts_nothing() {
    let (world, gateway) = serve(", max_body_mb = 1");
    let audio = json!({ "role": "user", "content": [{ "type": "input_audio" }] });
    let cases = [
        (json!("hello"), 400, "an object with `messages`"),
        (json!({ "messages": [] }), 400, "from the user"),
        (json!({ "messages": [user("a"), assistant("b")] }), 400, "from the user"),
        (json!({ "messages": [user(" ")] }), 400, "empty"),
        (json!({ "messages": [user("a")], "n": 2 }), 400, "`n`"),
        (json!({ "messages": [audio], "stream": true }), 400, "image_url"),
        (json!({ "messages": [picture(&world.model.url())] }), 400, "not fetched"),
        (json!({ "messages": [picture("data:image/png;base64,AAAA")] }), 400, "image"),
        (json!({ "messages": [user(&"a".repeat(3 << 20))] }), 413, "max_body_mb"),
    ];
    for (body, status, cause) in cases {
        let response = gateway.complete(body);
        assert_eq!(response.status, status, "{}", response.body);
        assert_has(response.json()["error"]["message"].as_str().unwrap(), &[cause]);
    }
    assert!(world.model.all_requests().is_empty());
    assert!(!world.home.join("sessions").exists());
}

#[test]
fn a_failed_turn_is_an_error_that_clients_do_not_repeat() {
    let (world, gateway) = serve("");
    let failure = || Reply::error(404, json!({ "error": { "message": "no such luck" } }));
    world.model.script([failure(), failure()]);
    let whole = gateway.complete(json!({ "messages": [user("a")] }));
    assert_eq!(whole.status, 502);
    assert_has(&whole.head, &["x-should-retry: false"]);
    let streamed = gateway.complete(json!({ "messages": [user("a")], "stream": true }));
    assert_has(&streamed.chunks().pop().unwrap()["error"].to_string(), &["no such luck"]);
}

#[test]
fn a_reply_that_broke_off_is_dropped_or_marked() {
    let (world, gateway) = serve("");
    let script = || [say("half").breaking_with(""), say("whole")];
    world.model.script(script().into_iter().chain(script()));
    assert_eq!(gateway.ask("a"), "whole");
    let streamed = gateway.complete(json!({ "messages": [user("b")], "stream": true }));
    assert_has(&streamed.streamed("content"), &["half\n\n> That reply broke off", "\n\nwhole"]);
}

#[test]
fn a_disconnect_cancels_the_turn_and_frees_its_place() {
    for stream in [false, true] {
        let (world, gateway) = serve(", max_concurrent_turns = 1");
        let gate = Gate::default();
        world.model.script([say("slow").waiting_at(&gate), say("next")]);
        let connection = gateway.begin(json!({ "messages": [user("a")], "stream": stream }));
        gate.wait_until_reached();
        let another = || gateway.complete(json!({ "messages": [user("b")] })).status;
        assert_eq!(another(), 429);
        drop(connection);
        gate.wait_for_hangup();
        wait_until("room for a turn", || another() == 200);
    }
}
