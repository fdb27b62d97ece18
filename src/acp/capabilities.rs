//! What each side can do.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1 as acp;
use serde::Deserialize;
use serde_json::{Value, json};

/// The client's capabilities, as far as they change what we send.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    pub reads_buffers: bool,
    pub writes_buffers: bool,
    pub terminal: bool,
    /// Zed's extension that shows a command which we run ourselves.
    pub terminal_cards: bool,
    pub notices: bool,
    pub compaction: bool,
    pub plan_updates: bool,
    pub forms: bool,
    pub subagents: bool,
    pub cursors: bool,
    /// It reads files from the disk but writes them to its buffers, and labels buttons by their kind.
    pub is_codecompanion: bool,
    pub terminal_auth: bool,
    /// The form that terminal sign-in had before it was standard.
    pub terminal_auth_meta: bool,
}

impl Capabilities {
    pub fn of(params: &Value) -> serde_json::Result<Self> {
        let request = acp::InitializeRequest::deserialize(params)?;
        let name = request.client_info.map(|client| client.name).unwrap_or_default();
        tracing::info!(client = name, "initialized");
        let client = &request.client_capabilities;
        let has_flag = |name: &str| {
            client.meta.as_ref().and_then(|meta| meta.get(name)).is_some_and(|flag| flag == true)
        };
        let session = client.session.as_ref();
        Ok(Self {
            reads_buffers: client.fs.read_text_file,
            writes_buffers: client.fs.write_text_file,
            terminal: client.terminal,
            terminal_cards: has_flag("terminal_output"),
            notices: session.is_some_and(|session| session.notices.is_some()),
            compaction: session.is_some_and(|session| session.compaction.is_some()),
            plan_updates: client.plan.is_some(),
            forms: client.elicitation.as_ref().is_some_and(|modes| modes.form.is_some()),
            subagents: client.subagents.is_some(),
            cursors: params["clientCapabilities"]["session"]["cursors"].is_object(),
            is_codecompanion: name.to_lowercase().contains("codecompanion"),
            terminal_auth: client.auth.terminal,
            terminal_auth_meta: has_flag("terminal-auth"),
        })
    }
}

/// Version 1 whatever was asked for: it is the newest that we speak.
pub fn ours(auth_methods: Vec<acp::AuthMethod>) -> Value {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new())
        .delete(acp::SessionDeleteCapabilities::new())
        .additional_directories(acp::SessionAdditionalDirectoriesCapabilities::new())
        .system_prompt(acp::SessionSystemPromptCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions)
        .auth(acp::AgentAuthCapabilities::new().logout(acp::LogoutCapabilities::new()))
        .meta(meta("talaria", json!({ "sessionAlias": true, "steering": true })));
    let response = acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(auth_methods)
        .agent_info(acp::Implementation::new("talaria", env!("CARGO_PKG_VERSION")).title("Talaria"))
        .meta(meta("steering", json!({ "supported": true })));
    let mut response = json!(response);
    // Forks are not yet among the protocol's stable types.
    response["agentCapabilities"]["sessionCapabilities"]["fork"] = json!({});
    response
}

pub fn meta(key: &str, value: Value) -> acp::Meta {
    acp::Meta::from_iter([(key.to_owned(), value)])
}
