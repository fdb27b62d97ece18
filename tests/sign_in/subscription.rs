//! Using a ChatGPT plan: its requests, its errors and the renewal of its tokens.

use serde_json::{Value, json};

use super::plan::Plan;
use crate::support::*;

fn plan_error(code: &str) -> Value {
    json!({ "code": format!("subscription_sharing_{code}"), "message": "No" })
}

#[test]
fn the_stored_sample_opens() {
    let plan = Plan::with_sample();
    let text = plan.world.session().prompt("Hi").text();
    assert_has(&text, &["Using chatgpt:", "because you are signed in", "Hello"]);
}

#[test]
fn a_tool_loop_keeps_to_what_the_route_allows() {
    let settings =
        "[models.'gpt-6.2-sol']\nmax_output_tokens = 900\nextra_body = { temperature = 1 }";
    let plan = Plan::signed_in();
    let config = plan.world.read("../home/config.toml");
    plan.world.write("../home/config.toml", format!("{config}\n{settings}"));
    plan.world.write("a.txt", "one\n");
    assert_has(&plan.world.result_of(read("a.txt").thinking("Hm.")), &["one"]);

    let [first, second] = &plan.world.model.requests()[..] else { panic!() };
    assert!(first.tools().contains(&"read_file".to_owned()));
    assert!(second.raw.starts_with(first.raw.trim_end_matches([']', '}'])));
}

#[test]
fn the_user_hears_which_settings_the_plan_does_not_take() {
    let plan = Plan::with_sample();
    let config = plan.world.read("../home/config.toml");
    let settings = "[models.'gpt-6.2-sol']\nmax_output_tokens = 900\nextra_body = { top_p = 1 }";
    plan.world.write("../home/config.toml", format!("{config}\n{settings}"));
    assert_has(&plan.world.session().prompt("Hi").text(), &["max_output_tokens, top_p", "Hello"]);
}

#[test]
fn the_window_is_the_plans_and_nothing_is_priced() {
    let plan = Plan::signed_in();
    let mut client = plan.world.session();
    wait_until("the list of models", || client.prompt("/context").text().contains("by the server"));
    let turn = client.prompt("Hi");
    let usage = turn.updates("usage_update").pop().unwrap();
    assert_eq!((&usage["size"], &usage["cost"]), (&json!(123_000), &Value::Null));
}

#[test]
fn the_picker_offers_the_plans_levels_of_effort() {
    let plan = Plan::signed_in();
    let mut client = plan.world.session();
    wait_until("the list of models", || client.prompt("/context").text().contains("by the server"));
    let changed = client.set("reasoning_effort", "high");
    let pickers = changed.result()["configOptions"].as_array().unwrap();
    let effort = pickers.iter().find(|picker| picker["id"] == "reasoning_effort").unwrap();
    let levels = effort["options"].as_array().unwrap().iter().map(|option| &option["value"]);
    assert_eq!(Vec::from_iter(levels), ["default", "low", "high"]);
}

#[test]
fn a_used_up_plan_is_not_asked_again() {
    let error = plan_error("usage_limit_exceeded");
    let failed = json!({ "type": "response.failed", "response": { "error": error } });
    let in_stream = say("Half").breaking_with(&format!("data: {failed}\n\n"));
    for reply in [Reply::error(429, json!({ "error": error })), in_stream] {
        let plan = Plan::signed_in();
        plan.world.model.script([reply]);
        let turn = plan.world.session().prompt("Hi");
        assert_has(turn.error().1, &["used up", "settings/usage"]);
        assert_lacks(turn.error().1, &["balance"]);
        assert_eq!(plan.world.model.requests().len(), 1);
    }
}

#[test]
fn an_account_that_is_not_eligible_is_not_sent_to_sign_in_again() {
    let plan = Plan::signed_in();
    let refusal = Reply::error(403, json!({ "error": plan_error("user_not_eligible") }));
    plan.world.model.script([refusal]);
    let turn = plan.world.session().prompt("Hi");
    assert_has(turn.error().1, &["Plus or Pro"]);
    assert_ne!(turn.error().0, -32000);
}

#[test]
fn a_plan_that_cannot_be_checked_is_asked_again() {
    let plan = Plan::signed_in();
    plan.world
        .model
        .script([Reply::error(503, json!({ "error": plan_error("usage_unavailable") }))]);
    assert!(plan.world.session().prompt("Hi").text().ends_with("Hello"));
}

#[test]
fn a_part_that_the_plan_does_not_support_is_left_out() {
    let plan = Plan::signed_in();
    let mut error = plan_error("unsupported_capability");
    error["param"] = json!("prompt_cache_key");
    plan.world.model.script([Reply::error(400, json!({ "error": error }))]);
    assert!(plan.world.session().prompt("Hi").text().ends_with("Hello"));
    assert_eq!(plan.world.model.last().body.get("prompt_cache_key"), None);
}

#[test]
fn processes_that_need_a_new_token_at_once_renew_it_once() {
    let plan = Plan::with_token_for(0);
    let gate = Gate::default();
    plan.openai.state().gate = Some(gate.clone());
    let mut clients = [(); 3].map(|()| plan.world.session());
    let turns = clients.each_mut().map(|client| client.start("Hi"));
    gate.wait_until_reached();
    gate.open();
    for (client, turn) in clients.iter_mut().zip(turns) {
        assert_eq!(client.finish(turn).text(), "Hello");
    }
    assert_eq!(plan.openai.state().issued, 2);
}

#[test]
fn a_renewal_outlives_its_turn_and_its_editor() {
    let plan = Plan::with_token_for(0);
    let gate = Gate::default();
    plan.openai.state().gate = Some(gate.clone());
    let mut client = plan.world.session();
    let turn = client.start("Hi");
    gate.wait_until_reached();
    client.cancel();
    assert_eq!(client.finish(turn).stop_reason(), "cancelled");
    client.close_stdin();
    gate.open();
    client.quit();
    assert_eq!(plan.stored()["tokens"]["refresh"], "refresh-token-002");
}

#[test]
fn a_token_that_is_refused_early_is_renewed() {
    let plan = Plan::signed_in();
    let mut client = plan.world.session();
    client.prompt("Hi").result();
    plan.openai.state().accepted = None;
    assert_eq!(client.prompt("Again").text(), "Hello");
    assert_eq!(plan.openai.state().issued, 2);
}

#[test]
fn a_sign_in_that_has_ended_asks_for_a_new_one() {
    let plan = Plan::with_token_for(0);
    plan.openai.state().failure = Some((401, "refresh_token_invalidated"));
    let output = plan.world.run(&["run", "Hi"], "");
    assert_eq!(output.status.code(), Some(3));
    assert_has(utf8(&output.stderr), &["talaria setup"]);
    assert_eq!(plan.stored()["tokens"], Value::Null);
}

#[test]
fn an_outage_of_the_sign_in_server_costs_no_token() {
    let plan = Plan::with_token_for(0).config("retry.max_retries = 0");
    plan.openai.state().failure = Some((503, "invalid_grant"));
    let mut client = plan.world.session();
    assert_has(client.prompt("Hi").error().1, &["could not be renewed"]);
    plan.openai.state().failure = None;
    assert_eq!(client.prompt("Again").text(), "Hello");
}

#[test]
fn a_token_with_minutes_left_is_used_through_an_outage() {
    let plan = Plan::with_token_for(4);
    plan.openai.state().failure = Some((503, "unavailable"));
    assert_eq!(plan.world.session().prompt("Hi").text(), "Hello");
}

#[test]
fn tokens_that_a_command_prints_are_masked() {
    let plan = Plan::with_token_for(0).config("mode = 'full_access'\nlog.requests = true");
    let result = plan.world.result_of(sh("cat ../home/chatgpt.json"));
    assert_has(&result, &["oaiapp_1", "[secret hidden"]);
    std::fs::remove_file(plan.file()).unwrap();
    assert_lacks(&(result + &plan.world.stored_text()), &["-token-00"]);
}

#[test]
fn the_token_goes_to_no_other_address() {
    let other = Model::start();
    let plan = Plan::signed_in()
        .with("TALARIA_PROVIDER", "chatgpt")
        .with("TALARIA_BASE_URL", &other.url());
    assert_has(utf8(&plan.world.run(&["run", "Hi"], "").stderr), &["unset TALARIA_BASE_URL"]);
    assert!(other.all_requests().is_empty());
}

#[test]
fn a_key_never_takes_the_place_of_the_plan() {
    let plan = Plan::signed_in().with("TALARIA_API_KEY", "sk-billed-0123456789");
    assert_eq!(plan.world.session().prompt("Hi").text(), "Hello");
    assert_eq!(plan.world.model.last().headers["authorization"], "Bearer access-token-001");
}

#[test]
fn a_server_of_the_users_own_may_be_named_chatgpt() {
    let world = World::new().without(&["TALARIA_BASE_URL"]).with("TALARIA_PROVIDER", "chatgpt");
    let table = format!("[providers.chatgpt]\nbase_url = '{}'", world.model.url());
    let world = world.config(&table);
    world.model.script([say("Hello")]);
    assert_eq!(world.session().prompt("Hi").text(), "Hello");
    assert_eq!(world.model.last().path, "/v1/chat/completions");
}
