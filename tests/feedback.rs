//! What the model hears of an edit that broke something.

use serde_json::json;

use crate::support::*;

#[test]
fn an_edit_that_breaks_a_files_syntax_is_told_so() {
    let world = World::new();
    let mut client = world.session();
    for (file, text, old, new, format) in [
        ("a.json", "{\n\"a\": 1\n}\n", "1", "1,", "JSON"),
        ("a.toml", "a = 1\nb = 2\n", "2", "two", "TOML"),
        ("a.yaml", "a: 1\nb: 2\n", "b", "  b", "YAML"),
        ("script", "#!/bin/sh\ntouch ran\nif true; then :; fi\n", "; fi", "", "shell"),
    ] {
        assert_lacks(&world.exchange(&mut client, write(file, text)).1, &["not valid"]);
        let (_, result) = world.exchange(&mut client, patch(file, old, new));
        assert_has(
            &result,
            &[&format!("{file} was written, but is now not valid {format}"), "line"],
        );
    }
    assert!(!world.exists("ran"));
}

#[test]
fn a_file_that_was_broken_before_is_not_blamed_on_the_edit() {
    let world = World::new();
    for file in ["a.json", "a.sh"] {
        world.write(file, "{ one");
        assert_eq!(
            world.result_of(patch(file, "one", "two")),
            format!("Patched {file} at line 1.")
        );
    }
}

#[test]
fn a_rewrite_that_drops_a_definition_is_told_so() {
    let input = "*** Begin Patch\n*** Add File: a.py\n+def add(): pass\n*** End Patch";
    for rewrite in
        [write("a.py", "def add(): pass\n"), call("apply_patch", json!({ "input": input }))]
    {
        let world = World::new();
        world.write("a.py", "def add(): ...\n\ndef scale(): ...\n");
        let mut client = world.session();
        world.exchange(&mut client, read("a.py"));
        assert_has(&world.exchange(&mut client, rewrite).1, &["no longer defines scale."]);
    }
}
