//! However the process ends, its turn is stored and its children stop.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// Its child ignores TERM and, where we can follow, has a process group of its own.
const STUBBORN: &str = match cfg!(target_os = "linux") {
    true => "set -m; trap '' TERM; sleep 600 & echo $! >child; wait",
    false => "trap '' TERM; sleep 600 & echo $! >child; wait",
};

#[test]
fn a_signal_cancels_stores_and_stops_every_child() {
    for signal in [Signal::TERM, Signal::INT, Signal::KILL] {
        let world = World::new();
        world.model.script([sh(STUBBORN)]);
        let mut client = world.connect(json!({}));
        client.new_session(json!({ "mcpServers": [world.mcp_server("rough", "plain")] }));
        let pending = client.start("Wait");
        client.wait_for(|frame| frame["params"]["update"]["status"] == "in_progress");
        let children = [world.pid_in("child"), world.mcp_pid()];
        client.signal(signal);
        if signal != Signal::KILL {
            assert_eq!(client.finish(pending).stop_reason(), "cancelled");
            assert!(client.exit_status().success());
        }
        wait_until("the children to end", || !children.into_iter().any(is_running));
        let (_, replay) = world.reload(&client.session);
        assert_eq!(replay.chunks("user_message_chunk"), "Wait");
        assert_eq!(replay.statuses(), ["failed"]);
    }
}

#[test]
fn a_hang_up_is_noticed_with_nothing_to_write() {
    let world = World::new().mode("full_access");
    world.model.script([sh(STUBBORN)]);
    let mut command = world.command(&["acp"]);
    command
        .current_dir(&world.project)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut agent = command.spawn().unwrap();
    let (mut stdin, stdout) = (agent.stdin.take().unwrap(), agent.stdout.take().unwrap());
    stdin.write_all(include_bytes!("../protocol/scripts/ask.jsonl")).unwrap();
    let mut lines = BufReader::new(stdout).lines();
    lines.find(|line| line.as_ref().unwrap().contains("in_progress")).unwrap().unwrap();
    let child = world.pid_in("child");
    drop(lines);
    wait_until("the agent to exit", || agent.try_wait().unwrap().is_some());
    assert!(agent.wait().unwrap().success());
    wait_until("its child to end", || !is_running(child));
    assert_has(&world.stored_text(), &["interrupted by the user"]);
}
