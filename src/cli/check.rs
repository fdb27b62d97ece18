//! A real request that shows whether a model answers and calls tools, for `setup` and `doctor`.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::console;
use crate::agent::Services;
use crate::config::{Config, Effort, ModelId};
use crate::host::{Event, EventSink};
use crate::message::{Message, Part, ToolSpec};
use crate::provider::{Client, Fallbacks, Model, ModelError, ModelRequest, PartialReply};

pub struct Trial {
    pub model: Model,
    pub calls_tools: bool,
}

/// Shows notices, such as a model's loading progress.
struct Notices;

pub async fn try_model(
    services: &Services,
    mut config: Config,
    id: &ModelId,
) -> Result<Trial, ModelError> {
    // Someone is waiting for a verdict, and the first failure is one.
    config.file.retry.max_retries = Some(0);
    let parameters = json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
    let ask = ModelRequest {
        system: "You are a coding agent. Use your tools.",
        messages: &[Message::User(vec![Part::text("Read the file notes.txt.")])],
        tools: &[ToolSpec {
            name: "read_file".into(),
            description: "Read a file.".into(),
            parameters,
        }],
        allow_tools: true,
        choices: Default::default(),
        effort: Effort::Default,
        shown: false,
    };
    let client = Client::new(Arc::clone(&services.providers), "check");
    let reply = client
        .complete(
            &config,
            &mut Fallbacks::only(id.clone()),
            ask,
            &Notices,
            &mut PartialReply::default(),
        )
        .await?;
    // Again, since some servers name a model's window only once it is loaded.
    let model = client.prepare(&config, id, &Notices).await?;
    Ok(Trial { model, calls_tools: !reply.message.tool_calls.is_empty() })
}

#[async_trait]
impl EventSink for Notices {
    async fn emit(&self, event: Event) {
        event.as_notice().inspect(|notice| console::note(&console::harmless(&notice.text)));
    }
}
