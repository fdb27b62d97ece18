//! An edit as data: a set of changes to files, which are made all together or not at all.

use std::path::PathBuf;

use super::Loaded;
use crate::message::FileDiff;
use crate::workspace::text::TextFile;

/// Diffs carry whole texts, so that editors place them truly. Past this size they carry excerpts.
const MAX_DIFF_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Edit {
    pub changes: Vec<FileChange>,
}

#[derive(Clone)]
pub struct FileChange {
    /// The file as the change found it. If it is otherwise at the time of writing, nothing is written.
    pub before: Loaded,
    /// `None` deletes the file.
    pub after: Option<Content>,
    /// The file whose permissions this one takes, because it was moved from there.
    pub moved_from: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Content {
    Text(TextFile),
    Binary(Vec<u8>),
}

impl Edit {
    /// Creates the file, or changes it.
    pub fn write(&mut self, before: Loaded, content: Content) {
        self.changes.push(FileChange { before, after: Some(content), moved_from: None });
    }

    pub fn delete(&mut self, before: Loaded) {
        self.changes.push(FileChange { before, after: None, moved_from: None });
    }

    /// Moves a file, which may change on the way. The old name goes last, so no moment is without the text.
    pub fn rename(&mut self, from: Loaded, to: Loaded, content: TextFile) {
        let moved_from = Some(from.real.clone());
        self.changes.push(FileChange {
            before: to,
            after: Some(Content::Text(content)),
            moved_from,
        });
        self.delete(from);
    }

    pub fn diffs(&self) -> Vec<FileDiff> {
        let mut diffs = Vec::new();
        for FileChange { before, after, .. } in &self.changes {
            let new = match after {
                Some(Content::Binary(_)) => continue,
                Some(Content::Text(file)) => Some(file.text()),
                None => None,
            };
            let old = before.file.as_ref().map(TextFile::text);
            diffs.extend(FileDiff::new(&before.path, old, new).within(MAX_DIFF_BYTES));
        }
        diffs
    }
}

impl FileChange {
    pub fn bytes_before(&self) -> Option<&[u8]> {
        self.before.file.as_ref().map(TextFile::bytes)
    }

    pub fn bytes_after(&self) -> Option<&[u8]> {
        self.after.as_ref().map(|content| match content {
            Content::Text(file) => file.bytes(),
            Content::Binary(bytes) => bytes,
        })
    }

    pub fn text_after(&self) -> Option<&TextFile> {
        match &self.after {
            Some(Content::Text(file)) => Some(file),
            _ => None,
        }
    }
}
