//! `delegate_task`.

use serde_json::json;

use crate::support::*;

fn delegate(goals: &[&str]) -> Reply {
    let tasks: Vec<_> = goals.iter().map(|goal| json!({ "goal": goal })).collect();
    call("delegate_task", json!({ "tasks": tasks, "context": "Shared facts" }))
}

/// A subagent's goal.
fn goal(request: &Request) -> Option<String> {
    let first = request.user_messages().remove(0);
    Some(first.split_once("Task: ")?.1.lines().next()?.to_owned())
}

/// The parent delegates and then stops. Each child follows `child`.
fn team(
    world: &World,
    goals: &'static [&str],
    child: impl Fn(&str, &Request) -> Reply + Send + 'static,
) {
    world.model.respond(move |request| match goal(request) {
        Some(goal) => child(&goal, request),
        None if request.results().is_empty() => delegate(goals),
        None => say("All done"),
    });
}

#[test]
fn three_work_at_once_with_fresh_history_and_report_in_order() {
    let (world, gate) = (World::new(), Gate::default());
    let held = gate.clone();
    team(&world, &["a", "/undo", "c", "d"], move |goal, _| {
        say(&format!("Report {goal}")).waiting_at(&held)
    });
    let mut client = world.session_with(capabilities("zed"));
    let pending = client.start("The parent's secret");
    wait_until("three children", || world.model.requests().len() == 4);
    let shown = client.wait_for(|frame| card_text(&frame["params"]["update"]).contains("[3] c"));
    assert_lacks(&shown.to_string(), &["[4]"]);
    gate.open();
    let turn = client.finish(pending);

    assert_eq!((turn.text().as_str(), turn.statuses()), ("All done", vec!["completed".to_owned()]));
    let child = &world.model.requests()[1];
    assert_has(&child.last_user(), &["Shared facts"]);
    assert_lacks(&child.raw, &["parent's secret", "delegate_task"]);
    assert_eq!(
        world.model.last().last_result(),
        "## Task 1\nReport a\n\n## Task 2\nReport /undo\n\n## Task 3\nReport c\n\n## Task 4\nReport d"
    );
    assert_eq!(
        client.request("session/list", json!({})).result()["sessions"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn approvals_come_on_the_delegating_call_and_cost_and_undo_cover_the_children() {
    let world =
        World::new().config("[models.scripted]\ninput_price = 1000000.0\noutput_price = 0.0");
    world.write("log", "start\n");
    team(&world, &["a", "b"], |goal, request| match request.results().len() {
        0 => write(goal, goal).using(100, 0),
        1 => sh(&format!("echo {goal} >>log")).using(100, 0),
        _ => say("Done").using(100, 0),
    });
    world.model.script([delegate(&["a", "b"]).using(1000, 0)]);
    let mut client = world.session_with(capabilities("zed"));
    let turn = client.prompt("Go");

    let card = &turn.cards()[0];
    assert_eq!((turn.cards().len(), &card["title"]), (1, &json!("Delegate 2 tasks")));
    assert_eq!(
        turn.approvals()
            .iter()
            .filter(|asked| asked["toolCall"]["toolCallId"] == card["toolCallId"])
            .count(),
        4
    );
    assert_eq!(turn.approvals()[0]["toolCall"]["content"][0]["type"], "diff");
    let cost = 1600 + world.model.last().tokens();
    assert_eq!(turn.updates("usage_update").pop().unwrap()["cost"]["amount"], cost as f64);
    assert_eq!(world.read("log").lines().count(), 3);
    assert_lacks(&client.prompt("/undo").text(), &["Conflicts"]);
    assert_eq!(
        (world.read("log").as_str(), world.exists("a"), world.exists("b")),
        ("start\n", false, false)
    );
}

#[test]
fn children_have_the_parents_mode_and_draw_on_its_budget() {
    let world = World::new().mode("plan").config("iteration_budget = 4");
    team(&world, &["a"], |_, request| {
        if request.tools().is_empty() {
            say("Out of steps")
        } else {
            write(&request.results().len().to_string(), "x")
        }
    });
    assert_eq!(world.session().prompt("Go").stop_reason(), "max_turn_requests");
    let requests = world.model.requests();
    assert_eq!(requests.iter().filter(|request| !request.tools().is_empty()).count(), 4);
    assert_has(&requests[2].last_result(), &["plan mode"]);
    assert_has(&world.model.last().last_result(), &["reached a limit", "Out of steps"]);
}

#[cfg(unix)]
#[test]
fn a_cancel_or_a_crash_stops_the_children_and_leaves_their_changes_undoable() {
    for crashes in [false, true] {
        let world = World::new().mode("full_access");
        team(&world, &["a"], |_, request| match request.results().len() {
            0 => write("made", "x"),
            _ => sh("echo $$ >../pid; sleep 600"),
        });
        let mut client = world.session();
        let pending = client.start("Go");
        let (command, id) = (world.pid_in("../pid"), client.session.clone());
        if crashes {
            drop(client);
            client = world.reload(&id).0;
        } else {
            client.cancel();
            assert_eq!(client.finish(pending).stop_reason(), "cancelled");
        }
        wait_until("the command to end", || !is_running(command));
        assert!(world.exists("made"));
        client.prompt("/undo").result();
        assert!(!world.exists("made"));
    }
}
