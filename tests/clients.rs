//! A whole turn from clients that others wrote.

use std::process::Command;

use crate::support::*;

const TALARIA: &str = env!("CARGO_BIN_EXE_talaria");

fn check_turn(program: &str, args: &[&str]) {
    let world = World::new();
    world.write("a.txt", "one\n");
    world.model.script([
        read("a.txt").thinking("Hm."),
        patch("a.txt", "one", "two"),
        sh("cp a.txt b.txt"),
        say("Finished"),
    ]);
    let output = Command::new(program)
        .args(args)
        .current_dir(&world.project)
        .env_clear()
        .envs(&world.env)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(utf8(&output.stdout).matches(r#""status":"completed""#).count(), 3, "{output:?}");
    assert_has(utf8(&output.stdout), &["Finished", "end_turn"]);
    assert_eq!(world.read("b.txt"), "two\n");
}

#[test]
#[ignore = "needs the npm packages in tests/external"]
fn external_the_typescript_sdk_runs_a_turn() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/external/sdk_client.mjs");
    check_turn("node", &[script, TALARIA, "Go"]);
}

#[test]
#[ignore = "needs the npm packages in tests/external"]
fn external_acpx_runs_a_turn() {
    let agent = format!("'{TALARIA}' acp");
    check_turn("acpx", &["--agent", &agent, "--approve-all", "--format", "json", "exec", "Go"]);
}
