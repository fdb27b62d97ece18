//! Background jobs.

use serde_json::json;

use crate::support::*;

fn start(world: &World, client: &mut Client, command: &str) -> String {
    let (_, result) =
        world.exchange(client, call("terminal", json!({ "command": command, "background": true })));
    result.rsplit(' ').next().unwrap().trim_end_matches('.').to_owned()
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
    let id = start(&world, &mut client, "seq 500000");
    let (_, result) = world.exchange(&mut client, process("wait", &id));
    assert!(result.len() <= 50_000 && result.ends_with("500000\n[exit code 0]"));
    assert_has(&result, &["earlier bytes were dropped"]);
}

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
