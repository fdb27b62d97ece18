//! Fetches updates, stores them, and hands each to its chat.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::api::{self, Api, Failure, Place};
use super::chat::Chat;
use super::update::{Letter, Press};
use super::{Bot, Ledger};
use crate::config::gateway::TelegramTable;
use crate::gateway::Site;

const POLL_SECONDS: u64 = 30;
/// For a server that answers an empty poll at once.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(250);
const STORAGE_PAUSE: Duration = Duration::from_secs(10);
const MAX_STRANGERS: usize = 1_000;

struct Poller<'a> {
    bot: &'a Arc<Bot>,
    chats: HashMap<Place, Arc<Chat>>,
    /// Those whom the operator has been told of.
    strangers: HashSet<i64>,
}

/// Ends when the bot stops, or its token is refused.
pub async fn run(bot: &Arc<Bot>) -> Result<(), String> {
    let mut poller = Poller { bot, chats: HashMap::new(), strangers: HashSet::new() };
    for letter in bot.ledger.read(|ledger| ledger.unanswered.clone()).await {
        match poller.admits(letter.user) {
            true => poller.hand_over(letter).await,
            false => bot.forget(&[letter.update]).await,
        }
    }
    let mut offset = None;
    while let Some(updates) = bot.stop.run_until_cancelled(fetch(bot, offset)).await {
        offset = match poller.take(&updates?).await {
            Ok(last) => last.map(|id| id.saturating_add(1)),
            // Unconfirmed, the updates come again.
            Err(cause) => {
                bot.site.report(&cause);
                bot.stop.run_until_cancelled(sleep(STORAGE_PAUSE)).await;
                None
            }
        };
    }
    Ok(())
}

/// Repeats a call until it works, and tells the operator why it does not.
pub async fn insist(
    site: &Site,
    table: &TelegramTable,
    api: &Api,
    method: &str,
    body: Value,
) -> Result<Value, String> {
    let (api, mut failures, mut told) = (api.with_retries(0), 0u32, String::new());
    loop {
        let problem = match api.call(method, body.clone()).await {
            Ok(result) => {
                if failures > 0 {
                    site.report("Telegram answers again.");
                }
                return Ok(result);
            }
            Err(failure @ Failure::Refused { status: 401 | 404, .. }) => {
                let variable = &table.token_env;
                return Err(format!("{failure}; check the bot token in {variable}"));
            }
            Err(failure @ Failure::Refused { status: 409, .. }) => {
                format!(
                    "{failure}. Stop the other program that uses this bot, or delete its webhook"
                )
            }
            Err(failure) => failure.to_string(),
        };
        if problem != told {
            site.report(&format!("{problem}. Trying again…"));
        }
        (failures, told) = (failures.saturating_add(1), problem);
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
    match insist(&bot.site, &bot.table, &bot.api, "getUpdates", body).await? {
        Value::Array(updates) if !updates.is_empty() => Ok(updates),
        _ => {
            sleep_until(earliest).await;
            Ok(Vec::new())
        }
    }
}

impl Poller<'_> {
    /// Returns the highest id, which may now be confirmed.
    async fn take(&mut self, updates: &[Value]) -> Result<Option<i64>, String> {
        let (bot, id_of) = (self.bot, |update: &Value| update["update_id"].as_i64());
        let ids: Vec<_> = updates.iter().filter_map(id_of).collect();
        let seen = bot.ledger.read(|ledger| ledger.last_updates.clone()).await;
        let is_new = |update: &&Value| id_of(update).is_some_and(|id| !seen.contains(&id));
        let new: Vec<_> = updates.iter().filter(is_new).collect();
        let mut letters: Vec<_> =
            (new.iter()).filter_map(|update| Letter::from_update(update, &bot.name)).collect();
        letters.retain(|letter| self.admits(letter.user));
        Letter::join_albums(&mut letters);

        let store = |ledger: &mut Ledger| {
            ledger.last_updates.clone_from(&ids);
            ledger.unanswered.extend_from_slice(&letters);
        };
        bot.ledger.change(store).await?;
        let mut letters = letters.into_iter().peekable();
        for update in new {
            if let Some(letter) = letters.next_if(|letter| Some(letter.update) == id_of(update)) {
                self.hand_over(letter).await;
            } else if let Some(press) = Press::from_update(update) {
                self.press(&press);
            }
        }
        Ok(ids.into_iter().max())
    }

    /// A stranger gets no reply, and so does not learn that the bot is running.
    fn admits(&mut self, user: i64) -> bool {
        let is_allowed = self.bot.table.allowed_users.contains(&user);
        if !is_allowed && self.strangers.len() < MAX_STRANGERS && self.strangers.insert(user) {
            self.bot.site.report(&format!(
                "Ignoring Telegram user {user}, who is not in `allowed_users` under [gateway.telegram]."
            ));
        }
        is_allowed
    }

    async fn hand_over(&mut self, letter: Letter) {
        let start = || Chat::start(self.bot, letter.place);
        let chat = self.chats.entry(letter.place).or_insert_with(start);
        chat.receive(letter).await;
    }

    fn press(&self, press: &Press) {
        let notice = match self.chats.values().find_map(|chat| chat.host.press(press)) {
            Some(true) => None,
            Some(false) => Some("Only the person who was asked can answer."),
            None => Some("This question is no longer open."),
        };
        let receipt = json!({ "callback_query_id": press.id, "text": notice });
        self.bot.call_aside("answerCallbackQuery", receipt);
    }
}
