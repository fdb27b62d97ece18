//! Files that the editor has open.

use serde_json::json;

use crate::support::*;

fn editing(on_disk: &str, unsaved: Option<&str>) -> (World, Client) {
    let world = World::new();
    let file = world.write("a.txt", on_disk);
    let mut client = world.session_with(capabilities("zed"));
    client.editor.buffers.extend(unsaved.map(|text| (file, text.to_owned())));
    (world, client)
}

#[test]
fn reads_edits_diffs_and_undo_see_unsaved_text() {
    let (world, mut client) = editing("saved\n", Some("saved\ntyped\n"));
    assert_eq!(world.exchange(&mut client, read("a.txt")).1, "1|saved\n2|typed\n");
    let (turn, _) = world.exchange(&mut client, patch("a.txt", "typed", "edited"));
    assert_eq!(turn.cards()[0]["content"][0]["oldText"], "saved\ntyped\n");
    assert_eq!(turn.requests("fs/write_text_file")[0]["content"], "saved\nedited\n");
    client.prompt("/undo");
    assert_eq!(world.read("a.txt"), "saved\ntyped\n");
}

#[test]
fn a_write_is_read_back_because_the_editor_may_format_it() {
    let (world, mut client) = editing("one\n", None);
    client.editor.format_on_save = Some(str::to_uppercase);
    let (turn, result) = world.exchange(&mut client, patch("a.txt", "one", "two"));
    assert_has(&result, &["formatting"]);
    assert_eq!(turn.cards()[0]["content"][0]["newText"], "TWO\n");
}

#[test]
fn a_file_that_the_editor_would_alter_goes_to_disk_or_is_refused() {
    let (world, mut client) = editing("one\r\ntwo\n", None);
    let (turn, _) = world.exchange(&mut client, patch("a.txt", "two", "2"));
    assert!(turn.requests("fs/write_text_file").is_empty());
    assert_eq!(world.read("a.txt"), "one\r\n2\n");

    let (world, mut client) = editing("one\r\ntwo\n", Some("one\ntwo\ntyped\n"));
    assert_has(
        &world.exchange(&mut client, patch("a.txt", "two", "2")).1,
        &["unsaved changes", "save it"],
    );
    assert_eq!(world.read("a.txt"), "one\r\ntwo\n");
}

#[test]
fn a_missing_file_is_missing_and_is_created_even_if_the_editor_will_not() {
    let (world, mut client) = editing("", None);
    assert_has(&world.exchange(&mut client, read("new/b.txt")).1, &["does not exist"]);
    client.editor.refuses_writes = true;
    world.exchange(&mut client, write("new/b.txt", "b\n"));
    assert_eq!(world.read("new/b.txt"), "b\n");
}

#[test]
fn a_buffer_that_lags_behind_a_command_is_not_written_back() {
    let (world, mut client) = editing("one\n", Some("one\n"));
    let calls = read("a.txt").and("terminal", json!({ "command": "echo two >>a.txt" }));
    world.exchange(
        &mut client,
        calls.and("patch", json!({ "path": "a.txt", "old_string": "one", "new_string": "1" })),
    );
    assert_eq!(world.read("a.txt"), "1\ntwo\n");
}

#[test]
fn an_edit_of_unsaved_text_keeps_a_files_crlf_and_byte_order_mark() {
    for mark in ["", "\u{feff}"] {
        let (world, mut client) =
            editing(&format!("{mark}one\r\ntwo\r\n"), Some("one\ntwo\ntyped\n"));
        let (turn, result) = world.exchange(&mut client, patch("a.txt", "two", "2\n3"));
        assert_eq!(turn.requests("fs/write_text_file")[0]["content"], "one\n2\n3\ntyped\n");
        assert_lacks(&result, &["formatting"]);
        assert_eq!(world.read("a.txt"), format!("{mark}one\r\n2\r\n3\r\ntyped\r\n"));
    }
}

#[test]
fn undo_gives_a_crlf_file_its_unsaved_text_with_crlf() {
    let (world, mut client) = editing("one\r\n", Some("one\ntyped\n"));
    world.exchange(&mut client, patch("a.txt", "one", "1"));
    client.prompt("/undo");
    assert_eq!(world.read("a.txt"), "one\r\ntyped\r\n");
}

#[test]
fn an_editor_whose_buffers_hold_crlf_is_given_crlf() {
    let (world, mut client) = editing("one\r\n", Some("one\r\ntyped\r\n"));
    let (turn, _) = world.exchange(&mut client, patch("a.txt", "one", "1"));
    assert_eq!(turn.requests("fs/write_text_file")[0]["content"], "1\r\ntyped\r\n");
}

#[test]
fn a_formatted_crlf_file_keeps_its_line_ends() {
    let (world, mut client) = editing("one\r\n", Some("one\ntyped\n"));
    client.editor.format_on_save = Some(str::to_uppercase);
    world.exchange(&mut client, patch("a.txt", "one", "two"));
    assert_eq!(world.read("a.txt"), "TWO\r\nTYPED\r\n");
}
