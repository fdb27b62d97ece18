//! The shape of `config.toml`. Every key here is public interface.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::gateway::GatewayTable;
use super::language_servers::LanguageServers;
use super::mcp::OAuthTable;
use super::other_agents::OtherAgent;
use super::web::{BrowserTable, ImagesTable, WebTable};
use super::{ApiMode, Effort, Mode, ToolCalls};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api_mode: Option<ApiMode>,
    pub context_window: Option<NonZero<u64>>,
    pub reasoning_effort: Option<Effort>,
    pub mode: Option<Mode>,
    pub max_iterations: Option<NonZero<u32>>,
    pub iteration_budget: Option<NonZero<u32>>,
    pub fallback: Vec<String>,
    /// Whether the model's server is got ready while the user types. It is on unless it is `false`.
    pub warm_up: Option<bool>,
    /// Whose files are read. Unset, everyone's are.
    pub other_agents: Option<Vec<OtherAgent>>,
    pub toolsets: ToolsetsTable,
    pub providers: BTreeMap<String, ProviderTable>,
    pub models: BTreeMap<String, ModelTable>,
    pub mcp_servers: BTreeMap<String, McpTable>,
    pub language_servers: Option<LanguageServers>,
    pub compaction: CompactionTable,
    pub retry: RetryTable,
    pub network: NetworkTable,
    pub terminal: TerminalTable,
    pub editor: EditorTable,
    pub permissions: PermissionsTable,
    pub sandbox: SandboxTable,
    pub checkpoints: CheckpointsTable,
    pub web: WebTable,
    pub browser: BrowserTable,
    pub images: ImagesTable,
    pub gateway: GatewayTable,
    pub hooks: Vec<HookTable>,
    pub log: LogTable,
}

/// Unset, a toolset is on if the window has room for it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsetsTable {
    pub file: Option<bool>,
    pub terminal: Option<bool>,
    pub process: Option<bool>,
    pub todo: Option<bool>,
    pub clarify: Option<bool>,
    pub plan: Option<bool>,
    pub memory: Option<bool>,
    pub skills: Option<bool>,
    pub sessions: Option<bool>,
    pub web: Option<bool>,
    pub images: Option<bool>,
    pub cron: Option<bool>,
    pub delegate: Option<bool>,
    pub mcp: Option<bool>,
    /// Off unless it is set.
    pub browser: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderTable {
    /// The preset whose wire habits this provider shares.
    pub preset: Option<String>,
    pub base_url: Option<String>,
    pub api_mode: Option<ApiMode>,
    pub api_key_env: Option<String>,
    /// A shell command that prints the key.
    pub api_key_command: Option<String>,
    /// How long the command's key is used before the command runs again.
    pub api_key_lifetime: Option<Seconds>,
    /// The server that signs the user in to `chatgpt`.
    pub sign_in_url: Option<String>,
    pub models: Vec<String>,
    pub headers: BTreeMap<String, String>,
    pub extra_body: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelTable {
    /// The model in the catalogue that this is, if a deployment or a gateway has renamed it.
    pub same_as: Option<String>,
    pub context_window: Option<NonZero<u64>>,
    pub max_output_tokens: Option<NonZero<u64>>,
    pub compaction_threshold: Option<Share>,
    pub vision: Option<bool>,
    pub tool_calls: Option<ToolCalls>,
    /// US dollars for a million tokens.
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
    pub extra_body: Map<String, Value>,
    /// More arguments for a `llama-server` that Talaria starts.
    pub server_args: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpTable {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The only tools to offer, by the server's names for them. A `*` stands for any text.
    pub include_tools: Option<Vec<String>>,
    pub exclude_tools: Vec<String>,
    /// How long one call may go without an answer or progress.
    pub timeout: Option<Seconds>,
    pub oauth: OAuthTable,
    /// The server is started only for sessions in this folder.
    pub project: Option<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompactionTable {
    /// The share of the window at which compaction starts.
    pub threshold: Option<Share>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetryTable {
    /// Unset, it depends on the error, and on whether a fallback is ready.
    pub max_retries: Option<u32>,
    pub initial_delay: Seconds,
    /// Unset, these two are far longer for local servers than for hosted ones.
    pub first_token_timeout: Option<Seconds>,
    pub stall_timeout: Option<Seconds>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkTable {
    pub proxy: Option<String>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TerminalTable {
    /// For a command that names no timeout of its own.
    pub timeout: Seconds,
    pub use_editor: bool,
    /// Whether commands get the login shell's variables, if the agent was started without them.
    pub login_variables: bool,
}

/// Unset, each is on unless the editor is known to get it wrong.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EditorTable {
    /// Whether files are read and written through the editor.
    pub buffers: Option<bool>,
    /// Whether a question's choices are offered as buttons.
    pub choice_buttons: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PermissionsTable {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxTable {
    /// On unless it is `false`.
    pub namespaces: Option<bool>,
    /// Ports of the machine's loopback that commands may reach.
    pub ports: Vec<u16>,
    pub network: bool,
    pub allow_write: Vec<PathBuf>,
    pub allow_read: Vec<PathBuf>,
    pub deny_read: Vec<PathBuf>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckpointsTable {
    pub enabled: bool,
    pub max_store_mb: u64,
    pub max_file_mb: u64,
    pub max_age_days: u64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogTable {
    pub requests: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookTable {
    pub event: HookEvent,
    pub command: String,
    /// The tools that it is for. Empty means all.
    #[serde(default)]
    pub tools: Vec<String>,
    pub timeout: Option<Seconds>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    Step,
    BeforeTool,
    AfterTool,
    TurnEnd,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl File {
    pub fn hooks_for(
        &self,
        event: HookEvent,
        tool: Option<&str>,
    ) -> impl Iterator<Item = &HookTable> {
        self.hooks.iter().filter(move |hook| {
            let is_named = |tool| hook.tools.iter().any(|name| name == tool);
            hook.event == event && (hook.tools.is_empty() || tool.is_none_or(is_named))
        })
    }
}

impl HookEvent {
    pub fn is_about_tools(self) -> bool {
        matches!(self, Self::BeforeTool | Self::AfterTool)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        if (0.0..=1e6).contains(&seconds) {
            return Ok(Self(Duration::from_secs_f64(seconds)));
        }
        Err(format!("{seconds} is not a number of seconds from 0 to 1000000"))
    }
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        if (0.05..=1.0).contains(&share) {
            return Ok(Self(share));
        }
        Err(format!("{share} is not a share from 0.05 to 1, such as 0.8"))
    }
}

impl Default for RetryTable {
    fn default() -> Self {
        Self {
            max_retries: None,
            initial_delay: Seconds(Duration::from_millis(500)),
            first_token_timeout: None,
            stall_timeout: None,
        }
    }
}

impl Default for TerminalTable {
    fn default() -> Self {
        Self {
            timeout: Seconds(Duration::from_secs(180)),
            use_editor: false,
            login_variables: true,
        }
    }
}

impl Default for CheckpointsTable {
    fn default() -> Self {
        Self { enabled: true, max_store_mb: 2048, max_file_mb: 10, max_age_days: 14 }
    }
}
