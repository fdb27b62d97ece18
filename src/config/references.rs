//! `${NAME}` and `${NAME:-default}` in headers and servers' variables, which keep keys out of the file.

use std::collections::BTreeMap;

use super::Variables;
use super::file::{File, McpTable};
use crate::base::secrets::{Secrets, names_secret};

/// Returns the variables that are referred to and named as secrets.
pub(super) fn expand_all(file: &mut File, vars: &Variables, secrets: &mut Secrets) -> Vec<String> {
    let mut keys = Vec::new();
    let headers = file.providers.values_mut().flat_map(|table| &mut table.headers);
    let headers = headers.map(|(name, value)| (name.as_str(), value));
    let server_values = file.mcp_servers.values_mut().flat_map(McpTable::expandable_values);
    for (name, value) in headers.chain(server_values) {
        for variable in variables_in(value) {
            secrets.add_if_named_so(variable, vars.get(variable).unwrap_or_default());
            keys.extend(names_secret(variable).then(|| variable.to_owned()));
        }
        *value = expand(value, vars);
        secrets.add_if_named_so(name, value);
    }
    keys
}

/// What is wrong with expanded `values`, if one still refers to a variable. That stops only their
/// own provider or server.
pub fn unset_in(values: &BTreeMap<String, String>) -> Option<String> {
    values.iter().find_map(|(name, value)| {
        let variable = variables_in(value).next()?;
        Some(format!(
            "{name} refers to ${{{variable}}}, which is not set: set it in .env, or write ${{{variable}:-}} for nothing"
        ))
    })
}

/// An unset name stays as written.
fn expand(text: &str, vars: &Variables) -> String {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let value_and_rest = parse(piece)
            .and_then(|(name, default, rest)| Some([vars.get(name).or(default)?, rest]));
        expanded.extend(value_and_rest.unwrap_or(["${", piece]));
    }
    expanded
}

fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|piece| Some(parse(piece)?.0))
}

/// The name and default of the reference that starts just before `piece`, and the text after it.
fn parse(piece: &str) -> Option<(&str, Option<&str>, &str)> {
    let (inside, rest) = piece.split_once('}')?;
    Some(match inside.split_once(":-") {
        Some((name, default)) => (name, Some(default), rest),
        None => (inside, None, rest),
    })
}
