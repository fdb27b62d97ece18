//! Commands as GPT models send them: as a list of words, or as a patch in a here-document.

use std::path::Path;

use serde_json::{Value, json};

use super::{Arguments, Translation, is_remark};
use crate::base::text::shell_word;
use crate::tools::Registry;

const NOT_ALONE: &str = "apply_patch is a tool here, not a program, so nothing ran. Send the \
                         patch in a call of its own, and any other command in another.";

/// Turns `["bash", "-lc", LINE]`, or any other list of words, into a command line.
pub fn join_words(arguments: &mut Arguments) {
    let Some(Value::Array(words)) = arguments.get("command") else {
        return;
    };
    let Some(words) = words.iter().map(Value::as_str).collect::<Option<Vec<_>>>() else {
        return;
    };
    let line = match words[..] {
        [line] | ["bash" | "/bin/bash" | "sh" | "/bin/sh", "-c" | "-lc", line] => line.to_owned(),
        ["apply_patch", patch] => format!("apply_patch <<'EOF'\n{}\nEOF", patch.trim_end()),
        _ => Vec::from_iter(words.into_iter().map(shell_word)).join(" "),
    };
    arguments.insert("command".into(), json!(line));
}

/// Turns the command `[cd FOLDER &&] apply_patch <<'EOF' …` into a call to `apply_patch`.
pub fn recognise_patch(call: &mut Translation, tools: &Registry) -> Result<(), String> {
    if call.name != "terminal" || !tools.is_built_in("apply_patch") {
        return Ok(());
    }
    let text = |name| call.arguments.get(name).and_then(Value::as_str).unwrap_or_default();
    let (folder, command) = split_cd(text("command").trim());
    let Some(rest) = command.strip_prefix("apply_patch").or(command.strip_prefix("applypatch"))
    else {
        return Ok(());
    };
    if !rest.starts_with([' ', '<']) || !rest.contains("*** Begin Patch") {
        return Ok(());
    }
    let input = json!(patch_in(rest.trim_start()).ok_or(NOT_ALONE)?);
    let workdir = Path::new(text("workdir")).join(folder).to_string_lossy().into_owned();
    // A timeout means nothing to a patch, so it is dropped. Any other option stays, and is refused.
    call.arguments.retain(|name, value| {
        let is_spent = matches!(name.as_str(), "command" | "workdir" | "timeout");
        !is_spent && !is_remark(name) && *value != false
    });
    call.arguments.insert("input".into(), input);
    if !workdir.is_empty() {
        call.arguments.insert("workdir".into(), json!(workdir));
    }
    call.name = "apply_patch".into();
    Ok(())
}

fn split_cd(line: &str) -> (&str, &str) {
    let split = line.strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
    match split {
        Some((folder, rest)) if !folder.contains(['\n', ';', '$', '`', '|']) => {
            (folder.trim().trim_matches(['"', '\'']), rest.trim_start())
        }
        _ => ("", line),
    }
}

/// The here-document or quoted word that is all of `rest`.
fn patch_in(rest: &str) -> Option<&str> {
    let Some(document) = rest.strip_prefix("<<") else {
        let quoted = rest.strip_prefix('\'')?.strip_suffix('\'')?;
        return (!quoted.contains('\'')).then_some(quoted);
    };
    let (opening, body) = document.split_once('\n')?;
    let delimiter = opening.trim_start_matches('-').trim().trim_matches(['"', '\'']);
    if !delimiter.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return None;
    }
    let (patch, last_line) = body.rsplit_once('\n')?;
    match last_line.trim() {
        // A shell too takes the end of its input for a missing delimiter.
        "*** End Patch" => Some(body),
        line => (line == delimiter).then_some(patch),
    }
}
