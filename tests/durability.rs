//! Nothing is lost: kills, several processes, damage and a full disk.

use std::process::Command;

use serde_json::json;

use crate::support::*;

/// Each turn is three steps that write a file, and then an answer.
fn working_world() -> World {
    let world = World::new().mode("accept_edits").with("TALARIA_CONTEXT_WINDOW", "10000000");
    world.model.respond(|request| {
        let prompt = request.last_user();
        let name = prompt.lines().last().unwrap();
        match request.results_this_turn() {
            3 => say(&format!("Finished {name}.")),
            step => write(&format!("{name}/{step}"), name),
        }
    });
    world
}

fn finished_calls(frames: &[serde_json::Value]) -> Vec<String> {
    let updates = frames.iter().map(|frame| &frame["params"]["update"]);
    updates
        .filter(|update| update["status"] == "completed")
        .map(|update| update["toolCallId"].to_string())
        .collect()
}

#[test]
fn two_hundred_kills_at_random_moments_lose_no_finished_step() {
    let mut seed: u64 = 0x7a1a_21a5;
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % limit
    };
    for round in 0..50 {
        let world = working_world();
        let mut client = world.session();
        let (id, mut finished) = (client.session.clone(), Vec::new());
        // A kill before the first prompt is stored would rightly leave no session.
        let first = (round % 2 == 0).then(|| client.prompt(&format!("first{round}")));
        finished.extend(finished_calls(&first.map(|turn| turn.frames).unwrap_or_default()));
        for kill in 0..4 {
            let prompt = format!("turn{round}x{kill}");
            client.start(&prompt);
            if round % 2 == 1 && kill == 0 {
                client.wait_for_update("session_info_update");
            }
            // The moment is a number of frames, and then up to two milliseconds.
            for _ in 0..below(14) {
                if client.read().is_some_and(|frame| frame.get("result").is_some()) {
                    break;
                }
            }
            std::thread::sleep(std::time::Duration::from_micros(below(2_000)));
            client.child.kill().unwrap();
            while client.read_unless_cut().is_some() {}
            finished.extend(finished_calls(&client.frames));
            let was_sent =
                world.model.requests().iter().any(|request| request.last_user().ends_with(&prompt));

            let replay;
            (client, replay) = world.reload(&id);
            let replayed = finished_calls(&replay.frames);
            assert!(finished.iter().all(|call| replayed.contains(call)), "{prompt}");
            assert!(!was_sent || replay.chunks("user_message_chunk").contains(&prompt), "{prompt}");
        }
        assert_eq!(client.prompt(&format!("last{round}")).text(), format!("Finished last{round}."));
    }
}

#[test]
fn eight_processes_share_one_home() {
    let world = working_world();
    std::thread::scope(|scope| {
        for process in 0..8 {
            let world = &world;
            scope.spawn(move || {
                let mut client = world.connect(json!({}));
                for session in 0..3 {
                    client.new_session(json!({}));
                    assert_eq!(
                        client.prompt(&format!("p{process}s{session}")).statuses(),
                        ["completed"; 3]
                    );
                    let listed = client.request("session/list", json!({})).result().to_string();
                    assert_has(&listed, &[&client.session]);
                }
                client.quit();
            });
        }
    });
    let listed = world.connect(json!({})).request("session/list", json!({}));
    assert_eq!(listed.result()["sessions"].as_array().unwrap().len(), 24);
}

#[test]
fn two_hundred_sessions_run_at_once() {
    let (world, gate) = (World::new(), Gate::default());
    let held = gate.clone();
    world.model.respond(move |request| say(&request.last_user()).waiting_at(&held));
    let mut client = world.connect(json!({}));
    let sessions: Vec<_> = (0..200)
        .map(|_| client.new_session(json!({})).result()["sessionId"].as_str().unwrap().to_owned())
        .collect();
    let start = |session: &String| {
        client.session.clone_from(session);
        client.start(session)
    };
    let pending: Vec<_> = sessions.iter().map(start).collect();
    for _ in 0..200 {
        let frame = client
            .wait_for(|frame| frame["params"]["update"]["sessionUpdate"] == "agent_message_chunk");
        assert_eq!(frame["params"]["update"]["content"]["text"], frame["params"]["sessionId"]);
    }
    gate.open();
    assert!(pending.into_iter().all(|prompt| client.finish(prompt).stop_reason() == "end_turn"));
}

#[test]
fn one_process_runs_a_turn_and_an_idle_one_picks_it_up() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("One"), say("Two").waiting_at(&gate), say("Three")]);
    let mut editor = world.session();
    editor.prompt("First");
    let (mut other, _) = world.reload(&editor.session);
    let pending = other.start("Second");
    gate.wait_until_reached();
    assert_has(editor.prompt("Too soon").error().1, &["Another Talaria process"]);
    gate.open();
    other.finish(pending).result();
    editor.prompt("Third").result();
    assert_eq!(world.model.last().user_messages(), ["First", "Second", "Third"]);
}

#[test]
fn a_damaged_or_newer_file_is_refused_untouched_and_alone() {
    let world = World::new();
    world.model.respond(|_| say("Hello"));
    let [damaged, newer, sound] = [(); 3].map(|()| {
        let mut client = world.session();
        client.prompt("Hi");
        client.quit()
    });
    std::fs::write(
        world.session_file(&damaged),
        "not a database, but long enough to look at".repeat(99),
    )
    .unwrap();
    rusqlite::Connection::open(world.session_file(&newer))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    std::fs::remove_file(world.home.join("index.db")).unwrap();
    let mut client = world.connect(json!({}));
    for (id, cause) in [(&damaged, "is damaged"), (&newer, "newer Talaria")] {
        let before = std::fs::read(world.session_file(id)).unwrap();
        assert_has(client.load(id).error().1, &[cause]);
        assert_has(&client.request("session/list", json!({})).result().to_string(), &[&sound]);
        assert_eq!(std::fs::read(world.session_file(id)).unwrap(), before);
    }
    assert_eq!(client.load(&sound).text(), "Hello");
}

#[cfg(unix)]
#[test]
fn a_full_disk_is_a_clear_error_and_earlier_history_stays_whole() {
    let world = World::new().with("TALARIA_CONTEXT_WINDOW", "10000000");
    world.model.script([say("Small"), say(&"x".repeat(2_000_000)), say("Recovered")]);
    let mut limited = Command::new("sh");
    limited
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 1000; exec \"$0\" acp",
            env!("CARGO_BIN_EXE_talaria"),
        ])
        .env_clear()
        .envs(&world.env);
    let mut client = Client::spawn(limited, &world.project);
    client.initialize(json!({}));
    client.new_session(json!({}));
    client.prompt("One").result();
    assert_has(client.prompt("Two").error().1, &["free some disk space"]);
    assert_eq!(client.prompt("Three").text(), "Recovered");
    assert_eq!(world.reload(&client.session).1.text(), "SmallRecovered");
}

#[test]
fn a_home_that_cannot_be_written_is_a_clear_error() {
    let world = World::new();
    world.write(world.home.join("sessions"), "in the way");
    assert_has(world.session().prompt("Hi").error().1, &["sessions", "TALARIA_HOME"]);
}
