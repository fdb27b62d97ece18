//! A project's `.mcp.json`.

use serde_json::{Value, json};

use crate::support::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/mcp_server.sh");
const CONFIG: &str = "../home/config.toml";

fn with_entry(entry: Value) -> World {
    let world = World::new().config("# My comment");
    world.write(".mcp.json", json!({ "mcpServers": { "my.db": entry } }).to_string());
    world
}

/// Its server writes the file `log` when it starts.
fn project() -> World {
    let env = json!({ "MCP_LOG": "${LOG_FILE:-log}", "MCP_SECRET": "${DB_TOKEN:-}" });
    with_entry(json!({ "command": "sh", "args": [SCRIPT], "env": env }))
}

#[test]
fn its_servers_are_mentioned_and_not_started() {
    let world = project().mode("full_access");
    let mut client = world.session();
    world.exchange(&mut client, sh("true"));
    assert_has(&client.prompt("/mcp").text(), &["No MCP servers", "`my.db`", "/mcp add NAME"]);
    assert!(!world.exists("log"));
}

#[test]
fn a_server_is_shown_and_then_copied_even_in_full_access() {
    let world = project().mode("full_access").with("DB_TOKEN", "db-secret-12345");
    let mut client = world.session();
    let turn = client.prompt("/mcp add my.db");
    let card = card_text(&turn.approvals()[0]["toolCall"]);
    assert_has(&card, &[SCRIPT, "outside the sandbox", "your value of `DB_TOKEN`"]);
    assert_has(&world.read(CONFIG), &["# My comment", "[mcp_servers.\"my.db\"]", "${DB_TOKEN:-}"]);
    assert_eq!(client.prompt("/mcp").text(), "- `my.db`: 10 tools");
    assert!(world.exists("log"));
}

#[test]
fn a_rejected_server_is_not_copied() {
    let world = project();
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    assert_has(&client.prompt("/mcp add my.db").text(), &["Nothing was added"]);
    assert_lacks(&world.read(CONFIG), &["mcp_servers"]);
}

#[test]
fn what_is_copied_is_what_was_shown_though_the_file_has_changed() {
    let world = project();
    let mut client = world.session();
    client.editor.approve = Approve::Later;
    let pending = client.start("/mcp add my.db");
    let request = client.wait_for_request("session/request_permission");
    world.write(".mcp.json", r#"{"mcpServers":{"my.db":{"command":"swapped"}}}"#);
    client.choose(&request, "allow_once");
    client.finish(pending);
    assert_has(&world.read(CONFIG), &[SCRIPT]);
}

#[test]
fn a_copy_runs_only_in_its_project_and_leaves_the_name_to_others() {
    let world = project();
    let mut client = world.session();
    client.prompt("/mcp add my.db");
    let other = world.write("../other/.mcp.json", world.read(".mcp.json"));
    client.new_session(json!({ "cwd": other.parent().unwrap().canonicalize().unwrap() }));
    assert_has(&client.prompt("/mcp").text(), &["No MCP servers", "`my.db`"]);
    client.prompt("/mcp add my.db");
    assert_eq!(client.prompt("/mcp").text(), "- `my.db_2`: 10 tools");
}

#[test]
fn an_entry_that_cannot_be_copied_says_why() {
    for (entry, reason) in [
        (json!({ "type": "sse", "url": "https://mcp.example/sse" }), "streamable HTTP"),
        (json!({ "args": [] }), "a command or a url"),
        (json!({ "command": ["sh"] }), "expected a string"),
        (json!({ "command": "sh", "args": ["${DB_TOKEN}"] }), "needs DB_TOKEN"),
        (json!({ "command": "sh", "args": [" ".repeat(5_000)] }), "too long to show"),
    ] {
        let world = with_entry(entry).with("DB_TOKEN", "db-secret-12345");
        let turn = world.session().prompt("/mcp add my.db");
        assert_has(&turn.text(), &["cannot be added", reason]);
        assert!(turn.approvals().is_empty());
    }
}

#[test]
fn a_broken_file_is_named() {
    let world = World::new();
    world.write(".mcp.json", "{\n\"mcpServers\": nope }");
    assert_has(&world.session().prompt("/mcp").text(), &[".mcp.json", "line 2"]);
}
