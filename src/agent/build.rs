//! The constructor. Entry points say where a session works; the configuration decides the rest.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::log::Log;
use super::servers::{configured_servers, secrets_of};
use super::team::Parent;
use super::{Agent, Error, Services, State};
use crate::base::blocking;
use crate::config::Config;
use crate::host::{Host, Tool};
use crate::mcp::{self, ServerSpec};
use crate::policy::Policy;
use crate::provider::{self, WindowSource};
use crate::store::{SessionFile, SessionOverrides, Store};
use crate::tools::{Jobs, Workbench};
use crate::workspace::checkpoint::Checkpoints;
use crate::workspace::shell::Shell;

pub enum Identity {
    New(String),
    Stored(String),
    /// A subagent, with its parent's model, mode and MCP servers.
    Child(Parent),
}

#[derive(Default)]
pub struct Options {
    /// The session's folder, then any further ones. All absolute.
    pub folders: Vec<PathBuf>,
    /// Added to the system prompt.
    pub instructions: Option<String>,
    /// Used beside those in the configuration.
    pub mcp_servers: Vec<ServerSpec>,
    /// The entry point's own tools.
    pub tools: Vec<Arc<dyn Tool>>,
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
        let (id, file, settings, parent) = match identity {
            Identity::New(id) => {
                let file = services.store.session(&id)?;
                (id, file, SessionOverrides::default(), None)
            }
            Identity::Stored(id) => {
                let file = services.store.session(&id)?;
                let stored = file.clone();
                (id, file, blocking(move || stored.settings()).await?, None)
            }
            Identity::Child(parent) => {
                let id = Store::new_id();
                let file = parent.agent.file.child(&id);
                (id, file, SessionOverrides::default(), Some(parent))
            }
        };
        let shell = Shell::find(&services.env);
        let state = match &parent {
            Some(parent) => parent.agent.state.lock().for_child(options),
            None => State::new(services, &file, &shell, options, settings, None).await?,
        };
        let (home, limits) = (&services.env.home, &state.config.file.checkpoints);
        let own_folders = vec![home.config.clone(), home.data.clone()];
        let bench = Workbench {
            host,
            files: parent
                .as_ref()
                .map(|parent| Arc::clone(&parent.agent.bench.files))
                .unwrap_or_default(),
            jobs: Jobs::default(),
            shell,
            session_id: id.clone(),
            store: services.store.clone(),
            http: services.http.clone(),
            processes: services.processes.clone(),
            checkpoints: limits
                .enabled
                .then(|| Checkpoints::new(home.data.join("checkpoints"), limits, own_folders)),
            outputs: file.outputs.clone(),
            session_end: CancellationToken::new(),
        };
        let agent = Arc::new(Self {
            services: Arc::clone(services),
            client: provider::Client::new(Arc::clone(&services.providers), &id),
            log: tokio::sync::Mutex::new(Log::new(
                file.clone(),
                parent.as_ref().map(|parent| parent.team.clone()),
            )),
            id,
            parent,
            saving: tokio::sync::Mutex::default(),
            file,
            bench: Arc::new(bench),
            state: Mutex::new(state),
        });
        agent.ask_for_window_early();
        Ok(agent)
    }

    /// Gives an open session new folders, instructions and servers, from its next step on.
    pub async fn reopen(&self, options: Options) -> Result<(), Error> {
        let running = {
            let state = self.state.lock();
            Some((Arc::clone(&state.mcp), state.mcp_specs.clone()))
                .filter(|_| state.folders == options.folders)
        };
        let new = State::new(
            &self.services,
            &self.file,
            &self.bench.shell,
            options,
            SessionOverrides::default(),
            running,
        )
        .await?;
        let mut state = self.state.lock();
        let old = std::mem::replace(&mut *state, new);
        (state.settings, state.inbox) = (old.settings, old.inbox);
        (state.told, state.unbilled) = (old.told, old.unbilled);
        Ok(())
    }

    /// Reads the configuration again, so that a new key or setting needs no restart.
    pub(super) async fn reload(&self) -> Result<(), Error> {
        let (folders, secrets, detected) = {
            let state = self.state.lock();
            (state.folders.clone(), state.mcp_secrets.clone(), state.default_model.clone().ok())
        };
        let mut config = Config::load(&self.services.env).map_err(Error::Config)?;
        config.secrets.extend(&secrets);
        let policy = policy(&config, &folders, &self.file, &self.bench.shell)?;
        if !policy.has_same_folders(&self.state.lock().policy) {
            // Otherwise a command could widen the next turn's reach by leaving a link in a folder's place.
            return Err(Error::Invalid(
                "A folder of this session now leads somewhere else; open the session again".into(),
            ));
        }
        // A model that was found on a server stays, even if another has been loaded since.
        let is_unnamed =
            provider::configured_model(&config).is_none() && config.selection.model.is_none();
        let default_model = match detected.filter(|choice| is_unnamed && choice.note.is_some()) {
            Some(choice) => Ok(choice),
            None => self.services.providers.default_model(&config).await,
        };
        let mut state = self.state.lock();
        (state.config, state.policy, state.default_model) =
            (Arc::new(config), policy, default_model);
        Ok(())
    }

    /// The answer is then usually there by the first prompt.
    fn ask_for_window_early(&self) {
        let config = self.config();
        if let Some(model) =
            self.model().ok().and_then(|id| self.client.describe(&config, &id).ok())
            && model.window_source != WindowSource::Setting
            && !model.provider.base_url.is_empty()
        {
            drop(self.services.providers.survey(&config, &model.provider));
        }
    }
}

impl State {
    async fn new(
        services: &Arc<Services>,
        file: &SessionFile,
        shell: &Shell,
        options: Options,
        settings: SessionOverrides,
        running: Option<(Arc<mcp::Servers>, Vec<ServerSpec>)>,
    ) -> Result<Self, Error> {
        let Options { folders, instructions, mcp_servers, tools } = options;
        if let Some(missing) = folders.first().filter(|cwd| !cwd.is_dir()) {
            return Err(Error::Invalid(format!("{} is not a folder", missing.display())));
        }
        let mut config = Config::load(&services.env).map_err(Error::Config)?;
        let mut specs = configured_servers(&config);
        specs.retain(|spec| !mcp_servers.iter().any(|own| own.name == spec.name));
        specs.extend(mcp_servers);
        specs.retain(|_| config.file.toolsets.mcp != Some(false));
        let mcp_secrets = secrets_of(&specs);
        config.secrets.extend(&mcp_secrets);
        let config = Arc::new(config);
        Ok(Self {
            policy: policy(&config, &folders, file, shell)?,
            mcp: match running {
                Some((servers, same)) if same == specs => servers,
                _ => Arc::new(mcp::Servers::start(
                    specs.clone(),
                    services.mcp_context(&config, &folders),
                )),
            },
            default_model: services.providers.default_model(&config).await,
            mcp_specs: specs,
            own_tools: tools,
            inbox: None,
            told: Vec::new(),
            unbilled: Vec::new(),
            config,
            folders,
            settings,
            instructions,
            mcp_secrets,
        })
    }

    fn for_child(&self, options: Options) -> Self {
        Self {
            folders: options.folders,
            instructions: options.instructions,
            own_tools: options.tools,
            // With a title, it asks no model for one.
            settings: SessionOverrides { title: Some("Subagent".into()), ..self.settings.clone() },
            inbox: None,
            unbilled: Vec::new(),
            ..self.clone()
        }
    }
}

fn policy(
    config: &Config,
    folders: &[PathBuf],
    file: &SessionFile,
    shell: &Shell,
) -> Result<Arc<Policy>, Error> {
    let tables = &config.file;
    let policy = Policy::new(
        &config.env,
        &tables.permissions,
        &tables.sandbox,
        folders,
        &file.outputs,
        shell.is_bash,
    );
    let in_file =
        |cause| Error::Config(format!("{}: {cause}", config.env.home.config_file().display()));
    policy.map(Arc::new).map_err(in_file)
}
