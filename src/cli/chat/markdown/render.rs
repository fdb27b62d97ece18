//! Turns the Markdown parser's events into pieces, and finds how many of them are final.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::table::Table;
use super::{Body, Piece};
use crate::cli::chat::line::{Line, Style};

/// An unfinished line of this many bytes has shown what kind of block it starts.
const TELLING_LENGTH: usize = 40;

/// A list item or a quotation.
struct Container {
    /// What stands before its first line, until that is written.
    marker: Option<Line>,
    margin: Line,
}

/// The last place from which the source can be parsed with nothing, or little, before it.
#[derive(Clone, Default)]
pub struct Restart {
    pub offset: usize,
    /// The index of the first piece from there on.
    pub piece: usize,
    /// Within a code block, the line that opens it, which must stay.
    pub fence: Range<usize>,
    /// Within a numbered list, the number that the item there is shown with.
    pub number: Option<u64>,
}

#[derive(Default)]
pub struct Renderer {
    has_colour: bool,
    pub pieces: Vec<Piece>,
    /// How many pieces no later text can change.
    pub settled: usize,
    pub restart: Restart,
    /// The number of the first item, if the source starts in the middle of a list.
    first_number: Option<u64>,
    /// The line that opened the code block at hand, unless that is inside another block.
    fence: Option<Range<usize>>,
    /// The last block has a sign that later text could turn into markup.
    pub has_open_markup: bool,
    /// How many tags of any kind enclose the event at hand.
    depth: isize,
    /// How many emphases and links enclose the event at hand.
    spans: usize,
    line: Line,
    styles: Vec<Style>,
    containers: Vec<Container>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The address of each open link, and its text so far.
    links: Vec<(String, String)>,
    table: Option<Table>,
    in_code: bool,
    in_diff: bool,
    wants_gap: bool,
}

impl Renderer {
    pub fn render(source: &str, first_number: Option<u64>, has_colour: bool) -> Self {
        // A sign at the very end may close something now, and no longer with the next character.
        let ends_in_sign = source.ends_with(['`', '*', '_', '~']);
        let mut renderer =
            Self { has_colour, first_number, has_open_markup: ends_in_sign, ..Self::default() };
        renderer.restart.number = first_number;
        // What an unfinished line means may yet change.
        let whole_lines = line_start(source, source.len());
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        // The end of the last outermost block.
        let mut covered = 0;
        for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
            if renderer.depth == 0 {
                renderer.link_definitions(source.get(covered..range.start));
                covered = range.end;
            }
            if starts_block(&event) {
                renderer.end_block();
                if range.start < whole_lines || source.len() - range.start > TELLING_LENGTH {
                    renderer.settled = renderer.pieces.len();
                    renderer.has_open_markup = ends_in_sign;
                    renderer.restart_at_block(&event, source, range.start);
                }
                renderer.fence = renderer.outer_fence(&event, source, range.start);
            }
            renderer.take(event, source, range);
        }
        renderer.link_definitions(source.get(covered..));
        renderer
    }

    fn end_block(&mut self) {
        self.end_line();
        if std::mem::take(&mut self.wants_gap) {
            self.gap();
        }
    }

    /// Lets the next parse begin at this block, if it is an outermost block or an item of one.
    fn restart_at_block(&mut self, event: &Event, source: &str, start: usize) {
        let is_outer_item = self.depth == 1 && *event == Event::Start(Tag::Item);
        if self.depth > 0 && !is_outer_item {
            return;
        }
        self.restart = Restart {
            offset: line_start(source, start),
            piece: self.pieces.len(),
            fence: 0..0,
            number: if is_outer_item { self.lists.last().copied().flatten() } else { None },
        };
    }

    /// The bytes of the opening line, if `event` starts a fenced block that no other encloses.
    fn outer_fence(&self, event: &Event, source: &str, start: usize) -> Option<Range<usize>> {
        let is_fence = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
        if !is_fence || self.depth > 0 {
            return None;
        }
        let length = first_line_length(source.get(start..)?)?;
        Some(line_start(source, start)..start + length)
    }

    /// Handles an event, together with all that depends on its place in `source`.
    fn take(&mut self, event: Event, source: &str, range: Range<usize>) {
        self.depth += isize::from(matches!(event, Event::Start(_)));
        self.depth -= isize::from(matches!(event, Event::End(_)));
        let before = source.get(..range.start).unwrap_or_default();
        // An underlined heading gets no mark, since its text may be printed already.
        let is_one_line =
            || source.get(range.clone()).is_some_and(|text| text.lines().count() == 1);
        match &event {
            Event::Text(text) => self.has_open_markup |= may_open_markup(before, text),
            Event::Start(Tag::Heading { level, .. }) if !self.has_colour && is_one_line() => {
                self.write(Style::PLAIN, &format!("{} ", "#".repeat(*level as usize)))
            }
            _ => {}
        }
        let is_code = self.in_code && matches!(event, Event::Text(_));
        self.handle(event);
        if is_code && let Some(fence) = self.fence.clone() {
            let offset = line_start(source, range.end);
            self.restart = Restart { offset, piece: self.pieces.len(), fence, number: None };
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) if self.in_code => self.code(&text),
            Event::InlineHtml(html) if matches!(&*html, "<br>" | "<br/>" | "<br />") => {
                self.write(Style::PLAIN, " ")
            }
            Event::Text(text) | Event::InlineHtml(text) => self.write(Style::PLAIN, &text),
            Event::Html(html) => html.lines().for_each(|line| self.whole_line(line)),
            Event::Code(code) if self.has_colour => self.write(Style::CODE, &code),
            Event::Code(code) => self.write(Style::PLAIN, &format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak => {
                self.end_line();
                // A code span that opens further on may yet swallow the end of an enclosing span.
                if !self.has_open_markup && self.spans == 0 {
                    self.settled = self.pieces.len();
                }
            }
            Event::TaskListMarker(is_done) => {
                self.write(Style::PLAIN, if is_done { "[x] " } else { "[ ] " })
            }
            Event::Rule => {
                self.add(Body::Rule);
                self.wants_gap = true;
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn code(&mut self, text: &str) {
        for part in text.split_inclusive('\n') {
            let style = match part.chars().next() {
                _ if !self.in_diff => Style::CODE,
                Some('+') => Style::GOOD,
                Some('-') => Style::BAD,
                _ => Style::FAINT,
            };
            self.line.push(style, part.trim_end_matches(['\r', '\n']));
            if part.ends_with('\n') {
                let line = std::mem::take(&mut self.line);
                self.add(Body::Code(line));
                self.settled = self.pieces.len();
            }
        }
    }

    fn start(&mut self, tag: Tag) {
        let mut style = Style::PLAIN;
        self.spans += usize::from(is_span(tag.to_end()));
        match tag {
            Tag::Heading { level, .. } => {
                style = match level {
                    HeadingLevel::H1 | HeadingLevel::H2 => Style::BOLD.and(Style::ACCENT),
                    _ => Style::BOLD,
                };
            }
            Tag::BlockQuote(_) => self
                .containers
                .push(Container { marker: None, margin: Line::new(Style::FAINT, "│ ") }),
            Tag::CodeBlock(kind) => {
                self.in_code = true;
                self.in_diff = kind == CodeBlockKind::Fenced("diff".into());
            }
            Tag::List(first) => {
                let number = self.first_number.take().or(first);
                self.lists.push(number);
            }
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "- ".into(),
                };
                self.containers.push(Container {
                    margin: Line::spaces(marker.len()),
                    marker: Some(Line::new(Style::FAINT, &marker)),
                });
            }
            Tag::Table(alignments) => self.table = Some(Table { alignments, rows: Vec::new() }),
            Tag::TableHead | Tag::TableRow => {
                if tag == Tag::TableHead {
                    style = Style::BOLD;
                }
                if let Some(table) = &mut self.table {
                    table.rows.push(Vec::new());
                }
            }
            Tag::Emphasis => style = Style::ITALIC,
            Tag::Strong => style = Style::BOLD,
            Tag::Strikethrough => {
                self.mark_struck();
                style = Style::STRUCK;
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.to_string(), String::new()));
                style = Style::UNDERLINED;
            }
            _ => {}
        }
        self.styles.push(style.and(self.style()));
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        self.spans -= usize::from(is_span(tag));
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock | TagEnd::CodeBlock => {
                self.end_line();
                self.in_code = false;
                self.wants_gap = true;
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                if matches!(self.containers.last(), Some(last) if last.marker.is_some()) {
                    self.add(Body::Blank);
                }
                self.containers.pop();
                self.wants_gap = tag != TagEnd::Item;
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.wants_gap = true;
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|table| table.rows.last_mut()) {
                    row.push(std::mem::take(&mut self.line));
                }
            }
            TagEnd::Table => {
                if let Some(table) = self.table.take() {
                    self.add(Body::Table(table));
                }
                self.wants_gap = true;
            }
            TagEnd::Strikethrough => self.mark_struck(),
            TagEnd::Link | TagEnd::Image => {
                if let Some((address, text)) = self.links.pop()
                    && address != text
                {
                    self.write(Style::FAINT, &format!(" ({address})"));
                }
            }
            _ => {}
        }
    }

    /// Without styles, struck text must still be told from the rest.
    fn mark_struck(&mut self) {
        if !self.has_colour {
            self.write(Style::PLAIN, "~~");
        }
    }

    /// Shows the link definitions between two blocks. The parser swallows them, and the links that
    /// use them are often printed already, so their addresses would be lost.
    fn link_definitions(&mut self, between_blocks: Option<&str>) {
        let text = between_blocks.unwrap_or_default().trim();
        if !text.is_empty() {
            if self.wants_gap {
                self.gap();
            }
            text.lines().for_each(|line| self.whole_line(line));
            self.wants_gap = true;
            self.has_open_markup = true;
        }
    }

    /// A list has no gaps: a late item can make it loose, which would move lines already printed.
    fn gap(&mut self) {
        if self.lists.is_empty() {
            self.add(Body::Blank);
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, style: Style, text: &str) {
        if let Some((_, so_far)) = self.links.last_mut() {
            so_far.push_str(text);
        }
        self.line.push(style.and(self.style()), text);
    }

    fn whole_line(&mut self, text: &str) {
        self.write(Style::PLAIN, text);
        self.end_line();
    }

    fn end_line(&mut self) {
        match std::mem::take(&mut self.line) {
            line if line.is_empty() => {}
            line if self.in_code => self.add(Body::Code(line)),
            line => self.add(Body::Prose(line)),
        }
    }

    fn add(&mut self, body: Body) {
        let mut piece = Piece { body, ..Piece::default() };
        for Container { marker, margin } in &mut self.containers {
            let first = marker.take().unwrap_or_else(|| margin.clone());
            piece.first_margin = piece.first_margin.then(&first);
            piece.margin = piece.margin.then(margin);
        }
        self.pieces.push(piece);
    }
}

/// The offset at which the line that holds `offset` starts.
fn line_start(source: &str, offset: usize) -> usize {
    let before = source.get(..offset).unwrap_or_default();
    before.rfind('\n').map_or(0, |newline| newline + 1)
}

/// The length of the first line with its newline. Returns `None` if the line is unfinished, or if
/// a lone carriage return ends it earlier for the parser than for [`line_start`].
fn first_line_length(text: &str) -> Option<usize> {
    let (line, _) = text.split_once('\n')?;
    (!line.trim_end().contains('\r')).then_some(line.len() + 1)
}

/// Whether `text` has a sign that could start markup. An underscore within a word starts none.
fn may_open_markup(before: &str, text: &str) -> bool {
    let previous = std::iter::once(before.chars().next_back().unwrap_or(' ')).chain(text.chars());
    previous.zip(text.chars()).any(|(previous, sign)| match sign {
        '_' => !previous.is_alphanumeric(),
        _ => "*`~[<|".contains(sign),
    })
}

fn is_span(tag: TagEnd) -> bool {
    use TagEnd::{Emphasis, Image, Link, Strikethrough, Strong};
    matches!(tag, Emphasis | Strong | Strikethrough | Link | Image)
}

fn starts_block(event: &Event) -> bool {
    matches!(
        event,
        Event::Rule
            | Event::Start(
                Tag::Paragraph
                    | Tag::Heading { .. }
                    | Tag::BlockQuote(_)
                    | Tag::CodeBlock(_)
                    | Tag::HtmlBlock
                    | Tag::List(_)
                    | Tag::Item
                    | Tag::Table(_)
            )
    )
}
