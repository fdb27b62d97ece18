//! `talaria run`, and the flags that it shares with `chat`.

use std::process::{Output, Stdio};

use serde_json::{Value, json};

#[cfg(unix)]
use crate::support::pty::Pty;
use crate::support::*;

/// Checks the exit code, and gives stdout and stderr.
#[track_caller]
fn ended(output: Output, code: i32) -> (String, String) {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (text(output.stdout), text(output.stderr))
}

#[track_caller]
fn report(world: &World, args: &[&str], code: i32) -> Value {
    let (stdout, _) = ended(world.run(&[&["run", "--json"], args].concat(), ""), code);
    serde_json::from_str(&stdout).unwrap()
}

fn write_file(path: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": "new\n" }))
}

#[test]
fn stdout_holds_the_answer_alone() {
    let world = World::new();
    world.write("a.txt", "42");
    let look = say("Let me look.").and("read_file", json!({ "path": "a.txt" }));
    world.model.script([look, say("It is 42.")]);
    let (stdout, stderr) = ended(world.run(&["run", "What", "is", "it?"], ""), 0);
    assert_eq!(stdout, "It is 42.\n");
    assert_eq!(stderr, "Let me look.\n• Read a.txt\n");
    assert_eq!(world.model.last().last_user(), "What is it?");
}

#[test]
fn piped_input_is_the_prompt_or_is_added_to_it() {
    let world = World::new();
    world.model.respond(|_| say("Yes."));
    for args in [&["run"][..], &["run", "-"]] {
        ended(world.run(args, "\u{feff}From a pipe"), 0);
        assert_eq!(world.model.last().last_user(), "From a pipe");
    }
    ended(world.run(&["run", "Explain"], b"a log \xff"), 0);
    assert_has(&world.model.last().last_user(), &["Explain", "a log"]);
    assert_has(&ended(world.run(&["run"], " \n"), 2).1, &["Give a prompt"]);
}

#[test]
fn with_nobody_to_ask_only_the_mode_lets_a_call_run() {
    let world = World::new();
    let replies = [write_file("a"), say("No."), write_file("a"), say("Yes.").using(90, 10)];
    world.model.script(replies);
    assert_eq!(report(&world, &["Write"], 0)["refusedCalls"], 1);
    assert!(!world.exists("a"));

    let report = report(&world, &["--mode", "accept_edits", "Write"], 0);
    let expected = json!({
        "sessionId": report["sessionId"], "stopReason": "end_turn", "text": "Yes.", "toolCalls": 1,
        "refusedCalls": 0, "contextTokens": 100, "cost": null, "error": null,
    });
    assert_eq!(report, expected);
    assert!(world.session_file(report["sessionId"].as_str().unwrap()).exists());
    assert_eq!(world.read("a"), "new\n");
}

#[cfg(unix)]
#[test]
fn approvals_and_questions_use_the_terminal_when_the_streams_are_taken() {
    let world = World::new();
    let question = json!({ "question": "Which?", "choices": ["red", "blue"] });
    let replies = [write_file("a"), write_file("b"), call("clarify", question), say("Done.")];
    world.model.script(replies);
    let answer = std::fs::File::create(world.root.join("answer")).unwrap();
    let mut run = Pty::start_with(&world, &["run", "Write"], (200, 40), |command| {
        command.stdin(Stdio::null()).stdout(answer);
    });
    assert_has(&run.wait_for("[n] Reject"), &["+new"]);
    run.press("y\r");
    run.wait_until("the second", |shown| shown.matches("[n] Reject").count() == 2);
    run.press("\r");
    run.wait_for("Answer:");
    run.press("2\r");
    assert!(run.finish().success());
    assert!(world.exists("a") && !world.exists("b"));
    assert_has(&world.model.last().last_result(), &["blue"]);
    assert_eq!(world.read("../answer"), "Done.\n");
}

#[cfg(unix)]
#[test]
fn a_subagents_call_is_shown_before_it_is_approved() {
    for args in [&["run", "Go"][..], &["chat"]] {
        let world = World::new();
        let delegate = call("delegate_task", json!({ "goal": "Make a file" }));
        let touch = call("terminal", json!({ "command": "touch made" }));
        world.model.script([delegate, touch, say("Not made."), say("Over.")]);
        let mut terminal = Pty::start(&world, args);
        if args == ["chat"] {
            terminal.wait_for("Ask anything");
            terminal.press("Go\r");
        }
        assert_has(&terminal.wait_for("[n] Reject"), &["$ touch made", "Subagent 1 asks"]);
        terminal.press("n\r");
        assert_has(&terminal.wait_for("Over."), &["Make a file"]);
        assert!(!world.exists("made"));
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_the_text_as_it_comes_and_ctrl_c_cancels() {
    let (world, gate) = (World::new(), Gate::default());
    let reply = say("\x1b]0;title\x07 Early").waiting_at(&gate);
    world.model.script([reply]);
    let mut run = Pty::start(&world, &["run", "Go"]);
    run.wait_for("Early");
    run.press("\x03");
    assert_eq!(run.finish().code(), Some(130));
    gate.wait_for_hangup();
    assert_lacks(&String::from_utf8_lossy(&run.written), &["\x1b]", "\x07"]);
}

#[test]
fn the_exit_code_says_how_it_ended() {
    let world = World::new().with("TALARIA_MAX_ITERATIONS", "1");
    let error = |status| Reply::error(status, json!({ "error": { "message": "the cause" } }));
    let look = call("search_files", json!({ "pattern": "x" }));
    let refusal = say("").finishing("content_filter");
    let replies = [error(404), error(404), error(401), look, say("So far."), refusal];
    world.model.script(replies);
    let (stdout, stderr) = ended(world.run(&["run", "Go"], ""), 1);
    assert_eq!(stdout, "");
    assert_has(&stderr, &["the cause"]);
    assert_has(&report(&world, &["Go"], 1)["error"].to_string(), &["the cause"]);
    ended(world.run(&["run", "Go"], ""), 3);
    assert_eq!(ended(world.run(&["run", "Go"], ""), 4).0, "So far.\n");
    assert_eq!(report(&world, &["Go"], 5)["stopReason"], "refusal");
    let (_, stderr) = ended(world.run(&["run", "--mode", "bold", "Go"], ""), 2);
    assert_has(&stderr, &["accept_edits"]);
}

#[test]
fn with_no_model_it_says_in_three_lines_how_to_get_one() {
    let (stdout, stderr) = ended(World::new().unconfigured().run(&["run", "Hi"], ""), 3);
    assert_eq!((stdout.as_str(), stderr.lines().count()), ("", 3));
    assert_has(&stderr, &["talaria setup", "Ollama", "TALARIA_BASE_URL"]);
}

#[test]
fn continue_takes_the_latest_session_of_this_folder_with_its_choices() {
    let world = World::new();
    world.model.respond(|_| say("Yes."));
    let (_, stderr) = ended(world.run(&["run", "--continue", "Hi"], ""), 2);
    assert_has(&stderr, &["no session", "--continue"]);
    report(&world, &["Older"], 0);
    let latest = report(&world, &["--model", "other", "Latest"], 0);
    ended(world.command(&["run", "Elsewhere"]).output().unwrap(), 0);

    let continued = report(&world, &["--continue", "Next"], 0);
    assert_eq!(continued["sessionId"], latest["sessionId"]);
    assert_eq!(world.model.last().user_messages(), ["Latest", "Next"]);
    assert_eq!(world.model.last().body["model"], "other");
}

#[test]
fn resume_works_in_the_sessions_own_folder_while_it_exists() {
    let world = World::new().mode("accept_edits");
    let replies = [say("Hello."), write_file("a"), say("Done."), write_file("b"), say("Done.")];
    world.model.script(replies);
    let first = report(&world, &["Hi"], 0);
    let args = ["run", "--resume", first["sessionId"].as_str().unwrap(), "Write"];
    let (_, stderr) = ended(world.command(&args).output().unwrap(), 0);
    assert_has(&stderr, &["This session works in"]);
    assert!(world.exists("a"));

    for id in ["missing", "../config"] {
        let (_, stderr) = ended(world.run(&["run", "--resume", id, "Hi"], ""), 2);
        assert_has(&stderr, &[id, "talaria sessions list"]);
    }
    std::fs::remove_dir_all(&world.project).unwrap();
    let (_, stderr) = ended(world.command(&args).output().unwrap(), 0);
    assert_has(&stderr, &["is gone"]);
    assert!(world.root.join("b").exists());
}

#[test]
fn a_session_goes_from_acp_to_run_and_back() {
    let world = World::new();
    world.model.script(["One.", "Two.", "Three."].map(say));
    let mut editor = world.session();
    editor.prompt("First");
    ended(world.run(&["run", "--resume", &editor.session, "Second"], ""), 0);

    let replay = world.connect(json!({})).load(&editor.session);
    assert_eq!(replay.chunks("user_message_chunk"), "FirstSecond");
    assert_has(&replay.text(), &["One.", "Two."]);
    // The editor that stayed open picks up what was added meanwhile.
    editor.prompt("Third");
    let requests = world.model.requests();
    assert_eq!(requests[2].user_messages(), ["First", "Second", "Third"]);
    for pair in requests.windows(2) {
        let messages = |index: usize| pair[index].body["messages"].as_array().unwrap();
        assert!(messages(1).starts_with(messages(0)));
        assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
    }
}
