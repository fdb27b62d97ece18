//! Jupyter notebooks as cells. A patch rewrites the source of the cells that it changes, and no other
//! byte of the file.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::base::text;
use crate::workspace::text::TextFile;

const MAX_OUTPUT_BYTES: usize = 800;
/// A line of new text that starts another cell, and that cell's type.
const NEW_CELLS: [(&str, &str); 2] = [("[cell: code]", "code"), ("[cell: markdown]", "markdown")];

pub struct Notebook<'a> {
    file: &'a TextFile,
    cells: Vec<Cell<'a>>,
}

struct Cell<'a> {
    /// The cell's JSON and that of its source, as slices of the file's text.
    json: &'a str,
    source_json: &'a str,
    fields: Value,
    source: TextFile,
}

#[derive(Deserialize)]
struct CellList<'a> {
    #[serde(borrow)]
    cells: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct CellSource<'a> {
    #[serde(borrow)]
    source: &'a RawValue,
}

pub fn is_named_so(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ipynb")
}

impl<'a> Notebook<'a> {
    /// `None` if it is broken or has no cells, in which case it is best shown as the JSON that it is.
    pub fn parse(file: &'a TextFile) -> Option<Self> {
        let CellList { cells } = serde_json::from_str(file.text()).ok()?;
        let cells = cells.into_iter().map(|cell| {
            let json = cell.get();
            let CellSource { source } = serde_json::from_str(json).ok()?;
            let fields: Value = serde_json::from_str(json).ok()?;
            let text = TextFile::from_text(joined(&fields["source"]));
            Some(Cell { json, source_json: source.get(), fields, source: text })
        });
        let cells = cells.collect::<Option<Vec<_>>>()?;
        (!cells.is_empty()).then_some(Self { file, cells })
    }

    /// Each cell under a heading. Outputs are cut short, so `mask` is applied to them first.
    pub fn view(&self, mask: impl Fn(&str) -> String) -> String {
        let mut lines = Vec::new();
        for (number, cell) in (1..).zip(&self.cells) {
            let kind = cell.fields["cell_type"].as_str().unwrap_or("raw");
            lines.push(format!("[cell {number}: {kind}]"));
            lines.push(cell.source.text().trim_end_matches('\n').to_owned());
            let outputs = cell.fields["outputs"].as_array().into_iter().flatten();
            let output = Vec::from_iter(outputs.map(output_text)).join("\n");
            if !output.is_empty() {
                lines.push(format!("[output]\n{}", text::clip(&mask(&output), MAX_OUTPUT_BYTES)));
            }
        }
        lines.join("\n")
    }

    /// Replaces `old` in the one cell that has it. Returns the file, and that cell's number.
    pub fn patch(&self, old: &str, new: &str) -> Result<(TextFile, usize), String> {
        // A heading that is quoted with the text picks the cell.
        let (heading, old_text) = old.split_once('\n').unwrap_or((old, ""));
        let (wanted, old, new) = match heading_number(heading) {
            Some(number) => {
                let new = new.strip_prefix(heading).unwrap_or(new);
                (Some(number), old_text, new.strip_prefix('\n').unwrap_or(new))
            }
            None => (None, old, new),
        };
        let candidates =
            (1..).zip(&self.cells).filter(|(number, _)| wanted.is_none_or(|it| it == *number));
        let mut holders =
            Vec::from_iter(candidates.clone().filter(|(_, cell)| cell.source.text().contains(old)));
        if holders.is_empty() {
            holders.extend(candidates.filter(|(_, cell)| cell.patched(old, new).is_ok()));
        }
        match holders[..] {
            [(number, cell)] => {
                Ok((self.with_sources(vec![(cell, cell.patched(old, new)?)])?, number))
            }
            [] => Err("the text to replace was not found in any one cell; quote the source of a \
                       single cell, without its output"
                .into()),
            _ => {
                let numbers = Vec::from_iter(holders.iter().map(|(number, _)| number.to_string()));
                Err(format!(
                    "the text to replace is in cells {}; quote more of it, or put the cell's \
                     heading line before it",
                    text::one_line(&numbers.join(", "), 80)
                ))
            }
        }
    }

    /// Replaces `old` wherever a cell has it. Returns the file, and the number of cells changed.
    pub fn patch_all(&self, old: &str, new: &str) -> Result<(TextFile, usize), String> {
        let holders = self.cells.iter().filter(|cell| cell.source.text().contains(old));
        let changes =
            Vec::from_iter(holders.map(|cell| (cell, cell.source.text().replace(old, new))));
        if old.is_empty() || changes.is_empty() {
            return Err("the text to replace was not found in any cell".into());
        }
        let count = changes.len();
        Ok((self.with_sources(changes)?, count))
    }

    /// `changes` are in the order of their cells.
    fn with_sources(&self, changes: Vec<(&Cell, String)>) -> Result<TextFile, String> {
        let mut text = self.file.text().to_owned();
        // Going backwards keeps the places of earlier cells true.
        for (cell, source) in changes.into_iter().rev() {
            let (own, added) = split_cells(&source);
            let span = self.span(cell.json);
            if own.trim().is_empty() && added.is_empty() {
                text.replace_range(with_comma(&text, span), "");
                continue;
            }
            let indent = indent_at(&text, span.start).to_owned();
            let added = added.iter().map(|(kind, source)| cell.sibling(kind, source, &indent));
            text.insert_str(span.end, &String::from_iter(added));
            let span = self.span(cell.source_json);
            let source = if cell.source_json.starts_with('"') {
                json!(own).to_string()
            } else {
                indented(&source_lines(own), indent_at(&text, span.start))
            };
            text.replace_range(span, &source);
        }
        self.file.rewrite(&text)
    }

    fn span(&self, slice: &str) -> Range<usize> {
        let start = slice.as_ptr().addr() - self.file.text().as_ptr().addr();
        start..start + slice.len()
    }
}

impl Cell<'_> {
    fn patched(&self, old: &str, new: &str) -> Result<String, String> {
        if old.is_empty() && self.source.text().is_empty() {
            return Ok(new.to_owned());
        }
        // The view ends each cell with a line break, which its source seldom has.
        let (old, new) = match old.strip_suffix('\n') {
            Some(bare) if !self.source.text().contains(old) => {
                (bare, new.strip_suffix('\n').unwrap_or(new))
            }
            _ => (old, new),
        };
        Ok(self.source.patch(old, new, false)?.file.text().to_owned())
    }

    /// The JSON of a new cell, to go straight after this one's.
    fn sibling(&self, kind: &str, source: &str, indent: &str) -> String {
        let mut cell = json!({ "cell_type": kind, "metadata": {}, "source": source_lines(source) });
        if kind == "code" {
            cell["execution_count"] = Value::Null;
            cell["outputs"] = json!([]);
        }
        // Older versions of the format forbid an id.
        if self.fields.get("id").is_some() {
            cell["id"] = json!(text::head(&uuid::Uuid::new_v4().simple().to_string(), 8));
        }
        cell.sort_all_objects();
        format!(",\n{indent}{}", indented(&cell, indent))
    }
}

fn heading_number(line: &str) -> Option<usize> {
    line.strip_prefix("[cell ")?.strip_suffix(']')?.split_once(':')?.0.parse().ok()
}

/// A cell's own text, and the type and text of each cell that a heading in it starts.
fn split_cells(source: &str) -> (&str, Vec<(&'static str, &str)>) {
    let mut added = Vec::new();
    let mut end = source.len();
    let mut start = source.len();
    for line in source.split_inclusive('\n').rev() {
        start -= line.len();
        if let Some((_, kind)) = NEW_CELLS.iter().find(|(heading, _)| line.trim_end() == *heading) {
            added.push((*kind, source[start + line.len()..end].trim_end_matches('\n')));
            end = start;
        }
    }
    added.reverse();
    let own = if added.is_empty() { source } else { source[..end].trim_end_matches('\n') };
    (own, added)
}

/// The span of a list's item, with the comma that parts it from a neighbour.
fn with_comma(text: &str, item: Range<usize>) -> Range<usize> {
    if let Some(before) = text[..item.start].trim_end().strip_suffix(',') {
        return before.len()..item.end;
    }
    match text[item.end..].trim_start().strip_prefix(',') {
        Some(after) => item.start..text.len() - after.trim_start().len(),
        None => item,
    }
}

fn source_lines(source: &str) -> Value {
    Value::from_iter(source.split_inclusive('\n'))
}

/// The white space that starts the line in which `offset` lies.
fn indent_at(text: &str, offset: usize) -> &str {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

/// JSON as Jupyter writes it, with one space for each level.
fn indented(value: &Value, indent: &str) -> String {
    let pretty = format!("{value:#}");
    let lines = pretty.lines().map(|line| &line[(line.len() - line.trim_start().len()) / 2..]);
    Vec::from_iter(lines).join(&format!("\n{indent}"))
}

/// The format allows a text to be one string or a list of them.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => text.as_str().unwrap_or_default().to_owned(),
    }
}

fn output_text(output: &Value) -> String {
    let mut text = joined(&output["text"]) + &joined(&output["data"]["text/plain"]);
    if let (Some(name), Some(message)) = (output["ename"].as_str(), output["evalue"].as_str()) {
        text += &format!("{name}: {message}");
    }
    let kinds = output["data"].as_object().into_iter().flat_map(|data| data.keys());
    for kind in kinds.filter(|kind| *kind != "text/plain") {
        text += &format!(" [{kind} left out]");
    }
    anstream::adapter::strip_str(text.trim()).to_string()
}
