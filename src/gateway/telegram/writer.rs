//! Writes one turn's messages. It runs apart from the turn, so the turn never waits for Telegram,
//! and a cancel never leaves a request half made.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::api::{Api, ApiError, Place};
use super::markup::{self, Page};
use crate::base::text;
use crate::gateway::activity;
use crate::host::Event;

/// Telegram allows about one message a second in a chat, and twenty a minute in a group.
const EDIT_INTERVAL: Duration = Duration::from_secs(1);
const GROUP_EDIT_INTERVAL: Duration = Duration::from_secs(3);
/// "typing…" lasts for five seconds.
const TYPING_INTERVAL: Duration = Duration::from_millis(4_500);

pub enum Outgoing {
    Event(Box<Event>),
    /// A message of the bot's own.
    Remark(String),
    Question {
        markdown: String,
        keyboard: Value,
        /// This is signalled if the question cannot be sent.
        unsent: oneshot::Sender<()>,
    },
    /// What became of the question.
    Outcome(String),
}

pub struct Writer<'a> {
    api: &'a Api,
    place: Place,
    draft: GrowingMessage,
    /// The id and contents of the message that has the open question's buttons.
    question: Option<(i64, Page)>,
    failure: Option<ApiError>,
}

/// The messages that are still growing. An edit makes no sound, so a reply that follows lines
/// about the work starts a new message.
#[derive(Default)]
struct GrowingMessage {
    is_activity: bool,
    markdown: String,
    /// How much of `markdown` came before the current request.
    settled: usize,
    /// `markdown` has changed since the chat last showed it.
    is_stale: bool,
    /// The id and contents of each message that shows a part of `markdown`.
    sent: Vec<(i64, Page)>,
}

impl<'a> Writer<'a> {
    pub fn new(api: &'a Api, place: Place) -> Self {
        Self { api, place, draft: GrowingMessage::default(), question: None, failure: None }
    }

    /// Writes until `items` is closed. An error says why something could not be shown.
    pub async fn write(mut self, mut items: UnboundedReceiver<Outgoing>) -> Result<(), ApiError> {
        let interval = if self.place.is_group() { GROUP_EDIT_INTERVAL } else { EDIT_INTERVAL };
        let mut next_edit = Instant::now();
        let mut next_typing = Instant::now() + EDIT_INTERVAL / 4;
        loop {
            tokio::select! {
                biased;
                item = items.recv() => match item {
                    Some(item) => self.take(item).await,
                    None => break,
                },
                () = sleep_until(next_edit), if self.draft.is_stale => {
                    // The draft is written again when it is complete, and a failure counts then.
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

    async fn take(&mut self, item: Outgoing) {
        match item {
            Outgoing::Event(event) => self.take_event(*event).await,
            Outgoing::Remark(markdown) => {
                self.finish_draft().await;
                self.draft.markdown = markdown;
            }
            Outgoing::Question { markdown, keyboard, unsent } => {
                self.finish_draft().await;
                if let Err(failure) = self.ask(&markdown, keyboard).await {
                    self.failure = Some(failure);
                    let _ = unsent.send(());
                }
            }
            Outgoing::Outcome(outcome) => {
                if let Some((id, mut page)) = self.question.take() {
                    page.text += &format!("\n\n→ {}", text::one_line(&outcome, 40));
                    let no_buttons = json!({ "reply_markup": { "inline_keyboard": [] } });
                    // A failure does no harm, since buttons that stay behind do nothing.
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
            Event::Step(_) => {
                self.draft.settled = self.draft.markdown.len();
                return;
            }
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
        self.draft.is_activity = is_activity;
        self.draft.is_stale = true;
    }

    async fn finish_draft(&mut self) {
        if let Err(failure) = self.flush().await {
            self.failure = Some(failure);
        }
        self.draft = GrowingMessage::default();
    }

    /// Makes the chat show the draft.
    async fn flush(&mut self) -> Result<(), ApiError> {
        let api = self.api;
        let place = self.place;
        let draft = &mut self.draft;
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
    async fn ask(&mut self, markdown: &str, keyboard: Value) -> Result<(), ApiError> {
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
