//! Gets a server ready while the user types: it opens the connection, and has an idle llama.cpp or
//! Ollama read the start of the first request into its cache. Nothing here may cost money, and a
//! failure is only logged, since the first real request meets it again.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::attempt::Attempt;
use super::model::is_in_ollamas_cloud;
use super::output_cap::OutputCap;
use super::server_info::{self, is_same_model, items};
use super::{Client, Model, ModelRequest, Providers, http, ollama, wire};
use crate::config::{Config, ModelId, Provider};
use crate::host::Silence;
use crate::net::CappedBody;

/// A server that has answered this lately still has its connection open.
const FRESH: Duration = Duration::from_secs(5);
/// This ends the reply if the user's `extra_body` has lifted its cap of one token.
const MAX_REPLY_BYTES: usize = 4 << 10;

/// A server that runs the model itself, and so reads a prompt for nothing.
pub struct WarmUp<'a> {
    client: &'a Client,
    config: &'a Config,
    model: Model,
    server: Server,
    brakes: Brakes,
}

/// What stops a warm-up. A real request stops only the prefill, since Ollama would start a load over.
#[derive(Clone, Default)]
pub(super) struct Brakes {
    load: CancellationToken,
    prefill: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
enum Server {
    LlamaCpp,
    Ollama,
}

impl Brakes {
    pub fn stop_prefill(&self) {
        self.prefill.cancel();
    }

    /// Stops all of the last warm-up, and returns the brakes of the next.
    fn hand_on(&mut self) -> Self {
        let last = std::mem::take(self);
        last.load.cancel();
        last.prefill.cancel();
        self.clone()
    }
}

impl<'a> WarmUp<'a> {
    /// Opens the connection, by asking for the list of models. An error says why no more can be done.
    pub async fn connect(
        client: &'a Client,
        config: &'a Config,
        id: &ModelId,
    ) -> Result<Self, String> {
        let providers = &client.providers;
        let brakes = providers.warm_up.lock().hand_on();
        let describe = || client.describe(config, id).map_err(|error| error.message);
        let provider = describe()?.provider;
        // A server that Talaria would have to start has no address yet.
        if provider.base_url.is_empty() || provider.missing().is_some() {
            return Err("the provider cannot be asked yet".into());
        }
        let pending = providers.survey(config, &provider);
        if !providers.was_asked_within(&provider, FRESH) {
            // A new survey would make a prompt wait for it, where the last one is still good.
            let list = wire::api_url(provider.api_mode, &provider.base_url, "models");
            get(providers, config, &provider, &list).await;
        }
        let info = pending.await;
        let server = if info.is_llama_cpp() {
            Server::LlamaCpp
        } else if info.is_ollama {
            Server::Ollama
        } else {
            return Err("the server is not known to be llama.cpp or Ollama".into());
        };
        let warm_up = Self { client, config, model: describe()?, server, brakes };
        if !warm_up.is_free().await {
            return Err("the model may cost money".into());
        }
        Ok(warm_up)
    }

    /// Whether the server has nothing else to do, as far as it tells. Ollama does not say that it is
    /// busy, so there it means that no other model would be pushed out of memory.
    pub async fn is_server_idle(&self) -> bool {
        match self.server {
            Server::LlamaCpp => self.page("/slots").await.as_array().is_some_and(|slots| {
                !slots.is_empty() && slots.iter().all(|slot| slot["is_processing"] == false)
            }),
            Server::Ollama => self.page("/api/ps").await["models"]
                .as_array()
                .is_some_and(|loaded| loaded.iter().all(|model| self.is_ours(model))),
        }
    }

    /// Has Ollama load the model, which also tells its window.
    pub async fn load_model(&self) {
        if self.server == Server::Ollama && !self.brakes.prefill.is_cancelled() {
            let loading = ollama::load(self.client, self.config, &self.model);
            self.brakes.load.run_until_cancelled(loading).await;
        }
    }

    /// Sends `request` just as a turn would, but for a reply of one token, which is thrown away.
    pub async fn prefill(&self, mut model: Model, request: &ModelRequest) -> Result<(), String> {
        let Self { client, config, .. } = *self;
        model.output_cap = OutputCap::fixed(1);
        let attempt = Attempt { client, config, model: &model, request, events: &Silence };
        let reading = async {
            let mut response = attempt.send().await.map_err(|error| error.message)?;
            CappedBody::read(&mut response, MAX_REPLY_BYTES).await;
            Ok(())
        };
        self.brakes
            .prefill
            .run_until_cancelled(reading)
            .await
            .ok_or("another request needs the server")?
    }

    /// Ollama also serves its cloud's models, which are paid for, and may go by any name.
    async fn is_free(&self) -> bool {
        let Model { id, provider, price, .. } = &self.model;
        if price.is_known() {
            return false;
        }
        if self.server == Server::LlamaCpp {
            return true;
        }
        let is_on_disk = |model: &Value| self.is_ours(model) && model["remote_host"].is_null();
        !is_in_ollamas_cloud(id, provider)
            && items(&self.page("/api/tags").await["models"]).any(is_on_disk)
    }

    fn is_ours(&self, listed: &Value) -> bool {
        listed["name"].as_str().is_some_and(|name| is_same_model(name, &self.model.id.name))
    }

    /// A page of the server's own API.
    async fn page(&self, path: &str) -> Value {
        let provider = &self.model.provider;
        get(&self.client.providers, self.config, provider, &server_info::native_url(provider, path))
            .await
    }
}

/// The page at `url`, or null if it cannot be had.
async fn get(providers: &Providers, config: &Config, provider: &Arc<Provider>, url: &str) -> Value {
    let asking = async {
        let http = &http::client(providers, config)?;
        let ask = |keyed: Arc<Provider>| async move { server_info::get(http, &keyed, url).await };
        providers.access(config, provider)?.with_key(ask).await
    };
    asking.await.unwrap_or_default()
}
