//! The limit on a reply's length that requests state.

use super::*;

fn cap(request: &Request) -> Option<u64> {
    let fields = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
    fields.iter().find_map(|field| request.body[field].as_u64())
}

#[test]
fn a_cap_is_sent_where_the_servers_own_is_small_or_missing() {
    for (preset, model, effort, expected) in [
        ("groq", "openai/gpt-oss-120b", "default", Some(26_214)),
        ("mistral", "mistral-large-4", "default", Some(64_000)),
        ("anthropic", "claude-sonnet-5-5", "high", Some(64_000)),
        ("anthropic", "claude-sonnet-5-5", "max", Some(128_000)),
        ("openai", "gpt-6.2-sol", "max", None),
    ] {
        let world = vendor(preset, model).config(&format!("reasoning_effort = '{effort}'"));
        world.model.script([say("OK")]);
        world.session().prompt("Go");
        assert_eq!(cap(&world.model.last()), expected, "{model}");
    }
}

#[test]
fn a_reply_that_was_cut_off_raises_the_cap() {
    for (preset, model) in [("anthropic", "claude-sonnet-5-5"), ("deepseek", "deepseek-v4-pro")] {
        let world = vendor(preset, model);
        world.model.script([say("").thinking("Hm.").finishing("length"), say("OK")]);
        assert!(world.session().prompt("Go").text().ends_with("OK"));
        assert_eq!(cap(&world.model.last()), Some(128_000));
    }
}

#[test]
fn a_small_balance_gets_the_cap_that_it_covers() {
    let world = vendor("openrouter", "openai/gpt-6.2-sol");
    world.model.respond(|request| match cap(request) {
        Some(..=9_000) => say("Through"),
        _ => failure(402, "You requested up to 128000 tokens, but can only afford 9000."),
    });
    assert_has(&world.session().prompt("Go").text(), &["shorter reply", "Through"]);
}

#[test]
fn a_cap_is_lowered_to_fit_a_minutes_allowance() {
    let world = vendor("groq", "openai/gpt-oss-120b");
    world.model.respond(|request| match request.tokens() + cap(request).unwrap_or(0) {
        ..=8_000 => say("Through"),
        asked => {
            failure(413, &format!("on tokens per minute (TPM): Limit 8000, Requested {asked}"))
        }
    });
    assert_has(&world.session().prompt("Go").text(), &["Through"]);
    assert!(cap(&world.model.last()) > Some(2_048));
}
