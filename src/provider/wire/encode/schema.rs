//! Tool schemas in the subset of JSON Schema that every server takes.

use serde_json::{Map, Value, json};

const MAX_DEPTH: usize = 64;
const LIMITS: &[&str] = &[
    "pattern",
    "format",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "patternProperties",
    "propertyNames",
    "uniqueItems",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];
const TYPES: &[&str] = &["object", "array", "string", "number", "integer", "boolean", "null"];

/// `schema` as an object with properties. If `plain`, without the limits on values.
pub fn portable(schema: &Value, plain: bool) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.insert("type".into(), "object".into());
    let mut root = Value::Object(root);
    repair(&mut root, plain, MAX_DEPTH);
    root
}

fn repair(schema: &mut Value, plain: bool, depth: usize) {
    match schema {
        Value::String(name) if TYPES.contains(&name.as_str()) => *schema = json!({ "type": name }),
        Value::Object(_) if depth > 0 => {}
        _ => *schema = json!({}),
    }
    let Value::Object(schema) = schema else {
        return;
    };
    schema.retain(|key, _| key != "$schema" && !(plain && LIMITS.contains(&key.as_str())));
    single_type(schema);
    match schema.get("type").and_then(Value::as_str) {
        Some("object") if !schema.get("properties").is_some_and(Value::is_object) => {
            schema.insert("properties".into(), json!({}));
        }
        Some("array") if !schema.contains_key("items") => {
            schema.insert("items".into(), json!({}));
        }
        _ => {}
    }
    let descend = |child: &mut Value| repair(child, plain, depth.saturating_sub(1));
    for (key, value) in schema {
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(children)) => {
                children.values_mut().for_each(descend)
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(children)) => {
                children.iter_mut().for_each(descend)
            }
            ("additionalProperties", Value::Bool(_)) => {}
            ("items" | "additionalProperties" | "not", child) => descend(child),
            _ => {}
        }
    }
}

/// Turns `["X", "null"]` into `"X"`, and a wider choice into `anyOf`.
fn single_type(schema: &mut Map<String, Value>) {
    let Some(Value::Array(types)) = schema.get("type") else {
        return;
    };
    let types: Vec<_> = types.iter().filter(|name| *name != "null").cloned().collect();
    match &types[..] {
        [] => schema.insert("type".into(), "null".into()),
        [only] => schema.insert("type".into(), only.clone()),
        _ => {
            schema.entry("anyOf").or_insert(types.into());
            schema.shift_remove("type")
        }
    };
}
