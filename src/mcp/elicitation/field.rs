//! One field of a server's form, as a question in words and an answer in words.

use std::collections::{HashMap, HashSet};

use serde_json::{Number, Value};

use crate::base::text::{harmless, one_line};

const MAX_FIELDS: usize = 50;
/// More options than this are listed in the question, and typed.
const MAX_BUTTONS: usize = 20;

pub struct Field<'a> {
    pub name: &'a str,
    pub is_required: bool,
    schema: &'a Value,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Text,
    Number,
    Integer,
    Switch,
    OneOf(Vec<Choice<'a>>),
    SomeOf(Vec<Choice<'a>>),
}

struct Choice<'a> {
    label: String,
    value: &'a Value,
}

/// Gives each choice a label of its own, since an answer is known only by its label.
#[derive(Default)]
struct Labels {
    taken: HashSet<String>,
    /// The last number that each repeated title got, so that no number is tried twice.
    last_numbers: HashMap<String, usize>,
}

impl<'a> Field<'a> {
    /// Returns `None` unless the form is as flat as the protocol demands.
    pub fn all_in(form: &'a Value) -> Option<Vec<Self>> {
        let required = form["required"].as_array().map_or(&[][..], Vec::as_slice);
        let field = |(name, schema): (&'a String, &'a Value)| {
            let is_required = required.iter().any(|required| required == name);
            Some(Self { name, is_required, schema, kind: Kind::of(schema)? })
        };
        let properties = form["properties"].as_object().into_iter().flatten();
        let fields: Vec<_> = properties.map(field).collect::<Option<_>>()?;
        (fields.len() <= MAX_FIELDS).then_some(fields)
    }

    pub fn default(&self) -> Option<&'a Value> {
        self.schema.get("default").filter(|default| !default.is_null())
    }

    pub fn prompt(&self) -> String {
        let mut prompt = one_line(self.schema["title"].as_str().unwrap_or(self.name), 100);
        if let Some(description) = self.schema["description"].as_str() {
            prompt += &format!(": {}", one_line(description, 300));
        }
        let mut remarks = Vec::new();
        if self.choices().is_empty() {
            remarks.push(self.wanted());
        }
        if !self.is_required {
            remarks.push("optional".into());
        }
        remarks.extend(self.default().map(|default| format!("usually {default}")));
        if !remarks.is_empty() {
            prompt += &format!(" ({})", remarks.join("; "));
        }
        harmless(&prompt)
    }

    /// The answers to offer as buttons. It is empty if the answer must be typed.
    pub fn choices(&self) -> Vec<String> {
        match &self.kind {
            Kind::Switch => vec!["Yes".into(), "No".into()],
            Kind::OneOf(choices) if choices.len() <= MAX_BUTTONS => {
                choices.iter().map(|choice| choice.label.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Gives `answer` the field's type. An `Err` says what the answer must be.
    pub fn parse(&self, answer: &str) -> Result<Value, String> {
        let value = match &self.kind {
            Kind::Text => Some(answer.into()),
            Kind::Integer => answer.parse::<i64>().ok().map(Value::from),
            Kind::Number => answer.parse().ok().and_then(Number::from_f64).map(Value::from),
            Kind::Switch => yes_or_no(answer).map(Value::from),
            Kind::OneOf(choices) => pick(choices, answer),
            Kind::SomeOf(choices) => answer.split(',').map(|word| pick(choices, word)).collect(),
        };
        value.filter(|value| self.is_within_bounds(value)).ok_or_else(|| self.wanted())
    }

    fn is_within_bounds(&self, value: &Value) -> bool {
        let size = match value {
            Value::String(text) => text.chars().count() as f64,
            Value::Array(items) => items.len() as f64,
            value => value.as_f64().unwrap_or_default(),
        };
        let [least, most] = self.bounds();
        least.is_none_or(|least| size >= least) && most.is_none_or(|most| size <= most)
    }

    fn bounds(&self) -> [Option<f64>; 2] {
        let keys = match self.kind {
            Kind::Text => ["minLength", "maxLength"],
            Kind::Number | Kind::Integer => ["minimum", "maximum"],
            Kind::SomeOf(_) => ["minItems", "maxItems"],
            Kind::Switch | Kind::OneOf(_) => return [None, None],
        };
        keys.map(|key| self.schema[key].as_f64())
    }

    /// What an answer must be, in words such as "a whole number, 1 to 9".
    fn wanted(&self) -> String {
        let labels = |choices: &[Choice]| {
            Vec::from_iter(choices.iter().map(|choice| choice.label.as_str())).join(", ")
        };
        let (what, unit) = match &self.kind {
            Kind::Text => (self.schema["format"].as_str().unwrap_or("text").into(), " characters"),
            Kind::Number => ("a number".into(), ""),
            Kind::Integer => ("a whole number".into(), ""),
            Kind::Switch => ("yes or no".into(), ""),
            Kind::OneOf(choices) => (format!("one of {}", labels(choices)), ""),
            Kind::SomeOf(choices) => (format!("any of {}, between commas", labels(choices)), ""),
        };
        match self.bounds() {
            [Some(least), Some(most)] => format!("{what}, {least} to {most}{unit}"),
            [Some(least), None] => format!("{what}, at least {least}{unit}"),
            [None, Some(most)] => format!("{what}, at most {most}{unit}"),
            [None, None] => what,
        }
    }
}

impl<'a> Kind<'a> {
    fn of(schema: &'a Value) -> Option<Self> {
        Some(match schema["type"].as_str()? {
            "string" => choices_in(schema).map_or(Self::Text, Self::OneOf),
            "number" => Self::Number,
            "integer" => Self::Integer,
            "boolean" => Self::Switch,
            "array" => Self::SomeOf(choices_in(&schema["items"])?),
            _ => return None,
        })
    }
}

impl Labels {
    /// Returns the first of `title`, `title_2`, `title_3` and so on that is still free.
    fn claim(&mut self, title: &str) -> String {
        let mut label = title.to_owned();
        while !self.taken.insert(label.clone()) {
            let number = self.last_numbers.entry(title.to_owned()).or_insert(1);
            *number += 1;
            label = format!("{title}_{number}");
        }
        label
    }
}

pub fn yes_or_no(answer: &str) -> Option<bool> {
    match answer.to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

/// Reads a field's choices, in any of the three ways that the protocol has had to list them.
fn choices_in(schema: &Value) -> Option<Vec<Choice<'_>>> {
    let titled: Vec<_> = match schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        Some(options) => {
            options.iter().map(|option| (&option["const"], &option["title"])).collect()
        }
        None => {
            let values = schema["enum"].as_array()?.iter().enumerate();
            values.map(|(index, value)| (value, &schema["enumNames"][index])).collect()
        }
    };
    let mut labels = Labels::default();
    let mut choices = Vec::new();
    for (value, title) in titled {
        let title = harmless(&one_line(title.as_str().or(value.as_str())?, 100));
        choices.push(Choice { label: labels.claim(&title), value });
    }
    (!choices.is_empty()).then_some(choices)
}

fn pick(choices: &[Choice], answer: &str) -> Option<Value> {
    let answer = answer.trim();
    let exact = choices.iter().find(|choice| choice.label == answer);
    let is_like =
        |choice: &&Choice| choice.value == answer || choice.label.eq_ignore_ascii_case(answer);
    exact.or_else(|| choices.iter().find(is_like)).map(|choice| choice.value.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(schema: Value, answer: &str) -> Result<Value, String> {
        let form = json!({"properties": {"x": schema}});
        Field::all_in(&form).unwrap()[0].parse(answer)
    }

    #[test]
    fn an_answer_gets_the_type_of_its_field() {
        let titled = json!([{"const": "#f00", "title": "Red"}, {"const": "#e00", "title": "Red"}]);
        for (schema, answer, value) in [
            (json!({"type": "string"}), "5", json!("5")),
            (json!({"type": "integer"}), "-5", json!(-5)),
            (json!({"type": "number"}), "0.5", json!(0.5)),
            (json!({"type": "boolean"}), "No", json!(false)),
            (json!({"type": "string", "enum": ["a", "A"]}), "A", json!("A")),
            (json!({"type": "string", "enum": ["s"], "enumNames": ["Small"]}), "small", json!("s")),
            (json!({"type": "string", "oneOf": titled}), "Red_2", json!("#e00")),
            (json!({"type": "array", "items": {"enum": ["a", "b"]}}), "b, a", json!(["b", "a"])),
        ] {
            assert_eq!(parse(schema, answer), Ok(value));
        }
    }

    #[test]
    fn a_wrong_answer_is_told_what_is_wanted() {
        let some = json!({"type": "array", "items": {"enum": ["a", "b"]}, "maxItems": 1});
        for (schema, answer, wanted) in [
            (json!({"type": "string", "minLength": 3}), "éé", "text, at least 3 characters"),
            (
                json!({"type": "integer", "minimum": 1, "maximum": 9}),
                "10",
                "a whole number, 1 to 9",
            ),
            (json!({"type": "number"}), "NaN", "a number"),
            (json!({"type": "boolean"}), "maybe", "yes or no"),
            (json!({"type": "string", "enum": ["a", "b"]}), "c", "one of a, b"),
            (some, "a,b", "any of a, b, between commas, at most 1"),
        ] {
            assert_eq!(parse(schema, answer), Err(wanted.into()));
        }
    }

    #[test]
    fn a_title_that_repeats_without_end_is_numbered_in_linear_time() {
        // Counting up from 2 for each of these would take over a billion tries.
        let schema = json!({"type": "string", "enum": vec!["a"; 50_000]});
        assert_eq!(parse(schema, "a_50000"), Ok(json!("a")));
    }

    #[test]
    fn a_nested_form_is_refused() {
        assert!(Field::all_in(&json!({"properties": {"x": {"type": "object"}}})).is_none());
    }
}
