//! What lasts from one turn to the next. Each part owns its state, and the session holds the parts.

pub mod adopt_history;
mod browser;
mod choices;
pub mod fork;
mod inbox;
mod log;
mod masking;
mod notices;
mod options;
pub mod picker;
pub mod replay;
pub mod servers;
mod spending;
mod surroundings;
pub mod title;
pub mod warm_up;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::context::changed_files::FileWatch;
use super::subagent::Parent;
use super::{Error, Services};
use crate::base::blocking;
use crate::config::{Config, Effort, Mode, ModelId};
use crate::host::{Event, Host};
use crate::lsp;
use crate::provider::{self, Model, WindowSource};
use crate::store::{SessionFile, SessionOverrides, Store};
use crate::tools::files::{Buffers, Files};
use crate::tools::{
    self, BackgroundJobs, Launcher, PastSessions, Paths, ResultLimit, SessionSandbox,
};
use crate::web::Web;
use choices::Choices;
use inbox::Inbox;
pub use log::{Log, Recorder};
use masking::MaskingHost;
use notices::Notices;
pub use options::{Identity, ModelChoice, Options};
use spending::SideCosts;
pub use spending::Totals;
use surroundings::Current;
pub use surroundings::Surroundings;

pub struct Session {
    pub id: String,
    pub services: Arc<Services>,
    pub file: SessionFile,
    /// The entry point, behind the door at which secrets are masked.
    pub host: Arc<dyn Host>,
    /// The turn that a subagent works for.
    pub parent: Option<Parent>,
    pub client: provider::Client,
    pub choices: Choices,
    pub inbox: Inbox,
    pub notices: Notices,
    /// What language servers have found, and the model has yet to hear.
    pub new_errors: lsp::Mailbox,
    pub side_costs: SideCosts,
    pub jobs: Arc<BackgroundJobs>,
    pub buffers: Arc<Buffers>,
    pub sandbox: Arc<SessionSandbox>,
    pub file_watch: FileWatch,
    /// Cancelled when the session is closed.
    pub ended: CancellationToken,
    current: Current,
}

impl Session {
    pub async fn open(
        services: &Arc<Services>,
        identity: Identity,
        options: Options,
        host: Arc<dyn Host>,
    ) -> Result<Arc<Self>, Error> {
        let (id, file, overrides, parent) = match identity {
            Identity::New(id) => {
                (id.clone(), services.store.session(&id)?, SessionOverrides::default(), None)
            }
            Identity::Stored(id) => {
                let file = services.store.session(&id)?;
                let stored = file.clone();
                (id, file, blocking(move || stored.settings()).await?, None)
            }
            Identity::Child(parent) => {
                let id = Store::new_id();
                let file = parent.session.file.child(&id);
                // With a title, it asks no model for one.
                let overrides = SessionOverrides {
                    title: Some("Subagent".into()),
                    ..parent.session.choices.get()
                };
                (id, file, overrides, Some(parent))
            }
        };
        let current = Current::new(match &parent {
            Some(parent) => parent.session.surroundings().for_child(options.clone()),
            None => Surroundings::load(services, &file, options.clone(), None).await?,
        });
        let host: Arc<dyn Host> = Arc::new(MaskingHost::new(host, current.clone()));
        let ended = CancellationToken::new();
        let sandbox = match &parent {
            Some(parent) => Arc::clone(&parent.session.sandbox),
            None => Arc::new(SessionSandbox::new(Arc::clone(&host), ended.clone())),
        };
        let session = Arc::new(Self {
            services: Arc::clone(services),
            client: provider::Client::new(Arc::clone(&services.providers), &id),
            choices: Choices::new(file.clone(), overrides),
            inbox: Inbox::default(),
            notices: Notices::new(host.clone()),
            new_errors: lsp::Mailbox::default(),
            side_costs: SideCosts::default(),
            file_watch: FileWatch::default(),
            jobs: Arc::new(BackgroundJobs::new(ended.clone())),
            buffers: parent
                .as_ref()
                .map(|parent| Arc::clone(&parent.session.buffers))
                .unwrap_or_default(),
            id,
            file,
            host,
            parent,
            sandbox,
            ended,
            current,
        });
        session.choose_at_opening(options).await?;
        session.ask_for_window_early();
        Ok(session)
    }

    pub async fn reopen(&self, options: Options) -> Result<(), Error> {
        let next =
            Surroundings::load(&self.services, &self.file, options, Some(&self.surroundings()))
                .await?;
        self.current.set(next);
        Ok(())
    }

    /// Reads the configuration again, so that a new key, server or setting needs no restart.
    pub async fn reload(&self) -> Result<(), Error> {
        if self.parent.is_some() {
            // A subagent keeps the servers and rules of the turn that it works for.
            return Ok(());
        }
        let last = self.surroundings();
        let next =
            Surroundings::load(&self.services, &self.file, last.options.clone(), Some(&last))
                .await?;
        if !next.policy.has_same_folders(&last.policy) {
            // Otherwise a command could widen the next turn's reach by leaving a link in a folder's place.
            let text = "A folder of this session now leads somewhere else; open the session again";
            return Err(Error::Invalid(text.into()));
        }
        self.current.replace(&last, next);
        Ok(())
    }

    pub async fn clean_up(&self) {
        if self.parent.is_some() {
            return;
        }
        let surroundings = self.surroundings();
        surroundings.mcp.close().await;
        // A stored session's temp space goes when the session is deleted.
        if !self.file.exists() {
            blocking(move || surroundings.policy.remove_private_temp()).await;
        }
    }

    pub async fn emit(&self, event: Event) {
        self.host.emit(event).await;
    }

    pub fn surroundings(&self) -> Arc<Surroundings> {
        self.current.get()
    }

    /// Keeps the checkpoints within their bounds, without holding up the turn.
    pub(super) fn prune_checkpoints(&self) {
        if let Some(checkpoints) = self.surroundings().checkpoints.clone() {
            self.services.unfinished.spawn_blocking(move || {
                if let Err(error) = checkpoints.prune() {
                    tracing::warn!("the checkpoints were not pruned: {error}");
                }
            });
        }
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.surroundings().config)
    }

    pub fn mode(&self) -> Mode {
        match &self.parent {
            // A subagent may be held to reading. It can have no other mode of its own.
            Some(_) if self.surroundings().options.mode == Some(Mode::Plan) => Mode::Plan,
            Some(parent) => parent.session.mode(),
            None => self.choices.get().mode.unwrap_or(self.config().mode),
        }
    }

    pub fn effort(&self) -> Effort {
        self.choices.get().effort.unwrap_or(self.config().effort)
    }

    /// The model that the user picked, for as long as its provider is set up, and else the default.
    pub fn model(&self) -> Result<ModelId, Error> {
        let surroundings = self.surroundings();
        if let Some(picked) = self.choices.get().model
            && let Some(provider) = surroundings.config.provider(&picked.provider)
            && provider.missing().is_none()
        {
            return Ok(picked);
        }
        surroundings.default_model.clone().map(|default| default.id).map_err(Error::NoModel)
    }

    /// What is known of the model now, without asking its server.
    pub fn known_model(&self) -> Option<Model> {
        self.client.describe(&self.config(), &self.model().ok()?).ok()
    }

    /// The session's choices and folders, to store beside a prompt.
    pub fn overrides(&self) -> SessionOverrides {
        SessionOverrides {
            folders: Some(self.surroundings().options.folders.clone()),
            ..self.choices.get()
        }
    }

    /// What tools can reach now. `result_cap` is the most bytes of a result that the model gets.
    pub fn tool_context(&self, result_cap: usize, cancel: &CancellationToken) -> tools::Context {
        let surroundings = self.surroundings();
        let config = &surroundings.config;
        let paths = Paths::new(surroundings.cwd(), Arc::clone(&config.env));
        tools::Context {
            files: Files::new(
                paths.clone(),
                Arc::clone(&self.host),
                Arc::clone(&surroundings.policy),
                Arc::clone(&self.buffers),
                Arc::clone(&config.secrets),
            ),
            launcher: self.launcher(),
            jobs: Arc::clone(&self.jobs),
            web: Web::new(Arc::clone(config), self.services.http.clone()),
            knowledge: surroundings.knowledge(),
            past_sessions: PastSessions::new(self.services.store.clone(), self.id.clone()),
            subagents: None,
            env: Arc::clone(&config.env),
            host: Arc::clone(&self.host),
            secrets: Arc::clone(&config.secrets),
            limit: ResultLimit::new(
                result_cap,
                self.file.outputs.clone(),
                Arc::clone(&config.secrets),
            ),
            cancel: cancel.clone(),
            paths,
        }
    }

    pub fn launcher(&self) -> Launcher {
        let shell = Arc::clone(&self.surroundings().shell);
        let processes = self.services.processes.clone();
        Launcher::new(
            shell,
            self.config(),
            processes,
            Arc::clone(&self.sandbox),
            self.ended.clone(),
        )
    }

    async fn choose_at_opening(&self, Options { mode, model, .. }: Options) -> Result<(), Error> {
        let model = match model {
            Some(ModelChoice::Named(name)) => Some(picker::parse_model(self, &name)?),
            Some(ModelChoice::Known(id)) => Some(id),
            None => None,
        };
        if mode.is_some() || model.is_some() {
            self.choices
                .choose(SessionOverrides { mode, model, ..SessionOverrides::default() })
                .await?;
        }
        Ok(())
    }

    /// The answer is then usually there by the first prompt.
    fn ask_for_window_early(&self) {
        if let Some(model) = self.known_model()
            && model.window_source != WindowSource::Setting
            && !model.provider.base_url.is_empty()
        {
            drop(self.services.providers.survey(&self.config(), &model.provider));
        }
    }
}
