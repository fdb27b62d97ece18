//! The one route to a file's text: the editor's buffer where that is newer, else the disk.

mod buffers;
mod dropped;
mod edit;
mod edit_action;
mod seen;
mod stand_ins;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod write;

use std::fs::Permissions;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::Paths;
use crate::base::secrets::Secrets;
use crate::base::{blocking, blocking_if_large};
use crate::host::Host;
use crate::policy::{self, Policy};
use crate::workspace::text::TextFile;
pub use buffers::{Buffer, Buffers};
pub(super) use dropped::dropped_note;
pub use edit::{Content, Edit, FileChange};
pub(super) use edit_action::EditAction;
pub use seen::{Seen, SeenFiles, sighting};
pub use write::{Stopped, write};

const MAX_FILE_BYTES: u64 = 32 << 20;
/// Larger files are not what anyone has half-edited, and would not fit in a frame.
const MAX_BUFFER_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Files {
    pub buffers: Arc<Buffers>,
    /// What the model had seen when it wrote the running call.
    pub seen: Arc<SeenFiles>,
    paths: Paths,
    host: Arc<dyn Host>,
    policy: Arc<Policy>,
    secrets: Arc<Secrets>,
}

/// A file as it is now, or the place where one could be.
#[derive(Clone)]
pub struct Loaded {
    /// The path as it was given, which is how an editor knows the file.
    pub path: PathBuf,
    /// The path with its symlinks resolved.
    pub real: PathBuf,
    /// The path as the model and the user are told it.
    pub name: String,
    /// `None` if there is no such file.
    pub file: Option<TextFile>,
    pub buffer: Buffer,
    pub seen: Seen,
    /// It holds a secret, in whose place the model sees a mask.
    pub has_hidden_text: bool,

    /// Why the file on disk would not survive the editor.
    hazard: Option<&'static str>,
    /// The editor's text has CRLF line ends. Most editors hold LF, whatever the file has.
    buffer_has_crlf: bool,
    permissions: Option<Permissions>,
}

pub enum LoadError {
    Binary(Vec<u8>),
    Other(String),
}

struct OnDisk {
    file: TextFile,
    modified: Option<SystemTime>,
    permissions: Option<Permissions>,
}

impl Files {
    pub fn new(
        paths: Paths,
        host: Arc<dyn Host>,
        policy: Arc<Policy>,
        buffers: Arc<Buffers>,
        secrets: Arc<Secrets>,
    ) -> Self {
        Self { buffers, seen: Arc::default(), paths, host, policy, secrets }
    }

    /// A path from the model, which may name a file that a sandboxed command put in a package cache.
    pub fn to_read(&self, path: &str) -> PathBuf {
        self.policy.as_commands_see(self.paths.absolute(path))
    }

    pub async fn load(&self, path: &Path) -> Result<Loaded, LoadError> {
        let (mut loaded, disk) = self.load_from_disk(path).await?;
        let on_disk = disk.as_ref().map(|disk| &disk.file);
        let buffer = if self.editor_may_have(path, on_disk) {
            self.host.read_buffer(path).await
        } else {
            None
        };
        let buffers = Arc::clone(&self.buffers);
        let seen = Arc::clone(&self.seen);
        let secrets = Arc::clone(&self.secrets);
        // Judging a buffer may take a look at the disk.
        let bytes = match buffer {
            Some(_) => usize::MAX,
            None => on_disk.map_or(0, |file| file.bytes().len()),
        };
        Ok(blocking_if_large(bytes, move || {
            let buffer = buffer.map(|buffer| buffers.complete(buffer, disk.as_ref()));
            if let Some(buffer) = &buffer {
                loaded.buffer = buffers.judge(&loaded.real, buffer, disk.as_ref());
                loaded.buffer_has_crlf = buffer.contains("\r\n");
            }
            loaded.file = disk.map(|disk| disk.file);
            if loaded.buffer == Buffer::Unsaved
                && let Some(buffer) = buffer
            {
                loaded.take_unsaved(buffer);
            }
            if let Some(file) = &loaded.file {
                loaded.seen = seen.of(&loaded.real, file);
                loaded.has_hidden_text = !seen.is_without_model() && secrets.occur_in(file.text());
            }
            loaded
        })
        .await)
    }

    /// Like `load`, with the error in words for the model.
    pub async fn load_text(&self, path: &Path) -> Result<Loaded, String> {
        self.load(path).await.map_err(|error| error.explain(&self.paths.display(path)))
    }

    /// The place for a new file that is not text, if nothing is there.
    pub async fn vacancy(&self, path: &Path) -> Result<Loaded, String> {
        let name = self.paths.display(path);
        match self.load_from_disk(path).await {
            Ok((place, None)) => Ok(place),
            _ if let Err(error) = path.try_exists() => {
                Err(format!("{name} cannot be written: {error}."))
            }
            _ => Err(format!("{name} exists. Choose another path.")),
        }
    }

    /// The place, with no text in it yet, and what the disk has there.
    async fn load_from_disk(&self, path: &Path) -> Result<(Loaded, Option<OnDisk>), LoadError> {
        let name = self.paths.display(path);
        let path = path.to_owned();
        blocking(move || {
            let disk = read_disk(&path, &name)?;
            let hazard = disk.as_ref().and_then(|disk| disk.file.editor_hazard());
            let permissions = disk.as_ref().and_then(|disk| disk.permissions.clone());
            let real = policy::resolve(&path);
            Ok((
                Loaded {
                    path,
                    real,
                    name,
                    file: None,
                    buffer: Buffer::Clean,
                    seen: Seen::Never,
                    has_hidden_text: false,
                    hazard,
                    buffer_has_crlf: false,
                    permissions,
                },
                disk,
            ))
        })
        .await
    }

    fn editor_may_have(&self, path: &Path, file: Option<&TextFile>) -> bool {
        // An editor may resolve `..` otherwise than the file system does.
        let is_direct = !path.components().any(|part| part == Component::ParentDir);
        // An editor's paths are text.
        let is_text = path.to_str().is_some();
        let fits = file.is_none_or(|file| file.bytes().len() <= MAX_BUFFER_BYTES);
        is_direct && is_text && fits && self.policy.contains(path)
    }
}

impl Loaded {
    /// Puts unsaved text in the place of the disk's, in the form that the editor would save it.
    fn take_unsaved(&mut self, buffer: String) {
        let on_disk =
            self.file.as_ref().filter(|file| self.hazard.is_some() && file.is_restorable());
        let as_saved = on_disk.and_then(|file| file.rewrite(&buffer).ok());
        if as_saved.is_some() {
            self.hazard = None;
        }
        self.file = Some(as_saved.unwrap_or_else(|| TextFile::from_text(buffer)));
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
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    let opened = std::fs::File::open(path).map_err(unreadable)?;
    opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large());
    }
    match TextFile::decode(bytes) {
        Ok(file) => Ok(Some(OnDisk {
            file,
            modified: metadata.modified().ok(),
            permissions: Some(metadata.permissions()),
        })),
        Err(binary) => Err(LoadError::Binary(binary.0)),
    }
}
