//! How often the user is asked.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

fn always_labels(turn: &Turn) -> Vec<&str> {
    let approvals = turn.approvals().into_iter();
    approvals.map(|approval| approval["options"][1]["name"].as_str().unwrap()).collect()
}

#[cfg(unix)]
#[test]
fn a_three_file_fix_with_test_runs_asks_once_for_edits_and_once_for_tests() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        world.write(format!("api/{name}.py"), "broken\n");
    }
    // The project's own test runner, which fails for as long as a file is broken.
    let runner = world.write(".venv/bin/pytest", "#!/bin/sh\n! grep -r broken . --include=*.py");
    std::fs::set_permissions(runner, std::fs::Permissions::from_mode(0o755)).unwrap();
    world.write(".venv/bin/activate", "PATH=$PWD/.venv/bin:$PATH");
    world.model.script([
        sh("git --version && ls api"),
        sh(".venv/bin/pytest -q"),
        read("api/a.py"),
        patch("api/a.py", "broken", "fixed"),
        sh("source .venv/bin/activate && cd api && pytest -x 2>&1 | tail -20"),
        patch("api/b.py", "broken", "fixed"),
        patch("api/c.py", "broken", "fixed"),
        sh("cat api/c.py; CI=1 .venv/bin/pytest api && echo passed"),
        say("Done"),
    ]);
    let mut client = world.session();
    client.editor.approve = Approve::Always;
    let turn = client.prompt("Fix it");
    assert_eq!(
        always_labels(&turn),
        ["Always allow `pytest …` in this project", "Allow all edits in this session"]
    );
    assert_eq!(world.model.last().last_result(), "fixed\npassed\n[exit code 0]");
}

#[test]
fn allowing_all_edits_shows_as_the_mode_and_ends_with_the_session() {
    let world = World::new();
    let mut client = world.session();
    client.editor.approve = Approve::Always;
    let (turn, _) = world.exchange(&mut client, write("a", "a"));
    assert_eq!(turn.updates("current_mode_update")[0]["currentModeId"], "accept_edits");
    client.editor.approve = Approve::Once;
    assert_eq!(world.exchange(&mut client, write(".env", "a")).0.approvals().len(), 1);
    assert_eq!(world.exchange(&mut world.session(), write("b", "b")).0.approvals().len(), 1);
}

#[test]
fn a_rejection_stops_the_rest_of_that_replys_questions() {
    let world = World::new();
    world.write("seen", "text");
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    let reply = write("a", "a")
        .and("write_file", json!({ "path": "b", "content": "b" }))
        .and("terminal", json!({ "command": "touch c" }))
        .and("read_file", json!({ "path": "seen" }));
    let (turn, _) = world.exchange(&mut client, reply);
    assert_eq!(turn.approvals().len(), 1);
    assert_eq!(turn.statuses(), ["failed", "failed", "failed", "completed"]);
    assert_has(&world.model.last().results()[2], &["refused an earlier call"]);
    assert_eq!(world.exchange(&mut client, write("b", "b")).0.approvals().len(), 1);
}

#[test]
fn reads_side_by_side_in_one_outside_folder_ask_once() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.write(format!("../library/{name}"), name));
    let mut client = world.session();
    client.editor.approve = Approve::Always;
    let reply = call("read_file", json!({ "path": a }))
        .and("read_file", json!({ "path": b }))
        .and("read_file", json!({ "path": c }));
    let (turn, _) = world.exchange(&mut client, reply);
    let label = format!("Always allow reading {}/library in this project", world.root.display());
    assert_eq!(always_labels(&turn), [label]);
    assert_eq!(turn.statuses(), ["completed"; 3]);
}

#[test]
fn running_outside_the_sandbox_is_asked_about_once() {
    let world = World::new().mode("auto");
    let outside = call("terminal", json!({ "command": "cp a ~/a", "outside_sandbox": "A cache" }));
    world.write("a", "a");
    let mut client = world.session();
    client.editor.approve = Approve::Always;
    assert_has(always_labels(&world.exchange(&mut client, outside.clone()).0)[0], &["outside"]);
    let (turn, result) = world.exchange(&mut world.session(), outside);
    assert_eq!((turn.approvals().len(), result.as_str()), (0, "[exit code 0]"));
}

#[test]
fn auto_asks_before_an_ignored_database_is_removed() {
    let world = World::new().mode("auto");
    world.git(&["init", "-q"]);
    world.write(".gitignore", "*.db\n");
    world.write("dev.db", "rows");
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    let (turn, _) = world.exchange(&mut client, sh("git clean -fdx"));
    assert_has(&card_text(&turn.approvals()[0]["toolCall"]), &["dev.db", "/undo"]);
    assert!(world.exists("dev.db"));
}
