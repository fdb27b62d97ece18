//! `talaria import hermes`, on a home that Hermes Agent wrote.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// Puts the sample home in `~/.hermes`, pointed at the scripted model, and leaves Talaria unconfigured.
fn moving_in() -> (World, PathBuf) {
    let world =
        World::new().without(&["TALARIA_BASE_URL", "TALARIA_MODEL", "TALARIA_CONTEXT_WINDOW"]);
    let hermes = world.root.join("user/.hermes");
    for (path, bytes) in
        files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/hermes/home"))
    {
        world.write(hermes.join(path), bytes);
    }
    let config = world.read(hermes.join("config.yaml"));
    world.write(
        hermes.join("config.yaml"),
        config.replace("http://127.0.0.1:8765", &world.model.origin()),
    );
    (world, hermes)
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let paths = entries.map(ignore::DirEntry::into_path).filter(|path| path.is_file());
    paths
        .map(|path| (path.strip_prefix(folder).unwrap().to_owned(), std::fs::read(&path).unwrap()))
        .collect()
}

/// The report, with its columns closed up.
#[track_caller]
fn import(world: &World, flags: &[&str], code: i32) -> String {
    let output = world.run(&[&["import", "hermes"], flags].concat(), "");
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_lacks(&report, &["example-"]);
    report.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn sessions(world: &World, args: &[&str]) -> Value {
    serde_json::from_slice(&world.run(&[&["sessions", "--json"], args].concat(), "").stdout)
        .unwrap()
}

#[track_caller]
fn session_with(world: &World, word: &str) -> String {
    let found = sessions(world, &["search", word]);
    assert_eq!(found.as_array().unwrap().len(), 1, "{found}");
    found[0]["id"].as_str().unwrap().to_owned()
}

fn config(world: &World) -> Value {
    toml_edit::de::from_str(&world.read(world.home.join("config.toml"))).unwrap()
}

/// While this is open, its changes are in the write-ahead log alone, as when Hermes is running.
fn change_state(hermes: &Path, sql: &str) -> rusqlite::Connection {
    let state = rusqlite::Connection::open(hermes.join("state.db")).unwrap();
    state.execute_batch(sql).unwrap();
    state
}

#[test]
fn a_home_comes_over_once_and_is_left_untouched() {
    let (world, hermes) = moving_in();
    world.write(hermes.join("SOUL.md"), "Be brief.");
    let before = files(&hermes);
    let planned = import(&world, &["--dry-run"], 0);
    assert!(files(&world.home).is_empty());

    let report = import(&world, &[], 0);
    assert!(planned.replace("would add", "added").starts_with(&report), "{planned}\n{report}");
    assert_has(
        &report,
        &[
            "added 4 sessions",
            "skipped 1 session with no messages",
            "skipped 1 session run by a subagent",
            "skipped dormant: it is turned off",
            "skipped 1 bundled with Hermes",
            "skipped SOUL.md",
            "the rest of .env: DISCORD_BOT_TOKEN MCP",
            "approvals",
        ],
    );
    assert_eq!(
        config(&world),
        json!({
            "provider": "hermes", "model": "scripted", "max_iterations": 40,
            "providers": { "hermes": { "base_url": world.model.url(), "api_key_env": "TALARIA_HERMES_API_KEY" } },
            "models": { "hermes:scripted": { "context_window": 64000 } },
            "mcp_servers": {
                "tracker": {
                    "command": "tracker-mcp", "args": ["--port", "7"], "timeout": 45,
                    "env": { "TRACKER_TOKEN": "${TALARIA_MCP_TRACKER_TRACKER_TOKEN}", "REGION": "north" },
                },
                "wiki": {
                    "url": format!("{}/mcp", world.model.origin()),
                    "headers": { "Authorization": "${TALARIA_MCP_WIKI_AUTHORIZATION}" },
                },
            },
        })
    );
    let ours = |path: &str| world.read(world.home.join(path));
    assert_has(
        &ours(".env"),
        &["OPENROUTER_API_KEY=\"example-openrouter-key\"", "=\"Bearer example-wiki-token\""],
    );
    assert_eq!(
        ours("memories/MEMORY.md"),
        "The project builds with make.\n§\nReleases go out on Tuesdays."
    );
    assert_eq!(ours("memories/USER.md"), "Ada prefers tabs.");
    assert_eq!(files(&world.home.join("skills/kitchen")), files(&hermes.join("skills/kitchen")));
    assert_has(&ours("skills/general/tweaked/SKILL.md"), &["my way"]);
    assert!(!world.home.join("skills/general/stock").exists());

    let imported = files(&world.home);
    assert_lacks(&import(&world, &[], 0), &["added", "stays"]);
    assert!(files(&world.home) == imported && files(&hermes) == before);
}

#[test]
fn imported_sessions_replay_and_go_on_with_the_imported_model() {
    let (world, hermes) = moving_in();
    // Without OpenRouter's key, the scripted server is the only one that Talaria knows.
    world.write(hermes.join(".env"), "LOCAL_MODEL_KEY=example-model-key");
    import(&world, &[], 0);
    let world = world.config("toolsets.mcp = false");
    let mut client = world.connect(json!({}));
    let listed = client.request("session/list", json!({ "cwd": "/home/ada/project" }));
    assert_eq!(listed.result()["sessions"].as_array().unwrap().len(), 4);

    let replay = client.load(&session_with(&world, "kettle"));
    assert_eq!(replay.text(), "Let me look.It is in the larder.");
    assert_eq!(replay.chunks("agent_thought_chunk"), "The notes may say.");
    assert_eq!(replay.statuses(), ["completed", "failed"]);
    assert_eq!(replay.cards()[0]["title"], "Read notes.txt");
    world.model.script([say("The larder.")]);
    assert_eq!(client.prompt("Where again?").text(), "The larder.");
    let request = world.model.last();
    assert_eq!(request.headers["authorization"], "Bearer example-model-key");
    assert_has(&request.system(), &["You are Talaria"]);
    assert_has(&request.results()[0], &["The kettle is in the larder."]);

    let prompts = client.load(&session_with(&world, "quarry")).chunks("user_message_chunk");
    assert_eq!(prompts.replace(|c: char| !c.is_ascii_digit(), ""), "12345678");
    world.model.script([say("Eight.")]);
    client.prompt("How many?");
    let request = world.model.last();
    assert_has(
        &request.raw,
        &["harbour", "Ada counted stations", "Passed station 6.", "echo seven", "summit"],
    );
    assert_lacks(&request.raw, &["quarry", "CONTEXT", "preamble"]);
    assert_lacks(&import(&world, &[], 0), &["added"]);
}

#[test]
fn newer_messages_are_added_unless_the_session_went_on_here_too() {
    let (world, hermes) = moving_in();
    world.write(hermes.join(".env"), "LOCAL_MODEL_KEY=example-model-key");
    import(&world, &[], 0);
    let world = world.config("toolsets.mcp = false");
    let (idle, continued) = (session_with(&world, "kettle"), session_with(&world, "quarry"));
    world.model.script([say("Mine")]);
    let mut client = world.connect(json!({}));
    client.load(&continued);
    client.prompt("Go on");
    let _running = change_state(
        &hermes,
        "INSERT INTO messages (session_id, role, content, timestamp)
         SELECT DISTINCT session_id, 'user', 'A pelican', 2e9 FROM messages
         WHERE content IN ('Where is the kettle?', 'Station 8 is the summit.')",
    );
    assert_has(
        &import(&world, &[], 0),
        &["added 1 session with newer messages", &format!("{continued}: it has gone on both")],
    );
    assert_eq!(session_with(&world, "pelican"), idle);
    assert_eq!(session_with(&world, "mine"), continued);
}

#[test]
fn rough_and_older_sessions_become_valid_conversations() {
    let (world, hermes) = moving_in();
    drop(change_state(
        &hermes,
        r#"ALTER TABLE messages DROP COLUMN api_content;
        INSERT INTO sessions (id, source, started_at, end_reason, parent_session_id) VALUES
            ('../odd', 'telegram', 1, 'compression', NULL), ('next', 'telegram', 2, NULL, '../odd');
        INSERT INTO messages (session_id, role, content, tool_calls, tool_call_id, active, timestamp) VALUES
            ('../odd', 'user', char(0) || 'json:[{"type":"text","text":"ibex example-model-key"}]', NULL, NULL, 1, 1),
            ('../odd', 'assistant', NULL, '[{"id":"a","name":"f","arguments":"{cut"},{"id":"a","name":"g","arguments":{}}]', NULL, 1, 2),
            ('../odd', 'tool', 'one', NULL, 'a', 1, 3),
            ('../odd', 'user', 'rewound', NULL, NULL, 0, 4),
            ('../odd', 'user', 'last', NULL, NULL, 1, 5),
            ('next', 'user', '[CONTEXT SUMMARY]: Goats.', NULL, NULL, 1, 6),
            ('next', 'user', 'last', NULL, NULL, 1, 7),
            ('next', 'assistant', 'chamois', NULL, NULL, 1, 8)"#,
    ));
    import(&world, &[], 0);
    let messages =
        sessions(&world, &["export", &session_with(&world, "ibex chamois")])["messages"].take();
    let contents: Vec<_> =
        messages.as_array().unwrap().iter().map(|message| &message["content"]).collect();
    assert_eq!(
        contents,
        [
            "ibex [secret hidden by Talaria]",
            "",
            "one",
            "Hermes recorded no result for this call.",
            "last",
            "chamois"
        ]
    );
    let calls = &messages[1]["tool_calls"];
    assert_eq!(calls[0]["function"]["arguments"], "{}");
    assert!(calls[1]["id"] != "a" && calls[1]["id"] == messages[3]["tool_call_id"]);
    assert_lacks(&world.stored_text(), &["example-model-key"]);
}

#[cfg(unix)]
#[test]
fn what_talaria_has_stays() {
    let (world, hermes) = moving_in();
    let mine = "# Mine\nmodel = 'openai:mine'\nmcp_servers = { tracker = { command = 'mine' } }\n";
    world.write(world.home.join("config.toml"), mine);
    world.write(world.home.join(".env"), "OPENROUTER_API_KEY=mine\nTALARIA_HERMES_API_KEY=mine\n");
    world.write(world.home.join("skills/kitchen/brew-tea/SKILL.md"), "Mine");
    std::os::unix::fs::symlink(hermes.join(".env"), hermes.join("skills/general/tweaked/keys"))
        .unwrap();
    assert_has(
        &import(&world, &[], 0),
        &[
            "skipped hermes:scripted as the default",
            "skipped [mcp_servers.tracker]",
            "skipped OPENROUTER_API_KEY",
            "skipped kitchen/brew-tea",
            "skipped general/tweaked/keys",
        ],
    );
    let config = config(&world);
    assert_eq!((&config["model"], &config["provider"]), (&json!("openai:mine"), &Value::Null));
    assert_eq!(config["mcp_servers"]["tracker"], json!({ "command": "mine" }));
    assert_eq!(config["providers"]["hermes"]["api_key_env"], "TALARIA_HERMES_API_KEY_2");
    assert!(config["mcp_servers"]["wiki"].is_object());
    assert_has(&world.read(world.home.join("config.toml")), &["# Mine\n"]);
    assert_lacks(&world.read(world.home.join(".env")), &["openrouter-key", "tracker-token"]);
    assert_eq!(world.read(world.home.join("skills/kitchen/brew-tea/SKILL.md")), "Mine");
}

#[test]
fn each_way_of_naming_a_provider_is_understood() {
    let check = |yaml: &str, env: &str, expected: Value| {
        let world = World::new();
        world.write("theirs/config.yaml", yaml);
        world.write("theirs/.env", env);
        import(&world, &["--from", "theirs"], 0);
        assert_eq!(config(&world), expected, "{yaml}");
        assert_lacks(&import(&world, &["--from", "theirs"], 0), &["added", "stays"]);
        std::fs::read_to_string(world.home.join(".env")).unwrap_or_default()
    };
    check(
        "model: a/b",
        "OPENROUTER_API_KEY=example-1",
        json!({ "provider": "openrouter", "model": "a/b" }),
    );
    let keys = check(
        "model: {provider: kimi-coding, default: k, base_url: 'https://openrouter.ai/api/v1'}\n\
         fallback_providers: [{provider: claude, model: c}, {provider: bedrock, model: b}]\n\
         agent: {reasoning_effort: high}",
        "KIMI_API_KEY=example-1\nbroken line",
        json!({ "provider": "moonshot", "model": "k", "fallback": ["anthropic:c"], "reasoning_effort": "high" }),
    );
    assert_eq!(keys, "MOONSHOT_API_KEY=\"example-1\"\n");
    let keys = check(
        "model: {provider: openai-api, default: m}",
        "OPENAI_API_KEY=example-1\nOPENAI_BASE_URL=http://proxy.example/v1",
        json!({ "provider": "openai-api", "model": "m", "providers": { "openai-api": {
            "preset": "openai", "base_url": "http://proxy.example/v1", "api_key_env": "TALARIA_OPENAI_API_API_KEY",
        } } }),
    );
    assert_eq!(keys, "TALARIA_OPENAI_API_API_KEY=\"example-1\"\n");
    check(
        "model: {provider: 'custom:OpenAI', default: m}\n\
         custom_providers: [{name: OpenAI, base_url: 'http://lab.example/v1', key_env: LAB_KEY,\n  \
         api_mode: codex_responses, models: {m: {context_length: 9000}}, extra_body: {top_k: 2}}]",
        "",
        json!({
            "provider": "hermes-openai", "model": "m", "models": { "hermes-openai:m": { "context_window": 9000 } },
            "providers": { "hermes-openai": {
                "base_url": "http://lab.example/v1", "api_mode": "responses", "api_key_env": "LAB_KEY",
                "models": ["m"], "extra_body": { "top_k": 2 },
            } },
        }),
    );
}

#[test]
fn a_broken_part_is_reported_and_the_rest_comes_over() {
    let (world, hermes) = moving_in();
    world.write(hermes.join("config.yaml"), "model:\n  api_key: [example-unclosed\n");
    world.write(hermes.join("state.db"), "not a database, by any means");
    assert_has(
        &import(&world, &[], 1),
        &["is not valid YAML", "state.db cannot be read", "added kitchen/brew-tea"],
    );
}

#[test]
fn a_folder_that_is_no_hermes_home_is_refused() {
    let (world, _) = moving_in();
    assert_has(&import(&world, &["--from", "nowhere"], 1), &["no Hermes home at", "--from"]);
}

#[test]
fn talarias_own_home_is_refused() {
    let (world, _) = moving_in();
    world.write(world.home.join(".env"), "");
    assert_has(&import(&world, &["--from", "../home"], 1), &["Talaria's own home"]);
}
