//! What is done for a model while the user types the first prompt, and what is not.

use super::*;

const DONE: &str = "the server has read the prompt";

fn logging(world: World) -> World {
    world.model.respond(|_| say("OK"));
    world.with("TALARIA_LOG", "debug")
}

fn llama_cpp() -> World {
    let world = logging(World::new());
    world
        .model
        .page("/props", page(json!({ "default_generation_settings": { "n_ctx": 200_000 } })));
    world.model.page("/slots", page(json!([{ "id": 0, "is_processing": false }])));
    world
}

fn ollama(loaded: &[&str]) -> World {
    let world = logging(World::new()).with("TALARIA_PROVIDER", "ollama");
    let loaded = Vec::from_iter(loaded.iter().map(|name| json!({ "name": name })));
    world.model.page("/v1/models", page(json!({ "data": [{ "id": "scripted:latest" }] })));
    world.model.page("/api/tags", page(json!({ "models": [{ "name": "scripted:latest" }] })));
    world.model.page("/api/ps", page(json!({ "models": loaded })));
    world
}

/// Waits until this many warm-ups have ended, and returns what the log says of the last.
fn ending(world: &World, count: usize) -> String {
    let mut last = None;
    wait_until("the warm-up to end", || {
        let log = std::fs::read_to_string(world.home.join("logs/talaria.log")).unwrap_or_default();
        last = log
            .lines()
            .filter(|line| line.contains("warm-up has ended"))
            .nth(count - 1)
            .map(String::from);
        last.is_some()
    });
    last.unwrap()
}

#[track_caller]
fn assert_left_alone(world: &World, reason: &str) {
    let _client = world.session();
    assert_has(&ending(world, 1), &[reason]);
    let sent = world.model.all_requests();
    assert!(sent.iter().all(|request| request.raw.is_empty()), "something was posted");
}

#[test]
fn an_idle_server_reads_all_of_the_first_request_that_precedes_the_prompt() {
    for world in [llama_cpp(), ollama(&[]), ollama(&["scripted:latest"])] {
        let world = world.mode("plan");
        world.write("AGENTS.md", "Indent with tabs.");
        let mut client = world.session();
        assert_has(&ending(&world, 1), &[DONE]);
        assert_eq!(client.prompt("Hello").text().trim(), "OK");

        let [early, real] = &world.model.requests()[..] else { panic!("expected two requests") };
        assert_eq!(early.body["max_tokens"], 1);
        assert_eq!(early.body["tools"], real.body["tools"]);
        assert_eq!(early.system(), real.system());
        let start = early.body["messages"][1]["content"].as_str().unwrap();
        assert_has(start, &["AGENTS.md", "The mode is now plan"]);
        assert_eq!(real.body["messages"][1]["content"], format!("{start}\n\nHello"));
    }
}

#[test]
fn a_warm_up_stores_nothing_and_leaves_its_warnings_to_the_first_turn() {
    let world = llama_cpp();
    world.write("AGENTS.md", "See @docs/missing.md first.");
    let mut client = world.session();
    assert_has(&ending(&world, 1), &[DONE]);
    assert!(!world.session_file(&client.session).exists());
    assert_has(&client.prompt("Hello").text(), &["missing.md"]);
}

#[test]
fn a_warm_up_masks_secrets() {
    let key = "sk-0123456789abcdef0123";
    let world = llama_cpp().with("OPENAI_API_KEY", key);
    world.write("AGENTS.md", format!("The key is {key}."));
    let _client = world.session();
    assert_has(&ending(&world, 1), &[DONE]);
    assert_has(&world.model.last().system(), &["The key is"]);
    assert_lacks(&world.model.last().raw, &[key]);
}

#[test]
fn a_prompt_does_not_wait_for_a_warm_up() {
    let world = llama_cpp();
    let gate = Gate::default();
    world.model.script([say("Never").waiting_at(&gate)]);
    let mut client = world.session();
    gate.wait_until_reached();
    assert_eq!(client.prompt("Hello").text(), "OK");
    gate.wait_for_hangup();
}

#[test]
fn closing_the_session_stops_its_warm_up() {
    let world = llama_cpp();
    let gate = Gate::default();
    world.model.script([say("Never").waiting_at(&gate)]);
    let mut client = world.session();
    gate.wait_until_reached();
    client.ask("session/close", json!({})).result();
    gate.wait_for_hangup();
}

#[test]
fn a_failed_warm_up_is_neither_retried_nor_shown() {
    let world = llama_cpp();
    world.model.script([failure(500, "out of memory")]);
    let mut client = world.session();
    assert_has(&ending(&world, 1), &["out of memory"]);
    assert_eq!(client.prompt("Hello").text(), "OK");
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_turn_that_waits_in_another_process_keeps_its_cache() {
    let world = llama_cpp();
    let mut first = world.session();
    ending(&world, 1);
    world.model.script([sh("touch made")]);
    first.editor.approve = Approve::Later;
    first.start("Make a file");
    first.wait_for_request("session/request_permission");

    let _second = world.session();
    assert_has(&ending(&world, 2), &["a turn is running"]);
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_loaded_conversation_keeps_its_cache() {
    let world = llama_cpp();
    let mut client = world.session();
    ending(&world, 1);
    client.prompt("Hello");
    let _client = restart(&world, client);
    assert_has(&ending(&world, 2), &["whole conversation"]);
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_model_that_is_picked_before_the_first_prompt_is_warmed_too() {
    let world = llama_cpp();
    let table = provider("second", &world.model, "models = ['other']");
    let world = world.config(&table);
    let mut client = world.session();
    ending(&world, 1);
    client.set("model", "other").result();
    assert_has(&ending(&world, 2), &[DONE]);
    assert_eq!(world.model.last().body["model"], "other");
}

#[test]
fn picking_another_model_stops_the_load_of_the_first() {
    let world = ollama(&[]);
    let gate = Gate::default();
    world.model.page("/api/generate", page(json!({})).waiting_at(&gate));
    let table = provider("second", &world.model, "models = ['other']");
    let world = world.config(&table);
    let mut client = world.session();
    gate.wait_until_reached();
    client.set("model", "other").result();
    gate.wait_for_hangup();
}

#[test]
fn a_llama_cpp_that_is_busy_or_does_not_say_is_left_alone() {
    let busy = page(json!([{ "is_processing": false }, { "is_processing": true }]));
    for slots in [busy, failure(501, "This server does not support slots endpoint")] {
        let world = llama_cpp();
        world.model.page("/slots", slots);
        assert_left_alone(&world, "may be busy");
    }
}

#[test]
fn another_model_is_not_pushed_out_of_ollama() {
    assert_left_alone(&ollama(&["other:latest"]), "may be busy");
}

#[test]
fn a_model_of_ollamas_cloud_is_not_paid_for() {
    let world = ollama(&[]);
    let remote = json!({ "name": "scripted:latest", "remote_host": "https://cloud.test" });
    world.model.page("/api/tags", page(json!({ "models": [remote] })));
    assert_left_alone(&world, "may cost money");
}

#[test]
fn a_model_with_a_price_is_not_paid_for() {
    let world = llama_cpp().config("[models.scripted]\ninput_price = 1.0\noutput_price = 2.0");
    assert_left_alone(&world, "may cost money");
}

#[test]
fn a_hosted_provider_is_only_connected_to() {
    let world = logging(hosted());
    assert_left_alone(&world, "not known to be llama.cpp or Ollama");
    let paths = Vec::from_iter(world.model.all_requests().into_iter().map(|request| request.path));
    assert_eq!(paths, [format!("{HOSTED_URL}/models")]);
}

#[test]
fn the_switch_turns_it_off() {
    assert_left_alone(&llama_cpp().config("warm_up = false"), "switched off");
}
