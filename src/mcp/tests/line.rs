use serde_json::json;

use crate::mcp::line::parse;

/// In `line`, `V` stands for the version field. `expected` is part of the message, if there is one.
#[track_caller]
fn check(line: &str, expected: Option<&str>) {
    let message = parse(line.replace('V', r#""jsonrpc":"2.0""#).as_bytes());
    match (message, expected) {
        (Some(message), Some(part)) => super::assert_has(&json!(message).to_string(), part),
        (message, _) => assert_eq!(message.is_some(), expected.is_some(), "{message:?}"),
    }
}

#[test]
fn answers_are_found_behind_junk() {
    check("\u{feff}{V,\"id\":1,\"result\":7}\r\n", Some(r#""result":7"#));
    check(r#"{"a":{}} ... { V,"id":1,"result":7}"#, Some(r#""result":7"#));
    check(r#"{V,"id":1,"result":7,"error":null}"#, Some(r#""result":7"#));
    check(r#"{V,"id":1,"result":{}}"#, Some(r#""result":{}"#));
}

#[test]
fn logs_and_echoes_are_not_messages() {
    check(r#"{"level":30,"id":1,"result":"ok"}"#, None);
    check(r#"got {V,"id":1,"method":"tools/call"}"#, None);
    check(r#"got {V,"id":1,"result":{"roots":[]}}"#, None);
    check(r#"got {V,"id":1,"error":{"code":-32601,"message":""}}"#, None);
}

#[test]
fn a_flawed_answer_fails_its_request() {
    check(r#"{V,"id":1,"error":"boom"}"#, Some("boom"));
    let deep = format!("{{V,\"id\":1,\"result\":{}{}}}", "[".repeat(9999), "]".repeat(9999));
    check(&deep, Some("unreadable JSON"));
}
