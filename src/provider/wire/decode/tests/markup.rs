//! Calls and reasoning that arrive as text.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::chat::check_content;
use super::*;
use crate::provider::wire::decode::check::fuzz_text;
use crate::provider::wire::{TextCalls, ThinkTags};

const CALL: &str = r#"read({"path":"a","n":1})"#;
/// One call in each form, where `ARGS` stands for its arguments as JSON.
const MARKED_UP: [&str; 17] = [
    r#"<tool_call>{"name":"read","arguments":ARGS}</tool_call>"#,
    "<function=read>\n<parameter=path>\na\n</parameter>\n<parameter=n>\n1\n</parameter>",
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a</arg_value><arg_key>n</arg_key><arg_value>1</arg_value>\n</tool_call>",
    "[TOOL_CALLS]read[ARGS]ARGS",
    "[TOOL_CALLS]read[CALL_ID]a1b2c3d4e[ARGS]ARGS",
    "[TOOL_CALLS]readARGS",
    r#"[TOOL_CALLS] [{"name":"read","arguments":ARGS,"id":"a1b2c3d4e"}]"#,
    r#"<|python_tag|>{"name":"read","parameters":ARGS}<|eom_id|>"#,
    "<|python_start|>[read(path='a', n=1)]<|python_end|>",
    "<function=read>ARGS</function>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\nARGS\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>ARGS<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"read\">\n<｜DSML｜parameter name=\"path\" string=\"true\">a</｜DSML｜parameter>\n<｜DSML｜parameter name=\"n\" string=\"false\">1</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>ARGS<|tool_call_end|><|tool_calls_section_end|>",
    "<|channel|>commentary to=functions.read <|constrain|>json<|message|>ARGS<|call|>",
    "<|start|>assistant<|channel|>commentary to=functions.read<|message|>ARGS",
    "<|start|>assistant to=functions.read<|channel|>commentary json<|message|>ARGS<|call|>",
];
const BARE: [&str; 6] = [
    r#" {"name": "read", "arguments": ARGS}"#,
    r#"[{"name":"read","parameters":ARGS}]"#,
    r#"{"type":"function","function":{"name":"read","arguments":ARGS}}"#,
    "```json\n{\"name\":\"read\",\"arguments\":ARGS}\n```",
    r#"[read(path="a", n=1)]"#,
    "read(path='a', n=1)",
];

fn filled(forms: &[&str]) -> Vec<String> {
    let fill = |form: &&str| {
        let pieces = form.split("[ARGS]").map(|it| it.replace("ARGS", r#"{"path":"a","n":1}"#));
        Vec::from_iter(pieces).join("[ARGS]")
    };
    forms.iter().map(fill).collect()
}

fn reply(delta: Value, finish: &str) -> Reply {
    let event = json!({ "choices": [{ "delta": delta, "finish_reason": finish }] });
    decode(ChatCompletions, &stream(&event.to_string())).unwrap()
}

#[test]
fn each_family_s_markup_is_a_call() {
    for markup in filled(&MARKED_UP) {
        check_content(&markup, CALL);
        check_content(&format!("I will look.{markup}"), &format!("I will look. {CALL}"));
    }
}

#[test]
fn a_reply_that_is_only_a_call_is_one() {
    for text in filled(&BARE) {
        check_content(&text, CALL);
    }
}

#[test]
fn several_calls_keep_their_order() {
    let expected = r#"read({"n":1}) write({"n":2})"#;
    check_content(r#"[TOOL_CALLS]read[ARGS]{"n":1}[TOOL_CALLS]write[ARGS]{"n":2}"#, expected);
    check_content("[read(n=1), write(n=2)]", expected);
}

#[test]
fn a_call_amid_prose_is_only_noted() {
    for call in filled(&MARKED_UP[2..]).into_iter().chain(filled(&BARE[..5])) {
        let content = format!("You could send {call} to do that.");
        let Reply { message, text_calls, .. } = reply(json!({ "content": content }), "stop");
        assert_eq!((message.content, text_calls), (content, Some(TextCalls::AmidProse)));
        assert_eq!(message.tool_calls, []);
    }
}

#[test]
fn other_json_and_like_words_stay_text() {
    for ordinary in [
        r#"{"name":"Ada","arguments":{}}"#,
        r#"{"name":"read","version":"1.0"}"#,
        r#"{"name":"read","description":"Reads.","parameters":{}}"#,
        "read(2) is a system call",
        "reading [TOOL] and [links](a)",
        "```json\n[1]\n```",
    ] {
        check_content(ordinary, ordinary);
        assert_eq!(reply(json!({ "content": ordinary }), "stop").text_calls, None);
    }
}

#[test]
fn open_markup_is_not_completed_after_a_cut() {
    assert_eq!(reply(json!({ "content": MARKED_UP[1] }), "length").message.tool_calls, []);
}

#[test]
fn a_call_in_reasoning_counts_only_at_its_end_and_with_no_answer() {
    for call in filled(&MARKED_UP).into_iter().chain(filled(&BARE[..1])) {
        let count = |thought: String, answer: &str| {
            let delta = json!({ "reasoning_content": thought, "content": answer });
            reply(delta, "stop").message.tool_calls.len()
        };
        assert_eq!(count(format!("So: {call}\n"), ""), 1, "{call}");
        assert_eq!(count(format!("Not {call} yet."), ""), 0, "{call}");
        assert_eq!(count(format!("So: {call}"), "Done"), 0, "{call}");
    }
}

#[test]
fn each_family_s_reasoning_is_thought() {
    for text in [
        "[THINK]hm[/THINK]yes",
        "◁think▷hm◁/think▷\nyes",
        "<reasoning>hm</reasoning>yes",
        "<think>h</think>\n<think>m</think></think>yes",
        "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>yes",
    ] {
        check_content(text, "[hm]yes");
    }
}

#[test]
fn a_lone_closing_tag_marks_the_end_of_thought() {
    let Reply { message, think_tags, .. } =
        reply(json!({ "content": "hm\n</think>\n\nyes" }), "stop");
    assert_eq!(message.content, "hm\nyes");
    assert_eq!(think_tags, Some(ThinkTags::OpenedByTemplate { thought_bytes: 3 }));
    for ordinary in ["End it with </think>", "Use `</think>`", "```\n</think>\n```"] {
        check_content(ordinary, ordinary);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_jumble_of_markup_reads_the_same_however_it_is_split(picks in prop::collection::vec(any::<(u8, u8, u8)>(), 0..8)) {
        let mut sources = [filled(&MARKED_UP), filled(&BARE)].concat();
        sources.push("<think>é `a`\n</think> [THINK]".into());
        sources.push(r#"{"thought":"\ud83d\ude00\u12","name":"final_answer","arguments":{"text":"\q"}}"#.into());
        let piece = |&(source, skip, take): &(u8, u8, u8)| {
            let chars = sources[usize::from(source) % sources.len()].chars();
            chars.skip(usize::from(skip.saturating_sub(200))).take(take.into()).collect::<String>()
        };
        fuzz_text(&picks.iter().map(piece).collect::<String>());
    }
}
