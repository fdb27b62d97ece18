//! The entry point for chat platforms. Each is an [`Adapter`] that carries messages to
//! [`Agent::prompt`] and events back; they run side by side with the cron ticker.

mod http;
mod saved;
mod telegram;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::agent::{self, Agent, Identity, Options, Services};
use crate::base::file_lock::FileLock;
use crate::base::text;
use crate::config::Config;
use crate::cron::{self, Courier};
use crate::host::{Event, Host};
use crate::store::{Store, StoreError};

/// How long last words may take to get out once the gateway is stopping.
const FAREWELL: Duration = Duration::from_secs(5);

/// A platform whose settings have been checked.
#[async_trait]
trait Adapter: Send {
    /// Serves until `stop`, which cancels its turns, and then waits for them. An error is one that
    /// waiting will not mend.
    async fn serve(self: Box<Self>, stop: CancellationToken) -> Result<(), String>;
}

pub struct Gateway {
    shared: Arc<GatewayEnv>,
    adapters: Vec<Box<dyn Adapter>>,
    _lock: FileLock,
}

/// What the adapters share.
struct GatewayEnv {
    services: Arc<Services>,
    /// The configuration as it was at the start. Each session reads its own.
    config: Config,
    folder: PathBuf,
    /// Where adapters keep what must outlive a restart.
    data: PathBuf,
    report: fn(&str),
}

struct PlatformCourier(Arc<Services>);

/// Delivers to the configured platforms. It needs no running gateway.
pub fn courier(services: &Arc<Services>) -> Arc<dyn Courier> {
    Arc::new(PlatformCourier(Arc::clone(services)))
}

impl Gateway {
    /// Checks every platform's settings before any is served. `report` gets lines for the operator.
    pub async fn open(services: &Arc<Services>, report: fn(&str)) -> Result<Self, String> {
        let shared = Arc::new(GatewayEnv::new(services, report)?);
        let lock = shared.lock()?;
        let tables = &shared.config.file.gateway;
        let mut adapters: Vec<Box<dyn Adapter>> = Vec::new();
        if let Some(table) = &tables.telegram {
            adapters.push(Box::new(telegram::Telegram::open(&shared, table)?));
        }
        if let Some(table) = &tables.http {
            adapters.push(Box::new(http::Endpoint::open(&shared, table).await?));
        }
        Ok(Self { shared, adapters, _lock: lock })
    }

    /// One platform's failure stops them all, so that whatever supervises the process sees it.
    pub async fn serve(self, stop: &CancellationToken) -> Result<(), String> {
        let services = &self.shared.services;
        if self.adapters.is_empty() {
            self.shared.report(
                "No platform is set up, so only scheduled jobs run; see `talaria gateway --help`.",
            );
        } else {
            self.shared.report(&format!("Sessions work in {}", self.shared.folder.display()));
        }
        let served = self.adapters.into_iter().map(|adapter| async move {
            let _stops_the_rest = stop.clone().drop_guard();
            adapter.serve(stop.clone()).await
        });
        let ticking = cron::keep_ticking(Arc::clone(services), courier(services), stop.clone());
        let (results, ()) = tokio::join!(join_all(served), ticking);
        results.into_iter().collect()
    }
}

impl GatewayEnv {
    fn new(services: &Arc<Services>, report: fn(&str)) -> Result<Self, String> {
        let env = &services.env;
        let config = Config::load(env)?;
        let folder = match &config.file.gateway.folder {
            Some(folder) => env.expand(folder),
            None => env.cwd.clone(),
        };
        if !folder.is_absolute() || !folder.is_dir() {
            return Err(format!(
                "{} is not the full path of a folder; set `folder` under [gateway] to one",
                folder.display()
            ));
        }
        Ok(Self {
            services: Arc::clone(services),
            data: env.home.data.join("gateway"),
            config,
            folder,
            report,
        })
    }

    /// Keeps a second gateway from starting. Two would answer the same messages, and overwrite each
    /// other's files.
    fn lock(&self) -> Result<FileLock, String> {
        let held = "A gateway is already running; stop it, or give this one another TALARIA_HOME";
        FileLock::try_for(&self.data.join("lock"))?.ok_or(held.into())
    }

    /// Opens the session `id`, or a new one if there is none or it has been deleted.
    async fn open_session(
        &self,
        id: Option<&str>,
        options: Options,
        host: Arc<dyn Host>,
    ) -> Result<Arc<Agent>, agent::Error> {
        let open = |identity| {
            let options = Options { folders: vec![self.folder.clone()], ..options.clone() };
            Agent::new(&self.services, identity, options, Arc::clone(&host))
        };
        if let Some(id) = id {
            match open(Identity::Stored(id.into())).await {
                Err(agent::Error::Store(StoreError::NotFound)) => {}
                opened => return opened,
            }
        }
        open(Identity::New(Store::new_id())).await
    }

    fn report(&self, line: &str) {
        let line = self.config.secrets.scrub(line);
        tracing::info!("{}", text::one_line(&line, 1_000));
        (self.report)(&line);
    }
}

#[async_trait]
impl Courier for PlatformCourier {
    async fn deliver(&self, platform: &str, chat: &str, text: &str) -> Result<(), String> {
        let config = Config::load(&self.0.env)?;
        match platform {
            "telegram" => telegram::deliver(&self.0, &config, chat, text).await,
            _ => Err(format!(
                "there is no delivery to `{platform}`; the one platform for it is telegram"
            )),
        }
    }
}

/// An event as a line of Markdown about the work, where it is worth one.
fn activity(event: &Event) -> Option<String> {
    Some(match event {
        Event::ToolAnnounced(call) => {
            format!("{} {}", call.marker(), text::code(&call.summary(160)))
        }
        Event::ToolFinished { result, .. } if result.has_failed() => {
            format!("✗ {}", text::code(&text::one_line(text::tail(&result.text, 160), 160)))
        }
        Event::Plan(todos) => {
            let lines = todos.iter().map(|todo| {
                let content = text::one_line(&todo.content, 160);
                format!("({}) {content}", todo.status.name().replace('_', " "))
            });
            lines.collect::<Vec<_>>().join("\n")
        }
        event => event.as_notice()?.text,
    })
}

/// Resolves when there is no more time for last words.
async fn out_of_time(stop: &CancellationToken) {
    stop.cancelled().await;
    tokio::time::sleep(FAREWELL).await;
}
