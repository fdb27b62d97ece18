//! A write never loses text unseen.

use serde_json::json;

use crate::support::*;

#[test]
fn write_file_replaces_only_what_the_model_has_seen_whole() {
    let lines: String = (1..=2_100).map(|number| format!("{number}\n")).collect();
    let rest = call("read_file", json!({ "path": "a", "offset": 2_001 }));
    for (looks, refusal) in [
        (vec![], Some("have not read")),
        (vec![read("a")], Some("only part")),
        (vec![sh("head a")], Some("have not read")),
        (vec![sh("cat a"), sh("echo more >>a")], Some("changed since")),
        (vec![read("a"), rest], None),
        (vec![sh("cat a")], None),
        (vec![sh("cat >a <<EOF\nits own\nEOF")], None),
    ] {
        let world = World::new().mode("full_access");
        world.write("a", &lines);
        world.model.script(looks.into_iter().chain([write("a", "new\n"), say("Done")]));
        world.session().prompt("Go");
        assert_has(&world.model.last().last_result(), &[refusal.unwrap_or("Replaced")]);
        assert_eq!(world.read("a") == "new\n", refusal.is_none());
    }
}

#[test]
fn appending_needs_no_read() {
    let world = World::new().mode("auto");
    world.write("a", "one\r\n");
    world.result_of(call("write_file", json!({ "path": "a", "content": "two\n", "append": true })));
    assert_eq!(world.read("a"), "one\r\ntwo\r\n");
}

#[test]
fn a_call_without_a_model_replaces_an_unread_file() {
    let world = World::new().mode("auto");
    world.write("a", "one\r\ntwo\r\n");
    world.run(&["tools", "call", "write_file", r#"{"path":"a","content":"new"}"#], "");
    assert_eq!(world.read("a"), "new");
}

#[test]
fn text_that_stands_in_for_the_real_text_is_refused() {
    let world = World::new().mode("auto");
    let text = "def a():\n    return 3\n\ndef b():\n    return 5\n";
    world.write("a.py", text);
    let mut client = world.session();
    world.exchange(&mut client, read("a.py"));
    let elided = write("a.py", "def a():\n    return 4\n# ... rest of the file unchanged ...\n");
    assert_has(&world.exchange(&mut client, elided).1, &["Use patch"]);
    assert_has(
        &world.exchange(&mut client, patch("a.py", "    return 3", "2|    return 4")).1,
        &["line number"],
    );
    assert_eq!(world.read("a.py"), text);
}

#[test]
fn every_edit_that_two_sessions_report_is_in_the_file() {
    let world = World::new().mode("auto");
    let names = |session: char| (0..30).map(move |number| format!("{session}{number};"));
    world.write(
        "shared",
        names('a').chain(names('b')).map(|name| format!("old {name}\n")).collect::<String>(),
    );
    world.model.respond(move |request| {
        let session = request.user_messages()[0].chars().last().unwrap();
        match names(session).nth(request.results().len()) {
            Some(name) => patch("shared", &format!("old {name}"), &format!("new {name}")),
            None => say("Done"),
        }
    });
    let mut clients = [world.session(), world.session()];
    let pending = [clients[0].start("a"), clients[1].start("b")];
    let statuses = clients
        .iter_mut()
        .zip(pending)
        .flat_map(|(client, pending)| client.finish(pending).statuses());
    let reported = statuses.filter(|status| status == "completed").count();
    assert!(reported > 0, "{}", world.model.last().last_result());
    assert_eq!(world.read("shared").matches("new").count(), reported);
}

#[test]
fn a_buffer_that_a_command_wrote_under_stays_diverged() {
    let world = World::new().mode("full_access");
    let path = world.write("a", "one\ntwo\n");
    let mut client = world.session_with(capabilities("zed"));
    client.editor.buffers.insert(path.clone(), "one\ntwo\ntyped\n".into());
    world.exchange(&mut client, sh("sed s/one/1/ a >b && mv b a"));
    assert_has(&world.exchange(&mut client, read("a")).1, &["other, unsaved text"]);
    client.editor.buffers.insert(path.clone(), "one\ntwo\ntyped more\n".into());
    assert_has(&world.exchange(&mut client, patch("a", "two", "2")).1, &["save or reload"]);

    client.editor.buffers.remove(&path);
    world.exchange(&mut client, patch("a", "two", "2"));
    assert_eq!(world.read("a"), "1\n2\n");
}

#[test]
fn drafts_that_a_kill_left_behind_are_cleared() {
    let world = World::new().mode("full_access");
    for reply in [write("new", "x"), sh("touch other")] {
        let draft = world.write(".talaria-0123456789abcdef.tmp", "half");
        world.result_of(reply);
        assert!(!draft.exists());
    }
}

#[test]
fn a_commands_changes_are_shown_as_diffs_live_and_in_replay() {
    let world = World::new().mode("full_access");
    let path = world.write("a", "one\n");
    let mut client = world.session();
    let (turn, _) = world.exchange(&mut client, sh("echo two >a; echo new >b"));
    assert_has(
        &client.prompt("/diff").text(),
        &["The last turn changed 2 files (+2 -1):\n\n- `a` (+1 -1)\n- `b` created"],
    );
    let session = client.quit();
    let replay = world.connect(capabilities("zed")).load(&session);
    assert_has(&card_text(&replay.cards()[1]), &["`a``b`"]);
    for (card, place) in [(&turn.cards()[0], 0), (&replay.cards()[1], 1)] {
        assert_eq!(
            card["content"][place],
            json!({ "type": "diff", "path": path, "oldText": "one\n", "newText": "two\n" })
        );
        assert_eq!(card["locations"].as_array().unwrap().len(), 2);
    }
}
