//! One turn's messages. They are written apart from the turn, which so never waits for Telegram,
//! and whose cancellation never leaves a request half made.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::api::{Api, Failure, Place};
use super::markup::{self, Page};
use crate::base::text;
use crate::gateway::activity;
use crate::host::Event;

/// Telegram allows about one message a second in a chat, and twenty a minute in a group.
const EDIT_INTERVAL: Duration = Duration::from_secs(1);
const GROUP_EDIT_INTERVAL: Duration = Duration::from_secs(3);
/// "typing…" lasts for five seconds.
const TYPING_INTERVAL: Duration = Duration::from_millis(4_500);

pub enum Item {
    Event(Box<Event>),
    /// A message of the bot's own.
    Remark(String),
    Question {
        markdown: String,
        keyboard: Value,
        unsent: oneshot::Sender<()>,
    },
    /// What became of the question.
    Outcome(String),
}

pub struct Writer<'a> {
    api: &'a Api,
    place: Place,
    draft: GrowingMessage,
    question: Option<(i64, Page)>,
    failure: Option<Failure>,
}

/// The messages that are still growing. An edit makes no sound, so a reply that follows lines
/// about the work starts a new message.
#[derive(Default)]
struct GrowingMessage {
    is_activity: bool,
    markdown: String,
    /// How much of `markdown` came before the current request.
    settled: usize,
    is_stale: bool,
    sent: Vec<(i64, Page)>,
}

impl<'a> Writer<'a> {
    pub fn new(api: &'a Api, place: Place) -> Self {
        Self { api, place, draft: GrowingMessage::default(), question: None, failure: None }
    }

    /// Ends when `items` does. The error is about something that could not be shown.
    pub async fn write(mut self, mut items: UnboundedReceiver<Item>) -> Result<(), Failure> {
        let interval = match self.place.is_group() {
            true => GROUP_EDIT_INTERVAL,
            false => EDIT_INTERVAL,
        };
        let (mut next_edit, mut next_typing) = (Instant::now(), Instant::now() + EDIT_INTERVAL / 4);
        loop {
            tokio::select! {
                biased;
                item = items.recv() => match item {
                    Some(item) => self.take(item).await,
                    None => break,
                },
                () = sleep_until(next_edit), if self.draft.is_stale => {
                    // The draft is written once more when it is complete, and a failure counts then.
                    let _ = self.flush().await;
                    next_edit = Instant::now() + interval;
                }
                () = sleep_until(next_typing), if self.question.is_none() => {
                    self.show_typing().await;
                    next_typing = Instant::now() + TYPING_INTERVAL;
                }
            }
        }
        self.finish_draft().await;
        self.failure.map_or(Ok(()), Err)
    }

    async fn take(&mut self, item: Item) {
        match item {
            Item::Event(event) => self.take_event(*event).await,
            Item::Remark(markdown) => {
                self.finish_draft().await;
                self.draft.markdown = markdown;
            }
            Item::Question { markdown, keyboard, unsent } => {
                self.finish_draft().await;
                if let Err(failure) = self.ask(&markdown, keyboard).await {
                    self.failure = Some(failure);
                    let _ = unsent.send(());
                }
            }
            Item::Outcome(outcome) => {
                if let Some((id, mut page)) = self.question.take() {
                    page.text += &format!("\n\n→ {}", text::one_line(&outcome, 40));
                    let no_buttons = json!({ "reply_markup": { "inline_keyboard": [] } });
                    // Buttons that stay behind do nothing.
                    let _ = self.api.edit(self.place, id, &page, no_buttons).await;
                }
            }
        }
    }

    async fn take_event(&mut self, event: Event) {
        if event.voids_text() && !self.draft.is_activity {
            self.draft.markdown.truncate(self.draft.settled);
        }
        let (is_activity, addition) = match event {
            Event::Step(_) => return self.draft.settled = self.draft.markdown.len(),
            Event::Text(text) => (false, text),
            Event::Link { purpose, url } => (true, format!("{}: <{url}>\n", text::plain(&purpose))),
            event => match activity(&event) {
                Some(line) => (true, line + "\n"),
                None => return,
            },
        };
        if is_activity != self.draft.is_activity {
            // Some models put a blank line before each call.
            if addition.trim().is_empty() {
                return;
            }
            self.finish_draft().await;
        }
        self.draft.markdown.push_str(&addition);
        (self.draft.is_activity, self.draft.is_stale) = (is_activity, true);
    }

    async fn finish_draft(&mut self) {
        if let Err(failure) = self.flush().await {
            self.failure = Some(failure);
        }
        self.draft = GrowingMessage::default();
    }

    /// Makes the chat show the draft.
    async fn flush(&mut self) -> Result<(), Failure> {
        let (api, place, draft) = (self.api, self.place, &mut self.draft);
        draft.is_stale = false;
        let pages = markup::pages(&draft.markdown);
        for (id, _) in draft.sent.split_off(pages.len().min(draft.sent.len())) {
            let message = json!({ "chat_id": place.chat, "message_id": id });
            let _ = api.call("deleteMessage", message).await;
        }
        for (index, page) in pages.into_iter().enumerate() {
            let sound = json!({ "disable_notification": draft.is_activity || index > 0 });
            let Some((id, shown)) = draft.sent.get_mut(index) else {
                draft.sent.push((api.send(place, &page, sound).await?, page));
                continue;
            };
            if *shown != page {
                // The user may have deleted the message.
                if api.edit(place, *id, &page, Value::Null).await.is_err() {
                    *id = api.send(place, &page, sound).await?;
                }
                *shown = page;
            }
        }
        Ok(())
    }

    /// The buttons come last, so nothing can be approved that was not shown in full.
    async fn ask(&mut self, markdown: &str, keyboard: Value) -> Result<(), Failure> {
        let mut pages = markup::pages(markdown);
        let last = pages.pop().unwrap_or_else(|| Page { text: "?".into(), entities: Vec::new() });
        for page in &pages {
            self.api.send(self.place, page, Value::Null).await?;
        }
        let buttons = json!({ "reply_markup": { "inline_keyboard": keyboard } });
        self.question = Some((self.api.send(self.place, &last, buttons).await?, last));
        Ok(())
    }

    async fn show_typing(&self) {
        let Place { chat, topic } = self.place;
        let action = json!({ "chat_id": chat, "message_thread_id": topic, "action": "typing" });
        let _ = self.api.with_retries(0).call("sendChatAction", action).await;
    }
}
