//! Makes an edit's changes, through the editor where that is safe and otherwise on disk.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::{Buffer, Content, Edit, FileChange, Files, Loaded, MAX_BUFFER_BYTES};
use crate::base::atomic::{self, Expected, Options};
use crate::base::blocking;
use crate::base::file_lock::FileLock;
use crate::workspace::text::TextFile;

/// What came of an edit.
#[derive(Default)]
pub struct Written {
    /// The changes that are in place, each with the text that its file really has now.
    pub made: Edit,
    /// The editor altered what it was given, probably by formatting.
    pub was_altered: bool,
    /// Why the edit was not made. `made` then has only what could not be taken back.
    pub stopped: Option<Stopped>,
}

pub enum Stopped {
    Failed(String),
    /// The turn was cancelled while the editor had a write, which it may or may not go on to make.
    Unanswered(String),
}

#[derive(PartialEq)]
pub(super) enum Route {
    Editor,
    Disk,
}

/// Writes every change or none, and only over the text that the edit was planned on.
pub async fn write(files: &Files, edit: Edit, cancel: &CancellationToken) -> Written {
    let mut written = Written::default();
    let checked = cancel
        .run_until_cancelled(async { Ok((lock_folders(&edit).await?, check(files, edit).await?)) })
        .await;
    let (_locks, changes) =
        match checked.unwrap_or(Err("Cancelled before anything was changed.".into())) {
            Ok(checked) => checked,
            Err(cause) => return Written { stopped: Some(Stopped::Failed(cause)), ..written },
        };
    for mut change in changes {
        match write_one(files, &change, cancel).await {
            Ok(None) => {}
            Ok(Some(altered)) => {
                change.after = Some(Content::Text(altered));
                written.was_altered = true;
            }
            Err(stopped) => {
                written.stopped = Some(stopped);
                break;
            }
        }
        written.made.changes.push(change);
    }
    if let Some(Stopped::Failed(cause)) = &mut written.stopped {
        let made = std::mem::take(&mut written.made);
        written.made = blocking(move || take_back(made)).await;
        for change in &written.made.changes {
            cause.push_str(&format!(
                " {} was changed, and could not be put back.",
                change.before.name
            ));
        }
    }
    written
}

/// An `Err` is the reason that neither the editor nor the disk can take this change safely.
pub(super) fn route(files: &Files, change: &FileChange) -> Result<Route, String> {
    let name = &change.before.name;
    match (change.before.buffer, obstacle_to_editor(files, change)) {
        (Buffer::Clean | Buffer::Unsaved, None) => Ok(Route::Editor),
        (Buffer::Clean | Buffer::Stale, _) => Ok(Route::Disk),
        (Buffer::Unsaved, Some(obstacle)) => Err(format!(
            "{name} has unsaved changes in the editor, and {obstacle}. Nothing was changed. Ask the user to save it."
        )),
        (Buffer::Diverged, _) => Err(format!(
            "{name} changed on disk while the editor had unsaved changes. Nothing was changed. Ask the user to save or reload it."
        )),
    }
}

fn obstacle_to_editor(files: &Files, change: &FileChange) -> Option<String> {
    let Some(next) = change.text_after() else {
        return Some("an editor can only be given text".into());
    };
    if next.bytes().len() > MAX_BUFFER_BYTES {
        return Some("the text is too large to send to an editor".into());
    }
    // Only the editor can take an edit of unsaved text, so what it drops is put back afterwards.
    let is_restored = change.before.buffer == Buffer::Unsaved && next.is_restorable();
    let new_hazard = if is_restored { None } else { next.editor_hazard() };
    if let Some(hazard) = change.before.hazard.or(new_hazard) {
        return Some(format!("writing through the editor could alter it ({hazard})"));
    }
    let takes_it =
        files.host.writes_buffers() && files.editor_may_have(&change.before.path, Some(next));
    (!takes_it).then(|| "this editor cannot take the write".into())
}

/// Makes checking and writing one step among Talaria's sessions. All take their locks in one order.
async fn lock_folders(edit: &Edit) -> Result<Vec<FileLock>, String> {
    let paths: Vec<_> = edit.changes.iter().map(|change| change.before.real.clone()).collect();
    blocking(move || {
        let folders: BTreeSet<_> = paths
            .iter()
            .filter_map(|path| path.ancestors().skip(1).find(|folder| folder.is_dir()))
            .collect();
        let lock =
            |folder| FileLock::on_folder(folder).inspect(|_| atomic::sweep(folder)).transpose();
        folders.into_iter().filter_map(lock).collect::<io::Result<_>>()
    })
    .await
    .map_err(|error| format!("Nothing was written: {error}. Try again."))
}

/// Loads each file again, since time has passed and the user may have been asked.
async fn check(files: &Files, edit: Edit) -> Result<Vec<FileChange>, String> {
    let mut changes = edit.changes;
    for change in &mut changes {
        let before = &change.before;
        let now = match change.after {
            Some(Content::Binary(_)) => files.vacancy(&before.path).await?,
            _ => files.load_text(&before.path).await?,
        };
        if now.file != before.file || now.real != before.real {
            return Err(format!(
                "{} changed while this edit was waiting, so nothing was written. Read it again.",
                before.name
            ));
        }
        change.before = now;
        route(files, change)?;
    }
    Ok(changes)
}

/// Returns the file's text if the editor made it other than it was given.
async fn write_one(
    files: &Files,
    change: &FileChange,
    cancel: &CancellationToken,
) -> Result<Option<TextFile>, Stopped> {
    let before = &change.before;
    let name = &before.name;
    let cannot = |error: io::Error| Stopped::Failed(format!("{name} was not written: {error}."));
    if let Some(next) = change.text_after()
        && route(files, change).map_err(Stopped::Failed)? == Route::Editor
    {
        let parent = before.real.parent().unwrap_or(&before.real).to_owned();
        blocking(move || fs::create_dir_all(parent)).await.map_err(cannot)?;
        let text = if before.buffer_has_crlf {
            next.text().to_owned()
        } else {
            next.text().replace("\r\n", "\n")
        };
        match cancel.run_until_cancelled(files.host.write_buffer(&before.path, &text)).await {
            None => {
                return Err(Stopped::Unanswered(format!(
                    "Interrupted: the user cancelled the turn before the editor confirmed the write, so {name} may or may not have changed."
                )));
            }
            Some(Ok(())) => {
                copy_permissions(change).map_err(cannot)?;
                let read_back = cancel.run_until_cancelled(files.load(&before.path)).await;
                let Some(Ok(saved)) = read_back else {
                    return Ok(None);
                };
                let given = next.clone();
                let now = blocking(move || restore_form(saved, &given)).await;

                return Ok(now.filter(|now| now.text() != next.text()));
            }
            Some(Err(cause)) if before.buffer == Buffer::Unsaved => {
                return Err(Stopped::Failed(format!(
                    "The editor refused to write {name}, which has unsaved changes: {cause}"
                )));
            }
            Some(Err(cause)) => {
                tracing::info!("the editor did not write {name}, so it goes to disk: {cause}")
            }
        }
    }
    let change = change.clone();
    blocking(move || write_to_disk(&change)).await.map_err(cannot)?;
    Ok(None)
}

/// Gives a file that the editor has saved the line ends and byte order mark of `given`, if the editor
/// dropped them. Returns the file as it is then.
fn restore_form(saved: Loaded, given: &TextFile) -> Option<TextFile> {
    let file = saved.file?;
    if saved.buffer == Buffer::Clean
        && given.editor_hazard().is_some()
        && let Ok(restored) = given.rewrite(file.text())
        && restored != file
        && replace(&saved.real, Some(file.bytes()), Some(restored.bytes())).is_ok()
    {
        return Some(restored);
    }
    Some(file)
}

fn write_to_disk(change: &FileChange) -> io::Result<()> {
    let real = &change.before.real;
    replace(real, change.bytes_before(), change.bytes_after())?;
    copy_permissions(change)
}

/// `None` stands for no file. It fails if another program has changed the file from `old`.
fn replace(path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> io::Result<()> {
    let expected = Expected::from(old);
    match new {
        Some(bytes) => atomic::write_with(path, bytes, Options { expected, ..Options::default() }),
        None => expected.check(path).and_then(|()| fs::remove_file(path)),
    }
}

fn copy_permissions(change: &FileChange) -> io::Result<()> {
    match &change.moved_from {
        Some(source) => {
            fs::set_permissions(&change.before.real, fs::metadata(source)?.permissions())
        }
        None => Ok(()),
    }
}

/// Puts back what a failed edit had changed, and returns the changes that would not go.
fn take_back(mut made: Edit) -> Edit {
    made.changes.reverse();
    made.changes.retain(|change| {
        let real = &change.before.real;
        let restored = match change.bytes_before() {
            Some(bytes) => {
                atomic::write(real, bytes).and_then(|()| match change.before.permissions.clone() {
                    Some(permissions) => fs::set_permissions(real, permissions),
                    None => Ok(()),
                })
            }
            None => fs::remove_file(real),
        };
        restored.is_err()
    });
    made
}
