//! Claude behind a gateway that speaks chat completions.

use super::*;

fn claude() -> World {
    World::new().with("TALARIA_MODEL", "claude-sonnet-5-5")
}

fn marked_roles(request: &Request) -> Vec<String> {
    let messages = request.body["messages"].as_array().unwrap().iter();
    let marked = messages.filter(|message| message.to_string().contains("cache_control"));
    marked.map(|message| message["role"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_prompt_and_the_last_two_requests_are_marked() {
    let world = claude();
    world.model.script([read("a"), read("b"), say("OK")]);
    world.session().prompt("Go");
    let marks = Vec::from_iter(world.model.requests().iter().map(|it| marked_roles(it).join(" ")));
    assert_eq!(marks, ["system user", "system user tool", "system tool tool"]);
}

#[test]
fn other_models_get_no_marks() {
    let world = World::new();
    world.model.script([say("OK")]);
    world.session().prompt("Go");
    assert_lacks(&world.model.last().raw, &["cache_control"]);
}

#[test]
fn a_gateway_that_refuses_marks_is_used_without_and_the_user_hears_the_cost() {
    let world = claude();
    rejecting(&world, "Bad request", |request| request.raw.contains("cache_control"));
    assert_has(&world.session().prompt("Go").text(), &["dearer", "OK"]);
}

#[test]
fn signed_thinking_goes_back_whole_even_after_a_restart() {
    let world = claude();
    let piece = |thinking: &str, signature: Option<&str>| {
        let block =
            json!({ "type": "thinking", "thinking": thinking, "signature": signature, "index": 0 });
        json!({ "reasoning_content": thinking, "thinking_blocks": [block] })
    };
    let deltas = [
        piece("Let me ", None),
        piece("see.", None),
        piece("", Some("seal")),
        json!({ "content": "OK" }),
    ];
    world.model.script([chat_stream(&deltas, "stop"), say("OK")]);
    let mut client = world.session();
    client.prompt("One");
    restart(&world, client).prompt("Two");
    let expected = json!([{ "type": "thinking", "thinking": "Let me see.", "signature": "seal" }]);
    assert_eq!(world.model.last().body["messages"][2]["thinking_blocks"], expected);
}
