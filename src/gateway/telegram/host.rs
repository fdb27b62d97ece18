//! A chat as the core sees it: events go to the turn's writer, and questions become buttons.

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::update::Press;
use super::writer::Outgoing;
use crate::base::text;
use crate::host::{Answer, Approval, Decision, Event, EventSink, Host, Question};

const LABEL_CHARS: usize = 40;

#[derive(Default)]
pub struct ChatHost {
    /// Where events go. It is set only during a turn.
    audience: Mutex<Option<Audience>>,
    open: Mutex<Option<OpenQuestion>>,
    /// Held during a question, so that calls which run together ask one after another.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
pub struct Audience {
    /// The user who started the turn. Nobody else may answer its questions.
    pub user: i64,
    pub items: UnboundedSender<Outgoing>,
}

struct OpenQuestion {
    user: i64,
    /// Each button's data. It is random, so that an old button never answers a new question.
    buttons: Vec<String>,
    accepts: Accepts,
    reply: oneshot::Sender<UserAnswer>,
}

/// How a question may be answered.
#[derive(Clone, Copy, PartialEq)]
enum Accepts {
    Buttons,
    ButtonsOrWords,
}

/// What a press of a button did to the question that the button belongs to.
pub enum Pressed {
    Answered,
    /// Someone else was asked, so the question stays open.
    Ignored,
}

enum UserAnswer {
    Button(usize),
    Words(String),
}

/// Closes a question however its wait ends, since a cancel drops the wait.
struct Closer<'a> {
    host: &'a ChatHost,
    outcome: String,
}

impl ChatHost {
    pub fn set_audience(&self, audience: Option<Audience>) {
        *self.audience.lock() = audience;
    }

    pub fn show(&self, item: Outgoing) {
        if let Some(audience) = &*self.audience.lock() {
            // The writer has gone only if the gateway has no time left.
            let _ = audience.items.send(item);
        }
    }

    pub fn is_asking(&self) -> bool {
        self.open.lock().is_some()
    }

    /// Returns `None` if the button does not belong to this chat's open question.
    pub fn press(&self, press: &Press) -> Option<Pressed> {
        let mut open = self.open.lock();
        let index = open.as_ref()?.buttons.iter().position(|data| *data == press.data)?;
        if let Some(question) = open.take_if(|question| question.user == press.user)
            && question.reply.send(UserAnswer::Button(index)).is_ok()
        {
            return Some(Pressed::Answered);
        }
        Some(Pressed::Ignored)
    }

    /// Answers the open question with `words`, and returns whether it took them.
    pub fn answer(&self, user: i64, words: &str) -> bool {
        let takes_them =
            |open: &mut OpenQuestion| open.accepts == Accepts::ButtonsOrWords && open.user == user;
        let question = self.open.lock().take_if(takes_them);
        question
            .is_some_and(|question| question.reply.send(UserAnswer::Words(words.into())).is_ok())
    }

    /// Asks, and waits for the answer. Returns `None` if the question could not be sent.
    async fn ask(
        &self,
        mut markdown: String,
        labels: &[&str],
        accepts: Accepts,
    ) -> Option<UserAnswer> {
        let _alone = self.asking.lock().await;
        let user = self.audience.lock().as_ref()?.user;
        let new_data = |_| uuid::Uuid::new_v4().simple().to_string();
        let buttons: Vec<_> = labels.iter().map(new_data).collect();
        let is_cut = |label: &&str| label.chars().count() > LABEL_CHARS;
        let is_numbered = labels.iter().any(is_cut);
        let mut keyboard = Vec::new();
        for (number, (label, data)) in (1..).zip(labels.iter().zip(&buttons)) {
            let mut caption = text::one_line(label, LABEL_CHARS);
            if is_numbered {
                markdown += &format!("\n\n{number}: {}", text::code(label));
                caption = format!("{number}: {caption}");
            }
            keyboard.push(json!([{ "text": caption, "callback_data": data }]));
        }

        let (reply, replied) = oneshot::channel();
        let (unsent, failed) = oneshot::channel();
        *self.open.lock() = Some(OpenQuestion { user, buttons, accepts, reply });
        let mut closer = Closer { host: self, outcome: "No answer".into() };
        self.show(Outgoing::Question { markdown, keyboard: keyboard.into(), unsent });
        let reply = tokio::select! {
            reply = replied => reply.ok()?,
            Ok(()) = failed => return None,
        };
        closer.outcome = match &reply {
            UserAnswer::Button(index) => labels.get(*index)?.to_string(),
            UserAnswer::Words(words) => words.clone(),
        };
        Some(reply)
    }
}

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        *self.host.open.lock() = None;
        let outcome = std::mem::take(&mut self.outcome);
        self.host.show(Outgoing::Outcome(outcome));
    }
}

#[async_trait]
impl EventSink for ChatHost {
    async fn emit(&self, event: Event) {
        if !matches!(event, Event::Thought(_) | Event::ToolProgress { .. }) {
            self.show(Outgoing::Event(Box::new(event)));
        }
    }
}

#[async_trait]
impl Host for ChatHost {
    async fn approve(&self, approval: &Approval<'_>) -> Decision {
        let labels: Vec<_> = approval.options.iter().map(|option| option.label.as_str()).collect();
        let mut markdown = format!("**Approve this?**\n\n{}", approval.call.markdown());
        if let Some(reason) = approval.reason {
            markdown += &format!("\n\n{}", text::code(reason));
        }
        let decision = match self.ask(markdown, &labels, Accepts::Buttons).await {
            Some(UserAnswer::Button(index)) => {
                approval.options.get(index).map(|option| option.decision)
            }
            _ => None,
        };
        decision.unwrap_or(Decision::Unanswered)
    }

    async fn clarify(&self, question: &Question<'_>) -> Answer {
        let choices = question.choices.iter().map(String::as_str);
        let labels: Vec<_> = choices.chain(["Skip"]).collect();
        let markdown = format!("{}\n\n_Press a button, or type an answer._", question.text);
        match self.ask(markdown, &labels, Accepts::ButtonsOrWords).await {
            Some(UserAnswer::Words(words)) => Answer::Text(words),
            Some(UserAnswer::Button(index)) => {
                question.choices.get(index).cloned().map_or(Answer::Declined, Answer::Text)
            }
            None => Answer::Unavailable,
        }
    }
}
