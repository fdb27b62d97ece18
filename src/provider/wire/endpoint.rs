//! Where a request goes, and the headers that let it in.

use crate::config::ApiMode;
use crate::config::presets::{AuthStyle, Quirks};

/// The URL that generates replies.
pub fn url(mode: ApiMode, base_url: &str) -> String {
    api_url(mode, base_url, route(mode))
}

/// The URL of `path` in the API. The base may have or lack `/v1`, and keeps its query.
pub fn api_url(mode: ApiMode, base_url: &str, path: &str) -> String {
    let base_url = base_url.trim();
    let (base, query) = base_url.split_at(base_url.find('?').unwrap_or(base_url.len()));
    let base = base.trim_end_matches('/');
    let pasted_whole = base.strip_suffix(route(mode)).and_then(|base| base.strip_suffix('/'));
    let base = pasted_whole.unwrap_or(base);
    let address = base.split_once("://").map_or(base, |(_, rest)| rest);
    let (host, base_path) = address.split_once('/').unwrap_or((address, ""));
    let version = match mode {
        _ if pasted_whole.is_some() || base.ends_with("/v1") => "",
        ApiMode::AnthropicMessages => "/v1",
        _ if base_path.is_empty() && host.ends_with(".azure.com") => "/openai/v1",
        _ if base_path.is_empty() => "/v1",
        // Groq, Azure and OpenRouter put the version after these; Gemini puts it before.
        _ if matches!(base_path, "openai" | "api") && query.is_empty() => "/v1",
        _ => "",
    };
    format!("{base}{version}/{}{query}", path.trim_start_matches('/'))
}

/// The authentication and version headers.
pub fn headers(mode: ApiMode, quirks: &Quirks, key: Option<&str>) -> Vec<(&'static str, String)> {
    let is_messages = mode == ApiMode::AnthropicMessages;
    let is_current = quirks.auth == AuthStyle::Anthropic;
    let mut headers = Vec::new();
    if is_messages {
        let version = if is_current { "2026-10-21" } else { "2023-06-01" };
        headers.push(("anthropic-version", version.to_owned()));
    }
    if let Some(key) = key.map(str::trim).filter(|key| !key.is_empty()) {
        headers.push(match quirks.auth {
            AuthStyle::Azure => ("api-key", key.to_owned()),
            _ => ("authorization", format!("Bearer {key}")),
        });
        // Compatible servers differ on which of the two they read.
        if is_messages && matches!(quirks.auth, AuthStyle::Compatible | AuthStyle::Azure) {
            headers.push(("x-api-key", key.to_owned()));
        }
    }
    headers
}

fn route(mode: ApiMode) -> &'static str {
    match mode {
        ApiMode::ChatCompletions => "chat/completions",
        ApiMode::Responses => "responses",
        ApiMode::AnthropicMessages => "messages",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ApiMode::*;

    #[test]
    fn base_urls_work_however_they_are_spelled() {
        for (mode, base, expected) in [
            (ChatCompletions, "h:1", "h:1/v1/chat/completions"),
            (ChatCompletions, "h/v1/ ", "h/v1/chat/completions"),
            (ChatCompletions, "h/chat/completions", "h/chat/completions"),
            (ChatCompletions, "h/api", "h/api/v1/chat/completions"),
            (ChatCompletions, "h/v1beta/openai/", "h/v1beta/openai/chat/completions"),
            (Responses, "h/openai/?api-version=1", "h/openai/responses?api-version=1"),
            (Responses, "r.openai.azure.com/", "r.openai.azure.com/openai/v1/responses"),
            (AnthropicMessages, "h/anthropic", "h/anthropic/v1/messages"),
            (AnthropicMessages, "h/v1/", "h/v1/messages"),
        ] {
            assert_eq!(url(mode, &format!("http://{base}")), format!("http://{expected}"));
        }
    }

    #[test]
    fn each_style_sends_its_own_headers() {
        let check = |mode, auth, key, expected: &str| {
            let headers = headers(mode, &Quirks { auth, ..Quirks::default() }, key);
            let lines: Vec<_> = headers.iter().map(|(k, v)| format!("{k}={v}")).collect();
            assert_eq!(lines.join(" "), expected);
        };
        check(ChatCompletions, AuthStyle::Compatible, Some(" "), "");
        check(Responses, AuthStyle::Azure, Some("k"), "api-key=k");
        check(
            AnthropicMessages,
            AuthStyle::Anthropic,
            Some("k"),
            "anthropic-version=2026-10-21 authorization=Bearer k",
        );
        check(
            AnthropicMessages,
            AuthStyle::Compatible,
            Some("k"),
            "anthropic-version=2023-06-01 authorization=Bearer k x-api-key=k",
        );
    }
}
