use super::*;

fn tools() -> Vec<ToolSpec> {
    let parameters = json!({
        "type": "object",
        "properties": { "path": { "type": "string" }, "offset": { "type": "integer" } },
        "required": ["path"],
    });
    vec![ToolSpec { name: "read".into(), description: "Reads.".into(), parameters }]
}

/// `[thought]streamed|ending`, which must not depend on how the text is split.
fn read(reply: &str) -> String {
    let outline = |pieces: Vec<String>| {
        let mut reader = Reader::new(&tools());
        let (mut thought, mut streamed) = (String::new(), String::new());
        for piece in pieces {
            let found = reader.push(&piece);
            thought += &found.thought;
            streamed += &(found.answer + &found.plain);
        }
        let ending = match reader.finish() {
            Ending::Call(call) => format!("{}({})", call.name, call.arguments),
            Ending::Text(text) => text,
        };
        format!("[{thought}]{streamed}|{ending}")
    };
    let whole = outline(vec![reply.into()]);
    assert_eq!(whole, outline(reply.chars().map(String::from).collect()));
    whole
}

#[test]
fn an_answer_streams_with_its_escapes_decoded() {
    let reply = r#" {"thought": "Hm", "name": "final_answer", "arguments": {"text": "a\n\"\\\u00e9\ud83d\ude00}"}}"#;
    assert_eq!(read(reply), "[Hm]a\n\"\\é😀}|");
}

#[test]
fn an_answer_with_its_keys_in_another_order_shows_at_the_end() {
    assert_eq!(read(r#"{"arguments":{"text":"Hi"},"name":"final_answer"}"#), "[]|Hi");
}

#[test]
fn the_arguments_of_a_call_never_show() {
    let reply = r#"{"thought":"","name":"read","arguments":{"text":"a","name":"b","thought":"c"}}"#;
    assert_eq!(read(reply), r#"[]|read({"text":"a","name":"b","thought":"c"})"#);
}

#[test]
fn a_call_that_was_cut_off_is_not_completed() {
    assert_eq!(read(r#"{"name":"read","arguments":{"path":"a"#), r#"[]|read({"path":"a)"#);
}

#[test]
fn a_reply_that_ignores_the_schema_is_text() {
    assert_eq!(read("Hello {there}"), "[]Hello {there}|");
    assert_eq!(read(r#"{"total": 3}"#), r#"[]|{"total": 3}"#);
}

#[test]
fn the_schema_admits_just_the_open_choices() {
    let tools = tools();
    let replies = [
        envelope("", "read", &json!({ "path": "a", "offset": 2 })),
        envelope("", "final_answer", &json!({ "text": "a" })),
        envelope("", "read", &json!({ "file": "a" })),
        envelope("", "other", &json!({ "path": "a" })),
    ];
    for (allowed_replies, expected) in [
        (AllowedReplies::Any, [true, true, false, false]),
        (AllowedReplies::AnswerOnly, [false, true, false, false]),
        (AllowedReplies::CallOnly, [true, false, false, false]),
        (AllowedReplies::AnyBut("read".into()), [false, true, false, false]),
    ] {
        let schema =
            Guide { tools: &tools, is_brief: true, allowed_replies: &allowed_replies }.schema();
        let is_valid = |reply: &String| {
            jsonschema::is_valid(&schema, &serde_json::from_str::<Value>(reply).unwrap())
        };
        assert_eq!(replies.each_ref().map(is_valid), expected, "{allowed_replies:?}");
    }
}

#[test]
fn the_answer_never_takes_the_name_of_a_tool() {
    let mut tools = tools();
    tools[0].name = "final_answer".into();
    assert_ne!(answer_name(&tools), "final_answer");
}
