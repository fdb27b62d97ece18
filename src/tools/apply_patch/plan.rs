//! Plays a patch's steps on files in memory, and makes one edit of the outcome.

use super::parse::Change;
use crate::tools::files::{Content, Edit, Loaded, dropped_note};
use crate::tools::write_file::{WriteFile, refuse_unseen};
use crate::workspace::document::notebook::{self, Notebook};
use crate::workspace::text::{Hunk, TextFile};

/// One operation, with its files as indices into those that were loaded.
pub struct Step {
    pub file: usize,
    /// The same as `file`, unless that is moved.
    pub destination: usize,
    pub change: Change,
}

/// A file, and what the steps so far have made of it.
struct Draft {
    before: Loaded,
    now: Option<TextFile>,
    moved_from: Option<usize>,
}

pub fn plan(steps: Vec<Step>, files: Vec<Loaded>) -> Result<(Edit, String), String> {
    for (index, file) in files.iter().enumerate() {
        if let Some(twin) = files[..index].iter().find(|earlier| earlier.real == file.real) {
            let (one, other) = (&twin.name, &file.name);
            return Err(format!("{one} and {other} are one file, so nothing was changed."));
        }
    }
    let draft = |before: Loaded| Draft { now: before.file.clone(), before, moved_from: None };
    let mut drafts = Vec::from_iter(files.into_iter().map(draft));
    let mut report = String::from("Success. Updated the following files:");
    for step in steps {
        let line =
            play(step, &mut drafts).map_err(|cause| format!("No file was changed. {cause}"))?;
        report.extend(["\n", &line]);
    }
    let edit = into_edit(&drafts);
    if edit.changes.is_empty() {
        return Err("The patch would change nothing.".into());
    }
    Ok((edit, report))
}

/// Returns the step's line in the report.
fn play(step: Step, drafts: &mut [Draft]) -> Result<String, String> {
    let Step { file, destination, change } = step;
    let source = &mut drafts[file];
    let name = source.before.name.clone();
    if (change == Change::Delete || destination != file) && source.before.path.is_symlink() {
        return Err(format!("{name} is a link; move or remove it in the terminal."));
    }
    match (change, source.now.take()) {
        (Change::Add(content), _) => {
            let dropped = dropped_note(&source.before, &content).map(|note| format!(" ({note})"));
            source.now = Some(overwrite(&source.before, content)?);
            let letter = if source.before.file.is_some() { 'M' } else { 'A' };
            Ok(format!("{letter} {name}{}", dropped.unwrap_or_default()))
        }
        (_, None) => Err(format!("{name} does not exist.")),
        (Change::Delete, Some(_)) => Ok(format!("D {name}")),
        (Change::Update { hunks, .. }, Some(current)) => {
            let (next, mut remarks) = update(&source.before, current, &hunks)
                .map_err(|cause| format!("In {name}, {cause}."))?;
            let origin = source.moved_from.unwrap_or(file);
            let target = &mut drafts[destination];
            if destination != file {
                if target.now.is_some() {
                    // What lies there is lost as surely as by `write_file`, so its rule holds.
                    overwrite(&target.before, String::new())?;
                }
                target.moved_from = Some(origin);
                remarks.insert(0, format!("moved from {name}"));
            }
            target.now = Some(next);
            let line = format!("M {}", target.before.name);
            Ok(if remarks.is_empty() { line } else { format!("{line} ({})", remarks.join("; ")) })
        }
    }
}

/// What `write_file` would make of the file, under its rules.
fn overwrite(file: &Loaded, content: String) -> Result<TextFile, String> {
    refuse_unseen(file)?;
    let (text, _) = WriteFile { path: file.name.clone(), content, append: false }.apply(file)?;
    Ok(text)
}

fn update(
    loaded: &Loaded,
    mut file: TextFile,
    hunks: &[Hunk],
) -> Result<(TextFile, Vec<String>), String> {
    let as_text = file.apply_hunks(hunks);
    if as_text.is_ok() || !notebook::is_named_so(&loaded.path) {
        return as_text;
    }
    // The model has seen a notebook as cells, so that is what its hunks quote.
    for hunk in hunks {
        let Some(notebook) = Notebook::parse(&file) else {
            return as_text;
        };
        let (old, new) = (hunk.old_lines().join("\n"), hunk.new_lines().join("\n"));
        (file, _) = notebook.patch(&old, &new)?;
    }
    Ok((file, Vec::new()))
}

/// Deletions come last, so that no moment is without a text that was moved.
fn into_edit(drafts: &[Draft]) -> Edit {
    let is_gone = |draft: &Draft| draft.before.file.is_some() && draft.now.is_none();
    let mut to_delete = Vec::from_iter(drafts.iter().map(is_gone));
    let mut edit = Edit::default();
    for draft in drafts {
        let Some(text) = draft.now.clone() else {
            continue;
        };
        match draft.moved_from {
            Some(source) if to_delete[source] => {
                to_delete[source] = false;
                edit.rename(drafts[source].before.clone(), draft.before.clone(), text);
            }
            _ if draft.now == draft.before.file => {}
            _ => edit.write(draft.before.clone(), Content::Text(text)),
        }
    }
    for (draft, _) in drafts.iter().zip(to_delete).filter(|(_, is_deleted)| *is_deleted) {
        edit.delete(draft.before.clone());
    }
    edit
}
