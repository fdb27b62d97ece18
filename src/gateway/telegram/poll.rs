//! Fetches updates, stores them, and hands each to its chat.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::api::{self, Api, ApiError, Place};
use super::chat::Chat;
use super::host::Pressed;
use super::update::{IncomingMessage, Press};
use super::{Bot, Ledger};
use crate::config::gateway::TelegramTable;
use crate::gateway::GatewayEnv;

const POLL_SECONDS: u64 = 30;
/// This keeps the loop from spinning if a server answers an empty poll at once.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(250);
const STORAGE_PAUSE: Duration = Duration::from_secs(10);
const MAX_STRANGERS: usize = 1_000;

struct Poller<'a> {
    bot: &'a Arc<Bot>,
    chats: HashMap<Place, Arc<Chat>>,
    /// The users who are not allowed, and whom the operator has been told of.
    strangers: HashSet<i64>,
}

/// Polls until the bot stops, or its token is refused.
pub async fn run(bot: &Arc<Bot>) -> Result<(), String> {
    let mut poller = Poller { bot, chats: HashMap::new(), strangers: HashSet::new() };
    for message in bot.ledger.read(|ledger| ledger.unanswered.clone()).await {
        if poller.admits(message.user) {
            poller.hand_over(message).await
        } else {
            bot.forget(&[message.update]).await
        }
    }
    let mut offset = None;
    while let Some(updates) = bot.stop.run_until_cancelled(fetch(bot, offset)).await {
        offset = match poller.take(&updates?).await {
            Ok(last) => last.map(|id| id.saturating_add(1)),
            // The updates are not confirmed, so they will come again.
            Err(cause) => {
                bot.gateway.report(&cause);
                bot.stop.run_until_cancelled(sleep(STORAGE_PAUSE)).await;
                None
            }
        };
    }
    Ok(())
}

/// Repeats a call until it works, and tells the operator why it does not.
pub async fn call_until_answered(
    gateway: &GatewayEnv,
    table: &TelegramTable,
    api: &Api,
    method: &str,
    body: Value,
) -> Result<Value, String> {
    let api = api.with_retries(0);
    let mut failures: u32 = 0;
    let mut last_problem = String::new();
    loop {
        let problem = match api.call(method, body.clone()).await {
            Ok(result) => {
                if failures > 0 {
                    gateway.report("Telegram answers again.");
                }
                return Ok(result);
            }
            Err(failure @ ApiError::Refused { status: 401 | 404, .. }) => {
                let variable = &table.token_env;
                return Err(format!("{failure}; check the bot token in {variable}"));
            }
            Err(failure @ ApiError::Refused { status: 409, .. }) => {
                format!(
                    "{failure}. Stop the other program that uses this bot, or delete its webhook"
                )
            }
            Err(failure) => failure.to_string(),
        };
        if problem != last_problem {
            gateway.report(&format!("{problem}. Trying again…"));
        }
        failures = failures.saturating_add(1);
        last_problem = problem;
        sleep(api::pause(failures)).await;
    }
}

async fn fetch(bot: &Bot, offset: Option<i64>) -> Result<Vec<Value>, String> {
    let earliest = Instant::now() + SHORTEST_EMPTY_POLL;
    let body = json!({
        "offset": offset,
        "timeout": POLL_SECONDS,
        "allowed_updates": ["message", "callback_query"],
    });
    match call_until_answered(&bot.gateway, &bot.table, &bot.api, "getUpdates", body).await? {
        Value::Array(updates) if !updates.is_empty() => Ok(updates),
        _ => {
            sleep_until(earliest).await;
            Ok(Vec::new())
        }
    }
}

impl Poller<'_> {
    /// Stores the new updates and acts on them. Returns the highest id, which may now be confirmed.
    async fn take(&mut self, updates: &[Value]) -> Result<Option<i64>, String> {
        let bot = self.bot;
        let id_of = |update: &Value| update["update_id"].as_i64();
        let ids: Vec<_> = updates.iter().filter_map(id_of).collect();
        let seen = bot.ledger.read(|ledger| ledger.last_updates.clone()).await;
        let is_new = |update: &&Value| id_of(update).is_some_and(|id| !seen.contains(&id));
        let new: Vec<_> = updates.iter().filter(is_new).collect();
        let mut messages: Vec<_> = new
            .iter()
            .filter_map(|update| IncomingMessage::from_update(update, &bot.name))
            .collect();
        messages.retain(|message| self.admits(message.user));
        IncomingMessage::join_albums(&mut messages);

        let store = |ledger: &mut Ledger| {
            ledger.last_updates.clone_from(&ids);
            ledger.unanswered.extend_from_slice(&messages);
        };
        bot.ledger.change(store).await?;
        let mut messages = messages.into_iter().peekable();
        for update in new {
            if let Some(message) = messages.next_if(|message| Some(message.update) == id_of(update))
            {
                self.hand_over(message).await;
            } else if let Some(press) = Press::from_update(update) {
                self.press(&press);
            }
        }
        Ok(ids.into_iter().max())
    }

    /// Whether `user` may use the bot. A stranger gets no reply, and so does not learn that it is
    /// running.
    fn admits(&mut self, user: i64) -> bool {
        let is_allowed = self.bot.table.allowed_users.contains(&user);
        if !is_allowed && self.strangers.len() < MAX_STRANGERS && self.strangers.insert(user) {
            self.bot.gateway.report(&format!(
                "Ignoring Telegram user {user}, who is not in `allowed_users` under [gateway.telegram]."
            ));
        }
        is_allowed
    }

    async fn hand_over(&mut self, message: IncomingMessage) {
        let start = || Chat::start(self.bot, message.place);
        let chat = self.chats.entry(message.place).or_insert_with(start);
        chat.receive(message).await;
    }

    fn press(&self, press: &Press) {
        let notice = match self.chats.values().find_map(|chat| chat.host.press(press)) {
            Some(Pressed::Answered) => None,
            Some(Pressed::Ignored) => Some("Only the person who was asked can answer."),
            None => Some("This question is no longer open."),
        };
        let receipt = json!({ "callback_query_id": press.id, "text": notice });
        self.bot.call_in_background("answerCallbackQuery", receipt);
    }
}
