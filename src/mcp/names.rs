//! Names that every provider accepts: `mcp__SERVER__TOOL`, in at most 64 plain characters.

use std::collections::HashSet;

use crate::base::text::{digest, head, numbered};

const MAX_NAME: usize = 64;
const MAX_LABEL: usize = 28;

/// A server's part of its tools' names. It never has `__` or ends in `_`, so the tools of servers
/// with different labels cannot collide.
pub fn server_label(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    match head(&words.join("_"), MAX_LABEL).trim_end_matches('_') {
        "" => short_digest(name),
        label => label.to_owned(),
    }
}

/// The names to offer for one server's distinct `tools`, whatever order those come in.
pub fn tool_names(label: &str, tools: &[&str]) -> Vec<String> {
    let plain = |tool: &str| {
        let tool = tool.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        format!("mcp__{label}__{tool}")
    };
    let mut taken = HashSet::new();
    let mut contested = HashSet::new();
    for tool in tools {
        if !taken.insert(plain(tool)) {
            contested.insert(plain(tool));
        }
    }
    let name = |tool: &&str| {
        let name = plain(tool);
        // Of the tools that contest a name, the one that needed no cleaning keeps it.
        let unchanged = name.ends_with(tool);
        if name.len() <= MAX_NAME && (unchanged || !contested.contains(&name)) {
            return name;
        }
        // The digest has room to be followed by a number.
        let name = format!("{}_{}", head(&name, MAX_NAME - 12), short_digest(tool));
        numbered(&name, |name| taken.insert(name.to_owned()))
    };
    tools.iter().map(name).collect()
}

fn short_digest(text: &str) -> String {
    head(&digest(text), 6).to_owned()
}
