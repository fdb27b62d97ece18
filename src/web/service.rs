//! Requests to a JSON service that the user has configured.

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use super::fetch::Body;
use crate::base::text::one_line;
use crate::net;

/// Where Brave, Tavily, OpenAI and SearXNG put the reason for a failure, and then others.
const REASONS: [&str; 6] =
    ["/error/detail", "/detail/error", "/error/message", "/error", "/detail", "/message"];

pub struct Service {
    pub name: String,
    /// The most megabytes that an answer may have.
    pub limit_mb: usize,
    /// What to do when it denies access.
    pub if_denied: String,
}

pub fn key_header(value: &str) -> Result<HeaderValue, String> {
    let mut header = HeaderValue::try_from(value)
        .map_err(|_| "The key holds characters that HTTP forbids. The user must correct it.")?;
    header.set_sensitive(true);
    Ok(header)
}

impl Service {
    pub async fn ask(&self, request: RequestBuilder) -> Result<Value, String> {
        let name = &self.name;
        let sent = request.header(ACCEPT, "application/json").send().await;
        let response = sent.map_err(|error| format!("{name}: {}.", net::explain(&error)))?;
        let status = response.status();
        let body = Body::read(response, self.limit_mb << 20).await?;
        match serde_json::from_slice(&body.bytes) {
            answer if !status.is_success() => {
                Err(self.refusal(status, &answer.unwrap_or_default()))
            }
            Ok(answer) => Ok(answer),
            Err(_) if body.is_cut => Err(format!("{name} sent over {} MB.", self.limit_mb)),
            Err(_) => Err(format!(
                "{name} did not answer in JSON. The user should check its URL in config.toml."
            )),
        }
    }

    fn refusal(&self, status: StatusCode, answer: &Value) -> String {
        let reason = REASONS.iter().find_map(|at| answer.pointer(at)?.as_str());
        let reason = reason.map(|reason| format!(": {}", one_line(reason, 300)));
        let advice = match status.as_u16() {
            401 | 403 => &self.if_denied,
            // Brave's way to say so, with status 422.
            _ if answer["error"]["code"] == "SUBSCRIPTION_TOKEN_INVALID" => &self.if_denied,
            402 | 429 | 432 | 433 => "A rate limit or the plan's quota has been reached.",
            300..=399 | 404 => "The user should check its settings in config.toml.",
            _ => "",
        };
        let status = status.as_u16();
        let reason = reason.unwrap_or_default();
        let reason = reason.trim_end_matches('.');
        let message = format!("{} answered {status}{reason}. {advice}", self.name);
        message.trim_end().into()
    }
}
