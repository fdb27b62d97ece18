//! The editor, as one session's [`Host`].

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use agent_client_protocol_schema::v1::{
    self as acp, PermissionOptionKind as Kind, SessionUpdate as Update,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::capabilities::Capabilities;
use super::pickers;
use super::rpc::Peer;
use super::to_proto::{self, Converter};
use crate::agent::{Agent, CommandInfo, PickerState};
use crate::host::{
    Answer, Approval, ApprovalOption, Decision, Event, EventSink, Host, Question, Terminal,
};

const ANSWER_FIELD: &str = "answer";

pub struct AcpHost {
    pub(super) peer: Peer,
    pub(super) session_id: acp::SessionId,
    client: Capabilities,
    agent: OnceLock<Weak<Agent>>,
    converter: Mutex<Converter>,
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
    pub fn new(peer: Peer, session_id: &str, client: Capabilities) -> Self {
        Self {
            peer,
            session_id: acp::SessionId::new(session_id),
            client,
            agent: OnceLock::new(),
            converter: Mutex::new(Converter::new(client)),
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
            self.update(Update::CurrentModeUpdate(acp::CurrentModeUpdate::new(now.mode.id())))
                .await;
        }
        if before.as_ref() != Some(&now) {
            self.update(Update::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(
                pickers::options(&now),
            )))
            .await;
        }
    }

    pub fn forget_commands(&self) {
        let mut sent = self.sent.lock();
        (sent.commands, sent.has_had_prompt) = (Vec::new(), false);
    }

    /// The first prompt repeats them, in case the client was not ready before.
    pub async fn announce_commands(&self, for_prompt: bool) {
        let Some(commands) = self.agent().map(|agent| agent.commands()) else {
            return;
        };
        if for_prompt {
            self.converter.lock().end_message();
        }
        let update = {
            let mut sent = self.sent.lock();
            let is_news = sent.commands != commands || (for_prompt && !sent.has_had_prompt);
            sent.has_had_prompt |= for_prompt;
            sent.commands = commands;
            is_news.then(|| to_proto::commands(&sent.commands))
        };
        if let Some(update) = update {
            self.update(update).await;
        }
    }

    pub(super) async fn update(&self, update: Update) {
        self.peer
            .notify(
                "session/update",
                acp::SessionNotification::new(self.session_id.clone(), update),
            )
            .await;
    }

    fn agent(&self) -> Option<Arc<Agent>> {
        self.agent.get()?.upgrade()
    }

    /// The index of the option that was picked. An id that we never offered picks none.
    async fn pick(
        &self,
        call: acp::ToolCallUpdate,
        options: Vec<acp::PermissionOption>,
    ) -> Result<Option<usize>, String> {
        let request = acp::RequestPermissionRequest::new(self.session_id.clone(), call, options);
        let response: acp::RequestPermissionResponse =
            self.peer.request("session/request_permission", &request).await?;
        let acp::RequestPermissionOutcome::Selected(selected) = response.outcome else {
            return Ok(None);
        };
        Ok(request.options.iter().position(|option| option.option_id == selected.option_id))
    }

    async fn ask_in_form(&self, question: &Question<'_>) -> Result<Answer, String> {
        let choices = Some(question.choices.to_vec()).filter(|choices| !choices.is_empty());
        let field = acp::StringPropertySchema::new().title("Answer").enum_values(choices);
        let scope = acp::ElicitationSessionScope::new(self.session_id.clone())
            .tool_call_id(acp::ToolCallId::new(question.call_id));
        let form = acp::ElicitationFormMode::new(
            scope,
            acp::ElicitationSchema::new().property(ANSWER_FIELD, field, true),
        );
        let request = acp::CreateElicitationRequest::new(form, question.text);
        let response: acp::CreateElicitationResponse =
            self.peer.request("elicitation/create", request).await?;
        let acp::ElicitationAction::Accept(accepted) = response.action else {
            return Ok(Answer::Declined);
        };
        Ok(match accepted.content.and_then(|mut content| content.remove(ANSWER_FIELD)) {
            Some(acp::ElicitationContentValue::String(answer)) if !answer.trim().is_empty() => {
                Answer::Text(answer)
            }
            _ => Answer::Declined,
        })
    }

    async fn ask_with_buttons(&self, question: &Question<'_>) -> Result<Answer, String> {
        let choices = question.choices.iter().enumerate();
        let choices = choices.map(|(index, choice)| {
            acp::PermissionOption::new(format!("choice_{index}"), choice, Kind::AllowOnce)
        });
        let options =
            choices.chain([acp::PermissionOption::new("skip", "Skip", Kind::RejectOnce)]).collect();
        // Buttons show only on a pending call.
        let fields = acp::ToolCallUpdateFields::new()
            .title(question.text)
            .status(acp::ToolCallStatus::Pending);
        let picked = self
            .pick(acp::ToolCallUpdate::new(question.call_id.to_owned(), fields), options)
            .await?;
        Ok(picked
            .and_then(|index| question.choices.get(index))
            .map_or(Answer::Declined, |choice| Answer::Text(choice.clone())))
    }
}

#[async_trait]
impl EventSink for AcpHost {
    async fn emit(&self, event: Event) {
        if event == Event::SettingsChanged {
            return self.announce_choices().await;
        }
        let updates = self.converter.lock().convert(event);
        for update in updates {
            self.update(update).await;
        }
    }
}

#[async_trait]
impl Host for AcpHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let options = approval.options.iter().map(permission_option).collect();
        let call = self.converter.lock().cards.asked(approval);
        let picked = self.pick(call, options).await.ok().flatten();
        picked.map_or(Decision::Unanswered, |index| approval.options[index].decision)
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        if self.client.forms
            && let Ok(answer) = self.ask_in_form(question).await
        {
            return answer;
        }
        match question.choices.is_empty() {
            true => Answer::Unavailable,
            false => self.ask_with_buttons(question).await.unwrap_or(Answer::Unavailable),
        }
    }

    async fn read_buffer(&self, path: &Path) -> Option<String> {
        let request = self
            .client
            .reads_buffers
            .then(|| acp::ReadTextFileRequest::new(self.session_id.clone(), path))?;
        let response: acp::ReadTextFileResponse =
            self.peer.request("fs/read_text_file", request).await.ok()?;
        Some(response.content)
    }

    fn writes_buffers(&self) -> bool {
        self.client.writes_buffers
    }

    async fn write_buffer(&self, path: &Path, text: &str) -> Result<(), String> {
        let request = acp::WriteTextFileRequest::new(self.session_id.clone(), path, text);
        // Some clients answer null.
        self.peer.request::<IgnoredAny>("fs/write_text_file", request).await.map(drop)
    }

    fn terminal(&self) -> Option<&dyn Terminal> {
        (self.client.terminal && self.peer.can_be_answered()).then_some(self)
    }
}

fn permission_option(option: &ApprovalOption) -> acp::PermissionOption {
    let (id, kind) = match option.decision {
        Decision::Once => ("allow_once", Kind::AllowOnce),
        Decision::Always => ("allow_always", Kind::AllowAlways),
        Decision::Refuse | Decision::Unanswered => ("reject_once", Kind::RejectOnce),
    };
    acp::PermissionOption::new(id, &option.label, kind)
}
