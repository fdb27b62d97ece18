//! Modes, grants and rules.

use serde_json::json;

use crate::support::*;

/// What happens to a call when the user refuses whatever is asked.
fn fate(world: &World, client: &mut Client, reply: Reply) -> &'static str {
    client.editor.approve = Approve::Never;
    let (turn, result) = world.exchange(client, reply);
    match turn.approvals().len() {
        0 if result.contains("plan mode") || result.contains("permissions.deny") => "refused",
        0 => "runs",
        _ => "asks",
    }
}

#[cfg(unix)]
#[test]
fn each_mode_does_what_it_says() {
    let world = World::new();
    world.write(world.root.join("outside"), "x");
    std::os::unix::fs::symlink("../outside", world.project.join("link")).unwrap();
    world.write(".env", "A=b");
    world.git(&["init", "-q"]);
    let table = [
        (read("a.txt"), ["runs", "runs", "runs", "runs"]),
        (read("link"), ["asks", "asks", "asks", "runs"]),
        (read(".env"), ["asks", "asks", "asks", "runs"]),
        (sh("cat .env"), ["asks", "asks", "asks", "runs"]),
        (sh("ls -la | wc -l"), ["runs", "runs", "runs", "runs"]),
        (sh("git status"), ["runs", "runs", "runs", "runs"]),
        (sh("ls > listing"), ["refused", "asks", "asks", "runs"]),
        (write("a.txt", "a"), ["refused", "asks", "runs", "runs"]),
        (write("link", "a"), ["refused", "asks", "asks", "runs"]),
        (write(".git/description", "a"), ["refused", "asks", "asks", "runs"]),
        (write("../home/AGENTS.md", "a"), ["refused", "asks", "asks", "runs"]),
    ];
    for (column, mode) in ["plan", "default", "accept_edits", "full_access"].into_iter().enumerate()
    {
        let mut client = world.session();
        client.ask("session/set_mode", json!({ "modeId": mode })).result();
        for (reply, expected) in &table {
            assert_eq!(
                fate(&world, &mut client, reply.clone()),
                expected[column],
                "{mode}: {:?}",
                reply.calls
            );
        }
    }
}

#[test]
fn an_option_that_was_never_offered_allows_nothing() {
    let world = World::new();
    world.model.script([write(".env", "a"), say("Done")]);
    let mut client = world.session();
    client.editor.approve = Approve::Later;
    let pending = client.start("Go");
    let request = client.wait_for_request("session/request_permission");
    client.choose(&request, "allow_always");
    assert_eq!(client.finish(pending).statuses(), ["failed"]);
    assert!(!world.exists(".env"));
}

#[test]
fn a_grant_names_its_scope_outlives_the_process_and_can_be_revoked() {
    let world = World::new();
    let mut client = world.session();
    client.editor.approve = Approve::Always;
    let (turn, _) = world.exchange(&mut client, sh("cargo test --help"));
    assert_has(
        turn.approvals()[0]["options"][1]["name"].as_str().unwrap(),
        &["cargo test …", "this project"],
    );
    world.exchange(&mut client, sh("sh -c true"));

    let mut client = world.session();
    for (command, expected) in [
        ("cargo test -h", "runs"),
        ("cargo test -h && touch x", "asks"),
        ("cargo test -h | head -1", "runs"),
        ("cargo test $(touch x)", "asks"),
        ("cargo build", "asks"),
        ("sh -c true", "runs"),
        ("sh -c false", "asks"),
    ] {
        assert_eq!(fate(&world, &mut client, sh(command)), expected, "{command}");
    }
    let mut elsewhere = world.connect(json!({}));
    elsewhere.new_session(json!({ "cwd": world.write("../other/file", "").parent().unwrap().canonicalize().unwrap() }));
    assert_eq!(fate(&world, &mut elsewhere, sh("cargo test -h")), "asks");

    assert_has(&client.prompt("/permissions").text(), &["1. ", "cargo test", "sh -c true"]);
    client.prompt("/permissions revoke all");
    assert_eq!(fate(&world, &mut client, sh("cargo test -h")), "asks");
}

#[test]
fn an_allow_rule_frees_only_its_own_command() {
    let world = World::new().config("[permissions]\nallow = ['command(touch *)']");
    let mut client = world.session();
    assert_eq!(fate(&world, &mut client, sh("touch a")), "runs");
    assert_eq!(fate(&world, &mut client, sh("cp a b")), "asks");
}

#[test]
fn a_projects_own_config_file_allows_nothing() {
    let world = World::new();
    world.write("config.toml", "mode = 'full_access'");
    world.write("a", "");
    assert_eq!(fate(&world, &mut world.session(), sh("cp a b")), "asks");
}

#[test]
fn deny_rules_hold_even_in_full_access() {
    let rules = "[permissions]\ndeny = ['command(mkdir *)', 'read(private/**)', 'tool(memory)']";
    let world = World::new().config(rules);
    let mut client = world.session();
    client.set("mode", "full_access");
    assert_eq!(fate(&world, &mut client, sh("true; /bin/mkdir d")), "refused");
    assert_eq!(fate(&world, &mut client, read("private/a")), "refused");
    assert_eq!(
        fate(
            &world,
            &mut client,
            call("memory", json!({ "action": "add", "target": "user", "content": "x" }))
        ),
        "refused"
    );
}

#[test]
fn approving_the_plan_switches_the_mode() {
    let world = World::new().mode("plan");
    let propose = call("propose_plan", json!({ "plan": "1. Write a.txt" }));
    let mut client = world.session();
    assert_eq!(fate(&world, &mut client, propose.clone()), "asks");
    assert_eq!(fate(&world, &mut client, write("a.txt", "a")), "refused");

    client.editor.approve = Approve::Always;
    let (turn, _) = world.exchange(
        &mut client,
        propose.and("write_file", json!({ "path": "a.txt", "content": "a" })),
    );
    assert_has(&card_text(&turn.approvals()[0]["toolCall"]), &["1. Write a.txt"]);
    assert_eq!(turn.updates("current_mode_update")[0]["currentModeId"], "accept_edits");
    assert_eq!((turn.approvals().len(), world.read("a.txt").as_str()), (1, "a"));
}
