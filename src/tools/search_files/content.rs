//! Searching one file, as the text that `read_file` would show of it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use tokio_util::sync::CancellationToken;

use super::walk::Skip;
use super::{OutputMode, Search};
use crate::base::memory::{self, Reservation};
use crate::base::secrets::Secrets;
use crate::base::text;
use crate::tools::Context;
use crate::workspace::document::notebook::{self, Notebook};
use crate::workspace::document::pdf;
use crate::workspace::text::TextFile;

const MAX_LINE_BYTES: usize = 300;
/// A larger file is searched as it streams by, as UTF-8.
const MAX_DECODED_BYTES: u64 = 32 << 20;
/// A line longer than this is not worth the memory to search.
const MAX_HEAP_BYTES: usize = 64 << 20;
const SNIFF_BYTES: u64 = 8_000;
/// A cancel is noticed after each piece of this size, however slow the pattern is.
const PIECE_BYTES: usize = 16 << 10;
/// What each thread may spend on making a pattern faster. The library's own limit is a gigabyte.
const MAX_AUTOMATON_BYTES: usize = 16 << 20;
/// A thread keeps a buffer of this size from one file to the next.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Matches {
    pub count: usize,
    /// The matches and their context, as far as the report could show them.
    pub lines: Vec<Line>,
}

pub struct Line {
    pub number: u64,
    pub text: String,
    pub is_match: bool,
}

/// Searches files for one thread, which reuses its buffers from one file to the next.
pub struct Reader<'a> {
    search: &'a Search,
    cx: &'a Context,
    matcher: RegexMatcher,
    searcher: Searcher,
    bytes: Vec<u8>,
}

/// Reads its source in small pieces, and fails after a cancel.
struct Pieces<'a, R> {
    source: R,
    cancel: &'a CancellationToken,
}

struct Collector<'a> {
    search: &'a Search,
    secrets: &'a Secrets,
    matcher: &'a RegexMatcher,
    found: Matches,
}

pub fn matcher(pattern: &str, ignore_case: bool) -> Result<RegexMatcher, grep_regex::Error> {
    builder(ignore_case).build(pattern)
}

pub fn literal_matcher(text: &str, ignore_case: bool) -> Option<RegexMatcher> {
    builder(ignore_case).fixed_strings(true).build(text).ok()
}

fn builder(ignore_case: bool) -> RegexMatcherBuilder {
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).case_insensitive(ignore_case);
    builder.dfa_size_limit(MAX_AUTOMATON_BYTES);
    builder
}

impl<'a> Reader<'a> {
    pub fn new(search: &'a Search, matcher: &RegexMatcher, cx: &'a Context) -> Self {
        Self { search, cx, matcher: matcher.clone(), searcher: searcher(search), bytes: Vec::new() }
    }

    pub fn search(&mut self, path: &Path) -> Result<Matches, Skip> {
        let mut reservation = None;
        let found = self.read_and_search(path, &mut reservation);
        // Large buffers are freed before the reservation that covers them.
        if self.bytes.capacity() > KEPT_BYTES {
            self.bytes = Vec::new();
            self.searcher = searcher(self.search);
        }
        found
    }

    fn read_and_search(
        &mut self,
        path: &Path,
        reservation: &mut Option<Reservation<'static>>,
    ) -> Result<Matches, Skip> {
        let Self { search, cx, matcher, searcher, bytes } = self;
        let Context { secrets, cancel, .. } = cx;
        let matcher = &*matcher;
        let mut sink = Collector { search, secrets, matcher, found: Matches::default() };
        let mut file = File::open(path)?;
        bytes.clear();
        (&mut file).take(SNIFF_BYTES).read_to_end(bytes)?;
        let is_pdf = pdf::is_pdf(bytes);
        // Unpacking every PDF of a project would make each search slow.
        if is_pdf && path != search.root {
            return Err(Skip::Pdf);
        }
        if !is_pdf && bytes.contains(&0) && TextFile::decode(bytes.clone()).is_err() {
            return Err(Skip::Binary);
        }
        if bytes.len() as u64 == SNIFF_BYTES {
            let size = file.metadata()?.len();
            if size > MAX_DECODED_BYTES {
                let source = bytes.as_slice().chain(BufReader::with_capacity(KEPT_BYTES, file));
                searcher.search_reader(matcher, Pieces { source, cancel }, &mut sink)?;
                return Ok(sink.found);
            }
            // Decoding the file, or searching it if it is one long line, takes as much memory
            // again.
            *reservation =
                Some(memory::SEARCHING.wait_for(size * 2, cancel).ok_or(Skip::Unreadable)?);
            bytes.reserve(size as usize);
            file.take(MAX_DECODED_BYTES).read_to_end(bytes)?;
        }
        let is_plain = !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
        if !is_plain || is_pdf || notebook::is_named_so(path) {
            *bytes = decoded(std::mem::take(bytes), path, cx)?.into_bytes();
        }
        if bytes.len() <= PIECE_BYTES {
            searcher.search_slice(matcher, bytes, &mut sink)?;
        } else {
            searcher.search_reader(
                matcher,
                Pieces { source: bytes.as_slice(), cancel },
                &mut sink,
            )?;
        }
        Ok(sink.found)
    }
}

impl<R: Read> Read for Pieces<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            return Err(io::Error::other("the search was cancelled"));
        }
        let length = buffer.len().min(PIECE_BYTES);
        self.source.read(&mut buffer[..length])
    }
}

fn searcher(search: &Search) -> Searcher {
    SearcherBuilder::new()
        .before_context(search.context)
        .after_context(search.context)
        .heap_limit(Some(MAX_HEAP_BYTES))
        .build()
}

fn decoded(bytes: Vec<u8>, path: &Path, cx: &Context) -> Result<String, Skip> {
    if pdf::is_pdf(&bytes) {
        return pdf::text(&bytes, 1..=u32::MAX, &cx.cancel).map_err(|_| Skip::Unreadable);
    }
    let file = TextFile::decode(bytes).map_err(|_| Skip::Binary)?;
    if notebook::is_named_so(path)
        && let Some(notebook) = Notebook::parse(&file)
    {
        return Ok(notebook.view(|output| cx.secrets.scrub(output).into_owned()));
    }
    Ok(file.text().to_owned())
}

impl Collector<'_> {
    fn line(&self, number: Option<u64>, bytes: &[u8]) -> Option<Line> {
        if self.search.output_mode != OutputMode::Content || self.found.count > self.search.limit {
            return None;
        }
        // Secrets are masked before the line is cut, since an excerpt could hold half of one.
        let line = String::from_utf8_lossy(bytes);
        let line = self.secrets.scrub(line.trim_end());
        let at = self.matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
        Some(Line { number: number?, text: around(&line, at), is_match: false })
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let line = self.line(found.line_number(), found.bytes());
        self.found.lines.extend(line.map(|line| Line { is_match: true, ..line }));
        self.found.count += 1;
        Ok(self.search.output_mode != OutputMode::FilesOnly)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.found.lines.extend(self.line(context.line_number(), context.bytes()));
        Ok(true)
    }
}

/// The part of a long line that is near the offset `at`.
fn around(line: &str, at: usize) -> String {
    if line.len() <= MAX_LINE_BYTES {
        return line.to_owned();
    }
    let from = line.floor_char_boundary(at.saturating_sub(MAX_LINE_BYTES / 3));
    format!("…{}…", text::head(&line[from..], MAX_LINE_BYTES))
}
