//! Tells an editor's buffer with unsaved text from one that has not caught up with the disk.
//! The protocol says neither, so it follows from what was seen before.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::OnDisk;
use crate::base::text;

/// How long an editor may take to notice that a command changed a file.
const RELOAD_LAG: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Buffers {
    observed: Mutex<HashMap<PathBuf, Observed>>,
    last_command: Mutex<Option<Range<SystemTime>>>,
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

/// Digests of the two texts at the last look.
struct Observed {
    buffer: String,
    disk: Option<String>,
    was_clean: bool,
}

impl Buffers {
    pub fn command_ran(&self, during: Range<SystemTime>) {
        *self.last_command.lock() = Some(during);
    }

    pub(super) fn judge(&self, real: &Path, buffer: &str, disk: Option<&OnDisk>) -> Buffer {
        // Some editors read a missing file as an empty one.
        let is_clean = disk.map_or(buffer.is_empty(), |disk| disk.file.matches_buffer(buffer));
        let now = Observed {
            buffer: text::digest(buffer),
            disk: disk.map(|disk| text::digest(disk.file.text())),
            was_clean: is_clean,
        };
        let mut observed = self.observed.lock();
        if !is_clean {
            if let Some(then) = observed.get(real)
                && then.buffer == now.buffer
                && then.disk != now.disk
            {
                return if then.was_clean { Buffer::Stale } else { Buffer::Diverged };
            }
            if disk.and_then(|disk| disk.modified).is_some_and(|at| self.command_just_wrote(at)) {
                return Buffer::Stale;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::text::TextFile;

    fn look(buffers: &Buffers, buffer: &str, disk: &str) -> Buffer {
        let disk =
            OnDisk { file: TextFile::from_text(disk.into()), modified: None, permissions: None };
        buffers.judge(Path::new("/a"), buffer, Some(&disk))
    }

    #[test]
    fn a_buffer_that_differs_only_in_line_ends_is_clean() {
        assert_eq!(look(&Buffers::default(), "one\n", "one\r\n"), Buffer::Clean);
    }

    #[test]
    fn an_empty_buffer_of_a_missing_file_is_clean() {
        assert_eq!(Buffers::default().judge(Path::new("/a"), "", None), Buffer::Clean);
    }

    #[test]
    fn a_clean_buffer_that_the_disk_left_behind_is_stale() {
        let buffers = Buffers::default();
        look(&buffers, "one", "one");
        assert_eq!(look(&buffers, "one", "two"), Buffer::Stale);
    }

    #[test]
    fn unsaved_text_that_the_disk_left_behind_is_diverged_until_it_is_saved() {
        let buffers = Buffers::default();
        assert_eq!(look(&buffers, "typed", "one"), Buffer::Unsaved);
        assert_eq!(look(&buffers, "typed", "two"), Buffer::Diverged);
        assert_eq!(look(&buffers, "typed", "two"), Buffer::Diverged);
        assert_eq!(look(&buffers, "typed", "typed"), Buffer::Clean);
    }
}
