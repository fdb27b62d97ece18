//! Log files that stay small.

use std::io::{self, Write};
use std::path::Path;

use super::private;

/// Appends to an owner-only file. When it is full it becomes `NAME.old`, in place of the last one.
/// It is opened each time, so that processes which share it all follow such a move.
pub fn append(path: &Path, bytes: &[u8], max_bytes: u64) -> io::Result<()> {
    match std::fs::metadata(path) {
        Ok(file) if file.len() + bytes.len() as u64 > max_bytes => {
            std::fs::rename(path, path.with_added_extension("old"))?;
        }
        Ok(_) => {}
        Err(_) => private::create_dir(path.parent().unwrap_or(path))?,
    }
    private::file().append(true).create(true).open(path)?.write_all(bytes)
}
