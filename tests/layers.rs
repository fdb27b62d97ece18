//! Each module uses only the modules that it is allowed, and each foreign vocabulary stays in one.
//! See `docs/architecture.md`.

use std::collections::BTreeSet;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Any module may use these, if it is listed after them here.
const SHARED: &[&str] = &["base", "message", "config"];
/// What else each module may use.
const EDGES: &[(&str, &str)] = &[
    ("host", ""),
    ("net", ""),
    ("workspace", ""),
    ("policy", "workspace"),
    ("store", "workspace rusqlite"),
    ("schedule", "policy store"),
    ("knowledge", "policy"),
    ("provider", "host net workspace"),
    ("web", "net workspace"),
    ("mcp", "host net workspace rmcp"),
    ("lsp", "workspace"),
    ("tools", "host knowledge policy schedule store web workspace"),
    ("agent", "host knowledge lsp mcp net policy provider store tools web workspace"),
    ("import", "knowledge provider schedule store workspace"),
    ("cron", "agent host schedule store"),
    ("gateway", "agent cron host net store workspace"),
    (
        "acp",
        "agent host mcp policy provider store workspace agent_client_protocol_schema jsonrpsee",
    ),
    ("library", "agent host store"),
    (
        "cli",
        "acp agent cron gateway host import mcp policy provider schedule store tools workspace",
    ),
];
/// Crates that count as modules here, so that only those with an edge to one may name it.
const CONFINED: &[&str] = &["agent_client_protocol_schema", "jsonrpsee", "rmcp", "rusqlite"];

fn may_use(module: &str, used: &str) -> bool {
    let rank = |name| SHARED.iter().position(|shared| *shared == name).unwrap_or(SHARED.len());
    let edges = EDGES.iter().find(|(name, _)| *name == module).map_or("", |(_, edges)| edges);
    used == module || rank(used) < rank(module) || edges.split(' ').any(|edge| edge == used)
}

/// The top-level modules that `source` names, in a file `depth` modules below the crate's root.
fn used_by(source: &str, depth: usize) -> BTreeSet<String> {
    let mut used = BTreeSet::new();
    scan(source.parse().unwrap(), depth, None, &mut used);
    used
}

/// `start` is the depth at which the paths in `tokens` start, if they are a group such as `super::{a, b}`.
fn scan(tokens: TokenStream, depth: usize, start: Option<usize>, used: &mut BTreeSet<String>) {
    // The depth that the current path has reached, for as long as it only climbs.
    let mut at = start;
    let mut last_words = [String::new(), String::new()];
    for token in tokens {
        match token {
            TokenTree::Ident(ident) => {
                let word = ident.to_string();
                at = match word.as_str() {
                    "crate" => Some(0),
                    "super" => Some(at.unwrap_or(depth).saturating_sub(1)),
                    // After the root, `as` would give it a new name and so hide its modules. It is refused as one.
                    _ if at == Some(0) || CONFINED.contains(&&*word) => {
                        used.insert(word.clone());
                        None
                    }
                    _ => None,
                };
                last_words = [last_words[1].clone(), word];
            }
            TokenTree::Group(group) => {
                let is_inline_module =
                    last_words[0] == "mod" && group.delimiter() == Delimiter::Brace;
                scan(group.stream(), depth + usize::from(is_inline_module), at.take(), used);
                last_words = Default::default();
            }
            TokenTree::Punct(mark) => match mark.as_char() {
                ':' => {}
                ',' => at = start,
                '*' if at == Some(0) => drop(used.insert("*".into())),
                _ => at = None,
            },
            TokenTree::Literal(_) => at = None,
        }
    }
}

#[test]
fn every_spelling_of_a_path_is_seen() {
    let seen = |source| Vec::from_iter(used_by(source, 2)).join(" ");
    assert_eq!(seen("use crate::{agent::Agent, cli as c};"), "agent cli");
    assert_eq!(seen("use super::super::agent; use super::sibling;"), "agent");
    assert_eq!(seen("use super::{super::cli, sibling};"), "cli");
    assert_eq!(seen("mod tests { use super::super::sibling; }"), "");
    assert_eq!(seen("use rmcp as peer; fn f() { m!(crate::web::x) }"), "rmcp web");
    assert_eq!(seen("use crate as root; use crate::*;"), "* as");
    assert_eq!(seen("pub(crate) fn f() { \"crate::cli\" } // crate::acp"), "");
}

#[test]
fn modules_use_only_what_they_are_allowed() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for entry in ignore::Walk::new(&root).flatten() {
        let path = entry.path().strip_prefix(&root).unwrap();
        if path.extension().is_some_and(|kind| kind == "rs") && entry.depth() > 1 {
            let module = path.iter().next().unwrap().to_str().unwrap();
            let depth = entry.depth() - usize::from(path.ends_with("mod.rs"));
            let used = used_by(&std::fs::read_to_string(entry.path()).unwrap(), depth);
            let forbidden = used.into_iter().filter(|used| !may_use(module, used));
            faults.extend(forbidden.map(|used| format!("{} uses {used}", path.display())));
        }
    }
    assert_eq!(faults, [""; 0]);
}
