//! Text and file names as users' machines really hold them.

use serde_json::json;

use crate::support::*;

/// Each text in an encoding that no mark announces.
fn unmarked_texts() -> [(Vec<u8>, &'static str); 4] {
    let japanese = "これはテストです。かならずにほんごでこたえてください。";
    let french = "Répondez toujours en français, s'il vous plaît.";
    [
        (["naïve café ".as_bytes(), b"\xe9"].concat(), "naïve café"),
        (encoding_rs::SHIFT_JIS.encode(japanese).0.into(), japanese),
        (encoding_rs::WINDOWS_1252.encode(french).0.into(), french),
        (french.encode_utf16().flat_map(u16::to_le_bytes).collect(), french),
    ]
}

#[test]
fn piped_text_is_decoded_as_a_file_is() {
    let world = World::new();
    world.model.respond(|_| say("Seen"));
    for (bytes, text) in unmarked_texts() {
        assert!(world.run(&["run"], bytes).status.success());
        assert_has(&world.model.last().last_user(), &[text]);
    }
}

#[test]
fn saved_instructions_and_commands_are_decoded_as_any_file_is() {
    let world = World::new();
    world.model.respond(|_| say("Seen"));
    for (bytes, text) in unmarked_texts() {
        world.write(".claude/rules/a.md", &bytes);
        world.write(".claude/commands/go.md", &bytes);
        world.session().prompt("/go");
        assert_has(&world.model.last().system(), &[text]);
        assert_has(&world.model.last().last_user(), &[text]);
    }
}

#[test]
fn a_no_break_space_in_the_settings_is_a_space_except_in_a_string() {
    let world = World::new().without(&["TALARIA_MODEL"]);
    let world = world
        .config("\u{a0}model\u{a0}=\u{a0}\"a\u{a0}b\"\u{3000}# it's\nmode\u{202f}= 'plan'\u{200b}");
    assert_has(&world.result_of(write("a", "a")), &["plan mode"]);
    assert_eq!(world.model.last().body["model"], "a\u{a0}b");
}

#[test]
fn curly_quotes_in_the_settings_are_named() {
    let output = World::new().config("mode = “plan”").run(&["run", "Hi"], "");
    assert_has(utf8(&output.stderr), &["config.toml:1", "curly quotes"]);
}

#[test]
fn a_header_that_refers_to_an_unset_variable_is_never_sent() {
    let world = World::new().config("providers.custom.headers.X-Team = '${TEAM}'");
    let output = world.run(&["run", "Hi"], "");
    assert_has(utf8(&output.stderr), &["X-Team refers to ${TEAM}, which is not set"]);
    assert!(!output.status.success());
    assert!(world.model.all_requests().is_empty());
}

#[test]
fn an_unset_variable_stops_only_its_own_server() {
    let world = World::new()
        .config("mcp_servers.db = { command = 'touch', args = ['started'], env.URL = '${DB_URL}' }")
        .config("providers.custom.headers.X-Team = '${TEAM:-none}'");
    let mut client = world.session();
    world.exchange(&mut client, sh("true"));
    assert_has(&client.prompt("/mcp").text(), &["${DB_URL}, which is not set"]);
    assert!(!world.exists("started"));
}

/// Other systems refuse such names.
#[cfg(target_os = "linux")]
mod names_that_are_not_utf8 {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;
    use std::path::Path;

    use super::*;

    const SHOWN: &str = "caf\u{fffd}";

    fn latin() -> &'static Path {
        Path::new(OsStr::from_bytes(b"caf\xe9"))
    }

    #[test]
    fn a_file_is_read_edited_replayed_and_undone_by_the_name_that_a_search_shows() {
        let world = World::new();
        let path = world.write(latin().join("a.txt"), "one\n");
        let shown = format!("{SHOWN}/a.txt");
        let mut client = world.session_with(capabilities("zed"));
        let search = call("search_files", json!({ "pattern": "one" }));
        assert_has(&world.exchange(&mut client, search).1, &[&shown]);
        assert_has(&world.exchange(&mut client, read(&shown)).1, &["one"]);
        let (turn, _) = world.exchange(&mut client, patch(&shown, "one", "two"));
        assert_eq!(turn.approvals()[0]["toolCall"]["content"][0]["newText"], "two\n");
        assert_eq!(world.read(&path), "two\n");

        let (mut client, replay) = world.reload(&client.quit());
        assert_eq!(replay.statuses(), ["completed"; 3]);
        client.prompt("/undo");
        assert_eq!(world.read(&path), "one\n");
    }

    #[test]
    fn a_command_attaches_a_file_by_the_name_that_is_shown() {
        let world = World::new();
        world.write(latin(), "INSIDE");
        world.write(".claude/commands/go.md", "Read @$1");
        world.model.script([say("Done")]);
        world.session().prompt(&format!("/go {SHOWN}"));
        assert_has(&world.model.last().last_user(), &["INSIDE"]);
    }

    #[test]
    fn a_links_target_is_read_and_watched() {
        let world = World::new();
        let target = world.write(latin(), "one\n");
        symlink(latin(), world.project.join("link")).unwrap();
        let mut client = world.session();
        assert_has(&world.exchange(&mut client, read("link")).1, &["one"]);
        world.write(target, "changed\n");
        assert_has(&world.exchange(&mut client, read("link")).1, &["changed"]);
    }

    #[test]
    fn a_session_in_such_a_folder_runs_and_is_found_again() {
        let mut world = World::new().mode("full_access");
        world.project = world.write(latin().join("AGENTS.md"), "Use tabs").parent().unwrap().into();
        world
            .model
            .script([write("a", "a").and("terminal", json!({ "command": "touch b" })), say("One")]);
        let output = world.run(&["run", "--json", "First"], "");
        assert!(output.status.success() && world.exists("a") && world.exists("b"), "{output:?}");

        world.model.script([say("Two")]);
        assert_eq!(utf8(&world.run(&["run", "--continue", "Second"], "").stdout), "Two\n");
        assert_has(&world.model.last().raw, &["First", "Use tabs"]);
        assert_has(utf8(&world.run(&["sessions", "list", "--json"], "").stdout), &[r"caf\ufffd"]);
        assert!(world.run(&["cron", "add", "every 1h", "Go"], "").status.success());
        assert_has(utf8(&world.run(&["cron", "list", "--json"], "").stdout), &["Go"]);
    }

    #[test]
    fn an_editor_can_open_such_a_folder_by_the_name_that_it_is_shown() {
        let world = World::new();
        world.write(latin().join("a"), "inside");
        let mut client = world.connect(json!({}));
        client.new_session(json!({ "cwd": world.project.join(SHOWN) }));
        client.editor.approve = Approve::Always;
        assert_has(&world.exchange(&mut client, sh("cat a; touch b")).1, &["inside"]);
        assert!(world.exchange(&mut client, sh("cat a; touch b")).0.approvals().is_empty());
        let listed = client.request("session/list", json!({}));
        assert_eq!(listed.result()["sessions"][0]["cwd"], json!(world.project.join(SHOWN)));
    }
}
