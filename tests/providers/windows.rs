//! Where the window comes from.

use super::*;

fn unsized_world(model: &str) -> World {
    World::new().without(&["TALARIA_CONTEXT_WINDOW"]).with("TALARIA_MODEL", model)
}

#[test]
fn the_window_comes_from_the_setting_the_server_the_catalogue_or_a_default() {
    let check = |world: &World, size: &str, source| {
        assert_has(
            &wait_for_context(&mut world.session(), source),
            &[&format!("of {size} tokens")],
        );
    };
    check(&unsized_world("unheard-of"), "32768", "cautious default");
    let world = unsized_world("gpt-4o");
    check(&world, "128000", "bundled catalogue");
    world
        .model
        .page("/v1/models", page(json!({ "data": [{ "id": "gpt-4o", "max_model_len": 50_000 }] })));
    check(&world, "50000", "by the server");
    let world = world.config("[models.gpt-4o]\ncontext_window = 40000");
    check(&world, "40000", "your settings");
    check(&world.with("TALARIA_CONTEXT_WINDOW", "30000"), "30000", "your settings");
}

#[test]
fn the_served_window_counts_and_not_the_trained_one() {
    let listed = json!({ "data": [{ "id": "m", "meta": { "n_ctx_train": 131_072 } }] });
    let loaded = json!([{ "id": "m", "config": { "context_length": 12_000 } }]);
    for (path, answer) in [
        ("/props", json!({ "default_generation_settings": { "n_ctx": 12_000 } })),
        (
            "/api/v1/models",
            json!({ "models": [{ "max_context_length": 131_072, "loaded_instances": loaded }] }),
        ),
        ("/api/ps", json!({ "models": [{ "name": "m:latest", "context_length": 12_000 }] })),
    ] {
        let world = unsized_world("m");
        world.model.page("/v1/models", page(listed.clone()));
        world.model.page(path, page(answer));
        wait_for_context(&mut world.session(), "of 12000 tokens");
    }
}

#[test]
fn a_server_that_never_describes_itself_holds_nothing_up() {
    let (world, gate) = (unsized_world("m"), Gate::default());
    world.model.page("/v1/models", page(json!({})).waiting_at(&gate));
    world.model.script([say("OK")]);
    assert_eq!(last_usage(&world.session().prompt("Go"))["size"], 32_768);
}

#[test]
fn a_limit_in_an_overflow_error_beats_the_setting() {
    let refusals = [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 14000 tokens",
        "Input tokens exceed the configured limit of 8,192 tokens",
        "prompt is too long: 14000 tokens > 8192 maximum",
    ];
    for (world, refusal) in each_format().zip(refusals) {
        world.write("a.txt", filler("long", 45_000));
        world.model.script([read("a.txt")]);
        world.model.respond(move |request| match request.tokens() {
            8193.. => failure(400, refusal),
            _ => say("Fits"),
        });
        let mut client = world.session();
        let turn = client.prompt("Go");
        assert_has(&turn.text(), &["Compacted", "Fits"]);
        assert_eq!(last_usage(&turn)["size"], 8192);
        assert_eq!(world.model.last().tools().len(), 5);
        assert_has(&client.prompt("/context").text(), &["learned from an overflow"]);
    }
}

#[test]
fn a_prompt_that_can_never_fit_fails_once_and_blocks_nothing() {
    let world = World::new().with("TALARIA_CONTEXT_WINDOW", "8192");
    world.model.respond(|request| match request.tokens() {
        8193.. => failure(400, "context_length_exceeded"),
        _ => say("Fits"),
    });
    let mut client = world.session();
    for _ in 0..2 {
        assert_has(client.prompt(&filler("huge", 60_000)).error().1, &["could not be made to fit"]);
        assert!(client.prompt("Small").text().ends_with("Fits"));
    }
}

#[test]
fn the_threshold_follows_the_model_and_its_override() {
    let toml = "[compaction]\nthreshold = 0.5\n[models.small]\ncontext_window = 8192\ncompaction_threshold = 0.75";
    let world = World::new().config(toml);
    world.write("a.txt", filler("long", 45_000));
    world.model.script([read("a.txt"), say("Read")]);
    world.model.respond(|_| say("OK"));
    let mut client = world.session();
    client.prompt("One");
    assert_has(&client.prompt("/context").text(), &["starts at 100000"]);
    client.prompt("/model small");
    assert_has(&client.prompt("/context").text(), &["starts at 6144"]);
    assert_has(&client.prompt("Two").text(), &["Compacted"]);
    assert!(world.model.requests()[2..].iter().all(|request| request.tokens() < 6144));
}
