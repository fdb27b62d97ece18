mod captured;
mod chat;
mod markup;
mod replay;

use serde_json::json;

use super::check::decode_chunks;
use super::*;
use crate::provider::wire::Finish;
use ApiMode::*;

/// Decodes `body` whole and byte by byte, which must agree.
fn decode(mode: ApiMode, body: &str) -> Result<Reply, ErrorKind> {
    let whole = decode_chunks(mode, [body.as_bytes()]);
    assert_eq!(whole, decode_chunks(mode, body.as_bytes().chunks(1)));
    whole
}

/// `[thoughts]text name(arguments) !Finish`, or the kind of error.
fn outline(result: &Result<Reply, ErrorKind>) -> String {
    let Reply { message, finish, .. } = match result {
        Ok(reply) => reply,
        Err(kind) => return format!("{kind:?}"),
    };
    let mut outline = match message.reasoning.as_str() {
        "" => message.content.clone(),
        reasoning => format!("[{reasoning}]{}", message.content),
    };
    for call in &message.tool_calls {
        outline += &format!(" {}({})", call.name, call.arguments);
    }
    if *finish != Finish::Stop {
        outline += &format!(" !{finish:?}");
    }
    outline.trim().into()
}

/// A stream with an event for each line.
fn stream(events: &str) -> String {
    events.trim().lines().map(|event| format!("data: {}\n\n", event.trim())).collect()
}

#[track_caller]
fn check(mode: ApiMode, body: &str, expected: &str) {
    assert_eq!(outline(&decode(mode, body)), expected, "{body}");
}

#[test]
fn every_framing_of_events_is_read() {
    let event = r#"{"choices":[{"delta":{"content":"漢😀"},"finish_reason":"stop"}]}"#;
    let (start, end) = event.split_at(11);
    for body in [
        format!("\u{feff}: hello\r\n\r\nevent: x\r\ndata:{event}\r\n\r\ndata: [DONE]\r\n\r\n"),
        format!("data: ping\r\rdata: {event}\r\r"),
        format!("data: {start}\r\ndata: {end}\r\n\r\n"),
        format!("data: {event}\ndata: [DONE]\n\n"),
        format!("data: {event}\ndata: [DONE]"),
        format!("data: {event}"),
        format!("data: {event}\n\ndata: {{\"usa"),
        format!("data: {event}\n\ndata: [DONE]\n\ndata: {event}\n\n"),
    ] {
        check(ChatCompletions, &body, "漢😀");
    }
}

#[test]
fn a_body_that_is_no_stream_is_a_reply_or_an_error() {
    check(
        ChatCompletions,
        r#" {"choices":[{"message":{"content":"hi","tool_calls":[{"id":"a","function":{"name":"read","arguments":"{}"}}]}}]}"#,
        "hi read({})",
    );
    check(
        Responses,
        r#"{"status":"completed","output":[{"type":"message","content":[{"text":"hi"}]},{"type":"function_call","call_id":"a","name":"read","arguments":"{}"}]}"#,
        "hi read({})",
    );
    check(
        AnthropicMessages,
        r#"{"content":[{"type":"text","text":"hi"},{"type":"tool_use","id":"a","name":"read","input":{"n":1}}],"stop_reason":"tool_use"}"#,
        r#"hi read({"n":1})"#,
    );
    for &mode in ApiMode::ALL {
        check(mode, r#"[{"error":{"code":"429"}}]"#, "RateLimit");
        check(
            mode,
            r#"{"choices":null,"base_resp":{"status_code":1039,"status_msg":"token limit"}}"#,
            "Overflow { limit: None }",
        );
        check(mode, "<html>Sign in</html>", "Fatal");
        check(mode, r#"{"hello":1}"#, "Fatal");
        check(mode, "", "Transient");
    }
}

#[test]
fn errors_and_stops_inside_a_stream_are_classified() {
    for &mode in ApiMode::ALL {
        check(mode, &stream(r#"{"type":"error","error":{"type":"overloaded_error"}}"#), "Busy");
        check(
            mode,
            &stream(r#"{"choices":[],"error":{"code":429,"message":"slow"}}"#),
            "RateLimit",
        );
        check(
            mode,
            "error: {\"code\":400,\"type\":\"exceed_context_size_error\",\"n_ctx\":9}\n\n",
            "Overflow { limit: Some(9) }",
        );
    }
    for (mode, events, expected) in [
        (ChatCompletions, r#"{"object":"error","message":"no","code":400}"#, "Rejected(Unclear)"),
        (
            ChatCompletions,
            r#"{"choices":[{"index":1,"delta":{"content":"a"},"finish_reason":"length"}]}"#,
            "a !Length",
        ),
        (
            Responses,
            r#"{"type":"error","code":"rate_limit_exceeded","message":"slow"}"#,
            "RateLimit",
        ),
        (
            Responses,
            r#"{"type":"response.failed","response":{"error":{"code":"invalid_prompt"}}}"#,
            "Fatal",
        ),
        (Responses, r#"{"type":"response.failed"}"#, "Transient"),
        (
            Responses,
            r#"{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}"#,
            "!Length",
        ),
        (
            Responses,
            r#"{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}"#,
            "!Refusal",
        ),
        (AnthropicMessages, r#"{"type":"message_delta","delta":{"stop_reason":"tool_use"}}"#, ""),
        (
            AnthropicMessages,
            r#"{"type":"message_delta","delta":{"stop_reason":"pause_turn"}}"#,
            "!Pause",
        ),
        (
            AnthropicMessages,
            r#"{"type":"message_delta","delta":{"stop_reason":"schema_enforcement_failed"}}"#,
            "Transient",
        ),
        (
            ChatCompletions,
            r#"{"choices":[{"finish_reason":"model_context_window_exceeded"}]}"#,
            "Overflow { limit: None }",
        ),
        (
            ChatCompletions,
            r#"{"choices":[{"finish_reason":"length"}],"usage":{"prompt_tokens":9}}"#,
            "Overflow { limit: None }",
        ),
        (
            ChatCompletions,
            r#"{"choices":[{"finish_reason":"insufficient_system_resource"}]}"#,
            "Transient",
        ),
        (
            ChatCompletions,
            r#"{"choices":[{"finish_reason":"stop"}],"x_groq":{"error":"over capacity"}}"#,
            "Transient",
        ),
        (
            ChatCompletions,
            r#"{"choices":[{"delta":{"refusal":"No"},"finish_reason":"stop"}],"error":null}"#,
            "No !Refusal",
        ),
        (
            ChatCompletions,
            "{\"choices\":[{\"delta\":{\"content\":\"half\"}}]}\n[DONE]",
            "Transient",
        ),
    ] {
        check(mode, &stream(events), expected);
    }
}

#[test]
fn endless_events_replies_and_nesting_are_refused() {
    let endless = |start: &'static str, chunk: &str| {
        let chunks = std::iter::once(start.as_bytes()).chain(std::iter::repeat(chunk.as_bytes()));
        decode_chunks(ChatCompletions, chunks)
    };
    let block = "x".repeat(1 << 20);
    assert_eq!(endless("data: ", &block), Err(ErrorKind::Fatal));
    assert_eq!(endless("{", &block), Err(ErrorKind::Fatal));
    assert_eq!(endless("", &format!("data: {block}\n")), Err(ErrorKind::Fatal));
    assert_eq!(endless("", &format!(": {block}\n\n")), Err(ErrorKind::Fatal));
    check(ChatCompletions, &stream(&format!("{{\"usage\":{}", "[".repeat(50_000))), "Transient");
}

#[test]
fn only_model_output_counts_as_a_start() {
    let mut decoder = Decoder::new(ChatCompletions, &Quirks::default(), [].into());
    let mut state_after = |event| {
        decoder.push(stream(event).as_bytes(), &mut Vec::new()).unwrap();
        (decoder.has_started(), decoder.is_done())
    };
    assert_eq!(
        state_after(r#"{"choices":[{"delta":{"role":"assistant","content":""}}]}"#),
        (false, false)
    );
    assert_eq!(
        state_after(r#"{"choices":[{"delta":{"content":"<thi"},"finish_reason":"stop"}]}"#),
        (true, false)
    );
    assert_eq!(state_after("[DONE]"), (true, true));
}
