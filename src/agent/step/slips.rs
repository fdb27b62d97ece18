//! Calls that a small model makes when it means something else. Each is held back once, with the
//! call that was probably meant. If the model insists, it runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agent::context::history::History;
use crate::base::blocking;
use crate::base::text::{shell_word, words};
use crate::message::{Message, ToolCall};
use crate::policy;
use crate::workspace::text::dropped_definitions;

const MAX_COMPARED_BYTES: u64 = 1 << 20;
const MAX_COMPARED_FILES: usize = 8;

/// A file whose text the model has seen.
struct KnownFile {
    real: PathBuf,
    name: String,
    text: String,
}

/// Why `call` should not run yet.
pub async fn object(call: &ToolCall, history: &History, cwd: &Path) -> Option<String> {
    // After a failed edit, a rewrite may be the second try.
    let is_second_try = call.name == "write_file" && !history.failed_edits.is_empty();
    if is_second_try || was_made_before(call, history) {
        return None;
    }
    let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    let latest = history.watched.iter().rev().take(MAX_COMPARED_FILES);
    let seen = Vec::from_iter(latest.map(|seen| seen.path.clone()));
    let tool = call.name.clone();
    let cwd = cwd.to_owned();
    blocking(move || {
        let cwd = policy::resolve(&cwd);
        let text = |name: &str| arguments[name].as_str();
        let known = || Vec::from_iter(seen.iter().rev().filter_map(|real| read(real, &cwd)));
        let target = || Some(policy::resolve(&cwd.join(text("path")?)));
        match tool.as_str() {
            "write_file" if arguments["append"] != true => {
                let real = target()?;
                erasing_rewrite(known().iter().find(|file| file.real == real)?, text("content")?)
            }
            "patch" => {
                let files = known();
                let old = text("old_string")?;
                partial_rename(&files, old, text("new_string")?)
                    .or_else(|| wrong_file(&files, &target()?, old))
            }
            "terminal" => move_to_missing_folder(text("command")?, &cwd),
            _ => None,
        }
    })
    .await
}

fn was_made_before(call: &ToolCall, history: &History) -> bool {
    history.this_turn().iter().any(|message| match message {
        Message::Assistant(reply) => {
            reply.tool_calls.iter().any(|it| it.arguments == call.arguments)
        }
        _ => false,
    })
}

fn read(real: &Path, cwd: &Path) -> Option<KnownFile> {
    real.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_COMPARED_BYTES)?;
    let name = real.strip_prefix(cwd).unwrap_or(real).to_string_lossy().into_owned();
    Some(KnownFile { real: real.to_owned(), name, text: std::fs::read_to_string(real).ok()? })
}

/// It means to add to a file or to rename it, and writes only the addition or the new name.
fn erasing_rewrite(file: &KnownFile, content: &str) -> Option<String> {
    let [old, new] = [&file.text, content].map(|text| {
        HashSet::<_>::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()))
    });
    // A text with as many lines as before is taken for an edit of each.
    if old.len() == new.len() || old.intersection(&new).count() * 2 >= old.len() {
        return None;
    }
    let name = &file.name;
    let advice = if is_file_name(content.trim()) {
        format!(
            "To rename it, run this in the terminal: mv {} {}",
            shell_word(name),
            content.trim()
        )
    } else if file.text.ends_with('\n') {
        r#"To add the lines at its end, make the same call with "append": true after the content."#
            .into()
    } else {
        "To add to it, write the whole file: first all the old lines, then the new ones.".into()
    };
    Some(format!(
        "Not written: this would erase what {name} holds now. If the user wants that, repeat the call.\n{advice}"
    ))
}

/// It renames a definition, and would forget the places that use it.
fn partial_rename(files: &[KnownFile], old: &str, new: &str) -> Option<String> {
    let path = &files.iter().find(|file| file.text.contains(old))?.real;
    let ([from], [to]) =
        (&dropped_definitions(path, old, new)[..], &dropped_definitions(path, new, old)[..])
    else {
        return None;
    };
    let users = Vec::from_iter(files.iter().filter(|file| file.text.contains(from)));
    let mentions = Vec::from_iter(
        users.iter().flat_map(|file| words(&file.text)).filter(|word| word.contains(from)),
    );
    // The command that is advised would also change a longer name that holds this one.
    let is_plain = mentions.iter().all(|word| word == from) && words(to).eq([*to]);
    if !is_plain || mentions.len() <= old.matches(from).count() || old.replace(from, to) != new {
        return None;
    }
    let names = Vec::from_iter(users.iter().map(|file| shell_word(&file.name))).join(" ");
    Some(format!(
        "Nothing was changed: {from} is used in other places too. To rename it in all of them, run this in the terminal:\n\
         perl -pi -e s/{from}/{to}/g {names}"
    ))
}

fn wrong_file(files: &[KnownFile], target: &Path, old: &str) -> Option<String> {
    let named = files.iter().find(|file| file.real == target && !file.text.contains(old))?;
    let holder = files.iter().find(|file| file.text.contains(old))?;
    Some(format!(
        "Nothing was changed: old_string is not in {}, but in {}.",
        named.name, holder.name
    ))
}

/// `mv a.md docs` makes a file of that name if there is no such folder.
fn move_to_missing_folder(command: &str, cwd: &Path) -> Option<String> {
    let ["mv", file, folder] = Vec::from_iter(command.split_whitespace())[..] else {
        return None;
    };
    let is_folder_name = folder.chars().all(|c| c.is_ascii_lowercase() || "_-/".contains(c));
    (is_file_name(file) && is_folder_name && !cwd.join(folder).exists()).then(|| {
        format!(
            "Not run: there is no folder {folder}, so this would make a file of that name. If that is meant, repeat the call.\n\
             To move the file into a new folder, run: mkdir -p {folder} && {command}"
        )
    })
}

fn is_file_name(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    let extension = Path::new(text).extension().and_then(|extension| extension.to_str());
    is_plain && extension.is_some_and(|it| it.len() <= 4 && it.starts_with(char::is_alphabetic))
}
