//! A key goes to its own provider, and nowhere else.

use super::*;

const KEY: &str = "sk-first-0123456789";
const OTHER_KEY: &str = "sk-second-9876543210";

fn headers_sent(server: &Model) -> String {
    let requests = server.all_requests();
    format!("{:?}", requests.iter().map(|request| &request.headers).collect::<Vec<_>>())
}

#[test]
fn each_preset_takes_its_key_format_and_header() {
    let (chat, bearer) = ("/v1/chat/completions", "authorization");
    for (name, variable, path, header) in [
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages", bearer),
        ("openai", "OPENAI_API_KEY", "/v1/responses", bearer),
        ("azure", "AZURE_OPENAI_API_KEY", "/v1/responses", "api-key"),
        ("openrouter", "OPENROUTER_API_KEY", chat, bearer),
        ("gemini", "GEMINI_API_KEY", chat, bearer),
        ("deepseek", "DEEPSEEK_API_KEY", chat, bearer),
        ("mistral", "MISTRAL_API_KEY", chat, bearer),
        ("groq", "GROQ_API_KEY", chat, bearer),
        ("xai", "XAI_API_KEY", "/v1/responses", bearer),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK", "/v1/messages", bearer),
        ("bedrock-openai", "AWS_BEARER_TOKEN_BEDROCK", "/v1/responses", bearer),
        ("foundry", "ANTHROPIC_FOUNDRY_API_KEY", "/v1/messages", "x-api-key"),
        ("zai", "ZAI_API_KEY", chat, bearer),
        ("minimax", "MINIMAX_API_KEY", "/v1/messages", "x-api-key"),
        ("qwen", "DASHSCOPE_API_KEY", chat, bearer),
        ("kimi-code", "KIMI_API_KEY", chat, bearer),
        ("cerebras", "CEREBRAS_API_KEY", chat, bearer),
        ("moonshot", "MOONSHOT_API_KEY", chat, bearer),
        ("ollama", "OLLAMA_API_KEY", chat, bearer),
        ("lmstudio", "LM_STUDIO_API_KEY", chat, bearer),
        ("llamacpp", "LLAMA_API_KEY", chat, bearer),
        ("vllm", "VLLM_API_KEY", chat, bearer),
    ] {
        let world = World::new().with("TALARIA_PROVIDER", name).with(variable, KEY);
        world.model.script([read("a.txt").thinking("Hm."), say("OK")]);
        assert!(world.session().prompt("Go").text().ends_with("OK"), "{name}");
        let request = world.model.last();
        assert_eq!(request.path, path, "{name}");
        assert!(request.headers[header].ends_with(KEY), "{name}");
    }
}

#[test]
fn keys_stay_with_their_providers_through_a_fallback() {
    let (vendor, keyless) = (Model::start(), Model::start());
    let tables = provider("groq", &vendor, "") + &provider("copy", &keyless, "preset = 'groq'");
    let world = World::new()
        .with("TALARIA_API_KEY", KEY)
        .with("GROQ_API_KEY", OTHER_KEY)
        .config(&format!("fallback = ['groq:a', 'copy:b']\n{tables}"));
    world.model.script([failure(401, "no")]);
    vendor.script([failure(401, "no")]);
    keyless.script([say("OK")]);
    assert!(world.session().prompt("Go").text().ends_with("OK"));

    for (server, own, foreign) in [(&world.model, KEY, OTHER_KEY), (&vendor, OTHER_KEY, KEY)] {
        assert_has(&headers_sent(server), &[own]);
        assert_lacks(&headers_sent(server), &[foreign]);
    }
    assert_lacks(&headers_sent(&keyless), &[KEY, OTHER_KEY]);
}

#[test]
fn a_base_url_in_a_variable_does_not_get_the_stored_providers_key() {
    let vendor = Model::start();
    let toml = format!("provider = 'groq'\n{}", provider("groq", &vendor, ""));
    let world = World::new().with("GROQ_API_KEY", KEY).config(&toml);
    world.model.script([say("OK")]);
    assert_eq!(world.session().prompt("Go").text(), "OK");
    assert_lacks(&headers_sent(&world.model), &[KEY]);
}

#[test]
fn a_redirect_is_not_followed() {
    let (world, elsewhere) = (World::new().with("TALARIA_API_KEY", KEY), Model::start());
    let target = format!("{}/chat/completions", elsewhere.url());
    world.model.script([failure(307, "moved").header("location", &target)]);
    assert_has(world.session().prompt("Go").error().1, &["redirects are not followed"]);
    assert!(elsewhere.all_requests().is_empty());
}

#[test]
fn no_key_reaches_a_log_a_transcript_a_child_or_the_editor() {
    let world = World::new()
        .with("TALARIA_API_KEY", KEY)
        .with("COPIED", KEY)
        .with("TALARIA_LOG", "trace")
        .config(&format!(
            "[log]\nrequests = true\n{QUICK_RETRIES}\n[models.scripted]\nextra_body = {{ upstream = {{ api_key = '{OTHER_KEY}' }} }}"
        ))
        .mode("full_access");
    world.write("../notes.txt", format!("key={KEY}"));
    let in_stream = json!({ "error": { "code": 500, "message": format!("bad {KEY}") } });
    world.model.script([
        failure(500, &format!("bad {KEY}")),
        say("").breaking_with(&events(&[in_stream])),
        call("terminal", json!({ "command": "env >seen; cat ../notes.txt" }))
            .and("read_file", json!({ "path": "../notes.txt" })),
        failure(401, &format!("Incorrect API key: {KEY}")),
    ]);
    let mut client = world.session();
    assert_has(client.prompt(&format!("My key is {KEY}")).error().1, &["Incorrect API key"]);

    assert_lacks(&format!("{:?}", client.frames), &[KEY]);
    client.quit();
    assert_has(&world.read("seen"), &["PATH="]);
    assert_lacks(&world.read("seen"), &[KEY]);
    assert_lacks(&world.model.last().raw, &[KEY]);
    assert_lacks(&world.stored_text(), &[KEY, OTHER_KEY]);
}

#[test]
fn requests_are_not_logged_by_default() {
    let world = World::new();
    world.model.script([say("Unlogged")]);
    assert_eq!(world.session().prompt("One").text(), "Unlogged");
    assert!(!world.home.join("logs/requests.jsonl").exists());
}

#[cfg(unix)]
#[test]
fn the_request_log_is_private_and_whole() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    let log = world.home.join("logs/requests.jsonl");
    world.model.script([failure(500, "oops"), say("Logged")]);
    let world = world.config(&format!("[log]\nrequests = true\n{QUICK_RETRIES}"));
    world.session().prompt("Two\nlines");
    let text = std::fs::read_to_string(&log).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 4);
    assert_eq!(lines[1]["error"], "HTTP 500: oops");
    assert_eq!(lines[2]["request"], world.model.last().body);
    assert_eq!(lines[3]["reply"]["message"]["content"], "Logged");
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o077, 0);
}
