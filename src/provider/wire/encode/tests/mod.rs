mod any_history;

use std::sync::LazyLock;

use serde_json::json;

use super::*;
use crate::config::Effort;
use crate::config::presets::{PRESETS, Quirks};
use crate::message::{Assistant, Message, Part, ToolCall, ToolResult, ToolSpec};
use ApiMode::*;

pub fn request(messages: &[Message]) -> Request<'_> {
    static NO_EXTRAS: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
    Request {
        model: "m",
        origin: "own",
        system: "Be brief.",
        messages,
        tools: &[],
        allow_tools: true,
        effort: Effort::Default,
        max_tokens: None,
        adaptive_thinking: false,
        reasoning_model: false,
        cache_key: "k",
        vision: true,
        plain_schemas: false,
        is_claude: false,
        left_out: &[],
        template_rules: &[],
        quirks: quirks("vllm"),
        extra_body: &NO_EXTRAS,
    }
}

pub fn body(mode: ApiMode, request: &Request) -> Value {
    serde_json::from_slice(&encode(mode, request)).unwrap()
}

fn quirks(preset: &str) -> &'static Quirks {
    &PRESETS.iter().find(|it| it.name == preset).unwrap().quirks
}

fn image() -> Part {
    Part::Image(Image { mime_type: "image/png".into(), data: "AAAA".into() })
}

/// A question, another model's call, and a result with an image.
fn tool_round() -> [Message; 3] {
    let call = ToolCall {
        id: "call_1".into(),
        name: "read".into(),
        arguments: r#"{"n":1}"#.into(),
        extra: None,
    };
    [
        Message::User(vec![Part::text("a"), Part::text("b")]),
        Message::Assistant(Assistant {
            tool_calls: vec![call],
            reasoning: "hm".into(),
            ..Assistant::default()
        }),
        Message::Tool(ToolResult {
            tool_call_id: "call_1".into(),
            content: vec![Part::text("c"), image()],
            is_error: true,
        }),
    ]
}

/// Checks the values at some JSON pointers; null means absent.
#[track_caller]
fn check(mode: ApiMode, request: Request, expected: Value) {
    let body = body(mode, &request);
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(
            body.pointer(pointer),
            Some(value).filter(|value| !value.is_null()),
            "{pointer} in {body}"
        );
    }
}

#[test]
fn a_tool_round_takes_each_formats_shape() {
    let history = tool_round();
    let request = request(&history);
    let url = "data:image/png;base64,AAAA";
    check(
        ChatCompletions,
        request,
        json!({
            "/messages/0": { "role": "system", "content": "Be brief." },
            "/messages/1": { "role": "user", "content": "a\n\nb" },
            "/messages/2/tool_calls/0/function/arguments": r#"{"n":1}"#,
            "/messages/3/tool_call_id": "call_1",
            "/messages/4/content/1": { "type": "image_url", "image_url": { "url": url } },
            "/stream_options/include_usage": true, "/max_tokens": null, "/tools": null,
        }),
    );
    check(
        Responses,
        request,
        json!({
            "/instructions": "Be brief.", "/store": false, "/prompt_cache_key": "k", "/reasoning": null,
            "/input/2/output/1": { "type": "input_image", "image_url": url, "detail": "auto" },
        }),
    );
    check(
        AnthropicMessages,
        request,
        json!({
            "/system/0/cache_control/type": "ephemeral",
            "/messages/0/content/1/cache_control/type": "ephemeral",
            "/messages/1/content/0/input": { "n": 1 },
            "/messages/2/content/0/is_error": true,
            "/messages/2/content/0/cache_control/type": "ephemeral",
            "/messages/2/content/0/content/1/source": { "type": "base64", "media_type": "image/png", "data": "AAAA" },
        }),
    );
    for &mode in ApiMode::ALL {
        let blind = body(mode, &Request { vision: false, ..request }).to_string();
        assert!(!blind.contains("AAAA") && blind.contains("image was left out"));
    }
}

#[test]
fn presets_shape_the_request() {
    let history = tool_round();
    let on = |preset| Request {
        quirks: quirks(preset),
        effort: Effort::ExtraHigh,
        max_tokens: Some(9),
        ..request(&history)
    };
    for (request, expected) in [
        (
            on("openai"),
            json!({ "/max_completion_tokens": 9, "/max_tokens": null, "/reasoning_effort": "xhigh" }),
        ),
        (
            on("deepseek"),
            json!({ "/max_tokens": 9, "/messages/2/reasoning_content": "", "/reasoning_effort": "xhigh" }),
        ),
        (
            Request { effort: Effort::None, ..on("deepseek") },
            json!({ "/thinking/type": "disabled", "/reasoning_effort": null }),
        ),
        (on("mistral"), json!({ "/stream_options": null, "/messages/4/role": "assistant" })),
        (
            Request { is_claude: true, ..on("openrouter") },
            json!({ "/reasoning/effort": "xhigh", "/cache_control/type": "ephemeral" }),
        ),
    ] {
        check(ChatCompletions, request, expected);
    }
    assert!(body(ChatCompletions, &on("gemini")).to_string().contains("thought_signature"));
}

#[test]
fn llama_cpp_gets_assistant_text_as_an_output_part() {
    let history = [Message::Assistant(Assistant { content: "a".into(), ..Assistant::default() })];
    let on = |preset| Request { quirks: quirks(preset), ..request(&history) };
    check(Responses, on("llamacpp"), json!({ "/input/1/content/0/type": "output_text" }));
    check(Responses, on("openai"), json!({ "/input/1/content": "a" }));
}

#[test]
fn thinking_fits_the_model_and_the_cap() {
    let high = Request { effort: Effort::High, max_tokens: Some(4000), ..request(&[]) };
    check(Responses, high, json!({ "/reasoning": { "effort": "high", "summary": "auto" } }));
    check(AnthropicMessages, high, json!({ "/thinking/budget_tokens": 3000 }));
    check(
        AnthropicMessages,
        Request { adaptive_thinking: true, ..high },
        json!({ "/thinking/type": "adaptive", "/output_config/effort": "high" }),
    );
    let history = tool_round();
    for request in
        [Request { max_tokens: Some(1000), ..high }, Request { messages: &history, ..high }]
    {
        check(AnthropicMessages, request, json!({ "/thinking": null }));
    }
}

#[test]
fn side_requests_cannot_call_tools() {
    let tools = [ToolSpec { name: "read".into(), description: "d".into(), parameters: json!({}) }];
    let offered = Request { tools: &tools, ..request(&[]) };
    check(
        ChatCompletions,
        offered,
        json!({ "/tools/0/type": "function", "/tools/0/function/name": "read" }),
    );
    check(Responses, offered, json!({ "/tools/0/name": "read", "/tools/0/strict": false }));
    let side = Request { allow_tools: false, ..offered };
    check(ChatCompletions, side, json!({ "/tools": null }));
    check(Responses, side, json!({ "/tools": null }));
    check(AnthropicMessages, side, json!({ "/tools/0/name": "read", "/tool_choice/type": "none" }));
}

#[test]
fn extra_body_replaces_adds_and_removes() {
    let extra = json!({ "model": "x", "top_k": 1, "stream": null });
    for &mode in ApiMode::ALL {
        let request = Request { extra_body: extra.as_object().unwrap(), ..request(&[]) };
        check(mode, request, json!({ "/model": "x", "/top_k": 1, "/stream": null }));
        assert_eq!(
            String::from_utf8(encode(mode, &request)).unwrap().matches("\"model\"").count(),
            1
        );
    }
}
