//! Ollama's late word on its window, and its silent truncation.

use super::*;

const ADVICE: &str = "OLLAMA_CONTEXT_LENGTH";

fn ollama(window: Option<u64>) -> World {
    let world = World::new().with("TALARIA_PROVIDER", "ollama");
    world.model.page("/v1/models", page(json!({ "data": [{ "id": "scripted:latest" }] })));
    loaded(&world, window);
    world
}

fn loaded(world: &World, window: Option<u64>) {
    let model = window.map(|window| json!({ "name": "scripted:latest", "context_length": window }));
    world.model.page("/api/ps", page(json!({ "models": Vec::from_iter(model) })));
}

#[test]
fn a_model_is_loaded_to_learn_its_window_before_history_is_cut_to_a_guess() {
    let (world, gate) = (ollama(None), Gate::default());
    world.model.script([say(&filler("answer", 30_000)), say("OK")]);
    let mut client = world.session();
    client.prompt("One");

    let world = world.without(&["TALARIA_CONTEXT_WINDOW"]);
    world.model.page("/api/generate", page(json!({})).waiting_at(&gate));
    let mut client = restart(&world, client);
    wait_until("the list of models", || client.prompt("/model").text().contains("scripted"));
    let pending = client.start("Two");
    gate.wait_until_reached();
    loaded(&world, Some(64_000));
    gate.open();
    let turn = client.finish(pending);
    assert_eq!((turn.text().as_str(), &last_usage(&turn)["size"]), ("OK", &json!(64_000)));
}

#[test]
fn each_way_of_truncating_is_noticed_and_leads_to_compaction() {
    // To the window, to half of it, and by dropping whole messages.
    for counted in [16_384, 8_194, 14_000] {
        let world = ollama(Some(16_384));
        world.model.script([say("Blind").using(counted, 5)]);
        world.model.respond(|_| say("OK"));
        let mut client = world.session();
        let turn = client.prompt(&filler("long", 66_000));
        assert_has(&turn.text(), &["about 16384 tokens", ADVICE]);
        assert_eq!(turn.text().matches(ADVICE).count(), 1);

        let turn = client.prompt("Two");
        assert_has(&turn.text(), &["Compacted"]);
        assert_eq!(last_usage(&turn)["size"], 16_384);

        loaded(&world, Some(64_000));
        assert_eq!(last_usage(&client.prompt("Three"))["size"], 64_000);
    }
}

#[test]
fn a_history_that_creeps_past_the_window_is_noticed() {
    let world = ollama(Some(8_192));
    world
        .model
        .respond(|request| say(&filler("answer", 1_200)).using(request.tokens().min(8_000), 300));
    let mut client = world.session();
    while !client.prompt("More").text().contains(ADVICE) {
        assert!(world.model.last().tokens() < 11_000);
    }
    assert!(world.model.last().tokens() > 8_000);
}

#[test]
fn an_unnamed_server_is_known_by_its_stream() {
    let world = World::new();
    world
        .model
        .script([Reply::raw(include_str!("../fixtures/streams/ollama/chat-silent-overflow.sse"))]);
    world.model.respond(|_| say("OK"));
    let text = world.session().prompt(&filler("long", 40_000)).text();
    assert_has(&text, &["about 4096 tokens", ADVICE]);
}

#[test]
fn reasoning_that_a_template_drops_is_not_taken_for_truncation() {
    let world = ollama(Some(64_000));
    let pondered = say("OK").thinking(&filler("hm", 30_000));
    world.model.script([pondered, say("Fine").using(2_048, 5)]);
    let mut client = world.session();
    client.prompt("One");
    assert_eq!(client.prompt("Two").text(), "Fine");
}
