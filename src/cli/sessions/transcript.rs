//! A session for people to read: in brief on a terminal, or whole in Markdown.

use std::collections::HashMap;

use pulldown_cmark::{Event, Parser};

use crate::base::text;
use crate::cli::console::{Palette, Tone, harmless};
use crate::message::{Block, ToolCall, ToolResult, text_of};
use crate::store::{ListedSession, Record};

const COMPACTED: &str = "The conversation was compacted here.";
const REFUSED: &str = "The model refused this turn.";

pub fn brief(records: &[Record], palette: Palette) -> String {
    let prompt = |shown: &[Block]| {
        let quoted = format!("\n> {}", typed(shown).replace('\n', "\n> "));
        palette.paint(Tone::Strong, &quoted)
    };
    let mut lines = Vec::new();
    for record in records {
        match record {
            Record::User(user) if !user.shown.is_empty() => lines.push(prompt(&user.shown)),
            Record::SlashCommand { shown, reply } => {
                lines.extend([prompt(shown), harmless(reply.trim())])
            }
            Record::Assistant { message, .. } => lines.push(harmless(message.content.trim())),
            Record::Tool(tool) => {
                let title = tool.call.summary(120);
                lines.push(if tool.result.is_error {
                    palette.paint(Tone::Bad, &format!("  · {title} (failed)"))
                } else {
                    palette.paint(Tone::Faint, &format!("  · {title}"))
                });
            }
            Record::Summarised { .. } => lines.push(palette.paint(Tone::Faint, COMPACTED)),
            Record::Refused { .. } => lines.push(palette.paint(Tone::Warning, REFUSED)),
            _ => {}
        }
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

pub fn markdown(listing: &ListedSession, records: &[Record]) -> String {
    let mut blocks = vec![
        format!("# {}", super::title(listing)),
        format!(
            "Session {} in {}, last active {:.0}.",
            text::code(&listing.id),
            text::code(&super::folder(listing)),
            super::updated(listing)
        ),
    ];
    let results: HashMap<_, _> = records
        .iter()
        .filter_map(|record| match record {
            Record::Tool(tool) => Some((&tool.result.tool_call_id, &tool.result)),
            _ => None,
        })
        .collect();
    let mut is_answering = false;
    for record in records {
        match record {
            Record::User(user) if !user.shown.is_empty() => {
                is_answering = false;
                blocks.extend(["## User".into(), closed(&typed(&user.shown))]);
                blocks.extend(user.shown.iter().filter_map(|block| match block {
                    Block::Resource { text, .. } => Some(text::fenced("", text)),
                    _ => None,
                }));
            }
            Record::SlashCommand { shown, reply } => {
                is_answering = false;
                blocks.extend(["## Command".into(), text::code(&typed(shown)), closed(reply)]);
            }
            Record::Assistant { message, .. } => {
                if !is_answering {
                    blocks.push("## Assistant".into());
                }
                is_answering = true;
                blocks.extend([quoted(&message.reasoning), closed(&message.content)]);
                for call in &message.tool_calls {
                    blocks.extend(call_blocks(call, results.get(&call.id).copied()));
                }
            }
            Record::Summarised { summary, .. } => {
                blocks.extend([format!("*{COMPACTED}*"), quoted(summary)])
            }
            Record::Refused { .. } => blocks.push(format!("*{REFUSED}*")),
            _ => {}
        }
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

fn call_blocks(call: &ToolCall, result: Option<&ToolResult>) -> Vec<String> {
    let outcome = match result {
        Some(result) if result.is_error => " (failed)",
        Some(_) => "",
        None => " (no result)",
    };
    let heading = format!("### Tool {}{outcome}", text::code(&call.name));
    let mut blocks = vec![heading, text::fenced("json", &call.arguments)];
    if let Some(result) = result {
        blocks.push(text::fenced("", &text_of(&result.content)));
    }
    blocks
}

/// What the user typed, and a line for each attachment.
fn typed(shown: &[Block]) -> String {
    let pieces = shown.iter().map(|block| match block {
        Block::Text { text } => text.trim().to_owned(),
        Block::Image(_) => "[image]".into(),
        Block::Link { uri, .. } | Block::Resource { uri, .. } => {
            format!("[{}]", text::one_line(uri, 300))
        }
    });
    pieces.collect::<Vec<_>>().join("\n")
}

fn quoted(text: &str) -> String {
    let lines = text.trim().lines().map(|line| format!("> {line}"));
    lines.collect::<Vec<_>>().join("\n")
}

/// Fences `markdown` if it leaves a block open, as an interrupted reply may. That block would
/// swallow the rest of the document.
fn closed(markdown: &str) -> String {
    let markdown = markdown.trim();
    let probe = format!("{markdown}\n\n---");
    match Parser::new(&probe).last() {
        Some(Event::Rule) => markdown.to_owned(),
        _ => text::fenced("", markdown),
    }
}
