//! Reads the files that people write by hand, however their editor saved them.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::file::File;
use crate::message::text;

const MAX_BYTES: u64 = 4 << 20;

/// A file's text with LF line ends and no byte order mark, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, String> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match read_bytes(path) {
        Ok(bytes) => Ok(Some(decode(&bytes))),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(format!("{} cannot be read: {error}", path.display())),
    }
}

pub fn decode(bytes: &[u8]) -> String {
    let encoding = match Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding,
        None if str::from_utf8(bytes).is_ok() => UTF_8,
        None => WINDOWS_1252,
    };
    let (text, _) = encoding.decode_with_bom_removal(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub(super) fn load(path: &Path) -> Result<File, String> {
    let Some(text) = read(path)? else {
        return Ok(File::default());
    };
    toml_edit::de::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text::head(&text, offset).matches('\n').count() + 1;
        format!("{}:{line}: {}", path.display(), explain(error.message()))
    })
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

/// Rewords serde's messages, which list every key and may quote a secret.
fn explain(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        let key = names.next().unwrap_or_default();
        let known: Vec<_> = names.collect();
        return match text::closest(key, known.iter().copied()) {
            _ if key == "api_key" => {
                "keys do not go in this file; put yours in .env beside it, or run `talaria setup`"
                    .into()
            }
            Some(meant) => format!("unknown key `{key}`; did you mean `{meant}`?"),
            None => format!("unknown key `{key}`; the keys here are {}", known.join(", ")),
        };
    }
    match message.rsplit_once(", expected ") {
        Some((_, expected))
            if message.starts_with("invalid type") || message.starts_with("invalid value") =>
        {
            format!("this value should be {}", plain_type(expected))
        }
        _ => text::one_line(message, 300),
    }
}

fn plain_type(expected: &str) -> &str {
    match expected {
        "u32" | "u64" => "a whole number, without quotes",
        "a nonzero u32" | "a nonzero u64" => "a whole number above zero, without quotes",
        "f64" => "a number, without quotes",
        "a boolean" => "true or false, without quotes",
        "a sequence" => "a list in square brackets",
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    }
}
