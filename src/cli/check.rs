//! A short real conversation that shows what works with a model, for `setup` and `doctor`.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::console;
use crate::agent::Services;
use crate::config::{Config, Effort, ModelId};
use crate::host::{Event, EventSink};
use crate::message::{Message, Part, ToolResult, ToolSpec, Usage};
use crate::provider::{Client, Fallbacks, Model, ModelError, ModelRequest, PartialReply, Reply};

const SYSTEM: &str = "You are a coding agent. Use your tools.";
/// A line of padding has ten words, and so ten tokens or more.
const PADDING_LINE: &str = "This line is here to fill the cache. Skip it.\n";
/// Some vendors cache nothing under 4,096 tokens.
const PADDING_LINES: u64 = 450;
/// One line of padding is added for this many tokens of a small window, so it fills about a
/// quarter.
const WINDOW_TOKENS_PER_LINE: u64 = 50;

pub struct Conversation {
    /// The tokens that the server counted for each request.
    pub usage: Vec<Usage>,
    pub has_reasoned: bool,
    client: Client,
    config: Config,
    id: ModelId,
    system: String,
    messages: Vec<Message>,
}

/// Shows notices, such as a model's loading progress or a part of a request that was refused.
struct NoticePrinter;

impl Conversation {
    pub fn new(services: &Services, mut config: Config, id: &ModelId) -> Self {
        // Someone is waiting for a verdict, so the first failure is reported and not retried.
        config.file.retry.max_retries = Some(0);
        Self {
            usage: Vec::new(),
            has_reasoned: false,
            client: Client::new(Arc::clone(&services.providers), "check"),
            config,
            id: id.clone(),
            system: SYSTEM.to_owned(),
            messages: Vec::new(),
        }
    }

    /// What is known of the model by now. Some servers name a window only once it has answered.
    pub async fn model(&self) -> Result<Model, ModelError> {
        self.client.prepare(&self.config, &self.id, &NoticePrinter).await
    }

    /// Makes the requests long enough for a vendor to cache them.
    pub fn pad_for_cache(&mut self, window: u64) {
        let lines = PADDING_LINES.min(window / WINDOW_TOKENS_PER_LINE);
        self.system = format!("{}\n{SYSTEM}", PADDING_LINE.repeat(lines as usize));
    }

    /// Returns whether the model called the tool.
    pub async fn ask_for_a_call(&mut self) -> Result<bool, ModelError> {
        let prompt = "Read the file notes.txt, and tell me the number in it.";
        let reply = self.prompt(prompt, self.config.effort).await?;
        Ok(!reply.message.tool_calls.is_empty())
    }

    /// Answers the call, and returns whether the model's answer shows that it saw the result.
    pub async fn give_result(&mut self) -> Result<bool, ModelError> {
        let number = (1000 + uuid::Uuid::new_v4().as_u128() % 9000).to_string();
        self.answer_calls(&format!("The number is {number}."));
        let reply = self.complete(self.config.effort).await?;
        Ok(reply.message.content.replace(',', "").contains(&number))
    }

    pub async fn take_second_turn(&mut self, effort: Effort) -> Result<Reply, ModelError> {
        self.answer_calls("The file has not changed.");
        self.prompt("Is that number a multiple of 7? Answer yes or no.", effort).await
    }

    async fn prompt(&mut self, text: &str, effort: Effort) -> Result<Reply, ModelError> {
        self.messages.push(Message::User(vec![Part::text(text)]));
        self.complete(effort).await
    }

    fn answer_calls(&mut self, text: &str) {
        let Some(Message::Assistant(reply)) = self.messages.last().cloned() else { return };
        for call in reply.tool_calls {
            let content = vec![Part::text(text)];
            let result = ToolResult { tool_call_id: call.id, content, is_error: false };
            self.messages.push(Message::Tool(result));
        }
    }

    async fn complete(&mut self, effort: Effort) -> Result<Reply, ModelError> {
        let parameters = json!({
            "type": "object",
            "properties": { "path": { "type": "string" } },
            "required": ["path"],
        });
        let tool =
            ToolSpec { name: "read_file".into(), description: "Read a file.".into(), parameters };
        let request = ModelRequest {
            system: self.system.as_str().into(),
            messages: Arc::new(self.messages.clone()),
            tools: Arc::new([tool]),
            allow_tools: true,
            allowed_replies: Default::default(),
            effort,
            shown: false,
        };
        let fallbacks = &mut Fallbacks::only(self.id.clone());
        let partial = &mut PartialReply::default();
        let reply = self
            .client
            .complete(&self.config, fallbacks, &request, &NoticePrinter, partial)
            .await?;
        self.usage.extend(reply.usage);
        self.has_reasoned |= !reply.message.reasoning.is_empty();
        self.messages.push(Message::Assistant(reply.message.clone()));
        Ok(reply)
    }
}

#[async_trait]
impl EventSink for NoticePrinter {
    async fn emit(&self, event: Event) {
        if let Some(notice) = event.as_notice() {
            console::note(&console::harmless(&notice.text));
        }
    }
}
