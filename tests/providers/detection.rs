//! Finding a model when the settings do not name one. Every server that is asked is a test's own.

use super::*;

fn serving(world: &World, server: &str, names: &[&str]) {
    let models: Vec<_> = names.iter().map(|name| json!({ "id": name })).collect();
    world.model.page(&format!("/{server}/models"), page(json!({ "data": models })));
}

/// Local servers under paths of their own, each spelled as a user would.
fn locals() -> World {
    let world =
        World::new().without(&["TALARIA_BASE_URL", "TALARIA_MODEL", "TALARIA_CONTEXT_WINDOW"]);
    let origin = world.model.origin();
    let tables = ["ollama", "lmstudio", "llamacpp", "vllm"]
        .map(|name| format!("[providers.{name}]\nbase_url = '{origin}/{name}/v1'\n"));
    world.model.respond(|_| say("OK"));
    world.config(&tables.concat())
}

/// Detection waits only briefly, so on a loaded machine it may take another try.
fn first_reply(world: &World, expected: &str) -> String {
    let mut text = String::new();
    wait_until(expected, || {
        let mut client = world.connect(json!({}));
        let opened = client.open("session/new", json!({}));
        if let Some(id) = opened.response["result"]["sessionId"].as_str() {
            client.session = id.to_owned();
            text = client.prompt("Go").text();
        }
        text.contains(expected)
    });
    text
}

#[test]
fn a_vendors_key_comes_before_a_local_server_and_is_named() {
    let (world, vendor) = (locals(), Model::start());
    serving(&world, "ollama/v1", &["local"]);
    let world =
        world.with("OPENAI_API_KEY", "sk-0123456789").with("OPENAI_BASE_URL", &vendor.url());
    vendor.respond(|_| say("OK"));
    let mut client = world.session();
    assert_has(&client.prompt("One").text(), &["Using openai:", "because OPENAI_API_KEY is set"]);
    assert_eq!(client.prompt("Two").text(), "OK");
    assert!(world.model.requests().is_empty());
}

#[test]
fn the_first_local_server_with_a_chat_model_is_used() {
    let world = locals();
    serving(&world, "ollama/v1", &["nomic-embed-text"]);
    serving(&world, "llamacpp/v1", &["first"]);
    serving(&world, "vllm/v1", &["second"]);
    first_reply(&world, "Using llamacpp:first, found on a running server");
    assert_eq!(world.model.last().path, "/llamacpp/v1/chat/completions");
    first_reply(&world.with("TALARIA_MODEL", "second"), "Using vllm:second");
}

#[test]
fn a_base_url_alone_is_enough() {
    let world = World::new().without(&["TALARIA_MODEL"]);
    serving(&world, "v1", &["only"]);
    world.model.respond(|_| say("OK"));
    first_reply(&world, "Using custom:only");
}

#[test]
fn with_no_model_the_error_lists_the_ways_to_get_one() {
    let (world, gate) = (locals(), Gate::default());
    world.model.page("/vllm/v1/models", page(json!({})).waiting_at(&gate));
    let opened = world.connect(json!({})).open("session/new", json!({}));
    assert_eq!(opened.error().0, -32000);
    assert_has(opened.error().1, &["talaria setup", "Ollama", ".gguf", "TALARIA_BASE_URL"]);
}

#[test]
fn a_model_variable_that_names_a_provider_beats_the_file() {
    let world = locals().config("provider = 'ollama'\nmodel = 'stored'");
    let asked = |world: &World| {
        world.session().prompt("Go").result();
        let request = world.model.last();
        format!("{} {}", request.path.split('/').nth(1).unwrap(), request.body["model"])
    };
    let world = world.with("TALARIA_MODEL", "vllm:other");
    assert_eq!(asked(&world), r#"vllm "other""#);
    let world = world.with("TALARIA_MODEL", "mistral:7b");
    assert_eq!(asked(&world), r#"ollama "mistral:7b""#);
}

#[test]
fn a_provider_that_lacks_only_a_model_is_named() {
    let world = World::new().unconfigured();
    let table = provider("work", &world.model, "");
    let refused = world.config(&table).connect(json!({})).open("session/new", json!({}));
    assert_has(refused.error().1, &["model = \"work:NAME\""]);
}
