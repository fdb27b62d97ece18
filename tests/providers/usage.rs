//! Context used, and what a session has cost.

use super::*;

const PRICES: &str = "[models.scripted]\ninput_price = 1\noutput_price = 10";

fn counted(usage: Value) -> Reply {
    let choice = json!({ "delta": { "content": "OK" }, "finish_reason": "stop" });
    Reply::raw(&events(&[json!({ "choices": [choice], "usage": usage })]))
}

#[track_caller]
fn assert_cost(turn: &Turn, dollars: f64) {
    let cost = &last_usage(turn)["cost"];
    assert_eq!(cost["currency"], "USD");
    assert!((cost["amount"].as_f64().unwrap() - dollars).abs() < 1e-9, "{cost}");
}

#[test]
fn used_is_the_last_request_and_cost_is_the_sum_across_a_restart() {
    for world in each_format() {
        let world = world.config(PRICES);
        world.model.script([
            read("a").using(2_000, 100),
            say("OK").using(3_000, 200),
            say("OK").using(4_000, 0),
        ]);
        let mut client = world.session();
        let turn = client.prompt("One");
        let usage = last_usage(&turn);
        assert_eq!([&usage["used"], &usage["size"]], [3_200, 200_000]);
        assert_cost(&turn, 0.008);

        let (session, mut client) = (client.quit(), world.connect(json!({})));
        assert_cost(&client.load(&session), 0.008);
        assert_cost(&client.prompt("Two"), 0.012);
    }
}

#[test]
fn a_reply_without_a_count_gives_an_estimate() {
    let world = World::new();
    world.model.script([say("OK").using(0, 0)]);
    let turn = world.session().prompt("Go");
    assert!(last_usage(&turn)["used"].as_u64().unwrap() > 100);
}

#[test]
fn an_unknown_price_gives_no_cost() {
    let world = World::new();
    world.model.script([say("OK")]);
    let turn = world.session().prompt("Go");
    assert!(last_usage(&turn)["cost"].is_null());
}

#[test]
fn the_catalogue_prices_cached_input() {
    let world = World::new().with("TALARIA_MODEL", "gpt-4o");
    world.model.script([
        counted(json!({ "prompt_tokens": 3_000, "completion_tokens": 100, "prompt_tokens_details": { "cached_tokens": 2_000 } })),
    ]);
    assert_cost(&world.session().prompt("One"), 0.006);
}

#[test]
fn a_stated_charge_beats_the_catalogue() {
    let world = World::new().with("TALARIA_MODEL", "gpt-4o");
    let usage = json!({ "prompt_tokens": 3_000, "completion_tokens": 100, "cost": 1 });
    world.model.script([counted(usage)]);
    assert_cost(&world.session().prompt("One"), 1.0);
}

#[test]
fn titles_and_summaries_count_even_when_they_fail() {
    let world = hosted().config(PRICES);
    let mut summaries = ["", "The gist"].into_iter();
    world.model.respond(move |request| match request {
        _ if is_title(request) => say("A fine title").using(100_000, 0),
        _ if is_summary(request) => say(summaries.next().unwrap()).using(10_000, 0),
        _ => say(&filler("answer", 3_000)).using(2_000, 0),
    });
    let mut client = world.session();
    client.prompt("One");
    let is_titled = |frame: &Value| frame["params"]["update"]["title"] == "A fine title";
    if !client.frames.iter().any(is_titled) {
        client.wait_for(is_titled);
    }
    client.prompt("/compact");
    client.prompt("/compact");
    assert_cost(&client.prompt("Two"), 0.124);
    assert_has(&restart(&world, client).prompt("/usage").text(), &["$0.1240"]);
}

#[test]
fn hidden_thinking_and_an_upstreams_charge_are_counted() {
    for (usage, dollars) in [
        (
            json!({ "prompt_tokens": 3_000, "completion_tokens": 100, "total_tokens": 11_100 }),
            0.084,
        ),
        (
            json!({ "prompt_tokens": 1, "cost": 0.01, "is_byok": true, "cost_details": { "upstream_inference_cost": 0.2 } }),
            0.21,
        ),
        (
            json!({ "prompt_tokens": 1, "cost": 0.2, "is_byok": false, "cost_details": { "upstream_inference_cost": 0.2 } }),
            0.2,
        ),
    ] {
        let world = World::new().config(PRICES);
        world.model.script([counted(usage)]);
        assert_cost(&world.session().prompt("Go"), dollars);
    }
}

#[test]
fn usage_shows_the_share_of_input_from_the_cache() {
    let world = World::new();
    world
        .model
        .script([counted(json!({ "prompt_tokens": 4_000, "cache_read_input_tokens": 3_000 }))]);
    let mut client = world.session();
    client.prompt("Go");
    assert_has(&client.prompt("/usage").text(), &["3000 from the cache, 75%"]);
}

#[test]
fn compaction_comes_before_a_dearer_tier_unless_the_user_says_otherwise() {
    for (setting, compacts) in [("", true), ("compaction.threshold = 0.8", false)] {
        let world = vendor("openai", "gpt-6.2-sol").config(setting);
        world.model.script([say(&filler("answer", 900_000)).using(2_000, 260_000)]);
        world.model.respond(|_| say("OK"));
        let mut client = world.session();
        client.prompt("One");
        let text = client.prompt("Two").text();
        assert_eq!(text.contains("costs more above 272000 tokens"), compacts);
        assert_eq!(world.model.requests().iter().any(is_summary), compacts);
    }
}
