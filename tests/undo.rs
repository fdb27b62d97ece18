//! `/undo`, `/redo` and `/diff`.

use serde_json::json;

use crate::support::*;

#[test]
fn undo_reverts_edits_and_commands_after_a_restart_and_redo_brings_them_back() {
    let world = World::new();
    world.write("edited", "one\n");
    world.write("moved", "kept\n");
    world.model.script([
        say("Hello"),
        patch("edited", "one", "two"),
        sh("mkdir d; mv moved d/; echo three >>edited"),
        say("Changed"),
    ]);
    let mut client = world.session();
    client.prompt("First");
    client.prompt("Second");
    let (mut client, _) = world.reload(&client.quit());
    assert_has(&client.prompt("/diff").text(), &["-one", "+two", "+three", "d/moved"]);

    client.prompt("/undo");
    assert_eq!(
        (world.read("edited"), world.read("moved"), world.exists("d")),
        ("one\n".into(), "kept\n".into(), false)
    );
    let (mut client, replay) = world.reload(&client.quit());
    assert_lacks(&replay.chunks("user_message_chunk"), &["Second"]);
    assert_has(&replay.text(), &["undone"]);

    client.prompt("/redo");
    assert_eq!(
        (world.read("edited"), world.read("d/moved")),
        ("two\nthree\n".into(), "kept\n".into())
    );
    client.prompt("/undo");
    world.model.script([say("Hello")]);
    client.prompt("Third");
    assert_eq!(world.model.last().user_messages(), ["First", "Third"]);
    assert_has(&client.prompt("/redo").text(), &["nothing to redo"]);
}

#[test]
fn undo_spares_what_the_user_changed_between_steps_and_since() {
    let (world, gate) = (World::new().mode("full_access"), Gate::default());
    world.git(&["init", "-q"]);
    let git_files = || {
        ignore::WalkBuilder::new(world.project.join(".git")).standard_filters(false).build().count()
    };
    let before = git_files();
    world.model.script([
        sh("echo agent | tee a b"),
        sh("echo agent >c").waiting_at(&gate),
        say("Done"),
    ]);
    let mut client = world.session();
    let pending = client.start("Go");
    gate.wait_until_reached();
    world.write("between", "user\n");
    gate.open();
    client.finish(pending).result();
    world.write("b", "user\n");

    assert_has(&client.prompt("/undo").text(), &["Conflicts", "`b`"]);
    assert_eq!(
        ["a", "b", "c", "between"].map(|file| world.exists(file)),
        [false, true, false, true]
    );
    assert_eq!((world.read("b").as_str(), git_files()), ("user\n", before));
}

#[test]
fn steps_that_only_read_take_no_checkpoint() {
    let world = World::new();
    world.write("a", "a");
    world.result_of(sh("ls").and("read_file", json!({ "path": "a" })));
    assert!(!world.home.join("checkpoints").exists());
    world.result_of(sh("touch b"));
    assert!(world.home.join("checkpoints").exists());
}

#[cfg(unix)]
#[test]
fn undo_says_so_when_a_crash_hid_a_commands_changes() {
    let world = World::new().mode("full_access");
    world.model.script([sh("echo $$ >pid; sleep 600")]);
    let mut client = world.session();
    client.start("Go");
    world.pid_in("pid");
    let id = client.session.clone();
    drop(client);
    let (mut client, _) = world.reload(&id);
    assert_has(&client.prompt("/undo 2").text(), &["takes no argument"]);
    for command in ["/diff", "/undo"] {
        assert_has(&client.prompt(command).text(), &["may not be covered", "sleep 600"]);
    }
}

#[cfg(unix)]
#[test]
fn checkpoints_of_format_1_are_restored() {
    let world = World::new();
    let sample = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/formats/checkpoints-v1");
    let copy = |from: &str, to| world.write(to, std::fs::read(sample.join(from)).unwrap());
    let object = "objects/28/195eb4151890d04808c16ac07aa9a6b4690f6033ed06c4f7bc0ce8c4e0b14b";
    copy(object, world.home.join("checkpoints").join(object));
    let session =
        rusqlite::Connection::open(copy("sample.db", world.session_file("sample"))).unwrap();
    session
        .execute("UPDATE records SET body = replace(body, '/project', ?)", [world.project.to_str()])
        .unwrap();
    drop(session);
    let file = world.write("CHANGELOG.md", "# Changes\n");
    std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();

    let (mut client, _) = world.reload("sample");
    assert_has(&client.prompt("/usage").text(), &["Input tokens: 6000"]);
    client.prompt("/undo");
    assert_eq!(world.read("CHANGELOG.md"), "Old notes\n");
}

#[test]
fn the_sample_of_format_2_replays_and_finishes_its_undo() {
    let world = World::new();
    let sample = world.write(
        world.session_file("sample"),
        include_bytes!("fixtures/formats/session-v2/sample.db"),
    );
    let sql = "UPDATE records SET body = replace(body, '/project', ?)";
    rusqlite::Connection::open(sample).unwrap().execute(sql, [world.project.to_str()]).unwrap();
    world.write("made", "new\n");

    let (mut client, replay) = world.reload("sample");
    assert_eq!(replay.statuses(), ["completed"; 3]);
    assert_has(&client.prompt("/undo").text(), &["now complete", "Removed:\n\n- `made`"]);
    assert_has(&client.prompt("/diff").text(), &["`dev.db`: removed", "HEAD moved from `main"]);
    assert!(!world.exists("made"));
}
