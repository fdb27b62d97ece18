use super::*;
use crate::config::presets::PRESETS;
use crate::message::Usage;

#[test]
fn every_row_parses() {
    assert!(ROWS.len() > 200);
    assert!(ROWS.iter().all(|row| row.entry().is_some()));
}

#[test]
fn every_suggested_model_has_a_row() {
    for preset in PRESETS {
        let models = models(preset.name);
        assert_eq!(models.first().copied().unwrap_or(""), preset.default_model);
        for model in models {
            assert!(ROWS.iter().any(|row| row.bare_id == bare_id(model)), "{model}");
        }
    }
}

#[test]
fn a_model_is_found_under_any_clouds_spelling() {
    let known = lookup("anthropic", "claude-opus-5-5").unwrap();
    assert!(known.adaptive_thinking && known.vision && known.reasoning);
    for spelling in [
        "Anthropic/claude-opus-5.5",
        "anthropic.claude-opus-5-5",
        "global.anthropic.claude-opus-5-5-v1:0",
        "bedrock/us-gov.anthropic.claude-opus-5-5-v1",
        "arn:aws:bedrock:us-east-1:1:inference-profile/eu.anthropic.claude-opus-5-5",
        "vertex_ai/claude-opus-5-5@default",
        "databricks-claude-opus-5-5",
    ] {
        assert_eq!(lookup("", spelling).as_ref(), Some(&known), "{spelling}");
    }
    assert_eq!(lookup("", "openai.gpt-6.2-sol").unwrap(), lookup("openai", "gpt-6.2-sol").unwrap());
}

#[test]
fn a_newer_release_borrows_limits_but_no_price() {
    let newer = lookup("anthropic", "claude-opus-99-1").unwrap();
    assert!(newer.adaptive_thinking && !newer.price.is_known());
    for unknown in ["", ".", "qwen3:8b", "claude-opus-1", "gpt-oss-7b"] {
        assert_eq!(lookup("", unknown), None, "{unknown}");
    }
}

#[test]
fn a_resellers_row_takes_its_levels_from_the_maker() {
    let efforts = lookup("openrouter", "openai/gpt-6.2-sol").unwrap().efforts.unwrap();
    assert_eq!(efforts[0], Effort::Low);
}

#[test]
fn cached_input_is_charged_once() {
    let tier = Tier { above: 0, input: 4.0, output: 20.0, cache_read: 0.5, cache_write: 5.0 };
    let usage = Usage {
        input: 1_000_000,
        output: 100_000,
        cache_read: 500_000,
        cache_write: 250_000,
        cost: None,
    };
    assert_eq!(Price(vec![tier]).cost(&usage), Some(1.0 + 2.0 + 0.25 + 1.25));
}

#[test]
fn a_request_is_billed_at_the_tier_that_its_input_reaches() {
    for (model, input, dollars) in [
        ("claude-haiku-5-5", 100_000, 0.01),
        ("claude-haiku-5-5", 150_000, 0.075),
        ("gpt-6.2-sol", 400_000, 1.6),
        ("grok-4.7", 300_000, 1.2),
    ] {
        let cost = lookup("", model).unwrap().price.cost(&Usage { input, ..Usage::default() });
        assert!((cost.unwrap() - dollars).abs() < 1e-9, "{model}: {cost:?}");
    }
}

#[test]
fn a_low_tier_is_no_reason_to_compact() {
    assert_eq!(lookup("qwen", "qwen3-coder-plus").unwrap().price.dearer_above(), Some(128_000));
}
