//! `talaria chat`, on a pseudo-terminal.

mod terminal;

use serde_json::json;
use vt100::Color;

use crate::support::pty::Pty;
use crate::support::*;

const IDLE: &str = "› Ask anything";
const ASKING: &str = "[n] Reject";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const LEFT: &str = "\x1b[D";

fn chat(world: &World) -> Pty {
    let mut chat = Pty::start(world, &["chat"]);
    chat.wait_for(IDLE);
    chat
}

/// Waits until `text` is shown and the turn is over.
#[track_caller]
fn answered(chat: &mut Pty, text: &str) -> String {
    chat.wait_until(text, |shown| shown.contains(text) && shown.contains(IDLE))
}

fn write_file(path: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": "new\n" }))
}

#[test]
fn a_turn_shows_thoughts_a_diff_approvals_output_and_cost() {
    let world = World::new().config("[models.scripted]\ninput_price = 10.0\noutput_price = 0.0");
    world.write("sum.sh", "echo $((2 - 3))\n");
    let patch = json!({ "path": "sum.sh", "old_string": "2 - 3", "new_string": "2 + 3" });
    world.model.script([
        call("patch", patch).thinking("A wrong sign.").using(0, 1),
        call("terminal", json!({ "command": "sh sum.sh" })).using(0, 1),
        say("## Done\n\nIt prints **five** now.").using(49_990, 10),
    ]);
    let mut chat = Pty::start(&world, &[]);
    chat.wait_for(IDLE);
    chat.press("Fix it\r");
    chat.wait_for(ASKING);
    assert!(chat.cell("A wrong sign.").dim());
    assert_eq!(chat.cell("- echo $((2 - 3))").fgcolor(), Color::Idx(1));
    assert_eq!(chat.cell("+ echo $((2 + 3))").fgcolor(), Color::Idx(2));
    chat.press("y");
    chat.wait_until("the second approval", |shown| {
        shown.contains("$ sh sum.sh") && shown.contains(ASKING)
    });
    chat.press("y");

    let shown = answered(&mut chat, "$ sh sum.sh\n  │ 5\n\nDone\n\nIt prints five now.");
    assert!(chat.cell("five").bold());
    assert_has(&shown, &["scripted · default · 25% of 200k · $0.50"]);
    assert_lacks(&shown, &[ASKING, "Esc cancels"]);
    assert!(!chat.screen().alternate_screen());
    chat.press("\x04");
    assert!(chat.finish().success());
    assert_has(&chat.text(), &["talaria chat --resume "]);
}

#[test]
fn calls_can_be_rejected_or_always_allowed() {
    let world = World::new();
    let command = || call("terminal", json!({ "command": "touch made" }));
    let replies = [write_file("a"), say("Left."), command(), command(), say("Twice.")];
    world.model.script(replies);
    let mut chat = chat(&world);
    chat.press("One\r");
    chat.wait_for(ASKING);
    chat.press("n");
    answered(&mut chat, "✗ Rejected\n\nLeft.");
    chat.press("Two\r");
    chat.wait_for("[a] Always allow");
    chat.press("a");
    answered(&mut chat, "Twice.");
    assert!(!world.exists("a") && world.exists("made"));
}

#[test]
fn a_long_change_is_shown_whole_when_it_needs_approval() {
    let world = World::new();
    let content: String = (1..=200).map(|n| format!("row {n}\n")).collect();
    let long = call("write_file", json!({ "path": "long", "content": content }));
    world.model.script([long]);
    let mut chat = chat(&world);
    chat.press("Go\r");
    let shown = chat.wait_for(ASKING);
    assert_eq!(shown.matches("+ row ").count(), 200);
    assert_has(&shown, &[" long\n  [y] Allow"]);
}

#[test]
fn keys_typed_ahead_never_answer_an_approval() {
    let (world, gate) = (World::new(), Gate::default());
    let replies = [write_file("a").waiting_at(&gate), say("Left.")];
    world.model.script(replies);
    let mut chat = chat(&world);
    chat.press("Go\r");
    gate.wait_until_reached();
    chat.press("y");
    chat.wait_for("› y");
    gate.open();
    // A pause does not end the sentence, so the keys still go to the draft.
    chat.wait_for("Tab to answer");
    chat.press("ay\ty");
    assert_lacks(&chat.wait_for("› yayy"), &[ASKING]);
    chat.press("\t");
    chat.wait_for(ASKING);
    chat.press("\r\x1b[200~y\x1b[201~");
    chat.wait_for("› yayyy");
    chat.press("\t");
    chat.wait_for(ASKING);
    chat.press("n");
    assert_has(&chat.wait_for("Left."), &["› yayyy"]);
    assert!(!world.exists("a"));
}

#[test]
fn questions_take_a_choice_free_text_or_no_answer() {
    let world = World::new();
    let ask =
        |question| call("clarify", json!({ "question": question, "choices": ["red", "blue"] }));
    let questions = ["First?", "Second?", "Third?", "Fourth?"];
    world.model.script(questions.map(ask));
    world.model.script([say("Thanks.")]);
    let mut chat = chat(&world);
    chat.press("Ask\r");
    for (question, keys) in questions.iter().zip(["\x1b[B\r", "1\r", "green\r", "\x1b"]) {
        chat.wait_for(&format!("{question}\n\n▸ 1. red"));
        chat.press(keys);
    }
    answered(&mut chat, "Thanks.");
    let results = world.model.last().results();
    for (result, part) in results.iter().zip(["blue", "red", "green", "not to answer"]) {
        assert_has(result, &[part]);
    }
    assert_eq!(results.len(), 4);
}

#[test]
fn a_message_steers_the_running_turn_and_a_command_waits_for_its_end() {
    let (world, gate) = (World::new(), Gate::default());
    let replies = [say("Early words").waiting_at(&gate), say("Changed.")];
    world.model.script(replies);
    let mut chat = chat(&world);
    chat.press("Go\r");
    chat.wait_for("Early words");
    chat.press("Use tabs\r/mode plan\r");
    chat.wait_for("next step: Use tabs\n  next turn: /mode plan");
    gate.open();
    let shown = answered(&mut chat, "The mode is now plan");
    assert_has(&shown, &["Early words\n\n› Use tabs\n\nChanged.", "· plan ·"]);
    assert_eq!(world.model.last().last_user(), "Use tabs");
}

#[test]
fn ctrl_c_cancels_a_command_or_an_approval_and_the_chat_goes_on() {
    let world = World::new();
    let command = "echo $$ > pid; echo begun$((1 + 1)); sleep 600";
    let replies = [call("terminal", json!({ "command": command })), write_file("a")];
    world.model.script(replies);
    world.model.script([say("Still here.")]);
    let mut chat = chat(&world);
    chat.press("Go\r");
    chat.wait_for(ASKING);
    chat.press("y");
    assert_has(&chat.wait_for("│ begun2"), &["sleep 600 · "]);
    chat.press("\x03");
    answered(&mut chat, "Cancelled.");
    assert!(!is_running(world.pid_in("pid")));
    chat.press("Again\r");
    chat.wait_for(ASKING);
    chat.press("\x03");
    chat.wait_for(IDLE);
    chat.press("a draft\x03Hello\r");
    answered(&mut chat, "Still here.");
    assert_eq!(world.model.last().last_user(), "Hello");
    assert!(!world.exists("a"));
    chat.press("\x03");
    chat.wait_for("Ctrl-C again");
    chat.press("\x03");
    assert!(chat.finish().success());
}

#[test]
fn a_failure_is_shown_and_leaves_the_chat_usable() {
    let world = World::new();
    let error = Reply::error(404, json!({ "error": { "message": "bad weather" } }));
    world.model.script([error, say("Fine.")]);
    let mut chat = chat(&world);
    chat.press("One\r");
    answered(&mut chat, "bad weather");
    chat.press("Two\r");
    answered(&mut chat, "Fine.");
}

#[test]
fn the_draft_takes_several_lines_pastes_and_wide_characters() {
    let world = World::new();
    world.model.script([say("Got it."), say("All of it.")]);
    let mut chat = chat(&world);
    chat.press(&format!("漢字e\u{301}!{LEFT}\x7f"));
    chat.wait_for("› 漢字!");
    assert_eq!(chat.screen().cursor_position().1, 6);
    chat.press(&format!("\x05\ntwo\\\rthree wrong\x17\x7f\x1b\r{UP}>{DOWN}"));
    chat.press("\x1b[200~a\r\n\tb\rc\x1b[201~\r");
    answered(&mut chat, "Got it.");
    let sent = world.model.last().last_user();
    assert_eq!(sent, "漢字!\ntwo\n>three\na\n\tb\nc");

    let long: String = (0..2000).map(|n| format!("line {n}\n")).collect();
    chat.press(&format!("\x1b[200~{long}\x1b[201~\r"));
    answered(&mut chat, "All of it.");
    assert_eq!(world.model.last().last_user(), long.trim_end());
}

#[test]
fn history_reaches_earlier_sessions_and_keeps_the_draft() {
    let world = World::new();
    world.model.script([say("One."), say("Two.")]);
    assert!(world.run(&["run", "long ago"], "").status.success());
    let mut chat = chat(&world);
    chat.press("just now\r");
    answered(&mut chat, "Two.");
    chat.press(&format!("draft{UP}{UP}"));
    chat.wait_for("› long ago");
    chat.press(&format!("{DOWN}{DOWN}!"));
    chat.wait_for("› draft!");
}

#[test]
fn tab_completes_a_command() {
    let world = World::new();
    let mut chat = chat(&world);
    chat.press("/he");
    chat.wait_for("List the commands");
    chat.press("\t\r");
    assert_has(&answered(&mut chat, "Ctrl-D"), &["/compact", "/new"]);
}

#[test]
fn a_completed_mention_attaches_its_file() {
    let world = World::new();
    world.write("src/deep/my notes.txt", "in the notes");
    world.write("src/main.rs", "in main");
    world.write(".gitignore", "secret-notes\n");
    world.write("secret-notes", "");
    world.model.script([say("Read.")]);
    let mut chat = chat(&world);
    chat.press("See @notes");
    assert_lacks(&chat.wait_for("▸ @\"src/deep/my notes.txt\""), &["secret"]);
    chat.press("\tand @sr\tm\t\x7f, not a@b or @nothing\r");
    answered(&mut chat, "Read.");
    let sent = world.model.last().last_user();
    assert_has(&sent, &["in the notes", "in main", "not a@b or @nothing"]);
}

#[test]
fn resuming_shows_the_history_and_new_starts_afresh() {
    let world = World::new().mode("accept_edits");
    let replies = [write_file("a.txt"), say("Wrote it."), say("More."), say("Fresh.")];
    world.model.script(replies);
    world.session().prompt("From the editor");
    let mut chat = Pty::start(&world, &["chat", "--continue", "--mode", "plan"]);
    let shown = answered(&mut chat, "Wrote it.");
    assert_has(&shown, &["› From the editor", "1 + new", "plan · "]);
    chat.press("Go on\r");
    answered(&mut chat, "More.");
    assert_has(&world.model.last().raw, &["From the editor"]);
    chat.press("/new\rHello\r");
    assert_has(&answered(&mut chat, "Fresh."), &["plan · "]);
    assert_lacks(&world.model.last().raw, &["From the editor", "/new"]);
    chat.press("/exit\r");
    assert!(chat.finish().success());
}
