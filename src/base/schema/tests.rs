use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::base::schema::normalise;

/// The rules of all providers together.
pub fn assert_portable(root: &Value) {
    assert_eq!(root["type"], "object");
    assert!(jsonschema::meta::is_valid(root), "{root}");
    let mut pending = vec![root];
    while let Some(schema) = pending.pop() {
        let keywords = schema.as_object().unwrap();
        if let Some(alternatives) = schema["anyOf"].as_array() {
            assert_eq!(keywords.len(), 1);
            pending.extend(alternatives);
            continue;
        }
        let own: &[&str] = match schema["type"].as_str().unwrap() {
            "object" => {
                for (name, property) in schema["properties"].as_object().unwrap() {
                    assert!(name.len() <= 64 && name.starts_with(|c: char| !c.is_ascii_digit()));
                    assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
                    pending.push(property);
                }
                let mut required = schema["required"].as_array().into_iter().flatten();
                assert!(
                    required.all(|name| schema["properties"][name.as_str().unwrap()].is_object())
                );
                pending
                    .extend(schema.get("additionalProperties").filter(|values| values.is_object()));
                &["properties", "required", "additionalProperties"]
            }
            "array" => {
                pending.push(&schema["items"]);
                &["items"]
            }
            "string" => &["enum"],
            "number" | "integer" | "boolean" => &[],
            other => panic!("type {other}"),
        };
        let allowed = [own, &["type", "description"]].concat();
        assert!(keywords.keys().all(|key| allowed.contains(&key.as_str())), "{schema}");
    }
}

fn portable(schema: &Value) -> Value {
    let (normal, _) = normalise(schema).unwrap();
    assert_portable(&normal);
    normal
}

/// Checks what becomes of `property` in a schema that has some definitions.
#[track_caller]
fn check(property: &str, expected: &str) {
    let parse = |text| serde_json::from_str::<Value>(text).unwrap();
    let schema = json!({"properties": {"p": parse(property)}, "$defs": {
        "a b": {"type": "integer", "description": "Theirs"},
        "Tree": {"properties": {"kids": {"items": {"$ref": "#/$defs/Tree"}}}},
        "Loop": {"$ref": "#/$defs/Loop"},
    }});
    let any = portable(&json!({"properties": {"p": true}}))["properties"]["p"].to_string();
    let open = r#"{"type":"object","properties":{},"additionalProperties":true}"#;
    let expected = expected.replace("ANY", &any).replace("OPEN", open);
    assert_eq!(portable(&schema)["properties"]["p"], parse(&expected));
}

#[test]
fn types_are_made_explicit_and_single() {
    check(r#""string""#, r#"{"type":"string"}"#);
    check(r#"{"type":"Int"}"#, r#"{"type":"integer"}"#);
    check(r#"{"type":["string","null"]}"#, r#"{"type":"string"}"#);
    check(
        r#"{"type":["string","number"],"description":"D"}"#,
        r#"{"anyOf":[{"type":"string","description":"D"},{"type":"number"}]}"#,
    );
    check(
        r#"{"anyOf":[{"type":"null"},{"type":"boolean"}],"description":"D"}"#,
        r#"{"type":"boolean","description":"D"}"#,
    );
    check(
        r#"{"type":"string","anyOf":[{"format":"uri"},{"format":"date"}]}"#,
        r#"{"type":"string"}"#,
    );
    check(r#"{"type":"object"}"#, "OPEN");
    check(r#"{"type":"array"}"#, r#"{"type":"array","items":ANY}"#);
    check(r#"{"items":["string","string"]}"#, r#"{"type":"array","items":{"type":"string"}}"#);
    check("7", "ANY");
    check("false", "null");
}

#[test]
fn limits_and_odd_choices_become_words() {
    check(
        r#"{"maxLength":2000,"description":"D"}"#,
        r#"{"type":"string","description":"D (maxLength: 2000)"}"#,
    );
    check(r#"{"enum":["a",null]}"#, r#"{"type":"string","enum":["a"]}"#);
    check(r#"{"oneOf":[{"const":"a"},{"const":"b"}]}"#, r#"{"type":"string","enum":["a","b"]}"#);
    check(r#"{"enum":[1,2]}"#, r#"{"type":"integer","description":"(one of: [1,2])"}"#);
}

#[test]
fn references_are_inlined_until_they_recur() {
    check(
        r##"{"$ref":"#/$defs/a%20b","description":"Ours"}"##,
        r#"{"type":"integer","description":"Ours"}"#,
    );
    check(
        r##"{"$ref":"#/$defs/Tree"}"##,
        r#"{"type":"object","properties":{"kids":{"type":"array","items":OPEN}}}"#,
    );
    check(r##"{"$ref":"#"}"##, "OPEN");
    check(r##"{"$ref":"#/$defs/Loop"}"##, "ANY");
    check(r#"{"$ref":"other.json"}"#, "ANY");
}

#[test]
fn the_root_is_always_one_object() {
    for nothing in [json!(null), json!(true), json!("object"), json!({"type": "string"})] {
        assert_eq!(portable(&nothing), json!({"type": "object", "properties": {}}));
    }
    let case = |kind, own: &str| json!({"properties": {"kind": {"const": kind}, own: "string"}, "required": ["kind", own, "ghost"]});
    let merged = |kinds: Value, required: Value| {
        json!({
            "type": "object",
            "properties": {"kind": {"type": "string", "enum": kinds}, "x": {"type": "string"}, "y": {"type": "string"}},
            "required": required,
        })
    };
    let either = merged(json!(["a", "b"]), json!(["kind"]));
    assert_eq!(portable(&json!({"oneOf": [case("a", "x"), case("b", "y")]})), either);
    assert_eq!(portable(&json!({"anyOf": [{"oneOf": [case("a", "x"), case("b", "y")]}]})), either);
    let both = merged(json!(["a"]), json!(["kind", "x", "y"]));
    assert_eq!(portable(&json!({"allOf": [case("a", "x"), case("a", "y")]})), both);
}

#[test]
fn renamed_properties_are_mapped_back_at_every_depth() {
    let inner = json!({"properties": {"$top": "integer"}});
    let schema = json!({"required": ["t<"], "properties": {
        "t<": "string", "t>": "string", "t_": "string",
        "1st": {"items": inner},
        "map": {"additionalProperties": {"anyOf": ["string", inner]}},
    }});
    assert_eq!(portable(&schema)["required"], json!(["t__2"]));
    let (_, renames) = normalise(&schema).unwrap();
    let shown = json!({"t__2": 1, "t__3": 2, "t_": 3, "_1st": [{"_top": 4}], "map": {"_top": {"_top": 5}}, "new": 6});
    let sent = json!({"t<": 1, "t>": 2, "t_": 3, "1st": [{"$top": 4}], "map": {"_top": {"$top": 5}}, "new": 6});
    assert_eq!(renames.restore(shown), sent);
}

#[test]
fn huge_schemas_lose_detail_or_are_refused() {
    let fields = |count, schema: Value| -> Map<_, _> {
        (0..count).map(|n| (format!("p{n}"), schema.clone())).collect()
    };
    let level =
        |n: usize| json!({"properties": fields(10, json!({"$ref": format!("#/$defs/{}", n + 1)}))});
    let bomb = json!({"$ref": "#/$defs/0", "$defs": Vec::from_iter((0..30).map(level))});
    assert!(portable(&bomb)["properties"]["p9"]["properties"]["p9"].is_object());
    let wordy = json!({"properties": fields(100, json!({"type": "string", "description": "é".repeat(9000)}))});
    assert!(portable(&wordy).to_string().len() <= 32 << 10);
    assert!(normalise(&json!({"properties": fields(2500, json!("string"))})).is_err());
}

fn jumble() -> impl Strategy<Value = Value> {
    let key = "type|properties|items|anyOf|oneOf|allOf|\\$ref|enum|const|required|additionalProperties|description|a b|";
    let word = "string|object|array|null|#|#/properties|#/items|#/anyOf/0|a b|";
    let leaf = prop_oneof![
        word.prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        Just(Value::Null)
    ];
    let value = leaf.prop_recursive(5, 60, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..5).prop_map(Value::from_iter),
        ]
    });
    prop::collection::vec((key, value), 0..5)
        .prop_map(|fields| json!({"properties": Value::from_iter(fields)}))
}

proptest! {
    #![proptest_config(crate::base::seeded())]

    #[test]
    fn any_json_becomes_a_portable_schema(schema in jumble()) {
        portable(&schema);
        portable(&schema["properties"]);
    }
}

#[test]
fn a_simplified_schema_leaves_its_deep_levels_open() {
    let nest = |inner: Value| json!({"type": "object", "properties": {"p": inner}});
    let deep = nest(nest(nest(nest(json!({"type": "string"})))));
    assert_eq!(super::simplify(&deep), nest(nest(nest(super::open_object()))));
}
