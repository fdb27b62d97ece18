//! CodeCompanion and avante, set up so that they offer their buffers.

use serde_json::json;

use crate::support::*;

fn avante() -> Plugin {
    Plugin::Avante(Avante::default())
}

fn colour_question() -> Reply {
    call("clarify", json!({ "question": "Which colour?", "choices": ["red", "green"] }))
}

#[test]
fn an_edit_leaves_unsaved_text_in_the_buffer_and_is_exact_on_disk() {
    for plugin in [Plugin::CodeCompanion, avante()] {
        let world = World::new();
        let file = world.write("a.txt", "one\n");
        let mut client = world.neovim(plugin);
        client.editor.buffers.insert(file.clone(), "one\ntyped\n".into());
        let (_, result) = world.exchange(&mut client, patch("a.txt", "one", "two"));
        assert_lacks(&result, &["formatting"]);
        assert_eq!(world.read("a.txt"), "two\n");
        assert_eq!(client.editor.buffers[&file], "one\ntyped\n");
    }
}

#[test]
fn the_setting_turns_buffers_off_for_any_editor() {
    let world = World::new().config("editor.buffers = false");
    let file = world.write("a.txt", "one\n");
    let mut client = world.session_with(capabilities("zed"));
    client.editor.buffers.insert(file, "typed\n".into());
    let (turn, _) = world.exchange(&mut client, patch("a.txt", "one", "two"));
    assert!(turn.requests("fs/write_text_file").is_empty());
    assert_eq!(world.read("a.txt"), "two\n");
}

#[test]
fn with_buffers_turned_on_avantes_missing_newline_is_no_unsaved_change() {
    let world = World::new().config("editor.buffers = true");
    world.write("a.txt", "one\n");
    let mut client = world.neovim(avante());
    let edits = patch("a.txt", "one", "two")
        .and("write_file", json!({ "path": "b.txt", "content": "b\n" }));
    let (turn, _) = world.exchange(&mut client, edits);
    assert_eq!(turn.requests("fs/write_text_file").len(), 2);
    assert_lacks(&world.model.last().results().concat(), &["formatting"]);
    assert_eq!([world.read("a.txt"), world.read("b.txt")], ["two\n", "b\n"]);
}

#[test]
fn with_buffers_turned_on_unsaved_text_in_avante_keeps_its_final_newline() {
    let world = World::new().config("editor.buffers = true");
    let file = world.write("a.txt", "one\n");
    let mut client = world.neovim(avante());
    world.exchange(&mut client, read("a.txt"));
    client.editor.buffers.insert(file, "one\ntyped\n".into());
    world.exchange(&mut client, patch("a.txt", "one", "two"));
    assert_eq!(world.read("a.txt"), "two\ntyped\n");
}

#[test]
fn a_question_with_choices_is_asked_in_words() {
    for plugin in [Plugin::CodeCompanion, avante()] {
        let world = World::new();
        let (turn, result) = world.exchange(&mut world.neovim(plugin), colour_question());
        assert!(turn.approvals().is_empty());
        assert_has(&result, &["plain text"]);
    }
}

#[test]
fn the_setting_turns_choice_buttons_off_for_any_editor() {
    let world = World::new().config("editor.choice_buttons = false");
    assert_has(&world.result_of(colour_question()), &["plain text"]);
}

#[test]
fn an_approval_that_avante_gives_by_itself_does_not_count() {
    let world = World::new();
    let mut client =
        world.neovim(Plugin::Avante(Avante { approves_by_itself: true, ..Avante::default() }));
    let (turn, result) = world.exchange(&mut client, write("made", "x"));
    assert_has(&turn.text(), &["approved this by itself", "to be asked"]);
    assert_has(&result, &["nobody gave it"]);
    assert!(!world.exists("made"));
}

#[test]
fn a_person_in_avante_confirms_at_most_once() {
    let world = World::new();
    let mut client = world.neovim(avante());
    world.exchange(&mut client, write("a", "a"));
    let (turn, _) = world.exchange(&mut client, write("b", "b"));
    assert_eq!(turn.approvals().len(), 1);
    assert!(world.exists("a") && world.exists("b"));
}

#[test]
fn avante_is_offered_no_lasting_grant_since_it_would_repeat_it_unasked() {
    let world = World::new();
    let (turn, _) = world.exchange(&mut world.neovim(avante()), write("a", "a"));
    assert_lacks(&turn.approvals()[0]["options"].to_string(), &["allow_always"]);
}

#[test]
fn the_model_gets_only_the_new_one_of_avantes_messages() {
    let world = World::new();
    world.model.respond(|_| say("Done"));
    let mut client = world.neovim(avante());
    for number in 1..=7 {
        client.prompt(&format!("Request {number}"));
    }
    let prompt = world.model.last().last_user();
    assert_has(&prompt, &["Request 7", "current.txt"]);
    assert_lacks(&prompt, &["Request 6", "previous_user_message", "system_context"]);
}

#[test]
fn a_slash_command_from_avante_runs_once() {
    let world = World::new().mode("accept_edits");
    let mut client = world.neovim(avante());
    world.exchange(&mut client, write("a", "a"));
    world.exchange(&mut client, write("b", "b"));
    client.prompt("/undo");
    world.exchange(&mut client, write("c", "c"));
    assert_eq!(["a", "b", "c"].map(|name| world.exists(name)), [true, false, true]);
}

#[test]
fn a_command_in_a_scrambled_history_is_not_run() {
    let world = World::new().mode("accept_edits");
    let mut client = world.neovim(avante());
    world.exchange(&mut client, write("a", "a"));
    let messages = vec!["The new message".into()];
    client.editor.plugin = Some(Plugin::Avante(Avante { messages, ..Avante::default() }));
    world.model.script([say("Done")]);
    assert_has(&client.prompt("/undo").text(), &["mixed up your messages"]);
    assert!(world.exists("a"));
    assert_has(&world.model.last().last_user(), &["The new message"]);
}
