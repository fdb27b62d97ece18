//! Rewrites a tool's input schema in the small part of JSON Schema that OpenAI, Anthropic, Gemini
//! and llama.cpp all accept.
//!
//! Each schema has one `type`, or is a bare `anyOf` of such schemas; the root is an object. Limits
//! that break some provider's grammar move into the description, and the server still checks them.

mod node;
mod renames;
#[cfg(test)]
pub mod tests;

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::base::text::head;
use node::Node;
pub use renames::Renames;

const MAX_BYTES: usize = 32 << 10;
const MAX_NODES: usize = 2000;
const MAX_CHOICES: usize = 500;
const MAX_NOTE: usize = 200;
/// These are tried in turn until the schema fits.
const DETAILS: [Detail; 6] = [
    Detail { depth: 12, max_description: 1024 },
    Detail { depth: 8, max_description: 512 },
    Detail { depth: 5, max_description: 256 },
    Detail { depth: 3, max_description: 256 },
    Detail { depth: 2, max_description: 128 },
    Detail { depth: 1, max_description: 64 },
];
const SIMPLE: Detail = Detail { depth: 3, max_description: 256 };
/// Keywords that are moved into the description.
const NOTED: [&str; 15] = [
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "nullable",
    "deprecated",
];

/// How much of a schema is written out.
#[derive(Clone, Copy)]
struct Detail {
    /// Objects that are nested deeper are left open.
    depth: usize,
    max_description: usize,
}

/// Returns the schema in the most detail that fits, and the properties that had to be renamed.
pub fn normalise(root: &Value) -> Result<(Value, Renames), String> {
    let fitting = DETAILS.into_iter().find_map(|detail| write(root, detail));
    fitting.ok_or_else(|| format!("its schema does not fit in {} KiB", MAX_BYTES >> 10))
}

/// A normal schema with its deeper levels left open, for a server that refuses it whole.
pub fn simplify(normal: &Value) -> Value {
    write(normal, SIMPLE).map_or_else(open_object, |(schema, _)| schema)
}

fn write(root: &Value, detail: Detail) -> Option<(Value, Renames)> {
    let Detail { depth, max_description } = detail;
    let mut writer = Writer { root, ancestors: Vec::new(), nodes: 0, max_description };
    let mut renames = Renames::default();
    let node = Node::new(&[root], root);
    writer.ancestors.extend(&node.layers);
    let schema = writer.object(&node, depth, &mut renames);
    let fits = writer.nodes <= MAX_NODES && schema.to_string().len() <= MAX_BYTES;
    fits.then_some((schema, renames))
}

struct Writer<'a> {
    root: &'a Value,
    /// The schemas being written. Meeting one again is recursion, which ends in an open value.
    ancestors: Vec<&'a Value>,
    nodes: usize,
    max_description: usize,
}

impl<'a> Writer<'a> {
    /// Describes the values that fit all of `schemas` as a list of shapes. A shape is a schema with
    /// a single type.
    fn shapes(&mut self, schemas: &[&'a Value], depth: usize, renames: &mut Renames) -> Vec<Value> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Vec::new();
        }
        let node = Node::new(schemas, self.root);
        let depth = if node.shares(&self.ancestors) { 0 } else { depth };
        let outer = self.ancestors.len();
        self.ancestors.extend(&node.layers);

        let types = node.types();
        let mut shapes = Vec::new();
        let is_union =
            depth > 0 && node.properties().next().is_none() && node.get("items").is_none();
        if is_union {
            for alternative in node.alternatives() {
                // An alternative without a type only adds limits to this schema's own.
                let alternative = self.shapes(&[alternative], depth - 1, renames);
                if types.is_empty() || !is_anything(&alternative) {
                    shapes.extend(alternative);
                }
            }
        }
        if shapes.is_empty() {
            shapes.extend(types.iter().map(|name| self.typed(name, &node, depth, renames)));
        }
        if shapes.is_empty() {
            shapes = anything();
        }
        self.ancestors.truncate(outer);
        self.describe(&node, &mut shapes);
        shapes
    }

    fn typed(&mut self, name: &str, node: &Node<'a>, depth: usize, renames: &mut Renames) -> Value {
        let choices = node.choices().iter().filter(|choice| choice.is_string() && *choice != "");
        match name {
            "object" if depth == 0 => open_object(),
            "object" => {
                let object = self.object(node, depth, renames);
                // llama.cpp would allow nothing but `{}` here.
                let says_nothing = object == json!({"type": "object", "properties": {}});
                if says_nothing { open_object() } else { object }
            }
            "array" => {
                json!({"type": "array", "items": self.items(node, depth, renames.elements())})
            }
            "string" if is_enum(node) => json!({"type": "string", "enum": Vec::from_iter(choices)}),
            name => json!({"type": name}),
        }
    }

    /// A tuple becomes an array of any of its members.
    fn items(&mut self, node: &Node<'a>, depth: usize, renames: &mut Renames) -> Value {
        if depth == 0 {
            return any_value();
        }
        let items = match node.get("prefixItems").or(node.get("items")) {
            Some(Value::Array(members)) => members.as_slice(),
            Some(items) => std::slice::from_ref(items),
            None => &[],
        };
        union(items.iter().flat_map(|item| self.shapes(&[item], depth - 1, renames)).collect())
    }

    /// An object with the properties of `node` and of all its alternatives.
    fn object(&mut self, node: &Node<'a>, depth: usize, renames: &mut Renames) -> Value {
        let alternatives = node.cases(self.root);
        let sources = || [node].into_iter().chain(&alternatives);
        let mut names = Vec::new();
        for (name, schema) in sources().flat_map(Node::properties).take(MAX_NODES + 1) {
            if *schema != false && !names.contains(&name) {
                names.push(name);
            }
        }

        let mut properties = Map::new();
        let mut required = Vec::new();
        for name in &names {
            if self.nodes > MAX_NODES {
                break;
            }
            let (shown, below) = renames.property(name, &names);
            let mut shapes = Vec::new();
            for source in sources() {
                let schemas =
                    source.layers.iter().filter_map(|layer| layer["properties"].get(name));
                let schemas = Vec::from_iter(schemas);
                // Alternatives only narrow a property that the object itself defines.
                if !schemas.is_empty() {
                    shapes.extend(self.shapes(&schemas, depth - 1, below));
                    if std::ptr::eq(source, node) {
                        break;
                    }
                }
            }
            let all_require =
                !alternatives.is_empty() && alternatives.iter().all(|node| node.requires(name));
            if all_require || node.requires(name) {
                required.push(shown.clone());
            }
            properties.insert(shown, union(shapes));
        }

        let mut object = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            object["required"] = required.into();
        }
        match node.get("additionalProperties") {
            Some(values @ Value::Object(keywords)) if !keywords.is_empty() => {
                object["additionalProperties"] =
                    union(self.shapes(&[values], depth - 1, renames.elements()));
            }
            Some(Value::Bool(true) | Value::Object(_)) => {
                object["additionalProperties"] = true.into()
            }
            _ => {}
        }
        object
    }

    /// The description goes on the first shape, because Gemini allows nothing beside `anyOf`.
    fn describe(&self, node: &Node, shapes: &mut [Value]) {
        let Some(first) = shapes.iter_mut().find(|shape| shape["type"] != "null") else {
            return;
        };
        let own = node.get("description").and_then(Value::as_str);
        let texts = own.into_iter().chain(first["description"].as_str());
        let mut words: Vec<_> =
            texts.map(|text| head(text.trim(), self.max_description).to_owned()).collect();
        let mut notes: Vec<_> =
            NOTED.iter().filter_map(|key| Some(note(key, node.get(key)?))).collect();
        if !node.choices().is_empty() && !is_enum(node) {
            let start = node.choices().iter().take(MAX_NOTE);
            notes.push(note("one of", &start.cloned().collect()));
        }
        if !notes.is_empty() {
            words.push(format!("({})", notes.join(", ")));
        }
        words.retain(|text| !text.is_empty());
        if !words.is_empty() {
            first["description"] = words.join(" ").into();
        }
    }
}

/// Gemini takes only strings in an `enum`, and no empty one.
fn is_enum(node: &Node) -> bool {
    let choices = node.choices();
    let lengths = || {
        choices
            .iter()
            .filter(|choice| !choice.is_null())
            .map(|choice| choice.as_str().map_or(0, str::len))
    };
    choices.len() <= MAX_CHOICES
        && lengths().min() > Some(0)
        && lengths().sum::<usize>() <= MAX_BYTES / 4
}

fn note(key: &str, value: &Value) -> String {
    let text = value.to_string();
    let cut = if text.len() > MAX_NOTE { "…" } else { "" };
    format!("{key}: {}{cut}", head(&text, MAX_NOTE))
}

/// One schema for any of `shapes`. Null is left out, as a model leaves out the property instead.
fn union(shapes: Vec<Value>) -> Value {
    let mut kept: Vec<Value> = Vec::new();
    for shape in shapes.into_iter().filter(|shape| shape["type"] != "null") {
        let same_words = |other: &Value| {
            shape["description"].is_null() || shape["description"] == other["description"]
        };
        let enums = kept.iter_mut().filter(|other| same_words(other));
        let earlier = enums.filter_map(|other| other.get_mut("enum")?.as_array_mut()).next();
        if let (Some(earlier), Some(choices)) = (earlier, shape["enum"].as_array()) {
            let known: HashSet<&Value> = earlier.iter().collect();
            let new =
                Vec::from_iter(choices.iter().filter(|choice| !known.contains(choice)).cloned());
            earlier.extend(new);
        } else if !kept.contains(&shape) {
            kept.push(shape);
        }
    }
    match kept.len() {
        0 => any_value(),
        1 => kept.swap_remove(0),
        _ => json!({"anyOf": kept}),
    }
}

fn any_value() -> Value {
    json!({"anyOf": anything()})
}

/// The shapes that together come nearest to allowing any value.
fn anything() -> Vec<Value> {
    vec![
        json!({"type": "string"}),
        json!({"type": "number"}),
        json!({"type": "boolean"}),
        open_object(),
        json!({"type": "array", "items": {"type": "string"}}),
    ]
}

fn is_anything(shapes: &[Value]) -> bool {
    // The first shape may have been given a description, so it is not compared.
    shapes.get(1..) == anything().get(1..)
}

fn open_object() -> Value {
    json!({"type": "object", "properties": {}, "additionalProperties": true})
}
