//! The core that every entry point shares: one constructor ([`Agent::new`]) and one loop
//! ([`Agent::prompt`]). It knows no protocol and no user interface.

mod browser;
mod budget;
mod build;
mod commands;
mod compact;
mod direct;
mod dispatch;
mod earlier;
mod history;
mod hooks;
mod intake;
mod invocation;
mod log;
mod prompt;
mod replay;
mod servers;
mod services;
mod settings;
mod setup;
mod snapshots;
mod step;
mod summary;
mod team;

mod title;
mod turn;
mod turn_state;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::base::blocking;
use crate::base::secrets::Secrets;
use crate::config::{Config, ModelId};
use crate::host::{Event, Tool};
use crate::mcp;
use crate::message::Usage;
use crate::policy::Policy;
use crate::provider::{self, Choice, ErrorKind, ModelError};
use crate::store::{Record, SessionFile, SessionOverrides, StoreError};
use crate::tools::Workbench;
pub use build::{Identity, Options};
pub use commands::CommandInfo;
pub use intake::Prompt;
pub use servers::configured_servers;
pub use services::Services;
pub use settings::PickerState;
pub use setup::SMALL_WINDOW;

/// One session.
pub struct Agent {
    id: String,
    services: Arc<Services>,
    file: SessionFile,
    /// The turn that a subagent works for.
    parent: Option<team::Parent>,
    bench: Arc<Workbench>,
    client: provider::Client,
    /// What may change while a turn runs.
    state: Mutex<State>,
    /// Held for the whole of a turn.
    log: tokio::sync::Mutex<log::Log>,
    /// Held while a choice is written.
    saving: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct State {
    config: Arc<Config>,
    policy: Arc<Policy>,
    folders: Vec<PathBuf>,
    settings: SessionOverrides,
    /// The model to use when the user has picked none, or how to get one.
    default_model: Result<Choice, String>,
    /// The entry point's addition to the system prompt.
    instructions: Option<String>,
    own_tools: Vec<Arc<dyn Tool>>,
    mcp: Arc<mcp::Servers>,
    mcp_specs: Vec<mcp::ServerSpec>,
    mcp_secrets: Secrets,
    /// Messages for the running turn. `None` when no turn would read them.
    inbox: Option<Vec<Prompt>>,
    /// What the user has been told once and need not hear again.
    told: Vec<String>,
    /// The cost of side requests, until a turn stores it.
    unbilled: Vec<Record>,
}

/// What ends a turn, as opposed to what the model is told so that it can go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error("{0}")]
    NoModel(String),
    /// The request itself was at fault.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("{0} keeps giving empty replies; try again, or choose another model with /model")]
    EmptyReplies(ModelId),
    #[error("The turn was cancelled")]
    Cancelled,
}

impl Agent {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Hands a message to the running turn for its next step, or gives it back if none is running.
    pub fn steer(&self, prompt: Prompt) -> Result<(), Prompt> {
        match &mut self.state.lock().inbox {
            Some(inbox) => inbox.push(prompt),
            None => return Err(prompt),
        }
        Ok(())
    }

    /// Waits until all is on disk, and stops what the session left running.
    pub async fn close(&self) {
        self.bench.session_end.cancel();
        self.log.lock().await.settled().await;
        if self.parent.is_none() {
            self.mcp().close().await;
            // A stored session's temp space goes when the session is deleted.
            if !self.file.exists() {
                let policy = Arc::clone(&self.state.lock().policy);
                blocking(move || policy.remove_private_temp()).await;
            }
        }
    }

    /// Cancelled when the session is closed.
    pub fn ended(&self) -> CancellationToken {
        self.bench.session_end.child_token()
    }

    fn config(&self) -> Arc<Config> {
        Arc::clone(&self.state.lock().config)
    }

    fn mcp(&self) -> Arc<mcp::Servers> {
        Arc::clone(&self.state.lock().mcp)
    }

    fn bill_later(&self, usage: Option<Usage>) {
        self.state.lock().unbilled.extend(usage.map(|usage| Record::Spent { usage }));
    }

    fn take_unbilled(&self) -> Vec<Record> {
        std::mem::take(&mut self.state.lock().unbilled)
    }

    fn offer(&self) -> setup::Offer {
        setup::Offer {
            mcp_tools: self.mcp().tools(),
            own_tools: self.state.lock().own_tools.clone(),
            is_subagent: self.parent.is_some(),
        }
    }

    /// Emits a notice, unless the session has had it already.
    async fn tell_once(&self, event: Event) {
        let Event::Notice(notice) = &event else {
            return;
        };
        {
            let told = &mut self.state.lock().told;
            if told.contains(&notice.text) {
                return;
            }
            told.push(notice.text.clone());
        }
        self.bench.host.emit(event).await;
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.bench.session_end.cancel();
    }
}

impl Error {
    /// Signing in, or choosing a model, would mend it.
    pub fn needs_sign_in(&self) -> bool {
        matches!(self, Self::NoModel(_) | Self::Model(ModelError { kind: ErrorKind::Auth, .. }))
    }
}
