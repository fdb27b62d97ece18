//! What the process knows of servers, and one session's line to its models.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::keys::Keys;
use super::llama::{self, LlamaServer};
use super::model::LearnedLimits;
use super::recover::Recovery;
use super::remedy::Remedy;
use super::server_info::ServerInfo;
use super::{
    ErrorKind, Fallbacks, Model, ModelError, ModelRequest, Reply, WindowSource, catalogue, ollama,
    warm_up,
};
use crate::config::{Config, MANAGED, ModelId, Provider};
use crate::host::EventSink;
use crate::net::Http;
use crate::workspace::process::Processes;

/// A server may be restarted with another model or window, so its answer goes stale.
const SURVEY_LIFE: Duration = Duration::from_secs(60);
/// How long a first request waits to learn its window.
const SURVEY_WAIT: Duration = Duration::from_millis(1000);
/// More than this many models is a marketplace, not a menu.
const MAX_LISTED: usize = 60;

type PendingInfo = Shared<BoxFuture<'static, Arc<ServerInfo>>>;

/// Shared by every session, so that connections, answers and managed servers are too.
pub struct Providers {
    processes: Processes,
    pub(super) http: Http,
    pub keys: Arc<Keys>,
    /// By name and base URL, since a plan and a key list different models at one address.
    surveys: Mutex<HashMap<(String, String), Surveyed>>,
    servers: Mutex<Vec<Arc<LlamaServer>>>,
    /// The means to stop the latest warm-up.
    pub(super) warm_up: Mutex<warm_up::Brakes>,
}

struct Surveyed {
    started: Instant,
    pending: PendingInfo,
    /// Serves while `pending` does not yet.
    previous: Arc<ServerInfo>,
}

pub struct Client {
    pub(super) providers: Arc<Providers>,
    pub(super) cache_key: String,
    learned: Mutex<HashMap<ModelId, LearnedLimits>>,
    server: Mutex<Option<Arc<LlamaServer>>>,
}

/// The part of a reply that has been shown so far.
#[derive(Default)]
pub struct PartialReply {
    pub text: String,
    pub thought: String,
}

impl Providers {
    pub fn new(processes: Processes, http: Http) -> Self {
        let keys = Arc::new(Keys::new(processes.clone()));
        Self {
            processes,
            http,
            keys,
            surveys: Mutex::default(),
            servers: Mutex::default(),
            warm_up: Mutex::default(),
        }
    }

    /// Asks a server about itself in the background, unless it answered lately.
    pub fn survey(&self, config: &Config, provider: &Arc<Provider>) -> PendingInfo {
        self.survey_if_older(config, provider, SURVEY_LIFE)
    }

    /// The models to offer in a picker, from what is known now.
    pub fn menu(&self, config: &Config, default: Option<&ModelId>) -> Vec<ModelId> {
        let mut menu: Vec<_> = default.into_iter().cloned().collect();
        let default = default.map(|id| id.provider.as_str());
        let is_offered = |provider: &&Arc<Provider>| {
            (provider.configured || Some(provider.name.as_str()) == default)
                && provider.missing().is_none()
        };
        for provider in config.providers.iter().filter(is_offered) {
            let survey = self.known(provider);
            let served = survey.models.iter().map(|served| served.name.as_str());
            let mut names: Vec<&str> = provider.models.iter().map(String::as_str).collect();
            if provider.models.is_empty() {
                let listed = catalogue::models(&provider.name);
                names.extend(listed.iter().copied());
                if listed.is_empty() || survey.models.len() <= MAX_LISTED {
                    names.extend(served.take(MAX_LISTED));
                }
            }
            menu.extend(names.into_iter().map(|name| ModelId::new(&provider.name, name)));
        }
        menu.extend(
            config.file.fallback.iter().filter_map(|text| config.parse_model(text, default).ok()),
        );
        let mut seen = std::collections::HashSet::new();
        menu.retain(|id| seen.insert(id.to_string().trim_end_matches(":latest").to_owned()));
        menu
    }

    pub fn known(&self, provider: &Provider) -> Arc<ServerInfo> {
        self.surveys.lock().get(&survey_key(provider)).map(Surveyed::latest).unwrap_or_default()
    }

    pub(super) fn survey_if_older(
        &self,
        config: &Config,
        provider: &Arc<Provider>,
        age: Duration,
    ) -> PendingInfo {
        let mut surveys = self.surveys.lock();
        let earlier = surveys.get(&survey_key(provider));
        if let Some(earlier) = earlier {
            let was_down = |survey: &Arc<ServerInfo>| {
                survey.failure.as_ref().is_some_and(|error| error.status.is_none())
            };
            let answer = earlier.pending.peek();
            if answer.is_none_or(|survey| earlier.started.elapsed() < age && !was_down(survey)) {
                return earlier.pending.clone();
            }
        }
        let access = self.access(config, provider);
        let take = async move {
            Arc::new(match access {
                Ok(access) => access.survey().await,
                Err(error) => ServerInfo::failed(error),
            })
        };
        let pending = take.boxed().shared();
        tokio::spawn(pending.clone());
        let previous = earlier.map(Surveyed::latest).unwrap_or_default();
        let surveyed = Surveyed { started: Instant::now(), pending: pending.clone(), previous };
        surveys.insert(survey_key(provider), surveyed);
        pending
    }

    /// Whether the server was asked about itself within `time`.
    pub(super) fn was_asked_within(&self, provider: &Provider, time: Duration) -> bool {
        let surveys = self.surveys.lock();
        surveys.get(&survey_key(provider)).is_some_and(|survey| survey.started.elapsed() < time)
    }

    fn llama_server(&self, config: &Config, id: &ModelId) -> Result<Arc<LlamaServer>, String> {
        let mut servers = self.servers.lock();
        // A model takes gigabytes, so one that no session is using makes way for the next.
        servers.retain(|server| {
            server.is_running() && (server.model == id.name || Arc::strong_count(server) > 1)
        });
        if let Some(server) = servers.iter().find(|server| server.model == id.name) {
            return Ok(Arc::clone(server));
        }
        let server = Arc::new(llama::start(config, id, &self.processes)?);
        servers.push(Arc::clone(&server));
        Ok(server)
    }
}

fn survey_key(provider: &Provider) -> (String, String) {
    (provider.name.clone(), provider.base_url.clone())
}

impl Surveyed {
    fn latest(&self) -> Arc<ServerInfo> {
        Arc::clone(self.pending.peek().unwrap_or(&self.previous))
    }
}

impl Client {
    pub fn new(providers: Arc<Providers>, cache_key: &str) -> Self {
        Self {
            providers,
            cache_key: cache_key.to_owned(),
            learned: Mutex::default(),
            server: Mutex::default(),
        }
    }

    /// What is known of a model now. It asks no server.
    pub fn describe(&self, config: &Config, id: &ModelId) -> Result<Model, ModelError> {
        let managed = self.server.lock().clone();
        let provider = match &managed {
            Some(server) if id.provider == MANAGED && server.model == id.name => {
                Some(&server.provider)
            }
            _ => config.provider(&id.provider),
        };
        let Some(provider) = provider else {
            let message = format!(
                "the provider {} is not configured; choose another model with /model",
                id.provider
            );
            return Err(ModelError::new(ErrorKind::Fatal, message));
        };
        Ok(Model::resolve(
            config,
            id,
            Arc::clone(provider),
            &self.providers.known(provider),
            self.learned(id),
        ))
    }

    /// Makes a model ready for a request: its server started, and asked for its window.
    pub async fn prepare(
        &self,
        config: &Config,
        id: &ModelId,
        events: &dyn EventSink,
    ) -> Result<Model, ModelError> {
        if id.provider == MANAGED {
            let fatal = |cause| ModelError::new(ErrorKind::Fatal, cause);
            *self.server.lock() = None;
            let server = self.providers.llama_server(config, id).map_err(fatal)?;
            *self.server.lock() = Some(Arc::clone(&server));
            server
                .loaded(&self.providers.http.client(config).map_err(fatal)?, events)
                .await
                .map_err(fatal)?;
        }
        let model = self.describe(config, id)?;
        if let Some(missing) = model.provider.missing() {
            return Err(ModelError::with_advice(ErrorKind::Auth, missing));
        }
        let is_guess = model.window_source == WindowSource::Default
            || (model.window_source == WindowSource::Catalogue
                && (model.provider.is_local() || model.provider.subscription().is_some()));
        if !is_guess && !model.may_choose_guidance {
            return Ok(model);
        }
        // Ollama gives a model's window only once a request has loaded it.
        let age = if model.is_ollama && is_guess { Duration::ZERO } else { SURVEY_LIFE };
        let survey = self.providers.survey_if_older(config, &model.provider, age);
        if !self.learned(id).slow_survey && tokio::time::timeout(SURVEY_WAIT, survey).await.is_err()
        {
            self.learn(id, |learned| learned.slow_survey = true);
        }
        let model = self.describe(config, id)?;
        if !model.is_ollama || model.window_source != WindowSource::Default {
            return Ok(model);
        }
        ollama::load(self, config, &model).await;
        self.describe(config, id)
    }

    /// `partial` holds what has been shown of the current attempt, for a caller that drops this future.
    pub async fn complete(
        &self,
        config: &Config,
        fallbacks: &mut Fallbacks,
        request: &ModelRequest,
        events: &dyn EventSink,
        partial: &mut PartialReply,
    ) -> Result<Reply, ModelError> {
        self.providers.warm_up.lock().stop_prefill();
        Recovery { client: self, config, request, events, partial }.ask_any(fallbacks).await
    }

    /// Forgets what held only for a history that has since been compacted. A cap that a provider
    /// demanded may have been no more than the room left in the window.
    pub fn forget_history(&self, id: &ModelId) {
        self.learn(id, |learned| {
            learned.max_tokens = None;
            learned.remedies.retain(|remedy| !matches!(remedy, Remedy::WithoutImages(_)));
        });
    }

    /// Takes a limit that the provider has shown to hold over every other source.
    pub fn learn_window(&self, id: &ModelId, window: u64) {
        self.learn(id, |learned| learned.window = Some(window));
    }

    pub(super) fn learned(&self, id: &ModelId) -> LearnedLimits {
        self.learned.lock().get(id).cloned().unwrap_or_default()
    }

    pub(super) fn learn(&self, id: &ModelId, change: impl FnOnce(&mut LearnedLimits)) {
        change(self.learned.lock().entry(id.clone()).or_default());
    }
}

impl PartialReply {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.thought.is_empty()
    }
}
