//! Property names that every provider accepts, and the way back to the server's own.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::base::text::{head, numbered};

const MAX_NAME: usize = 64;

/// The names at one place in the arguments, and below it. The alternatives of a union share one.
#[derive(Default, PartialEq)]
pub struct Renames {
    /// The key is the name that the model sees.
    properties: BTreeMap<String, Property>,
    /// What is below an array's items or a map's values.
    elements: Option<Box<Renames>>,
}

#[derive(PartialEq)]
struct Property {
    /// The server's name for the property.
    original: String,
    below: Renames,
}

impl Renames {
    /// `arguments` under the server's names. Names that are not known pass unchanged.
    pub fn restore(&self, arguments: Value) -> Value {
        let element = |value| match &self.elements {
            Some(renames) => renames.restore(value),
            None => value,
        };
        let property = |(name, value)| match self.properties.get(&name) {
            Some(Property { original, below }) => (original.clone(), below.restore(value)),
            None => (name, element(value)),
        };
        match arguments {
            Value::Array(items) => items.into_iter().map(element).collect(),
            Value::Object(fields) => Value::Object(fields.into_iter().map(property).collect()),
            scalar => scalar,
        }
    }

    /// Returns the name to show for `original`, and the renames below it. The name is never one
    /// that belongs to one of its `siblings`.
    pub(super) fn property(&mut self, original: &str, siblings: &[&str]) -> (String, &mut Self) {
        let name = numbered(&legal(original), |name| match self.properties.get(name) {
            Some(known) => known.original == original,
            None => name == original || !siblings.contains(&name),
        });
        let entry = self.properties.entry(name.clone());
        let property = entry
            .or_insert_with(|| Property { original: original.to_owned(), below: Self::default() });
        (name, &mut property.below)
    }

    pub(super) fn elements(&mut self) -> &mut Self {
        self.elements.get_or_insert_default()
    }
}

/// Gemini is the strictest: letters, digits and underscores, and no digit first.
fn legal(original: &str) -> String {
    let mut name = original.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.chars().next().is_none_or(|c| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    if name == original && name.len() <= MAX_NAME {
        return name;
    }
    // This leaves room for a number.
    head(&name, MAX_NAME - 6).to_owned()
}
