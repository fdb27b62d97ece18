//! The flags with which `chat` and `run` choose their session.

use std::path::PathBuf;
use std::sync::Arc;

use super::Failure;
use crate::agent::{self, Agent, Identity, ModelChoice, Options, Services};
use crate::base::blocking;
use crate::config::Mode;
use crate::host::{Event, Host};
use crate::store::{Store, StoreError};

#[derive(clap::Args, Default)]
pub struct SessionFlags {
    /// Go on with the latest session in this folder
    #[arg(long = "continue", conflicts_with = "resume")]
    latest: bool,
    /// Go on with this session, in its own folder
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// A model's name, or provider:model
    #[arg(long)]
    model: Option<String>,
    /// plan, default, accept_edits, auto or full_access
    #[arg(long)]
    mode: Option<Mode>,
}

pub struct Session {
    pub agent: Arc<Agent>,
    pub folder: PathBuf,
}

impl SessionFlags {
    pub fn resumes(&self) -> bool {
        self.latest || self.resume.is_some()
    }

    /// Opens the session, and fails unless it has a model.
    pub async fn open(
        &self,
        services: &Arc<Services>,
        host: Arc<dyn Host>,
    ) -> Result<Session, Failure> {
        let here = &services.env.cwd;
        let (identity, mut folders) = match self.stored_id(services).await? {
            Some(id) => (Identity::Stored(id.clone()), stored_folders(services, id).await?),
            None => (Identity::New(Store::new_id()), Vec::new()),
        };
        let notice = match folders.first() {
            Some(own) if !own.is_dir() => Some(format!(
                "This session's folder, {}, is gone, so it goes on in {}.",
                own.display(),
                here.display()
            )),
            Some(own) if own != here => Some(format!("This session works in {}.", own.display())),
            _ => None,
        };
        match folders.first_mut() {
            Some(own) if own.is_dir() => {}
            Some(gone) => gone.clone_from(here),
            None => folders.push(here.clone()),
        }
        let folder = folders[0].clone();
        let options = Options {
            folders,
            mode: self.mode,
            model: self.model.clone().map(ModelChoice::Named),
            ..Options::default()
        };
        let agent = Agent::new(services, identity, options, Arc::clone(&host)).await?;
        agent.model()?;
        if let Some(notice) = notice {
            host.emit(Event::warning(notice)).await;
        }
        Ok(Session { agent, folder })
    }

    async fn stored_id(&self, services: &Services) -> Result<Option<String>, Failure> {
        if !self.latest {
            return Ok(self.resume.clone());
        }
        let store = services.store.clone();
        let here = services.env.cwd.clone();
        let page = blocking(move || store.list(Some(&here), None)).await;
        let page = page.map_err(agent::Error::from)?;
        match page.sessions.into_iter().next() {
            Some(latest) => Ok(Some(latest.id)),
            None => Err(Failure::misuse(format!(
                "There is no session in {} to continue; leave out --continue to start one.",
                services.env.cwd.display()
            ))),
        }
    }
}

impl Session {
    /// Opens an empty session with this one's folder, model and mode.
    pub async fn afresh(
        &self,
        services: &Arc<Services>,
        host: Arc<dyn Host>,
    ) -> Result<Self, agent::Error> {
        let folder = self.folder.clone();
        let options = Options {
            folders: vec![folder.clone()],
            mode: Some(self.agent.mode()),
            model: self.agent.model().ok().map(ModelChoice::Known),
            ..Options::default()
        };
        let agent = Agent::new(services, Identity::New(Store::new_id()), options, host).await?;
        Ok(Self { agent, folder })
    }
}

async fn stored_folders(services: &Services, id: String) -> Result<Vec<PathBuf>, Failure> {
    let store = services.store.clone();
    let wanted = id.clone();
    match blocking(move || store.session(&wanted)?.settings()).await {
        Ok(settings) => Ok(settings.folders.unwrap_or_default()),
        Err(StoreError::NotFound) => Err(Failure::misuse(format!(
            "There is no session {id:?}; `talaria sessions list` shows the ids."
        ))),
        Err(error) => Err(agent::Error::from(error).into()),
    }
}
