//! What the shell is given, and how its output reads.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

/// As an editor from the desktop starts the agent, with a tool that only `.bashrc` puts on PATH.
fn bare_world(more_of_bashrc: &str) -> World {
    let world = World::new().with("PATH", "/usr/bin:/bin").with("SHELL", "/bin/bash");
    let tool = world.write("../user/tools/cargo", "#!/bin/sh\necho cargo of the profile");
    std::fs::set_permissions(tool, std::fs::Permissions::from_mode(0o755)).unwrap();
    let start = "case $- in *i*) ;; *) return ;; esac\necho Welcome\nexport PATH=~/tools:$PATH";
    world.write("../user/.bashrc", format!("{start}\n{more_of_bashrc}\n"));
    world
}

/// On a loaded machine the first commands may come before the variables do.
fn session_with_login(world: &World) -> Client {
    let mut client = world.session();
    wait_until("the login variables", || {
        world.exchange(&mut client, sh("cargo --version")).1.starts_with("cargo of the profile")
    });
    client
}

#[test]
fn a_bare_environment_gains_login_variables_but_no_aliases_or_functions() {
    let bashrc = "export A=profile B=profile; alias ls=false; pwd() { false; }; export -f pwd";
    let world = bare_world(bashrc).with("B", "editor");
    let mut client = session_with_login(&world);
    let (_, result) = world.exchange(&mut client, sh("echo $A $B; type -t ls pwd"));
    assert_eq!(result, "profile editor\nfile\nbuiltin\n[exit code 0]");
}

#[test]
fn no_configured_secret_comes_in_with_the_login_variables() {
    let key = "sk-model-key-123456";
    let bashrc = format!("export COPY=x{key} OPENAI_API_KEY=sk-other-key-654321");
    let world = bare_world(&bashrc).with("TALARIA_API_KEY", key);
    let mut client = session_with_login(&world);
    let (_, result) = world.exchange(&mut client, sh("echo ${COPY-unset} ${OPENAI_API_KEY-unset}"));
    assert_eq!(result, "unset unset\n[exit code 0]");
}

#[test]
fn login_variables_can_be_switched_off() {
    let world = bare_world("touch ~/ran").config("terminal.login_variables = false");
    assert_lacks(&world.result_of(sh("echo $PATH")), &["tools"]);
    assert!(!world.exists("../user/ran"));
}

#[test]
fn a_profile_that_hangs_stops_no_command_and_is_named_when_one_is_missing() {
    let world = bare_world("sleep 600");
    assert_has(&world.result_of(sh("no-such-program")), &["exit code 127", "login shell"]);
}

#[test]
fn a_command_of_any_length_runs_with_no_input() {
    let world = World::new();
    let body = "é $HOME `x` \\\n".repeat(30_000);
    let result = world.result_of(sh(&format!("cat > big <<'EOF'\n{body}EOF\ncat; exit 3")));
    assert_eq!(result, "[exit code 3]");
    assert_eq!(world.read("big"), body);
}

#[test]
fn a_progress_bar_reaches_the_model_as_its_last_frame() {
    let bar = "for i in $(seq 3000); do printf '\\r\\033[K%s of 3000' $i; done; printf '\\n\\033]oops\\nerror'";
    assert_eq!(World::new().result_of(sh(bar)), "3000 of 3000\n]oops\nerror\n[exit code 0]");
}

#[test]
fn a_foreground_command_can_have_a_terminal() {
    let command = "test -t 0 && test -t 1 && cat && echo terminal";
    let result =
        World::new().result_of(call("terminal", json!({ "command": command, "pty": true })));
    assert_eq!(result, "terminal\n[exit code 0]");
}
