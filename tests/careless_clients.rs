//! Answers that break the protocol, and sessions that are opened long before they are used.

use serde_json::json;

use crate::support::*;

/// Whether the file was written, once `answer` has been given to its approval. `ID` stands for the id.
fn is_written_after(answer: &str) -> bool {
    let world = World::new();
    world.model.script([write("a", "a"), say("Done")]);
    let mut client = world.session();
    client.editor.approve = Approve::Later;
    let pending = client.start("Go");
    let id = client.wait_for_request("session/request_permission")["id"].to_string();
    client.write_raw(format!("{}\n", answer.replace("ID", &id)).as_bytes());
    assert_eq!(client.finish(pending).stop_reason(), "end_turn");
    world.exists("a")
}

#[test]
fn a_malformed_answer_ends_the_wait_and_allows_nothing() {
    for answer in [
        r#"{"jsonrpc":"2.0","id":ID}"#,
        r#"{"jsonrpc":"2.0","id":ID,"error":null}"#,
        r#"{"jsonrpc":"2.0","id":ID,"result":{"outcome":{"outcome":"selected"}}}"#,
        r#"{"jsonrpc":"2.0","id":ID,"result":{"outcome":"#,
    ] {
        assert!(!is_written_after(answer), "{answer}");
    }
}

#[test]
fn an_answer_whose_id_has_become_a_string_counts() {
    let answer =
        r#"{"id":"ID","result":{"outcome":{"outcome":"selected","optionId":"allow_once"}}}"#;
    assert!(is_written_after(answer));
}

/// acpx opens a session in one process, and prompts in the next.
#[test]
fn a_session_with_no_prompt_is_resumed_with_its_choices() {
    let world = World::new();
    let mut first = world.session_with(capabilities("acpx"));
    first.set("mode", "accept_edits");
    let id = first.session.clone();
    drop(first);

    let (mut client, loaded) = world.reload(&id);
    assert_eq!(loaded.result()["modes"]["currentModeId"], "accept_edits");
    assert!(world.exchange(&mut client, write("a", "a")).0.approvals().is_empty());
}

#[test]
fn a_session_with_no_prompt_is_not_listed() {
    let world = World::new();
    assert_eq!(world.session().request("session/list", json!({})).result()["sessions"], json!([]));
}

#[test]
fn a_session_with_no_prompt_stays_deleted() {
    let world = World::new();
    let mut client = world.session();
    client.ask("session/delete", json!({})).result();
    let id = client.session.clone();
    assert_eq!(client.load(&id).error().0, -32002);
}
