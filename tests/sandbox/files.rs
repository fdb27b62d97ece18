//! What the sandbox's mounts hide, guard and keep apart.

use serde_json::json;

use super::isolated_world;
use crate::support::*;

const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm";

/// Runs `lines` from a script, so that only the sandbox can know what is tried.
fn run_script(world: &World, client: &mut Client, lines: &str) -> String {
    let script = world.root.join("try.sh");
    std::fs::write(&script, lines).unwrap();
    let (turn, result) = world.exchange(client, sh(&format!("bash {}", script.display())));
    assert!(turn.approvals().is_empty());
    result
}

fn repository(world: &World) {
    world.write("sub/a", "a\n");
    world.git(&["init", "-q"]);
    world.git(&["add", "."]);
    world.git(&["commit", "-qm", "first"]);
}

#[test]
fn a_hidden_file_looks_absent_and_its_folder_stays_writable() {
    let Some(world) = isolated_world() else { return };
    let world = world.config("sandbox.deny_read = ['.env', 'missing']");
    world.write(".env", "KEY=project-secret");
    world.write("../user/.npmrc", "token=home-secret");
    let lines = "cat .env ~/.npmrc; test -e .env || echo absent; echo x >.env; rm .env; touch new";
    let result = run_script(&world, &mut world.session(), lines);
    assert_eq!(result.matches("No such file").count(), 3, "{result}");
    assert_has(&result, &["absent", "hides credential files"]);
    assert!(world.exists("new") && world.read(".env") == "KEY=project-secret");
}

#[test]
fn a_hidden_file_stays_hidden_once_the_user_has_replaced_it() {
    let Some(world) = isolated_world() else { return };
    let world = world.config("sandbox.deny_read = ['.env']");
    let mut client = world.session();
    for _ in 0..3 {
        std::fs::rename(world.write("saved", "project-secret"), world.project.join(".env"))
            .unwrap();
        assert_lacks(&run_script(&world, &mut client, "cat .env"), &["project-secret"]);
    }
}

#[test]
fn deny_rules_hold_against_scripts() {
    let Some(world) = isolated_world() else { return };
    let world = world.config("permissions.deny = ['read(a/private/**)', 'write(a/kept)']");
    world.write("a/private/x", "forbidden");
    world.write("a/kept", "kept");
    let lines = "cat a/private/x; echo >a/kept; rm a/kept; mv a b; touch a/new";
    assert_lacks(&run_script(&world, &mut world.session(), lines), &["forbidden"]);
    assert!(world.read("a/kept") == "kept" && world.exists("a/new") && !world.exists("b"));
}

#[test]
fn the_checkpoints_stay_safe_in_a_session_around_talarias_home() {
    let Some(mut world) = isolated_world() else { return };
    world.project = world.root.clone();
    world.write("home/checkpoints/kept", "kept");
    let lines = "rm -rf home/checkpoints; mv home moved; echo >home/config.toml; touch new";
    run_script(&world, &mut world.session(), lines);
    assert!(world.exists("home/checkpoints/kept") && world.exists("new"));
    assert_has(&world.read("home/config.toml"), &["auto"]);
}

#[test]
fn hooks_config_and_editor_settings_are_read_only() {
    let Some(world) = isolated_world() else { return };
    world.write(".vscode/tasks.json", "{}");
    repository(&world);
    let config = world.read(".git/config");
    let lines = format!(
        "echo >.git/hooks/pre-commit; git config core.fsmonitor x; echo >.vscode/tasks.json
        mv .git moved; mv .vscode moved; touch b; {COMMIT} second && echo committed"
    );
    assert_has(
        &run_script(&world, &mut world.session(), &lines),
        &["committed", "outside_sandbox"],
    );
    assert!(!world.exists(".git/hooks/pre-commit") && !world.exists("moved"));
    assert_eq!((world.read(".git/config"), &*world.read(".vscode/tasks.json")), (config, "{}"));
}

#[test]
fn a_guarded_file_can_be_written_once_the_user_has_approved_that() {
    let Some(world) = isolated_world() else { return };
    world.write(".vscode/tasks.json", "{}");
    let (turn, _) = world.exchange(&mut world.session(), sh("echo new > .vscode/tasks.json"));
    assert_eq!((turn.approvals().len(), &*world.read(".vscode/tasks.json")), (1, "new\n"));
}

#[test]
fn the_user_is_told_of_settings_that_a_command_makes() {
    let Some(world) = isolated_world() else { return };
    world.write("make.sh", "mkdir .zed");
    let (turn, _) = world.exchange(&mut world.session(), sh("bash make.sh"));
    assert_has(&json!(turn.frames).to_string(), &["zed appeared while a command ran"]);
}

#[test]
fn a_command_cannot_leave_git_pointed_at_another_config() {
    let Some(world) = isolated_world() else { return };
    repository(&world);
    let result = run_script(&world, &mut world.session(), "echo ../elsewhere >.git/commondir");
    assert!(result.contains("exit code 0") && !world.exists(".git/commondir"), "{result}");
}

#[test]
fn git_commits_from_a_subfolder_and_from_a_worktree() {
    let Some(mut world) = isolated_world() else { return };
    repository(&world);
    world.git(&["worktree", "add", "-q", "../linked"]);
    let top = world.project.clone();
    for folder in [top.join("sub"), world.root.join("linked"), world.root.join("linked/sub")] {
        world.project = folder;
        let lines = format!(
            "echo $PWD >>b; {COMMIT} more && echo committed
            echo >{0}/.git/hooks/pre-commit; touch {0}/stray",
            top.display()
        );
        assert_has(&run_script(&world, &mut world.session(), &lines), &["committed"]);
    }
    assert!(!top.join(".git/hooks/pre-commit").exists() && !top.join("stray").exists());
}

#[test]
fn a_link_that_a_command_wrote_opens_no_other_repository() {
    let Some(world) = isolated_world() else { return };
    world.git(&["init", "-q", "../other"]);
    let mut client = world.session();
    run_script(&world, &mut client, "echo 'gitdir: ../other/.git' >.git");
    run_script(&world, &mut client, "touch ../other/.git/stray");
    assert!(world.exists(".git") && !world.exists("../other/.git/stray"));
}

#[test]
fn a_cache_is_read_and_filled_while_the_real_one_stays_as_it_was() {
    let Some(world) = isolated_world() else { return };
    world.write("../user/.cargo/registry/old", "real");
    world.write("../user/.cargo/bin/tool", "real");
    world.write("../user/.cargo/credentials.toml", "token");
    let lines = "cd ~/.cargo; cat registry/old credentials.toml; echo changed >registry/old
        echo added >registry/new; echo >bin/tool || echo no install";
    let mut client = world.session();
    let result = run_script(&world, &mut client, lines);
    assert_has(&result, &["real", "no install"]);
    assert_lacks(&result, &["token"]);
    assert_eq!(world.read("../user/.cargo/registry/old"), "real");
    assert!(!world.exists("../user/.cargo/registry/new"));

    for reply in [sh("cat ~/.cargo/registry/new"), read("~/.cargo/registry/new")] {
        let (turn, result) = world.exchange(&mut client, reply);
        assert!(turn.approvals().is_empty() && result.contains("added"), "{result}");
    }
    client.quit();
    assert_has(&run_script(&world, &mut world.session(), "cat ~/.cargo/registry/new"), &["added"]);
}

#[test]
fn two_sessions_fill_their_caches_at_once() {
    let Some(world) = isolated_world() else { return };
    let mut clients = [world.session(), world.session()];
    for round in ["one", "two"] {
        for client in &mut clients {
            let lines = format!("echo {round} >~/.cache/file && cat ~/.cache/file");
            assert_has(&run_script(&world, client, &lines), &[round, "exit code 0"]);
        }
    }
}

#[test]
fn the_mode_of_a_file_outside_cannot_be_changed() {
    let Some(world) = isolated_world() else { return };
    world.write("../user/notes", "");
    let result = run_script(&world, &mut world.session(), "chmod +x ~/notes 2>&1 | tail -1");
    assert_has(&result, &["Read-only file system", "exit code 0", "outside_sandbox"]);
}

#[test]
fn the_file_tools_read_unasked_what_the_sandbox_can_read() {
    let Some(world) = isolated_world() else { return };
    world.write("../user/lib/a.rs", "needle");
    world.write("../user/.aws/credentials", "needle secret");
    let mut client = world.session();
    for reply in
        [read("~/lib/a.rs"), call("search_files", json!({ "pattern": "needle", "path": "~" }))]
    {
        let (turn, result) = world.exchange(&mut client, reply);
        assert!(turn.approvals().is_empty() && result.contains("needle"), "{result}");
        assert_lacks(&result, &["secret"]);
    }
    assert_eq!(world.exchange(&mut client, read("~/.aws/credentials")).0.approvals().len(), 1);
}
