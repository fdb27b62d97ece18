//! `search_files`.

#[cfg(unix)]
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::*;

fn search(world: &World, arguments: Value) -> String {
    world.result_of(call("search_files", arguments))
}

fn grep(world: &World, pattern: &str) -> String {
    search(world, json!({ "pattern": pattern }))
}

fn find(world: &World, pattern: &str) -> String {
    search(world, json!({ "pattern": pattern, "target": "files" }))
}

fn project() -> World {
    let world = World::new();
    world.write(".gitignore", "build/\n");
    for file in ["src/a.rs", "src/b.py", "build/c.rs", ".env"] {
        world.write(file, "first\nneedle\n");
    }
    world
}

#[test]
fn ignored_files_and_credentials_are_left_out() {
    let world = project();
    assert_eq!(grep(&world, "ne+dle"), "src/a.rs:2:needle\nsrc/b.py:2:needle");
    assert_eq!(find(&world, "*.rs"), "src/a.rs");
}

#[test]
fn options_shape_the_report() {
    let world = World::new();
    world.write("a.rs", "x\n1\n2\n3\nX\n");
    world.write("b.py", "x\nx\n");
    for (mut arguments, expected) in [
        (json!({ "file_glob": "*.rs" }), "a.rs:1:x"),
        (
            json!({ "path": "a.rs", "ignore_case": true, "context": 1 }),
            "a.rs:1:x\na.rs-2-1\n--\na.rs-4-3\na.rs:5:X",
        ),
        (json!({ "output_mode": "files_only" }), "a.rs\nb.py"),
        (json!({ "output_mode": "count" }), "a.rs:1\nb.py:2\n[3 in all.]"),
    ] {
        arguments["pattern"] = json!("x");
        assert_eq!(search(&world, arguments), expected);
    }
}

#[test]
fn a_true_miss_is_plain() {
    let world = World::new();
    world.write("a", "one\n");
    assert_eq!(grep(&world, "two"), "No matches.");
    assert_has(&grep(&world, "("), &["not a valid regex"]);
}

#[test]
fn an_ignore_file_above_the_project_hides_nothing() {
    let world = World::new();
    world.write("../.gitignore", "*\n");
    world.write("a", "needle\n");
    assert_eq!(grep(&world, "needle"), "a:1:needle");
    world.git(&["init", ".."]);
    assert_has(&grep(&world, "needle"), &["a:1:needle"]);
    world.git(&["init"]);
    assert_eq!(grep(&world, "needle"), "a:1:needle");
}

#[test]
fn a_tracked_file_is_searched_even_if_a_rule_ignores_it() {
    let world = project();
    world.git(&["init"]);
    world.git(&["add", "--force", "src", "build", ".gitignore"]);
    for version in ["2", "4"] {
        world.git(&["update-index", "--index-version", version]);
        assert_has(&grep(&world, "needle"), &["build/c.rs:2:needle\nsrc/a.rs:2:needle"]);
    }
}

#[test]
fn a_search_that_stops_among_tracked_ignored_files_says_so() {
    let world = project();
    for number in 0..30 {
        world.write(format!("build/{number}.txt"), "needle\n".repeat(200));
    }
    world.git(&["init"]);
    world.git(&["add", "--force", "build"]);
    assert_has(&grep(&world, "needle"), &["of at least"]);
}

#[test]
fn a_name_is_found_however_it_is_asked_for() {
    let world = project();
    world.write("app/[id]/page.tsx", "");
    assert_eq!(find(&world, "app/[id]/page.tsx"), "app/[id]/page.tsx");
    assert_eq!(find(&world, &format!("{}/src/*.py", world.project.display())), "src/b.py");
    assert_eq!(find(&world, "c.rs"), "build/c.rs\n[Git ignores these files.]");
    assert_eq!(grep(&world, "*.py"), "src/b.py");
    assert_has(&grep(&world, "b.py"), &["in the name of: src/b.py"]);
    assert_has(&find(&world, "B.PY"), &["like name: src/b.py"]);
}

#[test]
fn any_text_that_can_be_read_is_searched() {
    let world = World::new();
    world.write("latin", b"un caf\xe9 tr\xe8s fort\n");
    world.write("wide", Vec::from_iter("un café\n".encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(grep(&world, "café"), "latin:1:un café très fort\nwide:1:un café");
}

#[test]
fn a_regex_that_was_meant_as_text_is_tried_as_text() {
    let world = World::new();
    world.write("a", "items[0]\n");
    assert_has(&grep(&world, "items[0]"), &["a:1:items[0]", "plain text"]);
}

#[cfg(unix)]
#[test]
fn a_miss_names_what_was_skipped() {
    let world = project();
    world.write("build/log", "rare\n");
    world.write("blob", "\0\0\0rare");
    symlink(world.write("../user/outside", "rare\n"), world.project.join("link")).unwrap();
    assert_has(
        &grep(&world, "rare"),
        &[
            "Only ignored files match: build/log",
            "binary files: blob",
            "elsewhere: link",
            "protected files: .env",
        ],
    );
}
