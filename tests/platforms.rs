//! What tends to differ on Windows and macOS. The commands use only bash's built-ins, so these tests
//! also run under Wine, where bash cannot fork.

use serde_json::json;

use crate::support::*;

#[test]
fn a_command_reaches_bash_exactly_as_it_was_approved() {
    let long = format!("echo first; : {}; echo last", "x".repeat(20_000));
    let world = World::new();
    let mut client = world.session();
    for (line, printed) in [
        (r"printf '<%s>' 'a\\b' '\\server\share'", r"<a\\b><\\server\share>"),
        (r"x='a\b'; echo ${x//\\//}", "a/b\n"),
        ("x='1;2';echo${IFS}$x", "1;2\n"),
        ("echo \"a  b\" 'é\"'\necho \"[$TALARIA_COMMAND]\"", "a  b é\"\n[]\n"),
        (&long, "first\nlast\n"),
    ] {
        assert_has(&world.exchange(&mut client, sh(line)).1, &[printed, "[exit code 0]"]);
    }
}

#[test]
fn a_path_that_bash_prints_can_be_read_unasked() {
    let world = World::new();
    world.write("a.txt", "one\n");
    let mut client = world.session();
    let (_, printed) = world.exchange(&mut client, sh("pwd -P"));
    let folder = printed.lines().find(|line| line.starts_with('/')).unwrap();
    let (turn, result) = world.exchange(&mut client, read(&format!("{folder}/a.txt")));
    assert_eq!((turn.approvals().len(), result.as_str()), (0, "1|one\n"));
}

#[test]
fn a_deny_rule_holds_in_any_letter_case_that_opens_the_file() {
    let world = World::new().config("permissions.deny = ['read(private/**)']");
    world.write("private/p.txt", "hidden\n");
    if !world.exists("PRIVATE/p.txt") {
        return say_skipped("this file system tells letter cases apart");
    }
    assert_has(&world.result_of(read("PRIVATE/p.txt")), &["read(private/**)"]);
}

#[test]
fn a_diff_names_files_with_forward_slashes() {
    let world = World::new();
    world.write("src/a.txt", "one\n");
    let mut client = world.session();
    world.exchange(&mut client, patch("src/a.txt", "one", "two"));
    assert_has(&client.prompt("/diff").text(), &["--- a/src/a.txt"]);
}

#[cfg(windows)]
#[test]
fn sessions_are_listed_whatever_the_case_of_the_drive() {
    let world = World::new();
    let mut client = world.session();
    world.exchange(&mut client, write("a", "a"));
    let cwd = world.project.to_str().unwrap().to_ascii_lowercase();
    let listed = client.request("session/list", json!({ "cwd": cwd }));
    assert_eq!(listed.result()["sessions"][0]["sessionId"], client.session);
}

#[test]
fn one_session_uses_each_tool_that_needs_no_service() {
    let world = World::new();
    let mut client = world.session_with(capabilities("zed"));
    let skill = "---\nname: tidy\ndescription: Tidies up\n---\nSweep.\n";
    let todos = json!([{ "id": "1", "content": "Try", "status": "completed" }]);
    let added = "*** Begin Patch\n*** Add File: src/b.txt\n+added\n*** End Patch";
    for (reply, expected) in [
        (write("src/é.txt", "one\r\n"), "é.txt"),
        (patch("src/é.txt", "one", "two"), "é.txt"),
        (read("src/é.txt"), "1|two"),
        (call("apply_patch", json!({ "input": added })), "b.txt"),
        (call("search_files", json!({ "pattern": "added" })), "b.txt"),
        (sh("echo ran"), "ran"),
        (
            call(
                "terminal",
                json!({ "command": "read -r line; echo got $line", "background": true }),
            ),
            "background",
        ),
        (call("process", json!({ "action": "list" })), "read -r"),
        (call("todo", json!({ "todos": todos })), ""),
        (call("clarify", json!({ "question": "Which?", "choices": ["this", "that"] })), "this"),
        (call("memory", json!({ "action": "add", "target": "memory", "content": "A fact" })), ""),
        (
            call("skill_manage", json!({ "action": "create", "name": "tidy", "content": skill })),
            "tidy",
        ),
        (call("skill_view", json!({ "name": "tidy" })), "Sweep."),
        (call("session_search", json!({ "query": "nothing" })), ""),
        (call("cronjob", json!({ "action": "list" })), ""),
    ] {
        let (turn, result) = world.exchange(&mut client, reply);
        assert_eq!(turn.statuses()[0], "completed", "{result}");
        assert_has(&result, &[expected]);
    }
}
