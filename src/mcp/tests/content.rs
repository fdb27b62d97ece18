use serde_json::json;

use crate::mcp::content::parts;
use crate::message::Part;

#[track_caller]
fn check(result: &str, expected: &str) {
    let show = |part: &Part| match part {
        Part::Text { text } => text.clone(),
        Part::Image(image) => format!("<{} {}>", image.mime_type, image.data),
    };
    let shown = match parts(&serde_json::from_str(result).unwrap()) {
        Ok(parts) => parts.iter().map(show).collect::<Vec<_>>().join("|"),
        Err(error) => format!("error: {error}"),
    };
    assert_eq!(shown, expected);
}

#[test]
fn every_kind_of_block_is_shown_or_named() {
    let resource = |resource| json!({"type": "resource", "resource": resource});
    for (block, expected) in [
        (json!({"type": "text", "text": "hi"}), "hi"),
        (json!("bare"), "bare"),
        (json!({"type": "image", "mimeType": "image/gif", "data": "AA\nAA"}), "<image/gif AAAA>"),
        (json!({"type": "image", "data": "data:image/png;base64,AAAA"}), "<image/png AAAA>"),
        (
            json!({"type": "audio", "mimeType": "audio/wav", "data": "AAA="}),
            "[2 bytes of audio/wav cannot be shown]",
        ),
        (json!({"type": "resource_link", "uri": "a:b", "name": "B"}), "[Link: a:b, B]"),
        (resource(json!({"uri": "a:b", "text": "hi"})), "[Resource a:b]\nhi"),
        (resource(json!({"uri": "a:b", "blob": "aGk="})), "[Resource a:b]\nhi"),
        (
            resource(json!({"uri": "a:b", "blob": "AAAA"})),
            "[3 bytes of binary (a:b) cannot be shown]",
        ),
        (resource(json!({"mimeType": "image/png", "blob": "AAAA"})), "<image/png AAAA>"),
        (json!({"type": "new", "x": 1}), r#"{"type":"new","x":1}"#),
    ] {
        check(&json!({"content": [block]}).to_string(), expected);
    }
}

#[test]
fn structured_content_appears_once() {
    check(r#"{"structuredContent":{"a":1}}"#, r#"{"a":1}"#);
    check(r#"{"content":["{ \"a\": 1 }"],"structuredContent":{"a":1}}"#, r#"{ "a": 1 }"#);
    check(r#"{"content":["hi"],"structuredContent":{"result":"hi"}}"#, "hi");
    check(r#"{"content":["1 row"],"structuredContent":{"a":1}}"#, r#"1 row|{"a":1}"#);
}

#[test]
fn empty_odd_and_failed_results_still_say_something() {
    for empty in ["null", "{}", r#"{"content":[{"type":"text","text":""}]}"#] {
        check(empty, "The tool returned nothing.");
    }
    check(r#"{"content":"hi"}"#, "hi");
    check(r#"{"toolResult":1}"#, r#"{"toolResult":1}"#);
    check(r#"{"isError":true,"content":["no"]}"#, "error: no");
    check(r#"{"isError":true}"#, "error: The tool failed and gave no reason.");
}
