//! `${NAME}` and `${NAME:-default}` in headers and servers' variables, which keep keys out of the file.

use std::collections::BTreeMap;
use std::fmt;

use super::Variables;
use super::file::{File, McpTable};
use crate::base::secrets::{Secrets, names_secret};

/// One `${NAME}` or `${NAME:-default}`.
pub struct Reference<'a> {
    pub name: &'a str,
    pub default: Option<&'a str>,
}

/// A stretch of a text that may refer to variables.
pub enum Segment<'a> {
    Literal(&'a str),
    Reference(Reference<'a>),
}

/// Splits `text` at its references. A `${` that is never closed is literal text.
pub fn segments(text: &str) -> Vec<Segment<'_>> {
    let mut pieces = text.split("${");
    let mut segments = vec![Segment::Literal(pieces.next().unwrap_or_default())];
    for piece in pieces {
        let Some((inside, rest)) = piece.split_once('}') else {
            segments.extend([Segment::Literal("${"), Segment::Literal(piece)]);
            continue;
        };
        let reference = match inside.split_once(":-") {
            Some((name, default)) => Reference { name, default: Some(default) },
            None => Reference { name: inside, default: None },
        };
        segments.extend([Segment::Reference(reference), Segment::Literal(rest)]);
    }
    segments
}

/// The names of the variables that `text` refers to.
pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    segments(text).into_iter().filter_map(|segment| match segment {
        Segment::Reference(reference) => Some(reference.name),
        Segment::Literal(_) => None,
    })
}

/// Fills in every reference in `file`, and adds the keys among the values to `secrets`. Returns the
/// variables referred to whose names mark them as secrets.
pub(super) fn expand_all(file: &mut File, vars: &Variables, secrets: &mut Secrets) -> Vec<String> {
    let mut keys = Vec::new();
    let headers = file.providers.values_mut().flat_map(|table| &mut table.headers);
    let headers = headers.map(|(name, value)| (name.as_str(), value));
    let server_values = file.mcp_servers.values_mut().flat_map(McpTable::expandable_values);
    for (name, value) in headers.chain(server_values) {
        for variable in variables_in(value) {
            secrets.add_if_named_so(variable, vars.get(variable).unwrap_or_default());
            if names_secret(variable) {
                keys.push(variable.to_owned());
            }
        }
        *value = expand(value, vars);
        secrets.add_if_named_so(name, value);
    }
    keys
}

/// Names a variable that the expanded `values` still refer to, because it is not set. Such a fault
/// stops only the provider or server that has it.
pub fn unset_in(values: &BTreeMap<String, String>) -> Option<String> {
    values.iter().find_map(|(name, value)| {
        let variable = variables_in(value).next()?;
        Some(format!(
            "{name} refers to ${{{variable}}}, which is not set: set it in .env, or write ${{{variable}:-}} for nothing"
        ))
    })
}

/// A reference to an unset variable stays as written, for [`unset_in`] to find.
fn expand(text: &str, vars: &Variables) -> String {
    let mut expanded = String::new();
    for segment in segments(text) {
        match segment {
            Segment::Literal(literal) => expanded += literal,
            Segment::Reference(reference) => match vars.get(reference.name).or(reference.default) {
                Some(value) => expanded += value,
                None => expanded += &reference.to_string(),
            },
        }
    }
    expanded
}

impl fmt::Display for Reference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.default {
            Some(default) => write!(f, "${{{}:-{default}}}", self.name),
            None => write!(f, "${{{}}}", self.name),
        }
    }
}
