//! What compaction keeps, what it drops, and what happens when it fails.

use super::*;

const TASK: &str = "Rename `frob` to \"twiddle\",\nand keep the tests green.";

fn sized(window: u64) -> World {
    World::new().with("TALARIA_CONTEXT_WINDOW", &window.to_string()).config(QUICK_RETRIES)
}

/// A session of three wordy turns.
fn talked_through(world: &World) -> Client {
    let mut client = world.session();
    for (prompt, word) in [(TASK, "early"), ("Go on", "middle"), ("Finish", "late")] {
        world.model.script([say(&filler(word, 4_000))]);
        client.prompt(prompt);
    }
    client
}

#[test]
fn old_tool_output_goes_first_and_needs_no_model() {
    let world = sized(20_000);
    for number in 0..8 {
        world.write(number.to_string(), filler(&format!("file{number}"), 9_000));
    }
    world.model.script((0..8).map(|number| read(&number.to_string())).chain([say("Done")]));
    let turn = world.session().prompt(TASK);
    assert_has(&turn.text(), &["old tool output was dropped", "Done"]);
    let results = world.model.last().results();
    assert_eq!(results.len(), 8);
    assert_has(&results[0], &["file0", "dropped to save room"]);
    assert!(results[7].len() > 8_000);
}

#[test]
fn a_summary_keeps_the_task_the_latest_words_the_plan_and_the_tail() {
    for world in each_format() {
        let world = world.with("TALARIA_CONTEXT_WINDOW", "20000");
        let todos = json!({ "todos": [{ "id": "1", "content": "Find the callers", "status": "in_progress" }] });
        world.model.script([say("Ready"), call("todo", todos)]);
        let (mut steps, mut is_summarised) = (0, false);
        world.model.respond(move |request| {
            if is_summary(request) {
                is_summarised = true;
                return say("The gist");
            }
            steps += 1;
            if is_summarised {
                say("Done")
            } else {
                say(&filler(&format!("step{steps}"), 4_000))
                    .thinking("Hm.")
                    .and("read_file", json!({ "path": steps.to_string() }))
            }
        });
        let mut client = world.session();
        client.prompt(TASK);
        let turn = client.prompt("Use tabs, please.");

        assert!(turn.text().ends_with("was summarised.\n\nDone"));
        let requests = world.model.requests();
        let [.., summary, after] = &requests[..] else { panic!() };
        assert!(summary.tools().is_empty() && summary.tokens() < 20_000);
        assert_has(&summary.last_user(), &[TASK, "step1 "]);
        let opening = after.user_messages().join("\n");
        assert_has(&opening, &[TASK, "The gist", "Find the callers", "Use tabs, please."]);
        assert_has(&after.raw, &[&format!("step{} ", requests.len() - 4)]);
        assert_lacks(&after.raw, &["step1 ", "opaque-seal"]);
        assert_eq!(after.system(), requests[0].system());
    }
}

#[test]
fn compact_takes_a_focus_starts_no_turn_and_outlives_a_restart() {
    let world = sized(200_000);
    let mut client = talked_through(&world);
    world.model.script([say("The gist"), say("OK")]);
    let turn = client.prompt("/compact the parser");
    assert_has(&turn.text(), &["The context went from"]);
    assert_has(&world.model.last().last_user(), &["Focus on: the parser"]);
    assert_eq!(world.model.requests().len(), 4);

    let (session, mut client) = (client.quit(), world.connect(json!({})));
    assert_has(&client.load(&session).text(), &["early", "middle", "late", "Compacted"]);
    client.prompt("Something new");
    let request = world.model.last();
    assert_has(&request.user_messages()[0], &["record of the past", TASK, "The gist"]);
    assert_lacks(&request.raw, &["early and", "latest request"]);
    assert_eq!(request.last_user(), "Something new");
    let listed = client.request("session/list", json!({}));
    assert_eq!(listed.result()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_failed_or_cancelled_summary_loses_nothing() {
    let (world, gate) = (sized(200_000), Gate::default());
    let mut client = talked_through(&world);
    for failed in [failure(400, "no"), say(""), say("The gi").finishing("length")] {
        world.model.script([failed]);
        assert_has(&client.prompt("/compact").text(), &["Compaction failed", "as it was"]);
    }
    world.model.script([say("The gi").waiting_at(&gate), say("OK")]);
    let pending = client.start("/compact");
    gate.wait_until_reached();
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    client.prompt("Still there?");
    assert_has(&world.model.last().raw, &["early", "middle", "late"]);
}

#[test]
fn a_summary_that_keeps_failing_is_not_tried_at_every_step() {
    let world = sized(20_000);
    world.model.script([say(&filler("answer", 60_000))]);
    world.model.respond(|request| match (is_summary(request), request.results().len()) {
        (true, _) => failure(400, "no"),
        (_, done @ 0..8) => read(&done.to_string()),
        _ => say("Done"),
    });
    let mut client = world.session();
    client.prompt(TASK);
    assert_has(&client.prompt("Go on").text(), &["nothing is lost", "Done"]);
    assert_eq!(world.model.requests().iter().filter(|request| is_summary(request)).count(), 1);
}

#[test]
fn a_summary_request_that_overflows_is_made_smaller() {
    let world = sized(8_192);
    let mut client = talked_through(&world);
    world.model.respond(|request| match request.tokens() {
        1_500.. => failure(400, "context_length_exceeded"),
        _ => say("The gist"),
    });
    assert_has(&client.prompt("/compact").text(), &["was summarised"]);
}

#[test]
fn the_providers_count_beats_the_estimate() {
    let world = sized(20_000);
    world.model.script([
        say(&filler("dense", 15_000)).using(2_000, 15_000),
        say("The gist"),
        say("OK"),
    ]);
    let mut client = world.session();
    client.prompt(TASK);
    assert_has(&client.prompt("Go on").text(), &["was summarised", "OK"]);
}

#[test]
fn a_client_that_knows_compaction_gets_it_as_such() {
    let world = sized(200_000);
    world.model.script([say(&filler("answer", 4_000)), say("The gist")]);
    let mut client = world.session_with(json!({ "session": { "compaction": {} } }));
    client.prompt(TASK);
    let turn = client.prompt("/compact");
    let updates = turn.updates("compaction_update");
    assert_eq!([&updates[0]["status"], &updates[1]["status"]], ["in_progress", "completed"]);
    assert_eq!(updates[1]["summary"][0]["text"], "The gist");
}
