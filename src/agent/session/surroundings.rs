//! All that follows from the configuration and the entry point's options. It is made anew before
//! each turn, and never changed in place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Options, servers};
use crate::agent::{Error, Services};
use crate::base::blocking;
use crate::config::{Config, Environment};
use crate::knowledge::Knowledge;
use crate::mcp;
use crate::policy::Policy;
use crate::provider::{self, Choice};
use crate::store::SessionFile;
use crate::workspace::checkpoint::Checkpoints;
use crate::workspace::shell::Shell;

#[derive(Clone)]
pub struct Surroundings {
    pub options: Options,
    pub config: Arc<Config>,
    pub shell: Arc<Shell>,
    pub policy: Arc<Policy>,
    pub mcp: mcp::Servers,
    /// Absent if they are turned off.
    pub checkpoints: Option<Arc<Checkpoints>>,
    /// The model to use when the user has picked none, or how to get one.
    pub default_model: Result<Choice, String>,
}

/// A shared handle on a session's latest surroundings.
#[derive(Clone)]
pub struct Current(Arc<Mutex<Arc<Surroundings>>>);

/// The part of the surroundings that takes a look at the disk.
struct FromDisk {
    config: Arc<Config>,
    specs: Vec<mcp::ServerSpec>,
    shell: Arc<Shell>,
    policy: Policy,
}

impl Surroundings {
    /// Whatever `last` has that is still right is kept: running servers, and the checkpoints' cache.
    pub async fn load(
        services: &Services,
        file: &SessionFile,
        options: Options,
        last: Option<&Self>,
    ) -> Result<Self, Error> {
        let read = blocking({
            let env = Arc::clone(&services.env);
            let options = options.clone();
            let outputs = file.outputs.clone();
            let shell = last.map(|last| Arc::clone(&last.shell));
            move || FromDisk::read(&env, &options, &outputs, shell)
        });
        let FromDisk { config, specs, shell, policy } = read.await?;
        shell.login.start(&config, &services.processes);
        let policy = Arc::new(match last {
            Some(last) => policy.following(&last.policy),
            None => policy,
        });
        let context = servers::mcp_context(services, &config, &options.folders);
        let mcp = match last {
            Some(last) => last.mcp.changed_to(specs, context),
            None => mcp::Servers::start(specs, context),
        };
        let checkpoints = match last {
            Some(last) if last.config.file.checkpoints == config.file.checkpoints => {
                last.checkpoints.clone().inspect(|checkpoints| checkpoints.forget_refusals())
            }
            _ => checkpoints(&config),
        };
        let default_model = match last.and_then(|last| last.detected_model(&config)) {
            Some(detected) => Ok(detected),
            None => services.providers.default_model(&config).await,
        };
        Ok(Self { options, config, shell, policy, mcp, checkpoints, default_model })
    }

    pub fn for_child(&self, options: Options) -> Self {
        Self { options, ..self.clone() }
    }

    pub fn cwd(&self) -> PathBuf {
        self.options.folders.first().cloned().unwrap_or_default()
    }

    pub fn knowledge(&self) -> Knowledge {
        Knowledge::new(&self.config, self.cwd(), Arc::clone(&self.policy))
    }

    /// A model that was found on a server stays, even if another has been loaded there since.
    fn detected_model(&self, config: &Config) -> Option<Choice> {
        let is_named =
            provider::configured_model(config).is_some() || config.selection.model.is_some();
        self.default_model.clone().ok().filter(|choice| !is_named && choice.note.is_some())
    }
}

impl Current {
    pub fn new(surroundings: Surroundings) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(surroundings))))
    }

    pub fn get(&self) -> Arc<Surroundings> {
        Arc::clone(&self.0.lock())
    }

    pub fn set(&self, next: Surroundings) {
        *self.0.lock() = Arc::new(next);
    }

    /// Like `set`, unless the session has been reopened since `last` was current.
    pub fn replace(&self, last: &Arc<Surroundings>, next: Surroundings) {
        let mut current = self.0.lock();
        if Arc::ptr_eq(&current, last) {
            *current = Arc::new(next);
        }
    }
}

impl FromDisk {
    fn read(
        env: &Arc<Environment>,
        options: &Options,
        outputs: &Path,
        known_shell: Option<Arc<Shell>>,
    ) -> Result<Self, Error> {
        let folders = &options.folders;
        if let Some(missing) = folders.first().filter(|cwd| !cwd.is_dir()) {
            return Err(Error::Invalid(format!("{} is not a folder", missing.display())));
        }
        let mut config = Config::load(env).map_err(Error::Config)?;
        let specs = servers::for_session(&config, options);
        config.add_secrets(&servers::secrets_of(&specs));

        let shell = known_shell.unwrap_or_else(|| Arc::new(Shell::find(env)));
        let tables = &config.file;
        let policy =
            Policy::new(env, &tables.permissions, &tables.sandbox, folders, outputs, shell.is_bash)
                .map_err(|cause| {
                    Error::Config(format!("{}: {cause}", env.home.config_file().display()))
                })?
                .with_checkpoints(&tables.checkpoints);
        Ok(Self { config: Arc::new(config), specs, shell, policy })
    }
}

fn checkpoints(config: &Config) -> Option<Arc<Checkpoints>> {
    let home = &config.env.home;
    let limits = &config.file.checkpoints;
    let own_folders = vec![home.config.clone(), home.data.clone()];
    limits
        .enabled
        .then(|| Arc::new(Checkpoints::new(home.data.join("checkpoints"), limits, own_folders)))
}
