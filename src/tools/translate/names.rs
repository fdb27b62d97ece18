//! The names that other agents give their tools.

use serde_json::{Value, json};

use super::{Translation, arguments, folded, is_among, take};
use crate::tools::Registry;

const FINDERS: &str = "glob find find_file find_files file_search glob_file_search find_by_name";
const LISTERS: &str = "ls list list_dir list_directory list_files print_tree";
/// Anthropic's editor is several tools in one, chosen by its `command`.
const EDITORS: &str = "str_replace_editor str_replace_based_edit_tool text_editor file_editor";
const ALIASES: &[(&str, &str)] = &[
    ("read_file", "read view cat open open_file view_file read_text_file notebook_read"),
    ("write_file", "write create create_file write_to_file save_file"),
    (
        "patch",
        "edit multi_edit edit_file patch_file replace str_replace search_replace replace_in_file \
         replace_string_in_file",
    ),
    ("search_files", "grep rg ripgrep search grep_search grep_files search_file_content"),
    ("search_files", FINDERS),
    ("search_files", LISTERS),
    (
        "terminal",
        "bash sh shell exec execute run run_command run_shell_command execute_command execute_bash \
         exec_command shell_command local_shell run_terminal_cmd run_terminal_command run_in_terminal",
    ),
    ("todo", "todo_write write_todos update_plan"),
    ("clarify", "ask_user ask_followup_question"),
    ("propose_plan", "exit_plan_mode"),
    ("skill_view", "skill load_skill"),
    ("web_search", "search_web google_web_search"),
    ("web_extract", "web_fetch fetch fetch_url read_url"),
    ("delegate_task", "task agent"),
    ("tool_search", "search_tool search_tools"),
    ("tool_call", "use_tool call_tool"),
];

/// A name without the chat template's tokens that some servers leave on it, as in
/// `terminal<|channel|>commentary`.
pub fn without_markup(name: &str) -> &str {
    name.split_once("<|").map_or(name, |(name, _)| name).trim()
}

/// Gives the call its real tool's name, and the arguments that its own name implied.
pub fn resolve(call: &mut Translation, tools: &Registry) -> Result<(), String> {
    if tools.spec(&call.name).is_none() {
        resolve_alias(call, tools)?;
    }
    // Some models send `patch` the input that is meant for `apply_patch`.
    let holds_envelope = |name: &str| {
        let text = call.arguments.get(name).and_then(Value::as_str);
        text.is_some_and(|text| text.trim_start().starts_with("*** Begin Patch"))
    };
    if call.name == "patch"
        && (holds_envelope("patch") || holds_envelope("input"))
        && tools.is_built_in("apply_patch")
    {
        call.name = "apply_patch".into();
    }
    Ok(())
}

fn resolve_alias(call: &mut Translation, tools: &Registry) -> Result<(), String> {
    // Namespaces such as `functions.` and `default_api:` come from chat templates.
    let mut parts = without_markup(&call.name).rsplit(['.', ':']);
    let sent = parts.find(|part| part.parse::<u32>().is_err()).unwrap_or_default().to_owned();
    if is_among(&sent, EDITORS) && tools.is_built_in("patch") {
        call.name = editor_tool(take(&mut call.arguments, "command"))?.into();
        return Ok(());
    }
    let Some(real) = real_name(&sent, tools) else {
        return Ok(());
    };
    call.name = real.to_owned();
    if real == "search_files" && (is_among(&sent, FINDERS) || is_among(&sent, LISTERS)) {
        call.arguments.entry("target").or_insert(json!("files"));
    }
    if real == "terminal" && !is_among(&sent, "terminal") {
        // The shell tools of most other agents count in milliseconds.
        arguments::timeout_to_seconds(&mut call.arguments, |timeout| timeout >= 1_000.0);
    }
    Ok(())
}

fn real_name<'a>(sent: &str, tools: &'a Registry) -> Option<&'a str> {
    let wanted = folded(sent);
    let respelt = || only(tools.names().filter(|name| folded(name) == wanted));
    // A server's own name for its tool comes before another agent's name for one of ours.
    let suffix = format!("__{sent}");
    let unprefixed = || only(tools.names().filter(|name| name.ends_with(&suffix)));
    let aliased = || {
        let (real, _) = ALIASES.iter().find(|(_, aliases)| is_among(sent, aliases))?;
        tools.is_built_in(real).then_some(*real)
    };
    respelt().or_else(unprefixed).or_else(aliased)
}

fn only<T>(mut candidates: impl Iterator<Item = T>) -> Option<T> {
    let first = candidates.next()?;
    candidates.next().is_none().then_some(first)
}

fn editor_tool(command: Option<Value>) -> Result<&'static str, String> {
    match command.as_ref().and_then(Value::as_str) {
        Some("view") => Ok("read_file"),
        Some("create") => Ok("write_file"),
        Some("str_replace") | None => Ok("patch"),
        Some(_) => Err("That editor command does not exist here. Use read_file, write_file or \
                        patch; to insert, patch a neighbouring line."
            .into()),
    }
}
