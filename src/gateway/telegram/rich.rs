//! Rich messages, which have blocks in place of a text, as Markdown. A kind of block or of style
//! that Telegram adds later still gives its words.

use serde_json::Value;

use crate::base::text::{code, fenced};

pub fn markdown(message: &Value) -> String {
    blocks(&message["blocks"], "\n\n")
}

/// The blocks that hold a photo or a document, however deep they lie.
pub fn files(parent: &Value) -> Vec<&Value> {
    if parent.get("photo").or(parent.get("document")).is_some() {
        return vec![parent];
    }
    list(&parent["blocks"]).chain(list(&parent["items"])).flat_map(files).collect()
}

fn blocks(blocks: &Value, separator: &str) -> String {
    join(list(blocks).map(block), separator)
}

fn block(block: &Value) -> String {
    let text = words(&block["text"]);
    let body = match block["type"].as_str().unwrap_or_default() {
        "heading" => {
            let level = block["size"].as_u64().unwrap_or(1).clamp(1, 6);
            format!("{} {text}", "#".repeat(level as usize))
        }
        "pre" => fenced(block["language"].as_str().unwrap_or_default(), &text),
        "divider" => "---".into(),
        "mathematical_expression" => words(&block["expression"]),
        "list" => join(list(&block["items"]).map(item), "\n"),
        "table" => table(&block["cells"]),
        "blockquote" => quoted(&blocks(&block["blocks"], "\n\n")),
        "expandable_blockquote" | "pullquote" => quoted(&text),
        kind @ ("animation" | "audio" | "video" | "voice_note" | "map") => {
            format!("[{kind}, which cannot be read]")
        }
        _ => join([words(&block["summary"]), text, blocks(&block["blocks"], "\n\n")], "\n\n"),
    };
    join([body, words(&block["caption"]), words(&block["credit"])], "\n")
}

fn item(item: &Value) -> String {
    let marker = match item["label"].as_str() {
        Some(label) if label.contains(char::is_alphanumeric) => label,
        _ => "-",
    };
    let tick = match (item["has_checkbox"] == true, item["is_checked"] == true) {
        (false, _) => "",
        (true, false) => "[ ] ",
        (true, true) => "[x] ",
    };
    format!("{marker} {tick}{}", blocks(&item["blocks"], "\n").replace('\n', "\n   "))
}

fn table(rows: &Value) -> String {
    let cell = |cell| words(cell).replace('|', "\\|").replace('\n', " ");
    let row = |row| format!("| {} |", Vec::from_iter(list(row).map(cell)).join(" | "));
    let mut lines = Vec::from_iter(list(rows).map(row));
    if !lines.is_empty() {
        lines.insert(1, "|---".repeat(list(&rows[0]).count()) + "|");
    }
    lines.join("\n")
}

fn quoted(text: &str) -> String {
    format!("> {}", text.replace('\n', "\n> "))
}

/// Styled text as Markdown. Only the styles that change its meaning are kept.
fn words(text: &Value) -> String {
    match text {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(words).collect(),
        Value::Object(fields) => {
            let keys = ["text", "alternative_text", "expression", "button"];
            let inner = keys.iter().find_map(|key| fields.get(*key)).map(words).unwrap_or_default();
            match (text["type"].as_str(), text["url"].as_str()) {
                (Some("code"), _) => code(&inner),
                (Some("strikethrough"), _) => format!("~~{inner}~~"),
                (_, Some(url)) if url != inner => format!("[{inner}]({url})"),
                _ => inner,
            }
        }
        _ => String::new(),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(separator)
}
