//! What Talaria stores stays within its bounds, and stays readable on a full or read-only home.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::*;

fn size_of(folder: &Path) -> u64 {
    let files = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    files
        .flat_map(|entry| entry.metadata())
        .filter(|file| file.is_file())
        .map(|file| file.len())
        .sum()
}

/// Runs `script` with a copy of the home on a disk of 16 MB, which only it can see. `$0` is the binary.
#[cfg(unix)]
fn on_small_disk(world: &World, script: &str) -> Option<String> {
    let run = |script: &str| {
        let setup = "mkdir -p ../disk && mount -t tmpfs -o size=16m none ../disk && cp -a ../home ../disk \
            && export TALARIA_HOME=$PWD/../disk/home";
        let mut command = Command::new("unshare");
        command.args([
            "-rm",
            "sh",
            "-ec",
            &format!("{setup}\n{script}"),
            env!("CARGO_BIN_EXE_talaria"),
        ]);
        command.current_dir(&world.project).env_clear().envs(&world.env).output().ok()
    };
    if !run("true").is_some_and(|probe| probe.status.success()) {
        say_skipped("no private mount can be made here");
        return None;
    }
    let output = run(script).unwrap();
    assert!(output.status.success(), "{output:?}");
    Some(format!("{}{}", utf8(&output.stdout), utf8(&output.stderr)))
}

#[cfg(unix)]
#[test]
fn a_checkpoint_never_takes_the_last_of_the_disk() {
    let world = World::new().mode("full_access");
    for number in 0..20 {
        world.write(format!("file{number}"), vec![number; 1_000_000]);
    }
    world.model.script([sh("touch made"), say("Done")]);
    let Some(output) = on_small_disk(&world, "$0 run Go; echo used $(du -sm ../disk)") else {
        return;
    };
    assert_has(&output, &["last of the disk's space", "used 1 "]);
}

#[cfg(unix)]
#[test]
fn sessions_are_read_and_pruned_on_a_full_home_and_read_on_a_read_only_one() {
    let world = World::new();
    let mut client = world.session();
    world.model.respond(|_| say("Hello there"));
    client.prompt("My prompt");
    let id = client.quit();
    let reads = format!("$0 sessions list; $0 sessions show {id}; $0 sessions export {id}");
    for (prepare, more) in [
        (
            "rm -f ../disk/home/index.db; cat /dev/zero >../disk/fill || true",
            "$0 doctor || true; $0 sessions prune --older-than 0; echo left $(ls ../disk/home/sessions).",
        ),
        ("mount -o remount,ro,bind ../disk", "echo 0 MB free, left ."),
    ] {
        let Some(output) = on_small_disk(&world, &format!("{prepare}\n{reads}; {more}")) else {
            return;
        };
        assert_has(&output, &["My prompt", "Hello there", "0 MB free", "left ."]);
    }
}

#[test]
fn the_store_keeps_to_its_limit_when_only_the_user_changes_files() {
    let world = World::new().config("[checkpoints]\nmax_store_mb = 3").mode("full_access");
    for round in 0..8 {
        world.write("data", vec![round; 1_000_000]);
        let mut client = world.session();
        world.exchange(&mut client, sh("sh -c true"));
        client.quit();
    }
    assert!((1_000_000..3 << 20).contains(&size_of(&world.home.join("checkpoints"))));
}

#[test]
fn kept_output_is_capped() {
    let world = World::new().mode("full_access");
    let mut client = world.session();
    for round in 0..3 {
        world.exchange(
            &mut client,
            sh(&format!("yes {round}{} | head -c 19000000", "x".repeat(500))),
        );
    }
    assert!((19_000_000..50_000_000).contains(&size_of(&world.home.join("outputs"))));
}

#[test]
fn recovered_copies_count_towards_the_cap() {
    let world = World::new().mode("full_access");
    let mut client = world.session();
    world.exchange(&mut client, sh("for n in 1 2 3 4; do yes $n | head -c 5000000 >made$n; done"));
    client.prompt("/undo");
    assert_has(&client.prompt("/recover").text(), &["made4", "Move out what you want to keep"]);
    assert!(size_of(&world.home.join("outputs")) >= 20_000_000);
    for round in 0..2 {
        let line = format!("{round}{}", "x".repeat(500));
        world.exchange(&mut client, sh(&format!("yes {line} | head -c 16000000")));
    }
    assert!((32_000_000..33_000_000).contains(&size_of(&world.home.join("outputs"))));
}

#[test]
fn a_session_grows_with_its_edits_and_not_with_the_file() {
    let world = World::new().mode("auto");
    world.write(
        "big",
        (0..6_000).map(|number| format!("line {number}: {}\n", "x".repeat(38))).collect::<String>(),
    );
    let edit = |number: usize| json!({ "path": "big", "old_string": format!("line {number}:"), "new_string": format!("row {number}:") });
    let mut client = world.session();
    world.exchange(
        &mut client,
        (1..20)
            .fold(call("patch", edit(0)), |reply, number| reply.and("patch", edit(number * 300))),
    );
    assert_eq!(world.read("big").matches("row").count(), 20);
    let session = client.quit();
    let replayed = json!(world.reload(&session).1.cards()).to_string().len();
    assert!(size_of(&world.home.join("sessions")) < 200_000 && replayed < 200_000, "{replayed}");
}
