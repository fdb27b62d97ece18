//! Scheduled jobs: the commands, the tickers and the stored files.

mod tool;

use std::fs;
use std::process::{Child, Stdio};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

const JOBS_V1: &str = include_str!("fixtures/formats/jobs-v1.json");
const RUN_V1: &str = include_str!("fixtures/formats/job-run-v1.json");

/// All that the command printed, after it has exited with `code`.
#[track_caller]
fn cron(world: &World, args: &[&str], code: i32) -> String {
    let output = world.run(&[&["cron"], args].concat(), "");
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{args:?}: {text}");
    text
}

#[track_caller]
fn cron_json(world: &World, args: &[&str]) -> Value {
    let output = world.run(&[&["cron"], args, &["--json"]].concat(), "");
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn add(world: &World, args: &[&str]) -> String {
    let job = cron_json(world, &[&["add"], args].concat());
    job["id"].as_str().unwrap().to_owned()
}

fn edit_jobs(world: &World, edit: impl FnOnce(&mut Vec<Value>)) {
    let path = world.home.join("jobs.json");
    let mut file: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    edit(file["jobs"].as_array_mut().unwrap());
    fs::write(path, file.to_string()).unwrap();
}

/// As if no ticker had come for ten and a half days.
fn make_overdue(world: &World) {
    let due = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(252);
    edit_jobs(world, |jobs| jobs.iter_mut().for_each(|job| job["next_run"] = json!(due)));
}

fn spawn(world: &World, args: &[&str]) -> Child {
    let mut command = world.command(&[&["cron"], args].concat());
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn outcomes(world: &World) -> Vec<Value> {
    let runs = cron_json(world, &["log", "-n", "99"]);
    runs.as_array().unwrap().iter().map(|run| run["outcome"].clone()).collect()
}

#[test]
fn a_delayed_job_runs_once_in_its_folder_as_a_stored_session() {
    let world = World::new();
    world.write("sub/note.txt", "kept");
    world.model.script([
        say("Looking.").and("read_file", json!({ "path": "note.txt" })),
        say("It says \u{1b}[31mkept."),
    ]);
    add(&world, &["2h", "Not yet"]);
    assert_eq!(cron(&world, &["tick"], 0), "");
    let id = add(&world, &["1s", "Read the note", "--folder", "sub"]);
    wait_until("the job", || !cron(&world, &["tick"], 0).is_empty());
    assert_eq!(cron(&world, &["tick"], 0), "");

    assert_eq!(world.model.requests().len(), 2);
    assert_has(&world.model.last().last_result(), &["kept"]);
    let log = cron(&world, &["log", &id], 0);
    assert_has(&log, &[", ok", "It says"]);
    assert_lacks(&log, &["\u{1b}", "Looking"]);
    assert_has(&cron(&world, &["list"], 0), &["the job is done"]);
    assert_has(&cron(&world, &["resume", &id], 1), &["is done"]);
    let session = cron_json(&world, &["log"])[0]["session"].clone();
    let opening = json!({ "sessionId": session, "cwd": world.project.join("sub") });
    let replay = world.connect(json!({})).open("session/load", opening);
    assert_eq!(replay.chunks("user_message_chunk"), "Read the note");
}

#[test]
fn missed_runs_collapse_and_a_count_ends_a_job() {
    let world = World::new();
    world.model.respond(|_| say("Done."));
    add(&world, &["every 1d", "Sweep", "--repeat", "2"]);
    for runs in 1..=2 {
        make_overdue(&world);
        cron(&world, &["tick"], 0);
        cron(&world, &["tick"], 0);
        assert_eq!(world.model.requests().len(), runs);
        assert_eq!(cron_json(&world, &["list"])[0]["next_run"].is_null(), runs == 2);
    }
}

#[test]
fn jobs_are_paused_resumed_run_and_removed() {
    let world = World::new().with("TZ", "Asia/Tokyo");
    world.model.respond(|_| say("Done."));
    let id = add(&world, &["0 9 1 1 *", "Greet", "--name", "new year"]);
    assert_has(&cron(&world, &["list"], 0), &["(Asia/Tokyo)", "-01-01 09:00:00 JST"]);
    make_overdue(&world);
    cron(&world, &["pause", "new year"], 0);
    assert_eq!(cron(&world, &["tick"], 0), "");

    let before = fs::read(world.home.join("jobs.json")).unwrap();
    assert_has(&cron(&world, &["run", &id[..4]], 0), &["Done."]);
    assert_eq!(fs::read(world.home.join("jobs.json")).unwrap(), before);
    assert_eq!(cron_json(&world, &["resume", &id])["paused"], false);
    assert_eq!(cron(&world, &["tick"], 0), "");

    let twin = add(&world, &["1h", "Greet", "--name", "new year"]);
    assert_has(&cron(&world, &["remove", "new year"], 1), &[&id, &twin]);
    cron(&world, &["remove", &id], 0);
    assert_has(&cron(&world, &["run", &id], 1), &["there is no job"]);
    assert!(!world.home.join("cron").join(&id).exists());
}

#[test]
fn bad_input_names_its_cause_and_adds_nothing() {
    let world = World::new();
    let cases: [(&[&str], &str); 9] = [
        (&["soon", "Go"], "every 30m"),
        (&["0 0 30 2 *", "Go"], "no time that will ever come"),
        (&["2001-01-01T09:00", "Go"], "has passed"),
        (&["1h", " "], "prompt is empty"),
        (&["1h", "Go", "--tz", "Mars/Olympus"], "not a time zone"),
        (&["1h", "Go", "--folder", "absent"], "not a folder"),
        (&["1h", "Go", "--deliver", "telegram:me"], "telegram:123456"),
        (&["1h", "Go", "--timeout", "0s"], "a second or more"),
        (&["1h", "Go", "--mode", "wild"], "not a mode"),
    ];
    for (args, cause) in cases {
        assert_has(&cron(&world, &[&["add"], args].concat(), 2), &[cause]);
    }
    assert_eq!(cron_json(&world, &["list"]), json!([]));
}

#[test]
fn what_needs_approval_is_refused_and_reported_whatever_the_settings_become() {
    let world = World::new();
    let write =
        || [call("write_file", json!({ "path": "out.txt", "content": "x" })), say("Tried.")];
    let asking = add(&world, &["1h", "Write"]);
    let editing = add(&world, &["1h", "Write", "--mode", "accept_edits"]);
    let world = world.mode("full_access");

    world.model.script(write());
    assert_has(
        &cron(&world, &["run", &asking], 0),
        &["1 refused", "nobody could approve", "out.txt"],
    );
    assert!(!world.exists("out.txt"));
    world.model.script(write());
    assert_lacks(&cron(&world, &["run", &editing], 0), &["refused"]);
    assert!(world.exists("out.txt"));
}

#[test]
fn racing_processes_lose_no_job_and_run_each_once() {
    let world = World::new();
    world.model.respond(|_| say("Done."));
    let race = |commands: Vec<Child>| {
        for mut child in commands {
            assert!(child.wait().unwrap().success());
        }
    };
    let prompts: Vec<_> = (0..9).map(|number| format!("Task {number}")).collect();
    race(prompts.iter().map(|prompt| spawn(&world, &["add", "every 1d", prompt])).collect());
    for (round, tickers) in [(1, 6), (2, 1)] {
        make_overdue(&world);
        race((0..tickers).map(|_| spawn(&world, &["tick"])).collect());
        let requests = world.model.requests();
        for prompt in &prompts {
            let runs = requests.iter().filter(|it| it.last_user().contains(prompt));
            assert_eq!(runs.count(), round, "{prompt}");
        }
    }
    assert_eq!(outcomes(&world), ["ok"; 18]);
}

#[test]
fn a_run_is_not_overlapped_nor_repeated_after_a_kill() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("Early").waiting_at(&gate), say("Again")]);
    let id = add(&world, &["every 1d", "Sweep"]);
    make_overdue(&world);
    let mut ticker = spawn(&world, &["tick"]);
    gate.wait_until_reached();
    let claimed = fs::read(world.home.join("jobs.json")).unwrap();
    make_overdue(&world);
    assert_eq!(cron(&world, &["tick"], 0), "");
    assert_has(&cron(&world, &["run", &id], 1), &["is running now"]);
    assert_eq!(outcomes(&world), ["running"]);
    fs::write(world.home.join("jobs.json"), claimed).unwrap();

    ticker.kill().unwrap();
    ticker.wait().unwrap();
    assert_eq!(cron(&world, &["tick"], 0), "");
    assert_eq!(outcomes(&world), ["interrupted"]);
    make_overdue(&world);
    cron(&world, &["tick"], 0);
    assert_eq!(outcomes(&world), ["interrupted", "ok"]);
}

#[test]
fn a_kill_spares_the_jobs_that_had_not_started() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script((0..4).map(|_| say("Early").waiting_at(&gate)));
    world.model.respond(|_| say("Done."));
    (0..6).for_each(|_| drop(add(&world, &["1h", "Sweep"])));
    make_overdue(&world);
    let mut ticker = spawn(&world, &["tick"]);
    wait_until("four runs", || world.model.requests().len() == 4);
    ticker.kill().unwrap();
    ticker.wait().unwrap();
    cron(&world, &["tick"], 0);
    assert_eq!(outcomes(&world), [&["interrupted"; 4][..], &["ok"; 2]].concat());
    assert_eq!(world.model.requests().len(), 6);
}

#[test]
fn a_run_ends_at_its_timeout() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("Early").waiting_at(&gate)]);
    let id = add(&world, &["1h", "Stall", "--timeout", "1s"]);
    assert_has(&cron(&world, &["run", &id], 4), &["timed out", "stopped after 1s"]);
}

#[cfg(unix)]
#[test]
fn a_signal_cancels_the_run_and_its_command() {
    let world = World::new();
    world.model.script([call("terminal", json!({ "command": "echo $$ > pid; sleep 600" }))]);
    add(&world, &["1h", "Stall", "--mode", "full_access"]);
    make_overdue(&world);
    let mut ticker = spawn(&world, &["tick"]);
    let command = world.pid_in("pid");
    kill_process(Pid::from_child(&ticker), Signal::TERM).unwrap();
    assert_eq!(ticker.wait().unwrap().code(), Some(130));
    assert!(!is_running(command));
    assert_eq!(outcomes(&world), ["cancelled"]);
}

#[test]
fn a_job_removed_during_its_run_stays_removed() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([say("Early").waiting_at(&gate)]);
    let id = add(&world, &["every 1d", "Sweep"]);
    make_overdue(&world);
    let mut ticker = spawn(&world, &["tick"]);
    gate.wait_until_reached();
    cron(&world, &["remove", &id], 0);
    gate.open();
    assert!(ticker.wait().unwrap().success());
    assert_eq!(cron_json(&world, &["list"]), json!([]));
    assert!(!world.home.join("cron").join(&id).exists());
}

#[cfg(unix)]
#[test]
fn one_job_s_fault_is_logged_and_stops_no_other() {
    let world = World::new();
    world.model.respond(|_| say("Done."));
    world.write("moved/file", "");
    add(&world, &["0 9 * * *", "Lost zone"]);
    let moved = add(&world, &["1h", "Moved", "--folder", "moved"]);
    let unsent = add(&world, &["1h", "Unsent", "--deliver", "telegram:42"]);
    fs::remove_dir_all(world.project.join("moved")).unwrap();
    std::os::unix::fs::symlink(&world.root, world.project.join("moved")).unwrap();
    edit_jobs(&world, |jobs| jobs[0]["timezone"] = json!("Mars/Olympus"));
    make_overdue(&world);

    assert_has(&cron(&world, &["tick"], 1), &["cannot start", "Mars/Olympus"]);
    let log = cron(&world, &["log", &moved], 0);
    assert_has(&log, &["failed", "now leads to"]);
    assert_lacks(&log, &["session"]);
    assert_has(&cron(&world, &["log", &unsent], 0), &["Done.", "Not delivered:"]);
}

#[test]
fn keys_reach_neither_the_jobs_nor_the_log() {
    let key = "sk-cron-0123456789abcdef";
    let world = World::new().with("TALARIA_API_KEY", key);
    let refusal = json!({ "error": { "message": format!("{key} is wrong") } });
    world.model.script([say(&format!("It is {key}")), Reply::error(401, refusal)]);
    let id = add(&world, &["1h", &format!("Check {key}")]);
    let said = cron(&world, &["run", &id], 0) + &cron(&world, &["run", &id], 1);
    let stored = world.read(world.home.join("jobs.json")) + &cron(&world, &["log"], 0);
    assert_has(&stored, &["It is", "is wrong"]);
    assert_lacks(&(said + &stored), &[key]);
}

#[test]
fn the_first_format_opens_and_is_written_back_the_same() {
    let world = World::new();
    fs::write(world.home.join("jobs.json"), JOBS_V1).unwrap();
    world.write(world.home.join("cron/5f0c2a91/1.json"), RUN_V1);
    let run: Value = serde_json::from_str(RUN_V1).unwrap();
    assert_eq!(cron_json(&world, &["list"])[0]["last_run"], run["run"]);
    cron(&world, &["pause", "standup"], 0);
    assert_eq!(world.read(world.home.join("jobs.json")), JOBS_V1);
}

#[test]
fn a_newer_or_damaged_file_is_refused_untouched() {
    let world = World::new();
    for (text, cause) in [
        (r#"{"version": 2, "jobs": {}}"#.to_owned(), "update Talaria"),
        (JOBS_V1[..200].to_owned(), "damaged"),
        (JOBS_V1.replace("5f0c2a91", "../up"), "../up"),
        (JOBS_V1.replace("7b11d3e0", "5f0c2a91"), "repeated"),
        (JOBS_V1.replace("every 90m", "90m"), "not a schedule"),
        (JOBS_V1.replace("runs_left", "runs"), "unknown field"),
    ] {
        let path = world.write(world.home.join("jobs.json"), &text);
        for args in [&["add", "1h", "Go"][..], &["tick"], &["list"]] {
            assert_has(&cron(&world, args, 1), &["jobs.json", cause]);
        }
        assert_eq!(world.read(path), text);
    }
}
