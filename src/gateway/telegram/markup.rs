//! Markdown as Telegram messages. Styles travel beside the text, as entities, so no character in
//! the text can be taken for markup and a message can be cut anywhere.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use super::api::is_web;

/// The most UTF-16 units in a message. Telegram takes 4,096, which leaves room to add the answer to
/// a question.
const PAGE_UNITS: usize = 4_000;
/// The most entities in a message. Telegram shows 100, and counts among them the addresses that it
/// finds by itself.
const PAGE_ENTITIES: usize = 90;

/// The contents of one Telegram message.
#[derive(Clone, PartialEq)]
pub struct Page {
    pub text: String,
    pub entities: Vec<Value>,
}

#[derive(Clone, PartialEq)]
enum Style {
    Simple(&'static str),
    Link(String),
    Code,
    Block(String),
}

#[derive(Default)]
struct Document {
    text: String,
    spans: Vec<(Range<usize>, Style)>,
    /// The style of each open tag, if it has one.
    open: Vec<Option<Style>>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// An item's marker has been written, and nothing after it.
    is_at_marker: bool,
}

/// Divides `markdown` into messages. A text with nothing to show gives none.
pub fn pages(markdown: &str) -> Vec<Page> {
    let document = Document::new(markdown);
    let mut start = 0;
    let mut pages = Vec::new();
    while let Some(rest) = document.text.get(start..).filter(|rest| !rest.is_empty()) {
        let end = start + first_page(rest, document.room_for_entities(start)).len();
        pages.extend(document.page(start..end));
        start = end;
    }
    pages
}

/// Takes at most `max_bytes`, and ends at a line or a word where one ends in its second half.
fn first_page(text: &str, max_bytes: usize) -> &str {
    let mut units = 0;
    let overflow = text.char_indices().find(|(at, c)| {
        units += c.len_utf16();
        units > PAGE_UNITS || *at >= max_bytes
    });
    let Some((limit, _)) = overflow else {
        return text;
    };
    let fitting = &text[..limit];
    let after = |mark| Some(fitting.rfind(mark).filter(|at| *at > limit / 2)? + 1);
    &text[..after('\n').or_else(|| after(' ')).unwrap_or(limit)]
}

impl Document {
    fn new(markdown: &str) -> Self {
        let mut document = Self::default();
        let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
        let mut events = Parser::new_ext(markdown, options).into_offset_iter();
        while let Some((event, source)) = events.next() {
            match event {
                // Telegram has no tables, but their source lines up in a fixed font.
                Event::Start(Tag::Table(_)) => {
                    events.find(|(event, _)| matches!(event, Event::End(TagEnd::Table)));
                    document.new_block();
                    let table = markdown.get(source).unwrap_or_default();
                    document.write_as(Style::Block(String::new()), table);
                }
                Event::Start(tag) => document.start(tag),
                Event::End(tag) => document.end(tag),
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                    document.write(&text)
                }
                Event::Code(text) => document.write_as(Style::Code, &text),
                Event::SoftBreak | Event::HardBreak => document.write("\n"),
                Event::Rule => {
                    document.new_block();
                    document.write("———");
                }
                _ => {}
            }
        }
        document
    }

    fn start(&mut self, tag: Tag) {
        let is_block = matches!(
            tag,
            Tag::Paragraph
                | Tag::Heading { .. }
                | Tag::CodeBlock(_)
                | Tag::HtmlBlock
                | Tag::List(_)
        );
        if is_block {
            self.new_block();
        }
        let style = match tag {
            Tag::Heading { .. } | Tag::Strong => Some(Style::Simple("bold")),
            Tag::Emphasis | Tag::BlockQuote(_) => Some(Style::Simple("italic")),
            Tag::Strikethrough => Some(Style::Simple("strikethrough")),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let language = info.split_whitespace().next().unwrap_or_default();
                Some(Style::Block(language.into()))
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => Some(Style::Block(String::new())),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                Some(Style::Link(dest_url.into_string()))
            }
            Tag::List(first) => {
                self.lists.push(first);
                None
            }
            Tag::Item => {
                self.start_item();
                None
            }
            _ => None,
        };
        self.open.push(style);
    }

    fn end(&mut self, tag: TagEnd) {
        if matches!(tag, TagEnd::List(_)) {
            self.lists.pop();
        }
        if let Some(Some(Style::Link(target))) = self.open.pop() {
            // An address that could not become a link is still worth reading.
            let is_linked = match self.spans.last() {
                Some((span, Style::Link(_))) => span.end == self.text.len(),
                _ => false,
            };
            if !is_linked && !self.text.ends_with(&target) {
                self.write(&format!(" ({target})"));
            }
        }
    }

    fn start_item(&mut self) {
        self.break_lines(1);
        let indent = "    ".repeat(self.lists.len().clamp(1, 8) - 1);
        let marker = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}.", std::mem::replace(number, *number + 1)),
            _ => "•".into(),
        };
        self.text.push_str(&format!("{indent}{marker} "));
        self.is_at_marker = true;
    }

    fn new_block(&mut self) {
        if !self.is_at_marker {
            self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
        }
    }

    fn break_lines(&mut self, count: usize) {
        let present = self.text.len() - self.text.trim_end_matches('\n').len();
        if !self.text.is_empty() {
            let missing = count.saturating_sub(present);
            self.text.push_str(&"\n".repeat(missing));
        }
    }

    fn write_as(&mut self, style: Style, text: &str) {
        self.open.push(Some(style));
        self.write(text);
        self.open.pop();
    }

    fn write(&mut self, text: &str) {
        let start = self.text.len();
        let text = crate::base::text::harmless(text);
        self.text.push_str(&text);
        self.is_at_marker = false;
        for style in self.styles() {
            let recent = self.spans.iter_mut().rev();
            let mut adjoining = recent.take(4).filter(|(span, _)| span.end == start);
            match adjoining.find(|(_, same)| *same == style) {
                Some((span, _)) => span.end = self.text.len(),
                None => self.spans.push((start..self.text.len(), style)),
            }
        }
    }

    /// Telegram lets code combine with nothing, and a link with no other link.
    fn styles(&self) -> Vec<Style> {
        if let Some(Some(code @ (Style::Code | Style::Block(_)))) = self.open.last() {
            return vec![code.clone()];
        }
        let open = || self.open.iter().flatten();
        let simple = ["bold", "italic", "strikethrough"].map(Style::Simple);
        let simple = simple.into_iter().filter(|style| open().any(|open| open == style));
        let link = open().find(
            |style| matches!(style, Style::Link(url) if url.parse().is_ok_and(|url| is_web(&url))),
        );
        simple.chain(link.cloned()).collect()
    }

    /// How many bytes a page from `start` can take before it has too many entities. Few spans
    /// overlap, so that is never none.
    fn room_for_entities(&self, start: usize) -> usize {
        let mut spans = self.spans.iter().filter(|(span, _)| span.end > start);
        spans
            .nth(PAGE_ENTITIES)
            .map_or(usize::MAX, |(span, _)| span.start.saturating_sub(start).max(1))
    }

    fn page(&self, range: Range<usize>) -> Option<Page> {
        let whole = self.text.get(range.clone())?;
        let start = range.end - whole.trim_start_matches('\n').len();
        let text = whole.trim_start_matches('\n').trim_end();
        let units = |range| Some(self.text.get::<Range<usize>>(range)?.encode_utf16().count());
        let entities = self.spans.iter().filter_map(|(span, style)| {
            let from = span.start.max(start);
            let to = span.end.min(start + text.len());
            let length = units(from..to).filter(|length| *length > 0)?;
            let mut entity = match style {
                Style::Simple(kind) => json!({ "type": kind }),
                Style::Link(url) => json!({ "type": "text_link", "url": url }),
                Style::Code => json!({ "type": "code" }),
                Style::Block(language) if language.is_empty() => json!({ "type": "pre" }),
                Style::Block(language) => json!({ "type": "pre", "language": language }),
            };
            let fields = entity.as_object_mut()?;
            fields.insert("offset".into(), units(start..from)?.into());
            fields.insert("length".into(), length.into());
            Some(entity)
        });
        (!text.is_empty()).then(|| Page { text: text.into(), entities: entities.collect() })
    }
}
