//! The habits of servers that speak chat completions.

use super::*;

fn deltas(deltas: impl IntoIterator<Item = Value>) -> String {
    let events =
        deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] }).to_string());
    events.map(|event| stream(&event)).collect::<String>()
        + &stream(r#"{"choices":[{"finish_reason":"stop"}]}"#)
}

/// Fragments are `index|id|name|arguments`, parted by spaces.
#[track_caller]
fn check_calls(fragments: &str, expected: &str) {
    let body = deltas(fragments.split(' ').map(|fragment| {
        let fields: Vec<_> = fragment.split('|').collect();
        let function = json!({ "name": fields[2], "arguments": fields[3] });
        json!({ "tool_calls": [{ "index": fields[0].parse::<u64>().ok(), "id": fields[1], "function": function }] })
    }));
    check(ChatCompletions, &body, expected);
}

/// Checks `content` sent in pieces of several sizes.
#[track_caller]
pub fn check_content(content: &str, expected: &str) {
    let chars: Vec<_> = content.chars().collect();
    for size in [1, 2, 5, 1000] {
        let pieces = chars.chunks(size).map(|piece| json!({ "content": String::from_iter(piece) }));
        check(ChatCompletions, &deltas(pieces), expected);
    }
}

#[test]
fn parallel_calls_stay_apart_however_they_are_numbered() {
    for fragments in [
        r#"0|a|read| 1|b|read| 0|||{"n": 1|||{"n": 0|||1} 1|||2}"#,
        r#"|a|read|{"n":1} |b|read|{"n":2}"#,
        r#"0|a|read|{"n":1} 0|b|read|{"n": 0|||2}"#,
        r#"|a|read|{"n": |b|read|{"n": |a||1} |b||2}"#,
        r#"0|a|read|{"n":1} 1|a|read|{"n": 1|a||2}"#,
        r#"0|a|read|{"n":1} 0|a|read|{"n":2}"#,
        r#"||read|{"n":1} ||read|{"n":2}"#,
        r#"7||read|{"n":1} 3||read|{"n":2}"#,
    ] {
        check_calls(fragments, r#"read({"n":1}) read({"n":2})"#);
    }
    check_calls("||read| ||write|{}", "read() write({})");
    check_calls("0|a|read|{} 1|b|read|{}", "read({}) read({})");
}

#[test]
fn one_call_stays_one_however_it_is_split_or_repeated() {
    for fragments in [
        r#"0|a|read|{ 0|a|read|"n": 0|a|read|1}"#,
        r#"0|a|read|{ 0|||{"n" 0|||{"n":1} 0|||{"n":1}"#,
        r#"0|a|re| 0||ad| 0|||{"n":1}"#,
        r#"0|||{"n" 0|a|read|:1}"#,
        r#"0|a|read|{"n" 0|b|read|: 0|c||1}"#,
        r#"0|a|read|{"n" 1|||: 2|||1}"#,
        r#"0|a|read|{} 0|||{"n": 0|||1}"#,
        r#"0|a|read|{"n": 0|a||1} 0|a|read|"{\"n\":1}""#,
        r#"0|a|read|{"n":1} 1|a|read|"{\"n\":1}""#,
        r#"0|a|read|{"n":1} 1|||"#,
    ] {
        check_calls(fragments, r#"read({"n":1})"#);
    }
    // The last piece is an object, but the call was cut off.
    check_calls(r#"0|a|read|{"n": 0|||{"m":1}"#, r#"read({"n":{"m":1})"#);
}

#[test]
fn the_end_marker_finishes_whole_calls_only() {
    for (arguments, expected) in
        [(json!({ "n": 1 }), r#"read({"n":1})"#), (json!("{"), "Transient")]
    {
        let delta = json!({ "function_call": { "name": "read", "arguments": arguments } });
        let events = format!("{}\n[DONE]", json!({ "choices": [{ "delta": delta }] }));
        check(ChatCompletions, &stream(&events), expected);
    }
}

#[test]
fn only_a_leading_think_block_is_thought() {
    check_content("\n<think>a < 漢</b></think>\n\nyes", "[a < 漢</b>]yes");
    check_content("<think>never closed</thi", "[never closed</thi]");
    for ordinary in ["Use <think>x</think>", "<thin", "<table>"] {
        check_content(ordinary, ordinary);
    }
}

#[test]
fn markup_becomes_calls_to_offered_tools() {
    let json = r#"<tool_call> {"name":"read","arguments":{"n":1}} </tool_call>"#;
    check_content(&format!("A `b` <{json}\n{json}"), r#"A `b` < read({"n":1}) read({"n":1})"#);
    check_content(
        r#"<tool_call>{"name":"write","arguments":{"path":"</tool_call>"}}"#,
        r#"write({"path":"</tool_call>"})"#,
    );
    let qwen = "<function=read>\n<parameter=path>\n12\n</parameter>\n<parameter=n>\n3\n</parameter>\n</function>";
    for content in [qwen.into(), format!("<think></think><tool_call>\n{qwen}\n</tool_call>")] {
        check_content(&content, r#"read({"path":"12","n":3})"#);
    }
    for ordinary in [
        format!("```xml\n{json}\n```"),
        format!("~~~\n{qwen}\n~~~"),
        format!("Write `{json}`."),
        json.replace("read", "other") + " and on",
        qwen.replace("\n</parameter>\n</function>", ""),
        "The <tool_call> tag, and <tool_c".into(),
    ] {
        check_content(&ordinary, &ordinary);
    }
    let real = json!({ "content": json, "tool_calls": [{ "function": { "name": "write" } }] });
    check(ChatCompletions, &deltas([real]), &format!("{json} write()"));
}

#[test]
fn usage_is_found_wherever_it_is_put() {
    let counts = |chunk: &str| {
        let reply = decode(ChatCompletions, &(deltas([]) + &stream(chunk))).unwrap();
        reply.usage.map(|usage| (usage.input, usage.output, usage.cache_read))
    };
    assert_eq!(counts(r#"{"usage":{"prompt_tokens":0,"completion_tokens":0}}"#), None);
    for chunk in [
        r#"{"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_cache_hit_tokens":5}}"#,
        r#"{"choices":[{"usage":{"prompt_tokens":9,"completion_tokens":2,"cached_tokens":5}}]}"#,
        r#"{"x_groq":{"usage":{"prompt_tokens":4,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":5}}}}"#,
    ] {
        assert_eq!(counts(chunk), Some((9, 2, 5)));
    }
    let xai = json!({ "completion_tokens": 2, "completion_tokens_details": { "reasoning_tokens": 5 }, "cost": 0.5 });
    let usage = openai_usage(&xai, ReasoningTokens::Apart);
    assert_eq!((usage.output, usage.cost), (7, Some(0.5)));
}
