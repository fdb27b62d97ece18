//! One chat: its session, and its messages answered in order.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::Bot;
use super::api::Place;
use super::host::{Audience, ChatHost};
use super::update::{Attachment, IncomingMessage};
use super::writer::{Outgoing, Writer};
use crate::agent::{Agent, Options, Prompt};
use crate::base::{source, text};
use crate::gateway::out_of_time;
use crate::host::StopReason;
use crate::message::{Block, Image};
use crate::workspace::image;

const GREETING: &str = "This is Talaria, a coding agent. Say what you want done.\n\n\
    /new starts a new session, /stop stops the work, and /help lists the other commands.";
const UNREADABLE: &str = "Only text, photos and text files can be read, so nothing was done.";
const SHUTTING_DOWN: &str =
    "Stopped, because the gateway is shutting down. Say “continue” to go on when it is back.";
const MAX_MENU_COMMANDS: usize = 100;

pub struct Chat {
    pub host: Arc<ChatHost>,
    bot: Arc<Bot>,
    place: Place,
    queue: Mutex<Queue>,
    arrived: Notify,
}

/// What came of a message.
enum Handled {
    /// The bot closes with these words of its own, which may be none.
    Done(String),
    /// The gateway stopped before the turn began, so the message waits for the next start.
    Postponed,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<IncomingMessage>,
    running: Option<CancellationToken>,
}

impl Chat {
    pub fn start(bot: &Arc<Bot>, place: Place) -> Arc<Self> {
        let chat = Arc::new(Self {
            host: Arc::default(),
            bot: Arc::clone(bot),
            place,
            queue: Mutex::default(),
            arrived: Notify::new(),
        });
        bot.tasks.spawn(Arc::clone(&chat).work());
        chat
    }

    /// Acts on what cannot wait for the running turn, and queues the rest.
    pub async fn receive(&self, message: IncomingMessage) {
        let is_words = message.files.is_empty() && !message.text.is_empty();
        match message.command() {
            Some("stop") => return self.stop(&message).await,
            Some("new") => {
                self.cancel();
            }
            None if is_words && self.host.answer(message.user, &message.text) => {
                return self.bot.forget(&[message.update]).await;
            }
            _ if self.host.is_asking() => self.bot.tell(
                self.place,
                "That comes next. First answer the question above, or send /stop.".into(),
            ),
            _ => {}
        }
        self.queue.lock().waiting.push_back(message);
        self.arrived.notify_one();
    }

    async fn stop(&self, message: &IncomingMessage) {
        let was_running = self.cancel();
        let dropped = std::mem::take(&mut self.queue.lock().waiting);
        let updates = dropped.iter().chain([message]).map(|message| message.update);
        self.bot.forget(&updates.collect::<Vec<_>>()).await;
        match dropped.len() {
            0 if was_running => {}
            0 => self.bot.tell(self.place, "Nothing is running.".into()),
            count => {
                let remark = format!("Waiting messages that will not be run: {count}.");
                self.bot.tell(self.place, remark);
            }
        }
    }

    /// Cancels the running turn, and returns whether there was one.
    fn cancel(&self) -> bool {
        let queue = self.queue.lock();
        let Some(running) = &queue.running else { return false };
        running.cancel();
        true
    }

    async fn work(self: Arc<Self>) {
        let mut agent = None;
        while !self.bot.stop.is_cancelled() {
            let cancel = self.bot.stop.child_token();
            let next = {
                let mut queue = self.queue.lock();
                let next = queue.waiting.pop_front();
                queue.running = next.as_ref().map(|_| cancel.clone());
                next
            };
            match next {
                Some(message) => self.deal_with(&message, &mut agent, &cancel).await,
                None => {
                    cancel.run_until_cancelled(self.arrived.notified()).await;
                }
            }
        }
        if let Some(agent) = agent {
            agent.close().await;
        }
    }

    /// Answers a message and writes the reply. The message stays stored, for the next start, unless
    /// its reply has gone out.
    async fn deal_with(
        &self,
        message: &IncomingMessage,
        agent: &mut Option<Arc<Agent>>,
        cancel: &CancellationToken,
    ) {
        let bot = &self.bot;
        let (items, to_write) = mpsc::unbounded_channel();
        self.host.set_audience(Some(Audience { user: message.user, items }));
        let answering = async {
            let (remark, is_done) = match self.answer(message, agent, cancel).await {
                Ok(Handled::Done(remark)) => (remark, true),
                Ok(Handled::Postponed) => (String::new(), false),
                Err(cause) => (format!("⚠ {}", bot.gateway.config.secrets.scrub(&cause)), true),
            };
            self.queue.lock().running = None;
            self.host.show(Outgoing::Remark(remark));
            self.host.set_audience(None);
            is_done
        };
        let writing = async {
            tokio::select! {
                written = Writer::new(&bot.api, self.place).write(to_write) => Some(written),
                () = out_of_time(&bot.stop) => None,
            }
        };
        let (is_done, written) = tokio::join!(answering, writing);
        if let Some(Err(failure)) = &written {
            let line = format!("A message to chat {} was not sent: {failure}", self.place);
            bot.gateway.report(&line);
        }
        if is_done && written.is_some() {
            bot.forget(&[message.update]).await;
        }
    }

    async fn answer(
        &self,
        message: &IncomingMessage,
        agent: &mut Option<Arc<Agent>>,
        cancel: &CancellationToken,
    ) -> Result<Handled, String> {
        let remark = match message.command() {
            Some("start") => GREETING,
            Some("new") => {
                if let Some(old) = agent.take() {
                    old.close().await;
                }
                self.bot.end_session(self.place).await?;
                "The next message starts a new session."
            }
            _ if message.is_unreadable => UNREADABLE,
            _ if message.has_begun => {
                return Ok(Handled::Done(format!(
                    "The gateway stopped while it was working on this message, and has not run it \
                    again. Say “continue” to go on.\n\n{}",
                    text::fenced("", &text::clip(&message.text, 1_000))
                )));
            }
            _ => return self.converse(message, agent, cancel).await,
        };
        Ok(Handled::Done(remark.into()))
    }

    async fn converse(
        &self,
        message: &IncomingMessage,
        agent: &mut Option<Arc<Agent>>,
        cancel: &CancellationToken,
    ) -> Result<Handled, String> {
        let agent = match agent {
            Some(agent) => agent,
            None => agent.insert(self.open().await?),
        };
        let prompt = cancel.run_until_cancelled(self.prompt(message)).await;
        let is_stopping = || self.bot.stop.is_cancelled();
        let Some(prompt) = prompt.transpose()? else {
            return Ok(if is_stopping() {
                Handled::Postponed
            } else {
                Handled::Done("Stopped.".into())
            });
        };
        self.bot.begin(message, agent.id()).await?;
        let reason = AssertUnwindSafe(agent.prompt(prompt, cancel)).catch_unwind().await;
        let reason = reason.map_err(|_| "Internal error; Talaria's log has the details.")?;
        let remark = match reason.map_err(|error| error.to_string())? {
            StopReason::EndTurn | StopReason::MaxTurnRequests => "",
            StopReason::MaxTokens => "The reply was cut off at the model's output limit.",
            StopReason::Refusal => "The model refused to answer.",
            StopReason::Cancelled if is_stopping() => SHUTTING_DOWN,
            StopReason::Cancelled => "Stopped.",
        };
        Ok(Handled::Done(remark.into()))
    }

    async fn open(&self) -> Result<Arc<Agent>, String> {
        let known = self.bot.session(self.place).await;
        let opened =
            self.bot.gateway.open_session(known.as_deref(), Options::default(), self.host.clone());
        let agent = opened.await.map_err(|error| match error {
            crate::agent::Error::Store(_) => format!("{error}. /new starts another session."),
            _ => error.to_string(),
        })?;
        self.offer_menu(&agent).await;
        Ok(agent)
    }

    async fn offer_menu(&self, agent: &Agent) {
        let own = [("new", "Start a new session"), ("stop", "Stop the work")];
        let core = agent.commands().await;
        let core = core.iter().map(|command| (&*command.name, &*command.description));
        let core = core.filter(|(name, _)| own.iter().all(|(taken, _)| taken != name));
        // A name that Telegram's menu cannot hold can still be typed.
        let fits = |name: &str| {
            (1..=32).contains(&name.len())
                && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
        };
        let commands = own.into_iter().chain(core).filter(|(name, _)| fits(name));
        let commands = commands.take(MAX_MENU_COMMANDS).map(|(name, about)| {
            let about = if about.trim().is_empty() { name } else { about };
            json!({ "command": name, "description": text::one_line(about, 120) })
        });
        let menu = json!({
            "commands": commands.collect::<Vec<_>>(),
            "scope": { "type": "chat", "chat_id": self.place.chat },
        });
        self.bot.call_in_background("setMyCommands", menu);
    }

    async fn prompt(&self, message: &IncomingMessage) -> Result<Prompt, String> {
        let text = message.text.clone();
        let mut blocks = vec![Block::Text { text }];
        // In a group, a command is often sent as a reply just to reach the bot.
        if message.command().is_none()
            && let Some(quote) = &message.quote
        {
            let text = format!("Quoted message:\n{}", text::fenced("", quote));
            blocks.push(Block::Text { text });
        }
        for file in &message.files {
            blocks.push(self.fetch(file).await?);
        }
        Prompt::new(blocks).await.map_err(|error| error.to_string())
    }

    async fn fetch(&self, file: &Attachment) -> Result<Block, String> {
        let name = text::code(&file.name);
        let bytes = self.bot.api.download(&file.id).await;
        let bytes = bytes.map_err(|failure| format!("{name} could not be fetched. {failure}"))?;
        if image::is_image(&bytes) {
            return Ok(Block::Image(Image {
                // The core reads the format from the bytes.
                mime_type: String::new(),
                data: BASE64_STANDARD.encode(bytes),
            }));
        }
        let text = source::decode(&bytes);
        if text.contains('\0') || text.starts_with("%PDF-") {
            return Err(format!("{name} is not text. {UNREADABLE}"));
        }
        let uri = file.name.clone();
        Ok(Block::Resource { uri, text })
    }
}
