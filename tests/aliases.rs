//! Calls in the terms of other agents' tools.

use serde_json::json;

use crate::support::*;

#[test]
fn other_agents_reads_and_searches_are_understood() {
    let world = World::new();
    world.write("src/a.rs", "one\nTwo\nthree\n");
    let mut client = world.session();
    let second = "2|Two\n[Lines 2-2";
    for (name, arguments, expected) in [
        ("Read", json!({ "file_path": "src/a.rs", "offset": "2", "limit": 1 }), second),
        ("read_file", json!({ "path": "src/a.rs", "start_line": 2, "end_line": 2 }), second),
        ("functions.read_file", json!({ "filePath": "@src/a.rs" }), "1|one"),
        ("read_file", json!({ "path": "src\\a.rs:3" }), "3|three"),
        ("read_file", json!({ "path": "/project/src/a.rs" }), "1|one"),
        (
            "str_replace_editor",
            json!({ "command": "view", "path": "src/a.rs", "view_range": [2, 2] }),
            second,
        ),
        ("search_files", json!({ "pattern": "two", "-i": true, "-n": true }), "src/a.rs:2:Two"),
        (
            "Grep",
            json!({ "pattern": "e", "type": "rust", "head_limit": 1 }),
            "src/a.rs:1:one\n[1 of 2",
        ),
        ("Glob", json!({ "pattern": "**/*.rs" }), "src/a.rs"),
        ("list_dir", json!({ "path": "src" }), "src/a.rs"),
        ("terminal<|channel|>commentary", json!({ "command": "ls", "cwd": "src" }), "a.rs"),
        ("Bash", json!({ "command": "ls", "description": "List the files" }), "src"),
        ("shell", json!({ "command": ["echo", "it's", "$HOME"] }), "it's $HOME"),
        (
            "terminal",
            json!({ "command": "sleep 600", "run_in_background": true }),
            "Started in the",
        ),
        (
            "update_plan",
            json!({ "plan": [{ "step": "Look", "status": "Completed" }] }),
            "Plan updated: 1",
        ),
    ] {
        let (_, result) = world.exchange(&mut client, call(name, arguments.clone()));
        assert!(result.starts_with(expected), "{name} {arguments}: {result}");
    }
}

#[test]
fn other_agents_edits_are_understood() {
    let world = World::new();
    let mut client = world.session();
    for (name, arguments) in [
        ("Write", json!({ "file_path": "a", "contents": "1 2 3" })),
        ("edit", json!({ "filePath": "a", "oldString": "1", "newString": "one" })),
        ("MultiEdit", json!({ "file_path": "a", "edits": [{ "oldText": 2, "newText": "two" }] })),
    ] {
        world.exchange(&mut client, call(name, arguments));
    }
    assert_eq!(world.read("a"), "one two 3");
}

#[test]
fn an_argument_that_would_be_ignored_is_refused() {
    let world = World::new();
    for extra in [json!({ "as_user": "nobody" }), json!({ "workdir": ".", "cwd": "other" })] {
        let mut arguments = extra.clone();
        arguments["command"] = json!("touch ran");
        assert_has(&world.result_of(call("terminal", arguments)), &["has no use for"]);
    }
    assert!(!world.exists("ran"));
}

#[test]
fn a_deny_rule_sees_the_real_tool() {
    let world = World::new().config("permissions.deny = ['tool(terminal)']");
    let bash = json!({ "command": "touch ran" });
    let wrapped = call("tool_call", json!({ "name": "Bash", "arguments": bash }));
    for reply in [call("Bash", bash), wrapped] {
        assert_has(&world.result_of(reply), &["`tool(terminal)`"]);
    }
    assert!(!world.exists("ran"));
}

#[test]
fn a_hook_sees_the_real_tool_and_its_timeout_in_seconds() {
    let hook = "hooks = [{ event = 'before_tool', command = 'cat > heard', tools = ['terminal'] }]";
    let world = World::new().config(hook);
    for (name, timeout, seconds) in
        [("terminal", 120_000, 120), ("Bash", 2_000, 2), ("terminal", 7_200, 7_200)]
    {
        world.result_of(call(name, json!({ "cmd": "true", "timeout": timeout })));
        let heard: serde_json::Value = serde_json::from_str(&world.read("heard")).unwrap();
        assert_eq!(heard["tool"], "terminal");
        assert_eq!(heard["arguments"], json!({ "command": "true", "timeout": seconds }));
    }
}

#[test]
fn a_servers_tool_gets_the_types_of_its_schema() {
    let world = World::new();
    let mut client = world.connect(json!({}));
    client.new_session(json!({ "mcpServers": [world.mcp_server("s", "plain")] }));
    let sent = call("mcp__s__echo", json!({ "count": "5", "text": 7, "other": "1" }));
    let (_, received) = world.exchange(&mut client, sent);
    assert_has(&received, &[r#""count":5"#, r#""text":"7""#, r#""other":"1""#]);
}

#[test]
fn a_file_whose_line_breaks_are_escaped_gets_real_ones() {
    let world = World::new();
    let result = world.result_of(write("a.py", r#"def f():\n    return "a\n"\n"#));
    assert_eq!(world.read("a.py"), "def f():\n    return \"a\\n\"\n");
    assert_has(&result, &["2 lines", "Send real line breaks"]);
}

#[test]
fn a_new_file_is_not_mistaken_for_one_with_a_like_path() {
    let world = World::new();
    world.write("a", "kept");
    world.result_of(write("project/a", "new"));
    assert_eq!([world.read("a"), world.read("project/a")], ["kept", "new"]);
}
