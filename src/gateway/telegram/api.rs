//! Calls to the Bot API. The token is part of every URL, so no error here holds one.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::markup::Page;
use crate::agent::Services;
use crate::base::secrets::MASK;
use crate::base::text;
use crate::config::Config;
use crate::config::gateway::TelegramTable;
use crate::net::{self, CappedBody};

/// This must be longer than a long poll.
const TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// The most that the Bot API lets a bot download.
const MAX_BODY_BYTES: usize = 20 << 20;

#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    base_url: String,
    token: String,
    /// How often a call is repeated while Telegram cannot be reached.
    retries: u32,
}

/// A chat, or one topic of a forum.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub chat: i64,
    pub topic: Option<i64>,
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("Telegram cannot be reached ({0})")]
    Unreachable(String),
    #[error("Telegram answered {status}: {description}")]
    Refused { status: u16, description: String },
    #[error("Telegram asks for a pause of {} s", .0.as_secs())]
    TooFast(Duration),
}

impl Api {
    pub fn new(
        services: &Services,
        config: &Config,
        table: &TelegramTable,
    ) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, ':' | '_' | '-');
        let token = config.service_key(&table.token_env);
        let Some(token) = token.filter(|token| token.chars().all(is_plain)) else {
            return Err(format!(
                "Telegram needs a bot token: set {} in {} to the one that @BotFather gave you",
                table.token_env,
                config.env.home.env_file().display()
            ));
        };
        if !url::Url::parse(&table.base_url).is_ok_and(|url| is_web(&url)) {
            return Err("`base_url` under [gateway.telegram] is not an http or https URL".into());
        }
        Ok(Self {
            client: services.http.client(config)?,
            base_url: table.base_url.trim_end_matches('/').into(),
            token: token.into(),
            retries: u32::MAX,
        })
    }

    pub fn with_retries(&self, retries: u32) -> Self {
        Self { retries, ..self.clone() }
    }

    /// Calls a method. It waits as long as Telegram asks, and repeats the call through an outage.
    pub async fn call(&self, method: &str, mut body: Value) -> Result<Value, ApiError> {
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let mut failures = 0;
        loop {
            let wait = match self.call_once(method, &body).await {
                Err(ApiError::TooFast(wait)) => wait,
                Err(failure @ ApiError::Unreachable(_)) if failures < self.retries => {
                    tracing::warn!("{method} will be repeated: {failure}");
                    failures += 1;
                    pause(failures)
                }
                result => return result,
            };
            tokio::time::sleep(wait).await;
        }
    }

    /// Returns the message's id. `extra` holds further parameters.
    pub async fn send(&self, place: Place, page: &Page, extra: Value) -> Result<i64, ApiError> {
        let address = json!({ "chat_id": place.chat, "message_thread_id": place.topic });
        let sent = self.write("sendMessage", page, [address, extra]).await?;
        let id = sent.get("message_id").and_then(Value::as_i64);
        Ok(id.unwrap_or_default())
    }

    pub async fn edit(
        &self,
        place: Place,
        id: i64,
        page: &Page,
        extra: Value,
    ) -> Result<(), ApiError> {
        let address = json!({ "chat_id": place.chat, "message_id": id });
        match self.write("editMessageText", page, [address, extra]).await {
            Err(failure) if !failure.says("not modified") => Err(failure),
            _ => Ok(()),
        }
    }

    pub async fn download(&self, file_id: &str) -> Result<Vec<u8>, ApiError> {
        let file = self.call("getFile", json!({ "file_id": file_id })).await?;
        let path = file.get("file_path").and_then(Value::as_str);
        let url = format!("{}/file/bot{}/{}", self.base_url, self.token, path.unwrap_or_default());
        let request = self.client.get(url);
        match self.fetch(request).await? {
            (200, bytes) => Ok(bytes),
            (status, _) => Err(self.refusal(status, "the file is not available")),
        }
    }

    async fn write(&self, method: &str, page: &Page, more: [Value; 2]) -> Result<Value, ApiError> {
        let body = |entities: &[Value]| {
            let mut body = json!({
                "text": page.text,
                "entities": entities,
                // A preview would have Telegram fetch whatever address a model wrote.
                "link_preview_options": { "is_disabled": true },
            });
            let more = more.iter().filter_map(Value::as_object).flatten();
            if let Some(fields) = body.as_object_mut() {
                fields.extend(more.map(|(name, value)| (name.clone(), value.clone())));
            }
            body
        };
        match self.call(method, body(&page.entities)).await {
            // Telegram refuses some links. The words matter more, so they are sent without styles.
            Err(failure @ ApiError::Refused { status: 400, .. })
                if !page.entities.is_empty() && !failure.says("not modified") =>
            {
                self.call(method, body(&[])).await
            }
            result => result,
        }
    }

    async fn call_once(&self, method: &str, body: &Value) -> Result<Value, ApiError> {
        let url = format!("{}/bot{}/{method}", self.base_url, self.token);
        let (status, bytes) = self.fetch(self.client.post(url).json(body)).await?;
        let mut reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if reply.get("ok") == Some(&Value::Bool(true)) {
            return Ok(reply.get_mut("result").map(Value::take).unwrap_or_default());
        }
        let wait = reply.pointer("/parameters/retry_after");
        let description = reply.get("description").and_then(Value::as_str);
        Err(match (wait.and_then(Value::as_u64), status, description) {
            (Some(seconds), ..) => ApiError::TooFast(Duration::from_secs(seconds.max(1))),
            (_, 429 | 500.., _) => ApiError::Unreachable(format!("status {status}")),
            (_, _, Some(description)) => self.refusal(status, description),
            (_, _, None) => self.refusal(status, "this is not a reply of the Bot API"),
        })
    }

    async fn fetch(&self, request: reqwest::RequestBuilder) -> Result<(u16, Vec<u8>), ApiError> {
        let unreachable = |error: reqwest::Error| {
            ApiError::Unreachable(self.masked(&net::root_cause(&error.without_url())))
        };
        let mut response = request.timeout(TIMEOUT).send().await.map_err(unreachable)?;
        let status = response.status().as_u16();
        let body = CappedBody::read(&mut response, MAX_BODY_BYTES).await;
        let body = body.unbroken().map_err(unreachable)?;
        if body.is_cut {
            return Err(self.refusal(status, "the reply is larger than 20 MiB"));
        }
        Ok((status, body.bytes))
    }

    fn refusal(&self, status: u16, description: &str) -> ApiError {
        ApiError::Refused { status, description: self.masked(description) }
    }

    /// Hides the token. A proxy may quote the URL with its colon encoded, so the secret half is
    /// looked for alone.
    fn masked(&self, words: &str) -> String {
        let secret = self.token.rsplit(':').next().unwrap_or(&self.token);
        text::one_line(&words.replace(secret, MASK), 300)
    }
}

impl ApiError {
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { description, .. } if description.contains(words))
    }
}

impl Place {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let (chat, topic) = match text.split_once(':') {
            Some((chat, topic)) => (chat, Some(topic.parse().ok()?)),
            None => (text, None),
        };
        let chat = chat.parse().ok()?;
        Some(Self { chat, topic })
    }

    pub fn is_group(self) -> bool {
        self.chat < 0
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.topic {
            Some(topic) => write!(f, "{}:{topic}", self.chat),
            None => write!(f, "{}", self.chat),
        }
    }
}

/// How long to wait after this many failures in a row.
pub fn pause(failures: u32) -> Duration {
    (FIRST_PAUSE * 2u32.pow(failures.min(10))).min(LONGEST_PAUSE)
}

pub fn is_web(url: &url::Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}
