//! A rejected request is sent again without the part at fault, and without that part alone.

use super::*;

fn images_in(request: &Request) -> usize {
    request.raw.matches("data:image/png").count()
}

fn in_responses() -> World {
    World::new().with("TALARIA_API_MODE", "responses").config("reasoning_effort = 'high'")
}

#[test]
fn a_part_is_found_whatever_the_words_and_only_that_part_stays_out() {
    let parts =
        ["prompt_cache_key", "\"summary\"", "reasoning.encrypted_content", "\"effort\":\"high\""];
    for refused in parts {
        let world = in_responses();
        rejecting(&world, "Ung\u{fc}ltige Anfrage", move |request| request.raw.contains(refused));
        let mut client = world.session();
        assert_has(&client.prompt("One").text(), &["refused the request", "Anfrage", "OK"]);
        assert_eq!(requests_for(&world, &mut client, "Two"), 1, "{refused}");
        let sent = world.model.last().raw;
        assert_eq!(parts.map(|part| sent.contains(part)), parts.map(|part| part != refused));
    }
}

#[test]
fn a_named_part_costs_one_more_request() {
    let world = in_responses();
    let words = "Your organization must be verified to generate reasoning summaries";
    rejecting(&world, words, |request| request.body["reasoning"]["summary"].is_string());
    assert_eq!(requests_for(&world, &mut world.session(), "Go"), 2);
    assert_eq!(world.model.last().body["reasoning"], json!({ "effort": "high" }));
}

#[test]
fn two_parts_that_are_refused_in_the_same_words_are_both_learned() {
    let world = in_responses();
    rejecting(&world, "No", |it| {
        it.raw.contains("prompt_cache_key") || it.body["include"].is_array()
    });
    let mut client = world.session();
    client.prompt("One").result();
    client.prompt("Two").result();
    assert_eq!(requests_for(&world, &mut client, "Three"), 1);
    assert_eq!(world.model.last().body["reasoning"]["summary"], "auto");
}

#[test]
fn a_rejection_that_nothing_mends_is_an_error_and_teaches_nothing() {
    let world = in_responses();
    rejecting(&world, "Something else is wrong", |request| request.last_user() == "One");
    let mut client = world.session();
    let turn = client.prompt("One");
    assert_has(turn.error().1, &["Something else is wrong"]);
    assert_eq!(turn.text(), "");
    assert!(world.model.requests().len() < 10);

    client.prompt("Two").result();
    let (first, last) = (world.model.requests()[0].body.clone(), world.model.last().body);
    for field in ["reasoning", "include", "prompt_cache_key", "tools"] {
        assert_eq!(first[field], last[field]);
    }
}

#[test]
fn the_users_own_fields_are_never_left_out() {
    let world = World::new().config("models.scripted.extra_body = { stream_options = { a = 1 } }");
    rejecting(&world, "Unknown field stream_options", |it| it.body["stream_options"].is_object());
    assert_has(world.session().prompt("Go").error().1, &["stream_options"]);
}

#[test]
fn over_a_stated_limit_the_oldest_images_go() {
    let world = World::new();
    let words = "Total number of images exceeds the maximum allowed of 2.";
    rejecting(&world, words, |request| images_in(request) > 2);
    let mut client = world.session();
    for prompt in ["One", "Two", "Three", "Four"] {
        with_image(&mut client, prompt).result();
    }
    let has_image =
        Vec::from_iter(world.model.last().user_messages().iter().map(|it| it.contains("[image]")));
    assert_eq!(has_image, [false, false, true, true]);
    assert_eq!(world.model.requests().len(), 5);
}

#[test]
fn over_an_unstated_limit_the_newest_image_is_always_sent() {
    let world = World::new();
    rejecting(&world, "Nope", |request| images_in(request) > 3);
    let mut client = world.session();
    for _ in 0..8 {
        with_image(&mut client, "Look").result();
        assert_has(&world.model.last().last_user(), &["[image]"]);
    }
}

#[test]
fn one_bad_image_does_not_blind_the_model() {
    let world = World::new();
    world.model.script([failure(400, "Could not process image"), say("OK"), say("OK")]);
    let mut client = world.session();
    assert_has(&with_image(&mut client, "One").text(), &["1 of the images"]);
    with_image(&mut client, "Two");
    assert_eq!(images_in(&world.model.last()), 1);
    assert_has(&world.model.last().last_user(), &["[image]"]);
}

#[test]
fn a_history_is_reshaped_for_any_models_chat_template() {
    type Objection = fn(&Value) -> bool;
    let cases: [(&str, Objection); 2] = [
        (
            "Jinja Exception: Tool call IDs should be alphanumeric strings with length 9!",
            |message| message["tool_call_id"].as_str().is_some_and(|id| id.len() != 9),
        ),
        ("This model only supports single tool-calls at once!", |message| {
            message["tool_calls"].as_array().is_some_and(|calls| calls.len() > 1)
        }),
    ];
    for (words, objects) in cases {
        let world = World::new();
        world.model.script([read("a").and("read_file", json!({ "path": "b" }))]);
        world.model.respond(move |request| {
            let is_refused = request.body["messages"].as_array().unwrap().iter().any(objects);
            if is_refused { failure(500, words) } else { say("Through") }
        });
        assert_has(&world.session().prompt("Go").text(), &["refused the request", "Through"]);
        assert_eq!(world.model.last().results().len(), 2);
    }
}

#[test]
fn a_local_template_with_no_tool_role_gets_guided_calls() {
    let world = World::new();
    world.model.script([read("a")]);
    world.model.respond(|request| match request.results().len() {
        0 => say("Through"),
        _ => failure(500, "Conversation roles must alternate user/assistant"),
    });
    world.model.accept_no_system_prompt();
    assert_has(&world.session().prompt("Go").text(), &["guiding its calls", "Through"]);
}

#[test]
fn a_template_with_no_system_role_gets_the_prompt_as_a_message() {
    let world = World::new();
    world.model.accept_no_system_prompt();
    rejecting(&world, "System role not supported", |request| !request.system().is_empty());
    assert_has(&world.session().prompt("Go").text(), &["OK"]);
    assert_has(&world.model.last().user_messages()[0], &["You are Talaria"]);
}

#[test]
fn a_models_refusal_shows_its_reason() {
    let world = World::new().with("TALARIA_API_MODE", "anthropic_messages");
    let details =
        json!({ "type": "refusal", "category": "cyber", "explanation": "Looks like malware." });
    let delta = json!({ "stop_reason": "refusal", "stop_details": details });
    world
        .model
        .script([Reply::raw(&events(&[json!({ "type": "message_delta", "delta": delta })]))]);
    let turn = world.session().prompt("Go");
    assert_eq!(turn.stop_reason(), "refusal");
    assert_has(&turn.text(), &["Looks like malware.", "cyber"]);
}
