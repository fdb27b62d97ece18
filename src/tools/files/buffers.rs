//! Tells an editor's buffer with unsaved text from one that has not caught up with the disk.
//! The protocol says neither, so it follows from the texts that the disk had before.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::OnDisk;
use crate::workspace::checkpoint::{Change, Checkpoints};
use crate::workspace::text::{TextFile, lines};

/// Of a file's changes since the last look, the first few are enough to judge by.
const MAX_CHANGES_KEPT: usize = 8;

#[derive(Default)]
pub struct Buffers {
    files: Mutex<HashMap<PathBuf, Past>>,
    /// When this session's commands ran.
    commands: Mutex<Vec<Range<SystemTime>>>,
    /// The editor has been seen to give a file's lines without the line end of the last.
    drops_final_newline: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// The same as the disk, or there is none.
    Clean,
    Unsaved,
    /// The disk has moved on.
    Stale,
    /// The disk has moved on from under unsaved text.
    Diverged,
}

/// What is known of a file since its buffer last had all that the disk had.
#[derive(Default)]
struct Past {
    /// The disk's texts, on one of which the buffer is based.
    bases: Vec<Lines>,
    /// Changes by commands, whose old texts are read only if a buffer turns up.
    changes: Vec<(Change, Arc<Checkpoints>)>,
    last_buffer: Option<Lines>,
    was_clean: bool,
}

/// A text as the hashes of its lines.
#[derive(Clone, PartialEq)]
struct Lines(Vec<u64>);

impl Buffers {
    pub fn command_ran(&self, during: Range<SystemTime>) {
        self.commands.lock().push(during);
    }

    pub fn command_changed(&self, changes: &[Change], store: &Arc<Checkpoints>) {
        let mut files = self.files.lock();
        for change in changes.iter().filter(|change| change.is_of_file()) {
            let past = files.entry(change.path.clone()).or_default();
            if past.changes.len() < MAX_CHANGES_KEPT {
                past.changes.push((change.clone(), Arc::clone(store)));
            }
        }
    }

    /// The editor's text, with the final newline that some editors leave out.
    pub(super) fn complete(&self, buffer: String, disk: Option<&OnDisk>) -> String {
        let Some(OnDisk { file, .. }) = disk else {
            return buffer;
        };
        if !file.text().ends_with('\n') || file.matches_buffer(&buffer) {
            return buffer;
        }
        let completed = format!("{buffer}\n");
        if file.matches_buffer(&completed) {
            self.drops_final_newline.store(true, Ordering::Relaxed);
            return completed;
        }
        let lacks_it = !buffer.is_empty() && !buffer.ends_with('\n');
        if lacks_it && self.drops_final_newline.load(Ordering::Relaxed) {
            completed
        } else {
            buffer
        }
    }

    pub(super) fn judge(&self, real: &Path, buffer: &str, disk: Option<&OnDisk>) -> Buffer {
        // Some editors read a missing file as an empty one.
        let is_clean = disk.map_or(buffer.is_empty(), |disk| disk.file.matches_buffer(buffer));
        let buffer = Lines::of(buffer);
        let on_disk = Lines::of(disk.map_or("", |disk| disk.file.text()));
        let mut files = self.files.lock();
        let known = files.remove(real);
        let mut past = match known {
            // Without the old text, nothing shows whether the buffer has what the command wrote.
            None if !is_clean && self.was_written_by_command(disk) => return Buffer::Diverged,
            known => known.unwrap_or_default(),
        };
        let verdict = if is_clean { Buffer::Clean } else { past.judge(&buffer, &on_disk) };
        if matches!(verdict, Buffer::Clean | Buffer::Unsaved) {
            past = Past {
                bases: vec![on_disk],
                changes: Vec::new(),
                last_buffer: Some(buffer),
                was_clean: is_clean,
            };
        }
        files.insert(real.to_owned(), past);
        verdict
    }

    fn was_written_by_command(&self, disk: Option<&OnDisk>) -> bool {
        let modified = disk.and_then(|disk| disk.modified);
        modified
            .is_some_and(|time| self.commands.lock().iter().any(|during| during.contains(&time)))
    }
}

impl Past {
    /// Judges a buffer that differs from the disk.
    fn judge(&mut self, buffer: &Lines, disk: &Lines) -> Buffer {
        let mut was_missing = false;
        for (change, store) in self.changes.drain(..) {
            let [old, _] = store.contents(&change);
            was_missing |= change.is_creation();
            self.bases.extend(
                old.and_then(|bytes| TextFile::decode(bytes).ok())
                    .map(|file| Lines::of(file.text())),
            );
        }
        if was_missing && buffer.0.is_empty() {
            self.bases.push(buffer.clone());
        }
        let is_untouched = self.was_clean && self.last_buffer.as_ref() == Some(buffer);
        let was_saved = self.last_buffer.as_ref() == Some(disk);
        let lags = buffer != disk && (is_untouched || self.bases.contains(buffer));
        if lags && (self.was_clean || !was_saved) {
            Buffer::Stale
        } else if was_saved || self.bases.iter().all(|base| buffer.has_change(base, disk)) {
            Buffer::Unsaved
        } else {
            Buffer::Diverged
        }
    }
}

impl Lines {
    fn of(text: &str) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        Self(lines(text.trim_start_matches('\u{feff}')).map(|line| hasher.hash_one(line)).collect())
    }

    /// Whether this text has the lines that were added between `old` and `new`, and lacks those
    /// that were removed. Then the editor has reloaded, and the user has typed since.
    fn has_change(&self, old: &Self, new: &Self) -> bool {
        let mut counts = HashMap::<u64, [usize; 3]>::new();
        for (side, text) in [old, new, self].into_iter().enumerate() {
            text.0.iter().for_each(|line| counts.entry(*line).or_default()[side] += 1);
        }
        let is_reordered = old != new && counts.values().all(|[old, new, _]| old == new);
        !is_reordered
            && counts.values().all(|[old, new, own]| old == new || old.cmp(new) == old.cmp(own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdicts on a series of looks, each at a buffer and the disk.
    fn looks(series: &[(&str, &str)]) -> Vec<Buffer> {
        let buffers = Buffers::default();
        let look = |(buffer, disk): &(&str, &str)| {
            let disk = OnDisk {
                file: TextFile::from_text((*disk).into()),
                modified: None,
                permissions: None,
            };
            buffers.judge(Path::new("/a"), buffer, Some(&disk))
        };
        series.iter().map(look).collect()
    }

    #[test]
    fn a_buffer_that_differs_only_in_line_ends_is_clean() {
        assert_eq!(looks(&[("one\n", "one\r\n")]), [Buffer::Clean]);
    }

    #[test]
    fn an_empty_buffer_of_a_missing_file_is_clean() {
        assert_eq!(Buffers::default().judge(Path::new("/a"), "", None), Buffer::Clean);
    }

    #[test]
    fn a_clean_buffer_that_the_disk_left_behind_is_stale() {
        assert_eq!(
            looks(&[("one", "one"), ("one", "two"), ("one", "three")]),
            [Buffer::Clean, Buffer::Stale, Buffer::Stale]
        );
    }

    #[test]
    fn a_diverged_buffer_stays_so_while_the_user_types_and_until_it_is_saved() {
        let series = [
            ("a\ntyped", "a"),
            ("a\ntyped", "b"),
            ("a\ntyped more", "b"),
            ("a\ntyped more", "a\ntyped more"),
        ];
        assert_eq!(
            looks(&series),
            [Buffer::Unsaved, Buffer::Diverged, Buffer::Diverged, Buffer::Clean]
        );
    }

    #[test]
    fn typing_after_a_reload_is_merely_unsaved() {
        assert_eq!(
            looks(&[("a\nz", "a\nz"), ("b\nz\ntyped", "b\nz")]),
            [Buffer::Clean, Buffer::Unsaved]
        );
    }

    #[test]
    fn typing_after_a_save_is_merely_unsaved() {
        assert_eq!(looks(&[("b", "a"), ("c", "b")]), [Buffer::Unsaved, Buffer::Unsaved]);
    }

    #[test]
    fn a_buffer_that_lacks_a_new_order_of_lines_is_diverged() {
        assert_eq!(looks(&[("b\na\ntyped", "b\na"), ("b\na\ntyped", "a\nb")])[1], Buffer::Diverged);
    }
}
