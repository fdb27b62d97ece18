//! The file tools.

#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use crate::support::*;

#[cfg(unix)]
#[test]
fn reads_take_ranges_and_name_what_is_not_text() {
    let world = World::new();
    world.write("a.txt", "one\r\ntwo\r\nthree");
    world.write("blob", b"\x00\x01\x02");
    world.write("empty", "");
    std::fs::File::create(world.project.join("huge")).unwrap().set_len(1 << 30).unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(world.project.join("pipe"))
            .status()
            .unwrap()
            .success()
    );
    let mut client = world.session();
    let cases = [
        (json!({ "path": "a.txt", "offset": 2, "limit": 1 }), "2|two\n[Lines 2-2 of 3"),
        (json!({ "path": "a.txt", "offset": 9 }), "has 3 lines"),
        (json!({ "path": "blob" }), "binary file"),
        (json!({ "path": "empty" }), "is empty"),
        (json!({ "path": "huge" }), "too large"),
        (json!({ "path": "pipe" }), "special file"),
        (json!({ "path": "." }), "is a directory"),
        (json!({ "path": "gone" }), "does not exist"),
    ];
    for (arguments, expected) in cases {
        assert_has(&world.exchange(&mut client, call("read_file", arguments)).1, &[expected]);
    }
}

#[test]
fn a_patch_changes_no_other_byte() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let cases: [(Vec<u8>, Vec<u8>); 5] = [
        (b"a\r\nold\r\nline\nz".into(), b"a\r\nnew\r\nline\nz".into()),
        (b"\xef\xbb\xbfold\nline\n".into(), b"\xef\xbb\xbfnew\nline\n".into()),
        (b"\xa9 caf\xe9\nold\nline\n".into(), b"\xa9 caf\xe9\nnew\nline\n".into()),
        (utf16("\u{feff}é\r\nold\r\nline"), utf16("\u{feff}é\r\nnew\r\nline")),
        (b"{\n\told\n\tline\n}".into(), b"{\n\tnew\n\tline\n}".into()),
    ];
    let world = World::new();
    for offered in [json!({}), capabilities("zed")] {
        let mut client = world.session_with(offered);
        for (before, after) in &cases {
            let file = world.write("file", before);
            let (_, result) = world.exchange(&mut client, patch("file", "old\nline", "new\nline"));
            assert_eq!(&std::fs::read(file).unwrap(), after, "{result}");
        }
    }
}

#[cfg(unix)]
#[test]
fn an_edit_keeps_the_mode_and_the_links() {
    let world = World::new();
    let file = world.write("run.sh", "one\n");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o750)).unwrap();
    symlink("run.sh", world.project.join("soft")).unwrap();
    world.result_of(patch("soft", "one", "two"));
    std::fs::hard_link(&file, world.project.join("hard")).unwrap();
    let mut client = world.session();
    world.exchange(&mut client, read("run.sh"));
    world.exchange(&mut client, write("run.sh", "three\n"));

    assert!(world.project.join("soft").is_symlink());
    assert_eq!(
        (world.read("hard").as_str(), file.metadata().unwrap().mode() & 0o777),
        ("three\n", 0o750)
    );
}

#[test]
fn a_miss_or_a_double_match_changes_nothing_and_asks_nobody() {
    let (world, text) = (World::new(), "let total = 1;\nx\nx\n");
    world.write("a.rs", text);
    let mut client = world.session();
    let (turn, miss) = world.exchange(&mut client, patch("a.rs", "let totl = 1;", "y"));
    assert_has(&miss, &["let total = 1;"]);
    assert!(turn.approvals().is_empty());
    assert_has(&world.exchange(&mut client, patch("a.rs", "x", "y")).1, &["replace_all"]);
    assert_eq!(world.read("a.rs"), text);
    let all = json!({ "path": "a.rs", "old_string": "x", "new_string": "y", "replace_all": true });
    world.exchange(&mut client, call("patch", all));
    assert_eq!(world.read("a.rs"), "let total = 1;\ny\ny\n");
}

#[test]
fn a_write_spares_a_change_made_since_the_read_even_across_a_restart() {
    let world = World::new();
    world.write("a.txt", "first\n");
    let mut client = world.session();
    world.exchange(&mut client, read("a.txt"));
    world.write("a.txt", "the user's\n");
    let (mut client, _) = world.reload(&client.quit());
    assert_has(
        &world.exchange(&mut client, write("a.txt", "mine\n")).1,
        &["changed since you read it"],
    );
    assert_eq!(world.read("a.txt"), "the user's\n");
    let (whole, part) =
        (json!({ "path": "a.txt", "content": "mine\n" }), json!({ "path": "a.txt", "offset": 2 }));
    world.write("a.txt", "the user's\nlines\n");
    world.exchange(&mut client, call("read_file", part));
    world.exchange(&mut client, read("a.txt").and("write_file", whole));
    assert_eq!(world.read("a.txt"), "the user's\nlines\n");
    world.exchange(&mut client, write("a.txt", "mine\n"));
    assert_eq!(world.read("a.txt"), "mine\n");
}

#[test]
fn a_write_spares_a_change_made_since_the_file_was_mentioned() {
    let world = World::new();
    let uri = format!("file://{}", world.project.join("a.txt").display());
    for block in [
        json!({ "type": "resource_link", "name": "a", "uri": uri }),
        json!({ "type": "resource", "resource": { "uri": uri, "text": "first\n" } }),
    ] {
        world.write("a.txt", "first\n");
        world.model.script([say("Seen")]);
        let mut client = world.session();
        client.ask("session/prompt", json!({ "prompt": [block] })).result();
        world.write("a.txt", "the user's\n");
        assert_has(
            &world.exchange(&mut client, write(&uri, "mine\n")).1,
            &["a.txt has changed since"],
        );
    }
    assert_has(&world.result_of(write("new/", "")), &["names a folder"]);
}

#[test]
fn no_edit_overwrites_a_change_made_during_its_approval() {
    for edit in [patch("a.txt", "one", "two"), write("a.txt", "two\n"), write("new.txt", "two\n")] {
        let world = World::new();
        world.write("a.txt", "one\n");
        world.model.script([read("a.txt"), edit, say("Done")]);
        let mut client = world.session();
        client.editor.approve = Approve::Later;
        let pending = client.start("Go");
        let request = client.wait_for_request("session/request_permission");
        let file = world.write(
            request["params"]["toolCall"]["locations"][0]["path"].as_str().unwrap(),
            "one\nmore\n",
        );
        client.choose(&request, "allow_once");
        assert_eq!(client.finish(pending).statuses(), ["completed", "failed"]);
        assert_eq!(world.read(file), "one\nmore\n");
    }
}

#[test]
fn the_todo_list_is_the_plan() {
    let world = World::new();
    let todos = json!({ "todos": [{ "id": 1, "content": "Read", "status": "in_progress" }] });
    let entries = json!([{ "content": "Read", "priority": "medium", "status": "in_progress" }]);
    let (turn, _) = world.exchange(&mut world.session(), call("todo", todos.clone()));
    assert_eq!(turn.updates("plan")[0]["entries"], entries);
    let (turn, _) =
        world.exchange(&mut world.session_with(json!({ "plan": {} })), call("todo", todos));
    assert_eq!(turn.updates("plan_update")[0]["plan"]["entries"], entries);
}

#[test]
fn the_edits_of_one_patch_build_on_each_other() {
    let world = World::new();
    world.write("a", "one\ntwo\ntwo\n");
    let edits = json!([
        { "old_string": "one", "new_string": "two" },
        { "old_string": "two", "new_string": "2", "replace_all": true },
    ]);
    world.result_of(call("patch", json!({ "path": "a", "edits": edits })));
    assert_eq!(world.read("a"), "2\n2\n2\n");
}

#[test]
fn one_edit_that_fails_stops_the_others() {
    let world = World::new();
    world.write("a", "one\n");
    let edits = json!([{ "old_string": "absent", "new_string": "2" }]);
    let arguments = json!({ "path": "a", "old_string": "one", "new_string": "1", "edits": edits });
    assert_has(&world.result_of(call("patch", arguments)), &["Edit 2 of 2 failed"]);
    assert_eq!(world.read("a"), "one\n");
}

#[test]
fn a_patch_that_means_a_rename_is_shown_the_way() {
    let world = World::new();
    world.write("src/old.py", "x = 1\n");
    assert_has(
        &world.result_of(patch("src/old.py", "old.py", "new.py")),
        &["mv src/old.py src/new.py"],
    );
    let ending = if cfg!(windows) { r"src\new.py'`" } else { "src/new.py`" };
    assert_has(&world.result_of(patch("src", "old.py", "new.py")), &["To rename", ending]);
}
