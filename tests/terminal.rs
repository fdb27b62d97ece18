//! The terminal tool.

use serde_json::json;

use crate::support::*;

#[test]
fn a_command_gets_plain_bash_no_input_and_no_keys() {
    let world = World::new()
        .with("SHELL", "/bin/false")
        .with("PAGER", "less")
        .with("TALARIA_API_KEY", "sk-model-key-123456");
    let hook = world.write(world.root.join("user/.bashrc"), "echo hooked");
    let world = world.with("BASH_ENV", hook.to_str().unwrap()).with("COPY", "sk-model-key-123456");
    let result = world.result_of(sh("cat; [[ -n $BASH_VERSION ]] && echo \"$PAGER ${TALARIA_API_KEY-unset} ${COPY-unset}\"; pwd >&2; exit 3"));
    assert_eq!(result, format!("cat unset unset\n{}\n[exit code 3]", world.project.display()));
}

#[test]
fn a_key_in_a_file_reaches_neither_the_model_nor_the_client_nor_the_disk() {
    let key = "sk-model-key-123456";
    let world = World::new()
        .with("TALARIA_API_KEY", key)
        .with("TALARIA_LOG", "trace")
        .config("[log]\nrequests = true");
    world.write("notes", format!("key={key}\n"));
    let mut client = world.session();
    world.exchange(
        &mut client,
        sh("cat notes")
            .and("read_file", json!({ "path": "notes" }))
            .and("search_files", json!({ "pattern": "key" })),
    );
    world.model.script([say("Noted")]);
    client.prompt(&format!("My key is {key}"));
    let frames = json!(client.frames).to_string();
    client.quit();
    assert_lacks(&[frames, world.model.last().raw, world.stored_text()].concat(), &[key]);
}

#[test]
fn signals_work_as_in_any_shell() {
    let world = World::new();
    assert_eq!(world.result_of(sh("yes | head -1; kill -TERM $$")), "y\n[killed by signal 15]");
}

#[test]
fn a_shell_that_cannot_start_is_reported() {
    let world = World::new();
    let shell = world.write("../bin/bash", "not a program");
    let world = world.with("PATH", shell.parent().unwrap().to_str().unwrap());
    assert_has(&world.result_of(sh("true")), &["did not start", "Permission denied"]);
}

#[cfg(unix)]
#[test]
fn a_timeout_kills_the_whole_group() {
    let world = World::new().config("[terminal]\ntimeout = 1");
    let result = world.result_of(sh("trap '' TERM; sleep 600 & echo $! >child; wait"));
    assert_has(&result, &["timed out after 1 s"]);
    // On a loaded machine the shell may not have come that far.
    if world.exists("child") {
        wait_until("the child to end", || !is_running(world.pid_in("child")));
    }
}

#[cfg(unix)]
#[test]
fn it_returns_when_the_shell_exits_and_leftovers_end_with_the_session() {
    let world = World::new();
    let mut client = world.session();
    assert_eq!(world.exchange(&mut client, sh("sleep 600 & echo $! >child")).1, "[exit code 0]");
    let child = world.pid_in("child");
    assert!(is_running(child));
    client.ask("session/close", json!({})).result();
    wait_until("the child to end", || !is_running(child));
}

#[test]
fn long_output_gives_head_and_tail_and_a_file_that_needs_no_approval() {
    let world = World::new();
    let mut client = world.session();
    let (_, result) =
        world.exchange(&mut client, sh("for i in $(seq 40000); do echo \"é$i\"; done"));
    assert!(result.len() <= 50_000 && result.starts_with("é1\n"));
    assert_has(&result, &["é40000\n"]);
    let path = result.split("whole output is in ").nth(1).unwrap().split(']').next().unwrap();
    let (turn, middle) = world.exchange(
        &mut client,
        call("read_file", json!({ "path": path, "offset": 20_000, "limit": 1 })),
    );
    assert!(turn.approvals().is_empty() && middle.starts_with("20000|é20000\n"));
}

#[test]
fn output_is_live_in_zeds_terminal_card_and_fenced_elsewhere() {
    for (offered, live, expected) in [
        (capabilities("zed"), "/_meta/terminal_output/data", "# early\n"),
        (json!({}), "/content/0/content/text", "```\n# early\n```"),
    ] {
        let world = World::new();
        world.model.script([
            sh("printf '\\033[1m# early\\n'; until [ -e go ]; do sleep 0.01; done"),
            say("Done"),
        ]);
        let mut client = world.session_with(offered.clone());
        let pending = client.start("Go");
        let shown = client.wait_for(|frame| frame["params"]["update"].pointer(live).is_some());
        assert_eq!(shown["params"]["update"].pointer(live).unwrap(), expected);
        world.write("go", "");
        let card = &client.finish(pending).cards()[0];
        assert_eq!(card["_meta"]["terminal_exit"]["exit_code"] == 0, offered != json!({}));
    }
}

#[test]
fn a_setting_runs_commands_in_the_clients_terminal() {
    let world = World::new().config("[terminal]\nuse_editor = true");
    world.model.script([sh("make all"), say("Done")]);
    let mut client = world.session_with(capabilities("acpx"));
    let pending = client.start("Go");
    let answers = [
        ("terminal/create", json!({ "terminalId": "t1" })),
        ("terminal/wait_for_exit", json!({ "exitCode": 2 })),
        ("terminal/output", json!({ "output": "no rule", "truncated": false })),
        ("terminal/release", json!({})),
    ];
    for (method, result) in answers {
        let request = client.wait_for_request(method);
        client.answer(&request, result);
    }
    let turn = client.finish(pending);
    assert_eq!(
        turn.requests("terminal/create")[0]["args"].as_array().unwrap().last().unwrap(),
        "make all"
    );
    assert_eq!(turn.cards()[0]["content"], json!([{ "type": "terminal", "terminalId": "t1" }]));
    assert_eq!(world.model.last().last_result(), "no rule\n[exit code 2]");
    // A client without terminals still gets its command run.
    assert_eq!(world.result_of(sh("echo $((1 + 1))")), "2\n[exit code 0]");
}
