//! Gives values the types that a schema asks for, where their meaning is plain. Any other value is
//! left for the tool to refuse.

use serde_json::{Value, json};

use super::{Arguments, folded};

/// Beyond this, a float no longer holds every whole number.
const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

pub fn fields(arguments: &mut Arguments, schema: &Value) {
    for (name, value) in arguments {
        coerce(value, &schema["properties"][name]);
    }
}

fn coerce(value: &mut Value, schema: &Value) {
    if let Some(choices) = schema["anyOf"].as_array() {
        let fitting = Vec::from_iter(choices.iter().filter(|choice| fits(value, choice)));
        let choice = match fitting[..] {
            [] => choices.iter().find(|choice| converted(value, choice).is_some()),
            // Schema repair writes "any list" as a list of strings, which must not make it one.
            [only] if only["items"]["type"] != "string" => Some(only),
            _ => None,
        };
        if let Some(choice) = choice {
            coerce(value, choice);
        }
        return;
    }
    if !fits(value, schema)
        && let Some(converted) = converted(value, schema)
    {
        *value = converted;
    }
    match value {
        Value::Object(object) => fields(object, schema),
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::String(text) => respell_choice(text, schema),
        _ => {}
    }
}

fn fits(value: &Value, schema: &Value) -> bool {
    match schema["type"].as_str() {
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        Some("null") => value.is_null(),
        _ => true,
    }
}

fn converted(value: &Value, schema: &Value) -> Option<Value> {
    let unquoted = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    if unquoted.as_ref().is_some_and(|unquoted| fits(unquoted, schema)) {
        return unquoted;
    }
    match (schema["type"].as_str()?, value) {
        (_, Value::Null) => None,
        ("string", Value::Number(_) | Value::Bool(_)) => Some(json!(value.to_string())),
        ("integer", _) => {
            let number = unquoted.as_ref().unwrap_or(value).as_f64()?;
            let is_whole = number.fract() == 0.0 && number.abs() <= MAX_EXACT_FLOAT;
            is_whole.then(|| json!(number as i64))
        }
        ("boolean", _) => match folded(&value.to_string()).as_str() {
            "true" | "yes" | "1" if !value.is_array() => Some(json!(true)),
            "false" | "no" | "0" if !value.is_array() => Some(json!(false)),
            _ => None,
        },
        // A broken list in quotes is not a list of one item.
        ("array", Value::String(text)) if text.trim_start().starts_with('[') => None,
        ("array", _) => Some(json!([value])),
        _ => None,
    }
}

/// Takes `In Progress` for `in_progress`, if no other choice is as close.
fn respell_choice(text: &mut String, schema: &Value) {
    let Some(choices) = schema["enum"].as_array() else {
        return;
    };
    let wanted = folded(text);
    let choices = choices.iter().filter_map(Value::as_str);
    let close = Vec::from_iter(choices.filter(|choice| folded(choice) == wanted));
    if let [choice] = close[..]
        && text.starts_with(char::is_alphabetic)
        && text.ends_with(char::is_alphabetic)
    {
        *text = choice.to_owned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coerced(mut value: Value, schema: Value) -> Value {
        coerce(&mut value, &schema);
        value
    }

    #[test]
    fn a_plain_meaning_gets_the_wanted_type() {
        for (sent, wanted, expected) in [
            (json!("5"), "integer", json!(5)),
            (json!(5.0), "integer", json!(5)),
            (json!("1.5"), "number", json!(1.5)),
            (json!("True"), "boolean", json!(true)),
            (json!(7), "string", json!("7")),
            (json!("[1]"), "array", json!([1])),
            (json!("a"), "array", json!(["a"])),
            (json!("{\"a\":1}"), "object", json!({ "a": 1 })),
        ] {
            assert_eq!(coerced(sent, json!({ "type": wanted })), expected);
        }
    }

    #[test]
    fn a_doubtful_value_is_left_alone() {
        for (sent, schema) in [
            (json!("five"), json!({ "type": "integer" })),
            (json!(1.5), json!({ "type": "integer" })),
            (json!("5"), json!({ "type": "string" })),
            (json!("[1,"), json!({ "type": "array" })),
            (json!(null), json!({ "type": "array" })),
            (json!("C++"), json!({ "type": "string", "enum": ["c", "rust"] })),
            (json!("5"), json!({ "anyOf": [{ "type": "integer" }, { "type": "string" }] })),
        ] {
            assert_eq!(coerced(sent.clone(), schema), sent);
        }
    }

    #[test]
    fn nested_values_and_choices_are_reached() {
        let state = json!({ "type": "string", "enum": ["in_progress"] });
        let item =
            json!({ "type": "object", "properties": { "n": { "type": "integer" }, "s": state } });
        let sent = json!([{ "n": "2", "s": "In Progress" }]);
        let expected = json!([{ "n": 2, "s": "in_progress" }]);
        assert_eq!(coerced(sent, json!({ "type": "array", "items": item })), expected);
    }
}
