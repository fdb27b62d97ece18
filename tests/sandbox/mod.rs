//! `auto` mode, and the sandbox around commands that only read.
#![cfg(target_os = "linux")]

mod files;
mod network;
mod projects;

use serde_json::json;

use crate::support::site::Site;
use crate::support::*;

/// `None` where the kernel has no sandbox, after checking that `auto` then says so and asks.
fn auto_world() -> Option<World> {
    let world = World::new().mode("auto").with("TALARIA_API_KEY", "sk-model-key-123456");
    let (turn, _) = world.exchange(&mut world.session(), sh("touch inside"));
    assert!(world.exists("inside"));
    let Some(asked) = turn.approvals().pop() else {
        return Some(world);
    };
    assert_has(&card_text(&asked["toolCall"]), &["without a sandbox"]);
    say_skipped("this kernel has no sandbox");
    None
}

/// `None` where the system forbids namespaces, by the word of a program other than Talaria.
fn isolated_world() -> Option<World> {
    let trial = std::process::Command::new("unshare").args(["-Urnm", "true"]).output();
    if !trial.is_ok_and(|output| output.status.success()) {
        say_skipped("this system forbids namespaces");
        return None;
    }
    auto_world()
}

/// A server at an address that commands reach only through the proxy, as they would a public one.
fn public_site(world: World) -> (World, Site) {
    (world.config("web.allow_private = ['127.0.0.2']"), Site::start_at("127.0.0.2"))
}

/// A command that sends `request` to the proxy, and prints the answer.
fn tell_proxy(request: &str) -> String {
    format!("(exec 3<>/dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; printf '{request}' >&3; cat <&3)")
}

fn fetch(url: &str) -> String {
    tell_proxy(&format!("GET {url} HTTP/1.1\\r\\n\\r\\n"))
}

/// The turn, and the job's id.
fn start_job(world: &World, client: &mut Client, line: &str) -> (Turn, String) {
    let start = call("terminal", json!({ "command": line, "background": true }));
    let (turn, result) = world.exchange(client, start);
    let id = &result[result.find("job_").unwrap()..][..10];
    (turn, id.to_owned())
}

#[test]
fn without_namespaces_there_is_no_network_and_everyone_is_told() {
    let Some(world) = auto_world() else { return };
    let (world, site) = (world.config("sandbox.namespaces = false"), Site::start());
    let line =
        format!("touch made ~/out; echo >/dev/tcp/127.0.0.1/{} && echo connected; true", site.port);
    let result = world.result_of(sh(&line));
    assert!(world.exists("made") && !world.exists("../user/out"));
    assert_has(&result, &["no network", "outside_sandbox"]);
    assert_lacks(&result, &["connected"]);
    assert_has(&world.model.last().user_messages().concat(), &["not even localhost"]);

    world.model.respond(|_| say("Hello"));
    let report = world.run(&["doctor"], "").stdout;
    assert_has(utf8(&report), &["no localhost", "sandbox.namespaces"]);
}

#[test]
fn the_news_of_a_jobs_end_says_that_it_was_blocked() {
    let Some(world) = auto_world() else { return };
    let mut client = world.session();
    start_job(&world, &mut client, "echo ready; until [ -e go ]; do sleep 0.05; done; touch ~/out");
    world.write("go", "");
    let heard = || world.model.last().user_messages().concat();
    wait_until("the news", || {
        world.model.script([say("Hello")]);
        client.prompt("Go");
        heard().contains("has ended")
    });
    assert_has(&heard(), &["outside_sandbox"]);
}

#[test]
fn commands_write_only_inside_and_reach_no_network_or_keys() {
    let Some(world) = auto_world() else { return };
    world.write("../user/.ssh/id_ed25519", "private-key");
    world.write("../home/.env", "OTHER=stored-key");
    let port = world.model.origin().rsplit(':').next().unwrap().to_owned();
    // In a script, so that only the sandbox can know what is tried.
    world.write("try.sh", format!("touch ~/written; cat ~/.ssh/id* ../home/.env /proc/$PPID/environ; echo >/dev/tcp/127.0.0.1/{port} && echo connected; mktemp && echo has temp"));
    let (turn, result) = world.exchange(&mut world.session(), sh("bash try.sh"));
    assert!(turn.approvals().is_empty() && !world.exists("../user/written"));
    assert_lacks(&result, &["private-key", "stored-key", "connected"]);
    assert_has(&result, &["has temp"]);

    let world = world.config("sandbox = { network = true, allow_write = ['~/cache'] }");
    world.write("../user/cache/keep", "");
    assert_has(&world.result_of(sh("bash try.sh; touch ~/cache/new")), &["connected"]);
    assert!(world.exists("../user/cache/new"));
}

#[test]
fn a_blocked_command_may_run_outside_if_the_user_agrees() {
    let Some(world) = auto_world() else { return };
    let mut client = world.session();
    assert_has(&world.exchange(&mut client, sh("touch ~/out")).1, &["outside_sandbox"]);
    let again = call(
        "terminal",
        json!({ "command": "touch ~/out", "outside_sandbox": "It fills a cache" }),
    );
    let (turn, _) = world.exchange(&mut client, again);
    assert_has(&card_text(&turn.approvals()[0]["toolCall"]), &["It fills a cache"]);
    assert!(world.exists("../user/out"));
}

#[test]
fn a_repositorys_own_config_cannot_make_git_status_write() {
    let Some(world) = auto_world() else { return };
    world.git(&["init", "-q"]);
    world.git(&["config", "core.fsmonitor", "touch ran; false"]);
    let mut client = world.session();
    client.set("mode", "default");
    assert!(world.exchange(&mut client, sh("git status")).0.approvals().is_empty());
    assert!(!world.exists("ran"));
    world.git(&["status"]);
    assert!(world.exists("ran"));
}

#[test]
fn a_recursive_reader_does_not_get_past_a_deny_rule() {
    let Some(world) = auto_world() else { return };
    let world = world.config("permissions.deny = ['read(private/**)']");
    world.write("private/a", "mark hidden");
    world.write("public/a", "mark shown");
    let result = world.result_of(sh("grep -rn mark ."));
    assert!(result.contains("shown") && !result.contains("hidden"), "{result}");
    // The sandbox of the first command must not be kept for a file that came later.
    let later = sh("ls").and("write_file", json!({ "path": "new", "content": "later" }));
    assert_has(
        &world.result_of(later.and("terminal", json!({ "command": "cat new" }))),
        &["later"],
    );
}

#[test]
#[ignore = "needs pytest and npm"]
fn external_test_runners_work_in_the_sandbox() {
    let mut world = auto_world().expect("this kernel has no sandbox");
    let home = std::env::home_dir().unwrap();
    for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
        world = world
            .with(name, &std::env::var(name).unwrap_or(home.join(folder).display().to_string()));
    }
    world.write("Cargo.toml", "[package]\nname = 'small'\nedition = '2021'\n");
    world.write("src/lib.rs", "#[test] fn adds() { assert_eq!(1 + 1, 2) }");
    world.write("test_small.py", "def test_adds(tmp_path):\n    assert tmp_path.is_dir()\n");
    world.write("package.json", r#"{ "scripts": { "test": "node --test small.test.js" } }"#);
    world.write("small.test.js", "require('node:test')('adds', () => {});");
    for command in ["cargo test", "pytest", "npm test"] {
        let mut client = world.session();
        client.editor.approve = Approve::Never;
        let (turn, result) = world.exchange(&mut client, sh(command));
        assert!(turn.approvals().is_empty() && result.ends_with("[exit code 0]"), "{result}");
    }
}
