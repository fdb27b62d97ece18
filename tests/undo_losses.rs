//! An undo never destroys: what it cannot bring back, it protects and names.

use crate::support::*;

const HUGE: &str = "head -c 1100000 /dev/zero";

/// A project that ignores `*.txt` and `build`, and keeps no copy of a file over 1 MB.
fn world() -> World {
    let world = World::new().config("[checkpoints]\nmax_file_mb = 1").mode("full_access");
    world.write(".gitignore", "*.txt\nbuild\n");
    world.write("notes.txt", "only copy\n");
    world.write("README", "read me\n");
    world
}

/// Runs each command as a call of one turn, and undoes that.
fn undo_after(world: &World, commands: &[&str]) -> String {
    world.model.script(commands.iter().map(|command| sh(command)).chain([say("Done")]));
    let mut client = world.session();
    client.prompt("Go");
    client.prompt("/undo").text()
}

#[test]
fn the_archive_of_a_huge_file_stays() {
    let world = world();
    world.write("data.csv", vec![b'x'; 1_100_000]);
    let reply = undo_after(&world, &["gzip data.csv"]);
    assert!(world.exists("data.csv.gz"));
    assert_has(&reply, &["`data.csv.gz`: it may hold the only copy of `data.csv`"]);
    assert_has(&reply, &["`data.csv`: removed"]);
    assert_lacks(&reply, &["Restored", "Removed", "`data.csv`: it"]);
}

#[test]
fn whatever_may_hold_an_ignored_file_stays() {
    for (commands, holder) in [
        (&["mv notes.txt NOTES.md && sed -i s/x/y/ NOTES.md"][..], "NOTES.md"),
        (&["cat notes.txt >>README", "rm notes.txt"], "README"),
        (&["cp notes.txt backup", "echo >notes.txt"], "backup"),
        (&["cp notes.txt notes.old && sed -i s/only/some/ notes.txt"], "notes.old"),
        (&["mv notes.txt moved", "cat moved >again; rm moved"], "again"),
    ] {
        let world = world();
        let reply = undo_after(&world, commands);
        let holders = [holder, "moved"].into_iter().filter(|name| world.exists(name));
        assert_has(&holders.map(|name| world.read(name)).collect::<String>(), &["only copy"]);
        assert_has(&reply, &["left alone"]);
    }
}

#[test]
fn what_came_from_outside_or_from_a_nested_repository_stays() {
    let world = world();
    world.write("../user/report", "only copy\n");
    assert_has(&undo_after(&world, &["cat ~/report >here; rm ~/report"]), &["`here`: it may hold"]);

    world.git(&["init", "-q", "nested"]);
    world.write("nested/file", "x");
    undo_after(&world, &["mv nested renamed"]);
    assert!(world.exists("renamed/.git") && world.exists("renamed/file"));
    undo_after(&world, &["tar cf repository renamed && rm -rf renamed"]);
    assert!(world.exists("repository"));
}

#[test]
fn a_loss_still_counts_once_its_own_turn_is_undone() {
    let world = world();
    let mut client = world.session();
    world.exchange(&mut client, sh("cp notes.txt copy"));
    world.exchange(&mut client, sh("rm notes.txt"));
    assert_has(&client.prompt("/undo").text(), &["Not covered", "`notes.txt`: removed"]);
    client.prompt("/undo");
    assert_eq!(world.read("copy"), "only copy\n");
}

#[test]
fn clearing_build_output_and_scratch_files_holds_nothing_back() {
    let world = world();
    world.write("build/out", "built");
    world.model.script([
        write("script.txt", "mine"),
        sh(&format!("echo x >scratch.txt; {HUGE} >../user/big")),
        sh("rm -r build script.txt scratch.txt ../user/big; echo more >>README; echo new >made"),
        say("Done"),
    ]);
    let mut client = world.session();
    client.prompt("Go");
    assert_has(
        &client.prompt("/undo").text(),
        &["Restored:\n\n- `README`", "Removed:\n\n- `made`", "`build`: removed"],
    );
}

#[test]
fn what_an_undo_removed_is_recovered_after_later_prompts() {
    let world = world();
    let mut client = world.session();
    world.exchange(&mut client, sh("mkdir d; echo work >d/made; echo more >>README"));
    assert_has(&client.prompt("/undo").text(), &["/recover"]);
    world.exchange(&mut client, sh("echo later >other"));
    client.prompt("/undo");
    let (mut client, _) = world.reload(&client.quit());
    assert_has(&client.prompt("/recover").text(), &["`other`", "`/recover 2`"]);
    let reply = client.prompt("/recover 2").text();
    let folder = std::path::Path::new(reply.split('`').nth(1).unwrap());
    assert_eq!(
        [world.read(folder.join("d/made")), world.read(folder.join("README"))],
        ["work\n", "read me\nmore\n"]
    );
    assert_has(&client.prompt("/recover 3").text(), &["from 1 to 2"]);
}

#[cfg(unix)]
#[test]
fn another_sessions_work_during_a_command_is_spared() {
    for other in [write("feature.py", "theirs"), sh("python3 -V || true; echo theirs >feature.py")]
    {
        let world = world();
        world.write(
            "slow.sh",
            "echo $$ >../pid; until [ -e ../go ]; do sleep 0.02; done; echo mine >mine",
        );
        world.model.script([sh("sh slow.sh"), other, say("Done"), say("Done")]);
        let mut slow = world.session();
        let pending = slow.start("Go");
        world.pid_in("../pid");
        world.session().prompt("Go");
        world.write("../go", "");
        slow.finish(pending).result();
        assert_has(&slow.prompt("/undo").text(), &["another session", "`feature.py`"]);
        assert_eq!((world.exists("feature.py"), world.exists("mine")), (true, false));
    }
}

#[test]
fn a_move_of_head_is_named_with_a_way_back_that_works() {
    for command in [
        "git checkout -q feature",
        "echo new >file; git -c user.name=t -c user.email=t@t.invalid commit -qam x",
    ] {
        let world = world();
        world.git(&["init", "-q", "-b", "main"]);
        for (text, step) in
            [("main\n", ["checkout", "-qb", "feature"]), ("feature\n", ["checkout", "-q", "main"])]
        {
            world.write("file", text);
            world.git(&["add", "."]);
            world.git(&["commit", "-qm", "work"]);
            world.git(&step);
        }
        world.git(&["pack-refs", "--all"]);
        let reply = undo_after(&world, &[command]);
        assert_has(&reply, &["HEAD has moved", "`main at "]);
        let way_back = reply.rsplit('`').nth(1).unwrap();
        let check =
            format!("{way_back}; echo; git status --short --branch; git log --oneline | wc -l");
        assert_has(&world.result_of(sh(&check)).replace(' ', ""), &["\n##main\n1\n"]);
        assert_eq!(world.read("file"), "main\n");
    }
}

#[test]
fn a_turn_without_a_checkpoint_says_so_and_the_next_is_covered_again() {
    let world = World::new().config("[checkpoints]\nmax_store_mb = 1").mode("full_access");
    for name in ["bulk/a", "bulk/b", "one", "two"] {
        world.write(name, vec![b'x'; if name.contains('/') { 700_000 } else { 1 }]);
    }
    let mut client = world.session();
    world.exchange(&mut client, sh("rm one"));
    for command in ["/diff", "/undo"] {
        let reply = client.prompt(command).text();
        assert_has(&reply, &["no checkpoint", "too big"]);
        assert_lacks(&reply, &["changed no files"]);
    }
    world.write(".ignore", "bulk\n");
    world.exchange(&mut client, sh("rm two"));
    client.prompt("/undo");
    assert!(world.exists("two"));
}
