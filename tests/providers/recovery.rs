//! Trying again, mending a request, and knowing when to stop.

use std::time::{Duration, Instant};

use super::*;

#[test]
fn passing_faults_are_retried_in_sight_of_the_user() {
    let world = World::new().config(QUICK_RETRIES);
    let faults = [
        failure(429, "slow down"),
        failure(529, "overloaded"),
        failure(500, "the image store is down"),
        failure(
            413,
            "tokens per minute (TPM): Limit 6000, Requested 5000, reduce the length of the messages",
        ),
    ];
    world.model.script(faults.into_iter().chain([say("Through")]));
    let text = world.session().prompt("Go").text();
    assert_has(&text, &["(retry 1): HTTP 429: slow down", "(retry 4): HTTP 413", "Through"]);
    let requests = world.model.requests();
    assert!(requests.iter().all(|request| request.raw == requests[0].raw));
}

#[test]
fn spent_retries_are_an_error_and_the_session_goes_on() {
    let world = World::new().config("[retry]\ninitial_delay = 0\nmax_retries = 2");
    world.model.script(vec![failure(503, "down"); 3]);
    world.model.script([say("Back")]);
    let mut client = world.session();
    assert_has(client.prompt("One").error().1, &["custom:scripted", "503", "down"]);
    assert_eq!(client.prompt("Two").text(), "Back");
}

#[test]
fn auth_billing_and_hopeless_errors_are_not_retried() {
    let world =
        World::new().config(QUICK_RETRIES).config("[models.scripted]\ntool_calls = 'native'");
    let mut client = world.session();
    for (reply, code, advice) in [
        (failure(401, "who?"), -32000, "check the key"),
        (failure(402, "pay"), -32603, "balance"),
        (failure(429, "insufficient_quota"), -32603, "balance"),
        (failure(400, "m does not support tools"), -32603, "set up for tool calls"),
        (failure(400, "content_filter"), -32603, "400"),
        (failure(404, "no such model"), -32603, "the model's name"),
        (failure(429, "later").header("retry-after", "3600"), -32603, "a wait of 3600 s"),
    ] {
        world.model.script([reply]);
        let turn = client.prompt("Go");
        assert_eq!((turn.error().0, turn.text().as_str()), (code, ""));
        assert_has(turn.error().1, &[advice]);
    }
}

#[test]
fn retry_after_is_honoured() {
    let world = World::new().config(QUICK_RETRIES);
    world.model.script([failure(429, "wait").header("retry-after", "0.3"), say("Through")]);
    let mut client = world.session();
    let started = Instant::now();
    assert_has(&client.prompt("One").text(), &["Retrying in 0.3 s", "Through"]);
    assert!(started.elapsed() >= Duration::from_millis(300));
}

#[test]
fn a_cancel_ends_the_wait_for_a_retry() {
    let world = World::new().config(QUICK_RETRIES);
    world.model.script([failure(429, "wait").header("retry-after", "119")]);
    let mut client = world.session();
    let pending = client.start("Go");
    client.wait_for(|frame| frame.to_string().contains("Retrying in 119.0 s"));
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn half_a_reply_is_marked_void_and_never_stored_or_run() {
    let errors = [
        json!({ "choices": [], "error": { "code": 429, "message": "busy" } }),
        json!({ "type": "response.failed", "response": { "error": { "code": "server_error", "message": "busy" } } }),
        json!({ "type": "error", "error": { "type": "overloaded_error", "message": "busy" } }),
    ];
    for (world, error) in each_format().zip(errors) {
        let world = world.config(QUICK_RETRIES);
        world.model.script([
            say("Dropped").breaking_with(""),
            say("Spoilt").breaking_with(&events(&[error])),
            say("Whole"),
            say("OK"),
        ]);
        let mut client = world.session();
        let text = client.prompt("One").text();
        assert_eq!(text.matches("broke off and is discarded").count(), 2);
        assert!(text.ends_with("busy\n\nWhole"), "{text}");
        client.prompt("Two");
        assert_lacks(&world.model.last().raw, &["Dropped", "Spoilt"]);
        client.quit();
        assert_lacks(&world.stored_text(), &["Dropped", "Spoilt"]);
    }
}

#[test]
fn a_call_from_a_stream_that_never_finished_does_not_run() {
    let world = World::new().config(QUICK_RETRIES).mode("full_access");
    let function = json!({ "name": "terminal", "arguments": r#"{"command":"touch ran"}"# });
    let delta = json!({ "tool_calls": [{ "index": 0, "id": "1", "function": function }] });
    let stream = events(&[json!({ "choices": [{ "delta": delta }] })]);
    world.model.script([Reply::raw(&stream), say("OK")]);
    assert!(world.session().prompt("Go").cards().is_empty());
    assert!(!world.exists("ran"));
}

#[test]
fn a_stream_that_stalls_or_never_starts_is_closed_and_retried() {
    for (setting, start) in [("stall_timeout", "Half"), ("first_token_timeout", "")] {
        let toml = format!("{QUICK_RETRIES}\nmax_retries = 100\n{setting} = 0.3");
        let (world, gate) = (World::new().config(&toml), Gate::default());
        world.model.script([say(start).waiting_at(&gate)]);
        world.model.respond(|_| say("Whole"));
        assert_has(&world.session().prompt("Go").text(), &[setting, "Whole"]);
        gate.wait_for_hangup();
    }
}

#[test]
fn the_wait_for_a_first_token_is_not_a_stall() {
    let toml = "[retry]\nmax_retries = 0\nstall_timeout = 0";
    let (world, gate) = (World::new().config(toml), Gate::default());
    world.model.script([say("")
        .breaking_with(&chat_stream(&[json!({ "content": "Late" })], "stop").raw.unwrap())
        .waiting_at(&gate)]);
    let mut client = world.session();
    let pending = client.start("Go");
    gate.wait_until_reached();
    // Time itself is the input here.
    std::thread::sleep(Duration::from_millis(100));
    gate.open();
    assert_eq!(client.finish(pending).text(), "Late");
}

#[test]
fn empty_and_cut_replies_get_a_bounded_continuation() {
    for world in each_format() {
        let mut client = world.session();
        world.model.script([say("").thinking("Hm."), say("One ").finishing("length"), say("two")]);
        assert_eq!(client.prompt("Go").text(), "One two");
        assert_has(&world.model.last().raw, &["was empty", "cut off"]);

        world.model.script(vec![say("On ").finishing("length"); 3]);
        assert_eq!(client.prompt("Go").stop_reason(), "max_tokens");
        world.model.script(vec![say(""); 3]);
        assert_has(client.prompt("Go").error().1, &["empty replies"]);
        assert_eq!(world.model.requests().len(), 9);
    }
}

#[test]
fn a_repeated_call_is_warned_of_then_stopped_unless_its_result_changes() {
    let world = World::new().mode("full_access");
    let count = call("terminal", json!({ "command": "echo >>n; wc -l n" }));
    world.model.script(vec![count; 7].into_iter().chain([say("Counted")]));
    let mut client = world.session();
    assert_eq!(client.prompt("Count").text(), "Counted");
    assert_lacks(&world.model.last().raw, &["repeated the same call"]);

    world.model.script(vec![read("n"); 6].into_iter().chain([say("Stuck")]));
    let turn = client.prompt("Read");
    assert_eq!(turn.stop_reason(), "max_turn_requests");
    assert_has(&turn.text(), &["keeps repeating", "Stuck"]);
    assert_has(&world.model.requests()[11].last_user(), &["repeated the same call"]);
}

#[test]
fn what_a_model_cannot_take_is_left_out_from_then_on() {
    for (refusal, part) in [
        ("unknown variant `image_url`, expected `text`", "image_url"),
        ("\"scripted\" does not support thinking", "reasoning_effort"),
    ] {
        let world = World::new().config("reasoning_effort = 'high'");
        world.model.script([failure(400, refusal), say("OK"), say("Fine")]);
        let mut client = world.session();
        assert_has(&with_image(&mut client, "Look").text(), &["leaving out", "OK"]);
        assert_eq!(client.prompt("More").text(), "Fine");
        assert_has(&world.model.requests()[0].raw, &[part]);
        assert_lacks(&world.model.last().raw, &[part]);
    }
}

#[test]
fn a_busy_server_is_waited_for_long_after_a_fault_would_have_been_given_up() {
    for (status, words) in [(429, "slow down"), (529, "Overloaded"), (503, "Loading model")] {
        let world = World::new().config(QUICK_RETRIES);
        world.model.script(vec![failure(status, words); 15].into_iter().chain([say("Through")]));
        assert_has(&world.session().prompt("Go").text(), &["(retry 15)", "Through"]);
    }
}

#[test]
fn a_spend_limit_is_not_waited_for() {
    let world = World::new();
    let details = json!({ "error_code": "enforced_spend_limit_reached" });
    let error = json!({ "type": "rate_limit_error", "message": "No more", "details": details });
    world.model.script([Reply::error(429, json!({ "error": error }))]);
    assert_has(world.session().prompt("Go").error().1, &["No more", "balance"]);
}

#[test]
fn a_refused_signature_is_dropped_for_good() {
    let world = World::new().with("TALARIA_API_MODE", "anthropic_messages");
    let stale = failure(400, "Invalid `signature` in `thinking` block");
    world.model.script([say("OK").thinking("Hm."), stale, say("Fine"), say("Still")]);
    let mut client = world.session();
    client.prompt("One");
    assert_eq!(client.prompt("Two").text(), "Fine");
    restart(&world, client).prompt("Three");
    assert_lacks(&world.model.last().raw, &["opaque-seal"]);
}

#[test]
fn an_output_cap_is_lowered_without_compacting_and_only_until_there_is_room() {
    let world = World::new().with("TALARIA_API_MODE", "anthropic_messages");
    let full = "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000";
    world.model.script([failure(400, full), say(&filler("answer", 9_000))]);
    world.model.respond(|_| say("OK"));
    let mut client = world.session();
    assert_lacks(&client.prompt("One").text(), &["Compact"]);
    assert_eq!(world.model.last().body["max_tokens"], 2000);
    client.prompt("/compact");
    client.prompt("Two");
    assert_eq!(world.model.last().body["max_tokens"], 8192);
}
