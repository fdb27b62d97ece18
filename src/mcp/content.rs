//! Turns the result of `tools/call` into what a model can read. It works on plain JSON, so that one
//! odd block does not cost the rest.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::message::{Image, Part, text_of};

pub fn parts(result: &Value) -> Result<Vec<Part>, String> {
    let blocks = match &result["content"] {
        Value::Array(blocks) => blocks.as_slice(),
        Value::Null => &[],
        block => std::slice::from_ref(block),
    };
    let mut parts: Vec<_> = blocks.iter().map(part).collect();
    parts.retain(|part| part.as_text().is_none_or(|text| !text.trim().is_empty()));
    // Servers should repeat structured content as text, but some send only a summary there.
    if let Some(data) = data_of(result)
        && !parts.iter().any(|part| repeats(part, data))
    {
        parts.push(Part::text(data.to_string()));
    }
    if result["isError"] == true {
        let reason = text_of(&parts);
        if reason.is_empty() {
            return Err("The tool failed and gave no reason.".into());
        }
        return Err(reason);
    }
    if parts.is_empty() {
        parts.push(Part::text("The tool returned nothing."));
    }
    Ok(parts)
}

/// The structured content, or the whole of a result that follows no version of the protocol.
fn data_of(result: &Value) -> Option<&Value> {
    const KNOWN: [&str; 5] = ["content", "structuredContent", "isError", "resultType", "_meta"];
    let follows_protocol = result.as_object().is_some_and(|fields| {
        fields.contains_key("content") || fields.keys().all(|key| KNOWN.contains(&key.as_str()))
    });
    let data = if follows_protocol { &result["structuredContent"] } else { result };
    (!data.is_null()).then_some(data)
}

/// Whether `part` holds `data`, or the one value that an SDK wrapped to make an object of it.
fn repeats(part: &Part, data: &Value) -> bool {
    let Some(text) = part.as_text() else {
        return false;
    };
    let parsed = serde_json::from_str::<Value>(text).ok();
    let is_held = |value: &Value| value == text || Some(value) == parsed.as_ref();
    match data.as_object() {
        Some(fields) if fields.len() == 1 => is_held(data) || fields.values().any(is_held),
        _ => is_held(data),
    }
}

fn part(block: &Value) -> Part {
    let field = |key: &str| block[key].as_str();
    if let Some(text) = block.as_str().or(field("text")) {
        return Part::text(text);
    }
    match (field("type"), field("data")) {
        (Some("image"), Some(data)) => image(field("mimeType").unwrap_or("image/png"), data),
        (Some(kind), Some(data)) => left_out(field("mimeType").unwrap_or(kind), data),
        (Some("resource"), _) if block["resource"].is_object() => resource(&block["resource"]),
        (Some("resource_link"), _) => {
            let facts = ["uri", "name", "mimeType", "description"];
            let facts: Vec<_> = facts.into_iter().filter_map(field).collect();
            Part::text(format!("[Link: {}]", facts.join(", ")))
        }
        _ => Part::text(block.to_string()),
    }
}

fn resource(resource: &Value) -> Part {
    let field = |key: &str| resource[key].as_str();
    let uri = field("uri").unwrap_or("without a URI");
    let mime_type = field("mimeType").unwrap_or("binary");
    let blob = field("blob").unwrap_or_default();
    let decoded = || {
        let text = String::from_utf8(BASE64_STANDARD.decode(blob).ok()?).ok()?;
        (!text.contains('\0')).then_some(text)
    };
    match field("text").map(str::to_owned).or_else(decoded) {
        Some(text) => Part::text(format!("[Resource {uri}]\n{text}")),
        None if mime_type.starts_with("image/") => image(mime_type, blob),
        None => left_out(&format!("{mime_type} ({uri})"), blob),
    }
}

fn image(mime_type: &str, data: &str) -> Part {
    // Some servers send a whole data URL, or base64 in lines.
    let data = data.split_once(";base64,").map_or(data, |(_, data)| data);
    Part::Image(Image {
        mime_type: mime_type.to_owned(),
        data: data.split_ascii_whitespace().collect(),
    })
}

fn left_out(what: &str, base64: &str) -> Part {
    let bytes = base64.trim_end_matches('=').len() * 3 / 4;
    Part::text(format!("[{bytes} bytes of {what} cannot be shown]"))
}
