//! Chooses a subagent's tools from the lists in its definition, which may use other agents' names.

use std::collections::BTreeSet;

use super::translate::is_among;

/// Names of Claude Code's and Copilot's tools and groups of tools, by the tool that does their work.
const COVERED_BY: &[(&str, &str)] = &[
    ("read_file", "read notebook_read view search codebase"),
    (
        "search_files",
        "grep glob ls search codebase usages file_search text_search list_directory find_test_files",
    ),
    ("write_file", "write create create_file new edit_files apply_patch"),
    ("patch", "edit multi_edit notebook_edit edit_files apply_patch"),
    ("terminal", SHELLS),
    ("process", SHELLS),
    ("skill_view", "skill"),
    ("web_search", "web"),
    ("web_extract", "web web_fetch fetch"),
];
const SHELLS: &str = "terminal bash shell powershell execute run_commands run_in_terminal \
    terminal_command run_tests run_tasks";

/// The names among `available` that `allowed` chooses and `denied` does not. With no `allowed`, it
/// starts from them all. A definition can never add a tool.
pub fn select<'a>(
    available: impl Iterator<Item = &'a str>,
    allowed: Option<&[String]>,
    denied: &[String],
) -> BTreeSet<String> {
    let is_in = |list: &[String], tool| entries(list).any(|entry| covers(entry, tool));
    let is_chosen = |tool| allowed.is_none_or(|list| is_in(list, tool)) && !is_in(denied, tool);
    let keeps = |tool: &&'a str| match *tool {
        // `apply_patch` does the work of both, so it must be no way around a ban on either.
        "apply_patch" => is_chosen("patch") && is_chosen("write_file"),
        tool => is_chosen(tool),
    };
    available.filter(keeps).map(String::from).collect()
}

/// Whether an entry limits a tool's arguments, as `Bash(git diff:*)` does.
pub fn has_patterns(list: &[String]) -> bool {
    list.iter().any(|entry| entry.contains('('))
}

/// The names in a list, which may also be set apart by spaces, without their patterns.
fn entries(list: &[String]) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|item| {
        let pieces = item.split(')').map(|piece| piece.split('(').next().unwrap_or_default());
        // `write: false` is an entry of a table, and chooses nothing.
        pieces.filter(|piece| !piece.ends_with(": false")).flat_map(str::split_whitespace)
    })
}

fn covers(entry: &str, tool: &str) -> bool {
    if entry == "*" {
        return true;
    }
    if let Some((server, name)) = tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"))
    {
        let wanted = entry.strip_prefix("mcp__").unwrap_or(entry);
        let (wanted_server, wanted_name) =
            wanted.split_once("__").or_else(|| wanted.split_once('/')).unwrap_or((wanted, "*"));
        return (wanted_server == "*" || is_among(server, wanted_server))
            && (wanted_name == "*" || is_among(name, wanted_name));
    }
    // Copilot writes `group/tool`.
    let name = entry.rsplit('/').next().filter(|name| *name != "*");
    let name = name.unwrap_or_else(|| entry.trim_end_matches("/*"));
    let others = COVERED_BY.iter().find(|(ours, _)| *ours == tool).map_or("", |(_, names)| names);
    !entry.starts_with("mcp__") && (is_among(name, tool) || is_among(name, others))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOOLS: &str = "apply_patch mcp__db__drop mcp__db__query mcp__git__read patch process \
        read_file search_files terminal write_file";

    #[track_caller]
    fn check(allowed: &[&str], denied: &[&str], expected: &str) {
        let list = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
        let chosen = select(TOOLS.split_whitespace(), Some(&list(allowed)), &list(denied));
        assert_eq!(Vec::from_iter(chosen).join(" "), expected);
    }

    #[test]
    fn other_agents_names_choose_our_tools() {
        check(&["Read", "Grep Glob", "Task"], &[], "read_file search_files");
        check(&["Bash(git diff:*) Read"], &[], "process read_file terminal");
        check(&["edit/editFiles", "read/problems"], &[], "apply_patch patch write_file");
        check(&["read: true", "write: false"], &[], "read_file");
        check(&[], &[], "");
    }

    #[test]
    fn servers_are_chosen_whole_or_by_tool() {
        check(&["mcp__db"], &["mcp__db__drop"], "mcp__db__query");
        check(&["git/*", "db/query"], &[], "mcp__db__query mcp__git__read");
        check(&["mcp__git__read"], &[], "mcp__git__read");
    }

    #[test]
    fn apply_patch_goes_with_either_tool_that_edits() {
        check(&["Edit", "Write"], &["Write"], "patch");
    }
}
