use serde_json::json;

use super::ErrorKind::*;
use super::*;

fn respond(status: u16, headers: &[(&'static str, &str)], body: &str) -> ModelError {
    let headers =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    ModelError::from_response(status, &headers.collect(), body.as_bytes())
}

/// Each line is a status and the server's words, which must mean the same in every wrapping.
#[track_caller]
fn check(expected: ErrorKind, cases: &str) {
    for case in cases.trim().lines() {
        let (status, words) = case.trim().split_once(' ').unwrap();
        let status: u16 = status.parse().unwrap();
        let error = json!({ "error": { "message": words, "code": status } });
        let upstream = json!({ "error": { "message": "Provider returned error", "metadata": { "raw": words } } });
        for body in [
            &error,
            &json!([error]),
            &upstream,
            &json!({ "error": words }),
            &json!({ "detail": words }),
            &json!({ "message": words }),
        ] {
            assert_eq!(respond(status, &[], &body.to_string()).kind, expected, "{body}");
        }
        assert_eq!(respond(status, &[], words).kind, expected, "{words}");
        assert_eq!(ModelError::from_stream(&error).kind, expected, "{words}");
    }
}

#[test]
fn overflow_gives_the_window_where_it_is_stated() {
    check(Overflow { limit: Some(8192) }, "
        400 This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens
        400 Input tokens exceed the configured limit of 8,192 tokens
        400 prompt is too long: 9000 tokens > 8192 maximum
        400 The input token count (9000) exceeds the maximum number of tokens allowed (8192)
        400 This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens
        400 Input length 9000 exceeds the maximum allowed input length of 8192 tokens
        400 maximum context length is 8192 tokens. however, you requested 9000 tokens (9000 in the messages, 0 in the completion)
        400 maximum context length is 8192 tokens. However, you requested 0 output tokens and your prompt contains at least 8193 input tokens
        400 maximum context length is 8192 tokens. However, you requested 9000 tokens (7000 in the messages, 2000 in the completion)
        500 request (9000 tokens) exceeds the available context size (8192 tokens)
        400 Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 8192 tokens
        400 Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)
        400 tokens to keep from the initial prompt is greater than the context length (n_keep: 9000 >= n_ctx: 8192)
        400 Input length (9000) exceeds model's maximum context length (8192)
        400 Prompt too long: 9000 tokens exceeds max context window of 8192 tokens
        400 This model's maximum prompt length is 8192 but the request contains 9000 tokens
        400 Prompt contains 9000 tokens, too large for model with 8192 maximum context length
        400 The input (9000 tokens) is longer than the model's context length (8192 tokens)
        400 prompt token count of 9000 exceeds the limit of 8192
        400 Your request exceeded model token limit: 8192
        400 Range of input length should be [1, 8192]
        400 input length and `max_tokens` exceed context limit: 8000 + 4096 > 8192");
    check(
        Overflow { limit: None },
        "
        400 context_length_exceeded
        400 Your input exceeds the context window of this model
        400 Input is too long for requested model
        400 prompt too long; exceeded max context length by 40 tokens
        500 no user query found in messages
        400 ContextWindowExceededError
        413 request_too_large
        400 Please reduce the length of the messages or completion
        400 context window exceeds limit (2013)
        400 Prompt exceeds max length",
    );
    assert_eq!(respond(413, &[], "").kind, Overflow { limit: None });
}

#[test]
fn a_high_output_cap_is_not_overflow() {
    check(OutputCap { limit: Some(4000) }, "
        400 input length and `max_tokens` exceed context limit: 196000 + 8192 > 200000
        400 max_tokens exceeds server limit (4000)
        400 max_tokens: 64000 > 4000, which is the maximum allowed number of output tokens
        400 max_tokens is too large: 9000. This model supports at most 4000 completion tokens
        400 Invalid max_tokens value, the valid range of max_tokens is [1, 4000]
        400 'max_tokens' is too large: 9000. This model's maximum context length is 9000 tokens and your request has 5000 input tokens
        400 maximum context length is 9000 tokens. However, you requested about 14000 tokens (4000 of text input, 1000 of tool input, 9000 in the output)");
    check(OutputCap { limit: None }, "
        400 max_tokens=9000 cannot be greater than max_model_len=max_total_tokens=8192
        400 maximum context length is 8192 tokens. However, you requested 8192 output tokens and your prompt contains 500 characters
        400 maximum context length is 8192 tokens. However, you requested 8000 output tokens and your prompt contains at least 193 input tokens");
}

#[test]
fn other_errors_are_sorted_by_their_remedy() {
    check(RateLimit, "
        413 Request too large on tokens per minute (TPM): Limit 6000, Requested 5000, please reduce the length of the messages
        429 Request too large for gpt on tokens per min (TPM)
        400 ThrottlingException: Too many tokens
        429 You exceeded your current quota, please check your plan and billing details");
    check(Billing, "429 insufficient_quota\n402 pay\n400 Your credit balance is too low");
    check(Auth, "401 no\n403 no\n400 API key not valid. Please pass a valid API key.");
    check(Billing, "429 enforced_spend_limit_reached\n402 You can only afford 12");
    check(Transient, "408 slow\n500 oops\n500 the image store is down\n400 tool_use_failed");
    check(Busy, "503 Loading model\n529 Overloaded\n500 The model is overloaded");
    check(
        StaleReasoning,
        "
        400 Invalid `signature` in `thinking` block
        400 This block is bound to a different conversation
        404 Item with id 'rs_1' not found",
    );
    check(
        NoTools,
        "500 tools param requires --jinja flag\n400 auto requires --enable-auto-tool-choice",
    );
    check(
        Fatal,
        "
        404 model 'image-schema' not found
        400 The prompt was flagged: content_filter",
    );
    check(
        OverAllowance { excess: 3000 },
        "413 Request too large on tokens per minute (TPM): Limit 6000, Requested 9000",
    );
    check(
        OutputCap { limit: Some(9000) },
        "402 You requested up to 128000 tokens, but can only afford 9000.",
    );
}

#[test]
fn a_rejection_blames_the_part_that_its_words_name() {
    for (blame, case) in [
        (Blame::Unclear, "400 Nein"),
        (
            Blame::Extra(Extra::CacheKey),
            "400 anthropic does not support parameters: ['prompt_cache_key']",
        ),
        (
            Blame::Extra(Extra::ThoughtSummaries),
            "400 You must be verified to generate reasoning summaries",
        ),
        (Blame::OutputCap, "400 Unsupported parameter: 'max_tokens'"),
        (Blame::Effort, "400 Reasoning is mandatory for this endpoint"),
        (Blame::Effort, "400 This model does not support effort level 'xhigh'"),
        (Blame::Effort, "400 invalid thinking: only type=enabled is allowed"),
        (Blame::AnyEffort, "400 Unrecognized request argument supplied: reasoning_effort"),
        (Blame::Effort, "400 This model does not support that reasoning effort"),
        (Blame::Images, "400 Too many image inputs"),
        (Blame::AnyEffort, "400 m does not support thinking"),
        (
            Blame::ThinkingBudget,
            "400 thinking.type.enabled is not supported. Use thinking.type.adaptive",
        ),
        (Blame::Schema, "500 JSON schema conversion failed"),
        (Blame::Template, "500 Jinja Exception: conversation roles must alternate"),
        (Blame::Images, "413 <html><h1>413 Request Entity Too Large</h1></html>"),
        (Blame::Images, "400 An image's dimensions exceed the maximum of 8000 pixels"),
        (
            Blame::TooManyImages { most: 8 },
            "400 Total number of images exceeds the maximum allowed of 8.",
        ),
        (
            Blame::NoVision,
            "500 image input is not supported - hint: you may need to provide the mmproj",
        ),
        (Blame::NoVision, "404 No endpoints found that support image input"),
        (Blame::NoVision, "400 unknown variant `image_url`, expected `text`"),
    ] {
        check(Rejected(blame), case);
    }
}

#[test]
fn captured_errors_keep_their_status_and_words() {
    let body = include_str!("../../../tests/fixtures/streams/llama/chat-overflow.body.json");
    let error = respond(400, &[], body);
    assert_eq!(error.kind, Overflow { limit: Some(8192) });
    assert!(error.to_string().starts_with("HTTP 400: request (10022 tokens) exceeds"));
    let body = include_str!("../../../tests/fixtures/streams/ollama/no-tools.body.json");
    assert_eq!(respond(400, &[], body).kind, NoTools);
    let long = respond(500, &[], &"é\n".repeat(100_000)).message;
    assert!(long.chars().count() <= MAX_MESSAGE_CHARS && !long.contains('\n'));
}

#[test]
fn waits_and_retry_orders_are_read_in_every_form() {
    let millis =
        |headers: &[_], body| respond(429, headers, body).retry_after.map(|wait| wait.as_millis());
    assert_eq!(millis(&[("retry-after", "1.5")], ""), Some(1500));
    assert_eq!(millis(&[("retry-after", "9"), ("retry-after-ms", "250")], ""), Some(250));
    let date = ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
    assert_eq!(millis(&[date], ""), Some(0));
    assert_eq!(millis(&[date, ("date", "Sun, 06 Nov 1994 08:49:30 GMT")], ""), Some(7000));
    assert_eq!(millis(&[("retry-after", "1e99")], ""), Some(86_400_000));
    for nonsense in ["-1", "NaN", "soon"] {
        assert_eq!(millis(&[("retry-after", nonsense)], ""), None);
    }
    assert_eq!(millis(&[], "Please try again in 1m2.5s. Thanks"), Some(62_500));
    assert_eq!(millis(&[], "Retry after 3 seconds."), Some(3000));
    assert_eq!(millis(&[], r#"[{"error":{"details":[{"retryDelay":"4s"}]}}]"#), Some(4000));
    assert_eq!(respond(500, &[("x-should-retry", "false")], "x").kind, Fatal);
    assert_eq!(respond(400, &[("x-should-retry", "true")], "x").kind, Transient);
}
