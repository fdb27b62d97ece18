//! Properties of every history, checked against the providers' rules as read from the JSON alone.

use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const TARGETS: [(ApiMode, &str); 5] = [
    (ChatCompletions, "vllm"),
    (ChatCompletions, "mistral"),
    (ChatCompletions, "deepseek"),
    (Responses, "openai"),
    (AnthropicMessages, "anthropic"),
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_history_makes_a_valid_request(history in vec(message(), 0..12), vision: bool) {
        for (mode, preset) in TARGETS {
            let items = items(mode, &Request { quirks: quirks(preset), vision, ..request(&history) });
            match mode {
                ChatCompletions => check_chat(&items, preset),
                Responses => check_responses(&items),
                AnthropicMessages => check_anthropic(&items),
            }
        }
    }

    #[test]
    fn appending_changes_nothing_already_sent(
        mut history in vec(message(), 0..8),
        last in prop_oneof![user().prop_map(|user| vec![user]), Just(tool_round().to_vec())],
        next in prop_oneof![user(), assistant()],
        more in vec(message(), 0..6),
    ) {
        history.extend(last);
        let longer = [history.clone(), vec![next], more].concat();
        for (mode, preset) in TARGETS {
            let [before, after] = [&history, &longer].map(|history| {
                let items = items(mode, &Request { quirks: quirks(preset), ..request(history) });
                Value::from(items).to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
            });
            prop_assert!(after.starts_with(before.trim_end_matches(']')), "{before}\n{after}");
        }
    }
}

fn one_of(choices: &'static [&'static str]) -> impl Strategy<Value = String> {
    select(choices).prop_map(String::from)
}

fn text() -> impl Strategy<Value = String> {
    one_of(&["", " \n", "a", "é\"漢\u{0}"])
}

fn id() -> impl Strategy<Value = String> {
    one_of(&[
        "",
        "a",
        "abcdefghi",
        "functions.read:0",
        "call_0123456789012345678901234567890123456789",
    ])
}

fn parts() -> impl Strategy<Value = Vec<Part>> {
    vec(prop_oneof![3 => text().prop_map(Part::text), 1 => Just(image())], 0..3)
}

fn user() -> impl Strategy<Value = Message> {
    parts().prop_map(Message::User)
}

fn assistant() -> impl Strategy<Value = Message> {
    let call = (id(), one_of(&["", "read", "a.b/漢"]), one_of(&["", "{", "[]", r#" {"n":1}"#]))
        .prop_map(|(id, name, arguments)| ToolCall { id, name, arguments, extra: None });
    let slot = select(vec![
        json!({ "slot": "text", "len": 1 }),
        json!({ "slot": "call" }),
        json!({ "slot": "sealed", "item": { "type": "sealed" } }),
        json!(7),
    ]);
    (text(), vec(call, 0..3), vec(slot, 0..4), any::<[bool; 2]>()).prop_map(
        |(content, mut tool_calls, slots, [is_own, rebased])| {
            // A provider's own ids are ones that it accepts.
            for call in tool_calls.iter_mut().filter(|_| is_own) {
                call.id.truncate(9);
            }
            let origin = if is_own { "own" } else { "other" }.into();
            Message::Assistant(Assistant {
                content,
                reasoning: "hm".into(),
                tool_calls,
                origin,
                opaque: Some(slots.into()),
                rebased,
            })
        },
    )
}

fn message() -> impl Strategy<Value = Message> {
    let result = (id(), parts(), any::<bool>()).prop_map(|(tool_call_id, content, is_error)| {
        Message::Tool(ToolResult { tool_call_id, content, is_error })
    });
    prop_oneof![user(), assistant(), result]
}

fn items(mode: ApiMode, request: &Request) -> Vec<Value> {
    list(&body(mode, request)[if mode == Responses { "input" } else { "messages" }]).to_vec()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[derive(Default)]
struct Calls {
    seen: HashSet<String>,
    open: Vec<Value>,
}

impl Calls {
    fn call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        for (word, max) in [(id, 40), (name, 64)] {
            let word = word.as_str().unwrap();
            assert!((1..=max).contains(&word.len()));
            assert!(word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
        }
        assert!(arguments.is_object() && self.seen.insert(id.to_string()));
        self.open.push(id.clone());
    }

    fn answer(&mut self, id: &Value, content: &Value) {
        assert_eq!(&self.open.remove(0), id);
        check_filled(content);
    }
}

fn parsed(arguments: &Value) -> Value {
    serde_json::from_str(arguments.as_str().unwrap()).unwrap()
}

fn check_filled(content: &Value) {
    match content {
        Value::String(text) => assert!(!text.trim().is_empty()),
        _ => assert!(!list(content).is_empty()),
    }
    list(content).iter().filter_map(|part| part.get("text")).for_each(check_filled);
}

fn check_chat(messages: &[Value], preset: &str) {
    let mut calls = Calls::default();
    assert_eq!(messages[0]["role"], "system");
    for [previous, message] in messages.array_windows() {
        let roles = [previous, message].map(|message| message["role"].as_str().unwrap());
        assert!(roles[1] == "tool" || calls.open.is_empty());
        match roles {
            ["assistant" | "tool", "tool"] => {
                assert!(message["content"].is_string());
                calls.answer(&message["tool_call_id"], &message["content"]);
            }
            ["system" | "assistant", "user"] => check_filled(&message["content"]),
            ["tool", "user"] if preset != "mistral" => check_filled(&message["content"]),
            ["user" | "tool", "assistant"] => {
                assert_eq!(message["reasoning_content"].is_string(), preset == "deepseek");
                for call in list(&message["tool_calls"]) {
                    let (id, function) = (call["id"].as_str().unwrap(), &call["function"]);
                    assert!(
                        preset != "mistral"
                            || id.len() == 9 && id.chars().all(char::is_alphanumeric)
                    );
                    calls.call(&call["id"], &function["name"], &parsed(&function["arguments"]));
                }
                if calls.open.is_empty() {
                    check_filled(&message["content"]);
                }
            }
            _ => panic!("{roles:?} side by side"),
        }
    }
    assert!(calls.open.is_empty());
    assert!(["user", "tool"].contains(&messages.last().unwrap()["role"].as_str().unwrap()));
}

fn check_responses(items: &[Value]) {
    let mut calls = Calls::default();
    assert_eq!(items[0]["role"], "user");
    for (position, item) in items.iter().enumerate() {
        match item["type"].as_str().unwrap() {
            "message" => {
                assert!(item["role"] == "assistant" || calls.open.is_empty());
                check_filled(&item["content"]);
            }
            "function_call" => {
                calls.call(&item["call_id"], &item["name"], &parsed(&item["arguments"]))
            }
            "function_call_output" => calls.answer(&item["call_id"], &item["output"]),
            "sealed" => {
                let next = &items[position + 1];
                assert!(next["role"] != "user" && next["type"] != "function_call_output");
            }
            other => panic!("an item of type {other}"),
        }
    }
    assert!(calls.open.is_empty() && items.last().unwrap()["role"] != "assistant");
}

fn check_anthropic(messages: &[Value]) {
    let mut calls = Calls::default();
    let mut marks = 0;
    assert!(messages[0]["role"] == "user" && messages.last().unwrap()["role"] == "user");
    for message in messages {
        check_filled(&message["content"]);
        let role = message["role"].as_str().unwrap();
        assert!(role == "user" || calls.open.is_empty());
        for block in list(&message["content"]) {
            marks += usize::from(block.get("cache_control").is_some());
            match (role, block["type"].as_str().unwrap()) {
                ("user", "tool_result") => calls.answer(&block["tool_use_id"], &block["content"]),
                ("user", "text" | "image") => assert!(calls.open.is_empty()),
                ("assistant", "tool_use") => {
                    calls.call(&block["id"], &block["name"], &block["input"])
                }
                ("assistant", "text" | "sealed") => {}
                other => panic!("{other:?}"),
            }
        }
        assert!(role == "assistant" || calls.open.is_empty());
        assert_ne!(list(&message["content"]).last().unwrap()["type"], "sealed");
    }
    assert!((1..=3).contains(&marks));
}
