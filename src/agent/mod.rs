//! The core that every entry point shares: one constructor ([`Agent::new`]) and one loop
//! ([`Agent::prompt`]). It knows no protocol and no user interface. Start reading at `turn.rs`.

mod calls;
mod commands;
mod context;
mod error;
mod hooks;
mod services;
mod session;
mod step;
mod subagent;
mod turn;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::base::blocking;
use crate::config::{Config, Mode, ModelId};
use crate::host::{Host, StopReason};
use crate::message::{CallResult, Message};
use crate::store::SessionOverrides;
use crate::tools::Registry;
pub use commands::CommandInfo;
pub use context::user_prompt::Prompt;
pub use error::Error;
pub use services::Services;
pub use session::fork::Fork;
pub use session::picker::PickerState;
pub use session::servers::{configured_servers, mcp_context};
pub use session::{Identity, ModelChoice, Options};
use session::{Log, Session, Totals, adopt_history, picker, replay, warm_up};
pub use step::SMALL_WINDOW;

/// One session, as entry points hold it.
pub struct Agent {
    session: Arc<Session>,
    /// A turn holds this from start to end, so turns run one at a time.
    log: tokio::sync::Mutex<Log>,
}

impl Agent {
    /// Opens a session. A new one is not stored until its first prompt. It succeeds with no model
    /// configured, so that history can always be read: [`Agent::model`] tells whether there is one.
    pub async fn new(
        services: &Arc<Services>,
        identity: Identity,
        options: Options,
        host: Arc<dyn Host>,
    ) -> Result<Arc<Self>, Error> {
        let session = Session::open(services, identity, options, host).await?;
        let log = tokio::sync::Mutex::new(Log::new(&session));
        Ok(Arc::new(Self { session, log }))
    }

    /// Lets a new session be opened again by its id, even if it gets no prompt now.
    pub async fn reserve(&self) {
        let reservation = self.session.file.reservation.clone();
        let overrides = self.session.overrides();
        let sweeper = reservation.clone();
        if let Err(error) = blocking(move || reservation.write(&overrides)).await {
            tracing::warn!("the session cannot be resumed before its first prompt: {error}");
        }
        self.session.services.unfinished.spawn_blocking(move || sweeper.sweep_others());
    }

    /// Gets the model's server ready in the background, for an entry point whose user is about to type.
    pub fn warm_up(&self) {
        let session = Arc::clone(&self.session);
        let warming = async move { warm_up::run(&session).await };
        tokio::spawn(self.ended().run_until_cancelled_owned(warming));
    }

    /// Runs one turn, after any that is already running. Whatever the result, the session stays
    /// usable, and all that finished is stored.
    pub async fn prompt(
        &self,
        prompt: Prompt,
        cancel: &CancellationToken,
    ) -> Result<StopReason, Error> {
        turn::run(&self.session, &mut *self.log.lock().await, prompt, cancel).await
    }

    /// Hands a message to the running turn for its next step, or gives it back if none is running.
    pub fn steer(&self, prompt: Prompt) -> Result<(), Prompt> {
        self.session.inbox.deliver(prompt)
    }

    /// Gives an open session new folders, instructions and servers, from its next step on.
    pub async fn reopen(&self, options: Options) -> Result<(), Error> {
        self.session.reopen(options).await
    }

    /// Emits the whole conversation, compacted parts included and undone turns left out.
    pub async fn replay(&self) -> Result<(), Error> {
        replay::replay(&self.session).await
    }

    /// Stores what was said elsewhere, so that the next prompt follows on from it.
    pub async fn adopt(&self, messages: Vec<Message>) -> Result<(), Error> {
        adopt_history::adopt(&self.session, &mut *self.log.lock().await, messages).await
    }

    /// Waits until all is on disk, and stops what the session left running.
    pub async fn close(&self) {
        self.session.ended.cancel();
        self.log.lock().await.settled().await;
        self.session.clean_up().await;
    }

    pub fn id(&self) -> &str {
        &self.session.id
    }

    /// A token that is cancelled when the session is closed.
    pub fn ended(&self) -> CancellationToken {
        self.session.ended.child_token()
    }

    /// The tokens and cost of every stored request of the session.
    pub async fn spent(&self) -> Result<Totals, Error> {
        Ok(Totals::of(&replay::stored_records(&self.session).await?))
    }

    pub async fn commands(&self) -> Vec<CommandInfo> {
        commands::list(&self.session).await
    }

    /// The settings, as they were last read.
    pub fn config(&self) -> Arc<Config> {
        self.session.config()
    }

    pub fn mode(&self) -> Mode {
        self.session.mode()
    }

    pub fn model(&self) -> Result<ModelId, Error> {
        self.session.model()
    }

    /// Applies the choices that `change` sets, from the next step on.
    pub async fn choose(&self, change: SessionOverrides) -> Result<(), Error> {
        Ok(self.session.choices.choose(change).await?)
    }

    pub fn choices(&self) -> PickerState {
        picker::state(&self.session)
    }

    /// The model on offer with this id or name.
    pub async fn find_model(&self, wanted: &str) -> Option<ModelId> {
        picker::find_model(&self.session, wanted).await
    }

    /// Asks the configured providers for their models, to fill [`PickerState::models`].
    pub async fn discover_models(&self) {
        picker::discover_models(&self.session).await;
    }

    /// The tools that a turn would offer, as far as that is known without asking a model's server.
    pub async fn tools(&self) -> Registry {
        calls::call_without_model::tools(&self.session).await
    }

    /// Takes one call along the path of a model's calls, and stores nothing.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: &str,
        cancel: &CancellationToken,
    ) -> CallResult {
        calls::call_without_model::call(&self.session, name, arguments, cancel).await
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.session.ended.cancel();
    }
}
