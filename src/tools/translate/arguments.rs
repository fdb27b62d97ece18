//! The names and units that other agents give to the arguments of built-in tools.

use serde_json::{Value, json};

use super::{Arguments, folded, is_among, shell, take};

/// An alias counts for any tool whose schema has the real name and lacks the alias.
const ALIASES: &[(&str, &str)] = &[
    (
        "path",
        "file_path file file_name target_file absolute_path notebook_path dir dir_path directory \
         directory_path target_directory folder relative_workspace_path",
    ),
    ("offset", "start_line line_start from_line start line start_line_one_indexed"),
    ("limit", "lines num_lines line_count max_lines max_results num_results count"),
    ("content", "contents text file_text file_content code body step"),
    ("old_string", "old_str old_text old search find"),
    ("new_string", "new_str new_text new replace replacement"),
    ("replace_all", "all allow_multiple"),
    ("edits", "replacements changes"),
    ("input", "patch patch_text diff"),
    ("pattern", "query regex search_pattern glob_pattern"),
    ("file_glob", "glob include include_pattern file_pattern"),
    ("ignore_case", "-i case_insensitive"),
    ("context", "context_lines"),
    ("command", "cmd command_line script"),
    ("workdir", "cwd working_directory working_dir dir dir_path directory path"),
    ("background", "run_in_background is_background"),
    ("timeout", "timeout_seconds timeout_secs"),
    ("pty", "tty"),
    ("id", "job_id job bash_id shell_id"),
    ("todos", "plan"),
    ("choices", "options"),
    ("query", "q search_term"),
    ("goal", "prompt task"),
    ("agent", "subagent_type"),
    ("name", "skill tool tool_name"),
    ("arguments", "args input parameters tool_input"),
];
/// These arguments say why a call is made, and ask for nothing.
const REMARKS: &str =
    "description explanation instruction justification reason thought active_form priority";
/// Arguments that ask for what the tool does anyway. Each entry has a tool, the arguments' names,
/// and their harmless value in JSON.
const DEFAULTS: &[(&str, &str, &str)] = &[
    ("patch", "mode", "\"replace\""),
    ("patch", "expected_replacements", "1"),
    ("apply_patch", "mode", "\"patch\""),
    ("search_files", "-n recursive is_regexp", "true"),
    ("search_files", "multiline", "false"),
    ("terminal", "requires_approval with_escalated_permissions", "false"),
    ("terminal", "sandbox_permissions", "\"use_default\""),
    ("todo", "merge", "false"),
    ("web_extract", "format", "\"markdown\""),
];
const SECONDS_IN_A_DAY: f64 = 86_400.0;

/// Whether a tool that has no use for this argument may pass over it.
pub fn is_remark(name: &str) -> bool {
    is_among(name, REMARKS)
}

/// Renames aliases and removes nulls, in the items of lists too. An alias that disagrees with the
/// real argument stays, so that the call is refused.
pub fn rename(arguments: &mut Arguments, schema: &Value) {
    let Some(properties) = schema["properties"].as_object() else {
        return;
    };
    arguments.retain(|_, value| !value.is_null());
    let unknown = arguments.keys().filter(|name| !properties.contains_key(*name));
    for sent in Vec::from_iter(unknown.cloned()) {
        if let Some(real) = real_name(&sent, properties)
            && arguments.get(real).is_none_or(|value| *value == arguments[&sent])
            && let Some(value) = arguments.shift_remove(&sent)
        {
            arguments.insert(real.to_owned(), value);
        }
    }
    for (name, value) in arguments {
        let items = value.as_array_mut().into_iter().flatten();
        for item in items.filter_map(Value::as_object_mut) {
            rename(item, &schema["properties"][name]["items"]);
        }
    }
}

fn real_name<'a>(sent: &str, properties: &'a Arguments) -> Option<&'a str> {
    let respelt = properties.keys().find(|real| folded(real) == folded(sent));
    let aliased = || {
        let mut offered = ALIASES.iter().filter(|(real, _)| properties.contains_key(*real));
        offered.find(|(_, aliases)| is_among(sent, aliases)).map(|(real, _)| *real)
    };
    respelt.map(String::as_str).or_else(aliased)
}

/// Converts the arguments that differ from ours in more than name.
pub fn convert(tool: &str, arguments: &mut Arguments) {
    for (_, names, usual) in DEFAULTS.iter().filter(|(owner, ..)| *owner == tool) {
        let usual: Value = serde_json::from_str(usual).unwrap_or_default();
        arguments.retain(|name, value| !(is_among(name, names) && *value == usual));
    }
    match tool {
        "read_file" => convert_line_range(arguments),
        "search_files" => convert_search_options(arguments),
        "terminal" => {
            shell::join_words(arguments);
            convert_timeout(arguments);
        }
        "process" => convert_timeout(arguments),
        // The whole page is returned, so it holds whatever the prompt asks for.
        "web_extract" => drop(take(arguments, "prompt")),
        _ => {}
    }
}

pub fn timeout_to_seconds(arguments: &mut Arguments, is_milliseconds: impl Fn(f64) -> bool) {
    if let Some(timeout) = arguments.get("timeout").and_then(number)
        && is_milliseconds(timeout)
    {
        arguments.insert("timeout".into(), json!(timeout / 1_000.0));
    }
}

fn convert_timeout(arguments: &mut Arguments) {
    // Nobody means 5,000 seconds, whereas 7,200 is two hours.
    timeout_to_seconds(arguments, |timeout| {
        timeout > SECONDS_IN_A_DAY || (timeout > 3_600.0 && timeout % 1_000.0 == 0.0)
    });
    if !arguments.contains_key("timeout")
        && let Some(milliseconds) = take_as(arguments, "timeout_ms", number)
    {
        arguments.insert("timeout".into(), json!(milliseconds / 1_000.0));
    }
}

fn convert_line_range(arguments: &mut Arguments) {
    if arguments.contains_key("limit") {
        return;
    }
    let pair = |range: &Value| Some((number(range.get(0)?)?, number(range.get(1)?)?));
    if !arguments.contains_key("offset")
        && let Some((first, last)) = take_as(arguments, "view_range line_range", pair)
    {
        arguments.insert("offset".into(), json!(first));
        arguments.insert("end_line".into(), json!(last));
    }
    let first = arguments.get("offset").and_then(number).unwrap_or(1.0).max(1.0);
    // A last line of -1 means the end of the file.
    let sensible = |last: &Value| number(last).filter(|last| *last >= first || *last == -1.0);
    let spellings = "end_line line_end to_line end end_line_one_indexed_inclusive";
    if let Some(last) = take_as(arguments, spellings, sensible)
        && last >= first
    {
        arguments.insert("limit".into(), json!(last - first + 1.0));
    }
}

fn convert_search_options(arguments: &mut Arguments) {
    if let Some(is_sensitive) = take_as(arguments, "case_sensitive", Value::as_bool) {
        arguments.entry("ignore_case").or_insert(json!(!is_sensitive));
    }
    // Context is shown on both sides, which covers what was asked for on one.
    let mut widest = None;
    while let Some(lines) = take_as(arguments, "context -A -B -C", number) {
        widest = Some(lines.max(widest.unwrap_or(0.0)));
    }
    if let Some(lines) = widest {
        arguments.insert("context".into(), json!(lines));
    }
    if let Some(limit) = take_as(arguments, "limit head_limit max_results", number) {
        arguments.insert("limit".into(), json!(limit as u64));
    }
    if let Some(mode) = arguments.get_mut("output_mode")
        && mode.as_str().is_some_and(|mode| is_among(mode, "files_with_matches files"))
    {
        *mode = json!("files_only");
    }
    let lists_files = arguments.get("target").is_some_and(|target| target == "files");
    if !arguments.contains_key("pattern") && (lists_files || arguments.contains_key("file_glob")) {
        arguments.entry("target").or_insert(json!("files"));
        arguments.insert("pattern".into(), json!("*"));
    }
}

/// Removes an argument only if `read` understands it, so that any other value is refused.
fn take_as<T>(
    arguments: &mut Arguments,
    spellings: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Option<T> {
    let (_, value) = arguments.iter().find(|(name, _)| is_among(name, spellings))?;
    let understood = read(value)?;
    take(arguments, spellings);
    Some(understood)
}

fn number(value: &Value) -> Option<f64> {
    let parsed = || value.as_str()?.trim().parse().ok();
    value.as_f64().or_else(parsed).filter(|number| number.is_finite())
}
