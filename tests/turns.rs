//! The loop: streaming, tool calls, limits, stop reasons and cancellation.

use serde_json::json;

use crate::support::*;

#[test]
fn a_prompt_reads_edits_runs_and_answers() {
    let world = World::new();
    let file = world.write("sum.sh", "echo $((2 - 3))\n");
    world.model.script([
        say("Let me look.")
            .thinking("I should read it.")
            .and("read_file", json!({ "path": "sum.sh" })),
        call("patch", json!({ "path": "sum.sh", "old_string": "2 - 3", "new_string": "2 + 3" })),
        call("terminal", json!({ "command": "sh sum.sh" })),
        say(" It prints 5 now."),
    ]);
    let turn = world.session().prompt("Fix the sum");

    assert_eq!(turn.stop_reason(), "end_turn");
    assert_eq!(turn.text(), "Let me look. It prints 5 now.");
    assert_eq!(turn.chunks("agent_thought_chunk"), "I should read it.");
    assert_eq!(turn.statuses(), ["completed"; 3]);
    let cards = turn.cards();
    let diff = json!([{ "type": "diff", "path": file, "oldText": "echo $((2 - 3))\n", "newText": "echo $((2 + 3))\n" }]);
    assert_eq!(
        (&cards[1]["content"], &cards[1]["locations"]),
        (&diff, &json!([{ "path": file, "line": 1 }]))
    );
    assert_eq!((&cards[2]["title"], &cards[2]["kind"]), (&json!("sh sum.sh"), &json!("execute")));
    let asked: Vec<_> =
        turn.approvals().iter().map(|request| request["toolCall"]["toolCallId"].clone()).collect();
    assert_eq!(asked, [cards[1]["toolCallId"].clone(), cards[2]["toolCallId"].clone()]);
    assert_eq!(
        world.model.last().results(),
        ["1|echo $((2 - 3))\n", "Patched sum.sh at line 1.", "5\n[exit code 0]"]
    );
}

#[test]
fn text_is_shown_before_the_reply_ends() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("Early").waiting_at(&gate)]);
    let mut client = world.session();
    let pending = client.start("Hi");
    assert_eq!(client.wait_for_update("agent_message_chunk")["content"]["text"], "Early");
    gate.open();
    assert_eq!(client.finish(pending).stop_reason(), "end_turn");
}

#[test]
fn unknown_tools_and_bad_arguments_tell_the_model_what_is_valid() {
    let world = World::new();
    world.write("a.txt", "one\ntwo\n");
    let reply = call("dance", json!({}))
        .and("read_file", json!({ "where": "a.txt" }))
        .and_raw("read_file", "[1]");
    world.model.script([
        reply.and("read_file", json!({ "path": "a.txt", "offset": "2", "limit": null })),
        say("Done"),
    ]);
    let turn = world.session().prompt("Go");

    assert_eq!(turn.statuses(), ["failed", "failed", "failed", "completed"]);
    let results = world.model.last().results();
    assert_has(&results[0], &["no tool `dance`", "read_file, write_file, patch"]);
    assert_has(&results[1], &["missing field `path`", "\"offset\""]);
    assert_has(&results[2], &["not a JSON object", "\"required\""]);
    assert_eq!(results[3], "2|two\n");
}

#[test]
fn reads_run_together_and_their_results_keep_call_order() {
    let world = World::new();
    let first = world.write(world.root.join("first"), "first");
    let second = world.write("second", "second");
    world.model.script([
        call("read_file", json!({ "path": first })).and("read_file", json!({ "path": second })),
        say("Done"),
    ]);
    let mut client = world.session();
    client.editor.approve = Approve::Later;
    let pending = client.start("Go");
    // The first is outside the project and asks, and the second starts before that is answered.
    let request = client.wait_for_request("session/request_permission");
    let has_started =
        |frame: &serde_json::Value| frame["params"]["update"]["status"] == "in_progress";
    if !client.frames.iter().any(has_started) {
        client.wait_for(has_started);
    }
    client.choose(&request, "allow_once");
    client.finish(pending);
    assert_eq!(world.model.last().results(), ["1|first\n", "1|second\n"]);
}

#[test]
fn writes_run_in_order_among_reads() {
    let world = World::new().mode("full_access");
    let patch =
        |old: &str, new: &str| json!({ "path": "a.txt", "old_string": old, "new_string": new });
    let reply = call("write_file", json!({ "path": "a.txt", "content": "a b\n" }))
        .and("patch", patch("a", "x"));
    world.model.script([
        reply.and("read_file", json!({ "path": "a.txt" })).and("patch", patch("b", "y")),
        say("Done"),
    ]);
    world.session().prompt("Go");
    assert_eq!(world.model.last().results()[2], "1|x b\n");
    assert_eq!(world.read("a.txt"), "x y\n");
}

#[test]
fn a_spent_limit_gives_one_grace_call_without_tools() {
    for world in [
        World::new().with("TALARIA_MAX_ITERATIONS", "3"),
        World::new().config("iteration_budget = 3"),
    ] {
        world.model.respond(|request| {
            if request.tools().is_empty() {
                say("I got this far.").and("terminal", json!({ "command": "touch ignored" }))
            } else {
                call("search_files", json!({ "pattern": format!("x{}", request.results().len()) }))
            }
        });
        let mut client = world.session();
        for turns in 1..=2 {
            let turn = client.prompt("Go");
            assert_eq!((turn.stop_reason(), turn.cards().len()), ("max_turn_requests", 3));
            assert!(turn.text().ends_with("I got this far."));
            assert_eq!(world.model.requests().len(), 4 * turns);
        }
    }
}

#[test]
fn the_default_limit_is_ninety_steps() {
    let world = World::new();
    world.model.respond(|request| {
        say("On.")
            .and("todo", json!({ "todos": [{ "content": request.results().len().to_string() }] }))
    });
    assert_eq!(world.session().prompt("Go").stop_reason(), "max_turn_requests");
    assert_eq!(world.model.requests().len(), 91);
}

#[test]
fn a_refused_turn_is_left_out_of_later_requests() {
    let world = World::new();
    world.model.script([
        say("Hello"),
        say("I will not").finishing("content_filter"),
        say("Fine"),
        say("Fine"),
    ]);
    let mut client = world.session();
    client.prompt("First");
    assert_eq!(client.prompt("Forbidden").stop_reason(), "refusal");
    client.prompt("Third");
    assert_eq!(world.model.last().user_messages(), ["First", "Third"]);
    let (session, mut client) = (client.quit(), world.connect(json!({})));
    client.load(&session);
    client.prompt("Fourth");
    assert_lacks(&world.model.last().raw, &["Forbidden", "I will not"]);
}

#[test]
fn a_provider_failure_is_an_error_and_the_session_goes_on() {
    let world = World::new();
    world.model.script([
        Reply::error(404, json!({ "error": { "message": "no such\nmodel" } })),
        say("Back"),
    ]);
    let mut client = world.session();
    let failed = client.prompt("One");
    assert_eq!((failed.error().0, failed.text().as_str()), (-32603, ""));
    assert_has(failed.error().1, &["404", "no such model"]);
    assert_eq!(client.prompt("Two").text(), "Back");
    assert_eq!(world.model.last().user_messages(), ["One", "Two"]);
}

#[test]
fn a_cancel_closes_the_connection_and_belongs_to_its_turn() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("Half a").waiting_at(&gate), say("Queued"), say("Later")]);
    let mut client = world.session();
    let (first, second) = (client.start("One"), client.start("Two"));
    client.wait_for_update("agent_message_chunk");
    client.cancel();
    assert_eq!(client.finish(first).stop_reason(), "cancelled");
    gate.wait_for_hangup();
    assert_eq!(client.finish(second).stop_reason(), "end_turn");
    assert_has(&world.model.last().raw, &["interrupted this reply"]);

    client.cancel();
    assert_eq!(client.prompt("Three").stop_reason(), "end_turn");
}

#[cfg(unix)]
#[test]
fn a_cancel_stops_the_command_and_tells_the_model_what_ran() {
    let world = World::new().mode("full_access");
    let stubborn = "echo begun; (trap '' TERM; echo $BASHPID >pid; exec sleep 600) & wait";
    world.model.script([
        call("terminal", json!({ "command": stubborn }))
            .and("terminal", json!({ "command": "touch never" })),
        say("OK"),
    ]);
    let mut client = world.session();
    let pending = client.start("Go");
    let pid = world.pid_in("pid");
    client.wait_for(|frame| frame.to_string().contains("begun\\n"));
    client.notify("$/cancel_request", json!({ "requestId": pending.id }));
    let turn = client.finish(pending);
    assert_eq!((turn.stop_reason(), turn.statuses()), ("cancelled", vec!["failed".to_owned(); 2]));
    wait_until("the command to end", || !is_running(pid));

    client.prompt("What happened?");
    let results = world.model.last().results();
    assert_has(&results[0], &["begun", "interrupted"]);
    assert_has(&results[1], &["Not run", "before this call started"]);
    assert!(!world.exists("never"));
}

#[test]
fn a_cancel_withdraws_an_open_approval() {
    let world = World::new();
    world.model.script([call("write_file", json!({ "path": "a.txt", "content": "x" })), say("OK")]);
    let mut client = world.session();
    client.editor.approve = Approve::Later;
    let pending = client.start("Go");
    let request = client.wait_for_request("session/request_permission");
    client.cancel();
    let turn = client.finish(pending);
    assert_eq!(turn.stop_reason(), "cancelled");
    assert_eq!(turn.requests("$/cancel_request"), [&json!({ "requestId": request["id"] })]);
    client.choose(&request, "allow_once");
    assert_eq!(client.prompt("Again").stop_reason(), "end_turn");
    assert!(!world.exists("a.txt"));
}

#[test]
fn prompts_to_one_session_run_in_arrival_order() {
    let world = World::new();
    world.model.respond(|request| say(&request.last_user()));
    let mut client = world.session();
    let texts: Vec<_> = (0..20).map(|number| format!("p{number}")).collect();
    let pending: Vec<_> = texts.iter().map(|text| client.start(text)).collect();
    for (pending, text) in pending.into_iter().zip(&texts) {
        assert!(client.finish(pending).text().ends_with(text));
    }
    assert_eq!(world.model.last().user_messages(), texts);
}

#[test]
fn a_steering_message_joins_the_running_turn() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("First.").waiting_at(&gate), say(" Steered."), say("New turn")]);
    let mut client = world.session();
    let steer = |text: &str| json!({ "prompt": [{ "type": "text", "text": text }] });
    let pending = client.start("Go");
    gate.wait_until_reached();
    assert_eq!(client.ask("_session/steering", steer("Use tabs")).result()["outcome"], "injected");
    gate.open();
    assert_eq!(client.finish(pending).text(), "First. Steered.");
    assert_eq!(world.model.last().last_user(), "Use tabs");

    let mut polite = steer("Unsent");
    polite["_meta"] = json!({ "steering": { "idleBehavior": "promptRequired" } });
    assert_eq!(client.ask("_session/steering", polite).result()["outcome"], "promptRequired");
    assert_eq!(
        client.ask("_session/steering", steer("Late")).result()["outcome"],
        "startedNewTurn"
    );
    client.quit();
    assert_eq!(world.model.last().user_messages(), ["Go", "Use tabs", "Late"]);
}

#[cfg(unix)]
#[test]
fn instructions_come_from_the_home_and_the_repository_root_down() {
    let world = World::new();
    world.git(&["init", "-q"]);
    world.write(world.home.join("AGENTS.md"), "\u{feff}Rule of the user\r\n");
    world.write(world.root.join("AGENTS.md"), "Above the repository");
    world.write("AGENTS.md", "Rule of the root");
    world.write("CLAUDE.md", "Shadowed");
    world.write("a/CLAUDE.md", "Rule of a");
    world.write("a/b/.rules", "Rule of b");
    std::fs::create_dir(world.project.join("a/b/c")).unwrap();
    std::os::unix::fs::symlink(world.root.join("AGENTS.md"), world.project.join("a/b/c/AGENTS.md"))
        .unwrap();
    world.model.respond(|_| say("OK"));
    let mut client = world.connect(json!({}));
    client.new_session(json!({ "cwd": world.project.join("a/b/c") }));
    assert_has(&client.prompt("One").text(), &["links out of the project"]);

    let system = world.model.last().system();
    let places = ["the user", "the root", "a\n", "b"]
        .map(|owner| system.find(&format!("Rule of {owner}")).unwrap());
    assert!(places.is_sorted());
    assert_has(&system, &[std::env::consts::OS, "project/a/b/c"]);
    assert_lacks(&system, &["Shadowed", "Above", "\r", "\u{feff}"]);

    world.write("AGENTS.md", "New rule");
    std::fs::remove_file(world.project.join("a/CLAUDE.md")).unwrap();
    client.prompt("Two");
    assert_eq!(world.model.last().system(), system);
    assert_has(
        &world.model.last().last_user(),
        &["New rule", "a/CLAUDE.md no longer apply", "Two"],
    );
    client.prompt("Three");
    assert_eq!(world.model.last().last_user(), "Three");
}

fn offered_tools(world: World) -> Vec<String> {
    world.model.script([say("OK")]);
    world.session().prompt("Go");
    world.model.last().tools()
}

#[test]
fn a_small_window_keeps_the_core_tools() {
    let core = ["read_file", "write_file", "patch", "search_files", "terminal"];
    assert_eq!(offered_tools(World::new().with("TALARIA_CONTEXT_WINDOW", "8192")), core);
}

#[test]
fn config_switches_toolsets() {
    let switched =
        offered_tools(World::new().config("[toolsets]\nterminal = false\nclarify = false"))
            .join(" ");
    assert_has(&switched, &["read_file", "todo"]);
    assert_lacks(&switched, &["terminal", "clarify"]);
}
