//! Reads the files that people write by hand, however their editor saved them.

use std::io::{self, Read};
use std::path::Path;

use super::encoding::Encoding;

pub const MAX_BYTES: u64 = 4 << 20;

/// A file's text with LF line ends and no byte order mark, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, String> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read_bytes(path) {
        Ok(bytes) => Ok(Some(decode(&bytes))),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(format!("{} cannot be read: {error}", path.display())),
    }
}

/// Decodes as `read_file` does. Binary data keeps its NULs, so that callers can recognise it.
pub fn decode(bytes: &[u8]) -> String {
    let (encoding, mark_length) = Encoding::detect(bytes).unwrap_or((Encoding::Utf8, 0));
    let text = encoding.decode(&bytes[mark_length..]);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would wait for ever.
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_BYTES {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
