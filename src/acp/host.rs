//! The editor, as one session's [`Host`].

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use agent_client_protocol_schema::v1::{self as acp, SessionUpdate as Update};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::avante::Avante;
use super::channel::Channel;
use super::subagents::{RunningSubagents, SubagentSession};
use super::{Server, fork, pickers, questions, to_proto};
use crate::agent::{Agent, CommandInfo, PickerState};
use crate::config::file::EditorTable;
use crate::host::{
    Answer, Approval, Decision, Event, EventSink, Form, FormAnswer, Host, Question, Subagent,
    Terminal,
};

pub struct AcpHost {
    pub(super) channel: Arc<Channel>,
    pub(super) avante: Avante,
    agent: OnceLock<Weak<Agent>>,
    subagents: RunningSubagents,
    sent: Mutex<Sent>,
}

/// What the client knows, so that it is told only of changes.
#[derive(Default)]
struct Sent {
    choices: Option<PickerState>,
    commands: Vec<CommandInfo>,
    has_had_prompt: bool,
}

impl AcpHost {
    pub(super) fn new(server: &Server, session_id: &str) -> Self {
        Self {
            channel: Arc::new(Channel::new(server.peer.clone(), session_id, server.client())),
            avante: Avante::default(),
            agent: OnceLock::new(),
            subagents: server.sessions.subagents.clone(),
            sent: Mutex::default(),
        }
    }

    pub fn attach(&self, agent: &Arc<Agent>) {
        self.agent.get_or_init(|| Arc::downgrade(agent));
    }

    /// The pickers' state, for a response that carries it.
    pub fn choices_to_send(&self, agent: &Agent) -> PickerState {
        self.sent.lock().choices.insert(agent.choices()).clone()
    }

    pub async fn announce_choices(&self) {
        let Some(now) = self.agent().map(|agent| agent.choices()) else {
            return;
        };
        let before = self.sent.lock().choices.replace(now.clone());
        if before.as_ref().is_none_or(|before| before.mode != now.mode) {
            self.channel
                .update(Update::CurrentModeUpdate(acp::CurrentModeUpdate::new(now.mode.id())))
                .await;
        }
        if before.as_ref() != Some(&now) {
            self.channel
                .update(Update::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(pickers::options(
                    &now,
                ))))
                .await;
        }
    }

    pub fn forget_commands(&self) {
        let mut sent = self.sent.lock();
        sent.commands.clear();
        sent.has_had_prompt = false;
    }

    /// The first prompt repeats the commands, in case the client was not ready before.
    pub async fn begin_turn(&self) {
        self.channel.converter.lock().begin_turn();
        {
            let mut sent = self.sent.lock();
            if !sent.has_had_prompt {
                sent.has_had_prompt = true;
                sent.commands.clear();
            }
        }
        self.announce_commands().await;
    }

    /// Tells the client of the slash commands, unless it knows them as they are.
    pub async fn announce_commands(&self) {
        let Some(agent) = self.agent() else {
            return;
        };
        let commands = agent.commands().await;
        let known = std::mem::replace(&mut self.sent.lock().commands, commands.clone());
        if known != commands {
            self.channel.update(to_proto::commands(&commands)).await;
        }
    }

    fn agent(&self) -> Option<Arc<Agent>> {
        self.agent.get()?.upgrade()
    }

    /// Whether to rely on something that both Neovim plug-ins get wrong. The user's setting decides.
    fn trusts(&self, setting: fn(EditorTable) -> Option<bool>) -> bool {
        let chosen = self.agent().and_then(|agent| setting(agent.config().file.editor));
        chosen.unwrap_or(!self.channel.client.is_codecompanion && !self.avante.is_client())
    }

    async fn announce_cursor(&self, cursor_id: &str) {
        let anchor = self.channel.converter.lock().last_shown.take();
        if self.channel.client.cursors
            && let Some(anchor) = anchor
        {
            self.channel.send_update(fork::cursor_update(cursor_id, anchor)).await;
        }
    }
}

#[async_trait]
impl EventSink for AcpHost {
    async fn emit(&self, event: Event) {
        match event {
            Event::SettingsChanged => self.announce_choices().await,
            Event::ForkPoint(name) => self.announce_cursor(&name).await,
            event => self.channel.show(event).await,
        }
    }
}

#[async_trait]
impl Host for AcpHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        if self.avante.is_client() {
            return self.avante.approve(&self.channel, approval).await;
        }
        self.channel.approve(approval).await
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        if self.channel.client.forms
            && let Ok(answer) = questions::in_form(&self.channel, question).await
        {
            return answer;
        }
        if question.choices.is_empty() || !self.trusts(|editor| editor.choice_buttons) {
            return Answer::Unavailable;
        }
        questions::with_buttons(&self.channel, question).await.unwrap_or(Answer::Unavailable)
    }

    async fn fill_form(&self, form: &Form<'_>) -> FormAnswer {
        if !self.channel.client.forms {
            return FormAnswer::Unavailable;
        }
        questions::fill(&self.channel, form).await.unwrap_or(FormAnswer::Unavailable)
    }

    async fn read_buffer(&self, path: &Path) -> Option<String> {
        let Channel { peer, session_id, client, .. } = &*self.channel;
        if !client.reads_buffers || !self.trusts(|editor| editor.buffers) {
            return None;
        }
        let request = acp::ReadTextFileRequest::new(session_id.clone(), path);
        let response: acp::ReadTextFileResponse =
            peer.request("fs/read_text_file", request).await.ok()?;
        Some(response.content)
    }

    fn writes_buffers(&self) -> bool {
        self.channel.client.writes_buffers && self.trusts(|editor| editor.buffers)
    }

    async fn write_buffer(&self, path: &Path, text: &str) -> Result<(), String> {
        let request = acp::WriteTextFileRequest::new(self.channel.session_id.clone(), path, text);
        // Some clients answer null.
        self.channel.peer.request::<IgnoredAny>("fs/write_text_file", request).await.map(drop)
    }

    fn terminal(&self) -> Option<&dyn Terminal> {
        let channel = &*self.channel;
        (channel.client.terminal && channel.peer.can_be_answered()).then_some(channel)
    }

    async fn subagent(&self, subagent: Subagent<'_>) -> Option<Arc<dyn Host>> {
        if !self.channel.client.subagents {
            return None;
        }
        Some(Arc::new(SubagentSession::announce(subagent, &self.channel, &self.subagents).await))
    }
}
