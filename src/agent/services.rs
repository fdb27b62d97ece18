//! What all the sessions of one process share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::task::TaskTracker;

use crate::base::blocking;
use crate::config::Environment;
use crate::lsp;
use crate::net::Http;
use crate::provider::Providers;
use crate::store::Store;
use crate::workspace::process::Processes;

pub struct Services {
    pub env: Arc<Environment>,
    pub store: Store,
    pub http: Http,
    pub providers: Arc<Providers>,
    pub processes: Processes,
    pub language_servers: lsp::Servers,
    /// Work that goes on after its request is answered, and must finish before we exit.
    pub(super) unfinished: TaskTracker,
    pub(super) has_stored: AtomicBool,
}

impl Services {
    /// Does no I/O.
    pub fn new(env: Environment) -> Arc<Self> {
        let processes = Processes::default();
        let http = Http::default();
        Arc::new(Self {
            store: Store::new(&env.home),
            providers: Arc::new(Providers::new(processes.clone(), http.clone())),
            http,
            env: Arc::new(env),
            processes,
            language_servers: lsp::Servers::default(),
            unfinished: TaskTracker::new(),
            has_stored: AtomicBool::new(false),
        })
    }

    /// Finishes writing, and stops every child process.
    pub async fn shut_down(&self) {
        self.unfinished.close();
        self.unfinished.wait().await;
        self.processes.stop_all().await;
        self.providers.keys.finish_renewals().await;
        if self.has_stored.load(Ordering::Relaxed) {
            let store = self.store.clone();
            if let Err(error) = blocking(move || store.update_index()).await {
                tracing::warn!("the index will catch up later: {error}");
            }
        }
    }
}
