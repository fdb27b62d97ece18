//! What each vendor's preset sends, and the user's own providers that a preset must not displace.

use super::*;

#[test]
fn each_preset_sends_its_vendors_fields() {
    for (preset, model, path, pointer, value) in [
        ("xai", "grok-4.7", "responses", "/include/0", json!("reasoning.encrypted_content")),
        ("bedrock", "anthropic.claude-sonnet-5-5", "messages", "/thinking/type", json!("adaptive")),
        ("bedrock-openai", "openai.gpt-6-sol", "responses", "/reasoning/summary", json!("auto")),
        ("foundry", "claude-opus-5-5", "messages", "/max_tokens", json!(64_000)),
        ("azure", "team-a", "responses", "/reasoning/summary", json!("auto")),
        ("zai", "glm-5.4", "completions", "/thinking/clear_thinking", json!(false)),
        ("minimax", "MiniMax-M4", "messages", "/thinking/type", json!("adaptive")),
        ("qwen", "qwen4-max", "completions", "/enable_thinking", json!(true)),
        ("kimi-code", "kimi-for-coding", "completions", "/messages/2/reasoning_content", json!("")),
        ("cerebras", "gpt-oss-120b", "completions", "/stream_options/include_usage", json!(true)),
        ("mistral", "mistral-medium-latest", "completions", "/reasoning_effort", json!("high")),
        (
            "gemini",
            "gemini-3.8-flash",
            "completions",
            "/extra_body/google/thinking_config/include_thoughts",
            json!(true),
        ),
    ] {
        let world = vendor(preset, model);
        world.model.script([read("a"), say("OK")]);
        let turn = world.session().prompt("Go");
        assert!(last_usage(&turn)["size"].as_u64() >= Some(128_000), "{preset}");
        let request = world.model.last();
        assert!(request.path.ends_with(path), "{preset}");
        assert_eq!(request.body.pointer(pointer), Some(&value), "{preset}");
    }
}

#[test]
fn a_users_provider_with_a_presets_name_keeps_its_format() {
    let world = World::new().unconfigured();
    let table = provider("minimax", &world.model, "models = ['m']");
    let world = world.config(&table);
    world.model.script([say("OK")]);
    world.session().prompt("Go");
    assert_eq!(world.model.last().path, "/v1/chat/completions");
}

#[test]
fn a_users_provider_with_a_presets_key_stays_the_default() {
    let world = World::new().unconfigured().with("CEREBRAS_API_KEY", "cerebras-key-123456");
    // The vendor is asked for its list of models, and that must not leave the machine.
    let proxy = world.model.origin();
    let world = world.with("HTTPS_PROXY", &proxy);
    let table = provider("work", &world.model, "models = ['m']\napi_key_env = 'CEREBRAS_API_KEY'");
    let world = world.config(&table);
    let opened = world.connect(json!({})).new_session(json!({})).result().to_string();
    assert_has(&opened, &["\"currentValue\":\"work:m\""]);
}
