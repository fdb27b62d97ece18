//! What each wire format carries, and what one model may see of another's.

use super::*;

/// The fields that a provider's cache depends on, without the marks that move along the history.
fn prefix(request: &Request) -> String {
    let body = &request.body;
    let history = body.get("input").unwrap_or(&body["messages"]);
    json!([body["system"], body["instructions"], body["tools"], history])
        .to_string()
        .replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

#[test]
fn every_format_carries_tools_thoughts_images_and_effort() {
    let wanted = [
        ("/v1/chat/completions", "/reasoning_effort", json!("low")),
        ("/v1/responses", "/reasoning/effort", json!("low")),
        ("/v1/messages", "/thinking/budget_tokens", json!(2048)),
    ];
    for (world, (path, field, effort)) in each_format().zip(wanted) {
        world.write("a.txt", "é漢😀");
        world.write("b.txt", "bee");
        let both = read("a.txt").and("read_file", json!({ "path": "b.txt" }));
        world.model.script([both.thinking("Both."), say("Seen")]);
        let mut client = world.session();
        client.set("reasoning_effort", "low").result();
        let turn = with_image(&mut client, "Look");

        assert_eq!(turn.text(), "Seen");
        assert_eq!(turn.chunks("agent_thought_chunk"), "Both.");
        let request = world.model.last();
        assert_eq!(request.path, path);
        assert_eq!(request.body.pointer(field), Some(&effort));
        assert_eq!(request.results(), ["1|é漢😀\n", "1|bee\n"]);
        assert_has(&request.raw, &[&pixel_png(2, 2), "image/png"]);
    }
}

#[test]
fn an_image_that_a_tool_read_reaches_the_model() {
    use base64::prelude::*;
    for world in each_format() {
        world.write("a.png", BASE64_STANDARD.decode(pixel_png(3, 3)).unwrap());
        world.model.script([read("a.png"), say("Black")]);
        world.session().prompt("Look");
        assert_has(&world.model.last().raw, &[&pixel_png(3, 3)]);
    }
}

#[test]
fn each_request_extends_the_last_across_turns_modes_and_a_restart() {
    for world in each_format() {
        world.write("a.txt", "one");
        world.model.respond(|request| match request.results_this_turn() {
            0 => say("Reading.").thinking("Hm.").and_raw("read_file", r#"{ "path": "a.txt" }"#),
            _ => say("Done").thinking("So."),
        });
        let mut client = world.session();
        with_image(&mut client, "One");
        client.set("mode", "plan").result();
        client.prompt("/context");
        client.prompt("Two");
        world.write("AGENTS.md", "A new rule");
        restart(&world, client).prompt("Three");

        let prefixes: Vec<_> = world.model.requests().iter().map(prefix).collect();
        assert_eq!(prefixes.len(), 6);
        for pair in prefixes.windows(2) {
            let earlier = pair[0].strip_suffix("]]").unwrap();
            assert!(pair[1].starts_with(earlier), "{}\n{}", pair[0], pair[1]);
        }
    }
}

#[test]
fn anthropic_requests_ask_for_caching_within_the_limit() {
    let world = World::new().with("TALARIA_API_MODE", "anthropic_messages");
    world.model.respond(|_| say("OK"));
    let mut client = world.session();
    for _ in 0..6 {
        client.prompt("More");
    }
    let request = world.model.last();
    assert_eq!(request.raw.matches("cache_control").count(), 3);
    assert!(request.body["messages"][10]["content"][0]["cache_control"].is_object());
}

#[test]
fn reasoning_goes_back_to_its_own_model_alone_after_a_restart_too() {
    let own_marks = ["reasoning_content\":\"Secret plan", "opaque-seal", "opaque-seal"];
    for (world, own_mark) in each_format().zip(own_marks) {
        world.write("a.txt", "one");
        world.model.script([read("a.txt").thinking("Secret plan")]);
        world.model.respond(|_| say("OK"));
        let mut client = world.session();
        client.prompt("One");
        assert_has(&world.model.last().raw, &[own_mark]);

        let mut client = restart(&world, client);
        client.prompt("Two");
        assert_has(&world.model.last().raw, &[own_mark]);

        client.prompt("/model another");
        client.prompt("Three");
        assert_eq!(world.model.last().body["model"], "another");
        assert_lacks(&world.model.last().raw, &["Secret plan", "opaque-seal"]);

        client.prompt("/model scripted");
        client.prompt("Four");
        assert_has(&world.model.last().raw, &[own_mark]);
    }
}

#[test]
fn a_signature_stays_with_its_host_when_the_name_moves_on() {
    let world = hosted().with("TALARIA_API_MODE", "anthropic_messages");
    world.model.respond(|_| say("OK").thinking("Hm."));
    let mut client = world.session();
    client.prompt("One");
    let world = world.with("TALARIA_BASE_URL", "http://other.test/v1");
    restart(&world, client).prompt("Two");
    assert_eq!(world.model.last().user_messages(), ["One", "Two"]);
    assert_lacks(&world.model.last().raw, &["opaque-seal"]);
}

#[test]
fn a_signature_on_a_call_survives_a_restart() {
    let world = World::new();
    let extra = json!({ "google": { "thought_signature": "signed" } });
    let function = json!({ "name": "search_files", "arguments": r#"{"pattern":"x"}"# });
    let made = json!({ "id": "a", "function": function, "extra_content": extra });
    world.model.script([chat_stream(&[json!({ "tool_calls": [made] })], "stop")]);
    world.model.respond(|_| say("OK"));
    let mut client = world.session();
    client.prompt("One");
    let mut client = restart(&world, client);
    client.prompt("Two");
    let replayed = &world.model.last().body["messages"][2]["tool_calls"][0];
    assert_eq!(replayed["extra_content"], extra);
    client.prompt("/model another");
    client.prompt("Three");
    assert_lacks(&world.model.last().raw, &["thought_signature"]);
}

#[test]
fn a_session_changes_provider_and_format_even_in_mid_turn() {
    let (other, gate) = (Model::start(), Gate::default());
    let tables = FORMATS.map(|format| {
        provider(format, &other, &format!("api_mode = '{format}'\nmodels = ['m']\n"))
    });
    let world = World::new().config(&tables.concat());
    world.write("a.txt", "one");
    world.model.script([read("a.txt").thinking("Hm.").waiting_at(&gate)]);
    other.respond(|request| match request.results_this_turn() {
        0 => read("a.txt").thinking("Hm."),
        _ => say("Done"),
    });
    let mut client = world.session();
    let pending = client.start("Go");
    gate.wait_until_reached();
    client.set("model", "anthropic_messages:m").result();
    gate.open();
    assert_eq!(client.finish(pending).text(), "Done");
    assert_eq!(other.last().path, "/v1/messages");

    for (results, format) in (2..).zip(FORMATS) {
        client.set("model", &format!("{format}:m")).result();
        assert_eq!(client.prompt("Again").text(), "Done");
        assert_eq!(other.last().results().len(), results);
    }
    restart(&world, client).prompt("And again");
    assert_eq!(other.last().path, "/v1/messages");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn a_custom_provider_has_its_presets_habits_and_its_own_fields() {
    let world = World::new().unconfigured();
    let rest = "preset = 'mistral'\nmodels = ['m']\nheaders = { x-team = 'blue' }\nextra_body = { seed = 1, top_k = 2 }";
    let toml = provider("work", &world.model, rest) + "\n[models.m]\nextra_body = { top_k = 3 }";
    let world = world.config(&toml);
    world.model.script([read("a.txt"), say("OK")]);
    world.session().prompt("Go");

    let Request { body, headers, .. } = world.model.last();
    assert_eq!((&body["seed"], &body["top_k"]), (&json!(1), &json!(3)));
    assert_eq!(headers["x-team"], "blue");
    assert_eq!(body["messages"][3]["tool_call_id"].as_str().unwrap().len(), 9);
    assert!(body.get("stream_options").is_none());
}
