//! `[language_servers]`, on a small server of our own and on real ones.

use crate::support::*;

const NEW_ERRORS: &str = "new errors after your edit:\n";

/// The server finds an error in each line that has `bad` in it.
fn with_server(keys: &str) -> World {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/language_server.sh");
    let table = format!(
        "[language_servers.toy]\ncommand = 'bash'\nargs = ['{script}']\nextensions = ['.toy']\n{keys}"
    );
    World::new().config(&table).mode("full_access")
}

/// Takes turns until the model has heard `wanted`, in a result or a reminder. Returns all it heard.
fn heard(world: &World, client: &mut Client, wanted: &str) -> String {
    let so_far = || {
        let request = world.model.last();
        [request.results(), request.user_messages()].concat().join("\n")
    };
    wait_until(wanted, || {
        if so_far().contains(wanted) {
            return true;
        }
        world.model.script([say("Waiting")]);
        assert_lacks(&client.prompt("Go on").text(), &["language server"]);
        std::thread::sleep(std::time::Duration::from_millis(100));
        false
    });
    so_far()
}

fn starts(world: &World) -> usize {
    world.read("started").lines().count()
}

#[test]
fn only_new_errors_are_told_and_only_once() {
    let world = with_server("");
    world.write("a.toy", "bad old\n");
    let mut client = world.session();
    world.exchange(&mut client, patch("a.toy", "bad old", "bad new\nbad old"));
    heard(&world, &mut client, "a.toy:1: bad new");
    world.exchange(&mut client, patch("a.toy", "bad old", "bad old\nbad last"));
    let all = heard(&world, &mut client, "a.toy:3: bad last");
    assert_eq!((all.matches("bad new").count(), all.matches("bad old").count()), (1, 0));
}

#[test]
fn a_slow_servers_errors_come_as_a_reminder() {
    let world = with_server("");
    world.write("hold", "");
    let mut client = world.session();
    assert_lacks(&world.exchange(&mut client, write("a.toy", "bad\n")).1, &[NEW_ERRORS]);
    std::fs::remove_file(world.project.join("hold")).unwrap();
    heard(&world, &mut client, NEW_ERRORS);
    assert_has(&world.model.last().last_user(), &["<reminder>", "a.toy:1: bad"]);
}

#[test]
fn an_error_that_was_mended_before_it_was_told_is_not_told() {
    let world = with_server("");
    world.write("hold", "");
    let mut client = world.session();
    world.exchange(&mut client, write("a.toy", "bad first\n"));
    world.exchange(&mut client, patch("a.toy", "first", "second"));
    std::fs::remove_file(world.project.join("hold")).unwrap();
    assert_lacks(&heard(&world, &mut client, "bad second"), &["bad first"]);
}

#[test]
fn two_sessions_share_one_server_and_hear_only_their_own_errors() {
    let world = with_server("");
    let mut client = world.session();
    world.exchange(&mut client, write("a.toy", "bad one\n"));
    client.new_session(serde_json::json!({}));
    world.exchange(&mut client, write("sub/b.toy", "bad two\n"));
    assert_lacks(&heard(&world, &mut client, "sub/b.toy:1: bad two"), &["bad one"]);
    assert_eq!(starts(&world), 1);
}

#[cfg(unix)]
#[test]
fn an_idle_server_is_stopped_and_started_again_when_needed() {
    let world = with_server("idle_timeout = 0.05");
    let mut client = world.session();
    world.exchange(&mut client, write("a.toy", "good\n"));
    let server = world.pid_in("started");
    wait_until("the server to end", || !is_running(server));
    world.exchange(&mut client, patch("a.toy", "good", "bad"));
    heard(&world, &mut client, "a.toy:1: bad");
    assert_eq!(starts(&world), 2);
}

#[cfg(unix)]
#[test]
fn a_fifth_server_stops_the_first() {
    let world = with_server("");
    let mut client = world.session();
    let servers = Vec::from_iter((0..5).map(|number| {
        world.git(&["init", &format!("r{number}")]);
        world.exchange(&mut client, write(&format!("r{number}/a.toy"), "good\n"));
        world.pid_in(&format!("r{number}/started"))
    }));
    wait_until("the first server to end", || !is_running(servers[0]));
    assert!(servers[1..].iter().all(|server| is_running(*server)));
}

#[test]
fn a_server_cannot_write_outside_the_project() {
    let world = with_server("");
    let auto = World::new().mode("auto");
    if !auto.exchange(&mut auto.session(), sh("touch a")).0.approvals().is_empty() {
        return say_skipped("this machine has no sandbox");
    }
    let mut client = world.session();
    world.exchange(&mut client, write("a.toy", "bad\n"));
    heard(&world, &mut client, NEW_ERRORS);
    assert!(!world.home.join("escaped").exists());

    let world = with_server("sandbox = false");
    let mut client = world.session();
    world.exchange(&mut client, write("a.toy", "bad\n"));
    heard(&world, &mut client, NEW_ERRORS);
    assert!(world.home.join("escaped").exists());
}

#[test]
fn the_user_hears_of_a_server_that_is_missing_or_fails() {
    for (command, expected) in
        [("no-such-server", "is not on PATH"), ("false", "ended (exit code 1)")]
    {
        let table = format!("[language_servers.x]\ncommand = '{command}'\nextensions = ['x']");
        let world = World::new().config(&table).mode("full_access");
        let mut client = world.session();
        let mut told = world.exchange(&mut client, write("a.x", "text\n")).0.text();
        wait_until("the warning", || {
            world.model.script([say("Waiting")]);
            told += &client.prompt("Go on").text();
            told.contains(expected)
        });
        assert_eq!(world.read("a.x"), "text\n");
    }
}

/// `old_error` is in the file already, and the edit adds a line before it that names `fresh_name`.
fn check_real_server(table: &str, file: &str, old_error: &str, new_error: &str) {
    let world = World::new().config(table).mode("full_access");
    world.write(file, format!("{old_error}\n"));
    let mut client = world.session();
    world.exchange(&mut client, patch(file, old_error, &format!("{new_error}\n{old_error}")));
    let all = heard(&world, &mut client, NEW_ERRORS);
    assert_has(&all, &[&format!("{file}:1: "), "fresh_name"]);
    assert_lacks(&all, &["stale_name"]);
}

#[test]
#[ignore = "needs ty"]
fn external_ty_is_found_on_path_and_reports_a_new_error() {
    check_real_server("[language_servers]", "a.py", "print(stale_name)", "print(fresh_name)");
}

#[test]
#[ignore = "needs ruff"]
fn external_ruff_reports_a_new_error() {
    check_real_server("[language_servers.ruff]", "a.py", "print(stale_name)", "print(fresh_name)");
}

#[test]
#[ignore = "needs TypeScript 7"]
fn external_typescript_reports_a_new_error() {
    let table = "[language_servers.typescript]";
    check_real_server(
        table,
        "a.ts",
        "export const a = stale_name;",
        "export const b = fresh_name;",
    );
}
