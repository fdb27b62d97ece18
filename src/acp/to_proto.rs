//! From the core's events to session updates, live and in replay alike. What the client cannot
//! show as such becomes a line in the conversation.

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate as Update};

use super::capabilities::Capabilities;
use super::fork::Anchor;
use super::tool_cards::ToolCards;
use crate::agent::CommandInfo;
use crate::base::text;
use crate::host::{Compaction, Event, Level, StopReason};
use crate::message::{Block, Todo, TodoStatus};

const PLAN_ID: &str = "todo";

pub struct Converter {
    client: Capabilities,
    pub cards: ToolCards,
    /// The id of the message being written. Anything that comes between chunks starts another.
    message: Option<String>,
    /// The core's id for the next message that starts.
    next_message: Option<String>,
    /// The last thing of this turn that a replay would show too.
    pub last_shown: Option<Anchor>,
}

impl Converter {
    pub fn new(client: Capabilities) -> Self {
        Self {
            client,
            cards: ToolCards::new(client),
            message: None,
            next_message: None,
            last_shown: None,
        }
    }

    pub fn begin_turn(&mut self) {
        self.end_message();
        self.last_shown = None;
    }

    fn end_message(&mut self) {
        self.message = None;
    }

    pub fn convert(&mut self, event: Event) -> Vec<Update> {
        match event {
            Event::Text(text) | Event::Thought(text) if text.is_empty() => Vec::new(),
            Event::Text(text) => {
                let chunk = self.chunk(text.into(), "");
                self.last_shown = chunk.message_id.clone().map(Anchor::Message);
                vec![Update::AgentMessageChunk(chunk)]
            }
            Event::Thought(text) => {
                let chunk = self.chunk(text.into(), "-thought");
                self.last_shown = chunk.message_id.clone().map(Anchor::Thought);
                vec![Update::AgentThoughtChunk(chunk)]
            }
            Event::Prompt(blocks) => self.apart(|this| {
                blocks
                    .into_iter()
                    .map(|shown| Update::UserMessageChunk(this.chunk(block(shown), "")))
                    .collect()
            }),
            Event::ToolAnnounced(call) => {
                self.last_shown = Some(Anchor::Call(call.id.clone()));
                self.apart(|this| vec![this.cards.announced(call)])
            }
            Event::ToolStarted { id } => vec![self.cards.started(id)],
            Event::ToolProgress { id, text } => vec![self.cards.progress(id, &text)],
            Event::ToolFinished { call, result } => self.cards.finished(call, &result),
            Event::MessageId(id) => {
                self.next_message = Some(id);
                Vec::new()
            }
            Event::Link { purpose, url } => {
                let lines = format!("\n\n{}:\n\n<{url}>\n\n", text::plain(&purpose));
                self.apart(|converter| {
                    converter.message = Some(passing_id());
                    vec![Update::AgentMessageChunk(converter.chunk(lines.into(), ""))]
                })
            }
            Event::Plan(todos) => vec![self.plan(todos)],
            Event::Usage { used, window, cost } => {
                vec![Update::UsageUpdate(
                    acp::UsageUpdate::new(used, window)
                        .cost(cost.map(|cost| acp::Cost::new(cost, "USD"))),
                )]
            }
            Event::Title(title) => {
                vec![Update::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title))]
            }
            Event::Compaction { id, state } if self.client.compaction => {
                self.apart(|_| vec![compaction(id, state)])
            }
            Event::Step(_) | Event::ForkPoint(_) | Event::TurnEnded(_) | Event::SettingsChanged => {
                Vec::new()
            }
            status @ (Event::Notice(_)
            | Event::Retry { .. }
            | Event::Fallback { .. }
            | Event::Compaction { .. }) => self.status(&status),
        }
    }

    fn status(&mut self, event: &Event) -> Vec<Update> {
        let Some(notice) = event.as_notice() else {
            return Vec::new();
        };
        let mut updates = Vec::new();
        if self.client.notices {
            let severity = match notice.level {
                Level::Info => acp::NoticeSeverity::Info,
                Level::Warning => acp::NoticeSeverity::Warning,
            };
            updates.push(Update::Notice(acp::Notice::new(severity, &notice.text)));
        }
        // A notice may go unseen, and text that is void must not pass for part of the answer.
        if !self.client.notices || event.voids_text() {
            let line = format!("\n\n> {}\n\n", text::plain(&notice.text));
            self.message = Some(passing_id());
            updates.push(Update::AgentMessageChunk(self.chunk(line.into(), "")));
            self.end_message();
        }
        updates
    }

    fn apart(&mut self, updates: impl FnOnce(&mut Self) -> Vec<Update>) -> Vec<Update> {
        self.end_message();
        let updates = updates(self);
        self.end_message();
        updates
    }

    fn chunk(&mut self, content: acp::ContentBlock, suffix: &str) -> acp::ContentChunk {
        let id =
            self.message.get_or_insert_with(|| self.next_message.take().unwrap_or_else(passing_id));
        acp::ContentChunk::new(content).message_id(acp::MessageId::new(format!("{id}{suffix}")))
    }

    fn plan(&self, todos: Vec<Todo>) -> Update {
        let entries = todos.into_iter().map(|todo| {
            let (content, status) = match todo.status {
                TodoStatus::Pending => (todo.content, acp::PlanEntryStatus::Pending),
                TodoStatus::InProgress => (todo.content, acp::PlanEntryStatus::InProgress),
                TodoStatus::Completed => (todo.content, acp::PlanEntryStatus::Completed),
                TodoStatus::Cancelled => {
                    (format!("{} (cancelled)", todo.content), acp::PlanEntryStatus::Completed)
                }
            };
            acp::PlanEntry::new(content, acp::PlanEntryPriority::Medium, status)
        });
        if !self.client.plan_updates {
            return Update::Plan(acp::Plan::new(entries.collect()));
        }
        let content = acp::PlanUpdateContent::items(PLAN_ID, entries.collect());
        Update::PlanUpdate(acp::PlanUpdate::new(content))
    }
}

/// An id for a message that no replay will repeat.
fn passing_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub fn stop_reason(reason: StopReason) -> acp::StopReason {
    match reason {
        StopReason::EndTurn => acp::StopReason::EndTurn,
        StopReason::MaxTokens => acp::StopReason::MaxTokens,
        StopReason::MaxTurnRequests => acp::StopReason::MaxTurnRequests,
        StopReason::Refusal => acp::StopReason::Refusal,
        StopReason::Cancelled => acp::StopReason::Cancelled,
    }
}

pub fn commands(commands: &[CommandInfo]) -> Update {
    let available = commands.iter().map(|command| {
        let input = command.hint.as_ref().map(|hint| {
            acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(hint))
        });
        acp::AvailableCommand::new(&command.name, &command.description).input(input)
    });
    Update::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(available.collect()))
}

fn block(shown: Block) -> acp::ContentBlock {
    match shown {
        Block::Text { text } => text.into(),
        Block::Image(image) => {
            acp::ContentBlock::Image(acp::ImageContent::new(image.data, image.mime_type))
        }
        Block::Link { uri, name } => {
            acp::ContentBlock::ResourceLink(acp::ResourceLink::new(name, uri))
        }
        Block::Resource { uri, text } => {
            let contents = acp::EmbeddedResourceResource::TextResourceContents(
                acp::TextResourceContents::new(text, uri),
            );
            acp::ContentBlock::Resource(acp::EmbeddedResource::new(contents))
        }
    }
}

fn compaction(id: String, state: Compaction) -> Update {
    use acp::{CompactionStatus as Status, CompactionUpdate as Change};
    Update::CompactionUpdate(match state {
        Compaction::Started => Change::new(id, Status::InProgress),
        Compaction::Finished { summary: None } => Change::new(id, Status::Completed),
        Compaction::Finished { summary: Some(summary) } => {
            Change::new(id, Status::Completed).summary(vec![acp::ContentBlock::from(summary)])
        }
        Compaction::Failed(cause) => Change::new(id, Status::Failed).error(cause),
        Compaction::Cancelled => Change::new(id, Status::Cancelled),
    })
}
