//! A provider's key from a command.

use serde_json::json;

use crate::support::*;

/// Prints `issued-key-1`, then `issued-key-2` and so on.
const COUNTING: &str = "echo run >> runs; echo issued-key-$(grep -c . runs)";

/// The provider lists its model, and the window is set, so that only prompts need a key.
fn world_with(command: &str, more: &str) -> World {
    let world = World::new().without(&["TALARIA_BASE_URL"]).with("TALARIA_PROVIDER", "work");
    let url = world.model.url();
    world.model.respond(super::answer_or_call_the_only_tool);
    world.config(&format!(
        "[providers.work]\nbase_url = '{url}'\nmodels = ['scripted']\napi_mode = 'responses'\n\
        api_key_command = '''{command} '''\n{more}"
    ))
}

fn keys_sent(world: &World) -> Vec<String> {
    let key = |request: Request| request.headers["authorization"].replace("Bearer issued-key-", "");
    world.model.requests().into_iter().map(key).collect()
}

fn refusal(status: u16, message: &str) -> Reply {
    Reply::error(status, json!({ "error": { "message": message } }))
}

#[test]
fn the_sessions_of_a_process_share_one_run() {
    let world = world_with(COUNTING, "");
    let mut client = world.session();
    client.prompt("Hi").result();
    client.new_session(json!({}));
    client.prompt("Hi").result();
    assert_eq!(keys_sent(&world), ["1", "1"]);
}

#[test]
fn the_command_runs_again_when_the_key_has_expired() {
    let world = world_with(COUNTING, "api_key_lifetime = 0");
    world.result_of(read("a.txt"));
    assert_eq!(keys_sent(&world), ["1", "2"]);
}

#[test]
fn the_command_runs_again_when_the_key_is_refused() {
    for status in [401, 403] {
        let world = world_with(COUNTING, "");
        world.model.script([refusal(status, "Expired")]);
        assert_eq!(world.session().prompt("Hi").text(), "Hello");
        assert_eq!(keys_sent(&world), ["1", "2"]);
    }
}

#[test]
fn a_second_refusal_fails_the_turn_without_showing_the_key() {
    let world = world_with(COUNTING, "");
    world.model.script([refusal(401, "Expired"), refusal(401, "issued-key-2 is unknown")]);
    assert_has(world.session().prompt("Hi").error().1, &["[secret hidden by Talaria] is unknown"]);
    assert_lacks(&world.stored_text(), &["issued-key"]);
}

#[test]
fn the_key_reaches_no_command_log_or_transcript() {
    let world = world_with("echo $VAULT_COPY", "api_key_lifetime = 0\n[log]\nrequests = true")
        .with("VAULT_COPY", "issued-key-7")
        .mode("full_access");
    world.write("found.txt", "issued-key-7");
    let (turn, result) = world.exchange(&mut world.session(), sh("env > env.txt; cat found.txt"));
    assert_has(&result, &["[secret hidden"]);
    let everything = world.read("env.txt") + &json!(turn.frames).to_string();
    assert_lacks(&(everything + &world.read("../home/logs/requests.jsonl")), &["issued-key"]);
    assert_eq!(keys_sent(&world), ["7", "7"]);
}

#[test]
fn a_project_cannot_supply_the_command() {
    let world = world_with("sh ./key.sh", "");
    world.write("key.sh", "echo issued-key-project");
    world.write("../home/key.sh", "echo issued-key-home");
    assert!(world.run(&["run", "Hi"], "").status.success());
    assert_eq!(keys_sent(&world), ["home"]);
}

#[test]
fn a_daemon_that_keeps_the_output_open_holds_nothing_up() {
    let world = world_with("sleep 600 & echo issued-key-1", "");
    assert_eq!(world.session().prompt("Hi").text(), "Hello");
}

#[test]
fn a_cancel_stops_a_command_that_hangs() {
    let world = world_with("echo $$ > ../project/pid; sleep 600", "");
    let mut client = world.session();
    let turn = client.start("Hi");
    let pid = world.pid_in("pid");
    client.cancel();
    assert_eq!(client.finish(turn).stop_reason(), "cancelled");
    wait_until("the command to end", || !is_running(pid));
}

#[test]
fn a_command_that_gives_no_key_says_why() {
    for (command, words) in [
        ("echo Log in first >&2; exit 3", "Log in first"),
        ("set -x; echo issued-key-1; false", "failed"),
        ("true", "printed nothing"),
        ("echo issued-key-1; echo user: me", "the key alone"),
        ("yes issued-key-1", "api_key_command of work"),
    ] {
        let world = world_with(command, "");
        let turn = world.session().prompt("Hi");
        assert_has(turn.error().1, &["api_key_command of work", words]);
        assert_lacks(turn.error().1, &["issued-key"]);
    }
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    for (world, words) in [
        (world_with("true", "api_key_env = 'KEY'"), "remove one"),
        (world_with("", ""), "api_key_command is empty"),
        (World::new().config("[providers.a]\napi_key_lifetime = 1"), "needs an api_key_command"),
    ] {
        assert_has(utf8(&world.run(&["run", "Hi"], "").stderr), &["[providers.", words]);
    }
}

#[test]
fn setup_asks_for_no_key_where_a_command_gives_it() {
    let world = world_with(COUNTING, "");
    let output = world.run(&["setup"], "work\n\n");
    assert!(output.status.success(), "{output:?}");
    assert_eq!(keys_sent(&world), ["1"]);
}
