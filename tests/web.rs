//! Fetching pages, searching and the browser. Every address here is a server of the test's own.

#[cfg(unix)]
mod browser;
mod pages;
mod reach;
mod search;

use serde_json::{Value, json};

use crate::support::*;

const ALLOW_LOOPBACK: &str = "[web]\nallow_private = ['127.0.0.0/8', '::1']";

/// A turn of one call, and what the model is told of it.
pub fn use_tool(world: &World, client: &mut Client, name: &str, input: Value) -> (Turn, String) {
    world.model.script([call(name, input), say("Done.")]);
    let turn = client.prompt("Go");
    (turn, world.model.last().last_result())
}

fn extract(world: &World, client: &mut Client, urls: &[&str]) -> (Turn, String) {
    use_tool(world, client, "web_extract", json!({ "urls": urls }))
}

#[test]
fn only_tools_with_a_backend_are_offered_and_their_definitions_are_small() {
    let offered = |world: World| {
        world.model.script([say("OK")]);
        world.session().prompt("Go");
        let request = world.model.last();
        let tools = request.body["tools"].as_array().unwrap().iter();
        let named = tools.map(|tool| (tool["function"]["name"].as_str().unwrap(), tool));
        let ours = named.filter(|(name, _)| name.starts_with("web_") || name.starts_with("image_"));
        let names = ours.map(|(name, tool)| {
            assert!(tool.to_string().len() <= 450, "{tool}");
            name
        });
        names.collect::<Vec<_>>().join(" ")
    };
    let named = || World::new().config("[web]\nsearch = 'brave'\n[images]\nmodel = 'painter'");
    let keyed = |world: World| {
        let world = world.with("BRAVE_API_KEY", "brave-test-key");
        world.with("OPENAI_API_KEY", "openai-test-key")
    };
    assert_eq!(offered(World::new()), "web_extract");
    assert_eq!(offered(named()), "web_extract");
    assert_eq!(offered(keyed(World::new())), "web_search web_extract");
    assert_eq!(offered(keyed(named())), "web_search web_extract image_generate");
    let switched_off = keyed(named()).config("[toolsets]\nweb = false\nimages = false");
    assert_eq!(offered(switched_off), "");
}

#[test]
fn a_bad_setting_is_named_with_the_way_out() {
    for (setting, advice) in [
        ("allow_private = ['localhost:3000']", "no scheme or port"),
        ("allow_private = ['10.0.0.0/33']", "10.0.0.0/8"),
        ("search_url = 'localhost:8080'", "http://"),
        ("search = 'other'", "searxng"),
    ] {
        let world = World::new().config(&format!("[web]\n{setting}"));
        let output = world.run(&["run", "Go"], "");
        assert!(!output.status.success());
        let error = String::from_utf8_lossy(&output.stderr);
        assert_has(&error, &["config.toml", advice]);
    }
}
