//! What `talaria doctor` finds out about a model by talking to it.

use serde_json::json;

use super::answer_or_call_the_only_tool;
use crate::support::*;

/// The report with single spaces, and whether all was well.
fn examine(world: &World) -> (String, bool) {
    let output = world.run(&["doctor"], "");
    (Vec::from_iter(utf8(&output.stdout).split_whitespace()).join(" "), output.status.success())
}

fn sound_world() -> World {
    let world = World::new();
    world.model.respond(answer_or_call_the_only_tool);
    world
}

fn refusal(message: &str) -> Reply {
    Reply::error(400, json!({ "error": { "message": message } }))
}

#[test]
fn a_sound_model_passes_a_round_trip_and_a_second_turn_in_each_format() {
    for format in ["chat_completions", "responses", "anthropic_messages"] {
        let world = sound_world().with("TALARIA_API_MODE", format);
        let (report, is_well) = examine(&world);
        assert_has(
            &report,
            &["ok config", "sandbox", "ok endpoint", "ok tool calling", "200000 tokens"],
        );
        assert_has(&report, &["ok tool result", "ok second turn"]);
        assert!(is_well, "{report}");
        assert_eq!(world.model.last().user_messages().len(), 2);
    }
}

#[test]
fn each_fault_comes_with_its_cure() {
    let world = World::new()
        .with("TALARIA_CONTEXT_WINDOW", "4096")
        .config("[mcp_servers.gone]\ncommand = '/no/such/program'");
    world.model.respond(|_| say("I call no tools"));
    let (report, is_well) = examine(&world);
    assert_has(&report, &["--jinja", "larger context", "[mcp_servers.gone]"]);
    assert!(!is_well);
}

#[test]
fn a_server_that_refuses_tool_results_fails() {
    let world = World::new();
    world.model.script([read("notes.txt")]);
    world.model.respond(|_| refusal("Unknown role"));
    let (report, is_well) = examine(&world);
    assert_has(&report, &["ok tool calling", "FAIL tool result", "Unknown role"]);
    assert!(!is_well);
}

#[test]
fn a_model_that_ignores_the_result_is_reported() {
    let world = sound_world();
    world.model.script([read("notes.txt"), say("The word is banana")]);
    assert_has(&examine(&world).0, &["warn tool result"]);
}

#[test]
fn every_call_of_a_reply_gets_its_result() {
    let world = sound_world();
    world.model.script([read("notes.txt").and("read_file", json!({ "path": "more.txt" }))]);
    assert_has(&examine(&world).0, &["ok tool result"]);
}

#[test]
fn a_server_that_refuses_a_second_turn_fails() {
    let world = World::new();
    world.model.respond(|request| match request.user_messages().len() {
        1 => answer_or_call_the_only_tool(request),
        _ => refusal("One turn only"),
    });
    assert_has(&examine(&world).0, &["ok tool result", "FAIL second turn", "One turn only"]);
}

#[test]
fn the_share_that_came_from_the_cache_is_reported() {
    let usage = json!({ "prompt_tokens": 5000, "completion_tokens": 5, "prompt_tokens_details": { "cached_tokens": 4500 } });
    let chunk = json!({ "choices": [{ "delta": { "content": "Yes" }, "finish_reason": "stop" }], "usage": usage });
    let world = World::new();
    world.model.respond(move |request| match request.user_messages().len() {
        1 => answer_or_call_the_only_tool(request),
        _ => Reply::raw(&format!("data: {chunk}\n\ndata: [DONE]\n\n")),
    });
    assert_has(&examine(&world).0, &["ok caching 4500 of 5000"]);
}

#[test]
fn a_priced_model_that_is_not_cached_gets_a_warning_after_a_fair_try() {
    let world = sound_world().with("TALARIA_MODEL", "claude-sonnet-5-5");
    assert_has(&examine(&world).0, &["warn caching"]);
    assert!(world.model.last().system().split_whitespace().count() > 4096);
}

#[test]
fn an_effort_that_works_is_reported() {
    let world = World::new().config("reasoning_effort = 'high'");
    world.model.respond(|request| answer_or_call_the_only_tool(request).thinking("Hm."));
    assert_has(&examine(&world).0, &["ok effort `high` was accepted, and the model showed"]);
    assert_eq!(world.model.last().body["reasoning_effort"], "high");
}

#[test]
fn an_effort_that_is_refused_is_reported() {
    let world = World::new();
    world.model.respond(|request| match request.body.get("reasoning_effort") {
        Some(_) => refusal("Unsupported parameter: reasoning_effort"),
        None => answer_or_call_the_only_tool(request),
    });
    assert_has(&examine(&world).0, &["ok second turn", "warn effort the server refused `low`"]);
}
