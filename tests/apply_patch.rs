//! `apply_patch`: several files in one edit.

#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::*;

const EVERY_KIND: &str = "*** Add File: new/n\n+fresh\n*** Update File: a\n@@\n-one\n+1\n\
                          *** Update File: run.sh\n*** Move to: bin/run.sh\n*** Delete File: old";

fn envelope(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch")
}

fn apply(body: &str) -> Reply {
    call("apply_patch", json!({ "input": envelope(body) }))
}

fn project() -> World {
    let world = World::new();
    world.write("a", b"caf\xe9\r\none\r\nlast");
    world.write("old", "old\n");
    let script = world.write("run.sh", "true\n");
    #[cfg(unix)]
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    world
}

fn listed(world: World, model: &str) -> Vec<String> {
    let world = world.with("TALARIA_MODEL", model);
    world.result_of(sh("true"));
    world.model.last().tools().into_iter().filter(|name| name.ends_with("patch")).collect()
}

#[test]
fn one_approval_adds_changes_moves_and_deletes() {
    let world = project();
    let (turn, result) = world.exchange(&mut world.session(), apply(EVERY_KIND));
    assert_has(&result, &["A new/n\nM a\nM bin/run.sh (moved from run.sh)\nD old"]);
    assert_eq!(turn.approvals().len(), 1);
    assert_eq!(std::fs::read(world.project.join("a")).unwrap(), b"caf\xe9\r\n1\r\nlast");
    assert_eq!(world.read("new/n"), "fresh\n");
    let moved = world.project.join("bin/run.sh").metadata().unwrap();
    #[cfg(unix)]
    assert_eq!(moved.permissions().mode() & 0o777, 0o755);
    assert!(!world.exists("old") && !world.exists("run.sh"));
}

#[test]
fn undo_takes_back_the_whole_patch() {
    let world = project();
    let mut client = world.session();
    world.exchange(&mut client, apply(EVERY_KIND));
    assert!(!world.exists("old"));
    client.prompt("/undo");
    assert_eq!([world.read("old"), world.read("run.sh")], ["old\n", "true\n"]);
    assert!(!world.exists("new/n") && !world.exists("bin/run.sh"));
}

#[test]
fn a_hunk_that_fails_leaves_every_file_alone() {
    let world = project();
    let result = world.result_of(apply("*** Delete File: old\n*** Update File: a\n-absent\n+x"));
    assert_has(&result, &["No file was changed. In a, hunk 1 was not found"]);
    assert!(world.exists("old"));
}

#[test]
fn a_second_place_for_a_hunk_is_mentioned() {
    let world = World::new();
    world.write("a", "x\nx\n");
    assert_has(&world.result_of(apply("*** Update File: a\n-x\n+y")), &["also fits line 2"]);
    assert_eq!(world.read("a"), "y\nx\n");
}

#[test]
fn a_file_that_changed_since_it_was_read_is_not_replaced() {
    for body in ["*** Add File: old\n+mine", "*** Update File: run.sh\n*** Move to: old"] {
        let world = project();
        let mut client = world.session();
        world.exchange(&mut client, read("old"));
        world.write("old", "the user's\n");
        assert_has(&world.exchange(&mut client, apply(body)).1, &["changed since you read it"]);
        assert_eq!(world.read("old"), "the user's\n");
    }
}

#[cfg(unix)]
#[test]
fn deleting_a_link_spares_its_target() {
    let world = project();
    symlink("old", world.project.join("link")).unwrap();
    assert_has(&world.result_of(apply("*** Delete File: link")), &["is a link"]);
    assert!(world.exists("old"));
}

#[test]
fn a_here_document_is_an_edit() {
    let world = World::new().mode("accept_edits");
    world.write("src/a", "one\n");
    let patch = envelope("*** Update File: a\n-one\n+$two");
    let command = sh(&format!("cd src && apply_patch <<'EOF'\n{patch}\nEOF\n"));
    let (turn, _) = world.exchange(&mut world.session(), command);
    assert_eq!((turn.cards()[0]["kind"].as_str(), turn.approvals().len()), (Some("edit"), 0));
    assert_eq!(world.read("src/a"), "$two\n");
}

#[test]
fn a_command_after_a_here_document_is_not_dropped() {
    let world = World::new();
    let patch = envelope("*** Add File: a\n+one");
    let result = world.result_of(sh(&format!("apply_patch <<EOF\n{patch}\nEOF\nmake")));
    assert_has(&result, &["a call of its own"]);
    assert!(!world.exists("a"));
}

#[test]
fn gpt_models_are_offered_it_in_place_of_patch() {
    for (model, tool) in [("gpt-5.5", "apply_patch"), ("gpt-4o", "patch"), ("gpt-oss-20b", "patch")]
    {
        assert_eq!(listed(World::new(), model), [tool]);
    }
}

#[test]
fn it_is_no_way_around_a_guard_on_patch() {
    let hook = "hooks = [{ event = 'before_tool', command = 'false', tools = ['patch'] }]";
    for guard in [hook, "permissions.deny = ['tool(write_file)']"] {
        let world = project().config(guard);
        world.result_of(apply("*** Delete File: old"));
        assert!(world.exists("old"));
        assert_eq!(listed(world, "gpt-5.5"), ["patch"]);
    }
}
