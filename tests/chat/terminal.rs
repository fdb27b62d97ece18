//! What the chat does to the terminal, and without one.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use super::{IDLE, answered, chat};
use crate::support::pty::Pty;
use crate::support::*;

#[test]
fn a_narrow_or_resized_window_shows_every_line_once() {
    let (world, gate) = (World::new().with("NO_COLOR", "1"), Gate::default());
    let code: String = (0..40).map(|n| format!("code {n};\n")).collect();
    let text = format!("{}\n\n```\n{code}```\n\nThe `end` of it all", "漢".repeat(30));
    world.model.script([say(&text).waiting_at(&gate)]);
    let mut chat = Pty::start_with(&world, &["chat"], (40, 12), |_| {});
    chat.wait_for(IDLE);
    chat.press("Go\r");
    chat.wait_for("The `end` of it all");
    chat.resize(16, 12);
    chat.wait_for("The `end` of it\nall");
    chat.resize(60, 12);
    chat.wait_for("The `end` of it all");
    gate.open();
    let shown = answered(&mut chat, "The `end` of it all");
    assert_has(&shown, &[&format!("\n{}\n{}\n", "漢".repeat(19), "漢".repeat(11))]);
    for part in code.lines().chain(["The `end`", "scripted"]) {
        assert_eq!(shown.matches(part).count(), 1, "{part} in:\n{shown}");
    }
    let written = String::from_utf8_lossy(&chat.written).into_owned();
    let mut codes = written.split("\x1b[").skip(1);
    assert!(codes.all(|code| !code.trim_start_matches(|c| c < 'A').starts_with('m')));
}

#[test]
fn control_codes_never_reach_the_terminal() {
    let world = World::new().mode("full_access");
    let codes = "\x1b]0;title\x07\x1b[?1049h\u{9b}2J\u{202e}";
    world.write("codes", codes);
    let first = say(&format!("{codes} &#27;[?1049h"))
        .thinking(codes)
        .and("terminal", json!({ "command": format!("cat codes # {codes}") }))
        .and("write_file", json!({ "path": "b", "content": codes }))
        .and("read_file", json!({ "path": codes }));
    world.model.script([first, say("Over.")]);
    let mut chat = chat(&world);
    chat.press(&format!("\x1b[200~{codes}\x1b[201~\r"));
    answered(&mut chat, "Over.");
    let written = String::from_utf8_lossy(&chat.written);
    assert_lacks(&written, &["\x1b]", "\x07", "\x1b[?1049", "\u{9b}", "\u{202e}"]);
}

#[test]
fn a_signal_or_a_hang_up_stops_the_command_and_restores_the_terminal() {
    for signal in [Some(Signal::TERM), Some(Signal::INT), Some(Signal::HUP), None] {
        let world = World::new().mode("full_access");
        let command = json!({ "command": "echo $$ > pid; echo begun$((1 + 1)); sleep 600" });
        world.model.script([call("terminal", command)]);
        let mut chat = chat(&world);
        chat.press("Go\r");
        chat.wait_for("begun2");
        match signal {
            Some(signal) => chat.signal(signal),
            None => chat.hang_up(),
        }
        assert!(chat.finish().code().is_some());
        assert!(!is_running(world.pid_in("pid")));
    }
}

#[test]
fn without_a_model_or_a_terminal_it_says_what_to_do() {
    let world = World::new().unconfigured();
    let mut chat = Pty::start(&world, &["chat"]);
    assert_eq!(chat.finish().code(), Some(3));
    assert_has(&chat.text(), &["talaria setup"]);

    let changes: [fn(&mut std::process::Command) -> &mut _; 3] = [
        |command| command.stdin(Stdio::null()),
        |command| command.stdout(Stdio::null()),
        |command| command.env("TERM", "dumb"),
    ];
    for change in changes {
        let mut chat = Pty::start_with(&world, &["chat"], (200, 30), |command| {
            change(command);
        });
        assert_eq!(chat.finish().code(), Some(2));
        assert_has(&chat.text(), &["talaria run"]);
    }
}
