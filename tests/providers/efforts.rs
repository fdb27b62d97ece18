//! Levels of reasoning effort: which are offered, and which is sent.

use super::*;

/// The picker's current level and all its levels, after `effort` has been chosen.
fn pick(client: &mut Client, effort: &str) -> (String, String) {
    let turn = client.set("reasoning_effort", effort);
    let options = turn.result()["configOptions"].as_array().unwrap();
    let picker = options.iter().find(|option| option["id"] == "reasoning_effort").unwrap();
    let levels = picker["options"].as_array().unwrap().iter();
    let levels = Vec::from_iter(levels.map(|level| level["value"].as_str().unwrap()));
    (picker["currentValue"].as_str().unwrap().into(), levels.join(" "))
}

#[test]
fn the_picker_offers_only_the_levels_that_a_model_has() {
    for (preset, model, levels) in [
        ("openai", "gpt-6.2-sol", "default low medium high xhigh max"),
        ("openai", "gpt-4o", "default"),
        ("openrouter", "openai/gpt-6.2-sol", "default low medium high xhigh max"),
        ("anthropic", "claude-sonnet-4-6", "default none low medium high max"),
        ("bedrock", "global.anthropic.claude-sonnet-5-5", "default low medium high xhigh max"),
        ("mistral", "mistral-medium-latest", "default none high"),
        ("moonshot", "kimi-k2.7-code", "default"),
        ("gemini", "gemini-4-hydrogen", "default low medium high xhigh"),
    ] {
        assert_eq!(pick(&mut vendor(preset, model).session(), "default").1, levels, "{model}");
    }
}

#[test]
fn a_level_that_the_model_lacks_becomes_the_nearest_and_the_user_hears_it() {
    let world = vendor("openai", "gpt-6.2-sol");
    world.model.respond(|_| say("OK"));
    let mut client = world.session();
    assert_eq!(pick(&mut client, "minimal").0, "low");
    assert_has(&client.prompt("Go").text(), &["has no effort `minimal`", "`low`"]);
    assert_eq!(world.model.last().body["reasoning"]["effort"], "low");
}

#[test]
fn a_servers_list_gives_the_levels() {
    let on = json!({ "supported": true });
    let effort = json!({ "supported": true, "low": on, "high": on, "max": { "supported": false } });
    for facts in [
        json!({ "id": "scripted", "reasoning": { "mandatory": true, "supported_efforts": ["high", "low", null] } }),
        json!({ "id": "scripted", "capabilities": { "effort": effort } }),
    ] {
        let world = World::new();
        world.model.page("/v1/models", page(json!({ "data": [facts] })));
        let mut client = world.session();
        wait_until("the server's levels", || pick(&mut client, "low").1 == "default low high");
    }
}

#[test]
fn a_refused_level_leaves_the_others_working() {
    let world = World::new();
    let words = "Unsupported value: 'minimal' is not supported with this model (reasoning_effort)";
    rejecting(&world, words, |request| request.body["reasoning_effort"] == "minimal");
    let mut client = world.session();
    pick(&mut client, "minimal");
    let turn = client.prompt("One");
    assert_has(&turn.text(), &["`minimal`", "`low`"]);
    assert_lacks(&turn.updates("config_option_update").pop().unwrap().to_string(), &["minimal"]);
    assert_eq!(world.model.last().body["reasoning_effort"], "low");

    pick(&mut client, "max");
    client.prompt("Two");
    assert_eq!(world.model.last().body["reasoning_effort"], "max");
}

#[test]
fn titles_and_summaries_ask_for_the_least_thought() {
    let world = hosted().with("TALARIA_MODEL", "gpt-6.2-sol").config("reasoning_effort = 'max'");
    world.model.respond(|_| say(&filler("answer", 3_000)));
    let mut client = world.session();
    client.prompt("One");
    client.prompt("/compact");
    wait_until("a title", || world.model.requests().iter().any(is_title));
    assert!(world.model.requests().iter().any(is_summary));
    for request in world.model.requests() {
        let is_aside = is_title(&request) || is_summary(&request);
        assert_eq!(request.body["reasoning_effort"], if is_aside { "low" } else { "max" });
    }
}

#[test]
fn a_renamed_model_is_known_by_a_setting() {
    let world = vendor("azure", "team-a").config("models.team-a.same_as = 'gpt-6.2-sol'");
    world.model.respond(|_| say("OK"));
    assert_eq!(last_usage(&world.session().prompt("Go"))["size"], 922_000);
    assert!(world.model.last().tools().contains(&"apply_patch".into()));
}

#[test]
fn a_renamed_model_is_known_by_its_replies() {
    let world = World::new().without(&["TALARIA_CONTEXT_WINDOW"]);
    let choice = json!({ "delta": { "content": "OK" }, "finish_reason": "stop" });
    let chunk = json!({ "model": "claude-sonnet-5-5", "choices": [choice] });
    world.model.script([Reply::raw(&events(&[chunk])), say("OK")]);
    let mut client = world.session();
    client.prompt("One");
    assert_eq!(last_usage(&client.prompt("Two"))["size"], 1_000_000);
    assert_has(&world.model.last().raw, &["cache_control"]);
}
