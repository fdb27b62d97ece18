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
struct PlannedFile {
    before: Loaded,
    now: Option<TextFile>,
    moved_from: Option<usize>,
}

pub fn plan(steps: Vec<Step>, files: Vec<Loaded>) -> Result<(Edit, String), String> {
    for (index, file) in files.iter().enumerate() {
        if let Some(twin) = files[..index].iter().find(|earlier| earlier.real == file.real) {
            return Err(format!(
                "{} and {} are one file, so nothing was changed.",
                twin.name, file.name
            ));
        }
    }
    let unchanged =
        |before: Loaded| PlannedFile { now: before.file.clone(), before, moved_from: None };
    let mut files = Vec::from_iter(files.into_iter().map(unchanged));
    let mut report = String::from("Success. Updated the following files:");
    for step in steps {
        let line =
            play(step, &mut files).map_err(|cause| format!("No file was changed. {cause}"))?;
        report.extend(["\n", &line]);
    }
    let edit = into_edit(&files);
    if edit.changes.is_empty() {
        return Err("The patch would change nothing.".into());
    }
    Ok((edit, report))
}

/// Applies one step to `files`, and returns its line in the report.
fn play(step: Step, files: &mut [PlannedFile]) -> Result<String, String> {
    let Step { file, destination, change } = step;
    let source = &mut files[file];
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
            let target = &mut files[destination];
            if destination != file {
                if target.now.is_some() {
                    // A move destroys the file at its destination, so `write_file`'s rules apply.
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
        let old = hunk.old_lines().join("\n");
        let new = hunk.new_lines().join("\n");
        (file, _) = notebook.patch(&old, &new)?;
    }
    Ok((file, Vec::new()))
}

/// Deletions come last, so that a moved text is on the disk at every moment.
fn into_edit(files: &[PlannedFile]) -> Edit {
    let is_gone = |planned: &PlannedFile| planned.before.file.is_some() && planned.now.is_none();
    let mut to_delete = Vec::from_iter(files.iter().map(is_gone));
    let mut edit = Edit::default();
    for planned in files {
        let Some(text) = planned.now.clone() else {
            continue;
        };
        match planned.moved_from {
            Some(source) if to_delete[source] => {
                to_delete[source] = false;
                edit.rename(files[source].before.clone(), planned.before.clone(), text);
            }
            _ if planned.now == planned.before.file => {}
            _ => edit.write(planned.before.clone(), Content::Text(text)),
        }
    }
    for (planned, is_deleted) in files.iter().zip(to_delete) {
        if is_deleted {
            edit.delete(planned.before.clone());
        }
    }
    edit
}
