//! `read_file`: a text file by lines, the text of a PDF or a notebook, or an image.

use std::fmt::Write;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{Buffer, LoadError, Loaded, sighting};
use super::registry::{BuiltIn, Parsed, ToolSetup};
use super::{Action, Context, Output, Run, Schedule};
use crate::base::{blocking_if_large, memory, text};
use crate::message::{Call, CallKind, Part};
use crate::policy::{Effect, Permit};
use crate::workspace::document::notebook::{self, Notebook};
use crate::workspace::document::pdf;
use crate::workspace::image;
use crate::workspace::text::lines;

const DEFAULT_LINES: usize = 2_000;
const MAX_LINE_BYTES: usize = 4_000;
/// Room under the cap for the closing notes.
const NOTE_BYTES: usize = 200;
const NOTEBOOK: &str = "Edit a cell's source with patch. A new line `[cell: code]` or `[cell: markdown]` starts another cell, and a cell that is emptied is removed.";

#[derive(Deserialize)]
pub struct ReadFile {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
    /// Of a PDF, like `3` or `3-5`. The model hears of it when it reads a long one.
    #[serde(alias = "page")]
    pages: Option<Value>,
}

#[derive(Clone)]
struct Read {
    path: PathBuf,
    name: String,
    first: usize,
    count: Option<usize>,
    pages: Option<RangeInclusive<u32>>,
    /// The size of the file when the call was parsed.
    bytes: u64,
}

impl BuiltIn for ReadFile {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str =
        "Read a text file, PDF or image. Lines come as `number|text`; the file has only the text.";

    fn parameters(_: &ToolSetup) -> Value {
        json!({
            "type": "object",
            "properties": {
                "path": { "type": "string" },
                "offset": { "type": "integer", "description": "First line, from 1" },
                "limit": { "type": "integer", "description": "Lines" },
            },
            "required": ["path"],
        })
    }

    fn into_action(self, cx: &Context) -> Parsed {
        let path = cx.files.to_read(&self.path);
        let first = self.offset.unwrap_or(1).max(1);
        let count = self.limit.filter(|limit| *limit > 0);
        let pages = self.pages.map(|pages| page_range(&pages).ok_or("pages must be like 3 or 3-5"));
        let name = cx.paths.display(&path);
        let bytes = path.metadata().map_or(0, |file| file.len());
        Ok(Box::new(Read { name, path, first, count, bytes, pages: pages.transpose()? }))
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
        // For a moment the file is held twice, as bytes and as text.
        let reservation = memory::READING.reserve(self.bytes.saturating_mul(2)).await;
        let loaded = cx.files.load(&self.path).await;
        let work = match &loaded {
            Ok(Loaded { file: Some(file), .. }) if !pdf::is_pdf(file.bytes()) => file.bytes().len(),
            // What is packed may unpack to any size.
            _ => usize::MAX,
        };
        let read = self.clone();
        let cx = cx.clone();
        blocking_if_large(work, move || {
            let _reservation = reservation;
            match loaded {
                Ok(loaded) => read.text_file(&loaded, &cx),
                Err(LoadError::Binary(bytes)) if pdf::is_pdf(&bytes) => read.pdf(&bytes, &cx),
                Err(LoadError::Binary(bytes)) if image::is_image(&bytes) => read.image(&bytes, &cx),
                Err(error) => Err(error.explain(&read.name)),
            }
        })
        .await
    }
}

impl Read {
    fn text_file(&self, loaded: &Loaded, cx: &Context) -> Result<Output, String> {
        let name = &self.name;
        let Some(file) = &loaded.file else {
            return Err(format!("{name} does not exist. Find it with search_files."));
        };
        // What is shown of a PDF or a notebook is none of its lines, so it cannot be replaced whole.
        let glimpsed = || vec![sighting(&loaded.real, file, 0..0)];
        if pdf::is_pdf(file.bytes()) {
            return Ok(Output { seen: glimpsed(), ..self.pdf(file.bytes(), cx)? });
        }
        if self.pages.is_some() {
            return Err(format!("{name} is not a PDF, so it has no pages. Use offset and limit."));
        }
        let mut output = if notebook::is_named_so(&self.path)
            && let Some(notebook) = Notebook::parse(file)
        {
            let view = notebook.view(|output| cx.secrets.scrub(output).into_owned());
            let (listing, _) = self.numbered(&view, cx)?;
            Output { seen: glimpsed(), notes: vec![NOTEBOOK.into()], ..Output::text(listing) }
        } else {
            let (listing, shown) = self.numbered(file.text(), cx)?;
            Output { seen: vec![sighting(&loaded.real, file, shown)], ..Output::text(listing) }
        };
        if loaded.buffer == Buffer::Diverged {
            output
                .notes
                .push("This is the text on disk. The editor has other, unsaved text.".into());
        }
        Ok(output)
    }

    fn pdf(&self, bytes: &[u8], cx: &Context) -> Result<Output, String> {
        let text = pdf::text(bytes, self.pages.clone().unwrap_or(1..=u32::MAX), &cx.cancel);
        let text = text.map_err(|cause| format!("{} {cause}.", self.name))?;
        let (listing, shown) = self.numbered(&text, cx)?;
        let mut output = Output::text(listing);
        if shown.end < lines(&text).count() {
            output.notes.push("To go to other pages, add an argument like pages: \"7-9\".".into());
        }
        Ok(output)
    }

    fn image(&self, bytes: &[u8], cx: &Context) -> Result<Output, String> {
        let name = &self.name;
        let image = image::fit(bytes, &cx.cancel).map_err(|cause| {
            format!("{name} is a binary image file that cannot be shown: {cause}")
        })?;
        let content = vec![Part::text(format!("{name} is an image.")), Part::Image(image)];
        Ok(Output { content, ..Output::default() })
    }

    /// The listing, and the lines up to the first that had to be cut, counted from 0.
    fn numbered(&self, text: &str, cx: &Context) -> Result<(String, Range<usize>), String> {
        let text = &*cx.secrets.scrub(text);
        let cap = cx.limit.cap.saturating_sub(NOTE_BYTES);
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

fn page_range(pages: &Value) -> Option<RangeInclusive<u32>> {
    let text = pages.as_str().map_or_else(|| pages.to_string(), String::from);
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
}
