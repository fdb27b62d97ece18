//! The entry point for other programs. Its types are its own, so that the core stays free to change.

mod host;
mod tool;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::agent::{self, Identity, ModelChoice, Options, Prompt, Services};
use crate::config::{Environment, Mode};
use crate::host::StopReason;
use crate::message::Block;
use crate::store::Store;
use host::Bridge;
pub use host::{Approval, Event, Host};
pub use tool::Tool;

/// One conversation, stored like those of every other entry point.
///
/// It reads the same variables and `config.toml` as the `talaria` command, and needs a Tokio
/// runtime with I/O and time enabled.
///
/// ```no_run
/// # async fn example() -> Result<(), talaria::Error> {
/// let agent = talaria::Agent::builder(".").open().await?;
/// let answer = agent.chat("What does this project do?").await?;
/// agent.close().await;
/// # Ok(())
/// # }
/// ```
pub struct Agent {
    core: Arc<agent::Agent>,
    services: Arc<Services>,
    bridge: Arc<Bridge>,
    /// Held for a turn, so that each gets its own answer.
    turn: tokio::sync::Mutex<()>,
    cancel: Mutex<CancellationToken>,
}

/// Says how to open an [`Agent`].
#[must_use]
pub struct Builder {
    folder: PathBuf,
    session: Option<String>,
    mode: Option<Mode>,
    model: Option<String>,
    host: Option<Box<dyn Host>>,
    tools: Vec<Box<dyn Tool>>,
}

/// How a turn ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reply {
    /// What the model said after its last tool call.
    pub text: String,
    /// Why it stopped.
    pub stop_reason: StopReason,
}

/// A failure, in words that name its cause and the way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Agent {
    /// An agent that works in `folder`.
    pub fn builder(folder: impl Into<PathBuf>) -> Builder {
        Builder {
            folder: folder.into(),
            session: None,
            mode: None,
            model: None,
            host: None,
            tools: Vec::new(),
        }
    }

    /// Runs one turn, and returns the answer. A slash command works as it does anywhere else.
    pub async fn chat(&self, message: &str) -> Result<String, Error> {
        Ok(self.prompt(message).await?.text)
    }

    /// Like [`Agent::chat`], and also tells why the turn ended. Dropping the future cancels the turn.
    pub async fn prompt(&self, message: &str) -> Result<Reply, Error> {
        let prompt =
            Prompt::new(vec![Block::Text { text: message.into() }]).await.map_err(failure)?;
        let _turn = self.turn.lock().await;
        let cancel = CancellationToken::new();
        *self.cancel.lock() = cancel.clone();
        let _cancels_on_drop = cancel.clone().drop_guard();
        let core = Arc::clone(&self.core);
        // The turn has a task of its own, so that even an abandoned one ends properly and is
        // stored.
        let ended = tokio::spawn(async move { core.prompt(prompt, &cancel).await }).await;
        let text = self.bridge.take_answer();
        let stop_reason = ended.map_err(failure)?.map_err(failure)?;
        Ok(Reply { text, stop_reason })
    }

    /// Stops the running turn, if there is one.
    pub fn cancel(&self) {
        self.cancel.lock().cancel();
    }

    /// What [`Builder::resume`] and `talaria run --resume` take.
    pub fn session_id(&self) -> &str {
        self.core.id()
    }

    /// Stops the session's commands and servers, and waits until all is stored.
    pub async fn close(self) {
        self.core.close().await;
        self.services.shut_down().await;
    }
}

impl Builder {
    /// Goes on with a stored session.
    pub fn resume(mut self, session_id: impl Into<String>) -> Self {
        self.session = Some(session_id.into());
        self
    }

    /// Sets what may be done unasked, in place of the configured mode.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Picks a model by its name, or as `provider:model`.
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.model = Some(name.into());
        self
    }

    /// Without a host, nothing is shown and whatever needs approval is refused.
    pub fn host(mut self, host: impl Host + 'static) -> Self {
        self.host = Some(Box::new(host));
        self
    }

    /// Offers the model one more tool.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Box::new(tool));
        self
    }

    /// Opens the session. It fails if no model is configured.
    pub async fn open(self) -> Result<Agent, Error> {
        let services = Services::new(Environment::capture().map_err(Error)?);
        let tools: Result<Vec<_>, _> = self.tools.into_iter().map(tool::adopt).collect();
        let options = Options {
            folders: vec![services.env.cwd.join(self.folder).components().collect()],
            tools: tools.map_err(Error)?,
            mode: self.mode,
            model: self.model.map(ModelChoice::Named),
            ..Options::default()
        };
        let identity = match self.session {
            Some(id) => Identity::Stored(id),
            None => Identity::New(Store::new_id()),
        };
        let bridge = Arc::new(Bridge::new(self.host));
        let core = agent::Agent::new(&services, identity, options, bridge.clone())
            .await
            .map_err(failure)?;
        core.model().map_err(failure)?;
        Ok(Agent {
            core,
            services,
            bridge,
            turn: tokio::sync::Mutex::default(),
            cancel: Mutex::default(),
        })
    }
}

fn failure(cause: impl ToString) -> Error {
    Error(cause.to_string())
}
