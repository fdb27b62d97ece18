//! The one route to a file's text: the editor's buffer where that is newer, else the disk.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::Context;
use crate::base::{atomic, blocking, text};
use crate::policy;
use crate::workspace::text::TextFile;

const MAX_FILE_BYTES: u64 = 32 << 20;
/// Larger files are not what anyone has half-edited, and would not fit in a frame.
const MAX_BUFFER_BYTES: usize = 4 << 20;
/// How long an editor may take to notice that a command changed a file.
const RELOAD_LAG: Duration = Duration::from_secs(3);

/// What tells a buffer with unsaved text from one that has not caught up with the disk.
#[derive(Default)]
pub struct Files {
    observed: Mutex<HashMap<PathBuf, Observed>>,
    last_command: Mutex<Option<Range<SystemTime>>>,
}

struct Observed {
    buffer: String,
    disk: Option<String>,
    was_clean: bool,
}

#[derive(PartialEq)]
pub struct Loaded {
    /// `None` if there is no such file.
    pub file: Option<TextFile>,
    /// The path with its symlinks resolved.
    pub real: PathBuf,
    pub buffer: Buffer,
    /// Why the file on disk would not survive the editor.
    hazard: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Buffer {
    /// The same as the disk, or there is none.
    Clean,
    Unsaved,
    /// The disk has moved on.
    Stale,
    /// The disk has moved on from under unsaved text.
    Diverged,
}

pub enum LoadError {
    Binary(Vec<u8>),
    Other(String),
}

struct OnDisk {
    file: TextFile,
    modified: Option<SystemTime>,
}

impl Context {
    pub async fn load(&self, path: &Path) -> Result<Loaded, LoadError> {
        let (wanted, name) = (path.to_owned(), self.display(path));
        let (real, disk) =
            blocking(move || Ok((policy::resolve(&wanted), read_disk(&wanted, &name)?))).await?;
        let hazard = disk.as_ref().and_then(|disk| disk.file.editor_hazard());
        let buffer = match self.editor_may_have(path, disk.as_ref().map(|disk| &disk.file)) {
            true => self.bench.host.read_buffer(path).await,
            false => None,
        };
        let state = buffer
            .as_ref()
            .map_or(Buffer::Clean, |buffer| self.bench.files.judge(&real, buffer, disk.as_ref()));
        let file = match state {
            Buffer::Unsaved => buffer.map(TextFile::from_text),
            _ => disk.map(|disk| disk.file),
        };
        Ok(Loaded { file, real, buffer: state, hazard })
    }

    /// Replaces `current` with `next`, and returns what the file then holds: an editor may format it.
    pub(super) async fn save(
        &self,
        path: &Path,
        current: &Loaded,
        next: TextFile,
    ) -> Result<TextFile, String> {
        let name = self.display(path);
        let cannot = |error: io::Error| format!("{name} was not written: {error}.");
        if self.goes_through_editor(path, current, &next)? {
            let parent = current.real.parent().unwrap_or(path).to_owned();
            blocking(move || std::fs::create_dir_all(parent)).await.map_err(cannot)?;
            let written = self
                .cancel
                .run_until_cancelled(self.bench.host.write_buffer(path, next.text()))
                .await;
            match written.unwrap_or(Ok(())) {
                Ok(()) => return Ok(self.read_back(path).await.unwrap_or(next)),
                Err(cause) if current.buffer == Buffer::Unsaved => {
                    return Err(format!(
                        "The editor refused to write {name}, which has unsaved changes: {cause}"
                    ));
                }
                Err(cause) => {
                    tracing::info!("the editor did not write {name}, so it goes to disk: {cause}")
                }
            }
        }
        let real = current.real.clone();
        blocking(move || atomic::write(&real, next.bytes()).map(|()| next)).await.map_err(cannot)
    }

    /// An `Err` is the reason that neither the editor nor the disk can take this write safely.
    pub(super) fn goes_through_editor(
        &self,
        path: &Path,
        current: &Loaded,
        next: &TextFile,
    ) -> Result<bool, String> {
        let obstacle = match current.hazard.or(next.editor_hazard()) {
            Some(hazard) => Some(format!("writing through the editor could alter it ({hazard})")),
            None if !self.bench.host.writes_buffers()
                || !self.editor_may_have(path, Some(next)) =>
            {
                Some("this editor cannot take the write".to_owned())
            }
            None => None,
        };
        let name = self.display(path);
        match (current.buffer, obstacle) {
            (Buffer::Clean | Buffer::Unsaved, None) => Ok(true),
            (Buffer::Clean | Buffer::Stale, _) => Ok(false),
            (Buffer::Unsaved, Some(obstacle)) => Err(format!(
                "{name} has unsaved changes in the editor, and {obstacle}. Nothing was changed. Ask the user to save it."
            )),
            (Buffer::Diverged, _) => Err(format!(
                "{name} changed on disk while the editor had unsaved changes. Nothing was changed. Ask the user to save or reload it."
            )),
        }
    }

    async fn read_back(&self, path: &Path) -> Option<TextFile> {
        self.cancel.run_until_cancelled(self.load(path)).await?.ok()?.file
    }

    fn editor_may_have(&self, path: &Path, file: Option<&TextFile>) -> bool {
        // An editor may resolve `..` otherwise than the file system does.
        let is_direct = !path.components().any(|part| part == std::path::Component::ParentDir);
        is_direct
            && file.is_none_or(|file| file.bytes().len() <= MAX_BUFFER_BYTES)
            && self.policy.contains(path)
    }
}

impl Files {
    pub(super) fn command_ran(&self, during: Range<SystemTime>) {
        *self.last_command.lock() = Some(during);
    }

    fn judge(&self, real: &Path, buffer: &str, disk: Option<&OnDisk>) -> Buffer {
        // Some editors read a missing file as an empty one.
        let is_clean = disk.map_or(buffer.is_empty(), |disk| disk.file.matches_buffer(buffer));
        let now = Observed {
            buffer: text::digest(buffer),
            disk: disk.map(|disk| text::digest(disk.file.text())),
            was_clean: is_clean,
        };
        let mut observed = self.observed.lock();
        if !is_clean {
            match observed
                .get(real)
                .filter(|then| then.buffer == now.buffer && then.disk != now.disk)
            {
                Some(then) if then.was_clean => return Buffer::Stale,
                Some(_) => return Buffer::Diverged,
                None if disk
                    .and_then(|disk| disk.modified)
                    .is_some_and(|at| self.command_just_wrote(at)) =>
                {
                    return Buffer::Stale;
                }
                None => {}
            }
        }
        observed.insert(real.to_owned(), now);
        if is_clean { Buffer::Clean } else { Buffer::Unsaved }
    }

    fn command_just_wrote(&self, modified: SystemTime) -> bool {
        let during_command =
            self.last_command.lock().as_ref().is_some_and(|during| during.contains(&modified));
        during_command && modified.elapsed().is_ok_and(|age| age < RELOAD_LAG)
    }
}

impl LoadError {
    pub fn explain(self, name: &str) -> String {
        match self {
            Self::Binary(bytes) => {
                format!("{name} is a binary file ({} bytes), not text.", bytes.len())
            }
            Self::Other(message) => message,
        }
    }
}

fn read_disk(path: &Path, name: &str) -> Result<Option<OnDisk>, LoadError> {
    let refuse = |what: String| LoadError::Other(format!("{name} {what}."));
    let unreadable = |error: io::Error| refuse(format!("cannot be read: {error}"));
    let too_large = || {
        refuse(
            "is too large (over 32 MiB); use search_files, or head and tail in the terminal".into(),
        )
    };
    let metadata = match std::fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata.map_err(unreadable)?,
    };
    if metadata.is_dir() {
        return Err(refuse(
            "is a directory; list it with search_files and target \"files\"".into(),
        ));
    }
    if !metadata.is_file() {
        return Err(refuse(
            "is a special file (a device, pipe or socket), not a regular file".into(),
        ));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let opened = std::fs::File::open(path).map_err(unreadable)?;
    if opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64
        > MAX_FILE_BYTES
    {
        return Err(too_large());
    }
    match TextFile::decode(bytes) {
        Ok(file) => Ok(Some(OnDisk { file, modified: metadata.modified().ok() })),
        Err(binary) => Err(LoadError::Binary(binary.0)),
    }
}
