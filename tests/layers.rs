//! Imports point down, and each foreign vocabulary stays in one module. See `docs/architecture.md`.

use std::path::Path;

/// From the bottom up. A module may use only those before it.
const LAYERS: &[&str] = &[
    "message",
    "config",
    "host",
    "workspace",
    "policy",
    "store",
    "schedule",
    "knowledge",
    "provider",
    "web",
    "mcp",
    "tools",
    "agent",
    "cron",
    "gateway",
    "acp",
    "library",
    "cli",
];
const CONFINED: &[(&str, &str)] = &[
    ("agent_client_protocol_schema", "acp"),
    ("jsonrpsee", "acp"),
    ("rmcp", "mcp"),
    ("rusqlite", "store"),
];

/// What is wrong with `source`, as a file of `module`.
fn faults(module: &str, source: &str) -> Vec<String> {
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let own = rank(module).unwrap_or_else(|| panic!("{module} has no place in LAYERS"));
    let used = source
        .split("crate::")
        .skip(1)
        .map(|path| path.split(|c: char| !c.is_alphanumeric()).next().unwrap());
    // A grouped import has no name here, and is refused since it would hide its modules.
    let upward = used.filter(|name| rank(name).is_none_or(|used| used > own));
    let foreign = CONFINED
        .iter()
        .filter(|(name, home)| *home != module && source.contains(&format!("{name}::")));
    upward
        .chain(foreign.map(|(name, _)| *name))
        .map(|name| format!("{module} uses {name}"))
        .collect()
}

#[test]
fn imports_point_down() {
    assert_eq!(
        faults("store", "use crate::agent::Agent; use rmcp::Peer; use crate::config;"),
        ["store uses agent", "store uses rmcp"]
    );
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in ignore::Walk::new(&root).flatten() {
        let path = entry.path().strip_prefix(&root).unwrap();
        if path.extension().is_some_and(|kind| kind == "rs") && entry.depth() > 1 {
            let module = path.iter().next().unwrap().to_str().unwrap();
            let found = faults(module, &std::fs::read_to_string(entry.path()).unwrap());
            assert!(found.is_empty(), "{}: {found:?}", path.display());
        }
    }
}
