//! Telegram, by long polling.
//!
//! Telegram forgets an update once a later poll confirms it. So a message is stored before it is
//! confirmed, marked before its turn starts, and forgotten when its reply is out. After a restart
//! an unmarked one runs, and the sender of a marked one is told that it was interrupted.

mod api;
mod chat;
mod host;
mod markup;
mod poll;
mod rich;
mod update;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::saved::Saved;
use super::{Adapter, GatewayEnv, out_of_time};
use crate::agent::Services;
use crate::config::Config;
use crate::config::gateway::TelegramTable;
use api::{Api, ApiError, Place};
use update::IncomingMessage;

/// A job's run must end, so its delivery does not wait out a long outage as a chat's reply does.
const DELIVERY_RETRIES: u32 = 3;

pub struct Telegram {
    gateway: Arc<GatewayEnv>,
    table: TelegramTable,
    api: Api,
}

/// What the poller and the chats share.
struct Bot {
    gateway: Arc<GatewayEnv>,
    table: TelegramTable,
    api: Api,
    name: String,
    ledger: Saved<Ledger>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

/// What the bot keeps on disk, so that a restart neither loses a message nor runs one twice.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Ledger {
    /// The ids in the last poll, which Telegram sends again unless it has seen the next one. An
    /// offset would not do: after a quiet week ids start at random, and it could skip new ones.
    last_updates: Vec<i64>,
    unanswered: Vec<IncomingMessage>,
    /// The id of each place's session.
    sessions: BTreeMap<String, String>,
}

/// Sends Markdown to `chat`, which is a chat's id, with `:TOPIC` after it in a forum.
pub async fn deliver(
    services: &Services,
    config: &Config,
    chat: &str,
    text: &str,
) -> Result<(), String> {
    let table = config.file.gateway.telegram.as_ref();
    let table = table.ok_or("Telegram is not set up; add [gateway.telegram] to config.toml")?;
    let place = Place::parse(chat)
        .ok_or_else(|| format!("`{chat}` is not a Telegram chat; give its numeric id"))?;
    let api = Api::new(services, config, table)?.with_retries(DELIVERY_RETRIES);
    let sent = send_all(&api, place, &config.secrets.scrub(text)).await;
    sent.map_err(|failure| failure.to_string())
}

async fn send_all(api: &Api, place: Place, markdown: &str) -> Result<(), ApiError> {
    for page in markup::pages(markdown) {
        api.send(place, &page, Value::Null).await?;
    }
    Ok(())
}

impl Telegram {
    pub fn open(gateway: &Arc<GatewayEnv>, table: &TelegramTable) -> Result<Self, String> {
        Ok(Self {
            api: Api::new(&gateway.services, &gateway.config, table)?,
            gateway: Arc::clone(gateway),
            table: table.clone(),
        })
    }
}

#[async_trait]
impl Adapter for Telegram {
    async fn serve(self: Box<Self>, stop: CancellationToken) -> Result<(), String> {
        let Self { gateway, table, api } = *self;
        let introduction = poll::call_until_answered(&gateway, &table, &api, "getMe", json!({}));
        let Some(me) = stop.run_until_cancelled(introduction).await.transpose()? else {
            return Ok(());
        };
        // Update ids and chats belong to one bot, whichever token it has now.
        let id = me["id"].as_u64().unwrap_or_default();
        let bot = Arc::new(Bot {
            name: me["username"].as_str().unwrap_or_default().into(),
            ledger: Saved::open(gateway.data.join(format!("telegram-{id}.json")))?,
            tasks: TaskTracker::new(),
            stop: stop.child_token(),
            gateway,
            table,
            api,
        });
        if bot.table.allowed_users.is_empty() {
            bot.gateway.report(
                "Nobody may use the bot yet. Send it a message, and your id will be shown here.",
            );
        }
        bot.gateway.report(&format!("Serving Telegram as @{}", bot.name));
        let polled = poll::run(&bot).await;
        bot.stop.cancel();
        bot.tasks.close();
        bot.tasks.wait().await;
        polled
    }
}

impl Bot {
    async fn session(&self, place: Place) -> Option<String> {
        let find = |ledger: &Ledger| ledger.sessions.get(&place.to_string()).cloned();
        self.ledger.read(find).await
    }

    async fn end_session(&self, place: Place) -> Result<(), String> {
        let remove = |ledger: &mut Ledger| {
            ledger.sessions.remove(&place.to_string());
        };
        self.ledger.change(remove).await
    }

    /// Records that the message's turn is starting in `session`, so that a restart will not run it
    /// again.
    async fn begin(&self, message: &IncomingMessage, session: &str) -> Result<(), String> {
        let mark = |ledger: &mut Ledger| {
            ledger.sessions.insert(message.place.to_string(), session.into());
            for stored in &mut ledger.unanswered {
                stored.has_begun |= stored.update == message.update;
            }
        };
        self.ledger.change(mark).await
    }

    /// Takes messages out of the ledger, because they need no more answer.
    async fn forget(&self, updates: &[i64]) {
        let remove = |ledger: &mut Ledger| {
            ledger.unanswered.retain(|message| !updates.contains(&message.update))
        };
        if let Err(cause) = self.ledger.change(remove).await {
            self.gateway.report(&cause);
        }
    }

    fn tell(&self, place: Place, markdown: String) {
        let api = self.api.clone();
        self.in_background(async move { send_all(&api, place, &markdown).await });
    }

    /// Makes a call that is only a courtesy, and so is not repeated.
    fn call_in_background(&self, method: &'static str, body: Value) {
        let api = self.api.with_retries(0);
        self.in_background(async move { api.call(method, body).await.map(drop) });
    }

    /// Runs `work` in a task of its own, so that polling does not wait for it.
    fn in_background(&self, work: impl Future<Output = Result<(), ApiError>> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move {
            tokio::select! {
                done = work => if let Err(failure) = done {
                    tracing::warn!("{failure}");
                },
                () = out_of_time(&stop) => {}
            }
        });
    }
}
