//! `read_file`: a text file by lines, or an image.

use std::fmt::Write;
use std::ops::Range;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{Buffer, LoadError, sighting};
use super::registry::{BuiltIn, Offer, Parsed};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::{blocking, text};
use crate::message::{Call, CallKind, Part};
use crate::policy::{Effect, Permit};
use crate::workspace::image;
use crate::workspace::text::lines;

const DEFAULT_LINES: usize = 2_000;
const MAX_LINE_BYTES: usize = 4_000;
/// Room under the cap for the closing notes.
const NOTE_BYTES: usize = 200;

#[derive(Deserialize)]
pub struct ReadFile {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

struct Read {
    path: PathBuf,
    name: String,
    first: usize,
    count: Option<usize>,
}

impl BuiltIn for ReadFile {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Read a text file or view an image. Lines come as `number|text`; the number is not part of the file.";

    fn parameters(_: &Offer) -> Value {
        json!({
            "type": "object",
            "properties": {
                "path": { "type": "string" },
                "offset": { "type": "integer", "description": "First line, from 1" },
                "limit": { "type": "integer", "description": "Number of lines" },
            },
            "required": ["path"],
        })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let path = cx.files.to_read(&self.path);
        let first = self.offset.unwrap_or(1).max(1);
        let count = self.limit.filter(|limit| *limit > 0);
        Ok(Box::new(Read { name: cx.paths.display(&path), path, first, count }))
    }
}

#[async_trait]
impl Action for Read {
    fn call(&self) -> Call {
        let range = match (self.first, self.count) {
            (1, None) => String::new(),
            (first, None) => format!(" (from line {first})"),
            (first, Some(count)) => format!(" (lines {first}-{})", first.saturating_add(count - 1)),
        };
        Call::new(CallKind::Read, format!("Read {}{range}", self.name))
            .at(&self.path, self.first.try_into().ok())
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Read(self.path.clone())]
    }

    fn schedule(&self, _: &Permit) -> Schedule {
        Schedule::Beside
    }

    async fn run(&mut self, cx: &Context, _: Run<'_>) -> Result<Output, String> {
        let name = &self.name;
        let loaded = match cx.files.load(&self.path).await {
            Err(LoadError::Binary(bytes)) if image::is_image(&bytes) => {
                let fitted = blocking(move || image::fit(&bytes)).await;
                let image = fitted.map_err(|cause| {
                    format!("{name} is a binary image file that cannot be shown: {cause}")
                })?;
                let content = vec![Part::text(format!("{name} is an image.")), Part::Image(image)];
                return Ok(Output { content, ..Output::default() });
            }
            loaded => loaded.map_err(|error| error.explain(name))?,
        };
        let file = loaded
            .file
            .ok_or_else(|| format!("{name} does not exist. Find it with search_files."))?;
        let room = cx.limit.cap.saturating_sub(NOTE_BYTES);
        let (mut listing, shown) = self.numbered(&cx.secrets.scrub(file.text()), room)?;
        if loaded.buffer == Buffer::Diverged {
            listing.push_str("[This is the text on disk. The editor has other, unsaved text.]");
        }
        Ok(Output { seen: vec![sighting(&loaded.real, &file, shown)], ..Output::text(listing) })
    }
}

impl Read {
    /// The listing, and the lines up to the first that had to be cut, counted from 0.
    fn numbered(&self, text: &str, cap: usize) -> Result<(String, Range<usize>), String> {
        let total = lines(text).count();
        if total == 0 {
            return Ok((format!("{} is empty.", self.name), 0..0));
        }
        if self.first > total {
            return Err(format!(
                "offset {} is past the end: {} has {total} lines.",
                self.first, self.name
            ));
        }
        let mut listing = String::new();
        let mut last = self.first;
        let mut whole_lines = self.first - 1..self.first - 1;
        for (number, line) in
            (1..).zip(lines(text)).skip(self.first - 1).take(self.count.unwrap_or(DEFAULT_LINES))
        {
            let shown = text::head(line, MAX_LINE_BYTES.min(cap / 2));
            if !listing.is_empty() && listing.len() + shown.len() > cap {
                break;
            }
            let _ = match line.len() - shown.len() {
                0 => writeln!(listing, "{number}|{shown}"),
                rest => writeln!(listing, "{number}|{shown}[… {rest} more bytes on this line]"),
            };
            last = number;
            if shown.len() == line.len() && whole_lines.end == number - 1 {
                whole_lines.end = number;
            }
        }
        if last < total {
            let _ = writeln!(
                listing,
                "[Lines {}-{last} of {total}. Continue with offset {}.]",
                self.first,
                last + 1
            );
        }
        Ok((listing, whole_lines))
    }
}
