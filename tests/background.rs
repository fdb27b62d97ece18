//! Background jobs.

use serde_json::json;

use crate::support::*;

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.01; done";

fn start(world: &World, client: &mut Client, command: &str) -> String {
    let (_, result) =
        world.exchange(client, call("terminal", json!({ "command": command, "background": true })));
    id_in(&result)
}

fn id_in(result: &str) -> String {
    result[result.rfind("job_").unwrap()..][..10].to_owned()
}

fn process(action: &str, id: &str) -> Reply {
    call("process", json!({ "action": action, "id": id, "data": "hello\n" }))
}

#[test]
fn a_job_takes_input_with_approval_and_gives_each_output_once() {
    let world = World::new();
    let mut client = world.session();
    let id = start(&world, &mut client, "while read -r line; do echo \"got $line\"; done; exit 4");
    assert_has(
        &world.exchange(&mut client, process("list", "")).1,
        &[&id, "[running]", "while read"],
    );
    let (turn, written) = world.exchange(&mut client, process("write", &id));
    assert_has(&card_text(&turn.approvals()[0]["toolCall"]), &["hello"]);
    let [closed, waited] =
        ["close", "wait"].map(|action| world.exchange(&mut client, process(action, &id)).1);
    assert!(waited.ends_with("[exit code 4]"));
    assert_eq!([written, closed, waited].concat().matches("got hello").count(), 1);
    assert_eq!(world.exchange(&mut client, process("read", &id)).1, "[exit code 4]");
    assert_has(&world.exchange(&mut client, process("write", &id)).1, &["input is closed"]);
    assert_has(&world.exchange(&mut client, process("read", "job_x")).1, &["names no job"]);
}

#[test]
fn unread_output_is_bounded_and_keeps_its_end() {
    let world = World::new();
    let mut client = world.session();
    let id = start(&world, &mut client, &format!("echo up; {UNTIL_GO}; seq 500000"));
    world.write("go", "");
    let (_, result) = world.exchange(&mut client, process("wait", &id));
    assert!(result.len() <= 50_000 && result.ends_with("500000\n[exit code 0]"));
    assert_has(&result, &["earlier bytes were dropped"]);
}

#[cfg(unix)]
#[test]
fn jobs_outlive_a_wait_and_end_on_kill_or_with_the_session() {
    let world = World::new();
    let mut client = world.session();
    let ids = ["a", "b"]
        .map(|name| start(&world, &mut client, &format!("sleep 600 & echo $! >{name}; wait")));
    let [first, second] = ["a", "b"].map(|name| world.pid_in(name));
    let wait = call("process", json!({ "action": "wait", "id": ids[0], "timeout": 0.01 }));
    assert_eq!(world.exchange(&mut client, wait).1, "[running]");
    assert_eq!(world.exchange(&mut client, process("kill", &ids[0])).1, "[stopped]");
    wait_until("the first to end", || !is_running(first));
    assert!(is_running(second));
    client.ask("session/close", json!({})).result();
    wait_until("the second to end", || !is_running(second));
}

fn wait_for_line(id: &str, until: &str) -> Reply {
    call("process", json!({ "action": "wait", "id": id, "until": until }))
}

/// On a loaded machine a job's first moments can outlast the call that starts it.
fn until_quick_enough(world: &World, command: &str, is_wanted: impl Fn(&Turn, &str) -> bool) {
    let start = call("terminal", json!({ "command": command, "background": true }));
    wait_until("a start that is quick enough", || {
        let (turn, result) = world.exchange(&mut world.session(), start.clone());
        is_wanted(&turn, &result)
    });
}

#[test]
fn starting_a_job_returns_its_first_output() {
    until_quick_enough(&World::new(), "echo Listening; sleep 600", |_, result| {
        result.starts_with("Listening\nStarted in the background as job_")
    });
}

#[test]
fn a_job_that_dies_at_once_fails_the_call_that_started_it() {
    until_quick_enough(&World::new(), "echo no port; exit 2", |turn, result| {
        result.starts_with("no port\n")
            && result.contains("exit code 2")
            && turn.statuses() == ["failed"]
    });
}

#[test]
fn a_wait_ends_at_a_pattern_that_a_flood_has_pushed_out() {
    let world = World::new();
    let mut client = world.session();
    let script = "echo up; read -r; echo 'ready (42 ms)'; seq 100000; sleep 600";
    let id = start(&world, &mut client, script);
    assert_has(&world.exchange(&mut client, wait_for_line(&id, "^up$")).1, &["[running]"]);
    let too_soon = json!({ "action": "wait", "id": id, "until": "ready (", "timeout": 0.01 });
    assert_has(&world.exchange(&mut client, call("process", too_soon)).1, &["has not printed"]);
    let go = json!({ "action": "write", "id": id, "data": "\n", "until": "ready \\(\\d+" });
    let reply = call("process", go);
    assert_lacks(&world.exchange(&mut client, reply).1, &["has not printed"]);
}

#[test]
fn a_job_with_a_terminal_takes_keys_and_an_interrupt() {
    let world = World::new();
    let mut client = world.session();
    let script = "test -t 1 && read -rp 'Name? ' name && echo \"Hello, $name\" && sleep 600";
    let start = call("terminal", json!({ "command": script, "background": true, "pty": true }));
    let id = id_in(&world.exchange(&mut client, start).1);
    world.exchange(&mut client, wait_for_line(&id, "Name?"));
    let keys = |data, until| {
        call("process", json!({ "action": "write", "id": id, "data": data, "until": until }))
    };
    assert_has(&world.exchange(&mut client, keys("you\n", "Hello")).1, &["Hello, you"]);
    if cfg!(target_os = "linux") {
        assert_lacks(&world.exchange(&mut client, keys("\x03", "never")).1, &["running"]);
    }
}

#[test]
fn a_jobs_end_reaches_the_user_and_then_the_model_once() {
    let world = World::new();
    let mut client = world.session();
    let id = start(&world, &mut client, &format!("echo up; {UNTIL_GO}; echo crashed; exit 5"));
    world.write("go", "");
    let told = client.wait_for(|frame| frame.to_string().contains("has ended"));
    assert_has(&told.to_string(), &[&id, "exit code 5"]);
    world.exchange(&mut client, sh("true"));
    let heard = world.model.last().user_messages().concat();
    assert_eq!(heard.matches("has ended (exit code 5)").count(), 1);
    assert_has(&heard, &["crashed\n"]);
}

#[cfg(unix)]
#[test]
fn the_user_lists_and_stops_jobs_and_the_model_hears_of_it() {
    let world = World::new();
    let mut client = world.session();
    assert_has(&client.prompt("/jobs").text(), &["no background jobs"]);
    let id = start(&world, &mut client, "echo $$ >pid; echo up; sleep 600");
    let pid = world.pid_in("pid");
    assert_has(&client.prompt("/jobs").text(), &[&id, "sleep 600", "running"]);
    assert_has(&client.prompt("/jobs stop job_x").text(), &["No such job"]);
    assert_has(&client.prompt(&format!("/jobs stop {id}")).text(), &["Stopped", &id]);
    wait_until("the job to end", || !is_running(pid));
    world.exchange(&mut client, sh("true"));
    assert_has(&world.model.last().user_messages().concat(), &["stopped by the user"]);
}

#[test]
fn input_for_a_job_that_has_ended_is_refused_without_a_question() {
    let world = World::new();
    let mut client = world.session();
    let id = start(&world, &mut client, "echo up; sleep 600");
    world.exchange(&mut client, process("kill", &id));
    let (turn, result) = world.exchange(&mut client, process("write", &id));
    assert!(turn.approvals().is_empty() && result.contains("input is closed"));
}
