//! Reads one schema, however it is spelled.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

/// This bounds chains of `$ref` and `allOf`.
const MAX_LAYERS: usize = 32;
const MAX_CASES: usize = 200;

/// A schema with all that it takes in through `$ref` and `allOf`. Earlier layers win.
pub struct Node<'a> {
    pub layers: Vec<&'a Value>,
}

impl<'a> Node<'a> {
    pub fn new(schemas: &[&'a Value], root: &'a Value) -> Self {
        let mut node = Self { layers: Vec::new() };
        schemas.iter().for_each(|schema| node.add(schema, root));
        node
    }

    fn add(&mut self, schema: &'a Value, root: &'a Value) {
        if self.layers.len() == MAX_LAYERS || self.shares(&[schema]) {
            return;
        }
        self.layers.push(schema);
        let target = schema["$ref"].as_str().and_then(|path| resolve(path, root));
        let parts = schema["allOf"].as_array().into_iter().flatten();
        for part in target.into_iter().chain(parts.take(MAX_LAYERS)) {
            self.add(part, root);
        }
    }

    /// Whether one of `schemas` is a layer of this node. They are compared by address.
    pub fn shares(&self, schemas: &[&Value]) -> bool {
        let is_layer = |schema: &&Value| self.layers.iter().any(|own| std::ptr::eq(*own, *schema));
        schemas.iter().any(is_layer)
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        let mut values = self.layers.iter().map(|layer| &layer[key]);
        values.find(|value| !value.is_null())
    }

    pub fn properties(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let maps = self.layers.iter().filter_map(|layer| layer["properties"].as_object());
        maps.flatten().map(|(name, schema)| (name.as_str(), schema))
    }

    pub fn requires(&self, name: &str) -> bool {
        self.layers.iter().any(|layer| {
            let mut listed = layer["required"].as_array().into_iter().flatten();
            // Draft 3 put `required: true` on the property itself.
            listed.any(|listed| listed == name) || layer["properties"][name]["required"] == true
        })
    }

    pub fn alternatives(&self) -> &'a [Value] {
        let listed = self.get("anyOf").or(self.get("oneOf"));
        listed.and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The alternatives, with nested unions flattened.
    pub fn cases(&self, root: &'a Value) -> Vec<Self> {
        let mut pending = VecDeque::from_iter(self.alternatives());
        let mut cases = Vec::new();
        for _ in 0..MAX_CASES {
            let Some(schema) = pending.pop_front() else {
                break;
            };
            let case = Self::new(&[schema], root);
            pending.extend(case.alternatives().iter().take(MAX_CASES));
            if case.alternatives().is_empty() || case.properties().next().is_some() {
                cases.push(case);
            }
        }
        cases
    }

    /// The only values allowed, if there is such a list.
    pub fn choices(&self) -> &'a [Value] {
        match (self.get("const"), self.get("enum")) {
            (Some(only), _) => std::slice::from_ref(only),
            (None, Some(Value::Array(choices))) => choices,
            _ => &[],
        }
    }

    /// The types that are declared, or else implied. An empty list allows any type.
    pub fn types(&self) -> Vec<&'static str> {
        // A bare string stands for the type that it names.
        let bare = self.layers.iter().copied().find(|layer| layer.is_string());
        let mut types: Vec<_> = match self.get("type").or(bare) {
            Some(Value::Array(names)) => names.iter().filter_map(type_named).collect(),
            name => name.and_then(type_named).into_iter().collect(),
        };
        if types.is_empty() {
            types.extend(self.choices().iter().map(type_of));
        }
        if types.is_empty() {
            let found = IMPLIED_TYPES.iter().find(|(key, _)| self.get(key).is_some());
            types.extend(found.map(|(_, implied)| implied));
        }
        let mut seen = HashSet::new();
        types.retain(|name| seen.insert(*name));
        types
    }
}

/// Keywords that make sense for only one type.
const IMPLIED_TYPES: [(&str, &str); 9] = [
    ("properties", "object"),
    ("additionalProperties", "object"),
    ("items", "array"),
    ("prefixItems", "array"),
    ("pattern", "string"),
    ("minLength", "string"),
    ("maxLength", "string"),
    ("minimum", "number"),
    ("maximum", "number"),
];

/// Only references within the schema are followed.
fn resolve<'a>(reference: &str, root: &'a Value) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    root.pointer(pointer).or_else(|| {
        // The pointer may be percent-encoded, which the parser of forms undoes.
        let pair = format!("={pointer}");
        let (_, decoded) = url::form_urlencoded::parse(pair.as_bytes()).next()?;
        root.pointer(&decoded)
    })
}

fn type_named(name: &Value) -> Option<&'static str> {
    Some(match name.as_str()?.to_lowercase().as_str() {
        "string" | "str" => "string",
        "integer" | "int" => "integer",
        "number" | "float" | "double" => "number",
        "boolean" | "bool" => "boolean",
        "array" | "list" => "array",
        "object" | "dict" => "object",
        "null" => "null",
        _ => return None,
    })
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
