//! What a server signs must come back to it unchanged after storage, and go to no other.

use super::*;
use crate::message::{Assistant, Message};
use crate::provider::wire::encode::tests::{body, request};

/// The reply to `events` as it is sent back: to its origin, after a rewrite, and to another model.
fn replays(mode: ApiMode, events: &str) -> [Value; 3] {
    let stored = serde_json::to_string(&decode(mode, &stream(events)).unwrap().message).unwrap();
    [("own", false), ("own", true), ("other", false)].map(|(origin, rebased)| {
        let mut message =
            Assistant { origin: origin.into(), rebased, ..serde_json::from_str(&stored).unwrap() };
        for (position, call) in message.tool_calls.iter_mut().enumerate() {
            call.id = format!("c{position}");
        }
        let body = body(mode, &request(&[Message::Assistant(message)]));
        match mode {
            Responses => list(&body["input"])
                .iter()
                .skip(1)
                .filter(|item| item["output"].is_null())
                .cloned()
                .collect(),
            _ => body["messages"]
                .as_array()
                .unwrap()
                .iter()
                .find(|message| message["role"] == "assistant")
                .unwrap()
                .clone(),
        }
    })
}

#[test]
fn anthropic_blocks_keep_their_order() {
    let [own, rebased, foreign] = replays(
        AnthropicMessages,
        r#"
        {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}
        {"type":"content_block_delta","index":0,"delta":{"thinking":"hm"}}
        {"type":"content_block_delta","index":0,"delta":{"signature":"s"}}
        {"type":"content_block_start","index":1,"content_block":{"type":"text","text":"é"}}
        {"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"x","name":"read","input":{}}}
        {"type":"content_block_start","index":3,"content_block":{"type":"redacted_thinking","data":"d"}}
        {"type":"content_block_start","index":4,"content_block":{"type":"text","text":"b"}}
        {"type":"content_block_start","index":5,"content_block":{"type":"thinking","thinking":"cut"}}
        {"type":"message_stop"}"#,
    );
    let text = |text| json!({ "type": "text", "text": text });
    let call = json!({ "type": "tool_use", "id": "c0", "name": "read", "input": {} });
    let thinking = json!({ "type": "thinking", "thinking": "hm", "signature": "s" });
    let redacted = json!({ "type": "redacted_thinking", "data": "d" });
    assert_eq!(own["content"], json!([thinking, text("é"), call, redacted, text("b")]));
    assert_eq!(rebased["content"], json!([text("é"), call, text("b")]));
    assert_eq!(foreign["content"], json!([text("éb"), call]));
}

#[test]
fn responses_item_ids_come_and_go_with_the_reasoning() {
    let [own, rebased, foreign] = replays(
        Responses,
        r#"
        {"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs","encrypted_content":"par"}}
        {"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"whole"}}
        {"type":"response.output_item.done","output_index":1,"item":{"type":"reasoning","id":"bare","summary":[]}}
        {"type":"response.output_text.delta","output_index":2,"item_id":"renamed","delta":"a"}
        {"type":"response.output_item.done","output_index":2,"item":{"type":"message","id":"msg","phase":"commentary","content":[{"text":"a"}]}}
        {"type":"response.output_item.done","output_index":3,"item":{"type":"function_call","id":"fc","call_id":"x","name":"read","arguments":"{}"}}
        {"type":"response.completed","response":{"output":[]}}"#,
    );
    let mut call =
        json!({ "type": "function_call", "call_id": "c0", "name": "read", "arguments": "{}" });
    let mut message = json!({ "type": "message", "role": "assistant", "content": "a" });
    assert_eq!(foreign, json!([message, call]));
    message["phase"] = "commentary".into();
    assert_eq!(rebased, json!([message, call]));
    (call["id"], message["id"], message["status"]) =
        ("fc".into(), "msg".into(), "completed".into());
    message["content"] = json!([{ "type": "output_text", "text": "a", "annotations": [] }]);
    let reasoning =
        json!({ "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "whole" });
    assert_eq!(own, json!([reasoning, message, call]));
}

#[test]
fn chat_reasoning_goes_back_under_its_own_name() {
    for field in ["reasoning", "reasoning_content"] {
        let call = json!({ "function": { "name": "read" }, "extra_content": { "google": 1 } });
        let delta = json!({ field: "hm", "tool_calls": [call] });
        let event = json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] });
        let [own, rebased, foreign] = replays(ChatCompletions, &event.to_string());
        let mut expected = json!({ "role": "assistant", "content": "", "tool_calls": [
            { "type": "function", "id": "c0", "function": { "name": "read", "arguments": "{}" } }
        ] });
        assert_eq!(foreign, expected);
        expected[field] = "hm".into();
        expected["tool_calls"][0]["extra_content"] = json!({ "google": 1 });
        assert_eq!((&own, &rebased), (&expected, &expected));
    }
}

#[test]
fn gateway_details_are_joined_and_mistral_parts_kept() {
    let [own, rebased, foreign] = replays(
        ChatCompletions,
        r#"
        {"choices":[{"delta":{"reasoning":"h","reasoning_details":[{"type":"reasoning.text","text":"h"}]}}]}
        {"choices":[{"delta":{"reasoning":"m","reasoning_details":[{"type":"reasoning.text","text":"m","signature":"s"}]}}]}
        {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}"#,
    );
    assert_eq!(
        own["reasoning_details"],
        json!([{ "type": "reasoning.text", "text": "hm", "signature": "s" }])
    );
    let plain = json!({ "role": "assistant", "content": "a" });
    assert_eq!((&rebased, &foreign), (&plain, &plain));

    let parts = json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] }, { "type": "text", "text": "a" }]);
    let event = json!({ "choices": [{ "delta": { "content": parts }, "finish_reason": "stop" }] });
    let [own, _, foreign] = replays(ChatCompletions, &event.to_string());
    assert_eq!((&own["content"], &foreign), (&parts, &plain));
}
