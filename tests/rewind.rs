//! `/rewind`, and undos that are cut short.

use serde_json::json;

use crate::support::*;

const FILES: usize = 600;

#[test]
fn rewind_lists_the_turns_and_takes_files_and_conversation_back() {
    let world = World::new().mode("full_access");
    let mut client = world.session();
    for name in ["first", "second", "third"] {
        world.model.script([sh(&format!("echo {name} >>log; touch {name}")), say("Done")]);
        client.prompt(&format!("Make {name}"));
    }
    assert_has(
        &client.prompt("/rewind").text(),
        &["1. Make first (2 files)\n2. Make second", "3. Make third"],
    );
    for wrong in ["0", "4", "two"] {
        assert_has(&client.prompt(&format!("/rewind {wrong}")).text(), &["from 1 to 3"]);
    }

    assert_has(&client.prompt("/rewind 2").text(), &["Turns 2 to 3 are undone"]);
    assert_eq!((&*world.read("log"), world.exists("second")), ("first\n", false));
    client.prompt("/redo");
    assert_eq!(world.read("log"), "first\nsecond\nthird\n");
    client.prompt("/rewind 2");
    world.model.script([say("Done")]);
    client.prompt("Next");
    assert_eq!(world.model.last().user_messages(), ["Make first", "Next"]);
}

/// A session whose undo of a turn that changed every file was killed part-way.
fn killed_undo() -> (World, Client) {
    let world = World::new().mode("full_access");
    for number in 0..FILES {
        world.write(format!("{}/{number}", if number < FILES / 2 { "a" } else { "b" }), "old\n");
    }
    let mut client = world.session();
    world.exchange(&mut client, sh("for file in */*; do echo new >$file; done"));
    // The undo stops at the second folder for as long as that is locked.
    let lock = std::fs::File::open(world.project.join("b")).unwrap();
    lock.lock().unwrap();
    client.start("/undo");
    wait_until("half of the undo", || count(&world, "old\n") == FILES / 2);
    client.child.kill().unwrap();
    client.exit_status();
    lock.unlock().unwrap();
    let (client, _) = world.reload(&client.session);
    (world, client)
}

fn count(world: &World, text: &str) -> usize {
    let files =
        ["a", "b"].iter().flat_map(|folder| std::fs::read_dir(world.project.join(folder)).unwrap());
    files
        .filter(|file| {
            std::fs::read(file.as_ref().unwrap().path()).is_ok_and(|held| held == text.as_bytes())
        })
        .count()
}

#[test]
fn a_killed_undo_is_finished_by_the_next_and_then_redone_whole() {
    let (world, mut client) = killed_undo();
    assert_has(&client.prompt("/undo").text(), &["now complete", "and 570 more"]);
    assert_eq!(count(&world, "old\n"), FILES);
    client.prompt("/redo");
    assert_eq!(count(&world, "new\n"), FILES);
}

#[test]
fn a_killed_undo_is_taken_back_by_redo() {
    let (world, mut client) = killed_undo();
    assert_has(&client.prompt("/redo").text(), &["The turn is back"]);
    assert_eq!(count(&world, "new\n"), FILES);
    client.prompt("/undo");
    assert_eq!(count(&world, "old\n"), FILES);
}

#[test]
fn a_killed_undo_is_finished_before_the_next_prompt() {
    let (world, mut client) = killed_undo();
    world.model.script([say("Hello")]);
    client.prompt("Next");
    assert_eq!(
        (count(&world, "old\n"), world.model.last().user_messages()),
        (FILES, vec!["Next".to_owned()])
    );
}

#[cfg(unix)]
#[test]
fn an_undo_that_runs_out_of_space_can_be_finished_later() {
    let world = World::new().mode("full_access");
    world.write("a", "small");
    world.write("b", vec![b'x'; 3_000_000]);
    let mut client = world.session();
    world.exchange(&mut client, sh("rm a b"));
    let session = client.quit();

    let mut limited = std::process::Command::new("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 2000; exec \"$0\" acp",
        env!("CARGO_BIN_EXE_talaria"),
    ]);
    limited.env_clear().envs(&world.env);
    let mut client = Client::spawn(limited, &world.project);
    client.initialize(json!({}));
    client.load(&session);
    assert_has(&client.prompt("/undo").text(), &["stopped part-way", "Free some space"]);

    let (mut client, _) = world.reload(&client.quit());
    client.prompt("/undo");
    assert_eq!((&*world.read("a"), world.read("b").len()), ("small", 3_000_000));
}
